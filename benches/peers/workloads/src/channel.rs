//! One thread makes messages; another reads and frees them.

use crate::Work;
use crate::text::{joined, word};
use fastrand::Rng;
use std::sync::mpsc;
use std::thread;

const BATCHES: usize = 1_800;
/// Messages go in batches so that the time is the threads' own, not the scheduler's.
const MESSAGES_A_BATCH: usize = 256;
const BATCHES_IN_FLIGHT: usize = 16;
/// Keeps a body under 120 bytes. glibc takes the producer's lock to free anything larger, and
/// waiting for that lock would hide a profiler's cost.
const WORDS_A_BODY: usize = 10;

struct Message {
    topic: String,
    body: String,
}

pub(crate) fn prepare(mut rng: Rng) -> Work {
    let bodies: Vec<String> = (0..1000)
        .map(|_| joined(&mut rng, WORDS_A_BODY, " ", word))
        .collect();
    Box::new(move || {
        let (sender, receiver) = mpsc::sync_channel::<Vec<Message>>(BATCHES_IN_FLIGHT);
        let consumer = thread::spawn(move || {
            let messages = receiver.into_iter().flatten();
            messages
                .map(|message| (message.topic.len() + message.body.len()) as u64)
                .sum()
        });
        for _ in 0..BATCHES {
            let batch = (0..MESSAGES_A_BATCH).map(|_| Message {
                topic: format!("sensor/{}", rng.u16(..)),
                body: bodies[rng.usize(..bodies.len())].clone(),
            });
            sender
                .send(batch.collect())
                .expect("the consumer is running");
        }
        drop(sender);
        consumer.join().expect("the consumer finishes")
    })
}
