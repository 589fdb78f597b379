//! What is said of a finding, in the text and on the page alike.

use super::numbers::{blocks, exact_bytes, percent, rough, sparkline, time};
use crate::{
    Advice, Cause, Cure, Figures, Finding, Growth, Holder, Metric, Profile, Root, Stacks, Unit,
};

/// A longer name and location would be cut at the edge of the screen.
const MAX_PLACE_BYTES: usize = 58;
const MAX_HOLDER_BYTES: usize = 66;
const MAX_VARIABLE_BYTES: usize = 48;

/// What stands beside the bytes: the shape of its growth, its blocks, or its share of `whole`.
pub(crate) fn amount(finding: &Finding<'_>, whole: &Figures, counts_blocks: bool) -> String {
    match &finding.growth {
        Some(growth) => sparkline(&growth.shape.map(|bytes| bytes as f64), '▁'),
        None if counts_blocks => blocks(finding.row.figures.blocks),
        None => percent(finding.bytes.share_of(whole.bytes(finding.metric))),
    }
}

/// The call that its line made, with the type of its blocks, or a mark if they are C's.
pub(crate) fn call(finding: &Finding<'_>) -> Option<String> {
    let call = finding.call.as_ref().map(|call| call.call.clone());
    match finding.row.is_c {
        true => Some(format!("{} (C)", call.as_deref().unwrap_or("malloc"))),
        false => match (call, finding.block_type.as_deref()) {
            (Some(call), Some(block_type)) => Some(with_type(&call, block_type)),
            (call, block_type) => call.or(block_type.map(str::to_owned)),
        },
    }
}

/// Such as `Vec<u8>::with_capacity`, or `Iterator::collect → Vec<Key>`.
fn with_type(call: &str, block_type: &str) -> String {
    let container = block_type.split('<').next().unwrap_or_default();
    match call
        .strip_prefix(container)
        .filter(|method| method.starts_with("::"))
    {
        Some(method) => format!("{block_type}{method}"),
        None if block_type == "String" && (call == "format!" || call.ends_with("to_string")) => {
            call.to_owned()
        }
        None => format!("{call} → {block_type}"),
    }
}

/// The lines that say what holds a finding's bytes.
pub(crate) fn holders(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for holder in &finding.holders {
        let share = match holder.share {
            Some(share) if holder.may_hold_more => format!("at least {} ", percent(share)),
            Some(share) => format!("{} ", percent(share)),
            None => String::new(),
        };
        let line = format!(
            "{share}held by {}",
            what_holds(stacks, holder, finding.row.is_c)
        );
        match holder
            .container
            .map(|node| place(stacks, stacks.home(node)))
        {
            Some(place) if line.len() + place.len() <= MAX_HOLDER_BYTES => {
                lines.push(format!("{line} from {place}"));
            }
            Some(place) => lines.extend([line, format!("  from {place}")]),
            None => lines.push(line),
        }
        let variable = holder
            .variable
            .as_deref()
            .filter(|_| holder.container.is_some());
        lines.extend(variable.map(|name| format!("  in static {}", variable_name(name))));
    }
    lines
}

fn what_holds(stacks: &Stacks<'_>, holder: &Holder, is_c: bool) -> String {
    let block = holder.container.map(|node| {
        stacks
            .block_type(node)
            .unwrap_or_else(|| "a block".to_owned())
    });
    match (block, holder.root, &holder.variable) {
        (Some(block), Some(Root::Cycle), _) => format!("a cycle: {block}"),
        (Some(block), ..) => block,
        (None, Some(Root::Cycle), _) => "a cycle".to_owned(),
        (None, Some(Root::Static), Some(name)) => format!("static {}", variable_name(name)),
        (None, Some(Root::Static), None) => "a static".to_owned(),
        (None, Some(Root::Stack), _) => "a thread's stack".to_owned(),
        (None, ..) if is_c => "nothing: forgotten, or never freed by its C owner".to_owned(),
        (None, ..) => "nothing: it was forgotten or leaked".to_owned(),
    }
}

/// A long path keeps its end, where the variable's own name is.
fn variable_name(mut path: &str) -> &str {
    while let Some((_, rest)) = path
        .split_once("::")
        .filter(|_| path.len() > MAX_VARIABLE_BYTES)
    {
        path = rest;
    }
    path
}

/// The function and the line of `node`.
pub(crate) fn place(stacks: &Stacks<'_>, node: u32) -> String {
    let place = stacks.place(node);
    let whole = format!("{}  {}", place.function.name, place.location());
    match whole.len() > MAX_PLACE_BYTES && place.function.file.is_some() {
        true => format!(
            "{}  {}",
            place.function.brief_name(),
            place.brief_location()
        ),
        false => whole.trim_end().to_owned(),
    }
}

