//! The files that a diff can be saved as.

use std::io::Write;
use std::path::Path;

use heapsift_profile::{Error, ErrorKind, Format};

use crate::base::write_whole;
use crate::compare::Diff;

impl Diff {
    /// The format in which [`Diff::save`] would write `path`.
    ///
    /// # Errors
    ///
    /// If a diff has no such format.
    pub fn format_of(path: &Path) -> Result<Format, Error> {
        let format = Format::from_path(path)
            .ok()
            .filter(|format| matches!(format, Format::Text | Format::Html));
        format.ok_or_else(|| {
            let message = format!(
                "cannot write {}: a diff is saved as .txt or .html",
                path.display()
            );
            Error::new(ErrorKind::UnknownFormat, message)
        })
    }

    /// Writes a file, whole or not at all.
    ///
    /// # Errors
    ///
    /// If a diff has no format with that extension, or the file cannot be written.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let format = Self::format_of(path)?;
        write_whole(path, |out| match format {
            Format::Html => self.write_html(out),
            _ => out.write_all(self.full_text().as_bytes()),
        })
        .map_err(|cause| Error::io(format_args!("cannot write {}", path.display()), &cause))
    }
}
