//! Groups sites by the line that answers for them.

use heapsift_profile::{Heap, HeapKind, Site};

use super::figures::Figures;
use crate::base::{Interner, Map};
use crate::stacks::{Function, Origin, Stacks};

/// In a stripped binary the innermost address is often one that every `Vec` shares, so a row is
/// told by this many.
pub(crate) const ADDRESSES_OF_A_ROW: usize = 3;

/// All the sites of one line of one function, by whatever path and in whatever phase; or of the whole
/// function, where lines are unknown.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// A node at that line.
    pub home: u32,
    /// The sites.
    pub sites: Vec<&'a Site>,
    /// Their sum.
    pub figures: Figures,
    /// The kind of heap that the sites are in.
    pub heap: HeapKind,
}

type Line<'a> = (&'a str, u32);

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    /// With the function's name, since one line of a macro can make many.
    Line(Line<'a>, &'a str),
    Function(&'a str, Option<&'a str>),
    Addresses([Option<usize>; ADDRESSES_OF_A_ROW]),
}

impl<'a> Row<'a> {
    /// The rows of a heap, in the order of their first sites. Each site is in one.
    pub fn group(stacks: &Stacks<'_>, heap: &'a Heap) -> Vec<Self> {
        let sites = &heap.sites;
        let mut groups: Vec<(u32, Vec<&Site>)> = Vec::new();
        for (site, index) in sites.iter().zip(Self::numbers(stacks, sites)) {
            let home = stacks.home(site.node);
            if index == groups.len() {
                groups.push((home, Vec::new()));
            }
            let (named_by, members) = &mut groups[index];
            if fullness(stacks.function(home)) > fullness(stacks.function(*named_by)) {
                *named_by = home;
            }
            members.push(site);
        }
        let row = |(home, sites): (u32, Vec<&'a Site>)| Self {
            home,
            figures: Figures::of(sites.iter().copied()),
            sites,
            heap: heap.kind,
        };
        groups.into_iter().map(row).collect()
    }

    /// Where each site's row is in [`Self::group`].
    pub(crate) fn numbers(stacks: &Stacks<'_>, sites: &[Site]) -> Vec<usize> {
        let (mut keys, names) = (Interner::default(), FullNames::of(stacks, sites));
        let number =
            |site: &Site| keys.number(key(stacks, &names, stacks.home(site.node))) as usize;
        sites.iter().map(number).collect()
    }
}

/// Ranks the names that one function has on different paths.
fn fullness(function: &Function) -> (bool, bool) {
    (function.short_name().is_some(), !function.has_short_name())
}

/// A function may be inlined, and so have a short name or none, on only some of its paths. This has
/// the fuller name that each such name stands for on a line, or `None` where several would fit.
struct FullNames<'s>(Map<(Line<'s>, Option<&'s str>), Option<&'s str>>);

impl<'s> FullNames<'s> {
    fn of(stacks: &'s Stacks<'_>, sites: &[Site]) -> Self {
        let named = || {
            let homes = sites.iter().map(|site| stacks.home(site.node));
            let places =
                homes.filter_map(|home| Some((line(stacks, home)?, stacks.function(home))));
            places.filter(|(_, function)| function.short_name().is_some())
        };
        let mut names = Self(Map::default());
        for (line, function) in named().filter(|(_, function)| !function.has_short_name()) {
            names.offer(line, function.short_name(), &function.name);
        }
        for (line, function) in named() {
            names.offer(line, None, names.get(line, function));
        }
        names
    }

    fn offer(&mut self, line: Line<'s>, short: Option<&'s str>, full: &'s str) {
        let known = self.0.entry_or((line, short), || Some(full));
        known.take_if(|known| *known != full);
    }

    fn get(&self, line: Line<'s>, function: &'s Function) -> &'s str {
        let full = self.0.get(&(line, function.short_name()));
        (full.copied().flatten()).unwrap_or(&function.name)
    }
}

fn line<'s>(stacks: &'s Stacks<'_>, node: u32) -> Option<Line<'s>> {
    stacks.function(node).file.as_deref().zip(stacks.line(node))
}

fn key<'s>(stacks: &'s Stacks<'_>, names: &FullNames<'s>, home: u32) -> Key<'s> {
    let function = stacks.function(home);
    match line(stacks, home) {
        Some(line) => Key::Line(line, names.get(line, function)),
        None if function.origin == Origin::Unnamed => {
            let mut addresses = stacks
                .outwards(home)
                .map(|node| stacks.function_index(node));
            Key::Addresses(std::array::from_fn(|_| addresses.next()))
        }
        None => Key::Function(&function.name, function.file.as_deref()),
    }
}
