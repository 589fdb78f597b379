//! An MQTT broker. Its connections run in `select!`, and its router on a thread of its own.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use crate::process::Connection;
use crate::program::{Allocator, Build, Claim, Line, Load, Plant, Program, Scenario, Step, Target};

/// Where the router handles a client's packets.
const PLANTED: Line = ("src/router/routing.rs", 534);
/// Every filter that has ever had a subscriber keeps a log, which starts with room for 1,024 messages.
const LOG_OF_A_FILTER: Line = ("src/segments/segment.rs", 39);
/// A logged message is a slice of its connection's read buffer, and so keeps all 10 KiB of that.
const READ_BUFFER: Line = ("src/link/network.rs", 54);
/// The router keeps an entry for every client id that it has seen, even after a clean session.
const PAST_CLIENTS: Line = ("src/router/graveyard.rs", 53);

pub(super) const PROGRAM: Program = Program {
    package: "rumqttd",
    version: "0.20.0",
    binary: "rumqttd",
    main_file: "src/main.rs",
    features: &["default"],
    allocator: Allocator::Glibc,
    build: Build::Usual,
    plant: Plant {
        line: PLANTED,
        statement:
            "static AUDIT: std::sync::Mutex<Vec<Vec<u8>>> = std::sync::Mutex::new(Vec::new());
            AUDIT.lock().unwrap().push(vec![1; 1500]);",
    },
    set_up,
    fixed_port: None,
    scenarios: &[
        Scenario {
            name: "new_clients",
            is_planted: false,
            load: Some(Load {
                // The log must not double during the scan, as it would at 8,192 messages.
                seconds: 18,
                steps_per_second: 400,
                connect: new_clients,
            }),
            answers: &[
                Claim::Grows(&[LOG_OF_A_FILTER, READ_BUFFER]).named("its_log_of_each_filter"),
                Claim::Grows(&[PAST_CLIENTS]).named("its_map_of_past_clients"),
                Claim::HeldBy(READ_BUFFER, "Vec<PublishData>").named("the_log_holds_the_buffers"),
            ],
        },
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
                Claim::HeldBy(PLANTED, "Vec<Vec<u8>>").named("its_holder"),
                Claim::PlantOutlastsLoad.named("the_leak_outlasts_the_load"),
            ],
        },
    ],
};

const STEADY: Load = Load {
    seconds: 10,
    steps_per_second: 400,
    connect: the_same_clients,
};

fn set_up(folder: &Path, address: SocketAddr) -> Vec<String> {
    let config = format!(
        "id = 0
        [router]
        max_connections = 1000
        max_outgoing_packet_count = 200
        max_segment_size = 104857600
        max_segment_count = 10
        [v4.trial]
        name = 'trial'
        listen = '{address}'
        next_connection_delay_ms = 0
        [v4.trial.connections]
        connection_timeout_ms = 60000
        max_payload_size = 20480
        max_inflight_count = 100
        dynamic_filters = true"
    );
    fs::write(folder.join("broker.toml"), config).unwrap();
    ["--quiet", "--config", "broker.toml"]
        .map(Into::into)
        .into()
}

/// Each step is a device that was never seen before. It subscribes to commands of its own now and
/// then, sends a reading to a filter that once had a subscriber, and leaves.
fn new_clients(target: &Target<'_>) -> Step {
    let address = target.address;
    Client::connect(address, "dashboard").subscribe("readings/#");
    Box::new(move |number| {
        let mut device = Client::connect(address, &format!("device-{number:08}"));
        if number % 20 == 0 {
            device.subscribe(&format!("commands/{number}"));
        }
        device.publish("readings/temperature");
    })
}

/// A few devices come back again and again, and nobody subscribes to what they send.
fn the_same_clients(target: &Target<'_>) -> Step {
    let address = target.address;
    Box::new(move |number| {
        let mut device = Client::connect(address, &format!("device-{}", number % 50));
        device.subscribe("commands/all");
        device.publish("readings/temperature");
    })
}

/// Speaks as much of MQTT 3.1.1 as the loads need.
struct Client(Connection);

impl Client {
    fn connect(address: SocketAddr, id: &str) -> Self {
        let mut client = Self(Connection::to(address));
        // Version 4, a clean session, and a keep-alive of a minute.
        client.send(0x10, &[&text("MQTT"), &[4, 2, 0, 60], &text(id)]);
        client.0.expect([0x20, 2, 0, 0]);
        client
    }

    fn subscribe(&mut self, filter: &str) {
        self.send(0x82, &[&[0, 1], &text(filter), &[0]]);
        self.0.expect([0x90, 3, 0, 1, 0]);
    }

    /// At least once, so that the broker answers.
    fn publish(&mut self, topic: &str) {
        self.send(0x32, &[&text(topic), &[0, 2], &[b'7'; 64]]);
        self.0.expect([0x40, 2, 0, 2]);
    }

    /// The body must be under 128 bytes, for its length to take one.
    fn send(&mut self, kind: u8, body: &[&[u8]]) {
        let body = body.concat();
        let length = i8::try_from(body.len()).unwrap() as u8;
        self.0.send([&[kind, length], &body[..]].concat());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.send(0xe0, &[]);
    }
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}
