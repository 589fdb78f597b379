//! What the path of a source file says about whose code it holds.

/// The crates of the standard library that are on nearly every stack.
pub(super) const STD_CRATES: [&str; 3] = ["std", "core", "alloc"];

/// Where a source file lives. Paths are as [`normalize`] gives them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source<'a> {
    /// In the standard library or what it is built from.
    Std {
        /// Such as `alloc/src/vec/mod.rs`.
        file: &'a str,
    },
    /// In a package that Cargo fetched, or a vendored copy.
    Fetched {
        /// The folder of the package, or of its Git repository.
        root: &'a str,
        /// Its name, without version or hash. Empty if the path doesn't tell.
        package: &'a str,
        /// Such as `serde_json-1.0.140/src/de.rs`.
        file: &'a str,
    },
    /// In any other Rust package.
    Local {
        /// The package's folder, as far as the usual layout tells.
        root: &'a str,
    },
    /// In what a package's build script has written.
    Generated {
        /// The package's name.
        package: &'a str,
        /// The path below `OUT_DIR`.
        file: &'a str,
    },
    /// The path does not say whose it is.
    Other,
}

/// With forward slashes, and without the `.` that a remapped folder often becomes.
pub(super) fn normalize(path: &str) -> String {
    let path = path.replace('\\', "/");
    let mut folders: Vec<_> = path.split('/').collect();
    folders.retain(|folder| *folder != ".");
    folders.join("/")
}

impl<'a> Source<'a> {
    /// What the path says by itself.
    pub(super) fn of(path: &'a str) -> Self {
        let fetched = || {
            Self::in_registry(path)
                .or_else(|| Self::in_git_checkout(path))
                .or_else(|| Self::vendored(path))
        };
        if let Some(file) = std_file(path) {
            Self::Std { file }
        } else if let Some(source) = Self::generated(path).or_else(fetched) {
            source
        } else if !path.ends_with(".rs") {
            Self::Other
        } else {
            Self::Local {
                root: package_root(path),
            }
        }
    }

    /// Cargo's `OUT_DIR` is `build/PACKAGE-HASH/out`, and from Cargo 1.100 `build/PACKAGE/HASH/out`.
    fn generated(path: &'a str) -> Option<Self> {
        let in_out_dir = |tail: &'a str| {
            let (unit, file) = tail.strip_prefix("build/")?.split_once("/out/")?;
            let (package, hash) = unit.rsplit_once(['-', '/'])?;
            let is_unit = !package.contains('/') && hash.len() == 16 && is_hex(hash);
            is_unit.then_some(Self::Generated { package, file })
        };
        (tails(path).filter_map(in_out_dir).last()).filter(|_| path.ends_with(".rs"))
    }

    /// In Cargo's home, or in the folder that `trim-paths` calls it.
    pub(super) fn in_registry(path: &'a str) -> Option<Self> {
        let rest = after(path, "registry/src/").or_else(|| after(path, "cargo/registry/"))?;
        // The registry's own folder comes first, unless that was remapped away.
        let file = tails(rest).take(2).find(|tail| starts_with_version(tail))?;
        Self::starting_at(path, file)
    }

    /// In a folder such as `serde-1.0.228`, wherever that is. Bazel calls it `crates__serde-1.0.228`.
    pub(super) fn in_versioned_folder(path: &'a str) -> Option<Self> {
        let without_repository = |tail: &'a str| {
            let (folder, _) = tail.split_once('/')?;
            Some(&tail[folder.rfind("__").map_or(0, |at| at + 2)..])
        };
        let tails = tails(path).filter_map(without_repository);
        let file = tails.filter(|tail| starts_with_version(tail)).last()?;
        // A folder that holds other packages is an unpacked release of a workspace.
        let (_, inside) = file.split_once('/')?;
        Self::starting_at(path, file).filter(|_| !inside.contains("/src/"))
    }

    /// Cargo checks a repository out as `NAME-HASH/REVISION`. `trim-paths` may leave only the hash.
    pub(super) fn in_git_checkout(path: &'a str) -> Option<Self> {
        let is_checkout = |tail: &&str| {
            let mut folders = tail.split('/');
            let hash = (folders.next()).and_then(|folder| Some(folder.rsplit_once('-')?.1));
            hash.is_some_and(|hash| hash.len() == 16 && is_hex(hash))
                && (folders.next()).is_some_and(|revision| revision.len() >= 7 && is_hex(revision))
        };
        let file = after(path, "git/checkouts/")
            .or_else(|| path.strip_prefix("/cargo/git/"))
            .or_else(|| tails(path).find(is_checkout))?;
        let (folder, rest) = file.split_once('/')?;
        let (_revision, inside) = rest.split_once('/')?;
        Some(Self::Fetched {
            root: &path[..path.len() - inside.len()],
            package: folder.rsplit_once('-').map_or("", |(name, _)| name),
            file,
        })
    }

    /// Also any package outside the workspace, which `trim-paths` doesn't tell from a vendored one.
    fn vendored(path: &'a str) -> Option<Self> {
        let has_src = |file: &&str| file.contains("/src/");
        let trimmed = ["/cargo/deps/", "/cargo/path/"];
        match trimmed.iter().find_map(|start| path.strip_prefix(start)) {
            Some(file) if file.starts_with("src/") => Some(Self::Fetched {
                root: &path[..path.len() - file.len()],
                package: "",
                file,
            }),
            Some(file) => Self::starting_at(path, file),
            // A module named `vendor` lies below `src`, and has no `src` below it.
            None => Self::starting_at(path, after(path, "vendor/").filter(has_src)?),
        }
    }

    /// `file` is the end of `path`, from the package's folder on.
    fn starting_at(path: &'a str, file: &'a str) -> Option<Self> {
        let (folder, inside) = file.split_once('/')?;
        Some(Self::Fetched {
            root: &path[..path.len() - inside.len()],
            package: without_version(folder),
            file,
        })
    }
}

