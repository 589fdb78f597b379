//! Symbolizing a profile of this very process, if there is stack and memory for that.

use std::path::PathBuf;

use heapsift_allocator::side_stack::{self, Room};
use heapsift_allocator::unwind::KNOWS_MODULES;
use heapsift_reports::Profile;

use super::room::{self, writers_need};
use super::{executable, symbolize};

pub(super) fn add_to(profile: &mut Profile) {
    if side_stack::room() != Room::Ample {
        return;
    }
    let bytes_of = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
    // Inlined functions make the paths a few times as long.
    let paths_need = 4 * writers_need(profile);
    if !KNOWS_MODULES {
        /// A guess for the libraries, which only `backtrace` knows.
        const LIBRARIES_NEED: u64 = 32 << 20;
        let debug_info = bytes_of(&executable::path(None).into()) + LIBRARIES_NEED;
        if room::require(debug_info + paths_need).is_ok() {
            symbolize::in_process(profile);
        }
        return;
    }
    let file = |(index, module): (usize, &heapsift_reports::Module)| {
        let running = (index == 0).then(|| executable::file(module.build_id.as_deref()));
        running
            .flatten()
            .unwrap_or_else(|| PathBuf::from(&module.path))
    };
    let files: Vec<_> = profile.modules.iter().enumerate().map(file).collect();
    if room::require_with_files(paths_need, files.iter().map(bytes_of).sum()).is_ok() {
        symbolize::from_files(profile, &files);
    }
}
