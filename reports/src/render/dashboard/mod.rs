//! The report in parts, for a live view to arrange. The rows and the words are those of the text.

mod callers;
mod head;

use std::collections::{HashMap, HashSet};

use heapsift_profile::{HeapKind, Profile, Run};
use unicode_width::UnicodeWidthStr;

use super::text::Style;
use super::text::page::{Fit, Ink, Page, TableRow};
use super::words::metrics::label;
use super::words::numbers::{error, estimate};
use super::words::remarks::{self, Remark};
use super::words::rows::name_and_location;
use crate::findings::{Finding, Report, Topic};
use crate::render::words::holders;
use crate::stacks::Stacks;
use callers::Callers;
use head::Head;

const ROWS: usize = 50;
/// A narrower table has no room for a row's call.
const MIN_COLUMNS_FOR_CALLS: usize = 100;
const INDENT: &str = "  ";

/// One profile, ready to be laid out at any width. Every line that it gives is printable.
#[derive(Debug)]
pub struct Dashboard {
    run: Run,
    style: Style,
    head: Head,
    lists: Vec<(Topic, Vec<DashboardRow>)>,
    /// The lines that say what holds each row, if there has been a scan.
    holders: Option<HashMap<RowKey, Vec<Remark>>>,
}

/// What tells a row from the others, in every profile of a build.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowKey {
    name: String,
    location: String,
    heap: HeapKind,
}

/// One row of one list.
#[derive(Debug)]
pub struct DashboardRow {
    /// Which row it is.
    pub key: RowKey,
    /// What it gained, and the shape of that.
    growth: Option<[String; 2]>,
    /// Its bytes by the list's metric, and their error.
    bytes: [String; 2],
    call: String,
    remarks: Vec<String>,
    callers: Callers,
}

impl Dashboard {
    /// The lists that it has. That of growth goes on with the largest live rows.
    pub const TOPICS: [Topic; 4] = [Topic::Growing, Topic::Live, Topic::Peak, Topic::Churn];

    /// Does all the costly work, so that laying out is cheap. Colour is left to the caller.
    pub fn new(profile: &Profile, style: Style) -> Self {
        let report = &Report::new(profile);
        let stacks = &report.stacks;
        let rows_of = |topic| report.of(topic).iter().take(ROWS);
        let key = |finding| RowKey::of(stacks, finding);
        let growing = rows_of(Topic::Growing);
        let growth = HashMap::<_, _>::from_iter(growing.clone().map(|it| {
            let shape = remarks::amount(it, Topic::Growing, it.bytes);
            (key(it), [estimate(it.bytes), shape])
        }));
        let list = |topic| {
            let mut listed = Vec::from_iter(rows_of(topic));
            if topic == Topic::Growing {
                let homes = HashSet::<_>::from_iter(growing.clone().map(key));
                let live = rows_of(Topic::Live);
                listed.extend(live.filter(|it| !homes.contains(&key(it))));
            }
            let row = |finding| DashboardRow::new(stacks, finding, topic, &growth);
            (topic, listed.into_iter().map(row).collect())
        };
        // Where a row is in both lists, what holds its growth is the news.
        let held = rows_of(Topic::Live).chain(growing.clone());
        let holders = held.map(|it| (key(it), holders::remarks(stacks, it)));
        Self {
            run: profile.run.clone(),
            style: Style {
                colour: false,
                ..style
            },
            head: Head::new(report),
            lists: Self::TOPICS.map(list).into(),
            holders: profile.scan.map(|_| holders.collect()),
        }
    }

    /// The process that it shows.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// A scan is costly and seldom made, so its answers stand until the next one of the same run.
    pub fn keep_holders_of(&mut self, earlier: Self) {
        if self.holders.is_none() && self.run.is_same_as(&earlier.run) {
            self.holders = earlier.holders;
        }
    }

    /// The run, its totals, RSS and its parts, and what limits the report.
    pub fn head(&self, width: usize) -> Vec<String> {
        self.lines(width, |page| self.head.write(page))
    }

    /// The rows of one list, the weightiest first.
    pub fn rows(&self, topic: Topic) -> &[DashboardRow] {
        let list = self.lists.iter().find(|list| list.0 == topic);
        list.map_or(&[], |list| &list.1)
    }

