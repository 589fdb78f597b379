//! Blocks by size and by lifetime.

use super::numbers::{percent, rough, sparkline};
use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Section, Size};
use crate::{Distribution, Figures, Profile, Site, Unit};

const SPARKLINE_BARS: u32 = 16;
const BAR_COLUMNS: f64 = 40.0;

/// A line for sizes and one for lifetimes, with a bar for each coarse bucket of the figures if given.
pub(super) struct Histograms<'a>(pub(super) &'a Profile, pub(super) Option<&'a Figures>);

impl Section for Histograms<'_> {
    fn title(&self) -> &str {
        "Sizes, Lifetimes"
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let has_any = !self.0.sizes.bins.is_empty() || !self.0.lifetimes.bins.is_empty();
        Vec::from_iter(has_any.then_some((Priority::Overview, Size::whole(1))))
    }

    fn write(&self, page: &mut Page, _: Size, _: &mut Vec<Said>) {
        write(page, self.0, self.1);
    }
}

fn write(page: &mut Page, profile: &Profile, whole: Option<&Figures>) {
    let kinds = [
        ("Sizes", Unit::Bytes, &profile.sizes),
        ("Lifetimes", Unit::Nanoseconds, &profile.lifetimes),
    ];
    let mut columns = [(Fit::Left, Ink::Plain); 6];
    columns[0].1 = Ink::Title;
    let rows = kinds.map(|(title, unit, distribution)| percentiles(title, unit, distribution));
    let Some(whole) = whole else {
        if rows.iter().any(Option::is_some) {
            page.gap();
            page.table(0, &columns, rows.into_iter().flatten().collect());
        }
        return;
    };
    for (row, (_, buckets)) in rows.into_iter().zip(coarse(whole)) {
        if let Some(row) = row {
            page.gap();
            page.table(0, &columns, vec![row]);
            let bar = |(bound, share): (String, f64)| {
                [
                    bound,
                    percent(share),
                    "█".repeat((share * BAR_COLUMNS).round() as usize),
                ]
                .into()
            };
            page.table(
                2,
                &[
                    (Fit::Right, Ink::Plain),
                    (Fit::Right, Ink::Plain),
                    (Fit::Left, Ink::Faint),
                ],
                buckets.into_iter().map(bar).collect(),
            );
        }
    }
}

/// A row's own histograms, a line each.
pub(super) fn of_row(figures: &Figures) -> impl Iterator<Item = String> {
    coarse(figures)
        .into_iter()
        .zip(["all its blocks", "its freed blocks"])
        .filter(|((_, buckets), _)| !buckets.is_empty())
        .map(|((title, buckets), blocks)| {
            let buckets: Vec<_> = buckets
                .iter()
                .filter(|(_, share)| *share >= 0.005)
                .map(|(bound, share)| format!("{bound}: {}", percent(*share)))
                .collect();
            format!("{title:<9}  {}   (of {blocks})", buckets.join("   "))
        })
}

/// Sizes, then lifetimes: the bound and the share of each bucket in use.
fn coarse(figures: &Figures) -> [(&'static str, Vec<(String, f64)>); 2] {
    let shares = |unit: Unit, bounds: &[u64], counts: &[f64]| {
        let used = || {
            counts
                .iter()
                .enumerate()
                .filter(|(_, count)| count.is_normal() && **count > 0.0)
        };
        let total: f64 = used().map(|(_, count)| count).sum();
        let bound = |bucket: usize| match bounds.get(bucket) {
            Some(&bound) => format!("≤{}", unit.format(bound)),
            None => format!(">{}", unit.format(bounds[bucket - 1])),
        };
        used()
            .map(|(bucket, count)| (bound(bucket), count / total))
            .collect()
    };
    [
        (
            "sizes",
            shares(Unit::Bytes, &Site::SIZE_BOUNDS, &figures.sizes),
        ),
        (
            "lifetimes",
            shares(
                Unit::Nanoseconds,
                &Site::LIFETIME_BOUNDS_NS,
                &figures.lifetimes,
            ),
        ),
    ]
}

fn percentiles(title: &str, unit: Unit, distribution: &Distribution) -> Option<TableRow> {
    let histogram = distribution.histogram();

    let at = |percent| {
        Some(format!(
            "p{percent} {}",
            rough(unit, histogram.percentile(percent)? as f64)
        ))
    };
    let max = format!("max {}", unit.format(distribution.max));
    Some(
        [
            title.to_owned(),
            at(50.0)?,
            at(90.0)?,
            at(99.0)?,
            max,
            shape(unit, distribution),
        ]
        .into(),
    )
}

/// The weights on a scale of powers of two, between its ends.
fn shape(unit: Unit, distribution: &Distribution) -> String {
    let power = |value: u64| value.max(1).ilog2();
    let powers = || distribution.bins.iter().map(|&(value, _)| power(value));
    let (lowest, highest) = (powers().min().unwrap_or(0), powers().max().unwrap_or(0));
    let powers_a_bar = (highest - lowest + 1).div_ceil(SPARKLINE_BARS);
    let mut weights = vec![0.0; ((highest - lowest) / powers_a_bar + 1) as usize];
    for &(value, weight) in &distribution.bins {
        weights[((power(value) - lowest) / powers_a_bar) as usize] += weight;
    }
    let end = |value: u64| rough(unit, value as f64);
    format!(
        "{} {} {}",
        end(distribution.min),
        sparkline(&weights, ' '),
        end(distribution.max)
    )
}
