//! The callers of one row, as a tree that reads from the row outwards.

use heapsift_profile::printable;

use crate::base::Unit;
use crate::findings::Finding;
use crate::render::text::page::{Fit, Ink, Page, TableRow};
use crate::render::words::metrics::label;
use crate::render::words::numbers::{percent, rough};
use crate::stacks::{Origin, Stacks};
use crate::standalone::{CallNode, CallTree};

/// The tree is of this many of a row's heaviest paths, each followed for this many frames.
const MAX_PATHS: usize = 200;
const MAX_FRAMES: usize = 64;
/// Hidden frames count too, or a path of nothing else could take any time.
const MAX_NODES: usize = 2048;
const MIN_SHARE: f64 = 0.01;
/// Separates a function from its line in a node's name. Printable text never contains it.
const SEPARATOR: char = '\t';

#[derive(Debug)]
pub(super) struct Callers {
    /// What the bytes are, such as `live`.
    measure: &'static str,
    tree: CallTree,
}

impl Callers {
    pub(super) fn of(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Self {
        let homes = finding.by_home(stacks);
        let name = |node| {
            let place = stacks.place(node);
            let name = match place.function.origin {
                Origin::Dependency => place.function.brief_name(),
                _ => place.function.name.clone(),
            };
            let location = place.brief_location();
            format!("{}{SEPARATOR}{}", printable(&name), printable(&location))
        };
        let mut tree = CallTree::new();
        for (rank, (home, bytes)) in homes.into_iter().enumerate() {
            // The lighter paths add to the total alone.
            let max_nodes = if rank < MAX_PATHS { MAX_NODES } else { 0 };
            let shown = stacks.shown_outwards(home, max_nodes);
            let mut path = Vec::from_iter(shown.take(MAX_FRAMES).map(name));
            path.dedup();
            tree.add(path, bytes);
        }
        let measure = match finding.growth {
            Some(_) => "gained",
            None => label(finding.metric, &stacks.profile().run),
        };
        Self { measure, tree }
    }

    /// Only a fork indents, so that a long chain of callers keeps its room.
    pub(super) fn write(&self, page: &mut Page) {
        page.line(
            Ink::Title,
            &format!("Callers, innermost first (bytes {})", self.measure),
        );
        let mut pending = branches(self.tree.roots(), 1.0, "");
        let mut rows = Vec::new();
        while let Some((node, branch, trunk)) = pending.pop() {
            let (name, location) = node.name().split_once(SEPARATOR).unwrap_or_default();
            rows.push(TableRow::from([
                rough(Unit::Bytes, node.inclusive_weight() as f64),
                percent(node.share()),
                branch + name,
                location.to_owned(),
            ]));
            pending.extend(branches(node.children(), node.share(), &trunk));
        }
        let columns = [Fit::Right, Fit::Right, Fit::KeepStart, Fit::KeepEnd];
        page.table(0, &columns.map(|fit| (fit, Ink::Plain)), rows);
    }
}

/// The nodes that are worth a line, the lightest first, each with what is drawn before it and what
/// before those under it. `above` is their parent's share.
fn branches<'a>(
    nodes: impl Iterator<Item = CallNode<'a>>,
    above: f64,
    trunk: &str,
) -> Vec<(CallNode<'a>, String, String)> {
    let nodes = Vec::from_iter(nodes.filter(|node| node.share() >= MIN_SHARE));
    let is_chain = nodes.len() == 1 && above - nodes[0].share() < MIN_SHARE;
    let branch = |(from_last, node)| {
        let (fork, below) = match from_last {
            _ if is_chain => ("", ""),
            0 => ("└─ ", "   "),
            _ => ("├─ ", "│  "),
        };
        (node, format!("{trunk}{fork}"), format!("{trunk}{below}"))
    };
    nodes.into_iter().rev().enumerate().map(branch).collect()
}
