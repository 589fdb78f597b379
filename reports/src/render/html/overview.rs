//! The parts of the page that no filter changes, in the words of the text report.

use heapsift_profile::{Metric, Profile};
use serde::Serialize;

use super::document::plain;
use super::findings::{Items, Lister};
use super::sections::{NamedCells, OwnersData, ResidentData, Table, capitalized, percentiles};
use super::sites::RowIndex;
use crate::findings::{Cutoff, OtherHeap, Report, Section, Topic, Total};
use crate::render::text::screen_cutoff;
use crate::render::words::numbers::{bytes, estimate_with_error};
use crate::render::words::{headline, metrics, notes, phases, refusal};

/// `Overview` in `page/scripts/data.js`.
#[derive(Default, Serialize)]
pub(super) struct Overview {
    about: String,
    totals: Vec<Figure>,
    caveats: Vec<String>,
    footnotes: Vec<String>,
    verdict: Option<String>,
    no_timeline: Option<&'static str>,
    leading: &'static str,
    /// Each metric's key and name.
    metrics: Vec<Vec<String>>,
    max_interval: u64,
    heaps: Vec<NamedCells>,
    /// The lists that a screen has.
    findings: Vec<Items>,
    /// Every list in full, and then one for each named heap.
    all_findings: Vec<Items>,
    resident: Option<ResidentData>,
    owners: Option<OwnersData>,
    tables: Vec<Table>,
    phase_headings: Vec<String>,
    phases: Vec<NamedCells>,
    sizes: Option<String>,
    lifetimes: Option<String>,
}

#[derive(Serialize)]
struct Figure {
    label: String,
    value: String,
    note: Option<String>,
}

impl Overview {
    pub(super) fn new(report: &Report<'_>, rows: &RowIndex) -> Self {
        let (profile, run) = (report.profile(), &report.profile().run);
        let narrowed = run.view.note().map(|it| format!("This report is {it}"));
        let caveats = (report.caveats.iter()).map(|&it| notes::caveat(it, profile).join("\n"));
        let named = |it: Metric| vec![it.key().to_owned(), capitalized(metrics::label(it, run))];
        let mut overview = Self {
            about: plain(headline::about(run).join(", ")),
            totals: totals(report),
            caveats: narrowed.into_iter().chain(caveats).collect(),
            footnotes: notes::footnotes(report).into_iter().map(plain).collect(),
            verdict: headline::verdict(report).map(|it| capitalized(&it) + "."),
            no_timeline: no_timeline(profile),
            leading: report.headline.leading().key(),
            metrics: Metric::ALL.map(named).into(),
            max_interval: run.max_interval,
            heaps: report.heaps.iter().map(NamedCells::of_heap).collect(),
            ..Self::default()
        };
        let lister = Lister {
            stacks: &report.stacks,
            rows,
        };
        (report.sections.iter()).for_each(|section| overview.add(section, &lister));
        overview
    }

    fn add(&mut self, section: &Section<'_>, lister: &Lister<'_>) {
        let (stacks, run) = (lister.stacks, &lister.stacks.profile().run);
        match section {
            Section::Refused(refused) => {
                let cells = refusal::cells(stacks, refused).join("  ");
                let sentence = format!("{}: {}", refusal::TITLE, cells.trim_end());
                self.caveats.insert(0, plain(sentence));
            }
            Section::List(list) => {
                let cut = |cutoff| lister.list(list.topic, &list.ranking, list.whole, cutoff);
                let first = list.is_notable.then(|| cut(screen_cutoff(list.topic)));
                self.findings
                    .extend(first.filter(|it| !it.items.is_empty()));
                self.all_findings.push(cut(Cutoff::FULL));
            }
            Section::Resident(split) => {
                self.resident =
                    (!split.is_beside_the_rows).then(|| ResidentData::new(stacks, split));
            }
            Section::Replicas(all) => self.tables.push(Table::of_replicas(all)),
            Section::Labels(labels) => self.tables.push(Table::of_labels(labels, run)),
            Section::Owners(owners) => self.owners = Some(OwnersData::new(owners)),
            // The scripts draw the flame graph from the sites, so that it follows the filters.
            Section::Calls(_) => {}
            Section::Histograms(histograms) => {
                self.sizes = histograms.sizes.as_ref().map(percentiles);
                self.lifetimes = histograms.lifetimes.as_ref().map(percentiles);
            }
            Section::Phases(all) => {
                self.phase_headings = phases::headings(all, run).map(capitalized).into();
                self.phases = all.all.iter().map(NamedCells::of_phase).collect();
            }
            Section::OtherHeaps(heaps) => {
                for OtherHeap {
                    whole,
                    leading,
                    ranking,
                    ..
                } in heaps
                {
                    let (topic, whole) = (Topic::of(*leading), whole.bytes(*leading));
                    let list = |ranking| lister.list(topic, ranking, whole, Cutoff::FULL);
                    self.all_findings.extend(ranking.as_ref().map(list));
                }
            }
        }
    }
}

fn totals(report: &Report<'_>) -> Vec<Figure> {
    let run = &report.profile().run;
    let counted = |label: &str, value, note| Figure {
        label: capitalized(label),
        value: bytes(value),
        note,
    };
    let mut figures = Vec::new();
    for Total {
        metric,
        bytes: whole,
        narrowed,
    } in report.headline.totals
    {
        figures.extend(match narrowed {
            Some(part) => Some(Figure {
                label: capitalized(headline::label_of_part(metric, run)),
                value: estimate_with_error(part),
                note: Some(format!("of the whole heap's {}", bytes(whole))),
            }),
            None if run.view.is_partial => None,
            None => Some(counted(
                headline::label(metric, run),
                whole,
                headline::note(metric, report),
            )),
        });
    }
    figures.extend(run.peak_rss_bytes.map(|rss| counted("Peak RSS", rss, None)));
    let rss = run.rss_bytes.filter(|_| !run.at_exit);
    figures.extend(rss.map(|rss| counted("RSS", rss, None)));
    figures
}

/// Why there is no timeline to draw, if there is none.
fn no_timeline(profile: &Profile) -> Option<&'static str> {
    if profile.timeline.len() > 1 && profile.totals.peak_bytes > 0 {
        return None;
    }
    Some(match profile.timeline.len() {
        _ if profile.run.merged > 0 => {
            "A sum of profiles has no timeline, since their runs share no clock. To see one, open that profile."
        }
        0 | 1 => "This profile has too few checkpoints to draw, or to tell what kept growing.",
        _ => "The heap held nothing during this time.",
    })
}
