//! The timer, growth and the limit.

use std::time::Duration;
use std::{fs, thread};

use crate::support::{Child, Ended, Saved};
use crate::{leak, numbered, wait_for, wait_until};

/// Long enough for a dump that shouldn't happen to happen. Cutting it short can't fail a test.
const A_WHILE: Duration = Duration::from_millis(300);

fn number_of(file: &str) -> Option<u64> {
    file.strip_suffix(".json")?.parse().ok()
}

fn dumps(ended: &Ended) -> Vec<(u64, Saved)> {
    let load = |file: &String| Some((number_of(file)?, Saved::load(&ended.path(file))));
    let mut dumps: Vec<_> = ended.files().iter().filter_map(load).collect();
    dumps.sort_by_key(|(number, _)| *number);
    dumps
}

pub(crate) fn leak_until_dump_12() {
    fs::write("0.json.other", "").unwrap();
    wait_until(|| {
        leak(1000);
        let mut files = fs::read_dir(".")
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        files.any(|file| number_of(file.to_str().unwrap()) >= Some(12))
    });
}

pub(crate) fn a_timer_numbers_its_dumps_and_keeps_the_newest() {
    let child = numbered(leak_until_dump_12)
        .dense()
        .env("HEAPSIFT_EVERY", "10 MS");
    let ended = child.env("HEAPSIFT_KEEP", "3").run();
    let [(oldest, first), (_, second), (newest, last)] = &dumps(&ended)[..] else {
        panic!("{:?}", ended.files());
    };
    assert!(*newest > 12 && newest - oldest == 2 && ended.files().len() == 4);
    assert_eq!(
        [first, second, last].map(|dump| dump.run.at_exit),
        [false, false, true]
    );
    // Nothing of the writer's is counted, either way.
    assert_eq!(
        Saved::sum(last.heaps.rust()).live_bytes,
        last.totals.live_bytes
    );
    assert_eq!(ended.stderr, "");
}

pub(crate) fn grow() {
    (0..7).for_each(|_| leak(1 << 20));
    thread::sleep(A_WHILE);
    leak(13 << 20);
    wait_for("1.json");
    leak(9 << 20);
    thread::sleep(A_WHILE);
    leak(2 << 20);
    wait_for("2.json");
}

pub(crate) fn growth_has_a_floor_and_then_goes_by_share() {
    let ended = numbered(grow).env("HEAPSIFT_ON_GROWTH", "50%").run();
    let mib: Vec<_> = dumps(&ended)
        .iter()
        .map(|(_, dump)| dump.totals.live_bytes >> 20)
        .collect();
    assert_eq!(mib, [20, 31, 31]);
}

pub(crate) fn lose_and_regain_the_folder() {
    wait_until(|| !fs::read("../stderr").unwrap().is_empty());
    thread::sleep(A_WHILE);
    fs::create_dir("dumps").unwrap();
    wait_for("dumps/1.json");
}

pub(crate) fn a_failing_disk_gives_one_line_and_is_tried_again() {
    let child = numbered(lose_and_regain_the_folder).env("HEAPSIFT_OUT", "dumps/%n.json");
    let ended = child
        .env("HEAPSIFT_EVERY", "5ms")
        .env("HEAPSIFT_KEEP", "100000")
        .run();
    assert!(
        ended.stderr.lines().count() == 1 && ended.stderr.contains("1.json"),
        "{}",
        ended.stderr
    );
}

pub(crate) fn leak_for_ever() {
    wait_until(|| {
        leak(100_000);
        false
    });
}

pub(crate) fn a_killed_program_leaves_only_whole_dumps() {
    for round in 0..10 {
        let child = numbered(leak_for_ever)
            .env("HEAPSIFT_EVERY", "1ms")
            .env("HEAPSIFT_KEEP", "2");
        let folder = child.folder();
        let ended = child.finish_after(|process| {
            wait_until(|| fs::read_dir(&folder).unwrap().count() >= 2);
            thread::sleep(Duration::from_micros(3137 * round));
            process.kill().unwrap();
        });
        assert!((1..=3).contains(&dumps(&ended).len()));
    }
}

pub(crate) fn bad_triggers_give_one_line_each() {
    let variables = [
        "EVERY",
        "ON_GROWTH",
        "ON_RSS_GROWTH",
        "ON_LIMIT",
        "ON_SIGNAL",
        "LISTEN",
        "KEEP",
        "SYMBOLS",
    ];
    let child = Child::of_file(std::env::current_exe().unwrap());
    let mut child = variables.iter().fold(child, |child, name| {
        child.env(&format!("HEAPSIFT_{name}"), "-3")
    });
    child.command.arg("--list");
    let ended = child.env("HEAPSIFT_OUT", "none").run();
    assert_eq!(ended.stderr.lines().count(), variables.len());
    for name in variables {
        assert!(
            ended
                .stderr
                .contains(&format!("heapsift: HEAPSIFT_{name}=\"-3\": expected"))
        );
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn fill_memory() {
    leak(500 << 20);
    wait_for("1.json");
    let is_named = || Saved::load("1.json".as_ref()).under("leak").live_bytes > 0;
    wait_until(is_named);
    thread::sleep(2 * A_WHILE);
}

#[cfg(target_os = "linux")]
pub(crate) fn the_limit_fires_once_while_memory_is_level() {
    let child = numbered(fill_memory).env("HEAPSIFT_SYMBOLS", "on");
    let ended = child.env("HEAPSIFT_ON_LIMIT", "500MiB").run();
    assert_eq!(ended.files(), ["1.json", "2.json"]);
    assert!(dumps(&ended)[0].1.run.rss_bytes >= Some(500 << 20));
}

#[cfg(target_os = "linux")]
pub(crate) fn count_threads() {
    let name = |task: std::io::Result<fs::DirEntry>| {
        fs::read_to_string(task.unwrap().path().join("comm")).unwrap()
    };
    let names = fs::read_dir("/proc/self/task").unwrap().map(name);
    print!(
        "{}",
        names.filter(|name| name.starts_with("heapsift")).count()
    );
}

#[cfg(target_os = "linux")]
pub(crate) fn there_is_a_thread_only_for_a_trigger() {
    let threads = |every, out| {
        numbered(count_threads)
            .env("HEAPSIFT_EVERY", every)
            .env("HEAPSIFT_OUT", out)
            .run()
            .stdout
    };
    assert_eq!(
        [
            threads("", "a.json"),
            threads("1h", ""),
            threads("1h", "a.json")
        ],
        ["0", "0", "1"]
    );
}