/// The line of `node` or, where that is unknown, its function.
pub(super) fn brief_place(stacks: &Stacks<'_>, node: u32) -> String {
    let place = stacks.place(node);
    match place.function.file {
        Some(_) => place.brief_location(),
        None => place.function.brief_name(),
    }
}

/// The lines under a finding.
pub(crate) fn under(
    stacks: &Stacks<'_>,
    finding: &Finding<'_>,
    counts_blocks: bool,
) -> Vec<String> {
    let resident = finding.resident_if_little(stacks.profile()).map(|bytes| {
        let bytes = rough(Unit::Bytes, bytes as f64);
        format!("only {bytes} is resident: the rest was never touched")
    });
    if let Some(growth) = &finding.growth {
        return of_growth(stacks, growth)
            .into_iter()
            .chain(resident)
            .collect();
    }
    let size = || size(&finding.row.figures);
    let remark = match finding.advice {
        Some(advice) => Some(of_advice(advice, &size())),
        None => (counts_blocks && finding.inner.is_none()).then(size),
    };
    remark.into_iter().chain(resident).collect()
}

fn size(figures: &Figures) -> String {
    let mean = figures.bytes(Metric::Allocated).bytes as f64 / figures.blocks.count;
    match figures.block_bytes {
        Some(size) => format!("{} each", exact_bytes(size.into())),
        None => format!("{} on average", rough(Unit::Bytes, mean)),
    }
}

fn of_advice(Advice { cause, cure }: Advice, size: &str) -> String {
    let cause = match cause {
        Cause::Regrown => "regrown step by step".to_owned(),
        Cause::RegrownInside => "regrown step by step inside that call".to_owned(),
        Cause::NeverShrank => "regrown, and never shrank".to_owned(),
        Cause::ShortLived { within_ns } => format!("{size}, freed within {}", time(within_ns)),
    };
    let cure = match cure {
        None => return cause,
        Some(Cure::Reserve) => "reserve its capacity",
        Some(Cure::ReserveOnce) => "ask for all the room at once",
        Some(Cure::Shrink) => "shrink_to_fit once it is filled or drained",
        Some(Cure::ReuseBuffer) => "reuse a buffer",
        Some(Cure::KeepOrBorrow) => "keep it, or borrow",
    };
    format!("{cause}: {cure}")
}

fn of_growth(stacks: &Stacks<'_>, growth: &Growth) -> Vec<String> {
    let profile = stacks.profile();
    let mut pace = format!("gained {}", rate(growth));
    if growth.from_ns > growth.to_ns / 8 {
        pace += &format!(
            " from {} on",
            rough(Unit::Nanoseconds, growth.from_ns as f64)
        );
    }
    if growth.freed_at_end {
        pace += ", freed only as the run ended";
    } else if profile.run.at_exit {
        pace += ", and never freed it";
    }
    let place = |node| place(stacks, node);
    let mut lines = vec![pace];
    if growth.lines > 1 {
        lines.push(format!(
            "spread over {} lines that are called from here",
            growth.lines
        ));
    }
    lines.extend(
        growth
            .through
            .map(|caller| format!("{} through {}", part(caller.share), place(caller.node))),
    );
    lines.extend(
        growth
            .phase
            .map(|(phase, share)| format!("{} in {}", part(share), phase_path(profile, phase))),
    );
    let labels = growth.labels.iter();
    lines.extend(labels.map(|(label, share)| format!("{} with {label}", part(*share))));
    if let [first, others @ ..] = &growth.also_regrown_at[..] {
        let more = match others.len() {
            0 => String::new(),
            more => format!(", and {more} more"),
        };
        lines.push(format!("also regrown by {}{more}", place(*first)));
    }
    lines
}

/// In the largest unit of time that the growth lasted for twice over.
fn rate(growth: &Growth) -> String {
    let seconds = growth.to_ns.saturating_sub(growth.from_ns) as f64 / 1e9;
    let longer = [(86_400.0, "a day"), (3600.0, "an hour"), (60.0, "a minute")];
    let unit = longer
        .into_iter()
        .find(|&(length, _)| seconds >= 2.0 * length);
    let (length, name) = unit.unwrap_or((1.0, "a second"));
    format!(
        "{} {name}",
        rough(Unit::Bytes, growth.bytes_per_second * length)
    )
}

fn part(share: f64) -> String {
    match share {
        0.995.. => "all".to_owned(),
        _ => percent(share),
    }
}

/// Such as `request › upload`: the phase, after the few that it lies directly within.
fn phase_path(profile: &Profile, phase: u32) -> String {
    let outwards =
        std::iter::successors(Some(phase), |&phase| profile.phases[phase as usize].parent);
    let mut names: Vec<_> = outwards
        .take(4)
        .map(|phase| &*profile.phases[phase as usize].name)
        .collect();
    names.reverse();
    names.join(" › ")
}
