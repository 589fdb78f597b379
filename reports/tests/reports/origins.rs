//! Whose code a frame is, where a macro or a build script wrote it, or Cargo fetched the program.

use heapsift_profile::Profile;
use heapsift_reports::{Origin, Stacks, describe_site};

use crate::builder::{node, run};
use crate::sites::{PUSH, assert_site};

const MAIN: &str = "indexer::main::{{closure}} @ /indexer/src/main.rs:10";
const POLL: &str = "<core::future::poll_fn::PollFn<F> as core::future::future::Future>::poll @ STD/core/src/future/poll_fn.rs:151";
const SEND: &str =
    "tokio::sync::mpsc::Sender<T>::send @ DEPS/tokio-1.47.0/src/sync/mpsc/bounded.rs:9";
const SELECT: &str = "DEPS/tokio-1.47.0/src/macros/select.rs:700";

#[test]
fn a_dependencys_macro_leaves_the_row_on_the_line_that_called_it() {
    for closure in [
        "indexer::main::{{closure}}::{{closure}}",
        "indexer::main::{closure#0}::{closure#1}",
        "<indexer::Server>::run::{closure#0}::{closure#1}",
        "<indexer::Server as indexer::Job>::run::{{closure}}::{{closure}}",
    ] {
        assert_site(
            &[MAIN, POLL, &format!("{closure} @ {SELECT}"), SEND, PUSH],
            "indexer::main  src/main.rs:10  Sender::send",
        );
    }
    let lazy = "indexer::NAMES::__init @ STD/std/src/sys/thread_local/native/mod.rs:90";
    let with = "std::thread::local::LocalKey<T>::with @ STD/std/src/thread/local.rs:1";
    assert_site(
        &[MAIN, with, lazy, PUSH],
        "indexer::main  src/main.rs:10  Vec::push",
    );
}

#[test]
fn a_macro_in_a_library_of_the_workspace_does_the_same() {
    assert_site(
        &[
            "store::serve::{{closure}} @ /ws/store/src/lib.rs:4",
            &format!("store::serve::{{{{closure}}}}::{{{{closure}}}} @ {SELECT}"),
            SEND,
        ],
        "store::serve  src/lib.rs:4  Sender::send",
    );
}

#[test]
fn a_function_that_a_macro_wrote_answers_if_no_other_of_the_programs_does() {
    assert_site(
        &[
            "indexer::main @ DEPS/harness-1.0.0/src/macros.rs:3",
            "harness::run @ DEPS/harness-1.0.0/src/lib.rs:5",
            "store::put @ /ws/store/src/lib.rs:7",
            "harness::time @ DEPS/harness-1.0.0/src/lib.rs:9",
        ],
        "store::put  src/lib.rs:7  harness::time",
    );
    let mut profile = run();
    node(&mut profile, &[MAIN]);
    let task = "indexer::main::{{closure}}::{{closure}} @ DEPS/jobs-1.0.0/src/macros.rs:3";
    let node = node(&mut profile, &[task, SEND]);
    assert_eq!(
        describe_site(&profile, node),
        "indexer::main  jobs-1.0.0/src/macros.rs:3  Sender::send"
    );
}

#[test]
fn one_dependencys_macro_in_another_gives_no_name_to_either() {
    let event = "hyper::read::{{closure}} @ DEPS/tracing-0.1.41/src/macros.rs:890";
    assert_site(
        &["hyper::read @ DEPS/hyper-1.0.0/src/io.rs:5", event, PUSH],
        "hyper::read  hyper-1.0.0/src/io.rs:5  Vec::push",
    );
}

fn origins(profile: &Profile, nodes: &[u32]) -> Vec<Origin> {
    let stacks = Stacks::new(profile);
    Vec::from_iter(nodes.iter().map(|&node| stacks.function(node).origin))
}

