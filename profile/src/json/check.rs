//! Refuses a profile that is not consistent.

use crate::{HeapKind, MAX_FIGURE, Profile, Site};

pub(super) fn indices(profile: &Profile) -> Result<(), String> {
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
    for (index, rise) in profile.rises.iter().enumerate() {
        exists(
            ("rise", index),
            "replica",
            Some(rise.replica),
            profile.replicas.len(),
        )?;
    }
    let refused = profile.refusal.and_then(|refusal| refusal.node);
    exists(("refusal", 0), "node", refused, profile.nodes.len())?;
    for heap in &profile.heaps {
        let owner = match heap.kind {
            HeapKind::Rust => "site",
            HeapKind::C | HeapKind::Named => "a named heap's site",
        };
        for (index, site) in heap.sites.iter().enumerate() {
            exists((owner, index), "node", Some(site.node), profile.nodes.len())?;
            exists((owner, index), "phase", site.phase, profile.phases.len())?;
            for node in site
                .holders
                .iter()
                .flat_map(|vote| [vote.container, vote.variable, vote.within])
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
            for gain in &site.gains {
                exists((owner, index), "rise", Some(gain.rise), profile.rises.len())?;
            }
            for span in &site.spans {
                if span.from >= span.to {
                    return Err(format!(
                        "{owner} {index} has a span that ends before it starts"
                    ));
                }
                let last = Some(u32::from(span.to) - 1);
                exists((owner, index), "checkpoint", last, profile.timeline.len())?;
            }
        }
    }
    Ok(())
}

pub(super) fn figures(profile: &Profile) -> Result<(), String> {
    let durations = profile.phases.iter().map(|phase| &phase.durations);
    let bins = durations
        .chain([&profile.sizes, &profile.lifetimes])
        .flat_map(|distribution| &distribution.bins);
    let sets = profile.label_sets.iter();
    let mut figures = (profile.heaps.sites(HeapKind::ALL).flat_map(Site::fractions))
        .chain(sets.map(|set| set.allocated_bytes_variance))
        .chain(profile.frees.iter().map(|free| free.peak_bytes_variance))
        .chain((profile.rises.iter()).flat_map(|it| [it.variance, it.bytes_per_second]))
        .chain(bins.map(|&(_, weight)| weight));
    match figures.find(|figure| !(0.0..=MAX_FIGURE).contains(figure)) {
        Some(figure) => Err(format!(
            "it is damaged: {figure:e} cannot be a count or a variance"
        )),
        None => Ok(()),
    }
}
