//! Outputs that fail.

use std::ffi::c_int;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::PermissionsExt;

use super::system::{check, exit, handle, set_limit, set_timer};
use crate::support::Ended;
use crate::tools::{assert_exit_code, block, case, nameless, reports_in};

pub(crate) fn spoiling() {
    block(1 << 20).leak();
    match &*case() {
        "no permission" => {
            fs::set_permissions(".", Permissions::from_mode(0o555)).unwrap();
            // SAFETY: it takes no pointers. It fails unless this is root, who may write anywhere.
            unsafe { libc::seteuid(65_534) };
        }
        "file size limit" => {
            // These make the profile larger than the limit, which stderr's file stays under.
            let sizes =
                (1..200).map(|size| (heapsift::phase(format!("{size:0>100}")), block(size)));
            sizes.for_each(drop);
            set_limit(libc::RLIMIT_FSIZE, 16 << 10);
        }
        "no descriptors" => _ = set_limit(libc::RLIMIT_NOFILE, 0),
        "full disk" => fill_the_disk(),
        "closed" => close_stderr(),
        "reused" => {
            close_stderr();
            assert_eq!(File::create("data").unwrap().into_raw_fd(), 2);
        }
        "closed pipe" => {
            // SAFETY: it takes no pointers.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
            drop(pipe_stderr());
        }
        _ => {
            extern "C" fn tick(_: c_int) {}
            let reader = pipe_stderr().into_raw_fd();
            // SAFETY: it takes no pointers.
            let room = check(unsafe { libc::fcntl(reader, libc::F_SETPIPE_SZ, 4096) });
            io::stderr().write_all(&vec![0; room as usize]).unwrap();
            handle(libc::SIGALRM, tick, 0);
            set_timer(10_000, 10_000);
        }
    }
    exit(7);
}

fn close_stderr() {
    // SAFETY: no value owns the descriptor.
    check(unsafe { libc::close(2) });
}

fn pipe_stderr() -> io::PipeReader {
    let (reader, writer) = io::pipe().unwrap();
    // SAFETY: no value owns the descriptor that is replaced.
    check(unsafe { libc::dup2(writer.as_raw_fd(), 2) });
    reader
}

/// Has the kernel answer `ENOSPC` to each of this thread's writes, bar the standard streams'.
fn fill_the_disk() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data};
    let step = |code: u32, k: u32, jf| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let mut steps = [
        load(std::mem::offset_of!(seccomp_data, nr)),
        step(BPF_JMP | BPF_JEQ, libc::SYS_write as u32, 3),
        load(std::mem::offset_of!(seccomp_data, args)),
        step(BPF_JMP | BPF_JGT, 2, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSPC as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: `filter` points to that many steps.
    unsafe {
        check(libc::prctl(
            libc::PR_SET_NO_NEW_PRIVS,
            1usize,
            0usize,
            0usize,
            0usize,
        ));
        check(libc::prctl(
            libc::PR_SET_SECCOMP,
            libc::SECCOMP_MODE_FILTER as usize,
            &filter,
        ));
    }
}

fn spoil(case: &str, outputs: &str) -> Ended {
    let child = nameless(spoiling).env("TEST_CASE", case);
    let ended = child.env("HEAPSIFT_OUT", outputs).finish();
    assert_exit_code(&ended, 7, case);
    ended
}

fn assert_falls_back(case: &str, cause: c_int) {
    let ended = spoil(case, "heap.json");
    let (line, cause) = (
        ended.stderr.lines().next().unwrap(),
        io::Error::from_raw_os_error(cause),
    );
    assert!(line.starts_with("heapsift: cannot write /"), "{line}");
    assert!(line.ends_with(&format!("/heap.json: {cause}")), "{line}");
    assert_eq!(reports_in(&ended), 1, "{case}");
    assert_eq!(ended.files(), [""; 0], "{case}");
}

pub(crate) fn a_file_that_fails_gives_one_line_and_the_report() {
    assert_falls_back("no permission", libc::EACCES);
    assert_falls_back("file size limit", libc::EFBIG);
    assert_falls_back("no descriptors", libc::EMFILE);
}

pub(crate) fn a_full_disk_leaves_no_half_file() {
    assert_falls_back("full disk", libc::ENOSPC);
}

pub(crate) fn a_broken_stderr_changes_nothing() {
    for case in ["closed", "reused", "closed pipe", "full pipe"] {
        let ended = spoil(case, "stderr,heap.json");
        assert!(ended.profile().totals.live_bytes >= 1 << 20);
        if case == "reused" {
            assert_eq!(fs::read_to_string(ended.path("data")).unwrap(), "");
        }
    }
}
