//! A pod's end: it completes, is deleted, or is cut off with its node.

use super::Kubelet;
use super::exits::KILLED;
use crate::api::{Event, Loss, PodEvent, Stay};
use crate::base::time::{NEVER, Time};
use crate::cluster::{Phase, Pod, PodId, Step};
use crate::model::{NodeId, Restart};
use crate::sim::kernel::Kernel;

impl Kubelet {
    /// Stops whatever the pod is doing on its node. The caller gives it its next step.
    #[inline]
    pub(super) fn halt(&mut self, kernel: &mut Kernel, id: PodId) {
        let pod = &mut kernel.world.pods[id];
        pod.stop_timers();
        let Pod { job, step, uses_bottleneck, .. } = *pod;
        if uses_bottleneck {
            self.bottlenecks.leave(kernel, id);
        }
        match step {
            Step::Pulling => self.pulls.forsake(kernel, id),
            Step::Computing | Step::Probing | Step::Up => self.cpus.stop_using(kernel, id),
            _ => {}
        }
        if step == Step::Up {
            kernel.world.jobs[job].up -= 1;
            kernel.books.note_up(id, -1.0, &kernel.world);
            kernel.interrupt(job);
        }
    }

    /// With `gracefully`, it keeps its node for its teardown. A pod that is already being deleted goes on as it
    /// was, but gets no successor.
    #[inline]
    pub fn delete(&mut self, kernel: &mut Kernel, id: PodId, gracefully: bool) {
        self.delete_after(kernel, id, gracefully.then_some(0));
    }

    /// It stops its work now, and keeps its node for `delay` and then for its teardown. With none it is gone at once.
    #[inline]
    pub fn delete_after(&mut self, kernel: &mut Kernel, id: PodId, delay: Option<Time>) {
        let &Pod { job, step, node, key, shape, .. } = &kernel.world.pods[id];
        if !step.is_live() {
            return kernel.world.pods[id].blocks_successor = false;
        }
        self.halt(kernel, id);
        kernel.set_running(id, false);
        kernel.set_ready(id, false);
        if step.is_bound() {
            kernel.world.jobs[job].bound -= 1;
            if kernel.world.jobs[job].phase == Phase::Starting {
                kernel.set_phase(job, Phase::Scheduling);
            }
            let drawn = || kernel.world.life(job).teardown.draw(key.named("teardown"));
            let teardown = delay.map_or(0, |delay| delay.saturating_add(drawn()));
            if kernel.world.nodes.is_down(node) {
                return orphan(kernel, id);
            } else if teardown > 0 {
                kernel.scheduling.note_terminating(shape, node, kernel.world.now);
                kernel.scheduling.track(id, Stay::IsEnding, &kernel.world);
                return kernel.set_step(id, Step::Terminating, kernel.world.after(teardown));
            }
        }
        kernel.remove_pod(id);
    }

    /// A pod of a job that has completed frees its node at once. Nothing reads that job's counts any more.
    #[inline(always)]
    pub fn finish(&mut self, kernel: &mut Kernel, id: PodId) {
        let pod = &mut kernel.world.pods[id];
        if pod.step == Step::Up {
            pod.stop_timers();
            self.cpus.stop_using(kernel, id);
            kernel.vacate(id);
            kernel.unlink(id);
        }
    }

    /// Deletes a pod that its job did not mean to lose, unless it is being deleted already.
    pub fn lose(&mut self, kernel: &mut Kernel, id: PodId, how: Loss, reason: &'static str) {
        let &Pod { job, step, .. } = &kernel.world.pods[id];
        if !step.is_live() {
            return;
        }
        kernel.emit(Event::Pod(id, PodEvent::Lost(reason)));
        kernel.world.pods[id].evicted = how == Loss::Evicted;
        if kernel.world.jobs[job].phase.is_dispatched() {
            kernel.tell_loss(id, how);
            kernel.note_change(job);
        }
        self.delete(kernel, id, how == Loss::Evicted);
    }

    /// A pod on a node that is down does nothing, and keeps its phase and conditions.
    #[cold]
    pub(super) fn strand(&mut self, kernel: &mut Kernel, id: PodId) {
        self.halt(kernel, id);
        kernel.set_step(id, Step::Stranded, NEVER);
        kernel.emit(Event::Pod(id, PodEvent::Stranded));
    }

    /// A node has gone down. Its jobs feel at once that their pods have stopped.
    pub fn stop_node(&mut self, kernel: &mut Kernel, node: NodeId) {
        self.pulls.stop(kernel, &mut self.bottlenecks, node);
        for pod in kernel.world.tenants(node) {
            if kernel.world.pods[pod].step == Step::Terminating {
                orphan(kernel, pod);
            } else {
                self.strand(kernel, pod);
                kernel.tell_loss(pod, Loss::Stranded);
            }
        }
    }

    /// A node is back after a reboot. The pods that still belong to it start over, and those that were deleted go.
    pub fn restart_node(&mut self, kernel: &mut Kernel, node: NodeId) {
        for id in kernel.world.tenants(node) {
            let &Pod { step, running, shape, .. } = &kernel.world.pods[id];
            if step != Step::Stranded {
                kernel.remove_pod(id);
            } else if running && kernel.model.shape(shape).spec.restart == Restart::Never {
                self.lose(kernel, id, Loss::Failed(KILLED), "its node rebooted");
            } else {
                self.start_over(kernel, id);
            }
        }
    }

    fn start_over(&mut self, kernel: &mut Kernel, id: PodId) {
        kernel.set_ready(id, false);
        let pod = &mut kernel.world.pods[id];
        pod.stop_timers();
        pod.failures = 0;
        if pod.running {
            pod.restarts += 1;
            kernel.emit(Event::Pod(id, PodEvent::Restarted));
            kernel.tell_loss(id, Loss::Restarted);
        }
        self.mount(kernel, id);
    }

    /// A node has been taken away. The next one in its place is another machine, with no images.
    pub fn wipe_node(&mut self, kernel: &mut Kernel, node: NodeId) {
        self.pulls.stop(kernel, &mut self.bottlenecks, node);
        self.pulls.forget_images(&mut kernel.world, node);
    }
}

/// The pod is deleted, and its node cannot confirm that.
fn orphan(kernel: &mut Kernel, pod: PodId) {
    kernel.vacate(pod);
    kernel.set_step(pod, Step::Orphaned, NEVER);
}
