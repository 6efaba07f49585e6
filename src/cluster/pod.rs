//! The state of a pod.

use super::{JobId, Spot};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::model::{NodeId, ShapeId};

/// Ids are used again once a pod is gone.
pub type PodId = u32;

/// Names one pod for good, so that it is never taken for a later one with its id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodRef {
    pub ticket: u64,
    pub id: PodId,
}

/// Where a pod is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    #[default]
    Unbound,
    /// Has a node set aside, and waits for the pods that it preempted to go.
    Nominated,
    Mounting,
    MountBackoff,
    Pulling,
    PullBackoff,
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
    Orphaned,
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
        self > Self::Nominated && self < Self::Orphaned
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Pod {
    pub key: Key,
    /// When its step ends.
    pub due: Time,
    /// When its container crashes or is killed.
    pub exit_due: Time,
    /// When it was bound; until then, created.
    pub launched: Time,
    /// When its container last started.
    pub started: Time,
    /// When its Ready condition last changed.
    pub ready_changed: Time,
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
    /// Which of its set's shapes it has: that of its route, under its job's name.
    pub route: u32,
    /// Over its whole life.
    pub restarts: u32,
    /// Failures in a row, which set its backoff.
    pub failures: u8,
    pub step: Step,
    /// Its phase is Running.
    pub running: bool,
    /// Its Ready condition.
    pub ready: bool,
    pub was_ready: bool,
    /// Its step ends in an error.
    pub failing: bool,
    /// Its step draws on a bottleneck.
    pub uses_bottleneck: bool,
    /// It was made in the place of a lost pod, or when its job grew.
    pub replacement: bool,
    /// It was deleted against its job's will.
    pub evicted: bool,
    /// It is being deleted, and a pod of the same name is made as soon as it is gone.
    pub blocks_successor: bool,
    /// It only assists: it has no stage but the pull, and never crashes.
    pub assists: bool,
    /// It boots from a cache or a snapshot.
    pub warm: bool,
    /// A probe has killed it for booting too slowly.
    pub too_slow: bool,
}

impl Pod {
    #[inline(always)]
    pub fn stop_timers(&mut self) {
        self.due = NEVER;
        self.exit_due = NEVER;
    }

    /// Where it is bound or nominated.
    #[inline(always)]
    pub fn spot(&self) -> Spot {
        Spot { node: self.node, devices: self.devices }
    }

    /// Notes the spot that is held for it.
    #[inline(always)]
    pub fn nominate(&mut self, spot: Spot) {
        self.node = spot.node;
        self.devices = spot.devices;
        self.step = Step::Nominated;
    }
}

/// How a pod of a workload with traffic uses its node's CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuUse {
    /// What its traffic asks for, in millionths of a core.
    pub load: u64,
    /// The cores of that which its node cannot give it.
    pub withheld: f64,
    /// The cores that its boot gets.
    pub boot: f64,
}

impl CpuUse {
    /// The unit of `load`.
    pub const PER_CORE: f64 = 1e6;
}
