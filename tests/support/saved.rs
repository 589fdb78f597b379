//! Questions to ask of a saved profile.

use std::ops::Deref;
use std::path::Path;

use heapsift_profile::{Frame, Marker, Profile, Site};

pub(crate) struct Saved(pub(crate) Profile);

impl Deref for Saved {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.0
    }
}

impl Saved {
    pub(crate) fn load(path: &Path) -> Self {
        Self(Profile::load(path).unwrap())
    }

    /// The profile of this process, now.
    pub(crate) fn now() -> Self {
        let path = Path::new("now.json");
        heapsift::snapshot().unwrap().save(path).unwrap();
        Self::load(path)
    }

    /// Innermost first.
    pub(crate) fn path(&self, site: &Site) -> impl Iterator<Item = &Frame> {
        let nodes =
            std::iter::successors(Some(site.node), |&node| self.nodes[node as usize].parent);
        nodes.map(|node| &self.frames[self.nodes[node as usize].frame as usize])
    }

    /// Whether the site's path has a function of this name, under any module.
    pub(crate) fn passes_through(&self, site: &Site, function: &str) -> bool {
        let mut names = self
            .path(site)
            .filter_map(|frame| frame.function.as_deref());
        names.any(|name| {
            // The v0 mangling adds a function's type arguments.
            let name = name.split("::<").next().unwrap_or(name);
            name == function
                || name
                    .strip_suffix(function)
                    .is_some_and(|path| path.ends_with("::"))
        })
    }

    /// Whether the site's path is marked as having lost its outer frames.
    pub(crate) fn is_cut(&self, site: &Site) -> bool {
        self.path(site).last() == Some(&Marker::CutStack.frame())
    }

    /// The sum of the Rust heap's sites that pass through `function`.
    pub(crate) fn under(&self, function: &str) -> Site {
        Self::sum(
            self.heaps
                .rust()
                .iter()
                .filter(|site| self.passes_through(site, function)),
        )
    }

    pub(crate) fn sum<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Site {
        sites.into_iter().fold(Site::default(), |sum, site| Site {
            samples: sum.samples + site.samples,
            allocated_bytes: sum.allocated_bytes + site.allocated_bytes,
            allocated_count: sum.allocated_count + site.allocated_count,
            allocated_bytes_variance: sum.allocated_bytes_variance + site.allocated_bytes_variance,
            live_bytes: sum.live_bytes + site.live_bytes,
            live_count: sum.live_count + site.live_count,
            peak_bytes: sum.peak_bytes + site.peak_bytes,
            peak_count: sum.peak_count + site.peak_count,
            regrown_count: sum.regrown_count + site.regrown_count,
            ..sum
        })
    }
}
