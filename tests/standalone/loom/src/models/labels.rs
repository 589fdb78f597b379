//! The table of labels.

use std::race;
use std::sync::Arc;

use crate::fixtures::Tiny;
use crate::tables::labels::{LabelTable, LabelText, TOO_MANY};

fn text(byte: u8) -> LabelText {
    [byte; _]
}

/// One thread takes an idle set up again, while another needs its slot.
pub fn a_set_that_is_held_is_never_replaced() {
    let table = Arc::new(LabelTable::<Tiny>::new());
    let [_held, idle] = [1, 2].map(|byte| table.intern(&text(byte)));
    let weak = table.downgrade(idle);
    table.release(idle);
    let (old, new) = race(
        &table,
        move |table| table.upgrade(weak).map(|id| table.text(id)),
        |table| table.intern(&text(3)),
    );
    match old {
        Some(old) => assert_eq!((old, new), (Some(text(2)), TOO_MANY)),
        None => assert_eq!(table.text(new), Some(text(3))),
    }
}
