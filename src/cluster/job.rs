//! The state of a job and of a pod.

use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::model::{NodeId, ShapeId};

pub type JobId = u32;
pub type PodId = u32;

/// No pod, or no node.
pub const NONE: u32 = u32::MAX;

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

#[derive(Clone, Debug, Default)]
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
    /// What is left after its last checkpoint; [`NEVER`] for a service.
    pub work: Time,
    /// Measured time spent on work that is checkpointed.
    pub kept: Time,
    pub workload: u32,
    pub class: u32,
    /// Dispatches so far.
    pub attempt: u32,
    pub first_pod: PodId,
    /// Of its live pods: those with a node, those in the phase Running, those whose Ready condition is true, and
    /// those that have booted and are Ready.
    pub bound: u32,
    pub running: u32,
    pub ready: u32,
    pub up: u32,
    pub phase: Phase,
    /// How many of its controllers have let it pass.
    pub level: u8,
    pub measured: bool,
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
}

/// Where a pod is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    #[default]
    Unbound,
    /// Has a node set aside, and waits for the pods that it preempted to go.
    Nominated,
    Pulling,
    PullBackoff,
    Mounting,
    MountBackoff,
    Initializing,
    InitBackoff,
    /// Waits for the pods that it starts after.
    Held,
    Booting,
    Computing,
    /// Has booted, and waits for its probe to notice.
    Probing,
    Up,
    CrashBackoff,
    /// Its node is down.
    Stranded,
    Terminating,
    /// Deleted, on a node that cannot confirm it. It holds nothing.
    Ghost,
    Gone,
}

impl Step {
    #[inline]
    pub fn is_live(self) -> bool {
        self < Self::Terminating
    }

    /// Whether it is bound, or was and has yet to go.
    #[inline]
    pub fn has_node(self) -> bool {
        self > Self::Nominated && self < Self::Gone
    }

    #[inline]
    pub fn is_bound(self) -> bool {
        self > Self::Nominated && self < Self::Ghost
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub key: Key,
    /// When its step ends.
    pub due: Time,
    /// When its container crashes or is killed.
    pub fault_due: Time,
    /// When it was bound; until then, created.
    pub launched: Time,
    /// When its container last started.
    pub started: Time,
    /// When its Ready condition last turned false.
    pub unready_since: Time,
    /// Its place in the order of creation, which also tells it from an earlier pod with its id.
    pub ticket: u64,
    pub job: JobId,
    /// Among its job's pods.
    pub next: PodId,
    pub previous: PodId,
    pub shape: ShapeId,
    pub node: NodeId,
    /// A bit for each GPU that it has, where those are told apart.
    pub devices: u32,
    pub set: u32,
    /// Within its set.
    pub index: u32,
    /// Over its whole life.
    pub restarts: u32,
    /// Failures in a row, which set its backoff.
    pub failures: u8,
    pub flavor: u8,
    pub step: Step,
    /// Its phase is Running.
    pub running: bool,
    /// Its Ready condition.
    pub ready: bool,
    pub was_ready: bool,
    pub boosted: bool,
    /// Its step ends in an error.
    pub failing: bool,
    /// Its step draws on a bottleneck.
    pub drawing: bool,
    /// It is placed together with the rest of its gang, or not at all.
    pub in_gang: bool,
    /// It was deleted against its job's will.
    pub evicted: bool,
    /// It boots from a cache or a snapshot.
    pub warm: bool,
    /// A probe has killed it for booting too slowly.
    pub too_slow: bool,
}

impl Pod {
    pub fn stop_timers(&mut self) {
        (self.due, self.fault_due) = (NEVER, NEVER);
    }
}
