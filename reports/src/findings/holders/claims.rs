//! Which of the scan's answers for some samples can be their owner, now that types are known.

use heapsift_profile::{Collection, Counts, Doubt, Frame, Root, Vote};

use crate::base::Map;
use crate::stacks::{Pointers, Stacks};

/// Their nodes point to each other, so a forgotten one can look like a cycle.
const DOUBLY_LINKED: [&str; 3] = ["BTreeMap<", "BTreeSet<", "LinkedList<"];
/// How the names of the profiler's, allocators' and executors' variables start. They point at everything.
const MACHINERY: [&str; 13] = [
    "heapsift::",
    "tokio::",
    "_rjem_",
    "je_",
    "tsd_",
    "mi_",
    "_mi_",
    "__mi_",
    "theap_",
    "tld_",
    "heap_main",
    "main_arena",
    "tcache",
];
/// What is allocated under this function is the executor's queues and lists.
const RUNTIME_BUILDER: &str = "tokio::runtime::builder::Builder::";
/// What keeps a task's block after the task has ended.
const TASK_HANDLES: [&str; 3] = ["JoinHandle<", "AbortHandle", "ListEntry<"];

/// What tells one kind of block from another: its function, line, call and type.
pub(super) type Kind<'a> = (&'a str, Option<u32>, Option<&'a str>, Option<String>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Answer<'a> {
    Container(Kind<'a>),
    /// The samples are tasks, which their executor keeps until they end.
    Executor,
    Root(Root, Option<&'a str>),
    /// A collection that has no sample.
    Unsampled,
}

/// One answer that may be true.
#[derive(Clone)]
pub(super) struct Claim<'a> {
    pub(super) answer: Answer<'a>,
    /// With only the parts of its chain that are worth telling.
    pub(super) vote: Vote,
    pub(super) variable: Option<&'a str>,
    /// Whether it is known to have a strong reference, so that any other owner shares with it.
    pub(super) is_strong: bool,
}

/// Why the answers for some samples name no owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NoHolder {
    /// The pointers that were found are weak, borrowed or stale. They are in the container at this node.
    NotOwning(u32),
    /// The pointers are in a collection that has no sample, and so no type to show that it owns
    /// anything. With the node of the variable that has it, if one does.
    Unsampled(Option<u32>),
    /// No pointer was found, but the program was moving its memory.
    Moving,
    /// The scan reached one of its limits.
    Limit,
    /// Too few samples agree.
    FewSamples,
    /// The pointers lead back to nothing that has a name.
    Unnamed,
}

#[derive(Clone)]
struct Block<'a> {
    kind: Kind<'a>,
    pointers: Pointers,
    is_executors: bool,
}

impl Block<'_> {
    fn is(&self, start: &str) -> bool {
        self.kind
            .3
            .as_ref()
            .is_some_and(|name| name.starts_with(start))
    }
}

