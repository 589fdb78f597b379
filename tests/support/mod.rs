//! Runs whole programs in child processes, with a timeout.
//!
//! A suite is one binary that holds both its tests and the programs that they run. A program is a
//! function, called in place of `main`, so that no test harness shares its heap.

#![allow(dead_code, reason = "each suite uses a part")]

pub(crate) mod cargo;
mod saved;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

#[allow(unused_imports, reason = "each suite uses a part")]
pub(crate) use saved::Saved;
use tempfile::TempDir;

/// Writes the suite's `main`.
macro_rules! suite {
    (
        programs: [$($(#[$program_cfg:meta])* $program:path),* $(,)?],
        tests: [$($(#[$test_cfg:meta])* $test:path),* $(,)?]
        $(, #[$more_cfg:meta] more_tests: [$($more:path),* $(,)?])? $(,)?
    ) => {
        fn main() {
            if let Ok(wanted) = std::env::var("TEST_PROGRAM") {
                let programs: &[(&str, fn())] =
                    &[$($(#[$program_cfg])* (std::any::type_name_of_val(&$program), $program)),*];
                return programs.iter().find(|(name, _)| *name == wanted).expect("a listed program").1();
            }
            heapsift::disable();
            #[allow(unused_mut, reason = "most suites have no more")]
            let mut tests: Vec<(&str, fn())> = vec![$($(#[$test_cfg])* (stringify!($test), $test)),*];
            $(#[$more_cfg] tests.extend([$((stringify!($more), $more as fn())),*]);)?
            let trial = |(name, test): (&str, fn())| libtest_mimic::Trial::test(name.replace(' ', ""), move || {
                test();
                Ok(())
            });
            let tests = tests.into_iter().map(trial).collect();
            let conclusion = libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests);
            // SAFETY: it takes no pointers. It skips the exit report, as the parent has none to give.
            unsafe { libc::_exit(if conclusion.has_failed() { 101 } else { 0 }) }
        }
    };
}
pub(crate) use suite;

/// The rounds `0..count`, spread evenly over `duration`. They catch up after a wait for the processor,
/// so that a steady leak is steady by the clock on a busy machine too.
pub(crate) fn paced(count: usize, duration: Duration) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..count).inspect(move |&round| {
        thread::sleep((duration * round as u32 / count as u32).saturating_sub(start.elapsed()));
    })
}

/// Ends a program with `status`, and with its report: on Windows, `process::exit` skips that.
pub(crate) fn exit(status: i32) -> ! {
    if cfg!(windows) {
        // SAFETY: it takes no pointers, and no other thread is exiting.
        unsafe { libc::exit(status) }
    }
    std::process::exit(status)
}

/// Long enough for a sanitizer or an emulator on a busy machine: only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(240);

/// A program that is yet to be run, in an empty folder of its own. Unless told otherwise, it has
/// seed 1 and saves `heap.json`.
pub(crate) struct Child {
    pub(crate) command: Command,
    folder: TempDir,
}

impl Child {
    /// One of the suite's programs.
    pub(crate) fn new(program: impl Fn()) -> Self {
        Self::of_file(env::current_exe().unwrap())
            .env("TEST_PROGRAM", std::any::type_name_of_val(&program))
    }

    /// Any executable. `TEST_RUNNER` names an emulator to run it under.
    pub(crate) fn of_file(executable: impl AsRef<OsStr>) -> Self {
        let runner = env::var("TEST_RUNNER").unwrap_or_default();
        let mut words = runner
            .split_whitespace()
            .map(OsStr::new)
            .chain([executable.as_ref()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HEAPSIFT_"))
        {
            command.env_remove(name);
        }
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("work")).unwrap();
        let stream = |name| File::create(folder.path().join(name)).unwrap();
        command.current_dir(folder.path().join("work"));
        command
            .stdin(Stdio::null())
            .stdout(stream("stdout"))
            .stderr(stream("stderr"));
        Self { command, folder }
            .env("HEAPSIFT_SEED", "1")
            .env("HEAPSIFT_OUT", "heap.json")
    }

    /// An empty value is an unset one.
    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Records every allocation.
    pub(crate) fn dense(self) -> Self {
        self.env("HEAPSIFT_INTERVAL", "1")
    }

    /// Starts it under a limit, such as `RLIMIT_AS`.
    #[cfg(target_os = "linux")]
    pub(crate) fn limit(&mut self, resource: u32, bytes: u64) {
        use std::os::unix::process::CommandExt;
        let limit = libc::rlimit64 {
            rlim_cur: bytes,
            rlim_max: bytes,
        };
        // SAFETY: the call is async-signal-safe, and `limit` is readable.
        unsafe {
            (self.command).pre_exec(move || match libc::setrlimit64(resource as _, &limit) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            })
        };
    }

    /// The folder that it runs in.
    pub(crate) fn folder(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    /// Runs it to its end, whatever its exit status.
    pub(crate) fn finish(self) -> Ended {
        self.finish_after(|_| ())
    }

    /// The same, calling `meanwhile` once it has started.
    pub(crate) fn finish_after(
        mut self,
        meanwhile: impl FnOnce(&mut std::process::Child),
    ) -> Ended {
        struct KilledOnDrop(std::process::Child);
        impl Drop for KilledOnDrop {
            fn drop(&mut self) {
                _ = self.0.kill().and_then(|()| self.0.wait());
            }
        }
        let read = |name| {
            String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into_owned()
        };
        let (mut process, start) = (KilledOnDrop(self.command.spawn().unwrap()), Instant::now());
        meanwhile(&mut process.0);
        let status = loop {
            if let Some(status) = process.0.try_wait().unwrap() {
                break status;
            }
            assert!(
                start.elapsed() < TIMEOUT,
                "it hung; its stderr:\n{}",
                read("stderr")
            );
            thread::sleep(Duration::from_millis(2));
        };
        Ended {
            status,
            pid: process.0.id(),
            stdout: read("stdout"),
            stderr: read("stderr"),
            folder: self.folder,
        }
    }

    /// Runs it to its end, which must be a success.
    #[track_caller]
    pub(crate) fn run(self) -> Ended {
        let ended = self.finish();
        // Reports may bury a panic's message, so it is repeated at the end.
        let from_panic = (ended.stderr.lines()).skip_while(|line| !line.contains("panicked at"));
        assert!(
            ended.status.success(),
            "{}; its stderr:\n{}\n{}",
            ended.status,
            ended.stderr,
            Vec::from_iter(from_panic.take(4)).join("\n")
        );
        ended
    }
}

pub(crate) struct Ended {
    pub(crate) status: ExitStatus,
    pub(crate) pid: u32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    folder: TempDir,
}

impl Ended {
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    /// The names of the files that it left, sorted.
    pub(crate) fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// Its `heap.json`.
    pub(crate) fn profile(&self) -> Saved {
        Saved::load(&self.path("heap.json"))
    }
}
