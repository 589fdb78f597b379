//! What each route shows, and what its parameters change.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use heapsift_profile::Profile;

use crate::http::{ask, receive, send, serve_until_told, watch_server, with_server};
use crate::support::Child;

const LEAKED_BYTES: u64 = 5 << 20;

fn with_holders(setting: &str, client: impl FnOnce(SocketAddr)) {
    let child = Child::new(serve_until_told).env("HEAPSIFT_HOLDERS", setting);
    watch_server(child.env("HEAPSIFT_SYMBOLS", "off"), |address, _| {
        client(address);
    });
}

/// The text of a good answer of that type.
#[track_caller]
fn get(address: SocketAddr, target: &str, content_type: &str) -> String {
    let (head, body) = ask(address, &format!("GET {target}"));
    assert!(
        head.starts_with("http/1.1 200") && head.contains(&format!("content-type: {content_type}")),
        "{target}: {head}"
    );
    String::from_utf8(body).unwrap()
}

fn load(json: impl AsRef<[u8]>) -> Profile {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, json).unwrap();
    Profile::load(&file).unwrap()
}

fn profile(address: SocketAddr, query: &str) -> Profile {
    load(get(
        address,
        &format!("/heap.json{query}"),
        "application/json",
    ))
}

/// The value of each series.
fn metrics(address: SocketAddr) -> BTreeMap<String, u64> {
    let text = get(address, "/metrics", "text/plain; version=0.0.4");
    let series = |line: &str| {
        let (name, value) = line.split_once(' ').unwrap();
        (name.to_owned(), value.parse().unwrap())
    };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(series).collect()
}

pub(crate) fn the_native_profile_and_the_text_are_whole_or_of_a_window() {
    with_server(|address| {
        let whole = profile(address, "");
        assert!(whole.totals.live_bytes >= LEAKED_BYTES && !whole.run.is_window);
        assert_eq!(whole.memory.is_some(), cfg!(target_os = "linux"));
        let window = profile(address, "?seconds=1");
        assert!(window.totals.live_bytes < LEAKED_BYTES && window.run.is_window);
        assert_eq!(window.memory_before.is_some(), cfg!(target_os = "linux"));
        for (target, names_the_leak) in [("/heap.txt", true), ("/heap.txt?seconds=1", false)] {
            let text = get(address, target, "text/plain; charset=utf-8");
            assert_eq!(text.contains("service::leak"), names_the_leak, "{text}");
        }
    });
}

pub(crate) fn debug_gives_text_in_place_of_pprof() {
    with_server(|address| {
        for (route, names_the_leak) in [
            ("heap?debug=1", true),
            ("allocs?gc=1&debug=2", true),
            ("heap?debug=1&seconds=1", false),
        ] {
            let text = get(address, &format!("/debug/pprof/{route}"), "text/plain");
            assert_eq!(text.contains("service::leak"), names_the_leak, "{text}");
        }
        let (_, body) = ask(address, "GET /debug/pprof/heap?debug=0");
        assert!(body.starts_with(b"\x1f\x8b"));
    });
}

pub(crate) fn the_index_and_the_hint_lead_to_every_route() {
    with_holders("off", |address| {
        let index = get(address, "/debug/pprof/", "text/html");
        // Links are relative, so that they work under any prefix.
        let without_slash = get(address, "/debug/pprof", "text/html");
        assert_eq!(index.replace("../../", "../"), without_slash);
        let links = index.split("href=\"../..").skip(1);
        let links = Vec::from_iter(links.map(|rest| rest.split('"').next().unwrap()));
        let hint = String::from_utf8(ask(address, "GET /heap").1).unwrap();
        for route in [
            "/heap.txt",
            "/heap.json",
            "/metrics",
            "/debug/pprof/heap",
            "/debug/pprof/allocs",
        ] {
            assert!(links.contains(&route) && hint.contains(route), "{route}");
        }
        for link in links.iter().filter(|link| !link.contains("seconds")) {
            let (head, _) = ask(address, &format!("GET {link}"));
            assert!(head.starts_with("http/1.1 200"), "{link}");
        }
    });
}

pub(crate) fn bad_parameters_are_named() {
    with_server(|address| {
        for (target, name) in [
            ("/heap.json?holders=maybe", "holders"),
            ("/heap.txt?holders=1&seconds=1s", "seconds"),
            ("/debug/pprof/heap?debug=-1", "debug"),
            ("/debug/pprof/heap?labels=some", "labels"),
            ("/metrics?lines=-1", "lines"),
        ] {
            let (head, body) = ask(address, &format!("GET {target}"));
            assert!(
                head.starts_with("http/1.1 400") && body.starts_with(name.as_bytes()),
                "{target}"
            );
        }
    });
}

pub(crate) fn the_setting_and_the_request_decide_on_a_scan() {
    for setting in ["off", "ask", "on"] {
        with_holders(setting, |address| {
            for (query, asks) in [
                ("", None),
                ("?holders=1", Some(true)),
                ("?holders", Some(true)),
                ("?x=y&holders=True", Some(true)),
                ("?holders=on&seconds=1", Some(true)),
                ("?holders=0", Some(false)),
            ] {
                let (head, body) = ask(address, &format!("GET /heap.json{query}"));
                let wants = asks.unwrap_or(setting == "on");
                assert_eq!(
                    (
                        load(body).scan.is_some(),
                        head.contains("heapsift-holders: off")
                    ),
                    (wants && setting != "off", wants && setting == "off"),
                    "{setting} {query}"
                );
            }
        });
    }
}

