//! Workloads: when their jobs come, what pods they have, and how those start and run.

use super::catalog::ShapeId;
use super::grouping::Grouping;
use super::labels::{Labels, Toleration};
use super::management::Management;
use super::pod::{Container, PodSpec};
use super::resources::Amounts;
use crate::base::dist::Dist;
use crate::base::time::Time;

#[derive(Clone, Debug)]
pub enum Arrivals {
    /// `swing` has a weight for each hour of the week, with a mean of 1, or is empty. `burst` is at least 1.
    Poisson {
        per_hour: f64,
        swing: Vec<f64>,
        burst: f64,
    },
    Every(Time),
    /// Sorted.
    At(Vec<Time>),
    Replay(Replay),
}

impl Default for Arrivals {
    fn default() -> Self {
        Self::At(vec![0])
    }
}

#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// Sorted by time.
    pub jobs: std::sync::Arc<[Replayed]>,
    /// Each job is submitted this many times on average.
    pub scale: f64,
    /// The jobs that were there when the history begins, in order. `at` is how long before time 0 each is submitted.
    pub inherited: std::sync::Arc<[Replayed]>,
    /// With these, each simulated week or day replays one that is drawn from the history.
    pub pieces: Option<Pieces>,
    /// The same for the workloads that share a history, so that they draw the same pieces.
    pub source: u64,
}

/// The weeks or days that a history is cut into.
#[derive(Clone, Copy, Debug)]
pub struct Pieces {
    pub length: Time,
    pub count: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Replayed {
    pub at: Time,
    /// Among the workload's classes.
    pub class: u32,
    pub runtime: Time,
}

/// Who shares one draw of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Per {
    Pod,
    Attempt,
    Job,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub time: Dist,
    pub cpu_time: Option<Dist>,
    /// The most cores that the CPU work can use.
    pub parallelism: f64,
    pub hang: f64,
    pub fail: f64,
    pub per: Per,
    /// An index into the model's bottlenecks.
    pub uses: Option<usize>,
}

/// How often a workload's images are new, so that no node has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ImageChanges {
    #[default]
    Never,
    /// Each job has images of its own, which it keeps across its requeues.
    Job,
    /// The jobs submitted within one such period share their images.
    Every(Time),
}

#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    pub every: Time,
    pub cost: Time,
    pub restore: Time,
}

/// What of a service does useful work by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Serving {
    /// A job works only while all its pods are up.
    #[default]
    Together,
    /// Each pod that is up works.
    ByPod,
    /// Each replica is a job of one pod, so that replicas can come and go.
    ByJob(Replicated),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replicated {
    /// As its manifest has them.
    pub replicas: u32,
    /// A controller gives its pods their load, and hears when their use of CPU changes.
    pub has_traffic: bool,
    /// It is scaled by its pods' use of CPU as a share of their requests.
    pub scales_by_utilization: bool,
}

/// What all jobs of a workload share.
#[derive(Clone, Debug, Default)]
pub struct Life {
    pub arrivals: Arrivals,
    /// With none, and no history to take it from, the jobs are services.
    pub runtime: Option<Dist>,
    pub pull: Option<Stage>,
    /// Of a pod's images together.
    pub image_bytes: Option<i64>,
    pub image_changes: ImageChanges,
    pub mount: Option<Stage>,
    pub init: Option<Stage>,
    pub boot: Option<Stage>,
    /// Stands in for `boot` when a controller has the model cached or a snapshot to restore.
    pub warm_boot: Option<Stage>,
    pub teardown: Dist,
    pub crashes: Option<Dist>,
    pub exit_code: i64,
    pub checkpoint: Option<Checkpoint>,
    /// The share of its CPU request that a pod uses once it has booted.
    pub cpu_use: f64,
    /// The multiple of its memory request that a pod uses while its containers run.
    pub memory_use: f64,
    /// A requeue deletes the job's own objects and makes them anew, so a Job forgets the failures that it has counted.
    pub recreates_objects: bool,
    pub serving: Serving,
    /// The groups of a job's pods whose size follows its load, each with the replicas that it is made with.
    pub autoscaled_groups: Vec<(String, u32)>,
}

impl Life {
    /// If each of its jobs is one replica of a service.
    #[inline]
    pub fn replicated(&self) -> Option<Replicated> {
        if let Serving::ByJob(replicated) = self.serving { Some(replicated) } else { None }
    }

    #[inline]
    pub fn has_traffic(&self) -> bool {
        self.replicated().is_some_and(|replicated| replicated.has_traffic)
    }

    pub fn is_service(&self) -> bool {
        self.runtime.is_none() && !matches!(self.arrivals, Arrivals::Replay(_))
    }

    /// Whether jobs keep arriving and ending, so that the workload has a steady state.
    pub fn is_open_ended(&self) -> bool {
        match &self.arrivals {
            Arrivals::Poisson { per_hour, .. } => self.runtime.is_some() && *per_hour > 0.0,
            Arrivals::Every(_) => self.runtime.is_some(),
            Arrivals::Replay(replay) => replay.pieces.is_some(),
            Arrivals::At(_) => false,
        }
    }

