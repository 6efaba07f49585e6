//! Decides whether a cluster is enough for a load. A quick look narrows the search; fresh replications decide.
//!
//! A point is the count of each pool, and then the load in thousandths of today's.

use super::cheapest::Costs;
use crate::doc::Error;
use crate::stats::{Estimate, Measure, Metric, is_overloaded};
use crate::study::runner::{Caps, Runner};
use crate::study::search::limit::Limit;
use crate::study::search::objective::Objective;
use crate::study::search::trials::{Point, Subject, Trials};
use serde::Serialize;
use std::slice::from_ref;

pub const TODAY: usize = 1000;
/// A close call is looked at again with these multiples of the replications. The looks share the 5%.
const LOOKS: [usize; 3] = [1, 3, 9];
const CONFIDENCE: f64 = 1.0 - 2.0 * 0.05 / LOOKS.len() as f64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Meets,
    /// It meets every requirement on the mean, and not clear of the noise.
    Unsure,
    Misses,
    /// The queue only grows.
    Overloaded,
    Invalid,
}

pub struct Planner<'a> {
    pub search: Trials<'a>,
    pub fresh: Trials<'a>,
    /// Every limit.
    pub objective: Objective,
    /// The limits that more nodes help to meet. The search follows these alone.
    helped: Objective,
    pub replications: usize,
}

pub struct Found {
    /// The nearest miss, if none is enough.
    pub point: Point,
    /// Whether every cheaper point was ruled out.
    pub proved: bool,
}

impl<'a> Planner<'a> {
    pub fn new(subject: &'a dyn Subject, runner: &'a Runner, limits: Vec<Limit>, today: Point, count: usize) -> Self {
        let objective = Objective { goals: Vec::new(), limits, anchor: today, must_keep_up: true };
        let mut helped = objective.clone();
        helped.limits.retain(|limit| !hurt_by_nodes(limit));
        let (search, fresh) = (Trials::for_search(subject, runner), Trials::fresh(subject, runner));
        Self { search, fresh, objective, helped, replications: count }
    }

    /// For a search of the load, where a lighter one also means fewer jobs.
    pub fn expect_fewer_jobs(&mut self) {
        let counts_work = |limit: &Limit| {
            matches!(
                limit.requirement.metric,
                Metric::JobsSubmitted | Metric::JobsCompleted | Metric::PodsScheduled | Metric::UsefulGpuHours
            )
        };
        self.helped.limits.retain(|limit| !(!limit.requirement.at_most && counts_work(limit)));
    }

    /// The cheapest point that is enough. `point_of` turns steps of `costs` into a point.
    pub fn find(&mut self, costs: &Costs, point_of: &dyn Fn(&[usize]) -> Point) -> Result<Found, Error> {
        let top = point_of(&costs.top());
        self.start_from(&top)?;
        let (guess, proved) = match self.looks_enough(&top) {
            true => costs.cheapest(|steps| self.looks_enough(&point_of(steps))),
            false => (costs.top(), true),
        };
        let helped = self.helped.clone();
        let settled = costs.settle(&guess, |steps| self.grade_by(&helped, &point_of(steps)) == Grade::Meets);
        let steps = settled.unwrap_or_else(|| if self.fresh.runner.cancelled() { guess } else { costs.top() });
        Ok(Found { point: point_of(&steps), proved })
    }

    /// Learns from the roomiest point what a healthy replication takes.
    fn start_from(&mut self, top: &Point) -> Result<(), Error> {
        self.search.caps = Caps::default();
        self.search.run(from_ref(top), 2);
        self.search.valid(top)?;
        let mut required = self
            .objective
            .limits
            .iter()
            .filter(|limit| !limit.is_guard)
            .map(|limit| limit.check(self.search.runs(top), &[]).measure);
        let (runs, optional) = (self.search.runs(top), |measure: &Measure| !measure.metric.always_listed());
        if let Some(measure) = required.find(|m| optional(m) && !runs.is_empty() && m.estimate(runs).mean.is_nan()) {
            return Err(Error::new(format!("this scenario gives no {}; leave that --require out", measure.name())));
        }
        let mut caps = Caps::beyond(self.search.runs(top));
        let today = self.objective.anchor.clone();
        self.search.caps = Caps { backlog: None, ..caps.times(4 * (TODAY / top[top.len() - 1].max(1)).max(1) as u64) };
        self.search.run(from_ref(&today), 2);
        // A light load says little about the events of a heavy one.
        caps.events = caps.events.max(Caps::beyond(self.search.runs(&today)).events).map(|events| 4 * events);
        let anchor = if self.search.runs(&today).is_empty() { top.clone() } else { today };
        for objective in [&mut self.objective, &mut self.helped] {
            objective.anchor = anchor.clone();
        }
        // Only the quick look goes by the backlog. A target may allow a long queue, and then the fresh
        // replications carry on below the guess.
        (self.search.caps, self.fresh.caps) = (caps, Caps { backlog: None, ..caps.times(2) });
        Ok(())
    }

