//! The names that one module defines and imports, and the paths that its code mentions.

use std::mem;

use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// The last segment of a glob import.
pub(crate) const GLOB: &str = "*";

pub(crate) struct Mention {
    pub(crate) path: Vec<String>,
    pub(crate) is_reexport: bool,
    pub(crate) is_in_test: bool,
}

#[derive(Default)]
pub(crate) struct Contents {
    /// It lacks the items that macros define.
    pub(crate) defined: Vec<String>,
    /// The name that each `use` binds, or [`GLOB`], with its path.
    pub(crate) imported: Vec<(String, Vec<String>)>,
    pub(crate) mentions: Vec<Mention>,
    is_in_test: bool,
}

impl Contents {
    /// Leaves out the modules among `items`, which have contents of their own.
    pub(crate) fn of(items: &[Item], is_test_module: bool) -> Self {
        let mut contents = Self {
            is_in_test: is_test_module,
            ..Self::default()
        };
        for item in items.iter().filter(|item| !matches!(item, Item::Mod(_))) {
            let (name, _) = name_and_attributes(item);
            contents.defined.extend(name.map(ToString::to_string));
            contents.visit_item(item);
        }
        contents
    }

    fn mention(&mut self, path: Vec<String>, is_reexport: bool) {
        self.mentions.push(Mention {
            path,
            is_reexport,
            is_in_test: self.is_in_test,
        });
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let with = |name: String| match &*name {
            "self" if !prefix.is_empty() => prefix.to_vec(),
            _ => [prefix, &[name]].concat(),
        };
        let (path, alias) = match tree {
            UseTree::Path(it) => {
                return self.add_use(&with(it.ident.to_string()), &it.tree, is_reexport);
            }
            UseTree::Group(group) => {
                return (group.items.iter()).for_each(|it| self.add_use(prefix, it, is_reexport));
            }
            UseTree::Name(it) => (with(it.ident.to_string()), None),
            UseTree::Rename(it) => (with(it.ident.to_string()), Some(it.rename.to_string())),
            UseTree::Glob(_) => (with(GLOB.to_owned()), None),
        };
        let name = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        self.imported.push((name, path.clone()));
        self.mention(path, is_reexport);
    }

    /// `syn` doesn't parse a macro's arguments, so this picks the paths out of their tokens.
    fn scan_tokens(&mut self, mut cursor: Cursor<'_>) {
        loop {
            if let Some((inside, _, _, rest)) = cursor.any_group() {
                self.scan_tokens(inside);
                cursor = rest;
            } else if let Some((first, rest)) = cursor.ident() {
                let mut path = vec![first.to_string()];
                cursor = rest;
                while let Some((next, rest)) = after(cursor, "::").and_then(Cursor::ident) {
                    path.push(next.to_string());
                    cursor = rest;
                }
                self.mention(path, false);
            } else if let Some(rest) = after(cursor, "..") {
                cursor = rest;
            } else if let Some((_field, rest)) = after(cursor, ".").and_then(Cursor::ident) {
                cursor = rest;
            } else if let Some((_, rest)) = cursor.token_tree() {
                cursor = rest;
            } else {
                return;
            }
        }
    }

    fn within(&mut self, attributes: &[Attribute], visit: impl FnOnce(&mut Self)) {
        let is_in_test = self.is_in_test || is_for_tests(attributes);
        let outer = mem::replace(&mut self.is_in_test, is_in_test);
        visit(self);
        self.is_in_test = outer;
    }
}

impl Visit<'_> for Contents {
    fn visit_item(&mut self, item: &Item) {
        let (_, attributes) = name_and_attributes(item);
        self.within(attributes, |this| visit::visit_item(this, item));
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.within(&item.attrs, |this| visit::visit_impl_item_fn(this, item));
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_reexport = !matches!(item.vis, syn::Visibility::Inherited);
        self.add_use(&[], &item.tree, is_reexport);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|part| part.ident.to_string());
        self.mention(names.collect(), false);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.scan_tokens(TokenBuffer::new2(call.tokens.clone()).begin());
        visit::visit_macro(self, call);
    }

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// The tokens after `punctuation`, if that comes next.
fn after<'a>(cursor: Cursor<'a>, punctuation: &str) -> Option<Cursor<'a>> {
    punctuation.chars().try_fold(cursor, |cursor, wanted| {
        let (found, rest) = cursor.punct()?;
        (found.as_char() == wanted).then_some(rest)
    })
}

/// Whether an item with these attributes is compiled only for tests.
pub(crate) fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        other => other.path().is_ident("test"),
    })
}

fn name_and_attributes(item: &Item) -> (Option<&syn::Ident>, &[Attribute]) {
    match item {
        Item::Const(it) => (Some(&it.ident), &it.attrs),
        Item::Enum(it) => (Some(&it.ident), &it.attrs),
        Item::Fn(it) => (Some(&it.sig.ident), &it.attrs),
        Item::Impl(it) => (None, &it.attrs),
        Item::Macro(it) => (it.ident.as_ref(), &it.attrs),
        Item::Static(it) => (Some(&it.ident), &it.attrs),
        Item::Struct(it) => (Some(&it.ident), &it.attrs),
        Item::Trait(it) => (Some(&it.ident), &it.attrs),
        Item::Type(it) => (Some(&it.ident), &it.attrs),
        Item::Union(it) => (Some(&it.ident), &it.attrs),
        Item::Use(it) => (None, &it.attrs),
        _ => (None, &[]),
    }
}
