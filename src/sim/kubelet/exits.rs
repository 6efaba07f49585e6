//! Containers that crash or are killed, and starts that can never succeed.

use super::stages::{Try, probe_tick, try_at};
use super::{BACKOFF, Kubelet};
use crate::api::{Event, Loss, PodEvent};
use crate::base::time::{self, MINUTE, NEVER, Time, doubled};
use crate::cluster::{Pod, PodId, Step, World};
use crate::model::{Model, Per, Restart};
use crate::sim::agenda::Due;
use crate::sim::kernel::Kernel;

/// A container that has run this long starts its backoff afresh.
const HEALTHY_RUN: Time = 10 * MINUTE;
/// The exit code after a SIGKILL.
pub const KILLED: i64 = 137;

/// When a probe gives up on the container's boot.
fn kill_time(model: &Model, pod: &Pod) -> Time {
    let killer = model.shape(pod.shape).probes.killer().filter(|_| pod.step < Step::Probing);
    killer.map_or(NEVER, |probe| {
        probe_tick(pod, probe, "startup", 0).saturating_add(probe.period.saturating_mul(u64::from(probe.failures) - 1))
    })
}

/// Sets the timer for the container's next crash, or for the probe that kills it first.
pub fn plan_exit(kernel: &mut Kernel, id: PodId) {
    let pod = &kernel.world.pods[id];
    let key = pod.key.named("crash").with(pod.restarts.into());
    let crashes = kernel.world.life(pod.job).crashes.as_ref().filter(|_| !pod.assists);
    let crash = crashes.map_or(NEVER, |every| every.draw(key));
    let (due, ticket) = (pod.started.saturating_add(crash).min(kill_time(kernel.model, pod)), pod.ticket);
    if std::mem::replace(&mut kernel.world.pods[id].exit_due, due) != due {
        kernel.agenda.plan(due, Due::Exit, ticket, id);
    }
}

impl Kubelet {
    /// The timer of [`plan_exit`] has run out.
    pub fn crash(&mut self, kernel: &mut Kernel, id: PodId) {
        let pod = &kernel.world.pods[id];
        if kill_time(kernel.model, pod) == kernel.world.now {
            kernel.world.pods[id].too_slow = true;
            self.exit(kernel, id, KILLED, "killed by a probe while it booted");
        } else {
            self.exit(kernel, id, kernel.world.life(pod.job).exit_code, "crashed");
        }
    }

    /// A container exits with an error.
    pub(super) fn exit(&mut self, kernel: &mut Kernel, id: PodId, code: i64, reason: &'static str) {
        let &Pod { job, shape, running, .. } = &kernel.world.pods[id];
        let spec = &kernel.model.shape(shape).spec;
        let rule = spec.restarts_after.iter().find(|rule| running && rule.codes.has(code));
        if spec.restart == Restart::Never && rule.is_none() {
            return self.lose(kernel, id, Loss::Failed(code), reason);
        }
        self.start_again(kernel, id, rule.is_some_and(|rule| rule.whole_pod), reason);
        if kernel.world.jobs[job].phase.is_dispatched() {
            kernel.tell_loss(id, Loss::Restarted);
        }
    }

    /// Something in a pod makes its containers exit, so that they start again.
    pub fn restart(&mut self, kernel: &mut Kernel, id: PodId, reason: &'static str) {
        let &Pod { shape, step, .. } = &kernel.world.pods[id];
        if (Step::Booting..=Step::Up).contains(&step) {
            let whole_pod = kernel.model.shape(shape).spec.restarts_after.iter().any(|rule| rule.whole_pod);
            self.start_again(kernel, id, whole_pod, reason);
        }
    }

    /// After its backoff, and for the `whole_pod` from its init containers on.
    fn start_again(&mut self, kernel: &mut Kernel, id: PodId, whole_pod: bool, reason: &'static str) {
        let &Pod { job, running, started, .. } = &kernel.world.pods[id];
        self.halt(kernel, id);
        kernel.set_ready(id, false);
        kernel.set_running(id, running && !whole_pod);
        kernel.emit(Event::Pod(id, PodEvent::Backoff(reason)));
        let pod = &mut kernel.world.pods[id];
        let failures = if running && kernel.world.now - started > HEALTHY_RUN { 0 } else { pod.failures };
        let wait =
            failures.checked_sub(1).map_or(0, |doublings| doubled(BACKOFF.first, doublings.into(), BACKOFF.most));
        pod.failures = failures.saturating_add(1);
        pod.failing = false;
        let step = if pod.running { Step::CrashBackoff } else { Step::InitBackoff };
        kernel.set_step(id, step, kernel.world.after(wait));
        if kernel.world.jobs[job].phase.is_dispatched() {
            kernel.note_change(job);
        }
    }

    /// Whether a bound pod would never be up, however long it were given.
    pub fn is_doomed(&self, world: &World, id: PodId) -> bool {
        let pod = &world.pods[id];
        let is_fatal = world.model.shape(pod.shape).spec.restart == Restart::Never;
        // Each stage, and the last step in which a pod has yet to get past it.
        let stages = [
            (Step::Mounting, Step::MountBackoff),
            (Step::Pulling, Step::PullBackoff),
            (Step::Initializing, Step::InitBackoff),
            (Step::Booting, Step::Computing),
        ];
        let blocks = |(stage, last): (Step, Step)| {
            let is_ahead = pod.step <= last || (stage == Step::Booting && pod.step == Step::CrashBackoff);
            let is_needed = is_ahead && (stage != Step::Pulling || !self.pulls.has_images(id, world));
            is_needed
                && try_at(world, id, stage).is_some_and(|attempt: Try| {
                    let is_lasting = attempt.stage.per != Per::Pod || attempt.stage.fail == 1.0;
                    attempt.hangs() || (attempt.fails() && (is_lasting || (is_fatal && stage >= Step::Initializing)))
                })
        };
        pod.step == Step::Stranded
            || self.pulls.waits_on_hung_pull(id, world)
            || boots_too_slowly(world, id)
            || stages.into_iter().any(blocks)
    }
}

/// Whether a probe has killed its boot, or will even if it gets all the CPU that it can use.
fn boots_too_slowly(world: &World, id: PodId) -> bool {
    let (pod, shape) = (&world.pods[id], world.model.shape(world.pods[id].shape));
    let probe = shape.probes.killer().filter(|_| pod.step < Step::Probing);
    pod.too_slow
        || probe.and_then(|probe| Some((try_at(world, id, Step::Booting)?, probe))).is_some_and(|(boot, probe)| {
            let computing = time::from_seconds(boot.cpu_work() / shape.cpu_limit.min(boot.stage.parallelism));
            boot.time().saturating_add(computing)
                > probe.delay.saturating_add(probe.period.saturating_mul(probe.failures.into()))
        })
}
