//! The page that compares two profiles.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};

use super::document::{DIFF_SCRIPTS, Document};
use super::paths::owner;
use crate::diff::text;
use crate::text::headline;
use crate::{Change, Changes, Diff, DiffRow, Metric, Style, printable};

/// The flame graph leaves out a function with a smaller share than this by every measure.
const MIN_SHARE: f64 = 1e-4;

impl Diff {
    /// Writes the changes and a differential flame graph as one page. `out` need not be buffered.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        let about = |run| printable(&headline::about(run).join(", ")).into_owned();
        // `Comparison` in `page/scripts/diff.js`.
        let data = json!({
            "old": about(&self.old),
            "new": about(&self.new),
            "leading": self.leading.key(),
            "totals": by_measure(self.totals, total),
            "resident": self.resident_changes().into_iter().map(part).collect::<Value>(),
            "notes": self.notes(),
            "are_sites_matched": self.obstacle.is_none(),
            "rows": self.rows.iter().map(row).collect::<Value>(),
            "nodes": self.nodes(),
        });
        let document = Document {
            program: &self.new.program,
            text: &self.summary(Style {
                colour: false,
                unicode: true,
            }),
            scripts: DIFF_SCRIPTS,
        };
        let mut out = BufWriter::new(out);
        document.write(&data, &mut out)?;
        out.flush()
    }

    fn nodes(&self) -> Vec<Value> {
        let size = |change: Change| change.old.bytes as f64 + change.new.bytes as f64;
        let mut wholes = [0.0; 3];
        for root in self.tree.iter().filter(|node| node.parent.is_none()) {
            for (whole, change) in wholes.iter_mut().zip(root.changes.all()) {
                *whole += size(change);
            }
        }
        let (mut nodes, mut indices) = (Vec::new(), Vec::<Option<usize>>::new());
        for node in &self.tree {
            let mut measures = node.changes.all().into_iter().zip(wholes);
            let is_wide = measures.any(|(change, whole)| size(change) > MIN_SHARE * whole);
            let parent = node.parent.map(|parent| indices[parent as usize]);
            let is_kept = is_wide && parent != Some(None);
            indices.push(is_kept.then_some(nodes.len()));
            if is_kept {
                nodes.push(json!({
                    "parent": parent.flatten(),
                    "name": printable(&node.name),
                    "owner": owner(node.origin),
                    "changes": by_measure(node.changes, sampled),
                }));
            }
        }
        nodes
    }
}

fn row(row: &DiffRow) -> Value {
    json!({
        "heap": row.heap.as_deref().map(printable),
        "name": printable(&row.function),
        "location": printable(&row.location),
        "call": printable(&row.call),
        "callers": printable(&row.callers.join(" < ")),
        "changes": by_measure(row.changes, sampled),
    })
}

fn part((name, change): (&str, Change)) -> Value {
    json!({ "name": name, "change": worded(change, total) })
}

/// `Change` in `page/scripts/diff.js`. `word` gives a change, what to say beside it, and its ends.
fn worded(change: Change, word: fn(Change) -> [String; 3]) -> Value {
    let [by, beside, span] = word(change);
    json!({
        "old": change.old.bytes,
        "new": change.new.bytes,
        "is_significant": change.is_significant,
        "by": by,
        "beside": beside,
        "span": span,
    })
}

/// `Changes` there.
fn by_measure(changes: Changes, word: fn(Change) -> [String; 3]) -> Value {
    let entry = |metric: Metric| (metric.key(), worded(changes.of(metric), word));
    Metric::ALL.into_iter().map(entry).collect()
}

fn total(change: Change) -> [String; 3] {
    let cells = text::total("", change).cells;
    [cells[3].clone(), cells[4].clone(), cells[1..3].join(" ")]
}

fn sampled(change: Change) -> [String; 3] {
    let nameless = DiffRow {
        heap: None,
        function: String::new(),
        location: String::new(),
        call: String::new(),
        callers: Vec::new(),
        changes: Changes::default(),
    };
    let cells = text::site(&nameless, change, true).cells;
    [0, 1, 3].map(|column| cells[column].clone())
}
