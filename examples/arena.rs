//! Profiles what lives in a `bumpalo` arena, beside the Rust heap that holds the arena's chunks.
//!
//! `cargo run --release --example arena`

use bumpalo::Bump;
use heapsift::Heap;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

static WORDS: Heap = Heap::new("words");

#[derive(Default)]
struct Arena(Bump);

impl Arena {
    fn reset(&mut self) {
        WORDS.record_reset();
        self.0.reset();
    }
}

/// A word of the text, and the one before it.
struct Word<'a> {
    text: &'a str,
    previous: Option<&'a Word<'a>>,
}

fn last_word<'a>(arena: &'a Arena, text: &str) -> Option<&'a Word<'a>> {
    text.split_whitespace().fold(None, |previous, text| {
        let text = &*arena.0.alloc_str(text);
        WORDS.record_alloc(text.as_ptr().addr(), text.len());
        let word = &*arena.0.alloc(Word { text, previous });
        WORDS.record_alloc(std::ptr::from_ref(word).addr(), size_of::<Word>());
        Some(word)
    })
}

fn main() {
    let mut arena = Arena::default();
    let mut letters = 0;
    for copies in 1..=100 {
        let text = include_str!("../LICENSE-APACHE").repeat(copies);
        let words = std::iter::successors(last_word(&arena, &text), |word| word.previous);
        letters += words.map(|word| word.text.len()).sum::<usize>();
        arena.reset();
    }
    println!("{letters} letters");
}
