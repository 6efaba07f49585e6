//! Trial placements. Gangs, preemption and autoscaling all ask "would these pods fit if ...?" through the same
//! [`Transaction`], so spread, affinity and host ports hold among the pods of a trial as they do among real ones.

use super::{Placer, Scheduler, Unschedulable};
use crate::cluster::{NONE, PodId, Spot, Step, World};
use crate::model::{DaemonId, GPU, NodeId, NodeSpec, ShapeId};
use std::ops::{Deref, DerefMut};

/// The placers of all schedulers of a cluster.
pub struct Placers<'s> {
    all: Vec<Box<dyn Placer + 's>>,
    /// By shape, which of them places it.
    of_shape: &'s [u8],
    /// Those that must hear of every pod.
    counting: Vec<u8>,
    /// Those of the transaction that is open. They are kept here, so that each need not allocate them anew.
    changes: Vec<Change>,
}

impl<'s> Placers<'s> {
    pub fn new(mut all: Vec<Box<dyn Placer + 's>>, of_shape: &'s [u8]) -> Self {
        let counting = (0..all.len() as u8).filter(|&index| all[index as usize].counts_pods()).collect();
        Self { all, of_shape, counting, changes: Vec::new() }
    }

    #[inline(always)]
    pub fn of(&mut self, shape: ShapeId) -> &mut (dyn Placer + 's) {
        &mut *self.all[self.of_shape[shape as usize] as usize]
    }

    #[inline(always)]
    pub fn count_pods(&self) -> bool {
        !self.counting.is_empty()
    }

    #[inline(always)]
    pub fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        if self.count_pods() {
            self.counting.iter().for_each(|&index| self.all[index as usize].count(shape, node, change));
        }
    }

    pub fn count_terminating(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        self.counting.iter().for_each(|&index| self.all[index as usize].count_terminating(shape, node, change));
    }

    pub fn count_node(&mut self, node: NodeId, change: i32) {
        self.all.iter_mut().for_each(|placer| placer.count_node(node, change));
    }
}

#[derive(Clone, Copy)]
enum Change {
    /// A pod of this shape comes to a spot, or with a `sign` of -1 leaves it. `pod` is [`NONE`] for an imagined one.
    Pod {
        pod: PodId,
        shape: ShapeId,
        spot: Spot,
        sign: i32,
    },
    Node {
        node: NodeId,
        sign: i32,
    },
}

/// A point in a transaction to roll back to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Savepoint(usize);

/// Changes to the nodes that are all undone when it is dropped.
pub struct Transaction<'t, 's> {
    world: &'t mut World<'s>,
    placers: &'t mut Placers<'s>,
    /// The score caches know of this many of the changes. They are told only when a node is picked, so that a trial
    /// which only filters costs them nothing.
    announced: usize,
}

impl<'t, 's> Transaction<'t, 's> {
    #[inline(always)]
    pub fn new(world: &'t mut World<'s>, placers: &'t mut Placers<'s>) -> Self {
        Self { world, placers, announced: 0 }
    }

