//! The table of replicas, and in which of them a row grew.

use heapsift_profile::Profile;

use super::numbers::{bytes, estimate_with_error, rough};
use crate::base::Unit;
use crate::findings::{Growth, ReplicaFigures};

pub(crate) const TITLE: &str = "Replicas";
/// What stands above [`cells`].
pub(crate) const HEADINGS: [&str; 5] = ["ran for", "live", "RSS", "kept growing", "note"];
/// A row names no more of the replicas in which it grew.
const MAX_NAMED: usize = 3;

pub(crate) fn cells(figures: &ReplicaFigures<'_>) -> [String; 5] {
    let ReplicaFigures {
        replica,
        growing,
        outlier,
    } = *figures;
    let mut cells = <[String; 5]>::default();
    if let Some(cause) = &replica.failure {
        cells[4] = format!("no answer: {cause}");
        return cells;
    }
    let outlier = outlier.map(|it| {
        let measure = if it.is_by_rss { "RSS" } else { "live heap" };
        let excess = rough(Unit::Bytes, it.excess_bytes as f64);
        format!("outlier: {measure} {excess} above the median")
    });
    let unplaced = (replica.unplaced_bytes > 0).then(|| {
        format!(
            "{} grew in no line that stands out",
            bytes(replica.unplaced_bytes)
        )
    });
    [
        rough(Unit::Nanoseconds, replica.duration_ns as f64),
        bytes(replica.live_bytes),
        replica.rss_bytes.map(bytes).unwrap_or_default(),
        match growing.bytes {
            0 if replica.is_judged => "no line".to_owned(),
            0 => "not known".to_owned(),
            _ => estimate_with_error(growing),
        },
        Vec::from_iter(outlier.into_iter().chain(unplaced)).join("; "),
    ]
}

/// Such as `in 1 of 3 replicas: shop-2:6060`, if there are several.
pub(crate) fn where_it_grew(profile: &Profile, growth: &Growth<'_>) -> Option<String> {
    let count = growth.replicas.len();
    let answered = (profile.replicas.iter())
        .filter(|it| it.failure.is_none())
        .count();
    (profile.replicas.len() > 1).then_some(())?;
    if count == answered && count > 1 {
        return Some(format!("in all {count} replicas"));
    }
    let named = growth.replicas.iter().take(MAX_NAMED);
    let names = Vec::from_iter(named.map(|it| &*profile.replicas[it.0 as usize].name)).join(", ");
    let more = match count.saturating_sub(MAX_NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let plural = if answered == 1 { "" } else { "s" };
    Some(format!(
        "in {count} of {answered} replica{plural}: {names}{more}"
    ))
}
