//! The data of one profile, field for field as the `.json` format holds it.

use serde::{Deserialize, Serialize};

use crate::{Free, LabelSet, Labelled, Memory, Scan, View, Vote};

/// Everything that one snapshot recorded. Every report is made from this alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The process, and the moment of the snapshot.
    #[serde(default)]
    pub run: Run,
    /// The counted, not sampled, figures of the global heap.
    pub totals: Totals,
    /// The executable, first, and the libraries that frames lie in.
    #[serde(default)]
    pub modules: Vec<Module>,
    /// The places in the code that nodes refer to.
    pub frames: Vec<Frame>,
    /// The call-path tree, parents first. A root is an outermost frame.
    pub nodes: Vec<Node>,
    /// The phases, parents first.
    #[serde(default)]
    pub phases: Vec<Phase>,
    /// The allocation sites of the global heap.
    pub sites: Vec<Site>,
    /// The named heaps, and C's under the name [`Heap::MALLOC`].
    #[serde(default)]
    pub heaps: Vec<Heap>,
    /// The stacks that have freed long-lived blocks of the global heap's peak.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frees: Vec<Free>,
    /// The sets of labels that have allocated. Two may be alike.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub label_sets: Vec<LabelSet>,
    /// How the scan for holders ended, if one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan: Option<Scan>,
    /// Checkpoints in order of time, at most 129; the last is the snapshot itself. They are spread
    /// evenly enough over both clocks to give 32 or more by time and 32 or more by blocks.
    #[serde(default)]
    pub timeline: Vec<Moment>,
    /// Where RSS went at the snapshot, if the system tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// The same at the start of a stretch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_before: Option<Memory>,
    /// `(at_ns, rss_bytes)` in order of time: at each report, and often where a trigger is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rss_timeline: Vec<(u64, u64)>,
    /// Estimated blocks of the global heap by size in bytes.
    #[serde(default)]
    pub sizes: Distribution,
    /// Estimated freed blocks of the global heap by lifetime in nanoseconds.
    #[serde(default)]
    pub lifetimes: Distribution,
    /// What the profiler itself used.
    #[serde(default)]
    pub cost: Cost,
}

impl Profile {
    /// The sites of C's `malloc`.
    pub(crate) fn malloc_sites(&self) -> impl Iterator<Item = &Site> {
        let heaps = self.heaps.iter().filter(|heap| heap.is_malloc());
        heaps.flat_map(|heap| &heap.sites)
    }

    /// Those and the global heap's, which reports rank together.
    pub(crate) fn ranked_sites(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().chain(self.malloc_sites())
    }

    /// The sites of all heaps.
    pub(crate) fn every_site(&self) -> impl Iterator<Item = &Site> {
        (self.sites.iter()).chain(self.heaps.iter().flat_map(|heap| &heap.sites))
    }

    /// Each heap's list of sites.
    pub(crate) fn site_lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<Site>> {
        let named = self.heaps.iter_mut().map(|heap| &mut heap.sites);
        named.chain([&mut self.sites])
    }

    /// Whether the program allocated, and sampling was never on.
    pub(crate) fn was_never_sampled(&self) -> bool {
        self.run.max_interval == 0 && self.sites.is_empty() && self.totals.allocated_bytes > 0
    }

    /// For each node, whether it is on the path of a site. The others are those of frees and statics.
    pub(crate) fn allocating_nodes(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.nodes.len()];
        self.every_site()
            .for_each(|site| is_used[site.node as usize] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                is_used[parent as usize] |= is_used[index];
            }
        }
        is_used
    }

    /// Every index into [`Self::nodes`] but the nodes' own, for one who renumbers them.
    pub fn node_indices_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        let named = self.heaps.iter_mut().flat_map(|heap| &mut heap.sites);
        let of_sites = self.sites.iter_mut().chain(named).flat_map(|site| {
            std::iter::once(&mut site.node).chain(site.holders.iter_mut().flat_map(Vote::nodes_mut))
        });
        of_sites.chain(self.frees.iter_mut().map(|free| &mut free.node))
    }
}

