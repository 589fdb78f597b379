//! How much a profile must have. Splitting RSS and finding holders take time in proportion to
//! the size of the process.

use crate::settings::{self, Holders};

/// Each includes everything in the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "for requests"))]
pub(crate) enum Extent {
    SitesOnly,
    /// With the split of RSS.
    WithoutHolders,
    /// With holders too, if every report is to have them.
    Whole,
    /// With holders, unless they are off.
    WithHolders,
}

impl Extent {
    /// Whether it needs a scan for holders.
    pub(crate) fn scans(self) -> bool {
        match settings::get().map_or(Holders::Off, |settings| settings.holders) {
            Holders::Off => false,
            Holders::Ask => self == Self::WithHolders,
            Holders::On => self >= Self::Whole,
        }
    }
}
