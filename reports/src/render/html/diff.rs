//! The page that compares two profiles.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufWriter, Write};

use heapsift_profile::Metric;
use serde::{Serialize, Serializer};

use super::document::{DIFF_SCRIPTS, Document, plain};
use super::paths::owner;
use crate::base::Interner;
use crate::compare::{Change, Changes, Diff, DiffNode, DiffRow};
use crate::render::text::Style;
use crate::render::words::changes::{ERROR_NOTE, Words, notes};
use crate::render::words::headline;
use crate::stacks::Origin;

/// The flame graph leaves out a function with a smaller share than this by every metric.
const MIN_SHARE: f64 = 1e-4;

/// `Comparison` in `page/scripts/diff-data.js`, which has the other types too.
#[derive(Serialize)]
struct Comparison {
    old: String,
    new: String,
    leading: Metric,
    totals: Differences,
    resident: Vec<PartChange>,
    notes: Vec<String>,
    footnotes: Vec<&'static str>,
    are_sites_matched: bool,
    rows: Vec<ChangedRow>,
    nodes: Nodes,
}

/// A change that is worded only as it is written, since its words take far more room than it does.
enum Difference {
    Counted(Change),
    Sampled(Change),
}

type Differences = BTreeMap<&'static str, Difference>;

#[derive(Serialize)]
struct PartChange {
    name: &'static str,
    change: Difference,
}

#[derive(Serialize)]
struct ChangedRow {
    heap: Option<String>,
    name: String,
    location: String,
    call: String,
    callers: String,
    changes: Differences,
}

/// A column for each field. Names and changes repeat along a path, so each is written once.
#[derive(Default, Serialize)]
struct Nodes {
    parent: Vec<Option<u32>>,
    function: Vec<u32>,
    #[serde(flatten)]
    by_metric: BTreeMap<&'static str, Vec<u32>>,
    functions: Vec<(String, &'static str)>,
    changes: Vec<Difference>,
}

impl Diff {
    /// Writes the changes and a differential flame graph as one page. `out` need not be buffered.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        let about = |run| plain(headline::about(run).join(", "));
        let part = |(name, change)| PartChange {
            name,
            change: Difference::Counted(change),
        };
        let are_sites_matched = self.obstacle.is_none();
        let footnotes = [
            ERROR_NOTE,
            "A figure in colour is a clear change. With so many sites, some others pass their ± by chance.",
        ];
        let data = Comparison {
            old: about(&self.old),
            new: about(&self.new),
            leading: self.leading,
            totals: by_metric(self.totals, Difference::Counted),
            resident: self.resident_changes().into_iter().map(part).collect(),
            notes: (notes(self).into_iter().chain(unnamed_note(&self.tree))).collect(),
            footnotes: Vec::from_iter(footnotes.into_iter().filter(|_| are_sites_matched)),
            are_sites_matched,
            rows: self.rows.iter().map(ChangedRow::new).collect(),
            nodes: Nodes::new(&self.tree),
        };
        let document = Document {
            program: &self.new.program,
            text: &self.summary(Style::FILE),
            scripts: DIFF_SCRIPTS,
        };
        let mut out = BufWriter::new(out);
        document.write(&data, &mut out)?;
        out.flush()
    }
}

/// Two profiles of one stripped build can be compared, but only by offset.
fn unnamed_note(tree: &[DiffNode]) -> Option<String> {
    let unnamed = tree.iter().filter(|node| node.origin == Origin::Unnamed);
    (unnamed.count() * 2 > tree.len()).then(|| {
        "The profiles have no names, so frames are offsets. Give an unstripped copy of their build with --binary.".to_owned()
    })
}

impl Nodes {
    fn new(tree: &[DiffNode]) -> Self {
        let size = |change: Change| change.old.bytes as f64 + change.new.bytes as f64;
        let mut wholes = [0.0; 3];
        for root in tree.iter().filter(|node| node.parent.is_none()) {
            for (whole, change) in wholes.iter_mut().zip(root.changes.all()) {
                *whole += size(change);
            }
        }
        let mut nodes = Self {
            by_metric: Metric::ALL.map(|metric| (metric.key(), Vec::new())).into(),
            ..Self::default()
        };
        let (mut functions, mut changes) = (Interner::default(), HashMap::new());
        let mut indices = Vec::<Option<u32>>::new();
        for node in tree {
            let mut sizes = node.changes.all().into_iter().zip(wholes);
            let is_wide = sizes.any(|(change, whole)| size(change) > MIN_SHARE * whole);
            let parent = node.parent.map(|parent| indices[parent as usize]);
            let is_kept = is_wide && parent != Some(None);
            indices.push(is_kept.then_some(nodes.parent.len() as u32));
            if !is_kept {
                continue;
            }
            nodes.parent.push(parent.flatten());
            (nodes.function).push(functions.number((&*node.name, owner(node.origin))));
            for metric in Metric::ALL {
                let change = node.changes.of(metric);
                let index = *changes.entry(identity(change)).or_insert_with(|| {
                    nodes.changes.push(Difference::Sampled(change));
                    nodes.changes.len() as u32 - 1
                });
                nodes.by_metric.entry(metric.key()).or_default().push(index);
            }
        }
        let functions = functions.into_values().into_iter();
        nodes.functions = Vec::from_iter(functions.map(|(name, it)| (plain(name), it)));
        nodes
    }
}

fn identity(change: Change) -> impl Eq + std::hash::Hash {
    let Change { old, new, .. } = change;
    let errors = [old.variance, new.variance, change.error].map(f64::to_bits);
    (old.bytes, new.bytes, errors, change.is_significant)
}

impl ChangedRow {
    fn new(row: &DiffRow) -> Self {
        Self {
            heap: row.heap.as_deref().map(plain),
            name: plain(&row.function),
            location: plain(&row.location),
            call: plain(&row.call),
            callers: plain(row.callers.join(" < ")),
            changes: by_metric(row.changes, Difference::Sampled),
        }
    }
}

fn by_metric(changes: Changes, kind: fn(Change) -> Difference) -> Differences {
    let entry = |metric: Metric| (metric.key(), kind(changes.of(metric)));
    Metric::ALL.map(entry).into()
}

/// As a `PackedDifference`.
impl Serialize for Difference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (change, words) = match *self {
            Self::Counted(change) => (change, Words::counted(change)),
            Self::Sampled(change) => (change, Words::sampled(change)),
        };
        let beside = format!("{} {}", words.error, words.share);
        let span = format!("{} to {}", words.old, words.new);
        let (old, new) = (change.old.bytes, change.new.bytes);
        (
            old,
            new,
            change.is_significant,
            words.by,
            beside.trim(),
            span,
            words.doubt,
        )
            .serialize(serializer)
    }
}
