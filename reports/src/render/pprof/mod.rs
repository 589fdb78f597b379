//! pprof's gzipped protocol buffer, laid out as Go's heap profiles are.

mod addresses;
mod label_limit;
mod proto;

use std::borrow::Cow;
use std::io::{self, Write};
use std::iter;

use heapsift_profile::{Frame, Marker, Metric, Profile, Site, Symbols, printable};

use super::flat_name::flat_name;
use crate::base::{Interner, Map, Paths};
use crate::stacks::Stacks;
use addresses::{Addresses, is_left_to_reader};

/// Pyroscope's limit. A deeper stack keeps its innermost locations; the recorder's are shorter.
const MAX_DEPTH: usize = 1000;
/// A phase's label holds its own name and those of the phases around it, up to this many.
const MAX_PHASE_DEPTH: usize = 64;

/// One of the figures of each sample in a pprof profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SampleType {
    /// `alloc_objects`: blocks allocated.
    AllocObjects,
    /// `alloc_space`: bytes allocated.
    AllocSpace,
    /// `inuse_objects`: blocks not yet freed.
    InuseObjects,
    /// `inuse_space`: bytes not yet freed.
    InuseSpace,
    /// `peak_space`: bytes held at the peak. Go has no such type, so only a file that opens on it has it.
    PeakSpace,
}

impl SampleType {
    const ALL: [Self; 5] = [
        Self::AllocObjects,
        Self::AllocSpace,
        Self::InuseObjects,
        Self::InuseSpace,
        Self::PeakSpace,
    ];

    /// Those of a file that opens on this one.
    fn in_file(self) -> &'static [Self] {
        &Self::ALL[..Self::ALL.len() - usize::from(self != Self::PeakSpace)]
    }

    /// Next to nothing is in use once a program has ended.
    pub(crate) fn fitting(profile: &Profile) -> Self {
        match (profile.run.view.metric, profile.run.at_exit) {
            (Some(Metric::Allocated), _) | (None, true) => Self::AllocSpace,
            (Some(Metric::Live), _) | (None, false) => Self::InuseSpace,
            (Some(Metric::Peak), _) => Self::PeakSpace,
        }
    }

    fn name_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::AllocObjects => ("alloc_objects", "count"),
            Self::AllocSpace => ("alloc_space", "bytes"),
            Self::InuseObjects => ("inuse_objects", "count"),
            Self::InuseSpace => ("inuse_space", "bytes"),
            Self::PeakSpace => ("peak_space", "bytes"),
        }
    }

    /// Each site is rounded alone, so a stack's figure cannot fall unless a site's does.
    fn of(self, site: &Site) -> i64 {
        match self {
            Self::AllocObjects => site.allocated_count.max(0.0).round() as i64,
            Self::AllocSpace => signed(site.allocated_bytes),
            Self::InuseObjects => site.live_count.max(0.0).round() as i64,
            Self::InuseSpace => signed(site.live_bytes),
            Self::PeakSpace => signed(site.peak_bytes),
        }
    }
}

/// Writes the message. The caller packs it.
pub(crate) fn write(
    profile: &Profile,
    default_type: SampleType,
    max_label_sets: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut tables = Tables::new(profile);
    for ((stack, phase, set), values) in tables.samples(max_label_sets).into_pairs() {
        let label = |text| proto::Label {
            key: tables.string("phase"),
            text,
        };
        let mut labels = Vec::from_iter(phase.map(label));
        let pairs = tables.label_sets.values()[set as usize].iter();
        labels.extend(pairs.map(|&(key, text)| proto::Label { key, text }));
        let sample = proto::Sample {
            labels,
            location_ids: tables.location_ids(stack),
            values: &values[..default_type.in_file().len()],
        };
        // Messages that follow one another read as one, so the samples are never all in memory.
        out.write_all(sample.encode_as_profile().as_bytes())?;
    }
    out.write_all(tables.finish(default_type).encode().as_bytes())
}

/// A path of calls, the text of a phase label, and a set of labels.
type SampleKey = (u32, Option<i64>, u32);

/// What samples refer to. Ids count from 1 in order, and only what is used gets one.
struct Tables<'a> {
    profile: &'a Profile,
    stacks: Stacks<'a>,
    /// A call is a frame with those inlined into it.
    calls: Paths<&'a Frame>,
    /// For each call, a node at its innermost frame.
    node_of_call: Vec<u32>,
    /// Paths of calls.
    paths: Paths<u32>,
    addresses: Addresses,
    /// `None` stands for the mark of a cut.
    id_of_call: Map<Option<u32>, u64>,
    locations: Vec<proto::Location>,
    functions: Interner<proto::Function>,
    strings: Interner<String>,
    /// Each set's keys and values, as strings.
    label_sets: Interner<Vec<(i64, i64)>>,
}

