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
use crate::model::Model;
use std::sync::Arc;

/// The first is the default.
const SCORERS: &[(&str, &dyn Scorer)] = &[
    ("fgd", &fgd::Fgd),
    ("best-fit", &best_fit::BestFit),
    ("dot-prod", &dot_product::DotProduct),
    ("gpu-clustering", &clustering::Clustering),
    ("gpu-packing", &packing::Packing),
    ("random", &random::Random),
];

pub const POLICIES: [&str; SCORERS.len()] = crate::base::names(SCORERS);

/// The paper's scores measure every node against these, not against its own size.
const MOST_CPU: f64 = 128_000.0;
const MOST_GPU: f64 = 8000.0;

struct Gpu {
    name: String,
    scorer: Arc<dyn Scorer>,
    typical: Typical,
    ties: TieRule,
    decision_time: Time,
}

pub fn read(field: &Field, model: &Model) -> Box<dyn Scheduler> {
    field.only(&["policy", "ties", "podsPerSecond"]);
    let name = field.get("policy").or(Choice(&POLICIES), POLICIES[0]);
    let unheeded = |spec: &crate::model::PodSpec| {
        !spec.spreads.is_empty() || !spec.terms.is_empty() || !spec.host_ports.is_empty()
    };
    if model.catalog.shapes.iter().any(|shape| unheeded(&shape.spec)) {
        field.warn("not-simulated", "this scheduler ignores the pods' topology spread, pod affinity and host ports");
    }
    let scorer = built_in(name).unwrap_or_else(|| Arc::new(fgd::Fgd));
    let (ties, decision_time) = (TieRule::read(field, "fixed"), super::decision_time(field));
    Box::new(Gpu { name: name.into(), scorer, typical: Typical::of_workloads(model), ties, decision_time })
}

pub fn built_in(name: &str) -> Option<Arc<dyn Scorer>> {
    SCORERS.iter().find(|entry| entry.0 == name).map(|entry| Arc::new(entry.1) as Arc<dyn Scorer>)
}

/// A scheduler that follows any scorer.
pub fn scheduler(name: &str, scorer: Arc<dyn Scorer>, typical: Typical, ties: TieRule) -> Box<dyn Scheduler> {
    Box::new(Gpu { name: name.into(), scorer, typical, ties, decision_time: 0 })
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

    fn describe(&self) -> Vec<String> {
        let ties = if self.ties == TieRule::Fixed { "in one order for a whole run" } else { "at random" };
        vec![format!("Every feasible node is scored by {}; ties are broken {ties}.", self.name)]
    }
}
