//! pprof and folded stacks, against what their readers ask for.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use flate2::read::GzDecoder;
use heapsift_profile::{
    Format, Frame, LabelSet, Labelled, Marker, Module, Node, Profile, Site, Symbols,
};
use heapsift_reports::{SampleType, since, write_pprof};
use prost::encoding::decode_varint;

use crate::builder::{MIB, node, ordinary, site, written};

/// A message's fields by their numbers in `profile.proto`, read without the writer's types.
#[derive(Default)]
pub(crate) struct Fields {
    numbers: HashMap<u64, Vec<u64>>,
    blobs: Vec<(u64, Vec<u8>)>,
}

impl Fields {
    fn parse(mut bytes: &[u8]) -> Self {
        let mut fields = Self::default();
        while let Ok(key) = decode_varint(&mut bytes) {
            let value = decode_varint(&mut bytes).unwrap();
            match key & 7 {
                0 => fields.numbers.entry(key >> 3).or_default().push(value),
                2 => fields.blobs.push((
                    key >> 3,
                    bytes.split_off(..value as usize).unwrap().to_vec(),
                )),
                other => panic!("wire type {other}"),
            }
        }
        fields
    }

    fn number(&self, field: u64) -> u64 {
        self.numbers(field).pop().unwrap_or(0)
    }

    fn blobs(&self, field: u64) -> impl Iterator<Item = &[u8]> {
        self.blobs
            .iter()
            .filter(move |blob| blob.0 == field)
            .map(|blob| &*blob.1)
    }

    fn messages(&self, field: u64) -> Vec<Self> {
        self.blobs(field).map(Self::parse).collect()
    }

    fn numbers(&self, field: u64) -> Vec<u64> {
        self.numbers.get(&field).cloned().unwrap_or_default()
    }

    fn string(&self, index: u64) -> &str {
        str::from_utf8(self.blobs(6).nth(index as usize).unwrap()).unwrap()
    }

    /// The values of each sample, by what a collector knows it by: its addresses and its labels.
    fn samples(&self) -> HashMap<(Vec<u64>, Option<String>), Vec<u64>> {
        let locations = self.messages(4);
        let mut samples = HashMap::new();
        for sample in self.messages(2) {
            let addresses = sample
                .numbers(1)
                .into_iter()
                .map(|id| locations[id as usize - 1].number(3));
            let labels = sample.messages(3);
            let texts = labels
                .iter()
                .map(|label| self.string(label.number(2)).to_owned());
            let label = texts.reduce(|all, next| format!("{all} {next}"));
            assert!(
                samples
                    .insert((addresses.collect(), label), sample.numbers(2))
                    .is_none()
            );
        }
        samples
    }
}

/// The profile as pprof, checked for what Parca, Pyroscope and Alloy insist on.
pub(crate) fn pprof(profile: &Profile) -> Fields {
    pprof_with(profile, usize::MAX)
}

fn pprof_with(profile: &Profile, label_sets: usize) -> Fields {
    let (mut zipped, mut bytes) = (Vec::new(), Vec::new());
    write_pprof(profile, SampleType::AllocSpace, label_sets, &mut zipped).unwrap();
    GzDecoder::new(&*zipped).read_to_end(&mut bytes).unwrap();
    let pprof = Fields::parse(&bytes);
    assert_eq!(pprof.string(0), "");
    for table in [3, 4, 5] {
        assert!(
            (1..)
                .zip(pprof.messages(table))
                .all(|(id, entry)| entry.number(1) == id)
        );
    }
    let (mappings, mut addresses) = (pprof.messages(3), HashSet::from([0]));
    for location in pprof.messages(4) {
        let address = location.number(3);
        assert!(addresses.insert(address));
        if let Some(index) = location.number(2).checked_sub(1) {
            let mapping = &mappings[index as usize];
            assert!((mapping.number(2)..mapping.number(3)).contains(&address));
        }
    }
    for ((addresses, _), values) in pprof.samples() {
        assert!(addresses.len() <= 1000 && values.iter().all(|&value| value as i64 >= 0));
    }
    pprof
}

