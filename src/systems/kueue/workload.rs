//! What Kueue remembers of one job, and its reasons for evicting one.

use super::assignment::Picks;
use super::ledger::{Grant, Holder};
use crate::api::{Cause, NamedCause};
use crate::base::time::Time;
use crate::policy::line::PlaceInLine;

/// The times that order jobs are this far ahead of the run's clock, so that a job can be older than the run.
pub const EPOCH: Time = 1 << 61;

pub type Reason = &'static NamedCause;

const fn preemption(name: &'static str) -> NamedCause {
    NamedCause { name, cause: Cause::Preempted }
}

const fn timeout(words: &'static str) -> NamedCause {
    NamedCause { name: "PodsReadyTimeout", cause: Cause::Timeout(words) }
}

pub const IN_QUEUE: Reason = &preemption("InClusterQueue");
pub const RECLAMATION: Reason = &preemption("InCohortReclamation");
pub const RECLAIM_WHILE_BORROWING: Reason = &preemption("InCohortReclaimWhileBorrowing");
pub const FAIR_SHARING: Reason = &preemption("InCohortFairSharing");
pub const NOT_READY: Reason = &timeout("not ready within waitForPodsReady.timeout");
pub const NOT_RECOVERED: Reason = &timeout("not ready again within recoveryTimeout");
pub const NOT_SCHEDULED: Reason = &timeout("not scheduled within unscheduledTimeout");
pub const NODE_FAILURES: Reason =
    &NamedCause { name: "NodeFailures", cause: Cause::Other("its topology has no node in place of a lost one") };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// Backing off, or ended.
    #[default]
    Outside,
    Waiting,
    /// The scheduler has picked it and booked its quota. Under `blockAdmission` it may stay so for a while.
    Chosen,
    Admitted,
    /// Evicted or ended, and still holding its quota.
    Leaving,
}

#[derive(Default)]
pub struct Workload {
    pub standing: Standing,
    pub place: PlaceInLine,
    /// On the clock of [`EPOCH`].
    pub created: Time,
    /// When it may join its queue again.
    pub back_at: Time,
    /// For each need, the choice at which the next scan of flavors begins. It is empty if all begin at their first.
    pub scan: Picks,
    pub grant: Grant,
    pub holder: Holder,
    /// When its execution limit is reached, while it is admitted; otherwise how much of that limit is left.
    pub limit_due: Time,
    pub time_left: Time,
    /// When it is evicted unless it is ready by then, and unless its pods have nodes by then.
    pub ready_due: Time,
    pub scheduled_due: Time,
    pub timeouts: u32,
    pub ready: bool,
    /// In this admission.
    pub was_ready: bool,
    /// Its pods are bound where their seats are.
    pub is_pinned: bool,
    /// It has been preempted, and has yet to be told.
    pub preempted_for: Option<Reason>,
    pub preempted_at: Option<Time>,
}
