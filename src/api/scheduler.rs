//! Schedulers. Several can share a cluster, each placing its own pods.
//!
//! One has two parts. Its [`Placer`] filters and scores nodes for one pod, and anybody can ask it through a
//! [`Transaction`]. Its [`Scheduler`] owns the queue of waiting pods, and makes the decisions.

use super::{Transaction, WorkloadGroup};
use crate::base::random::Key;
use crate::base::time::Time;
use crate::cluster::{Nodes, PodId, Spot, Step, World};
use crate::model::{DaemonId, Model, NodeId, ShapeId};
use crate::stats::Values;
use std::ops::{Deref, DerefMut};

/// A scheduler's settings, shared by all replications.
pub trait SchedulerSetup: Send + Sync {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a>;

    fn start<'a>(&'a self, model: &'a Model, placer: &dyn Placer, key: Key) -> Box<dyn Scheduler + 'a>;

    /// Whether it chooses among a node's GPUs, so that each must be tracked by itself.
    fn tells_devices_apart(&self) -> bool {
        false
    }

    /// Whether it puts more on a node than the node has.
    fn oversells(&self) -> bool {
        false
    }

    /// Whether it heeds a pod's request for GPUs.
    fn knows_gpus(&self) -> bool {
        true
    }

    /// What it reports on beside the cluster and the workloads, such as its queues.
    fn workload_groups(&self) -> Vec<WorkloadGroup> {
        Vec::new()
    }

    /// What it will do, in sentences.
    fn describe(&self) -> Vec<String>;
}

/// Chooses nodes during one replication.
pub trait Placer {
    fn pick(&mut self, nodes: &Nodes, shape: ShapeId) -> Option<Spot>;

    /// Decides as [`Self::pick`] does, but by a plain scan that keeps its working.
    fn scan(&mut self, nodes: &Nodes, shape: ShapeId) -> Working;

    /// How much it likes one node, by what that node alone holds. The pod need not fit.
    fn score(&mut self, _nodes: &Nodes, _shape: ShapeId, _node: NodeId) -> i32 {
        0
    }

    /// Which GPUs a pod takes on a node that has room for it.
    fn spot(&self, nodes: &Nodes, shape: ShapeId, node: NodeId) -> Spot {
        nodes.spot(node, nodes.model.shape(shape))
    }

    /// Whether it must hear of every pod that comes or goes, in trials too.
    fn counts_pods(&mut self) -> bool {
        false
    }

    fn count(&mut self, _shape: ShapeId, _node: NodeId, _change: i32) {}

    /// One more of the pods that it has counted is being deleted, or with -1 one fewer.
    fn count_terminating(&mut self, _shape: ShapeId, _node: NodeId, _change: i32) {}

    /// A node has joined the cluster, or with -1 left it.
    fn count_node(&mut self, _node: NodeId, _change: i32) {}

    /// The list of nodes has grown by one that is still absent.
    fn extend(&mut self, nodes: &Nodes, node: NodeId);

    /// Whether pods on other nodes can keep this shape off a node.
    fn is_relational(&self, _shape: ShapeId) -> bool {
        false
    }

    /// Drops the candidates that other pods keep this shape off.
    fn keep_admitted(&mut self, _shape: ShapeId, _candidates: &mut Vec<NodeId>) {}
}

/// One choice of a node, with its working shown.
#[derive(Default)]
pub struct Working {
    pub spot: Option<Spot>,
    /// The nodes that passed the filters.
    pub feasible: Vec<NodeId>,
    /// By plugin, the weighted score of each feasible node.
    pub scores: Vec<(String, Vec<f64>)>,
    /// For each feasible node; empty if nothing was scored.
    pub totals: Vec<f64>,
    pub rejected: Vec<(NodeId, String)>,
}

/// A scheduler during one replication.
pub trait Scheduler {
    /// One of its pods has been made. A cycle follows at this instant.
    fn submit(&mut self, pod: PodId, world: &World);

    /// One of its pods is about to be deleted before it was bound.
    fn forget(&mut self, _pod: PodId, _world: &World) {}

    /// Comes when a pod is submitted, at the time that it asked for, and when room is freed while it has pods waiting.
    fn cycle(&mut self, cycle: &mut Cycle) -> Backlog;

    /// Whether [`Self::follow`] is called.
    fn follows_pods(&self) -> bool {
        false
    }

    /// Any scheduler's pod has really come to a node, or with -1 left it. A cycle follows at this instant.
    fn follow(&mut self, _now: Time, _shape: ShapeId, _node: NodeId, _change: i32) {}

