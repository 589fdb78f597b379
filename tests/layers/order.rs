//! Checks a crate's top-level modules against their layers.

use crate::modules::{Crate, folder_with};

/// One line for each path that leads to another module of the same layer or an earlier one. What the
/// crate's root exports belongs to no layer, so no module may use that either.
pub(crate) fn faults(krate: &Crate, layers: &[&[&str]]) -> Vec<String> {
    let layer_of = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let mut faults = Vec::new();
    for (id, module) in krate.modules.iter().enumerate() {
        let ancestry = Vec::from_iter(krate.ancestry(id));
        let [.., top, _root] = ancestry[..] else {
            continue;
        };
        let (own, file) = (&krate.modules[top].name, module.file.display());
        let Some(own_layer) = layer_of(own) else {
            faults.push(format!("{file}: {own} is in no layer"));
            continue;
        };
        for mention in &module.contents.mentions {
            if let Some(used) = top_level_name(&mention.path, ancestry.len() - 1)
                && used != own
                && layer_of(used).is_none_or(|layer| layer <= own_layer)
            {
                faults.push(format!("{file} uses crate::{used}"));
            }
        }
    }
    faults
}

/// The name in the crate's root that `path` goes through, from a module that is `depth` below it.
fn top_level_name(path: &[String], depth: usize) -> Option<&String> {
    let supers = path.iter().take_while(|name| *name == "super").count();
    match path {
        [first, rest @ ..] if first == "crate" => rest.first(),
        _ if supers == depth => path.get(supers),
        _ => None,
    }
}

#[test]
fn every_way_to_name_an_earlier_layer_is_found() {
    let source = "
        use crate::{a::{One, Two}, b as renamed, later::Allowed};
        use super::{sibling, super::c};
        pub(crate) fn f(_: Vec<crate::d::Type>) { assert!(crate::e::holds()) }
        #[cfg(test)] mod inner { use super::super::{sibling, super::*}; }
    ";
    let folder = folder_with(&[
        ("lib.rs", "mod own { mod file; } mod stray {}"),
        ("own/file.rs", source),
    ]);
    let krate = Crate::read(&folder.path().join("lib.rs"));
    let faults = faults(&krate, &[&["a", "b", "c"], &["own", "d"], &["later"]]);
    let endings = Vec::from_iter(faults.iter().filter_map(|it| it.rsplit(':').next()));
    let expected = ["a", "a", "b", "c", "d", "e", "*", " stray is in no layer"];
    assert_eq!(endings, expected);
}
