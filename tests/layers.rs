//! Imports go one way between the top-level modules of a crate.

use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};

/// Finds the top-level modules that a file's paths lead into.
struct Imports {
    /// How many modules deep the code being visited is. A top-level module is 1.
    depth: usize,
    found: Vec<String>,
}

impl Imports {
    fn note(&mut self, path: &[String]) {
        let supers = path.iter().take_while(|name| *name == "super").count();
        let from_root = match path {
            [first, rest @ ..] if first == "crate" => rest,
            _ if supers == self.depth => &path[supers..],
            _ => return,
        };
        self.found.extend(from_root.first().cloned());
    }

    fn note_use(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: String| [prefix, &[name]].concat();
        match tree {
            syn::UseTree::Path(path) => self.note_use(&with(path.ident.to_string()), &path.tree),
            syn::UseTree::Name(name) => self.note(&with(name.ident.to_string())),
            syn::UseTree::Rename(rename) => self.note(&with(rename.ident.to_string())),
            syn::UseTree::Glob(_) => self.note(&with("*".to_owned())),
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.note_use(prefix, tree);
                }
            }
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|part| part.ident.to_string());
        self.note(&Vec::from_iter(names));
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.depth += 1;
        visit::visit_item_mod(self, item);
        self.depth -= 1;
    }

    /// A macro's arguments are not parsed, so their paths are picked out of the text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        for path in text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)) {
            self.note(&Vec::from_iter(path.split("::").map(str::to_owned)));
        }
        visit::visit_macro(self, call);
    }
}

fn imports_of(source: &str, depth: usize) -> Vec<String> {
    let mut imports = Imports {
        depth,
        found: Vec::new(),
    };
    imports.visit_file(&syn::parse_file(source).unwrap());
    imports.found
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path],
    }
}

/// Checks that each module uses only itself and those of later layers. What the crate's root
/// exports belongs to no layer, so it may not be used either.
fn check(folder: &str, layers: &[&[&str]]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let mut faults = Vec::new();
    for file in files_under(root.clone()) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        // A binary is a crate of its own, which the library can't use.
        if ["lib", "bin"].contains(&module) || file.extension().is_none_or(|kind| kind != "rs") {
            continue;
        }
        let own_layer = layer_of(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let depth = path.iter().filter(|name| *name != "mod").count();
        for used in imports_of(&fs::read_to_string(&file).unwrap(), depth) {
            if used != module && layer_of(&used).is_none_or(|layer| layer <= own_layer) {
                faults.push(format!("{} uses crate::{used}", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn imports_go_one_way_in_the_allocator() {
    check(
        "allocator/src",
        &[
            &["hooks"],
            &["recorder"],
            &["tables", "unwind"],
            &["memory"],
            &["sys"],
        ],
    );
}

#[test]
fn imports_go_one_way_in_the_library() {
    check(
        "src",
        &[
            &["api"],
            &["service"],
            &["output"],
            &["capture"],
            &["settings"],
            &["os"],
        ],
    );
}

#[test]
fn imports_go_one_way_in_the_symbolizer() {
    check(
        "symbols/src",
        &[
            &["symbolizer"],
            &["cache", "in_process", "resolve"],
            &["dwarf"],
            &["split", "type_arguments"],
            &["search", "splice"],
            &["sections", "symbol_table", "table"],
            &["demangle", "elf", "partial_units"],
            &["budget"],
        ],
    );
}

#[test]
fn every_way_to_name_a_module_is_found() {
    let source = "
        use crate::{a::{One, Two}, b as renamed};
        use super::{sibling, super::c};
        pub(crate) fn f(_: Vec<crate::d::Type>) { assert!(crate::e::holds()) }
        mod inner { use super::super::{sibling, super::*}; }
    ";
    assert_eq!(imports_of(source, 2), ["a", "a", "b", "c", "d", "e", "*"]);
}
