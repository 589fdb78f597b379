//! What a block is, from the type arguments of the containers' functions that allocated it.

use super::source::{normalize, tails};
use super::{Origin, Stacks, type_name};
use crate::Frame;

/// The frames between the allocator and the container are fewer than this.
const MAX_FRAMES: usize = 64;

/// The files whose functions' first type arguments are a container's: how each path ends, the
/// container, and how many arguments it has.
const CONTAINERS: &[(&str, &str, usize)] = &[
    ("alloc/src/raw_vec/mod.rs", "RawVec", 1),
    ("alloc/src/vec/mod.rs", "Vec", 1),
    ("alloc/src/vec/spec_from_elem.rs", "Vec", 1),
    ("alloc/src/string.rs", "String", 0),
    ("alloc/src/str.rs", "String", 0),
    ("alloc/src/fmt.rs", "String", 0),
    ("alloc/src/ffi/c_str.rs", "CString", 0),
    ("std/src/ffi/os_str.rs", "OsString", 0),
    ("std/src/path.rs", "PathBuf", 0),
    ("alloc/src/boxed.rs", "Box", 1),
    ("alloc/src/rc.rs", "Rc", 1),
    ("alloc/src/sync.rs", "Arc", 1),
    ("collections/vec_deque/mod.rs", "VecDeque", 1),
    ("collections/binary_heap/mod.rs", "BinaryHeap", 1),
    ("collections/btree/map.rs", "BTreeMap", 2),
    ("collections/btree/map/entry.rs", "BTreeMap", 2),
    ("collections/hash/map.rs", "HashMap", 2),
    ("hashbrown/src/map.rs", "HashMap", 2),
    ("hashbrown/src/raw/mod.rs", "RawTable", 1),
    ("hashbrown/src/raw.rs", "RawTable", 1),
    ("tokio/src/sync/mpsc/block.rs", "channel", 1),
];

/// What a `Box` of each of these is a part of, and how many of its arguments that has.
const PARTS: &[(&str, &str, usize)] = &[
    ("alloc::sync::ArcInner", "Arc", 1),
    ("alloc::rc::RcInner", "Rc", 1),
    ("alloc::collections::btree::node::LeafNode", "BTreeMap", 2),
    (
        "alloc::collections::btree::node::InternalNode",
        "BTreeMap",
        2,
    ),
    ("alloc::collections::linked_list::Node", "LinkedList", 1),
    ("std::sync::mpmc::list::Block", "channel", 1),
    ("crossbeam_channel::flavors::list::Block", "channel", 1),
    ("tokio::runtime::task::core::Cell", "task", 1),
];

#[derive(PartialEq)]
struct Container<'a> {
    name: &'static str,
    arguments: Vec<&'a str>,
    /// Whether an inner function told it. The compiler merges those of types that are laid out
    /// alike, so the container's own function, which is mostly inlined, knows better.
    is_inner: bool,
}

fn container_in(file: &str) -> Option<(&'static str, usize)> {
    let file = normalize(file);
    let is_it = |end: &str| {
        let (package, inside) = end.split_once('/').unwrap_or_default();
        let mut folders = tails(&file).filter_map(|tail| tail.split_once('/'));
        file.ends_with(inside)
            && folders.any(|(folder, rest)| {
                rest == inside && super::source::without_version(folder) == package
            })
    };
    let &(_, name, arity) = CONTAINERS.iter().find(|(end, ..)| is_it(end))?;
    Some((name, arity))
}

impl Frame {
    /// Whether reports have a use for the type arguments of the functions in this file.
    pub fn tells_types_in(file: &str) -> bool {
        container_in(file).is_some_and(|(_, arity)| arity > 0)
    }
}

impl<'a> Container<'a> {
    fn of(frame: &'a Frame) -> Option<Self> {
        let (name, arity) = container_in(frame.file.as_deref()?)?;
        let all = type_name::arguments(frame.type_arguments.as_deref().unwrap_or_default());
        let arguments = all.get(..arity)?.to_vec();
        let (name, arguments, is_inner) = match name {
            "RawVec" => ("Vec", arguments, true),
            "RawTable" => {
                let entry = arguments[0].strip_prefix('(')?.strip_suffix(')')?;
                (
                    "HashMap",
                    type_name::arguments(entry).get(..2)?.to_vec(),
                    true,
                )
            }
            "Box" => {
                let (path, inner) = type_name::split(arguments[0]);
                match PARTS.iter().find(|(part, ..)| *part == path) {
                    Some(&(_, whole, arity)) => (whole, inner.get(..arity)?.to_vec(), true),
                    None => (name, arguments, false),
                }
            }
            _ => (name, arguments, false),
        };
        Some(Self {
            name,
            arguments,
            is_inner,
        })
    }

    /// Whether the block that `inner` has allocated is really this container's own.
    fn is_built_on(&self, inner: &Self) -> bool {
        let has_bytes = inner.name == "Vec" && (inner.is_inner || inner.arguments == ["u8"]);
        match self.name {
            "String" | "CString" | "OsString" => has_bytes || inner.name == self.name,
            "PathBuf" => has_bytes || ["OsString", "PathBuf"].contains(&inner.name),
            "VecDeque" | "BinaryHeap" if inner.name == "Vec" => {
                inner.is_inner || inner.arguments == self.arguments
            }
            name => name == inner.name && (inner.is_inner || inner.arguments == self.arguments),
        }
    }

    fn short_name(&self) -> String {
        let (name, arguments) = match (self.name, &self.arguments[..]) {
            (name, []) => return name.to_owned(),
            ("HashMap", &[key, "()"]) => ("HashSet", key.to_owned()),
            ("BTreeMap", &[key, value]) if value.ends_with("::SetValZST") => {
                ("BTreeSet", key.to_owned())
            }
            (name, arguments) => (name, arguments.join(", ")),
        };
        type_name::short(&format!("{name}<{arguments}>"))
    }
}

impl Stacks<'_> {
    /// The type of the blocks that are allocated at `node`, such as `Arc<Ticket>`, if debug info tells.
    pub fn block_type(&self, node: u32) -> Option<String> {
        let mut found: Option<Container<'_>> = None;
        for node in self.outwards(node).take(MAX_FRAMES) {
            let is_std = matches!(
                self.function(node).origin,
                Origin::Containers | Origin::Std | Origin::Scaffolding
            );
            match (Container::of(self.frame(node)), &found) {
                (Some(outer), Some(inner)) if !outer.is_built_on(inner) => break,
                (Some(outer), _) => found = Some(outer),
                (None, _) if is_std => {}
                (None, _) => break,
            }
        }
        Some(found?.short_name())
    }
}
