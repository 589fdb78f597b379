//! The native `.json` format.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::estimate::MAX_FIGURE;
use crate::{Profile, Site, foreign};

const FORMAT: &str = "heapsift";
const VERSION: u64 = 1;

pub(crate) fn write(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        format: &'a str,
        version: u64,
        #[serde(flatten)]
        profile: &'a Profile,
    }
    let document = Document {
        format: FORMAT,
        version: VERSION,
        profile,
    };
    serde_json::to_writer(&mut out, &document)?;
    out.write_all(b"\n")
}

/// A profile whose every index is in range, or the reason why `bytes` hold none.
#[inline] // So that the deserializer is compiled only into a program that loads profiles.
pub(crate) fn parse(bytes: &[u8]) -> Result<Profile, String> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err("it is UTF-16; save it as UTF-8".to_owned());
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    check_header(bytes)?;
    let profile =
        serde_json::from_slice(bytes).map_err(|cause| format!("it is damaged: {cause}"))?;
    check_indices(&profile)?;
    check_figures(&profile)?;
    Ok(profile)
}

/// A pass of its own, so that a newer version is refused as that, whatever its other fields hold.
fn check_header(bytes: &[u8]) -> Result<(), String> {
    const FOREIGN: &str = "it is JSON, but not a heapsift profile";
    #[derive(Deserialize)]
    struct Header {
        format: Value,
        #[serde(default)]
        version: Value,
    }
    let header: Header = serde_json::from_slice(bytes).map_err(|cause| match cause {
        _ if bytes.trim_ascii().is_empty() => "it is empty".to_owned(),
        _ if cause.is_eof() => format!("it is cut short after {} bytes", bytes.len()),
        _ if cause.is_data() => foreign::refusal(FOREIGN),
        _ => foreign::refusal(format_args!("it is not JSON: {cause}")),
    })?;
    match header.version.as_u64() {
        _ if header.format != FORMAT => Err(foreign::refusal(FOREIGN)),
        Some(1..=VERSION) => Ok(()),
        Some(0) | None => Err(format!(
            "its \"version\" is {:.40}, and must be a plain integer such as 1",
            header.version.to_string()
        )),
        Some(newer) => Err(format!(
            "it is version {newer}, and this heapsift reads up to version {VERSION}: upgrade it"
        )),
    }
}

fn check_indices(profile: &Profile) -> Result<(), String> {
    let exists = |owner: (&str, usize), kind: &str, index: Option<u32>, count: usize| match index {
        Some(index) if index as usize >= count => Err(format!(
            "{} {} refers to {kind} {index}, and there are only {count}",
            owner.0, owner.1
        )),
        _ => Ok(()),
    };
    let follows = |kind: &str, index: usize, parent: Option<u32>| match parent {
        Some(parent) if parent as usize >= index => Err(format!(
            "{kind} {index} has parent {parent}, and a parent must come before its children"
        )),
        _ => Ok(()),
    };
    for (index, frame) in profile.frames.iter().enumerate() {
        exists(
            ("frame", index),
            "module",
            frame.module,
            profile.modules.len(),
        )?;
    }
    for (index, node) in profile.nodes.iter().enumerate() {
        exists(
            ("node", index),
            "frame",
            Some(node.frame),
            profile.frames.len(),
        )?;
        follows("node", index, node.parent)?;
    }
    for (index, phase) in profile.phases.iter().enumerate() {
        follows("phase", index, phase.parent)?;
    }
    for (index, free) in profile.frees.iter().enumerate() {
        exists(
            ("free", index),
            "node",
            Some(free.node),
            profile.nodes.len(),
        )?;
    }
    let named = profile
        .heaps
        .iter()
        .map(|heap| ("a named heap's site", &heap.sites));
    for (owner, sites) in named.chain([("site", &profile.sites)]) {
        for (index, site) in sites.iter().enumerate() {
            exists((owner, index), "node", Some(site.node), profile.nodes.len())?;
            exists((owner, index), "phase", site.phase, profile.phases.len())?;
            for node in site
                .holders
                .iter()
                .flat_map(|vote| [vote.container, vote.variable])
            {
                exists((owner, index), "node", node, profile.nodes.len())?;
            }
            for part in &site.labelled {
                exists(
                    (owner, index),
                    "label set",
                    Some(part.set),
                    profile.label_sets.len(),
                )?;
            }
            for span in &site.spans {
                if span.from >= span.to {
                    return Err(format!(
                        "{owner} {index} has a span that ends before it starts"
                    ));
                }
                let last = Some(u32::from(span.to) - 1);
                exists((owner, index), "moment", last, profile.timeline.len())?;
            }
        }
    }
    Ok(())
}

fn check_figures(profile: &Profile) -> Result<(), String> {
    fn fractions(site: &Site) -> impl Iterator<Item = f64> {
        let buckets = site
            .sizes
            .iter()
            .chain(&site.lifetimes)
            .map(|&count| count.into());
        let spans = site.spans.iter().map(|span| span.variance.into());
        let labelled = site.labelled.iter();
        let labelled = labelled.flat_map(|part| [part.live_count, part.live_bytes_variance]);
        buckets.chain(spans).chain(labelled).chain([
            site.allocated_count,
            site.allocated_count_variance,
            site.allocated_bytes_variance,
            site.live_count,
            site.live_bytes_variance,
            site.peak_count,
            site.peak_bytes_variance,
            site.regrown_count,
        ])
    }
    let durations = profile.phases.iter().map(|phase| &phase.durations);
    let bins = durations
        .chain([&profile.sizes, &profile.lifetimes])
        .flat_map(|distribution| &distribution.bins);
    let sets = profile.label_sets.iter();
    let mut figures = (profile.every_site().flat_map(fractions))
        .chain(sets.map(|set| set.allocated_bytes_variance))
        .chain(profile.frees.iter().map(|free| free.peak_bytes_variance))
        .chain(bins.map(|&(_, weight)| weight));
    match figures.find(|figure| !(0.0..=MAX_FIGURE).contains(figure)) {
        Some(figure) => Err(format!(
            "it is damaged: {figure:e} cannot be a count or a variance"
        )),
        None => Ok(()),
    }
}
