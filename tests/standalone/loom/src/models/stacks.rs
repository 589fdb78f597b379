//! The stack table, its tree, and the held stacks.

use std::race;
use std::sync::Arc;

use crate::fixtures::{Live, Tiny, sample, stack};
use crate::tables::held_stacks::HeldStacks;
use crate::tables::live::LiveSample;
use crate::tables::site::{Context, Site};
use crate::tables::stacks::StackTable;
use crate::tables::tree::OVERFLOW;

type Table = StackTable<Tiny>;

/// It has one site already, so that its arrays are mapped.
fn table() -> Arc<Table> {
    let table = Arc::new(Table::new());
    intern(&table, &[5000]);
    table
}

fn intern(table: &Table, frames: &[u64]) -> u32 {
    table.intern(stack(frames), Context::default()).unwrap().id
}

/// A site's nodes and their addresses, outermost first, read in a snapshot's order.
fn path_of(table: &Table, id: u32) -> (Vec<u32>, Vec<u64>) {
    let (leaf, node) = (table.site(id).unwrap().node(), |index| {
        table.tree.node(index)
    });
    let parent = |&index: &u32| Some(node(index).parent).filter(|&parent| parent != 0);
    let indexes = Vec::from_iter(std::iter::successors(Some(leaf), parent));
    let with_address = |index: u32| (index, node(index).address);
    indexes.into_iter().rev().map(with_address).unzip()
}

pub fn paths_that_race_share_their_outer_frames() {
    const PATHS: [[u64; 3]; 2] = [[5000, 6000, 7000], [5000, 6000, 8000]];
    let table = table();
    let (first, second) = race(
        &table,
        |table| intern(table, &PATHS[0]),
        |table| intern(table, &PATHS[1]),
    );
    let (first, second) = (path_of(&table, first), path_of(&table, second));
    assert_eq!([first.1, second.1], PATHS);
    assert_eq!(first.0[..2], second.0[..2]);
}

pub fn one_stack_gets_one_site() {
    let table = table();
    let add = |table: &Table| intern(table, &[5000, 6000]);
    let (first, second) = race(&table, add, add);
    assert_eq!([first, second], [add(&table); 2]);
    let published = (0..table.id_limit()).filter(|&id| table.is_published(id));
    assert_eq!(published.count(), 2);
}

pub fn the_last_whole_site_goes_to_one_stack() {
    let table = table();
    // Each is too deep for any of the short lengths, and has nothing in common with the other.
    let add = |frame| move |table: &Table| intern(table, &[frame; 25]);
    let (first, second) = race(&table, add(6000), add(7000));
    let paths = [first, second].map(|id| path_of(&table, id).1);
    assert_eq!(paths.iter().filter(|path| path[0] == OVERFLOW).count(), 1);
    assert_eq!([&paths[0][1..], &paths[1][1..]], [[6000; 24], [7000; 24]]);
}

pub fn a_published_site_has_its_path_in_the_tree() {
    race(
        &table(),
        |table| intern(table, &[5000, 6000]),
        |table| {
            if table.is_published(2) {
                assert_eq!(path_of(table, 2).1, [5000, 6000]);
            }
        },
    );
}

/// All but one of its slots are held.
fn nearly_full() -> HeldStacks<Tiny> {
    let held = HeldStacks::new();
    for frame in 9000..9007 {
        held.hold(stack(&[frame])).unwrap();
    }
    held
}

pub fn a_shared_hold_has_its_path() {
    let held = Arc::new(nearly_full());
    let hold = |held: &HeldStacks<Tiny>| {
        let hold = held.hold(stack(&[5000, 6000]))?;
        assert!(held.path(hold).eq([5000, 6000]));
        Some(hold)
    };
    let (first, second) = race(&held, hold, hold);
    for hold in first.into_iter().chain(second) {
        assert_eq!(held.hold(stack(&[7000])), None);
        held.release(hold);
    }
    assert_eq!(held.hold(stack(&[7000])), first.or(second));
    assert!(first.or(second).is_some());
}

pub fn a_held_path_is_never_read_half_replaced() {
    let held = nearly_full();
    let hold = held.hold(stack(&[5000, 6000]));
    let live: Live = Live::with([LiveSample {
        hold,
        ..sample(16, 1)
    }]);
    race(
        &Arc::new((held, live)),
        |(held, live)| {
            // The vacancy is kept, as a thread's spare is.
            let (sample, _spare) = live.table.remove(16, live.filter()).unwrap();
            held.release(sample.hold.unwrap());
            assert_eq!(held.hold(stack(&[7000, 8000])), sample.hold);
        },
        move |(held, live)| {
            for (_, path) in live.read(|_| Vec::from_iter(held.path(hold.unwrap()))) {
                assert_eq!(path, [5000, 6000]);
            }
        },
    );
}
