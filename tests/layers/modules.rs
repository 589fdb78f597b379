//! A crate's tree of modules, read from its files for all targets and features at once.

use std::path::{Path, PathBuf};
use std::{fs, iter};

use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, Item, Lit, Meta, Token};
use tempfile::TempDir;

use crate::paths::{Contents, is_for_tests};

/// An index into [`Crate::modules`].
pub(crate) type ModuleId = usize;

pub(crate) const ROOT: ModuleId = 0;

pub(crate) struct Module {
    /// Two children of one module have the same name if `cfg` chooses between them.
    pub(crate) name: String,
    pub(crate) parent: Option<ModuleId>,
    pub(crate) file: PathBuf,
    pub(crate) contents: Contents,
}

pub(crate) struct Crate {
    pub(crate) modules: Vec<Module>,
}

/// What a module's `mod` item says about it.
#[derive(Clone, Copy)]
struct Declaration<'a> {
    name: &'a str,
    parent: Option<ModuleId>,
    is_test: bool,
}

impl Crate {
    pub(crate) fn read(root: &Path) -> Self {
        let mut krate = Self {
            modules: Vec::new(),
        };
        let declaration = Declaration {
            name: "crate",
            parent: None,
            is_test: false,
        };
        krate.add_file(declaration, root, root.parent().unwrap());
        krate
    }

    /// The module, then its parent, and so on to the root.
    pub(crate) fn ancestry(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        iter::successors(Some(module), |&id| self.modules[id].parent)
    }

    /// `folder` holds the files of the module's children.
    fn add_file(&mut self, declaration: Declaration<'_>, file: &Path, folder: &Path) {
        let source = fs::read_to_string(file).unwrap_or_else(|it| panic!("{file:?}: {it}"));
        let syntax = syn::parse_file(&source).unwrap_or_else(|it| panic!("{file:?}: {it}"));
        self.add(declaration, &syntax.items, file, folder);
    }

    fn add(&mut self, declaration: Declaration<'_>, items: &[Item], file: &Path, folder: &Path) {
        let id = self.modules.len();
        self.modules.push(Module {
            name: declaration.name.to_owned(),
            parent: declaration.parent,
            file: file.to_owned(),
            contents: Contents::of(items, declaration.is_test),
        });
        for item in items {
            let Item::Mod(item) = item else { continue };
            let child = Declaration {
                name: &item.ident.to_string(),
                parent: Some(id),
                is_test: declaration.is_test || is_for_tests(&item.attrs),
            };
            let child_folder = folder.join(child.name);
            if let Some((_, items)) = &item.content {
                self.add(child, items, file, &child_folder);
                continue;
            }
            let count_before = self.modules.len();
            for path in item.attrs.iter().flat_map(|it| path_attributes(&it.meta)) {
                let chosen = file.with_file_name(path);
                self.add_file(child, &chosen, chosen.parent().unwrap());
            }
            let usual = [
                child_folder.with_extension("rs"),
                child_folder.join("mod.rs"),
            ];
            let is_new = |path: &&PathBuf| {
                self.modules[count_before..]
                    .iter()
                    .all(|it| it.file != **path)
            };
            if let Some(usual) = usual.iter().filter(is_new).find(|path| path.is_file()) {
                self.add_file(child, usual, &child_folder);
            }
            let is_found = self.modules.len() > count_before;
            assert!(is_found, "{file:?}: `mod {}` has no file", child.name);
        }
    }
}

/// The values of `#[path = "…"]`, also inside `cfg_attr`.
fn path_attributes(meta: &Meta) -> Vec<String> {
    match meta {
        Meta::NameValue(pair) if pair.path.is_ident("path") => match &pair.value {
            Expr::Lit(ExprLit {
                lit: Lit::Str(path),
                ..
            }) => vec![path.value()],
            _ => Vec::new(),
        },
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
            parts
                .unwrap()
                .iter()
                .skip(1)
                .flat_map(path_attributes)
                .collect()
        }
        _ => Vec::new(),
    }
}

/// A temporary folder with these files, for testing the checks themselves.
pub(crate) fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}
