//! Names a called function as its caller's source would.

use super::name::Name;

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

/// The type that a file of the standard library is about, for functions with only a short name.
const TYPES: &[(&str, &str)] = &[
    ("alloc/src/vec/", "Vec"),
    ("alloc/src/string.rs", "String"),
    ("alloc/src/boxed", "Box"),
    ("alloc/src/rc.rs", "Rc"),
    ("alloc/src/sync.rs", "Arc"),
    ("alloc/src/collections/vec_deque/", "VecDeque"),
    ("alloc/src/collections/binary_heap/", "BinaryHeap"),
    ("alloc/src/collections/btree/map", "BTreeMap"),
    ("alloc/src/collections/btree/set", "BTreeSet"),
    ("std/src/collections/hash/map.rs", "HashMap"),
    ("std/src/collections/hash/set.rs", "HashSet"),
    ("core/src/iter/traits/iterator.rs", "Iterator"),
    ("std/src/path.rs", "Path"),
];

/// Such as `Vec::push`, `fs::read` or `format!`.
pub(super) fn into_std(name: &Name<'_>, file: Option<&str>) -> String {
    let owner = match (&name.path[..], file) {
        ([.., owner, _], _) => owner,
        (_, Some(file)) => match TYPES.iter().find(|(start, _)| file.starts_with(start)) {
            Some((_, owner)) => owner,
            None => module_of(file),
        },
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

fn module_of(file: &str) -> &str {
    let module = file.trim_end_matches(".rs").trim_end_matches("/mod");
    module.rsplit('/').next().unwrap_or(module)
}
