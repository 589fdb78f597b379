//! A line counter that ends by itself. It runs on rayon, and its build script writes a part of it.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use crate::program::{Allocator, Build, Claim, Line, Plant, Program, Scenario};

/// In the closure that rayon calls for each file.
const PLANTED: Line = ("src/utils/fs.rs", 94);
/// It keeps a report of each file until the end.
const REPORTS: Line = ("src/language/mod.rs", 58);
/// To add the languages up, it copies all those reports.
const TOTAL: Line = ("src/language/languages.rs", 111);
/// It reads each file into a new, empty `Vec`.
const READ_FILE: Line = ("src/language/language_type.rs", 48);

pub(super) const PROGRAM: Program = Program {
    package: "tokei",
    version: "15.0.0",
    binary: "tokei",
    main_file: "src/main.rs",
    features: &["cli"],
    allocator: Allocator::Glibc,
    build: Build::Usual,
    plant: Plant {
        line: PLANTED,
        statement: "std::mem::forget(std::hint::black_box(vec![1u8; 3000]));",
    },
    set_up,
    fixed_port: None,
    scenarios: &[
        Scenario {
            name: "stock",
            is_planted: false,
            load: None,
            answers: &[
                Claim::GrowsOnly(&[REPORTS]).named("only_its_results_grow"),
                Claim::Listed("At the peak", TOTAL).named("its_copy_for_the_total"),
                Claim::Listed("Churn", READ_FILE).named("its_buffer_for_each_file"),
            ],
        },
        Scenario {
            name: "planted",
            is_planted: true,
            load: None,
            answers: &[
                Claim::PlantIsFirst.named("the_leak_is_first"),
                Claim::HeldBy(PLANTED, "nothing").named("its_holder"),
            ],
        },
    ],
};

/// 200 files, each of which is counted 50 times.
fn set_up(folder: &Path, _: SocketAddr) -> Vec<String> {
    fs::create_dir(folder.join("code")).unwrap();
    let source =
        "// Adds one.\nint next(int n) {\n    return n + 1; /* \"so\" */\n}\n\n".repeat(200);
    for number in 0..200 {
        let extension = ["c", "java", "rs", "go"][number % 4];
        fs::write(folder.join(format!("code/{number}.{extension}")), &source).unwrap();
    }
    [vec!["--no-ignore".into()], vec!["code".into(); 50]].concat()
}
