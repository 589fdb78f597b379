//! The memory limits of this process's control group and of its ancestors, in cgroup v2 or v1.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// Version 1 spells "no limit" as a number near 2⁶³.
const NO_LIMIT: u64 = 1 << 62;
/// A longer line is read as several. Only the options of some other mount can be that long.
const MAX_LINE_BYTES: u64 = 16 << 10;

/// The control groups that can limit this process's memory.
#[derive(Debug)]
pub struct Cgroups {
    root: PathBuf,
    is_v1: bool,
    /// This process's group, then each ancestor that is visible from here.
    folders: Vec<PathBuf>,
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

/// A line at a time, since `mountinfo` can have megabytes and memory may be short.
fn lines(path: PathBuf) -> impl Iterator<Item = String> {
    let mut file = File::open(path).ok().map(BufReader::new);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let mut limited = file.as_mut()?.take(MAX_LINE_BYTES);
        (limited.read_until(b'\n', &mut line).ok()? > 0)
            .then(|| String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into())
    })
}

fn number(path: PathBuf) -> Option<u64> {
    lines(path).next()?.parse().ok()
}

fn limit(bytes: Option<u64>) -> u64 {
    bytes.filter(|&bytes| bytes < NO_LIMIT).unwrap_or(u64::MAX)
}

/// The numbers that follow these keys in `memory.stat` or `meminfo`.
fn fields<const N: usize>(path: PathBuf, keys: [&str; N]) -> [Option<u64>; N] {
    let mut values = [None; N];
    for line in lines(path) {
        let mut words = line.split_whitespace();
        let key = words.next();
        if let Some(index) = keys.iter().position(|&wanted| Some(wanted) == key) {
            values[index] = words.next().and_then(|value| value.parse().ok());
        }
    }
    values
}

fn left(limit: u64, used: u64) -> u64 {
    match limit {
        u64::MAX => limit,
        _ => limit.saturating_sub(used),
    }
}

fn lists_memory(list: &str) -> bool {
    list.split(',').any(|item| item == "memory")
}

/// `mountinfo` writes these four characters in octal.
fn unescaped(field: &str) -> String {
    field
        .replace("\\040", " ")
        .replace("\\011", "\t")
        .replace("\\012", "\n")
        .replace("\\134", "\\")
}

impl Cgroups {
    /// Looks them up in `/proc`. On a system without cgroups, the result has no limits.
    pub fn find() -> Self {
        Self::under(Path::new("/"))
    }

    /// `root` is where `/proc` and `/sys` are.
    fn under(root: &Path) -> Self {
        let membership = |wanted: fn(&str) -> bool| {
            lines(root.join("proc/self/cgroup")).find_map(|line| {
                let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
                wanted(controllers).then(|| PathBuf::from(group))
            })
        };
        // Where both versions are mounted, the controller belongs to the one that lists it.
        let v1_group = membership(lists_memory);
        let is_v1 = v1_group.is_some();
        let group = v1_group.or_else(|| membership(str::is_empty));
        let folders_of = |line: String| {
            let (mount, system) = line.split_once(" - ")?;
            let is_ours = match system.split(' ').collect::<Vec<_>>()[..] {
                ["cgroup", _, options] => is_v1 && lists_memory(options),
                ["cgroup2", ..] => !is_v1,
                _ => false,
            };
            let mut fields = is_ours.then_some(mount)?.split(' ').skip(3).map(unescaped);
            let (mounted_group, top) = (fields.next()?, fields.next()?);
            let below = group.as_ref()?.strip_prefix(mounted_group).ok()?;
            let top = root.join(top.trim_start_matches('/'));
            Some(below.ancestors().map(|group| top.join(group)).collect())
        };
        let mounts = lines(root.join("proc/self/mountinfo"));
        Self {
            root: root.to_owned(),
            is_v1,
            folders: mounts.filter_map(folders_of).last().unwrap_or_default(),
        }
    }

    /// `None` unless the group has a limit.
    fn usage(&self, folder: &Path) -> Option<GroupUsage> {
        let (file, statistics) = (|name| number(folder.join(name)), folder.join("memory.stat"));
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
        let usages = self.folders.iter().filter_map(|folder| self.usage(folder));
        usages
            .map(|usage| (usage.used, usage.high.min(usage.max)))
            .max_by(|a, b| share(a).total_cmp(&share(b)))
    }

    /// What the process can still take under all of the limits.
    pub fn headroom(&self) -> Headroom {
        let [mut before_stall, mut in_memory, mut in_swap, mut in_both] = [u64::MAX; 4];
        for folder in &self.folders {
            let left_of = |names: [&str; 2], cache: u64| {
                let [max, used] = names.map(|name| number(folder.join(name)));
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
        let [swap_free_kib] = fields(self.root.join("proc/meminfo"), ["SwapFree:"]);
        let in_swap = in_swap.min(swap_free_kib.unwrap_or(0).saturating_mul(1024));
        Headroom {
            before_stall,
            before_kill: in_memory.saturating_add(in_swap).min(in_both),
        }
    }
}

#[cfg(test)]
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
        of(&Cgroups::under(root.path()))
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
