//! `heapsift top`: its screen on ratatui's test backend, and the whole command on a terminal.

#[allow(dead_code, reason = "these tests use a part")]
#[path = "../../../reports/tests/reports/builder.rs"]
mod builder;
#[cfg(target_os = "linux")]
pub(crate) mod on_a_terminal;
#[path = "../../../src/bin/heapsift/top/screen.rs"]
mod screen;
#[path = "../../../src/bin/heapsift/top/state.rs"]
mod state;

use std::time::{Duration, Instant};

use heapsift_profile::{Memory, Profile, Root, Scan, Site, Vote};
use heapsift_reports::{Dashboard, Style};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;

use crate::cli::assert_refused;
use crate::mock::Mock;
use crate::support::Child;
use crate::two_stages;
use builder::{CHECKPOINTS, MIB, node, site};
use state::{Action, FetchOutcome, Fetched, State};

const STYLE: Style = Style {
    colour: false,
    unicode: true,
};

/// A running service: a leak of 32 MiB through two callers, a level cache of 50 MiB, and churn.
fn service() -> Profile {
    let mut profile = builder::run();
    (profile.run.at_exit, profile.run.id) = (false, "first".to_owned());
    let mut holding = |path: &[&str], bytes: fn(u64) -> u64| {
        let path = [&["shop::main @ /shop/src/main.rs:5"], path].concat();
        Site {
            live_bytes: bytes(CHECKPOINTS),
            peak_bytes: bytes(CHECKPOINTS),
            ..builder::holding(
                (1..=CHECKPOINTS).map(bytes),
                site(node(&mut profile, &path), 100 * MIB, 200, 1000),
            )
        }
    };
    let encode = "shop::encode @ /shop/src/codec.rs:31";
    *profile.heaps.rust_mut() = vec![
        holding(&["shop::upload @ /shop/src/upload.rs:88", encode], |step| {
            step * MIB * 3 / 8
        }),
        holding(&["shop::resize @ /shop/src/resize.rs:7", encode], |step| {
            step * MIB / 8
        }),
        holding(&["shop::cache @ /shop/src/cache.rs:12"], |_| 50 * MIB),
        holding(&["shop::parse @ /shop/src/parse.rs:3"], |_| 0),
    ];
    profile.totals.live_bytes = 82 * MIB;
    profile.memory = Some(Memory {
        rss_bytes: 200 * MIB,
        heap_bytes: Some(90 * MIB),
        kept_bytes: Some(100 * MIB),
        other_bytes: 10 * MIB,
        ..Memory::default()
    });
    profile
}

fn fetched(profile: &Profile) -> Fetched {
    Fetched {
        dashboard: Dashboard::new(profile, STYLE),
        hint: None,
    }
}

/// The view, on a clock that only the test moves.
struct View {
    state: State,
    now: Instant,
}

impl View {
    fn of(profile: &Profile) -> Self {
        let now = Instant::now();
        let state = State::new(fetched(profile), now);
        Self { state, now }
    }

    fn press(&mut self, key: KeyCode) -> Option<Action> {
        self.state.press(key.into())
    }

    fn receive(&mut self, was_scan: bool, result: Result<Fetched, String>) {
        self.state
            .receive(FetchOutcome { was_scan, result }, self.now);
    }

    fn text_at(&mut self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let draw =
            |frame: &mut ratatui::Frame<'_>| screen::draw(frame, &mut self.state, self.now, true);
        let cells = &terminal.draw(draw).unwrap().buffer.content;
        let lines = cells.chunks(width.max(1).into());
        let lines = lines.map(|line| String::from_iter(line.iter().map(|cell| cell.symbol())));
        Vec::from_iter(lines).join("\n")
    }

    /// Checks that each of `parts` is on a screen of 80 by 24, in that order, whatever the spacing.
    #[track_caller]
    fn shows(&mut self, parts: &[&str]) {
        let screen = self.text_at(80, 24);
        let words = Vec::from_iter(screen.split_whitespace()).join(" ");
        let rest = (parts.iter()).try_fold(&*words, |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some(), "{parts:?} are not in\n{screen}");
    }
}

pub(crate) fn growth_comes_first_in_the_words_of_the_text() {
    let (profile, mut view) = (service(), View::of(&service()));
    view.shows(&[
        "RSS 200 MiB live now 82 MiB",
        "100 MiB 50% freed, but kept",
        "90 MiB 45% Rust heap",
    ]);
    let text = heapsift_reports::summary(&profile, STYLE);
    let mut growing = text
        .lines()
        .skip_while(|line| *line != "Kept growing")
        .skip(1);
    let [row, pace, through] = [(); 3].map(|()| growing.next().unwrap().trim());
    let gained = row.split("  ").next().unwrap();
    view.shows(&[
        gained,
        "shop::encode src/codec.rs:31",
        "50 MiB shop::cache",
        &format!("{pace}; {}", through.replace("  ", " ")),
    ]);
}

