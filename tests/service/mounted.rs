//! The routes in a program's own router, on an executor that is no more than a loop.

use std::hint::black_box;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use heapsift::http::respond;
use heapsift_allocator::paged_bytes;

use crate::http::leak_widely;
use crate::support::{Child, Saved};
use crate::{leak, wait_until};

/// As real executors may, it allocates on the thread that wakes it, and frees that on its own.
struct Task {
    thread: Thread,
    note: Mutex<Option<Box<u64>>>,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        *self.note.lock().unwrap() = Some(Box::new(1));
        self.thread.unpark();
    }
}

fn poll_once<T>(future: Pin<&mut impl Future<Output = T>>) -> (Poll<T>, Arc<Task>) {
    let task = Arc::new(Task {
        thread: thread::current(),
        note: Mutex::new(None),
    });
    let waker = Waker::from(task.clone());
    (future.poll(&mut Context::from_waker(&waker)), task)
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match poll_once(future.as_mut()) {
            (Poll::Ready(value), _) => return value,
            (_, task) => {
                while task.note.lock().unwrap().take().is_none() {
                    thread::park();
                }
            }
        }
    }
}

fn text(target: &str) -> String {
    let response = block_on(respond(target));
    assert_eq!(response.status(), 200, "{target}");
    String::from_utf8(response.body().to_vec()).unwrap()
}

fn run(program: impl Fn()) {
    Child::new(program)
        .env("HEAPSIFT_OUT", "none")
        .env("HEAPSIFT_HOLDERS", "ask")
        .run();
}

pub(crate) fn ask_for_every_route() {
    leak(5 << 20);
    for prefix in ["", "/debug/heap", "/metrics/debug/pprof/x"] {
        for (route, expected) in [
            ("/", "<html"),
            ("/heap.txt", "service::leak"),
            ("/heap.json", r#""scan":null"#),
            ("/heap.json?holders=1", r#""scan":""#),
            ("/debug/pprof/heap?debug=1", "service::leak"),
            ("/debug/pprof/", "../../heap.txt"),
            ("/metrics", "heapsift_live_bytes 5"),
            (
                "/metrics?lines=1",
                r#"heapsift_line_live_bytes{function="service::leak",location=""#,
            ),
        ] {
            let answer = text(&format!("{prefix}{route}"));
            assert!(answer.contains(expected), "{prefix}{route}: {answer}");
        }
    }
    assert_eq!(
        text("/metrics?lines=1")
            .matches("\nheapsift_line_live_bytes")
            .count(),
        1
    );
    assert!(!text("/heap.txt?seconds=1").contains("service::leak"));
    for (target, status) in [
        ("/a/debug/pprof/goroutine", 404),
        ("/a/metrics?lines=101", 400),
    ] {
        assert_eq!(block_on(respond(target)).status(), status);
    }
    #[cfg(target_os = "linux")]
    for file in std::fs::read_dir("/proc/self/fd").unwrap().flatten() {
        let target = file.path().read_link().unwrap_or_default();
        let opened = ["socket:", "anon_inode:"].map(|it| target.to_string_lossy().starts_with(it));
        assert_eq!(opened, [false; 2], "{target:?}");
    }
}

pub(crate) fn every_route_is_there_under_any_prefix_and_nothing_is_opened() {
    run(ask_for_every_route);
}

pub(crate) fn ask_and_leave() {
    leak(5 << 20);
    drop(thread::current());
    let before = heapsift::totals();
    for target in [
        "/",
        "/heap.json?holders=1",
        "/metrics",
        "/metrics?lines=9",
        "/heap.txt?seconds=1",
    ] {
        // A client that leaves has its task freed by a thread of the profiler's.
        drop(poll_once(pin!(respond(target))));
        assert_eq!(block_on(respond(target)).status(), 200);
    }
    assert_eq!(heapsift::memory().is_some(), cfg!(target_os = "linux"));
    assert!(heapsift::metrics().contains("\nheapsift_peak_bytes 5"));
    wait_until(|| paged_bytes() == 0 && heapsift::totals().live_bytes == before.live_bytes);
    // What is left is the heads of the responses, and the short texts.
    let allocated = heapsift::totals().allocated_bytes - before.allocated_bytes;
    assert!(allocated < 32 << 10, "{allocated}");
}

pub(crate) fn requests_leave_no_trace() {
    run(ask_and_leave);
}

pub(crate) fn ask_together_and_never_read() {
    leak_widely();
    // The first of these keeps the writer busy while the others arrive.
    let mut waiting = [(); 16].map(|()| Box::pin(respond("/")));
    assert!(
        waiting
            .iter_mut()
            .all(|it| poll_once(it.as_mut()).0.is_pending())
    );
    let answers = waiting.map(block_on);
    let mut places = Vec::from_iter(answers.iter().map(|it| it.body().as_ptr()));
    places.dedup();
    assert!(places.len() <= 3, "{places:?}");
    let page_bytes = answers[0].body().len();
    drop(answers);

    let unread = std::iter::repeat_with(|| block_on(respond("/"))).take(100);
    let unread = Vec::from_iter(unread.take_while(|it| it.status() == 200));
    assert!(
        unread.len().abs_diff((16 << 20) / page_bytes + 1) <= 1,
        "{}",
        unread.len()
    );
    text("/metrics");
    drop(unread);
    text("/");

    let mut windows = [(); 4].map(|()| Box::pin(respond("/heap.txt?seconds=500")));
    let mut fifth = pin!(respond("/heap.txt?seconds=600"));
    wait_until(|| {
        assert!(
            windows
                .iter_mut()
                .all(|it| poll_once(it.as_mut()).0.is_pending())
        );
        poll_once(fifth.as_mut())
            .0
            .map(|it| assert_eq!(it.status(), 429))
            .is_ready()
    });
}

pub(crate) fn requests_share_a_report_and_keep_to_the_limits() {
    let child = Child::new(ask_together_and_never_read).env("HEAPSIFT_OUT", "none");
    child.env("HEAPSIFT_SYMBOLS", "off").run();
}

pub(crate) fn churn_around_a_window() {
    // Of 2,048 blocks, 453 ± 19 have a sample at 64 KiB, and 63 ± 8 at 512 KiB.
    let samples_in_a_round = || {
        let samples = || -> u64 { Saved::now().heaps.rust().iter().map(|it| it.samples).sum() };
        let before = samples();
        (0..2048).for_each(|_| drop(black_box(Vec::<u8>::with_capacity(16 << 10))));
        samples() - before
    };
    let mut rounds = std::iter::repeat_with(samples_in_a_round);
    assert!(rounds.by_ref().take(30).any(|samples| samples < 120));
    let mut window = Box::pin(respond("/heap.txt?seconds=600"));
    assert!(poll_once(window.as_mut()).0.is_pending());
    assert!(rounds.by_ref().take(5).all(|samples| samples > 350));
    drop(window);
    assert!(rounds.take(30).any(|samples| samples < 120));
}

pub(crate) fn a_level_heap_is_sampled_finely_only_during_a_window() {
    let child = Child::new(churn_around_a_window).env("HEAPSIFT_OUT", "none");
    child
        .env("HEAPSIFT_SYMBOLS", "off")
        .env("HEAPSIFT_SEED", "1")
        .run();
}
