//! Runs one scenario, and keeps what it wrote in `target/tmp/trials`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use heapsift_profile::Profile;

use crate::process::{Connection, Process, command, free_address, wait_for};
use crate::program::{Load, Program, Scenario, Target};
use crate::workspace::{self, Variant};

/// How long a service rests between its load and its last dump.
const REST: Duration = Duration::from_secs(6);

/// What a scenario gave.
pub(crate) struct Outcome {
    /// Under load or, for a program that ends, at exit.
    pub(crate) profile: Profile,
    /// What the program printed of that profile.
    pub(crate) screen: String,
    /// Once a planted program has stopped working.
    pub(crate) at_rest: Option<AtRest>,
}

pub(crate) struct AtRest {
    pub(crate) profile: Profile,
    /// By the exact counter, before and after that profile was taken: the bytes allocated, the live
    /// bytes, and their peak.
    pub(crate) counted: [[u64; 3]; 2],
    /// jemalloc's allocated, active and dirty bytes, if the scenario asks for them.
    pub(crate) statistics: Vec<u64>,
}

fn folder_of(program: &Program, scenario: &Scenario) -> PathBuf {
    let name = format!("trials/{}/{}", program.package, scenario.name);
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub(crate) fn run(program: &Program, scenario: &Scenario) {
    let folder = &folder_of(program, scenario);
    _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("counted"), [0; 24]).unwrap();
    let address = program.fixed_port.map_or_else(free_address, own_address);

    // The name of an executable must not matter, so a planted one has that of a dependency.
    let mut binary = workspace::binary_of(program, Variant::Stock);
    if scenario.is_planted {
        let planted = workspace::binary_of(program, Variant::Planted);
        binary = planted.with_file_name("tokio");
        _ = fs::remove_file(&binary);
        fs::hard_link(&planted, &binary).unwrap();
    }
    let mut command = command(&binary, folder, "stderr");
    command.args((program.set_up)(folder, address)).envs([
        ("HEAPSIFT_OUT", "stderr,heap.%n.json"),
        ("HEAPSIFT_ON_SIGNAL", "USR2"),
        ("HEAPSIFT_HOLDERS", "on"),
        ("HEAPSIFT_SEED", &env::var("SEED").unwrap_or("1".into())),
    ]);
    if scenario.needs_statistics() {
        // No page may be purged between the dump and the statistics.
        command.envs([
            ("STATISTICS", "statistics"),
            ("_RJEM_MALLOC_CONF", "dirty_decay_ms:-1"),
        ]);
    }
    let mut process = Process(command.spawn().unwrap());

    let copy = |from, to| _ = fs::copy(folder.join(from), folder.join(to)).unwrap();
    let Some(load) = scenario.load else {
        let status = wait_for("its end", || process.0.try_wait().unwrap());
        assert!(status.success(), "{status}");
        copy("heap.1.json", "heap.2.json");
        copy("counted", "counted.before");
        return;
    };
    drop(Connection::to(address));
    let target = Target {
        address,
        folder,
        stock_binary: &workspace::binary_of(program, Variant::Stock),
    };
    put_under_load(load, &target, || ask_for_dump(&process));
    wait_for_dump(folder, 1);
    if scenario.is_planted {
        thread::sleep(REST);
        copy("counted", "counted.before");
        ask_for_dump(&process);
        wait_for_dump(folder, 2);
    }
    if scenario.needs_statistics() {
        fs::write(folder.join("ask"), "").unwrap();
        wait_for("the statistics", || {
            fs::metadata(folder.join("statistics")).ok()
        });
    }
    assert_eq!(process.0.try_wait().unwrap(), None, "the service has ended");
}

/// A loopback address that no other run of the trials has.
fn own_address(port: u16) -> SocketAddr {
    let host = u32::from(Ipv4Addr::LOCALHOST) + 1 + process::id() % (1 << 23);
    (Ipv4Addr::from(host), port).into()
}

/// Steps are paced by the clock, so that growth is steady on a busy machine too. The load goes on
/// for a second after `near_the_end`.
fn put_under_load(load: Load, target: &Target<'_>, near_the_end: impl Fn()) {
    let (mut step, start) = ((load.connect)(target), Instant::now());
    for number in 0..(load.seconds + 1) * load.steps_per_second {
        let due = Duration::from_secs(number.into()) / load.steps_per_second;
        thread::sleep(due.saturating_sub(start.elapsed()));
        step(number);
        if number == load.seconds * load.steps_per_second {
            near_the_end();
        }
    }
}

fn ask_for_dump(process: &Process) {
    let pid = process.0.id().to_string();
    let kill = ["-c", "kill -USR2 $0", &pid];
    let status = process::Command::new("sh").args(kill).status();
    assert!(status.unwrap().success());
}

fn wait_for_dump(folder: &Path, number: usize) {
    let is_written =
        || folder.join(format!("heap.{number}.json")).exists() && screens(folder).len() >= number;
    wait_for("a dump", || is_written().then_some(()));
}

/// The whole reports on the program's stderr.
fn screens(folder: &Path) -> Vec<String> {
    let stderr = fs::read_to_string(folder.join("stderr")).unwrap();
    let screen = |before_end: &str| {
        let start = before_end.rfind("heapsift: ")?;
        Some(before_end[start..].to_owned())
    };
    let parts = stderr.split_inclusive("HEAPSIFT_OUT=heap.txt\n");
    let whole = parts.filter(|part| part.ends_with("HEAPSIFT_OUT=heap.txt\n"));
    whole.filter_map(screen).collect()
}

/// Reads what the last [`run`] of the scenario left.
pub(crate) fn outcome(program: &Program, scenario: &Scenario) -> Outcome {
    let folder = folder_of(program, scenario);
    let load = |name| Profile::load(folder.join(name)).unwrap();
    let read_counter = |name| {
        let bytes = fs::read(folder.join(name)).unwrap();
        std::array::from_fn(|word| u64::from_ne_bytes(bytes.as_chunks().0[word]))
    };
    Outcome {
        profile: load("heap.1.json"),
        screen: screens(&folder).swap_remove(0),
        at_rest: scenario.is_planted.then(|| AtRest {
            profile: load("heap.2.json"),
            counted: ["counted.before", "counted"].map(read_counter),
            statistics: (fs::read_to_string(folder.join("statistics")).iter())
                .flat_map(|text| text.split(' ').map(|figure| figure.parse().unwrap()))
                .collect(),
        }),
    }
}
