//! Files that are written whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process;

/// Lets `fill` write a temporary file beside `path`, then renames it to `path`. A symbolic link is
/// followed, and a device or a pipe is written directly.
pub(crate) fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // Opening it first also keeps the rename from replacing a file that is read-only.
    let permissions = match File::options().write(true).open(path) {
        Ok(mut existing) => {
            let metadata = existing.metadata()?;
            if !metadata.is_file() {
                return fill(&mut existing);
            }
            Some(metadata.permissions())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // The existing file has been closed by now, since this allocates.
    let target = follow_links(path);
    let (temporary, file) = create_beside(&target)?;
    fill_and_close(file, permissions, fill)
        .and_then(|()| fs::rename(&temporary, &target))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
}

fn fill_and_close(
    mut file: File,
    permissions: Option<Permissions>,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    fill(&mut file)
}

/// Unlike `canonicalize`, this follows a link whose target is yet to be made.
fn follow_links(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    path
}

fn temporary_beside(target: &Path, attempt: u64) -> PathBuf {
    target.with_file_name(format!(".heapsift-{}-{attempt}.tmp", process::id()))
}

/// The temporary file that saving `path` would now use, for a caller that may have to end at once.
pub fn temporary_for(path: &Path) -> Option<PathBuf> {
    let target = follow_links(path);
    let mut names = (0..u64::MAX).map(|attempt| temporary_beside(&target, attempt));
    names.find(|name| name.symlink_metadata().is_err())
}

fn create_beside(target: &Path) -> io::Result<(PathBuf, File)> {
    let mut attempt = 0_u64;
    loop {
        let path = temporary_beside(target, attempt);
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            created => return Ok((path, created?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_write_that_fails_half_way_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("heap.json");
        fs::write(&path, "old").unwrap();
        let written = write_whole(&path, |file| {
            file.write_all(b"half")?;
            Err(ErrorKind::StorageFull.into())
        });
        assert_eq!(written.unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
