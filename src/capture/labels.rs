//! How a set of labels is written in the recorder's table, and read back.
//!
//! A set is stored as its pairs, in the order of their keys. Each key and each value follows a byte
//! that has its length plus one, so a zero ends the list.

use heapsift_allocator::Labels;
use heapsift_allocator::recorder::{self, LABEL_TEXT_BYTES, LabelText};
use heapsift_profile::LabelSet;

const MAX_KEY_BYTES: usize = 64;
pub(crate) const MAX_VALUE_BYTES: usize = 100;

pub(crate) type Pair<'a> = (&'a [u8], &'a [u8]);

/// The key and the value, each cut to its maximum length.
#[inline]
pub(crate) fn pair<'k, 'v>(key: &'k str, value: &'v str) -> (&'k [u8], &'v [u8]) {
    let (key_end, value_end) = (
        key.floor_char_boundary(MAX_KEY_BYTES),
        value.floor_char_boundary(MAX_VALUE_BYTES),
    );
    (&key.as_bytes()[..key_end], &value.as_bytes()[..value_end])
}

fn pairs(mut text: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    let mut field = move || {
        let (length, rest) = text.split_first()?;
        let field;
        (field, text) = rest.split_at_checked(length.checked_sub(1)?.into())?;
        Some(field)
    };
    std::iter::from_fn(move || Some((field()?, field()?)))
}

/// The text with one more pair, which replaces any of the same key; `None` if that is too long.
fn with_pair(text: &LabelText, new: Pair<'_>) -> Option<LabelText> {
    let before = pairs(text).filter(|old| old.0 < new.0);
    let all = before
        .chain([new])
        .chain(pairs(text).filter(|old| old.0 > new.0));
    let (mut result, mut at) = ([0; LABEL_TEXT_BYTES], 0);
    for field in all.flat_map(|(key, value)| [key, value]) {
        let (length, bytes) = result.get_mut(at..=at + field.len())?.split_first_mut()?;
        *length = field.len() as u8 + 1;
        bytes.copy_from_slice(field);
        at += 1 + field.len();
    }
    Some(result)
}

/// A set that is being made. It is `None` once it is past a limit.
pub(crate) struct Builder(Option<LabelText>);

impl Builder {
    pub(crate) fn new(base: Option<&Labels>) -> Self {
        Self(base.map_or(Some([0; _]), Labels::text))
    }

    pub(crate) fn add(&mut self, pair: Pair<'_>) {
        self.0 = self.0.as_ref().and_then(|text| with_pair(text, pair));
    }

    pub(crate) fn add_all(&mut self, labels: &Labels) {
        match labels.text() {
            Some(text) => pairs(&text).for_each(|pair| self.add(pair)),
            None => self.0 = None,
        }
    }

    /// Adds only the pair of `labels` that has this key.
    pub(crate) fn add_one_of(&mut self, labels: &Labels, key: &str) {
        let (key, _) = pair(key, "");
        match labels.text() {
            Some(text) => (pairs(&text).filter(|pair| pair.0 == key)).for_each(|it| self.add(it)),
            None => self.0 = None,
        }
    }

    pub(crate) fn finish(&self) -> Labels {
        self.0.as_ref().map_or(Labels::OVERFLOW, Labels::new)
    }
}

/// Both sets together. Where they have the same key, `inner` wins.
pub(crate) fn merged(outer: Option<&Labels>, inner: &Labels) -> Labels {
    let mut labels = Builder::new(outer);
    labels.add_all(inner);
    labels.finish()
}

pub(super) fn convert(set: recorder::LabelSet) -> LabelSet {
    let string = |bytes| String::from_utf8_lossy(bytes).into_owned();
    LabelSet {
        labels: match &set.text {
            Some(text) => pairs(text)
                .map(|(key, value)| (string(key), string(value)))
                .collect(),
            None => vec![(
                "labels".to_owned(),
                "[overflow: too many labels]".to_owned(),
            )],
        },
        allocated_bytes: set.allocated.bytes,
        allocated_bytes_variance: set.allocated.variance,
    }
}
