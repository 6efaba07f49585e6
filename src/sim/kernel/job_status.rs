//! A job's phase and its progress, as they follow from its pods.

use super::Kernel;
use crate::api::{Event, JobEvent, Loss, News};
use crate::base::seldom;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, JobId, NONE, Phase, Pod, PodId};
use crate::model::Checkpoint;
use crate::sim::agenda::Due;
use crate::sim::arrivals::NewJob;
use crate::sim::ledger::{Ledger, Sum};

#[inline(always)]
fn enter(job: &mut Job, phase: Phase, ledger: &mut Ledger, now: Time) {
    ledger.leave_phase(job, phase, now);
    job.phase = phase;
    job.since = now;
}

/// If all the pods that a job wants have nodes, moves it on. Gives true if that has ended its scheduling.
#[inline(always)]
fn settle_binding(job: &mut Job, ledger: &mut Ledger, now: Time) -> bool {
    if job.bound != job.wanted {
        return false;
    }
    if !job.grows && !std::mem::replace(&mut job.was_bound, true) && job.measured {
        ledger.wait.add(now - job.submitted);
    }
    let was_scheduling = job.phase == Phase::Scheduling;
    if was_scheduling {
        enter(job, Phase::Starting, ledger, now);
    }
    was_scheduling
}

impl Kernel<'_, '_> {
    /// Makes a job that nobody has been told of. It has been there for `age`, and counts only if it is `measured`.
    #[inline(always)]
    pub fn insert_job(&mut self, new: NewJob, age: Time, measured: bool) -> JobId {
        let (now, serial) = (self.world.now, self.world.jobs_made);
        self.world.jobs_made += 1;
        let (id, job) = self.world.jobs.insert_like(&self.newborn[new.class as usize]);
        (job.key, job.serial, job.number, job.work, job.origin) = (new.key, serial, new.number, new.work, new.origin);
        (job.submitted, job.since) = (now.saturating_sub(age), now);
        job.measured = measured && self.books.is_measured(now);
        self.books.submitted(job);
        id
    }

    #[inline(always)]
    pub fn set_phase(&mut self, job: JobId, phase: Phase) {
        let job = &mut self.world.jobs[job];
        enter(job, phase, self.books.of(job), self.world.now);
    }

    #[inline(always)]
    pub fn open_attempt(&mut self, id: JobId, by: Option<&'static str>) {
        let job = &mut self.world.jobs[id];
        job.attempt += 1;
        enter(job, Phase::Scheduling, self.books.of(job), self.world.now);
        self.show(Event::Job(id, JobEvent::Dispatched { by }));
    }

    /// One more of its pods has a node.
    #[inline(always)]
    pub(super) fn count_binding(&mut self, id: JobId) {
        let job = &mut self.world.jobs[id];
        let (ledger, is_watched) = (self.books.of(job), job.watched);
        ledger.count(job, Sum::PodsScheduled);
        job.bound += 1;
        if settle_binding(job, ledger, self.world.now) {
            self.show(Event::Job(id, JobEvent::Bound));
        }
        if is_watched {
            self.note_change(id);
        }
    }

    /// Moves the job on if all the pods that it wants have nodes.
    pub fn check_bound(&mut self, id: JobId) {
        let job = &mut self.world.jobs[id];
        if settle_binding(job, self.books.of(job), self.world.now) {
            self.show(Event::Job(id, JobEvent::Bound));
        }
    }

    /// Lets the job run if all the pods that it wants are up.
    #[inline(always)]
    pub fn check_up(&mut self, id: JobId) {
        let (job, now) = (&mut self.world.jobs[id], self.world.now);
        if job.up != job.wanted || !job.phase.is_dispatched() {
            return;
        }
        let is_first = !job.grows && !std::mem::replace(&mut job.was_ready, true);
        if is_first {
            self.books.note_ready(job);
        }
        let ledger = self.books.of(job);
        enter(job, Phase::Running, ledger, now);
        if is_first && job.measured {
            ledger.time_to_ready.add(now - job.submitted);
        }
        job.due = if job.grows { NEVER } else { now.saturating_add(job.work) };
        if let Some(Checkpoint { every, cost, restore }) = self.model.lives[job.workload as usize].checkpoint {
            let saving = (job.work.saturating_sub(1) / every).saturating_mul(cost);
            job.due = job.due.saturating_add(saving).saturating_add(if job.restores { restore } else { 0 });
        }
        self.agenda.plan(job.due, Due::Completion, job.serial, id);
        self.show(Event::Job(id, JobEvent::Ready));
    }

    /// Ends a running job's present run. It keeps its checkpointed work, or with `keeps_all` all that it has done.
    #[inline(always)]
    pub fn stop_running(&mut self, id: JobId, keeps_all: bool) {
        let (job, now) = (&mut self.world.jobs[id], self.world.now);
        let checkpoint = &self.model.lives[job.workload as usize].checkpoint;
        if checkpoint.is_some() || job.customized || job.work == NEVER {
            return self.stop_in_proportion(id, *checkpoint, keeps_all);
        }
        if keeps_all {
            job.work = job.work.saturating_sub(now - job.since);
            job.kept += self.books.measured(job.since, now);
        }
        job.due = NEVER;
        job.restores = true;
    }

    /// [`Self::stop_running`], where only a part of the time went into work, or the job has another size than its class.
    #[inline(never)]
    fn stop_in_proportion(&mut self, id: JobId, checkpoint: Option<Checkpoint>, keeps_all: bool) {
        // The share of the time from `from` to `until` that went into work that is kept, times the job's relative size.
        let mut share = if self.world.jobs[id].customized { self.relative_size(id) } else { 1.0 };
        let (job, now) = (&mut self.world.jobs[id], self.world.now);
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
        let measured = self.books.measured(from, until);
        job.kept += if share == 1.0 { measured } else { (measured as f64 * share) as Time };
        job.due = NEVER;
        job.restores = true;
    }

    /// The GPUs that a job wants now, as a multiple of its class's.
    fn relative_size(&self, job: JobId) -> f64 {
        let class = self.world.class(job);
        if class.gpus == 0.0 {
            return 1.0;
        }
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
    pub fn end(&mut self, id: JobId, event: JobEvent) {
        self.show(Event::Job(id, event));
        let (gpus, now) = (self.books.joint_gpus(id, &self.world), self.world.now);
        let job = &mut self.world.jobs[id];
        self.books.note_end(job);
        let ledger = self.books.of(job);
        ledger.ended(job, gpus, matches!(event, JobEvent::Completed), now);
        enter(job, Phase::Ended, ledger, now);
        if job.watched {
            self.controllers.tell_all(id, News::Ended, &self.world);
        }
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
    pub fn await_gone(&mut self, id: JobId) {
        let job = &mut self.world.jobs[id];
        job.leaving = job.first_pod != NONE;
        match job.phase {
            _ if job.leaving => {}
            phase if job.watched => {
                self.controllers.tell_all(id, News::Gone, &self.world);
                if phase == Phase::Ended {
                    self.ended.push(id);
                }
            }
            Phase::Ended => self.world.jobs.free(id),
            _ => seldom(()),
        }
    }

    #[inline(always)]
    pub fn check_gone(&mut self, job: JobId) {
        if self.world.jobs[job].leaving {
            self.await_gone(job);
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
