//! What makes each allocator return its free pages, given the options that it has now.

use heapsift_profile::{Allocator, Memory, Purging};

/// jemalloc's default `dirty_decay_ms`.
const USUAL_DECAY_MS: i64 = 10_000;

/// What gives whole free pages back to the system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    /// glibc's `malloc_trim`.
    Trim,
    /// Starting the program with these variables.
    Variables(String),
    /// jemalloc's background thread does so already, within this many milliseconds.
    Underway(u64),
    /// mimalloc's `mi_collect`, for pages that other threads have emptied.
    Collect,
}

/// What turns transparent huge pages off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum HugePageSwitch {
    Variable(String),
    Prctl,
}

pub(super) fn release(memory: &Memory) -> Option<Release> {
    match (memory.allocator?, memory.purging) {
        (Allocator::Glibc, _) => Some(Release::Trim),
        (Allocator::Jemalloc, Some(purging)) => of_jemalloc(purging),
        (Allocator::Mimalloc, Some(purging)) => {
            Some(of_mimalloc(purging, memory.huge_zero_bytes > 0))
        }
        _ => None,
    }
}

pub(super) fn huge_page_switch(memory: &Memory) -> HugePageSwitch {
    match (memory.allocator, memory.purging) {
        (Some(Allocator::Jemalloc), Some(it)) => {
            HugePageSwitch::Variable(jemalloc_variable(it, "thp:never"))
        }
        (_, Some(it)) if it.has_huge_page_option => HugePageSwitch::Variable(NO_THP.to_owned()),
        _ => HugePageSwitch::Prctl,
    }
}

/// Without its background thread, jemalloc purges only while the program allocates.
fn of_jemalloc(now: Purging) -> Option<Release> {
    let is_slow = !(0..=6 * USUAL_DECAY_MS).contains(&now.delay_ms);
    let waits = now.delay_ms != 0 && !now.in_background;
    let options = chosen(&[
        (waits && now.has_background_option, "background_thread:true"),
        (waits && !now.has_background_option, "dirty_decay_ms:0"),
        (is_slow && now.has_background_option, "dirty_decay_ms:10000"),
        (now.is_lazy, "muzzy_decay_ms:0"),
    ]);
    match options.is_empty() {
        true => (now.delay_ms > 0).then_some(Release::Underway(now.delay_ms as u64)),
        false => Some(Release::Variables(jemalloc_variable(
            now,
            &options.join(","),
        ))),
    }
}

fn jemalloc_variable(now: Purging, options: &str) -> String {
    let prefix = if now.is_prefixed { "_RJEM_" } else { "" };
    format!("{prefix}MALLOC_CONF={options}")
}

const NO_THP: &str = "MIMALLOC_ALLOW_THP=0";

/// mimalloc has no thread, so a purge that it has delayed waits for the program's next allocations.
/// Under huge pages, recent versions purge only whole ones.
fn of_mimalloc(now: Purging, has_huge_pages: bool) -> Release {
    let variables = chosen(&[
        (now.delay_ms != 0, "MIMALLOC_PURGE_DELAY=0"),
        (now.is_lazy, "MIMALLOC_PURGE_DECOMMITS=1"),
        (has_huge_pages && now.has_huge_page_option, NO_THP),
    ]);
    match variables.is_empty() {
        true => Release::Collect,
        false => Release::Variables(variables.join(" ")),
    }
}

fn chosen<'a>(options: &[(bool, &'a str)]) -> Vec<&'a str> {
    options.iter().filter(|it| it.0).map(|it| it.1).collect()
}
