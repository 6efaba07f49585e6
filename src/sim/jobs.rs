//! A job's life: submitted, dispatched, ready, interrupted, requeued, ended.

use super::run::{Kind, Run, SPINNING_ATTEMPTS, SPINNING_PERIOD};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, JobId, NONE, Phase, PodId};
use crate::controller::{Cause, News};
use crate::model::Checkpoint;

impl Run<'_, '_> {
    #[inline(always)]
    pub fn submit(&mut self, workload: u32, class: u32, number: u64, key: Key, work: Time) {
        let (now, serial) = (self.world.now, self.jobs_made);
        let measured = self.model.window().contains(&now);
        let (submitted, since, due, first_pod) = (now, now, NEVER, NONE);
        let job = Job {
            key,
            serial,
            number,
            submitted,
            since,
            due,
            work,
            workload,
            class,
            first_pod,
            measured,
            ..Job::default()
        };
        self.jobs_made += 1;
        self.books.submitted(&job);
        let job = self.world.jobs.insert(job);
        self.open_story(job);
        self.enter_layers(job);
    }

    #[inline(always)]
    pub fn set_phase(&mut self, job: JobId, phase: Phase) {
        let job = &mut self.world.jobs[job];
        self.books.leave_phase(job, phase, self.world.now);
        (job.phase, job.since) = (phase, self.world.now);
    }

    /// Makes the pods of a job that every layer has let pass.
    #[inline(always)]
    pub fn deploy(&mut self, job: JobId, by: Option<&'static str>) {
        self.world.jobs[job].leaving = false;
        self.begin_attempt(job, by, 0..self.world.class(job).sets.len() as u32);
        self.tell(job, News::Deployed);
    }

    #[inline(always)]
    fn begin_attempt(&mut self, job: JobId, by: Option<&'static str>, sets: impl Iterator<Item = u32>) {
        self.world.jobs[job].attempt += 1;
        self.set_phase(job, Phase::Scheduling);
        self.trace_job("dispatched", job, by, None);
        let class = self.world.class(job);
        for set in sets {
            for index in 0..class.sets[set as usize].count {
                self.create_pod(job, set, index, 0);
            }
        }
    }

    #[inline(always)]
    pub fn all_bound(&mut self, id: JobId) {
        if self.world.jobs[id].phase == Phase::Scheduling {
            self.set_phase(id, Phase::Starting);
            self.note_bound(id);
        }
        let job = &mut self.world.jobs[id];
        if !std::mem::replace(&mut job.was_bound, true) {
            self.books.first_bound(job, self.world.now);
        }
    }

    /// All its pods are up, so it runs.
    #[inline(always)]
    pub fn all_up(&mut self, id: JobId) {
        self.set_phase(id, Phase::Running);
        self.trace_job("ready", id, None, None);
        let (checkpoint, now) = (self.world.life(id).checkpoint, self.world.now);
        let job = &mut self.world.jobs[id];
        let extra = checkpoint.map_or(0, |Checkpoint { every, cost, restore }| {
            (job.work.saturating_sub(1) / every).saturating_mul(cost).saturating_add(if job.restores {
                restore
            } else {
                0
            })
        });
        job.due = now.saturating_add(job.work).saturating_add(extra);
        let (due, serial) = (job.due, job.serial);
        if !std::mem::replace(&mut job.was_ready, true) {
            self.books.first_ready(job, now);
            self.note_ready(id);
        }
        self.plan(due, Kind::Completion, serial, id);
    }

    /// Ends a running job's present run. It keeps its checkpointed work, or with `keeps_all` all that it has done.
    #[inline(always)]
    pub fn stop_running(&mut self, id: JobId, keeps_all: bool) {
        let (checkpoint, now) = (self.world.life(id).checkpoint, self.world.now);
        let job = &mut self.world.jobs[id];
        let (mut from, mut until, mut share) = (job.since, now, 1.0);
        match checkpoint {
            _ if job.work == NEVER => {}
            Some(Checkpoint { every, cost, restore }) => {
                from = now.min(from + if job.restores { restore } else { 0 });
                let (saved, rest) = ((now - from) / (every + cost), (now - from) % (every + cost));
                let kept = job.work.min(saved * every + if keeps_all { rest.min(every) } else { 0 });
                until = if keeps_all { now } else { now - rest };
                share = kept as f64 / (until - from).max(1) as f64;
                job.work -= kept;
            }
            None => until = if keeps_all { now } else { from },
        }
        let measured = self.model.measured(from, until);
        job.kept += if share == 1.0 { measured } else { (measured as f64 * share) as Time };
        (job.due, job.restores) = (NEVER, true);
    }

