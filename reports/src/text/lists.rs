//! The sections that name lines: Kept growing, At the peak, Churn, what is live, and the named heaps.

use super::numbers::{blocks, error, estimate, estimate_with_error, percent};
use super::page::{Fit, Ink, Page};
use super::remarks;
use super::rows::{Detail, Entry, Table};
use super::section::{Priority, Said, Section, Size, claims};
use crate::rank::heaviest_first;
use crate::{Estimate, Figures, Findings, Metric, Ranking, Stacks, Topic};

/// A screen has all the details of this many growing rows before the holders of any other.
const FIRST_DETAILS: usize = 3;
const FEW_ROWS: usize = 3;
/// The most rows that a screen has of any list but that of growth.
pub(crate) const SCREEN_ROWS: usize = 5;
/// A list that only repeats earlier rows is skipped, unless its small rows add up to this share.
const NOTABLE_SHARE: f64 = 0.1;
const MOST_HEAPS: usize = 5;

/// The rows of one topic.
pub(super) struct List<'a> {
    topic: Topic,
    table: Table<'a>,
    ranking: &'a Ranking<'a>,
    entries: Vec<Entry<'a>>,
    whole: Estimate,
    priority: Priority,
}

impl<'a> List<'a> {
    /// `priority` is that of its first rows, unless they are growing.
    pub(super) fn new(
        table: Table<'a>,
        (topic, ranking): (Topic, &'a Ranking<'a>),
        whole: &Figures,
        priority: Priority,
    ) -> Self {
        Self {
            topic,
            table,
            ranking,
            entries: table.entries(&ranking.findings, whole, topic == Topic::Churn),
            whole: whole.bytes(topic.metric()),
            priority,
        }
    }

    /// Whether an earlier section has given the row much the same bytes, and this one adds no advice.
    fn repeats(&self, entry: &Entry<'_>, said: &[Said]) -> bool {
        let (finding, bytes) = (entry.finding, entry.finding.bytes.bytes);
        let is_same = |said: &Said| {
            said.row == entry.key() && said.bytes.abs_diff(bytes) <= said.bytes.max(bytes) / 4
        };
        matches!(self.topic, Topic::Live | Topic::Peak)
            && !self.table.in_full
            && finding.advice.is_none()
            && said.iter().any(is_same)
    }
}

impl Section for List<'_> {
    fn title(&self) -> &str {
        self.topic.title(&self.table.stacks.profile().run)
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let count = self.entries.len();
        if self.topic != Topic::Growing {
            let most = count.min(SCREEN_ROWS);
            let single = (count > 0).then_some((self.priority, Size::whole(1)));
            let more = claims((self.priority, FEW_ROWS), (Priority::MoreRows, most));
            return single.into_iter().chain(more).collect();
        }
        let of_row = |rows| {
            let size = |holders, details| Size {
                rows,
                holders,
                details,
            };
            let details = match rows {
                ..=FIRST_DETAILS => Priority::FirstDetails,
                _ => Priority::Details,
            };
            [
                (Priority::GrowingRows, size(0, 0)),
                (Priority::Holders, size(rows, 0)),
                (details, size(rows, rows)),
            ]
        };
        (1..=count).flat_map(of_row).collect()
    }

    fn write(&self, page: &mut Page, size: Size, said: &mut Vec<Said>) {
        let (repeated, fresh): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|it| self.repeats(it, said));
        let (shown, cut) = fresh.split_at(size.rows.min(fresh.len()));
        let rest = (self.ranking.rest).with(cut.iter().map(|entry| entry.finding));
        if shown.is_empty() && rest.bytes.share_of(self.whole) < NOTABLE_SHARE {
            return;
        }
        let mut rows = Vec::new();
        for (rank, &entry) in shown.iter().enumerate() {
            let is_told = |it: &Said| it.row == entry.key() && it.holders == entry.holders;
            let detail = Detail {
                holders: rank < size.holders && (self.table.in_full || !said.iter().any(is_told)),
                others: rank < size.details,
            };
            said.push(Said {
                row: entry.key(),
                bytes: entry.finding.bytes.bytes,
                holders: entry.holders[..usize::from(detail.holders) * entry.holders.len()].into(),
            });
            rows.push((entry, detail));
        }
        let above = (!repeated.is_empty()).then(|| {
            let bytes: Estimate = repeated.iter().map(|it| it.finding.bytes).sum();
            let name = match repeated.len() {
                1 => "(1 line above)".to_owned(),
                count => format!("({count} lines above)"),
            };
            let share = percent(bytes.share_of(self.whole));
            [estimate(bytes), error(bytes), share, name]
        });
        page.section(self.title());
        self.table.write(page, 2, above, &rows);
        if let Some(note) = remarks::rest(rest) {
            page.line(Ink::Faint, &format!("  {note}"));
        }
    }

    fn has_rows_of_code(&self) -> bool {
        true
    }

    fn left_out(&self, size: Size) -> Option<String> {
        let bare = size
            .rows
            .min(self.entries.len())
            .saturating_sub(size.details);
        match (size.rows, bare) {
            (0, _) => Some(self.title().to_owned()),
            (_, 0) => None,
            (_, 1) => Some("details of 1 growing row".to_owned()),
            (_, bare) => Some(format!("details of {bare} growing rows")),
        }
    }
}

