//! Whose code a frame is, in builds whose paths were remapped.

use crate::sites::{PUSH, assert_site};

#[test]
fn a_dependency_is_known_under_any_prefix() {
    for folder in [
        "/cargo/registry/0123456789abcdef/lex-1.0.0",
        "/cargo/registry/lex-1.0.0+build.5",
        "/cargo/git/0123456789abcdef/9f3c5a1",
        "/cargo/git/0123456789abcdef/9f3c5a1/crates/core",
        "/cargo/deps/lex-1.0.0",
        "/cargo/deps",
        "/cargo/path/lex-1.0.0",
        "registry/src/index-19f0/lex-1.0.0",
        "index-19f0/lex-1.0.0",
        "lex-1.0.0",
        "./lex-1.0.0-rc.1",
        "/indexer/lex-1.0.0",
        "tools-0123456789abcdef/9f3c5a1/lex",
        "vendor/lex",
        "external/rules_rust++crate+crates__lex-1.0.0",
    ] {
        // The second is inlined under line tables, and so has no crate in its name.
        let frames = ["lex::scan", "token"].map(|name| format!("{name} @ {folder}/src/lib.rs:5"));
        assert_site(
            &[
                "indexer::main @ /indexer/src/main.rs:3",
                &frames[0],
                &frames[1],
                PUSH,
            ],
            "indexer::main  src/main.rs:3  lex::scan",
        );
    }
}

#[test]
fn the_users_files_keep_their_folders_under_any_prefix() {
    for prefix in ["", "./", "/", "/src/", "indexer/", "/build/indexer-0.3.1/"] {
        let at = |function: &str, file: &str| format!("{function} @ {prefix}{file}");
        assert_site(
            &[&at("indexer::load::read", "src/load/read.rs:8"), PUSH],
            "indexer::load::read  src/load/read.rs:8  Vec::push",
        );
        for member in ["store", "crates/store", "registry", "library/store", "core"] {
            let main = at("indexer::main", "src/main.rs:3");
            let put = at("store::put", &format!("{member}/src/disk/a/put.rs:7"));
            assert_site(
                &[&main, &put, PUSH],
                &format!("store::put  {member}/src/disk/a/put.rs:7  Vec::push"),
            );
        }
    }
}

#[test]
fn a_folder_with_a_version_is_the_users_while_the_registry_can_be_seen() {
    assert_site(
        &[
            "tokio::runtime::worker::run @ DEPS/tokio-1.47.0/src/runtime/worker.rs:4",
            "store::put @ /build/store-1.2.3/src/lib.rs:7",
            "lex::scan @ DEPS/lex-1.0.0/src/lib.rs:5",
        ],
        "store::put  src/lib.rs:7  lex::scan",
    );
}

#[test]
fn the_standard_library_is_known_under_any_prefix() {
    for prefix in ["library/", "./library/", "/rust/library/", "/sysroot/", ""] {
        assert_site(
            &[
                "indexer::main @ /indexer/src/main.rs:3",
                &format!("push<u8> @ {prefix}alloc/src/vec/mod.rs:1"),
                &format!("alloc::raw_vec::finish_grow @ {prefix}alloc/src/raw_vec/mod.rs:1"),
            ],
            "indexer::main  src/main.rs:3  Vec::push",
        );
    }
}

#[test]
fn where_every_package_has_one_folder_the_crate_decides() {
    assert_site(
        &[
            "indexer::main @ ./src/main.rs:3",
            "indexer_core::load @ ./src/lib.rs:8",
            "lex::scan @ ./src/lib.rs:5",
            PUSH,
        ],
        "indexer_core::load  src/lib.rs:8  lex::scan",
    );
}

#[test]
fn packages_with_no_folder_in_common_keep_their_whole_paths() {
    assert_site(
        &[
            "indexer::main @ /indexer/src/main.rs:3",
            "store::put @ /opt/store/src/lib.rs:7",
            PUSH,
        ],
        "store::put  /opt/store/src/lib.rs:7  Vec::push",
    );
}
