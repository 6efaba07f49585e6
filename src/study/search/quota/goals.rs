//! What a split has to achieve, and how far each figure is from that.
//!
//! A figure's *strain* is the logarithm of its ratio to its limit: above zero it misses. Strains of different targets
//! can be compared, and the fairest split is the one whose worst strain is least.

use super::flavor::Stake;
use crate::base::order::Arrange;
use crate::base::time;
use crate::doc::Error;
use crate::sim::Simulation;
use crate::stats::{Measure, Metric, Replication, Sample, Unit};
use crate::study::requirement::{Check, Requirement, Whose};
use crate::study::search::limit::Limit;
use crate::study::search::plan::{is_delay, patience};
use crate::study::search::trials::{Point, Trials};
use serde::Serialize;
use std::collections::BTreeMap;
use std::slice::from_ref;

/// A close call is looked at again with these multiples of the replications. The looks share the 5%.
const LOOKS: [usize; 3] = [1, 3, 9];
const CONFIDENCE: f64 = 1.0 - 2.0 * 0.05 / LOOKS.len() as f64;
/// The strain of a figure that is this share of its limit or less, such as no wait at all, is that of this share.
const LEAST_RATIO: f64 = 0.02;
/// The strain of a figure that too few jobs reach.
const ENDLESS: f64 = 12.0;
/// What is added for a broken guard, so that no gain of one queue makes up for starving another.
const BREACH: f64 = 24.0;
/// Strains that are this close count as equal.
const GRAIN: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SplitStanding {
    Meets,
    /// It meets every requirement on the mean, and not clear of the noise.
    Unsure,
    /// It misses one on the mean, perhaps by chance.
    Misses,
    #[serde(rename = "misses")]
    SurelyMisses,
}

#[derive(Clone, Default)]
pub struct Goals {
    /// The requirements, and the guards against losing jobs.
    pub limits: Vec<Limit>,
    /// For the workloads that no requirement on a delay speaks of, so that they do not starve.
    pub guards: Vec<Requirement>,
    /// By workload, the name of its queue.
    pub queues: BTreeMap<String, String>,
}

/// One figure against its limit.
pub struct Reckoning {
    pub requirement: String,
    pub is_guard: bool,
    pub check: Check,
    pub strain: f64,
}

impl Reckoning {
    fn new(requirement: &Requirement, is_guard: bool, check: Check, runs: &[Replication]) -> Self {
        let smallest = if check.measure.metric.unit() == Unit::Seconds { 1.0 } else { 0.001 };
        let ratio = (1.0 + check.gap.mean / check.limit.abs().max(smallest)).max(LEAST_RATIO);
        // A mean leaves out the jobs that never got there.
        let stranded = if check.met { 0.0 } else { check.measure.sample(runs).estimate(Metric::UnfinishedShare).mean };
        let breach = if is_guard && !check.met { BREACH } else { 0.0 };
        let strain = libm::log(ratio).min(ENDLESS) + 10.0 * stranded.max(0.0) + breach;
        Self { requirement: requirement.to_string(), is_guard, check, strain }
    }
}

impl Goals {
    pub fn new(requirements: &[Requirement], simulation: &Simulation) -> Result<Self, Error> {
        let mut queues = BTreeMap::new();
        for group in simulation.controllers.iter().flat_map(|setup| setup.workload_groups()) {
            let names = group.workloads.iter().map(|&workload| simulation.model.workloads[workload].clone());
            queues.extend(names.map(|name| (name, group.name.clone())));
        }
        Ok(Self { limits: Limit::all(requirements, simulation)?, guards: Vec::new(), queues })
    }

    pub fn required(&self) -> impl Iterator<Item = &Requirement> {
        self.limits.iter().filter(|limit| !limit.is_guard).map(|limit| &limit.requirement)
    }

    /// What tells how a queue fares.
    pub fn metric(&self) -> Metric {
        self.required().find(|own| is_delay(own)).map_or(Metric::WaitP95, |own| own.metric)
    }

    /// Whether a scope is a queue, or one of its workloads.
    pub fn belongs(&self, scope: &str, queue: &str) -> bool {
        self.queues.get(scope).map_or(scope, String::as_str) == queue
    }

    /// Adds a guard for each workload that no requirement on a delay names, from how it fares `today`.
    pub fn guarding_the_rest(&self, today: &[Replication]) -> Result<Self, Error> {
        let is_absent = |own: &&Requirement| {
            !Metric::COMMON.contains(&own.metric) && own.checks(today, today).iter().all(|own| own.figure.mean.is_nan())
        };
        if let Some(absent) = self.required().find(is_absent).filter(|_| !today.is_empty()) {
            return Err(Error::new(format!("--require {absent}: this scenario gives no such figure")));
        }
        let delays = || self.required().filter(|own| is_delay(own));
        let has_its_own = |workload: &str| {
            delays().any(|own| match &own.subject {
                Whose::Named(name) => name == workload || self.queues.get(workload) == Some(name),
                subject => *subject == Whose::EachWorkload,
            })
        };
        let guard = |(name, sample): (&str, Sample)| {
            let now = Some(sample.estimate(self.metric()).mean).filter(|now| now.is_finite() && !has_its_own(name))?;
            let allowed = patience(delays().find_map(Requirement::limit).unwrap_or(0.0).max(now));
            let measure = Measure::of(name, self.metric());
            format!("{}<={}", measure.name(), time::format(time::from_seconds(allowed))).parse().ok()
        };
        Ok(Self { guards: Sample::workloads(today).filter_map(guard).collect(), ..self.clone() })
    }

