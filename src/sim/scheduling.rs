//! The schedulers of a run. This gives each its pods, tells them all of freed room, and calls their cycles.

use super::Simulation;
use super::pins::Pins;
use crate::api::{
    Backlog, Cycle, Decision, Placers, Scheduler, SchedulerSetup, Stay, Transaction, Trial, WorkloadGroup,
};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, PodId, World};
use crate::model::{NodeId, ShapeId};
use crate::stats::Values;
use std::sync::Arc;

pub struct Scheduling<'s> {
    setups: &'s [Box<dyn SchedulerSetup>],
    schedulers: Vec<Box<dyn Scheduler + 's>>,
    /// One for each scheduler.
    backlogs: Vec<Backlog>,
    /// The earliest time of those, and whether any has pods waiting.
    backlog: Backlog,
    /// By shape, its scheduler.
    of_shape: &'s [u8],
    /// The schedulers that follow every pod.
    followers: Vec<u8>,
    /// Those that track every pod's stay.
    trackers: Vec<u8>,
    /// Whether there are any of those, or any placer counts pods.
    minds_tenants: bool,
    pub placers: Placers<'s>,
    pins: Pins,
    /// The nodes that have gained room since the last round.
    freed: Vec<NodeId>,
    /// A pod has been bound since the last round, which may have made room for one with affinity or spread.
    rebound: bool,
    /// What the last round decided, in order.
    pub decisions: Vec<Decision>,
}

/// A preempted DaemonSet pod goes back as soon as its node has room. A waiting pod of a higher priority preempts it anew.
#[cold]
fn return_daemons(cycle: &mut Cycle) {
    let pending = cycle.world().nodes.daemons.pending().iter().copied();
    for (node, daemon) in pending.filter(|(node, _)| cycle.freed.contains(node)).collect::<Vec<_>>() {
        let shape = cycle.world().model.daemon_shape(daemon);
        if cycle.has_room(node, shape) {
            cycle.set_daemon_running(node, daemon, true);
        }
    }
}

/// Gives a scheduler a cycle if one is due, or if it has pods that the change to the cluster may help.
#[inline(always)]
fn give_turn(scheduler: &mut dyn Scheduler, backlog: &mut Backlog, is_changed: bool, cycle: &mut Cycle) -> Backlog {
    if backlog.due <= cycle.world().now || (backlog.waiting && is_changed) {
        *backlog = scheduler.cycle(cycle);
        cycle.undo_all();
    }
    *backlog
}

impl<'s> Scheduling<'s> {
    pub fn new(simulation: &'s Simulation, key: Key) -> Self {
        let (mut schedulers, mut placers) = (Vec::new(), Vec::new());
        let keys = std::iter::successors(Some(key.named("scheduler")), |key| Some(key.named("next")));
        for (setup, key) in simulation.schedulers.iter().zip(keys) {
            let placer = setup.placer(&simulation.model, key);
            schedulers.push(setup.start(&simulation.model, &*placer, key));
            placers.push(placer);
        }
        let backlog = Backlog { due: 0, waiting: false };
        let placers = Placers::new(placers, &simulation.scheduler_of);
        Self {
            minds_tenants: placers.count_pods() || schedulers.iter().any(|one| one.follows_pods() || one.tracks_pods()),
            backlogs: schedulers.iter().map(|_| backlog).collect(),
            backlog,
            setups: &simulation.schedulers,
            of_shape: &simulation.scheduler_of,
            followers: (0..schedulers.len() as u8).filter(|&index| schedulers[index as usize].follows_pods()).collect(),
            trackers: (0..schedulers.len() as u8).filter(|&index| schedulers[index as usize].tracks_pods()).collect(),
            schedulers,
            placers,
            pins: Pins::default(),
            freed: Vec::new(),
            rebound: false,
            decisions: Vec::new(),
        }
    }

    /// When a round is next needed, if nothing else happens.
    #[inline(always)]
    pub fn due(&self) -> Time {
        self.backlog.due
    }

    #[inline(always)]
    pub fn has_waiting_pods(&self) -> bool {
        self.backlog.waiting
    }

    /// If not, there is no need to say when a pod comes to a node or leaves it.
    #[inline(always)]
    pub fn minds_tenants(&self) -> bool {
        self.minds_tenants
    }

    #[inline(always)]
    fn call(&mut self, scheduler: usize, now: Time) {
        self.backlogs[scheduler].due = now;
        self.backlog.due = now;
    }

