//! What the owner of a pod set does with it: when it makes the pods, how long it gives them, and how it answers a loss.

use super::pod::ExitCodes;
use crate::base::dist::Dist;
use crate::base::time::Time;

/// The rules that a pod set has beyond those of its [`super::Owner`]. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Management {
    /// The object that the set belongs to, as the index of that object's first set.
    pub object: Option<u32>,
    /// How many of the set's pods make up one unit, such as one Job or one group. With 0 the set is one unit.
    pub unit: u32,
    /// Its pods are first made when all these hold.
    pub made_after: Vec<Awaited>,
    /// Each pod is made only while all those with a lower index are Ready.
    pub one_by_one: bool,
    /// How long those must have been Ready.
    pub min_ready: Time,
    /// An autoscaler changes how many pods it has. The set's `count` is then the most that it ever has.
    pub scaling: Option<Scaling>,
    /// How many pods must succeed, if that takes several waves of them.
    pub completions: Option<u32>,
    /// Other sets wait for this one to complete, which it does this long after its pods are up.
    pub runs_first: Option<Dist>,
    /// Its pods only assist. They pull their images, skip the workload's other stages, and never crash.
    pub assists: bool,
    /// A pod that is evicted counts as lost only when its object is gone.
    pub waits_until_gone: bool,
    /// The first rule that matches a loss says what follows. With none, the owner does what it always does.
    pub on_loss: Vec<LossRule>,
    /// Each index counts its own failures towards the owner's backoff limit.
    pub counts_by_index: bool,
    /// The object fails when the restarts of its present pods' containers come to this many.
    pub most_container_restarts: Option<u32>,
    pub time_limits: Vec<TimeLimit>,
    /// A pod fails this long after it was bound.
    pub pod_deadline: Option<Time>,
    /// A pod that is not Ready this long after it was bound is deleted.
    pub ready_within: Option<Time>,
    /// After any loss the object's other pods restart their containers, which counts as one of its restarts.
    pub restarts_in_place: bool,
    /// The object fails for good when a pod's node has been down for this long.
    pub most_silence: Option<Time>,
    /// The first rule that matches a failure says what follows. With none, the object has failed.
    pub on_failure: Vec<FailureRule>,
    /// How many counted restarts the object may have.
    pub most_restarts: u32,
    pub lingers: Lingering,
    /// The keys of the labels whose values tell one job of the workload from the next.
    pub own_labels: Vec<&'static str>,
}

impl Management {
    /// How many of a set's pods are made together with the job.
    #[inline]
    pub fn made_at_once(&self, count: u32) -> u32 {
        match (self.made_after.is_empty(), self.one_by_one) {
            (false, _) => 0,
            (true, true) => count.min(1),
            (true, false) => count,
        }
    }

    /// Whether the owner has something to do before any pod is lost.
    pub fn needs_watching(&self) -> bool {
        self.one_by_one
            || self.scaling.is_some()
            || !self.made_after.is_empty()
            || self.runs_first.is_some()
            || !self.time_limits.is_empty()
            || self.pod_deadline.is_some()
            || self.ready_within.is_some()
            || self.restarts_in_place
    }

    pub fn unit_of(&self, index: u32) -> u32 {
        index.checked_div(self.unit).unwrap_or(0)
    }
}

/// What an autoscaler does to a set, from when all the pods that its job was made with are up.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    /// How many pods it is made with, and how many its load needs.
    pub first: u32,
    pub needed: u32,
    /// How long the autoscaler takes to add pods, and how long pods are idle before it removes them.
    pub reaction: Time,
    pub idle: Time,
    /// With this, it adds at most as many pods at a time as the job has, or this many if that is more.
    pub least_step: Option<u32>,
}

impl Scaling {
    /// None if it leaves the set as it is.
    pub fn between(self, first: i64, needed: i64) -> Option<Self> {
        (first != needed).then_some(Self { first: first as u32, needed: needed as u32, ..self })
    }

    /// An autoscaler with these times, before it is given a set.
    pub const fn new(reaction: Time, idle: Time) -> Self {
        Self { first: 0, needed: 0, reaction, idle, least_step: None }
    }
}

/// How long a set's pods keep their nodes after their job has ended, before their teardown begins.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lingering {
    pub completed: Time,
    /// By its own rules. A controller that gives up on the job deletes the pods at once.
    pub failed: Time,
}

/// What the pods of another set must have come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Awaited {
    pub set: u32,
    pub until: StartCondition,
    /// Each unit waits only for the other set's unit of the same number.
    pub by_unit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartCondition {
    Bound,
    Ready,
    Completed,
}

#[derive(Clone, Debug)]
pub struct LossRule {
    pub when: Trigger,
    pub then: Reaction,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    /// The pod has ended with one of these exit codes, by itself or because it was evicted.
    Exit(ExitCodes),
    /// The pod has failed by itself.
    Failure,
    Eviction,
    ContainerRestart,
}

#[derive(Clone, Copy, Debug)]
pub enum Reaction {
    /// What the owner always does.
    Usual,
    /// The same, and the loss does not count towards a backoff limit.
    Uncounted,
    Fail(Failure),
    Restart(Rerun),
}

/// Why an object, or a Job within one, has failed.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    /// Upstream's name for it, by which a [`FailureRule`] picks it.
    pub reason: &'static str,
    /// What a trace says.
    pub words: &'static str,
}

#[derive(Clone, Debug)]
pub struct FailureRule {
    /// With none, it matches every failure.
    pub reasons: Vec<String>,
    /// With none, the object has failed.
    pub restart: Option<Rerun>,
}

/// Deletes some of an object's pods and makes them anew.
#[derive(Clone, Copy, Debug)]
pub struct Rerun {
    pub extent: Extent,
    /// Whether it counts towards [`Management::most_restarts`].
    pub counted: bool,
    pub waits: Handover,
    /// It is left out while one of those pods is still Pending.
    pub only_once_started: bool,
    /// It comes no sooner after the last start than this, times the number of starts so far.
    pub spacing: Time,
}

impl Rerun {
    pub const fn new(extent: Extent, counted: bool, waits: Handover) -> Self {
        Self { extent, counted, waits, only_once_started: false, spacing: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Object,
    /// The unit of the lost pod, and the unit of that number in each other set of the object.
    Group,
    Unit,
}

/// Which of the old pods must be gone before new ones are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    None,
    OwnUnit,
    All,
}

/// A deadline that runs from when a set's pods are first made.
#[derive(Clone, Copy, Debug)]
pub struct TimeLimit {
    pub key: &'static str,
    pub after: Time,
    /// It is met once the job is ready; otherwise the set must complete.
    pub until_ready: bool,
    /// It is the whole object's, and goes on through the restarts of the object's parts.
    pub spans_restarts: bool,
    pub failure: Failure,
}
