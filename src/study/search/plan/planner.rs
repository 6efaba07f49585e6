//! Decides whether a cluster is enough for a load. A quick look narrows the search; fresh replications decide.

use super::TODAY;
use super::cheapest::{Costs, Room};
use super::targets::{Role, Target, Targets};
use crate::doc::Error;
use crate::stats::{Metric, Replication, is_overloaded};
use crate::study::requirement::{Check, Requirement};
use crate::study::runner::{Caps, Runner};
use crate::study::search::trials::{Point, Subject, Trials};
use serde::Serialize;
use std::slice::from_ref;

/// A close call is looked at again with these multiples of the replications. The looks share the 5%.
const LOOKS: [usize; 3] = [1, 3, 9];
const CONFIDENCE: f64 = 1.0 - 2.0 * 0.05 / LOOKS.len() as f64;
/// From this many nodes on, one more or less is under 1% of the bill, which is not worth a second look.
const LARGE: usize = 128;
/// The replications of a cluster that is only shown beside a large answer.
const GLANCE: usize = 4;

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

#[derive(Clone)]
pub struct Graded {
    pub point: Point,
    pub grade: Grade,
}

#[derive(Clone, Copy, PartialEq)]
enum Among {
    AllTargets,
    HelpedTargets,
}

/// What a cluster costs an hour, given its replications.
pub type PerHour<'a> = &'a dyn Fn(&[usize], &[Replication]) -> f64;

/// The points of a search, which it knows as steps along each axis.
pub struct Space<'a> {
    pub costs: Costs,
    pub point_of: &'a dyn Fn(&[usize]) -> Point,
    /// The steps to start from, if theory suggests any.
    pub start: Option<Point>,
    /// The whole bill, where `costs` are only a part of it.
    pub measured_bill: Option<PerHour<'a>>,
}

pub struct Found {
    /// The nearest miss, if none is enough.
    pub point: Point,
    /// Whether every cheaper point was ruled out.
    pub proved: bool,
}

pub struct Planner<'a> {
    pub search: Trials<'a>,
    pub fresh: Trials<'a>,
    pub targets: Targets,
    today: Point,
    /// What `baseline` means: today's cluster, unless that cannot be simulated to the end.
    anchor: Point,
    pub replications: usize,
}

/// Whether every pool of a point is large or empty.
pub fn is_large(point: &[usize]) -> bool {
    point[..point.len() - 1].iter().filter(|&&count| count > 0).min().is_some_and(|&least| least >= LARGE)
}

/// Searching.
impl<'a> Planner<'a> {
    pub fn new(subject: &'a dyn Subject, runner: &'a Runner, targets: Targets, today: Point, count: usize) -> Self {
        Self {
            search: Trials::for_search(subject, runner),
            fresh: Trials::fresh(subject, runner),
            targets,
            anchor: today.clone(),
            today,
            replications: count,
        }
    }

    /// Learns from the roomiest point what a healthy replication takes, and what waits no number of nodes avoids.
    /// Tells whether a workload waits long even there.
    pub fn start_from(&mut self, top: &Point) -> Result<bool, Error> {
        self.search.caps = Caps::default();
        self.search.run(from_ref(top), 2);
        self.search.valid(top)?;
        let runs = self.search.runs(top);
        let is_absent = |metric: &Metric| {
            !Metric::COMMON.contains(metric) && !runs.is_empty() && runs.iter().all(|run| !run_has(run, *metric))
        };
        if let Some(metric) = self.targets.required().map(|required| required.metric).find(is_absent) {
            return Err(Error::new(format!("this scenario gives no {}; leave that --require out", metric.name())));
        }
        let mut caps = Caps::beyond(runs);
        let lighter_by = (TODAY / top[top.len() - 1].max(1)).max(1) as u64;
        self.fresh.caps = Caps { backlog: None, ..caps.times(4 * lighter_by) };
        self.fresh.run(from_ref(&self.today), 2);
        let today = self.fresh.first(&self.today, 2);
        // A light load says little about the events of a heavy one.
        caps.events = caps.events.max(Caps::beyond(today).events).map(|events| 4 * events);
        self.anchor = if today.is_empty() { top.clone() } else { self.today.clone() };
        let is_eased = self.targets.guard_against_starvation(runs, today);
        // Only the quick look goes by the backlog. A target may allow a long queue, and then the fresh
        // replications carry on below the guess.
        self.search.caps = caps;
        self.fresh.caps = Caps { backlog: None, ..caps.times(2) };
        Ok(is_eased)
    }

