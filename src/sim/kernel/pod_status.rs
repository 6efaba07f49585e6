//! A pod's object: made, bound, with its conditions, and gone.

use super::Kernel;
use crate::api::{Event, News, NodeEvent, PodEvent, Stay};
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, NONE, Phase, Pod, PodId, Spot, Step};
use crate::model::{NodeId, ShapeId};
use crate::sim::agenda::Due;

impl Kernel<'_, '_> {
    /// Makes a pod and gives it to its scheduler. `replacement` numbers a job's replacements from 1, and is 0 for the
    /// first pods of an attempt.
    #[inline(always)]
    pub fn create_pod(&mut self, job: JobId, set: u32, index: u32, replacement: u32) {
        let (pod, shape) = self.insert_pod(job, set, index, replacement);
        if self.quotas.is_some() && !self.admit_pod(pod) {
            return;
        }
        self.show(Event::Pod(pod, PodEvent::Created));
        self.scheduling.submit(pod, shape, &self.world);
    }

    /// Makes pods where the job may still have old ones. One whose name is taken is made when that pod is gone.
    pub fn create_successors(&mut self, job: JobId, set: u32, indexes: std::ops::Range<u32>, replacement: u32) {
        let world = &self.world;
        let has_fixed_names = world.class(job).sets[set as usize].fixed_names;
        let olds = world.pod_ids(job).take_while(|_| has_fixed_names).filter(|&pod| world.pods[pod].set == set);
        let olds: rustc_hash::FxHashMap<u32, PodId> = olds.map(|pod| (world.pods[pod].index, pod)).collect();
        for index in indexes {
            match olds.get(&index) {
                Some(&old) => self.world.pods[old].blocks_successor = true,
                None => self.create_pod(job, set, index, replacement),
            }
        }
    }

    /// Makes a pod that no scheduler or controller knows of, and gives it with its shape.
    #[inline(always)]
    pub fn insert_pod(&mut self, job: JobId, set: u32, index: u32, replacement: u32) -> (PodId, ShapeId) {
        let (class, is_customized) = (self.world.class(job), self.world.jobs[job].customized);
        let route = if class.names > 1 || is_customized { self.world.route_of(job, set) } else { 0 };
        let spec = &class.sets[set as usize];
        let (shape, world) = (spec.shapes[route as usize].created, &mut self.world);
        let state = &mut world.jobs[job];
        let key = state.key.with(u64::from(state.attempt) << 40 ^ u64::from(set) << 20 ^ u64::from(index));
        let blank = Pod { due: NEVER, exit_due: NEVER, previous: NONE, node: NONE, ..Pod::default() };
        let (id, pod) = world.pods.insert_like(&blank);
        let next = std::mem::replace(&mut state.first_pod, id);
        (pod.key, pod.launched, pod.ticket) = (key, world.now, world.pods_made);
        (pod.job, pod.next, pod.shape, pod.set, pod.index, pod.route) = (job, next, shape, set, index, route);
        (pod.assists, pod.warm) = (spec.management.assists, state.warm);
        if replacement > 0 {
            (pod.key, pod.replacement) = (key.named("replacement").with(replacement.into()), true);
        }
        world.pods_made += 1;
        if next != NONE {
            world.pods[next].previous = id;
        }
        (id, shape)
    }

    /// Gives a pod that waits for a node another shape. It gets a new ticket too, and with that goes to the back of the
    /// line: whatever its scheduler still knows of it under the old one counts as a pod that is gone.
    #[cold]
    pub fn reshape_unbound(&mut self, id: PodId, shape: ShapeId) {
        self.scheduling.forget(id, &self.world);
        self.charge_quotas(self.world.pods[id].shape, -1);
        self.charge_quotas(shape, 1);
        self.recheck_quotas();
        self.world.pods[id].shape = shape;
        self.world.pods[id].ticket = self.world.pods_made;
        self.world.pods_made += 1;
        self.scheduling.submit(id, shape, &self.world);
        self.note_change(self.world.pods[id].job);
    }

    /// Binds a pod to the spot that is held for it, and gives its job and its node. The kubelet must then start it.
    #[inline(always)]
    pub fn bind(&mut self, id: PodId) -> (JobId, NodeId) {
        let pod = &mut self.world.pods[id];
        pod.launched = self.world.now;
        pod.step = Step::Mounting;
        let Pod { job, node, shape, .. } = *pod;
        self.world.add_tenant(node, id);
        if self.scheduling.minds_tenants() {
            self.scheduling.note_tenancy(shape, node, 1, self.world.now);
            self.scheduling.track(id, Stay::Begins, &self.world);
        }
        self.show(Event::Pod(id, PodEvent::Scheduled));
        self.count_binding(job);
        (job, node)
    }

    /// `due` is when the step ends.
    #[inline(always)]
    pub fn set_step(&mut self, id: PodId, step: Step, due: Time) {
        let pod = &mut self.world.pods[id];
        pod.step = step;
        pod.due = due;
        self.agenda.plan(due, Due::Step, pod.ticket, id);
    }

    /// Sets whether its phase is Running.
    #[inline]
    pub fn set_running(&mut self, id: PodId, running: bool) {
        let pod = &mut self.world.pods[id];
        if std::mem::replace(&mut pod.running, running) != running {
            let (job, count) = (pod.job, &mut self.world.jobs[pod.job].running);
            *count = if running { *count + 1 } else { *count - 1 };
            self.note_change(job);
        }
    }

