//! What happens to a pod on its node: its start stage by stage, its probes, crashes and restarts, and its end.

mod bottlenecks;
mod cpu;
mod exits;
mod images;
mod memory;
mod stages;
mod stopping;

use super::kernel::Kernel;
use crate::api::{Event, Loss, NodeEvent, PodEvent};
use crate::base::time::{MILLISECOND, MINUTE, NEVER, SECOND, Time, doubled};
use crate::cluster::{Pod, PodId, Step, World};
use crate::model::{CPU, DaemonId, Model, NodeId, Prerequisite, ShapeId};
use bottlenecks::{Bottlenecks, User};
use cpu::Cpus;
pub use exits::KILLED;
use images::Pulls;
use stages::{probe_tick, starts_at_once, try_at};

/// The first and the longest wait between tries.
#[derive(Clone, Copy)]
struct Backoff {
    first: Time,
    most: Time,
}

/// CrashLoopBackOff and ImagePullBackOff.
const BACKOFF: Backoff = Backoff { first: 10 * SECOND, most: 5 * MINUTE };
const MOUNT_BACKOFF: Backoff = Backoff { first: 500 * MILLISECOND, most: 122 * SECOND };

/// The kubelets of all nodes.
pub struct Kubelet {
    /// By workload: its pods are up the instant that they are bound, and nobody watches them get there.
    starts_at_once: Vec<bool>,
    pulls: Pulls,
    bottlenecks: Bottlenecks,
    cpus: Cpus,
    /// The largest `memoryUse` of any workload, and at least 1.
    most_memory_use: f64,
}

impl Kubelet {
    /// `is_watched` says whether anybody sees the events of a workload's pods.
    pub fn new(model: &Model, is_watched: impl Fn(usize) -> bool) -> Self {
        let workloads = 0..model.workloads.len();
        Self {
            starts_at_once: workloads
                .map(|workload| !is_watched(workload) && starts_at_once(model, workload))
                .collect(),
            pulls: Pulls::new(model),
            bottlenecks: Bottlenecks::new(model),
            cpus: Cpus::new(model),
            most_memory_use: model.lives.iter().map(|life| life.memory_use).fold(1.0, f64::max),
        }
    }

    /// When a node's pull ends, or the first user of a bottleneck is done.
    pub fn pull_due(&self, node: NodeId) -> Time {
        self.pulls.due(node)
    }

    pub fn bottleneck_due(&self, bottleneck: u32) -> Time {
        self.bottlenecks.due(bottleneck)
    }

    /// Binds a pod to the spot that is held for it, and starts it.
    #[inline(always)]
    pub fn start(&mut self, kernel: &mut Kernel, pod: PodId) {
        let (job, node) = kernel.bind(pod);
        if kernel.world.nodes.is_down(node) {
            self.strand(kernel, pod);
        } else if self.starts_at_once[kernel.world.jobs[job].workload as usize] {
            self.skip_start(kernel, pod);
        } else {
            self.mount(kernel, pod);
        }
    }

    /// Takes over a pod that was up before the run began.
    pub fn adopt(&mut self, kernel: &mut Kernel, id: PodId) {
        let pod = &mut kernel.world.pods[id];
        pod.started = kernel.world.now;
        let node = pod.node;
        kernel.model.shape(pod.shape).images.iter().for_each(|&image| kernel.world.nodes.set_image(image, node, true));
        self.skip_start(kernel, id);
        if kernel.world.pods[id].step == Step::Up {
            exits::plan_exit(kernel, id);
        }
    }

    #[inline(always)]
    fn skip_start(&mut self, kernel: &mut Kernel, id: PodId) {
        let pod = &mut kernel.world.pods[id];
        pod.step = Step::Up;
        [pod.running, pod.ready, pod.was_ready] = [true; 3];
        pod.ready_changed = kernel.world.now;
        let (node, job_id, job) = (pod.node, pod.job, &mut kernel.world.jobs[pod.job]);
        job.running += 1;
        job.ready += 1;
        job.up += 1;
        kernel.books.note_up(id, 1.0, &kernel.world);
        self.cpus.use_steadily(kernel, id);
        kernel.check_up(job_id);
        self.check_memory(kernel, id, node);
    }

    #[inline]
    fn pull(&mut self, kernel: &mut Kernel, pod: PodId) {
        kernel.world.pods[pod].step = Step::Pulling;
        match self.pulls.request(pod, &kernel.world) {
            true => self.serve_pulls(kernel, kernel.world.pods[pod].node),
            false => self.pulled(kernel, pod),
        }
    }

    /// Starts a node's next pull, and lets those waiting pods go on whose images have come meanwhile.
    fn serve_pulls(&mut self, kernel: &mut Kernel, node: NodeId) {
        while let Some(pod) = self.pulls.start_next(kernel, &mut self.bottlenecks, node) {
            self.pulled(kernel, pod);
        }
    }

