//! The server, on loopback ports that the system picks.

use std::fs;
use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};

use crate::support::Child;
use crate::{leak, wait_for, wait_until};

pub(crate) fn serve_until_told() {
    leak(5 << 20);
    if std::env::var_os("LARGE").is_some() {
        leak_widely();
    }
    wait_until(|| {
        // What finished reports hold, for the test to read.
        fs::write("new", heapsift_allocator::paged_bytes().to_string()).unwrap();
        fs::rename("new", "held").unwrap();
        fs::exists("stop").unwrap()
    });
}

/// The page then has megabytes, far more than a socket takes.
pub(crate) fn leak_widely() {
    heapsift::set_interval(heapsift::Interval::bytes(1));
    for outer in 0..20 {
        let _outer = heapsift::phase(outer.to_string());
        for inner in 0..20 {
            let _inner = heapsift::phase(inner.to_string());
            (0..64).for_each(|path| leak_along(path, 6));
        }
    }
    heapsift::disable();
}

#[inline(never)]
fn leak_along(path: u32, depth: u32) {
    match (depth, path & 1) {
        (0, _) => leak(100),
        (_, 0) => leak_along(path >> 1, depth - 1),
        _ => leak_along(black_box(path) >> 1, black_box(depth) - 1),
    }
    black_box(path);
}

pub(crate) fn with_server(client: impl FnOnce(SocketAddr)) {
    watch_server(Child::new(serve_until_told), |address, _| client(address));
}

/// `client` also gets a way to read the bytes that the server holds.
pub(crate) fn watch_server(child: Child, client: impl FnOnce(SocketAddr, &dyn Fn() -> usize)) {
    let child = child.env("HEAPSIFT_OUT", "").env("HEAPSIFT_LISTEN", "0");
    let folder = child.folder();
    let ended = child.finish_after(|_| {
        // The server is up before `main` begins.
        wait_for(folder.join("held"));
        let stderr = || fs::read_to_string(folder.join("../stderr")).unwrap();
        wait_until(|| stderr().ends_with('\n'));
        let address: SocketAddr = stderr().split('/').nth(2).unwrap().parse().unwrap();
        assert!(address.ip().is_loopback());
        let held = || fs::read_to_string(folder.join("held")).unwrap();
        client(address, &|| held().parse().unwrap());
        fs::write(folder.join("stop"), "").unwrap();
    });
    assert!(
        ended.status.success() && ended.stderr.lines().count() == 1,
        "{}",
        ended.stderr
    );
}