    /// The cluster with the trial's changes to what nodes hold. Pods and their nodes' tenants are as they really are.
    #[inline(always)]
    pub fn world(&self) -> &World<'s> {
        self.world
    }

    /// Where the shape's own scheduler would put a pod.
    #[inline(always)]
    pub fn pick(&mut self, shape: ShapeId) -> Option<Spot> {
        self.announce();
        self.placers.of(shape).pick(&self.world.nodes, shape)
    }

    /// At most this many pods of a shape fit the cluster, counted as far as `enough`.
    pub fn room_for(&mut self, id: ShapeId, enough: usize) -> i64 {
        let (model, start) = (self.world.model, self.savepoint());
        let (shape, nodes) = (model.shape(id), &self.world.nodes);
        // A pick costs about as much as counting the room on this many nodes.
        if 64 * enough > nodes.len()
            || shape.request[GPU] > 0 && model.catalog.has_shared_gpus
            || self.is_relational(id)
        {
            let nodes = &self.world.nodes;
            return nodes.reach(shape).both(nodes.open()).map(|node| nodes.room_for(node, shape)).sum();
        }
        let placed = (0..enough).map_while(|_| self.pick(id).map(|spot| self.place_any(id, spot.node))).count();
        self.roll_back(start);
        placed as i64
    }

    /// The best of some nodes for a pod, by [`Self::score`]. Of equals, the first.
    pub fn pick_among(&mut self, shape: ShapeId, nodes: &[NodeId]) -> Option<Spot> {
        let fits = |&node: &NodeId| self.world.nodes.fits(node, self.world.model.shape(shape));
        let mut feasible: Vec<NodeId> = nodes.iter().copied().filter(fits).collect();
        self.keep_admitted(shape, &mut feasible);
        let node = feasible.into_iter().rev().max_by_key(|&node| self.score(node, shape))?;
        Some(self.spot(node, shape))
    }

    /// How much the shape's scheduler likes a node, by what that node alone holds.
    pub fn score(&mut self, node: NodeId, shape: ShapeId) -> i32 {
        self.placers.of(shape).score(&self.world.nodes, shape, node)
    }

    /// Where the shape's scheduler would put a pod on a node that has room for it.
    pub fn spot(&mut self, node: NodeId, shape: ShapeId) -> Spot {
        self.placers.of(shape).spot(&self.world.nodes, shape, node)
    }

    /// Whether pods on other nodes can keep this shape off a node.
    pub fn is_relational(&mut self, shape: ShapeId) -> bool {
        self.placers.of(shape).is_relational(shape)
    }

    /// Drops the candidates that other pods keep this shape off.
    pub fn keep_admitted(&mut self, shape: ShapeId, candidates: &mut Vec<NodeId>) {
        self.placers.of(shape).keep_admitted(shape, candidates);
    }

    /// Whether a node has room for a pod and no other pod keeps it off, whatever the node's labels and state.
    pub fn has_room(&mut self, node: NodeId, shape: ShapeId) -> bool {
        self.world.nodes.has_room(node, self.world.model.shape(shape))
            && (!self.is_relational(shape) || {
                let mut nodes = vec![node];
                self.keep_admitted(shape, &mut nodes);
                !nodes.is_empty()
            })
    }

    /// Imagines a waiting pod on a spot.
    pub fn place(&mut self, pod: PodId, spot: Spot) {
        self.apply(Change::Pod { pod, shape: self.world.pods[pod].shape, spot, sign: 1 });
    }

    /// Imagines some pod of this shape on a node.
    pub fn place_any(&mut self, shape: ShapeId, node: NodeId) {
        let spot = self.world.nodes.spot(node, self.world.model.shape(shape));
        self.apply(Change::Pod { pod: NONE, shape, spot, sign: 1 });
    }

    /// Imagines a bound or a nominated pod gone from its node.
    pub fn evict(&mut self, pod: PodId) {
        let state = &self.world.pods[pod];
        self.apply(Change::Pod { pod, shape: state.shape, spot: state.spot(), sign: -1 });
    }

    /// Imagines a DaemonSet's pod gone from its node, or with `is_running` back.
    pub fn imagine_daemon(&mut self, node: NodeId, daemon: DaemonId, is_running: bool) {
        let (shape, spot) = (self.world.model.daemon_shape(daemon), Spot { node, devices: 0 });
        self.apply(Change::Pod { pod: NONE, shape, spot, sign: if is_running { 1 } else { -1 } });
    }

    /// Imagines that a node which has not joined is there, so that it counts as a domain for spreading.
    pub fn add_node(&mut self, node: NodeId) {
        self.apply(Change::Node { node, sign: 1 });
    }

    /// Imagines that a node which has joined is gone, so that it is no domain for spreading.
    pub fn remove_node(&mut self, node: NodeId) {
        self.apply(Change::Node { node, sign: -1 });
    }

    /// Lengthens the list of nodes by one that is absent, for good. It can then be tried out and provisioned.
    pub fn declare_node(&mut self, spec: NodeSpec) -> NodeId {
        let node = self.world.declare_node(spec);
        self.placers.all.iter_mut().for_each(|placer| placer.extend(&self.world.nodes, node));
        for &daemon in self.world.nodes.daemons.running_on(node) {
            self.placers.count(self.world.model.daemon_shape(daemon), node, 1);
        }
        node
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.placers.changes.len())
    }

    pub fn roll_back(&mut self, savepoint: Savepoint) {
        while self.placers.changes.len() > savepoint.0
            && let Some(change) = self.placers.changes.pop()
        {
            self.make(change, -1);
            if self.announced > self.placers.changes.len() {
                self.announced = self.placers.changes.len();
                self.tell_caches(change);
            }
        }
    }

    #[inline(always)]
    pub fn undo_all(&mut self) {
        if !self.placers.changes.is_empty() {
            self.roll_back(Savepoint(0));
        }
    }

    fn apply(&mut self, change: Change) {
        self.make(change, 1);
        self.placers.changes.push(change);
    }

    fn make(&mut self, change: Change, direction: i32) {
        match change {
            Change::Pod { pod, shape, spot, sign } => {
                self.world.nodes.add_unannounced(spot, self.world.model.shape(shape), (sign * direction).into());
                self.placers.count(shape, spot.node, sign * direction);
                if pod != NONE && self.world.pods[pod].step == Step::Terminating {
                    self.placers.count_terminating(shape, spot.node, sign * direction);
                }
            }
            Change::Node { node, sign } => self.placers.count_node(node, sign * direction),
        }
    }

    #[inline(always)]
    fn announce(&mut self) {
        while let Some(&change) = self.placers.changes.get(self.announced) {
            self.tell_caches(change);
            self.announced += 1;
        }
    }

    fn tell_caches(&mut self, change: Change) {
        if let Change::Pod { spot, .. } = change {
            self.world.nodes.announce(spot.node);
        }
    }

    #[inline(always)]
    pub(super) fn hold_for_good(&mut self, pod: PodId, spot: Spot) {
        let pod = &mut self.world.pods[pod];
        let shape = pod.shape;
        pod.nominate(spot);
        self.world.nodes.hold(spot, self.world.model.shape(shape));
        self.placers.count(shape, spot.node, 1);
    }

    pub(super) fn release_for_good(&mut self, pod: PodId) {
        let state = &mut self.world.pods[pod];
        state.step = Step::Unbound;
        let (spot, shape) = (state.spot(), state.shape);
        self.world.nodes.release(spot, self.world.model.shape(shape));
        self.placers.count(shape, spot.node, -1);
    }

    pub(super) fn set_daemon_running(&mut self, node: NodeId, daemon: DaemonId, is_running: bool) {
        self.world.nodes.set_daemon_running(node, daemon, is_running);
        self.placers.count(self.world.model.daemon_shape(daemon), node, if is_running { 1 } else { -1 });
    }

    /// Makes the trial placements real, and gives their pods.
    pub(super) fn keep_placed(&mut self) -> Vec<PodId> {
        self.announce();
        self.announced = 0;
        let keep = |change: Change| match change {
            Change::Pod { pod, spot, sign: 1, .. } if pod != NONE => {
                self.world.pods[pod].nominate(spot);
                pod
            }
            _ => unreachable!("only placements of real pods can be committed"),
        };
        self.placers.changes.drain(..).map(keep).collect()
    }
}

impl Drop for Transaction<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.undo_all();
    }
}

/// A controller's [`Transaction`], which can also see what the schedulers have not placed. It cannot be committed.
pub struct Trial<'t, 's> {
    transaction: Transaction<'t, 's>,
    schedulers: &'t [Box<dyn Scheduler + 's>],
}

impl<'t, 's> Trial<'t, 's> {
    pub fn new(transaction: Transaction<'t, 's>, schedulers: &'t [Box<dyn Scheduler + 's>]) -> Self {
        Self { transaction, schedulers }
    }

    pub fn unschedulable(&self) -> Vec<Unschedulable> {
        self.schedulers.iter().flat_map(|scheduler| scheduler.unschedulable()).collect()
    }
}

impl<'t, 's> Deref for Trial<'t, 's> {
    type Target = Transaction<'t, 's>;

    fn deref(&self) -> &Self::Target {
        &self.transaction
    }
}

impl DerefMut for Trial<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.transaction
    }
}