    /// The cheapest point that is enough. [`Self::start_from`] must have seen the top of the space.
    pub fn find(&mut self, space: &Space) -> Found {
        let Space { costs, point_of, .. } = space;
        let mut glance = |steps: &[usize]| self.quick_look(&point_of(steps));
        let (guess, proved) = match &space.start {
            _ if glance(&costs.top()) != Room::Enough => (costs.top(), true),
            Some(start) => (costs.settle(start, glance).unwrap_or_else(|| costs.top()), true),
            None => costs.cheapest(|steps| glance(steps) == Room::Enough),
        };
        let settled = match space.measured_bill {
            Some(bill) => self.lower_the_bill(space, guess, bill),
            None => costs.settle(&guess, |steps| self.decide(&point_of(steps), Among::HelpedTargets).1),
        };
        let proved = proved && (space.measured_bill.is_none() || costs.0.len() == 1);
        Found { point: point_of(&settled.unwrap_or_else(|| costs.top())), proved }
    }

    /// Beside an autoscaler, more fixed nodes can cost less in all, since they replace dearer ones.
    fn lower_the_bill(&mut self, space: &Space, guess: Point, bill: PerHour) -> Option<Point> {
        let Space { costs, point_of, .. } = space;
        let count = self.replications;
        let strides = costs.top().iter().map(|top| (top / 8).max(1)).collect();
        let rough = costs.descend(guess, strides, |steps| {
            let point = point_of(steps);
            let is_enough = self.quick_look(&point) == Room::Enough && self.search.run(from_ref(&point), GLANCE);
            is_enough.then(|| bill(&point, self.search.first(&point, GLANCE)))
        });
        let enough = costs.raise(&rough, &mut |steps| self.decide(&point_of(steps), Among::HelpedTargets).1)?;
        Some(costs.descend(enough, vec![1; rough.len()], |steps| {
            let point = point_of(steps);
            let is_enough = self.decide(&point, Among::HelpedTargets).1 == Room::Enough;
            is_enough.then(|| bill(&point, self.fresh.first(&point, count)))
        }))
    }

    /// By how much a point missed each requirement at its quick look. Without end, if its queue only grows.
    pub fn misses(&self, point: &Point) -> Vec<f64> {
        let runs = self.search.runs(point);
        let miss = |required: &Requirement| match runs.is_empty() || is_overloaded(runs) {
            true => f64::INFINITY,
            false => required.check(runs, self.search.first(&self.anchor, runs.len())).gap.mean.max(0.0),
        };
        self.targets.required().map(miss).collect()
    }

    /// Judges a point on the mean of a few replications that are never reported.
    pub fn quick_look(&mut self, point: &Point) -> Room {
        let mut room = Room::Short;
        for &count in if is_large(point) { &[2, 4][..] } else { &[2, 4, 8] } {
            if !replicate(&mut self.search, &self.targets, point, &self.anchor, count) {
                return Room::Short;
            }
            let runs = self.search.first(point, count);
            if runs.is_empty() {
                return Room::Short;
            }
            let mut checks = self.targets.checks(runs, self.search.first(&self.anchor, count));
            checks.retain(|(target, _)| target.is_helped);
            let gaps = || checks.iter().map(|(_, check)| check.gap.with_confidence(0.8));
            if gaps().any(|gap| gap.low() > 0.0) || runs.iter().all(|run| run.overloaded) {
                return Room::Short;
            }
            let is_met = checks.iter().all(|(_, check)| check.met) && !is_overloaded(runs);
            room = if is_met { Room::Enough } else { Room::Close };
            // Any share of lost jobs is open on so few, and more of them would not close it.
            let is_open = |(target, check): &(&Target, Check)| {
                target.role != Role::AgainstLoss && check.gap.with_confidence(0.8).high() > 0.0
            };
            if is_met && !checks.iter().any(is_open) {
                break;
            }
        }
        room
    }
}

