//! Programs that lose their folder, their executable or their main thread.

use std::time::Duration;
use std::{env, fs, thread};

use super::system::exit;
use crate::support::{Child, Ended};
use crate::tools::{block, case, nameless};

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
