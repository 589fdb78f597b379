//! What the trials need to know of a program.

use std::net::SocketAddr;
use std::path::Path;

/// The clients of a burst. Each may take two descriptors, so `ulimit -n` must allow that.
pub(crate) const BURST: u32 = 4000;

/// A published crate, how to run it, and what its reports must say.
pub(crate) struct Program {
    pub(crate) package: &'static str,
    pub(crate) version: &'static str,
    pub(crate) binary: &'static str,
    /// The file that gets the two lines.
    pub(crate) main_file: &'static str,
    /// The only features that are turned on.
    pub(crate) features: &'static [&'static str],
    pub(crate) allocator: Allocator,
    pub(crate) build: Build,
    pub(crate) plant: Plant,
    /// Writes the files that it needs into a folder, and gives its arguments.
    pub(crate) set_up: fn(&Path, SocketAddr) -> Vec<String>,
    /// The port that a service can't be told to change.
    pub(crate) fixed_port: Option<u16>,
    pub(crate) scenarios: &'static [Scenario],
}

#[derive(Clone, Copy)]
pub(crate) enum Allocator {
    Glibc,
    Jemalloc,
    Mimalloc,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    /// With `debug = "limited"`, as the README says.
    Usual,
    LineTables,
    /// In the folder where `cargo install` would have built it.
    Installed,
}

/// A leak of ours.
pub(crate) struct Plant {
    /// It is added to the end of this line, so that no line changes its number.
    pub(crate) line: Line,
    pub(crate) statement: &'static str,
}

/// A file of the package, and a line in it.
pub(crate) type Line = (&'static str, u32);

/// One run of a program.
pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    /// Whether it has the leak and the exact counter. If not, it has only the two lines.
    pub(crate) is_planted: bool,
    /// `None` for a program that ends by itself.
    pub(crate) load: Option<Load>,
    pub(crate) answers: &'static [Answer],
}

/// What a service's clients do, on loopback. It stops by itself.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) seconds: u32,
    pub(crate) steps_per_second: u32,
    pub(crate) connect: fn(&Target<'_>) -> Step,
}

/// Takes the number of the step.
pub(crate) type Step = Box<dyn FnMut(u32)>;

/// A service that is listening.
pub(crate) struct Target<'a> {
    pub(crate) address: SocketAddr,
    /// The folder that it runs in.
    pub(crate) folder: &'a Path,
    /// The program without the leak, for a load that needs it as a client.
    pub(crate) stock_binary: &'a Path,
}

/// What a report must say, as read from the program's source.
pub(crate) struct Answer {
    pub(crate) name: &'static str,
    pub(crate) claim: Claim,
}

pub(crate) enum Claim {
    /// The counted heap is level, and no row is called growing.
    Level,
    /// The first screen has each of these lines under "Kept growing".
    Grows(&'static [Line]),
    /// No other line is called growing.
    GrowsOnly(&'static [Line]),
    /// The first screen has this line under that title.
    Listed(&'static str, Line),
    /// The planted line is the first under "Kept growing".
    PlantIsFirst,
    /// It still is, a few seconds after the load has stopped.
    PlantOutlastsLoad,
    /// The first screen says "held by" and this text of the growing line, and names no other holder.
    HeldBy(Line, &'static str),
    /// The first screen does not have this text.
    NeverSays(&'static str),
    /// The split of RSS knows what the allocator keeps.
    KeptIsKnown,
    /// At rest, the heap and both kinds of kept memory are within a tenth of RSS of jemalloc's own figures.
    JemallocAgrees,
}

impl Scenario {
    /// One burst of clients, after which the parts of RSS are compared with jemalloc's own figures.
    pub(crate) const fn burst(connect: fn(&Target<'_>) -> Step) -> Self {
        Self {
            name: "burst",
            is_planted: true,
            load: Some(Load {
                seconds: 0,
                steps_per_second: 1,
                connect,
            }),
            answers: const { &[Claim::JemallocAgrees.named("its_allocator_agrees")] },
        }
    }

    /// The thread that reads them allocates, so the counter never comes to rest.
    pub(crate) fn needs_statistics(&self) -> bool {
        (self.answers.iter()).any(|answer| matches!(answer.claim, Claim::JemallocAgrees))
    }
}

impl Claim {
    pub(crate) const fn named(self, name: &'static str) -> Answer {
        Answer { name, claim: self }
    }
}
