//! The state of a job.

use super::PodId;
use crate::base::random::Key;
use crate::base::time::Time;

/// Ids are used again once a job is gone.
pub type JobId = u32;

/// Where a job comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// From its workload's `arrivals`.
    #[default]
    Arrival,
    /// From those arrivals as they were before time 0.
    RunIn,
    /// A controller submitted it.
    Controller,
}

/// What controllers have chosen for one pod set of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetChoice {
    pub count: u32,
    pub route: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Waits for its first dispatch.
    #[default]
    Queued,
    /// Dispatched, with pods that have no node.
    Scheduling,
    Starting,
    Running,
    /// Was ready in this attempt, and lost a pod.
    Recovering,
    Requeued,
    Ended,
}

impl Phase {
    #[inline]
    pub fn is_dispatched(self) -> bool {
        matches!(self, Self::Scheduling | Self::Starting | Self::Running | Self::Recovering)
    }

    /// Whether the job is part of the backlog.
    #[inline]
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Queued | Self::Scheduling | Self::Requeued)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    pub key: Key,
    /// Among all jobs of the run, in the order of submission.
    pub serial: u64,
    /// Among its workload's jobs.
    pub number: u64,
    pub submitted: Time,
    /// When the phase began.
    pub since: Time,
    /// When it completes if nothing goes wrong.
    pub due: Time,
    /// What is left after its last checkpoint; `NEVER` for a service.
    pub work: Time,
    /// Measured time spent on work that is checkpointed.
    pub kept: Time,
    pub workload: u32,
    pub class: u32,
    /// Where in the books it is counted.
    pub ledger: u32,
    /// Dispatches so far.
    pub attempt: u32,
    /// Of a replica: how many new images its service had rolled out when it was made.
    pub revision: u32,
    pub first_pod: PodId,
    /// How many pods it wants now.
    pub wanted: u32,
    /// Its live pods that have a node.
    pub bound: u32,
    /// Those in the phase Running.
    pub running: u32,
    /// Those whose Ready condition is true.
    pub ready: u32,
    /// Those that have booted and are Ready.
    pub up: u32,
    pub origin: Origin,
    pub phase: Phase,
    /// How many of its gates have let it pass.
    pub level: u8,
    pub measured: bool,
    /// An autoscaler has yet to give it all the pods that it needs. Until then it does not count as bound or ready.
    pub grows: bool,
    pub was_bound: bool,
    pub was_ready: bool,
    /// Its next run begins with a restore.
    pub restores: bool,
    /// Its controllers have yet to hear of a change to its pods.
    pub changed: bool,
    /// Its controllers wait to hear that its pods are gone.
    pub leaving: bool,
    /// Its new pods skip the cold boot.
    pub warm: bool,
    /// Some controller hears of it.
    pub watched: bool,
    /// A controller has resized it or chosen a route, so that it differs from its class.
    pub customized: bool,
    pub has_lost_pods: bool,
    /// Some of its pods have succeeded, while it goes on.
    pub has_successes: bool,
}
