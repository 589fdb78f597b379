//! The runners, and the builds that make them.

use crate::other_commit;
use std::path::{Path, PathBuf};

/// One `cargo build`. Its programs share their dependencies' features and their flags, so a
/// profiler and its baseline differ in nothing but the allocator.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Build {
    pub(crate) name: &'static str,
    pub(crate) features: &'static str,
    pub(crate) frame_pointers: bool,
    /// What it needs besides Rust.
    pub(crate) needs: Option<&'static str>,
}

impl Build {
    const fn with(features: &'static str) -> Self {
        Self {
            name: features,
            features,
            frame_pointers: false,
            needs: None,
        }
    }
}

pub(crate) const PLAIN: Build = Build {
    name: "plain",
    ..Build::with("")
};
pub(crate) const HEAPSIFT: Build = Build::with("heapsift");
pub(crate) const DHAT: Build = Build::with("dhat");
pub(crate) const JEMALLOC: Build = Build {
    needs: Some("a C compiler and make"),
    ..Build::with("jemalloc")
};
pub(crate) const HEAPSIFT_JEMALLOC: Build = Build {
    name: "heapsift-jemalloc",
    features: "heapsift,jemalloc",
    ..JEMALLOC
};
pub(crate) const JEMALLOC_PROF: Build = Build {
    needs: Some("a C compiler, make and libunwind (on Debian: apt-get install libunwind-dev)"),
    ..Build::with("jemalloc-prof")
};
pub(crate) const FRAME_POINTERS: Build = Build {
    name: "frame-pointers",
    frame_pointers: true,
    ..Build::with("dial9,pprof-alloc")
};

/// A runner, as one build makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub(crate) build: &'static Build,
    pub(crate) bin: &'static str,
    /// Whether it has the heapsift of the other commit.
    pub(crate) is_other: bool,
}

/// The exact counter.
pub(crate) const COUNTER: Program = Program::new(&PLAIN, "on-counter");

impl Program {
    pub(crate) const fn new(build: &'static Build, bin: &'static str) -> Self {
        Self {
            build,
            bin,
            is_other: false,
        }
    }

    pub(crate) fn of_other_commit(self) -> Self {
        Self {
            is_other: true,
            ..self
        }
    }

    /// The workspace that it is built in.
    pub(crate) fn workspace(self) -> PathBuf {
        match self.is_other {
            true => other_commit::workspace(root()),
            false => root().into(),
        }
    }

    pub(crate) fn path(self) -> PathBuf {
        // The two paths are as long as each other, so the programs' stacks start alike.
        let version = if self.is_other { "that" } else { "this" };
        let folder = root().join("target/programs").join(version);
        folder.join(self.build.name).join(self.bin)
    }
}

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
