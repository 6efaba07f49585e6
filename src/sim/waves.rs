//! Pods that succeed before their job is over: a Job's waves, and the steps that others wait for. Also restarts, which
//! can undo them.
//!
//! A pod of an earlier wave stays in its job's counts of running and Ready pods, as every controller that looks at those
//! counts adds the pods that have succeeded.

use super::arrivals::drawn_work;
use super::run::Run;
use crate::api::{Cause, PodRange};
use crate::cluster::{JobId, Phase, SetChoice, Step};
use crate::model::Arrivals;

/// Keeps the draws of a later wave's pods apart from those of replacements.
const LATER_WAVE: u32 = 1 << 31;

impl Run<'_, '_> {
    /// A wave's work is done. Gives false if it was the last. A history's run times are those of whole jobs.
    #[cold]
    pub(super) fn start_next_wave(&mut self, job: JobId) -> bool {
        let world = &self.kernel.world;
        let has_more = |&set: &u32| {
            let completions = world.class(job).sets[set as usize].management.completions;
            completions.is_some_and(|all| world.succeeded(job, set) + world.choice(job, set).count < all)
        };
        let waving = |&set: &u32| world.class(job).sets[set as usize].management.completions.is_some();
        let sets: Vec<u32> = (0..world.class(job).sets.len() as u32).filter(waving).collect();
        let Some(first) = sets.iter().copied().find(has_more) else { return false };
        let key = world.jobs[job].key.named("wave").with(world.succeeded(job, first).into());
        let work = drawn_work(world.life(job), key);
        let Some(work) = work.filter(|_| !matches!(world.life(job).arrivals, Arrivals::Replay(_))) else {
            return false;
        };
        self.kernel.stop_running(job, true);
        self.kernel.world.jobs[job].work = work;
        self.kernel.world.jobs[job].restores = false;
        self.kernel.set_phase(job, Phase::Scheduling);
        sets.into_iter().for_each(|set| self.succeed(job, set));
        self.kernel.note_change(job);
        true
    }

    /// The pods of a set that others wait for have succeeded.
    pub(super) fn finish_step(&mut self, job: JobId, set: u32) {
        self.succeed(job, set);
        self.kernel.note_change(job);
    }

    /// A set's pods that are up succeed, and give way to those of its next wave, if it has one.
    fn succeed(&mut self, job: JobId, set: u32) {
        let management = &self.kernel.world.class(job).sets[set as usize].management;
        let mut succeeded = self.kernel.world.succeeded(job, set);
        self.each_pod(job, |kubelet, kernel, pod| {
            if kernel.world.pods[pod].set == set && kernel.world.pods[pod].step == Step::Up {
                if management.runs_first.is_some() {
                    kernel.set_running(pod, false);
                    kernel.set_ready(pod, false);
                }
                kernel.world.jobs[job].bound -= 1;
                kernel.world.jobs[job].up -= 1;
                kubelet.finish(kernel, pod);
                succeeded += 1;
            }
        });
        let before = self.kernel.world.choice(job, set);
        let count = before.count.min(management.completions.unwrap_or(0).saturating_sub(succeeded));
        self.kernel.world.set_succeeded(job, set, succeeded);
        self.kernel.world.choose(job, set, SetChoice { count, ..before });
        (0..count).for_each(|index| self.kernel.create_pod(job, set, index, LATER_WAVE | succeeded));
    }

    /// The set starts from its first wave again.
    #[cold]
    pub(super) fn forget_successes(&mut self, job: JobId, set: u32) {
        let world = &mut self.kernel.world;
        let (succeeded, spec) = (world.succeeded(job, set), &world.class(job).sets[set as usize]);
        if succeeded == 0 {
            return;
        }
        if spec.management.runs_first.is_none() {
            world.jobs[job].running -= succeeded;
            world.jobs[job].ready -= succeeded;
        }
        world.set_succeeded(job, set, 0);
        world.choose(job, set, SetChoice { count: spec.count, ..world.choice(job, set) });
    }

    /// Begins a new attempt without these pods. Their owner makes them anew.
    pub(super) fn restart(&mut self, job: JobId, ranges: &[PodRange], by: &'static str, cause: Cause) {
        self.end_attempt(job, by, cause, |set| ranges.iter().any(|range| range.set == set));
        self.each_pod(job, |kubelet, kernel, pod| {
            let pod_state = &kernel.world.pods[pod];
            if ranges.iter().any(|range| range.holds(pod_state.set, pod_state.index)) {
                kubelet.delete(kernel, pod, true);
            }
        });
        let sets = &self.kernel.world.class(job).sets;
        for range in ranges.iter().filter(|range| range.indexes.len() >= sets[range.set as usize].count as usize) {
            self.forget_successes(job, range.set);
        }
        self.begin_attempt(job, Some(by), std::iter::empty());
        self.kernel.note_change(job);
    }
}
