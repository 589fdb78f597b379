//! What a symbolizer needs of the rules here.

use heapsift_profile::FrameRules;

use super::{block_type, native, profiler, reading};

/// The rules by which reports read frames.
pub const FRAME_RULES: FrameRules = FrameRules {
    enters_profiler: profiler::enters_profiler,
    has_line_outside_std: reading::has_line_outside_std,
    tells_types: block_type::tells_types,
    is_language_runtime: native::is_language_runtime,
};