pub(crate) fn send(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("{request} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    // A refusal may reset the connection, once it has been sent.
    _ = stream.write_all(request.as_bytes());
    stream
}

pub(crate) fn ask(address: SocketAddr, request: &str) -> (String, Vec<u8>) {
    receive(send(address, request))
}

/// The response's head, in lower case, and its body.
pub(crate) fn receive(mut stream: TcpStream) -> (String, Vec<u8>) {
    let mut response = Vec::new();
    _ = stream.read_to_end(&mut response);
    let end = response
        .windows(4)
        .position(|gap| gap == b"\r\n\r\n")
        .unwrap();
    (
        String::from_utf8_lossy(&response[..end]).to_lowercase(),
        response.split_off(end + 4),
    )
}

pub(crate) fn status(address: SocketAddr, request: &str) -> u16 {
    ask(address, request).0[9..12].parse().unwrap()
}

pub(crate) fn the_routes_answer_as_collectors_expect() {
    with_server(|address| {
        for (route, names_the_leak) in [
            ("heap?gc=1", true),
            ("allocs", true),
            ("allocs?seconds=1", false),
        ] {
            let (head, body) = ask(address, &format!("GET /debug/pprof/{route}"));
            assert!(
                head.starts_with("http/1.1 200")
                    && head.contains("content-type: application/octet-stream")
            );
            let mut message = Vec::new();
            flate2::read::GzDecoder::new(&body[..])
                .read_to_end(&mut message)
                .unwrap();
            let message = String::from_utf8_lossy(&message);
            assert!(message.contains("inuse_space"));
            assert_eq!(message.contains("service::leak"), names_the_leak, "{route}");
        }
        let (head, page) = ask(address, "GET /");
        assert!(
            head.contains("text/html")
                && String::from_utf8(page).unwrap().contains("service::leak")
        );
        for (request, expected) in [
            ("GET /debug/pprof/profile?seconds=14", 404),
            ("GET /debug/pprof/goroutine", 404),
            ("POST /debug/pprof/heap", 405),
            ("POST /debug/pprof/symbol", 200),
            ("GET /metrics/heap.json", 404),
            ("GET /debug/pprof/heap?seconds=601", 400),
            ("GET /debug/pprof/heap?seconds=-1", 400),
        ] {
            assert_eq!(status(address, request), expected, "{request}");
        }
    });
}

pub(crate) fn idle_and_oversized_clients_block_nobody() {
    with_server(|address| {
        let mut idle: Vec<_> = (0..100)
            .map(|_| TcpStream::connect(address).unwrap())
            .collect();
        idle[99].write_all(b"GET /debug/pp").unwrap();
        assert_eq!(
            status(address, &format!("GET /{}", "x".repeat(40_000))),
            431
        );
        assert_eq!(status(address, "GET /debug/pprof/heap"), 200);
        // The oldest made way.
        idle[0].set_nonblocking(true).unwrap();
        assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    });
}

#[cfg(target_os = "linux")]
pub(crate) fn idle_clients_leave_the_program_most_of_its_descriptors() {
    let mut child = Child::new(serve_until_told);
    child.limit(libc::RLIMIT_NOFILE as _, 64);
    // The program opens a file every 2 ms, and panics if it can't.
    watch_server(child, |address, _| {
        let idle = [(); 120].map(|()| TcpStream::connect(address).unwrap());
        assert_eq!(status(address, "GET /debug/pprof/heap"), 200);
        let is_open = |stream: &&TcpStream| {
            stream.set_nonblocking(true).unwrap();
            stream.peek(&mut [0]).is_err()
        };
        assert_eq!(idle.iter().filter(is_open).count(), 64 / 8 - 1);
    });
}

pub(crate) fn clients_that_wait_or_have_gone_keep_nobody_out() {
    watch_server(Child::new(serve_until_told), |address, held| {
        let long = || send(address, "GET /debug/pprof/heap?seconds=600");
        let gone = long();
        wait_until(|| held() > 0);
        drop(gone);
        wait_until(|| held() == 0);

        // Of five, one is refused. So the other four have their places.
        let waiting = [(); 5].map(|()| long());
        let refused = || {
            let has_answer = |stream: &&TcpStream| {
                stream.set_nonblocking(true).unwrap();
                let mut start = [0; 12];
                stream.peek(&mut start).is_ok() && &start == b"HTTP/1.1 429"
            };
            waiting.iter().filter(has_answer).count()
        };
        wait_until(|| refused() == 1);
        assert_eq!(status(address, "GET /debug/pprof/heap?seconds=1"), 200);
        assert_eq!(refused(), 2);
        drop(waiting);
        wait_until(|| held() == 0);

        // As `nc` does.
        let half_closed = send(address, "GET /debug/pprof/heap");
        half_closed.shutdown(Shutdown::Write).unwrap();
        assert!(receive(half_closed).0.starts_with("http/1.1 200"));
    });
}

pub(crate) fn clients_that_never_read_hold_a_bounded_amount_for_a_while() {
    let child = Child::new(serve_until_told).env("LARGE", "1");
    watch_server(child.env("HEAPSIFT_SYMBOLS", "off"), |address, held| {
        let is_whole = |(_, page): (String, Vec<u8>)| page.trim_ascii_end().ends_with(b"</html>");
        let page_bytes = ask(address, "GET /").1.len();
        assert!(page_bytes > 1 << 20, "{page_bytes}");
        let stalled = |_| {
            let stream = send(address, "GET /");
            stream.peek(&mut [0]).unwrap();
            stream
        };
        let mut stalled: Vec<_> = (0..(16 << 20) / page_bytes + 3).map(stalled).collect();
        let (oldest, newest) = (stalled.remove(0), stalled.pop().unwrap());
        assert!(is_whole(receive(newest)) && !is_whole(receive(oldest)));
        wait_until(|| (page_bytes..=(16 << 20) + page_bytes).contains(&held()));
        wait_until(|| held() == 0);
        assert!(!stalled.into_iter().map(receive).any(is_whole));
    });
}

pub(crate) fn a_port_in_use_gives_one_line() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let child = Child::new(serve_until_told)
        .env("HEAPSIFT_OUT", "")
        .env("HEAPSIFT_LISTEN", &address);
    fs::write(child.folder().join("stop"), "").unwrap();
    let stderr = child.run().stderr;
    assert!(
        stderr.lines().count() == 1 && stderr.contains(&address),
        "{stderr}"
    );
}

/// Some daemons close every descriptor that they didn't open, and its number is then free again.
#[cfg(target_os = "linux")]
pub(crate) fn fork_before_and_after_replacing_the_listener() {
    use std::os::fd::AsRawFd;

    let is_open_in_a_child = |descriptor| {
        // SAFETY: the child only reads a flag and ends, and `status` is writable.
        unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::_exit((libc::fcntl(descriptor, libc::F_GETFD) == -1).into());
            }
            libc::waitpid(child, &mut status, 0);
            status == 0
        }
    };
    let is_listening = |&descriptor: &i32| {
        let (mut answer, mut size) = (0_i32, 4);
        let (level, option) = (libc::SOL_SOCKET, libc::SO_ACCEPTCONN);
        // SAFETY: the option is an `int`, and both values are writable.
        unsafe {
            libc::getsockopt(
                descriptor,
                level,
                option,
                (&raw mut answer).cast(),
                &mut size,
            )
        };
        answer == 1
    };
    // After an answer, the server has finished starting.
    let stderr = fs::read_to_string("../stderr").unwrap();
    let address = stderr.split('/').nth(2).unwrap().parse().unwrap();
    let mut stream = send(
        address,
        "GET /debug/pprof/ HTTP/1.1\r\nHost: localhost\r\n\r\n",
    );
    stream.read_to_end(&mut Vec::new()).unwrap();

    let listener = (3..1024).find(is_listening).unwrap();
    assert!(!is_open_in_a_child(listener));
    let file = fs::File::create("own").unwrap();
    // SAFETY: it takes no pointers, and the server takes a failure to accept in its stride.
    assert_eq!(unsafe { libc::dup2(file.as_raw_fd(), listener) }, listener);
    assert!(is_open_in_a_child(listener));
}

#[cfg(target_os = "linux")]
pub(crate) fn a_forked_child_loses_the_listener_and_nothing_else() {
    let child = Child::new(fork_before_and_after_replacing_the_listener);
    child
        .env("HEAPSIFT_OUT", "")
        .env("HEAPSIFT_LISTEN", "0")
        .run();
}
