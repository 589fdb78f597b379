//! Names for tools that know a function by its name alone.

use std::borrow::Cow;

use heapsift_profile::Frame;

use crate::stacks::Stacks;

/// Whether the function has a name without a path, such as `push<app::Key>`.
fn has_short_name(frame: &Frame) -> bool {
    let before_generics = frame
        .function
        .as_deref()
        .and_then(|name| name.split('<').next());
    frame.symbol.is_none()
        && before_generics.is_some_and(|start| !start.is_empty() && !start.contains("::"))
}

/// The name of the function at `node` as it was recorded; a short one with its file, so that two
/// functions called `new` stay apart; and an address for want of any.
pub(crate) fn flat_name<'a>(stacks: &Stacks<'a>, node: u32) -> Cow<'a, str> {
    let (frame, function) = (stacks.frame(node), stacks.function(node));
    match (frame.function.as_deref(), &function.file) {
        (Some(_), Some(file)) if has_short_name(frame) => {
            format!("{} ({file})", function.name).into()
        }
        (Some(name), _) if name.trim().is_empty() => "[unknown]".into(),
        (Some(name), _) => name.into(),
        (None, _) => function.name.clone().into(),
    }
}
