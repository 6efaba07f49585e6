//! The pods that wait for a node, by priority and then by age.
//!
//! The pods of one lane fit or fail alike, so only its first pod is tried. A lane whose first pod fits nowhere is
//! parked, and holds up no other.

use super::parked::Parked;
use crate::api::Unschedulable;
use crate::base::slab::prefetch;
use crate::cluster::{PodId, PodRef, Step, World};
use crate::model::{Model, NodeId, ShapeId};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// A shape's lane has the shape's number.
pub type LaneId = u32;

/// A lane's place in line, by its priority and the ticket of its first pod. The greatest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub priority: i64,
    pub ticket: Reverse<u64>,
    pub lane: LaneId,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Idle,
    Active,
    Parked,
    /// Parked, until a node has room for it.
    AwaitsRoom,
}

#[derive(Default)]
struct Lane {
    /// Pods that have left are dropped when they come up.
    pods: VecDeque<PodRef>,
    live: usize,
    shape: ShapeId,
    priority: i64,
    standing: Standing,
}

impl Lane {
    #[inline(always)]
    fn first_waiting(&mut self, world: &World) -> Option<PodRef> {
        while self.pods.front().is_some_and(|&pod| !waits(pod, world)) {
            self.pods.pop_front();
        }
        self.pods.front().copied()
    }
}

pub struct Lanes {
    lanes: Vec<Lane>,
    active: BinaryHeap<Turn>,
    parked: Vec<LaneId>,
    /// It is made when a lane first awaits room.
    awaiting_room: Option<Parked>,
    /// Whether it holds any.
    any_awaits_room: bool,
    /// A pod that has come while no other waits its turn. It is usually placed without ever joining its lane.
    alone: Option<(PodId, LaneId)>,
}

#[inline]
fn waits(pod: PodRef, world: &World) -> bool {
    world.find(pod).is_some_and(|pod| pod.step == Step::Unbound)
}

impl Lanes {
    /// With a lane for each of these shapes.
    pub fn new(model: &Model, shapes: &[ShapeId]) -> Self {
        let lanes =
            shapes.iter().map(|&shape| Lane { shape, priority: model.shape(shape).spec.priority, ..Lane::default() });
        let (active, parked) = (BinaryHeap::new(), Vec::new());
        Self { lanes: lanes.collect(), active, parked, awaiting_room: None, any_awaits_room: false, alone: None }
    }

    /// A pod that goes `first` is tried even if its lane is parked.
    #[inline(always)]
    pub fn push(&mut self, pod: PodId, lane: LaneId, world: &World, first: bool) {
        if self.alone.is_none() && self.active.is_empty() && !self.has_parked() && !first {
            self.alone = Some((pod, lane));
        } else {
            self.queue_up(pod, lane, world, first);
        }
    }

    #[inline(never)]
    fn queue_up(&mut self, pod: PodId, lane: LaneId, world: &World, first: bool) {
        self.line_up(world);
        self.join(pod, lane, world, first);
    }

    /// Takes the pod that is alone, if there is one. It must then be placed, or else [`Self::join`] its lane.
    #[inline(always)]
    pub fn take_alone(&mut self) -> Option<(PodId, LaneId)> {
        self.alone.take()
    }

    /// Sends the pod that is alone to its lane.
    #[inline(always)]
    pub fn line_up(&mut self, world: &World) {
        if let Some((pod, lane)) = self.alone.take() {
            self.join(pod, lane, world, false);
        }
    }

    #[inline]
    pub fn join(&mut self, pod: PodId, id: LaneId, world: &World, first: bool) {
        let lane = &mut self.lanes[id as usize];
        if lane.pods.len() > 2 * lane.live + 32 {
            lane.pods.retain(|&pod| waits(pod, world));
        }
        lane.live += 1;
        if first {
            lane.pods.push_front(world.pod_ref(pod))
        } else {
            lane.pods.push_back(world.pod_ref(pod))
        }
        match lane.standing {
            Standing::Idle => self.activate(id),
            Standing::Parked if first || lane.live == 1 => self.wake(|parked| parked == id),
            Standing::AwaitsRoom if first => self.stop_awaiting(id),
            _ => {}
        }
    }

    /// One of a lane's pods is bound or deleted.
    #[inline(always)]
    pub fn note_left(&mut self, lane: LaneId) {
        let state = &mut self.lanes[lane as usize];
        state.live -= 1;
        if state.live == 0 && state.standing == Standing::AwaitsRoom {
            self.stop_awaiting(lane);
        }
    }

    /// Puts a lane in line behind its first pod's age, if it has any pod.
    #[inline(always)]
    fn activate(&mut self, id: LaneId) {
        let lane = &mut self.lanes[id as usize];
        match lane.pods.front().filter(|_| lane.live > 0) {
            Some(first) => {
                lane.standing = Standing::Active;
                self.active.push(Turn { priority: lane.priority, ticket: Reverse(first.ticket), lane: id });
            }
            None => {
                lane.standing = Standing::Idle;
                lane.pods.clear();
            }
        }
    }

