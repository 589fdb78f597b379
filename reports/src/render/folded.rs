//! Folded stacks, as flame-graph tools read them: `outer;inner BYTES`, a line for each stack.

use std::io::{self, Write};

use heapsift_profile::{Marker, Metric, Profile, printable};

use super::flat_name::flat_name;
use crate::base::{Interner, Map, Paths};
use crate::stacks::Stacks;

/// A deeper stack keeps its innermost frames. The recorder's are far shorter, inlining and all.
const MAX_DEPTH: usize = 4096;

pub(crate) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let stacks = Stacks::new(profile);
    let mut names = Interner::default();
    let mut name_of_frame = vec![None; profile.frames.len()];
    let mut paths = Paths::default();
    // The format has no header, so a root says that it is narrowed.
    let note = profile
        .run
        .view
        .note()
        .map(|note| inert(&format!("[{note}]")));
    let root = note.map(|note| paths.number((None, names.number(note))));
    let mut path_of_node = Vec::with_capacity(profile.nodes.len());
    for (index, node) in (0..).zip(&profile.nodes) {
        let above = node
            .parent
            .map(|parent| path_of_node[parent as usize])
            .or(root);
        path_of_node.push(match above {
            Some(above) if profile.frames[node.frame as usize].skipped => above,
            _ => {
                let name = name_of_frame[node.frame as usize]
                    .get_or_insert_with(|| names.number(inert(&flat_name(&stacks, index))));
                paths.number((above, *name))
            }
        });
    }

    let metric = profile.run.view.metric.unwrap_or(Metric::Allocated);
    let mut weights = Map::<u32, u64>::default();
    for site in profile
        .heaps
        .rust()
        .iter()
        .filter(|site| site.bytes(metric).bytes > 0)
    {
        let bytes = weights.entry(path_of_node[site.node as usize]);
        *bytes = bytes.saturating_add(site.bytes(metric).bytes);
    }

    let cut = Marker::CutStack.frame().function.unwrap_or_default();
    for (path, bytes) in weights.into_pairs() {
        let frames = paths.backwards(path).take(MAX_DEPTH + 1);
        let mut frames: Vec<_> = frames
            .map(|&name| &*names.values()[name as usize])
            .collect();
        if let Some(outermost) = frames.get_mut(MAX_DEPTH) {
            *outermost = &cut;
        }
        frames.reverse();
        writeln!(out, "{} {bytes}", frames.join(";"))?;
    }
    Ok(())
}

/// The format has no escapes, so whatever a reader would take for syntax is replaced.
fn inert(name: &str) -> String {
    let mut name = printable(name).trim().replace(';', ":");
    // A line that starts with `#` is a comment.
    if name.starts_with('#') {
        name.insert(0, '_');
    }
    // A line that ends in two numbers is a differential one.
    match name.rsplit_once(char::is_whitespace) {
        Some((start, end)) if end.parse::<f64>().is_ok() => format!("{start}_{end}"),
        _ => name,
    }
}
