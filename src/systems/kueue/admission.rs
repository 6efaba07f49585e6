//! Kueue during one replication: it runs cycles until nothing more comes of them, and carries out what they decide.
//!
//! Upstream's lags of about a second take no time here, but they keep their order. At one instant, the heads that are
//! in their queues go first; then victims give back their quota; and last the jobs that were set aside come back.

use super::Kueue;
use super::consumption::Consumption;
use super::cycle::{Entry, Progress, Step};
use super::figures::Figures;
use super::ledger::{Holders, Ledger};
use super::rota::Rota;
use super::topology::Room;
use super::waiting::Waiting;
use super::workload::Workload;
use crate::api::{Controller, Event, News, NodeEvent, Orders, PodEvent, RunMetrics, Trial};
use crate::base::slab::SideTable;
use crate::base::time::Time;
use crate::cluster::{JobId, World};
use crate::model::Model;
use crate::policy::quota::Usage;
use std::collections::VecDeque;

pub struct Admission<'a> {
    pub kueue: &'a Kueue,
    pub workloads: SideTable<Workload>,
    pub ledger: Ledger<'a>,
    pub holders: Holders,
    pub waiting: Waiting<'a>,
    pub consumption: Consumption<'a>,
    pub rota: Rota<'a>,
    pub figures: Figures<'a>,
    pub steps: VecDeque<Step>,
    /// Kept between cycles for its memory.
    pub entries: Vec<Entry>,
    /// The jobs that have been preempted, and are evicted when the instant next settles.
    pub victims: Vec<JobId>,
    /// Jobs that came just as quota was freed. Upstream notices that late, so they get no start on those set aside.
    pub newcomers: Vec<JobId>,
    /// Jobs from before the run, of which the trace has yet to say why they wait.
    pub unexplained: Vec<JobId>,
    /// The jobs that hold quota and are not ready.
    pub unready: usize,
    pub admissions: u64,
    /// What pods outside topology-aware scheduling held when it was last looked at.
    held_by_others: [i64; 3],
    /// By queue, when its resting head is looked at again because usage has been sampled.
    samples_due: Vec<Option<Time>>,
}

impl<'a> Admission<'a> {
    pub fn new(kueue: &'a Kueue, model: &'a Model) -> Self {
        let queues = &kueue.queues;
        Self {
            kueue,
            workloads: SideTable::default(),
            ledger: Ledger { usage: Usage::new(&queues.tree), room: Room::new(&queues.flavors, model.nodes.len()) },
            holders: Holders::default(),
            waiting: Waiting::new(&kueue.lines),
            consumption: Consumption::new(kueue),
            rota: Rota::new(&queues.tree),
            figures: Figures::new(kueue, model),
            steps: VecDeque::new(),
            entries: Vec::new(),
            victims: Vec::new(),
            newcomers: Vec::new(),
            unexplained: Vec::new(),
            unready: 0,
            admissions: 0,
            held_by_others: [0; 3],
            samples_due: vec![None; queues.all.len()],
        }
    }

    /// Whether `blockAdmission` holds everything up.
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.unready > 0 && self.kueue.config.wait.as_ref().is_some_and(|wait| wait.blocks)
    }

    /// Gives false if it has come to an admission that is blocked.
    #[inline]
    fn take_steps(&mut self, world: &World, orders: &mut Orders) -> bool {
        while let Some(step) = self.steps.front() {
            if matches!(step, Step::Admit(_)) && self.is_blocked() {
                return false;
            }
            match self.steps.pop_front() {
                Some(Step::Admit(entry)) => self.admit(entry, world, orders),
                Some(Step::Preempt { victim, reason, for_queue }) => {
                    self.preempt(victim, reason, for_queue, world, orders)
                }
                None => {}
            }
        }
        true
    }

    #[inline]
    fn run_cycles(&mut self, world: &World, orders: &mut Orders) {
        let mut scans = 0;
        while self.take_steps(world, orders) && !self.rota.awake().is_empty() {
            match self.cycle(world) {
                Progress::Changed => scans = 0,
                Progress::Scanning if scans < self.kueue.queues.flavors.len() => scans += 1,
                Progress::Scanning | Progress::None => self.rest(orders),
            }
        }
    }

    fn rest(&mut self, orders: &mut Orders) {
        for &queue in self.rota.awake() {
            if let Some(head) = self.waiting.head(queue, &self.consumption) {
                self.workloads[head.job].scan.clear();
            }
            let due = self.consumption.next_sample(queue);
            if std::mem::replace(&mut self.samples_due[queue], due) != due {
                due.into_iter().for_each(|time| orders.alarm(time));
            }
        }
        self.rota.rest();
    }

    /// Brings back the jobs that were set aside in the trees where quota was freed, and lets the newcomers in.
    #[inline]
    fn retry(&mut self, now: Time) {
        while let Some(kind) = self.rota.pop_retry() {
            self.rota.wake(self.waiting.bring_back(kind));
        }
        while let Some(job) = self.newcomers.pop() {
            self.join_if_free(job, now);
        }
    }

    fn note_more_room(&mut self) {
        self.kueue.topology_queues.iter().for_each(|&queue| self.rota.note_freed(queue));
    }
}

impl Controller for Admission<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        self.hear_of_job(job, news, world, orders);
    }

    /// It comes only where a flavor has a topology.
    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        match event {
            Event::Pod(pod, PodEvent::Scheduled) => {
                let (state, workload) = (&world.pods[pod], &self.workloads[world.pods[pod].job]);
                if workload.is_pinned && workload.grant.seats.iter().any(|seat| seat.request.set == state.set) {
                    self.ledger.room.seat(pod, world);
                }
            }
            Event::Pod(pod, event) => self.ledger.room.see(pod, event, world),
            Event::Node(_, NodeEvent::Joined { .. } | NodeEvent::Repaired | NodeEvent::Uncordoned) => {
                self.note_more_room();
                orders.alarm(world.now);
            }
            _ => {}
        }
    }

    fn alarm(&mut self, trial: &mut Trial, _: &mut Orders) {
        if self.kueue.config.usage_sharing.is_some() {
            let due = self.samples_due.iter().enumerate().filter(|(_, due)| **due == Some(trial.world().now));
            due.for_each(|(queue, _)| self.rota.stir(queue));
        }
    }

    fn settle(&mut self, world: &World, orders: &mut Orders) {
        if !self.kueue.topology_queues.is_empty() {
            let held = self.ledger.room.held_by_others(world);
            if std::mem::replace(&mut self.held_by_others, held).iter().zip(&held).any(|(then, now)| now < then) {
                self.note_more_room();
            }
        }
        if !self.victims.is_empty() {
            std::mem::take(&mut self.victims).into_iter().for_each(|job| self.evict_victim(job, world, orders));
        }
        self.run_cycles(world, orders);
        if self.victims.is_empty() {
            self.retry(world.now);
            self.run_cycles(world, orders);
        }
        if !self.victims.is_empty() {
            // The jobs that were just admitted get their pods first, as some of them may be among the victims.
            orders.alarm(world.now);
        } else if !self.unexplained.is_empty() {
            self.explain_waits(world, orders);
        }
    }

    fn report(&mut self, world: &World, report: &mut RunMetrics) {
        self.figures.report(world.model, report);
    }
}
