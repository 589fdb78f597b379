//! What the path of a source file says about whose code it holds.

/// Where a source file lives. Paths have forward slashes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source<'a> {
    /// In the standard library or what it is built from.
    Std {
        /// Such as `alloc/src/vec/mod.rs`.
        file: &'a str,
    },
    /// In a package that Cargo fetched, or a vendored copy.
    Fetched {
        /// The package's folder.
        root: &'a str,
        /// Its name, without version or hash.
        package: &'a str,
        /// Such as `serde_json-1.0.140/src/de.rs`.
        file: &'a str,
    },
    /// In any other Rust package.
    Local {
        /// The package's folder, as far as the usual layout tells.
        root: &'a str,
    },
    /// Not Rust, or written by a build script: the path does not say whose it is.
    Other,
}

impl<'a> Source<'a> {
    pub(super) fn of(path: &'a str) -> Self {
        if let Some(file) = std_file(path) {
            Self::Std { file }
        } else if let Some(fetched) = fetched(path) {
            fetched
        } else if !path.ends_with(".rs") || is_build_output(path) {
            Self::Other
        } else {
            Self::Local {
                root: package_root(path),
            }
        }
    }
}

fn std_file(path: &str) -> Option<&str> {
    if let Some(file) = path
        .strip_prefix("/rust/deps/")
        .or(path.strip_prefix("library/"))
    {
        return Some(file);
    }
    let (before, file) = path.rsplit_once("/library/")?;
    // A distribution's own build of Rust has neither prefix.
    let is_std = before.starts_with("/rustc/")
        || before.contains("/rustlib/src")
        || ["std/src/", "core/src/", "alloc/src/"]
            .iter()
            .any(|krate| file.starts_with(krate))
            && before.contains("rustc");
    is_std.then_some(file)
}

fn fetched(path: &str) -> Option<Source<'_>> {
    let after = |marker| path.rsplit_once(marker).map(|(_, rest)| rest);
    let (file, package, inside) = if let Some(rest) = after("/registry/src/") {
        let (_index, file) = rest.split_once('/')?;
        let (folder, inside) = file.split_once('/')?;
        (file, without_version(folder), inside)
    } else if let Some(file) = after("/git/checkouts/") {
        let (folder, rest) = file.split_once('/')?;
        let (_revision, inside) = rest.split_once('/')?;
        (file, folder.rsplit_once('-')?.0, inside)
    } else {
        // A module named `vendor` lies below `src`, and has no `src` below it.
        let file = after("/vendor/").filter(|file| file.contains("/src/"))?;
        let (folder, inside) = file.split_once('/')?;
        (file, without_version(folder), inside)
    };
    let root = &path[..path.len() - inside.len()];
    Some(Source::Fetched {
        root,
        package,
        file,
    })
}

pub(super) fn without_version(folder: &str) -> &str {
    let before_dot = folder.split_once('.').map(|(before, _)| before);
    before_dot
        .and_then(|before| before.rsplit_once('-'))
        .map_or(folder, |(name, _major)| name)
}

fn is_build_output(path: &str) -> bool {
    let before = path
        .rsplit_once("/out/")
        .and_then(|(before, _)| before.rsplit_once('/'));
    before.is_some_and(|(folder, _package)| folder.ends_with("/build"))
}

/// Ends with a slash, or is empty.
fn package_root(path: &str) -> &str {
    let layout = ["/src/", "/examples/", "/tests/", "/benches/"];
    let end = (layout.iter().find_map(|folder| path.rfind(folder)))
        .or_else(|| path.rmatch_indices('/').nth(1).map(|(at, _)| at));
    end.map_or("", |end| &path[..=end])
}

/// The deepest folder that holds both `a` and `b`, which end with a slash.
pub(super) fn common_folder<'a>(a: &'a str, b: &str) -> &'a str {
    let pairs = a.split_inclusive('/').zip(b.split_inclusive('/'));
    &a[..pairs
        .take_while(|(a, b)| a == b)
        .map(|(a, _)| a.len())
        .sum()]
}
