//! The memory limits of this process's control group and of its ancestors, in cgroup v2 or v1.
//!
//! Nothing here allocates, since a report's allocator asks how much is left.

use std::iter;

use crate::lines::{ShortPath, fields, for_each_line};
use crate::status::left;

/// Version 1 spells "no limit" as a number near 2⁶³.
const NO_LIMIT: u64 = 1 << 62;
/// A longer line is cut. Only the options of some other mount can be that long.
const MAX_LINE_BYTES: usize = 2048;

/// The control groups that can limit this process's memory.
#[derive(Debug)]
pub struct Cgroups {
    /// The folder of this process's group.
    folder: Option<ShortPath>,
    /// How much of that is where `/proc` is, and how much is the topmost group that is visible.
    root_len: usize,
    top_len: usize,
    is_v1: bool,
}

/// The bytes that the groups can still take, or `u64::MAX` where nothing limits them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Headroom {
    /// Before the kernel throttles the program, or swaps it out.
    pub before_stall: u64,
    /// Before it kills a process.
    pub before_kill: u64,
}

/// One group's figures. An absent limit is `u64::MAX`.
struct GroupUsage {
    /// Without the caches that the kernel would drop before it kills.
    used: u64,
    cache: u64,
    high: u64,
    max: u64,
}

fn number(folder: &[u8], name: &str) -> Option<u64> {
    let mut value = None;
    for_each_line(
        &[folder, b"/", name.as_bytes()],
        &mut [0; 24],
        &mut |line| {
            value = value.or_else(|| str::from_utf8(line).ok()?.parse().ok());
        },
    );
    value
}

fn limit(bytes: Option<u64>) -> u64 {
    bytes.filter(|&bytes| bytes < NO_LIMIT).unwrap_or(u64::MAX)
}

fn lists_memory(list: &str) -> bool {
    list.split(',').any(|item| item == "memory")
}

/// `mountinfo` writes a space, a tab, a newline and a backslash in octal.
fn unescaped(field: &str) -> Option<ShortPath> {
    let mut parts = field.split('\\');
    let first = ShortPath::of(&[parts.next()?.as_bytes()])?;
    parts.try_fold(first, |path, part| {
        let (octal, rest) = part.split_at_checked(3)?;
        let byte = u8::from_str_radix(octal, 8).ok()?;
        ShortPath::of(&[path.as_bytes(), &[byte], rest.as_bytes()])
    })
}

fn without_end_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}

/// Visits the lines of a file under `root` that are text.
fn read_lines(root: &[u8], name: &str, visit: &mut dyn FnMut(&str) -> Option<()>) {
    for_each_line(
        &[root, name.as_bytes()],
        &mut [0; MAX_LINE_BYTES],
        &mut |line| {
            str::from_utf8(line).ok().and_then(&mut *visit);
        },
    );
}

impl Cgroups {
    /// Looks them up in `/proc`. On a system without cgroups, the result has no limits.
    pub fn find() -> Self {
        Self::under(b"")
    }

