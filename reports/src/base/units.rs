//! Counts, bytes and times as people read them.

/// What the numbers in a histogram stand for, and so how they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// `950`, `3.30 M`.
    Count,
    /// `48 B`, `612 MiB`.
    Bytes,
    /// `300 ns`, `1.14 s`, `2.5 hours`.
    Nanoseconds,
}

/// One multiple of a unit, such as MiB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub(crate) factor: f64,
    pub(crate) suffix: &'static str,
}

/// The units of time above a second, the longest first: the seconds of each, and the least count that
/// it is used for. None reads "1 hours".
const LONG_TIMES: [(f64, f64, &str); 3] = [
    (86_400.0, 2.0, " days"),
    (3600.0, 2.0, " hours"),
    (60.0, 1.0, " min"),
];

impl Unit {
    /// The multiple in which `value` is shown.
    fn scale(self, value: f64) -> Scale {
        let is_reached = |(seconds, least, _): &_| value >= seconds * least * 1e9;
        match LONG_TIMES.into_iter().find(is_reached) {
            Some((seconds, _, suffix)) if self == Self::Nanoseconds => Scale {
                factor: seconds * 1e9,
                suffix,
            },
            _ => self.metric_scale(value),
        }
    }

    /// The smallest multiple in which `value` reads under 1000, or else seconds.
    pub(crate) fn metric_scale(self, value: f64) -> Scale {
        let (step, suffixes): (f64, &[&str]) = match self {
            Self::Count => (1000.0, &["", " k", " M", " G", " T", " P", " E"]),
            Self::Bytes => (
                1024.0,
                &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"],
            ),
            Self::Nanoseconds => (1000.0, &[" ns", " µs", " ms", " s"]),
        };
        let mut scale = Scale {
            factor: 1.0,
            suffix: suffixes[0],
        };
        for &suffix in &suffixes[1..] {
            if value / scale.factor < 999.5 {
                break;
            }
            scale = Scale {
                factor: scale.factor * step,
                suffix,
            };
        }
        scale
    }

    /// `value` to three digits.
    pub fn format(self, value: u64) -> String {
        self.format_to(value as f64, 3)
    }

    /// `value` to `digits` significant digits, without zeros after the point.
    pub(crate) fn format_to(self, value: f64, digits: i32) -> String {
        // Only a damaged file holds more, or less.
        let value = if value > 0.0 {
            value.min(u64::MAX as f64)
        } else {
            0.0
        };
        let scale = self.scale(self.scale(value).round(value, digits));
        let rounded = scale.round(value, digits) / scale.factor;
        format!("{}{}", (rounded * 100.0).round() / 100.0, scale.suffix)
    }
}

impl Scale {
    fn round(self, value: f64, digits: i32) -> f64 {
        let magnitude = (value / self.factor).max(1.0).log10().floor() as i32;
        let step = (10_f64.powi(magnitude + 1 - digits) * self.factor).max(1.0);
        (value / step).round() * step
    }
}

#[cfg(test)]
mod tests {
    use super::Unit::{Bytes, Count, Nanoseconds};

    #[test]
    fn numbers_read_under_a_thousand_with_the_digits_asked_for() {
        for (unit, value, digits, text) in [
            (Bytes, 0.0, 3, "0 B"),
            (Bytes, 999.0, 3, "999 B"),
            (Bytes, 1000.0, 3, "0.98 KiB"),
            (Bytes, 4096.0, 3, "4 KiB"),
            (Bytes, 641_728_512.0, 3, "612 MiB"),
            (Bytes, 641_728_512.0, 2, "610 MiB"),
            (Bytes, f64::INFINITY, 3, "16 EiB"),
            (Count, 2.6, 3, "3"),
            (Count, 998_000.0, 2, "1 M"),
            (Count, f64::NAN, 2, "0"),
            (Nanoseconds, 1_140_000_000.0, 3, "1.14 s"),
            (Nanoseconds, 59.9e9, 3, "59.9 s"),
            (Nanoseconds, 59.9e9, 2, "1 min"),
            (Nanoseconds, 5400e9, 3, "90 min"),
            (Nanoseconds, 7199e9, 3, "2 hours"),
            (Nanoseconds, 86_400e9, 3, "24 hours"),
            (Nanoseconds, 259_000e9, 3, "3 days"),
            (Nanoseconds, 31.5 * 86_400e9, 3, "31.5 days"),
        ] {
            assert_eq!(unit.format_to(value, digits), text);
        }
    }
}
