//! What the reports say of labels.

use std::hint::black_box;
use std::io::Read;

use heapsift::label;
use heapsift_reports::{Merger, Style};

use crate::support::{Child, Saved};
use crate::{keep, kept};

fn screen(profile: &Saved) -> String {
    heapsift_reports::summary(
        profile,
        Style {
            colour: false,
            unicode: true,
        },
    )
}

/// Tenant 7 leaks 9 MB, and all the others together 1 MB, through one and the same path.
pub(crate) fn one_tenant_leaks() {
    let _route = label("route", "/upload");
    for round in crate::support::paced(10_000, std::time::Duration::from_millis(1500)) {
        let tenant = if round % 10 == 0 { round } else { 7 };
        let _tenant = label("tenant", &format!("t{tenant}"));
        keep(1000);
        drop(black_box(vec![1_u8; 500]));
        if round == 4999 && std::env::var_os("SAVE_HALF").is_some() {
            heapsift::snapshot().unwrap().save("half.json").unwrap();
        }
    }
}

pub(crate) fn a_growing_row_names_its_tenant() {
    let screen = screen(&Child::new(one_tenant_leaks).dense().run().profile());
    let lines = Vec::from_iter(screen.lines().map(str::trim));
    assert!(
        lines.contains(&"all with route=/upload") && lines.contains(&"90% with tenant=t7"),
        "{screen}"
    );
    let table = Vec::from_iter(
        lines
            .iter()
            .skip_while(|line| !line.starts_with("Labels"))
            .skip(1)
            .take(2),
    );
    assert!(
        table[0].starts_with("route=/upload") && table[1].starts_with("tenant=t7 "),
        "{screen}"
    );
    assert!(
        table[1].contains("8.58 MiB") && table[1].ends_with("12.9 MiB"),
        "{screen}"
    );
}

pub(crate) fn a_window_and_a_sum_keep_their_labels() {
    const LEAKING: &str = "route=/upload tenant=t7";
    let ended = Child::new(one_tenant_leaks)
        .env("SAVE_HALF", "1")
        .dense()
        .run();
    let (half, whole) = (Saved::load(&ended.path("half.json")), ended.profile());
    let window = kept(&Saved(heapsift_reports::since(&whole, &half)));
    assert_eq!((window[LEAKING], window.len()), (4_500_000, 501));

    let mut merger = Merger::default();
    [&half, &whole]
        .into_iter()
        .for_each(|profile| merger.add("a", profile));
    let sum = kept(&Saved(merger.finish()));
    assert_eq!(
        (sum[LEAKING], sum["route=/upload tenant=t0"], sum.len()),
        (13_500_000, 2000, 1001)
    );
}

pub(crate) fn hostile_values() {
    let _tenant = label("tenant", "</script><b>\x1b[2J\nnext");
    (0..1000).for_each(|_| keep(1000));
}

pub(crate) fn values_stay_text() {
    let child = Child::new(hostile_values).env("HEAPSIFT_OUT", "stderr,heap.html,heap.pb.gz");
    let ended = child.dense().run();
    let shown = r"</script><b>\u{1b}[2J\nnext";
    assert!(
        ended.stderr.contains(&format!("tenant={shown}")),
        "{}",
        ended.stderr
    );
    let page = std::fs::read_to_string(ended.path("heap.html")).unwrap();
    assert!(page.contains("nnext") && !page.contains("</script><b>") && !page.contains('\x1b'));
    let (packed, mut pprof) = (std::fs::read(ended.path("heap.pb.gz")).unwrap(), Vec::new());
    flate2::read::GzDecoder::new(&packed[..])
        .read_to_end(&mut pprof)
        .unwrap();
    assert!(String::from_utf8_lossy(&pprof).contains(shown));
}
