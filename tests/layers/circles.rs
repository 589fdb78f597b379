//! Finds the files of a crate that import each other in a circle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use crate::modules::Crate;
use crate::resolve::definers;

/// For each file, the files that it imports, each with one path that does so.
type Imports<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, String>>;

/// Describes the shortest circle through each file that is in one. Files are shown relative to `base`.
pub(crate) fn find(krate: &Crate, base: &Path) -> Vec<String> {
    let imports = imports(krate);
    let circles = imports
        .keys()
        .filter_map(|file| shortest_circle(&imports, file));
    let describe = |circle: Vec<&Path>| {
        let shown = |file: &Path| {
            file.strip_prefix(base)
                .unwrap_or(file)
                .display()
                .to_string()
                .replace('\\', "/")
        };
        let mut text = shown(circle[0]);
        for (from, to) in circle.iter().zip(circle.iter().cycle().skip(1)) {
            text += &format!(" -[{}]-> {}", imports[from][to], shown(to));
        }
        text
    };
    BTreeSet::from_iter(circles)
        .into_iter()
        .map(describe)
        .collect()
}

/// Test code is left out, and so is a module's re-export of an item from inside it.
fn imports(krate: &Crate) -> Imports<'_> {
    let mut imports = Imports::new();
    for (id, module) in krate.modules.iter().enumerate() {
        for mention in module.contents.mentions.iter().filter(|it| !it.is_in_test) {
            for definer in definers(krate, id, &mention.path) {
                let file = &krate.modules[definer].file;
                let is_passed_on =
                    mention.is_reexport && krate.ancestry(definer).any(|it| it == id);
                if *file != module.file && !is_passed_on {
                    let imported = imports.entry(&module.file).or_default();
                    imported
                        .entry(file)
                        .or_insert_with(|| mention.path.join("::"));
                }
            }
        }
    }
    imports
}

/// The circle starts at its least file, so it is the same from whichever file it was found.
fn shortest_circle<'a>(imports: &Imports<'a>, start: &'a Path) -> Option<Vec<&'a Path>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(mut route) = routes.pop_front() {
        for &next in imports
            .get(route.last()?)
            .into_iter()
            .flat_map(BTreeMap::keys)
        {
            if next == start {
                let least = (0..route.len()).min_by_key(|&index| route[index])?;
                route.rotate_left(least);
                return Some(route);
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}

mod tests {
    use super::*;
    use crate::modules::folder_with;

    fn circles(files: &[(&str, &str)]) -> Vec<String> {
        let folder = folder_with(files);
        find(&Crate::read(&folder.path().join("lib.rs")), folder.path())
    }

    /// Whether `source`, as `a.rs`, closes a circle with a `b.rs` that uses it.
    fn imports_b(source: &str) -> bool {
        let root = "mod a; mod b; pub use b::{B as Renamed, b}; pub use b::*;";
        let b = "pub struct B(crate::a::A); pub fn b() {} thread_local!(pub static MADE: u8 = 0);";
        !circles(&[("lib.rs", root), ("a.rs", source), ("b.rs", b)]).is_empty()
    }

    #[test]
    fn every_way_to_import_is_followed() {
        for source in [
            "use crate::b::B;",
            "use super::{b::{B as _}};",
            "use crate::b::*;",
            "use crate::Renamed;",
            "use crate::B;",
            "pub use crate::b::B;",
            "use crate::b::{self as other}; fn f() { other::MADE.get(); }",
            "fn f() { use crate::b::B; }",
            "fn f(_: Vec<super::b::B>) {}",
            "fn f() { crate::b() }",
            "fn f() { assert!(matches!(0, 0..crate::b::B::MAX)) }",
            "mod inner { use super::super::b::B; }",
            "#[cfg(not(test))] use crate::b::B;",
        ] {
            assert!(imports_b(source), "{source}");
        }
    }

    #[test]
    fn tests_texts_and_other_crates_are_not_imports() {
        for source in [
            "#[cfg(test)] use crate::b::B;",
            "#[cfg(all(test, unix))] mod tests { use crate::b::B; }",
            "#[test] fn f() { crate::b() }",
            "impl A { #[cfg(test)] fn f() { crate::b() } }",
            "/// [`crate::b::B`]\nfn f() { println!(\"crate::b::B\") }",
            "use other::b; fn f(_: b::B) {}",
        ] {
            assert!(!imports_b(source), "{source}");
        }
    }

    #[test]
    fn a_parent_may_export_a_child_that_uses_it_but_may_not_use_that_child() {
        let with_parent = |source| {
            let child = "pub struct Child(super::Own);";
            circles(&[
                ("lib.rs", "mod a;"),
                ("a/mod.rs", source),
                ("a/b.rs", child),
            ])
        };
        assert!(with_parent("mod b; pub use b::Child; struct Own;").is_empty());
        assert_eq!(
            with_parent("mod b; pub use b::Child; struct Own(Box<Child>);"),
            ["a/b.rs -[super::Own]-> a/mod.rs -[Child]-> a/b.rs"]
        );
    }

    #[test]
    fn a_long_circle_is_found_once_through_the_file_of_any_target() {
        let root = r#"
            mod a;
            #[cfg_attr(unix, path = "unix.rs")]
            #[cfg_attr(windows, path = "windows/mod.rs")]
            mod os;
        "#;
        let found = circles(&[
            ("lib.rs", root),
            ("a.rs", "mod deep; pub struct A(deep::Deep);"),
            ("a/deep.rs", "pub struct Deep(crate::os::Os);"),
            ("unix.rs", "pub struct Os;"),
            ("windows/mod.rs", "mod inner; pub use inner::Os;"),
            ("windows/inner.rs", "pub struct Os(crate::a::A);"),
        ]);
        let expected = "a/deep.rs -[crate::os::Os]-> windows/inner.rs -[crate::a::A]-> a.rs \
                        -[deep::Deep]-> a/deep.rs";
        assert_eq!(found, [expected]);
    }
}
