//! A `BTreeMap` of about 75 MB is filled in random order, read and dropped.

use crate::Work;
use crate::text::sentences;
use fastrand::Rng;
use std::collections::BTreeMap;

const ENTRIES: usize = 165_000;

pub(crate) fn prepare(mut rng: Rng) -> Work {
    let lines = sentences(&mut rng);
    Box::new(move || {
        let mut map = BTreeMap::new();
        for _ in 0..ENTRIES {
            let key = rng.u64(..);
            let mut line = || lines[rng.usize(..lines.len())].clone();
            map.insert(key, vec![line(), line(), line(), line()]);
        }
        map.values().flatten().map(|line| line.len() as u64).sum()
    })
}
