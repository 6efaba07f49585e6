//! kube-scheduler's default preemption. The preemptor is nominated for a node, and its room there is held while its
//! victims go.

use crate::api::{Cycle, Transaction};
use crate::cluster::{PodId, Spot, Step, World};
use crate::model::{Model, NodeId, ShapeId};
use std::cmp::Reverse;

pub struct Preemption {
    /// By shape, how many nodes are weighed. A pod that never preempts may still take a lower nominee's room.
    candidates: Vec<usize>,
    nominees: Vec<PodId>,
}

impl Preemption {
    pub fn new(model: &Model, candidates: impl Fn(ShapeId) -> usize) -> Self {
        let lowest = model.catalog.shapes.iter().map(|shape| shape.spec.priority).min().unwrap_or(0);
        let of_shapes = (0..)
            .zip(&model.catalog.shapes)
            .map(|(id, shape)| if shape.spec.priority > lowest { candidates(id) } else { 0 });
        Self { candidates: of_shapes.collect(), nominees: Vec::new() }
    }

    #[inline]
    pub fn is_on(&self, shape: ShapeId) -> bool {
        self.candidates[shape as usize] > 0
    }

    #[inline]
    pub fn has_nominees(&self) -> bool {
        !self.nominees.is_empty()
    }

    /// Gives true if the pod was nominated.
    pub fn forget(&mut self, pod: PodId) -> bool {
        self.nominees.iter().position(|&nominee| nominee == pod).map(|index| self.nominees.remove(index)).is_some()
    }

    /// Nominates the pod for the node where that does least harm, if there is one. Gives the lower nominees that have
    /// lost their room to it.
    pub fn preempt_for(&mut self, cycle: &mut Cycle, pod: PodId) -> Option<Vec<PodId>> {
        let world = cycle.world();
        let (shape_id, key) = (world.pods[pod].shape, world.pods[pod].key);
        let shape = world.model.shape(shape_id);
        if !self.is_on(shape_id) || (shape.spec.never_preempts && self.nominees.is_empty()) {
            return None;
        }
        let mut nodes: Vec<NodeId> = world.nodes.reach(shape).both(world.nodes.open()).collect();
        let offset = key.named("preemption").below(nodes.len() as u64) as usize;
        nodes.rotate_left(offset);
        let found = nodes.into_iter().filter_map(|node| Some((node, self.victims(cycle, node, shape_id)?)));
        let candidates: Vec<_> = found.take(self.candidates[shape_id as usize]).collect();
        let (node, victims) = candidates.into_iter().min_by_key(|(_, victims)| harm(victims, cycle.world()))?;
        let displaced = self.lower_nominees(node, shape.spec.priority, cycle.world());
        for &nominee in &displaced {
            self.forget(nominee);
            cycle.withdraw(nominee);
        }
        cycle.nominate(pod, Spot { node, devices: 0 });
        self.nominees.push(pod);
        victims.into_iter().for_each(|victim| cycle.preempt(victim));
        Some(displaced)
    }

    /// A nomination holds off only pods of the same or a lower priority.
    fn lower_nominees(&self, node: NodeId, priority: i64, world: &World) -> Vec<PodId> {
        self.nominees
            .iter()
            .copied()
            .filter(|&pod| world.pods[pod].node == node && world.priority(pod) < priority)
            .collect()
    }

    /// The fewest and least important pods whose going lets a pod onto a node, the most important first.
    fn victims(&self, trial: &mut Transaction, node: NodeId, shape: ShapeId) -> Option<Vec<PodId>> {
        let world = trial.world();
        let spec = &world.model.shape(shape).spec;
        let is_lower = |&pod: &PodId| world.pods[pod].step.is_bound() && world.priority(pod) < spec.priority;
        let mut lower: Vec<PodId> =
            world.tenants(node).into_iter().filter(|pod| !spec.never_preempts && is_lower(pod)).collect();
        let nominees = self.lower_nominees(node, spec.priority, world);
        if lower.is_empty() && nominees.is_empty() {
            return None;
        }
        lower.sort_by_key(|&pod| Reverse(world.priority(pod)));
        let start = trial.savepoint();
        lower.iter().chain(&nominees).for_each(|&pod| trial.evict(pod));
        let possible = trial.has_room(node, shape);
        // Each is put back in turn, and stays if the preemptor still fits.
        lower.retain(|&pod| {
            let without = trial.savepoint();
            trial.place(pod, trial.world().pods[pod].spot());
            let in_the_way = possible && !trial.has_room(node, shape);
            if in_the_way {
                trial.roll_back(without);
            }
            in_the_way
        });
        trial.roll_back(start);
        (possible && lower.len() + nominees.len() > 0).then_some(lower)
    }

    /// Binds the nominees whose room is now free. Gives those that can no longer hope for it, which wait again.
    pub fn seat_nominees(&mut self, cycle: &mut Cycle) -> Vec<PodId> {
        let mut hopeless = Vec::new();
        for pod in self.nominees.clone() {
            let (node, shape) = (cycle.world().pods[pod].node, cycle.world().pods[pod].shape);
            let start = cycle.savepoint();
            cycle.evict(pod);
            let fits = cycle.world().nodes.open().has(node) && cycle.has_room(node, shape);
            let spot = cycle.world().nodes.spot(node, cycle.world().model.shape(shape));
            cycle.roll_back(start);
            let world = cycle.world();
            if fits {
                self.forget(pod);
                cycle.bind(pod, spot);
            } else if !world.tenants(node).iter().any(|&other| world.pods[other].step == Step::Terminating) {
                self.forget(pod);
                cycle.withdraw(pod);
                hopeless.push(pod);
            }
        }
        hopeless
    }
}

/// Nodes are compared by their most important victim, the sum of priorities, the number, and the latest start.
fn harm(victims: &[PodId], world: &World) -> impl Ord + use<> {
    let sum: i64 = victims.iter().map(|&pod| world.priority(pod) + (1 << 31)).sum();
    victims.first().map(|&top| (world.priority(top), sum, victims.len(), Reverse(world.pods[top].launched)))
}