    /// A line of headings, and then one for each of [`Self::rows`].
    pub fn table(&self, topic: Topic, width: usize) -> Vec<String> {
        const COLUMNS: [(Fit, Ink); 7] = [
            (Fit::Right, Ink::Plain),
            (Fit::Left, Ink::Plain),
            (Fit::Right, Ink::Plain),
            (Fit::Left, Ink::Plain),
            (Fit::KeepEnd, Ink::Plain),
            (Fit::KeepEnd, Ink::Plain),
            (Fit::KeepStart, Ink::Plain),
        ];
        let metric = label(topic.metric(), &self.run);
        let headings = ["gained", "", metric, "", "function", "line", "call"].map(str::to_owned);
        let cells = |row: &DashboardRow| {
            let ([gained, shape], [bytes, error]) =
                (row.growth.clone().unwrap_or_default(), row.bytes.clone());
            let RowKey { name, location, .. } = row.key.clone();
            [
                gained,
                shape,
                bytes,
                error,
                name,
                location,
                row.call.clone(),
            ]
        };
        let columns = &COLUMNS[..COLUMNS.len() - usize::from(width < MIN_COLUMNS_FOR_CALLS)];
        let rows = [headings]
            .into_iter()
            .chain(self.rows(topic).iter().map(cells));
        let rows = rows.map(|cells| {
            let mut row = TableRow::from(cells);
            row.cells.truncate(columns.len());
            row
        });
        self.lines(width, |page| page.table(0, columns, rows.collect()))
    }

    /// A row's name, line and call, and then all that is said of it.
    pub fn details(&self, row: &DashboardRow, width: usize) -> Vec<String> {
        let holders = self.holders.as_ref().and_then(|all| all.get(&row.key));
        let RowKey { name, location, .. } = row.key.clone();
        let columns = [Fit::KeepEnd, Fit::Whole, Fit::Spill].map(|fit| (fit, Ink::Name));
        self.lines(width, |page| {
            page.table(0, &columns, vec![[name, location, row.call.clone()].into()]);
            let remarks = packed(&row.remarks, width.saturating_sub(INDENT.len()));
            let holders = holders.into_iter().flatten().map(Remark::phrases);
            for phrases in remarks.into_iter().map(|line| vec![line]).chain(holders) {
                page.wrap(Ink::Plain, INDENT.len(), &phrases);
            }
        })
    }

    /// A title, and then the tree of a row's callers.
    pub fn callers(&self, row: &DashboardRow, width: usize) -> Vec<String> {
        self.lines(width, |page| row.callers.write(page))
    }

    fn lines(&self, width: usize, write: impl FnOnce(&mut Page)) -> Vec<String> {
        let mut page = Page::new(self.style, width);
        write(&mut page);
        page.finish().lines().map(str::to_owned).collect()
    }
}

/// As many remarks to a line as fit, so that a small screen keeps room for the holders.
fn packed(remarks: &[String], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for remark in remarks {
        match lines.last_mut() {
            Some(line) if line.width() + "; ".len() + remark.width() <= width => {
                line.extend(["; ", remark]);
            }
            _ => lines.push(remark.clone()),
        }
    }
    lines
}

impl RowKey {
    fn of(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Self {
        let (name, location) = name_and_location(stacks, finding.row.home);
        Self {
            name,
            location,
            heap: finding.row.heap,
        }
    }
}

impl DashboardRow {
    fn new(
        stacks: &Stacks<'_>,
        finding: &Finding<'_>,
        topic: Topic,
        growth: &HashMap<RowKey, [String; 2]>,
    ) -> Self {
        let key = RowKey::of(stacks, finding);
        let bytes = finding.row.figures.bytes(topic.metric());
        Self {
            growth: growth.get(&key).cloned(),
            key,
            bytes: [estimate(bytes), error(bytes)],
            call: remarks::call(finding).unwrap_or_default(),
            remarks: (remarks::scope(stacks, finding)
                .iter()
                .chain(&remarks::under(stacks, finding, topic)))
            .map(|remark| remark.phrases().join(" "))
            .collect(),
            callers: Callers::of(stacks, finding),
        }
    }

    /// Whether it kept growing.
    pub fn is_growing(&self) -> bool {
        self.growth.is_some()
    }
}
