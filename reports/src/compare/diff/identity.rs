//! Tells which functions of two builds are the same.
//!
//! A function is known by its path. But under line tables one that was inlined has only its short
//! name, and the other build may not have inlined it. Its file may have several of that name, such
//! as `A::new` and `B::new`, so lines tell which it is.

use std::collections::{BTreeMap, HashMap};

use crate::base::Interner;
use crate::stacks::{Function, Origin, Stacks};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'a> {
    Path(&'a str),
    InFile {
        krate: &'a str,
        file: &'a str,
        name: &'a str,
    },
}

/// The functions of both profiles, each once.
pub(super) struct Functions<'a> {
    /// The fullest description of each.
    pub(super) distinct: Vec<&'a Function>,
    /// For each profile, where the function of each node is in `distinct`.
    pub(super) of_node: [Vec<u32>; 2],
}

/// In one profile, the functions of one short name in one file.
#[derive(Default)]
struct Namesakes<'a> {
    by_line: BTreeMap<u32, &'a Function>,
    /// Those of them that have their full names.
    full: HashMap<&'a str, &'a Function>,
}

impl<'a> Functions<'a> {
    pub(super) fn of(sides: &'a [Stacks<'_>; 2]) -> Self {
        let place = |stacks: &Stacks<'_>, node| {
            (stacks.function_index(node), stacks.line(node).unwrap_or(0))
        };
        let nodes = |stacks: &Stacks<'_>| 0..stacks.profile().nodes.len() as u32;
        let mut numbers = sides
            .each_ref()
            .map(|stacks| BTreeMap::from_iter(nodes(stacks).map(|node| (place(stacks, node), 0))));

        let mut files = HashMap::<_, [Namesakes<'a>; 2]>::new();
        for (side, stacks) in sides.iter().enumerate() {
            for &(function, line) in numbers[side].keys() {
                let function = &stacks.functions()[function];
                if let Some(identity) = in_file(function) {
                    files.entry(identity).or_default()[side].add(function, line);
                }
            }
        }

        let (mut identities, mut distinct) = (Interner::default(), Vec::new());
        for (side, stacks) in sides.iter().enumerate() {
            for (&(function, line), number) in &mut numbers[side] {
                let short = |function: &'a Function| {
                    in_file(function).filter(|_| function.has_short_name())
                };
                let mut function = &stacks.functions()[function];
                if let Some(namesakes) = short(function).map(|identity| &files[&identity]) {
                    function = namesakes[side]
                        .resolve(line, &namesakes[1 - side])
                        .unwrap_or(function);
                }
                *number =
                    identities.number(short(function).unwrap_or(Identity::Path(&function.name)));
                if *number as usize == distinct.len() {
                    distinct.push(function);
                }
            }
        }
        let of_node = [0, 1].map(|side| {
            let stacks = &sides[side];
            nodes(stacks)
                .map(|node| numbers[side][&place(stacks, node)])
                .collect()
        });
        Self { distinct, of_node }
    }
}

impl<'a> Namesakes<'a> {
    /// The lines on each side of a short name that are looked at.
    const REACH: usize = 16;

    fn add(&mut self, function: &'a Function, line: u32) {
        if function.has_short_name() {
            self.by_line.entry(line).or_insert(function);
        } else {
            self.by_line.insert(line, function);
            self.full.insert(&function.name, function);
        }
    }

    /// Which function a short name at `line` stands for.
    fn resolve(&self, line: u32, other: &Self) -> Option<&'a Function> {
        let is_full = |function: &Function| !function.has_short_name();
        let [before, after] = self
            .around(line, is_full)
            .map(|found| found.map(|(_, function)| function));
        if before.is_some() && before.map(|it| &it.name) == after.map(|it| &it.name) {
            return before;
        }
        // One that this profile has under its full name, at other lines, is the last resort.
        let nearest = |is_candidate: &dyn Fn(&Function) -> bool| {
            let found = other.around(line, is_candidate).into_iter().flatten();
            found
                .min_by_key(|&(at, _)| at.abs_diff(line))
                .map(|(_, function)| function)
        };
        nearest(&|function| !self.full.contains_key(&*function.name)).or_else(|| {
            nearest(&is_full).filter(|_| other.full.len() == 1 && !self.is_apart(line, other))
        })
    }

    /// Whether all the other profile's lines are accounted for by those that have a full name here.
    /// Then what is at `line` is something else.
    fn is_apart(&self, line: u32, other: &Self) -> bool {
        let full = self
            .by_line
            .iter()
            .filter(|(_, function)| !function.has_short_name());
        !other.by_line.contains_key(&line) && full.take(Self::REACH).count() >= other.by_line.len()
    }

    /// The nearest function that `is_wanted` at or before `line`, and at or after it.
    fn around(
        &self,
        line: u32,
        is_wanted: impl Fn(&Function) -> bool,
    ) -> [Option<(u32, &'a Function)>; 2] {
        let first = |lines: &mut dyn Iterator<Item = (&u32, &&'a Function)>| {
            let mut lines = lines
                .take(Self::REACH)
                .map(|(&line, &function)| (line, function));
            lines.find(|(_, function)| is_wanted(function))
        };
        [
            first(&mut self.by_line.range(..=line).rev()),
            first(&mut self.by_line.range(line..)),
        ]
    }
}

/// The last part of a path: all that inlining is sure to leave of it.
pub(super) fn short_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

/// The file is taken from its `src` folder on: what comes before holds a version or a checkout.
fn in_file(function: &Function) -> Option<Identity<'_>> {
    let file = function.file.as_deref()?;
    let is_own = matches!(function.origin, Origin::User | Origin::Generated);
    Some(Identity::InFile {
        krate: if is_own { "" } else { &function.krate },
        file: file.rfind("/src/").map_or(file, |at| &file[at + 1..]),
        name: short_name(&function.name),
    })
}
