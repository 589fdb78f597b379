//! A set of small numbers, in a bit and a half each, that can number its members.

/// Adds a number, and says whether it was new.
type Insert<'a> = &'a mut dyn FnMut(u32) -> bool;

#[derive(Default)]
pub(super) struct Subset {
    words: Vec<u64>,
    /// For each word, the members before it.
    ranks: Vec<u32>,
    len: u32,
}

impl Subset {
    /// `fill` adds numbers below `limit`.
    pub(super) fn new(limit: u32, fill: &mut dyn FnMut(Insert<'_>)) -> Self {
        let mut words = vec![0u64; limit.div_ceil(64) as usize];
        fill(&mut |number| {
            let (word, bit) = (&mut words[number as usize / 64], 1 << (number % 64));
            std::mem::replace(word, *word | bit) & bit == 0
        });
        let mut len = 0;
        let rank = |word: &u64| {
            len += word.count_ones();
            len - word.count_ones()
        };
        let ranks = words.iter().map(rank).collect();
        Self { words, ranks, len }
    }

    pub(super) fn len(&self) -> u32 {
        self.len
    }

    /// How many members are smaller, if `number` is one.
    #[inline]
    pub(super) fn rank(&self, number: u32) -> Option<u32> {
        let (index, bit) = (number as usize / 64, 1u64 << (number % 64));
        let word = self.words.get(index).filter(|&word| word & bit != 0)?;
        Some(self.ranks[index] + (word & (bit - 1)).count_ones())
    }

    /// In order.
    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        let is_member = |number: &u32| self.words[*number as usize / 64] >> (number % 64) & 1 != 0;
        (0..64 * self.words.len() as u32).filter(is_member)
    }
}
