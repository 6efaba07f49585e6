//! One replication: a model and a key go in, and an [`Outcome`] comes out.
//!
//! [`run::Run`] holds the state and the event loop. Each other file adds one part of the life cycle to it.

mod arrivals;
mod autoscale;
mod books;
mod boost;
mod bottleneck;
mod cpu;
mod faults;
mod jobs;
mod kubelet;
mod layers;
mod memory;
mod outcome;
mod pending;
mod placing;
mod pods;
mod preemption;
mod pulls;
mod run;
#[cfg(test)]
mod tests;
mod trace;

pub use outcome::{Outcome, SAMPLES};
pub use trace::{JobRecord, TraceEvent};

use crate::base::random::Key;
use crate::controller::Setup;
use crate::doc::Error;
use crate::model::Model;
use crate::scheduler::Scheduler;
use std::sync::atomic::AtomicBool;

pub struct Simulation {
    pub model: Model,
    pub scheduler: Box<dyn Scheduler>,
    /// Outermost first.
    pub controllers: Vec<Box<dyn Setup>>,
}

/// Who looks on, and when to stop early.
#[derive(Default)]
pub struct Watch<'a> {
    pub cancel: Option<&'a AtomicBool>,
    /// Past either of these, the run is abandoned. The backlog is the jobs that have never been ready.
    pub most_events: Option<u64>,
    pub most_backlog: Option<u64>,
    pub on_event: Option<&'a mut dyn FnMut(TraceEvent)>,
    /// Hears of each measured job when it ends, or the run does.
    pub on_job: Option<&'a mut dyn FnMut(JobRecord)>,
}

#[derive(Debug)]
pub enum Stop {
    Cancelled,
    Abandoned,
    Failed(Error),
}

impl Simulation {
    pub fn run(&self, key: Key, watch: Watch) -> Result<Outcome, Stop> {
        let lack = match (self.model.workloads.is_empty(), self.model.pools.is_empty()) {
            (true, _) => "the scenario has no workloads; add one under `workloads`",
            (_, true) => "the scenario has no nodes; add `cluster.pools` or `cluster.nodes`",
            _ => return run::Run::new(self, key, watch).finish(),
        };
        Err(Stop::Failed(Error::new(lack)))
    }

    /// Whether each GPU of a node is tracked by itself.
    pub fn tells_devices_apart(&self) -> bool {
        self.scheduler.tells_devices_apart() || self.model.catalog.shapes.iter().any(|shape| shape.shares_gpu())
    }
}
