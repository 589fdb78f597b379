//! What a report says holds the row of `payload`.

use heapsift_profile::Scan;
use heapsift_reports::Style;

use crate::leaking;
use crate::support::{Child, Saved};

pub(crate) fn scanning(program: impl Fn()) -> Child {
    Child::new(program)
        .env("HEAPSIFT_HOLDERS", "on")
        .env("HEAPSIFT_OUT", "none")
}

fn profile_of(child: Child) -> Saved {
    Saved::load(&child.run().path("now.json"))
}

/// What is said of each holder under the first row of `payload`.
fn held_by(profile: &Saved) -> Vec<String> {
    let screen = heapsift_reports::summary(
        profile,
        Style {
            colour: false,
            unicode: true,
        },
    );
    println!("{screen}");
    let mut lines = screen
        .lines()
        .skip_while(|line| !line.contains("::payload"));
    lines.next().expect("a row");
    let mut lines = lines.peekable();
    // Its remarks all start in one column.
    let indent = lines
        .peek()
        .map_or(0, |line| line.len() - line.trim_start().len())
        .max(8);
    let mut holders = Vec::<String>::new();
    for remark in lines.map_while(|line| line.strip_prefix(&" ".repeat(indent))) {
        match (remark.strip_prefix(' '), holders.last_mut()) {
            (Some(more), Some(holder)) => *holder += more,
            _ => holders.extend(remark.contains("held by").then(|| remark.to_owned())),
        }
    }
    assert!(
        holders.iter().all(|holder| !holder.contains('…')),
        "it is cut off"
    );
    holders
}

