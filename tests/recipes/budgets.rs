//! Allocation budgets.

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

#[test]
fn a_key_takes_one_allocation() {
    let (_key, usage) = heapsift::measure(|| "key".repeat(10));
    assert!(usage.allocations <= 1, "{usage}");
}

#[tokio::test]
async fn a_reply_takes_under_a_kilobyte() {
    let reply = async {
        tokio::task::yield_now().await;
        "pong".repeat(100)
    };
    let (_reply, usage) = heapsift::measure_async(reply).await;
    assert!(usage.peak_bytes < 1024, "{usage}");
}