#[test]
fn no_single_frame_changes_whose_the_others_are() {
    for folder in [
        "/indexer",
        "DEPS/indexer-cli-2.0.0",
        "/c/git/checkouts/indexer-0123456789abcdef/9f3c5a1",
    ] {
        let mut profile = run();
        let nodes = [
            &format!("indexer::main @ {folder}/src/main.rs:3"),
            &format!("store::put @ {folder}/src/store.rs:7"),
            &format!("store::get @ {folder}/src/store.rs:17"),
            SEND,
            "lex::scan @ DEPS/lex-1.0.0/src/lib.rs:5",
            "lex::peek @ DEPS/lex-1.0.0/src/lib.rs:15",
        ]
        .map(|frame| node(&mut profile, &[frame]));
        let expected = [[Origin::User; 3], [Origin::Dependency; 3]].concat();
        for stray in [
            format!("indexer::main::{{{{closure}}}} @ {SELECT}"),
            "indexer::made_by_a_macro @ DEPS/lex-1.0.0/src/macros.rs:1".into(),
            "indexer::main @ DEPS/lex-1.0.0/src/macros.rs:1".into(),
            "lex::main @ DEPS/lex-1.0.0/src/lib.rs:1".into(),
            // Two functions with equal code share one name.
            format!("lex::merged @ {folder}/src/store.rs:30"),
            "other::helper @ /elsewhere/src/lib.rs:1".into(),
        ] {
            let mut profile = profile.clone();
            node(&mut profile, &[&stray]);
            for executable in ["indexer", "tokio", "lex", ""] {
                profile.run.program = executable.into();
                let found = origins(&profile, &nodes);
                assert_eq!(found, expected, "{executable} in {folder} with {stray}");
            }
        }
    }
}

#[test]
fn without_paths_the_executables_name_counts_only_if_there_is_no_main() {
    let mut profile = run();
    profile.run.program = "lex".into();
    let nodes = ["app::work", "lex::scan"].map(|frame| node(&mut profile, &[frame]));
    assert_eq!(
        origins(&profile, &nodes),
        [Origin::Dependency, Origin::User]
    );
    node(&mut profile, &["app::main"]);
    assert_eq!(
        origins(&profile, &nodes),
        [Origin::User, Origin::Dependency]
    );
}

#[test]
fn generated_code_is_its_packages_wherever_cargo_puts_it() {
    for unit in ["-0123456789abcdef", "/0123456789abcdef"] {
        let generated = |function: &str, package: &str| {
            format!("{function} @ /indexer/target/release/build/{package}{unit}/out/a/tables.rs:5")
        };
        for function in ["lex_core::tables::scan", "scan"] {
            assert_site(
                &[MAIN, &generated(function, "lex-core"), PUSH],
                "indexer::main  src/main.rs:10  lex_core::scan",
            );
        }
        let own = generated("indexer::api::decode", "indexer");
        assert_site(
            &[MAIN, &own, PUSH],
            "indexer::main  src/main.rs:10  indexer::decode",
        );
        assert_site(
            &["hyper::read @ DEPS/hyper-1.0.0/src/io.rs:5", &own, SEND],
            "indexer::api::decode  indexer/OUT_DIR/a/tables.rs:5  Sender::send",
        );
    }
    assert_site(
        &["app::main @ /build/app-2/out/src/main.rs:3", PUSH],
        "app::main  src/main.rs:3  Vec::push",
    );
}

#[test]
fn derived_code_answers_where_only_a_framework_calls_it() {
    assert_site(
        &[
            "axum::json::from_request @ DEPS/axum-0.8.0/src/json.rs:5",
            "indexer::_::<impl serde::de::Deserialize for indexer::Query>::deserialize @ /indexer/src/api.rs:12",
            "serde_json::de::parse_string @ DEPS/serde_json-1.0.140/src/de.rs:15",
        ],
        "indexer::Query::deserialize  src/api.rs:12  serde_json::parse_string",
    );
}

#[test]
fn a_container_is_known_wherever_the_standard_library_keeps_it() {
    for (function, file, inner) in [
        ("alloc::sync::Arc<T>::new", "sync.rs", "sync::ArcInner"),
        ("new", "sync.rs", "sync::ArcInner"),
        (
            "alloc::rcs::arc::Arc<T>::new",
            "rcs/arc.rs",
            "rcs::arc::ArcInner",
        ),
        ("new", "rcs/arc.rs", "rcs::arc::ArcInner"),
        (
            "<alloc::shared::Arc<app::Key>>::new",
            "shared.rs",
            "shared::ArcInner",
        ),
    ] {
        let mut profile = run();
        let outer = format!("{function} @ STD/alloc/src/{file}:1");
        let node = node(
            &mut profile,
            &[MAIN, &outer, "new @ STD/alloc/src/boxed.rs:1"],
        );
        profile.frames[1].type_arguments = Some("app::Key".into());
        // Merged functions may give the inner frame another type's arguments.
        profile.frames[2].type_arguments = Some(format!("alloc::{inner}<app::Other>"));
        assert_eq!(
            describe_site(&profile, node),
            "indexer::main  src/main.rs:10  Arc::new"
        );
        let block_type = Stacks::new(&profile).block_type(node);
        assert_eq!(block_type.as_deref(), Some("Arc<Key>"), "{outer}");
    }
}
