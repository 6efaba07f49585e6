//! What the owners of one job remember.

use crate::api::PodRange;
use crate::base::time::Time;
use crate::cluster::PodRef;
use crate::model::TimeLimit;
use std::collections::BTreeMap;

/// What has a count of failed pods: a set, and a Job or an index within it.
pub type Counter = (u32, u32);

#[derive(Default)]
pub struct Ledger {
    pub failures: BTreeMap<Counter, Failures>,
    /// By object, the restarts that count.
    pub restarts: BTreeMap<Option<u32>, u32>,
    /// How many pods have been made in the place of others.
    pub replacements: u32,
    /// The job's objects are suspended, deleted or have failed, so nothing is made.
    pub is_idle: bool,
    /// The attempt that a restart has been ordered to end.
    pub restarted_attempt: Option<u32>,
    /// When the objects were last made.
    pub started: Time,
    /// When all their pods were first up.
    pub loaded_since: Option<Time>,
    /// Whether all pods have started since the last restart in place.
    pub is_in_step: bool,
    pub batches: Vec<Batch>,
    /// By set and index, the exit codes of evicted pods that count as lost only once they are gone.
    pub ending: BTreeMap<(u32, u32), i64>,
    pub countdowns: Vec<Countdown>,
    /// By set, when the pods of a step that others wait for succeed.
    pub step_ends: BTreeMap<u32, Time>,
    /// The pods on nodes that are down, each with the time at which its object gives up.
    pub silent: Vec<(PodRef, Time)>,
}

#[derive(Default)]
pub struct Failures {
    /// These set the backoff.
    pub all: u32,
    /// These count towards the limit.
    pub counted: u32,
}

/// Pods that are yet to be made.
pub struct Batch {
    pub pods: PodRange,
    pub not_before: Time,
    /// These must be gone first.
    pub behind: Vec<PodRef>,
    /// With a counter, they replace pods that failed under it. Without one they are new, and keep their order of start.
    pub counter: Option<Counter>,
}

/// A time limit that is running.
pub struct Countdown {
    pub set: u32,
    pub limit: TimeLimit,
    pub due: Time,
}

impl Ledger {
    /// Drops all that is under way, and keeps the counts that the objects have in their status.
    pub fn stand_down(&mut self) {
        let Self { failures, restarts, replacements, .. } = std::mem::take(self);
        *self = Self { failures, restarts, replacements, is_idle: true, ..Self::default() };
    }

    /// The objects are deleted, and the next ones start from nothing.
    pub fn forget_objects(&mut self) {
        *self = Self { replacements: self.replacements, is_idle: true, ..Self::default() };
    }
}
