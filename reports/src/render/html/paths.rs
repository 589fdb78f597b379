//! The call paths that the page shows, as one tree of source lines.

use serde::{Serialize, Serializer};

use crate::base::{Interner, Map};
use crate::stacks::{Origin, Stacks};

/// The step above all outermost frames.
const ROOT: u32 = 0;

/// `Paths` in `page/scripts/call-tree.js`: a column for each field of a step, parents first.
#[derive(Serialize)]
pub(super) struct Paths {
    parent: Vec<u32>,
    place: Vec<u32>,
    #[serde(serialize_with = "as_list")]
    places: Interner<PagePlace>,
    /// The parent and the place of each step after the root.
    #[serde(skip)]
    links: Interner<(u32, u32)>,
}

/// Its numbers are indices into the page's strings.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
struct PagePlace {
    name: u32,
    /// What tells its function from others in a flame graph.
    label: u32,
    location: u32,
    owner: &'static str,
}

/// The steps at which one allocation's path ends.
pub(super) struct Ends {
    /// The line that answers for it.
    pub(super) home: u32,
    /// The innermost frame that is shown.
    pub(super) leaf: u32,
}

/// Reads the paths of one profile into [`Paths`].
pub(super) struct Reader<'a> {
    stacks: &'a Stacks<'a>,
    paths: &'a mut Paths,
    /// For each node, the innermost step at or above it.
    steps: Vec<u32>,
    /// By function and line.
    places: Map<(usize, Option<u32>), u32>,
}

impl Default for Paths {
    fn default() -> Self {
        Self {
            parent: vec![ROOT],
            place: vec![0],
            places: Interner::from_iter([PagePlace::default()]),
            links: Interner::default(),
        }
    }
}

impl Paths {
    /// Finds or makes a step. A line that calls itself is one step.
    fn step(&mut self, parent: u32, place: u32) -> u32 {
        if self.place[parent as usize] == place {
            return parent;
        }
        let step = self.links.number((parent, place)) + 1;
        if step as usize == self.parent.len() {
            self.parent.push(parent);
            self.place.push(place);
        }
        step
    }
}

fn as_list<S: Serializer>(places: &Interner<PagePlace>, serializer: S) -> Result<S::Ok, S::Error> {
    places.values().serialize(serializer)
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        stacks: &'a Stacks<'a>,
        paths: &'a mut Paths,
        strings: &mut Interner<String>,
    ) -> Self {
        let mut reader = Self {
            stacks,
            paths,
            steps: Vec::new(),
            places: Map::default(),
        };
        let is_allocating = stacks.profile().allocating_nodes();
        for (index, node) in (0..).zip(&stacks.profile().nodes) {
            let mut step = node.parent.map_or(ROOT, |it| reader.steps[it as usize]);
            if is_allocating[index as usize] && stacks.function(index).origin.is_shown() {
                step = reader.step_to(index, step, strings);
            }
            reader.steps.push(step);
        }
        reader
    }

    pub(super) fn ends(&mut self, node: u32, strings: &mut Interner<String>) -> Ends {
        let home = self.stacks.home(node);
        let step = self.steps[home as usize];
        if self.stacks.function(home).origin.is_shown() {
            let leaf = self.steps[node as usize];
            return Ends { home: step, leaf };
        }
        // No site is dropped, so a home is shown whoever owns it.
        let home = self.step_to(home, step, strings);
        Ends { home, leaf: home }
    }

    fn step_to(&mut self, node: u32, parent: u32, strings: &mut Interner<String>) -> u32 {
        let key = (self.stacks.function_index(node), self.stacks.line(node));
        let place = *self.places.entry_or(key, || {
            let place = self.stacks.place(node);
            self.paths.places.number(PagePlace {
                name: strings.number_text(&place.function.name),
                label: strings.number_text(&place.function.unambiguous_name()),
                location: strings.number_text(&place.location()),
                owner: owner(place.function.origin),
            })
        });
        self.paths.step(parent, place)
    }
}

/// `Owner` in `page/scripts/call-tree.js`, which sets a function's colour.
pub(super) fn owner(origin: Origin) -> &'static str {
    match origin {
        Origin::User | Origin::Generated | Origin::Expanded => "program",
        Origin::Dependency | Origin::Executor => "dependency",
        Origin::Unnamed | Origin::Marker => "unknown",
        Origin::Skipped | Origin::Std | Origin::Containers | Origin::Scaffolding => "std",
    }
}
