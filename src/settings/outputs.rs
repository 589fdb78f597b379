//! Where reports go: `HEAPSIFT_OUT`, or the program's choice.

use std::path::PathBuf;
use std::{fmt, process};

use heapsift_profile::Format;

use super::{env, variables};
use crate::os;

#[derive(Clone, Copy)]
pub(crate) struct Outputs {
    pub(crate) stderr: bool,
    /// The variable's value.
    list: &'static [u8],
    /// The program's files, if there is no such list.
    paths: &'static [&'static [u8]],
    /// The working and home folders when the outputs were set.
    folder: &'static [u8],
    home: Option<&'static [u8]>,
    /// What `%e` stands for.
    executable: &'static [u8],
    /// The process that the plain file names belong to.
    pid: u32,
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',')
        .map(env::unwrapped)
        .filter(|item| !item.is_empty())
}

fn is(item: &[u8], word: &str) -> bool {
    item.eq_ignore_ascii_case(word.as_bytes())
}

fn is_word(item: &[u8]) -> bool {
    is(item, "stderr") || is(item, "none")
}

fn format_of(item: &[u8]) -> Option<Format> {
    Format::of_extension(&os::path_of(item))
}

impl Outputs {
    pub(super) fn from_variable(list: Option<&'static [u8]>, quiet: bool) -> Self {
        let list = list.unwrap_or_default();
        let bad = items(list).find(|item| !is_word(item) && format_of(item).is_none());
        if let Some(item) = bad {
            let item = String::from_utf8_lossy(item);
            let problem = format_args!(
                "expected stderr, none, or files ending .txt, .json, .json.gz, .html, .pb.gz or .folded, \
                 separated by commas; using stderr in place of {item:?}"
            );
            env::complain(variables::OUT, list, problem);
        }
        let is_default = items(list).next().is_none() && !quiet;
        let stderr = is_default || bad.is_some() || items(list).any(|item| is(item, "stderr"));
        Self::new(stderr, list, &[])
    }

    /// Replaces these outputs with the program's, unless they came from the variable. Call it with
    /// counting off.
    pub(super) fn or_the_programs(self, files: &[PathBuf], stderr: Option<bool>) -> Self {
        if items(self.list).next().is_some() {
            return self;
        }
        let kept = |file: &PathBuf| &*file.as_os_str().as_encoded_bytes().to_vec().leak();
        let stderr = stderr.unwrap_or(self.stderr && files.is_empty());
        Self::new(stderr, b"", Vec::from_iter(files.iter().map(kept)).leak())
    }

    fn new(stderr: bool, list: &'static [u8], paths: &'static [&'static [u8]]) -> Self {
        let names = || items(list).chain(paths.iter().copied());
        let has = |part: &[u8]| names().any(|name| name.windows(part.len()).any(|it| it == part));
        Self {
            stderr,
            list,
            paths,
            folder: names().next().map_or(b"", |_| os::current_folder()),
            home: has(b"~").then(|| os::env(c"HOME")).flatten(),
            executable: match has(b"%e") {
                true => os::executable_name().unwrap_or(b"program"),
                false => b"",
            },
            pid: process::id(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.stderr && self.files().next().is_none()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = OutputFile<'_>> {
        (items(self.list).chain(self.paths.iter().copied())).filter_map(|pattern| {
            Some(OutputFile {
                format: format_of(pattern)?,
                pattern,
                outputs: self,
            })
        })
    }
}

/// One file of the list.
pub(crate) struct OutputFile<'a> {
    pub(crate) format: Format,
    pattern: &'static [u8],
    outputs: &'a Outputs,
}

impl OutputFile<'_> {
    pub(crate) fn path(&self, dump: u64) -> PathBuf {
        let (folder, pattern) = match (self.pattern.strip_prefix(b"~/"), self.outputs.home) {
            (Some(rest), Some(home)) => (home, rest),
            _ => (self.outputs.folder, self.pattern),
        };
        let pid = process::id();
        // A forked child must not overwrite its parent's file.
        let child = (pid != self.outputs.pid).then_some(pid);
        let name = expand(pattern, self.outputs.executable, pid, dump, child);
        os::path_of(folder).join(os::path_of(&name))
    }
}

/// The name as the settings have it. Unlike a path, it needs no memory.
impl fmt::Display for OutputFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        os::path_of(self.pattern).display().fmt(f)
    }
}

/// Fills in `%e`, `%p` and `%n`. If there is no `%p`, a `child`'s pid goes before the extension.
fn expand(
    pattern: &[u8],
    executable: &[u8],
    pid: u32,
    dump: u64,
    mut child: Option<u32>,
) -> Vec<u8> {
    let (mut name, mut rest) = (Vec::new(), pattern);
    while let [first, after @ ..] = rest {
        rest = after;
        match (first, after) {
            (b'%', [b'e', after @ ..]) => {
                name.extend(executable);
                rest = after;
            }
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
            String::from_utf8(expand(pattern.as_bytes(), b"a.%n", 7, 3, child)).unwrap()
        };
        assert_eq!(name("100%/%p-%n.json", None), "100%/7-3.json");
        assert_eq!(name("%e.json", Some(7)), "a.%n.7.json");
        assert_eq!(name("%p/heap.json", Some(7)), "7/heap.json");
        assert_eq!(name("v1.2/heap.json", Some(7)), "v1.2/heap.7.json");
        assert_eq!(name("heap.%n.pb.gz", Some(7)), "heap.3.7.pb.gz");
    }
}