    /// `root` is where `/proc` and `/sys` are.
    fn under(root: &[u8]) -> Self {
        let (mut group, mut is_v1) = (None, false);
        read_lines(root, "/proc/self/cgroup", &mut |line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            // Where both versions are mounted, the controller belongs to the one that lists it.
            (!is_v1 && (controllers.is_empty() || lists_memory(controllers))).then_some(())?;
            (group, is_v1) = (ShortPath::of(&[path.as_bytes()]), !controllers.is_empty());
            None
        });
        let (mut folder, mut top_len) = (None, 0);
        read_lines(root, "/proc/self/mountinfo", &mut |line| {
            let (mount, system) = line.split_once(" - ")?;
            let mut system = system.split(' ');
            let is_ours = match system.next()? {
                "cgroup" => is_v1 && lists_memory(system.nth(1)?),
                kind => !is_v1 && kind == "cgroup2",
            };
            let mut fields = is_ours.then_some(mount)?.split(' ').skip(3).map(unescaped);
            let (mounted_group, top) = (fields.next()??, fields.next()??);
            let [group, mounted_group, top] =
                [group.as_ref()?, &mounted_group, &top].map(|it| without_end_slash(it.as_bytes()));
            let below = group.strip_prefix(mounted_group)?;
            (below.is_empty() || below.starts_with(b"/")).then_some(())?;
            (folder, top_len) = (ShortPath::of(&[root, top, below]), root.len() + top.len());
            None
        });
        Self {
            folder,
            root_len: root.len(),
            top_len,
            is_v1,
        }
    }

    /// This process's group, then each ancestor that is visible from here.
    fn folders(&self) -> impl Iterator<Item = &[u8]> {
        iter::successors(self.folder.as_ref().map(ShortPath::as_bytes), |&folder| {
            let slash = folder.iter().rposition(|&byte| byte == b'/')?;
            (slash >= self.top_len).then_some(&folder[..slash])
        })
    }

    /// `None` unless the group has a limit.
    fn usage(&self, folder: &[u8]) -> Option<GroupUsage> {
        let (file, statistics) = (|name| number(folder, name), &[folder, b"/memory.stat"]);
        let (usage, caches, high, max) = if self.is_v1 {
            let keys = [
                "total_inactive_file",
                "total_active_file",
                "hierarchical_memory_limit",
            ];
            // The hierarchical limit is the lowest of all ancestors', including those that a
            // container can't see.
            let [inactive, active, inherited] = fields(statistics, keys);
            let max = limit(file("memory.limit_in_bytes")).min(limit(inherited));
            let caches = [inactive, active, None];
            ("memory.usage_in_bytes", caches, u64::MAX, max)
        } else {
            let (high, max) = (limit(file("memory.high")), limit(file("memory.max")));
            (high.min(max) < u64::MAX).then_some(())?;
            let keys = ["inactive_file", "active_file", "slab_reclaimable"];
            ("memory.current", fields(statistics, keys), high, max)
        };
        (1..u64::MAX).contains(&high.min(max)).then_some(())?;
        let cache = caches.into_iter().flatten().fold(0, u64::saturating_add);
        Some(GroupUsage {
            used: file(usage)?.saturating_sub(cache),
            cache,
            high,
            max,
        })
    }

    /// The bytes in use and the limit of the group that is closest to its limit. Of a group's two
    /// limits, the lower counts. An ancestor's use includes its other children, as it does when the
    /// kernel decides to kill.
    pub fn fullest(&self) -> Option<(u64, u64)> {
        let share = |&(used, limit): &(u64, u64)| used as f64 / limit as f64;
        let usages = self.folders().filter_map(|folder| self.usage(folder));
        usages
            .map(|usage| (usage.used, usage.high.min(usage.max)))
            .max_by(|a, b| share(a).total_cmp(&share(b)))
    }

    /// What the process can still take under all of the limits.
    pub fn headroom(&self) -> Headroom {
        let [mut before_stall, mut in_memory, mut in_swap, mut in_both] = [u64::MAX; 4];
        for folder in self.folders() {
            let left_of = |names: [&str; 2], cache: u64| {
                let [max, used] = names.map(|name| number(folder, name));
                left(limit(max), used.unwrap_or(0).saturating_sub(cache))
            };
            if let Some(usage) = self.usage(folder) {
                before_stall = before_stall.min(left(usage.high.min(usage.max), usage.used));
                in_memory = in_memory.min(left(usage.max, usage.used));
                // Version 1 limits memory and swap together, and version 2 swap alone.
                let names = ["memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"];
                in_both = in_both.min(left_of(names, usage.cache));
            }
            in_swap = in_swap.min(left_of(["memory.swap.max", "memory.swap.current"], 0));
        }
        let root = self
            .folders()
            .next()
            .map_or(&[][..], |it| &it[..self.root_len]);
        let [swap_free_kib] = fields(&[root, b"/proc/meminfo"], ["SwapFree:"]);
        let in_swap = in_swap.min(swap_free_kib.unwrap_or(0).saturating_mul(1024));
        Headroom {
            before_stall,
            before_kill: in_memory.saturating_add(in_swap).min(in_both),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use super::*;

    fn ask<T>(groups: &str, mounts: &str, files: &[(&str, &str)], of: fn(&Cgroups) -> T) -> T {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("proc/self/cgroup", groups),
            ("proc/self/mountinfo", mounts),
        ]
        .iter()
        .chain(files)
        {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        of(&Cgroups::under(root.path().as_os_str().as_encoded_bytes()))
    }

    fn fullest(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<(u64, u64)> {
        ask(groups, mounts, files, Cgroups::fullest)
    }

    fn headroom(groups: &str, mounts: &str, files: &[(&str, &str)]) -> (u64, u64) {
        let headroom = ask(groups, mounts, files, Cgroups::headroom);
        (headroom.before_stall, headroom.before_kill)
    }

    const MOUNT_V2: &str = "30 23 0:26 / /c\\040g rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
    const MOUNT_V1: &str = "31 23 0:27 /docker/a:b /mem rw - cgroup cgroup rw,memory";

    #[test]
    fn version_2_goes_by_the_fullest_ancestor() {
        let files = [
            ("c g/pod/app/task/memory.max", "max"),
            ("c g/pod/app/task/memory.current", "10"),
            ("c g/pod/app/memory.max", "100"),
            ("c g/pod/app/memory.current", "10"),
            ("c g/pod/memory.max", "1000"),
            ("c g/pod/memory.current", "900"),
            ("c g/pod/memory.stat", "anon 600\ninactive_file 300"),
        ];
        assert_eq!(
            fullest("0::/pod/app/task", MOUNT_V2, &files),
            Some((600, 1000))
        );
        assert_eq!(fullest("0::/pod/app/task", MOUNT_V2, &files[..2]), None);
    }

    #[test]
    fn a_container_sees_its_group_at_the_top() {
        let files = [("c g/memory.max", "64"), ("c g/memory.current", "32")];
        assert_eq!(fullest("0::/", MOUNT_V2, &files), Some((32, 64)));
        assert_eq!(fullest("", "", &files), None);
    }

    #[test]
    fn version_1_wins_where_it_has_the_controller() {
        let groups = "5:cpu,cpuacct:/x\n4:memory:/docker/a:b\n0::/";
        let mounts = format!("{MOUNT_V1}\n{MOUNT_V2}");
        let mut files = [
            ("mem/memory.limit_in_bytes", "500"),
            ("mem/memory.usage_in_bytes", "400"),
            ("mem/memory.stat", "inactive_file 1\ntotal_inactive_file 50"),
        ];
        assert_eq!(fullest(groups, &mounts, &files), Some((350, 500)));
        files[0].1 = "9223372036854771712";
        assert_eq!(fullest(groups, &mounts, &files), None);
    }

    #[test]
    fn no_cache_counts_as_used() {
        let statistics = "shmem 7\nactive_file 600\ninactive_file 200\nslab_reclaimable 50";
        let files = [
            ("c g/memory.max", "1000"),
            ("c g/memory.current", "990"),
            ("c g/memory.stat", statistics),
        ];
        assert_eq!(fullest("0::/", MOUNT_V2, &files), Some((140, 1000)));
        assert_eq!(headroom("0::/", MOUNT_V2, &files), (860, 860));
    }

    #[test]
    fn the_throttle_limit_stalls_and_does_not_kill() {
        let files = [
            ("c g/memory.high", "800"),
            ("c g/memory.current", "700"),
            ("c g/memory.max", "1000"),
        ];
        assert_eq!(fullest("0::/", MOUNT_V2, &files), Some((700, 800)));
        assert_eq!(headroom("0::/", MOUNT_V2, &files), (100, 300));
        assert_eq!(headroom("0::/", MOUNT_V2, &files[..2]), (100, u64::MAX));
        assert_eq!(headroom("0::/", MOUNT_V2, &[]), (u64::MAX, u64::MAX));
    }

    #[test]
    fn version_1_reports_the_limit_of_a_hidden_ancestor() {
        let statistics = "hierarchical_memory_limit 500\ntotal_active_file 30";
        let files = [
            ("mem/memory.limit_in_bytes", "9223372036854771712"),
            ("mem/memory.usage_in_bytes", "400"),
            ("mem/memory.stat", statistics),
        ];
        let groups = "4:memory:/docker/a:b";
        assert_eq!(fullest(groups, MOUNT_V1, &files), Some((370, 500)));
    }

    #[test]
    fn swap_delays_the_kill_as_far_as_the_group_and_the_system_allow() {
        let files = [
            ("c g/memory.max", "1000"),
            ("c g/memory.current", "990"),
            ("proc/meminfo", "SwapTotal:  9 kB\nSwapFree:   2 kB"),
            ("c g/app/memory.swap.max", "500"),
            ("c g/app/memory.swap.current", "100"),
        ];
        let before_kill = |count| headroom("0::/app", MOUNT_V2, &files[..count]).1;
        assert_eq!([2, 3, 5].map(before_kill), [10, 2058, 410]);

        let files = [
            ("mem/memory.limit_in_bytes", "1000"),
            ("mem/memory.usage_in_bytes", "990"),
            ("mem/memory.memsw.limit_in_bytes", "2000"),
            ("mem/memory.memsw.usage_in_bytes", "1500"),
            files[2],
        ];
        assert_eq!(
            headroom("4:memory:/docker/a:b", MOUNT_V1, &files),
            (10, 500)
        );
    }
}
