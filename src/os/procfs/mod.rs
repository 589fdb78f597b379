//! What Linux tells a process about its own pages. No call here takes a lock of the program's.
//!
//! Paths go through `/proc/thread-self`, since `/proc/self` has no memory once the main thread has ended.

mod mappings;
mod pages;
mod threads;

pub(crate) use super::memory::status_bytes;
pub(crate) use mappings::{Backing, Mapping, mappings};
pub(crate) use pages::Pages;
pub(crate) use threads::{Threads, stack_pointers, threads};
