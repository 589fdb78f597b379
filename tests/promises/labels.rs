//! What every later release must keep of labels, and of the layer for `tracing`.

use std::fmt::Debug;
use std::future::Ready;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use heapsift::{LabelGuard, Labelled, Phase, label, labelled};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

fn is_shareable<T: Debug + Send + Sync + Unpin + 'static>(value: T) -> T {
    value
}

#[test]
fn labels() {
    let (name, outside) = (String::from("t1"), Phase::current());
    let guard: LabelGuard = label("tenant", &name);
    assert!(!format!("{guard:?}").is_empty());
    let inside = Phase::current();
    assert_ne!(inside, outside);
    drop(guard);

    let future: Labelled<Ready<u8>> =
        is_shareable(labelled("tenant", &name, std::future::ready(7)));
    let asking = labelled("tenant", &name, async { Phase::current() });
    drop(name);
    let context = &mut Context::from_waker(Waker::noop());
    assert_eq!(pin!(future).poll(context), Poll::Ready(7));
    assert_eq!(pin!(asking).poll(context), Poll::Ready(inside));
    assert_eq!(Phase::current(), outside);
}

#[cfg(feature = "tracing")]
#[test]
fn layer() {
    use tracing_subscriber::prelude::*;

    let layer: heapsift::tracing::Layer = heapsift::tracing::layer().labels(["tenant"]);
    let layer = is_shareable(layer.clone().labels(vec!["route"]));
    let _default = tracing_subscriber::registry().with(layer).set_default();
    let outside = Phase::current();
    assert_ne!(
        tracing::info_span!("request", tenant = 1).in_scope(Phase::current),
        outside
    );
}
