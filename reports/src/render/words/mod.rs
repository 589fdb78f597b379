//! How a report's figures and findings are worded, in every format alike.

#[cfg(feature = "cli")]
pub(super) mod changes;
pub(super) mod headline;
pub(super) mod holders;
pub(super) mod labels;
pub(super) mod metrics;
pub(super) mod notes;
pub(super) mod numbers;
pub(super) mod owners;
pub(super) mod phases;
pub(super) mod refusal;
pub(super) mod remarks;
pub(super) mod replicas;
pub(super) mod resident;
pub(super) mod rows;
