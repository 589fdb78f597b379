//! The time to make each report, by the number of distinct stacks.

use std::io;

use criterion::{BenchmarkId, Criterion};
use heapsift_profile::{Format, Frame, Node, Profile, Site};
use heapsift_reports::{Style, summary, write};

const FUNCTIONS: u32 = 5000;
/// Each stack has this many frames that it shares with no other, half of them the standard library's.
const OWN_FRAMES: u32 = 8;

fn profile(stacks: u32) -> Profile {
    let mut profile = Profile::default();
    for index in 0..FUNCTIONS {
        let user = (
            format!("app::part{}::Type<T>::step{index}", index % 40),
            format!("/app/src/part{}.rs", index % 40),
        );
        let std = (
            format!("core::iter::Map<I,F>::fold{index}"),
            "/rustc/0/library/core/src/iter.rs".to_owned(),
        );
        profile
            .frames
            .extend([user, std].map(|(function, file)| Frame {
                function: Some(function),
                file: Some(file),
                line: Some(index + 1),
                ..Frame::default()
            }));
    }
    for stack in 0..stacks {
        // Each stack branches off the end of an earlier one, four to each.
        let mut parent = stack
            .checked_sub(1)
            .map(|earlier| (earlier / 4 + 1) * OWN_FRAMES - 1);
        for depth in 0..OWN_FRAMES {
            let function = (stack * 7 + depth * 613) % FUNCTIONS;
            profile.nodes.push(Node {
                frame: 2 * function + depth % 2,
                parent,
            });
            parent = Some(profile.nodes.len() as u32 - 1);
        }
        let bytes = (1 << 36) / u64::from(stack + 1);
        profile.heaps.rust_mut().push(Site {
            node: profile.nodes.len() as u32 - 1,
            samples: bytes >> 16,
            allocated_bytes: bytes,
            allocated_count: bytes as f64 / 64.0,
            allocated_bytes_variance: (bytes << 16) as f64,
            peak_bytes: bytes / 100,
            sizes: vec![0.0, bytes as f32 / 64.0],
            ..Site::default()
        });
    }
    profile
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for stacks in [100, 10_000, 100_000] {
        let profile = profile(stacks);
        criterion.bench_with_input(
            BenchmarkId::new("summary", stacks),
            &profile,
            |bencher, profile| {
                bencher.iter(|| summary(profile, Style::default()));
            },
        );
        for (name, format) in [("text", Format::Text), ("json", Format::Json)] {
            criterion.bench_with_input(
                BenchmarkId::new(name, stacks),
                &profile,
                |bencher, profile| {
                    bencher.iter(|| write(profile, format, io::sink()));
                },
            );
        }
    }
    criterion.final_summary();
}
