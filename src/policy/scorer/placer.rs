//! Places pods by a scorer, over the score cache.

use super::ByScorer;
use super::candidate::{Candidate, Notes, Request};
use crate::api::{Placer, SchedulerSetup, Working};
use crate::base::random::{Key, Stream};
use crate::cluster::refusal;
use crate::cluster::{Nodes, Spot};
use crate::model::{GPU, Model, NodeId, NodeSet, Shape, ShapeId};
use crate::policy::rows::{Batch, LANES, Rater, Rows, UNFIT};
use crate::policy::ties::{TieRule, Ties};

pub struct ScorerPlacer<'a> {
    setup: &'a ByScorer,
    model: &'a Model,
    notes: Vec<Notes>,
    filters: Box<dyn Placer + 'a>,
    rows: Rows,
    ties: Ties,
    devices: Stream,
    tied: Vec<(u32, u64)>,
}

struct Scoring<'a> {
    setup: &'a ByScorer,
    notes: &'a [Notes],
    shape: &'a Shape,
}

impl Scoring<'_> {
    fn candidate<'n>(&'n self, nodes: &'n Nodes, id: NodeId) -> Candidate<'n> {
        Candidate {
            nodes,
            typical: &self.setup.typical,
            largest: self.setup.largest,
            notes: &self.notes[id as usize],
            id,
        }
    }

    fn score(&self, nodes: &Nodes, node: NodeId) -> u16 {
        self.setup.scorer.score(&self.candidate(nodes, node), &Request::of(self.shape))
    }

    fn spot(&self, nodes: &Nodes, node: NodeId, draws: &mut Stream) -> Spot {
        if !self.shape.shares_gpu() {
            return nodes.spot(node, self.shape);
        }
        let holds = |&device: &usize| i64::from(nodes.devices(node)[device]) >= self.shape.request[GPU];
        let mut roomy = (0..nodes.devices(node).len()).filter(holds);
        let chosen = match self.setup.scorer.device(&self.candidate(nodes, node), &Request::of(self.shape)) {
            None if self.setup.scorer.is_random() => roomy.nth(draws.below(roomy.clone().count())),
            chosen => roomy.find(|&device| Some(device) == chosen),
        };
        chosen.map_or_else(|| nodes.spot(node, self.shape), |device| Spot { node, devices: 1 << device })
    }
}

impl Rater for Scoring<'_> {
    fn rate(&mut self, nodes: &Nodes, batch: Batch, wanted: u8) -> [i32; LANES] {
        let (mut scores, mut last) = ([UNFIT; LANES], None);
        for lane in NodeSet::members(0, wanted.into()).map(|lane| lane as usize) {
            let node = batch.node(nodes, lane);
            scores[lane] = match last {
                Some((same, score)) if same == node => score,
                _ if nodes.has_room(node, self.shape) => self.score(nodes, node).into(),
                _ => UNFIT,
            };
            last = Some((node, scores[lane]));
        }
        scores
    }
}

impl<'a> ScorerPlacer<'a> {
    pub fn new(setup: &'a ByScorer, model: &'a Model, key: Key) -> Self {
        let (count, rule) = (model.nodes.len(), if setup.scorer.is_random() { TieRule::Random } else { setup.ties });
        Self {
            setup,
            model,
            notes: model.nodes.iter().map(|_| Notes::default()).collect(),
            filters: setup.framework.placer(model, key),
            rows: Rows::new(model.catalog.shapes.len(), count),
            ties: Ties::new(rule, count, key),
            devices: key.named("devices").stream(),
            tied: Vec::new(),
        }
    }
}

impl Placer for ScorerPlacer<'_> {
    fn pick(&mut self, nodes: &Nodes, shape: ShapeId) -> Option<Spot> {
        let mut scoring = Scoring { setup: self.setup, notes: &self.notes, shape: self.model.shape(shape) };
        let row = self.rows.of(nodes, shape);
        row.catch_up(nodes, 0, self.notes.len(), &mut scoring);
        let node = if self.filters.is_relational(shape) {
            row.window(nodes, &mut scoring, (0, u32::MAX), |_, fit| fit, &mut self.tied);
            let mut feasible =
                self.tied.iter().flat_map(|&(block, word)| NodeSet::members(block as usize, word)).collect();
            self.filters.keep_admitted(shape, &mut feasible);
            self.ties.choose_best(&feasible, &feasible.iter().map(|&node| row.score(node)).collect::<Vec<_>>())?
        } else {
            row.best_of_all(nodes, &mut scoring, &mut self.ties, &mut self.tied)?
        };
        Some(scoring.spot(nodes, node, &mut self.devices))
    }

    fn scan(&mut self, nodes: &Nodes, shape: ShapeId) -> Working {
        let scoring = Scoring { setup: self.setup, notes: &self.notes, shape: self.model.shape(shape) };
        let mut working = Working::default();
        let mut admitted = nodes.ids().collect();
        self.filters.keep_admitted(shape, &mut admitted);
        for node in nodes.ids() {
            let objection = || admitted.binary_search(&node).is_err().then(|| "other pods keep it off".into());
            match refusal(nodes, node, scoring.shape).or_else(objection) {
                Some(why) => working.rejected.push((node, why)),
                None => working.feasible.push(node),
            }
        }
        working.totals = working.feasible.iter().map(|&node| scoring.score(nodes, node).into()).collect();
        working.scores.push((self.setup.name.clone(), working.totals.clone()));
        let chosen = self.ties.choose_best(&working.feasible, &working.totals);
        working.spot = chosen.map(|node| scoring.spot(nodes, node, &mut self.devices));
        working
    }

    fn counts_pods(&mut self) -> bool {
        true
    }

    fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        self.filters.count(shape, node, change);
        let (pod, notes) = (Request::of(self.model.shape(shape)), &mut self.notes[node as usize]);
        notes.fragmentation.set(None);
        if pod.gpu_milli > 0 {
            notes.pods_by_gpus.resize(notes.pods_by_gpus.len().max(pod.whole_gpus() + 1), 0);
            notes.pods_by_gpus[pod.whole_gpus()] += change;
        }
    }

    fn count_terminating(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        self.filters.count_terminating(shape, node, change);
    }

    fn count_node(&mut self, node: NodeId, change: i32) {
        self.filters.count_node(node, change);
    }

    fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        self.filters.extend(nodes, node);
        self.notes.push(Notes::default());
        self.rows.extend(nodes, node);
        self.ties.extend(node);
    }

    fn is_relational(&self, shape: ShapeId) -> bool {
        self.filters.is_relational(shape)
    }

    fn keep_admitted(&mut self, shape: ShapeId, candidates: &mut Vec<NodeId>) {
        self.filters.keep_admitted(shape, candidates);
    }
}
