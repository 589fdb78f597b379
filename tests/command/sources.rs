//! URLs, standard input and gzipped files, in place of a `.json` file.

use std::fs::{self, File};
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::cli::{assert_refused, command};
use crate::mock::Mock;
use crate::support::{Child, Ended};
use crate::two_stages;

/// A program that has run, and a server of its last profile.
fn served() -> (Ended, Mock) {
    let outputs = "heap.json,heap.json.gz,heap.html,heap.pb.gz";
    let ran = Child::new(two_stages).env("HEAPSIFT_OUT", outputs).run();
    let mock = Mock::start();
    mock.answer("200 OK", &fs::read(ran.path("heap.json")).unwrap());
    (ran, mock)
}

pub(crate) fn every_kind_of_source_goes_wherever_a_file_does() {
    let (ran, mock) = served();
    for (arguments, target) in [
        ("report @", "/heap.json?holders=1"),
        ("report heap.json --since @", "/heap.json?holders=0"),
        ("diff early.json @", "/heap.json?holders=0"),
        ("merge @ -o sum.folded", "/heap.json.gz?holders=0"),
    ] {
        let output = |source: &str, stdin: &str| {
            let mut child = command(&ran, &arguments.replace('@', source));
            child.command.stdin(File::open(ran.path(stdin)).unwrap());
            let ended = child.run();
            let sum = fs::read(ran.path("sum.folded")).ok();
            _ = fs::remove_file(ran.path("sum.folded"));
            (ended.stdout, ended.stderr, sum)
        };
        let expected = output("heap.json", "heap.html");
        for (source, stdin) in [
            ("heap.json.gz", "heap.html"),
            (&mock.url, "heap.html"),
            ("-", "heap.json"),
            ("-", "heap.json.gz"),
        ] {
            assert_eq!(output(source, stdin), expected, "{arguments}: {source}");
        }
        assert_eq!(mock.take_targets(), [target]);
    }
    assert_refused(&ran, "report -", &["standard input", "empty"]);
    let mut twice = command(&ran, "diff - -");
    twice
        .command
        .stdin(File::open(ran.path("heap.json")).unwrap());
    assert!(twice.finish().stderr.contains("only once"));
}

pub(crate) fn any_form_of_a_url_leads_to_the_profile() {
    let (ran, mock) = served();
    for (ending, target) in [
        ("/", "/heap.json?holders=1"),
        ("?a=b", "/heap.json?a=b&holders=1"),
        ("/shop", "/shop/heap.json?holders=1"),
        ("/shop/#top", "/shop/heap.json?holders=1"),
        ("/heap.json", "/heap.json?holders=1"),
        ("/shop/heap.json?holders=0&a", "/shop/heap.json?holders=0&a"),
        ("/dumps/7.json.gz", "/dumps/7.json.gz?holders=1"),
    ] {
        command(&ran, &format!("report {}{ending}", mock.url)).run();
        assert_eq!(mock.take_targets(), [target]);
    }
}

pub(crate) fn a_service_that_refuses_holders_gets_a_hint() {
    let (ran, mock) = served();
    let profile = fs::read(ran.path("heap.json.gz")).unwrap();
    mock.answer("200 OK\nHeapsift-Holders: off", &profile);
    let ended = command(&ran, &format!("report {}", mock.url)).run();
    assert!(ended.stdout.contains("command::leak"));
    assert!(ended.stderr.contains("HEAPSIFT_HOLDERS=ask") && ended.stderr.lines().count() == 1);
    let unasked = command(&ran, &format!("diff heap.json {}", mock.url)).run();
    assert_eq!(unasked.stderr, "");
}

pub(crate) fn a_failed_fetch_names_its_cause() {
    let (ran, mock) = served();
    let report = format!("report {}", mock.url);
    let file = |name| fs::read(ran.path(name)).unwrap();
    for (head, body, cause) in [
        ("200 OK", file("heap.html"), "it is HTML"),
        ("200 OK", file("heap.pb.gz"), "pprof"),
        ("200 OK", b"{}".into(), "not a heapsift profile"),
        ("404 Not Found", Vec::new(), "404 Not Found; give"),
        (
            "302 Found\nLocation: /login",
            Vec::new(),
            "points to /login",
        ),
        (
            "503 Busy\nContent-Type: text/plain; charset=utf-8",
            b"no \x1b[31mroom\nmore".into(),
            "503 Service Unavailable; no \\u{1b}[31mroom\n",
        ),
    ] {
        mock.answer(head, &body);
        assert_refused(&ran, &report, &[&mock.url, cause]);
    }
    mock.answer_raw(Some(b"SSH-2.0-OpenSSH\r\n\r\n"));
    assert_refused(&ran, &report, &["not HTTP"]);
    mock.answer_raw(None);
    assert_refused(
        &ran,
        &format!("{report} --timeout 100ms"),
        &["timed out", "100ms"],
    );
    assert_refused(&ran, &format!("{report} --timeout 0s"), &["from 100ms"]);
    assert_refused(&ran, &report.replace("http", "ftp"), &["such as http://"]);
    assert_refused(&ran, &format!("{report}99999"), &["invalid port"]);

    // A socket that is bound and does not listen keeps its port from other tests.
    #[cfg(target_os = "linux")]
    {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        assert_refused(
            &ran,
            &format!("report http://me:secret@{address}"),
            &[
                &format!("http://{address}/heap.json: connection refused"),
                "HEAPSIFT_LISTEN",
            ],
        );
    }
}

