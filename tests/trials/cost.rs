//! What the profiler adds to a service's CPU time for each request.
//!
//! The service runs with and without it at once, on one core, and one client sends the steps of its
//! steady load to each in turn. So both meet the same noise.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::process::{Connection, Process, command, free_address};
use crate::program::{Load, Program, Step, Target};
use crate::workspace::{self, Variant};

/// Addresses differ between starts, and move a ratio by more than time does.
const STARTS: usize = 5;
/// `auto` is still fine for much of it.
const WARM_UP: Duration = Duration::from_secs(10);
const MEASURED: Duration = Duration::from_secs(10);

struct Service {
    process: Process,
    step: Step,
}

impl Service {
    fn start(program: &Program, variant: Variant, load: Load, folder: &Path) -> Self {
        _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder).unwrap();
        let (address, binary) = (free_address(), workspace::binary_of(program, variant));
        let last_core = thread::available_parallelism().unwrap().get() - 1;
        let mut command = command("taskset".as_ref(), folder, "stderr");
        command.args(["--cpu-list", &last_core.to_string()]);
        command.arg(binary).args((program.set_up)(folder, address));
        let process = Process(command.spawn().unwrap());
        drop(Connection::to(address));
        let step = (load.connect)(&Target {
            address,
            folder,
            stock_binary: &workspace::binary_of(program, Variant::Plain),
        });
        Self { process, step }
    }

    /// Of all its threads, in the kernel too.
    fn cpu_seconds(&self) -> f64 {
        let mut clock = 0;
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: both places are writable.
        let failures = unsafe {
            libc::clock_getcpuclockid(self.process.0.id() as _, &mut clock)
                | libc::clock_gettime(clock, &mut time)
        };
        assert_eq!(failures, 0);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    }
}

/// The CPU seconds for a step, without the profiler and with it.
fn measure(program: &Program, load: Load) -> [f64; 2] {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cost");
    let mut services = [(Variant::Plain, "a"), (Variant::Stock, "b")]
        .map(|(variant, name)| Service::start(program, variant, load, &folder.join(name)));
    let mut numbers = 0..;
    let [_, seconds] = [WARM_UP, MEASURED].map(|duration| {
        let (before, start) = (
            services.each_ref().map(Service::cpu_seconds),
            Instant::now(),
        );
        let mut steps = 0.0;
        for number in numbers.by_ref().take_while(|_| start.elapsed() < duration) {
            services.iter_mut().for_each(|it| (it.step)(number));
            steps += 1.0;
        }
        [0, 1].map(|side| (services[side].cpu_seconds() - before[side]) / steps)
    });
    seconds
}

pub(crate) fn print(program: &Program) {
    let steady = program.scenarios.iter().find(|it| it.name == "steady");
    let Some(load) = steady
        .and_then(|it| it.load)
        .filter(|_| program.fixed_port.is_none())
    else {
        return println!(
            "{} is no service that can run twice at once",
            program.package
        );
    };
    let mut runs = [(); STARTS].map(|()| measure(program, load));
    let ratio = |[plain, stock]: [f64; 2]| stock / plain;
    runs.sort_by(|a, b| ratio(*a).total_cmp(&ratio(*b)));
    println!(
        "{}: {:.3} ({:.3} to {:.3}), of {:.1} µs for each step",
        program.package,
        ratio(runs[STARTS / 2]),
        ratio(runs[0]),
        ratio(runs[STARTS - 1]),
        runs[STARTS / 2][0] * 1e6,
    );
}
