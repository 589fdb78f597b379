//! From a profile to the text of a file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::document::{FORMAT, VERSION};
use crate::{Frame, LabelSet, Module, Node, Profile, Site, Span};

/// This many sites of the Rust heap are saved with a `series`, for other tools to read.
const MAX_SERIES: usize = 1536;

impl Profile {
    /// Writes the `.json` format.
    ///
    /// # Errors
    ///
    /// Those of `out`, which need not be buffered.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut file = JsonWriter::begin(self, out)?;
        let series = |site: &Site| match site.spans.is_empty() {
            true => Vec::new(),
            false => Span::levels(&site.spans, self.timeline.len()),
        };
        let rank = |index, series: &[u64]| Some((*series.iter().max()?, index));
        let mut largest = BinaryHeap::new();
        for (index, site) in self.heaps.rust().iter().enumerate() {
            largest.extend(rank(index, &series(site)).map(Reverse));
            if largest.len() > MAX_SERIES {
                largest.pop();
            }
        }
        let least = largest.peek().map(|least| least.0);
        for (index, site) in self.heaps.rust().iter().enumerate() {
            let series = series(site);
            let is_kept = rank(index, &series) >= least;
            file.site_with(site, if is_kept { &series } else { &[] })?;
        }
        for heap in &self.heaps[1..] {
            file.heap(&heap.name)?;
            heap.sites.iter().try_for_each(|site| file.site(site))?;
        }
        file.label_sets(&mut self.label_sets.iter().cloned())?;
        file.nodes(&mut self.nodes.iter().copied())?;
        file.frames(&mut self.frames.iter().cloned(), &self.modules)?;
        file.finish(self)
    }
}

/// Writes the `.json` format in pieces, so that its long lists need not be in memory.
///
/// Call the methods in the order in which they stand here. Each fails with the errors of its output.
pub struct JsonWriter<'a> {
    out: BufWriter<&'a mut dyn Write>,
    /// What ends the list that is being written.
    closing: &'static str,
    is_first: bool,
}

impl fmt::Debug for JsonWriter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonWriter").finish_non_exhaustive()
    }
}

#[derive(Serialize)]
struct SiteWithSeries<'a> {
    #[serde(flatten)]
    site: &'a Site,
    #[serde(skip_serializing_if = "<[u64]>::is_empty")]
    series: &'a [u64],
}

const END_OF_RUST_HEAP: &str = r#"],"heaps":[]"#;

#[allow(clippy::missing_errors_doc, reason = "the type's docs cover them all")]
impl<'a> JsonWriter<'a> {
    /// Writes the run and the totals of `summary`, and starts the Rust heap. `out` need not be buffered.
    pub fn begin(summary: &Profile, out: &'a mut dyn Write) -> io::Result<Self> {
        let mut file = Self {
            out: BufWriter::with_capacity(64 << 10, out),
            closing: "",
            is_first: true,
        };
        write!(file.out, r#"{{"format":"{FORMAT}","version":{VERSION}"#)?;
        file.field("run", &summary.run)?;
        file.field("totals", &summary.totals)?;
        file.open_list(r#","sites":["#, END_OF_RUST_HEAP)?;
        Ok(file)
    }

    /// Adds a site to the current heap.
    pub fn site(&mut self, site: &Site) -> io::Result<()> {
        self.site_with(site, &[])
    }

    /// Starts another heap.
    pub fn heap(&mut self, name: &str) -> io::Result<()> {
        self.out.write_all(match self.closing {
            END_OF_RUST_HEAP => br#"],"heaps":[{"name":"#,
            _ => br#"]},{"name":"#,
        })?;
        serde_json::to_writer(&mut self.out, name)?;
        self.closing = "";
        self.open_list(r#","sites":["#, "]}]")
    }

    /// Writes every set of labels.
    pub fn label_sets(&mut self, sets: &mut dyn Iterator<Item = LabelSet>) -> io::Result<()> {
        self.list(r#","label_sets":["#, sets)
    }

    /// Writes every node.
    pub fn nodes(&mut self, nodes: &mut dyn Iterator<Item = Node>) -> io::Result<()> {
        self.list(r#","nodes":["#, nodes)
    }

    /// Writes every frame, and the modules that they lie in.
    pub fn frames(
        &mut self,
        frames: &mut dyn Iterator<Item = Frame>,
        modules: &[Module],
    ) -> io::Result<()> {
        self.list(r#","frames":["#, frames)?;
        self.field("modules", modules)
    }

    /// Writes all the rest of `summary`.
    pub fn finish(mut self, summary: &Profile) -> io::Result<()> {
        let Profile {
            run: _,
            totals: _,
            heaps: _,
            label_sets: _,
            nodes: _,
            frames: _,
            modules: _,
            phases,
            frees,
            scan,
            refusal,
            timeline,
            replicas,
            rises,
            memory,
            memory_before,
            rss_timeline,
            sizes,
            lifetimes,
            cost,
        } = summary;
        self.field("phases", phases)?;
        self.field("frees", frees)?;
        self.field("scan", scan)?;
        if let Some(refusal) = refusal {
            self.field("refusal", refusal)?;
        }
        self.field("timeline", timeline)?;
        if !replicas.is_empty() {
            self.field("replicas", replicas)?;
            self.field("rises", rises)?;
        }
        self.field("memory", memory)?;
        self.field("memory_before", memory_before)?;
        self.field("rss_timeline", rss_timeline)?;
        self.field("sizes", sizes)?;
        self.field("lifetimes", lifetimes)?;
        self.field("cost", cost)?;
        self.out.write_all(b"}\n")?;
        self.out.flush()
    }

    fn site_with(&mut self, site: &Site, series: &[u64]) -> io::Result<()> {
        self.item(&SiteWithSeries { site, series })
    }

    fn open_list(&mut self, opening: &str, closing: &'static str) -> io::Result<()> {
        let earlier = std::mem::replace(&mut self.closing, closing);
        self.is_first = true;
        write!(self.out, "{earlier}{opening}")
    }

    fn item(&mut self, item: &impl Serialize) -> io::Result<()> {
        if !std::mem::take(&mut self.is_first) {
            self.out.write_all(b",")?;
        }
        Ok(serde_json::to_writer(&mut self.out, item)?)
    }

    fn list<T: Serialize>(
        &mut self,
        opening: &str,
        items: &mut dyn Iterator<Item = T>,
    ) -> io::Result<()> {
        self.open_list(opening, "]")?;
        for item in items {
            self.item(&item)?;
        }
        Ok(())
    }

    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
        write!(
            self.out,
            r#"{},"{name}":"#,
            std::mem::take(&mut self.closing)
        )?;
        Ok(serde_json::to_writer(&mut self.out, value)?)
    }
}
