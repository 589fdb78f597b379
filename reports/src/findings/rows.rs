//! Groups sites by the line that answers for them.

use std::collections::HashMap;

use super::Figures;
use crate::{Origin, Site, Stacks};

/// In a stripped binary the innermost address is often one that every `Vec` shares, so a row is
/// told by this many.
pub(crate) const ADDRESSES_OF_A_ROW: usize = 3;

/// All the sites of one source line, by whatever path and in whatever phase; or of one function,
/// where lines are unknown.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// A node at that line.
    pub home: u32,
    /// The sites.
    pub sites: Vec<&'a Site>,
    /// Their sum.
    pub figures: Figures,
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Line(&'a str, u32),
    Function(&'a str, Option<&'a str>),
    Addresses([Option<usize>; ADDRESSES_OF_A_ROW]),
}

impl<'a> Row<'a> {
    /// The rows of `sites`, in the order of their first sites. Each site is in one.
    pub fn group(stacks: &Stacks<'_>, sites: &'a [Site]) -> Vec<Self> {
        let mut groups: Vec<(u32, Vec<&Site>)> = Vec::new();
        let mut indices = HashMap::new();
        for site in sites {
            let home = stacks.home(site.node);
            let index = *indices.entry(key(stacks, home)).or_insert_with(|| {
                groups.push((home, Vec::new()));
                groups.len() - 1
            });
            let (named_by, members) = &mut groups[index];
            // A function may be inlined, and so have a short name, on only some of its paths.
            if !stacks.function(*named_by).is_qualified() && stacks.function(home).is_qualified() {
                *named_by = home;
            }
            members.push(site);
        }
        let row = |(home, sites): (u32, Vec<&'a Site>)| Self {
            home,
            figures: Figures::of(sites.iter().copied()),
            sites,
        };
        groups.into_iter().map(row).collect()
    }

    /// Live bytes at each moment of the timeline. Empty if no site of the row ever held much.
    pub fn series(&self) -> Vec<u64> {
        let mut sums = Vec::<u64>::new();
        for site in &self.sites {
            sums.resize(sums.len().max(site.series.len()), 0);
            for (sum, &bytes) in sums.iter_mut().zip(&site.series) {
                *sum = sum.saturating_add(bytes);
            }
        }
        sums
    }
}

fn key<'s>(stacks: &'s Stacks<'_>, home: u32) -> Key<'s> {
    let function = stacks.function(home);
    match (function.file.as_deref(), stacks.line(home)) {
        (Some(file), Some(line)) => Key::Line(file, line),
        _ if function.origin == Origin::Unnamed => {
            let mut addresses = stacks
                .outwards(home)
                .map(|node| stacks.function_index(node));
            Key::Addresses(std::array::from_fn(|_| addresses.next()))
        }
        (file, _) => Key::Function(&function.name, file),
    }
}
