//! A TCP tunnel, with derived `serde` code and a sharded map. It is built as `cargo install` would.

use std::net::SocketAddr;
use std::path::Path;

use crate::process::Connection;
use crate::program::{
    Allocator, BURST, Build, Claim, Line, Load, Plant, Program, Scenario, Step, Target,
};

/// Where a visitor has been accepted.
const PLANTED: Line = ("src/server.rs", 154);
/// The task that removes a visitor who was never accepted.
const SLEEPER: Line = ("src/server.rs", 160);
/// Copying between two sockets takes a new buffer for each direction.
const COPY: Line = ("src/server.rs", 178);

pub(super) const PROGRAM: Program = Program {
    package: "bore-cli",
    version: "0.6.0",
    binary: "bore",
    main_file: "src/main.rs",
    features: &[],
    allocator: Allocator::Jemalloc,
    build: Build::Installed,
    plant: Plant {
        line: PLANTED,
        statement: "let state = vec![1u8; 4000];
            tokio::spawn(async move { std::future::pending::<()>().await; drop(state) });",
    },
    set_up,
    fixed_port: Some(7835),
    scenarios: &[
        // Each visitor leaves a task that sleeps for ten seconds, so the heap rises for that long.
        Scenario {
            name: "steady",
            is_planted: false,
            load: Some(STEADY),
            answers: &[
                Claim::Level.named("nothing_grows"),
                Claim::Listed("Live now", SLEEPER).named("its_sleeping_tasks"),
                Claim::Listed("Churn", COPY).named("its_buffers"),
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
                Claim::HeldBy(PLANTED, "task<").named("its_holder"),
                Claim::PlantOutlastsLoad.named("the_leak_outlasts_the_load"),
            ],
        },
        Scenario::burst(all_at_once),
    ],
};

const STEADY: Load = Load {
    seconds: 25,
    steps_per_second: 200,
    connect: visitors,
};

fn set_up(_: &Path, address: SocketAddr) -> Vec<String> {
    vec!["server".into(), format!("--bind-addr={}", address.ip())]
}

/// Opens one tunnel. Each step sends a visitor's bytes through it.
fn visitors(target: &Target<'_>) -> Step {
    let mut visit = tunnel(target.address);
    Box::new(move |_| drop(visit()))
}

fn all_at_once(target: &Target<'_>) -> Step {
    let mut visit = tunnel(target.address);
    Box::new(move |_| drop(Vec::from_iter((0..BURST).map(|_| visit()))))
}

/// Each call gives the two ends of a new visit.
fn tunnel(address: SocketAddr) -> impl FnMut() -> [Connection; 2] {
    let mut control = Connection::to(address);
    control.send("{\"Hello\":0}\0");
    let public = SocketAddr::new(address.ip(), next(&mut control, "Hello").parse().unwrap());
    move || {
        let mut visitor = Connection::to(public);
        let id = next(&mut control, "Connection");
        let mut proxy = Connection::to(address);
        proxy.send(format!("{{\"Accept\":{id}}}\0"));
        visitor.send("ping");
        proxy.expect("ping");
        [visitor, proxy]
    }
}

/// The value of the next message of this kind, as JSON. Heartbeats come between them.
fn next(control: &mut Connection, kind: &str) -> String {
    loop {
        let message: serde_json::Value = control.receive_until("\0").parse().unwrap();
        if let Some(value) = message.get(kind) {
            return value.to_string();
        }
    }
}
