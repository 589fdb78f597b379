//! What holds a finding's bytes.

use heapsift_profile::{HeapKind, Root};

use super::numbers::{percent, rough};
use super::remarks::{Group, Mention, Remark};
use crate::base::Unit;
use crate::findings::{Finding, Holder, NoHolder, Ownership, variable_name};
use crate::stacks::Stacks;

const MAX_VARIABLE_BYTES: usize = 48;

/// One remark for each holder. A row that has grown says so if it has none.
pub(crate) fn remarks(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Vec<Remark> {
    let mention = |node| Mention {
        site_node: Some(node),
        ..Mention::new(stacks, "from", stacks.home(node))
    };
    if let Some(cause) = finding.no_holder.filter(|_| finding.growth.is_some()) {
        let node = if let NoHolder::NotOwning(node) = cause {
            Some(node)
        } else {
            None
        };
        return vec![Remark {
            mention: node.map(mention),
            ..format!("holder not known: {}", why_unknown(stacks, cause)).into()
        }];
    }
    let mut is_first_possible = true;
    let remark = |holder: &Holder| {
        let start = match (holder.ownership, holder.share) {
            (Ownership::Possible, _) if std::mem::take(&mut is_first_possible) => {
                "perhaps ".to_owned()
            }
            (Ownership::Possible, _) => "or ".to_owned(),
            (_, Some(share)) if holder.may_hold_more => format!("at least {} ", percent(share)),
            (_, Some(share)) => format!("{} ", percent(share)),
            (_, None) => String::new(),
        };
        let shared = if holder.ownership == Ownership::Shared {
            "shared: "
        } else {
            ""
        };
        let text = format!("{shared}{start}held by");
        let name = what_holds(stacks, holder, finding.row.heap);
        match holder.container {
            Some(node) => Remark {
                mention: Some(mention(node)),
                ending: variable(holder).map_or(String::new(), |it| format!("in {it}")),
                ..format!("{text} {name}").into()
            },
            None => Remark::naming(text, Group::Holder, name),
        }
    };
    finding.holders.iter().map(remark).collect()
}

pub(crate) fn why_unknown(stacks: &Stacks<'_>, cause: NoHolder) -> String {
    let words = match cause {
        NoHolder::NotOwning(node) => {
            return format!(
                "only weak, borrowed or stale pointers, in {}",
                block(stacks, node)
            );
        }
        NoHolder::Unsampled(Some(node)) => {
            let name = path_end(variable_name(&stacks.function(node).name));
            return format!("its pointers are in a small collection under {name}");
        }
        NoHolder::Unsampled(None) => "its pointers are in a collection that has no sample",
        NoHolder::Moving => "the program kept moving its memory",
        NoHolder::Limit => "the scan reached a limit",
        NoHolder::FewSamples => "too few samples agree",
        NoHolder::Unnamed => "no sampled block or variable was found to own it",
    };
    words.to_owned()
}

fn block(stacks: &Stacks<'_>, node: u32) -> String {
    (stacks.block_type(node)).unwrap_or_else(|| "a block".to_owned())
}

/// The words after `held by`, up to the line that made the container.
pub fn what_holds(stacks: &Stacks<'_>, holder: &Holder, heap: HeapKind) -> String {
    let container = holder.container.map(|node| block(stacks, node));
    let words = match (container, holder.root) {
        (Some(it), Some(Root::Cycle)) => return format!("a cycle: {it}"),
        (Some(it), _) => {
            let tasks = holder
                .tasks
                .map(|count| format!(", about {} of them,", rough(Unit::Count, count)));
            let within = holder
                .within
                .and_then(|node| stacks.block_type(node))
                .map(|it| format!(" in {it}"));
            return it + &tasks.or(within).unwrap_or_default();
        }
        (None, Some(Root::Static)) => return variable(holder).unwrap_or("a static".to_owned()),
        (None, Some(Root::ThreadLocal)) => {
            return variable(holder).unwrap_or("a thread-local".to_owned());
        }
        (None, Some(Root::Cycle)) => "a cycle",
        (None, Some(Root::Stack)) => "a thread's stack",
        (None, Some(Root::Nothing)) if heap == HeapKind::C => {
            "nothing: forgotten, or never freed by its C owner"
        }
        (None, Some(Root::Nothing)) => "nothing: it was forgotten or leaked",
        (None, None) => "a collection that has no sample",
    };
    words.to_owned()
}

fn variable(holder: &Holder) -> Option<String> {
    let kind = if holder.root == Some(Root::ThreadLocal) {
        "thread-local"
    } else {
        "static"
    };
    Some(format!("{kind} {}", path_end(holder.variable.as_deref()?)))
}

/// A long path keeps its end, where the variable's own name is.
fn path_end(mut path: &str) -> &str {
    while let Some((_, rest)) = path
        .split_once("::")
        .filter(|_| path.len() > MAX_VARIABLE_BYTES)
    {
        path = rest;
    }
    path
}