    /// Sets the Ready condition.
    #[inline]
    pub fn set_ready(&mut self, id: PodId, ready: bool) {
        let pod = &mut self.world.pods[id];
        if std::mem::replace(&mut pod.ready, ready) == ready {
            return;
        }
        let (job, count) = (pod.job, &mut self.world.jobs[pod.job].ready);
        *count = if ready { *count + 1 } else { *count - 1 };
        pod.was_ready = true;
        pod.ready_changed = self.world.now;
        self.note_change(job);
        if ready {
            self.emit(Event::Pod(id, PodEvent::Ready));
            if self.world.class(job).has_order_of_start {
                self.wake_held_pods(job);
            }
        }
    }

    /// Lets the pods that start after others look again.
    #[cold]
    fn wake_held_pods(&mut self, job: JobId) {
        let held: Vec<PodId> = self.world.pod_ids(job).filter(|&pod| self.world.pods[pod].step == Step::Held).collect();
        held.into_iter().for_each(|pod| self.set_step(pod, Step::Held, self.world.now));
    }

    pub fn hold(&mut self, spot: Spot, shape: ShapeId) {
        self.world.nodes.hold(spot, self.model.shape(shape));
        self.scheduling.placers.count(shape, spot.node, 1);
    }

    /// Frees what a bound or a nominated pod holds.
    #[inline(always)]
    fn release(&mut self, spot: Spot, shape: ShapeId, step: Step) {
        self.give_back(spot, shape);
        if step == Step::Terminating {
            self.scheduling.placers.count_terminating(shape, spot.node, -1);
        }
    }

    /// Undoes [`Self::hold`].
    #[inline(always)]
    pub fn give_back(&mut self, spot: Spot, shape: ShapeId) {
        self.world.nodes.release(spot, self.model.shape(shape));
        self.scheduling.placers.count(shape, spot.node, -1);
        self.scheduling.note_freed(spot.node, self.world.now);
        self.controllers.unsettle();
    }

    /// Gives a bound pod the requests of another shape.
    pub fn reshape(&mut self, id: PodId, shape: ShapeId) {
        let (spot, former) = (self.world.pods[id].spot(), self.world.pods[id].shape);
        self.release(spot, former, self.world.pods[id].step);
        self.scheduling.note_tenancy(former, spot.node, -1, self.world.now);
        self.world.pods[id].shape = shape;
        self.charge_quotas(former, -1);
        self.charge_quotas(shape, 1);
        self.recheck_quotas();
        self.hold(spot, shape);
        self.scheduling.note_tenancy(shape, spot.node, 1, self.world.now);
        self.scheduling.track(id, Stay::Resized(former), &self.world);
        self.emit(Event::Pod(id, PodEvent::Resized(former)));
    }

    /// A bound pod gives up its room.
    #[inline(always)]
    pub fn vacate(&mut self, id: PodId) {
        self.show(Event::Pod(id, PodEvent::Vacated));
        let pod = &self.world.pods[id];
        let (spot, shape, step) = (pod.spot(), pod.shape, pod.step);
        self.books.held(pod, &self.world);
        if !self.scheduling.minds_tenants() {
            return self.give_back(spot, shape);
        }
        self.scheduling.track(id, Stay::Ends, &self.world);
        self.release(spot, shape, step);
        self.scheduling.note_tenancy(shape, spot.node, -1, self.world.now);
    }

    /// The pod's object goes. Its containers have stopped.
    #[inline]
    pub fn remove_pod(&mut self, id: PodId) {
        let &Pod { job, step, set, index, evicted, blocks_successor, ticket, .. } = &self.world.pods[id];
        match step {
            Step::Unbound if self.is_refused(id) => {}
            Step::Unbound => self.scheduling.forget(id, &self.world),
            Step::Nominated => {
                self.scheduling.forget(id, &self.world);
                self.release(self.world.pods[id].spot(), self.world.pods[id].shape, step);
            }
            Step::Orphaned => {}
            _ => self.vacate(id),
        }
        self.unlink(id);
        if blocks_successor && self.world.jobs[job].phase.is_dispatched() {
            // It is a replacement only if its job had all its pods once in this attempt.
            let is_replacement = self.world.jobs[job].phase == Phase::Recovering;
            self.create_pod(job, set, index, if is_replacement { ticket as u32 | 1 << 31 } else { 0 });
            self.note_change(job);
        }
        if self.world.jobs[job].phase.is_dispatched() {
            if evicted {
                self.tell(job, News::Removed { set, index });
            }
            self.note_change(job);
        }
        self.check_gone(job);
    }

    /// Takes a pod that holds nothing off its job and its node.
    #[inline(always)]
    pub fn unlink(&mut self, id: PodId) {
        self.show(Event::Pod(id, PodEvent::Removed));
        if self.quotas.is_some() {
            self.discharge_pod(id);
        }
        let pod = &mut self.world.pods[id];
        let Pod { job, step, node, next, previous, .. } = *pod;
        pod.step = Step::Gone;
        pod.due = NEVER;
        match previous {
            NONE => self.world.jobs[job].first_pod = next,
            _ => self.world.pods[previous].next = next,
        }
        if next != NONE {
            self.world.pods[next].previous = previous;
        }
        self.world.pods.free(id);
        if step.has_node() {
            self.world.remove_tenant(node, id);
            if self.controllers.watch_nodes() && self.world.is_empty(node) {
                self.emit(Event::Node(node, NodeEvent::Emptied));
            }
        }
    }
}
