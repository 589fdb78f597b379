//! A key-value server, whose handlers have `#[instrument]` and `select!`. It is the quick trial.

use std::net::SocketAddr;
use std::path::Path;

use crate::process::Connection;
use crate::program::{Allocator, Build, Claim, Line, Load, Plant, Program, Scenario, Step, Target};

/// Where a handler has parsed a command.
const PLANTED: Line = ("src/server.rs", 358);
/// A channel stays in the map after its last subscriber has left.
const CHANNEL: Line = ("src/db.rs", 224);
/// The store's keys, its values and its table.
const KEY: Line = ("src/parse.rs", 65);
const VALUE: Line = ("src/frame.rs", 148);
const TABLE: Line = ("src/db.rs", 167);
/// The first `get` of a value gives it a reference count.
const SHARED_VALUE: Line = ("src/db.rs", 127);
/// While those small lines have too few samples each, they are told together, as their caller.
const HANDLER: Line = ("src/server.rs", 331);

pub(super) const PROGRAM: Program = Program {
    package: "mini-redis",
    version: "0.4.1",
    binary: "mini-redis-server",
    main_file: "src/bin/server.rs",
    features: &[],
    allocator: Allocator::Mimalloc,
    build: Build::Usual,
    plant: Plant {
        line: PLANTED,
        statement: "use tokio::sync::mpsc::*;
            static EVENTS: std::sync::OnceLock<(UnboundedSender<[u8; 400]>, UnboundedReceiver<[u8; 400]>)> =
                std::sync::OnceLock::new();
            EVENTS.get_or_init(unbounded_channel).0.send([1; 400]).unwrap();",
    },
    set_up,
    fixed_port: None,
    scenarios: &[
        Scenario {
            name: "new_keys",
            is_planted: false,
            load: Some(Load {
                connect: new_keys,
                ..STEADY
            }),
            answers: &[
                Claim::Grows(&[CHANNEL, VALUE, TABLE]).named("its_channels_values_and_table"),
                Claim::GrowsOnly(&[CHANNEL, VALUE, TABLE, KEY, SHARED_VALUE, HANDLER]).named("nothing_else_grows"),
                Claim::HeldBy(CHANNEL, "HashMap<String, Sender<Bytes>>").named("the_holder_of_channels"),
                Claim::HeldBy(VALUE, "HashMap<String, Entry>").named("the_holder_of_values"),
                Claim::NeverSays("theap_main").named("no_static_of_the_allocator"),
            ],
        },
        Scenario {
            name: "steady",
            is_planted: false,
            load: Some(STEADY),
            answers: &[Claim::Level.named("nothing_grows"), Claim::KeptIsKnown.named("what_is_kept")],
        },
        Scenario {
            name: "planted",
            is_planted: true,
            load: Some(STEADY),
            answers: &[
                Claim::PlantIsFirst.named("the_leak_is_first"),
                Claim::GrowsOnly(&[PLANTED]).named("nothing_else_grows"),
                Claim::HeldBy(PLANTED, "Arc<Chan").named("its_holder"),
                Claim::PlantOutlastsLoad.named("the_leak_outlasts_the_load"),
            ],
        },
    ],
};

const STEADY: Load = Load {
    seconds: 10,
    steps_per_second: 1000,
    connect: the_same_keys,
};

fn set_up(_: &Path, address: SocketAddr) -> Vec<String> {
    vec!["--port".into(), address.port().to_string()]
}

/// Every key is new. Now and then a client subscribes to a new channel and leaves.
fn new_keys(target: &Target<'_>) -> Step {
    let (address, mut writer) = (target.address, Connection::to(target.address));
    Box::new(move |number| {
        set_and_get(&mut writer, number);
        if number % 50 == 0 {
            let mut listener = Connection::to(address);
            send(&mut listener, &["subscribe", &format!("news:{number}")]);
            listener.receive_until(":1\r\n");
        }
    })
}

/// The store is full after half a second, and from then on its values are replaced.
fn the_same_keys(target: &Target<'_>) -> Step {
    let mut writer = Connection::to(target.address);
    Box::new(move |number| set_and_get(&mut writer, number % 500))
}

fn set_and_get(connection: &mut Connection, number: u32) {
    let (key, value) = (format!("user:{number}"), "7".repeat(1000));
    send(connection, &["set", &key, &value]);
    connection.expect("+OK\r\n");
    send(connection, &["get", &key]);
    connection.expect(bulk(&value));
}

fn send(connection: &mut Connection, words: &[&str]) {
    let body = String::from_iter(words.iter().map(|word| bulk(word)));
    connection.send(format!("*{}\r\n{body}", words.len()));
}

fn bulk(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}
