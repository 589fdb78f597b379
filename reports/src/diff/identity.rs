//! Tells which functions of two builds are the same.
//!
//! A function is known by its path. But under line tables one that was inlined has only its short
//! name, and the other build may not have inlined it. So where either profile has a short name in a
//! file, all functions of that name in that file count as one.

use std::collections::HashSet;

use crate::intern::Interner;
use crate::{Function, Origin, Stacks};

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
    /// For each profile, where each of [`Stacks::functions`] is in `distinct`.
    pub(super) numbers: [Vec<u32>; 2],
}

impl<'a> Functions<'a> {
    pub(super) fn of(sides: &'a [Stacks<'_>; 2]) -> Self {
        let all = sides.iter().flat_map(Stacks::functions);
        let short: HashSet<_> = all
            .filter(|function| function.has_short_name())
            .filter_map(in_file)
            .collect();
        let mut identities = Interner::default();
        let mut distinct: Vec<&Function> = Vec::new();
        let mut number = |function: &'a Function| {
            let identity = in_file(function).filter(|identity| short.contains(identity));
            let number = identities.number(identity.unwrap_or(Identity::Path(&function.name)));
            match distinct.get_mut(number as usize) {
                Some(known) if known.has_short_name() => *known = function,
                Some(_) => {}
                None => distinct.push(function),
            }
            number
        };
        let numbers = sides
            .each_ref()
            .map(|stacks| stacks.functions().iter().map(&mut number).collect());
        Self { distinct, numbers }
    }
}

/// The last part of a path: all that inlining is sure to leave of it.
pub(super) fn short_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

/// The file is taken from its `src` folder on: what comes before holds a version or a checkout.
fn in_file(function: &Function) -> Option<Identity<'_>> {
    let file = function.file.as_deref()?;
    let is_own = matches!(function.origin, Origin::User | Origin::Derived);
    Some(Identity::InFile {
        krate: if is_own { "" } else { &function.krate },
        file: file.rfind("/src/").map_or(file, |at| &file[at + 1..]),
        name: short_name(&function.name),
    })
}