    /// One of its pods is no longer up.
    pub fn interrupt(&mut self, job: JobId) {
        if self.world.jobs[job].phase == Phase::Running {
            self.stop_running(job, false);
            self.set_phase(job, Phase::Recovering);
        }
    }

    #[inline(always)]
    pub fn complete(&mut self, job: JobId) {
        self.stop_running(job, true);
        self.trace_job("completed", job, None, None);
        self.end(job, true);
        self.each_pod(job, Self::finish_pod);
        self.await_gone(job);
    }

    pub fn fail(&mut self, job: JobId, by: &'static str, reason: &'static str) {
        self.interrupt(job);
        self.trace_job("failed", job, Some(by), Some(reason));
        self.end(job, false);
    }

    #[inline(always)]
    fn end(&mut self, job: JobId, completed: bool) {
        self.close_story(job, if completed { "completed" } else { "failed" });
        self.set_phase(job, Phase::Ended);
        self.books.ended(&self.world.jobs[job], self.world.class(job), completed, self.world.now);
        self.tell(job, News::Ended);
    }

    /// Books a requeue of the pods of those sets that are `affected`, before they are deleted.
    pub fn note_requeue(&mut self, job: JobId, by: &'static str, cause: Cause, affected: impl Fn(u32) -> bool) {
        let (Cause::Timeout(reason) | Cause::Other(reason)) = cause;
        let state = &self.world.jobs[job];
        let placed = matches!(state.phase, Phase::Starting | Phase::Running | Phase::Recovering);
        let whole = placed && state.bound == self.world.class(job).pods && matches!(cause, Cause::Timeout(_));
        let mut pods = self.world.pod_ids(job).filter(|&pod| self.world.pods[pod].step.is_live());
        let healthy = whole && pods.all(|pod| !affected(self.world.pods[pod].set) || !self.is_doomed(pod));
        drop(pods);
        self.books.requeued(state, healthy);
        let spent = self.world.now - state.submitted;
        if state.attempt == SPINNING_ATTEMPTS && spent > 0 && spent < Time::from(SPINNING_ATTEMPTS) * SPINNING_PERIOD {
            self.spinning = Some(job);
        }
        if cause == Cause::PREEMPTED {
            (0..state.bound).for_each(|_| self.books.preempted(state));
        }
        self.interrupt(job);
        self.note_cut(job);
        self.trace_job("requeued", job, Some(by), Some(reason));
        self.set_phase(job, Phase::Requeued);
    }

    pub fn recreate(&mut self, job: JobId, sets: &[u32], by: &'static str, cause: Cause) {
        self.note_requeue(job, by, cause, |set| sets.contains(&set));
        self.each_pod(job, |run, pod| {
            if sets.contains(&run.world.pods[pod].set) {
                run.delete_pod(pod, true)
            }
        });
        self.begin_attempt(job, Some(by), sets.iter().copied());
    }

    /// Deletes all its pods. Its controllers hear when the last is gone.
    pub fn delete_pods(&mut self, job: JobId) {
        self.each_pod(job, |run, pod| run.delete_pod(pod, true));
        self.await_gone(job);
    }

    /// `act` may remove the pod that it is given.
    #[inline(always)]
    pub fn each_pod(&mut self, job: JobId, mut act: impl FnMut(&mut Self, PodId)) {
        let mut pod = self.world.jobs[job].first_pod;
        while pod != NONE {
            let next = self.world.pods[pod].next;
            act(self, pod);
            pod = next;
        }
    }

    #[inline(always)]
    fn await_gone(&mut self, job: JobId) {
        self.world.jobs[job].leaving = true;
        self.note_if_gone(job);
    }

    #[inline(always)]
    pub fn note_if_gone(&mut self, job: JobId) {
        let state = &mut self.world.jobs[job];
        if state.leaving && state.first_pod == NONE {
            state.leaving = false;
            self.leave_layers(job);
        }
    }
}
