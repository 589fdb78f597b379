//! A profile as a file has it.
//!
//! The Rust heap's sites stand apart there, and the C heap is told by its name.

use serde::Deserialize;

use crate::{
    Checkpoint, Cost, Distribution, Frame, Free, Heap, Heaps, LabelSet, Memory, Module, Node,
    Phase, Profile, Refusal, Replica, Rise, Run, Scan, Site, Totals,
};

pub(super) const FORMAT: &str = "heapsift";
pub(super) const VERSION: u64 = 1;

/// A field that a later release added needs a default, so that older files load.
#[derive(Deserialize)]
pub(super) struct Document {
    #[serde(default)]
    run: Run,
    totals: Totals,
    #[serde(default)]
    modules: Vec<Module>,
    frames: Vec<Frame>,
    nodes: Vec<Node>,
    #[serde(default)]
    phases: Vec<Phase>,
    sites: Vec<Site>,
    #[serde(default)]
    heaps: Vec<OtherHeap>,
    #[serde(default)]
    frees: Vec<Free>,
    #[serde(default)]
    label_sets: Vec<LabelSet>,
    scan: Option<Scan>,
    refusal: Option<Refusal>,
    #[serde(default)]
    timeline: Vec<Checkpoint>,
    #[serde(default)]
    replicas: Vec<Replica>,
    #[serde(default)]
    rises: Vec<Rise>,
    memory: Option<Memory>,
    memory_before: Option<Memory>,
    #[serde(default)]
    rss_timeline: Vec<(u64, u64)>,
    #[serde(default)]
    sizes: Distribution,
    #[serde(default)]
    lifetimes: Distribution,
    #[serde(default)]
    cost: Cost,
}

#[derive(Deserialize)]
struct OtherHeap {
    name: String,
    sites: Vec<Site>,
}

impl Document {
    #[inline] // As `parse` is.
    pub(super) fn into_profile(self) -> Profile {
        let mut heaps = Heaps::new(self.sites);
        for OtherHeap { name, sites } in self.heaps {
            heaps.push(match name == Heap::C_NAME {
                true => Heap::c(sites),
                false => Heap::named(name, sites),
            });
        }
        Profile {
            run: self.run,
            totals: self.totals,
            modules: self.modules,
            frames: self.frames,
            nodes: self.nodes,
            phases: self.phases,
            heaps,
            frees: self.frees,
            label_sets: self.label_sets,
            scan: self.scan,
            refusal: self.refusal,
            timeline: self.timeline,
            replicas: self.replicas,
            rises: self.rises,
            memory: self.memory,
            memory_before: self.memory_before,
            rss_timeline: self.rss_timeline,
            sizes: self.sizes,
            lifetimes: self.lifetimes,
            cost: self.cost,
        }
    }
}
