//! What makes one candidate better than another: first the limits that it meets, and then its goals.

use crate::base::order::Arrange;
use crate::report::figure_json;
use crate::stats::{Estimate, Replication, is_overloaded};
use crate::study::search::limit::Limit;
use crate::study::search::trials::{Point, Trials};
use crate::study::verdict::Goal;
use serde_json::{Value as Json, json};
use std::slice::from_ref;

/// What a queue that only grows, or being barred, adds to a candidate's excess: as much as the widest miss.
const GRAVE: f64 = 100.0;

impl Goal {
    /// The figure, turned so that lower is better. What is undefined or never reached is worst.
    pub fn score(&self, runs: &[Replication]) -> f64 {
        let mean = self.measure.estimate(runs).mean;
        match (mean.is_finite(), self.maximize) {
            (false, _) => f64::INFINITY,
            (true, true) => -mean,
            (true, false) => mean,
        }
    }

    /// How much worse `runs` are than `other`, in pairs.
    pub fn worse_by(&self, runs: &[Replication], other: &[Replication]) -> Estimate {
        let unpaired = self.score(runs) - self.score(other);
        if unpaired.is_infinite() {
            return Estimate::exact(unpaired);
        }
        let paired = self.measure.difference(runs, other);
        if self.maximize { paired.negated() } else { paired }
    }
}

/// The lower the better, field by field.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Merit {
    /// Zero if every limit is met; infinite for a candidate that is out.
    pub excess: f64,
    pub score: f64,
}

#[derive(Clone, Debug)]
pub struct Objective {
    /// The search follows the first. A candidate is as good as another only if it is on all of them.
    pub goals: Vec<Goal>,
    pub limits: Vec<Limit>,
    /// What `baseline` stands for in a limit: the baseline, unless that cannot be simulated to the end.
    pub anchor: Point,
    /// Whether a queue that only grows rules a candidate out. Not in a scenario that is overloaded anyway.
    pub must_keep_up: bool,
}

impl Objective {
    /// Runs `points`, and what the limits compare them with.
    pub fn run(&self, trials: &mut Trials, points: &[Point], count: usize) -> bool {
        let is_stressed = self.limits.iter().any(|limit| limit.under_stress);
        let run_reference = |trials: &mut Trials, limit: &Limit| {
            let reference = from_ref(self.reference(limit));
            !points.iter().any(|point| limit.needs_baseline(judged_on(limit, trials).first(point, count)))
                || if limit.under_stress { trials.run_stressed(reference, count) } else { trials.run(reference, count) }
        };
        trials.run(points, count)
            && (!is_stressed || trials.run_stressed(points, count))
            && self.limits.iter().all(|limit| run_reference(trials, limit))
    }

    pub fn reference<'a>(&'a self, limit: &'a Limit) -> &'a Point {
        limit.reference.as_ref().unwrap_or(&self.anchor)
    }

    /// Each limit's gap on the first `count` replications.
    pub fn gaps(&self, trials: &Trials, point: &[usize], count: usize) -> Vec<Estimate> {
        let gap = |limit: &Limit| {
            let (trials, reference) = (judged_on(limit, trials), self.reference(limit));
            if limit.is_guard && reference == point {
                Estimate::exact(0.0)
            } else if limit.under_stress && trials.fault(point).is_some() {
                Estimate::exact(f64::INFINITY)
            } else {
                limit.gap(trials.first(point, count), trials.first(reference, count))
            }
        };
        self.limits.iter().map(gap).collect()
    }

    /// The limits that `point` misses on the mean.
    pub fn missed(&self, trials: &Trials, point: &[usize], count: usize) -> Vec<&Limit> {
        let gaps = self.limits.iter().zip(self.gaps(trials, point, count));
        gaps.filter(|(_, gap)| gap.mean > 0.0).map(|(limit, _)| limit).collect()
    }

    /// Each limit that compares with nothing but the anchor, with the figure of `point` and whether that meets it.
    pub fn limits_json(&self, trials: &Trials, point: &[usize], count: usize) -> Json {
        let entry = |(limit, gap): (&Limit, Estimate)| {
            let check = limit.check(trials.first(point, count), trials.first(&self.anchor, count));
            json!({"requirement": limit.text(), "value": figure_json(check.figure), "met": gap.mean <= 0.0})
        };
        let gaps = self.limits.iter().zip(self.gaps(trials, point, count));
        gaps.filter(|(limit, _)| limit.reference.is_none()).map(entry).collect()
    }

    pub fn excess(&self, gaps: impl IntoIterator<Item = f64>) -> f64 {
        self.limits.iter().zip(gaps).map(|(limit, gap)| limit.excess(gap)).sum()
    }

    pub fn standing(&self, trials: &Trials, point: &[usize], count: usize) -> Merit {
        let runs = trials.first(point, count);
        if runs.is_empty() {
            return Merit { excess: f64::INFINITY, score: f64::INFINITY };
        }
        let is_grave = (self.must_keep_up && is_overloaded(runs)) || trials.barred.as_deref() == Some(point);
        let excess = self.excess(self.gaps(trials, point, count).iter().map(|gap| gap.mean));
        let score = self.goals.first().map_or(0.0, |goal| goal.score(runs));
        Merit { excess: if is_grave { excess + GRAVE } else { excess }, score }
    }

    pub fn meets(&self, trials: &Trials, point: &[usize], count: usize) -> bool {
        self.standing(trials, point, count).excess == 0.0
    }

    /// Best first. Equals keep their order.
    pub fn rank(&self, trials: &Trials, points: &[Point], count: usize) -> Vec<Point> {
        let mut ranked: Vec<_> = points.iter().map(|point| (self.standing(trials, point, count), point)).collect();
        ranked.arrange_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        ranked.into_iter().map(|(_, point)| point.clone()).collect()
    }

    /// Whether `point` misses no more than `other`, and is within `share` of it on every goal.
    pub fn as_good(&self, trials: &Trials, point: &[usize], other: &[usize], count: usize, share: f64) -> bool {
        let is_close = |goal: &Goal| {
            let level = goal.score(trials.first(other, count));
            goal.score(trials.first(point, count)) <= level + share * level.abs()
        };
        self.standing(trials, point, count).excess <= self.standing(trials, other, count).excess
            && self.goals.iter().all(is_close)
    }
}

/// The trials that hold the replications that a limit speaks of.
fn judged_on<'t, 'a>(limit: &Limit, trials: &'t Trials<'a>) -> &'t Trials<'a> {
    trials.stressed().filter(|_| limit.under_stress).unwrap_or(trials)
}
