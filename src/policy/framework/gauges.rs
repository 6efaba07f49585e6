//! The nodes' use and size of each resource as floats, laid out so that a batch of nodes is scored at once.

use crate::cluster::{JOURNAL, Nodes};
use crate::model::{CPU, MEMORY, NodeId, PADDED_CPU, PADDED_MEMORY, PODS};
use crate::policy::rows::{Batch, LANES};

pub type Floats = [f64; LANES];

/// One resource of a batch.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Gauge {
    pub used: Floats,
    pub size: Floats,
}

/// The latest changes are kept for this many batches.
const RECENT: usize = 64;

/// Nearly every shape is filtered or scored on these, so they have the first gauges and are written without a loop.
const USUAL: [usize; 5] = [CPU, MEMORY, PODS, PADDED_CPU, PADDED_MEMORY];

pub struct Gauges {
    /// The positions of the resources that any shape is filtered or scored on.
    pub kinds: Vec<usize>,
    /// Each batch has a gauge for each kind. One table is by node; the other has each changed node's new state.
    by_node: Vec<Gauge>,
    by_change: Vec<Gauge>,
    /// One batch of any nodes.
    gathered: Vec<Gauge>,
    /// How many changes each has taken in.
    seen_by_node: Option<u64>,
    seen_by_change: u64,
}

impl Default for Gauges {
    fn default() -> Self {
        let [by_change, gathered] = [RECENT, 1].map(|batches| vec![Gauge::default(); batches * USUAL.len()]);
        Self { kinds: USUAL.into(), by_node: Vec::new(), by_change, gathered, seen_by_node: None, seen_by_change: 0 }
    }
}

impl Gauges {
    /// The most changes that a row can catch up on.
    pub const MOST_CHANGES: usize = (RECENT - 1) * LANES;

    /// Where a resource is among a batch's gauges. All are asked for before any batch is.
    pub fn slot(&mut self, kind: usize) -> usize {
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
            self.by_change.resize(RECENT * self.kinds.len(), Gauge::default());
            self.gathered.push(Gauge::default());
        }
        self.kinds.iter().position(|&known| known == kind).unwrap_or(0)
    }

    /// Comes before each round of scoring.
    #[inline(always)]
    pub fn note_changes(&mut self, nodes: &Nodes) {
        for change in
            self.seen_by_change.max(nodes.changes().saturating_sub(Self::MOST_CHANGES as u64))..nodes.changes()
        {
            write(&mut self.by_change, &self.kinds, change as usize % (RECENT * LANES), nodes, nodes.changed(change));
        }
        self.seen_by_change = nodes.changes();
    }

    #[inline(always)]
    pub fn of(&mut self, nodes: &Nodes, batch: Batch) -> &[Gauge] {
        let width = self.kinds.len();
        match batch {
            Batch::Changes(batch) => &self.by_change[batch as usize % RECENT * width..][..width],
            Batch::These(listed) => {
                for (lane, &node) in listed.iter().enumerate() {
                    write(&mut self.gathered, &self.kinds, lane, nodes, node);
                }
                &self.gathered
            }
            Batch::Nodes(batch) => {
                if self.seen_by_node != Some(nodes.changes()) {
                    self.update_nodes(nodes);
                }
                &self.by_node[batch * width..][..width]
            }
        }
    }

    fn update_nodes(&mut self, nodes: &Nodes) {
        self.by_node.resize(nodes.len().div_ceil(LANES) * self.kinds.len(), Gauge::default());
        let update = |node: NodeId| write(&mut self.by_node, &self.kinds, node as usize, nodes, node);
        match self.seen_by_node.replace(nodes.changes()).filter(|seen| nodes.changes() - seen <= JOURNAL as u64) {
            Some(seen) => (seen..nodes.changes()).map(|change| nodes.changed(change)).for_each(update),
            None => nodes.ids().for_each(update),
        }
    }

    /// A batch of one node, read afresh.
    pub fn of_one(&self, nodes: &Nodes, node: NodeId) -> Vec<Gauge> {
        let mut gauges = vec![Gauge::default(); self.kinds.len()];
        write(&mut gauges, &self.kinds, 0, nodes, node);
        gauges
    }
}

#[inline(always)]
fn write(table: &mut [Gauge], kinds: &[usize], place: usize, nodes: &Nodes, node: NodeId) {
    let (used, size) = (nodes.used(node), nodes.allocatable(node));
    let set = |gauge: &mut Gauge, kind: usize| {
        (gauge.used[place % LANES], gauge.size[place % LANES]) = (used[kind] as f64, size[kind] as f64);
    };
    let (usual, others) = table[place / LANES * kinds.len()..][..kinds.len()].split_at_mut(USUAL.len());
    for slot in 0..USUAL.len() {
        set(&mut usual[slot], USUAL[slot]);
    }
    for (gauge, &kind) in others.iter_mut().zip(&kinds[USUAL.len()..]) {
        set(gauge, kind);
    }
}
