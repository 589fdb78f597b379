//! The standard library with `loom`'s atomics, so that the recorder's source is checked unchanged.

mod atomic;
mod pool;
mod race;

pub use std::*;

pub use race::{explore, race};

pub mod sync {
    pub use std::sync::*;

    pub mod atomic {
        pub use crate::atomic::*;
    }
}
