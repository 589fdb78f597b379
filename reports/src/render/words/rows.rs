//! Where a row is.

use heapsift_profile::{Profile, printable};

use crate::findings::ADDRESSES_OF_A_ROW;
use crate::stacks::{Origin, Stacks};

/// The two columns that say where a row is. An address has its callers' in place of a file.
pub(crate) fn name_and_location(stacks: &Stacks<'_>, home: u32) -> (String, String) {
    let place = stacks.place(home);
    let mut location = place.location();
    if place.function.origin == Origin::Unnamed {
        let callers = stacks
            .outwards(home)
            .take(ADDRESSES_OF_A_ROW)
            .skip(1)
            .map(|node| stacks.function(node));
        let callers: Vec<_> = callers
            .filter(|caller| caller.origin == Origin::Unnamed)
            .map(|caller| format!("< {}", caller.name))
            .collect();
        location = callers.join(" ");
    }
    (place.function.name, location)
}

/// The line that answers for an allocation at `node`, such as `app::key  src/key.rs:9  format!`.
/// This reads the whole profile.
pub fn describe_site(profile: &Profile, node: u32) -> String {
    if node as usize >= profile.nodes.len() {
        return "[unknown]".to_owned();
    }
    let stacks = Stacks::new(profile);
    let (name, location) = name_and_location(&stacks, stacks.home(node));
    let call = stacks.callee(node).map_or("", |callee| &callee.call);
    let parts = [&*name, &location, call].into_iter();
    let parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
    printable(&parts.join("  ")).into_owned()
}
