//! A bound pod's start, stage by stage, and its probes, crashes and restarts.

use super::run::{Kind, Run};
use crate::base::random::Key;
use crate::base::time::{self, MILLISECOND, MINUTE, NEVER, SECOND, Time, doubled, next_tick};
use crate::cluster::{JobId, Pod, PodId, Step};
use crate::controller::{Loss, News};
use crate::model::{Condition, Model, Per, PodSet, Probe, Probes, Restart, Stage};

/// The first and the longest wait of CrashLoopBackOff and of ImagePullBackOff.
pub const BACKOFF: (Time, Time) = (10 * SECOND, 5 * MINUTE);
const MOUNT_BACKOFF: (Time, Time) = (500 * MILLISECOND, 122 * SECOND);
/// A container that has run this long starts its backoff afresh.
const HEALTHY_RUN: Time = 10 * MINUTE;
pub const KILLED: i64 = 137;

/// Whether a workload's pods have no stage, probe, crash, boost or order of starting.
pub fn starts_at_once(model: &Model, workload: usize) -> bool {
    let (life, mut sets) =
        (&model.lives[workload], model.classes[model.classes_of(workload)].iter().flat_map(|class| &class.sets));
    let is_plain = |set: &PodSet| {
        set.boost.is_none() && set.clique.is_none() && [Probes::IDEAL, Probes::default()].contains(&set.spec.probes())
    };
    life.stages().next().is_none() && life.crashes.is_none() && sets.all(is_plain)
}

/// One try at a stage.
pub struct Try<'s> {
    pub stage: &'s Stage,
    pub key: Key,
}

impl Try<'_> {
    #[inline]
    pub fn hangs(&self) -> bool {
        self.stage.hang > 0.0 && self.key.named("hang").unit() < self.stage.hang
    }

    #[inline]
    pub fn fails(&self) -> bool {
        self.stage.fail > 0.0 && self.key.named("fail").unit() < self.stage.fail
    }

    #[inline]
    pub fn time(&self) -> Time {
        if self.hangs() { NEVER } else { self.stage.time.draw(self.key) }
    }

    /// In core-seconds.
    pub fn cpu_work(&self) -> f64 {
        self.stage.cpu_time.as_ref().map_or(0.0, |work| time::seconds(work.draw(self.key.named("cpu"))))
    }
}

