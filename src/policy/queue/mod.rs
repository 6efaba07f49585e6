//! A scheduler that takes pods one at a time, by priority and then by age, and asks its placer for a node. It places
//! gangs whole, and preempts as kube-scheduler does.

mod gang;
mod lanes;
mod parked;
mod preemption;
mod victims;

use crate::api::{Backlog, Cycle, Placer, Scheduler, Unschedulable};
use crate::base::order::Arrange;
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, World};
use crate::model::{Model, ShapeId};
use gang::Gangs;
use lanes::{LaneId, Lanes};
use preemption::Preemption;

/// With more freed nodes than this, trying a parked lane is cheaper than asking whether one of them would do.
const FEW_NODES: usize = 16;

/// What can help the pods of a lane that fit nowhere.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Remedy {
    /// Only a freed node that they fit.
    FittingNode,
    /// Any freed room, since they go in a gang or can preempt.
    AnyRoom,
    /// Any freed room or any binding, since they have affinity or spread.
    AnyChange,
}

/// What came of trying a pod.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    /// This many pods have nodes.
    Bound(u64),
    Nominated,
    Failed,
}

pub struct PodQueue<'m> {
    model: &'m Model,
    lanes: Lanes,
    /// By lane.
    remedies: Vec<Remedy>,
    /// By lane: it fitted nowhere before this cycle's nodes were freed, so only those can take its pods.
    confined: Vec<bool>,
    confined_lanes: Vec<LaneId>,
    /// More of the lanes that await room may fit this cycle's freed nodes. They are woken one at a time, since the
    /// first few usually take all the room.
    is_waking: bool,
    /// The lanes that have been found to need room in this cycle. Parked at once, they could be woken again.
    short_of_room: Vec<LaneId>,
    gangs: Gangs,
    preemption: Preemption,
    decision_time: Time,
    /// How far ahead of its pace it may get, and when its decisions so far would be done at that pace.
    leeway: Time,
    paced_until: Time,
    busy_until: Time,
}

impl<'m> PodQueue<'m> {
    /// Each decision takes `decision_time`. `candidates` says how many nodes are weighed before preempting for a pod of
    /// a shape, and is 0 where that is never done.
    pub fn new(
        model: &'m Model,
        placer: &dyn Placer,
        decision_time: Time,
        candidates: impl Fn(ShapeId) -> usize,
    ) -> Self {
        let (gangs, preemption) = (Gangs::new(model), Preemption::new(model, candidates));
        let shapes: Vec<ShapeId> = (0..model.catalog.shapes.len() as ShapeId).chain(gangs.shapes()).collect();
        let remedy = |(lane, &shape): (usize, &ShapeId)| match () {
            () if placer.is_relational(shape) => Remedy::AnyChange,
            () if lane >= model.catalog.shapes.len() || preemption.is_on(shape) => Remedy::AnyRoom,
            () => Remedy::FittingNode,
        };
        Self {
            model,
            remedies: shapes.iter().enumerate().map(remedy).collect(),
            confined: vec![false; shapes.len()],
            confined_lanes: Vec::new(),
            is_waking: false,
            short_of_room: Vec::new(),
            lanes: Lanes::new(model, &shapes),
            gangs,
            preemption,
            decision_time,
            leeway: 0,
            paced_until: 0,
            busy_until: 0,
        }
    }

    /// After a pause, this many decisions take no time.
    pub fn with_burst(self, burst: u32) -> Self {
        Self { leeway: self.decision_time.saturating_mul(burst.saturating_sub(1).into()), ..self }
    }

    /// Activates the parked lanes that what has changed may help.
    #[inline(always)]
    fn wake_lanes(&mut self, cycle: &Cycle) {
        let is_freed = !cycle.freed.is_empty();
        self.lanes.wake(|lane| is_freed || self.remedies[lane as usize] == Remedy::AnyChange);
        if cycle.freed.len() > FEW_NODES {
            self.lanes.wake_all_that_await_room();
        } else if is_freed {
            self.is_waking = true;
            self.wake_next(cycle);
        }
    }

