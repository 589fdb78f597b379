//! The server, on loopback ports that the system picks.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::support::Child;
use crate::{leak, wait_for, wait_until};

pub(crate) fn serve_until_told() {
    leak(5 << 20);
    fs::write("leaked", "").unwrap();
    wait_for("stop");
}

fn with_server(client: impl FnOnce(SocketAddr)) {
    let child = Child::new(serve_until_told)
        .env("HEAPSIFT_OUT", "")
        .env("HEAPSIFT_LISTEN", "0");
    let folder = child.folder();
    let ended = child.finish_after(|_| {
        // The server is up before `main` begins.
        wait_for(folder.join("leaked"));
        let stderr = || fs::read_to_string(folder.join("../stderr")).unwrap();
        wait_until(|| stderr().ends_with('\n'));
        let address: SocketAddr = stderr().split('/').nth(2).unwrap().parse().unwrap();
        assert!(address.ip().is_loopback());
        client(address);
        fs::write(folder.join("stop"), "").unwrap();
    });
    assert!(
        ended.status.success() && ended.stderr.lines().count() == 1,
        "{}",
        ended.stderr
    );
}

/// The response's head, in lower case, and its body.
fn ask(address: SocketAddr, request: &str) -> (String, Vec<u8>) {
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("{request} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let mut response = Vec::new();
    // A refusal may reset the connection, once it has been sent.
    _ = stream.write_all(request.as_bytes());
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

fn status(address: SocketAddr, request: &str) -> u16 {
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
