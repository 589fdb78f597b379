//! One run of a program, and the questions to ask of its profiles.

use heapsift_profile::Memory;
use heapsift_reports::Style;

use crate::support::{Child, Ended, Saved};

pub(crate) type Part = fn(&Memory) -> Option<u64>;
pub(crate) const HEAP: Part = |memory| memory.heap_bytes;
pub(crate) const MALLOC: Part = |memory| memory.malloc_bytes;
pub(crate) const KEPT: Part = |memory| memory.kept_bytes;
pub(crate) const STACK: Part = |memory| memory.stack_bytes;
pub(crate) const FILE: Part = |memory| memory.file_bytes;
pub(crate) const PROFILER: Part = |memory| memory.profiler_bytes;
pub(crate) const OTHER: Part = |memory| Some(memory.other_bytes);

pub(crate) struct Run(pub(crate) Ended);

impl Run {
    pub(crate) fn of(child: Child) -> Self {
        Self(child.env("HEAPSIFT_OUT", "none").run())
    }

    pub(crate) fn profile(&self, name: &str) -> Saved {
        Saved::load(&self.0.path(&format!("{name}.json")))
    }

    pub(crate) fn screen(&self, name: &str) -> String {
        heapsift_reports::summary(&self.profile(name), Style::default())
    }

    /// A split whose parts add up to the RSS that the kernel gave just before, and to the little that
    /// the report had taken by then.
    pub(crate) fn memory(&self, name: &str) -> Memory {
        let memory = self.profile(name).memory.unwrap();
        let parts = [HEAP, MALLOC, KEPT, STACK, FILE, PROFILER, OTHER];
        let sum: u64 = parts.iter().filter_map(|part| part(&memory)).sum();
        assert_eq!(sum, memory.rss_bytes + memory.excess_bytes);
        let kib = std::fs::read_to_string(self.0.path(&format!("{name}.rss"))).unwrap();
        let kernels = kib.parse::<u64>().unwrap() << 10;
        let allowed = (kernels / 50).max(2 << 20);
        assert!(sum.abs_diff(kernels) <= allowed, "{kernels} {memory:?}");
        memory
    }

    pub(crate) fn gained(&self, name: &str, part: Part) -> f64 {
        let [before, after] = ["before", name].map(|name| part(&self.memory(name)).unwrap());
        after as f64 - before as f64
    }

    #[track_caller]
    pub(crate) fn has_gained(&self, part: Part, bytes: usize) -> &Self {
        let share = self.gained("after", part) / bytes as f64;
        println!("{share:.3} of the known amount");
        assert!(
            (0.9..=1.1).contains(&share),
            "{share}\n{:?}\n{}",
            self.memory("after"),
            self.screen("after")
        );
        self
    }

    /// These parts have moved by no more than 2% of RSS.
    #[track_caller]
    pub(crate) fn has_level(&self, parts: &[Part]) -> &Self {
        let allowed = self.memory("after").rss_bytes as f64 / 50.0;
        for &part in parts {
            let is_level = self.gained("after", part).abs() <= allowed;
            assert!(
                is_level,
                "{:?}\n{:?}",
                self.memory("before"),
                self.memory("after")
            );
        }
        self
    }

    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Self {
        let screen = self.screen("after");
        let unwrapped = Vec::from_iter(screen.split_whitespace()).join(" ");
        assert!(unwrapped.contains(words), "no {words:?} in:\n{screen}");
        self
    }

    #[track_caller]
    pub(crate) fn is_remedied(&self, part: Part) {
        let left = self.gained("remedied", part) / self.gained("after", part);
        assert!(left < 0.15, "{}", self.screen("remedied"));
    }
}
