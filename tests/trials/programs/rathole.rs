//! A reverse proxy, whose transports are an `async_trait` and whose loops are `select!`s.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use crate::process::{Connection, Process, command, free_address};
use crate::program::{Allocator, Build, Claim, Line, Load, Plant, Program, Scenario, Step, Target};

/// In the branch of a `select!` that accepts a visitor.
const PLANTED: Line = ("src/server.rs", 611);
/// Copying between two sockets takes a new buffer for each direction.
const COPY: Line = ("src/server.rs", 645);

pub(super) const PROGRAM: Program = Program {
    package: "rathole",
    version: "0.5.0",
    binary: "rathole",
    main_file: "src/main.rs",
    features: &["server", "client"],
    allocator: Allocator::Mimalloc,
    build: Build::Usual,
    plant: Plant {
        line: PLANTED,
        statement: "std::mem::forget(std::hint::black_box(addr.to_string().repeat(300)));",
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
                Claim::HeldBy(PLANTED, "nothing").named("its_holder"),
                Claim::PlantOutlastsLoad.named("the_leak_outlasts_the_load"),
            ],
        },
    ],
};

const STEADY: Load = Load {
    seconds: 10,
    steps_per_second: 200,
    connect: visitors,
};

fn set_up(folder: &Path, address: SocketAddr) -> Vec<String> {
    let public = free_address();
    let config = format!(
        "[server]
        bind_addr = '{address}'
        services.echo = {{ token = 'trial', bind_addr = '{public}' }}"
    );
    fs::write(folder.join("server.toml"), config).unwrap();
    fs::write(folder.join("public"), public.to_string()).unwrap();
    vec!["server.toml".into()]
}

/// Starts the program's own client. Each step sends a visitor's bytes through the server and that.
fn visitors(target: &Target<'_>) -> Step {
    let backend = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "[client]
        remote_addr = '{}'
        services.echo = {{ token = 'trial', local_addr = '{}' }}",
        target.address,
        backend.local_addr().unwrap()
    );
    fs::write(target.folder.join("client.toml"), config).unwrap();
    let mut client = command(target.stock_binary, target.folder, "client-stderr");
    let client = Process(client.arg("client.toml").spawn().unwrap());
    let public = fs::read_to_string(target.folder.join("public")).unwrap();
    let public = public.parse().unwrap();
    Box::new(move |_| {
        let _keep_running = &client;
        let mut visitor = Connection::to(public);
        visitor.send("ping");
        Connection::accept(&backend).expect("ping");
    })
}
