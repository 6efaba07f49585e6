//! Runs candidates and remembers their replications. Replication `n` meets the same jobs and faults under every
//! candidate, so any two can be compared in pairs. Work is decided before it is spread over threads, so their
//! number changes nothing.

use crate::doc::Error;
use crate::sim::Stop;
use crate::stats::Replication;
use crate::study::runner::{Caps, Runner};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A candidate: the number of its value on each axis.
pub type Point = Vec<usize>;

/// Runs the numbered replications of one candidate.
pub type Replicator<'a> = Box<dyn Fn(&Runner, Range<u64>, Caps) -> Vec<Result<Replication, Stop>> + 'a>;

/// What is searched: a scenario, or in tests a formula with noise.
pub trait Subject: Sync {
    /// Fails if the candidate is out before any simulation.
    fn prepare(&self, point: &[usize]) -> Result<Replicator<'_>, Fault>;

    /// Points that are sure to give the same replications have the same representative, and only that is run.
    fn representative(&self, point: &[usize]) -> Point {
        point.to_vec()
    }
}

/// Why a candidate is out.
pub enum Fault {
    /// Its values cannot be simulated together.
    Invalid(Error),
    /// It must not be advised, for this reason.
    RuledOut(String),
    /// Its requeues or its queue went past these caps.
    Abandoned(Caps),
}

impl Caps {
    /// Far beyond what these healthy replications took.
    pub fn beyond(runs: &[Replication]) -> Self {
        let most = |figure: fn(&Replication) -> u64| runs.iter().map(figure).max().unwrap_or(0);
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

#[derive(Default)]
struct Trial {
    runs: Vec<Replication>,
    fault: Option<Fault>,
}

/// The candidates of one subject that have been tried, and the means to try more.
pub struct Trials<'a> {
    subject: &'a dyn Subject,
    pub runner: &'a Runner,
    first_replication: u64,
    /// A candidate that was abandoned under other caps gets another chance.
    pub caps: Caps,
    /// The point that others are judged against, with caps of its own that one unlucky replication does not reach.
    pub spared: Option<(Point, Caps)>,
    /// A point that is run to compare others with, and must not win.
    pub barred: Option<Point>,
    /// No replication is begun that would take [`Runner::used`] beyond this.
    pub until: usize,
    /// Whether replications keep their histograms, which only percentiles need.
    pub keeps_durations: bool,
    /// The same candidates under harsher assumptions.
    stressed: Option<Box<Trials<'a>>>,
    tried: BTreeMap<Point, Trial>,
}

impl<'a> Trials<'a> {
    /// For figures to report: the replications that `run` uses, which no search has seen.
    pub fn fresh(subject: &'a dyn Subject, runner: &'a Runner) -> Self {
        Self {
            subject,
            runner,
            first_replication: 0,
            caps: Caps::default(),
            spared: None,
            barred: None,
            until: usize::MAX,
            keeps_durations: true,
            stressed: None,
            tried: BTreeMap::new(),
        }
    }

    /// For choosing: replications far beyond any that are reported.
    pub fn for_search(subject: &'a dyn Subject, runner: &'a Runner) -> Self {
        Self { first_replication: 1 << 32, ..Self::fresh(subject, runner) }
    }

    /// Adds the subject that [`Self::run_stressed`] runs.
    pub fn with_stress(self, stress: Option<&'a dyn Subject>) -> Self {
        let trials = |subject| Self {
            first_replication: self.first_replication,
            keeps_durations: false,
            ..Self::fresh(subject, self.runner)
        };
        Self { stressed: stress.map(trials).map(Box::new), ..self }
    }

    pub fn stressed(&self) -> Option<&Self> {
        self.stressed.as_deref()
    }

    /// How many simulations one more replication of a candidate takes.
    pub fn runs_per_replication(&self) -> usize {
        1 + usize::from(self.stressed.is_some())
    }

    /// The simulations that are still allowed.
    pub fn left(&self) -> usize {
        if self.runner.cancelled() { 0 } else { self.until.saturating_sub(self.runner.used()) }
    }

    pub fn representative(&self, point: &[usize]) -> Point {
        self.subject.representative(point)
    }

    fn trial(&self, point: &[usize]) -> Option<&Trial> {
        self.tried.get(point).or_else(|| self.tried.get(&self.representative(point)))
    }

    /// Every replication of `point` so far; none if it is out.
    pub fn runs(&self, point: &[usize]) -> &[Replication] {
        self.trial(point).filter(|trial| trial.fault.is_none()).map_or(&[], |trial| &trial.runs)
    }

