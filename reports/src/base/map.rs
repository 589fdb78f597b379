//! A map that keeps its keys in the order in which they came.

use std::borrow::Borrow;
use std::hash::Hash;

use super::interner::Interner;

#[derive(Clone, Debug)]
pub(crate) struct Map<K, V> {
    keys: Interner<K>,
    values: Vec<V>,
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self {
            keys: Interner::default(),
            values: Vec::new(),
        }
    }
}

impl<K: Eq + Hash, V> Map<K, V> {
    /// The key's value, which is the default if the key is new.
    pub(crate) fn entry(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.entry_or(key, V::default)
    }

    /// The key's value, which comes from `first` if the key is new.
    pub(crate) fn entry_or(&mut self, key: K, first: impl FnOnce() -> V) -> &mut V {
        let number = self.keys.number(key) as usize;
        if number == self.values.len() {
            self.values.push(first());
        }
        &mut self.values[number]
    }

    pub(crate) fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.values[self.keys.find(key)? as usize])
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.keys.values().iter().zip(&self.values)
    }

    pub(crate) fn values(&self) -> &[V] {
        &self.values
    }

    pub(crate) fn into_values(self) -> Vec<V> {
        self.values
    }

    pub(crate) fn into_pairs(self) -> impl Iterator<Item = (K, V)> {
        self.keys.into_values().into_iter().zip(self.values)
    }
}

/// Of equal keys, the first keeps its value.
impl<K: Eq + Hash, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map = Self::default();
        for (key, value) in pairs {
            map.entry_or(key, || value);
        }
        map
    }
}