#[test]
fn pprof_has_the_sample_types_of_go_and_the_sums_of_the_sites() {
    let mut profile = ordinary();
    (
        profile.heaps.rust_mut()[0].live_bytes,
        profile.heaps.rust_mut()[0].live_count,
    ) = (1000, 4.6);
    profile.run.started_unix_ns = 7;
    let pprof = pprof(&profile);
    let name = |kind: &Fields| {
        format!(
            "{}/{}",
            pprof.string(kind.number(1)),
            pprof.string(kind.number(2))
        )
    };
    let kinds: Vec<_> = pprof
        .messages(1)
        .iter()
        .chain(&pprof.messages(11))
        .map(name)
        .collect();
    assert_eq!(
        kinds.join(" "),
        "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes space/bytes"
    );
    assert_eq!(pprof.string(pprof.number(14)), "alloc_space");
    assert_eq!((pprof.number(9), pprof.number(10)), (1_280_000_007, 0));
    assert_eq!(
        pprof.string(pprof.messages(3)[0].number(6)),
        "5f1e".repeat(10)
    );
    let samples = pprof.samples();
    let sum = |index: usize| samples.values().map(|values| values[index]).sum::<u64>();
    assert_eq!(
        [sum(0), sum(1), sum(2), sum(3)],
        [5_493_579, 612 * MIB, 5, 1000]
    );
    let parse = samples
        .iter()
        .find(|((_, label), _)| label.as_deref() == Some("load/parse"));
    assert_eq!(parse.unwrap().1[1], 170 * MIB);
}

#[test]
fn past_their_limit_the_smaller_sets_of_labels_share_one() {
    let mut profile = Profile::default();
    let mut site = site(node(&mut profile, &["app::main"]), MIB, 64, 1);
    for set in 0..100 {
        profile.label_sets.push(LabelSet {
            labels: vec![("tenant".into(), format!("t{set}"))],
            ..LabelSet::default()
        });
        let live_bytes = u64::from(set) + 1;
        site.labelled.push(Labelled {
            set,
            live_bytes,
            ..Labelled::default()
        });
        site.live_bytes += live_bytes;
    }
    profile.heaps.rust_mut().push(site);
    let samples = pprof_with(&profile, 2).samples().into_iter();
    let mut live =
        Vec::from_iter(samples.map(|((_, label), it)| (label.unwrap_or_default(), it[3])));
    live.sort();
    let expected = [("", 0), ("[other]", 5050 - 199), ("t98", 99), ("t99", 100)];
    assert_eq!(
        live,
        expected.map(|(label, bytes)| (label.to_owned(), bytes))
    );
}

#[test]
fn a_stripped_module_is_left_to_the_reader_if_it_has_a_build_id() {
    for build_id in [Some("5f1e".to_owned()), None] {
        let (mut profile, is_left) = (Profile::default(), build_id.is_some());
        let leaf = node(&mut profile, &["app::main"]);
        profile.heaps.rust_mut().push(site(leaf, MIB, 64, 1));
        profile.frames[0] = Frame {
            module: Some(0),
            offset: Some(0x10),
            ..Frame::default()
        };
        profile.modules = vec![Module {
            build_id,
            bias: 0x5000,
            start: 0x5000,
            end: 0x6000,
            symbols: Symbols::Stripped,
            ..Module::default()
        }];
        let pprof = pprof(&profile);
        let (mapping, location) = (&pprof.messages(3)[0], &pprof.messages(4)[0]);
        let found = [2, 3, 7].map(|field| mapping.number(field));
        let found = (found, location.number(3), location.messages(4).len());
        match is_left {
            true => assert_eq!(found, ([0, u64::MAX, 0], 0x10, 0)),
            false => assert_eq!(found, ([0x5000, 0x6000, 1], 0x5010, 1)),
        }
    }
}

#[test]
fn a_window_has_a_duration() {
    let (mut earlier, mut later) = (ordinary(), ordinary());
    (earlier.run.id, later.run.id) = ("run".into(), "run".into());
    later.run.duration_ns += 500;
    assert_eq!(pprof(&since(&later, &earlier)).number(10), 500);
}

#[test]
fn an_inlined_function_shares_its_callers_location() {
    let mut profile = Profile::default();
    let leaf = node(
        &mut profile,
        &[
            "app::main",
            "<app::Cache as Clone>::clone",
            "new<u8> @ /app/src/key.rs:9",
        ],
    );
    profile.modules = vec![Module {
        bias: 0x5000,
        start: 0x5000,
        end: 0x6000,
        ..Module::default()
    }];
    for (frame, offset) in profile.frames.iter_mut().zip([0x10, 0x20, 0x20]) {
        (frame.module, frame.offset) = (Some(0), Some(offset));
    }
    profile.frames[2].inlined = true;
    *profile.heaps.rust_mut() = vec![site(leaf, MIB, 64, 1)];
    let pprof = pprof(&profile);
    assert!(pprof.samples().contains_key(&(vec![0x5020, 0x5010], None)));
    let functions = pprof.messages(5);
    let name = |line: &Fields| pprof.string(functions[line.number(1) as usize - 1].number(2));
    let names: Vec<_> = pprof.messages(4)[0].messages(4).iter().map(name).collect();
    assert_eq!(names, ["new (src/key.rs)", "<app::Cache as Clone>::clone"]);
}

