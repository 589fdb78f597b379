pub(crate) mod aborts;
pub(crate) mod bare;
pub(crate) mod bursts;
pub(crate) mod giving_way;
pub(crate) mod limit;
pub(crate) mod refusals;

mod cgroup;
mod mappings;
mod tools;
