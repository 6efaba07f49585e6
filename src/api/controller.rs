//! Controllers: small state machines that watch the cluster and say what to do. One has no clock, queue or file of its
//! own. It hears what happens, reads the [`World`], and gives [`Orders`].
//!
//! The controllers that are a job's *gates* are stacked in the order of the registry. The job is offered to the
//! outermost, which lets it pass to the next when it sees fit, and past the last its pods are made. A gate that
//! requeues the job holds it again, and those inside hear that it was withdrawn.

use super::{Ceiling, Deadline, Event, Loss, Orders, SharedQuota, Trial};
use crate::base::random::Key;
use crate::cluster::{JobId, World};
use crate::doc::KeyPath;
use crate::model::Model;
use crate::stats::{Curve, Scope, Values};

/// A controller's settings, shared by all replications.
pub trait ControllerSetup: Send + Sync {
    /// What traces and explanations call it.
    fn name(&self) -> &'static str;

    /// Whether it hears of this workload's jobs and pods.
    fn governs(&self, workload: usize) -> bool;

    fn interests(&self) -> Interests {
        Interests::GATE
    }

    /// None if all its work was done on the model.
    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>>;

    /// Whether it decides what becomes of a job whose own objects have failed.
    fn handles_failure(&self, _workload: usize) -> bool {
        false
    }

    /// Whether it can make pods skip their cold boot.
    fn warms_starts(&self) -> bool {
        false
    }

    /// How many of a job's pods it wants, if that can be fewer than all.
    fn min_available(&self, _workload: usize) -> Option<u32> {
        None
    }

    /// The setting by which it admits jobs, if that does not follow the cluster's size.
    fn fixed_capacity(&self) -> Option<&'static str> {
        None
    }

    /// That setting's amounts, where they are quotas that a study can change.
    fn quotas(&self) -> Vec<SharedQuota> {
        Vec::new()
    }

    /// What it reports on beside the cluster and the workloads, such as its queues.
    fn workload_groups(&self) -> Vec<WorkloadGroup> {
        Vec::new()
    }

    /// The deadlines that run for a job of this workload.
    fn deadlines(&self, _model: &Model, _workload: usize) -> Vec<Deadline> {
        Vec::new()
    }

    /// What it will do to a workload's jobs, or with none to any job, in sentences.
    fn describe(&self, _model: &Model, _workload: Option<usize>) -> Vec<String> {
        Vec::new()
    }

    /// The parts of the scenario in which knobs that are [`super::Searched::WhereOffered`] are searched.
    fn offers(&self) -> &[KeyPath] {
        &[]
    }

    fn ceilings(&self) -> &[Ceiling] {
        &[]
    }

    /// Its settings for programs to read.
    fn settings(&self) -> serde_json::Value {
        serde_json::json!({})
    }
}

/// Workloads whose jobs are also reported on together.
pub struct WorkloadGroup {
    /// What such groups are called in the plural.
    pub group: &'static str,
    pub name: String,
    pub workloads: Vec<usize>,
}

/// What a controller is told of. The kernel skips the work that nobody is interested in.
#[derive(Clone, Copy, Debug)]
pub struct Interests {
    pub jobs: JobRole,
    /// [`Controller::see`] gets the events of the pods that it governs.
    pub pods: bool,
    /// [`Controller::see`] gets the events of all nodes.
    pub nodes: bool,
    /// [`Controller::review`] comes after each round of scheduling.
    pub scheduling: bool,
}

impl Interests {
    pub const NONE: Self = Self { jobs: JobRole::None, pods: false, nodes: false, scheduling: false };
    pub const GATE: Self = Self { jobs: JobRole::Gate, ..Self::NONE };
}

/// A controller's part in the jobs that it governs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobRole {
    None,
    /// It hears all their [`News`], and must let each of them pass.
    Gate,
    /// It hears all but [`News::Offered`], and holds none up.
    Watcher,
    /// A watcher that first hears of a job, with [`News::Submitted`], when the job first loses a pod.
    AfterLoss,
}

/// A controller during one replication.
pub trait Controller {
    /// Comes once, when the run's clock starts.
    fn begin(&mut self, _world: &World, _orders: &mut Orders) {}

    fn hear(&mut self, _job: JobId, _news: News, _world: &World, _orders: &mut Orders) {}

    /// An event of a pod or a node.
    fn see(&mut self, _event: Event, _world: &World, _orders: &mut Orders) {}

    /// The time of one of its [`Orders::alarm`]s has come. Alarms are never cancelled, so it may be a stale one.
    fn alarm(&mut self, _trial: &mut Trial, _orders: &mut Orders) {}

    /// Comes once all that happens at an instant has been heard, and resources are freed: the time to admit jobs.
    fn settle(&mut self, _world: &World, _orders: &mut Orders) {}

    /// Comes when the schedulers have placed what they can, and some pods still wait.
    fn review(&mut self, _trial: &mut Trial, _orders: &mut Orders) {}

    /// Adds its own metrics, at the end of the run.
    fn report(&mut self, _world: &World, _report: &mut RunMetrics) {}
}

/// One replication's metrics.
pub struct RunMetrics {
    pub cluster: Values,
    pub workloads: Vec<Values>,
    /// One for each of the [`ControllerSetup::workload_groups`], with the figures of its jobs filled in.
    pub scopes: Vec<Scope>,
    /// The lines of its system's [`super::TimeChart`]s.
    pub curves: Vec<Curve>,
}

/// What a job's own controllers hear of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// A new job, which may have the id of one that is gone.
    Submitted,
    /// The job waits at this gate.
    Offered,
    /// An outer gate has taken the job back.
    Withdrawn,
    /// Its pods have been made.
    Deployed,
    /// It was under way before the run began, so it has passed every gate and has its pods. This comes right after
    /// `Submitted`, in place of `Offered` and `Deployed`.
    Adopted,
    /// Its pods have moved on, or their number has changed.
    Changed,
    Lost {
        set: u32,
        index: u32,
        how: Loss,
    },
    /// The object of a pod that was evicted is gone.
    Removed {
        set: u32,
        index: u32,
    },
    /// Its own objects have failed, and their pods are deleted.
    Broken,
    /// It has completed or failed.
    Ended,
    /// After a requeue or its end, its last pod is gone.
    Gone,
    /// The time of this controller's last [`super::Order::Wake`] has come.
    Timer,
}
