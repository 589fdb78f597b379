//! A list that adds up the items with equal keys. Millions of samples may make few sums.

pub(super) trait Sum {
    fn key(&self) -> u64;

    /// `other` has the same key.
    fn add(&mut self, other: &Self);
}

pub(super) struct Sums<T> {
    items: Vec<T>,
    limit: usize,
}

impl<T: Sum> Sums<T> {
    /// It never has room for more than twice `limit`.
    pub(super) fn up_to(limit: usize) -> Self {
        Self {
            items: Vec::new(),
            limit,
        }
    }

    /// `None` once there are more than `limit` sums.
    pub(super) fn add(&mut self, item: T) -> Option<()> {
        if let Some(last) = self
            .items
            .last_mut()
            .filter(|last| last.key() == item.key())
        {
            last.add(&item);
            return Some(());
        }
        if self.items.len() == self.items.capacity() {
            self.merge();
            (self.items.len() <= self.limit).then_some(())?;
            self.items.reserve_exact(self.items.len().max(256));
        }
        self.items.push(item);
        Some(())
    }

    fn merge(&mut self) {
        self.items.sort_unstable_by_key(T::key);
        self.items.dedup_by(|later, kept| {
            let is_same = later.key() == kept.key();
            if is_same {
                kept.add(later);
            }
            is_same
        });
    }

    /// In order of key.
    pub(super) fn finish(mut self) -> Vec<T> {
        self.merge();
        self.items
    }
}
