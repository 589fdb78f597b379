//! Blocks by size and by lifetime.

use heapsift_profile::{Distribution, Site};

use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Size, TextSection};
use crate::base::Unit;
use crate::findings::{Figures, Histograms, Spread};
use crate::render::words::numbers::{percent, rough, sparkline};

const SPARKLINE_BARS: u32 = 16;
const BAR_COLUMNS: f64 = 40.0;

/// A line for sizes and one for lifetimes. In full, each has a bar for each coarse bucket.
pub(super) struct Percentiles<'a> {
    pub(super) histograms: &'a Histograms<'a>,
    pub(super) in_full: bool,
}

impl TextSection for Percentiles<'_> {
    fn title(&self) -> &str {
        "Sizes, Lifetimes"
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        vec![(Priority::Overview, Size::whole(1))]
    }

    fn write(&self, page: &mut Page, _: Size, _: &mut Vec<Said>) {
        write(page, self.histograms, self.in_full);
    }
}

fn write(
    page: &mut Page,
    Histograms {
        sizes,
        lifetimes,
        whole,
    }: &Histograms<'_>,
    in_full: bool,
) {
    let mut columns = [(Fit::Left, Ink::Plain); 6];
    columns[0].1 = Ink::Title;
    let rows = [("Sizes", sizes), ("Lifetimes", lifetimes)]
        .map(|(title, spread)| Some(percentiles(title, spread.as_ref()?)));
    if !in_full {
        page.gap();
        return page.table(0, &columns, rows.into_iter().flatten().collect());
    }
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

fn percentiles(title: &str, spread: &Spread<'_>) -> TableRow {
    let Spread {
        unit,
        distribution,
        percentiles,
    } = *spread;
    let [p50, p90, p99] =
        percentiles.map(|(percent, value)| format!("p{percent} {}", rough(unit, value as f64)));
    let max = format!("max {}", unit.format(distribution.max));
    [
        title.to_owned(),
        p50,
        p90,
        p99,
        max,
        shape(unit, distribution),
    ]
    .into()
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