/// The one holder must start with `start`, and have `more`.
#[track_caller]
fn check(program: impl Fn() + Copy, start: &str, more: &str) {
    let seeds: u32 = std::env::var("SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let mut silent = 0;
    for seed in 1..=seeds {
        let profile = profile_of(scanning(program).env("HEAPSIFT_SEED", seed.to_string()));
        assert_eq!(profile.scan, Some(Scan::Complete), "seed {seed}");
        let lines = held_by(&profile);
        silent += u32::from(lines.is_empty());
        assert!(
            lines.len() <= 1
                && lines
                    .iter()
                    .all(|line| line.starts_with(start) && line.contains(more)),
            "seed {seed}: {lines:?}"
        );
    }
    eprintln!(
        "{}: right in {} of {seeds}",
        std::any::type_name_of_val(&program),
        seeds - silent
    );
    assert!(silent <= seeds / 20);
}

pub(crate) fn a_hash_map() {
    check(
        leaking::into_a_hash_map,
        "held by HashMap<u64, Arc<Ticket>> from",
        "into_a_hash_map",
    );
}

pub(crate) fn a_tree() {
    check(
        leaking::into_a_tree,
        "held by BTreeMap<u64, Box<Ticket>> from",
        "into_a_tree",
    );
}

pub(crate) fn a_tree_is_told_from_its_twin() {
    check(
        leaking::into_one_of_two_trees,
        "held by BTreeMap<u64, Box<Ticket>> from",
        "two_trees",
    );
}

pub(crate) fn a_channel() {
    check(
        leaking::into_a_channel,
        "held by channel<Ticket> from",
        "into_a_channel",
    );
}

pub(crate) fn a_tokio_channel() {
    check(
        leaking::into_a_tokio_channel,
        "held by channel<Ticket> from",
        "into_a_tokio_channel",
    );
}

pub(crate) fn a_container_in_a_static() {
    check(
        leaking::into_a_static,
        "held by Vec<Ticket> from",
        "into_a_static::ARCHIVE",
    );
}

pub(crate) fn a_static() {
    check(leaking::into_a_static_array, "held by static", "::SLOTS");
}

pub(crate) fn a_stack() {
    check(leaking::into_a_local_array, "held by a thread's stack", "");
}

pub(crate) fn a_map_of_small_lists() {
    check(
        leaking::into_a_map_of_lists,
        "held by HashMap<u64, Vec<Ticket>> from",
        "map_of_lists",
    );
}

pub(crate) fn stale_pointers_into_a_block_give_no_answer() {
    check(
        leaking::beside_stale_pointers,
        "held by HashMap<u64, Arc<Vec<u8>>> from",
        "stale_pointers",
    );
}

pub(crate) fn a_list_of_small_maps() {
    check(
        leaking::into_small_maps,
        "held by Vec<HashMap<u64, Ticket>> from",
        "into_small_maps",
    );
}

pub(crate) fn a_tree_whose_values_have_the_size_of_its_leaves() {
    check(
        leaking::into_a_tree_of_its_like,
        "held by BTreeMap<u64, Vec<u8>> from",
        "of_its_like",
    );
}

pub(crate) fn forgotten_blocks() {
    check(leaking::by_forgetting, "held by nothing", "");
}

pub(crate) fn an_rc_cycle() {
    check(
        leaking::into_cycles,
        "held by a cycle: Rc<Peer> from",
        "::peer",
    );
}

pub(crate) fn parents_and_children() {
    check(
        leaking::into_parents_and_children,
        "held by a cycle:",
        "leaking.rs",
    );
}

pub(crate) fn tasks_that_never_end() {
    check(
        leaking::into_endless_tasks,
        "held by task<wait_for_ever::{async}>, about ",
        "endless_tasks",
    );
}

pub(crate) fn split_votes_are_given_as_shares() {
    let profile = profile_of(scanning(leaking::into_two_maps));
    let sites = profile
        .heaps
        .rust()
        .iter()
        .filter(|site| profile.passes_through(site, "payload"));
    let votes: u32 = sites
        .flat_map(|site| &site.holders)
        .map(|vote| vote.samples)
        .sum();
    let lines = held_by(&profile);
    assert_eq!(lines.len(), 2);
    for (line, (truth, map)) in lines
        .iter()
        .zip([(0.7, "<u64, Ticket>"), (0.3, "<u32, Box<Ticket>>")])
    {
        let (share, rest) = line.split_once("% held by HashMap").unwrap();
        let deviation = (0.7 * 0.3 / f64::from(votes)).sqrt();
        assert!((share.parse::<f64>().unwrap() / 100.0 - truth).abs() <= 4.0 * deviation + 0.005);
        assert!(rest.starts_with(map));
    }
}

pub(crate) fn what_merely_leads_to_an_unsampled_container_is_not_named() {
    let holders = held_by(&profile_of(scanning(leaking::into_an_unsampled_list)));
    // The `Arc` has the list's address, and the local that the list was made through may too.
    let is_true =
        |it: &String| it == "held by a thread's stack" || it.starts_with("held by Arc<usize>");
    assert!(holders.iter().all(is_true), "{holders:?}");
}

pub(crate) fn too_few_votes_say_nothing() {
    let profile = profile_of(scanning(leaking::by_forgetting_a_few));
    assert!(
        profile
            .heaps
            .rust()
            .iter()
            .any(|site| !site.holders.is_empty())
    );
    assert_eq!(held_by(&profile), [""; 0]);
}

pub(crate) fn there_is_no_scan_unless_it_is_asked_for() {
    let profile = profile_of(scanning(leaking::into_a_hash_map).env("HEAPSIFT_HOLDERS", ""));
    assert_eq!((profile.scan, held_by(&profile)), (None, Vec::new()));
}

pub(crate) fn a_thread_local() {
    check(
        leaking::into_a_thread_local,
        "held by Vec<Ticket> from",
        "into_a_thread_local::CACHE",
    );
}

pub(crate) fn a_map_in_a_store_that_tasks_share() {
    check(
        leaking::into_a_shared_store,
        "held by HashMap<u64, Arc<Ticket>> in Arc<Store> from",
        "shared_store",
    );
}

pub(crate) fn weak_pointers_own_nothing() {
    check(
        leaking::into_a_list_beside_a_weak_map,
        "held by Vec<Arc<Ticket>> from",
        "weak_map",
    );
}

pub(crate) fn removed_entries_own_nothing() {
    check(leaking::by_removing_and_forgetting, "held by nothing", "");
}

pub(crate) fn a_list_that_grows_at_its_head() {
    check(
        leaking::into_a_lock_free_list,
        "held by Arc<Atomic",
        "::REGISTRY",
    );
}

pub(crate) fn each_owner_of_shared_blocks_is_named() {
    let mut lines = held_by(&profile_of(scanning(leaking::into_a_list_and_a_map)));
    lines.sort();
    let starts = [
        "shared: held by HashMap<u64, Arc<Ticket>> from",
        "shared: held by Vec<Arc<Ticket>> from",
    ];
    assert!(
        lines.len() == 2
            && lines
                .iter()
                .zip(starts)
                .all(|(line, it)| line.starts_with(it)),
        "{lines:?}"
    );
}
