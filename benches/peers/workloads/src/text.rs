//! Random words for the inputs.

use fastrand::Rng;

/// From 3 to 10 lower-case letters.
pub(crate) fn word(rng: &mut Rng) -> String {
    (0..rng.usize(3..=10)).map(|_| rng.lowercase()).collect()
}

/// `count` results of `item`, with `separator` between them.
pub(crate) fn joined(
    rng: &mut Rng,
    count: usize,
    separator: &str,
    mut item: impl FnMut(&mut Rng) -> String,
) -> String {
    let items: Vec<String> = (0..count).map(|_| item(rng)).collect();
    items.join(separator)
}

/// A thousand lines of 2 to 20 words.
pub(crate) fn sentences(rng: &mut Rng) -> Vec<String> {
    (0..1000)
        .map(|_| {
            let words = rng.usize(2..=20);
            joined(rng, words, " ", word)
        })
        .collect()
}
