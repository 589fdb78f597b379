//! Reads the drop glue on the stack of a free as a path of owners.

use super::{Origin, Stacks, type_name};
use crate::base::Map;

/// A path ends at this many owners.
const MAX_OWNERS: usize = 24;

/// The standard library's types that are worth a step. The others are wrappers or its own parts.
const STD_OWNERS: &[&str] = &[
    "Arc",
    "BTreeMap",
    "BTreeSet",
    "BinaryHeap",
    "Box",
    "BufReader",
    "BufWriter",
    "CString",
    "HashMap",
    "HashSet",
    "LinkedList",
    "OsString",
    "PathBuf",
    "Rc",
    "Receiver",
    "Sender",
    "String",
    "Vec",
    "VecDeque",
];
/// Types that are made of another of those, which then says nothing more.
const WRAPPERS: &[(&str, &str)] = &[
    ("BTreeSet", "BTreeMap"),
    ("BinaryHeap", "Vec"),
    ("BufReader", "Box"),
    ("BufWriter", "Vec"),
    ("CString", "Box"),
    ("HashMap", "HashMap"),
    ("HashSet", "HashMap"),
    ("HashSet", "HashSet"),
    ("OsString", "Vec"),
    ("PathBuf", "OsString"),
    ("PathBuf", "Vec"),
    ("Receiver", "Receiver"),
    ("Sender", "Sender"),
    ("String", "Vec"),
];

/// A type that a frame drops.
#[derive(Clone)]
struct Dropped<'a> {
    name: String,
    /// Its name without arguments, if it is one of [`STD_OWNERS`].
    of_std: Option<&'a str>,
    /// Whether it is the hash table behind the standard library's.
    is_hashbrown: bool,
}

impl<'a> Dropped<'a> {
    fn by(function: &'a str) -> Option<Self> {
        let glue = function.strip_prefix("core::ptr::").unwrap_or(function);
        let rest = ["drop_in_place", "drop_glue"]
            .iter()
            .find_map(|name| glue.strip_prefix(name))?;
        let whole = rest
            .trim_start_matches(':')
            .strip_prefix('<')?
            .strip_suffix('>')?;
        // A type that is declared inside one of the standard library's methods is its own part.
        let is_local_to_std = ["<core::", "<alloc::", "<std::"].map(|it| whole.starts_with(it));
        (!is_local_to_std.contains(&true)).then_some(())?;
        let (path, _) = type_name::split(whole);
        // A tuple, a slice or a trait object only passes its parts on.
        (!path.starts_with(['(', '[', '&', '*']) && !path.starts_with("dyn ")).then_some(())?;
        let (krate, last) = (path.split("::").next()?, path.rsplit("::").next()?);
        let of_std = match krate {
            "core" | "alloc" | "std" | "hashbrown" => {
                Some(STD_OWNERS.contains(&last).then_some(last)?)
            }
            _ => None,
        };
        Some(Self {
            name: type_name::short(whole),
            of_std,
            is_hashbrown: krate == "hashbrown",
        })
    }

    fn is_part_of(&self, outer: &Self) -> bool {
        // A hash map within a hash map is another only if it is the standard library's again.
        let may_be_part = self.of_std != Some("HashMap") || self.is_hashbrown;
        may_be_part && (outer.of_std.zip(self.of_std)).is_some_and(|pair| WRAPPERS.contains(&pair))
    }
}

/// Reads the paths of one profile, and each of its frames only once.
pub(crate) struct Ownership<'a> {
    stacks: &'a Stacks<'a>,
    by_frame: Map<u32, Option<Dropped<'a>>>,
}

impl<'a> Ownership<'a> {
    pub(crate) fn new(stacks: &'a Stacks<'a>) -> Self {
        Self {
            stacks,
            by_frame: Map::default(),
        }
    }

    /// The owners of what was freed at `node`, outermost first. A type that owns its like is one
    /// step. The path is empty if the frames have no names.
    pub(crate) fn path(&mut self, node: u32) -> Vec<String> {
        let (stacks, mut nodes) = (self.stacks, Vec::from_iter(self.stacks.outwards(node)));
        let (mut owners, mut outermost) = (Vec::<Dropped<'_>>::new(), None);
        while let Some(node) = nodes.pop().filter(|_| owners.len() < MAX_OWNERS) {
            let read = || Dropped::by(stacks.frame(node).function.as_deref()?);
            let frame = stacks.profile.nodes[node as usize].frame;
            let Some(dropped) = self.by_frame.entry_or(frame, read) else {
                continue;
            };
            outermost = outermost.or(Some(node));
            match owners.iter().position(|owner| owner.name == dropped.name) {
                Some(earlier) => owners.truncate(earlier + 1),
                None if owners.last().is_some_and(|outer| dropped.is_part_of(outer)) => {}
                None => owners.push(dropped.clone()),
            }
        }
        let dropper = stacks.function(stacks.home(outermost.unwrap_or(node)));
        let is_anonymous = owners.first().is_none_or(|root| root.of_std.is_some());
        let mut path = Vec::from_iter(owners.into_iter().map(|owner| owner.name));
        match (path.first_mut(), dropper.origin) {
            (None, Origin::Marker) => path.push(dropper.name.clone()),
            (_, Origin::Unnamed | Origin::Marker | Origin::Scaffolding) => {}
            (None, _) => path.push(format!("freed by {}", dropper.brief_name())),
            // A variable has no name here, so its function must tell it from others of its type.
            (Some(root), _) if is_anonymous => *root += &format!(" in {}", dropper.brief_name()),
            (Some(_), _) => {}
        }
        path
    }
}
