//! serde_json parses a document into a `Value` and prints it again.

use crate::Work;
use crate::text::{joined, word};
use fastrand::Rng;
use serde_json::{Value, json};

const ORDERS: usize = 2_000;
const PASSES: usize = 14;

pub(crate) fn prepare(mut rng: Rng) -> Work {
    let document = format!("[{}]", joined(&mut rng, ORDERS, ",", order));
    Box::new(move || {
        (0..PASSES)
            .map(|_| {
                let value: Value = serde_json::from_str(&document).expect("the input is JSON");
                serde_json::to_string(&value).expect("a Value prints").len() as u64
            })
            .sum()
    })
}

/// A shop's order, as one line of JSON.
pub(crate) fn order(rng: &mut Rng) -> String {
    let items: Vec<Value> = (0..rng.usize(1..=6))
        .map(|_| json!({ "sku": word(rng), "count": rng.u32(1..9), "cents": rng.u32(..99_999) }))
        .collect();
    json!({
        "id": rng.u32(..),
        "customer": { "name": joined(rng, 2, " ", word), "city": word(rng), "member": rng.bool() },
        "tags": [word(rng), word(rng), word(rng)],
        "note": joined(rng, 8, " ", word),
        "items": items,
    })
    .to_string()
}