    /// Of a guard against losing jobs, only the figures that break it.
    pub fn findings(&self, runs: &[Replication], today: &[Replication]) -> Vec<Reckoning> {
        let (today, mut findings) = (&today[..runs.len().min(today.len())], Vec::new());
        for limit in self.limits.iter().filter(|limit| !limit.is_guard || limit.gap(runs, today).mean > 0.0) {
            let checks = limit.requirement.checks(runs, today).into_iter().filter(|own| !(limit.is_guard && own.met));
            findings.extend(checks.map(|check| Reckoning::new(&limit.requirement, limit.is_guard, check, runs)));
        }
        let guarded = self.guards.iter().map(|guard| Reckoning::new(guard, true, guard.check(runs, today), runs));
        findings.extend(guarded.filter(|finding| !finding.check.figure.mean.is_nan()));
        findings
    }

    /// The strains from the worst down, of which those below `content` count alike. Less is better.
    pub fn score(&self, runs: &[Replication], today: &[Replication], content: f64) -> Vec<i64> {
        if runs.is_empty() {
            return vec![i64::MAX];
        }
        let strains = self.findings(runs, today).into_iter().filter(|finding| finding.strain > content);
        let mut score: Vec<i64> = strains.map(|finding| (finding.strain / GRAIN).ceil() as i64).collect();
        score.arrange_by(|a, b| b.cmp(a));
        score
    }

    /// The worst strain of each queue. A limit on the whole cluster's delay is held to each workload here.
    pub fn strains(&self, stakes: &[Stake], runs: &[Replication], today: &[Replication]) -> Vec<f64> {
        let mut findings = self.findings(runs, today);
        for overall in self.required().filter(|own| own.subject == Whose::Cluster && is_delay(own)) {
            let mut each = overall.clone();
            each.subject = Whose::EachWorkload;
            findings
                .extend(each.checks(runs, today).into_iter().map(|check| Reckoning::new(&each, false, check, runs)));
        }
        let worst = |stake: &Stake| {
            let is_its = |scope: &String| {
                stake.workloads.contains(scope) || (*scope == stake.queue && !self.queues.contains_key(scope))
            };
            let own = findings.iter().filter(|finding| finding.check.measure.scope.as_ref().is_some_and(is_its));
            own.map(|finding| finding.strain).fold(libm::log(LEAST_RATIO), f64::max)
        };
        stakes.iter().map(worst).collect()
    }

    /// Judges a point on as many replications as that takes.
    pub fn judge(&self, trials: &mut Trials, point: &Point, today: &Point, count: usize) -> SplitStanding {
        let mut standing = SplitStanding::SurelyMisses;
        for count in LOOKS.map(|times| times * count) {
            let needs_today = |runs: &[Replication]| self.limits.iter().any(|limit| limit.needs_baseline(runs));
            if !trials.run(from_ref(point), count) || trials.runs(point).is_empty() {
                return SplitStanding::SurelyMisses;
            } else if needs_today(trials.runs(point)) {
                trials.run(from_ref(today), count);
            }
            let findings = self.findings(trials.first(point, count), trials.runs(today));
            let gap = |finding: &Reckoning| finding.check.gap.with_confidence(CONFIDENCE);
            if findings.iter().all(|own| own.check.met && (own.is_guard || gap(own).high() <= 0.0)) {
                return SplitStanding::Meets;
            } else if findings.iter().any(|own| gap(own).low() > 0.0) {
                return SplitStanding::SurelyMisses;
            }
            standing =
                if findings.iter().all(|own| own.check.met) { SplitStanding::Unsure } else { SplitStanding::Misses };
        }
        standing
    }

    /// Whether a split that misses is still worth having: it scores better than today's, and a figure that misses today
    /// gains by more than chance.
    pub fn is_fairer(&self, runs: &[Replication], today: &[Replication]) -> bool {
        let gains = |finding: Reckoning| {
            let (measure, now) = (&finding.check.measure, finding.check.figure.mean);
            let is_rescued = !now.is_finite() && measure.estimate(runs).mean.is_finite();
            let loses_fewer = measure.sample(runs).difference(measure.sample(today), Metric::LostShare).high() < 0.0;
            !finding.check.met && (is_rescued || loses_fewer || measure.difference(runs, today).excludes_zero())
        };
        self.score(runs, today, 0.0) < self.score(today, today, 0.0)
            && self.findings(today, today).into_iter().any(gains)
    }
}
