//! A row is the program's own line, whatever macro the compiler expanded there.
//!
//! Each case allocates a block of a size of its own, and a comment marks the line that must answer.

mod support;

use std::collections::VecDeque;
use std::hint::black_box;

use heapsift_profile::Site;
use heapsift_reports::{Origin, Stacks};
use support::Child;
use tokio::io::AsyncWriteExt;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

support::suite! {
    programs: [every_macro, only_on_a_thread],
    tests: [
        each_row_is_the_marked_line,
        #[cfg(all(target_os = "linux", not(heapsift_portable)))]
        the_profile_names_main_even_if_no_sample_is_under_it,
    ],
}

#[derive(Clone, Debug, serde::Deserialize)]
struct Request {
    body: String,
}

#[async_trait::async_trait]
trait Store {
    async fn put(&self) -> Vec<u8>;
}

#[async_trait::async_trait]
impl Store for Request {
    async fn put(&self) -> Vec<u8> {
        Vec::with_capacity(7001) // row: 7001 Vec::with_capacity
    }
}

#[tracing::instrument]
async fn traced() -> Vec<u8> {
    Vec::with_capacity(7002) // row: 7002 Vec::with_capacity
}

async fn in_a_branch() -> Vec<u8> {
    tokio::select! {
        block = async { Vec::with_capacity(7003) } => block, // row: 7003 Vec::with_capacity
        () = std::future::pending() => unreachable!(),
    }
}

/// The macro's closure polls a dependency's future, with no frame of ours between them.
async fn polled_by_the_macro() {
    let (mut writer, _reader) = tokio::io::duplex(1 << 20);
    let write = writer.write_all(&[1; 7004]);
    tokio::select! { _ = write => {}, () = std::future::pending() => {} } // row: 7004 WriteAll::poll
}

thread_local! {
    static QUEUE: VecDeque<u8> = VecDeque::with_capacity(7005); // row: 7005 VecDeque::with_capacity
}

fn every_macro() {
    let json = format!(r#"{{"body": "{}"}}"#, "7".repeat(3503).repeat(2));
    let request: Request = serde_json::from_str(&json).unwrap(); // row: 7006 serde_json::from_str
    let longer = Request {
        body: request.body + "7",
    };
    black_box(longer.clone()); // row: 7007 Request::clone
    QUEUE.with(|queue| black_box(queue.capacity()));
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        black_box((longer.put().await, traced().await, in_a_branch().await));
        polled_by_the_macro().await;
    });
}

fn each_row_is_the_marked_line() {
    let profile = Child::new(every_macro).dense().run().profile();
    let stacks = Stacks::new(&profile);
    let mut checked = 0;
    for (line, text) in (1..).zip(include_str!("macros.rs").lines()) {
        let mark = text.rsplit_once(concat!("// ", "row: ")).map(|it| it.1);
        let Some((size, call)) = mark.and_then(|mark| mark.split_once(' ')) else {
            continue;
        };
        let size: u32 = size.parse().unwrap();
        let is_it = |site: &Site| {
            let place = stacks.place(stacks.home(site.node));
            (place.location(), place.function.origin)
                == (format!("tests/macros.rs:{line}"), Origin::User)
                && stacks.callee(site.node).is_some_and(|it| it.call == call)
                && site.block_bytes == Some(size)
        };
        let of_size = profile
            .heaps
            .rust()
            .iter()
            .filter(|it| it.block_bytes == Some(size));
        let found = Vec::from_iter(
            of_size.map(|site| heapsift_reports::describe_site(&profile, site.node)),
        );
        assert!(profile.heaps.rust().iter().any(is_it), "{text}: {found:#?}");
        checked += 1;
    }
    assert_eq!(checked, 7);
    for function in (0..profile.nodes.len() as u32).map(|node| stacks.function(node)) {
        let file = function.file.as_deref().unwrap_or("tests/");
        assert!(
            function.origin != Origin::User || file.starts_with("tests/"),
            "{function:?}"
        );
    }
}

fn only_on_a_thread() {
    heapsift::disable();
    let work = || {
        heapsift::enable();
        black_box(vec![1_u8; 1 << 20]);
        heapsift::disable();
    };
    std::thread::spawn(work).join().unwrap();
}

#[cfg(all(target_os = "linux", not(heapsift_portable)))]
fn the_profile_names_main_even_if_no_sample_is_under_it() {
    let child = Child::new(only_on_a_thread).env("HEAPSIFT_INTERVAL", "512KiB");
    let profile = child.run().profile();
    assert_eq!(profile.under("macros::main").samples, 0);
    let mut functions = profile
        .frames
        .iter()
        .filter_map(|it| it.function.as_deref());
    assert!(functions.any(|function| function == "macros::main"));
}
