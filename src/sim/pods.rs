//! A pod's object: made, bound, counted, deleted, gone.

use super::run::{Kind, Run};
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, NONE, Phase, Pod, PodId, Spot, Step};
use crate::controller::{Loss, News};

impl Run<'_, '_> {
    /// `replacement` numbers a job's replacements from 1, and is 0 for the first pods of an attempt.
    #[inline(always)]
    pub fn create_pod(&mut self, job: JobId, set: u32, index: u32, replacement: u32) {
        let (now, template) = (self.world.now, &self.world.class(job).sets[set as usize]);
        let chosen = || self.flavors.get(job).and_then(|flavors| flavors.get(set as usize)).copied();
        let flavor = if template.shapes.len() > 1 { chosen().unwrap_or(0) } else { 0 };
        let state = &self.world.jobs[job];
        let key = state.key.with(u64::from(state.attempt) << 40 ^ u64::from(set) << 20 ^ u64::from(index));
        let pod = self.world.pods.insert(Pod {
            key: if replacement > 0 { key.named("replacement").with(replacement.into()) } else { key },
            due: NEVER,
            fault_due: NEVER,
            launched: now,
            ticket: self.pods_made,
            job,
            next: state.first_pod,
            previous: NONE,
            shape: template.shapes[flavor as usize].0,
            node: NONE,
            set,
            index,
            flavor,
            warm: state.warm,
            in_gang: replacement == 0 && template.clique.as_ref().is_some_and(|clique| index < clique.min_available),
            ..Pod::default()
        });
        self.pods_made += 1;
        match std::mem::replace(&mut self.world.jobs[job].first_pod, pod) {
            NONE => {}
            next => self.world.pods[next].previous = pod,
        }
        if let Some(boost) = &template.boost {
            self.begin_boost(pod, boost);
        }
        self.enqueue(pod, replacement > 0 && template.clique.is_some());
    }

    /// Makes a pod in the place of a lost one, unless that has been done since.
    pub fn replace_pod(&mut self, job: JobId, set: u32, index: u32, number: u32) {
        if !self.world.live_pods(job).any(|pod| (pod.set, pod.index) == (set, index)) {
            self.create_pod(job, set, index, number);
            self.note_change(job);
        }
    }

    /// Gives a pod the spot that is already held for it.
    #[inline(always)]
    pub fn bind(&mut self, id: PodId, spot: Spot) {
        let pod = &mut self.world.pods[id];
        (pod.node, pod.devices, pod.launched, pod.step) = (spot.node, spot.devices, self.world.now, Step::Pulling);
        let (job, boosted) = (pod.job, pod.boosted);
        self.note_tenant(spot.node, id);
        self.trace_pod("pod_scheduled", id, None);
        let (pods, state) = (self.world.class(job).pods, &mut self.world.jobs[job]);
        state.bound += 1;
        self.books.pod_bound(state);
        if state.bound == pods {
            self.all_bound(job);
        }
        self.note_change(job);
        if boosted {
            self.start_boost_clock(id);
        }
        if self.world.nodes.down.has(spot.node) { self.strand(id) } else { self.start_pod(id) }
    }

