//! Programs in which `payload` makes every value, and something else keeps it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

const VALUES: u64 = 20_000;

pub(crate) struct Ticket {
    _number: u64,
    _body: Vec<u8>,
}

#[inline(never)]
fn payload(size: u64) -> Vec<u8> {
    black_box(vec![1; size as usize])
}

fn ticket(number: u64) -> Ticket {
    Ticket {
        _number: number,
        _body: payload(400 + number * 7919 % 400),
    }
}

/// Calls `keep` amid other work, which leaves stale pointers in live and in freed memory. Each
/// ticket passes through a batch first. Then it saves a profile.
fn serve(values: u64, mut keep: impl FnMut(u64, Ticket)) {
    let (mut batch, mut recent, mut names) = (Vec::new(), VecDeque::new(), HashMap::new());
    for number in 0..values {
        batch.push((number, ticket(number)));
        if batch.len() == 100 || number + 1 == values {
            batch
                .drain(..)
                .for_each(|(number, ticket)| keep(number, ticket));
        }
        let mut scratch = Vec::<u8>::with_capacity(16 + number as usize * 31 % 900);
        scratch.push(1);
        recent.push_back(black_box(scratch));
        if recent.len() > 500 {
            recent.pop_front();
        }
        names.insert(number * 13 % 3000, format!("name {number}"));
    }
    heapsift::snapshot().unwrap().save("now.json").unwrap();
    black_box((&batch, &recent, &names));
}

pub(crate) fn into_a_hash_map() {
    let mut map = HashMap::new();
    serve(VALUES, |number, ticket| {
        drop(map.insert(number, Arc::new(ticket)));
    });
}

pub(crate) fn into_a_tree() {
    let mut tree = BTreeMap::new();
    serve(VALUES, |number, ticket| {
        drop(tree.insert(number * 7919 % VALUES, Box::new(ticket)));
    });
}

/// The other tree's nodes have the same size, and it has more of them.
pub(crate) fn into_one_of_two_trees() {
    let (mut tree, mut twin) = (BTreeMap::new(), BTreeMap::new());
    serve(VALUES, |number, ticket| {
        tree.insert(number, Box::new(ticket));
        for part in 0..3 {
            twin.insert(3 * number + part, Box::new(number));
        }
    });
}

pub(crate) fn into_a_channel() {
    let (sender, _receiver) = mpsc::channel();
    serve(VALUES, |_, ticket| sender.send(ticket).unwrap());
}

pub(crate) fn into_a_tokio_channel() {
    let (sender, _receiver) = tokio::sync::mpsc::unbounded_channel();
    serve(VALUES, |_, ticket| assert!(sender.send(ticket).is_ok()));
}

pub(crate) fn into_a_static() {
    static ARCHIVE: Mutex<Vec<Ticket>> = Mutex::new(Vec::new());
    serve(VALUES, |_, ticket| ARCHIVE.lock().unwrap().push(ticket));
}

pub(crate) fn into_a_static_array() {
    static SLOTS: Mutex<[Option<Ticket>; VALUES as usize]> = Mutex::new([const { None }; _]);
    serve(VALUES, |number, ticket| {
        SLOTS.lock().unwrap()[number as usize] = Some(ticket);
    });
}

pub(crate) fn into_a_local_array() {
    let mut slots: [_; VALUES as usize] = [const { None }; _];
    serve(VALUES, |number, ticket| {
        black_box(&mut slots)[number as usize] = Some(ticket);
    });
}

pub(crate) fn into_a_map_of_lists() {
    let mut map = HashMap::<_, Vec<_>>::new();
    serve(VALUES, |number, ticket| {
        map.entry(number % 5000).or_default().push(ticket);
    });
}

/// Each table reuses a chunk that glibc has just cached, and may leave its start unwritten.
pub(crate) fn into_small_maps() {
    let mut maps = Vec::new();
    serve(VALUES, |number, ticket| {
        drop(black_box(HashMap::<u64, Ticket>::with_capacity(1)));
        maps.push(HashMap::from([(number, ticket)]));
    });
}

/// The values have the size of the tree's leaves.
pub(crate) fn into_a_tree_of_its_like() {
    let mut tree = BTreeMap::new();
    (0..2 * VALUES).for_each(|number| drop(tree.insert(number, payload(360))));
    serve(0, |_, _| ());
    black_box(&tree);
}

pub(crate) fn into_two_maps() {
    let (mut most, mut rest) = (HashMap::new(), HashMap::new());
    serve(VALUES, |number, ticket| match number % 10 {
        0..7 => drop(most.insert(number, ticket)),
        _ => drop(rest.insert(number as u32, Box::new(ticket))),
    });
}

/// The tree has what the unused parts of its nodes may have: pointers into the middle of the buffers.
pub(crate) fn beside_stale_pointers() {
    let (mut map, mut stale) = (HashMap::new(), BTreeMap::new());
    for number in 0..2000_u64 {
        let buffer = Arc::new(payload(8000));
        stale.insert(number, buffer[4000..].as_ptr().addr());
        map.insert(number, buffer);
    }
    serve(0, |_, _| ());
    black_box((&map, &stale));
}