    fn looks_enough(&mut self, point: &Point) -> bool {
        let mut enough = false;
        for count in [2, 4, 8] {
            if !self.helped.run(&mut self.search, from_ref(point), count) {
                return false;
            }
            enough = self.helped.meets(&self.search, point, count);
            let gaps = self.helped.gaps(&self.search, point, count).into_iter().map(|gap| gap.with_confidence(0.8));
            let open = |gap: &Estimate| gap.low() < 0.0 && gap.high() > 0.0;
            if gaps.clone().any(|gap| gap.low() > 0.0) || !gaps.clone().any(|gap| open(&gap)) {
                break;
            }
        }
        enough
    }

    /// Whether a point has figures worth drawing. One that seems overloaded gets no further replications.
    pub fn keeps_up(&mut self, point: &Point) -> bool {
        let drawn = |trials: &Trials| !(trials.runs(point).is_empty() || is_overloaded(trials.runs(point)));
        let trials = &mut self.fresh;
        trials.run(from_ref(point), 2)
            && drawn(trials)
            && trials.run(from_ref(point), self.replications)
            && drawn(trials)
    }

    /// Judges a point by every limit, on as many fresh replications as that takes.
    pub fn grade(&mut self, point: &Point) -> Grade {
        self.grade_by(&self.objective.clone(), point)
    }

    fn grade_by(&mut self, objective: &Objective, point: &Point) -> Grade {
        let trials = &mut self.fresh;
        // Two replications are enough to see that the queue only grows and a target is far off.
        trials.run(from_ref(point), 2);
        let mut required = objective.limits.iter().filter(|limit| !limit.is_guard);
        let far_off = required.any(|limit| limit.excess(limit.gap(trials.first(point, 2), &[]).mean) > 1.0);
        if far_off && is_overloaded(trials.first(point, 2)) {
            return Grade::Overloaded;
        }
        let mut grade = Grade::Unsure;
        for count in LOOKS.map(|times| times * self.replications) {
            if !trials.run(from_ref(point), count) {
                break;
            } else if trials.valid(point).is_err() {
                return Grade::Invalid;
            } else if trials.runs(point).is_empty() || is_overloaded(trials.first(point, count)) {
                return Grade::Overloaded;
            }
            let gaps = |trials: &Trials, guards: bool| -> Vec<Estimate> {
                let gaps = objective.limits.iter().zip(objective.gaps(trials, point, count));
                gaps.filter(|(limit, _)| limit.is_guard == guards)
                    .map(|(_, gap)| gap.with_confidence(CONFIDENCE))
                    .collect()
            };
            // The guards need the anchor's replications too, so they wait until the requirements are clear.
            let mut open = gaps(trials, false);
            if open.iter().all(|gap| gap.high() <= 0.0) && objective.run(trials, from_ref(point), count) {
                open = gaps(trials, true);
                if open.iter().all(|gap| gap.mean <= 0.0) {
                    return Grade::Meets;
                }
            }
            if open.iter().any(|gap| gap.low() > 0.0) {
                return Grade::Misses;
            }
            grade = if objective.meets(trials, point, count) { Grade::Unsure } else { Grade::Misses };
        }
        grade
    }
}

/// Whether a larger cluster, or a lighter load, makes it harder to meet.
fn hurt_by_nodes(limit: &Limit) -> bool {
    match limit.requirement.metric {
        Metric::CpuAllocation | Metric::MemoryAllocation | Metric::GpuAllocation | Metric::GpuGoodput => {
            !limit.requirement.at_most
        }
        Metric::Cost | Metric::NodesMean | Metric::IdleGpuHours => limit.requirement.at_most,
        _ => false,
    }
}
