//! A frame with its name and its path read, but not yet judged.

use heapsift_profile::{Frame, Profile};

use super::layout::Layout;
use super::name::Name;
use super::native::{self, file_name};
use super::source::{Source, normalize};

pub(super) struct Reading<'a> {
    pub(super) frame: &'a Frame,
    pub(super) name: Name<'a>,
    pub(super) path: Option<&'a str>,
    pub(super) source: Source<'a>,
    /// The file name of its module.
    pub(super) module: &'a str,
}

/// Whether it has a file that is not the standard library's, which comes with lines however the
/// program is built.
pub(super) fn has_line_outside_std(frame: &Frame) -> bool {
    frame.file.as_deref().map(normalize).is_some_and(|path| {
        let (mut layout, krate) = (Layout::default(), defining_crate(frame));
        layout.learn(&path, krate);
        !matches!(layout.source(&path, krate), Source::Std { .. })
    })
}

/// The crate that defines the function, if its name tells. A name that starts with a type
/// doesn't: the method may be a trait's default, in another crate.
pub(super) fn defining_crate(frame: &Frame) -> Option<&str> {
    let name = frame.function.as_deref()?;
    Name::parse(name).krate.filter(|_| !name.starts_with('<'))
}

impl<'a> Reading<'a> {
    pub(super) fn of(
        profile: &'a Profile,
        layout: &Layout<'a>,
        frame: &'a Frame,
        path: Option<&'a str>,
    ) -> Self {
        let text = frame.function.as_deref();
        let mut name = text.map(Name::parse).unwrap_or_default();
        let source = path.map_or(Source::Other, |path| layout.source(path, name.krate));
        if let (Some(text), Source::Fetched { package, .. }) = (text, source) {
            name = name.in_package(text, package);
        }
        Self {
            frame,
            name,
            path,
            source,
            module: frame.module.map_or("", |module| {
                file_name(&profile.modules[module as usize].path)
            }),
        }
    }

    /// The crate that its file is in or, failing that, the one in its name. It may be empty.
    pub(super) fn krate(&self) -> String {
        match (self.source, self.name.krate) {
            (Source::Fetched { package, .. }, _) | (Source::Generated { package, .. }, None)
                if !package.is_empty() =>
            {
                package.replace('-', "_")
            }
            (Source::Std { file }, None) => {
                file.split(['/', '-']).next().unwrap_or(file).to_owned()
            }
            (_, krate) => krate.unwrap_or_default().to_owned(),
        }
    }

    /// The crate into which the code was compiled, as far as its name tells. That is not the crate
    /// of its file if a macro wrote it.
    pub(super) fn expanding_crate(&self) -> Option<&'a str> {
        let starts_with_type = (self.frame.function.as_ref()).is_some_and(|it| it.starts_with('<'));
        // Types of any crate use the standard library's generic methods, with their closures.
        let is_in_std = matches!(self.source, Source::Std { .. });
        (self.name.krate).filter(|_| !starts_with_type || self.name.closure && !is_in_std)
    }

    pub(super) fn is_native(&self) -> bool {
        self.path.is_some_and(native::is_source)
    }

    pub(super) fn is_c_runtime(&self) -> bool {
        native::is_c_runtime(self.name.last(), self.module)
    }

    pub(super) fn is_cpp_library(&self) -> bool {
        let function = self.frame.function.as_deref().unwrap_or_default();
        native::is_cpp_library(function, self.path.unwrap_or_default(), self.module)
    }
}
