//! Where packages lie in a build whose paths were remapped. A function's name gives its crate, and
//! so says of a folder what the path alone no longer does.

use super::source::{STD_CRATES, Source, package_root, starts_with_std_crate, tails};
use crate::base::{Interner, Map};

/// A package has one library, and one of its programs runs.
const MAX_CRATES_OF_A_PACKAGE: usize = 2;

/// What all the frames of a profile say about its folders.
#[derive(Default)]
pub(super) struct Layout<'a> {
    /// The folders that hold `std/src`, `core/src` and `alloc/src`.
    std_roots: Interner<String>,
    /// Whether Cargo's registry can still be seen, so that no other folder need be taken for it.
    has_registry: bool,
    /// How many functions each crate has in each package's folder. Macros put others' there too.
    functions: Map<(&'a str, &'a str), usize>,
    /// The crate that has the most of them, after that number.
    crates: Map<&'a str, (usize, &'a str)>,
    /// Those in `src/` with nothing before it. It may be every package's that was remapped so.
    rootless_crates: Interner<String>,
}

impl<'a> Layout<'a> {
    /// Takes note of a file, and of the crate that defines a function in it.
    pub(super) fn learn(&mut self, path: &'a str, krate: Option<&'a str>) {
        // The standard library brings this one along, under the paths of its own build.
        self.has_registry |= matches!(
            Source::in_registry(path),
            Some(Source::Fetched { package, .. }) if package != "hashbrown"
        );
        let Some(krate) = krate else { return };
        if STD_CRATES.contains(&krate) {
            let file = tails(path).filter(|it| starts_with_std_crate(it)).last();
            let root = file.map(|file| &path[..path.len() - file.len()]);
            if let Some(root) = root {
                self.std_roots.number_text(root);
            }
            return;
        }
        let functions = self.functions.entry((package_root(path), krate));
        *functions += 1;
        let most = self.crates.entry(package_root(path));
        *most = (*functions, krate).max(*most);
        if path.starts_with("src/") && !path.starts_with("src/bin/") {
            self.rootless_crates.number_text(krate);
        }
    }

    /// Where the file of a function of `krate` lives.
    pub(super) fn source(&self, path: &'a str, krate: Option<&str>) -> Source<'a> {
        let is_std = |file: &&str| {
            starts_with_std_crate(file) && self.std_roots.contains(&path[..path.len() - file.len()])
        };
        if let Some(file) = tails(path).find(is_std) {
            return Source::Std { file };
        }
        match Source::of(path) {
            Source::Local { root } if krate.is_some() && self.is_shared(root) => Source::Other,
            local @ Source::Local { .. } if !self.has_registry => {
                Source::in_versioned_folder(path).unwrap_or(local)
            }
            // A repository may hold many packages, and none of its own name.
            Source::Fetched {
                root,
                package,
                file,
            } if package.is_empty() || Source::in_git_checkout(path).is_some() => Source::Fetched {
                root,
                package: (self.crates.get(package_root(path))).map_or(package, |it| it.1),
                file,
            },
            source => source,
        }
    }

    /// Whether `root` stands for the folders of many packages.
    fn is_shared(&self, root: &str) -> bool {
        root.is_empty() && self.rootless_crates.values().len() > MAX_CRATES_OF_A_PACKAGE
    }
}
