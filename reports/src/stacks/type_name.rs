//! Shortens the name of a type, as debug info or a symbol spells it.

use super::name::split_outside_brackets;

/// Arguments are left out, the deepest first, until a name is no longer than this.
const MAX_CHARACTERS: usize = 48;
const MAX_DEPTH: usize = 4;
/// What a type's arguments end in unless the program chooses otherwise.
const DEFAULTS: [&str; 2] = ["alloc::alloc::Global", "std::hash::random::RandomState"];

/// Without module paths, and without the default allocator and hasher.
pub(super) fn short(name: &str) -> String {
    let fits = |text: &String| text.chars().count() <= MAX_CHARACTERS;
    let mut tries = (1..=MAX_DEPTH).rev().map(|depth| to_depth(name, depth));
    tries.find(fits).unwrap_or_else(|| to_depth(name, 0))
}

/// The path of a type, and its arguments.
pub(super) fn split(name: &str) -> (&str, Vec<&str>) {
    match name.strip_suffix('>').and_then(|it| it.split_once('<')) {
        Some((path, list)) => (path, arguments(list)),
        None => (name, Vec::new()),
    }
}

/// Those of a list such as `u32, Vec<u8>`, but for the defaults.
pub(super) fn arguments(list: &str) -> Vec<&str> {
    let all = split_outside_brackets(list, ",").into_iter().flatten();
    let is_told = |it: &&str| !it.is_empty() && !DEFAULTS.contains(&it.trim_start_matches('&'));
    all.map(str::trim).filter(is_told).collect()
}

fn to_depth(mut rest: &str, depth: usize) -> String {
    // The last segment of the path that is being read starts at `path_start`.
    let (mut text, mut path_start) = (String::new(), 0);
    while let Some(first) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("::") {
            rest = after;
            match unnamed_kind(after) {
                // A closure goes by its function.
                Some(kind) => {
                    let function = &text[path_start..];
                    text.truncate(path_start + function.find([':', '<']).unwrap_or(function.len()));
                    text.extend(["::", kind]);
                    rest = after[after.find('}').unwrap_or(after.len())..].trim_start_matches('}');
                }
                None if after.starts_with('<') => {}
                None => text.truncate(path_start),
            }
        } else if first == '<' {
            let Some((list, after)) = bracketed(rest) else {
                return text + "<…>";
            };
            match &arguments(list)[..] {
                list if list.is_empty() || text.ends_with('}') => {}
                _ if depth == 0 => text += "<…>",
                list => {
                    let list = Vec::from_iter(list.iter().map(|it| to_depth(it, depth - 1)));
                    text.extend(["<", &list.join(", "), ">"]);
                }
            }
            rest = after;
        } else {
            text.push(first);
            rest = &rest[first.len_utf8()..];
            if first == ',' && !rest.starts_with([' ', ')']) {
                text.push(' ');
            }
            if !(first.is_alphanumeric() || "_{}#".contains(first)) {
                path_start = text.len();
            }
        }
    }
    text
}

/// What a segment such as `{async_fn_env#0}` or `{{closure}}` stands for.
fn unnamed_kind(segment: &str) -> Option<&'static str> {
    let kind = segment.strip_prefix('{')?.trim_start_matches('{');
    let kinds = [("async", "{async}"), ("closure", "{closure}")];
    Some(
        kinds
            .into_iter()
            .find(|(start, _)| kind.starts_with(start))?
            .1,
    )
}

/// What lies within the angle brackets that `text` starts with, and what follows them.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    let is_end = |&(at, sign): &(usize, &str)| {
        match sign {
            "<" => depth += 1,
            // The arrow of a function type.
            _ if text[..at].ends_with(['-', '.']) => {}
            _ => depth -= 1,
        }
        depth == 0
    };
    let (end, _) = text.match_indices(['<', '>']).find(is_end)?;
    Some((&text[1..end], &text[end + 1..]))
}

#[test]
fn a_type_loses_its_paths_and_its_defaults_in_every_spelling() {
    let endless = "Vec<".repeat(50_000) + &">".repeat(50_000);
    for (name, expected) in [
        (
            "std::collections::hash::map::HashMap<u64, alloc::sync::Arc<app::Ticket, alloc::alloc::Global>, std::hash::random::RandomState>",
            "HashMap<u64, Arc<Ticket>>",
        ),
        (
            "alloc::vec::Vec<(u8,&[app::Key; 3])>",
            "Vec<(u8, &[Key; 3])>",
        ),
        (
            "alloc::boxed::Box<dyn app::Job + core::marker::Send>",
            "Box<dyn Job + Send>",
        ),
        (
            "core::option::Option<fn(app::A) -> app::B>",
            "Option<fn(A) -> B>",
        ),
        (
            "app::{impl#2}::serve::{async_fn#0}::{async_block_env#1}<app::Ké>",
            "serve::{async}",
        ),
        (
            "<app::Server as app::Job>::run::{{closure}}",
            "run::{closure}",
        ),
        ("app::run::<u8>::{closure#0}", "run::{closure}"),
        (
            "a::Outermost<a::SecondInLine<a::ThirdInLine<a::TheOneThatIsTooMany>>>",
            "Outermost<SecondInLine<ThirdInLine<…>>>",
        ),
        ("a::Open<u8", "Open<…>"),
        (&endless, "Vec<Vec<Vec<Vec<Vec<…>>>>>"),
    ] {
        assert_eq!(short(name), expected);
    }
}
