//! Programs that lose their folder, their executable or their main thread, or that gain privileges.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, thread};

use super::system::exit;
use crate::support::{Child, Ended};
use crate::tools::{block, case, nameless};

const NOBODY: u32 = 65534;

pub(crate) fn changing() {
    block(1 << 20).leak();
    match &*case() {
        "folder" => {
            fs::create_dir("elsewhere").unwrap();
            env::set_current_dir("elsewhere").unwrap();
        }
        "executable" => {
            let path = env::current_exe().unwrap();
            fs::remove_file(&path).unwrap();
            fs::write(&path, "a later release").unwrap();
        }
        "main thread" => {
            thread::spawn(|| {
                while !fs::read_to_string("/proc/self/status")
                    .unwrap()
                    .contains("zombie")
                {
                    thread::sleep(Duration::from_millis(1));
                }
                exit(0)
            });
            // SAFETY: it ends this thread alone, and no other borrows from its stack.
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        }
        _ => {}
    }
}

/// For a run of [`changing`].
#[track_caller]
pub(super) fn assert_has_names(ended: &Ended) {
    let profile = ended.profile();
    assert!(profile.under("changing").live_bytes >= 1 << 20);
    assert!(
        profile.run.program.starts_with("hazards"),
        "{:?}",
        profile.run.program
    );
    assert!(profile.modules[0].path.ends_with(&profile.run.program));
}

pub(crate) fn paths_are_resolved_at_the_start() {
    let ended = nameless(changing).env("TEST_CASE", "folder").run();
    assert_eq!(ended.files(), ["elsewhere", "heap.json"]);
}

pub(crate) fn names_outlast_the_executable() {
    let executable = env::current_exe().unwrap();
    let folder = tempfile::tempdir_in(executable.parent().unwrap()).unwrap();
    let link = folder.path().join("hazards");
    fs::hard_link(executable, &link).unwrap();
    let child = Child::of_file(link).env("TEST_PROGRAM", std::any::type_name_of_val(&changing));
    let ended = child.env("TEST_CASE", "executable").run();
    assert_has_names(&ended);
    assert_eq!(ended.profile().run.program, "hazards");
}

pub(crate) fn names_outlast_the_main_thread() {
    assert_has_names(&Child::new(changing).env("TEST_CASE", "main thread").run());
}

pub(crate) fn showing_the_interval() {
    print!("{}", heapsift::interval());
}

/// The kernel treats a program as setuid or setgid if it starts with a real id that is not its
/// effective one. Only root can arrange that.
pub(crate) fn a_setuid_or_setgid_program_ignores_the_variables() {
    // SAFETY: it takes no pointers.
    if unsafe { libc::geteuid() } != 0 {
        return println!("not run: it needs root");
    }
    let run = |real_user, real_group| {
        let mut child = nameless(showing_the_interval).dense();
        // SAFETY: both calls take no pointers, and may be made between `fork` and `exec`.
        unsafe {
            child.command.pre_exec(move || {
                match libc::setregid(real_group, 0) | libc::setreuid(real_user, 0) {
                    0 => Ok(()),
                    _ => Err(io::Error::last_os_error()),
                }
            });
        }
        let ended = child.run();
        (ended.files().len(), says_why(&ended), ended.stdout)
    };
    assert_eq!(run(0, 0), (1, false, "1".to_owned()));
    assert_eq!(run(NOBODY, 0), (0, true, "auto".to_owned()));
    assert_eq!(run(0, NOBODY), (0, true, "auto".to_owned()));
}

/// Whether it has said, once, that it ignores the variables.
fn says_why(ended: &Ended) -> bool {
    let mut lines = ended.stderr.lines().filter(|line| line.contains("ignored"));
    let line = lines.next();
    assert_eq!(lines.next(), None);
    line.is_some_and(|line| line.contains("HEAPSIFT_") && line.contains("file capabilit"))
}

/// A file capability counts only for a user who lacks it. Only root can give one.
pub(crate) fn a_program_with_a_capability_says_that_it_ignores_the_variables() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("hazards");
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    // A file that this process writes could be open in another test's child, and so refuse to run.
    let succeeds = |command: &mut Command| command.status().is_ok_and(|it| it.success());
    assert!(succeeds(
        Command::new("cp")
            .arg(env::current_exe().unwrap())
            .arg(&copy)
    ));
    if !succeeds(
        Command::new("setcap")
            .arg("cap_net_bind_service=p")
            .arg(&copy),
    ) {
        return println!("not run: it needs root and setcap");
    }
    let run = |signal| {
        let mut child = Child::of_file(&copy)
            .env(
                "TEST_PROGRAM",
                std::any::type_name_of_val(&showing_the_interval),
            )
            .env("HEAPSIFT_SEED", "")
            .env("HEAPSIFT_OUT", "")
            .env("HEAPSIFT_ON_SIGNAL", signal);
        child.command.uid(NOBODY).gid(NOBODY).current_dir(&folder);
        child.run()
    };
    let ended = run("USR2");
    assert!(
        says_why(&ended) && !ended.stderr.contains("USR2"),
        "{}",
        ended.stderr
    );
    assert!(!says_why(&run("")));
}
