//! The event loop.
//!
//! An instant has two halves. First its timers run out, in the order of [`Due`], and then its jobs arrive. Then it
//! settles: controllers hear what changed and admit jobs, and pods are scheduled. So whatever an instant frees is free
//! before anything is dispatched or placed.

use super::agenda::Due;
use super::arrivals::Feeds;
use super::faults::Faults;
use super::guard::Guard;
use super::kernel::Kernel;
use super::kubelet::Kubelet;
use super::nodes::NodeLifecycle;
use super::{Outcome, Simulation, Stop, Watch};
use crate::api::{Decision, Event, Loss, PodEvent};
use crate::base::random::Key;
use crate::base::slab::prefetch;
use crate::base::time::Time;
use crate::cluster::{JobId, Step};
use crate::engine::Timer;
use std::collections::VecDeque;

/// This many pods, and their jobs, stay in the processor's cache.
const FITS_CACHE: usize = 2048;

/// A job that a gate has let pass.
pub struct Pass {
    pub job: JobId,
    /// The gate's place among the job's gates.
    pub level: u8,
}

pub struct Run<'s, 'w> {
    pub(super) kernel: Kernel<'s, 'w>,
    pub(super) kubelet: Kubelet,
    pub(super) nodes: NodeLifecycle,
    pub(super) faults: Faults,
    pub(super) guard: Guard<'w>,
    /// Jobs go on to their next gate only when an instant settles.
    pub(super) passes: VecDeque<Pass>,
    arrivals: Feeds<'s>,
    /// The agenda is swept of stale timers when it is this long.
    sweep_at: usize,
}

impl<'s, 'w> Run<'s, 'w> {
    pub fn new(simulation: &'s Simulation, key: Key, watch: Watch<'w>) -> Self {
        let guard = Guard::new(&watch);
        let mut kernel = Kernel::new(simulation, key, watch);
        Self {
            kubelet: Kubelet::new(kernel.model, |workload| {
                kernel.tracer.is_some() || kernel.controllers.watch_pods(workload)
            }),
            nodes: NodeLifecycle::default(),
            faults: Faults::new(&mut kernel),
            guard,
            passes: VecDeque::new(),
            arrivals: Feeds::new(kernel.model, key),
            sweep_at: 1 << 14,
            kernel,
        }
    }

    pub fn finish(mut self) -> Result<Outcome, Stop> {
        let (horizon, end) = (self.kernel.model.window().end, self.kernel.model.end());
        self.kernel.controllers.begin(&self.kernel.world);
        self.obey();
        let mut rounds = 0;
        loop {
            let now = self.next_time();
            if now != self.kernel.world.now {
                let Kernel { books, world, .. } = &mut self.kernel;
                books.sample_before(now, world);
                if now > horizon && (now > end || books.awaited == 0) {
                    world.now = if books.awaited == 0 { world.now.max(horizon) } else { end };
                    return Ok(super::outcome::of(self.kernel, self.guard.events));
                }
                world.now = now;
                rounds = 0;
            }
            while let Some(timer) = self.kernel.agenda.timers.pop_at(now) {
                self.look_ahead();
                self.ring(timer);
                self.count_event()?;
            }
            while let Some(job) = self.arrivals.pop_at(now) {
                self.arrive(job);
                self.obey();
                self.count_event()?;
            }
            self.look_further();
            if !self.kernel.controllers.are_settled() {
                self.settle_controllers();
            }
            if self.kernel.scheduling.due() <= now {
                self.schedule();
            }
            rounds += 1;
            self.guard.check_rounds(rounds, &self.kernel.world, self.kernel.books.never_ready)?;
        }
    }

    #[inline(always)]
    fn next_time(&self) -> Time {
        let Kernel { agenda, scheduling, controllers, world, .. } = &self.kernel;
        match controllers.are_settled() {
            true => agenda.timers.next_time().min(self.arrivals.next_time()).min(scheduling.due()),
            false => world.now,
        }
    }

    /// The next timer, in a run so large that its subject is seldom in the cache.
    #[inline(always)]
    fn distant_timer(&self) -> Option<Timer> {
        if self.kernel.world.pods.ids().len() > FITS_CACHE { self.kernel.agenda.timers.first() } else { None }
    }

    #[inline(always)]
    fn look_ahead(&self) {
        match self.distant_timer() {
            Some(timer) if timer.kind() == Due::Completion as u8 => prefetch(&self.kernel.world.jobs[timer.subject()]),
            Some(timer) if timer.kind() == Due::Step as u8 => prefetch(&self.kernel.world.pods[timer.subject()]),
            _ => {}
        }
    }

    /// By now a job that is about to complete has been fetched, and leads to its pod.
    #[inline(always)]
    fn look_further(&self) {
        if let Some(timer) = self.distant_timer().filter(|timer| timer.kind() == Due::Completion as u8) {
            let world = &self.kernel.world;
            world.pod_ids(timer.subject()).take(1).for_each(|pod| prefetch(&world.pods[pod]));
        }
    }

    /// Whether a timer's subject still waits for it.
    #[inline(always)]
    fn is_awaited(&self, timer: Timer) -> bool {
        let (subject, world) = (timer.subject(), &self.kernel.world);
        let due = match Due::of(timer) {
            Due::Completion => world.jobs[subject].due,
            Due::Step => world.pods[subject].due,
            Due::Exit => world.pods[subject].exit_due,
            Due::Pull => self.kubelet.pull_due(subject),
            Due::Bottleneck => self.kubelet.bottleneck_due(subject),
            Due::Notice => self.nodes.notice_due(subject),
            Due::NodeJoin => self.nodes.join_due(subject),
            Due::Drain => self.nodes.drain_due(),
            Due::Repair => self.faults.repair_due(subject),
            Due::Wake => self.kernel.controllers.due(Due::controller(timer), subject),
            Due::Failure | Due::OutageStart | Due::OutageEnd | Due::Alarm => return true,
        };
        due == timer.time()
    }