/// The list is C's to the profiler, so it has no sample. A table of routes leads to it, twice over.
pub(crate) fn into_an_unsampled_list() {
    // SAFETY: the block has room for its 400 entries, and each is written before anything reads it.
    let list = unsafe {
        let list = libc::malloc(400 * size_of::<Vec<u8>>()).cast::<Vec<u8>>();
        (0..400).for_each(|index| list.add(index).write(payload(30_000)));
        Arc::new(list.addr())
    };
    let mut routes = Vec::with_capacity(10_000);
    routes.extend([Box::new(list.clone()), Box::new(list)]);
    serve(0, |_, _| ());
    black_box(&routes);
}

pub(crate) fn by_forgetting() {
    serve(VALUES, |_, ticket| {
        std::mem::forget(black_box(Box::new(ticket)));
    });
}

pub(crate) fn by_forgetting_a_few() {
    (0..3).for_each(|_| std::mem::forget(payload(1 << 20)));
    serve(0, |_, _| ());
}

struct Peer {
    others: RefCell<Vec<Rc<Peer>>>,
    other: RefCell<Option<Rc<Peer>>>,
    _ticket: Option<Ticket>,
}

fn peer(other: Option<Rc<Peer>>, ticket: Option<Ticket>) -> Rc<Peer> {
    Rc::new(Peer {
        others: RefCell::default(),
        other: RefCell::new(other),
        _ticket: ticket,
    })
}

pub(crate) fn into_cycles() {
    serve(VALUES, |_, ticket| {
        let first = peer(None, Some(ticket));
        *black_box(&first).other.borrow_mut() = Some(peer(Some(first.clone()), None));
    });
}

pub(crate) fn into_parents_and_children() {
    let mut parent = peer(None, None);
    serve(VALUES, |number, ticket| {
        parent
            .others
            .borrow_mut()
            .push(peer(Some(parent.clone()), Some(ticket)));
        if number % 6 == 5 {
            parent = peer(None, None);
        }
    });
}

pub(crate) fn into_endless_tasks() {
    async fn wait_for_ever(ticket: Ticket) {
        std::future::pending::<()>().await;
        black_box(&ticket);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .build()
        .unwrap();
    serve(VALUES, |number, ticket| {
        runtime.spawn(wait_for_ever(ticket));
        // Tasks of another type share the runtime's lists.
        if number % 8 == 0 {
            runtime.spawn(async move { std::future::pending::<()>().await });
        }
    });
}

pub(crate) fn into_a_thread_local() {
    thread_local! {
        static CACHE: RefCell<Vec<Ticket>> = RefCell::new(Vec::with_capacity(1));
    }
    serve(VALUES, |_, ticket| {
        CACHE.with_borrow_mut(|it| it.push(ticket));
    });
}

#[derive(Default)]
struct Store {
    staged: Mutex<HashMap<u64, Arc<Ticket>>>,
}

/// Tasks share the store, and their runtime leads to it too.
pub(crate) fn into_a_shared_store() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .build()
        .unwrap();
    let store = Arc::new(Store::default());
    for store in std::iter::repeat_n(store.clone(), 20) {
        runtime.spawn(async move {
            std::future::pending::<()>().await;
            black_box(&store);
        });
    }
    serve(VALUES, |number, ticket| {
        drop(
            store
                .staged
                .lock()
                .unwrap()
                .insert(number, Arc::new(ticket)),
        );
    });
}

pub(crate) fn into_a_list_beside_a_weak_map() {
    let (mut list, mut map) = (Vec::new(), HashMap::new());
    serve(VALUES, |number, ticket| {
        list.push(Arc::new(ticket));
        map.insert(number, list.last().map(Arc::downgrade));
    });
}

pub(crate) fn into_a_list_and_a_map() {
    let (mut list, mut map) = (Vec::new(), HashMap::new());
    serve(VALUES, |number, ticket| {
        list.push(Arc::new(ticket));
        map.insert(number, list[list.len() - 1].clone());
    });
}

pub(crate) fn by_removing_and_forgetting() {
    let mut map: HashMap<_, _> = (0..VALUES).map(|number| (number, ticket(number))).collect();
    (0..VALUES).for_each(|number| std::mem::forget(black_box(&mut map).remove(&number)));
    serve(0, |_, _| ());
    black_box(&map);
}

struct Chunk {
    _values: [u64; 64],
    #[expect(dead_code, reason = "only the scan reads it")]
    older: *mut Chunk,
}

mod newest {
    #[inline(never)]
    pub(super) fn payload(older: *mut super::Chunk) -> *mut super::Chunk {
        Box::into_raw(Box::new(super::Chunk {
            _values: [1; 64],
            older,
        }))
    }
}

/// The list goes on growing at its head during the scan.
pub(crate) fn into_a_lock_free_list() {
    static REGISTRY: OnceLock<Arc<AtomicPtr<Chunk>>> = OnceLock::new();
    static IS_FILLED: OnceLock<()> = OnceLock::new();
    let push = || {
        let head = REGISTRY.get_or_init(Arc::default);
        head.store(newest::payload(head.load(Relaxed)), Relaxed);
    };
    // Two left-overs would count as second owners, in a program that does so little else: a pointer
    // to the `Arc` in this thread's jemalloc cache, and one into the list in a new thread's padding.
    std::thread::spawn(push).join().unwrap();
    std::thread::spawn(move || {
        IS_FILLED.wait();
        loop {
            push();
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    });
    (0..2 * VALUES).for_each(|_| push());
    IS_FILLED.set(()).unwrap();
    serve(0, |_, _| ());
}