impl<'a> Tables<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut strings = Interner::default();
        strings.number(String::new());
        Self {
            profile,
            stacks: Stacks::new(profile),
            calls: Paths::default(),
            node_of_call: Vec::new(),
            paths: Paths::default(),
            addresses: Addresses::new(&profile.modules),
            id_of_call: Map::default(),
            locations: Vec::new(),
            functions: Interner::default(),
            strings,
            label_sets: Interner::default(),
        }
    }

    /// The values of each path of calls, with each phase label and set of labels. Only figures in use
    /// have a set: sets are recycled, and a collector needs allocated figures that never fall.
    fn samples(&mut self, max_label_sets: usize) -> Map<SampleKey, [i64; 5]> {
        let kept = label_limit::largest(self.profile, max_label_sets);
        let path_of_node = self.number_paths();
        let (mut labels, mut sets) = (Map::default(), Map::default());
        let no_labels = self.label_sets.number(Vec::new());
        let mut samples = Map::<_, [i64; 5]>::default();
        for site in self.profile.heaps.rust() {
            let phase = site
                .phase
                .map(|phase| *labels.entry_or(phase, || self.phase_label(phase)));
            let mut add = |set, values: [i64; 5]| {
                let sums = samples.entry((path_of_node[site.node as usize], phase, set));
                (sums.iter_mut().zip(values))
                    .for_each(|(sum, value)| *sum = sum.saturating_add(value));
            };
            let [objects, space, mut live_objects, mut live_space, peak] =
                SampleType::ALL.map(|kind| kind.of(site));
            for part in &site.labelled {
                let own_objects = (part.live_count.round() as i64).clamp(0, live_objects);
                let own_space = signed(part.live_bytes).min(live_space);
                (live_objects, live_space) = (live_objects - own_objects, live_space - own_space);
                let own = kept.contains(&self.profile.label_sets[part.set as usize], site.phase);
                let own = own.then_some(part.set);
                let set = *sets.entry_or(own, || self.label_set(own));
                add(set, [0, 0, own_objects, own_space, 0]);
            }
            add(no_labels, [objects, space, live_objects, live_space, peak]);
        }
        samples
    }

    fn number_paths(&mut self) -> Vec<u32> {
        let mut call_of_frames = Map::default();
        let mut path_of_node = Vec::with_capacity(self.profile.nodes.len());
        for (index, node) in (0..).zip(&self.profile.nodes) {
            let frame = &self.profile.frames[node.frame as usize];
            let above: Option<u32> = node.parent.map(|parent| path_of_node[parent as usize]);
            let (before, outer) = match above.map(|path| self.paths.values()[path as usize]) {
                Some((before, outer)) if frame.inlined => (before, Some(outer)),
                _ => (above, None),
            };
            let call =
                *call_of_frames.entry_or((outer, node.frame), || self.calls.number((outer, frame)));
            if call as usize == self.node_of_call.len() {
                self.node_of_call.push(index);
            }
            path_of_node.push(self.paths.number((before, call)));
        }
        path_of_node
    }

    /// `None` stands for all the sets that are left out.
    fn label_set(&mut self, set: Option<u32>) -> u32 {
        let pairs = match set {
            Some(set) => Vec::from_iter(self.profile.label_sets[set as usize].pairs()),
            None => vec![label_limit::OTHERS],
        };
        // pprof takes a label with no text for a number.
        let pairs = (pairs.into_iter().filter(|(_, value)| !value.is_empty()))
            .map(|(key, value)| (self.string(key), self.string(value)))
            .collect();
        self.label_sets.number(pairs)
    }

    /// Such as `load/parse`.
    fn phase_label(&mut self, phase: u32) -> i64 {
        let phase_at = |index: u32| &self.profile.phases[index as usize];
        let outwards = iter::successors(Some(phase_at(phase)), |phase| phase.parent.map(phase_at));
        let mut names: Vec<_> = outwards
            .take(MAX_PHASE_DEPTH)
            .map(|phase| &*phase.name)
            .collect();
        names.reverse();
        // A label with no text would be a numeric one.
        let path = Some(names.join("/")).filter(|path| !path.is_empty());
        self.string(path.as_deref().unwrap_or("[unnamed]"))
    }

    fn location_ids(&mut self, path: u32) -> Vec<u64> {
        let mut calls: Vec<_> = self
            .paths
            .backwards(path)
            .filter(|&&call| self.calls.backwards(call).any(|frame| !frame.skipped))
            .take(MAX_DEPTH + 1)
            .copied()
            .map(Some)
            .collect();
        if calls.len() > MAX_DEPTH {
            calls.splice(MAX_DEPTH - 1.., [None]);
        }
        let id = |call| match self.id_of_call.get(&call) {
            Some(&id) => id,
            None => self.add_location(call),
        };
        calls.into_iter().map(id).collect()
    }

    fn add_location(&mut self, call: Option<u32>) -> u64 {
        let cut = Marker::CutStack.frame();
        let (frames, names): (Vec<&Frame>, Vec<Cow<'_, str>>) = match call {
            Some(call) => {
                let nodes = self.stacks.outwards(self.node_of_call[call as usize]);
                let names = nodes.map(|node| flat_name(&self.stacks, node));
                self.calls
                    .backwards(call)
                    .copied()
                    .zip(names)
                    .take(MAX_DEPTH)
                    .unzip()
            }
            None => (vec![&cut], cut.function.iter().map(Cow::from).collect()),
        };
        let (address, module) = self.addresses.assign(&frames);
        let id = self.locations.len() as u64 + 1;
        // A reader leaves a location alone if it has any line.
        let is_left =
            module.is_some_and(|it| is_left_to_reader(&self.profile.modules[it as usize]));
        let lines = frames
            .iter()
            .zip(names)
            .filter(|(frame, _)| !frame.skipped && (frame.function.is_some() || !is_left))
            .map(|(frame, name)| self.line(frame, &name))
            .collect();
        self.locations.push(proto::Location {
            id,
            mapping_id: module.map_or(0, |module| u64::from(module) + 1),
            address,
            lines,
        });
        self.id_of_call.entry_or(call, || id);
        id
    }

    fn line(&mut self, frame: &Frame, name: &str) -> proto::Line {
        // A name that equals its system name is taken for C++, and loses all that is in brackets.
        let symbol = frame.symbol.as_deref().filter(|&symbol| symbol != name);
        let function = proto::Function {
            id: 0,
            name: self.string(name),
            system_name: self.string(symbol.unwrap_or_default()),
            file: self.string(frame.file.as_deref().unwrap_or_default()),
        };
        proto::Line {
            function_id: u64::from(self.functions.number(function)) + 1,
            line: frame.line.unwrap_or(0).into(),
        }
    }

    /// Readers print strings to a terminal as they are.
    fn string(&mut self, text: &str) -> i64 {
        self.strings.number_text(&printable(text)).into()
    }

    fn value_type(&mut self, (name, unit): (&str, &str)) -> proto::ValueType {
        proto::ValueType {
            name: self.string(name),
            unit: self.string(unit),
        }
    }

    fn mapping(&mut self, index: usize) -> proto::Mapping {
        let (module, range) = (&self.profile.modules[index], self.addresses.range(index));
        let has_lines = module.symbols == Symbols::Lines;
        proto::Mapping {
            id: index as u64 + 1,
            start: range.start,
            limit: range.end,
            file: self.string(&module.path),
            build_id: self.string(module.build_id.as_deref().unwrap_or_default()),
            // Otherwise the names are there, if only as offsets. A reader that found its own would take
            // this for the range of the code segment, not of the whole module, and get wrong ones.
            has_functions: !is_left_to_reader(module),
            has_files: has_lines,
            has_lines,
            has_inlined_frames: has_lines,
        }
    }

    /// All but the samples.
    fn finish(mut self, default_type: SampleType) -> proto::Profile {
        let run = &self.profile.run;
        let with_id = |(id, &function)| proto::Function { id, ..function };
        proto::Profile {
            sample_types: (default_type.in_file().iter())
                .map(|sample_type| self.value_type(sample_type.name_and_unit()))
                .collect(),
            comments: Vec::from_iter(run.view.note().map(|note| self.string(&note))),
            default_sample_type: self.string(default_type.name_and_unit().0),
            period_type: self.value_type(("space", "bytes")),
            period: signed(run.max_interval),
            time_nanos: signed(run.started_unix_ns.saturating_add(run.duration_ns)),
            // To Parca, a duration is what tells a delta from a running total.
            duration_nanos: if run.is_window {
                signed(run.duration_ns.max(1))
            } else {
                0
            },
            mappings: (0..self.profile.modules.len())
                .map(|index| self.mapping(index))
                .collect(),
            functions: (1..).zip(self.functions.values()).map(with_id).collect(),
            locations: self.locations,
            strings: self.strings.into_values(),
        }
    }
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}
