//! Names a called function as its caller's source would.

use super::name::Name;
use super::native::file_name;
use super::source;

/// Functions that the source never mentions, with what it says instead: those behind macros, and
/// those left over when the standard library's own are inlined without a trace.
const SPELLINGS: &[(&str, &str)] = &[
    ("fmt::format", "format!"),
    ("format::format_inner", "format!"),
    ("vec::from_elem", "vec!"),
    ("Vec::from_elem", "vec!"),
    ("SpecFromElem::from_elem", "vec!"),
    ("stdio::print", "println!"),
    ("stdio::eprint", "eprintln!"),
    ("alloc::exchange_malloc", "Box::new"),
    ("boxed::box_new_uninit", "Box::new"),
    ("Box::box_new_uninit", "Box::new"),
    ("RawVec::grow_one", "Vec::push"),
    ("reserve::do_reserve_and_handle", "Vec::reserve"),
    ("RawVecInner::try_allocate_in", "Vec::with_capacity"),
    ("io::default_read_to_end", "Read::read_to_end"),
    ("Vec::from_iter", "Iterator::collect"),
    ("RawTable::reserve_rehash", "HashMap::reserve"),
];

/// The type that a module of the standard library is about, for functions with only a short name:
/// its crate, its names, and the type. Modules move between releases, so their parents don't count.
const TYPES: &[(&str, &[&str], &str)] = &[
    ("alloc", &["vec"], "Vec"),
    ("alloc", &["string"], "String"),
    ("alloc", &["boxed"], "Box"),
    ("alloc", &["rc"], "Rc"),
    ("alloc", &["arc"], "Arc"),
    ("alloc", &["sync"], "Arc"),
    ("alloc", &["vec_deque"], "VecDeque"),
    ("alloc", &["binary_heap"], "BinaryHeap"),
    ("alloc", &["btree", "map"], "BTreeMap"),
    ("alloc", &["btree", "set"], "BTreeSet"),
    ("std", &["hash", "map"], "HashMap"),
    ("std", &["hash", "set"], "HashSet"),
    ("core", &["iterator"], "Iterator"),
    ("std", &["path"], "Path"),
];

/// Such as `Vec::push`, `fs::read` or `format!`.
pub(super) fn into_std(name: &Name<'_>, file: Option<&str>) -> String {
    let owner = match (&name.path[..], file) {
        ([.., owner, _], _) => owner,
        (_, Some(file)) => owner_in(file),
        _ => return name.last().to_owned(),
    };
    // A generic function often hands over to a twin that is named with an underscore.
    let call = format!("{owner}::{}", name.last().trim_start_matches('_'));
    let spelling = SPELLINGS.iter().find(|(function, _)| *function == call);
    spelling.map_or(call, |(_, spelling)| (*spelling).to_owned())
}

/// Such as `Regex::new` or `serde_json::from_str`.
pub(super) fn into_crate(name: &Name<'_>, krate: &str) -> String {
    match name.path[..] {
        [.., owner, function] if owner.starts_with(char::is_uppercase) => {
            format!("{owner}::{function}")
        }
        _ if krate.is_empty() => name.last().to_owned(),
        _ => format!("{krate}::{}", name.last()),
    }
}

/// The type that a file is about, or else its module.
fn owner_in(file: &str) -> &str {
    let Some((krate, mut modules)) = source::modules(file) else {
        return file_name(file).trim_end_matches(".rs");
    };
    let is_within = |name: &&str| modules.clone().any(|module| module == *name);
    let known = (TYPES.iter()).find(|(its, names, _)| *its == krate && names.iter().all(is_within));
    known.map(|it| it.2).or(modules.next()).unwrap_or(krate)
}
