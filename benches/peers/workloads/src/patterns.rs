//! regex compiles generated patterns.

use crate::Work;
use crate::text::{joined, word};
use fastrand::Rng;
use regex::Regex;

const PATTERNS: usize = 400;

pub(crate) fn prepare(mut rng: Rng) -> Work {
    let patterns: Vec<String> = (0..PATTERNS)
        .map(|_| joined(&mut rng, 5, "", piece))
        .collect();
    Box::new(move || {
        let compile = |pattern: &String| Regex::new(pattern).expect("the input is a pattern");
        patterns
            .iter()
            .map(|pattern| compile(pattern).captures_len() as u64)
            .sum()
    })
}

fn piece(rng: &mut Rng) -> String {
    match rng.u8(..7) {
        0 => format!("({})", joined(rng, 4, "|", word)),
        1 => format!(r"(\d{{1,{}}})", rng.u8(2..5)),
        2 => format!("(?i:{})", word(rng)),
        3 => format!("[{}0-9]+", word(rng)),
        4 => r"\s*(\w+)".to_owned(),
        5 => format!("(?:{}.*?)?", word(rng)),
        _ => word(rng),
    }
}