/// Each heap that has allocated, the largest first, with its own rows.
pub(super) struct NamedHeaps<'a> {
    table: Table<'a>,
    heaps: Vec<NamedHeap<'a>>,
}

struct NamedHeap<'a> {
    heading: [String; 2],
    allocated_bytes: u64,
    /// `None` for C's heap, whose rows are in the sections above.
    rows: Option<(&'a Ranking<'a>, Vec<Entry<'a>>)>,
}

impl<'a> NamedHeaps<'a> {
    pub(super) fn new(table: Table<'a>, findings: &'a Findings<'a>) -> Self {
        let profile = table.stacks.profile();
        let mut heaps = Vec::new();
        for (heap, (whole, ranking)) in profile.heaps.iter().zip(&findings.heaps) {
            let metrics = Metric::leading(&profile.run, &heap.sites).then_the_others();
            let figures = metrics.map(|metric| figure(table.stacks, whole, metric));
            let rows = || (ranking, table.entries(&ranking.findings, whole, false));
            heaps.extend((!heap.sites.is_empty()).then(|| NamedHeap {
                heading: [heap.name.clone(), figures.join("   ")],
                allocated_bytes: whole.bytes(Metric::Allocated).bytes,
                rows: (!heap.is_malloc()).then(rows),
            }));
        }
        heaviest_first(&mut heaps, |heap| heap.allocated_bytes);
        Self { table, heaps }
    }
}

fn figure(stacks: &Stacks<'_>, whole: &Figures, metric: Metric) -> String {
    let label = metric.label(&stacks.profile().run);
    let figure = format!("{label} {}", estimate_with_error(whole.bytes(metric)));
    match metric {
        Metric::Allocated => format!("{figure} in {}", blocks(whole.blocks)),
        _ => figure,
    }
}

impl Section for NamedHeaps<'_> {
    fn title(&self) -> &str {
        "Named heaps"
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let most = MOST_HEAPS * usize::from(!self.heaps.is_empty());
        claims((Priority::Rows, 1), (Priority::MoreRows, most))
    }

    /// On a screen, the heaps share the rows.
    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        let (heaps, rows) = match self.table.in_full {
            true => (&self.heaps[..], size.rows),
            false => (
                &self.heaps[..self.heaps.len().min(size.rows)],
                size.rows.div_ceil(self.heaps.len().max(2)),
            ),
        };
        page.section(self.title());
        for heap in heaps {
            let columns = [(Fit::KeepStart, Ink::Title), (Fit::Left, Ink::Plain)];
            page.table(2, &columns, vec![heap.heading.clone().into()]);
            if let Some((ranking, entries)) = &heap.rows {
                let (shown, cut) = entries.split_at(rows.min(entries.len()));
                let shown = Vec::from_iter(shown.iter().map(|entry| (entry, Detail::ALL)));
                self.table.write(page, 4, None, &shown);
                let rest = ranking.rest.with(cut.iter().map(|entry| entry.finding));
                if let Some(note) = remarks::rest(rest) {
                    page.line(Ink::Faint, &format!("    {note}"));
                }
            }
        }
        page.more(self.heaps.len() - heaps.len());
    }
}
