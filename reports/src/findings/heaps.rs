//! The rows of each heap, and the section of the heaps beside Rust's.

use heapsift_profile::{Heap, HeapKind, Metric};

use super::figures::Figures;
use super::ranking::{Cutoff, Ranking};
use super::rows::Row;
use crate::base::heaviest_first;
use crate::stacks::Stacks;

/// One heap's sites, by line.
#[derive(Debug)]
pub struct HeapRows<'a> {
    /// The heap.
    pub heap: &'a Heap,
    /// The sum of its sites.
    pub whole: Figures,
    /// In the order of their first sites.
    pub rows: Vec<Row<'a>>,
}

impl<'a> HeapRows<'a> {
    /// One for each heap of the profile.
    pub fn all(stacks: &Stacks<'a>) -> Vec<Self> {
        let of_heap = |heap: &'a Heap| Self {
            heap,
            whole: Figures::of(&heap.sites),
            rows: Row::group(stacks, heap),
        };
        stacks.profile().heaps.iter().map(of_heap).collect()
    }

    /// Whether its rows are in the report's lists, beside those of the Rust heap.
    pub fn is_ranked(&self) -> bool {
        HeapKind::DISJOINT.contains(&self.heap.kind)
    }
}

/// The C heap or a named one.
#[derive(Debug)]
pub struct OtherHeap<'a> {
    pub(crate) name: &'a str,
    pub(crate) whole: Figures,
    pub(crate) leading: Metric,
    /// Its rows by the leading metric, unless they are in the report's lists.
    pub(crate) ranking: Option<Ranking<'a>>,
}

impl<'a> OtherHeap<'a> {
    pub(super) fn all(
        stacks: &Stacks<'a>,
        heaps: &[HeapRows<'a>],
        cutoff: Cutoff,
    ) -> Option<Vec<Self>> {
        let mut others = Vec::new();
        for of_heap in heaps[1..].iter().filter(|it| !it.rows.is_empty()) {
            let HeapRows { heap, whole, rows } = of_heap;
            let leading = heap.leading_metric(&stacks.profile().run);
            let rank = || Ranking::by(stacks, &Vec::from_iter(rows), whole, leading, cutoff);
            others.push(Self {
                name: &heap.name,
                whole: whole.clone(),
                leading,
                ranking: (!of_heap.is_ranked()).then(rank),
            });
        }
        heaviest_first(&mut others, |it| it.whole.bytes(Metric::Allocated).bytes);
        (!others.is_empty()).then_some(others)
    }
}
