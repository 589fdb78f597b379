//! A file server on hyper. It is built with line tables alone, so inlined functions have short names.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use crate::process::Connection;
use crate::program::{
    Allocator, BURST, Build, Claim, Line, Load, Plant, Program, Scenario, Step, Target,
};

/// Where it starts to handle a request.
const PLANTED: Line = ("src/server.rs", 146);
const FILES: u32 = 20;

pub(super) const PROGRAM: Program = Program {
    package: "dufs",
    version: "0.47.0",
    binary: "dufs",
    main_file: "src/main.rs",
    features: &[],
    allocator: Allocator::Jemalloc,
    build: Build::LineTables,
    plant: Plant {
        line: PLANTED,
        statement: "static SEEN: std::sync::Mutex<std::collections::BTreeMap<usize, String>> =
                std::sync::Mutex::new(std::collections::BTreeMap::new());
            let mut seen = SEEN.lock().unwrap();
            let key = seen.len();
            seen.insert(key, req.uri().path().repeat(400));",
    },
    set_up,
    fixed_port: None,
    scenarios: &[
        Scenario {
            name: "steady",
            is_planted: false,
            load: Some(STEADY),
            answers: &[
                Claim::Level.named("nothing_grows"),
                Claim::KeptIsKnown.named("what_is_kept"),
            ],
        },
        Scenario {
            name: "planted",
            is_planted: true,
            load: Some(STEADY),
            answers: &[
                Claim::PlantIsFirst.named("the_leak_is_first"),
                Claim::GrowsOnly(&[PLANTED]).named("nothing_else_grows"),
                Claim::HeldBy(PLANTED, "BTreeMap<usize, String>").named("its_holder"),
                Claim::PlantOutlastsLoad.named("the_leak_outlasts_the_load"),
            ],
        },
        Scenario::burst(all_at_once),
    ],
};

const STEADY: Load = Load {
    seconds: 10,
    steps_per_second: 200,
    connect: browse,
};

fn set_up(folder: &Path, address: SocketAddr) -> Vec<String> {
    fs::create_dir(folder.join("files")).unwrap();
    for number in 0..FILES {
        fs::write(folder.join(format!("files/{number}.txt")), [b'7'; 3000]).unwrap();
    }
    let (ip, port) = (address.ip(), address.port());
    vec![
        format!("--bind={ip}"),
        format!("--port={port}"),
        "files".into(),
    ]
}

/// Downloads files, and lists their folder at every tenth step.
fn browse(target: &Target<'_>) -> Step {
    let address = target.address;
    Box::new(move |number| {
        let path = match number % 10 {
            0 => String::new(),
            _ => format!("{}.txt", number % FILES),
        };
        let mut connection = Connection::to(address);
        connection.send(format!(
            "GET /{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n"
        ));
        let response = connection.receive_all();
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    })
}

/// Each client stays connected until all have their file.
fn all_at_once(target: &Target<'_>) -> Step {
    let address = target.address;
    let download = move |_| {
        let mut connection = Connection::to(address);
        connection.send(format!("GET /0.txt HTTP/1.1\r\nHost: {address}\r\n\r\n"));
        connection.receive_until("7777");
        connection
    };
    Box::new(move |_| drop(Vec::from_iter((0..BURST).map(download))))
}
