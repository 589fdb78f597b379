//! A set-up that would do nothing says so.

use std::env;

use crate::settings::show_interval;
use crate::support::Child;

fn silent(program: impl Fn()) -> Child {
    Child::new(program).env("HEAPSIFT_OUT", "none")
}

pub(crate) fn an_unknown_variable_gets_the_nearest_name() {
    let stderr = |name: &str, value| silent(show_interval).env(name, value).run().stderr;
    assert_eq!(
        stderr("HEAPSIFT_INTREVAL", "1"),
        "heapsift: HEAPSIFT_INTREVAL is not a setting; the nearest is HEAPSIFT_INTERVAL\n"
    );
    assert_eq!(stderr("HEAPSIFT_INTREVAL", " "), "");
    assert_eq!(stderr("HEAPSIFTER_OUT", "1"), "");
    assert_eq!(stderr("heapsift_keep", "1").is_empty(), cfg!(windows));

    let odd = stderr(&format!("HEAPSIFT_\n\x1b[2J{}", "é".repeat(5000)), "1");
    assert!(odd.lines().count() == 1 && !odd.contains('\x1b'), "{odd}");
    assert!(odd.contains("the nearest is HEAPSIFT_"), "{odd}");
}

pub(crate) fn a_trigger_with_nowhere_to_write_says_so() {
    for (name, value) in [
        ("HEAPSIFT_EVERY", "1h"),
        ("HEAPSIFT_ON_GROWTH", "25%"),
        ("HEAPSIFT_ON_RSS_GROWTH", "25%"),
        ("HEAPSIFT_ON_LIMIT", "1TiB"),
        #[cfg(unix)]
        ("HEAPSIFT_ON_SIGNAL", "USR2"),
    ] {
        let stderr = silent(show_interval).env(name, value).run().stderr;
        let start = format!("heapsift: {name} has nowhere to write");
        assert!(
            stderr.starts_with(&start) && stderr.lines().count() == 1,
            "{stderr}"
        );
    }
    let child = Child::new(show_interval).env("HEAPSIFT_SYMBOLS", "off");
    assert_eq!(child.env("HEAPSIFT_EVERY", "1h").run().stderr, "");
}

pub(crate) fn count_inner_calls() {
    print!("{}", crate::ALLOC.inner().read()[0]);
}

pub(crate) fn settings_are_read_without_the_programs_allocator() {
    let busy = Child::new(count_inner_calls)
        .env("HEAPSIFT_OUT", "%e.json")
        .env("HEAPSIFT_SYMBOLS", "off")
        .env("HEAPSIFT_HOLDERS", "ask")
        .env("HEAPSIFT_KEPE", "3");
    assert_eq!(busy.run().stdout, silent(count_inner_calls).run().stdout);
}

pub(crate) fn a_file_can_be_named_after_the_executable() {
    let child = Child::new(show_interval).env("HEAPSIFT_SYMBOLS", "off");
    let ended = child.env("HEAPSIFT_OUT", "heap.%e.json").run();
    let executable = env::current_exe().unwrap();
    let name = executable.file_stem().unwrap().display();
    assert_eq!(ended.files(), [format!("heap.{name}.json")]);
}

pub(crate) fn choose_outputs() {
    let settings = heapsift::Settings::new().symbols(false);
    let settings = match &*env::var("CHOICE").unwrap() {
        "file" => settings.file("a.json"),
        "both" => settings.file("a.json").stderr(true),
        "neither" => settings.stderr(false),
        _ => settings,
    };
    settings.apply().unwrap();
}

pub(crate) fn the_programs_outputs_replace_the_default() {
    let reports = |choice| {
        let child = Child::new(choose_outputs).env("HEAPSIFT_OUT", "");
        let ended = child.env("CHOICE", choice).run();
        (
            ended.stderr.matches("heapsift: ").count(),
            ended.files().len(),
        )
    };
    assert_eq!(
        ["", "file", "both", "neither"].map(reports),
        [(1, 0), (0, 1), (1, 1), (0, 0)]
    );
}
