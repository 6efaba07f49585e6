//! Carries news to a job's controllers, and carries out their orders.

use super::Simulation;
use super::run::{Kind, Run};
use crate::base::random::Key;
use crate::base::slab::Beside;
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, Phase};
use crate::controller::{Controller, News, Order, Orders, Setup};
use crate::stats::Values;
use smallvec::SmallVec;
use std::collections::VecDeque;

struct Layer<'s> {
    setup: &'s dyn Setup,
    controller: Box<dyn Controller + 's>,
    /// Its timer for each job.
    due: Beside<Time>,
}

pub struct Layers<'s> {
    all: Vec<Layer<'s>>,
    /// By workload, outermost first.
    stacks: Vec<SmallVec<[u8; 8]>>,
    orders: Orders,
    /// Jobs are let pass only when an instant settles.
    passes: VecDeque<(u8, JobId)>,
    changed: Vec<JobId>,
    /// Ended jobs whose ids are free once no order can name them.
    buried: Vec<JobId>,
    /// Something has happened that may let a job be admitted.
    stirred: bool,
}

impl<'s> Layers<'s> {
    pub fn new(simulation: &'s Simulation, key: Key) -> Self {
        let start = |setup: &'s dyn Setup| {
            let controller = setup.start(&simulation.model, key.named(setup.name()))?;
            Some(Layer { setup, controller, due: Beside::default() })
        };
        let all: Vec<_> = simulation.controllers.iter().filter_map(|setup| start(&**setup)).collect();
        let stack =
            |workload| (0..).zip(&all).filter(|(_, layer)| layer.setup.governs(workload)).map(|pair| pair.0).collect();
        let stacks = (0..simulation.model.workloads.len()).map(stack).collect();
        Self {
            all,
            stacks,
            orders: Orders::default(),
            passes: VecDeque::new(),
            changed: Vec::new(),
            buried: Vec::new(),
            stirred: false,
        }
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        !self.stirred
    }

    #[inline]
    pub fn stir(&mut self) {
        self.stirred = !self.all.is_empty();
    }

    pub fn due(&self, controller: u8, job: JobId) -> Time {
        self.all[controller as usize].due[job]
    }

    pub fn report(&mut self, values: &mut Values) {
        self.all.iter_mut().for_each(|layer| layer.controller.report(values));
    }
}

impl Run<'_, '_> {
    #[inline(always)]
    fn stack(&self, job: JobId) -> &[u8] {
        &self.layers.stacks[self.world.jobs[job].workload as usize]
    }

    #[inline(never)]
    fn tell_one(&mut self, controller: u8, job: JobId, news: News) {
        let Layers { all, orders, stirred, .. } = &mut self.layers;
        (orders.from, *stirred) = (controller, true);
        all[controller as usize].controller.hear(job, news, &self.world, orders);
    }

    #[inline(always)]
    pub fn tell(&mut self, job: JobId, news: News) {
        for level in 0..self.stack(job).len() {
            self.tell_one(self.stack(job)[level], job, news);
        }
    }

    /// Its controllers hear of it once, when the instant settles.
    #[inline(always)]
    pub fn note_change(&mut self, job: JobId) {
        if !self.stack(job).is_empty() && !std::mem::replace(&mut self.world.jobs[job].changed, true) {
            self.layers.changed.push(job);
            self.layers.stirred = true;
        }
    }

    #[inline(always)]
    pub fn enter_layers(&mut self, job: JobId) {
        if self.stack(job).is_empty() {
            return self.deploy(job, None);
        }
        self.tell(job, News::Submitted);
        self.offer(job, None);
    }

    #[inline]
    fn offer(&mut self, job: JobId, by: Option<&'static str>) {
        match self.stack(job).get(self.world.jobs[job].level as usize) {
            Some(&controller) => self.tell_one(controller, job, News::Offered),
            None => self.deploy(job, by),
        }
        self.obey();
    }

    /// The job's last pod is gone.
    #[inline(always)]
    pub fn leave_layers(&mut self, job: JobId) {
        self.tell(job, News::Gone);
        match self.world.jobs[job].phase {
            Phase::Ended if self.stack(job).is_empty() => self.world.jobs.free(job),
            Phase::Ended => self.layers.buried.push(job),
            _ => {}
        }
    }

    pub fn wake(&mut self, controller: u8, job: JobId) {
        // What the job's pods did at this instant counts before a deadline at it does.
        self.tell_of_change(job);
        if self.layers.due(controller, job) == self.world.now {
            self.layers.all[controller as usize].due[job] = NEVER;
            self.tell_one(controller, job, News::Timer);
        }
    }

    #[inline]
    fn tell_of_change(&mut self, job: JobId) {
        if std::mem::take(&mut self.world.jobs[job].changed) && self.world.jobs[job].phase != Phase::Ended {
            self.tell(job, News::Changed);
            self.obey();
        }
    }

