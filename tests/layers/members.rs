//! A workspace's members, as Cargo reads them from the manifests.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

pub(crate) struct Member {
    /// Relative to the workspace, so it is empty for the root package.
    folder: PathBuf,
    /// The folders of the members that it depends on. Dev-dependencies are left out.
    uses: Vec<PathBuf>,
    /// The root files of its library and its binaries.
    pub(crate) crate_roots: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Dependency {
    kind: Option<String>,
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

pub(crate) fn of_workspace(folder: &Path) -> Vec<Member> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(folder)
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let metadata: Metadata = serde_json::from_slice(&output.stdout).unwrap();
    let relative = |path: &Path| Some(path.strip_prefix(&metadata.workspace_root).ok()?.to_owned());
    let member = |package: &Package| Member {
        folder: relative(package.manifest_path.parent().unwrap()).unwrap(),
        uses: (package.dependencies.iter())
            .filter(|dependency| dependency.kind.as_deref() != Some("dev"))
            .filter_map(|dependency| relative(dependency.path.as_ref()?))
            .collect(),
        crate_roots: (package.targets.iter())
            .filter(|target| !["test", "bench", "example"].contains(&&*target.kind[0]))
            .map(|target| target.src_path.clone())
            .collect(),
    };
    metadata.packages.iter().map(member).collect()
}

/// One line for each dependency that `may_use` doesn't allow.
pub(crate) fn forbidden_dependencies(
    members: &[Member],
    may_use: &[(&str, &[&str])],
) -> Vec<String> {
    let mut faults = Vec::new();
    for Member { folder, uses, .. } in members.iter().filter(|it| it.folder != Path::new("")) {
        let rule = may_use.iter().find(|(name, _)| folder == Path::new(name));
        let allowed = rule.map_or(&[][..], |(_, allowed)| allowed);
        for used in uses {
            if !allowed.iter().any(|name| used == Path::new(name)) {
                faults.push(format!("{folder:?} may not depend on {used:?}"));
            }
        }
    }
    faults
}

#[test]
fn members_and_their_dependencies_come_from_the_manifests() {
    let package = |name, rest| format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}");
    let root = "[workspace]\nmembers = ['a', 'b', 'c']\n[dependencies]\na.path = 'a'";
    let a = "[dependencies]\nb.path = '../b'\nc = { path = '../c', optional = true }";
    let b = "[target.'cfg(windows)'.dependencies]\nc.path = '../c'";
    let c = "[dev-dependencies]\na.path = '../a'";
    let folder = crate::modules::folder_with(&[
        ("Cargo.toml", &package("root", root)),
        ("a/Cargo.toml", &package("a", a)),
        ("b/Cargo.toml", &package("b", b)),
        ("c/Cargo.toml", &package("c", c)),
        ("src/lib.rs", ""),
        ("src/bin/tool/main.rs", ""),
        ("tests/ignored.rs", ""),
        ("a/src/lib.rs", ""),
        ("b/src/lib.rs", ""),
        ("c/src/lib.rs", ""),
    ]);
    let members = of_workspace(folder.path());
    assert_eq!(members.iter().flat_map(|it| &it.crate_roots).count(), 5);
    let mut faults = forbidden_dependencies(&members, &[("a", &["b"])]);
    faults.sort();
    let expected = [
        r#""a" may not depend on "c""#,
        r#""b" may not depend on "c""#,
    ];
    assert_eq!(faults, expected);
}
