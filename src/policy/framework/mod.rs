//! The scheduling framework of kube-scheduler v1.34: its profiles, and the plugins that filter and score.
//!
//! Three plugins score a node from that node alone, so their sum is cached (`local`). The others depend on which
//! nodes were found or on other pods. Each of those is a [`Plugin`], and runs only for the pods that use it.

mod affinity;
mod blend;
mod ceilings;
mod census;
mod config;
mod gauges;
mod interpod;
mod local;
mod picker;
mod ports;
mod scoring;
mod spread;
mod taints;
mod tiers;

pub use blend::{Binpack, NodeOrderWeights};
pub use config::{COSCHEDULING, DEFAULT_NAME, PLUGINS_SCHEDULER};
pub use local::has_gpu_work;
pub use picker::Picker;

use super::queue::PodQueue;
use super::ties::TieRule;
use crate::api::{Placer, Scheduler, SchedulerSetup};
use crate::base::random::Key;
use crate::base::text::rounded;
use crate::base::time::{self, Time};
use crate::cluster::Nodes;
use crate::doc::format::{COUNT, NUMBER};
use crate::doc::{Field, Reader, parse_value};
use crate::model::{GPU_NAME, Model, NodeId, ShapeId};
use census::Census;
use config::Profile;
use tiers::Tiers;

const DEFAULT_QPS: f64 = 50.0;
const DEFAULT_BURST: i64 = 100;

type ReadPlugin = fn(args: &Field, model: &Model) -> Box<dyn Plugin>;

/// Name, default weight and reader, in the order in which they filter.
const PLUGINS: &[(&str, i32, ReadPlugin)] = &[
    ("TaintToleration", 3, taints::read),
    ("NodeAffinity", 2, affinity::read),
    ("NodePorts", 0, ports::read),
    ("PodTopologySpread", 2, spread::read),
    ("InterPodAffinity", 2, interpod::read),
];

trait Plugin: Send + Sync {
    /// A copy for one replication to count pods in.
    fn fork(&self) -> Box<dyn Plugin>;

    /// The counts to keep up as pods come and go.
    fn census(&mut self) -> Option<&mut Census> {
        None
    }

    /// The list of nodes has grown by this one.
    fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        self.census().into_iter().for_each(|census| census.extend(nodes, node));
    }

    /// Whether it can refuse a node for this shape.
    fn filters(&self, _shape: ShapeId) -> bool {
        false
    }

    /// Comes before the calls of [`Self::admit`] for one pod.
    fn prepare(&mut self, _shape: ShapeId) {}

    /// Those of a block's `nodes` that it accepts.
    fn admit(&self, _shape: ShapeId, _block: usize, nodes: u64) -> u64 {
        nodes
    }

    /// Whether its score can differ between nodes for this shape.
    fn ranks(&self, _shape: ShapeId) -> bool {
        false
    }

    /// Does the work of [`Self::score`] for whole tiers of the listed nodes, or gives false if it cannot.
    fn score_tiers(&self, _shape: ShapeId, _listed: &[(u32, u64)], _tiers: &mut Tiers) -> bool {
        false
    }

    /// Writes a score from 0 to 100 for each feasible node, or gives false if it is skipped.
    fn score(&mut self, _shape: ShapeId, _feasible: &[NodeId], _scores: &mut [i32]) -> bool {
        false
    }
}

pub struct Framework {
    profiles: Vec<Profile>,
    /// By shape.
    profile_of: Vec<usize>,
    ties: TieRule,
    decision_time: Time,
    burst: u32,
}

impl Framework {
    /// From a KubeSchedulerConfiguration. The first profile places the pods that name none of them.
    pub fn read(config: &Field, model: &Model) -> Self {
        let profiles = config::profiles(config, model);
        let profile_of = model.catalog.shapes.iter().map(|shape| {
            let name = if shape.spec.scheduler.is_empty() { config::DEFAULT_NAME } else { &shape.spec.scheduler };
            profiles.iter().position(|profile| profile.name == name).unwrap_or(0)
        });
        // Each binding is a request to the API server. A negative rate turns the client's limit off.
        let (qps, burst) =
            (config.at("clientConnection.qps").opt(NUMBER), config.at("clientConnection.burst").opt(COUNT));
        let qps = qps.filter(|&qps| qps != 0.0).unwrap_or(DEFAULT_QPS);
        Self {
            profile_of: profile_of.collect(),
            profiles,
            ties: TieRule::Random,
            decision_time: if qps > 0.0 { time::from_seconds(1.0 / qps.max(1e-3)) } else { 0 },
            burst: burst.filter(|&burst| burst > 0).unwrap_or(DEFAULT_BURST) as u32,
        }
    }

    /// From the text of a configuration that is known to be valid.
    fn built_in(config: &str, model: &Model) -> Self {
        let config = parse_value(config, "").expect("a built-in configuration parses");
        Self::read(&Reader::default().read(&config), model)
    }

    pub fn by_default(model: &Model) -> Self {
        Self::built_in("{}", model)
    }

    /// The default profile under a scoring strategy that counts GPUs beside CPU and memory.
    pub fn scoring_gpus(strategy: &str, model: &Model) -> Self {
        let scoring =
            format!("{{type: {strategy}, resources: [{{name: cpu}}, {{name: memory}}, {{name: {GPU_NAME}}}]}}");
        let plugin = format!("{{name: NodeResourcesFit, args: {{scoringStrategy: {scoring}}}}}");
        Self::built_in(&format!("{{profiles: [{{pluginConfig: [{plugin}]}}]}}"), model)
    }

    /// With this rule for ties, and this time for each decision, which unless it is 0 replaces the client's limit.
    pub fn paced(self, ties: TieRule, decision_time: Time) -> Self {
        if decision_time > 0 { Self { ties, decision_time, burst: 1, ..self } } else { Self { ties, ..self } }
    }

    pub fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.profiles.iter().map(|profile| &*profile.name)
    }

    fn profile(&self, shape: ShapeId) -> &Profile {
        &self.profiles[self.profile_of[shape as usize]]
    }

    /// How many nodes it weighs before it preempts for a pod of this shape; none if it never does.
    pub fn preemption_candidates(&self, model: &Model, shape: ShapeId) -> usize {
        self.profile(shape).preemption.map_or(0, |(least, percent)| least.max(model.nodes.len() * percent / 100).max(1))
    }
}

impl SchedulerSetup for Framework {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(picker::Picker::new(self, model, key))
    }

    fn start<'a>(&'a self, model: &'a Model, placer: &dyn Placer, _: Key) -> Box<dyn Scheduler + 'a> {
        let candidates = |shape| self.preemption_candidates(model, shape);
        Box::new(PodQueue::new(model, placer, self.decision_time, candidates).with_burst(self.burst))
    }

    fn describe(&self) -> Vec<String> {
        let rate = (self.decision_time > 0).then(|| rounded(1.0 / time::seconds(self.decision_time)));
        let burst = if self.burst > 1 { format!(", after a burst of {}", self.burst) } else { String::new() };
        let pace = rate.map(|rate| format!("It binds at most {rate} pods a second{burst}."));
        self.profiles.iter().map(Profile::describe).chain(pace).collect()
    }
}
