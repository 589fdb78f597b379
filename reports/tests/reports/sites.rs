//! Which frame answers for an allocation, in each way that a program may be built.

use heapsift_profile::Metric;
use heapsift_reports::{Row, Stacks, call_tree, describe_site};

use crate::builder::{MIB, node, run, site};

#[track_caller]
pub(crate) fn assert_site(path: &[&str], expected: &str) {
    let mut profile = run();
    let node = node(&mut profile, path);
    assert_eq!(describe_site(&profile, node), expected);
}

const MAIN: &str = "indexer::main @ /indexer/src/main.rs:3";
pub(crate) const PUSH: &str = "alloc::vec::Vec<T,A>::push @ STD/alloc/src/vec/mod.rs:1";

#[test]
fn the_innermost_user_frame_answers_with_the_call_it_made() {
    let grow = "alloc::raw_vec::RawVec<T,A>::grow_one @ STD/alloc/src/raw_vec/mod.rs:1";
    let shim = "__rustc::__rust_alloc @ /indexer/src/main.rs:1";
    assert_site(
        &[
            MAIN,
            "indexer::load::{{closure}} @ /indexer/src/load.rs:8",
            PUSH,
            grow,
            shim,
        ],
        "indexer::load  src/load.rs:8  Vec::push",
    );
}

#[test]
fn dependencies_are_known_wherever_cargo_keeps_them() {
    for file in [
        "DEPS/lex-1.0.0-rc.1/src/lib.rs",
        "/cargo/git/checkouts/lex-0123abcd/9f3c/src/lib.rs",
        "/indexer/vendor/lex/src/lib.rs",
        r"C:\cargo\registry\src\index-19f0\lex-0.1.0\src\lib.rs",
    ] {
        assert_site(
            &[MAIN, &format!("scan<u8> @ {file}:5"), PUSH],
            "indexer::main  src/main.rs:3  lex::scan",
        );
    }
    let generated =
        "lex::tables::scan @ /indexer/target/release/build/lex-0123456789abcdef/out/tables.rs:5";
    assert_site(
        &[MAIN, generated, PUSH],
        "indexer::main  src/main.rs:3  lex::scan",
    );
}

#[test]
fn the_workspace_is_the_users() {
    assert_site(
        &[
            "indexer::main @ /ws/cli/src/main.rs:3",
            "store::put @ /ws/store/src/vendor/acme/put.rs:7",
            PUSH,
        ],
        "store::put  store/src/vendor/acme/put.rs:7  Vec::push",
    );
}

#[test]
fn an_installed_program_owns_its_package_in_the_registry() {
    assert_site(
        &[
            "rg::main @ DEPS/ripgrep-14.1.0/src/main.rs:3",
            "walk @ DEPS/ripgrep-14.1.0/src/walk.rs:9",
            "<rg::Args as ignore::Source>::open @ DEPS/ignore-0.4.0/src/lib.rs:5",
        ],
        "walk  src/walk.rs:9  Source::open",
    );
}

#[test]
fn derived_code_and_the_profilers_wrappers_are_passed_over() {
    let clone = "<indexer::Key as core::clone::Clone>::clone @ /indexer/src/key.rs:1";
    assert_site(
        &[MAIN, clone, PUSH],
        "indexer::main  src/main.rs:3  Key::clone",
    );
    for wrapper in [
        "heapsift::measure::measure @ /hs/src/measure.rs:9",
        "measure<()> @ /heapsift/src/measure.rs:9",
        "poll @ DEPS/heapsift-0.1.0/src/phase.rs:9",
    ] {
        assert_site(
            &[MAIN, wrapper, PUSH],
            "indexer::main  src/main.rs:3  Vec::push",
        );
    }
}

#[test]
fn without_a_user_frame_a_dependency_answers_then_the_runtime() {
    let worker = "tokio::runtime::worker::run @ DEPS/tokio-1.47.0/src/runtime/worker.rs:4";
    let read = "hyper::read @ DEPS/hyper-1.0.0/src/io.rs:5";
    assert_site(
        &["start_thread", read, worker, PUSH],
        "hyper::read  hyper-1.0.0/src/io.rs:5  tokio::run",
    );
    for start in ["start_thread", "RtlUserThreadStart", "BaseThreadInitThunk"] {
        assert_site(
            &[start, worker, PUSH],
            "tokio::runtime::worker::run  tokio-1.47.0/src/runtime/worker.rs:4  Vec::push",
        );
    }
}

#[test]
fn a_traits_default_method_goes_by_the_trait_in_both_manglings() {
    for method in [
        "syn::visit::Visit::visit_file",
        "<indexer::Index as syn::visit::Visit>::visit_file",
    ] {
        let method = format!("{method} @ DEPS/syn-2.0.0/src/gen/visit.rs:9");
        assert_site(
            &[MAIN, &method, PUSH],
            "indexer::main  src/main.rs:3  Visit::visit_file",
        );
    }
}

