//! What is said of a finding, in the text and on the page alike.

use heapsift_profile::{Estimate, HeapKind, Metric, Profile};

use super::numbers::{blocks, estimate_with_error, exact_bytes, percent, rough, sparkline, time};
use super::replicas::where_it_grew;
use crate::base::Unit;
use crate::findings::{Advice, Cause, Course, Cure, Figures, Finding, Growth, Rest, Topic};
use crate::stacks::Stacks;

/// A longer name and location would not fit on one line of the screen.
const MAX_PLACE_BYTES: usize = 58;

/// One thing that is said of a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remark {
    pub(crate) text: String,
    /// The name that ends the text, if it is that of a group of rows.
    pub(crate) group: Option<(Group, String)>,
    pub(crate) mention: Option<Mention>,
    /// What follows the mention. It may be empty.
    pub(crate) ending: String,
}

/// What several rows may have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Group {
    Phase(u32),
    Label,
    Holder,
}

/// A line of code that a remark names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    /// Such as `from`.
    pub(crate) preposition: &'static str,
    /// The function and its location.
    pub(crate) place: String,
    /// A node at that line.
    pub(crate) node: u32,
    /// The node of a site, if the line is named for what it allocated there.
    pub(crate) site_node: Option<u32>,
}

impl From<String> for Remark {
    fn from(text: String) -> Self {
        Self {
            text,
            group: None,
            mention: None,
            ending: String::new(),
        }
    }
}

impl Remark {
    pub(super) fn naming(text: String, group: Group, name: String) -> Self {
        Self {
            group: Some((group, name)),
            ..text.into()
        }
    }

    /// Its parts, between which a line may be broken.
    pub(crate) fn phrases(&self) -> Vec<String> {
        let mention = (self.mention.as_ref()).map(|it| format!("{} {}", it.preposition, it.place));
        let parts = [
            match &self.group {
                Some((_, name)) => format!("{} {name}", self.text),
                None => self.text.clone(),
            },
            mention.unwrap_or_default(),
            self.ending.clone(),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect()
    }
}

impl Mention {
    pub(super) fn new(stacks: &Stacks<'_>, preposition: &'static str, node: u32) -> Self {
        Self {
            preposition,
            place: place(stacks, node),
            node,
            site_node: None,
        }
    }
}

/// Says what a list leaves out, if anything.
pub(crate) fn rest(Rest { rows, bytes }: Rest) -> Option<String> {
    let bytes = estimate_with_error(bytes);
    match rows {
        0 => None,
        1 => Some(format!("and 1 more, of {bytes}")),
        _ => Some(format!("and {rows} more, {bytes} in all")),
    }
}

/// What stands beside the bytes: the shape of its growth, its blocks, or its share of `whole`.
pub(crate) fn amount(finding: &Finding<'_>, topic: Topic, whole: Estimate) -> String {
    match &finding.growth {
        Some(growth) => sparkline(&growth.shape.map(|bytes| bytes as f64), '▁'),
        None if topic == Topic::Churn => blocks(finding.row.figures.blocks),
        None => percent(finding.bytes.share_of(whole)),
    }
}

/// The call that its line made, with the type of its blocks, or a mark if they are C's.
pub(crate) fn call(finding: &Finding<'_>) -> Option<String> {
    let call = finding.call.as_ref().map(|call| call.call.clone());
    match finding.row.heap == HeapKind::C {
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

/// The function and the line of `node`.
fn place(stacks: &Stacks<'_>, node: u32) -> String {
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
pub(crate) fn brief_place(stacks: &Stacks<'_>, node: u32) -> String {
    let place = stacks.place(node);
    match place.function.file {
        Some(_) => place.brief_location(),
        None => place.function.brief_name(),
    }
}

/// Says that a growing row is the common caller of many lines, and in which replicas it grew.
pub(crate) fn scope(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Vec<Remark> {
    let Some(growth) = &finding.growth else {
        return Vec::new();
    };
    let spread = (growth.lines > 1).then(|| {
        format!(
            "spread over {} lines that are called from here",
            growth.lines
        )
    });
    let replicas = where_it_grew(stacks.profile(), growth);
    spread
        .into_iter()
        .chain(replicas)
        .map(Remark::from)
        .collect()
}

/// All else that is said of a finding, apart from its holders.
pub(crate) fn under(stacks: &Stacks<'_>, finding: &Finding<'_>, topic: Topic) -> Vec<Remark> {
    let resident = finding.resident_if_little(stacks.profile()).map(|bytes| {
        let bytes = rough(Unit::Bytes, bytes as f64);
        format!("only {bytes} is resident: the rest was never touched").into()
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
        None => (topic == Topic::Churn && finding.inner.is_none()).then(size),
    };
    remark
        .map(Remark::from)
        .into_iter()
        .chain(resident)
        .collect()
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

/// A rate is given as present only for what has not stopped.
fn pace(profile: &Profile, growth: &Growth<'_>) -> String {
    let time = |ns: u64| rough(Unit::Nanoseconds, ns as f64);
    let end_ns = growth.to_ns.saturating_add(growth.idle_ns.unwrap_or(0));
    if growth.course == Course::Stopped {
        let level_ns = profile.run.duration_ns.saturating_sub(growth.to_ns);
        return format!("level for the last {}", time(level_ns));
    }
    let length = time(growth.to_ns.saturating_sub(growth.from_ns));
    let when = match growth.idle_ns {
        Some(idle_ns) => format!(" for {length}; all was then idle for {}", time(idle_ns)),
        None if growth.from_ns > end_ns / 2 => format!(" for the last {length}"),
        None if growth.from_ns > end_ns / 8 => format!(" from {} on", time(growth.from_ns)),
        None => String::new(),
    };
    let ending = match (
        growth.freed_at_end,
        profile.run.at_exit && growth.idle_ns.is_none(),
    ) {
        (true, _) => ", freed only as the run ended",
        (_, true) => ", and never freed it",
        _ => "",
    };
    format!("gained {}{when}{ending}", rate(growth))
}

fn of_growth(stacks: &Stacks<'_>, growth: &Growth<'_>) -> Vec<Remark> {
    let profile = stacks.profile();
    let mut remarks = vec![Remark::from(pace(profile, growth))];
    remarks.extend(growth.through.map(|caller| Remark {
        mention: Some(Mention::new(stacks, "through", caller.node)),
        ..part(caller.share).into()
    }));
    remarks.extend(growth.phase.map(|(phase, share)| {
        let name = phase_path(profile, phase);
        Remark::naming(format!("{} in", part(share)), Group::Phase(phase), name)
    }));
    remarks.extend(growth.labels.iter().map(|(label, share)| {
        let text = format!("{} with", part(*share));
        Remark::naming(text, Group::Label, label.to_string())
    }));
    if let [first, others @ ..] = &growth.also_regrown_at[..] {
        remarks.push(Remark {
            text: "also regrown".to_owned(),
            group: None,
            mention: Some(Mention::new(stacks, "by", *first)),
            ending: match others.len() {
                0 => String::new(),
                more => format!("and {more} more"),
            },
        });
    }
    remarks
}

/// In the largest unit of time that the growth lasted for twice over.
fn rate(growth: &Growth<'_>) -> String {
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