    /// How long before time 0 the first of its inherited jobs is submitted.
    pub fn inherited_since(&self) -> Time {
        match &self.arrivals {
            Arrivals::Replay(replay) => replay.inherited.first().map_or(0, |job| job.at),
            _ => 0,
        }
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        [&self.pull, &self.mount, &self.init, &self.boot, &self.warm_boot].into_iter().flatten()
    }
}

/// What replaces a pod that is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    /// A Deployment or the like: at once.
    #[default]
    Replicas,
    /// A StatefulSet or the like: once the old pod's object is gone.
    Identity,
    /// A Job: after a backoff, until it has had more failures than its limit. A set may hold several Jobs of this
    /// many pods each; with 0, all sets count together.
    Job { backoff_limit: u32, pods: u32 },
    /// Nothing does, as the job's controller ends the whole attempt.
    Attempt,
    /// Nothing does.
    Nobody,
}

/// Where a controller can send a set's pods: what it adds to their node selector and their tolerations.
#[derive(Clone, Debug, Default)]
pub struct Route {
    /// Of the flavors that it stands for.
    pub names: Vec<String>,
    pub labels: Labels,
    pub tolerations: Vec<Toleration>,
}

/// The first `min` pods of all sets of a job with one `id` are placed together or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gang {
    pub id: u32,
    pub min: u32,
}

/// This many pods of another set must be Ready before a pod's containers start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prerequisite {
    pub set: u32,
    pub ready: u32,
}

/// One replica of a group of pod sets that scale together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalingGroup {
    pub id: u32,
    pub replica: u32,
    pub min_available: u32,
}

/// How many of a set's pods must be available, and the part of its job that is made anew if they are not.
#[derive(Clone, Copy, Debug)]
pub struct Clique {
    /// Of the whole object that it belongs to.
    pub replica: u32,
    pub group: Option<ScalingGroup>,
    pub min_available: u32,
    /// How long it may have fewer.
    pub termination_delay: Time,
}

impl Clique {
    /// Whether it lies in a replica of its scaling group that the group can do without.
    pub fn is_optional(&self) -> bool {
        self.group.is_some_and(|group| group.replica >= group.min_available)
    }
}

/// The shape of a set's pods on one route.
#[derive(Clone, Copy, Debug)]
pub struct Shapes {
    pub created: ShapeId,
    /// Once any resources that were raised for its start are given back.
    pub steady: ShapeId,
    /// While they are raised again for a restart.
    pub restarted: ShapeId,
}

/// Like pods of a job.
#[derive(Clone, Debug, Default)]
pub struct PodSet {
    pub name: String,
    pub count: u32,
    pub spec: PodSpec,
    /// Those of its template's annotations that a controller acts on.
    pub annotations: Labels,
    /// The part of each pod's requests that a queue is not told of, and so charges no quota for.
    pub undeclared: Amounts,
    pub owner: Owner,
    /// A new pod has the name of the one before it, so it cannot be made until that one's object is gone.
    pub fixed_names: bool,
    pub management: Management,
    /// A gang under every scheduler.
    pub gang: Option<Gang>,
    pub grouping: Grouping,
    pub starts_after: Vec<Prerequisite>,
    pub clique: Option<Clique>,
    /// A controller may pick one of these for each attempt.
    pub routes: Vec<Route>,
    /// The containers that a new pod has, if a controller raises their resources for its start.
    pub created_with: Option<Vec<Container>>,
    /// The containers that it has after a restart, if a controller raises them again.
    pub restarted_with: Option<Vec<Container>>,
    /// One for each route, or just one; and that again for each of its class's `names`. [`super::Model::index`] sets it.
    pub shapes: Vec<Shapes>,
}

impl PodSet {
    /// The spec of a pod whose container has just restarted.
    pub fn restarted_spec(&self) -> PodSpec {
        let containers = self.restarted_with.as_ref().unwrap_or(&self.spec.containers).clone();
        PodSpec { containers, ..self.spec.clone() }
    }

    /// The spec of a pod that has just been made.
    pub fn created_spec(&self) -> PodSpec {
        let containers = self.created_with.as_ref().unwrap_or(&self.spec.containers).clone();
        PodSpec { containers, ..self.spec.clone() }
    }
}

/// Jobs of one size. A workload has one class, or one for each size in its history.
#[derive(Clone, Debug, Default)]
pub struct Class {
    pub workload: usize,
    pub sets: Vec<PodSet>,
    /// [`super::Model::index`] sets these and the rest.
    pub pods: u32,
    pub gpus: f64,
    /// Some of its pods start after others.
    pub has_order_of_start: bool,
    /// Some of its pods are made only after others, or by an autoscaler.
    pub has_order_of_making: bool,
    /// Some of its pods succeed and give way to others.
    pub has_waves: bool,
    /// Some of its pods stay after it has completed.
    pub has_lingering_pods: bool,
    /// How many jobs in a row have labels of their own, each with its own shapes. It is 1 unless placement looks at those.
    pub names: u32,
}

impl Class {
    /// Of all pods, before any boost.
    pub fn request(&self, resource: &str) -> i64 {
        let sets = self.sets.iter().map(|set| set.spec.request(resource).saturating_mul(set.count.into()));
        sets.fold(0, i64::saturating_add)
    }
}