#[test]
fn without_paths_the_crate_decides() {
    let format = "alloc::fmt::format::format_inner @ STD/alloc/src/fmt.rs:1";
    assert_site(
        &[
            "main",
            "app::main",
            "<app::Key as core::fmt::Display>::fmt",
            format,
        ],
        "app::Key::fmt  format!",
    );
    assert_site(
        &[
            "start_thread",
            "indexer_core::work",
            "lex::scan::<indexer::Token>",
        ],
        "indexer_core::work  lex::scan",
    );
    assert_site(
        &[
            "indexer::main",
            "<alloc::vec::Vec<indexer::Key> as core::clone::Clone>::clone",
        ],
        "indexer::main  Vec::clone",
    );
}

#[test]
fn under_line_tables_files_stand_in_for_paths() {
    let (map, push) = (
        "map<u8> @ STD/core/src/option.rs:1",
        "push<u8, Global> @ STD/alloc/src/vec/mod.rs:1",
    );
    assert_site(
        &[MAIN, map, "{closure#0} @ /indexer/src/main.rs:4", push],
        "indexer::main  src/main.rs:4  Vec::push",
    );
    assert_site(
        &[MAIN, map, "{closure#0} @ /indexer/src/main.rs:90", push],
        "{closure}  src/main.rs:90  Vec::push",
    );
}

#[test]
fn a_row_is_a_line_whatever_its_paths_and_names() {
    let mut profile = run();
    for path in [
        &[MAIN, "new @ /indexer/src/a.rs:5"][..],
        &["indexer::a::A::new @ /indexer/src/a.rs:5", PUSH],
        &[MAIN, "new @ /indexer/src/b.rs:5"],
    ] {
        let node = node(&mut profile, path);
        profile.heaps.rust_mut().push(site(node, MIB, 64, 1));
    }
    let stacks = Stacks::new(&profile);
    let rows: Vec<_> = Row::group(&stacks, &profile.heaps[0])
        .iter()
        .map(|row| {
            (
                &*stacks.function(row.home).name,
                row.figures.bytes(Metric::Allocated).bytes,
            )
        })
        .collect();
    assert_eq!(rows, [("indexer::a::A::new", 2 * MIB), ("new", MIB)]);
    let tree = call_tree(&profile);
    assert_eq!(tree.total(), 3 * MIB);
    assert_eq!(
        tree.find(["indexer::main", "new (src/b.rs)"])
            .unwrap()
            .self_weight(),
        MIB
    );
}

#[test]
fn functions_that_one_line_of_a_macro_makes_have_a_row_each() {
    let mut profile = run();
    for (function, mib) in [
        ("small", 1),
        ("indexer::large", 90),
        ("large", 5),
        ("indexer::A::new", 2),
        ("indexer::B::new", 3),
        ("{closure#0}", 7),
    ] {
        let node = node(
            &mut profile,
            &[&format!("{function} @ /indexer/src/a.rs:5")],
        );
        profile.heaps.rust_mut().push(site(node, mib * MIB, 64, 1));
    }
    for function in ["{closure#0}", "load", "indexer::load"] {
        let node = node(
            &mut profile,
            &[&format!("{function} @ /indexer/src/a.rs:9")],
        );
        profile.heaps.rust_mut().push(site(node, 10 * MIB, 64, 1));
    }
    let stacks = Stacks::new(&profile);
    let rows = Row::group(&stacks, &profile.heaps[0]);
    let describe = |row: &Row<'_>| {
        format!(
            "{} {}",
            stacks.function(row.home).name,
            row.figures.bytes(Metric::Allocated).bytes / MIB
        )
    };
    assert_eq!(
        Vec::from_iter(rows.iter().map(describe)),
        [
            "small 1",
            "indexer::large 95",
            "indexer::A::new 2",
            "indexer::B::new 3",
            "{closure} 7",
            "indexer::load 30"
        ]
    );
}

#[test]
fn the_cpp_library_is_passed_over_demangled_or_not() {
    let grow = "shapes::Mesh::grow @ /indexer/native/mesh.cc:9";
    for library in [
        "std::vector<int, std::allocator<int> >::push_back",
        "_ZNSt6vectorIiSaIiEE9push_backEOi",
        "__gnu_cxx::new_allocator<int>::allocate",
        "allocate @ /usr/include/c++/12/bits/new_allocator.h:137",
        "operator new",
    ] {
        let mut profile = run();
        let node = node(&mut profile, &["start_thread", grow, library]);
        let stacks = Stacks::new(&profile);
        assert_eq!(
            stacks.function(stacks.home(node)).name,
            "shapes::Mesh::grow"
        );
        assert!(!stacks.function(node).origin.is_shown(), "{library}");
    }
}

#[test]
fn an_iterator_adapter_gives_way_to_the_iterator_behind_it() {
    let adapter = "alloc::boxed::Box<I,A>::next @ STD/alloc/src/boxed/iter.rs:1";
    let walk = "lex::Tokens::next @ DEPS/lex-1.0.0/src/lib.rs:5";
    assert_site(
        &[MAIN, adapter, walk, PUSH],
        "indexer::main  src/main.rs:3  Tokens::next",
    );
}
