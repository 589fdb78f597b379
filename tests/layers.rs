//! Imports go one way: between members, between a crate's top-level modules, and between files.

#[path = "layers/circles.rs"]
mod circles;
#[path = "layers/members.rs"]
mod members;
#[path = "layers/modules.rs"]
mod modules;
#[path = "layers/order.rs"]
mod order;
#[path = "layers/paths.rs"]
mod paths;
#[path = "layers/resolve.rs"]
mod resolve;

use std::path::Path;

use modules::Crate;

/// The members that each member may depend on, by folder. A member that is not listed may depend on
/// none. The root package, whose folder is empty, may depend on all.
const MAY_USE: &[(&str, &[&str])] = &[
    ("allocator", &["sampler"]),
    ("examples/index", &[""]),
    ("inspect", &["profile"]),
    ("reports", &["profile"]),
    ("symbols", &["profile"]),
];

/// For a crate's root file, its top-level modules in layers. A module may use only later layers.
const LAYERS: &[(&str, &[&[&str]])] = &[
    (
        "allocator/src/lib.rs",
        &[
            &["hooks"],
            &["recorder"],
            &["tables", "unwind"],
            &["memory"],
            &["sys"],
        ],
    ),
    (
        "src/lib.rs",
        &[
            &["api"],
            &["service"],
            &["output"],
            &["capture"],
            &["settings"],
            &["os"],
        ],
    ),
    (
        "inspect/src/lib.rs",
        &[
            &["torn_read_tests"],
            &["glibc_tests", "holders", "resident"],
            &["fake_slabs"],
            &["fake"],
            &["ground"],
            &["address_space"],
            &["layout"],
            &["linux", "pages"],
            &["cgroup"],
            &["status"],
            &["clock", "process", "profiler"],
            &["lines", "ranges"],
            &["collections"],
        ],
    ),
    (
        "reports/src/lib.rs",
        &[
            &["render"],
            &["compare"],
            &["findings"],
            &["stacks", "timeline"],
            &["standalone"],
            &["base"],
        ],
    ),
    (
        "symbols/src/lib.rs",
        &[
            &["symbolizer"],
            &["cache", "in_process", "resolve"],
            &["dwarf"],
            &["split", "type_arguments"],
            &["search", "splice"],
            &["sections", "symbol_table", "table"],
            &["demangle", "elf", "partial_units"],
            &["mapped"],
        ],
    ),
];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn circles_in_workspace(folder: &Path) -> Vec<String> {
    let members = members::of_workspace(folder);
    let roots = members.iter().flat_map(|member| &member.crate_roots);
    roots
        .flat_map(|root| circles::find(&Crate::read(root), repository()))
        .collect()
}

#[test]
fn members_depend_only_on_what_they_may() {
    let members = members::of_workspace(repository());
    assert_none(members::forbidden_dependencies(&members, MAY_USE));
}

#[test]
fn top_level_modules_use_only_later_layers() {
    assert_none(
        LAYERS.iter().flat_map(|(root, layers)| {
            order::faults(&Crate::read(&repository().join(root)), layers)
        }),
    );
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_none(circles_in_workspace(repository()));
}

#[test]
fn no_files_of_the_peers_benchmark_import_each_other_in_a_circle() {
    assert_none(circles_in_workspace(&repository().join("benches/peers")));
}
