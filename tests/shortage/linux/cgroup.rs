//! A memory cgroup below this process's own.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{env, fs, io::Write, process};

use crate::support::Child;

pub(super) struct Cgroup(PathBuf);

impl Cgroup {
    pub(super) fn is_wanted() -> bool {
        env::var_os("CGROUP").is_some()
    }

    /// It has no swap. Version 2 needs a parent that has the memory controller on for its children.
    pub(super) fn new(limit: usize) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
        let after = |mark| {
            groups
                .lines()
                .find_map(|line| Some(line.split_once(mark)?.1))
        };
        let (parent, [memory, swap], no_swap) = match after(":memory:") {
            Some(own) => (
                format!("memory{own}"),
                ["memory.limit_in_bytes", "memory.swappiness"],
                "0",
            ),
            None => (
                format!(".{}", after("0::").unwrap()),
                ["memory.max", "memory.swap.max"],
                "0",
            ),
        };
        let name = format!("heapsift-{}-{}", process::id(), COUNT.fetch_add(1, Relaxed));
        let folder = PathBuf::from("/sys/fs/cgroup").join(parent).join(name);
        fs::create_dir(&folder).expect("the right to make a cgroup");
        let group = Self(folder);
        fs::write(group.0.join(memory), limit.to_string()).unwrap();
        _ = fs::write(group.0.join(swap), no_swap);
        group
    }

    pub(super) fn around(&self, mut child: Child) -> Child {
        let members = fs::File::create(self.0.join("cgroup.procs")).unwrap();
        // SAFETY: a write is async-signal-safe. The number 0 stands for the writer.
        unsafe { child.command.pre_exec(move || (&members).write_all(b"0")) };
        child
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}