pub(crate) fn a_header_is_sent_and_appears_in_no_output() {
    let (ran, mock) = served();
    let profile = fs::read(ran.path("heap.json")).unwrap();
    // As PowerShell saves it.
    let saved = "\u{feff}\r\nAuthorization:  Bearer s3cret \r\n".encode_utf16();
    fs::write(
        ran.path("token"),
        Vec::from_iter(saved.flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    let output = |arguments: &[&str]| {
        let mut child = command(&ran, "report");
        child.command.args(arguments);
        let ended = child.finish();
        let output = ended.stdout + &ended.stderr;
        assert!(!output.contains("s3cret"), "{output}");
        output
    };
    let url = &*format!("{}/?key=s3cret", mock.url.replace("//", "//me:s3cret@"));
    for header in ["Authorization: Bearer s3cret", "@token"] {
        for (head, body, expected) in [
            ("200 OK", &profile[..], "command::leak"),
            ("401 No", b"", "401 Unauthorized"),
            ("500 No\nContent-Type: text/plain", b"s3cret", "status 500"),
            ("302 Found\nLocation: /s3cret", b"", "status 302"),
        ] {
            mock.answer(head, body);
            for more in [&[][..], &["heap.json", "--format", "json"]] {
                assert!(output(&[&["-H", header, url], more].concat()).contains(expected));
                let sent = Vec::from_iter(
                    mock.last_head()
                        .into_iter()
                        .filter(|it| it.starts_with("auth")),
                );
                assert_eq!(sent, ["authorization: Bearer s3cret"]);
            }
        }
    }
    for wrong in [
        &["-H", "s3cret"][..],
        &["-H", "Authorization:", "Bearer", "s3cret"],
    ] {
        assert!(output(&[&[url], wrong].concat()).contains("'Name: value' in quotes"));
    }
    assert!(output(&[url]).contains("status 302"));
    assert_refused(&ran, &format!("check {url} {url}"), &["argument 'URL'"]);
    assert!(output(&["http://me:s3cret@localhost:port"]).contains("invalid"));
    assert!(output(&[url, "--ca-cert", "heap.json"]).contains("no certificate"));
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

pub(crate) fn another_kind_of_file_is_named_with_what_reads_it() {
    const ACCEPTED: &str = "HEAPSIFT_OUT=heap.json";
    let outputs = "heap.html,heap.txt,heap.folded,heap.pb.gz";
    let ran = Child::new(two_stages).env("HEAPSIFT_OUT", outputs).run();
    let own = |name| {
        assert_refused(&ran, &format!("report {name}"), &[name, ACCEPTED]);
        fs::read(ran.path(name)).unwrap()
    };
    for (bytes, what, reader) in [
        (own("heap.html"), "HTML", "browser"),
        (own("heap.txt"), "text report", ""),
        (own("heap.folded"), "folded stacks", "inferno"),
        (own("heap.pb.gz"), "pprof", "go tool pprof"),
        (
            b"\x0a\x04\x08\x01\x10\x02\x32\x00".into(),
            "pprof",
            "go tool pprof",
        ),
        (
            b"{\n\"dhatFileVersion\": 2,\n\"pps\": []}".into(),
            "DHAT",
            "dh_view.html",
        ),
        (
            b"heap_v2/524288\n  t*: 1: 64 [0: 0]\n".into(),
            "jemalloc",
            "jeprof",
        ),
        (
            b"heap profile: 1: 64 [1: 64] @ heap/2\n".into(),
            "gperftools",
            "pprof",
        ),
        (b"desc: (none)\ncmd: ./shop\n".into(), "Massif", "ms_print"),
        (
            gzipped(b"v 10500 3\nX ./shop\n"),
            "heaptrack",
            "heaptrack_gui",
        ),
        (b"\x28\xb5\x2f\xfd\x04\x58".into(), "zstd", "heaptrack_gui"),
        (b"\x7fELF\x02\x01\x01\0".into(), "executable", ""),
        (
            b"{\"traceEvents\": []}".into(),
            "not a heapsift profile",
            "",
        ),
        (b"hello".into(), "not JSON", ""),
    ] {
        fs::write(ran.path("input"), bytes).unwrap();
        assert_refused(&ran, "report input", &[what, reader, ACCEPTED]);
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn a_gzip_past_the_limit_is_refused_in_little_memory() {
    let ran = Child::new(two_stages).run();
    fs::write(
        ran.path("large.json.gz"),
        gzipped(&vec![b' '; 1 << 20]).repeat(1025),
    )
    .unwrap();
    let mut child = command(&ran, "report large.json.gz");
    child.limit(libc::RLIMIT_DATA as _, 200 << 20);
    let said = child.finish().stderr;
    assert!(
        said.contains("large.json.gz: it unpacks to more than 1024 MiB"),
        "{said}"
    );
}
