//! Where reports go: `HEAPSIFT_OUT`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process;

use heapsift_reports::{Profile, Style};

use crate::{Format, os, settings};

pub(crate) struct Outputs {
    pub(crate) stderr: bool,
    list: &'static [u8],
    /// The working and home folders at start-up.
    folder: &'static [u8],
    home: Option<&'static [u8]>,
    /// The process that the plain file names belong to.
    pid: u32,
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',')
        .map(settings::unwrapped)
        .filter(|item| !item.is_empty())
}

fn is_file(item: &[u8]) -> bool {
    Format::from_path(os::path_of(item)).is_ok()
}

impl Outputs {
    pub(crate) fn new(list: Option<&'static [u8]>, quiet: bool) -> Self {
        let list = list.unwrap_or_default();
        let is = |item: &[u8], word: &str| item.eq_ignore_ascii_case(word.as_bytes());
        let bad =
            items(list).find(|item| !is(item, "stderr") && !is(item, "none") && !is_file(item));
        if let Some(item) = bad {
            let item = String::from_utf8_lossy(item);
            let problem = format_args!(
                "expected stderr, none, or files ending .txt or .json, separated by commas; \
                 using stderr in place of {item:?}"
            );
            settings::complain(c"HEAPSIFT_OUT", list, problem);
        }
        let is_default = items(list).next().is_none() && !quiet;
        Self {
            stderr: is_default || bad.is_some() || items(list).any(|item| is(item, "stderr")),
            list,
            folder: if list.is_empty() {
                b""
            } else {
                os::current_folder()
            },
            home: list.contains(&b'~').then(|| os::env(c"HOME")).flatten(),
            pid: process::id(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.stderr && self.patterns().next().is_none()
    }

    fn patterns(&self) -> impl Iterator<Item = &'static [u8]> {
        items(self.list).filter(|item| {
            !item.eq_ignore_ascii_case(b"stderr")
                && !item.eq_ignore_ascii_case(b"none")
                && is_file(item)
        })
    }

    fn path(&self, pattern: &[u8], dump: u64) -> PathBuf {
        let (folder, pattern) = match (pattern.strip_prefix(b"~/"), self.home) {
            (Some(rest), Some(home)) => (home, rest),
            _ => (self.folder, pattern),
        };
        let pid = process::id();
        // A forked child must not overwrite its parent's file.
        let child = (pid != self.pid).then_some(pid);
        os::path_of(folder).join(os::path_of(&expand(pattern, pid, dump, child)))
    }

    /// Writes the profile to each output. A file that fails gives one line, and the report then
    /// goes to stderr, so that it isn't lost.
    pub(crate) fn write(&self, profile: &Profile, dump: u64, style: Style) {
        let mut to_stderr = self.stderr;
        for pattern in self.patterns() {
            if let Err(error) = profile.save(self.path(pattern, dump)) {
                os::warn(format_args!("{error}"));
                to_stderr = true;
            }
        }
        if to_stderr {
            let colour = style.colour && std::io::stderr().is_terminal();
            os::write_stderr(profile.summary(Style { colour, ..style }).as_bytes());
        }
    }
}

/// Fills in `%p` and `%n`. If there is no `%p`, a `child`'s pid goes before the extension.
fn expand(pattern: &[u8], pid: u32, dump: u64, mut child: Option<u32>) -> Vec<u8> {
    let (mut name, mut rest) = (Vec::new(), pattern);
    while let [first, after @ ..] = rest {
        rest = after;
        match (first, after) {
            (b'%', [b'p', after @ ..]) => {
                name.extend(pid.to_string().bytes());
                (rest, child) = (after, None);
            }
            (b'%', [b'n', after @ ..]) => {
                name.extend(dump.to_string().bytes());
                rest = after;
            }
            _ => name.push(*first),
        }
    }
    if let Some(child) = child {
        let stem = name.len()
            - if name.to_ascii_lowercase().ends_with(b".gz") {
                3
            } else {
                0
            };
        let dot = name[..stem]
            .iter()
            .rposition(|&byte| byte == b'.')
            .unwrap_or(stem);
        name.splice(dot..dot, format!(".{child}").into_bytes());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn placeholders_and_children_get_their_numbers() {
        let name = |pattern: &str, child| {
            String::from_utf8(expand(pattern.as_bytes(), 7, 3, child)).unwrap()
        };
        assert_eq!(name("100%/%p-%n.json", None), "100%/7-3.json");
        assert_eq!(name("%p/heap.json", Some(7)), "7/heap.json");
        assert_eq!(name("v1.2/heap.json", Some(7)), "v1.2/heap.7.json");
        assert_eq!(name("heap.%n.pb.gz", Some(7)), "heap.3.7.pb.gz");
    }
}