/// The process that a profile came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// Equal in all snapshots of one process, and in no others. Empty where unknown.
    pub id: String,
    /// The file name of the executable.
    pub program: String,
    /// The process id.
    pub pid: u32,
    /// The start of profiling, in nanoseconds since the Unix epoch.
    pub started_unix_ns: u64,
    /// From the start of profiling to the snapshot.
    pub duration_ns: u64,
    /// Whether the profile starts at an earlier snapshot, and not with the process.
    pub is_stretch: bool,
    /// How many profiles were added up to make this one; 0 if it is no sum.
    pub merged: u32,
    /// When the heap peaked, from the start of profiling.
    pub peak_at_ns: u64,
    /// Whether the snapshot was taken as the program ended.
    pub at_exit: bool,
    /// The finest sampling interval in force during the run, in bytes; 0 if sampling was never on.
    pub min_interval: u64,
    /// The coarsest one.
    pub max_interval: u64,
    /// Whether sampling was off for a part of the run, so that sites add up to less than totals.
    pub paused: bool,
    /// Whether sampling ended because the system refused memory to the profiler.
    pub out_of_memory: bool,
    /// Whether the feature `malloc` was on, and could do nothing in this build.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub malloc_unseen: bool,
    /// The resident set size at the snapshot.
    pub rss_bytes: Option<u64>,
    /// The highest resident set size up to the snapshot.
    pub peak_rss_bytes: Option<u64>,
    /// How the profile was narrowed after it was taken.
    #[serde(skip_serializing_if = "View::is_default")]
    pub view: View,
}

/// Counted figures. The peak is right to 64 KiB a thread, and to the byte at interval 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// All bytes ever allocated. A `realloc` counts its whole new size.
    pub allocated_bytes: u64,
    /// Bytes not yet freed.
    pub live_bytes: u64,
    /// The most that were live at once.
    pub peak_bytes: u64,
}

/// An executable or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    /// Where it was loaded from.
    pub path: String,
    /// Its GNU build id, in lower-case hex.
    pub build_id: Option<String>,
    /// What the loader added to the file's virtual addresses.
    pub bias: u64,
    /// Its lowest address in the process.
    pub start: u64,
    /// The end of its addresses in the process.
    pub end: u64,
    /// What its frames were named from.
    pub symbols: Symbols,
}

/// What was at hand to name a module's frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symbols {
    /// Naming has not been tried.
    #[default]
    Unread,
    /// The file is gone, or is another build.
    Missing,
    /// The file has no symbol table.
    Stripped,
    /// Function names, but no lines for the code outside the standard library.
    Names,
    /// Names, inlined functions, files and lines.
    Lines,
}

/// One function at one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The demangled path without its hash. Under line tables alone, an inlined function has only
    /// its short name.
    pub function: Option<String>,
    /// The full path of the source file, as the debug info gives it.
    pub file: Option<String>,
    /// The line of the call that the function made.
    pub line: Option<u32>,
    /// The mangled name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// Those of a container's function, with their paths, such as `u32, app::Ticket`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_arguments: Option<String>,
    /// An index into [`Profile::modules`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<u32>,
    /// An address inside the call instruction, less the module's bias. A function and those
    /// inlined into it share one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Whether the function was inlined into the frame of its parent node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inlined: bool,
    /// Whether the reader has asked that its caller answer for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// Set on a frame that stands for something other than code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marker: Option<Marker>,
}

impl Frame {
    /// Its names and its path, which are all that it keeps on the heap.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let texts = [
            &self.function,
            &self.symbol,
            &self.file,
            &self.type_arguments,
        ];
        texts.into_iter().flatten()
    }
}

/// The root of a path that is not a whole stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    /// The stack's outer frames are missing: it was too deep, or could not be unwound further.
    CutStack,
    /// The stack table was nearly full, so only the innermost frames were kept; or full, so none.
    StackOverflow,
    /// Live bytes that no site answers for, because the table of live samples was full.
    LiveOverflow,
}

impl Marker {
    /// The frame that stands for this marker.
    pub fn frame(self) -> Frame {
        let name = match self {
            Self::CutStack => "[cut stack]",
            Self::StackOverflow => "[overflow: too many stacks]",
            Self::LiveOverflow => "[overflow: too many live samples]",
        };
        Frame {
            function: Some(name.to_owned()),
            marker: Some(self),
            ..Frame::default()
        }
    }
}

/// One step of a call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// An index into [`Profile::frames`].
    pub frame: u32,
    /// The caller: an earlier index into [`Profile::nodes`].
    pub parent: Option<u32>,
}

/// A named, timed scope. The same name under another parent is another phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Phase {
    /// The name that the program gave.
    pub name: String,
    /// An earlier index into [`Profile::phases`].
    pub parent: Option<u32>,
    /// Finished runs.
    pub count: u64,
    /// Their wall time. A future's run includes its waits, and runs may overlap.
    pub total_ns: u64,
    /// The part of that time spent on a thread with no inner phase entered.
    pub exclusive_ns: u64,
    /// Runs by their wall time in nanoseconds.
    pub durations: Distribution,
}

