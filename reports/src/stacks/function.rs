//! A function as the reader knows it.

/// Whose code a function is, from the least to the most fit to answer for an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// What starts a process or a thread, the profiler's wrappers, and what one dependency's macro
    /// has written in another.
    Scaffolding,
    /// No code, but the mark of a cut stack or a full table.
    Marker,
    /// `core`, `alloc` and the hash table: they allocate only on behalf of their callers.
    Containers,
    /// The rest of the standard library.
    Std,
    /// Any code whose caller the reader has asked to see in its place.
    Skipped,
    /// A crate that runs the program's tasks.
    Executor,
    /// An address with no name.
    Unnamed,
    /// Another crate, or a native library.
    Dependency,
    /// The program's, but with its line in another package's macro, such as `select!`.
    Expanded,
    /// The program's, but written by `#[derive]` or a build script.
    Generated,
    /// The program and the other crates of its workspace.
    User,
}

impl Origin {
    /// Whether trees and call paths show such a frame.
    pub fn is_shown(self) -> bool {
        matches!(
            self,
            Self::User | Self::Dependency | Self::Unnamed | Self::Marker
        )
    }
}

/// A function as reports show it: one for all its closures and instantiations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Such as `app::Cache::remember`, or `app+0x1a2b` for want of a name.
    pub name: String,
    /// How a caller's source would say it, such as `Vec::push` or `format!`.
    pub call: String,
    /// Its source file, relative to the workspace or starting with the package's folder.
    pub file: Option<String>,
    /// Its crate, or empty.
    pub krate: String,
    /// Whose it is.
    pub origin: Origin,
}

impl Function {
    /// The name of a closure whose function is unknown.
    pub(super) const CLOSURE: &str = "{closure}";
    /// The same for the body of an `async fn`.
    pub(super) const ASYNC_FN: &str = "{async fn}";

    /// The name, with the file where the name alone could be any function's.
    pub fn unambiguous_name(&self) -> String {
        match &self.file {
            Some(file) if !self.is_qualified() => format!("{} ({file})", self.name),
            _ => self.name.clone(),
        }
    }

    /// The name without its modules, such as `regex::Regex::new`.
    pub(crate) fn brief_name(&self) -> String {
        match self.call.strip_prefix(&self.krate) {
            _ if self.krate.is_empty() || !self.is_qualified() => self.unambiguous_name(),
            Some(rest) if rest.starts_with("::") => self.call.clone(),
            _ => format!("{}::{}", self.krate, self.call),
        }
    }

    pub(crate) fn is_qualified(&self) -> bool {
        self.name.contains("::")
    }

    /// Whether the name may be only the last part of the path, as inlining leaves it under line
    /// tables. A short name from another crate has had that crate put before it.
    pub(crate) fn has_short_name(&self) -> bool {
        match self.name.rsplit_once("::") {
            Some((before, _)) => self.origin != Origin::User && before == self.krate,
            None => true,
        }
    }

    /// The last part of the name. `None` for a closure or a body whose function is unknown.
    pub(crate) fn short_name(&self) -> Option<&str> {
        let last = self.name.rsplit("::").next();
        last.filter(|last| ![Self::CLOSURE, Self::ASYNC_FN].contains(last))
    }
}
