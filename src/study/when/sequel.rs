//! The controller that carries a dump on: it submits the dump's jobs and new ones, notes when each waiting job gets
//! somewhere, and ends the run when the last has.

use super::lengths::DRAWS;
use super::newcomers::JobStream;
use super::roster::{ForecastJobs, Length};
use crate::api::{
    Controller, ControllerSetup, Interests, JobRole, News, Order, Orders, PodOrder, RunMetrics, Submission, Trial,
};
use crate::base::dist::{Dist, normal_quantile};
use crate::base::order::Arrange;
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::time::{self, MINUTE, NEVER, Time};
use crate::cluster::{JobId, World};
use crate::model::{Model, PlacedPod};
use crate::stats::Curve;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

/// A run gives up after this many new jobs, and what has not happened by then counts as later than that.
const MOST_NEWCOMERS: u64 = 20_000;
/// A source pauses while this many of its new jobs wait. More behind them would change nothing but the cost.
const MOST_IN_LINE: u32 = 200;
/// How long each job of a rehearsal goes on.
const BRIEFLY: Time = MINUTE;
const CURVES: [&str; 3] = ["admitted", "placed", "reach"];

/// By job of the dump, the seconds until it was admitted and until all its pods had nodes; infinite if it never was.
#[derive(Default)]
pub struct Milestones {
    pub admitted: Vec<f32>,
    pub placed: Vec<f32>,
    /// How far the run looked, if it gave up.
    pub reach: f32,
}

impl Milestones {
    /// The curves of a run that are its milestones.
    pub fn among(mut curves: Vec<Curve>) -> Vec<Curve> {
        curves.split_off(curves.len() - CURVES.len())
    }

    pub fn of(curves: Vec<Curve>) -> Self {
        let mut points = curves.into_iter().map(|curve| curve.points);
        let [admitted, placed, reach] = CURVES.map(|_| points.next().expect("the sequel reports each"));
        Self { admitted, placed, reach: reach[0] }
    }
}

/// What a run waits for a job to do.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Nothing,
    Admission,
    Nodes,
}

pub struct Sequel {
    roster: Arc<ForecastJobs>,
    is_rehearsal: bool,
    /// By job of the dump.
    goals: Vec<Goal>,
    /// By source, the jobs that newcomers take after.
    models: Vec<Vec<usize>>,
}

impl Sequel {
    pub fn rehearsal(roster: Arc<ForecastJobs>) -> Self {
        let goals =
            roster.entries.iter().map(|entry| if entry.is_awaited { Goal::Nodes } else { Goal::Nothing }).collect();
        Self { roster, is_rehearsal: true, goals, models: Vec::new() }
    }

    /// It waits for nothing that did not happen in the rehearsal, and makes no more jobs like those.
    pub fn after(roster: Arc<ForecastJobs>, rehearsal: &Milestones) -> Self {
        let goal = |job: usize| match (rehearsal.admitted[job].is_finite(), rehearsal.placed[job].is_finite()) {
            (_, true) => Goal::Nodes,
            (true, false) if roster.entries[job].adoption.is_none() => Goal::Admission,
            _ => Goal::Nothing,
        };
        let goals: Vec<Goal> = (0..roster.entries.len()).map(goal).collect();
        let is_sound = |job: &usize| !roster.entries[*job].is_awaited || goals[*job] == Goal::Nodes;
        let models = roster.sources.iter().map(|own| own.models.iter().copied().filter(is_sound).collect()).collect();
        Self { roster, is_rehearsal: false, goals, models }
    }
}

