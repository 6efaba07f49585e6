//! What is done to a job as a whole: it is submitted, dispatched, resized, requeued and ended.

use super::arrivals::{NewJob, drawn_work, workload_key};
use super::kernel::Kernel;
use super::kubelet::Kubelet;
use super::run::Run;
use crate::api::{Adoption, Cause, Event, JobEvent, News, Submission};
use crate::base::slab::prefetch;
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, NONE, Origin, Past, Phase, PodId, SetChoice};
use crate::model::{Lingering, Scaling};

impl Run<'_, '_> {
    fn announce(&mut self, job: JobId) {
        self.kernel.show(Event::Job(job, JobEvent::Submitted));
        self.kernel.tell(job, News::Submitted);
    }

    #[inline(always)]
    pub(super) fn arrive(&mut self, new: NewJob) {
        let class = &self.kernel.model.classes[new.class as usize];
        let job = self.kernel.insert_job(new, 0, true);
        if self.kernel.world.jobs[job].watched || class.has_order_of_making {
            self.announce(job);
            return self.offer(job, None);
        }
        // No controller holds it up or has to hear of it, and all its pods are made at once.
        self.kernel.show(Event::Job(job, JobEvent::Submitted));
        self.kernel.open_attempt(job, None);
        for (set, spec) in (0..).zip(&class.sets) {
            for index in 0..spec.count {
                self.kernel.create_pod(job, set, index, 0);
            }
        }
    }

    /// Makes a job for a controller.
    pub(super) fn submit(&mut self, submission: Submission, past: Past, by: &'static str) {
        let Submission { name, class, work, age, measured, adoption } = submission;
        let model = self.kernel.model;
        let workload = model.classes[class as usize].workload;
        let key = workload_key(model, self.kernel.world.key, workload).named(&name);
        let work = work.or_else(|| drawn_work(&model.lives[workload], key)).unwrap_or(NEVER);
        let new = NewJob { origin: Origin::Controller, class, number: 0, key, work };
        let job = self.kernel.insert_job(new, age, measured);
        self.kernel.world.names[job] = name;
        for ((set, spec), names) in (0..).zip(&model.classes[class as usize].sets).zip(&past.routes) {
            if let Some(route) = spec.routes.iter().position(|route| route.names.iter().all(|own| names.contains(own)))
            {
                self.kernel.world.choose(job, set, SetChoice { count: spec.count, route: route as u32 });
            }
        }
        self.kernel.world.pasts[job] = past;
        self.announce(job);
        match adoption {
            Some(adoption) => self.adopt(job, &adoption, by),
            None => self.offer(job, None),
        }
    }

    /// Takes a job past all its gates, with the pods that it has running.
    fn adopt(&mut self, job: JobId, adoption: &Adoption, by: &'static str) {
        let Self { kernel, kubelet, .. } = self;
        kernel.world.jobs[job].level = kernel.controllers.gates(job, &kernel.world).len() as u8;
        kernel.open_attempt(job, Some(by));
        let nodes: rustc_hash::FxHashMap<_, _> =
            adoption.running.iter().map(|pod| ((pod.set, pod.index), pod.node)).collect();
        for (set, spec) in (0..).zip(&kernel.world.class(job).sets) {
            for index in 0..spec.count {
                let Some(&node) = nodes.get(&(set, index)) else {
                    kernel.create_pod(job, set, index, 0);
                    continue;
                };
                let (pod, shape) = (kernel.insert_pod(job, set, index, 0).0, spec.shapes[0].steady);
                let spot = kernel.world.nodes.spot(node, kernel.model.shape(shape));
                kernel.world.pods[pod].shape = shape;
                kernel.world.pods[pod].nominate(spot);
                kernel.hold(spot, shape);
                kernel.charge_quotas(shape, 1);
                kernel.bind(pod);
                kubelet.adopt(kernel, pod);
            }
        }
        kernel.tell(job, News::Adopted);
    }

