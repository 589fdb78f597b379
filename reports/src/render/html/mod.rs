//! The report as one page that needs no other file.
//!
//! What the text report words once and for all, such as the findings, is worded here by the same
//! code. What depends on the reader's choices is summed by the scripts in `page/`, from the sites.

#[cfg(feature = "cli")]
mod diff;
mod document;
mod findings;
mod labels;
mod links;
mod overview;
mod page;
mod paths;
mod sections;
mod sites;
mod totals;

pub(super) use page::write;
