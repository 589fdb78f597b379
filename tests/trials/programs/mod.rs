//! The programs. Line numbers are those of the published versions.

mod bore;
mod dufs;
mod mini_redis;
mod rathole;
mod rumqttd;
mod tokei;

use crate::program::Program;

pub(crate) const ALL: [&Program; 6] = [
    &bore::PROGRAM,
    &dufs::PROGRAM,
    &mini_redis::PROGRAM,
    &rathole::PROGRAM,
    &rumqttd::PROGRAM,
    &tokei::PROGRAM,
];
