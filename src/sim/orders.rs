//! Carries out the controllers' orders, and lets the controllers settle.

use super::agenda::Due;
use super::kubelet::KILLED;
use super::run::{Pass, Run};
use crate::api::{Cause, Command, Event, JobEvent, Loss, News, NodeOrder, Order, PodOrder};
use crate::base::time::NEVER;
use crate::cluster::{JobId, Phase, Pod, PodId, SetChoice, Spot, Step};
use crate::model::NodeId;

impl Run<'_, '_> {
    #[inline(always)]
    pub(super) fn obey(&mut self) {
        if !self.kernel.controllers.orders.is_empty() {
            self.obey_all();
        }
    }

    #[inline(never)]
    fn obey_all(&mut self) {
        while let Some((from, command)) = self.kernel.controllers.orders.pop() {
            let kernel = &mut self.kernel;
            match command {
                Command::Job(job, order) => self.obey_for_job(from, job, order),
                Command::Pod(pod, order) if kernel.world.find(pod).is_some() => self.obey_for_pod(pod.id, order),
                Command::Pod(..) => {}
                Command::Node(node, order) => self.obey_for_node(node, order),
                Command::Submit(submission, past) => {
                    self.submit(*submission, *past, self.kernel.controllers.name(from))
                }
                Command::Alarm(time) => kernel.agenda.plan(time.max(kernel.world.now), Due::Alarm, 0, from.into()),
                Command::Note(note) => kernel.tracer.iter_mut().for_each(|tracer| tracer.note(&note, &kernel.world)),
            }
        }
    }

    fn obey_for_job(&mut self, from: u8, job: JobId, order: Order) {
        let kernel = &mut self.kernel;
        let (by, phase) = (kernel.controllers.name(from), kernel.world.jobs[job].phase);
        let gate = kernel.controllers.gates(job, &kernel.world).iter().position(|&gate| gate == from);
        let (alive, dispatched) = (phase != Phase::Ended, phase.is_dispatched());
        match order {
            Order::Pass => self.passes.extend(gate.map(|level| Pass { job, level: level as u8 })),
            Order::Wake(time) => {
                let time = time.max(kernel.world.now);
                // A timer that was never set reads as 0.
                if kernel.controllers.set_due(from, job, time) != time || time == 0 {
                    kernel.agenda.plan_wake(time, from, kernel.world.jobs[job].serial, job);
                }
            }
            Order::Requeue(cause) => {
                if let Some(level) = gate.filter(|&level| alive && usize::from(kernel.world.jobs[job].level) > level) {
                    self.take_back(job, level, by, cause);
                }
            }
            Order::Recreate(sets, cause) if dispatched => self.recreate(job, &sets, by, cause),
            Order::Restart(pods, cause) if dispatched => self.restart(job, &pods, by, cause),
            Order::Succeed { set } if dispatched => self.finish_step(job, set),
            Order::Restart(..) | Order::Succeed { .. } => {}
            Order::Complete if alive => self.retire(job),
            Order::Fail(reason) if alive => {
                self.fail(job, by, reason);
                self.delete_pods(job);
            }
            Order::Abandon(reason) if alive => self.fail(job, by, reason),
            Order::Delete => self.delete_pods(job),
            Order::Force => self.each_pod(job, |_, kernel, pod| {
                if !kernel.world.pods[pod].step.is_live() {
                    kernel.remove_pod(pod)
                }
            }),
            Order::Break(reason) if dispatched => self.break_job(job, by, reason),
            Order::Replace { set, index, number } if dispatched => self.replace_pod(job, set, index, number),
            Order::Resize { set, count } if alive => self.resize(job, set, count),
            Order::Route { set, route } => {
                kernel.world.choose(job, set, SetChoice { route, ..kernel.world.choice(job, set) })
            }
            Order::Pin { set, nodes } => kernel.scheduling.pin(job, set, nodes, &kernel.world),
            Order::Tell(reason) => kernel.emit(Event::Job(job, JobEvent::Waiting { by, reason })),
            Order::Revision(revision) => kernel.world.jobs[job].revision = revision,
            Order::Warm(warm) => kernel.world.jobs[job].warm = warm,
            Order::Recreate(..) | Order::Complete | Order::Fail(_) | Order::Abandon(_) => {}
            Order::Break(_) | Order::Replace { .. } | Order::Resize { .. } => {}
        }
    }

