//! The memory limits of this process's control group and of its ancestors, in cgroup v2 or v1.

use std::fs;
use std::path::{Path, PathBuf};

/// What one version calls its files.
struct Names {
    limit: &'static str,
    usage: &'static str,
    /// The key in `memory.stat` for page cache that the kernel would drop before it kills.
    reclaimable: &'static str,
}

const V2: Names = Names {
    limit: "memory.max",
    usage: "memory.current",
    reclaimable: "inactive_file",
};
const V1: Names = Names {
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: "total_inactive_file",
};

/// Version 1 spells "no limit" as a number near 2⁶³.
const NO_LIMIT: u64 = 1 << 62;

pub(super) struct Groups {
    names: Names,
    /// Ours, then each ancestor that is visible from here.
    folders: Vec<PathBuf>,
}

fn read(path: PathBuf) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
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

impl Groups {
    /// `root` is where `/proc` and `/sys` are.
    pub(super) fn find(root: &Path) -> Self {
        let memberships = read(root.join("proc/self/cgroup"));
        let membership = |wanted: fn(&str) -> bool| {
            let mut lines = memberships
                .lines()
                .filter_map(|line| line.split_once(':')?.1.split_once(':'));
            lines
                .find(|(controllers, _)| wanted(controllers))
                .map(|(_, group)| Path::new(group))
        };
        // Where both versions are mounted, the controller belongs to the one that lists it.
        let v1_group = membership(lists_memory);
        let group = v1_group.or_else(|| membership(str::is_empty));
        let folders = read(root.join("proc/self/mountinfo"))
            .lines()
            .rev()
            .find_map(|line| {
                let (mount, system) = line.split_once(" - ")?;
                let is_ours = match system.split(' ').collect::<Vec<_>>()[..] {
                    ["cgroup", _, options] => v1_group.is_some() && lists_memory(options),
                    ["cgroup2", ..] => v1_group.is_none(),
                    _ => false,
                };
                let mut fields = mount.split(' ').skip(3).map(unescaped);
                let (mounted_group, top) = (fields.next().filter(|_| is_ours)?, fields.next()?);
                let below = group?.strip_prefix(mounted_group).ok()?;
                let top = root.join(top.trim_start_matches('/'));
                Some(below.ancestors().map(|group| top.join(group)).collect())
            });
        Self {
            names: if v1_group.is_some() { V1 } else { V2 },
            folders: folders.unwrap_or_default(),
        }
    }

    /// The working set and the limit of the group that is nearest its limit. An ancestor's
    /// includes its other children's, which is what it would be killed for.
    pub(super) fn fullest(&self) -> Option<(u64, u64)> {
        let figures = |folder: &PathBuf| {
            let number = |name| read(folder.join(name)).trim().parse::<u64>().ok();
            let limit = number(self.names.limit).filter(|limit| (1..NO_LIMIT).contains(limit))?;
            let statistics = read(folder.join("memory.stat"));
            let mut pairs = statistics.lines().filter_map(|line| line.split_once(' '));
            let reclaimable = pairs
                .find(|(key, _)| *key == self.names.reclaimable)
                .and_then(|(_, bytes)| bytes.parse().ok());
            Some((
                number(self.names.usage)?.saturating_sub(reclaimable.unwrap_or(0)),
                limit,
            ))
        };
        let share = |&(used, limit): &(u64, u64)| used as f64 / limit as f64;
        self.folders
            .iter()
            .filter_map(figures)
            .max_by(|a, b| share(a).total_cmp(&share(b)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fullest(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<(u64, u64)> {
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
        Groups::find(root.path()).fullest()
    }

    const MOUNT_V2: &str = "30 23 0:26 / /c\\040g rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";

    #[test]
    fn version_2_goes_by_the_fullest_ancestor() {
        let files = [
            ("c g/pod/app/task/memory.max", "max"),
            ("c g/pod/app/task/memory.current", "10"),
            ("c g/pod/app/memory.max", "100"),
            ("c g/pod/app/memory.current", "10"),
            ("c g/pod/memory.max", "1000"),
            ("c g/pod/memory.current", "900"),
            ("c g/pod/memory.stat", "active_file 5\ninactive_file 300"),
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
        let mounts =
            format!("31 23 0:27 /docker/a:b /mem rw - cgroup cgroup rw,memory\n{MOUNT_V2}");
        let mut files = [
            ("mem/memory.limit_in_bytes", "500"),
            ("mem/memory.usage_in_bytes", "400"),
            ("mem/memory.stat", "inactive_file 1\ntotal_inactive_file 50"),
        ];
        assert_eq!(fullest(groups, &mounts, &files), Some((350, 500)));
        files[0].1 = "9223372036854771712";
        assert_eq!(fullest(groups, &mounts, &files), None);
    }
}
