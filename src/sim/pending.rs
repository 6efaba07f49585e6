//! The pods that wait for a node, by priority and then by age.
//!
//! Pods of one shape fit or fail alike, so each shape has a lane and only its first pod is tried. A lane whose first
//! pod fits nowhere is parked, and holds up no other.

use crate::base::slab::Slab;
use crate::cluster::{Pod, PodId, Step};
use crate::model::{Model, ShapeId};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    Active,
    Parked,
}

#[derive(Default)]
struct Lane {
    /// Pods with their tickets. Those that have left are dropped when they come up.
    pods: VecDeque<(PodId, u64)>,
    live: usize,
    priority: i64,
    state: State,
}

pub struct Pending {
    lanes: Vec<Lane>,
    active: BinaryHeap<(i64, Reverse<u64>, ShapeId)>,
    parked: Vec<ShapeId>,
    /// A pod that has come while no other waits its turn. It is usually placed without ever joining its lane.
    alone: Option<PodId>,
}

#[inline]
fn waits(pods: &Slab<Pod>, (pod, ticket): (PodId, u64)) -> bool {
    pods[pod].ticket == ticket && pods[pod].step == Step::Unbound
}

impl Pending {
    pub fn new(model: &Model) -> Self {
        let lanes = model.catalog.shapes.iter().map(|shape| Lane { priority: shape.spec.priority, ..Lane::default() });
        Self { lanes: lanes.collect(), active: BinaryHeap::new(), parked: Vec::new(), alone: None }
    }

    /// A pod that goes `first` is tried even if its lane is parked.
    #[inline(always)]
    pub fn push(&mut self, id: PodId, pods: &Slab<Pod>, first: bool) {
        if self.alone.is_none() && self.active.is_empty() && self.parked.is_empty() {
            self.alone = Some(id);
        } else {
            self.line_up(pods);
            self.join(id, pods, first);
        }
    }

    /// Takes the pod that is alone, if there is one. It must then be placed, or else [`Self::join`] its lane.
    #[inline(always)]
    pub fn take_alone(&mut self) -> Option<PodId> {
        self.alone.take()
    }

    /// Sends the pod that is alone to its lane.
    #[inline(always)]
    pub fn line_up(&mut self, pods: &Slab<Pod>) {
        if let Some(id) = self.alone.take() {
            self.join(id, pods, false);
        }
    }

    #[inline]
    pub fn join(&mut self, id: PodId, pods: &Slab<Pod>, first: bool) {
        let (shape, ticket) = (pods[id].shape, pods[id].ticket);
        let lane = &mut self.lanes[shape as usize];
        if lane.pods.len() > 2 * lane.live + 32 {
            lane.pods.retain(|&entry| waits(pods, entry));
        }
        lane.live += 1;
        if first {
            lane.pods.push_front((id, ticket))
        } else {
            lane.pods.push_back((id, ticket))
        }
        match lane.state {
            State::Idle => self.activate(shape),
            State::Parked if first || lane.live == 1 => self.wake(|parked| parked == shape),
            _ => {}
        }
    }

    /// One of a lane's pods is bound or deleted.
    #[inline]
    pub fn note_left(&mut self, shape: ShapeId) {
        self.lanes[shape as usize].live -= 1;
    }

    /// Puts a lane in line behind its first pod's age, if it has any pod.
    #[inline(always)]
    pub fn activate(&mut self, shape: ShapeId) {
        let lane = &mut self.lanes[shape as usize];
        match lane.pods.front().filter(|_| lane.live > 0) {
            Some(&(_, ticket)) => {
                lane.state = State::Active;
                self.active.push((lane.priority, Reverse(ticket), shape));
            }
            None => {
                lane.state = State::Idle;
                lane.pods.clear();
            }
        }
    }

    /// The next pod to try. Its lane must then be [`Self::advance`]d, parked or activated.
    #[inline(always)]
    pub fn next(&mut self, pods: &Slab<Pod>) -> Option<(ShapeId, PodId)> {
        loop {
            let (_, Reverse(ticket), shape) = self.active.pop()?;
            let lane = &mut self.lanes[shape as usize];
            while lane.pods.front().is_some_and(|&entry| !waits(pods, entry)) {
                lane.pods.pop_front();
            }
            match lane.pods.front() {
                Some(&(pod, first)) if first == ticket => return Some((shape, pod)),
                _ => self.activate(shape),
            }
        }
    }

    /// The lane's first pod has been dealt with.
    #[inline(always)]
    pub fn advance(&mut self, shape: ShapeId) {
        self.lanes[shape as usize].pods.pop_front();
        self.activate(shape);
    }

    #[inline]
    pub fn park(&mut self, shape: ShapeId) {
        self.lanes[shape as usize].state = State::Parked;
        self.parked.push(shape);
    }

    /// Activates the parked lanes that are `hopeful`.
    #[inline]
    pub fn wake(&mut self, mut hopeful: impl FnMut(ShapeId) -> bool) {
        let mut index = 0;
        while let Some(&shape) = self.parked.get(index) {
            if self.lanes[shape as usize].live == 0 || hopeful(shape) {
                self.parked.swap_remove(index);
                self.activate(shape);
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
        !self.parked.is_empty()
    }

    /// The parked shapes, with how many pods wait in each.
    pub fn parked(&self) -> impl Iterator<Item = (ShapeId, usize)> {
        self.parked.iter().map(|&shape| (shape, self.lanes[shape as usize].live))
    }
}