    /// The gate at `level` holds a job again that it had let pass.
    fn take_back(&mut self, job: JobId, level: usize, by: &'static str, cause: Cause) {
        if self.kernel.world.jobs[job].phase.is_dispatched() {
            self.end_attempt(job, by, cause, |_| true);
        }
        let kernel = &mut self.kernel;
        let reached = std::mem::replace(&mut kernel.world.jobs[job].level, level as u8) as usize;
        self.passes.retain(|pass| pass.job != job || usize::from(pass.level) <= level);
        // The gates that it has not come to have nothing to give up.
        let gates = kernel.controllers.gates(job, &kernel.world).len();
        kernel.controllers.tell_some(job, News::Withdrawn, &kernel.world, |place| {
            place > level && (place <= reached || place >= gates)
        });
        self.delete_pods(job);
    }

    fn obey_for_pod(&mut self, pod: PodId, order: PodOrder) {
        match order {
            PodOrder::Resize(shape) => self.kubelet.resize(&mut self.kernel, pod, shape),
            PodOrder::Fail(reason) => self.kubelet.lose(&mut self.kernel, pod, Loss::Failed(KILLED), reason),
            PodOrder::Restart(reason) => self.kubelet.restart(&mut self.kernel, pod, reason),
            PodOrder::Load(load) => self.kubelet.set_load(&mut self.kernel, pod, load),
            PodOrder::Bind(node) => self.bind_to(pod, node, false),
            PodOrder::Pin(node) => self.bind_to(pod, node, true),
            PodOrder::Evict(reason) => self.kubelet.lose(&mut self.kernel, pod, Loss::Evicted, reason),
        }
    }

    fn bind_to(&mut self, pod: PodId, node: NodeId, is_pinned: bool) {
        let kernel = &mut self.kernel;
        let &Pod { shape, step, .. } = &kernel.world.pods[pod];
        let (nodes, size) = (&kernel.world.nodes, kernel.model.shape(shape));
        let fits =
            if is_pinned { nodes.open().has(node) && nodes.has_room(node, size) } else { nodes.fits(node, size) };
        if step == Step::Unbound && fits {
            kernel.scheduling.forget(pod, &kernel.world);
            let spot = kernel.world.nodes.spot(node, kernel.model.shape(shape));
            kernel.world.pods[pod].nominate(spot);
            kernel.hold(spot, shape);
            self.kubelet.start(kernel, pod);
        }
    }

    fn obey_for_node(&mut self, node: NodeId, order: NodeOrder) {
        let Self { kernel, kubelet, nodes, faults, .. } = self;
        match order {
            NodeOrder::Provision(delay) => {
                faults.include(kernel, node);
                nodes.provision(kernel, node, delay);
            }
            NodeOrder::Cordon(reason) => nodes.cordon(kernel, node, reason),
            NodeOrder::Reserve(shape) => kernel.hold(Spot { node, devices: 0 }, shape),
            NodeOrder::Unreserve(shape) => kernel.give_back(Spot { node, devices: 0 }, shape),
            NodeOrder::Uncordon => nodes.uncordon(kernel, node),
            NodeOrder::Drain(reason) => nodes.drain(kernel, kubelet, node, reason),
            NodeOrder::Remove(reason) => {
                nodes.remove(kernel, kubelet, node, reason);
                // The next node in its place is another machine.
                if faults.repair(kernel, node) {
                    nodes.bring_up(kernel, kubelet, node);
                }
            }
        }
    }

    /// A controller's timer for a job has run out.
    pub(super) fn wake(&mut self, controller: u8, job: JobId) {
        // What the job's pods did at this instant counts before a deadline at it does.
        self.tell_of_change(job);
        let kernel = &mut self.kernel;
        if kernel.controllers.due(controller, job) == kernel.world.now {
            kernel.controllers.set_due(controller, job, NEVER);
            kernel.controllers.tell_one(controller, job, News::Timer, &kernel.world);
        }
    }

    #[inline]
    fn tell_of_change(&mut self, job: JobId) {
        let state = &mut self.kernel.world.jobs[job];
        if std::mem::take(&mut state.changed) && state.phase != Phase::Ended {
            self.kernel.tell(job, News::Changed);
            self.obey();
        }
    }

    /// The controllers hear what has changed and admit what they can, and the jobs that they let pass move on.
    #[inline(never)]
    pub(super) fn settle_controllers(&mut self) {
        while let Some(job) = self.kernel.pop_changed() {
            self.tell_of_change(job);
        }
        self.kernel.controllers.set_settled(true);
        self.kernel.retry_refused_pods();
        for controller in 0..self.kernel.controllers.len() {
            self.kernel.controllers.settle(controller, &self.kernel.world);
            self.obey();
        }
        while let Some(Pass { job, level }) = self.passes.pop_front() {
            let state = &mut self.kernel.world.jobs[job];
            if state.level == level && state.phase != Phase::Ended {
                state.level += 1;
                let controllers = &self.kernel.controllers;
                self.offer(job, Some(controllers.name(controllers.gates(job, &self.kernel.world)[0])));
                self.obey();
            }
        }
        self.kernel.free_ended();
    }
}