#[test]
fn a_stack_keeps_its_addresses_and_never_falls() {
    // Two libraries that were loaded at one address in turn, a marker, and a frame with no address.
    let library = |path: &str| Module {
        path: path.into(),
        bias: 0x5000,
        start: 0x5000,
        end: 0x6000,
        ..Module::default()
    };
    let in_module = |module| Frame {
        module: Some(module),
        offset: Some(0x10),
        ..Frame::default()
    };
    let frames = [
        in_module(0),
        in_module(1),
        Marker::StackOverflow.frame(),
        Marker::CutStack.frame(),
        Frame::default(),
    ];
    let mut before: HashMap<_, Vec<u64>> = HashMap::new();
    for snapshot in 1..=frames.len() as u32 {
        // Each snapshot has one more stack, and numbers them all anew.
        let growing = |node| Site {
            node,
            allocated_count: f64::from(snapshot) * 0.3,
            allocated_bytes: snapshot.into(),
            ..Site::default()
        };
        let profile = Profile {
            modules: vec![library("a.so"), library("b.so")],
            frames: frames[..snapshot as usize].iter().rev().cloned().collect(),
            nodes: (0..snapshot)
                .map(|frame| Node {
                    frame,
                    parent: None,
                })
                .collect(),
            heaps: heapsift_profile::Heaps::new(
                (0..snapshot).chain(0..snapshot).map(growing).collect(),
            ),
            ..Profile::default()
        };
        let now = pprof(&profile).samples();
        assert_eq!(now.len(), snapshot as usize);
        assert!(
            before
                .iter()
                .all(|(stack, then)| now[stack][0] >= then[0] && now[stack][1] > then[1])
        );
        before = now;
    }
}

#[test]
fn a_very_deep_stack_is_cut_and_marked() {
    let mut profile = Profile::default();
    let leaf = node(&mut profile, &["app::again"; 5000]);
    *profile.heaps.rust_mut() = vec![site(leaf, MIB, 64, 1)];
    assert!(
        pprof(&profile)
            .samples()
            .keys()
            .all(|(stack, _)| stack.len() == 1000 && stack[999] != stack[0])
    );
    assert_eq!(
        written(&profile, Format::Folded),
        format!("[cut stack]{} {MIB}\n", ";app::again".repeat(4096))
    );
}

#[test]
fn folded_stacks_join_lines_and_keep_names_as_text() {
    let mut profile = Profile::default();
    for path in [
        [
            "app::main @ /app/src/main.rs:1",
            "<[u8; 8] as app::Key>::hash",
        ],
        [
            "app::main @ /app/src/main.rs:2",
            "<[u8; 8] as app::Key>::hash",
        ],
        ["# a\nb\x1b", "take 2"],
        [" ", "new @ /app/src/key.rs:9"],
    ] {
        let leaf = node(&mut profile, &path);
        profile.heaps.rust_mut().push(site(leaf, 100, 10, 1));
    }
    assert_eq!(
        written(&profile, Format::Folded),
        "app::main;<[u8: 8] as app::Key>::hash 200\n_# a\\nb\\u{1b};take_2 100\n[unknown];new (src/key.rs) 100\n"
    );
}

#[test]
fn pprof_gives_labels_to_the_figures_in_use_alone() {
    let mut profile = ordinary();
    (
        profile.heaps.rust_mut()[0].phase,
        profile.heaps.rust_mut()[0].live_bytes,
    ) = (None, 3000);
    let plain = pprof(&profile).samples();
    crate::builder::add_holding(&mut profile);
    profile.heaps.rust_mut()[0].labelled[0].live_bytes = 1000;
    let mut samples = pprof(&profile).samples();
    let (stack, _) = samples
        .keys()
        .find(|(_, label)| label.as_deref() == Some("t1"))
        .unwrap()
        .clone();
    let labelled = samples.remove(&(stack.clone(), Some("t1".into()))).unwrap();
    assert_eq!([labelled[0], labelled[1], labelled[3]], [0, 0, 1000]);
    let (before, rest) = (&plain[&(stack.clone(), None)], &samples[&(stack, None)]);
    assert_eq!((&rest[..2], rest[3]), (&before[..2], 2000));
}