    /// Whether [`Self::track`] is called, and a cycle follows [`Self::forget`].
    fn tracks_pods(&self) -> bool {
        false
    }

    /// Any scheduler's pod has come to a point of its stay on a node. With true, a cycle follows at this instant.
    fn track(&mut self, _pod: PodId, _stay: Stay, _world: &World) -> bool {
        false
    }

    /// The pods that it has found no node for, and that more nodes might help.
    fn unschedulable(&self) -> Vec<Unschedulable> {
        Vec::new()
    }

    /// Adds its own metrics, at the end of the run.
    fn report(&mut self, _cluster: &mut Values) {}
}

/// The points of a pod's stay on its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stay {
    Begins,
    /// Its requests have changed, from those of this shape.
    Resized(ShapeId),
    /// It is being deleted, and keeps its room for now.
    IsEnding,
    Ends,
}

/// What a scheduler has left after a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// When it wants its next cycle if nothing happens. It may be now, to go on once its decisions are carried out.
    pub due: Time,
    /// Whether it has pods that freed room might help.
    pub waiting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unschedulable {
    pub shape: ShapeId,
    pub pods: usize,
}

/// What the kernel carries out when a cycle is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The pod starts on the spot that is held for it.
    Bind(PodId),
    Preempt(PodId),
    /// A DaemonSet's pod has given up its room on this node, or with `true` has it again.
    Daemon(NodeId, DaemonId, bool),
    /// The room that was held on this node for a nominated pod is free again.
    Release(NodeId),
    /// The pod cannot be made, for this reason, which breaks its job.
    Reject(PodId, &'static str),
}

/// A scheduler's turn: a [`Transaction`] that can also be committed.
pub struct Cycle<'t, 's> {
    transaction: Transaction<'t, 's>,
    decisions: &'t mut Vec<Decision>,
    /// The nodes that have gained room, or come back, since the last round.
    pub freed: &'t [NodeId],
    /// Whether a pod has been bound since the last round, which may let a pod with affinity or spread follow.
    pub rebound: bool,
}

impl<'t, 's> Cycle<'t, 's> {
    #[inline(always)]
    pub fn new(
        transaction: Transaction<'t, 's>,
        decisions: &'t mut Vec<Decision>,
        freed: &'t [NodeId],
        rebound: bool,
    ) -> Self {
        Self { transaction, decisions, freed, rebound }
    }

    /// Holds room for a waiting pod, which is not bound yet.
    #[inline(always)]
    pub fn nominate(&mut self, pod: PodId, spot: Spot) {
        self.transaction.hold_for_good(pod, spot);
    }

    /// Gives up the room that is held for a nominated pod, which waits again.
    pub fn withdraw(&mut self, pod: PodId) {
        self.decisions.push(Decision::Release(self.world().pods[pod].node));
        self.transaction.release_for_good(pod);
    }

    /// Binds a waiting or a nominated pod.
    #[inline(always)]
    pub fn bind(&mut self, pod: PodId, spot: Spot) {
        if self.world().pods[pod].step == Step::Nominated {
            self.transaction.release_for_good(pod);
        }
        self.nominate(pod, spot);
        self.decisions.push(Decision::Bind(pod));
    }

    /// Binds every pod that the transaction has placed on trial. It must hold no other change.
    pub fn commit(&mut self) {
        self.decisions.extend(self.transaction.keep_placed().into_iter().map(Decision::Bind));
    }

    /// The pods that any scheduler has bound in this round. They count as nominated until it is over.
    pub fn just_bound(&self) -> impl Iterator<Item = PodId> {
        self.decisions.iter().filter_map(|decision| if let Decision::Bind(pod) = decision { Some(*pod) } else { None })
    }

    /// Evicts a pod. It keeps its room until it is gone, which is at the earliest when this cycle is over.
    pub fn preempt(&mut self, victim: PodId) {
        self.decisions.push(Decision::Preempt(victim));
    }

    /// Preempts a DaemonSet's pod, which is gone at once, or puts it back on its node.
    pub fn set_daemon_running(&mut self, node: NodeId, daemon: DaemonId, is_running: bool) {
        self.transaction.set_daemon_running(node, daemon, is_running);
        self.decisions.push(Decision::Daemon(node, daemon, is_running));
    }

    pub fn reject(&mut self, pod: PodId, reason: &'static str) {
        self.decisions.push(Decision::Reject(pod, reason));
    }
}

impl<'t, 's> Deref for Cycle<'t, 's> {
    type Target = Transaction<'t, 's>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.transaction
    }
}

impl DerefMut for Cycle<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.transaction
    }
}