impl<'s> Run<'s, '_> {
    /// The pod's present or next try at the stage of a step, if its workload has that stage.
    #[inline(always)]
    pub fn try_at(&self, id: PodId, step: Step) -> Option<Try<'s>> {
        let pod = &self.world.pods[id];
        let (job, life) = (&self.world.jobs[pod.job], self.world.life(pod.job));
        let stage = match step {
            Step::Pulling => &life.pull,
            Step::Mounting => &life.mount,
            Step::Initializing => &life.init,
            _ if pod.warm && life.warm_boot.is_some() => &life.warm_boot,
            _ => &life.boot,
        };
        let stage = stage.as_ref()?;
        let key = match stage.per {
            Per::Pod => pod.key.with(u64::from(pod.restarts) << 16 | u64::from(pod.failures) << 8 | step as u64),
            Per::Attempt => job.key.named("attempt").with(u64::from(job.attempt) << 8 | step as u64),
            Per::Job => job.key.named("job").with(step as u64),
        };
        Some(Try { stage, key })
    }

    #[inline(always)]
    pub fn start_pod(&mut self, id: PodId) {
        let pod = &mut self.world.pods[id];
        let (job_id, job) = (pod.job, &mut self.world.jobs[pod.job]);
        if !self.starts_at_once[job.workload as usize] {
            return if self.model.lives[job.workload as usize].pull.is_some() { self.pull(id) } else { self.mount(id) };
        }
        (pod.step, pod.running, pod.ready, pod.was_ready) = (Step::Up, true, true, true);
        (job.running, job.ready) = (job.running + 1, job.ready + 1);
        if !self.cpus.is_empty() {
            self.use_cpu_steadily(id);
        }
        self.count_up(job_id);
        self.check_memory(id);
    }

    /// Begins a stage. Gives true if it is over already, and without an error.
    #[inline]
    fn begin(&mut self, pod: PodId, step: Step) -> bool {
        self.world.pods[pod].failing = false;
        let Some(attempt) = self.try_at(pod, step) else { return true };
        let (time, fails) = (attempt.time(), attempt.fails());
        self.world.pods[pod].failing = fails;
        match attempt.stage.uses {
            Some(bottleneck) if time != NEVER => self.draw_on(bottleneck, pod, step, time),
            _ if time == 0 && !fails => return true,
            _ => self.set_step(pod, step, self.after(time)),
        }
        false
    }

    #[inline]
    pub fn mount(&mut self, pod: PodId) {
        if self.begin(pod, Step::Mounting) {
            self.mounted(pod);
        }
    }

    #[inline]
    fn mounted(&mut self, pod: PodId) {
        self.world.pods[pod].failures = 0;
        self.initialize(pod);
    }

    #[inline]
    fn initialize(&mut self, pod: PodId) {
        if self.begin(pod, Step::Initializing) {
            self.initialized(pod);
        }
    }

    #[inline]
    fn initialized(&mut self, pod: PodId) {
        if self.must_wait(pod) {
            return self.set_step(pod, Step::Held, NEVER);
        }
        self.world.pods[pod].failures = 0;
        self.end_boost_at(pod, Condition::Initialized);
        self.set_running(pod, true);
        self.trace_pod("pod_running", pod, None);
        self.start_container(pod);
    }

    /// Whether a clique that it starts after has too few Ready pods.
    #[inline]
    fn must_wait(&self, pod: PodId) -> bool {
        let job = self.world.pods[pod].job;
        let is_short = |&set: &usize| {
            let needed = self.world.class(job).sets[set].clique.as_ref().map_or(0, |clique| clique.min_available);
            self.world.live_pods(job).filter(|pod| pod.set as usize == set && pod.ready).count() < needed as usize
        };
        self.world.set_of(pod).clique.as_ref().is_some_and(|clique| clique.starts_after.iter().any(is_short))
    }

    #[inline]
    fn start_container(&mut self, id: PodId) {
        let pod = &mut self.world.pods[id];
        (pod.started, pod.step) = (self.world.now, Step::Booting);
        let probes = &self.model.shape(pod.shape).probes;
        if probes.killer().is_some() || self.world.life(self.world.pods[id].job).crashes.is_some() {
            self.plan_fault(id);
        }
        if self.begin(id, Step::Booting) {
            self.compute(id);
        }
        if !probes.gate_ready() && matches!(self.world.pods[id].step, Step::Booting | Step::Computing) {
            self.set_ready(id, true);
        }
        self.check_memory(id);
    }

    /// The first tick of one of its probes at or after `time`.
    fn tick(&self, pod: &Pod, probe: &Probe, name: &str, time: Time) -> Time {
        let phase = pod.key.named(name).with(pod.restarts.into()).below(probe.period.max(1));
        next_tick(pod.started + probe.delay + phase, probe.period, time)
    }

    /// When a probe gives up on the container's boot.
    fn kill_time(&self, pod: &Pod) -> Time {
        let killer = self.model.shape(pod.shape).probes.killer().filter(|_| pod.step < Step::Probing);
        killer.map_or(NEVER, |probe| {
            self.tick(pod, probe, "startup", 0)
                .saturating_add(probe.period.saturating_mul(u64::from(probe.failures) - 1))
        })
    }

    fn plan_fault(&mut self, id: PodId) {
        let pod = &self.world.pods[id];
        let key = pod.key.named("crash").with(pod.restarts.into());
        let crash = self.world.life(pod.job).crashes.as_ref().map_or(NEVER, |every| every.draw(key));
        let (due, ticket) = (pod.started.saturating_add(crash).min(self.kill_time(pod)), pod.ticket);
        if std::mem::replace(&mut self.world.pods[id].fault_due, due) != due {
            self.plan(due, Kind::Fault, ticket, id);
        }
    }

    #[inline]
    fn compute(&mut self, pod: PodId) {
        match self.try_at(pod, Step::Booting).map(|attempt| (attempt.cpu_work(), attempt.stage.parallelism)) {
            Some((work, parallelism)) if work > 0.0 => self.start_computing(pod, work, parallelism),
            _ => self.booted(pod),
        }
    }

    #[inline]
    fn booted(&mut self, id: PodId) {
        if self.world.pods[id].failing {
            return self.exit(id, self.world.life(self.world.pods[id].job).exit_code, "boot failed");
        }
        if !self.cpus.is_empty() {
            self.use_cpu_steadily(id);
        }
        self.world.pods[id].step = Step::Probing;
        let (pod, mut noticed) = (&self.world.pods[id], self.world.now);
        let probes = &self.model.shape(pod.shape).probes;
        if let Some(startup) = &probes.startup {
            noticed = self.tick(pod, startup, "startup", noticed);
        }
        if let Some(readiness) = probes.readiness.as_ref().filter(|probe| probe.period > 0) {
            let more = readiness.period.saturating_mul(u64::from(readiness.successes) - 1);
            noticed = self.tick(pod, readiness, "readiness", noticed).saturating_add(more);
        }
        if probes.killer().is_some() {
            self.plan_fault(id);
        }
        if noticed == self.world.now { self.up(id) } else { self.set_step(id, Step::Probing, noticed) }
    }

    #[inline]
    fn up(&mut self, id: PodId) {
        let pod = &mut self.world.pods[id];
        (pod.step, pod.too_slow) = (Step::Up, false);
        let job = pod.job;
        self.set_ready(id, true);
        self.note_change(job);
        self.count_up(job);
    }

    #[inline(always)]
    fn count_up(&mut self, job: JobId) {
        self.world.jobs[job].up += 1;
        if self.world.jobs[job].up == self.world.class(job).pods && self.world.jobs[job].phase.is_dispatched() {
            self.all_up(job);
        }
    }

    /// Its Ready condition has turned true.
    #[inline]
    pub fn became_ready(&mut self, pod: PodId) {
        self.trace_pod("pod_ready", pod, None);
        self.end_boost_at(pod, Condition::Ready);
        if self.world.set_of(pod).clique.is_some() {
            let siblings = self.world.pod_ids(self.world.pods[pod].job);
            let held: Vec<_> = siblings.filter(|&other| self.world.pods[other].step == Step::Held).collect();
            held.into_iter().for_each(|other| self.set_step(other, Step::Held, self.world.now));
        }
    }

    /// The time of the pod's step is up.
    #[inline]
    pub fn end_step(&mut self, id: PodId) {
        self.world.pods[id].due = NEVER;
        if self.world.pods[id].drawing && !self.end_message(id) {
            return;
        }
        let &Pod { step, failing, job, .. } = &self.world.pods[id];
        match step {
            Step::PullBackoff => self.pull(id),
            Step::Mounting if failing => self.back_off(id, Step::MountBackoff, MOUNT_BACKOFF, "volume mount failed"),
            Step::Mounting => self.mounted(id),
            Step::MountBackoff => self.mount(id),
            Step::Initializing if failing => self.exit(id, 0, "init failed"),
            Step::Initializing | Step::Held => self.initialized(id),
            Step::Booting => self.compute(id),
            Step::Computing => self.booted(id),
            Step::Probing => self.up(id),
            Step::InitBackoff | Step::CrashBackoff => {
                self.world.pods[id].restarts += 1;
                self.books.restarted(&self.world.jobs[job]);
                self.trace_pod("pod_restarted", id, None);
                self.note_change(job);
                if step == Step::InitBackoff { self.initialize(id) } else { self.start_container(id) }
            }
            Step::Stranded => self.lose_pod(id, Loss::Evicted, "evicted from a lost node"),
            Step::Terminating => self.remove_pod(id),
            Step::Unbound | Step::Nominated | Step::Pulling | Step::Up | Step::Ghost | Step::Gone => {}
        }
    }

    /// Waits to try a stage again, twice as long after each failure.
    pub fn back_off(&mut self, id: PodId, step: Step, (first, most): (Time, Time), reason: &'static str) {
        self.trace_pod("pod_backoff", id, Some(reason));
        let pod = &mut self.world.pods[id];
        let (wait, job) = (doubled(first, pod.failures.into(), most), pod.job);
        (pod.failures, pod.failing) = (pod.failures.checked_add(1).unwrap_or(16), false);
        self.set_step(id, step, self.after(wait));
        self.note_change(job);
    }

    pub fn fault(&mut self, id: PodId) {
        let pod = &self.world.pods[id];
        if self.kill_time(pod) == self.world.now {
            self.world.pods[id].too_slow = true;
            self.exit(id, KILLED, "killed by a probe while it booted");
        } else {
            self.exit(id, self.world.life(pod.job).exit_code, "crashed");
        }
    }

    /// A container exits with an error.
    pub fn exit(&mut self, id: PodId, code: i64, reason: &'static str) {
        let &Pod { job, set, index, shape, running, started, .. } = &self.world.pods[id];
        if self.model.shape(shape).spec.restart == Restart::Never {
            return self.lose_pod(id, Loss::Failed(code), reason);
        }
        self.halt(id);
        self.set_ready(id, false);
        self.trace_pod("pod_backoff", id, Some(reason));
        let pod = &mut self.world.pods[id];
        let failures = if running && self.world.now - started > HEALTHY_RUN { 0 } else { pod.failures };
        let wait = failures.checked_sub(1).map_or(0, |doublings| doubled(BACKOFF.0, doublings.into(), BACKOFF.1));
        (pod.failures, pod.failing) = (failures.saturating_add(1), false);
        self.set_step(id, if running { Step::CrashBackoff } else { Step::InitBackoff }, self.after(wait));
        if self.world.jobs[job].phase.is_dispatched() {
            self.tell(job, News::Lost { set, index, how: Loss::Restarted });
            self.note_change(job);
        }
    }

    /// Whether a bound pod would never be up, however long it were given.
    pub fn is_doomed(&self, id: PodId) -> bool {
        let pod = &self.world.pods[id];
        let fatal = self.model.shape(pod.shape).spec.restart == Restart::Never;
        let blocks = |(step, until): (Step, Step)| {
            let ahead = pod.step <= until || (step == Step::Booting && pod.step == Step::CrashBackoff);
            let attempt = self.try_at(id, step).filter(|_| ahead && (step != Step::Pulling || !self.has_images(id)));
            attempt.is_some_and(|attempt| {
                let lasting = attempt.stage.per != Per::Pod || attempt.stage.fail == 1.0;
                attempt.hangs() || (attempt.fails() && (lasting || (fatal && step >= Step::Initializing)))
            })
        };
        let stages = [
            (Step::Pulling, Step::PullBackoff),
            (Step::Mounting, Step::MountBackoff),
            (Step::Initializing, Step::InitBackoff),
            (Step::Booting, Step::Computing),
        ];
        pod.step == Step::Stranded
            || self.waits_on_hung_pull(id)
            || self.boots_too_slowly(id)
            || stages.into_iter().any(blocks)
    }

    /// Whether a probe has killed its boot, or will even if it gets all the CPU that it can use.
    fn boots_too_slowly(&self, id: PodId) -> bool {
        let (pod, shape) = (&self.world.pods[id], self.model.shape(self.world.pods[id].shape));
        let boot = self.try_at(id, Step::Booting).filter(|_| pod.step < Step::Probing);
        pod.too_slow
            || boot.zip(shape.probes.killer()).is_some_and(|(boot, probe)| {
                let computing = time::from_seconds(boot.cpu_work() / shape.cpu_limit.min(boot.stage.parallelism));
                boot.time().saturating_add(computing)
                    > probe.delay.saturating_add(probe.period.saturating_mul(probe.failures.into()))
            })
    }
}