pub(super) struct Reader<'a> {
    stacks: &'a Stacks<'a>,
    blocks: Map<u32, Block<'a>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(stacks: &'a Stacks<'a>) -> Self {
        Self {
            stacks,
            blocks: Map::default(),
        }
    }

    fn block(&mut self, node: u32) -> Block<'a> {
        let stacks = self.stacks;
        let read = || {
            let (home, call) = (stacks.home(node), stacks.callee(node));
            let mut callers = stacks.outwards(node).map(|it| stacks.frame(it));
            let is_builder =
                |file: &str| file.ends_with("/src/runtime/builder.rs") && file.contains("tokio");
            Block {
                kind: (
                    &*stacks.function(home).name,
                    stacks.line(home),
                    call.map(|it| &*it.call),
                    stacks.block_type(node),
                ),
                pointers: stacks.pointers_in(node),
                is_executors: callers.any(|it| {
                    it.file.as_deref().is_some_and(is_builder)
                        || it
                            .function
                            .as_deref()
                            .is_some_and(|it| it.starts_with(RUNTIME_BUILDER))
                }),
            }
        };
        self.blocks.entry_or(node, read).clone()
    }

    /// The claims among the answers for samples that were allocated at `node`.
    pub(super) fn claims(
        &mut self,
        node: u32,
        ballot: &[Vote],
    ) -> Result<Vec<Claim<'a>>, NoHolder> {
        let own = self.block(node);
        let blocks = Vec::from_iter(
            ballot
                .iter()
                .map(|vote| vote.container.map(|it| self.block(it))),
        );
        let is_weak = |(vote, block): (&Vote, &Option<Block<'_>>)| {
            block.as_ref().is_some_and(|it| it.pointers.has_weak)
                && vote.counts == Some(Counts::StrongAndWeak)
        };
        let is_weak_found = ballot.iter().zip(&blocks).any(is_weak);
        // The owners come first, then what may own or borrow, then a stack, and then no owner at all.
        let (mut ranks, mut cause) = ([const { Vec::new() }; 4], NoHolder::Unnamed);
        let mut is_undecided = false;
        for (&vote, block) in ballot.iter().zip(&blocks) {
            let mut rank = match vote.root {
                Some(Root::Cycle | Root::Nothing) if vote.is_rival && is_undecided => continue,
                Some(Root::Cycle | Root::Nothing) if vote.is_rival => 3,
                Some(Root::Stack) if vote.container.is_none() => 2,
                _ => 0,
            };
            if let (Some(block), Some(node), false) =
                (block, vote.container, vote.root == Some(Root::Cycle))
            {
                if is_left_over(&vote, block) || !may_own(&vote, block.pointers, is_weak_found) {
                    let is_sure = is_left_over(&vote, block) || block.pointers.owns_nothing;
                    is_undecided |= !is_sure
                        && (!block.pointers.has_weak
                            || block.pointers.has_counted
                            || !block.pointers.is_clear);
                    cause = NoHolder::NotOwning(node);
                    continue;
                }
                rank = usize::from(block.pointers.has_borrowed);
            }
            is_undecided = true;
            match vote.doubt {
                Some(Doubt::Moving) if vote.is_rival => {}
                Some(Doubt::Moving) => cause = NoHolder::Moving,
                _ => ranks[rank].extend(self.claim(vote, block.as_ref(), &own)),
            }
        }
        let mut claims = ranks.into_iter().find(|it| !it.is_empty()).ok_or(cause)?;
        if claims.iter().any(|it| it.answer == Answer::Executor) {
            claims.retain(|it| it.answer == Answer::Executor);
        }
        Ok(claims)
    }

    fn claim(
        &mut self,
        mut vote: Vote,
        block: Option<&Block<'a>>,
        own: &Block<'a>,
    ) -> Option<Claim<'a>> {
        let mut variable = vote
            .variable
            .map(|it| variable_name(&self.stacks.function(it).name));
        let within = vote.within.map(|it| self.block(it));
        let mut block = block;
        let is_task = block.is_some_and(|it| it.is("task<"));
        // In a stripped library, such a variable is most likely the allocator's.
        let is_of_library = |frame: &Frame| frame.function.is_none() && frame.module != Some(0);
        let is_machinery = variable
            .is_some_and(|name| MACHINERY.iter().any(|it| name.starts_with(it)))
            || vote
                .variable
                .is_some_and(|it| is_of_library(self.stacks.frame(it)));
        if is_task || is_machinery {
            (variable, vote.variable) = (None, None);
            vote.root.take_if(|it| *it != Root::Cycle);
        }
        if is_task
            || within
                .as_ref()
                .is_some_and(|it| it.is_executors || it.pointers.owns_nothing)
        {
            vote.within = None;
        }
        if vote.root == Some(Root::Cycle)
            && block.is_some_and(|it| DOUBLY_LINKED.iter().any(|name| it.is(name)))
        {
            vote.root = None;
        }
        let is_own = block.is_some_and(|it| it.kind == own.kind) && vote.root != Some(Root::Cycle);
        let is_handle = block.is_some_and(|it| {
            it.kind
                .3
                .as_ref()
                .is_some_and(|name| TASK_HANDLES.iter().any(|it| name.contains(it)))
        });
        // A collection doesn't hold itself, so the next link of its chain takes its place.
        if is_own && !is_task {
            vote.container = vote.within.take();
            block = vote.container.and(within.as_ref());
        }
        // A channel's blocks are in the channel itself, which says nothing new.
        vote.within
            .take_if(|_| block.is_some_and(|it| it.is("channel<")));
        let answer = match (block, vote.root) {
            _ if vote.doubt.is_some() => Answer::Unsampled,
            (Some(it), _) if own.is("task<") && (is_task || it.is_executors) => Answer::Executor,
            // A waker points to a task too, from whatever that waits for.
            _ if own.is("task<") && !is_handle => return None,
            (Some(it), _) if it.is_executors => return None,
            (_, Some(Root::Cycle)) => Answer::Root(Root::Cycle, None),
            (Some(it), _) => Answer::Container(it.kind.clone()),
            (None, Some(root)) => Answer::Root(root, variable),
            (None, None) => return None,
        };
        let is_strong = vote.counts == Some(Counts::SeveralStrong)
            || vote.counts == Some(Counts::StrongAndWeak)
                && block.is_some_and(|it| it.pointers.has_counted);
        Some(Claim {
            answer,
            vote,
            variable,
            is_strong,
        })
    }
}

fn is_left_over(vote: &Vote, block: &Block<'_>) -> bool {
    match vote.unused_if {
        Some(Collection::Vec) => block.is("Vec<") || block.is("BinaryHeap<") || block.is("String"),
        Some(Collection::VecDeque) => block.is("VecDeque<"),
        None => false,
    }
}

/// `is_weak_found` says that some container is known to have the block's `Weak`s.
fn may_own(vote: &Vote, pointers: Pointers, is_weak_found: bool) -> bool {
    match vote.counts {
        Some(Counts::OnlyWeak) if pointers.has_weak => true,
        _ if pointers.owns_nothing => false,
        Some(Counts::Dropped | Counts::StrongAndWeak) if pointers.has_weak => false,
        // A struct of the program's may have either kind.
        Some(Counts::StrongAndWeak) => pointers.is_clear || is_weak_found,
        _ => true,
    }
}

/// A thread-local's storage is a static inside closures of the standard library's macro.
pub(crate) fn variable_name(symbol: &str) -> &str {
    let inner = ["::__RUST_STD_INTERNAL_VAL", "::VAL", "::__KEY"];
    let Some(path) = inner.iter().find_map(|it| symbol.strip_suffix(it)) else {
        return symbol;
    };
    let is_written = |segment: &&str| !segment.starts_with(['{', '_']);
    let last = path.rsplit("::").find(is_written).unwrap_or(path);
    &path[..path.rfind(last).map_or(path.len(), |at| at + last.len())]
}
