//! The Rust heap's blocks by size and by lifetime.

use heapsift_profile::{Distribution, Profile};

use super::figures::Figures;
use crate::base::Unit;
use crate::standalone::histogram_of;

/// The sizes of all blocks, and the lifetimes of those that were freed.
#[derive(Debug)]
pub struct Histograms<'a> {
    pub(crate) sizes: Option<Spread<'a>>,
    pub(crate) lifetimes: Option<Spread<'a>>,
    /// The sum of the sites, which has both in coarse buckets.
    pub(crate) whole: Figures,
}

/// A distribution that has values.
#[derive(Debug)]
pub(crate) struct Spread<'a> {
    pub(crate) unit: Unit,
    pub(crate) distribution: &'a Distribution,
    /// Each percent with its value.
    pub(crate) percentiles: [(u8, u64); 3],
}

impl<'a> Histograms<'a> {
    pub(super) fn of(profile: &'a Profile, whole: &Figures) -> Option<Self> {
        let sizes = Spread::of(Unit::Bytes, &profile.sizes);
        let lifetimes = Spread::of(Unit::Nanoseconds, &profile.lifetimes);
        (sizes.is_some() || lifetimes.is_some()).then(|| Self {
            sizes,
            lifetimes,
            whole: whole.clone(),
        })
    }
}

impl<'a> Spread<'a> {
    pub(super) fn of(unit: Unit, distribution: &'a Distribution) -> Option<Self> {
        let histogram = histogram_of(distribution);
        let at = |percent: u8| Some((percent, histogram.percentile(percent.into())?));
        Some(Self {
            unit,
            distribution,
            percentiles: [at(50)?, at(90)?, at(99)?],
        })
    }
}
