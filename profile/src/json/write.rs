//! From a profile to the text of a file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::document::{FORMAT, VERSION};
use crate::{Profile, Site, Span};

/// This many sites of the Rust heap are saved with a `series`, for other tools to read.
const MAX_SERIES: usize = 1536;

impl Profile {
    /// Writes the `.json` format.
    ///
    /// # Errors
    ///
    /// Those of `out`, which need not be buffered.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self {
            run,
            totals,
            modules,
            frames,
            nodes,
            phases,
            heaps,
            frees,
            label_sets,
            scan,
            timeline,
            memory,
            memory_before,
            rss_timeline,
            sizes,
            lifetimes,
            cost,
        } = self;
        let others = heaps[1..].iter().map(|heap| OtherHeap {
            name: &heap.name,
            sites: Sites(&heap.sites, None),
        });
        let mut json = serde_json::Serializer::new(BufWriter::with_capacity(64 << 10, out));
        let mut fields = json.serialize_map(None)?;
        fields.serialize_entry("format", FORMAT)?;
        fields.serialize_entry("version", &VERSION)?;
        fields.serialize_entry("run", run)?;
        fields.serialize_entry("totals", totals)?;
        fields.serialize_entry("modules", modules)?;
        fields.serialize_entry("frames", frames)?;
        fields.serialize_entry("nodes", nodes)?;
        fields.serialize_entry("phases", phases)?;
        fields.serialize_entry("sites", &Sites(heaps.rust(), Some(timeline.len())))?;
        fields.serialize_entry("heaps", &Vec::from_iter(others))?;
        fields.serialize_entry("frees", frees)?;
        fields.serialize_entry("label_sets", label_sets)?;
        fields.serialize_entry("scan", scan)?;
        fields.serialize_entry("timeline", timeline)?;
        fields.serialize_entry("memory", memory)?;
        fields.serialize_entry("memory_before", memory_before)?;
        fields.serialize_entry("rss_timeline", rss_timeline)?;
        fields.serialize_entry("sizes", sizes)?;
        fields.serialize_entry("lifetimes", lifetimes)?;
        fields.serialize_entry("cost", cost)?;
        fields.end()?;
        let mut out = json.into_inner();
        out.write_all(b"\n")?;
        out.flush()
    }
}

#[derive(Serialize)]
struct OtherHeap<'a> {
    name: &'a str,
    sites: Sites<'a>,
}

/// With a number of checkpoints, the sites that held the most get a series of that length.
struct Sites<'a>(&'a [Site], Option<usize>);

#[derive(Serialize)]
struct SiteWithSeries<'a> {
    #[serde(flatten)]
    site: &'a Site,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    series: Vec<u64>,
}

impl Serialize for Sites<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let series = |site: &Site| match self.1.filter(|_| !site.spans.is_empty()) {
            Some(checkpoints) => Span::levels(&site.spans, checkpoints),
            None => Vec::new(),
        };
        let rank = |index, series: &[u64]| Some((*series.iter().max()?, index));
        let mut largest = BinaryHeap::new();
        for (index, site) in self.0.iter().enumerate() {
            largest.extend(rank(index, &series(site)).map(Reverse));
            if largest.len() > MAX_SERIES {
                largest.pop();
            }
        }
        let least = largest.peek().map(|least| least.0);
        serializer.collect_seq(self.0.iter().enumerate().map(|(index, site)| {
            let mut series = series(site);
            if rank(index, &series) < least {
                series.clear();
            }
            SiteWithSeries { site, series }
        }))
    }
}