impl ControllerSetup for Sequel {
    fn name(&self) -> &'static str {
        "when"
    }

    fn governs(&self, workload: usize) -> bool {
        workload < self.roster.workloads.len()
    }

    fn interests(&self) -> Interests {
        Interests { jobs: JobRole::Watcher, ..Interests::NONE }
    }

    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        let gap = |(index, source): (u64, &JobStream)| {
            let luck =
                libm::exp(source.doubt * (normal_quantile(key.named("rate").with(index).unit()) - source.doubt / 2.0));
            Dist::Exponential { mean: 1.0 / (source.per_second * luck) }
        };
        let never = vec![f32::INFINITY; self.goals.len()];
        Some(Box::new(Player {
            sequel: self,
            key,
            law: key.named("law").below(DRAWS as u64) as usize,
            gaps: (0..).zip(&self.roster.sources).map(gap).collect(),
            due: BinaryHeap::new(),
            in_line: vec![0; self.models.len()],
            newcomers: 0,
            submitted: VecDeque::new(),
            starting: &[],
            parts: SideTable::default(),
            measured: BTreeSet::new(),
            open: self.goals.iter().filter(|&&goal| goal != Goal::Nothing).count(),
            seen: Milestones { admitted: never.clone(), placed: never, reach: time::seconds(model.end()) as f32 },
        }))
    }
}

/// What a job of the run is to the sequel.
#[derive(Clone, Copy, Default)]
enum Part {
    #[default]
    None,
    Awaited(usize),
    /// It was running, and is done after this long unless it has to start again.
    Running(Time),
    /// A new job of this source, which has yet to be admitted.
    Newcomer(usize),
}

struct Player<'a> {
    sequel: &'a Sequel,
    key: Key,
    /// Which of the plausible laws holds in this run.
    law: usize,
    /// By source: the time between its jobs, and how many of them wait.
    gaps: Vec<Dist>,
    in_line: Vec<u32>,
    /// When each source's next job comes.
    due: BinaryHeap<Reverse<(Time, usize)>>,
    newcomers: u64,
    /// For the jobs that it has submitted and not yet heard of, in order, each with its pods that are starting.
    submitted: VecDeque<(Part, &'a [PlacedPod])>,
    /// The pods of the job last heard of that are starting on their nodes.
    starting: &'a [PlacedPod],
    parts: SideTable<Part>,
    /// The run goes on for as long as these do.
    measured: BTreeSet<JobId>,
    /// How many jobs have yet to reach their goals. With none, nothing more is noted.
    open: usize,
    seen: Milestones,
}

impl Player<'_> {
    fn whole_length(&self, length: Length, run: Time, key: Key) -> Time {
        match length {
            Length::Known(NEVER) => NEVER,
            _ if self.sequel.is_rehearsal => run + BRIEFLY,
            Length::Known(whole) => whole,
            Length::Drawn(kind) => self.sequel.roster.laws[kind][self.law].draw(run, key),
        }
    }

    fn plan_newcomer(&mut self, source: usize, now: Time, orders: &mut Orders) {
        let gap = self.gaps[source].draw(self.key.named("gap").with(source as u64).with(now));
        let time = now.saturating_add(gap.max(1));
        self.due.push(Reverse((time, source)));
        orders.alarm(time);
    }

    fn submit_newcomer(&mut self, source: usize, now: Time, orders: &mut Orders) {
        let (key, models) = (self.key.named("newcomers").with(self.newcomers), &self.sequel.models[source]);
        let like = &self.sequel.roster.entries[models[key.below(models.len() as u64) as usize]];
        let class = like.newcomer_class.expect("each model has a class for newcomers");
        let (name, work) = (format!("new job {}", self.newcomers), self.whole_length(like.length, 0, key.with(0)));
        orders.submit(Submission { name, class, work: Some(work), age: 0, measured: false, adoption: None });
        self.submitted.push_back((Part::Newcomer(source), &[]));
        self.newcomers += 1;
        self.in_line[source] += 1;
        if self.in_line[source] < MOST_IN_LINE {
            self.plan_newcomer(source, now, orders);
        }
    }

    fn follow(&mut self, job: JobId, index: usize, news: News, world: &World, orders: &mut Orders) {
        let (state, now) = (&world.jobs[job], time::seconds(world.now) as f32);
        let is_placed = state.phase.is_dispatched() && state.bound >= state.wanted;
        if matches!(news, News::Deployed | News::Adopted) {
            self.seen.admitted[index] = self.seen.admitted[index].min(now);
        }
        if is_placed {
            self.seen.placed[index] = now;
        }
        if is_placed || news == News::Ended || (news == News::Deployed && self.sequel.goals[index] == Goal::Admission) {
            self.parts[job] = Part::None;
            self.open -= 1;
            if self.open == 0 {
                self.end(orders);
            }
        }
    }

    fn end(&mut self, orders: &mut Orders) {
        self.open = 0;
        std::mem::take(&mut self.measured).into_iter().for_each(|job| orders.give(job, Order::Complete));
    }
}

