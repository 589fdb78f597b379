//! Keeps the newest of the dumps that have `%n` in their names.

use std::path::{Path, PathBuf};
use std::{fs, io};

use heapsift_profile::{Error, ErrorKind};

/// Saves dump `number`, and then removes the oldest if there are more than `keep`. On a full disk,
/// it removes older dumps to make room. It keeps the last whole one, since the disk may stay full.
pub(super) fn save_newest(
    path_of: impl Fn(u64) -> PathBuf,
    number: u64,
    keep: u64,
    save: impl Fn(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    let path = path_of(number);
    if path == path_of(number - 1) {
        return save(&path);
    }
    let kept = number.saturating_sub(keep).max(1)..number;
    let mut older = (kept.map(&path_of).filter(|path| path.is_file())).peekable();
    while let Err(error) = save(&path) {
        let oldest = is_full_disk(&error).then(|| older.next()).flatten();
        match oldest.filter(|_| older.peek().is_some()) {
            Some(oldest) if fs::remove_file(&oldest).is_ok() => {}
            _ => return Err(error),
        }
    }
    if number > keep {
        _ = fs::remove_file(path_of(number - keep));
    }
    Ok(())
}

fn is_full_disk(error: &Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(error.kind(), ErrorKind::Io(StorageFull | QuotaExceeded))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saves eight dumps, each on a disk with room for the given number of files. Returns those
    /// that are left.
    fn left_with(room: [usize; 8], cause: io::ErrorKind) -> Vec<u64> {
        let folder = tempfile::tempdir().unwrap();
        let path_of = |number: u64| folder.path().join(number.to_string());
        for (number, room) in (1..).zip(room) {
            let save = |path: &Path| match fs::read_dir(&folder).unwrap().count() < room {
                true => fs::write(path, "").map_err(|_| unreachable!()),
                false => Err(Error::new(ErrorKind::Io(cause), "no room")),
            };
            let saved = save_newest(path_of, number, 5, save);
            assert_eq!(saved.is_ok(), path_of(number).exists());
        }
        (1..=8).filter(|&number| path_of(number).exists()).collect()
    }

    #[test]
    fn on_a_full_disk_the_oldest_make_way_but_never_the_last() {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, StorageFull};
        assert_eq!(left_with([9; 8], StorageFull), [4, 5, 6, 7, 8]);
        assert_eq!(left_with([3; 8], StorageFull), [6, 7, 8]);
        assert_eq!(left_with([9, 9, 9, 9, 9, 9, 9, 2], QuotaExceeded), [7, 8]);
        assert_eq!(left_with([9, 9, 9, 9, 0, 0, 0, 0], StorageFull), [4]);
        assert_eq!(left_with([3; 8], PermissionDenied), [1, 2, 3]);
    }
}
