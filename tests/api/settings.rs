//! The environment variables, and the outputs.

use std::{env, fs};

use heapsift::{Format, Profile};

use crate::block;
use crate::support::{Child, Saved, exit};

const HEADLINE: &str = "heapsift: api";

pub(crate) fn small_program() {
    block(1 << 20);
    println!("the program's own output");
    exit(3);
}

/// Names take most of a debug run's time.
fn unnamed(program: impl Fn()) -> Child {
    Child::new(program).env("HEAPSIFT_SYMBOLS", "off")
}

pub(crate) fn by_default_the_report_is_on_stderr_and_the_rest_is_the_programs() {
    let ended = Child::new(small_program).env("HEAPSIFT_OUT", "").finish();
    assert_eq!(
        (ended.status.code(), &*ended.stdout),
        (Some(3), "the program's own output\n")
    );
    assert!(
        ended.stderr.starts_with(HEADLINE) && ended.stderr.contains("api::block"),
        "{}",
        ended.stderr
    );
    assert!(!ended.stderr.contains('\x1b') && ended.files().is_empty());
}

pub(crate) fn show_interval() {
    print!("{} {}", heapsift::interval(), heapsift::is_enabled());
}

pub(crate) fn values_may_be_typed_in_many_ways() {
    for (value, meaning) in [
        ("", "auto true"),
        (" Auto ", "auto true"),
        ("4K\r", "4096 true"),
        ("\"512 KiB\"", "524288 true"),
        ("1.5 MB", "1500000 true"),
        ("OFF", "auto false"),
        ("0", "auto false"),
    ] {
        let child = Child::new(show_interval)
            .env("HEAPSIFT_OUT", " None ")
            .env("HEAPSIFT_SEED", " -7 ");
        let ended = child.env("HEAPSIFT_INTERVAL", value).run();
        assert_eq!((&*ended.stdout, &*ended.stderr), (meaning, ""), "{value:?}");
    }
}

pub(crate) fn a_bad_value_gives_one_line_and_the_default() {
    for (variable, value, accepted) in [
        ("HEAPSIFT_INTERVAL", "fast", "4k"),
        ("HEAPSIFT_INTERVAL", "1,5\nk", "auto"),
        ("HEAPSIFT_SEED", "1.5", "integer"),
        ("HEAPSIFT_OUT", "heap.csv", ".json"),
    ] {
        let ended = unnamed(show_interval)
            .env("HEAPSIFT_OUT", "")
            .env(variable, value)
            .run();
        let (line, report) = ended.stderr.split_once('\n').unwrap();
        assert!(
            line.starts_with(&format!("heapsift: {variable}={value:?}")) && line.contains(accepted),
            "{line}"
        );
        assert!(report.starts_with(HEADLINE), "{report}");
        assert_eq!(ended.stdout, "auto true");
    }
}

pub(crate) fn wander_off() {
    fs::create_dir("elsewhere").unwrap();
    env::set_current_dir("elsewhere").unwrap();
}

pub(crate) fn outputs_go_where_they_were_asked_for_at_start_up() {
    let child = unnamed(wander_off);
    let home = child.folder();
    let ended = child
        .env("HOME", home)
        .env("HEAPSIFT_OUT", "My Heap.TXT, %p.json,,~/home.json, STDERR")
        .run();
    let by_pid = format!("{}.json", ended.pid);
    assert_eq!(
        ended.files(),
        [&by_pid, "My Heap.TXT", "elsewhere", "home.json"]
    );
    assert_eq!(Saved::load(&ended.path(&by_pid)).run.pid, ended.pid);
    assert!(ended.stderr.starts_with(HEADLINE));
}

pub(crate) fn an_unwritable_file_gives_one_line_and_the_report() {
    let ended = unnamed(small_program)
        .env("HEAPSIFT_OUT", "absent/heap.txt,heap.json")
        .finish();
    let (line, report) = ended.stderr.split_once('\n').unwrap();
    assert!(
        line.starts_with("heapsift: ") && line.contains("heap.txt") && line.contains("os error"),
        "{line}"
    );
    assert!(report.starts_with(HEADLINE));
    assert_eq!(
        (ended.status.code(), ended.files()),
        (Some(3), vec!["heap.json".to_owned()])
    );
}

pub(crate) fn off_and_none_are_silent() {
    for (interval, out) in [("off", "stderr,heap.json"), ("", "none")] {
        let ended = Child::new(small_program)
            .env("HEAPSIFT_INTERVAL", interval)
            .env("HEAPSIFT_OUT", out)
            .finish();
        assert_eq!((&*ended.stderr, ended.files()), ("", vec![]));
    }
}

pub(crate) fn a_loaded_profile_gives_the_same_text() {
    let ended = Child::new(crate::phases::nested)
        .env("HEAPSIFT_OUT", "heap.json,heap.txt")
        .run();
    let mut text = Vec::new();
    Profile::load(ended.path("heap.json"))
        .unwrap()
        .write(Format::Text, &mut text)
        .unwrap();
    assert_eq!(
        String::from_utf8(text).unwrap(),
        fs::read_to_string(ended.path("heap.txt")).unwrap()
    );
}

pub(crate) fn write_to_own_buffer() {
    let before = heapsift::totals();
    let profile = heapsift::snapshot().unwrap();
    profile.clone().save("heap.json").unwrap();
    drop(Profile::load("heap.json").unwrap());
    assert_eq!(heapsift::totals(), before);

    let mut buffer = Vec::new();
    profile.write(Format::Json, &mut buffer).unwrap();
    assert_eq!(
        heapsift::totals().live_bytes,
        before.live_bytes + buffer.capacity() as u64
    );
    profile.write(Format::Json, &mut [0u8; 10][..]).unwrap_err();
    profile.save("heap.csv").unwrap_err();
    drop(buffer);
    drop(profile);
    assert_eq!(heapsift::totals().live_bytes, before.live_bytes);
}

pub(crate) fn profiles_stay_out_of_the_totals() {
    unnamed(write_to_own_buffer).dense().run();
}
