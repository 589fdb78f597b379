//! The changes of a diff.

use super::numbers::{bytes, estimate};
use crate::base::Unit;
use crate::compare::{Change, Diff, Obstacle};

pub(crate) const ERROR_NOTE: &str =
    "± is a 95% interval. Sites that changed by less than their sampling error are left out.";

/// A change in words, for the text and the page alike. What there is no need to say is empty.
pub(crate) struct Words {
    pub(crate) by: String,
    pub(crate) error: String,
    pub(crate) share: String,
    pub(crate) old: String,
    pub(crate) new: String,
    /// Why it doesn't count as a change.
    pub(crate) doubt: &'static str,
}

impl Words {
    pub(crate) fn counted(change: Change) -> Self {
        let (by, share) = match change.bytes() {
            0 => ("the same".to_owned(), String::new()),
            _ if change.is_significant => (signed(change, 3), share(change, 1)),
            _ => (
                format!("within {}", bytes(change.error as u64)),
                String::new(),
            ),
        };
        Self {
            by,
            error: String::new(),
            share,
            old: bytes(change.old.bytes),
            new: bytes(change.new.bytes),
            doubt: "",
        }
    }

    pub(crate) fn sampled(change: Change) -> Self {
        let is_rough = change.error >= 0.01 * change.bytes().abs() as f64;
        let error = format!("±{}", Unit::Bytes.format_to(change.error, 2));
        let shown_if = |is_shown, text| if is_shown { text } else { String::new() };
        Self {
            by: signed(change, if is_rough { 2 } else { 3 }),
            error: shown_if(change.error > 0.0, error),
            share: shown_if(change.is_significant, share(change, 0)),
            old: estimate(change.old),
            new: estimate(change.new),
            doubt: doubt(change),
        }
    }
}

/// A change may pass its own error, and still not the stricter test that all sites share.
fn doubt(change: Change) -> &'static str {
    match change.bytes().abs() as f64 {
        _ if change.is_significant || change.bytes() == 0 => "",
        size if size <= change.error => "within its error",
        _ => "too small to stand out",
    }
}

fn share(change: Change, decimals: usize) -> String {
    match (change.old.bytes, change.new.bytes) {
        (0, _) => "new".to_owned(),
        (_, 0) => "gone".to_owned(),
        (old, _) => format!(
            "{:+.decimals$}%",
            change.bytes() as f64 / old as f64 * 100.0
        ),
    }
}

fn signed(change: Change, digits: i32) -> String {
    let sign = if change.bytes() < 0 { '-' } else { '+' };
    format!(
        "{sign}{}",
        Unit::Bytes.format_to(change.bytes().abs() as f64, digits)
    )
}

/// What the reader must know to trust the comparison, a line each.
pub(crate) fn notes(diff: &Diff) -> Vec<String> {
    let has_gaps = [&diff.old, &diff.new]
        .iter()
        .any(|run| run.paused || run.out_of_memory);
    let mut notes = Vec::new();
    notes.extend(match diff.obstacle {
        Some(Obstacle::Unnamed) => Some("Only totals are compared: a profile has offsets for names. Give its build with --binary."),
        Some(Obstacle::NeverSampled) => Some("Only totals are compared: in one profile, sampling was never on."),
        None => has_gaps.then_some("Sampling was off for a part of a run, so a site may seem to change when it did not."),
    });
    if diff.old.is_same_as(&diff.new) && diff.old.duration_ns != diff.new.duration_ns {
        notes.push("These are snapshots of one run. For all that happened between them: report NEW --since OLD");
    }
    let view = diff.new.view.and(&diff.old.view);
    if diff.old.view.narrowed_by != diff.new.view.narrowed_by {
        notes
            .push("The two were not narrowed alike, so a site may seem to change when it did not.");
    }
    if view.is_partial {
        notes.push("The totals and RSS are those of the whole process, and not of these sites.");
    }
    let narrowed = view.note().map(|note| format!("The sites are {note}"));
    narrowed
        .into_iter()
        .chain(notes.into_iter().map(str::to_owned))
        .collect()
}
