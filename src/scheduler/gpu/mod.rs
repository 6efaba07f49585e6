//! GPU packing: every feasible node is scored by one [`Scorer`]. The built-in ones follow the simulator of Weng et
//! al., "Beware of Fragmentation" (USENIX ATC 2023), at commit 8f3d641.

mod best_fit;
mod clustering;
mod dot_product;
mod fgd;
mod packing;
mod placer;
mod random;
mod scorer;

pub use scorer::{Candidate, Request, Scorer};

use super::{Placer, Scheduler, TieRule};
use crate::base::random::Key;
use crate::base::time::Time;
use crate::cluster::Typical;
use crate::doc::Field;
use crate::doc::format::Choice;
use crate::model::{CPU, GPU, Model, ShapeId};
use std::sync::Arc;

const SCORERS: &[(&str, &dyn Scorer)] = &[
    ("fgd", &fgd::Fgd),
    ("best-fit", &best_fit::BestFit),
    ("dot-prod", &dot_product::DotProduct),
    ("gpu-clustering", &clustering::Clustering),
    ("gpu-packing", &packing::Packing),
    ("random", &random::Random),
];

/// kube-scheduler's own strategies, with GPUs counted beside CPU and memory.
const STRATEGIES: [(&str, &str); 2] = [("least-allocated", "LeastAllocated"), ("most-allocated", "MostAllocated")];

/// The names of the strategies and then of the scorers.
pub const POLICIES: [&str; STRATEGIES.len() + SCORERS.len()] = {
    let mut names = [""; STRATEGIES.len() + SCORERS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = if index < STRATEGIES.len() { STRATEGIES[index].0 } else { SCORERS[index - STRATEGIES.len()].0 };
        index += 1;
    }
    names
};

/// The paper's largest node.
const MOST_CPU: f64 = 128_000.0;
const MOST_GPU: f64 = 8000.0;

/// A scheduler that follows any scorer.
pub struct Gpu {
    name: String,
    scorer: Arc<dyn Scorer>,
    typical: Typical,
    /// The CPU and GPUs that scores measure every node against.
    largest: [f64; 2],
    /// A scorer stands in for kube-scheduler's scores, and not for its filters or its preemption.
    kube: Box<dyn Scheduler>,
    ties: TieRule,
    decision_time: Time,
}

pub fn read(field: &Field, model: &Model) -> Box<dyn Scheduler> {
    field.only(&["policy", "ties", "podsPerSecond"]);
    let name = field.get("policy").or(Choice(&POLICIES), "fgd");
    if let Some(strategy) = strategy(name) {
        return super::kube::scoring_gpus(strategy, model, TieRule::read(field, "random"), super::decision_time(field));
    }
    let (scorer, ties) = (built_in(name).unwrap_or_else(|| Arc::new(fgd::Fgd)), TieRule::read(field, "fixed"));
    let gpu = Gpu::new(name, scorer, model, Typical::of_workloads(model), ties);
    Box::new(Gpu { decision_time: super::decision_time(field), ..gpu })
}

impl Gpu {
    pub fn new(name: &str, scorer: Arc<dyn Scorer>, model: &Model, typical: Typical, ties: TieRule) -> Self {
        let most =
            |kind: usize, least: f64| model.catalog.sizes.iter().fold(least, |most, size| most.max(size[kind] as f64));
        let (largest, kube) = ([most(CPU, MOST_CPU), most(GPU, MOST_GPU)], super::kube::by_default(model));
        Self { name: name.into(), scorer, typical, largest, kube, ties, decision_time: 0 }
    }
}

fn strategy(name: &str) -> Option<&'static str> {
    STRATEGIES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// The policy of this name, if it is one of kube-scheduler's strategies.
pub fn of_strategy(name: &str, model: &Model, ties: TieRule) -> Option<Box<dyn Scheduler>> {
    Some(super::kube::scoring_gpus(strategy(name)?, model, ties, 0))
}

pub fn built_in(name: &str) -> Option<Arc<dyn Scorer>> {
    SCORERS.iter().find(|entry| entry.0 == name).map(|entry| Arc::new(entry.1) as Arc<dyn Scorer>)
}

impl Scheduler for Gpu {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(placer::GpuPlacer::new(self, model, key))
    }

    fn tells_devices_apart(&self) -> bool {
        true
    }

    fn decision_time(&self) -> Time {
        self.decision_time
    }

    fn preemption_candidates(&self, model: &Model, shape: ShapeId) -> usize {
        self.kube.preemption_candidates(model, shape)
    }

    fn describe(&self) -> Vec<String> {
        let ties = if self.ties == TieRule::Fixed { "in one order for a whole run" } else { "at random" };
        vec![format!("Every feasible node is scored by {}; ties are broken {ties}.", self.name)]
    }
}
