//! The allocation that a program aborted over.

use super::numbers::bytes;
use super::rows::name_and_location;
use crate::findings::Refused;
use crate::stacks::Stacks;

pub(crate) const TITLE: &str = "Refused just before the program aborted";

/// Its size, function, location and call.
pub(crate) fn cells(stacks: &Stacks<'_>, refused: &Refused) -> [String; 4] {
    let unknown = || ("at a line that is not known".to_owned(), String::new());
    let (name, location) = (refused.home).map_or_else(unknown, |it| name_and_location(stacks, it));
    let call = refused.call.clone().unwrap_or_default();
    [bytes(refused.bytes), name, location, call]
}
