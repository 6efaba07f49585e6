//! A scheduler in which one [`Scorer`] takes the place of kube-scheduler's scores. The filters and the preemption are
//! still kube-scheduler's.

mod candidate;
mod placer;

pub use candidate::{Candidate, Request, Scorer};

use super::framework::Framework;
use super::queue::PodQueue;
use super::ties::TieRule;
use crate::api::{Placer, Scheduler, SchedulerSetup};
use crate::base::random::Key;
use crate::base::time::Time;
use crate::cluster::Typical;
use crate::model::{CPU, GPU, Model};
use std::sync::Arc;

/// The largest node of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), in thousandths.
const MOST_CPU: f64 = 128_000.0;
pub const MOST_GPU: f64 = 8000.0;

pub struct ByScorer {
    name: String,
    scorer: Arc<dyn Scorer>,
    typical: Typical,
    /// The CPU and GPUs that scores measure every node against.
    largest: [f64; 2],
    framework: Framework,
    ties: TieRule,
    pub decision_time: Time,
}

impl ByScorer {
    pub fn new(name: &str, scorer: Arc<dyn Scorer>, model: &Model, typical: Typical, ties: TieRule) -> Self {
        let most =
            |kind: usize, least: f64| model.catalog.sizes.iter().fold(least, |most, size| most.max(size[kind] as f64));
        let (largest, framework) = ([most(CPU, MOST_CPU), most(GPU, MOST_GPU)], Framework::by_default(model));
        Self { name: name.into(), scorer, typical, largest, framework, ties, decision_time: 0 }
    }
}

impl SchedulerSetup for ByScorer {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(placer::ScorerPlacer::new(self, model, key))
    }

    fn start<'a>(&'a self, model: &'a Model, placer: &dyn Placer, _: Key) -> Box<dyn Scheduler + 'a> {
        Box::new(PodQueue::new(model, placer, self.decision_time, |shape| {
            self.framework.preemption_candidates(model, shape)
        }))
    }

    fn tells_devices_apart(&self) -> bool {
        true
    }

    fn describe(&self) -> Vec<String> {
        let ties = if self.ties == TieRule::Fixed { "in one order for a whole run" } else { "at random" };
        vec![format!("Every feasible node is scored by {}; ties are broken {ties}.", self.name)]
    }
}
