//! Takes a demangled name apart, whether it was mangled the legacy way or as v0, or comes from
//! MSVC's debug info.

/// A function's name without generic arguments, closures or trait qualifiers.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Name<'a> {
    /// Such as `app`, `Cache`, `remember`. Empty for a closure that has only its short name.
    pub(super) path: Vec<&'a str>,
    /// Known if the name is a full path.
    pub(super) krate: Option<&'a str>,
    /// Whether it is the kind of function that `#[derive]` writes.
    pub(super) derived: bool,
    /// Whether it is a closure or an `async` body within the function of `path`.
    pub(super) closure: bool,
}

/// Types within types are read no deeper than this.
const MAX_NESTING: usize = 8;

/// How the types that have no path start, and what the standard library's docs call them.
const BUILT_IN_TYPES: &[(&str, &str)] = &[
    ("[", "slice"),
    ("(", "tuple"),
    ("fn(", "fn"),
    ("unsafe ", "fn"),
    ("extern ", "fn"),
];

impl<'a> Name<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let mut name = Self::path(text, 0).unwrap_or_else(|| Self {
            path: vec![text],
            ..Self::default()
        });
        // A short name says nothing of its trait.
        name.derived |= matches!(
            name.path[..],
            ["clone" | "serialize" | "deserialize" | "visit_map" | "visit_seq" | "visit_enum"]
        );
        name
    }

    /// The name of the same `text`, for a function in a file of `package`. As v0 names a default or
    /// blanket method, it would go by whichever type uses it; here it goes by the package's trait, as
    /// it does the legacy way.
    pub(super) fn in_package(self, text: &'a str, package: &str) -> Self {
        let (name, home) = (self, package.replace('-', "_"));
        let is_home = |name: &Self| name.krate == Some(&home);
        let by_trait = || {
            let first = split_outside_brackets(text, "::")?[0];
            let inner = first.strip_prefix('<')?.strip_suffix('>')?;
            let mut method = Self::path(split_outside_brackets(inner, " as ")?.get(1)?, 1)?;
            method.path.push(name.last());
            method.derived = name.derived;
            Some(method).filter(is_home)
        };
        (!is_home(&name)).then(by_trait).flatten().unwrap_or(name)
    }

    pub(super) fn last(&self) -> &'a str {
        self.path.last().copied().unwrap_or_default()
    }

    /// `None` if `text` is not shaped like a Rust path.
    fn path(text: &'a str, nesting: usize) -> Option<Self> {
        let segments = split_outside_brackets(text, "::").filter(|_| nesting < MAX_NESTING)?;
        let mut name = Self::default();
        for (index, &segment) in segments.iter().enumerate() {
            let bracketed = segment
                .strip_prefix('<')
                .and_then(|rest| rest.strip_suffix('>'));
            match bracketed {
                Some(inner) if index == 0 => {
                    name = Self::qualified(inner, nesting + 1)?;
                    if name.closure {
                        // The rest only says that the closure was called, or polled.
                        break;
                    }
                }
                Some(inner) => {
                    if let Some(header) = inner.strip_prefix("impl ") {
                        name.enter_impl(header, nesting + 1)?;
                    }
                }
                None if segment.starts_with('{') => name.closure = true,
                None if segment.starts_with("enum2$<") => {
                    let inner = segment["enum2$<".len()..].strip_suffix('>')?;
                    name = Self::path(inner.trim_end(), nesting + 1)?;
                }
                None if is_numbered(segment) => name.closure = !segment.starts_with("impl$"),
                None if segment == "_" => name.derived = true,
                None => {
                    let bare = segment.split(['<', '{']).next()?;
                    if index == 0 && segments.len() > 1 {
                        name.krate = Some(bare);
                    }
                    name.closure = false;
                    name.path.push(bare);
                }
            }
        }
        Some(name)
    }

    /// `Type` or `Type as Trait`. The type decides, unless it is a parameter or built in.
    fn qualified(text: &'a str, nesting: usize) -> Option<Self> {
        let parts = split_outside_brackets(text, " as ")?;
        let mut name = Self::of_type(parts[0], nesting)?;
        match parts.get(1) {
            Some(implemented) => {
                let implemented = Self::path(implemented, nesting)?;
                let derived = name.derived || implemented.is_derivable_trait();
                if name.krate.is_none() {
                    name = implemented;
                }
                name.derived = derived;
            }
            None => name.krate = name.krate.or(Some("core")),
        }
        Some(name)
    }

    /// `Type` or `Trait for Type`, as legacy names give an `impl` that is not beside its type.
    fn enter_impl(&mut self, header: &'a str, nesting: usize) -> Option<()> {
        let parts = split_outside_brackets(header, " for ")?;
        let target = Self::of_type(parts.last()?, nesting)?;
        self.derived |= parts.len() > 1 && Self::path(parts[0], nesting)?.is_derivable_trait();
        if target.krate == self.krate {
            self.path = target.path;
        } else {
            self.path.push(target.last());
        }
        Some(())
    }

    fn of_type(mut text: &'a str, nesting: usize) -> Option<Self> {
        while let Some(rest) = without_type_prefix(text) {
            text = rest;
        }
        let built_in = BUILT_IN_TYPES
            .iter()
            .find(|(start, _)| text.starts_with(start));
        match built_in {
            Some((_, name)) => Some(Self {
                path: vec![name],
                ..Self::default()
            }),
            // A trait object goes by its first trait.
            None => Self::path(split_outside_brackets(text, "+")?[0].trim_end(), nesting),
        }
    }

    fn is_derivable_trait(&self) -> bool {
        matches!(self.last(), "Clone" | "Debug" | "Serialize" | "Deserialize")
    }
}

