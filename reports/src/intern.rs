//! Numbers distinct values.

use std::collections::HashMap;
use std::hash::Hash;

/// Distinct values, numbered from 0 in the order in which they were first seen.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    values: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            numbers: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub(crate) fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn into_values(self) -> Vec<T> {
        self.values
    }
}

/// Paths that share their beginnings: each is its last step and the number of the path before it.
pub(crate) type Paths<Step> = Interner<(Option<u32>, Step)>;

impl<Step: Clone + Eq + Hash> Paths<Step> {
    /// The number of each path of a tree, given as `(parent's index, step)` with parents first.
    pub(crate) fn number_tree(
        &mut self,
        tree: impl Iterator<Item = (Option<u32>, Step)>,
    ) -> Vec<u32> {
        let mut numbers = Vec::new();
        for (parent, step) in tree {
            let before = parent.map(|parent| numbers[parent as usize]);
            numbers.push(self.number((before, step)));
        }
        numbers
    }

    /// The steps of `path`, last first.
    pub(crate) fn backwards(&self, path: u32) -> impl Iterator<Item = &Step> {
        let entry = |path: u32| &self.values[path as usize];
        std::iter::successors(Some(entry(path)), move |(before, _)| before.map(entry))
            .map(|(_, step)| step)
    }
}