    /// Offers a job to its next gate. Past the last, its pods are made.
    #[inline(never)]
    pub(super) fn offer(&mut self, job: JobId, by: Option<&'static str>) {
        let Kernel { controllers, world, .. } = &mut self.kernel;
        match controllers.gates(job, world).get(world.jobs[job].level as usize) {
            Some(&gate) => controllers.tell_one(gate, job, News::Offered, world),
            None => self.deploy(job, by),
        }
    }

    #[inline(always)]
    fn deploy(&mut self, job: JobId, by: Option<&'static str>) {
        self.kernel.world.jobs[job].leaving = false;
        if self.kernel.world.jobs[job].has_successes && self.kernel.world.life(job).recreates_objects {
            (0..self.kernel.world.class(job).sets.len() as u32).for_each(|set| self.forget_successes(job, set));
        }
        let class = self.kernel.world.class(job);
        for (set, spec) in (0..).zip(&class.sets).filter(|_| class.has_order_of_making) {
            if let Some(Scaling { first, .. }) = spec.management.scaling {
                self.kernel.world.choose(job, set, SetChoice { count: first, ..self.kernel.world.choice(job, set) });
            }
        }
        self.begin_attempt(job, by, 0..class.sets.len() as u32);
        self.kernel.tell(job, News::Deployed);
    }

    #[inline(always)]
    pub(super) fn begin_attempt(&mut self, job: JobId, by: Option<&'static str>, sets: impl Iterator<Item = u32>) {
        self.kernel.open_attempt(job, by);
        let has_old_pods = self.kernel.world.jobs[job].first_pod != NONE;
        for set in sets {
            let (class, count) = (self.kernel.world.class(job), self.kernel.world.choice(job, set).count);
            let at_once = || class.sets[set as usize].management.made_at_once(count);
            let indexes = 0..if class.has_order_of_making { at_once() } else { count };
            if has_old_pods {
                self.kernel.create_successors(job, set, indexes, 0);
            } else {
                for index in indexes {
                    self.kernel.create_pod(job, set, index, 0);
                }
            }
        }
    }

    /// Makes a pod in the place of a lost one, unless that has been done since or it is no longer wanted.
    pub(super) fn replace_pod(&mut self, job: JobId, set: u32, index: u32, number: u32) {
        let world = &self.kernel.world;
        if index < world.choice(job, set).count && !world.live_pods(job).any(|pod| (pod.set, pod.index) == (set, index))
        {
            self.kernel.create_successors(job, set, index..index + 1, number);
            self.kernel.note_change(job);
        }
    }

    /// A job that is running keeps its work, and goes on as soon as all the pods that it now wants are up.
    pub(super) fn resize(&mut self, job: JobId, set: u32, count: u32) {
        let kernel = &mut self.kernel;
        let (before, phase) = (kernel.world.choice(job, set), kernel.world.jobs[job].phase);
        if count == before.count {
            return;
        } else if phase == Phase::Running {
            kernel.stop_running(job, true);
            kernel.world.jobs[job].restores = false;
            kernel.set_phase(job, Phase::Recovering);
        }
        kernel.world.choose(job, set, SetChoice { count, ..before });
        if !phase.is_dispatched() {
            return;
        }
        // A pod that comes back under an index that was given up must not repeat that one's draws.
        let number = (kernel.world.pods_made as u32).max(1);
        if !kernel.world.class(job).sets[set as usize].management.one_by_one {
            kernel.create_successors(job, set, before.count..count, number);
        }
        self.each_pod(job, |kubelet, kernel, pod| {
            if kernel.world.pods[pod].set == set && kernel.world.pods[pod].index >= count {
                kubelet.delete(kernel, pod, true);
            }
        });
        if count > before.count && phase == Phase::Starting {
            self.kernel.set_phase(job, Phase::Scheduling);
        }
        self.kernel.check_bound(job);
        self.kernel.check_up(job);
        self.kernel.note_change(job);
    }

    /// Its work is done.
    #[inline(always)]
    pub(super) fn complete(&mut self, job: JobId) {
        let class = self.kernel.world.class(job);
        if class.has_waves && self.start_next_wave(job) {
            return;
        }
        self.kernel.stop_running(job, true);
        self.kernel.end(job, JobEvent::Completed);
        if class.has_lingering_pods {
            self.leave_lingering_pods(job, |lingers| lingers.completed);
        }
        self.each_pod(job, Kubelet::finish);
        self.kernel.await_gone(job);
    }

