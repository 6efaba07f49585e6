//! A job's phase and its progress, as they follow from its pods.

use super::Kernel;
use crate::api::{Event, JobEvent, Loss, News};
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, NONE, Phase, Pod, PodId};
use crate::model::Checkpoint;
use crate::sim::agenda::Due;

impl Kernel<'_, '_> {
    #[inline(always)]
    pub fn set_phase(&mut self, job: JobId, phase: Phase) {
        self.emit(Event::Job(job, JobEvent::Entering(phase)));
        let job = &mut self.world.jobs[job];
        job.phase = phase;
        job.since = self.world.now;
    }

    /// Moves the job on if all the pods that it wants have nodes.
    #[inline(always)]
    pub fn check_bound(&mut self, job: JobId) {
        let state = &self.world.jobs[job];
        if state.bound == state.wanted {
            if state.phase == Phase::Scheduling {
                self.set_phase(job, Phase::Starting);
            }
            self.emit(Event::Job(job, JobEvent::Bound));
            self.world.jobs[job].was_bound = true;
        }
    }

    /// Lets the job run if all the pods that it wants are up.
    #[inline(always)]
    pub fn check_up(&mut self, id: JobId) {
        let job = &self.world.jobs[id];
        if job.up != job.wanted || !job.phase.is_dispatched() {
            return;
        }
        self.set_phase(id, Phase::Running);
        self.emit(Event::Job(id, JobEvent::Ready));
        let checkpoint = self.world.life(id).checkpoint;
        let job = &mut self.world.jobs[id];
        let overhead = checkpoint.map_or(0, |Checkpoint { every, cost, restore }| {
            let saving = (job.work.saturating_sub(1) / every).saturating_mul(cost);
            saving.saturating_add(if job.restores { restore } else { 0 })
        });
        job.due = self.world.now.saturating_add(job.work).saturating_add(overhead);
        job.was_ready = true;
        self.agenda.plan(job.due, Due::Completion, job.serial, id);
    }

    /// Ends a running job's present run. It keeps its checkpointed work, or with `keeps_all` all that it has done.
    #[inline(always)]
    pub fn stop_running(&mut self, id: JobId, keeps_all: bool) {
        let (checkpoint, now) = (self.world.life(id).checkpoint, self.world.now);
        // The share of the time from `from` to `until` that went into work that is kept, times the job's relative size.
        let mut share = if self.world.jobs[id].customized { self.relative_size(id) } else { 1.0 };
        let job = &mut self.world.jobs[id];
        let (mut from, mut until) = (job.since, now);
        match checkpoint {
            _ if job.work == NEVER => {}
            Some(Checkpoint { every, cost, restore }) => {
                from = now.min(from + if job.restores { restore } else { 0 });
                let (saved, rest) = ((now - from) / (every + cost), (now - from) % (every + cost));
                let kept = job.work.min(saved * every + if keeps_all { rest.min(every) } else { 0 });
                until = if keeps_all { now } else { now - rest };
                share *= kept as f64 / (until - from).max(1) as f64;
                job.work -= kept;
            }
            None if keeps_all => job.work = job.work.saturating_sub(now - from),
            None => until = from,
        }
        let measured = self.model.measured(from, until);
        job.kept += if share == 1.0 { measured } else { (measured as f64 * share) as Time };
        job.due = NEVER;
        job.restores = true;
    }

    /// The GPUs that a job wants now, as a multiple of its class's.
    #[cold]
    fn relative_size(&self, job: JobId) -> f64 {
        let class = self.world.class(job);
        let gpus = |count: &dyn Fn(u32) -> u32| -> f64 {
            (0..)
                .zip(&class.sets)
                .map(|(index, set)| self.model.shape(set.shapes[0].steady).gpus() * f64::from(count(index)))
                .sum()
        };
        let whole = gpus(&|set| class.sets[set as usize].count);
        if whole > 0.0 { gpus(&|set| self.world.choice(job, set).count) / whole } else { 1.0 }
    }

    /// One of its pods is no longer up.
    pub fn interrupt(&mut self, job: JobId) {
        if self.world.jobs[job].phase == Phase::Running {
            self.stop_running(job, false);
            self.set_phase(job, Phase::Recovering);
        }
    }

    /// `event` says how it ended.
    #[inline(always)]
    pub fn end(&mut self, job: JobId, event: JobEvent) {
        self.emit(Event::Job(job, event));
        self.set_phase(job, Phase::Ended);
        self.tell(job, News::Ended);
    }

    /// Tells the controllers of a dispatched job what has become of one of its pods.
    pub fn tell_loss(&mut self, pod: PodId, how: Loss) {
        let &Pod { job, set, index, .. } = &self.world.pods[pod];
        if self.world.jobs[job].phase.is_dispatched() {
            if !self.world.jobs[job].has_lost_pods {
                self.controllers.enlist(job, &mut self.world);
            }
            self.tell(job, News::Lost { set, index, how });
        }
    }

    /// Its controllers hear of it once, when the instant settles.
    #[inline(always)]
    pub fn note_change(&mut self, job: JobId) {
        let state = &mut self.world.jobs[job];
        if state.watched && !std::mem::replace(&mut state.changed, true) {
            self.changed.push(job);
            self.controllers.set_settled(false);
        }
    }

    /// A job whose controllers have yet to hear of a change, if there is one.
    #[inline]
    pub fn pop_changed(&mut self) -> Option<JobId> {
        self.changed.pop()
    }

    /// Its pods are being deleted, and its controllers hear when the last is gone.
    #[inline(always)]
    pub fn await_gone(&mut self, job: JobId) {
        self.world.jobs[job].leaving = true;
        self.check_gone(job);
    }

    #[inline(always)]
    pub fn check_gone(&mut self, job: JobId) {
        let state = &mut self.world.jobs[job];
        if !state.leaving || state.first_pod != NONE {
            return;
        }
        state.leaving = false;
        self.tell(job, News::Gone);
        match self.world.jobs[job].phase {
            Phase::Ended if self.world.jobs[job].watched => self.ended.push(job),
            Phase::Ended => self.world.jobs.free(job),
            _ => {}
        }
    }

    /// Frees the ids of the jobs that have ended. No order may be waiting.
    #[inline]
    pub fn free_ended(&mut self) {
        while let Some(job) = self.ended.pop() {
            self.controllers.forget(job, &self.world);
            self.world.jobs.free(job);
        }
    }
}
