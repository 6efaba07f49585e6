//! The kernel, which runs one replication: a model and a key go in, and an [`Outcome`] comes out. It owns all state,
//! and knows systems only through [`crate::api`].
//!
//! [`run::Run`] has the event loop and carries out orders. It drives `arrivals`, `faults`, `nodes` and the `kubelet`,
//! each of which has private state and acts through the [`kernel::Kernel`]. That one changes the world, and tells the
//! `controllers`, the schedulers (`scheduling`), the `books` and the `trace`.

mod agenda;
mod arrivals;
mod books;
mod controllers;
mod faults;
mod guard;
mod jobs;
mod kernel;
mod kubelet;
mod ledger;
mod nodes;
mod orders;
mod outcome;
mod pins;
mod records;
mod run;
mod scheduling;
mod sizes;
#[cfg(test)]
mod tests;
mod trace;
mod waves;

pub use crate::api::SAMPLES;
pub use outcome::Outcome;
pub use records::JobRecord;
pub use sizes::SIZES;
pub use trace::{Happening, TraceEvent};

use crate::api::{ControllerSetup, SchedulerSetup};
use crate::base::random::Key;
use crate::doc::Error;
use crate::model::Model;
use std::sync::atomic::AtomicBool;

pub struct Simulation {
    pub model: Model,
    /// At least one.
    pub schedulers: Vec<Box<dyn SchedulerSetup>>,
    /// By shape, the scheduler that places it.
    pub scheduler_of: Vec<u8>,
    /// Outermost first.
    pub controllers: Vec<Box<dyn ControllerSetup>>,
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
        let lack = match (self.model.own_workloads().is_empty(), self.model.pools.is_empty()) {
            (true, _) => "the scenario has no workloads; add one under `workloads`",
            (_, true) => "the scenario has no nodes; add `cluster.pools` or `cluster.nodes`",
            _ => return run::Run::new(self, key, watch).finish(),
        };
        Err(Stop::Failed(Error::new(lack)))
    }

    /// Whether each GPU of a node is tracked by itself.
    pub fn tells_devices_apart(&self) -> bool {
        self.schedulers.iter().any(|scheduler| scheduler.tells_devices_apart()) || self.model.catalog.has_shared_gpus
    }
}
