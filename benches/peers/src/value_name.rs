//! The names of the command line's values.

use clap::ValueEnum;

/// A value as it is typed on the command line.
pub(crate) fn value_name(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .expect("no value is hidden")
        .get_name()
        .to_owned()
}
