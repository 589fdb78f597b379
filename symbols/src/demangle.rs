//! Turns mangled names into readable ones.

use heapsift_profile::{Frame, Profile};

pub(crate) fn named_frame(name: Option<&str>, file: Option<&str>, line: Option<u32>) -> Frame {
    let demangled = name.and_then(demangle);
    Frame {
        symbol: demangled.as_ref().and(name).map(Into::into),
        function: demangled.or_else(|| name.map(Into::into)),
        file: file.map(Into::into),
        line: line.filter(|&line| line != 0),
        ..Frame::default()
    }
}

/// Demangles the names that the program could not, as it can't C++ without the feature `cpp`.
pub fn demangle_frames(profile: &mut Profile) {
    for frame in (profile.frames.iter_mut()).filter(|frame| frame.symbol.is_none()) {
        if let Some(demangled) = frame.function.as_deref().and_then(demangle) {
            frame.symbol = frame.function.replace(demangled);
        }
    }
}

/// Whether a name has the prefix of Rust's or C++'s mangling, and so holds a whole path.
pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_R") || name.starts_with("_Z")
}

pub(crate) fn demangle(name: &str) -> Option<String> {
    let rust = rustc_demangle::try_demangle(name).ok();
    let demangled = rust.map(|name| format!("{name:#}"));
    #[cfg(feature = "cpp")]
    let demangled = demangled.or_else(|| cpp::demangle(name));
    demangled
}

#[cfg(feature = "cpp")]
mod cpp {
    use std::fmt;

    use cpp_demangle::{DemangleOptions, Symbol};

    /// A short name can refer to itself so as to fill any memory. Longer ones stay mangled.
    const MAX_NAME_BYTES: usize = 64 << 10;

    struct Bounded(String);

    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = self.0.len() + text.len() <= MAX_NAME_BYTES;
            fits.then(|| self.0.push_str(text)).ok_or(fmt::Error)
        }
    }

    pub(super) fn demangle(name: &str) -> Option<String> {
        // The library would also read a C function called `f` as the type `float`.
        let is_mangled = name.starts_with("_Z") || name.starts_with("__Z");
        (is_mangled && name.len() <= MAX_NAME_BYTES).then_some(())?;
        let mut text = Bounded(String::new());
        let options = DemangleOptions::new().no_params().no_return_type();
        let symbol = Symbol::new(name).ok()?;
        symbol.structured_demangle(&mut text, &options).ok()?;
        Some(text.0)
    }
}