    /// The next pod to try. Its lane must then be [`Self::advance`]d or parked.
    #[inline(always)]
    pub fn next(&mut self, world: &World) -> Option<(LaneId, PodId)> {
        loop {
            let Turn { ticket: Reverse(ticket), lane: id, .. } = self.active.pop()?;
            match self.lanes[id as usize].first_waiting(world) {
                Some(first) if first.ticket == ticket => return Some((id, first.id)),
                _ => self.activate(id),
            }
        }
    }

    /// The lane's first pod has been dealt with.
    #[inline(always)]
    pub fn advance(&mut self, lane: LaneId) {
        self.lanes[lane as usize].pods.pop_front();
        self.activate(lane);
    }

    #[inline]
    pub fn park(&mut self, lane: LaneId) {
        self.lanes[lane as usize].standing = Standing::Parked;
        self.parked.push(lane);
    }

    /// Parks the lane of a shape that nothing but a node with room can help.
    #[inline]
    pub fn await_room(&mut self, id: LaneId, world: &World) {
        let lane = &mut self.lanes[id as usize];
        let turn = lane.first_waiting(world).map(|first| Turn {
            priority: lane.priority,
            ticket: Reverse(first.ticket),
            lane: id,
        });
        lane.standing = if turn.is_some() { Standing::AwaitsRoom } else { Standing::Idle };
        let parked = self.awaiting_room.get_or_insert_with(|| Parked::new(world.model));
        parked.set(id, turn);
        self.any_awaits_room = parked.first().is_some();
    }

    #[inline]
    fn stop_awaiting(&mut self, lane: LaneId) {
        if let Some(parked) = &mut self.awaiting_room {
            parked.set(lane, None);
            self.any_awaits_room = parked.first().is_some();
        }
        self.activate(lane);
    }

    /// The first lane that awaits room and fits one of the `freed` nodes, and its first pod.
    #[inline(always)]
    pub fn first_fitting(&mut self, world: &World, freed: &[NodeId]) -> Option<(LaneId, PodId)> {
        loop {
            let turn = self.awaiting_room.as_ref()?.first_fitting(&world.nodes, freed)?;
            match self.lanes[turn.lane as usize].first_waiting(world) {
                Some(pod) if pod.ticket == turn.ticket.0 => return Some((turn.lane, pod.id)),
                // The pod that gave it its turn has gone.
                _ => self.await_room(turn.lane, world),
            }
        }
    }

    /// Activates that lane, and gives it.
    #[inline(never)]
    pub fn wake_first_fitting(&mut self, world: &World, freed: &[NodeId]) -> Option<LaneId> {
        let (lane, _) = self.first_fitting(world, freed)?;
        self.stop_awaiting(lane);
        Some(lane)
    }

    /// That lane's first pod has been bound, and its next one awaits room.
    #[inline(always)]
    pub fn await_more_room(&mut self, id: LaneId, world: &World) {
        let lane = &mut self.lanes[id as usize];
        lane.live -= 1;
        lane.pods.pop_front();
        // In a long line, the pods that come next have left the cache.
        if let (Some(next), Some(later)) = (lane.pods.front(), lane.pods.get(1)) {
            prefetch(&world.jobs[world.pods[next.id].job]);
            prefetch(&world.pods[later.id]);
        }
        self.await_room(id, world);
    }

    /// Whether some lanes await room, and no other pod waits.
    #[inline(always)]
    pub fn all_await_room(&self) -> bool {
        self.any_awaits_room && self.active.is_empty() && self.parked.is_empty()
    }

    pub fn wake_all_that_await_room(&mut self) {
        while let Some(turn) = self.awaiting_room.as_ref().and_then(Parked::first) {
            self.stop_awaiting(turn.lane);
        }
    }

    /// Activates the other parked lanes that are `hopeful`.
    #[inline]
    pub fn wake(&mut self, mut hopeful: impl FnMut(LaneId) -> bool) {
        let mut index = 0;
        while let Some(&id) = self.parked.get(index) {
            let lane = &self.lanes[id as usize];
            if lane.live == 0 || hopeful(id) {
                self.parked.swap_remove(index);
                self.activate(id);
            } else {
                index += 1;
            }
        }
    }

    #[inline]
    pub fn has_active(&self) -> bool {
        !self.active.is_empty()
    }

    #[inline]
    pub fn has_parked(&self) -> bool {
        self.any_awaits_room || !self.parked.is_empty()
    }

    pub fn parked(&self) -> impl Iterator<Item = Unschedulable> {
        let lanes = self.parked.iter().copied().chain(self.awaiting_room.iter().flat_map(Parked::lanes));
        let lanes = lanes.map(|lane| &self.lanes[lane as usize]);
        lanes.filter(|lane| lane.live > 0).map(|lane| Unschedulable { shape: lane.shape, pods: lane.live })
    }
}