    /// The first `count` of them.
    pub fn first(&self, point: &[usize], count: usize) -> &[Replication] {
        let runs = self.runs(point);
        &runs[..count.min(runs.len())]
    }

    pub fn fault(&self, point: &[usize]) -> Option<&Fault> {
        self.trial(point)?.fault.as_ref()
    }

    pub fn tried(&self) -> impl Iterator<Item = &Point> {
        self.tried.keys()
    }

    /// The error of a point that is invalid.
    pub fn valid(&self, point: &[usize]) -> Result<(), Error> {
        if let Some(Fault::Invalid(error)) = self.fault(point) { Err(error.clone()) } else { Ok(()) }
    }

    fn missing(&self, point: &[usize], count: usize) -> usize {
        match self.trial(point) {
            Some(Trial { fault: Some(Fault::Invalid(_) | Fault::RuledOut(_)), .. }) => 0,
            Some(Trial { fault: Some(Fault::Abandoned(caps)), .. }) if *caps == self.caps => 0,
            trial => count.saturating_sub(trial.map_or(0, |trial| trial.runs.len())),
        }
    }

    /// The representatives of `points` that lack some of `count` replications, each once.
    fn due(&self, points: &[Point], count: usize) -> Vec<Point> {
        let all: BTreeSet<Point> = points.iter().map(|point| self.representative(point)).collect();
        all.into_iter().filter(|point| self.missing(point, count) > 0).collect()
    }

    /// The most simulations that [`Self::run`] and [`Self::run_stressed`] would take together.
    pub fn cost(&self, points: &[Point], count: usize) -> usize {
        let own: usize = self.due(points, count).iter().map(|point| self.missing(point, count)).sum();
        own + self.stressed().map_or(0, |stressed| stressed.cost(&self.not_out(points), count))
    }

    fn not_out(&self, points: &[Point]) -> Vec<Point> {
        points.iter().filter(|point| self.fault(point).is_none()).cloned().collect()
    }

    /// Brings each point to `count` replications, or finds it out. False if the budget or the user forbids that.
    pub fn run(&mut self, points: &[Point], count: usize) -> bool {
        let due = self.due(points, count);
        if due.iter().map(|point| self.missing(point, count)).sum::<usize>() > self.left() {
            return false;
        }
        let results =
            self.runner.each(&due, |point, _| self.simulate(point, count - self.missing(point, count), count));
        for (point, result) in due.into_iter().zip(results) {
            let trial = self.tried.entry(point).or_default();
            trial.runs.extend(result.runs);
            trial.fault = result.fault;
        }
        self.due(points, count).is_empty()
    }

    /// Like [`Self::run`], under stress, for those of the points that are not out already.
    pub fn run_stressed(&mut self, points: &[Point], count: usize) -> bool {
        let points = self.not_out(points);
        let Some(stressed) = &mut self.stressed else { return true };
        stressed.until = self.until;
        stressed.caps = self.caps;
        stressed.spared = self.spared.clone();
        stressed.run(&points, count)
    }

    fn simulate(&self, point: &[usize], done: usize, count: usize) -> Trial {
        let replicate = match self.subject.prepare(point) {
            Ok(replicator) => replicator,
            Err(fault) => return Trial { runs: Vec::new(), fault: Some(fault) },
        };
        let caps = self.spared.as_ref().filter(|(spared, _)| spared == point).map_or(self.caps, |(_, caps)| *caps);
        let mut trial = Trial::default();
        // Two replications go ahead of the rest, so that a hopeless candidate costs no more than those.
        let [done, ahead, count] = [done, count.min(done.max(2)), count].map(|n| self.first_replication + n as u64);
        for result in [done..ahead, ahead..count].into_iter().flat_map(|batch| replicate(self.runner, batch, caps)) {
            match result {
                Ok(mut run) => {
                    if !self.keeps_durations {
                        run.forget_durations();
                    }
                    trial.runs.push(run);
                }
                Err(Stop::Cancelled) => return trial,
                Err(Stop::Abandoned) => return Trial { fault: Some(Fault::Abandoned(self.caps)), ..trial },
                Err(Stop::Failed(error)) => return Trial { fault: Some(Fault::Invalid(error)), ..trial },
            }
        }
        trial
    }
}

/// The points in their order, each once.
pub fn distinct(points: &[Point]) -> Vec<&Point> {
    let mut seen = BTreeSet::new();
    points.iter().filter(|point| seen.insert(*point)).collect()
}
