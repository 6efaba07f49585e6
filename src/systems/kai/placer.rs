//! KAI's choice of a node. Each plugin's score outweighs all of the next one's, and `nodeplacement` follows what the
//! node alone has free. So one number for each node gives the same order as their sum, and can be cached.

use super::Kai;
use crate::api::{Placer, Working};
use crate::base::random::Key;
use crate::cluster::{Nodes, Spot, refusal};
use crate::model::{CPU, GPU, Model, NodeId, NodeSet, Shape, ShapeId, WHOLE_GPU};
use crate::policy::framework::Picker;
use crate::policy::rows::{Batch, LANES, Rater, Rows, UNFIT};
use crate::policy::ties::Ties;

/// The bits of a cached score that `nodeplacement` has. The two above are `resourcetype`'s and `gpusharingorder`'s.
const PLACEMENT_BITS: u32 = 28;
const MOST_PLACEMENT: i64 = (1 << PLACEMENT_BITS) - 1;

/// Which scores count.
#[derive(Clone, Copy)]
struct Plugins {
    placement: bool,
    /// For pods without GPUs, and for those with.
    spreads: [bool; 2],
    resource_type: bool,
    sharing_order: bool,
    spreads_devices: bool,
}

pub struct KaiPlacer<'a> {
    plugins: Plugins,
    picker: Picker<'a>,
    rows: Rows,
    ties: Ties,
    tied: Vec<(u32, u64)>,
}

struct Scoring<'a> {
    plugins: Plugins,
    shape: &'a Shape,
}

impl Scoring<'_> {
    #[inline(always)]
    fn kind(&self) -> usize {
        if self.shape.request[GPU] > 0 { GPU } else { CPU }
    }

    /// A GPU that is shared is not free.
    #[inline(always)]
    fn free(&self, nodes: &Nodes, node: NodeId) -> i64 {
        match self.kind() {
            GPU if nodes.tells_devices_apart() => {
                nodes.devices(node).iter().filter(|&&free| i64::from(free) == WHOLE_GPU).count() as i64 * WHOLE_GPU
            }
            kind => nodes.free(node, kind).max(0),
        }
    }

    #[inline(always)]
    fn spreads(&self) -> bool {
        self.plugins.spreads[usize::from(self.kind() == GPU)]
    }

    #[inline(always)]
    fn free_share(&self, nodes: &Nodes, node: NodeId) -> f64 {
        self.free(nodes, node) as f64 / nodes.allocatable(node)[self.kind()].max(1) as f64
    }

    #[inline(always)]
    fn has_own_type(&self, nodes: &Nodes, node: NodeId) -> bool {
        self.plugins.resource_type && self.kind() == CPU && nodes.allocatable(node)[GPU] == 0
    }

    #[inline(always)]
    fn joins_shared_gpu(&self, nodes: &Nodes, node: NodeId) -> bool {
        let has_room = |&free: &i16| (self.shape.request[GPU]..WHOLE_GPU).contains(&free.into());
        self.plugins.sharing_order && self.shape.shares_gpu() && nodes.devices(node).iter().any(has_room)
    }

    #[inline(always)]
    fn cached(&self, nodes: &Nodes, node: NodeId) -> i32 {
        let placement = match () {
            () if !self.plugins.placement => 0,
            () if self.spreads() => (self.free_share(nodes, node) * MOST_PLACEMENT as f64) as i64,
            () => MOST_PLACEMENT - self.free(nodes, node).min(MOST_PLACEMENT),
        };
        let above = 2 * i32::from(self.joins_shared_gpu(nodes, node)) + i32::from(self.has_own_type(nodes, node));
        above << PLACEMENT_BITS | placement as i32
    }

    /// The scores as KAI has them, but for pod affinity.
    fn by_plugin(&self, nodes: &Nodes, feasible: &[NodeId]) -> Vec<(String, Vec<f64>)> {
        let having = nodes.open().iter().filter(|&node| nodes.allocatable(node)[self.kind()] > 0);
        let (least, most) = having
            .map(|node| self.free(nodes, node))
            .fold((i64::MAX, 0), |ends, free| (ends.0.min(free), ends.1.max(free)));
        let placement = |node: NodeId| match () {
            () if self.spreads() => self.free_share(nodes, node),
            () if most == 0 => 0.0,
            () => 9.0 * (1.0 - (self.free(nodes, node) - least) as f64 / (most - least).max(1) as f64),
        };
        type Score<'s> = &'s dyn Fn(NodeId) -> f64;
        let plugins: [(&str, bool, Score); 4] = [
            ("nodeplacement", self.plugins.placement, &placement),
            ("resourcetype", self.plugins.resource_type, &|node| 10.0 * f64::from(self.has_own_type(nodes, node))),
            ("nodeavailability", true, &|_| 1000.0),
            ("gpusharingorder", self.plugins.sharing_order, &|node| {
                10_000.0 * f64::from(self.joins_shared_gpu(nodes, node))
            }),
        ];
        let enabled = plugins.into_iter().filter(|plugin| plugin.1);
        enabled.map(|(name, _, score)| (name.into(), feasible.iter().map(|&node| score(node)).collect())).collect()
    }
}