/// `path`, and what is left of it after each folder.
pub(super) fn tails(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |tail| Some(tail.split_once('/')?.1))
}

/// What follows the last `folders` in `path`.
pub(super) fn after<'a>(path: &'a str, folders: &str) -> Option<&'a str> {
    (tails(path).filter_map(|tail| tail.strip_prefix(folders))).last()
}

/// Whether `file` is such as `alloc/src/vec/mod.rs`.
pub(super) fn starts_with_std_crate(file: &str) -> bool {
    (file.split_once("/src/")).is_some_and(|(krate, _)| STD_CRATES.contains(&krate))
}

fn std_file(path: &str) -> Option<&str> {
    if let Some(file) = path.strip_prefix("/rust/deps/") {
        return Some(file);
    }
    let file = after(path, "library/")?;
    let before = &path[..path.len() - file.len()];
    // A distribution's own build of Rust has neither prefix.
    let is_std = before.starts_with("/rustc/")
        || before.contains("rustlib/src/")
        || starts_with_std_crate(file) && (before == "library/" || before.contains("rustc"));
    is_std.then_some(file)
}

/// The package of a file below `src`, and the modules that the file lies in, the innermost first.
pub(super) fn modules(path: &str) -> Option<(&str, impl Iterator<Item = &str> + Clone)> {
    let (before, inside) = path.rsplit_once("/src/")?;
    let package = without_version(before.rsplit('/').next()?);
    let modules = inside.strip_suffix(".rs")?.rsplit('/');
    Some((package, modules.filter(|module| *module != "mod")))
}

pub(super) fn without_version(folder: &str) -> &str {
    let before_dot = folder.split_once('.').map(|(before, _)| before);
    before_dot
        .and_then(|before| before.rsplit_once('-'))
        .map_or(folder, |(name, _major)| name)
}

/// Whether the first folder is `NAME-MAJOR.MINOR.PATCH`, with or without a suffix.
fn starts_with_version(path: &str) -> bool {
    let folder = path.split_once('/').map_or("", |(folder, _)| folder);
    let version = folder[without_version(folder).len()..].strip_prefix('-');
    let numbers = version.into_iter().flat_map(|it| it.split(['.', '-', '+']));
    (numbers.take(3).filter(|it| it.parse::<u64>().is_ok())).count() == 3
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Ends with a slash, or is empty.
pub(super) fn package_root(path: &str) -> &str {
    let layout = ["src/", "examples/", "tests/", "benches/"];
    let from_folder = |folder: &&str| Some(folder.len() + after(path, folder)?.len());
    let end = match layout.iter().find_map(from_folder) {
        Some(length) => path.len() - length,
        None => path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1),
    };
    &path[..end]
}

/// The folder that holds all of `roots`, each of which is as [`package_root`] gives it.
pub(super) fn workspace<'a>(roots: &[&'a str]) -> &'a str {
    let common = roots.iter().copied().reduce(common_folder).unwrap_or("");
    match after(common, "crates/") {
        Some("") => &common[..common.len() - "crates/".len()],
        // Packages that have nothing in common keep their whole paths.
        _ if common == "/" && !roots.contains(&"/") => "",
        _ => common,
    }
}

fn common_folder<'a>(a: &'a str, b: &str) -> &'a str {
    let pairs = a.split_inclusive('/').zip(b.split_inclusive('/'));
    &a[..pairs
        .take_while(|(a, b)| a == b)
        .map(|(a, _)| a.len())
        .sum()]
}
