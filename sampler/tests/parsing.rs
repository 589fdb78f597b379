//! Intervals as people type them.

use heapsift_sampler::Interval;

#[test]
fn every_spelling_gives_its_size() {
    let spellings = [
        ("1", 1),
        (" 4096\r\n", 4096),
        ("65_536", 65_536),
        ("64 B", 64),
        ("4k", 4096),
        ("4K", 4096),
        ("4kB", 4000),
        ("512KiB", 512 << 10),
        ("512\u{a0}kib", 512 << 10),
        ("2Mi", 2 << 20),
        ("1.5 MB", 1_500_000),
        ("1.5m", 3 << 19),
        (".5k", 512),
        ("1G", 1 << 30),
    ];
    for (text, bytes) in spellings {
        assert_eq!(text.parse(), Ok(Interval::bytes(bytes)), "{text:?}");
    }
    assert_eq!(" AUTO ".parse(), Ok(Interval::AUTO));
}

#[test]
fn ambiguous_and_impossible_sizes_are_refused() {
    let long = "9".repeat(60);
    for text in [
        "", "k", ".", "0", "-4", "1,500", "1,5k", "4.096", "1.2.3k", "0.0001k", "4 kk", "1e3",
        "2T", "４", "4é", &long,
    ] {
        assert!(text.parse::<Interval>().is_err(), "{text:?}");
    }
}

#[test]
fn an_interval_reads_back_from_its_text() {
    for interval in [
        Interval::AUTO,
        Interval::bytes(0),
        Interval::bytes(u64::MAX),
    ] {
        assert_eq!(interval.to_string().parse(), Ok(interval));
    }
}
