//! The sections that rank lines: what grew, At the peak, Churn, and what is live.

use heapsift_profile::Estimate;

use super::page::{Ink, Page};
use super::rows::{Detail, Entry, Table};
use super::section::{Priority, Said, Size, TextSection, claims};
use crate::findings::{Cutoff, List, Rest, Topic};
use crate::render::words::numbers::{error, estimate, percent};
use crate::render::words::{metrics, remarks};

const MOST_GROWING: usize = 20;
/// A screen has all the details of this many growing rows before the holders of any other.
const FIRST_DETAILS: usize = 3;
/// Of any other list it has this many rows first, and at most that many.
const FEW_ROWS: usize = 3;
const MOST_ROWS: usize = 5;
const LEAST_SHARE: f64 = 0.02;
/// A list that only repeats earlier rows is skipped, unless its small rows add up to this share.
const NOTABLE_SHARE: f64 = 0.1;

/// The most of a list that a screen has.
pub(crate) fn screen_cutoff(topic: Topic) -> Cutoff {
    Cutoff {
        rows: if topic == Topic::Growing {
            MOST_GROWING
        } else {
            MOST_ROWS
        },
        share: LEAST_SHARE,
    }
}

/// The rows of one list.
pub(super) struct Rows<'a> {
    topic: Topic,
    table: Table<'a>,
    entries: Vec<Entry<'a>>,
    rest: Rest,
    whole: Estimate,
    priority: Priority,
}

impl<'a> Rows<'a> {
    /// `priority` is that of its first rows, unless they are growing.
    pub(super) fn new(table: Table<'a>, list: &'a List<'a>, priority: Priority) -> Self {
        let List { topic, whole, .. } = *list;
        // Rows that repeat growing ones are folded, so more are kept than a screen shows.
        let (findings, rest) = list.ranking.cut(match table.in_full {
            true => Cutoff::FULL,
            false => screen_cutoff(Topic::Growing),
        });
        Self {
            topic,
            table,
            entries: table.entries(&findings, topic, whole),
            rest,
            whole,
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

impl TextSection for Rows<'_> {
    fn title(&self) -> &str {
        metrics::title(self.topic, &self.table.stacks.profile().run)
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let count = self.entries.len();
        if self.topic != Topic::Growing {
            let most = count.min(MOST_ROWS);
            let first = match self.topic {
                Topic::Stopped => Priority::Causes,
                _ => self.priority,
            };
            let single = (count + self.rest.rows > 0).then_some((first, Size::whole(1)));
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
        let mut rest = self.rest;
        cut.iter().for_each(|entry| rest.add(entry.finding.bytes));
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