    #[inline(always)]
    fn wake_next(&mut self, cycle: &Cycle) {
        let woken = if self.is_waking { self.lanes.wake_first_fitting(cycle.world(), cycle.freed) } else { None };
        self.is_waking = woken.is_some();
        if let Some(lane) = woken {
            self.confined[lane as usize] = true;
            self.confined_lanes.push(lane);
        }
    }

    /// Places a plain pod that came while no other waited, without its joining its lane. Gives true if it has.
    #[inline(always)]
    fn place_alone(&mut self, cycle: &mut Cycle) -> bool {
        let Some((pod, lane)) = self.lanes.take_alone() else { return false };
        let is_plain = self.busy_until <= cycle.world().now && self.remedies[lane as usize] == Remedy::FittingNode;
        let tried = is_plain.then(|| cycle.pick(lane));
        if let Some(Some(spot)) = tried {
            cycle.bind(pod, spot);
            self.pace(cycle.world().now, 1);
            return true;
        }
        self.lanes.join(pod, lane, cycle.world(), false);
        if tried.is_some() && self.lanes.next(cycle.world()).is_some() {
            self.lanes.await_room(lane, cycle.world());
        }
        false
    }

    /// The usual cycle of a full cluster: pods wait for nothing but room, and at most one node has gained some. They
    /// take it in turn, without their lanes' being woken. Gives true if that leaves nothing to do.
    #[inline(never)]
    fn refill_node(&mut self, cycle: &mut Cycle) -> bool {
        let &[node] = cycle.freed else { return cycle.freed.is_empty() };
        while let Some((lane, pod)) = self.lanes.first_fitting(cycle.world(), &[node]) {
            let (now, shape) = (cycle.world().now, self.model.shape(lane));
            if self.paced_after(now, 1).saturating_sub(self.leeway) > now || shape.shares_gpu() {
                return false;
            }
            let spot = cycle.spot(node, lane);
            cycle.bind(pod, spot);
            self.lanes.await_more_room(lane, cycle.world());
            self.pace(now, 1);
        }
        true
    }

    #[inline(never)]
    fn serve_all(&mut self, cycle: &mut Cycle) -> Backlog {
        if self.preemption.has_nominees() {
            let hopeless = self.preemption.seat_nominees(cycle);
            self.send_back(&hopeless, cycle.world());
            self.lanes.line_up(cycle.world());
        }
        if self.lanes.has_parked() && (cycle.rebound || !cycle.freed.is_empty()) {
            self.wake_lanes(cycle);
        }
        let preempted = self.lanes.has_active() && self.serve_lanes(cycle);
        while self.is_waking {
            self.wake_next(cycle);
        }
        while let Some(lane) = self.short_of_room.pop() {
            self.lanes.await_room(lane, cycle.world());
        }
        while let Some(lane) = self.confined_lanes.pop() {
            self.confined[lane as usize] = false;
        }
        let due = match () {
            () if preempted => cycle.world().now,
            () if self.lanes.has_active() => self.busy_until,
            () => NEVER,
        };
        Backlog { due, waiting: self.lanes.has_parked() || self.preemption.has_nominees() }
    }

    /// Books the time of the decisions for some pods.
    #[inline(always)]
    fn pace(&mut self, now: Time, pods: u64) {
        self.paced_until = self.paced_after(now, pods);
        self.busy_until = self.paced_until.saturating_sub(self.leeway);
    }

    #[inline(always)]
    fn paced_after(&self, now: Time, pods: u64) -> Time {
        self.paced_until.max(now).saturating_add(self.decision_time.saturating_mul(pods))
    }

    /// Gives true if it has stopped for a preemption to be carried out.
    #[inline(always)]
    fn serve_lanes(&mut self, cycle: &mut Cycle) -> bool {
        self.gangs.forget_room();
        while self.busy_until <= cycle.world().now
            && let Some((lane, pod)) = self.lanes.next(cycle.world())
        {
            let attempt = match self.confined[lane as usize] {
                true => self.place_on_freed(cycle, pod, lane),
                false => self.place(cycle, pod, lane),
            };
            self.wake_next(cycle);
            if attempt == Attempt::Failed {
                match self.remedies[lane as usize] {
                    Remedy::FittingNode => self.short_of_room.push(lane),
                    _ => self.lanes.park(lane),
                }
                continue;
            }
            self.lanes.advance(lane);
            self.pace(cycle.world().now, if let Attempt::Bound(pods) = attempt { pods } else { 1 });
            if attempt == Attempt::Nominated {
                return true;
            }
        }
        false
    }