pub(crate) fn a_request_for_holders_gets_them_among_others() {
    with_holders("ask", |address| {
        // They pile up behind the first, and then share a profile.
        let targets = [
            "/debug/pprof/heap",
            "/heap.json",
            "/heap.json?holders=1",
            "/heap.json",
        ];
        let targets = targets.repeat(6).into_iter();
        let sent = Vec::from_iter(targets.map(|it| (it, send(address, &format!("GET {it}")))));
        for (target, stream) in sent {
            let (head, body) = receive(stream);
            assert!(head.starts_with("http/1.1 200"), "{target}");
            assert!(!target.contains("holders") || load(body).scan.is_some());
        }
    });
}

pub(crate) fn churn_and_serve() {
    for _ in 0..2 {
        std::hint::black_box(vec![0_u8; 40 << 20]);
    }
    serve_until_told();
}

pub(crate) fn metrics_have_the_totals_and_parts_that_add_up() {
    watch_server(Child::new(churn_and_serve), |address, _| {
        let now = metrics(address);
        let mebibytes = ["live_bytes", "peak_bytes", "allocated_bytes_total"]
            .map(|name| (now[&format!("heapsift_{name}")] + (1 << 19)) >> 20);
        assert_eq!(mebibytes, [5, 40, 85]);
        if cfg!(all(target_os = "linux", target_env = "gnu")) {
            let part = |name| now[&format!("heapsift_rss_part_bytes{{part=\"{name}\"}}")];
            let parts = [
                "heap", "malloc", "kept", "stack", "file", "profiler", "other",
            ]
            .map(part);
            assert_eq!(parts.iter().sum::<u64>(), now["heapsift_rss_bytes"]);
            assert!(part("heap").abs_diff(LEAKED_BYTES) < 1 << 20, "{now:?}");
        }
    });
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) use linux::*;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod linux {
    use super::*;

    /// The number after `name` in one of the process's files.
    fn figure(pid: u32, file: &str, name: &str) -> u64 {
        let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
        let mut words = text.split_whitespace().skip_while(|word| *word != name);
        words.nth(1).unwrap().parse().unwrap()
    }

    pub(crate) fn forget_and_serve() {
        (0..20_000).for_each(|_| crate::leak(600));
        serve_until_told();
    }

    /// Each scan follows another here, whose addresses must not be taken for holders.
    pub(crate) fn holders_reach_the_text_and_the_page() {
        let child = Child::new(forget_and_serve).env("HEAPSIFT_HOLDERS", "ask");
        watch_server(child, |address, _| {
            for (route, content_type) in [("/heap.txt", "text/plain"), ("/", "text/html")].repeat(2)
            {
                let with = get(address, &format!("{route}?holders=1"), content_type);
                assert!(with.contains("held by nothing"), "{with}");
                assert!(!get(address, route, content_type).contains("held by nothing"));
            }
        });
    }

    pub(crate) fn routes_that_show_no_holders_never_scan() {
        with_holders("on", |address| {
            let pid = profile(address, "").run.pid;
            // Only a scan reads the leaked block.
            let scans = |target: &str| {
                let before = figure(pid, "io", "rchar:");
                assert!(
                    ask(address, &format!("GET {target}"))
                        .0
                        .starts_with("http/1.1 200")
                );
                (figure(pid, "io", "rchar:") - before) / LEAKED_BYTES
            };
            for target in [
                "/metrics?holders=1",
                "/debug/pprof/heap?holders=1",
                "/debug/pprof/allocs?seconds=1",
                "/debug/pprof/heap?debug=1&holders=1",
            ] {
                assert_eq!(scans(target), 0, "{target}");
            }
            assert!(scans("/heap.txt") > 0);
        });
    }

    pub(crate) fn metrics_keep_the_totals_when_memory_is_short() {
        with_holders("off", |address| {
            let pid = profile(address, "").run.pid;
            metrics(address);
            let limit_to = |rlim_cur| {
                let limit = libc::rlimit {
                    rlim_cur,
                    rlim_max: libc::RLIM_INFINITY,
                };
                // SAFETY: `limit` is readable, and the old one is not asked for.
                let code = unsafe {
                    libc::prlimit(pid as _, libc::RLIMIT_AS, &limit, std::ptr::null_mut())
                };
                assert_eq!(code, 0);
            };
            limit_to((figure(pid, "status", "VmSize:") + 512) << 10);
            // A bare `/heap.json` may still fit.
            assert!(ask(address, "GET /heap.txt").0.starts_with("http/1.1 503"));
            let short = metrics(address);
            assert!(short["heapsift_live_bytes"] >= LEAKED_BYTES);
            assert!(short["heapsift_rss_bytes"] >= LEAKED_BYTES);
            assert!(!short.keys().any(|name| name.contains("part")), "{short:?}");
            limit_to(libc::RLIM_INFINITY);
            assert!(metrics(address).keys().any(|name| name.contains("part")));
        });
    }
}
