//! The time that the scan for holders takes, by the size and the shape of the heap. Linux only; run
//! it alone.
//!
//! `cargo bench --bench holders [-- CASE]`. Each case and size is a process of its own. `ONLY_MIB`
//! picks a size.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::process::Command;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::{cell::OnceCell, env};

use heapsift_profile::Profile;
use heapsift_reports::Style;

#[path = "../tests/support/allocator.rs"]
mod allocator;

const SIZES_IN_MIB: [u64; 4] = [256, 512, 1024, 2048];

const CASES: [(&str, fn()); 6] = [
    ("a hash map", hash_map),
    ("a tree, filled in random order", tree),
    ("a channel", channel),
    ("forgotten blocks", forgotten),
    ("cycles", cycles),
    ("a graph of random pointers", graph),
];

struct Ticket {
    _name: String,
    _body: Vec<u8>,
}

#[inline(never)]
fn ticket(number: u64) -> Ticket {
    Ticket {
        _name: format!("ticket {number}"),
        _body: black_box(vec![1; 200]),
    }
}

fn scrambled(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// Calls `keep` until the heap has its size. Then it prints the median time of three scans, how the
/// last has ended, and its first answer.
fn fill(mut keep: impl FnMut(u64)) {
    let bytes = env::var("MIB").unwrap().parse::<u64>().unwrap() << 20;
    (0..)
        .take_while(|number| number % 1024 != 0 || heapsift::totals().live_bytes < bytes)
        .for_each(&mut keep);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("heap.json");
    let mut profiles = [0; 3].map(|_| {
        heapsift::snapshot().unwrap().save(&path).unwrap();
        Profile::load(&path).unwrap()
    });
    let time = |profile: &Profile| {
        profile
            .cost
            .steps
            .iter()
            .find(|it| it.0 == "holder scan")
            .expect("a scan")
            .1
    };
    profiles.sort_by_key(time);
    let median = &profiles[1];
    let screen = heapsift_reports::summary(
        median,
        Style {
            colour: false,
            unicode: true,
        },
    );
    let answer = screen
        .lines()
        .find(|line| line.contains("held by"))
        .unwrap_or("no answer");
    let rss = median.run.rss_bytes.unwrap_or(0) >> 20;
    println!(
        "{:.2} s for {rss} MiB of RSS, {:?}, {}",
        time(median) as f64 / 1e9,
        median.scan.unwrap(),
        answer.trim()
    );
    // Dropping it all would take longer than the scans.
    std::process::exit(0);
}

fn hash_map() {
    let mut map = HashMap::new();
    fill(|number| drop(map.insert(number, Arc::new(ticket(number)))));
}

fn tree() {
    let mut tree = BTreeMap::new();
    fill(|number| drop(tree.insert(scrambled(number), Box::new(ticket(number)))));
}

fn channel() {
    let (sender, _receiver) = mpsc::channel();
    fill(|number| sender.send(ticket(number)).unwrap());
}

fn forgotten() {
    fill(|number| std::mem::forget(black_box(Box::new(ticket(number)))));
}

struct Node(
    OnceCell<[Rc<Node>; 3]>,
    #[allow(dead_code, reason = "it is only held")] Ticket,
);

fn cycles() {
    fill(|number| {
        let [a, b] = [number; 2].map(|number| Rc::new(Node(OnceCell::new(), ticket(number))));
        _ = a.0.set([b.clone(), b.clone(), b.clone()]);
        _ = b.0.set([a.clone(), a.clone(), a.clone()]);
    });
}

/// The worst case: every part of memory points everywhere, so no pass can skip any.
fn graph() {
    let mut nodes = Vec::<Rc<Node>>::new();
    fill(|number| {
        let node = Rc::new(Node(OnceCell::new(), ticket(number)));
        if number > 0 {
            _ = node.0.set(
                [0, 1, 2]
                    .map(|edge| nodes[(scrambled(3 * number + edge) % number) as usize].clone()),
            );
        }
        nodes.push(node);
    });
}

fn main() {
    if let Ok(index) = env::var("CASE") {
        return CASES[index.parse::<usize>().unwrap()].1();
    }
    let wanted = env::args()
        .skip(1)
        .find(|it| !it.starts_with('-'))
        .unwrap_or_default();
    for (index, (name, _)) in CASES
        .iter()
        .enumerate()
        .filter(|(_, it)| it.0.contains(&wanted))
    {
        let only = env::var("ONLY_MIB").ok();
        for size in SIZES_IN_MIB
            .into_iter()
            .filter(|it| only.as_ref().is_none_or(|only| *only == it.to_string()))
        {
            let mut case = Command::new(env::current_exe().unwrap());
            case.env("CASE", index.to_string())
                .env("MIB", size.to_string())
                .env("HEAPSIFT_HOLDERS", "on");
            let output = case.output().unwrap();
            assert!(output.status.success(), "{name}: {output:?}");
            print!(
                "{name}, {size} MiB: {}",
                String::from_utf8_lossy(&output.stdout)
            );
        }
    }
}