    #[inline(always)]
    fn ring(&mut self, timer: Timer) {
        if Due::of(timer) != Due::Completion {
            self.ring_other(timer);
        } else if self.is_awaited(timer) {
            self.complete(timer.subject());
        }
        self.obey();
    }

    /// Kept out of line, so that the loop of a run stays small enough for the processor's cache of instructions.
    #[inline(never)]
    fn ring_other(&mut self, timer: Timer) {
        if !self.is_awaited(timer) {
            return;
        }
        let (Self { kernel, kubelet, nodes, faults, .. }, subject) = (&mut *self, timer.subject());
        match Due::of(timer) {
            Due::Step => kubelet.end_step(kernel, subject),
            Due::Exit => kubelet.crash(kernel, subject),
            Due::Pull => kubelet.end_pull(kernel, subject, None),
            Due::Bottleneck => kubelet.end_turn(kernel, subject),
            Due::Failure if faults.fail(kernel, subject) => nodes.take_down(kernel, kubelet, subject),
            Due::Repair if faults.repair(kernel, subject) => nodes.bring_up(kernel, kubelet, subject),
            Due::Completion | Due::Failure | Due::Repair => {}
            Due::Drain => {
                let next_change = self.next_time();
                self.nodes.retry_drains(&mut self.kernel, &mut self.kubelet, next_change);
            }
            Due::OutageStart => self.start_outage(subject),
            Due::OutageEnd => self.end_outage(subject),
            Due::Notice => nodes.notice(kernel, subject),
            Due::NodeJoin => nodes.join(kernel, subject),
            Due::Alarm => {
                kernel.controllers.sound_alarm(subject as u8, &mut kernel.scheduling.trial(&mut kernel.world))
            }
            Due::Wake => self.wake(Due::controller(timer), subject),
        }
    }

    fn start_outage(&mut self, index: u32) {
        let Self { kernel, kubelet, nodes, .. } = self;
        let outage = &kernel.model.outages[index as usize];
        kernel.agenda.plan(kernel.world.after(outage.length), Due::OutageEnd, 0, index);
        for &node in &outage.nodes {
            if outage.drain {
                nodes.drain(kernel, kubelet, node, "drained")
            } else {
                nodes.take_down(kernel, kubelet, node)
            }
        }
    }

    fn end_outage(&mut self, index: u32) {
        let Self { kernel, kubelet, nodes, .. } = self;
        let outage = &kernel.model.outages[index as usize];
        for &node in &outage.nodes {
            if outage.drain { nodes.uncordon(kernel, node) } else { nodes.bring_up(kernel, kubelet, node) }
        }
    }

    /// Gives the schedulers a round, and carries out what they decide.
    #[inline(always)]
    fn schedule(&mut self) {
        self.kernel.scheduling.round(&mut self.kernel.world);
        let mut next = 0;
        while let Some(decision) = self.kernel.scheduling.decisions.get(next) {
            next += 1;
            match *decision {
                Decision::Bind(pod) => self.kubelet.start(&mut self.kernel, pod),
                _ => self.carry_out_decision(next - 1),
            }
        }
        let Kernel { scheduling, controllers, world, tracer, .. } = &mut self.kernel;
        scheduling.decisions.clear();
        if let Some(tracer) = tracer {
            tracer.tell_of_unplaced(world, scheduling.has_waiting_pods());
        }
        if controllers.review_scheduling() && scheduling.has_waiting_pods() {
            controllers.review(&mut scheduling.trial(world));
        }
        self.obey();
    }

    #[cold]
    fn carry_out_decision(&mut self, index: usize) {
        let kernel = &mut self.kernel;
        match kernel.scheduling.decisions[index] {
            Decision::Preempt(victim) if kernel.world.pods[victim].step.is_live() => {
                kernel.emit(Event::Pod(victim, PodEvent::Preempted));
                self.kubelet.lose(kernel, victim, Loss::Evicted, "preempted");
            }
            Decision::Daemon(node, daemon, is_running) => {
                self.kubelet.note_daemon(kernel, node, daemon, is_running);
                kernel.scheduling.note_freed(node, kernel.world.now);
                kernel.controllers.unsettle();
            }
            Decision::Release(node) => {
                kernel.scheduling.note_freed(node, kernel.world.now);
                kernel.controllers.unsettle();
            }
            Decision::Reject(pod, reason) if kernel.world.pods[pod].step == Step::Unbound => {
                let job = kernel.world.pods[pod].job;
                if kernel.world.jobs[job].phase.is_dispatched() {
                    self.break_job(job, "scheduler", reason);
                }
            }
            Decision::Bind(_) | Decision::Preempt(_) | Decision::Reject(..) => {}
        }
    }

    #[inline(always)]
    fn count_event(&mut self) -> Result<(), Stop> {
        if self.guard.count_event(&self.kernel.world) { self.check_limits() } else { Ok(()) }
    }

    #[cold]
    fn check_limits(&mut self) -> Result<(), Stop> {
        if self.kernel.agenda.timers.len() > self.sweep_at {
            let mut timers = std::mem::take(&mut self.kernel.agenda.timers);
            timers.retain(|timer| self.is_awaited(timer));
            self.sweep_at = self.sweep_at.max(4 * timers.len());
            self.kernel.agenda.timers = timers;
        }
        self.guard.check(&self.kernel.world, self.kernel.books.never_ready)
    }
}
