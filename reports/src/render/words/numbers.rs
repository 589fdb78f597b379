//! Figures as the report words them.

use heapsift_profile::{Blocks, Estimate};

use crate::base::Unit;

/// A smaller relative error goes unmentioned.
const NOTABLE_ERROR: f64 = 0.05;

pub(crate) fn bytes(bytes: u64) -> String {
    Unit::Bytes.format(bytes)
}

pub(crate) fn time(nanoseconds: u64) -> String {
    Unit::Nanoseconds.format(nanoseconds)
}

/// A figure that is right to a few percent: two digits, but small sizes whole, as they recur exactly.
pub(crate) fn rough(unit: Unit, value: f64) -> String {
    unit.format_to(
        value,
        if unit == Unit::Bytes && value < 1000.0 {
            3
        } else {
            2
        },
    )
}

/// With no more digits than the estimate has.
pub(crate) fn estimate(estimate: Estimate) -> String {
    let digits = match estimate.relative_error() {
        ..0.01 => 3,
        ..1.0 => 2,
        _ => 1,
    };
    Unit::Bytes.format_to(estimate.bytes as f64, digits)
}

/// A size with all its digits.
pub(crate) fn exact_bytes(bytes: u64) -> String {
    let mut units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")].into_iter();
    let (size, name) = units
        .find(|&(size, _)| bytes >= size && bytes.is_multiple_of(size))
        .unwrap_or((1, "B"));
    format!("{} {name}", bytes / size)
}

/// Such as `±7%`, or nothing.
pub(crate) fn error(estimate: Estimate) -> String {
    plus_or_minus(estimate.relative_error())
}

fn plus_or_minus(relative_error: f64) -> String {
    match relative_error {
        // ±150% would seem to reach below zero.
        1.0.. => "rough".to_owned(),
        error if error > NOTABLE_ERROR => format!("±{:.0}%", error * 100.0),
        _ => String::new(),
    }
}

pub(crate) fn estimate_with_error(figure: Estimate) -> String {
    format!("{} {}", estimate(figure), error(figure))
        .trim_end()
        .to_owned()
}

/// Such as `24 blocks`, or `~530 k blocks ±11%`.
pub(crate) fn blocks(blocks: Blocks) -> String {
    let (about, digits) = if blocks.variance > 0.0 {
        ("~", 2)
    } else {
        ("", 3)
    };
    let count = Unit::Count.format_to(blocks.count, digits);
    let plural = if count == "1" { "" } else { "s" };
    let error = plus_or_minus(blocks.relative_error());
    format!("{about}{count} block{plural} {error}")
        .trim_end()
        .to_owned()
}

pub(crate) fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent >= 0.5 => format!("{:.0}%", percent.min(100.0)),
        percent if percent > 0.0 => "<1%".to_owned(),
        _ => "0%".to_owned(),
    }
}

/// A bar for each value, against the largest; `zero` stands for a value of nothing.
pub(crate) fn sparkline(values: &[f64], zero: char) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = values.iter().copied().fold(0.0, f64::max);
    let bar = |&value: &f64| match value > 0.0 {
        true => BARS[((value / highest * 8.0).ceil() as usize).clamp(1, 8) - 1],
        false => zero,
    };
    values.iter().map(bar).collect()
}
