//! Draws the live view.

use std::time::{Duration, Instant};

use heapsift_profile::printable;
use heapsift_reports::Topic;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::Line;
use ratatui::widgets::{List, ListState, Paragraph, Wrap};

use super::state::State;

/// A failure's message gets this many lines.
const FAILURE_LINES: u16 = 2;
/// The selected row's details get at least this many lines, so that the list doesn't jump as the
/// selection moves.
const DETAIL_LINES: usize = 5;

pub(crate) fn draw(frame: &mut Frame<'_>, state: &mut State, now: Instant, colour: bool) {
    let ink = |hue| match colour {
        true => Style::new().fg(hue),
        false => Style::new(),
    };
    let head = state.dashboard.head(frame.area().width.into());
    let notice = match &state.failure {
        // The message may quote the server, so escape it.
        Some(cause) => Some((printable(cause).into_owned(), Color::Red, FAILURE_LINES)),
        None => state
            .notice(now)
            .map(|text| (text.to_owned(), Color::Yellow, 1)),
    };
    let [top, body, message, keys] = Layout::vertical([
        Constraint::Max(head.len() as u16 + 1),
        Constraint::Min(3),
        Constraint::Length(notice.as_ref().map_or(1, |notice| notice.2)),
        Constraint::Length(1),
    ])
    .areas(frame.area());

    frame.render_widget(titled(head), top);
    match state.callers_scroll {
        Some(_) => draw_callers(frame, body, state),
        None => draw_rows(frame, body, state, ink(Color::Yellow)),
    }
    if let Some((text, hue, _)) = notice {
        let text = Paragraph::new(text).wrap(Wrap { trim: true });
        frame.render_widget(text.style(ink(hue)), message);
    }
    draw_keys(frame, keys, state, now);
}

/// A paragraph whose first line is its title.
fn titled(lines: Vec<String>) -> Paragraph<'static> {
    let mut lines = Vec::from_iter(lines.into_iter().map(Line::from));
    if let Some(title) = lines.first_mut() {
        title.style = Style::new().bold();
    }
    Paragraph::new(lines)
}

fn draw_rows(frame: &mut Frame<'_>, area: Rect, state: &mut State, growing: Style) {
    let (dashboard, width) = (&state.dashboard, area.width.into());
    let Some((index, selected)) = state.selected() else {
        return frame.render_widget("No row has been sampled for this list yet.", area);
    };
    let details = dashboard.details(selected, width);
    let detail_lines = (details.len().max(DETAIL_LINES) as u16).min(area.height / 2);
    let [headings, list, _, below] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(detail_lines.min(1)),
        Constraint::Length(detail_lines),
    ])
    .areas(area);

    let mut table = dashboard.table(state.topic, width).into_iter();
    frame.render_widget(titled(Vec::from_iter(table.next())), headings);
    let rows = table.zip(dashboard.rows(state.topic));
    let rows = rows.map(|(line, row)| match row.is_growing() {
        true => Line::styled(line, growing),
        false => Line::from(line),
    });
    let rows = List::new(rows).highlight_style(Style::new().reversed());
    let mut position = ListState::default()
        .with_offset(state.rows_scroll)
        .with_selected(Some(index));
    frame.render_stateful_widget(rows, list, &mut position);
    frame.render_widget(titled(details), below);
    state.rows_scroll = position.offset();
}

fn draw_callers(frame: &mut Frame<'_>, area: Rect, state: &mut State) {
    let (Some((_, row)), Some(scroll)) = (state.selected(), state.callers_scroll) else {
        return;
    };
    let details = state.dashboard.details(row, area.width.into());
    let mut callers = state.dashboard.callers(row, area.width.into());
    let detail_lines = (details.len() as u16 + 1).min(area.height / 2);
    let [above, below] =
        Layout::vertical([Constraint::Length(detail_lines), Constraint::Fill(1)]).areas(area);

    // The title stays, and the scroll stops where the last line shows.
    let scroll = scroll.min(callers.len().saturating_sub(below.height.max(1).into()));
    callers.drain(1..=scroll);
    frame.render_widget(titled(details), above);
    frame.render_widget(titled(callers), below);
    state.callers_scroll = Some(scroll);
}

fn draw_keys(frame: &mut Frame<'_>, area: Rect, state: &State, now: Instant) {
    let order = match state.topic {
        Topic::Growing => "growth",
        Topic::Churn => "churn",
        other => other.metric().key(),
    };
    let way = match state.callers_scroll {
        Some(_) => "Esc back",
        None => "Enter callers",
    };
    let age = Duration::from_secs((now - state.fetched_at).as_secs());
    let retrying = state.failure.as_ref().map_or("", |_| "retrying; ");
    let age = format!("{retrying}{} old ", humantime::format_duration(age));
    let keys = format!(" q quit   s sort: {order}   {way}   h holders");
    frame.render_widget(Line::from(keys).style(Style::new().reversed()), area);
    frame.render_widget(Line::from(age).right_aligned(), area);
}
