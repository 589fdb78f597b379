//! Sizes as people type them.

const UNITS: [(&str, u64); 15] = [
    ("", 1),
    ("b", 1),
    ("bytes", 1),
    ("k", 1 << 10),
    ("kib", 1 << 10),
    ("kb", 1_000),
    ("m", 1 << 20),
    ("mib", 1 << 20),
    ("mb", 1_000_000),
    ("g", 1 << 30),
    ("gib", 1 << 30),
    ("gb", 1_000_000_000),
    ("t", 1 << 40),
    ("tib", 1 << 40),
    ("tb", 1_000_000_000_000),
];

/// Reads a size such as `4096`, `4k`, `512KiB` or `1.5 MB`, without allocating.
///
/// `k`, `M`, `G`, `T` and `KiB`… are powers of 1024; `kB`, `MB`… of 1000. Letter case and
/// surrounding spaces don't matter, and digits may be grouped with `_`. A comma is refused, as is
/// a fraction with no unit: `1,500` and `4.096` each mean two things.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim();
    let number_end = text
        .find(|c: char| !matches!(c, '0'..='9' | '.' | '_'))
        .unwrap_or(text.len());
    let (number, unit) = text.split_at(number_end);
    let unit = unit.trim_start();
    // `Mi` and `Gi` are how Kubernetes spells the binary units.
    let is_named = |name: &str| {
        unit.eq_ignore_ascii_case(name)
            || (name.ends_with("ib") && unit.eq_ignore_ascii_case(&name[..2]))
    };
    let &(_, scale) = UNITS.iter().find(|(name, _)| is_named(name))?;

    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = |part| str::bytes(part).filter(|&byte| byte != b'_');
    let mut all_digits = digits(whole).chain(digits(fraction)).peekable();
    all_digits.peek()?;
    let mantissa = all_digits.try_fold(0u128, |sum, byte| {
        sum.checked_mul(10)?
            .checked_add(char::from(byte).to_digit(10)?.into())
    })?;
    let divisor = 10u128.checked_pow(digits(fraction).count().try_into().ok()?)?;
    if scale == 1 && !fraction.is_empty() {
        return None;
    }
    let bytes = mantissa.checked_mul(scale.into())? / divisor;
    (bytes > 0 || mantissa == 0).then_some(bytes.try_into().ok()?)
}
