//! The parts of the page that no filter changes, in the words of the text report.

use heapsift_profile::{HeapKind, Metric, Profile};
use serde::Serialize;

use super::document::plain;
use super::findings::{Gain, Items, Lister};
use super::labels;
use super::sections::{
    HeapData, NamedCells, OwnersData, ResidentData, Table, capitalized, percentiles,
};
use super::sites::RowIndex;
use super::totals::{self, Figure};
use crate::findings::{Cutoff, OtherHeap, Report, Section, Topic, known_metrics};
use crate::render::text::screen_cutoff;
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
    /// The key and the name of each metric that the sites have.
    metrics: Vec<Vec<String>>,
    max_interval: u64,
    /// Whether sites were left out, so that the counted heap is not their sum.
    is_partial: bool,
    heap_headings: Vec<String>,
    heaps: Vec<HeapData>,
    /// The lists that a screen has.
    findings: Vec<Items>,
    /// Every list in full, and then one for each named heap.
    all_findings: Vec<Items>,
    gains: Vec<Gain>,
    resident: Option<ResidentData>,
    /// How many of `findings` come before it.
    resident_after: usize,
    owners: Option<OwnersData>,
    replicas: Option<Table>,
    labels: Option<Table>,
    /// Each set's labels, as rows of that table.
    label_sets: Vec<Vec<u32>>,
    phase_headings: Vec<String>,
    phases: Vec<NamedCells>,
    sizes: Option<String>,
    lifetimes: Option<String>,
}

impl Overview {
    pub(super) fn new(report: &Report<'_>, rows: &RowIndex) -> Self {
        let (profile, run) = (report.profile(), &report.profile().run);
        let narrowed = run.view.note().map(|it| format!("This report is {it}"));
        let caveats = (report.caveats.iter()).map(|&it| notes::caveat(it, profile).join("\n"));
        let named = |it: Metric| vec![it.key().to_owned(), capitalized(metrics::label(it, run))];
        let mut overview = Self {
            about: plain(headline::about(run).join(", ")),
            totals: totals::of(report),
            caveats: narrowed.into_iter().chain(caveats).collect(),
            footnotes: notes::footnotes(report).into_iter().map(plain).collect(),
            verdict: headline::verdict(report).map(|said| capitalized(&said) + "."),
            no_timeline: no_timeline(profile),
            leading: report.headline.leading().key(),
            metrics: known_metrics(run).iter().copied().map(named).collect(),
            max_interval: run.max_interval,
            is_partial: run.view.is_partial,
            heap_headings: HeapData::headings(run),
            heaps: Vec::from_iter(report.heaps.iter().map(|it| HeapData::new(it, run))),
            ..Self::default()
        };
        let lister = Lister {
            stacks: &report.stacks,
            rows,
        };
        (report.sections.iter()).for_each(|section| overview.add(section, report, &lister));
        overview
    }

    fn add(&mut self, section: &Section<'_>, report: &Report<'_>, lister: &Lister<'_>) {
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
                let grown = (list.ranking.findings.iter()).filter(|it| it.growth.is_some());
                self.gains.extend(grown.map(|it| lister.gain(it)));
            }
            Section::Resident(split) => {
                self.resident =
                    (!split.is_beside_the_rows).then(|| ResidentData::new(lister, split));
                self.resident_after = self.findings.len();
            }
            Section::Replicas(all) => self.replicas = Some(Table::of_replicas(all)),
            Section::Labels(all) => {
                self.labels = Some(Table::of_labels(all, run));
                self.label_sets = labels::members(&stacks.profile().label_sets, all);
            }
            Section::Owners(owners) => {
                self.owners = Some(OwnersData::new(owners, report.of(Topic::Peak), lister));
            }
            // The scripts draw the flame graph from the sites, so that it follows the filters.
            Section::Calls(_) => {}
            Section::Histograms(histograms) => {
                self.sizes = histograms.sizes.as_ref().map(percentiles);
                self.lifetimes = histograms.lifetimes.as_ref().map(percentiles);
            }
            Section::Phases(all) => {
                self.phase_headings =
                    Vec::from_iter(phases::headings(all, run).into_iter().map(capitalized));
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

/// Why there is no timeline to draw, if there is none.
fn no_timeline(profile: &Profile) -> Option<&'static str> {
    let sites = || profile.heaps.sites(HeapKind::DISJOINT);
    // A label keeps a site's history only where it has most of that site's bytes.
    let live = |has_history: bool| {
        let own = sites().filter(|it| it.spans.is_empty() != has_history);
        own.map(|it| it.live_bytes as f64).sum::<f64>()
    };
    if profile.run.view.is_live_only && live(false) > live(true) / 10.0 {
        return Some("These bytes have no timeline, since history is not recorded by label.");
    }
    let has_history = sites().any(|it| !it.spans.is_empty());
    if profile.timeline.len() > 1 && (profile.totals.peak_bytes > 0 || has_history) {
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