/// A type without the first of the references, lifetimes and keywords that it starts with.
fn without_type_prefix(text: &str) -> Option<&str> {
    let mut words = ["&", "*const ", "*", "mut ", "dyn "].iter();
    match text {
        _ if text.starts_with("for<") => Some(text.split_once("> ")?.1),
        _ if text.starts_with('\'') => Some(text.split_once(' ')?.1),
        _ => words.find_map(|word| text.strip_prefix(word)),
    }
}

/// Whether it is such as `impl$3` or `closure$0<T>`, which is how MSVC spells `{closure#0}`.
fn is_numbered(segment: &str) -> bool {
    let bare = segment.split('<').next().unwrap_or(segment);
    bare.split_once('$').is_some_and(|(kind, number)| {
        let kinds = ["impl", "closure", "async_", "coroutine", "gen_"];
        kinds.iter().any(|start| kind.starts_with(start)) && number.parse::<u32>().is_ok()
    })
}

/// At least one part, or `None` if the brackets do not pair up.
pub(super) fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Option<Vec<&'a str>> {
    let bytes = text.as_bytes();
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            // The arrow of a function type, which legacy mangling turns into `.>`.
            b'>' if matches!(bytes[..at].last(), Some(b'-' | b'.')) => {}
            b'>' | b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
            _ if depth == 0 && at >= start && bytes[at..].starts_with(separator.as_bytes()) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    (depth == 0).then_some(parts)
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn both_manglings_give_a_plain_path_and_its_crate() {
        for (text, path, krate) in [
            (
                "app::Cache<K,V>::get::{{closure}}",
                "app::Cache::get",
                Some("app"),
            ),
            (
                "<app::Cache<u8>>::get::<std::fs::File>::{closure#0}",
                "app::Cache::get",
                Some("app"),
            ),
            (
                "<&mut dep::De<R> as serde::Deserializer>::any",
                "dep::De::any",
                Some("dep"),
            ),
            (
                "<T as alloc::string::ToString>::to_string",
                "alloc::string::ToString::to_string",
                Some("alloc"),
            ),
            (
                "core::ptr::drop_in_place<app::Cache>",
                "core::ptr::drop_in_place",
                Some("core"),
            ),
            (
                "alloc::slice::<impl [T]>::to_vec",
                "alloc::slice::slice::to_vec",
                Some("alloc"),
            ),
            ("<[app::Key]>::to_vec", "slice::to_vec", Some("core")),
            (
                "app::io::<impl app::Cache>::load",
                "app::Cache::load",
                Some("app"),
            ),
            ("app::run::<fn(u8) -> u8>", "app::run", Some("app")),
            (
                "<app::main::{closure#0} as core::ops::FnOnce<()>>::call_once::{shim:vtable#0}",
                "app::main",
                Some("app"),
            ),
            ("push<app::Key, alloc::alloc::Global>", "push", None),
            ("{closure#0}<app::Key>", "", None),
            ("operator<<", "operator<<", None),
        ] {
            let name = Name::parse(text);
            assert_eq!(
                (&*name.path.join("::"), name.krate, name.derived),
                (path, krate, false),
                "{text}"
            );
        }
    }

    #[track_caller]
    fn assert_paths(cases: &[(&str, &str)]) {
        for (text, path) in cases {
            let name = Name::parse(text);
            assert_eq!(name.path.join("::"), *path, "{text}");
            assert_eq!(
                name.krate,
                path.split_once("::").map(|(it, _)| it),
                "{text}"
            );
        }
    }

    #[test]
    fn a_type_that_is_no_plain_path_gives_no_part_of_one() {
        assert_paths(&[
            (
                "<dyn for<'a> core::ops::Fn<(&'a str,), Output = ()> as app::Job>::run",
                "core::ops::Fn::run",
            ),
            (
                "<for<'a, 'b> fn(&'a u8, &'b u8) -> app::Key as app::Job>::run",
                "app::Job::run",
            ),
            (
                "<unsafe extern \"C\" fn() -> dep::Key as app::Job>::run",
                "app::Job::run",
            ),
            (
                "app::<impl dep::Job for fn() .> dep::Key>::run",
                "app::fn::run",
            ),
            ("<dyn app::Job + core::marker::Send>::run", "app::Job::run"),
            ("<dyn app::Job+core::marker::Send>::run", "app::Job::run"),
            ("<&'a mut app::Key as dep::Job>::run", "app::Key::run"),
            ("app::<impl dep::Job for (A,B)>::run", "app::tuple::run"),
        ]);
    }

    #[test]
    fn msvc_names_lose_their_numbers() {
        assert_paths(&[
            ("app::cache::impl$3::remember<u8>", "app::cache::remember"),
            ("app::main::closure$0::closure$12<ref$<str$> >", "app::main"),
            ("app::impl$0::serve::async_fn$0", "app::serve"),
            ("app::run::async_block$1", "app::run"),
            ("enum2$<app::Tree<u8> >::insert<u8>", "app::Tree::insert"),
            ("closure$0", ""),
            ("helper$1", "helper$1"),
        ]);
    }

    #[test]
    fn derived_code_is_known_in_every_spelling() {
        for text in [
            "<app::Key as core::clone::Clone>::clone",
            "app::_::<impl serde::de::Deserialize for app::Key>::deserialize",
            "<app::_::<impl serde::de::Deserialize for app::Key>::deserialize::__Visitor as serde::de::Visitor>::visit_map",
            "<<app::Key as serde::de::Deserialize>::deserialize::__Visitor as serde::de::Visitor>::visit_map::<u8>",
            "visit_map<serde_json::de::MapAccess>",
        ] {
            assert!(Name::parse(text).derived, "{text}");
        }
    }

    #[test]
    fn endless_nesting_is_left_as_text() {
        let text = "<".repeat(100_000) + &">".repeat(100_000);
        assert_eq!(Name::parse(&text).path, [&text]);
    }
}
