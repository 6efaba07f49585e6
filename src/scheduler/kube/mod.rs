//! kube-scheduler v1.34.
//!
//! Three plugins score a node from that node alone, so their sum is cached (`local`). The others depend on which
//! nodes were found or on other pods. Each of those is a [`Plugin`], and runs only for the pods that use it.

mod affinity;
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

use super::{Placer, Scheduler, TieRule};
use crate::base::random::Key;
use crate::base::time::Time;
use crate::doc::{Field, Reader, parse_value};
use crate::model::{GPU_NAME, Model, NodeId, ShapeId};
use census::Census;
use config::Profile;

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

    /// Writes a score from 0 to 100 for each feasible node, or gives false if it is skipped.
    fn score(&mut self, _shape: ShapeId, _feasible: &[NodeId], _scores: &mut [i32]) -> bool {
        false
    }
}

struct Kube {
    profiles: Vec<Profile>,
    /// By shape.
    profile_of: Vec<usize>,
    ties: TieRule,
    decision_time: Time,
}

pub fn read(field: &Field, model: &Model) -> Box<dyn Scheduler> {
    field.only(&["config", "ties", "podsPerSecond"]);
    let config = field.get("config").configuration("KubeSchedulerConfiguration");
    let profiles = config::profiles(&config, model);
    let profile_of = model.catalog.shapes.iter().map(|shape| {
        let name = if shape.spec.scheduler.is_empty() { config::DEFAULT_NAME } else { &shape.spec.scheduler };
        profiles.iter().position(|profile| profile.name == name).unwrap_or_else(|| {
            let message = format!("has no profile `{name}`, which pods ask for; `{}` places them", profiles[0].name);
            config.get("profiles").warn("not-simulated", message);
            0
        })
    });
    let (ties, decision_time) = (TieRule::read(field, "random"), super::decision_time(field));
    Box::new(Kube { profile_of: profile_of.collect(), profiles, ties, decision_time })
}

/// With the default configuration.
pub fn by_default(model: &Model) -> Box<dyn Scheduler> {
    let nothing = parse_value("{}", "").expect("an empty map parses");
    read(&Reader::default().read(&nothing), model)
}

/// The default profile under a scoring strategy that counts GPUs beside CPU and memory.
pub fn scoring_gpus(strategy: &str, model: &Model, ties: TieRule, decision_time: Time) -> Box<dyn Scheduler> {
    let scoring = format!("{{type: {strategy}, resources: [{{name: cpu}}, {{name: memory}}, {{name: {GPU_NAME}}}]}}");
    let text =
        format!("{{profiles: [{{pluginConfig: [{{name: NodeResourcesFit, args: {{scoringStrategy: {scoring}}}}}]}}]}}");
    let config = parse_value(&text, "").expect("the built-in configuration parses");
    let profiles = config::profiles(&Reader::default().read(&config), model);
    Box::new(Kube { profiles, profile_of: vec![0; model.catalog.shapes.len()], ties, decision_time })
}

impl Kube {
    fn profile(&self, shape: ShapeId) -> &Profile {
        &self.profiles[self.profile_of[shape as usize]]
    }
}

impl Scheduler for Kube {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(picker::Picker::new(self, model, key))
    }

    fn decision_time(&self) -> Time {
        self.decision_time
    }

    fn preemption_candidates(&self, model: &Model, shape: ShapeId) -> usize {
        self.profile(shape).preemption.map_or(0, |(least, percent)| least.max(model.nodes.len() * percent / 100).max(1))
    }

    fn describe(&self) -> Vec<String> {
        self.profiles.iter().map(Profile::describe).collect()
    }
}
