//! Types and owners, which need no setting.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::Arc;

use heapsift_profile::Estimate;
use heapsift_reports::{Report, Section, Stacks, Style};

use crate::support::Child;

const BODY_BYTES: u64 = 1000;
/// Each structure, and the tickets that it gets.
const STRUCTURES: [(&str, u64); 3] = [
    ("Sessions", 30_000),
    ("Journal", 20_000),
    ("Outbox", 10_000),
];

struct Ticket {
    _body: Vec<u8>,
}

#[derive(Default)]
struct Sessions(HashMap<u64, Arc<Ticket>>);
#[derive(Default)]
struct Journal(BTreeMap<u64, Box<Ticket>>);
#[derive(Default)]
struct Outbox(VecDeque<Ticket>);

#[derive(Default)]
struct Server {
    sessions: Sessions,
    journal: Journal,
    outbox: Outbox,
}

#[inline(never)]
fn ticket() -> Ticket {
    Ticket {
        _body: black_box(vec![1; BODY_BYTES as usize]),
    }
}

pub(crate) fn one_helper_for_three_structures() {
    let mut server = Server::default();
    for number in 0..60_000 {
        match number % 6 {
            0..3 => drop(server.sessions.0.insert(number, Arc::new(ticket()))),
            3..5 => drop(server.journal.0.insert(number, Box::new(ticket()))),
            _ => server.outbox.0.push_back(ticket()),
        }
    }
    std::thread::sleep(std::time::Duration::from_millis(1));
    black_box(&mut server);
}

/// Of the 95% intervals, no more may miss than chance allows 999 times in 1,000.
pub(crate) fn each_owner_has_its_share() {
    let seeds: u32 = std::env::var("SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    let mut misses = 0;
    for seed in 1..=seeds {
        let child =
            Child::new(one_helper_for_three_structures).env("HEAPSIFT_SEED", seed.to_string());
        let profile = child.run().profile();
        let screen = heapsift_reports::summary(
            &profile,
            Style {
                colour: false,
                unicode: true,
            },
        );
        println!("{screen}");
        for line in [
            "Owners (at the peak)",
            "Sessions › HashMap<u64, Arc<Ticket>>",
            "Journal › BTreeMap<u64, Box<Ticket>>",
            "Outbox › VecDeque<Ticket>",
        ] {
            assert!(screen.contains(line), "{line}");
        }
        let report = Report::new(&profile);
        let owners = report.sections.iter().find_map(|section| match section {
            Section::Owners(owners) => Some(owners),
            _ => None,
        });
        let owners = owners.unwrap();
        for (structure, tickets) in STRUCTURES {
            // An optimised build may drop `Ticket` from the path, by a tail call.
            let is_body = |path: &[String]| {
                path.starts_with(&["Server".into(), structure.into()])
                    && path.ends_with(&["Vec<u8>".into()])
            };
            let bodies = owners.paths.iter().filter(|(path, _)| is_body(path));
            let stated: Estimate = bodies.map(|&(_, bytes)| bytes).sum();
            let deviations =
                stated.bytes.abs_diff(tickets * BODY_BYTES) as f64 / stated.variance.sqrt();
            assert!(deviations < 4.5, "{structure}: {stated:?}");
            misses += u32::from(deviations > 1.96);
        }
    }
    let expected = 0.05 * f64::from(3 * seeds);
    eprintln!("{misses} of {} intervals miss", 3 * seeds);
    assert!(f64::from(misses) <= expected + 3.1 * expected.sqrt() + 1.5);
}

pub(crate) fn churning() {
    drop(black_box(vec![1_u8; 10 << 20]));
    (0..100_000).for_each(|_| drop(ticket()));
}

pub(crate) fn churn_records_no_frees() {
    let profile = Child::new(churning).run().profile();
    assert!(profile.under("ticket").samples > 100);
    assert_eq!(
        profile
            .frees
            .iter()
            .map(|free| free.peak_bytes)
            .sum::<u64>()
            >> 20,
        10
    );
    assert!(profile.frees.len() < 5, "{:?}", profile.frees);
}

pub(crate) fn making_every_container() {
    struct Key(#[allow(dead_code, reason = "it gives a size")] u64);
    black_box(Arc::new(Key(1)));
    black_box(Rc::new([Key(1), Key(2)]));
    black_box(Box::new((Key(1), 2_u8)));
    black_box(Vec::<u16>::with_capacity(9));
    black_box((0..9).map(Key).collect::<Vec<_>>());
    black_box(format!("{}", black_box(1)));
    black_box(VecDeque::<Key>::with_capacity(9));
    black_box(HashMap::new()).insert(1_u32, Key(1));
    black_box(HashSet::new()).insert(1_i8);
    black_box(BTreeMap::new()).insert(1_u8, Key(1));
    black_box(BTreeSet::new()).insert('a');
}

pub(crate) fn a_row_says_what_its_blocks_are() {
    let profile = Child::new(making_every_container).dense().run().profile();
    let stacks = Stacks::new(&profile);
    let sites = profile
        .heaps
        .rust()
        .iter()
        .filter(|site| profile.passes_through(site, "making_every_container"));
    let by_line = BTreeMap::from_iter(sites.map(|site| {
        (
            stacks.line(stacks.home(site.node)),
            stacks.block_type(site.node),
        )
    }));
    assert_eq!(
        Vec::from_iter(by_line.values().map(|name| name.as_deref().unwrap_or("?"))),
        [
            "Arc<Key>",
            "Rc<[Key; 2]>",
            "Box<(Key, u8)>",
            "Vec<u16>",
            "Vec<Key>",
            "String",
            "VecDeque<Key>",
            "HashMap<u32, Key>",
            "HashSet<i8>",
            "BTreeMap<u8, Key>",
            "BTreeSet<char>",
        ]
    );
}
