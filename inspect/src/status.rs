//! This process's memory as the system counts and limits it. Nothing here allocates.

use crate::lines::fields;

/// The resident set size now and at its highest, if the system reports them.
pub fn rss_bytes() -> (Option<u64>, Option<u64>) {
    status_bytes(["VmRSS:", "VmHWM:"]).into()
}

/// The resident set size, and the part of it that is mapped from files.
pub fn rss_and_file_bytes() -> (Option<u64>, Option<u64>) {
    status_bytes(["VmRSS:", "RssFile:"]).into()
}

/// The process's addresses under its resource limits. Where there is no limit, `u64::MAX` are left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressRoom {
    /// The bytes that can still be mapped under `RLIMIT_AS`.
    pub any: u64,
    /// The writable bytes that can still be mapped under `RLIMIT_DATA`.
    pub writable: u64,
    /// How far the mapped bytes are below their highest.
    pub below_peak: u64,
}

impl AddressRoom {
    /// `None` if neither limit is set.
    pub fn now() -> Option<Self> {
        let limits = resource_limits().filter(|&limits| limits != [u64::MAX; 2])?;
        let [size, data, peak] = status_bytes(["VmSize:", "VmData:", "VmPeak:"]);
        let [any, writable] = [(limits[0], size), (limits[1], data)]
            .map(|(limit, used)| left(limit, used.unwrap_or(0)));
        let below_peak = peak.unwrap_or(0).saturating_sub(size.unwrap_or(0));
        Some(Self {
            any,
            writable,
            below_peak,
        })
    }
}

/// What is left of a limit, which is `u64::MAX` if there is none.
pub(crate) fn left(limit: u64, used: u64) -> u64 {
    match limit {
        u64::MAX => limit,
        _ => limit.saturating_sub(used),
    }
}

fn resource_limits() -> Option<[u64; 2]> {
    #[cfg(target_os = "linux")]
    return Some([libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit64 {
            rlim_cur: u64::MAX,
            rlim_max: u64::MAX,
        };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit64(resource, &mut limit) };
        limit.rlim_cur
    }));
    #[cfg(not(target_os = "linux"))]
    None
}

/// Sizes from the process's `status`, by the names of their lines.
pub(crate) fn status_bytes<const N: usize>(names: [&str; N]) -> [Option<u64>; N] {
    // `/proc/self` shows no memory once the main thread has ended.
    fields(&[b"/proc/thread-self/status"], names).map(|kib| Some(kib? << 10))
}
