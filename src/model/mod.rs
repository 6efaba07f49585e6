//! A scenario as numbers and ids: what is simulated, with no YAML and nothing that changes during a run.

mod catalog;
mod grouping;
mod labels;
mod management;
mod namesakes;
mod node;
mod pod;
mod policies;
mod resources;
mod run_in;
mod snapshot;
mod workload;

pub use catalog::{Catalog, NodeSet, Shape, ShapeId};
pub use grouping::{GroupSpec, Pack};
pub use labels::{
    GPU_PRODUCT, HOSTNAME, INSTANCE_TYPE, Labels, NodeRules, NodeTerm, Operator, Selector, SelectorRequirement, Taint,
    Toleration, ZONE,
};
pub use management::{
    Awaited, Extent, Failure, FailureRule, Handover, Lingering, LossRule, Management, Reaction, Rerun, Scaling,
    StartCondition, TimeLimit, Trigger,
};
pub use node::{
    Autoscale, Bottleneck, Daemon, Failures, Interruptions, NodeId, NodeSpec, NodeTraits, Outage, Pool, Resident,
};
pub use pod::{
    Container, Evictability, ExitCodes, Ownership, PodSpec, PodTerm, Probe, Probes, Restart, RestartRule, Spread,
};
pub use policies::{Bound, Counted, DisruptionBudget, LimitRange, Policies, Portion, Quota};
pub use resources::{
    Amounts, CPU, GPU, GPU_NAME, KINDS, MEMORY, MOST_EXTENDED, PADDED_CPU, PADDED_MEMORY, PODS, Resources, STORAGE,
    USUAL_KINDS, WHOLE_GPU, in_thousandths, is_extended, quantity_of,
};
pub use snapshot::{DaemonId, Daemons, PlacedPod, PreemptibleDaemon, Snapshot, SnapshotJob, Whereabouts};
pub use workload::{
    Arrivals, Checkpoint, Class, Clique, Gang, ImageChanges, Life, Owner, Per, Pieces, PodSet, Prerequisite, Replay,
    Replayed, Replicated, Route, ScalingGroup, Serving, Shapes, Stage,
};

use crate::base::time::{Time, hours, seconds};

/// Readers fill it in and controllers amend it. [`Model::index`] then completes it for running.
#[derive(Default)]
pub struct Model {
    pub horizon: Time,
    pub warmup: Time,
    pub overtime: Time,
    /// How long the run goes on before the scenario's time 0. A run's clock starts with it, at 0, so it is ahead of
    /// the scenario's times by this much.
    pub run_in: Time,
    pub pools: Vec<Pool>,
    /// In the order in which kube-scheduler visits them.
    pub nodes: Vec<NodeSpec>,
    pub residents: Vec<Resident>,
    pub snapshot: Snapshot,
    pub daemons: Vec<Daemon>,
    pub policies: Policies,
    pub outages: Vec<Outage>,
    pub bottlenecks: Vec<Bottleneck>,
    /// How long a pod that does not say tolerates a node that is known to be lost.
    pub eviction_delay: Time,
    /// Whether jobs of each size are reported on.
    pub reports_sizes: bool,
    /// The cluster has a node beyond those listed, which is always Ready.
    pub has_control_plane_node: bool,
    /// How many images a node pulls at once. None is the kubelet's default: one.
    pub parallel_image_pulls: Option<usize>,
    /// The workloads' names: the scenario's own, and then those of its snapshot.
    pub workloads: Vec<String>,
    /// One for each workload.
    pub lives: Vec<Life>,
    pub classes: Vec<Class>,
    pub catalog: Catalog,
}

impl Model {
    /// The latest instant of a run, on its clock.
    #[inline]
    pub fn end(&self) -> Time {
        self.run_in + self.horizon + self.overtime
    }

    /// The measured time, on a run's clock.
    #[inline]
    pub fn window(&self) -> std::ops::Range<Time> {
        self.run_in + self.warmup..self.run_in + self.horizon
    }

    /// How much of `from..to`, on a run's clock, is measured.
    #[inline]
    pub fn measured(&self, from: Time, to: Time) -> Time {
        to.min(self.window().end).saturating_sub(from.max(self.window().start))
    }

    /// An instant on a run's clock, in seconds from the scenario's time 0.
    pub fn seconds_at(&self, clock: Time) -> f64 {
        if clock < self.run_in { -seconds(self.run_in - clock) } else { seconds(clock - self.run_in) }
    }