    /// The job's own objects have failed.
    pub fn break_job(&mut self, job: JobId, by: &'static str, reason: &'static str) {
        let workload = self.world.jobs[job].workload as usize;
        if self.stack(job).iter().any(|&controller| self.layers.all[controller as usize].setup.mends(workload)) {
            self.interrupt(job);
            self.each_pod(job, |run, pod| run.delete_pod(pod, true));
            self.tell(job, News::Broken);
        } else {
            self.fail(job, by, reason);
            self.delete_pods(job);
        }
    }

    #[inline(always)]
    pub fn obey(&mut self) {
        if !self.layers.orders.given.is_empty() {
            self.obey_all();
        }
    }

    #[inline(never)]
    fn obey_all(&mut self) {
        while let Some((from, job, order)) = self.layers.orders.given.pop_front() {
            self.carry_out(from, job, order);
        }
    }

    /// An order that another has overtaken at the same instant is dropped.
    fn carry_out(&mut self, from: u8, job: JobId, order: Order) {
        let (by, state) = (self.layers.all[from as usize].setup.name(), &self.world.jobs[job]);
        let level = self.stack(job).iter().position(|&controller| controller == from).unwrap_or(0) as u8;
        let (alive, dispatched) = (state.phase != Phase::Ended, state.phase.is_dispatched());
        match order {
            Order::Pass => self.layers.passes.push_back((level, job)),
            Order::Wake(time) => {
                let time = time.max(self.world.now);
                if std::mem::replace(&mut self.layers.all[from as usize].due[job], time) != time || time == 0 {
                    self.plan_wake(time, from, job);
                }
            }
            Order::Requeue(cause) if alive && state.level > level => {
                let inside = level as usize + 1..self.stack(job).len().min(state.level as usize + 1);
                if dispatched {
                    self.note_requeue(job, by, cause, |_| true);
                }
                self.world.jobs[job].level = level;
                self.layers.passes.retain(|pass| pass.1 != job || pass.0 <= level);
                inside.for_each(|inner| self.tell_one(self.stack(job)[inner], job, News::Withdrawn));
                self.delete_pods(job);
            }
            Order::Recreate(sets, cause) if dispatched => self.recreate(job, &sets, by, cause),
            Order::Fail(reason) if alive => {
                self.fail(job, by, reason);
                self.delete_pods(job);
            }
            Order::Abandon(reason) if alive => self.fail(job, by, reason),
            Order::Delete => self.delete_pods(job),
            Order::Force => self.each_pod(job, |run, pod| {
                if !run.world.pods[pod].step.is_live() {
                    run.remove_pod(pod)
                }
            }),
            Order::Break(reason) if dispatched => self.break_job(job, by, reason),
            Order::Replace { set, index, number } if dispatched => self.replace_pod(job, set, index, number),
            Order::Flavor { set, flavor } => {
                let flavors = &mut self.flavors[job];
                flavors.resize(flavors.len().max(set as usize + 1), 0);
                flavors[set as usize] = flavor;
            }
            Order::Tell(why) => self.trace_job("waiting", job, Some(by), Some(why)),
            Order::Warm(warm) => self.world.jobs[job].warm = warm,
            Order::Requeue(_) | Order::Recreate(..) | Order::Fail(_) | Order::Abandon(_) => {}
            Order::Break(_) | Order::Replace { .. } => {}
        }
    }

    #[inline]
    pub fn settle_controllers(&mut self) {
        if self.layers.stirred {
            self.settle_once();
        }
    }

    #[inline(never)]
    fn settle_once(&mut self) {
        while let Some(job) = self.layers.changed.pop() {
            self.tell_of_change(job);
        }
        self.layers.stirred = false;
        for controller in 0..self.layers.all.len() {
            self.layers.orders.from = controller as u8;
            self.layers.all[controller].controller.settle(&self.world, &mut self.layers.orders);
            self.obey();
        }
        while let Some((level, job)) = self.layers.passes.pop_front() {
            let state = &mut self.world.jobs[job];
            if state.level == level && state.phase != Phase::Ended {
                state.level += 1;
                let outermost = self.layers.all[self.stack(job)[0] as usize].setup.name();
                self.offer(job, Some(outermost));
            }
        }
        while let Some(time) = self.layers.orders.alarms.pop() {
            self.plan(time, Kind::Alarm, 0, 0);
        }
        while let Some(job) = self.layers.buried.pop() {
            for level in 0..self.stack(job).len() {
                let controller = self.stack(job)[level] as usize;
                self.layers.all[controller].due[job] = NEVER;
            }
            self.world.jobs.free(job);
        }
    }
}
