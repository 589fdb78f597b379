//! Child processes and loopback sockets that never hang a trial.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

/// Only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Killed when it is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A command that runs in `folder`, writes its stderr to the file `log` there, and has no settings.
pub(crate) fn command(binary: &Path, folder: &Path, log: &str) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in env::vars().filter(|(name, _)| name.starts_with("HEAPSIFT_")) {
        command.env_remove(name);
    }
    command.current_dir(folder).env("LANG", "C.UTF-8");
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(File::create(folder.join(log)).unwrap());
    command
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Some(result) => return result,
            None => assert!(start.elapsed() < TIMEOUT, "waited in vain for {what}"),
        }
        thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn free_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

/// A connection on which any failure is a panic.
pub(crate) struct Connection(TcpStream);

impl Connection {
    pub(crate) fn to(address: SocketAddr) -> Self {
        assert!(address.ip().is_loopback());
        Self::of(wait_for("a listener", || TcpStream::connect(address).ok()))
    }

    pub(crate) fn accept(listener: &TcpListener) -> Self {
        let (done, is_done) = mpsc::channel::<()>();
        let address = listener.local_addr().unwrap();
        // `accept` has no timeout, so a connection that says nothing ends a long wait.
        thread::spawn(move || {
            if is_done.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                _ = TcpStream::connect(address);
            }
        });
        let (stream, _) = listener.accept().unwrap();
        drop(done);
        Self::of(stream)
    }

    fn of(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.set_write_timeout(Some(TIMEOUT)).unwrap();
        Self(stream)
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).unwrap();
    }

    pub(crate) fn receive(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub(crate) fn receive_all(mut self) -> String {
        std::io::read_to_string(&mut self.0).unwrap()
    }

    /// The text before `end`.
    pub(crate) fn receive_until(&mut self, end: &str) -> String {
        let mut bytes = Vec::new();
        while !bytes.ends_with(end.as_bytes()) {
            bytes.extend(self.receive(1));
        }
        String::from_utf8_lossy(&bytes[..bytes.len() - end.len()]).into_owned()
    }

    #[track_caller]
    pub(crate) fn expect(&mut self, bytes: impl AsRef<[u8]>) {
        assert_eq!(self.receive(bytes.as_ref().len()), bytes.as_ref());
    }
}