impl Controller for Player<'_> {
    fn begin(&mut self, _: &World, orders: &mut Orders) {
        let entries = &self.sequel.roster.entries;
        let mut active: Vec<(usize, u32)> =
            (0..entries.len()).filter_map(|job| Some((job, entries[job].class?))).collect();
        active.arrange_by_key(|&(job, _)| (entries[job].adoption.is_none(), Reverse(entries[job].past.admitted_for)));
        for (job, class) in active {
            let (entry, measured) = (&entries[job], self.sequel.goals[job] != Goal::Nothing);
            let whole =
                self.whole_length(entry.length, entry.run.unwrap_or(0), self.key.named("jobs").with(job as u64));
            let part = match entry.run {
                _ if measured => Part::Awaited(job),
                Some(run) if whole != NEVER => Part::Running(whole.saturating_sub(run).max(1)),
                _ => Part::None,
            };
            self.submitted.push_back((part, &entry.starting));
            let (name, age, adoption) = (entry.name.clone(), entry.past.age, entry.adoption.clone());
            orders.resume(Submission { name, class, work: Some(whole), age, measured, adoption }, entry.past.clone());
        }
        for source in (0..self.sequel.models.len()).filter(|&source| !self.sequel.models[source].is_empty()) {
            self.plan_newcomer(source, 0, orders);
        }
    }

    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        if news == News::Submitted {
            (self.parts[job], self.starting) = self.submitted.pop_front().unwrap_or_default();
            self.measured.extend(world.jobs[job].measured.then_some(job));
        } else if news == News::Adopted && !self.starting.is_empty() {
            let nodes: FxHashMap<_, _> = self.starting.iter().map(|pod| ((pod.set, pod.index), pod.node)).collect();
            for pod in world.pod_ids(job) {
                if let Some(&node) = nodes.get(&(world.pods[pod].set, world.pods[pod].index)) {
                    orders.give_pod(world.pod_ref(pod), PodOrder::Pin(node));
                }
            }
        } else if news == News::Ended {
            self.measured.remove(&job);
        }
        match (self.parts[job], news) {
            _ if self.open == 0 => {}
            (Part::Awaited(index), _) => self.follow(job, index, news, world, orders),
            (Part::Running(rest), News::Adopted) => orders.give(job, Order::Wake(rest)),
            (Part::Running(_), News::Timer) => orders.give(job, Order::Complete),
            (Part::Running(_), News::Withdrawn) => self.parts[job] = Part::None,
            (Part::Newcomer(source), News::Deployed | News::Ended) => {
                self.parts[job] = Part::None;
                self.in_line[source] -= 1;
                if self.in_line[source] + 1 == MOST_IN_LINE {
                    self.plan_newcomer(source, world.now, orders);
                }
            }
            _ => {}
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let now = trial.world().now;
        let Some(Reverse((_, source))) = self.due.pop().filter(|_| self.open > 0) else { return };
        if self.newcomers < MOST_NEWCOMERS {
            self.submit_newcomer(source, now, orders);
        } else {
            self.seen.reach = time::seconds(now) as f32;
            self.end(orders);
        }
    }

    fn report(&mut self, _: &World, report: &mut RunMetrics) {
        let Milestones { admitted, placed, reach } = std::mem::take(&mut self.seen);
        let curves = CURVES.into_iter().zip([admitted, placed, vec![reach]]);
        report.curves.extend(curves.map(|(name, points)| Curve { name: name.into(), points }));
    }
}
