//! The options that narrow a report, on a real program's profiles.

use crate::cli::{assert_refused, command};
use crate::support::{Child, Saved};
use crate::{MIB, two_stages};

pub(crate) fn options_narrow_every_command() {
    let ran = Child::new(two_stages).dense().run();
    let allocated = |arguments: &str| {
        command(&ran, &format!("{arguments} -o out.json")).run();
        let saved = Saved::load(&ran.path("out.json"));
        ["warm_up", "leak"].map(|name| saved.under(name).allocated_bytes / MIB)
    };
    assert_eq!(
        allocated("report heap.json --focus ::(leak|warm_up)$"),
        [8, 3]
    );
    assert_eq!(
        allocated("merge heap.json early.json --focus warm"),
        [16, 0]
    );
    assert_eq!(
        allocated("report heap.json --since early.json --focus leak"),
        [0, 2]
    );
    assert_eq!(allocated("report early.json --focus leak"), [0, 1]);
    assert_refused(
        &ran,
        "report heap.json --since out.json",
        &["out.json is narrowed"],
    );

    let diff = "diff early.json heap.json --skip-frame leak --metric peak";
    let diff = command(&ran, diff).run().stdout;
    let first_list = diff
        .split("\n\n")
        .find(|it| it.contains("command::"))
        .unwrap();
    assert!(
        first_list.starts_with("At the peak") && first_list.contains("command::two_stages"),
        "{diff}"
    );
}

pub(crate) fn a_bad_option_says_what_is_wrong() {
    let ran = Child::new(two_stages).run();
    for (options, cause) in [
        ("--focus no_such_function", "matches no function or file"),
        ("--skip-frame leak(", "regular expression"),
        ("--focus=", "regular expression"),
        (&format!("--focus {}", "a".repeat(1001)), "1000 bytes"),
        ("--phase load", "the profile has none"),
        ("--label tenant=t1", "--label tenant=t1 matches no label"),
        ("--label tenant", "expected a key and a value"),
        ("--metric rss", "allocated, peak, live"),
    ] {
        assert_refused(&ran, &format!("report heap.json {options}"), &[cause]);
    }
    let gated = "diff early.json heap.json --focus leak --fail-over 5%";
    assert_refused(&ran, gated, &["--fail-over", "whole heap"]);
}
