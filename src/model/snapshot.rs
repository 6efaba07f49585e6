//! What is under way in the cluster when a run's clock starts.

use super::{NodeId, PodSpec};
use crate::base::dist::Dist;
use crate::base::time::Time;
use smallvec::SmallVec;
use std::sync::Arc;

/// Pods that nothing in the scenario can disturb are not here. They are the model's residents.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// How many of the model's last workloads hold its jobs. They have no arrivals, and no figures of their own.
    pub workloads: usize,
    /// The oldest first.
    pub jobs: Vec<SnapshotJob>,
    pub places: Vec<Whereabouts>,
    pub daemons: Vec<PreemptibleDaemon>,
}

/// A place in [`Snapshot::daemons`].
pub type DaemonId = u32;
pub type Daemons = SmallVec<[DaemonId; 4]>;

/// A DaemonSet's pod that some other pod has the priority to preempt. It is a resident of each node that it belongs on.
#[derive(Clone, Debug)]
pub struct PreemptibleDaemon {
    /// The DaemonSet's.
    pub name: String,
    /// The one that those residents share.
    pub spec: Arc<PodSpec>,
    /// No job is of this class. It gives the pod a shape, by which schedulers can weigh it.
    pub class: u32,
}

impl Snapshot {
    /// Which of [`Self::daemons`] a resident's pod is.
    pub fn preemptible(&self, pod: &Arc<PodSpec>) -> Option<DaemonId> {
        self.daemons.iter().position(|daemon| Arc::ptr_eq(&daemon.spec, pod)).map(|id| id as DaemonId)
    }
}

/// A job, or one pod of a service.
#[derive(Clone, Debug)]
pub struct SnapshotJob {
    /// `NAMESPACE/NAME`, of its owner or of its one pod.
    pub name: String,
    pub class: u32,
    /// Since its first pod was made.
    pub age: Time,
    /// Since its first pod started.
    pub time_run: Time,
    /// With none, it stays.
    pub remaining: Option<Dist>,
    /// The time that its `activeDeadlineSeconds` leaves it.
    pub time_left: Time,
    /// Its other pods are pending.
    pub running: Vec<PlacedPod>,
    /// Its queue has yet to admit it.
    pub is_gated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlacedPod {
    pub set: u32,
    pub index: u32,
    pub node: NodeId,
}

/// Where a pod of one of the scenario's own workloads is running. The workload's first job takes over its room.
#[derive(Clone, Copy, Debug)]
pub struct Whereabouts {
    pub workload: usize,
    pub set: u32,
    pub node: NodeId,
}
