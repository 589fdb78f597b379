//! Changes that keep a document JSON. Few changes of bytes get past the parser.

use serde_json::{Value, json};

use crate::memory::mix;

/// What names and paths are taken apart at, and what a terminal or a page must not be given.
const PIECES: &[&str] = &[
    "<",
    ">",
    "::",
    " as ",
    "impl ",
    " for ",
    "{{closure}}",
    "{",
    "}",
    "(",
    "[",
    "&",
    ";",
    "/",
    "\\",
    "/src/",
    "/registry/src/",
    "/rustc/",
    "std::",
    "alloc::",
    "main",
    "-",
    ".",
    " ",
    "\n",
    "\x1b",
    "漢",
    "</script>",
];

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 += 1;
        mix(mix(0, self.0), 0) as usize % limit.max(1)
    }
}

/// It is `None` when the bytes themselves should be changed.
pub fn mutate_json(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let random = &mut Random(u64::from(seed) << 32);
    (random.below(4) > 0).then_some(())?;
    let mut document = serde_json::from_slice(bytes).ok()?;
    for _ in 0..=random.below(4) {
        mutate(&mut document, random);
    }
    serde_json::to_vec(&document).ok()
}

fn mutate(value: &mut Value, random: &mut Random) {
    match value {
        Value::Object(fields) => {
            let index = random.below(fields.len());
            if let Some(field) = fields.values_mut().nth(index) {
                mutate(field, random);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let index = random.below(items.len());
            match random.below(16) {
                0 => items.truncate(index),
                1 => items.swap(0, index),
                2 => items.push(items[index].clone()),
                3 => items.iter_mut().for_each(|item| mutate(item, random)),
                _ => mutate(&mut items[index], random),
            }
        }
        Value::String(text) => {
            let at = text.floor_char_boundary(random.below(text.len() + 1));
            match random.below(8) {
                0 => text.truncate(at),
                1 => drop(text.drain(..at)),
                _ => text.insert_str(at, PIECES[random.below(PIECES.len())]),
            }
        }
        Value::Number(number) if number.is_f64() => {
            *value = json!([0.0, 5e-324, 1e-40, 0.4, 1.0, 2e19, 3e38][random.below(7)]);
        }
        Value::Bool(flag) => *flag = !*flag,
        _ => {
            let small = random.below(4) as u64;
            *value = json!([small, 1 << random.below(64), u64::MAX - small][random.below(3)]);
        }
    }
}