/// Estimates for the allocations made exactly at one node, in one phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The innermost frame: an index into [`Profile::nodes`]. Sites may share one.
    pub node: u32,
    /// The innermost phase: an index into [`Profile::phases`].
    pub phase: Option<u32>,
    /// Sampled blocks.
    pub samples: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Blocks allocated.
    pub allocated_count: f64,
    /// The variance of `allocated_bytes`; 0 where it is exact.
    pub allocated_bytes_variance: f64,
    /// The variance of `allocated_count`; 0 where it is exact, or was not recorded.
    #[serde(default)]
    pub allocated_count_variance: f64,
    /// The size of its sampled blocks, if they all had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_bytes: Option<u32>,
    /// Bytes not yet freed.
    pub live_bytes: u64,
    /// Blocks not yet freed.
    pub live_count: f64,
    /// The variance of `live_bytes`.
    #[serde(default)]
    pub live_bytes_variance: f64,
    /// The part of `live_bytes` that is in resident pages, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resident_bytes: Option<u64>,
    /// Bytes held when the whole heap peaked.
    pub peak_bytes: u64,
    /// Blocks held then.
    pub peak_count: f64,
    /// The variance of `peak_bytes`.
    #[serde(default)]
    pub peak_bytes_variance: f64,
    /// The part of `allocated_count` that came from a `realloc` to a larger size.
    #[serde(default)]
    pub regrown_count: f64,
    /// Blocks by size, in the buckets of [`Site::SIZE_BOUNDS`]. Trailing zeros are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<f32>,
    /// Freed blocks by lifetime, in the buckets of [`Site::LIFETIME_BOUNDS_NS`], likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lifetimes: Vec<f32>,
    /// Live bytes at each moment of [`Profile::timeline`], for the sites that held the most.
    /// Reports read it only where there are no `spans`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub series: Vec<u64>,
    /// Its samples, by the moments of [`Profile::timeline`] at which they were live.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    /// What a scan found to hold its live samples, or a fair choice of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<Vote>,
    /// The parts of its live figures that have labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labelled: Vec<Labelled>,
}

/// Samples of one site that were live at the same moments. It is saved as a list of its fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u16, u16, u64, f32)", into = "(u16, u16, u64, f32)")]
pub struct Span {
    /// The first of those moments: an index into [`Profile::timeline`].
    pub from: u16,
    /// The first one after them. It is the timeline's length for samples that are still live.
    pub to: u16,
    /// Estimated bytes.
    pub bytes: u64,
    /// The variance of `bytes`.
    pub variance: f32,
}

impl From<(u16, u16, u64, f32)> for Span {
    fn from((from, to, bytes, variance): (u16, u16, u64, f32)) -> Self {
        Self {
            from,
            to,
            bytes,
            variance,
        }
    }
}

impl From<Span> for (u16, u16, u64, f32) {
    fn from(span: Span) -> Self {
        (span.from, span.to, span.bytes, span.variance)
    }
}

impl Site {
    /// The live bytes that are known not to be resident.
    pub(crate) fn untouched_bytes(&self) -> u64 {
        (self.resident_bytes).map_or(0, |resident| self.live_bytes.saturating_sub(resident))
    }

    /// The largest size in each bucket of `sizes`. One more bucket holds the rest.
    pub const SIZE_BOUNDS: [u64; 9] = geometric(16, 4);
    /// The longest life in each bucket of `lifetimes`. One more bucket holds the rest.
    pub const LIFETIME_BOUNDS_NS: [u64; 9] = geometric(100, 10);
}

const fn geometric<const N: usize>(first: u64, factor: u64) -> [u64; N] {
    let mut terms = [first; N];
    let mut index = 1;
    while index < N {
        terms[index] = terms[index - 1] * factor;
        index += 1;
    }
    terms
}

/// An arena, a pool or C's `malloc`. It has no counted totals: its peak is that of its sampled live bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heap {
    /// The name that the program gave.
    pub name: String,
    /// Its allocation sites.
    pub sites: Vec<Site>,
}

impl Heap {
    /// The name of the heap that C's `malloc` serves.
    pub const MALLOC: &str = "malloc";

    pub(crate) fn is_malloc(&self) -> bool {
        self.name == Self::MALLOC
    }
}

/// One checkpoint of the global heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    /// From the start of profiling. A checkpoint is taken just before a sampled event, so after an
    /// idle stretch it shows what was held during that stretch.
    pub at_ns: u64,
    /// Estimated blocks allocated so far: the clock of the program's work.
    pub blocks: u64,
    /// Counted live bytes.
    pub live_bytes: u64,
    /// The most that were live since the moment before.
    pub highest_bytes: u64,
}

/// A histogram as it is saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Distribution {
    /// The smallest value.
    pub min: u64,
    /// The largest value.
    pub max: u64,
    /// `(value, weight)` in rising order of value. A value stands for those within about 3% of it.
    pub bins: Vec<(u64, f64)>,
}

/// What profiling took.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    /// The memory of the profiler's tables.
    pub memory_bytes: u64,
    /// The steps of making this profile, such as `snapshot` and `naming`, with their nanoseconds.
    pub steps: Vec<(String, u64)>,
}
