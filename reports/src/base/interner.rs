//! Numbers distinct values.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};

/// Distinct values, numbered from 0 in the order in which they were first seen. It serves as a set too.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    values: Vec<T>,
    numbers: Numbers,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            numbers: Numbers::default(),
        }
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub(crate) fn number(&mut self, value: T) -> u32 {
        self.search(&value).unwrap_or_else(|free_key| {
            self.values.push(value);
            self.numbers.add(free_key)
        })
    }

    /// Adds the value, and says whether it is new.
    pub(crate) fn insert(&mut self, value: T) -> bool {
        self.values.len() == self.number(value) as usize
    }

    pub(crate) fn find<Q: Eq + Hash + ?Sized>(&self, value: &Q) -> Option<u32>
    where
        T: Borrow<Q>,
    {
        self.search(value).ok()
    }

    pub(crate) fn contains<Q: Eq + Hash + ?Sized>(&self, value: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.search(value).is_ok()
    }

    fn search<Q: Eq + Hash + ?Sized>(&self, value: &Q) -> Result<u32, u32>
    where
        T: Borrow<Q>,
    {
        let is_it = |number: u32| self.values[number as usize].borrow() == value;
        (self.numbers).search(&|mut hasher| value.hash(&mut hasher), &is_it)
    }

    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn into_values(self) -> Vec<T> {
        self.values
    }
}

impl Interner<String> {
    /// As [`Self::number`], but it copies only a text that is new.
    pub(crate) fn number_text(&mut self, text: &str) -> u32 {
        self.find(text)
            .unwrap_or_else(|| self.number(text.to_owned()))
    }
}

impl<T: Eq + Hash> FromIterator<T> for Interner<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut interner = Self::default();
        for value in values {
            interner.number(value);
        }
        interner
    }
}

/// Numbers by the hashes of their values. A value whose hash is taken gets the next free key.
#[derive(Clone, Debug, Default)]
struct Numbers(HashMap<u32, u32>);

impl Numbers {
    /// The number of the value, or else a free key for it.
    #[inline(never)]
    fn search(
        &self,
        hash: &dyn Fn(&mut dyn Hasher),
        is_it: &dyn Fn(u32) -> bool,
    ) -> Result<u32, u32> {
        let mut hasher = self.0.hasher().build_hasher();
        hash(&mut hasher);
        let mut key = hasher.finish() as u32;
        loop {
            match self.0.get(&key) {
                None => return Err(key),
                Some(&number) if is_it(number) => return Ok(number),
                Some(_) => key = key.wrapping_add(1),
            }
        }
    }

    #[inline(never)]
    fn add(&mut self, key: u32) -> u32 {
        let number = self.0.len() as u32;
        self.0.insert(key, number);
        number
    }
}

/// Paths that share their beginnings: each is its last step and the number of the path before it.
pub(crate) type Paths<Step> = Interner<(Option<u32>, Step)>;

impl<Step: Eq + Hash> Paths<Step> {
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

#[test]
fn values_with_one_hash_stay_apart() {
    #[derive(PartialEq, Eq)]
    struct Colliding(u8);
    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, _: &mut H) {}
    }
    let mut interner = Interner::default();
    let numbers = [7, 8, 7, 9, 8].map(|value| interner.number(Colliding(value)));
    assert_eq!(numbers, [0, 1, 0, 2, 1]);
    assert_eq!(
        [9, 6].map(|value| interner.find(&Colliding(value))),
        [Some(2), None]
    );
}