    pub fn pin(&mut self, job: JobId, set: u32, nodes: Vec<Arc<[NodeId]>>, world: &World) {
        self.pins.set(job, set, nodes, world);
        self.backlog.due = world.now;
    }

    #[inline(always)]
    pub fn submit(&mut self, pod: PodId, shape: ShapeId, world: &World) {
        if self.pins.are_in_use() && self.pins.submit(pod, world) {
            self.backlog.due = world.now;
            return;
        }
        let scheduler = self.of_shape[shape as usize] as usize;
        self.call(scheduler, world.now);
        self.schedulers[scheduler].submit(pod, world);
    }

    /// A pod is about to be deleted before it was bound.
    pub fn forget(&mut self, pod: PodId, world: &World) {
        if self.pins.forget(pod) {
            return;
        }
        let scheduler = self.of_shape[world.pods[pod].shape as usize];
        self.schedulers[scheduler as usize].forget(pod, world);
        if self.trackers.contains(&scheduler) {
            self.call(scheduler.into(), world.now);
        }
    }

    #[inline(always)]
    pub fn track(&mut self, pod: PodId, stay: Stay, world: &World) {
        for index in 0..self.trackers.len() {
            let tracker = self.trackers[index] as usize;
            if self.schedulers[tracker].track(pod, stay, world) {
                self.call(tracker, world.now);
            }
        }
    }

    /// A node has gained room, or come back.
    #[inline(always)]
    pub fn note_freed(&mut self, node: NodeId, now: Time) {
        if self.backlog.waiting {
            self.freed.push(node);
            self.backlog.due = now;
        }
    }

    /// A pod has really come to a node, or with -1 left it.
    #[inline(always)]
    pub fn note_tenancy(&mut self, shape: ShapeId, node: NodeId, change: i32, now: Time) {
        for index in 0..self.followers.len() {
            let follower = self.followers[index] as usize;
            self.schedulers[follower].follow(now, shape, node, change);
            self.call(follower, now);
        }
        if change > 0 && self.backlog.waiting && self.placers.count_pods() {
            self.rebound = true;
            self.backlog.due = now;
        }
    }

    /// A pod is being deleted, so it no longer counts for spreading, though it keeps its room.
    pub fn note_terminating(&mut self, shape: ShapeId, node: NodeId, now: Time) {
        self.placers.count_terminating(shape, node, 1);
        if self.backlog.waiting && self.placers.count_pods() {
            self.rebound = true;
            self.backlog.due = now;
        }
    }

    /// Gives a cycle to each scheduler that has anything to do, and leaves what they decide in `decisions`.
    #[inline(always)]
    pub fn round(&mut self, world: &mut World<'s>) {
        let (now, is_changed) = (world.now, self.rebound || !self.freed.is_empty());
        let mut cycle =
            Cycle::new(Transaction::new(world, &mut self.placers), &mut self.decisions, &self.freed, self.rebound);
        if !cycle.world().nodes.daemons.pending().is_empty() {
            return_daemons(&mut cycle);
        }
        if self.pins.has_waiting_pods() {
            self.pins.bind(&mut cycle);
        }
        let mut all = Backlog { due: NEVER, waiting: false };
        if let ([only], [backlog]) = (&mut self.schedulers[..], &mut self.backlogs[..]) {
            all = give_turn(&mut **only, backlog, is_changed, &mut cycle);
        } else {
            for (scheduler, backlog) in self.schedulers.iter_mut().zip(&mut self.backlogs) {
                let left = give_turn(&mut **scheduler, backlog, is_changed, &mut cycle);
                all = Backlog { due: all.due.min(left.due), waiting: all.waiting | left.waiting };
            }
        }
        all.waiting |= self.pins.has_waiting_pods() | !cycle.world().nodes.daemons.pending().is_empty();
        drop(cycle);
        self.backlog = Backlog { due: all.due.max(now), ..all };
        self.freed.clear();
        self.rebound = false;
    }

    pub fn trial<'t>(&'t mut self, world: &'t mut World<'s>) -> Trial<'t, 's> {
        Trial::new(Transaction::new(world, &mut self.placers), &self.schedulers)
    }

    pub fn workload_groups(&self) -> impl Iterator<Item = WorkloadGroup> {
        self.setups.iter().flat_map(|setup| setup.workload_groups())
    }

    pub fn report(&mut self, cluster: &mut Values) {
        self.schedulers.iter_mut().for_each(|scheduler| scheduler.report(cluster));
    }
}
