//! What the live view shows, and how keys and new profiles change that.

use std::mem;
use std::time::{Duration, Instant};

use heapsift_reports::{Dashboard, DashboardRow, RowKey, Topic};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

const NOTICE_LASTS: Duration = Duration::from_secs(15);
const PAGE_LINES: isize = 10;

pub(crate) struct Fetched {
    pub(crate) dashboard: Dashboard,
    pub(crate) hint: Option<&'static str>,
}

/// How one fetch ended.
pub(crate) struct FetchOutcome {
    pub(crate) was_scan: bool,
    pub(crate) result: Result<Fetched, String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Quit,
    Scan,
}

pub(crate) struct State {
    pub(super) dashboard: Dashboard,
    pub(super) topic: Topic,
    /// The row that the user moved to. It stays chosen as the rows change places.
    chosen: Option<RowKey>,
    /// How many lines the callers are scrolled by. It is `None` unless they are open.
    pub(super) callers_scroll: Option<usize>,
    /// The first row on the screen.
    pub(super) rows_scroll: usize,
    pub(super) fetched_at: Instant,
    /// Why the last fetch failed, if it did.
    pub(super) failure: Option<String>,
    notice: Option<(&'static str, Instant)>,
    is_scanning: bool,
}

impl State {
    pub(crate) fn new(first: Fetched, now: Instant) -> Self {
        Self {
            dashboard: first.dashboard,
            topic: Topic::Growing,
            chosen: None,
            callers_scroll: None,
            rows_scroll: 0,
            fetched_at: now,
            failure: None,
            notice: None,
            is_scanning: false,
        }
    }

    /// After a failure the last profile stays: it may be all that is left of a process that was killed.
    pub(crate) fn receive(&mut self, update: FetchOutcome, now: Instant) {
        self.is_scanning &= !update.was_scan;
        let Fetched { dashboard, hint } = match update.result {
            Ok(fetched) => fetched,
            Err(cause) => {
                self.failure = Some(cause);
                return;
            }
        };
        let is_new_run = dashboard.run().id != self.dashboard.run().id;
        let earlier = mem::replace(&mut self.dashboard, dashboard);
        self.dashboard.keep_holders_of(earlier);
        let notice = hint
            .or(is_new_run.then_some("the service has restarted"))
            .or(update
                .was_scan
                .then_some("scanned: a row's holders are under it, if any were found"));
        self.notice = notice.map(|text| (text, now)).or(self.notice);
        (self.failure, self.fetched_at) = (None, now);
        if self.chosen_index().is_none() {
            self.callers_scroll = None;
        }
    }

    pub(crate) fn press(&mut self, key: KeyEvent) -> Option<Action> {
        if key.kind == KeyEventKind::Release {
            return None;
        }
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Action::Quit);
        }
        match key.code {
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Char('h') if !self.is_scanning => {
                self.is_scanning = true;
                return Some(Action::Scan);
            }
            KeyCode::Char('s') | KeyCode::Tab => {
                let later = Dashboard::TOPICS
                    .into_iter()
                    .skip_while(|&it| it != self.topic);
                self.topic = later.chain(Dashboard::TOPICS).nth(1).unwrap_or(self.topic);
                (self.chosen, self.callers_scroll) = (None, None);
            }
            KeyCode::Enter | KeyCode::Right => {
                self.chosen = self.selected().map(|(_, row)| row.key.clone());
                self.callers_scroll = self.chosen.as_ref().map(|_| 0);
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace => self.callers_scroll = None,
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-PAGE_LINES),
            KeyCode::PageDown => self.step(PAGE_LINES),
            KeyCode::Home => self.step(isize::MIN),
            KeyCode::End => self.step(isize::MAX),
            _ => {}
        }
        None
    }

    fn step(&mut self, lines: isize) {
        if let Some(scroll) = &mut self.callers_scroll {
            *scroll = scroll.saturating_add_signed(lines);
        } else if let Some((index, _)) = self.selected() {
            let rows = self.dashboard.rows(self.topic);
            let index = index.saturating_add_signed(lines).min(rows.len() - 1);
            self.chosen = Some(rows[index].key.clone());
        }
    }

    fn chosen_index(&self) -> Option<usize> {
        let mut rows = self.dashboard.rows(self.topic).iter();
        rows.position(|row| Some(&row.key) == self.chosen.as_ref())
    }

    /// The chosen row, or the first row if the chosen one is not in the list.
    pub(super) fn selected(&self) -> Option<(usize, &DashboardRow)> {
        let index = self.chosen_index().unwrap_or(0);
        Some((index, self.dashboard.rows(self.topic).get(index)?))
    }

    /// What has just happened, or is happening.
    pub(super) fn notice(&self, now: Instant) -> Option<&'static str> {
        let recent = self.notice.filter(|&(_, at)| now - at < NOTICE_LASTS);
        let scanning = self.is_scanning.then_some("scanning for holders");
        scanning.or(recent.map(|(text, _)| text))
    }
}
