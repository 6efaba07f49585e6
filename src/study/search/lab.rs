//! Runs candidates and remembers their replications. Replication `n` meets the same jobs and faults under every
//! candidate, so any two can be compared in pairs. Work is decided before it is spread over threads, so their
//! number changes nothing.

use crate::doc::Error;
use crate::sim::Stop;
pub use crate::stats::Replication as Run;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// A candidate: the number of its value on each axis.
pub type Point = Vec<usize>;

/// Where a replication is abandoned as hopeless.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Caps {
    pub events: Option<u64>,
    pub backlog: Option<u64>,
}

impl Caps {
    /// Far beyond what these healthy replications took.
    pub fn beyond(runs: &[Run]) -> Self {
        let most = |figure: fn(&Run) -> u64| runs.iter().map(figure).max().unwrap_or(0);
        Self {
            events: Some(200_000 + 8 * most(|run| run.events)),
            backlog: Some(2000 + 8 * most(|run| run.peak_backlog)),
        }
    }

    pub fn times(self, factor: u64) -> Self {
        let scaled = |cap: Option<u64>| cap.map(|cap| cap.saturating_mul(factor));
        Self { events: scaled(self.events), backlog: scaled(self.backlog) }
    }
}

/// Runs the numbered replication of one candidate.
pub type Runner<'a> = Box<dyn Fn(u64, Caps, &AtomicBool) -> Result<Run, Stop> + Sync + 'a>;

/// What is searched: a scenario, or in tests a formula with noise.
pub trait Subject: Sync {
    /// Fails if the values are invalid together.
    fn prepare(&self, point: &[usize]) -> Result<Runner<'_>, Error>;
}

/// Counts the simulations of a whole study, and carries the wish to stop it.
pub struct Meter<'a> {
    used: AtomicUsize,
    cancel: &'a AtomicBool,
    tick: &'a (dyn Fn() + Sync),
}

impl<'a> Meter<'a> {
    /// `tick` is called after each simulation.
    pub fn new(cancel: &'a AtomicBool, tick: &'a (dyn Fn() + Sync)) -> Self {
        Self { used: AtomicUsize::new(0), cancel, tick }
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }
}

/// Why a candidate is out.
pub enum Fault {
    Invalid(Error),
    Abandoned(Caps),
}

#[derive(Default)]
struct Trial {
    runs: Vec<Run>,
    fault: Option<Fault>,
}

pub struct Lab<'a> {
    subject: &'a dyn Subject,
    pub meter: &'a Meter<'a>,
    first_replication: u64,
    /// A candidate that was abandoned under other caps gets another chance.
    pub caps: Caps,
    /// The point that others are judged against, with caps of its own that one unlucky replication does not reach.
    pub spared: Option<(Point, Caps)>,
    /// The reading of the meter that this lab will not go beyond.
    pub until: usize,
    trials: BTreeMap<Point, Trial>,
}

impl<'a> Lab<'a> {
    /// For figures to report: the replications that `run` uses, which no search has seen.
    pub fn fresh(subject: &'a dyn Subject, meter: &'a Meter<'a>) -> Self {
        Self {
            subject,
            meter,
            first_replication: 0,
            caps: Caps::default(),
            spared: None,
            until: usize::MAX,
            trials: BTreeMap::new(),
        }
    }

    /// For choosing: replications far beyond any that are reported.
    pub fn for_search(subject: &'a dyn Subject, meter: &'a Meter<'a>) -> Self {
        Self { first_replication: 1 << 32, ..Self::fresh(subject, meter) }
    }

    /// The simulations that are still allowed.
    pub fn left(&self) -> usize {
        if self.meter.cancelled() { 0 } else { self.until.saturating_sub(self.meter.used()) }
    }

    /// Every replication of `point` so far; none if it is out.
    pub fn runs(&self, point: &[usize]) -> &[Run] {
        self.trials.get(point).filter(|trial| trial.fault.is_none()).map_or(&[], |trial| &trial.runs)
    }

    /// The first `count` of them.
    pub fn first(&self, point: &[usize], count: usize) -> &[Run] {
        let runs = self.runs(point);
        &runs[..count.min(runs.len())]
    }

    pub fn fault(&self, point: &[usize]) -> Option<&Fault> {
        self.trials.get(point)?.fault.as_ref()
    }

    pub fn tried(&self) -> impl Iterator<Item = &Point> {
        self.trials.keys()
    }

    /// The error of a point that is invalid.
    pub fn valid(&self, point: &[usize]) -> Result<(), Error> {
        if let Some(Fault::Invalid(error)) = self.fault(point) { Err(error.clone()) } else { Ok(()) }
    }

    fn missing(&self, point: &[usize], count: usize) -> usize {
        match self.trials.get(point) {
            Some(Trial { fault: Some(Fault::Invalid(_)), .. }) => 0,
            Some(Trial { fault: Some(Fault::Abandoned(caps)), .. }) if *caps == self.caps => 0,
            trial => count.saturating_sub(trial.map_or(0, |trial| trial.runs.len())),
        }
    }

    /// The most simulations that [`Self::run`] would take.
    pub fn cost(&self, points: &[Point], count: usize) -> usize {
        distinct(points).iter().map(|point| self.missing(point, count)).sum()
    }

    /// Brings each point to `count` replications, or finds it out. False if the budget or the user forbids that.
    pub fn run(&mut self, points: &[Point], count: usize) -> bool {
        if self.cost(points, count) > self.left() {
            return false;
        }
        let mut due = distinct(points);
        due.retain(|point| self.missing(point, count) > 0);
        let done = |point: &Point| count - self.missing(point, count);
        let results: Vec<Trial> = due.par_iter().map(|point| self.simulate(point, done(point), count)).collect();
        for (point, result) in due.into_iter().zip(results) {
            let trial = self.trials.entry(point.clone()).or_default();
            trial.runs.extend(result.runs);
            trial.fault = result.fault;
        }
        self.cost(points, count) == 0
    }

    fn simulate(&self, point: &[usize], done: usize, count: usize) -> Trial {
        let runner = match self.subject.prepare(point) {
            Ok(runner) => runner,
            Err(error) => return Trial { runs: Vec::new(), fault: Some(Fault::Invalid(error)) },
        };
        let caps = self.spared.as_ref().filter(|spared| spared.0 == point).map_or(self.caps, |spared| spared.1);
        let replicate = |number: usize| {
            let result = runner(self.first_replication + number as u64, caps, self.meter.cancel);
            if !matches!(result, Err(Stop::Cancelled)) {
                self.meter.used.fetch_add(1, Ordering::Relaxed);
                (self.meter.tick)();
            }
            result
        };
        // Two replications go ahead of the rest, so that a hopeless candidate costs no more than those.
        let (mut trial, ahead) = (Trial::default(), count.min(done.max(2)));
        for batch in [done..ahead, ahead..count] {
            for result in batch.into_par_iter().map(replicate).collect::<Vec<_>>() {
                match result {
                    Ok(run) => trial.runs.push(run),
                    Err(Stop::Cancelled) => return trial,
                    Err(Stop::Abandoned) => return Trial { fault: Some(Fault::Abandoned(self.caps)), ..trial },
                    Err(Stop::Failed(error)) => return Trial { fault: Some(Fault::Invalid(error)), ..trial },
                }
            }
        }
        trial
    }
}

/// The points in their order, each once.
pub fn distinct(points: &[Point]) -> Vec<&Point> {
    let mut seen = std::collections::BTreeSet::new();
    points.iter().filter(|point| seen.insert(*point)).collect()
}