impl Rater for Scoring<'_> {
    #[inline]
    fn rate(&mut self, nodes: &Nodes, batch: Batch, wanted: u8) -> [i32; LANES] {
        let mut scores = [UNFIT; LANES];
        for lane in NodeSet::members(0, wanted.into()).map(|lane| lane as usize) {
            let node = batch.node(nodes, lane);
            if nodes.has_room(node, self.shape) {
                scores[lane] = self.cached(nodes, node);
            }
        }
        scores
    }
}

impl<'a> KaiPlacer<'a> {
    pub fn new(kai: &'a Kai, model: &'a Model, key: Key) -> Self {
        let config = &kai.config;
        Self {
            plugins: Plugins {
                placement: config.has("nodeplacement"),
                spreads: [config.spreads_cpu_pods, config.spreads_gpu_pods],
                resource_type: config.has("resourcetype"),
                sharing_order: config.has("gpusharingorder"),
                spreads_devices: config.has("gpuspread"),
            },
            picker: Picker::new(&kai.framework, model, key),
            rows: Rows::new(model.catalog.shapes.len(), model.nodes.len()),
            ties: kai.ties.map_or_else(|| Ties::by_name(&model.nodes), |rule| Ties::new(rule, model.nodes.len(), key)),
            tied: Vec::new(),
        }
    }

    fn scoring<'m>(&self, nodes: &Nodes<'m>, shape: ShapeId) -> Scoring<'m> {
        Scoring { plugins: self.plugins, shape: nodes.model.shape(shape) }
    }
}

impl Placer for KaiPlacer<'_> {
    fn pick(&mut self, nodes: &Nodes, shape: ShapeId) -> Option<Spot> {
        let mut scoring = self.scoring(nodes, shape);
        let row = self.rows.of(nodes, shape);
        row.catch_up(nodes, 0, nodes.len(), &mut scoring);
        let node = if self.picker.is_relational(shape) || self.picker.ranks(shape) {
            row.window(nodes, &mut scoring, (0, u32::MAX), |_, fit| fit, &mut self.tied);
            let mut feasible =
                self.tied.iter().flat_map(|&(block, word)| NodeSet::members(block as usize, word)).collect();
            self.picker.keep_admitted(shape, &mut feasible);
            let affinities = self.picker.ranking(shape, &feasible).into_iter();
            let scores: Vec<_> = affinities.zip(feasible.iter().map(|&node| row.score(node))).collect();
            self.ties.choose_best(&feasible, &scores)?
        } else {
            row.best_of_all(nodes, &mut scoring, &mut self.ties, &mut self.tied)?
        };
        Some(self.spot(nodes, shape, node))
    }

    fn scan(&mut self, nodes: &Nodes, shape: ShapeId) -> Working {
        let (scoring, mut working, mut admitted) =
            (self.scoring(nodes, shape), Working::default(), nodes.ids().collect());
        self.picker.keep_admitted(shape, &mut admitted);
        for node in nodes.ids() {
            let objection = || admitted.binary_search(&node).is_err().then(|| "other pods keep it off".into());
            match refusal(nodes, node, scoring.shape).or_else(objection) {
                Some(why) => working.rejected.push((node, why)),
                None => working.feasible.push(node),
            }
        }
        let feasible = &working.feasible;
        working.scores = scoring.by_plugin(nodes, feasible);
        if self.picker.ranks(shape) {
            let affinities = self.picker.ranking(shape, feasible).into_iter();
            working.scores.push(("podaffinity".into(), affinities.map(|score| 1e6 * f64::from(score)).collect()));
        }
        working.totals = (0..feasible.len()).map(|index| working.scores.iter().map(|of| of.1[index]).sum()).collect();
        working.spot = self.ties.choose_best(feasible, &working.totals).map(|node| self.spot(nodes, shape, node));
        working
    }

    fn score(&mut self, nodes: &Nodes, shape: ShapeId, node: NodeId) -> i32 {
        self.scoring(nodes, shape).cached(nodes, node)
    }

    fn spot(&self, nodes: &Nodes, shape: ShapeId, node: NodeId) -> Spot {
        let shape = nodes.model.shape(shape);
        if !self.plugins.spreads_devices || !shape.shares_gpu() {
            return nodes.spot(node, shape);
        }
        let emptiest = nodes.devices(node).iter().enumerate().rev().max_by_key(|device| device.1);
        Spot { node, devices: emptiest.map_or(0, |device| 1 << device.0) }
    }

    fn counts_pods(&mut self) -> bool {
        self.picker.counts_pods()
    }

    fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        self.picker.count(shape, node, change);
    }

    fn count_node(&mut self, node: NodeId, change: i32) {
        self.picker.count_node(node, change);
    }

    fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        self.picker.extend(nodes, node);
        self.rows.extend(nodes, node);
        self.ties.extend(node);
    }

    fn is_relational(&self, shape: ShapeId) -> bool {
        self.picker.is_relational(shape)
    }

    fn keep_admitted(&mut self, shape: ShapeId, candidates: &mut Vec<NodeId>) {
        self.picker.keep_admitted(shape, candidates);
    }
}