    /// Ends the pull of this number, or else the one that is due.
    pub fn end_pull(&mut self, kernel: &mut Kernel, node: NodeId, number: Option<u32>) {
        match self.pulls.finish(kernel, node, number) {
            Some(Ok(pod)) => self.pulled(kernel, pod),
            Some(Err(pod)) => back_off(kernel, pod, Step::PullBackoff, BACKOFF, "image pull failed"),
            None => {}
        }
        self.serve_pulls(kernel, node);
    }

    #[inline]
    fn pulled(&mut self, kernel: &mut Kernel, pod: PodId) {
        kernel.world.pods[pod].failures = 0;
        self.initialize(kernel, pod);
    }

    /// Begins a stage. Gives true if it is over already, and without an error.
    #[inline(always)]
    fn begin(&mut self, kernel: &mut Kernel, pod: PodId, step: Step) -> bool {
        kernel.world.pods[pod].failing = false;
        let Some(attempt) = try_at(&kernel.world, pod, step) else { return true };
        let (time, fails) = (attempt.time(), attempt.fails());
        kernel.world.pods[pod].failing = fails;
        match attempt.stage.uses {
            Some(bottleneck) if time != NEVER => self.bottlenecks.draw_on(kernel, bottleneck, pod, step, time),
            _ if time == 0 && !fails => return true,
            _ => kernel.set_step(pod, step, kernel.world.after(time)),
        }
        false
    }

    #[inline(never)]
    fn mount(&mut self, kernel: &mut Kernel, pod: PodId) {
        if self.begin(kernel, pod, Step::Mounting) {
            self.mounted(kernel, pod);
        }
    }

    #[inline]
    fn mounted(&mut self, kernel: &mut Kernel, pod: PodId) {
        kernel.world.pods[pod].failures = 0;
        match kernel.world.life(kernel.world.pods[pod].job).pull {
            Some(_) => self.pull(kernel, pod),
            None => self.initialize(kernel, pod),
        }
    }

    #[inline]
    fn initialize(&mut self, kernel: &mut Kernel, pod: PodId) {
        if self.begin(kernel, pod, Step::Initializing) {
            self.initialized(kernel, pod);
        }
    }

    #[inline]
    fn initialized(&mut self, kernel: &mut Kernel, pod: PodId) {
        if must_wait(&kernel.world, pod) {
            return kernel.set_step(pod, Step::Held, NEVER);
        }
        // The backoff of the main container goes on through a restart of the whole pod.
        let state = &mut kernel.world.pods[pod];
        if state.failures > 0 && !kernel.model.shape(state.shape).spec.restarts_after.iter().any(|rule| rule.whole_pod)
        {
            state.failures = 0;
        }
        kernel.set_running(pod, true);
        kernel.emit(Event::Pod(pod, PodEvent::Running));
        self.start_container(kernel, pod);
    }

    #[inline]
    fn start_container(&mut self, kernel: &mut Kernel, id: PodId) {
        let pod = &mut kernel.world.pods[id];
        pod.started = kernel.world.now;
        pod.step = Step::Booting;
        let (probes, job, node) = (&kernel.model.shape(pod.shape).probes, pod.job, pod.node);
        if probes.killer().is_some() || kernel.world.life(job).crashes.is_some() {
            exits::plan_exit(kernel, id);
        }
        if self.begin(kernel, id, Step::Booting) {
            self.compute(kernel, id);
        }
        if !probes.gate_ready() && matches!(kernel.world.pods[id].step, Step::Booting | Step::Computing) {
            kernel.set_ready(id, true);
        }
        self.check_memory(kernel, id, node);
    }

    /// The fixed part of the boot is over, and its CPU work begins.
    #[inline]
    fn compute(&mut self, kernel: &mut Kernel, pod: PodId) {
        match try_at(&kernel.world, pod, Step::Booting).map(|boot| (boot.cpu_work(), boot.stage.parallelism)) {
            Some((work, parallelism)) if work > 0.0 => self.cpus.start_boot(kernel, pod, work, parallelism),
            _ => self.booted(kernel, pod),
        }
    }

    #[inline]
    fn booted(&mut self, kernel: &mut Kernel, id: PodId) {
        if kernel.world.pods[id].failing {
            return self.exit(kernel, id, kernel.world.life(kernel.world.pods[id].job).exit_code, "boot failed");
        }
        self.cpus.use_steadily(kernel, id);
        kernel.world.pods[id].step = Step::Probing;
        let pod = &kernel.world.pods[id];
        let probes = &kernel.model.shape(pod.shape).probes;
        let mut noticed = kernel.world.now;
        if let Some(startup) = &probes.startup {
            noticed = probe_tick(pod, startup, "startup", noticed);
        }
        if let Some(readiness) = probes.readiness.as_ref().filter(|probe| probe.period > 0) {
            let more = readiness.period.saturating_mul(u64::from(readiness.successes) - 1);
            // When the startup probe passes, readiness is probed at once, unless its own delay has yet to pass.
            let is_at_once = probes.startup.is_some() && noticed >= pod.started.saturating_add(readiness.delay);
            let first = if is_at_once { noticed } else { probe_tick(pod, readiness, "readiness", noticed) };
            noticed = first.saturating_add(more);
        }
        if probes.killer().is_some() {
            exits::plan_exit(kernel, id);
        }
        if noticed == kernel.world.now { come_up(kernel, id) } else { kernel.set_step(id, Step::Probing, noticed) }
    }

