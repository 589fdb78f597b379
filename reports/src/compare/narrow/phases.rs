//! Narrows a profile to some phases.

use std::collections::BTreeSet;
use std::{iter, mem};

use heapsift_profile::{Phase, Profile};

/// An error names this many of the phases that there are.
const MAX_NAMED: usize = 12;

/// For each phase, whether its path ends in `path`. A name may itself have a `/`, as a route does.
pub(super) fn named(phases: &[Phase], path: &str) -> Vec<bool> {
    let is_named = |phase| {
        let mut rest = path;
        let parent = |phase: &&Phase| Some(&phases[phase.parent? as usize]);
        for phase in iter::successors(Some(phase), parent) {
            let before = rest.strip_suffix(&*phase.name)?;
            if before.is_empty() {
                return Some(());
            }
            // The first is how pprof's label joins names, and the second how the text does.
            rest = before.strip_suffix('/').or(before.strip_suffix(" › "))?;
        }
        None
    };
    phases
        .iter()
        .map(|phase| is_named(phase).is_some())
        .collect()
}

/// Drops every phase but the chosen and those around them. No site is in a phase that goes.
pub(super) fn keep(profile: &mut Profile, chosen: &[bool]) {
    let mut stays = chosen.to_vec();
    for (index, phase) in profile.phases.iter().enumerate().rev() {
        if let Some(parent) = phase.parent {
            stays[parent as usize] |= stays[index];
        }
    }
    let mut numbers = Vec::with_capacity(stays.len());
    for (mut phase, stays) in iter::zip(mem::take(&mut profile.phases), stays) {
        numbers.push(profile.phases.len() as u32);
        phase.parent = phase.parent.map(|parent| numbers[parent as usize]);
        profile.phases.extend(stays.then_some(phase));
    }
    for site in profile.heaps.site_lists_mut().flatten() {
        site.phase = site.phase.map(|phase| numbers[phase as usize]);
    }
}

/// The end of an error's message, which lists the phases that there are.
pub(super) fn known(profiles: &[&mut Profile]) -> String {
    let phases = profiles.iter().flat_map(|profile| &profile.phases);
    let mut names = Vec::from_iter(BTreeSet::from_iter(phases.map(|phase| &*phase.name)));
    if names.len() > MAX_NAMED {
        names.splice(MAX_NAMED.., ["and more"]);
    }
    match names.is_empty() {
        true => "the profile has none".to_owned(),
        false => format!("the profile has {}", names.join(", ")),
    }
}
