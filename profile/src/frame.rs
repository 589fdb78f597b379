//! Modules, frames, and the tree of call paths.

use serde::{Deserialize, Serialize};

/// An executable or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    /// Where it was loaded from.
    pub path: String,
    /// Its GNU build id, in lower-case hex.
    pub build_id: Option<String>,
    /// What the loader added to the file's virtual addresses.
    pub bias: u64,
    /// Its lowest address in the process.
    pub start: u64,
    /// The end of its addresses in the process.
    pub end: u64,
    /// What its frames were symbolized from.
    pub symbols: Symbols,
}

impl Module {
    /// Equal for one build wherever it is installed and loaded, as far as that can be told.
    pub fn identity(&self) -> &str {
        self.build_id.as_deref().unwrap_or(&self.path)
    }
}

/// What there was to symbolize a module's frames from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symbols {
    /// Symbolizing has not been tried.
    #[default]
    Unread,
    /// The file is gone, or is another build.
    Missing,
    /// The file has no symbol table.
    Stripped,
    /// Function names, but no lines for the code outside the standard library.
    Names,
    /// Names, inlined functions, files and lines.
    Lines,
}

/// One function at one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The demangled path without its hash. Under line tables alone, an inlined function has only
    /// its short name.
    pub function: Option<String>,
    /// The full path of the source file, as the debug info gives it.
    pub file: Option<String>,
    /// The line of the call that the function made.
    pub line: Option<u32>,
    /// The mangled name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// Those of a container's function, with their paths, such as `u32, app::Ticket`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_arguments: Option<String>,
    /// An index into the profile's modules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<u32>,
    /// An address inside the call instruction, less the module's bias. A function and those
    /// inlined into it share one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Whether the function was inlined into the frame of its parent node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inlined: bool,
    /// Whether the reader has asked that its caller answer for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// Set on a frame that stands for something other than code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marker: Option<Marker>,
}

impl Frame {
    /// A thread-local has no address in its module. Its frame has this plus its offset among the
    /// module's thread-locals.
    pub const THREAD_LOCALS: u64 = 1 << 40;
}

/// The root of a path that is not a whole stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    /// The stack's outer frames are missing: it was too deep, or could not be unwound further.
    CutStack,
    /// The stack table was nearly full, so only the innermost frames were kept; or full, so none.
    StackOverflow,
    /// Live bytes that no site answers for, because the table of live samples was full.
    LiveOverflow,
}

impl Marker {
    /// The frame that stands for this marker.
    pub fn frame(self) -> Frame {
        let name = match self {
            Self::CutStack => "[cut stack]",
            Self::StackOverflow => "[overflow: too many stacks]",
            Self::LiveOverflow => "[overflow: too many live samples]",
        };
        Frame {
            function: Some(name.to_owned()),
            marker: Some(self),
            ..Frame::default()
        }
    }
}

/// One step of a call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// An index into the profile's frames.
    pub frame: u32,
    /// The caller: an earlier index into the profile's nodes.
    pub parent: Option<u32>,
}

/// What a symbolizer must know of frames. The reports define these rules, since they read the frames.
#[derive(Clone, Copy, Debug)]
pub struct FrameRules {
    /// Whether the program enters the profiler at this frame. A call path ends before it.
    pub enters_profiler: fn(&Frame) -> bool,
    /// Whether the frame has a file outside the standard library, which has lines in any build.
    pub has_line_outside_std: fn(&Frame) -> bool,
    /// Whether the type arguments of a function in this file are wanted. The closure gives its
    /// demangled name, which is seldom needed.
    pub tells_types: fn(&str, &dyn Fn() -> Option<String>) -> bool,
    /// Whether the module is the C library, the loader or the C++ library, whose frames are hidden.
    pub is_language_runtime: fn(&Module) -> bool,
}