    /// The time of the pod's step is up.
    #[inline]
    pub fn end_step(&mut self, kernel: &mut Kernel, id: PodId) {
        kernel.world.pods[id].due = NEVER;
        if kernel.world.pods[id].uses_bottleneck && !self.bottlenecks.end_message(kernel, id) {
            return;
        }
        let &Pod { step, failing, job, .. } = &kernel.world.pods[id];
        match step {
            Step::PullBackoff => self.pull(kernel, id),
            Step::Mounting if failing => back_off(kernel, id, Step::MountBackoff, MOUNT_BACKOFF, "volume mount failed"),
            Step::Mounting => self.mounted(kernel, id),
            Step::MountBackoff => self.mount(kernel, id),
            Step::Initializing if failing => self.exit(kernel, id, 0, "init failed"),
            Step::Initializing | Step::Held => self.initialized(kernel, id),
            Step::Booting => self.compute(kernel, id),
            Step::Computing => self.booted(kernel, id),
            Step::Probing => come_up(kernel, id),
            Step::InitBackoff | Step::CrashBackoff => {
                kernel.world.pods[id].restarts += 1;
                kernel.emit(Event::Pod(id, PodEvent::Restarted));
                kernel.note_change(job);
                if step == Step::InitBackoff { self.initialize(kernel, id) } else { self.start_container(kernel, id) }
            }
            Step::Stranded => self.lose(kernel, id, Loss::Evicted, "evicted from a lost node"),
            Step::Terminating => kernel.remove_pod(id),
            Step::Unbound | Step::Nominated | Step::Pulling | Step::Up | Step::Orphaned | Step::Gone => {}
        }
    }

    /// The first user of a shared bottleneck is done.
    pub fn end_turn(&mut self, kernel: &mut Kernel, bottleneck: u32) {
        match self.bottlenecks.finish_first(kernel, bottleneck) {
            Some(User::Pod(pod)) => self.end_step(kernel, pod),
            Some(User::Pull(node, number)) => self.end_pull(kernel, node, Some(number)),
            None => {}
        }
    }

    /// Gives a pod the requests and limits of another shape, unless it is nominated or being deleted.
    pub fn resize(&mut self, kernel: &mut Kernel, pod: PodId, shape: ShapeId) {
        let step = kernel.world.pods[pod].step;
        if step.is_bound() && step.is_live() {
            kernel.reshape(pod, shape);
            if step == Step::Computing || kernel.world.life(kernel.world.pods[pod].job).has_traffic() {
                self.cpus.resize(kernel, pod);
            }
            kernel.note_change(kernel.world.pods[pod].job);
        } else if step == Step::Unbound && !kernel.is_refused(pod) {
            kernel.reshape_unbound(pod, shape);
        }
    }

    /// A DaemonSet's pod has been preempted, or with `is_running` is back.
    pub fn note_daemon(&mut self, kernel: &mut Kernel, node: NodeId, daemon: DaemonId, is_running: bool) {
        let request = kernel.model.shape(kernel.model.daemon_shape(daemon)).request[CPU];
        self.cpus.add_spare(kernel, node, if is_running { -request } else { request });
        kernel.emit(Event::Node(node, NodeEvent::Daemon { daemon, is_running }));
    }

    pub fn set_load(&mut self, kernel: &mut Kernel, pod: PodId, load: u64) {
        if kernel.world.pods[pod].step == Step::Up {
            self.cpus.set_load(kernel, pod, load);
        }
    }
}

/// Whether a pod set that it starts after has too few Ready pods.
#[inline]
fn must_wait(world: &World, pod: PodId) -> bool {
    let is_short = |needed: &Prerequisite| {
        let ready = world.live_pods(world.pods[pod].job).filter(|other| other.set == needed.set && other.ready);
        ready.count() < needed.ready as usize
    };
    world.class(world.pods[pod].job).has_order_of_start && world.set_of(pod).starts_after.iter().any(is_short)
}

#[inline]
fn come_up(kernel: &mut Kernel, id: PodId) {
    let pod = &mut kernel.world.pods[id];
    pod.step = Step::Up;
    pod.too_slow = false;
    let job = pod.job;
    kernel.set_ready(id, true);
    kernel.note_change(job);
    kernel.world.jobs[job].up += 1;
    kernel.books.note_up(id, 1.0, &kernel.world);
    kernel.check_up(job);
}

/// Waits to try a stage again, twice as long after each failure.
fn back_off(kernel: &mut Kernel, id: PodId, step: Step, backoff: Backoff, reason: &'static str) {
    kernel.emit(Event::Pod(id, PodEvent::Backoff(reason)));
    let pod = &mut kernel.world.pods[id];
    let (wait, job) = (doubled(backoff.first, pod.failures.into(), backoff.most), pod.job);
    pod.failures = pod.failures.checked_add(1).unwrap_or(16);
    pod.failing = false;
    kernel.set_step(id, step, kernel.world.after(wait));
    kernel.note_change(job);
}
