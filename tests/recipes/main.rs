//! The recipes for `cargo test` and criterion work as the manual prints them.

mod budgets;
#[allow(unused_macros, unused_imports, reason = "it has the ordinary harness")]
#[path = "../support/mod.rs"]
mod support;

#[test]
fn the_manual_has_the_code_that_is_run() {
    let manual = include_str!("../../docs/testing.md");
    for file in [
        include_str!("budgets.rs"),
        include_str!("../../benches/recipe.rs"),
    ] {
        let code = file.split_once("\n\n").unwrap().1;
        assert!(manual.contains(&format!("```rust\n{code}```")), "{code}");
    }
}

#[test]
fn a_test_binary_leaves_a_profile_under_its_own_name() {
    let executable = std::env::current_exe().unwrap();
    let mut child = support::Child::of_file(&executable).dense();
    child.command.arg("budgets::");
    let ended = child.env("HEAPSIFT_OUT", "%e.json").run();
    let name = format!("{}.json", executable.file_stem().unwrap().display());
    let rows = heapsift::Profile::load(ended.path(&name))
        .unwrap()
        .rows()
        .unwrap();
    let is_key = |row: &&heapsift::Row| row.function.ends_with("a_key_takes_one_allocation");
    assert_eq!(rows.iter().find(is_key).unwrap().allocated_bytes.value, 30);
}
