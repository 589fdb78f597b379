//! The body of both heapsift runners. The driver sets `HEAPSIFT_INTERVAL` and `HEAPSIFT_OUT`.

use anyhow::{Result, ensure};
use heapsift::Interval;

/// Carries out the request, and adds up the sampled sites rather than read the counted total.
pub fn run() -> Result<()> {
    let request = crate::request()?;
    let wanted = request.interval.map_or(Interval::AUTO, Interval::bytes);
    let found = heapsift::interval();
    ensure!(
        found == wanted,
        "heapsift's interval is {found:?}, not {wanted:?}"
    );
    crate::run(request, || Ok(heapsift::snapshot()?.tree().total()))
}