    /// The job has ended, and the pods that have a `delay` keep their nodes for that long.
    #[cold]
    fn leave_lingering_pods(&mut self, job: JobId, delay: fn(Lingering) -> Time) {
        let sets = &self.kernel.world.class(job).sets;
        self.each_pod(job, |kubelet, kernel, pod| {
            let delay = delay(sets[kernel.world.pods[pod].set as usize].management.lingers);
            if delay > 0 {
                kubelet.delete_after(kernel, pod, Some(delay));
            }
        });
    }

    /// Ends it as completed, whatever it was doing.
    pub(super) fn retire(&mut self, job: JobId) {
        if self.kernel.world.jobs[job].phase == Phase::Running {
            self.kernel.stop_running(job, true);
        }
        self.kernel.end(job, JobEvent::Completed);
        self.delete_pods(job);
    }

    /// Its pods stay until they are deleted.
    pub(super) fn fail(&mut self, job: JobId, by: &'static str, reason: &'static str) {
        self.kernel.interrupt(job);
        self.kernel.end(job, JobEvent::Failed { by, reason });
    }

    /// The job's own objects have failed.
    pub(super) fn break_job(&mut self, job: JobId, by: &'static str, reason: &'static str) {
        if self.kernel.controllers.handle_failure(job, &self.kernel.world) {
            self.kernel.interrupt(job);
            self.each_pod(job, |kubelet, kernel, pod| kubelet.delete(kernel, pod, true));
            self.kernel.tell(job, News::Broken);
        } else {
            self.fail(job, by, reason);
            self.leave_lingering_pods(job, |lingers| lingers.failed);
            self.delete_pods(job);
        }
    }

    /// Ends the attempt of a dispatched job, before the pods of the sets that are `affected` are deleted.
    pub(super) fn end_attempt(&mut self, job: JobId, by: &'static str, cause: Cause, affected: impl Fn(u32) -> bool) {
        let (world, state) = (&self.kernel.world, &self.kernel.world.jobs[job]);
        let is_placed = state.phase != Phase::Scheduling && state.bound == state.wanted;
        let is_doomed = |pod: PodId| {
            world.pods[pod].step.is_live() && affected(world.pods[pod].set) && self.kubelet.is_doomed(world, pod)
        };
        let needless = is_placed && matches!(cause.plain(), Cause::Timeout(_)) && !world.pod_ids(job).any(is_doomed);
        self.guard.note_requeue(job, world);
        self.kernel.interrupt(job);
        self.kernel.emit(Event::Job(job, JobEvent::Requeued { by, cause, needless }));
        self.kernel.set_phase(job, Phase::Requeued);
    }

    pub(super) fn recreate(&mut self, job: JobId, sets: &[u32], by: &'static str, cause: Cause) {
        self.end_attempt(job, by, cause, |set| sets.contains(&set));
        self.each_pod(job, |kubelet, kernel, pod| {
            if sets.contains(&kernel.world.pods[pod].set) {
                kubelet.delete(kernel, pod, true)
            }
        });
        self.begin_attempt(job, Some(by), sets.iter().copied());
    }

    /// Deletes all its pods. Its controllers hear when the last is gone.
    pub(super) fn delete_pods(&mut self, job: JobId) {
        self.each_pod(job, |kubelet, kernel, pod| kubelet.delete(kernel, pod, true));
        self.kernel.await_gone(job);
    }

    /// `act` may remove the pod that it is given.
    #[inline(always)]
    pub(super) fn each_pod(&mut self, job: JobId, mut act: impl FnMut(&mut Kubelet, &mut Kernel, PodId)) {
        let mut pod = self.kernel.world.jobs[job].first_pod;
        while pod != NONE {
            let next = self.kernel.world.pods[pod].next;
            if next != NONE {
                prefetch(&self.kernel.world.pods[next]);
            }
            act(&mut self.kubelet, &mut self.kernel, pod);
            pod = next;
        }
    }
}