    #[inline]
    pub fn set_step(&mut self, id: PodId, step: Step, due: Time) {
        let pod = &mut self.world.pods[id];
        (pod.step, pod.due) = (step, due);
        let ticket = pod.ticket;
        self.plan(due, Kind::Step, ticket, id);
    }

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
        if std::mem::replace(&mut pod.ready, ready) != ready {
            let (job, count) = (pod.job, &mut self.world.jobs[pod.job].ready);
            *count = if ready { *count + 1 } else { *count - 1 };
            (pod.was_ready, pod.unready_since) = (true, self.world.now);
            self.note_change(job);
            if ready {
                self.became_ready(id);
            }
        }
    }

    /// Stops whatever the pod is doing on its node. The caller gives it its next step.
    #[inline]
    pub fn halt(&mut self, id: PodId) {
        let pod = &mut self.world.pods[id];
        pod.stop_timers();
        let (job, step, drawing) = (pod.job, pod.step, pod.drawing);
        if drawing {
            self.leave_bottleneck(id);
        }
        match step {
            Step::Pulling => self.forsake_pull(id),
            Step::Computing | Step::Probing | Step::Up if !self.cpus.is_empty() => self.stop_using_cpu(id),
            _ => {}
        }
        if step == Step::Up {
            self.world.jobs[job].up -= 1;
            self.interrupt(job);
        }
    }

    /// A pod that is already being deleted goes on as it was.
    #[inline]
    pub fn delete_pod(&mut self, id: PodId, gracefully: bool) {
        let &Pod { job, step, node, key, .. } = &self.world.pods[id];
        if !step.is_live() {
            return;
        }
        self.halt(id);
        self.set_running(id, false);
        self.set_ready(id, false);
        if step.is_bound() {
            self.world.jobs[job].bound -= 1;
            if self.world.jobs[job].phase == Phase::Starting {
                self.set_phase(job, Phase::Scheduling);
            }
            let teardown = if gracefully { self.world.life(job).teardown.draw(key.named("teardown")) } else { 0 };
            if self.world.nodes.down.has(node) {
                return self.make_ghost(id);
            } else if teardown > 0 {
                return self.set_step(id, Step::Terminating, self.after(teardown));
            }
        }
        self.remove_pod(id);
    }

    /// A pod of a job that has completed frees its node at once. Nothing reads that job's counts any more.
    #[inline(always)]
    pub fn finish_pod(&mut self, id: PodId) {
        if self.world.pods[id].step == Step::Up {
            self.world.pods[id].stop_timers();
            if !self.cpus.is_empty() {
                self.stop_using_cpu(id);
            }
            self.vacate(id);
            self.unlink(id);
        }
    }

    /// Deletes a pod that its job did not mean to lose.
    pub fn lose_pod(&mut self, id: PodId, how: Loss, reason: &'static str) {
        let &Pod { job, set, index, .. } = &self.world.pods[id];
        self.trace_pod("pod_lost", id, Some(reason));
        self.world.pods[id].evicted = how == Loss::Evicted;
        if self.world.jobs[job].phase.is_dispatched() {
            self.tell(job, News::Lost { set, index, how });
            self.note_change(job);
        }
        self.delete_pod(id, how == Loss::Evicted);
    }

    pub fn make_ghost(&mut self, id: PodId) {
        self.vacate(id);
        self.set_step(id, Step::Ghost, NEVER);
    }

    /// Books what a bound pod has held, and frees it.
    #[inline(always)]
    fn vacate(&mut self, id: PodId) {
        self.book_holding(id);
        let pod = &self.world.pods[id];
        self.release(Spot { node: pod.node, devices: pod.devices }, pod.shape);
        self.trace_pod("pod_gone", id, None);
    }

    #[inline(always)]
    pub fn book_holding(&mut self, id: PodId) {
        if self.world.pods[id].boosted {
            self.book_boost(id);
        }
        let pod = &self.world.pods[id];
        if pod.step.is_bound() {
            let span = self.model.measured(pod.launched, self.world.now);
            self.books.held(&self.world.jobs[pod.job], pod.node, &self.model.shape(pod.shape).request, span);
        }
    }

    /// The pod's object goes.
    #[inline]
    pub fn remove_pod(&mut self, id: PodId) {
        let &Pod { job, step, set, index, evicted, .. } = &self.world.pods[id];
        match step {
            Step::Unbound => self.dequeue(id),
            Step::Nominated => self.end_nomination(id),
            Step::Ghost => {}
            _ => self.vacate(id),
        }
        if self.world.pods[id].boosted {
            self.book_boost(id);
        }
        self.unlink(id);
        if evicted && self.world.jobs[job].phase.is_dispatched() {
            self.tell(job, News::Removed { set, index });
        }
        self.note_if_gone(job);
    }

    #[inline(always)]
    fn unlink(&mut self, id: PodId) {
        let pod = &mut self.world.pods[id];
        let Pod { job, step, node, next, previous, .. } = *pod;
        (pod.step, pod.due) = (Step::Gone, NEVER);
        *(if previous == NONE { &mut self.world.jobs[job].first_pod } else { &mut self.world.pods[previous].next }) =
            next;
        if next != NONE {
            self.world.pods[next].previous = previous;
        }
        self.world.pods.free(id);
        if step > Step::Nominated {
            self.forget_tenant(node, id);
        }
    }
}
