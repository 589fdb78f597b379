//! The containers that the tables are built from.

use std::race;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::memory::{Chains, FreeList, LazyArray, TryCell};

pub fn an_array_is_mapped_once() {
    let array = Arc::new(LazyArray::<AtomicU32>::new());
    let map = |len| {
        move |array: &LazyArray<AtomicU32>| {
            let items = array.get_or_map(len).unwrap();
            items[0].fetch_add(1, Relaxed);
            items.len()
        }
    };
    let (first, second) = race(&array, map(1), map(2));
    assert_eq!([first, second], [array.get().len(); 2]);
    assert_eq!(array.get()[0].load(Relaxed), 2);
}

pub fn a_cell_orders_its_borrowers() {
    let cells = Arc::new(LazyArray::<TryCell<AtomicU32>>::new());
    cells.get_or_map(1).unwrap();
    let count = |cells: &LazyArray<TryCell<AtomicU32>>| {
        let count = cells.get()[0].try_borrow()?;
        let before = count.load(Relaxed);
        count.store(before + 1, Relaxed);
        Some(before)
    };
    let (first, second) = race(&cells, count, count);
    assert_ne!(first, second);
}

struct Slots {
    free: FreeList,
    links: [AtomicU32; 3],
    contents: [AtomicU32; 3],
}

impl Slots {
    fn with_free(ids: &[u32]) -> Arc<Self> {
        let slots = Self {
            free: FreeList::new(),
            links: Default::default(),
            contents: Default::default(),
        };
        ids.iter().for_each(|&id| slots.push(id));
        Arc::new(slots)
    }

    fn push(&self, id: u32) {
        self.free.push(id, &self.links[id as usize]);
    }

    fn pop(&self) -> Option<u32> {
        self.free.pop(|id| self.links.get(id as usize))
    }
}

pub fn a_slot_that_leaves_and_comes_back_is_not_given_twice() {
    let slots = Slots::with_free(&[0, 1, 2]);
    let keep_the_second = |slots: &Slots| {
        let (first, second) = (slots.pop().unwrap(), slots.pop());
        slots.push(first);
        second
    };
    let (first, second) = race(&slots, Slots::pop, keep_the_second);
    let mut ids = [first, second, slots.pop(), slots.pop()];
    ids.sort();
    assert_eq!(ids, [None, Some(0), Some(1), Some(2)]);
}

pub fn a_slot_that_is_pushed_brings_its_contents() {
    let slots = Slots::with_free(&[0]);
    let push = |slots: &Slots| {
        slots.contents[2].store(7, Relaxed);
        slots.push(2);
    };
    let pop = |slots: &Slots| {
        let id = slots.pop().unwrap();
        assert!(id == 0 || slots.contents[2].load(Relaxed) == 7);
        id
    };
    let (_, popped) = race(&slots, push, pop);
    assert_eq!([slots.pop(), slots.pop()], [Some(2 - popped), None]);
}

/// All of its items are in one chain.
struct Set {
    chains: Chains,
    values_and_links: [[AtomicU32; 2]; 4],
}

impl Set {
    fn inspect(&self, id: u32, sought: u32) -> Option<(bool, u32)> {
        let [value, link] = &self.values_and_links[id as usize];
        Some((value.load(Relaxed) == sought, link.load(Relaxed)))
    }

    fn insert(&self, id: u32, value: u32) -> u32 {
        let [place, link] = &self.values_and_links[id as usize];
        place.store(value, Relaxed);
        let set_link = |next| link.store(next, Relaxed);
        (self
            .chains
            .insert(1, 0, id, set_link, |id| self.inspect(id, value)))
        .unwrap()
    }

    fn find(&self, value: u32) -> Option<u32> {
        self.chains.find(0, |id| self.inspect(id, value))
    }
}

pub fn a_chain_takes_one_of_two_equal_items() {
    let set = Arc::new(Set {
        chains: Chains::new(),
        values_and_links: Default::default(),
    });
    let (first, [other, second]) = race(
        &set,
        |set| set.insert(1, 10),
        |set| [set.insert(2, 20), set.insert(3, 10)],
    );
    assert_eq!((first, other), (second, 2));
    assert_eq!([set.find(10), set.find(20)], [Some(first), Some(2)]);
}