    /// For a pod that fits no node but those that have just been freed. If only one of those fits, there is nothing
    /// to score, but for the GPU that a share goes on.
    #[inline(always)]
    fn place_on_freed(&mut self, cycle: &mut Cycle, pod: PodId, shape: ShapeId) -> Attempt {
        let mut fitting = cycle.freed.iter().filter(|&&node| cycle.world().nodes.fits(node, self.model.shape(shape)));
        let Some(&first) = fitting.next() else { return Attempt::Failed };
        if fitting.any(|&other| other != first) || self.model.shape(shape).shares_gpu() {
            return self.place(cycle, pod, shape);
        }
        let spot = cycle.spot(first, shape);
        self.lanes.note_left(shape);
        cycle.bind(pod, spot);
        Attempt::Bound(1)
    }

    #[inline(never)]
    fn place(&mut self, cycle: &mut Cycle, pod: PodId, lane: LaneId) -> Attempt {
        if self.gangs.is_needed(pod, lane, cycle.world()) {
            let Some(members) = self.gangs.place(cycle, pod) else { return self.preempt_for_gang(cycle, pod) };
            members.iter().for_each(|&member| self.lanes.note_left(self.gangs.lane_of(member, cycle.world())));
            return Attempt::Bound(members.len() as u64);
        }
        let shape = cycle.world().pods[pod].shape;
        if let Some(spot) = cycle.pick(shape) {
            self.lanes.note_left(lane);
            cycle.bind(pod, spot);
            return Attempt::Bound(1);
        }
        let Some(displaced) = self.preemption.preempt_for(cycle, pod) else { return Attempt::Failed };
        self.lanes.note_left(lane);
        self.send_back(&displaced, cycle.world());
        Attempt::Nominated
    }

    /// Each member that finds no node preempts by itself, provided that all of them would then fit.
    #[cold]
    fn preempt_for_gang(&mut self, cycle: &mut Cycle, first: PodId) -> Attempt {
        let world = cycle.world();
        if !self.preemption.is_on(world.pods[first].shape) || world.set_of(first).grouping.is_short {
            return Attempt::Failed;
        }
        let mut members = gang::members_of(first, world);
        members.arrange_by_key(|&member| member != first);
        if members.len() > 1 && !self.preemption.could_seat(cycle, &members) {
            return Attempt::Failed;
        }
        let mut attempt = Attempt::Failed;
        for member in members {
            let Some(displaced) = self.preemption.nominate_member(cycle, member) else { break };
            self.lanes.note_left(self.gangs.lane_of(member, cycle.world()));
            self.send_back(&displaced, cycle.world());
            attempt = Attempt::Nominated;
        }
        attempt
    }

    /// Puts pods that have lost their nomination at the front of their lanes.
    fn send_back(&mut self, pods: &[PodId], world: &World) {
        pods.iter().for_each(|&pod| self.lanes.push(pod, self.gangs.lane_of(pod, world), world, true));
    }
}

impl Scheduler for PodQueue<'_> {
    fn submit(&mut self, pod: PodId, world: &World) {
        let (lane, state) = (self.gangs.lane_of(pod, world), &world.pods[pod]);
        // The rest of its gang is running, and waits for it.
        let is_urgent = state.replacement && lane != state.shape;
        self.lanes.push(pod, lane, world, is_urgent);
    }

    fn forget(&mut self, pod: PodId, world: &World) {
        if !self.preemption.forget(pod) {
            self.lanes.line_up(world);
            self.lanes.note_left(self.gangs.lane_of(pod, world));
        }
    }

    fn cycle(&mut self, cycle: &mut Cycle) -> Backlog {
        if !self.preemption.has_nominees() {
            if self.place_alone(cycle) {
                return Backlog { due: NEVER, waiting: false };
            } else if self.lanes.all_await_room() && self.refill_node(cycle) {
                return Backlog { due: NEVER, waiting: self.lanes.has_parked() };
            }
        }
        self.serve_all(cycle)
    }

    fn unschedulable(&self) -> Vec<Unschedulable> {
        self.lanes.parked().collect()
    }
}