pub(crate) fn keys_sort_the_rows_and_open_their_callers() {
    let mut view = View::of(&service());
    view.press(KeyCode::Enter);
    view.shows(&[
        "(bytes gained)",
        "100% shop::encode",
        "75% ├─ shop::upload src/upload.rs:88",
        "│ shop::main",
        "25% └─ shop::resize",
    ]);
    assert!(!view.text_at(80, 14).contains("shop::resize"));
    view.press(KeyCode::End);
    assert!(view.text_at(80, 14).contains("shop::resize"));
    view.press(KeyCode::Esc);
    view.shows(&["function", "Enter callers"]);

    view.press(KeyCode::Char('s'));
    view.shows(&["function", "shop::cache", "shop::encode", "sort: live"]);
    // The chosen row is followed when it changes places.
    view.press(KeyCode::Down);
    let mut later = service();
    later.heaps.rust_mut()[0].live_bytes = 90 * MIB;
    view.receive(false, Ok(fetched(&later)));
    view.press(KeyCode::Enter);
    view.shows(&["(bytes live)", "100% shop::encode"]);

    for order in ["peak", "churn"] {
        view.press(KeyCode::Char('s'));
        view.shows(&[&format!("sort: {order}")]);
    }
    view.shows(&["allocated function", "shop::parse"]);
    view.press(KeyCode::Char('s'));
    view.shows(&["sort: growth"]);
    assert_eq!(view.press(KeyCode::Char('q')), Some(Action::Quit));
}

pub(crate) fn holders_stay_until_the_service_restarts() {
    let mut view = View::of(&service());
    assert_eq!(view.press(KeyCode::Char('h')), Some(Action::Scan));
    assert_eq!(view.press(KeyCode::Char('h')), None);
    view.shows(&["scanning for holders"]);
    let mut scanned = service();
    scanned.scan = Some(Scan::Complete);
    for site in scanned.heaps.rust_mut() {
        site.holders = vec![Vote {
            samples: 100,
            bytes: site.live_bytes,
            root: Some(Root::Nothing),
            ..Vote::default()
        }];
    }
    view.receive(true, Ok(fetched(&scanned)));
    view.receive(false, Ok(fetched(&service())));
    view.shows(&["held by nothing"]);

    view.now += Duration::from_secs(7);
    view.receive(false, Err("connection refused".to_owned()));
    view.shows(&["shop::encode", "connection refused", "retrying; 7s old"]);
    let mut restarted = service();
    restarted.run.id = "second".to_owned();
    view.receive(false, Ok(fetched(&restarted)));
    view.shows(&["has restarted", "holders 0s old"]);
    assert!(!view.text_at(80, 24).contains("held by"));
    assert_eq!(view.press(KeyCode::Char('h')), Some(Action::Scan));
}

pub(crate) fn any_name_stays_text_on_a_screen_of_any_size() {
    const ESCAPE: &str = "\x1b]0;x\x07\u{9b}\n\u{202e}界";
    let mut hostile = service();
    hostile.run.program.insert_str(0, ESCAPE);
    for frame in &mut hostile.frames {
        frame.function.as_mut().unwrap().push_str(ESCAPE);
        frame.file.as_mut().unwrap().push_str(ESCAPE);
    }
    for profile in [hostile, Profile::default()] {
        let mut view = View::of(&profile);
        view.receive(false, Err(format!("refused{ESCAPE}")));
        view.shows(&["refused\\u{1b}]0;x"]);
        for key in [
            KeyCode::Home,
            KeyCode::Enter,
            KeyCode::End,
            KeyCode::Tab,
            KeyCode::End,
        ] {
            view.press(key);
            for (width, height) in [(0, 0), (1, 1), (7, 30), (80, 3), (80, 24), (300, 90)] {
                let text = view.text_at(width, height);
                assert!(
                    !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
                    "{text:?}"
                );
                // The backend drops what it can't print, so the escape is looked for as well.
                let is_escaped =
                    text.matches("]0;x").count() == text.matches("\\u{1b}]0;x").count();
                assert!(is_escaped || width < 300, "{text}");
            }
        }
    }
}

pub(crate) fn it_needs_a_terminal_and_a_url() {
    let (ran, mock) = (Child::new(two_stages).run(), Mock::start());
    assert_refused(&ran, &format!("top {}", mock.url), &["needs a terminal"]);
    assert_refused(&ran, "top heap.json", &["such as http://"]);
}
