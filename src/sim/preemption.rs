//! kube-scheduler's default preemption. The preemptor's room is set aside while its victims go.

use super::run::Run;
use crate::cluster::{Pod, PodId, Room, Spot, Step};
use crate::controller::Loss;
use crate::model::{NodeId, Shape, ShapeId};
use std::cmp::Reverse;

impl Run<'_, '_> {
    pub fn priority(&self, pod: PodId) -> i64 {
        self.model.shape(self.world.pods[pod].shape).spec.priority
    }

    /// Gives true if the pod was nominated for a node.
    pub fn preempt_for(&mut self, id: PodId) -> bool {
        let (shape_id, key) = (self.world.pods[id].shape, self.world.pods[id].key);
        let shape = self.model.shape(shape_id);
        if shape.spec.never_preempts && self.placing.nominees.is_empty() {
            return false;
        }
        let mut nodes: Vec<NodeId> =
            self.model.reach(shape).iter().filter(|&node| self.world.nodes.open().has(node)).collect();
        let offset = key.named("preemption").below(nodes.len() as u64) as usize;
        nodes.rotate_left(offset);
        let (wanted, mut candidates) = (self.placing.habits[shape_id as usize].candidates, Vec::new());
        for node in nodes {
            if candidates.len() < wanted {
                candidates.extend(self.victims(node, shape_id).map(|victims| (node, victims)));
            }
        }
        let harm = |(_, victims): &(NodeId, Vec<PodId>)| {
            let sum: i64 = victims.iter().map(|&pod| self.priority(pod) + (1 << 31)).sum();
            victims.first().map(|&top| (self.priority(top), sum, victims.len(), Reverse(self.world.pods[top].launched)))
        };
        let Some((node, victims)) = candidates.into_iter().min_by_key(harm) else { return false };
        self.lower_nominees(node, shape).into_iter().for_each(|nominee| self.send_back(nominee));
        self.dequeue(id);
        (self.world.pods[id].step, self.world.pods[id].node) = (Step::Nominated, node);
        self.hold(Spot { node, devices: 0 }, shape_id);
        self.placing.nominees.push(id);
        self.placing.note_freed(node);
        for victim in victims {
            if self.world.pods[victim].step.is_live() {
                self.books.preempted(&self.world.jobs[self.world.pods[victim].job]);
                self.lose_pod(victim, Loss::Evicted, "preempted");
            }
        }
        true
    }

    /// A nomination holds off only pods of the same or a lower priority.
    fn lower_nominees(&self, node: NodeId, shape: &Shape) -> Vec<PodId> {
        let is_lower = |&pod: &PodId| self.world.pods[pod].node == node && self.priority(pod) < shape.spec.priority;
        self.placing.nominees.iter().copied().filter(is_lower).collect()
    }

    /// Whether the other pods let one of this shape onto a node.
    fn admits(&mut self, node: NodeId, shape: ShapeId) -> bool {
        !self.placing.habits[shape as usize].relational || {
            let mut nodes = vec![node];
            self.placing.placer.keep_admitted(shape, &mut nodes);
            !nodes.is_empty()
        }
    }

    /// Imagines a pod gone from its node `times` times, which may be negative.
    fn set_aside(&mut self, id: PodId, room: &mut Room, times: i32) {
        let &Pod { node, devices, shape, .. } = &self.world.pods[id];
        room.give_back((devices, self.model.shape(shape)), times.into());
        self.count(node, shape, -times);
    }

    /// The fewest and least important pods whose going lets a pod onto a node, the most important first.
    fn victims(&mut self, node: NodeId, id: ShapeId) -> Option<Vec<PodId>> {
        let shape = self.model.shape(id);
        let is_lower = |&pod: &PodId| self.world.pods[pod].step.is_bound() && self.priority(pod) < shape.spec.priority;
        let tenants = if shape.spec.never_preempts { Default::default() } else { self.world.tenants(node) };
        let mut lower: Vec<PodId> = tenants.iter().copied().filter(is_lower).collect();
        let nominees = self.lower_nominees(node, shape);
        if lower.is_empty() && nominees.is_empty() {
            return None;
        }
        lower.sort_by_key(|&pod| {
            (Reverse(self.priority(pod)), self.world.pods[pod].launched, self.world.pods[pod].ticket)
        });
        let mut room = self.world.nodes.room(node);
        lower.iter().chain(&nominees).for_each(|&pod| self.set_aside(pod, &mut room, 1));
        let possible = room.holds(shape) && self.admits(node, id);
        lower.retain(|&pod| {
            self.set_aside(pod, &mut room, -1);
            let in_the_way = possible && !(room.holds(shape) && self.admits(node, id));
            self.set_aside(pod, &mut room, in_the_way.into());
            in_the_way
        });
        lower.iter().chain(&nominees).for_each(|&pod| self.set_aside(pod, &mut room, -1));
        (possible && lower.len() + nominees.len() > 0).then_some(lower)
    }

    /// Binds the nominees whose room is now free, and sends back those that can no longer hope for it.
    pub fn seat_nominees(&mut self) {
        for id in self.placing.nominees.clone() {
            let (node, shape) = (self.world.pods[id].node, self.world.pods[id].shape);
            self.unhold(Spot { node, devices: 0 }, shape);
            let fits = self.world.nodes.fits(node, self.model.shape(shape)) && self.admits(node, shape);
            let hopeful = self.world.tenants(node).iter().any(|&pod| self.world.pods[pod].step == Step::Terminating);
            let spot =
                if fits { self.world.nodes.spot(node, self.model.shape(shape)) } else { Spot { node, devices: 0 } };
            self.hold(spot, shape);
            if fits {
                self.placing.nominees.retain(|&other| other != id);
                self.bind(id, spot);
            } else if !hopeful {
                self.send_back(id);
            }
        }
    }

    fn send_back(&mut self, id: PodId) {
        self.end_nomination(id);
        self.world.pods[id].step = Step::Unbound;
        self.enqueue(id, true);
    }

    pub fn end_nomination(&mut self, id: PodId) {
        self.placing.nominees.retain(|&other| other != id);
        self.release(Spot { node: self.world.pods[id].node, devices: 0 }, self.world.pods[id].shape);
    }
}
