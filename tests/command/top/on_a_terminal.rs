//! The whole command, on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use heapsift_profile::Format;

use super::builder::written;
use super::service;
use crate::mock::Mock;
use crate::support::{Child, Ended};

const LEAVE_SCREEN: &str = "\x1b[?1049l";
const SHOW_CURSOR: &str = "\x1b[?25h";

struct Pty {
    keyboard: File,
    device: File,
    output: Arc<Mutex<Vec<u8>>>,
}

impl Pty {
    fn open() -> Self {
        let (mut keyboard, mut device) = (0, 0);
        let size = libc::winsize {
            ws_row: 24,
            ws_col: 80,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        // SAFETY: the pointers are valid or null, and the two new descriptors have no other owner.
        let (keyboard, device) = unsafe {
            assert_eq!(
                libc::openpty(
                    &mut keyboard,
                    &mut device,
                    ptr::null_mut(),
                    ptr::null(),
                    &size
                ),
                0
            );
            (File::from_raw_fd(keyboard), File::from_raw_fd(device))
        };
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let (mut screen, shared) = (keyboard.try_clone().unwrap(), Arc::clone(&output));
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self {
            keyboard,
            device,
            output,
        }
    }

    fn modes(&self) -> [libc::tcflag_t; 3] {
        // SAFETY: all zeros are a `termios`, which the call may write.
        let modes = unsafe {
            let mut modes: libc::termios = mem::zeroed();
            assert_eq!(libc::tcgetattr(self.device.as_raw_fd(), &mut modes), 0);
            modes
        };
        [modes.c_iflag, modes.c_oflag, modes.c_lflag]
    }

    fn top(&self, mock: &Mock, meanwhile: impl FnOnce(u32)) -> Ended {
        self.top_of(&[mock], meanwhile)
    }

    fn top_of(&self, mocks: &[&Mock], meanwhile: impl FnOnce(u32)) -> Ended {
        let mut child = Child::of_file(env!("CARGO_BIN_EXE_heapsift")).env("TERM", "xterm");
        let device = || self.device.try_clone().unwrap();
        child.command.args(["top", "--every", "100ms"]);
        child.command.args(mocks.iter().map(|it| &it.url));
        child.command.stdin(device()).stdout(device());
        // In a session of its own it can't reach the terminal that the tests run in.
        // SAFETY: the call is async-signal-safe.
        unsafe {
            child.command.pre_exec(|| {
                libc::setsid();
                Ok(())
            })
        };
        child.finish_after(|process| meanwhile(process.id()))
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and forgets the output up to its end.
    #[track_caller]
    fn expect(&self, text: &str) {
        wait_until(text, || {
            let mut output = self.output.lock().unwrap();
            let found = output
                .windows(text.len())
                .position(|it| it == text.as_bytes());
            found.map(|at| output.drain(..at + text.len())).is_some()
        });
    }
}

#[track_caller]
fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        // Only a hang takes so long.
        assert!(start.elapsed() < Duration::from_secs(60), "no {what:?}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn serve(mock: &Mock, head: &str) {
    mock.answer(head, written(&service(), Format::Json).as_bytes());
}

pub(crate) fn it_leaves_the_terminal_as_it_was_even_during_a_fetch() {
    for keys in [Some("q"), Some("\x03"), None] {
        let (pty, mock) = (Pty::open(), Mock::start());
        let before = pty.modes();
        serve(&mock, "200 OK");
        let ended = pty.top(&mock, |pid| {
            pty.expect("shop::encode");
            assert_ne!(pty.modes(), before);
            mock.answer_raw(None);
            wait_until("fetch that hangs", || mock.is_holding_a_request());
            pty.press("\r");
            pty.expect("Callers");
            match keys {
                Some(keys) => pty.press(keys),
                // SAFETY: it takes no pointers.
                None => _ = unsafe { libc::kill(pid as i32, libc::SIGTERM) },
            }
        });
        let expected = keys.map_or((None, Some(libc::SIGTERM)), |_| (Some(0), None));
        assert_eq!(
            (ended.status.code(), ended.status.signal()),
            expected,
            "{}",
            ended.stderr
        );
        assert_eq!(pty.modes(), before);
        pty.expect(SHOW_CURSOR);
        pty.expect(LEAVE_SCREEN);
    }
}

pub(crate) fn it_outlives_an_outage_and_scans_only_when_asked() {
    let (pty, mock) = (Pty::open(), Mock::start());
    mock.answer("404 Not Found", b"");
    let ended = pty.top(&mock, |_| ());
    assert!(ended.status.code() == Some(2) && ended.stderr.contains("404"));

    serve(&mock, "200 OK");
    let ended = pty.top(&mock, |_| {
        pty.expect("shop::encode");
        mock.answer_raw(Some(b""));
        pty.expect("retrying");
        serve(&mock, "200 OK\nHeapsift-Holders: off");
        assert!(
            mock.take_targets()
                .iter()
                .all(|it| it == "/heap.json?holders=0")
        );
        pty.press("h");
        // A draw leaves out the cells that it does not change, so the whole word may never be sent.
        pty.expect("HOLDERS=ask");
        pty.press("q");
    });
    let scans = mock
        .take_targets()
        .into_iter()
        .filter(|it| it == "/heap.json?holders=1");
    assert_eq!((ended.status.code(), scans.count()), (Some(0), 1));
}

pub(crate) fn it_goes_on_with_the_replicas_that_answer() {
    let (pty, hanging, sound) = (Pty::open(), Mock::start(), Mock::start());
    serve(&sound, "200 OK");
    let ended = pty.top_of(&[&hanging, &sound], |_| {
        ["Replicas", "waiting", "shop::encode", "replica:"]
            .into_iter()
            .for_each(|it| pty.expect(it));
        sound.take_targets();
        wait_until("second round", || !sound.take_targets().is_empty());
        pty.press("q");
    });
    assert_eq!(
        (ended.status.code(), hanging.take_targets().len()),
        (Some(0), 1)
    );
}
