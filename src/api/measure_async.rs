//! Allocation budgets for futures.

use std::pin::Pin;
use std::task::{Context, Poll};

use heapsift_allocator::Counting;
use heapsift_allocator::hooks::measure::{self, Reading, SiteUse};

use super::installed::assert_installed;
use super::measure::Usage;
use super::uncounted::Uncounted;

/// [`measure`](crate::measure()) for a future: counts exactly what its own polls allocate and free, on
/// any executor and whichever threads poll it.
///
/// What other tasks do between its polls is left out, and so are the tasks that it spawns, and all
/// that was allocated to make the future. It may be nested inside `measure`, or `measure` inside it.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # async fn fetch() -> Vec<u8> { vec![0; 100] }
/// # #[tokio::main]
/// # async fn main() {
/// let (body, usage) = heapsift::measure_async(fetch()).await;
/// assert!(usage.allocations <= 1, "{usage}");
/// # assert_eq!(usage.net_bytes, body.len() as i64);
/// # }
/// ```
///
/// # Panics
/// If the profiler isn't installed, since every budget would then pass.
#[track_caller]
pub fn measure_async<F: IntoFuture>(future: F) -> impl Future<Output = (F::Output, Usage)> {
    assert_installed();
    Measured {
        future: future.into_future(),
        reading: Reading::default(),
        sites: Uncounted::default(),
    }
}

pin_project_lite::pin_project! {
    struct Measured<F> {
        #[pin]
        future: F,
        reading: Reading,
        // Sorted by site.
        sites: Uncounted<Vec<(u32, SiteUse)>>,
    }
}

impl<F: Future> Future for Measured<F> {
    type Output = (F::Output, Usage);

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (poll, reading, sites) = measure::measure(|| this.future.poll(context));
        this.reading.append(reading);
        add_sites(&mut this.sites.0, sites);
        let sites = &mut this.sites.0;
        poll.map(|output| (output, Usage::new(*this.reading, std::mem::take(sites))))
    }
}

/// Both lists were allocated with counting off.
fn add_sites(sums: &mut Vec<(u32, SiteUse)>, more: Vec<(u32, SiteUse)>) {
    let _uncounted = Counting::off();
    for (site, usage) in more {
        match sums.binary_search_by_key(&site, |&(site, _)| site) {
            Ok(index) => sums[index].1.add(usage),
            Err(index) => sums.insert(index, (site, usage)),
        }
    }
}
