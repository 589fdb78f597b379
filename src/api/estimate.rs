//! A figure with its error.

/// A figure that comes from samples, with its 95% interval. Where it is exact, the three are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Estimate {
    /// The estimate.
    pub value: u64,
    /// The lower end of the interval.
    pub low: u64,
    /// The upper end of the interval. It means nothing if `value` is 0, since there is then no sample.
    pub high: u64,
}

impl Estimate {
    pub(super) fn new(estimate: heapsift_profile::Estimate) -> Self {
        let (value, (low, high)) = (estimate.bytes, estimate.interval().into_inner());
        Self {
            value,
            low: value.min(low.round() as u64),
            high: value.max(high.round() as u64),
        }
    }
}