/// Deciding.
impl Planner<'_> {
    /// Judges a point by every target, on as many fresh replications as that takes.
    pub fn grade(&mut self, point: &Point) -> Grade {
        self.decide(point, Among::AllTargets).0
    }

    /// The same, but a point that has not been judged yet gets only a few replications if those leave no doubt.
    pub fn glance(&mut self, point: &Point) -> Grade {
        if self.fresh.runs(point).len() > GLANCE {
            return self.grade(point);
        }
        match self.look(point, Among::AllTargets, GLANCE.min(self.replications), CONFIDENCE) {
            (_, Room::Close) => self.grade(point),
            (grade, _) => grade,
        }
    }

    /// Whether a point has figures worth drawing. One that seems overloaded gets no further replications.
    pub fn keeps_up(&mut self, point: &Point, count: usize) -> bool {
        let drawn = |trials: &Trials| !(trials.runs(point).is_empty() || is_overloaded(trials.runs(point)));
        let trials = &mut self.fresh;
        trials.run(from_ref(point), 2) && drawn(trials) && trials.run(from_ref(point), count) && drawn(trials)
    }

    /// How all fresh replications of a point stand to each target.
    pub fn checks(&self, point: &[usize]) -> Vec<(&Target, Check)> {
        let runs = self.fresh.runs(point);
        self.targets.checks(runs, self.fresh.first(&self.anchor, runs.len()))
    }

    fn decide(&mut self, point: &Point, among: Among) -> (Grade, Room) {
        // Two replications are enough to see that the queue only grows and a target is far off.
        self.fresh.run(from_ref(point), 2);
        let runs = self.fresh.first(point, 2);
        let is_far_off = |check: Check| check.gap.mean > 2.0 * check.limit.abs();
        if is_overloaded(runs) && self.targets.required().any(|required| is_far_off(required.check(runs, &[]))) {
            return (Grade::Overloaded, Room::Short);
        }
        if is_large(point) {
            // What misses on half the replications is hardly going to be clear of the noise on all.
            let half = self.look(point, among, (self.replications / 2).max(2), 0.95);
            return if half.0 == Grade::Misses { half } else { self.look(point, among, self.replications, 0.95) };
        }
        let mut seen = (Grade::Unsure, Room::Close);
        for times in LOOKS {
            let count = times * self.replications;
            seen = self.look(point, among, count, CONFIDENCE);
            if seen.1 == Room::Short || (seen.1 == Room::Enough && !self.loses_more(point, count)) {
                break;
            }
        }
        seen
    }

    /// Whether a point loses more jobs than today, by however little. The guard puts a small rise down to chance, and
    /// the cheapest point tends to have one that is real, so it takes more replications to tell.
    fn loses_more(&self, point: &Point, count: usize) -> bool {
        let checks = self.targets.checks(self.fresh.first(point, count), self.fresh.first(&self.anchor, count));
        checks.iter().any(|(target, check)| target.role == Role::AgainstLoss && check.figure.mean > check.limit)
    }

    fn look(&mut self, point: &Point, among: Among, count: usize, confidence: f64) -> (Grade, Room) {
        let is_complete = replicate(&mut self.fresh, &self.targets, point, &self.anchor, count);
        let runs = self.fresh.first(point, count);
        if self.fresh.valid(point).is_err() {
            return (Grade::Invalid, Room::Short);
        } else if !is_complete || runs.is_empty() || is_overloaded(runs) {
            return (Grade::Overloaded, Room::Short);
        }
        let mut checks = self.targets.checks(runs, self.fresh.first(&self.anchor, count));
        checks.retain(|(target, _)| among == Among::AllTargets || target.is_helped);
        let holds = |(target, check): &(&Target, Check)| {
            check.met && (target.role != Role::Required || check.gap.with_confidence(confidence).high() <= 0.0)
        };
        if checks.iter().all(holds) {
            (Grade::Meets, Room::Enough)
        } else if checks.iter().any(|(_, check)| check.gap.with_confidence(confidence).low() > 0.0) {
            (Grade::Misses, Room::Short)
        } else if checks.iter().all(|(_, check)| check.met) {
            (Grade::Unsure, Room::Close)
        } else {
            (Grade::Misses, Room::Close)
        }
    }
}

/// Runs a point, and the anchor beside it if a target needs that. False if the user has stopped the study.
fn replicate(trials: &mut Trials, targets: &Targets, point: &Point, anchor: &Point, count: usize) -> bool {
    trials.run(from_ref(point), count)
        && (!targets.need_today(trials.first(point, count)) || trials.run(from_ref(anchor), count))
}

fn run_has(run: &Replication, metric: Metric) -> bool {
    let mut scopes = std::iter::once(&run.cluster).chain(run.scopes.iter().map(|scope| &scope.values));
    scopes.any(|values| !values.get(metric).is_nan())
}
