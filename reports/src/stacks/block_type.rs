//! What a block is, from the type arguments of the containers' functions that allocated it.

use heapsift_profile::Frame;

use super::name::Name;
use super::pointers::Pointers;
use super::source::{self, STD_CRATES, normalize};
use super::{Origin, Stacks, type_name};

/// The frames between the allocator and the container are fewer than this.
const MAX_FRAMES: usize = 64;

/// The containers, each with how many type arguments it has.
const CONTAINERS: &[(&str, usize)] = &[
    ("RawVec", 1),
    ("Vec", 1),
    ("String", 0),
    ("CString", 0),
    ("OsString", 0),
    ("PathBuf", 0),
    ("Box", 1),
    ("Rc", 1),
    ("Arc", 1),
    ("VecDeque", 1),
    ("BinaryHeap", 1),
    ("BTreeMap", 2),
    ("HashMap", 2),
    ("RawTable", 1),
    ("channel", 1),
];

/// The modules whose functions' first type arguments are a container's: the package, the end of the
/// module's path, and the container.
const MODULES: &[(&str, &[&str], &str)] = &[
    ("alloc", &["raw_vec"], "RawVec"),
    ("alloc", &["vec"], "Vec"),
    ("alloc", &["spec_from_elem"], "Vec"),
    ("alloc", &["string"], "String"),
    ("alloc", &["str"], "String"),
    ("alloc", &["fmt"], "String"),
    ("alloc", &["c_str"], "CString"),
    ("std", &["ffi", "os_str"], "OsString"),
    ("std", &["path"], "PathBuf"),
    ("alloc", &["boxed"], "Box"),
    ("alloc", &["rc"], "Rc"),
    ("alloc", &["arc"], "Arc"),
    ("alloc", &["sync"], "Arc"),
    ("alloc", &["vec_deque"], "VecDeque"),
    ("alloc", &["binary_heap"], "BinaryHeap"),
    ("alloc", &["btree", "map"], "BTreeMap"),
    ("alloc", &["btree", "map", "entry"], "BTreeMap"),
    ("std", &["hash", "map"], "HashMap"),
    ("hashbrown", &["map"], "HashMap"),
    ("hashbrown", &["raw"], "RawTable"),
    ("tokio", &["mpsc", "block"], "channel"),
];

/// The types of which a `Box` is a part of a container: the crate, the type, the container, and how
/// many of the type's arguments that has.
const PARTS: &[(&str, &str, &str, usize)] = &[
    ("alloc", "ArcInner", "Arc", 1),
    ("alloc", "RcInner", "Rc", 1),
    ("alloc", "LeafNode", "BTreeMap", 2),
    ("alloc", "InternalNode", "BTreeMap", 2),
    ("alloc", "Node", "LinkedList", 1),
    ("std", "Block", "channel", 1),
    ("crossbeam_channel", "Block", "channel", 1),
    ("tokio", "Cell", "task", 1),
];

#[derive(PartialEq)]
struct Container<'a> {
    name: &'static str,
    arguments: Vec<&'a str>,
    /// Whether an inner function told it. The compiler merges those of types that are laid out
    /// alike, so the container's own function, which is mostly inlined, knows better.
    is_inner: bool,
}

/// The container whose function this is, and how many arguments it has. An inlined function may have
/// only its file to tell that. Its name tells it after the standard library has moved the file.
fn container_of(
    file: &str,
    function: &dyn Fn() -> Option<String>,
) -> Option<(&'static str, usize)> {
    let file = normalize(file);
    let (package, modules) = source::modules(&file)?;
    let ends_with = |end: &[&str]| (modules.clone().take(end.len())).eq(end.iter().rev().copied());
    let known = |name: &str| CONTAINERS.iter().find(|it| it.0 == name).copied();
    match (MODULES.iter()).find(|(its, end, _)| *its == package && ends_with(end)) {
        Some((.., container)) => known(container),
        None if STD_CRATES.contains(&package) => {
            // The arguments of a trait's method need not start with the container's.
            let function = function().filter(|it| !it.contains(" as ") && !it.contains(" for "))?;
            let [.., owner, _] = Name::parse(&function).path[..] else {
                return None;
            };
            known(owner)
        }
        None => None,
    }
}

/// Whether reports have a use for the type arguments of a function in `file`. Its demangled name
/// is seldom asked for.
pub(super) fn tells_types(file: &str, function: &dyn Fn() -> Option<String>) -> bool {
    container_of(file, function).is_some_and(|(_, arity)| arity > 0)
}

impl<'a> Container<'a> {
    fn of(frame: &'a Frame) -> Option<Self> {
        let (name, arity) = container_of(frame.file.as_deref()?, &|| frame.function.clone())?;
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
                let ends = path.split_once("::").zip(path.rsplit_once("::"));
                let ends = ends.map(|((krate, _), (_, name))| (krate, name));
                match PARTS.iter().find(|it| Some((it.0, it.1)) == ends) {
                    Some(&(_, _, whole, arity)) => (whole, inner.get(..arity)?.to_vec(), true),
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
        Some(self.container_at(node)?.short_name())
    }

    /// What the type of the blocks that are allocated at `node` says of the pointers in them.
    pub(crate) fn pointers_in(&self, node: u32) -> Pointers {
        self.container_at(node)
            .map_or_else(Pointers::default, |it| Pointers::of(&it.arguments))
    }

    fn container_at(&self, node: u32) -> Option<Container<'_>> {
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
        found
    }
}