    #[inline]
    pub fn shape(&self, id: ShapeId) -> &Shape {
        &self.catalog.shapes[id as usize]
    }

    #[inline]
    pub fn allocatable(&self, node: NodeId) -> &Resources {
        &self.catalog.sizes[self.catalog.size_of[node as usize] as usize]
    }

    /// The nodes that a shape's selectors and tolerations allow.
    #[inline]
    pub fn reach(&self, shape: &Shape) -> &NodeSet {
        &self.catalog.reaches[shape.reach]
    }

    /// Whether nodes ever fail or are drained.
    pub fn has_faults(&self) -> bool {
        !self.outages.is_empty() || self.pools.iter().any(|pool| pool.failures.is_some() || pool.spot.is_some())
    }

    /// How many nodes a listed one stands for: a pool's last one also for those that are declared on demand.
    pub fn stands_for(&self, node: NodeId) -> i64 {
        let pool = &self.pools[self.nodes[node as usize].pool];
        let unlisted = (i64::from(pool.most()) - pool.nodes.len() as i64).max(0);
        1 + if pool.nodes.last() == Some(&node) { unlisted } else { 0 }
    }

    pub fn node_ids(&self) -> std::ops::Range<NodeId> {
        0..self.nodes.len() as NodeId
    }

    /// The names of the workloads that the scenario lists. Only these have figures.
    pub fn own_workloads(&self) -> &[String] {
        &self.workloads[..self.workloads.len() - self.snapshot.workloads]
    }

    /// The classes of those workloads.
    pub fn own_classes(&self) -> &[Class] {
        &self.classes[..self.classes_of(self.own_workloads().len()).start]
    }

    /// The ids of a workload's classes. They are side by side.
    pub fn classes_of(&self, workload: usize) -> std::ops::Range<usize> {
        let first_of = |workload| self.classes.partition_point(|class| class.workload < workload);
        first_of(workload)..first_of(workload + 1)
    }

    /// About how many jobs of each class are submitted before the horizon.
    pub fn jobs_by_class(&self) -> Vec<f64> {
        let mut jobs = vec![0.0; self.classes.len()];
        for (workload, life) in self.lives.iter().enumerate() {
            match (&life.arrivals, &mut jobs[self.classes_of(workload)]) {
                (Arrivals::Replay(replay), own) => {
                    replay.jobs.iter().for_each(|job| own[job.class as usize] += replay.scale)
                }
                (Arrivals::Poisson { per_hour, .. }, own) => own.fill(per_hour * hours(self.horizon)),
                (Arrivals::Every(gap), own) => own.fill(self.horizon.div_ceil(*gap) as f64),
                (Arrivals::At(times), own) => own.fill(times.len() as f64),
            }
        }
        jobs
    }

    /// What the DaemonSets would hold on a node that is not among the model's.
    pub fn daemon_load(&self, node: &NodeSpec) -> Resources {
        let mut load = Resources::default();
        let pods = self.daemons.iter().filter_map(|daemon| daemon.pod_on(node));
        pods.for_each(|pod| load += &self.catalog.request_of(pod));
        load
    }

    pub fn daemon_shape(&self, daemon: DaemonId) -> ShapeId {
        self.classes[self.snapshot.daemons[daemon as usize].class as usize].sets[0].shapes[0].steady
    }

    /// How many pods of this shape fit beside the residents of a node that they cannot preempt. An autoscaler adds no
    /// node for a pod that would have to preempt there.
    pub fn idle_room(&self, node: NodeId, shape: &Shape) -> i64 {
        let (size, mut held) = (self.allocatable(node), self.catalog.resident_load(node));
        if !shape.spec.never_preempts && !self.nodes[node as usize].spare {
            let daemons = self.catalog.preemptible_daemons.get(node as usize).into_iter().flatten();
            let daemons = daemons.map(|&daemon| self.shape(self.daemon_shape(daemon)));
            daemons
                .filter(|daemon| daemon.spec.priority < shape.spec.priority)
                .for_each(|daemon| held -= &daemon.request);
        }
        let asked = shape.asked.iter().map(|&kind| (size[kind] - held[kind]).max(0) / shape.request[kind]);
        asked.min().unwrap_or(0)
    }
}
