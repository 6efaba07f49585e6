//! kube-scheduler's default preemption. The preemptor is nominated for a node, and its room there is held while its
//! victims go.

use super::gang::disrupted_with;
use super::victims::{Surveys, Victim, lower_nominees, victims};
use crate::api::{Cycle, Transaction};
use crate::cluster::{PodId, Spot, Step};
use crate::model::{Model, NodeId, ShapeId};

pub struct Preemption {
    /// By shape, how many nodes are weighed. A pod that never preempts may still take a lower nominee's room.
    candidates: Vec<usize>,
    nominees: Vec<PodId>,
    /// This many of the first nominees were found waiting for their victims, when the nodes had had that many changes of state.
    found_waiting: (usize, u64),
    surveys: Surveys,
}

impl Preemption {
    pub fn new(model: &Model, candidates: impl Fn(ShapeId) -> usize) -> Self {
        let lowest = model.catalog.shapes.iter().map(|shape| shape.spec.priority).min().unwrap_or(0);
        let of_shapes = (0..)
            .zip(&model.catalog.shapes)
            .map(|(id, shape)| if shape.spec.priority > lowest { candidates(id) } else { 0 });
        Self {
            candidates: of_shapes.collect(),
            nominees: Vec::new(),
            found_waiting: (0, 0),
            surveys: Surveys::default(),
        }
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
        let Some(index) = self.nominees.iter().position(|&nominee| nominee == pod) else { return false };
        self.nominees.remove(index);
        self.found_waiting.0 -= usize::from(index < self.found_waiting.0);
        true
    }

    /// Nominates the pod for the node where that does least harm, if there is one. Gives the lower nominees that have
    /// lost their room to it.
    pub fn preempt_for(&mut self, cycle: &mut Cycle, pod: PodId) -> Option<Vec<PodId>> {
        let world = cycle.world();
        let shape_id = world.pods[pod].shape;
        let shape = world.model.shape(shape_id);
        if !self.is_on(shape_id) || (shape.spec.never_preempts && self.nominees.is_empty()) {
            return None;
        }
        let node = self.surveys.least_harmed(cycle, pod, self.candidates[shape_id as usize], &self.nominees)?;
        let victims = victims(cycle, node, shape_id, &self.nominees)?;
        let displaced = lower_nominees(&self.nominees, node, shape.spec.priority, cycle.world());
        for &nominee in &displaced {
            self.forget(nominee);
            cycle.withdraw(nominee);
        }
        cycle.nominate(pod, Spot { node, devices: 0 });
        self.nominees.push(pod);
        for victim in victims {
            match victim {
                Victim::Pod(pod) => disrupted_with(pod, cycle.world()).into_iter().for_each(|pod| cycle.preempt(pod)),
                Victim::Daemon(daemon) => cycle.set_daemon_running(node, daemon, false),
            }
        }
        Some(displaced)
    }

    /// Whether all these pods would fit if every pod of a lower priority than theirs were gone.
    pub fn could_seat(&self, trial: &mut Transaction, pods: &[PodId]) -> bool {
        let (world, start) = (trial.world(), trial.savepoint());
        let never_preempts = pods.iter().any(|&pod| world.model.shape(world.pods[pod].shape).spec.never_preempts);
        let Some(priority) = pods.iter().map(|&pod| world.priority(pod)).min().filter(|_| !never_preempts) else {
            return false;
        };
        // The first few nodes are usually enough, so they are cleared in ever larger batches.
        let (count, from) = (world.nodes.len() as u64, world.pods[pods[0]].key.named("preemption"));
        let mut nodes = (0..count).map(|step| ((from.below(count) + step) % count) as NodeId).peekable();
        let (mut batch, mut fits) = (2 * pods.len(), false);
        while !fits && nodes.peek().is_some() {
            let uncleared = trial.savepoint();
            for node in nodes.by_ref().take(batch) {
                let lower = Victim::below(priority, node, trial.world());
                lower.into_iter().for_each(|victim| victim.imagine(node, false, trial));
            }
            let cleared = trial.savepoint();
            fits = cleared != uncleared
                && pods.iter().all(|&pod| {
                    let shape = trial.world().pods[pod].shape;
                    trial.pick(shape).map(|spot| trial.place(pod, spot)).is_some()
                });
            trial.roll_back(cleared);
            batch *= 4;
        }
        trial.roll_back(start);
        fits
    }

    /// As [`Self::preempt_for`], for a gang's member, which takes a node that is free if there is one.
    pub fn nominate_member(&mut self, cycle: &mut Cycle, pod: PodId) -> Option<Vec<PodId>> {
        let shape = cycle.world().pods[pod].shape;
        let Some(spot) = cycle.pick(shape) else { return self.preempt_for(cycle, pod) };
        cycle.nominate(pod, spot);
        self.nominees.push(pod);
        Some(Vec::new())
    }

    /// Binds the nominees whose room is now free. Gives those that can no longer hope for it, which wait again.
    pub fn seat_nominees(&mut self, cycle: &mut Cycle) -> Vec<PodId> {
        let mut hopeless = Vec::new();
        let state_changes = cycle.world().nodes.state_changes;
        let waiting = if self.found_waiting.1 == state_changes { self.found_waiting.0 } else { 0 };
        for (index, pod) in self.nominees.clone().into_iter().enumerate() {
            let (node, shape) = (cycle.world().pods[pod].node, cycle.world().pods[pod].shape);
            if index < waiting && !cycle.freed.contains(&node) && !cycle.is_relational(shape) {
                continue;
            }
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
        self.found_waiting = (self.nominees.len(), state_changes);
        hopeless
    }
}
