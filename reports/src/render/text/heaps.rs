//! The heaps beside Rust's, each with its own rows.

use heapsift_profile::{Metric, Run};

use super::lists::screen_cutoff;
use super::page::{Fit, Ink, Page};
use super::rows::{Detail, Entry, Table};
use super::section::{Priority, Said, Size, TextSection, claims};
use crate::findings::{Cutoff, Figures, OtherHeap, Rest, Topic};
use crate::render::words::metrics::label;
use crate::render::words::numbers::{blocks, estimate_with_error};
use crate::render::words::remarks;

const MOST_ON_A_SCREEN: usize = 5;

pub(super) struct OtherHeaps<'a> {
    table: Table<'a>,
    /// Each heap's name and totals, its rows, and what they leave out.
    heaps: Vec<([String; 2], Vec<Entry<'a>>, Rest)>,
}

impl<'a> OtherHeaps<'a> {
    pub(super) fn new(table: Table<'a>, heaps: &'a [OtherHeap<'a>]) -> Self {
        let run = &table.stacks.profile().run;
        let of_heap = |heap: &'a OtherHeap<'a>| {
            let figures = (heap.leading.then_the_others()).map(|it| figure(run, &heap.whole, it));
            let (topic, whole) = (Topic::of(heap.leading), heap.whole.bytes(heap.leading));
            let cutoff = if table.in_full {
                Cutoff::FULL
            } else {
                screen_cutoff(topic)
            };
            let (findings, rest) = (heap.ranking.as_ref())
                .map(|it| it.cut(cutoff))
                .unwrap_or_default();
            let heading = [heap.name.to_owned(), figures.join("   ")];
            (heading, table.entries(&findings, topic, whole), rest)
        };
        let heaps = heaps.iter().map(of_heap).collect();
        Self { table, heaps }
    }
}

fn figure(run: &Run, whole: &Figures, metric: Metric) -> String {
    let figure = format!(
        "{} {}",
        label(metric, run),
        estimate_with_error(whole.bytes(metric))
    );
    match metric {
        Metric::Allocated => format!("{figure} in {}", blocks(whole.blocks)),
        _ => figure,
    }
}

impl TextSection for OtherHeaps<'_> {
    fn title(&self) -> &str {
        "Named heaps"
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        claims((Priority::Rows, 1), (Priority::MoreRows, MOST_ON_A_SCREEN))
    }

    /// On a screen, the heaps share the rows.
    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        let heaps = &self.heaps[..self.heaps.len().min(size.rows)];
        let rows = size.rows.div_ceil(self.heaps.len().max(2));
        page.section(self.title());
        for &(ref heading, ref entries, mut rest) in heaps {
            let columns = [(Fit::KeepStart, Ink::Title), (Fit::Left, Ink::Plain)];
            page.table(2, &columns, vec![heading.clone().into()]);
            let (shown, cut) = entries.split_at(rows.min(entries.len()));
            let shown = Vec::from_iter(shown.iter().map(|entry| (entry, Detail::ALL)));
            self.table.write(page, 4, None, &shown);
            cut.iter().for_each(|entry| rest.add(entry.finding.bytes));
            if let Some(note) = remarks::rest(rest) {
                page.line(Ink::Faint, &format!("    {note}"));
            }
        }
        page.more(self.heaps.len() - heaps.len());
    }
}
