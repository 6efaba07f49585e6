//! A target such as `training.wait_p95_s<=10m` or `each.failed_share<=baseline`, and whether replications meet it.

mod parse;
mod words;

use crate::base::text::{quoted, suggest};
use crate::doc::Error;
use crate::report::Cell;
use crate::sim::Simulation;
use crate::stats::{Better, Estimate, Measure, Metric, Replication, Sample};
use serde::{Deserialize, Serialize};

/// A figure that is worse than the baseline's by no more than chance and this share of it still meets `baseline`.
const BASELINE_TOLERANCE: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Requirement {
    pub subject: Whose,
    pub metric: Metric,
    /// Whether the limit is a ceiling rather than a floor.
    pub at_most: bool,
    /// Whether the limit itself misses.
    strict: bool,
    bound: Bound,
    /// As it was written.
    text: String,
}

/// Whose figure is held to the limit.
#[derive(Clone, Debug, PartialEq)]
pub enum Whose {
    Cluster,
    /// A workload or another scope, such as a queue.
    Named(String),
    EachWorkload,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    /// In the metric's own unit.
    Fixed(f64),
    /// The baseline's figure, plus a share of it, plus an amount.
    Baseline { share: f64, amount: f64 },
}

/// How one figure stands to its limit.
#[derive(Clone, Debug)]
pub struct Check {
    pub measure: Measure,
    pub figure: Estimate,
    /// For a limit that comes from the baseline, what it amounts to.
    pub limit: f64,
    /// How far the figure is past the limit: above zero exactly if it misses, and infinite if there is no figure.
    pub gap: Estimate,
    /// Judged on the figure itself, whatever its interval.
    pub met: bool,
}

impl Requirement {
    /// `limit` is in the metric's own unit.
    pub fn at_most(measure: Measure, limit: f64) -> Self {
        Self::fixed(measure, true, limit)
    }

    pub fn at_least(measure: Measure, limit: f64) -> Self {
        Self::fixed(measure, false, limit)
    }

    fn fixed(measure: Measure, at_most: bool, limit: f64) -> Self {
        let text = format!("{}{}{limit}", measure.name(), if at_most { "<=" } else { ">=" });
        Self { text, at_most, bound: Bound::Fixed(limit), ..Self::no_worse_than_baseline(measure) }
    }

    pub fn no_worse_than_baseline(measure: Measure) -> Self {
        let at_most = measure.metric.better() != Better::Higher;
        Self {
            text: format!("{}{}baseline", measure.name(), if at_most { "<=" } else { ">=" }),
            subject: measure.scope.map_or(Whose::Cluster, Whose::Named),
            metric: measure.metric,
            at_most,
            strict: false,
            bound: Bound::Baseline { share: 0.0, amount: 0.0 },
        }
    }

    /// None if it comes from the baseline.
    pub fn limit(&self) -> Option<f64> {
        match self.bound {
            Bound::Fixed(limit) => Some(limit),
            Bound::Baseline { .. } => None,
        }
    }

    pub fn needs_baseline(&self) -> bool {
        self.limit().is_none()
    }

    /// Whether it sets a limit on this measure: on its own scope, or on the whole cluster that the scope is part of.
    pub fn covers(&self, measure: &Measure) -> bool {
        let scope = match &self.subject {
            Whose::Named(name) => measure.scope.as_ref() == Some(name),
            Whose::Cluster | Whose::EachWorkload => true,
        };
        scope && self.metric == measure.metric
    }

    /// Refuses a name that is no scope of the simulation.
    pub fn validate(&self, simulation: &Simulation) -> Result<(), Error> {
        let Whose::Named(name) = &self.subject else { return Ok(()) };
        let known = simulation.scope_names();
        if known.contains(name) {
            return Ok(());
        }
        let advice = suggest(name, known.iter().map(String::as_str));
        Err(Error::new(format!("--require {self}: {} is not a workload; {advice}", quoted(name))))
    }

    /// One check for each scope that it speaks of.
    pub fn checks(&self, runs: &[Replication], baseline: &[Replication]) -> Vec<Check> {
        let check = |scope: Option<&str>, sample| self.check_sample(scope, sample, baseline);
        match &self.subject {
            Whose::Cluster => vec![check(None, Sample::of_cluster(runs))],
            Whose::Named(name) => vec![check(Some(name), Sample::named(runs, Some(name)))],
            Whose::EachWorkload => {
                // A service has no turnaround, and a workload without jobs no wait. One that lost its jobs counts.
                let applies = |sample: Sample| {
                    sample.values(self.metric).any(|value| !value.is_nan()) || sample.lost().mean > 0.0
                };
                let workloads = Sample::workloads(runs).filter(|&(_, sample)| applies(sample));
                let checks: Vec<Check> = workloads.map(|(name, sample)| check(Some(name), sample)).collect();
                if checks.is_empty() { vec![check(None, Sample::of_cluster(&[]))] } else { checks }
            }
        }
    }

    /// The check that misses by most; if none misses, the one whose interval comes nearest to missing.
    pub fn check(&self, runs: &[Replication], baseline: &[Replication]) -> Check {
        let nearness =
            |check: &Check| if check.met { check.gap.mean + check.gap.above.max(0.0) } else { check.gap.mean };
        let worse = |a: &Check, b: &Check| b.met.cmp(&a.met).then(nearness(a).total_cmp(&nearness(b)));
        self.checks(runs, baseline).into_iter().max_by(worse).expect("there is at least one check")
    }

    fn check_sample(&self, scope: Option<&str>, sample: Sample, baseline: &[Replication]) -> Check {
        let figure = sample.estimate(self.metric);
        let (limit, mut gap) = match self.bound {
            Bound::Fixed(limit) => (limit, self.fixed_gap(figure, limit)),
            Bound::Baseline { share, amount } => self.baseline_gap(sample, figure, baseline, share, amount),
        };
        if self.strict && gap.mean == 0.0 {
            gap.mean = f64::MIN_POSITIVE;
        }
        let measure = Measure { scope: scope.map(String::from), metric: self.metric };
        Check { measure, figure, limit, gap, met: gap.mean <= 0.0 }
    }

    fn fixed_gap(&self, figure: Estimate, limit: f64) -> Estimate {
        match figure.mean {
            mean if !mean.is_finite() => Estimate::symmetric(f64::INFINITY, 0.0, figure.count),
            // No number of replications shows that something never happens, so not seeing it has to do.
            0.0 if limit == 0.0 => Estimate::symmetric(0.0, 0.0, figure.count),
            _ => self.oriented(figure.shifted(-limit)),
        }
    }

    /// The limit, and the gap to it.
    fn baseline_gap(
        &self,
        sample: Sample,
        figure: Estimate,
        baseline: &[Replication],
        share: f64,
        amount: f64,
    ) -> (f64, Estimate) {
        let old = sample.counterpart(baseline);
        let level = old.estimate(self.metric).mean;
        let allowance = share * level + amount;
        let certain = |gap: f64| Estimate::symmetric(gap, 0.0, figure.count);
        if !figure.mean.is_finite() {
            let neither_applies = figure.mean.is_nan() && level.is_nan() && !sample.is_empty();
            return (level, certain(if neither_applies { 0.0 } else { f64::INFINITY }));
        }
        let difference = sample.difference(old, self.metric);
        if !level.is_finite() || !difference.mean.is_finite() {
            return (level, certain(0.0));
        }
        let difference = if sample.equals(old, self.metric) { certain(0.0) } else { difference };
        let gap = self.oriented(difference.shifted(-allowance));
        // Where jobs fail for reasons that no setting touches, half of all variants have a few more by chance.
        let is_plain = allowance == 0.0 && !self.strict;
        let chance = if is_plain { gap.below.max(0.0).min(BASELINE_TOLERANCE * level) } else { 0.0 };
        (level + allowance, gap.shifted(-chance))
    }

    /// From the figure minus the limit to how far it is on the wrong side.
    fn oriented(&self, excess: Estimate) -> Estimate {
        if self.at_most { excess } else { excess.negated() }
    }
}

impl Check {
    pub fn surely_met(&self) -> bool {
        self.met && self.gap.high() <= 0.0
    }

    pub fn surely_missed(&self) -> bool {
        self.gap.low() > 0.0
    }

    /// Whether the interval holds the limit.
    pub fn is_close(&self) -> bool {
        self.gap.low() <= 0.0 && self.gap.high() > 0.0
    }

    /// `met (4.5 min)`, or `missed (training: 12 min, within the noise)`.
    pub fn cell(&self) -> Cell {
        let word = if self.met { "met" } else { "missed" };
        let whose = self.measure.scope.as_ref().map_or(String::new(), |scope| format!("{scope}: "));
        let close = if self.is_close() { ", within the noise" } else { "" };
        let figure = self.measure.metric.unit().show(self.figure.mean);
        Cell::verdict(format!("{word} ({whose}{figure}{close})"), self.met)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Scope, Values};

    fn values(metric: Metric, value: f64) -> Values {
        let mut values = Values::default();
        values[metric] = value;
        values[Metric::JobsSubmitted] = 100.0;
        values
    }

    fn runs(metric: Metric, sample: &[f64]) -> Vec<Replication> {
        sample.iter().map(|&value| Replication { cluster: values(metric, value), ..Default::default() }).collect()
    }

    fn check(text: &str, new: &[f64], old: &[f64]) -> Check {
        let requirement: Requirement = text.parse().unwrap();
        requirement.check(&runs(requirement.metric, new), &runs(requirement.metric, old))
    }

    #[test]
    fn a_fixed_limit_is_met_by_no_figure_that_is_missing() {
        let met = |text, value| check(text, &[value], &[]).met;
        assert_eq!(
            [600.0, 601.0, f64::NAN, f64::INFINITY].map(|v| met("wait_p95_s<=10m", v)),
            [true, false, false, false]
        );
        assert_eq!([0.8, 0.81, f64::INFINITY].map(|value| met("gpu_allocation>80%", value)), [false, true, false]);
    }

    #[test]
    fn no_failure_in_a_small_sample_is_not_surely_under_a_small_limit() {
        let sure = |text| check(text, &[0.0; 8], &[]).surely_met();
        assert_eq!(["failed_share<=0.01%", "failed_share<=1%", "failed_share<=0"].map(sure), [false, true, true]);
    }

    #[test]
    fn the_baseline_lets_chance_pass_and_nothing_else() {
        let met = |new: &[f64], old: &[f64]| check("failed_share<=baseline", new, old).met;
        assert!(met(&[0.0, 0.0], &[0.0, 0.0]) && met(&[0.11, 0.095, 0.1], &[0.1, 0.1, 0.1]));
        assert!(!met(&[0.001, 0.0], &[0.0, 0.0]) && !met(&[0.101, 0.101], &[0.1, 0.1]));
        assert!(!met(&[0.3, 0.05], &[0.1, 0.1]));
    }

    #[test]
    fn an_allowance_is_a_share_of_the_baseline_or_an_amount() {
        let met = |text| [109.0, 111.0].map(|new| check(text, &[new], &[100.0]).met);
        assert_eq!(met("wait_mean_s<=baseline+10%"), [true, false]);
        assert_eq!(met("wait_mean_s<=baseline+10s"), [true, false]);
        assert_eq!([89.0, 91.0].map(|new| check("cost>=baseline-10%", &[new], &[100.0]).met), [false, true]);
    }

    #[test]
    fn each_workload_is_held_to_it_unless_the_metric_does_not_apply() {
        let mut stranded = values(Metric::TurnaroundMean, f64::NAN);
        stranded[Metric::FailedShare] = 1.0;
        let mut scopes = vec![
            Scope::workload("service", values(Metric::TurnaroundMean, f64::NAN)),
            Scope::workload("slow", values(Metric::TurnaroundMean, 50.0)),
            Scope::workload("quick", values(Metric::TurnaroundMean, 5.0)),
        ];
        let worst = |scopes: &[Scope]| {
            let requirement: Requirement = "each.turnaround_mean_s<=1m".parse().unwrap();
            let check = requirement.check(&[Replication { scopes: scopes.into(), ..Default::default() }], &[]);
            (check.measure.scope.unwrap(), check.met)
        };
        assert_eq!(worst(&scopes), ("slow".into(), true));
        scopes.push(Scope::workload("stranded", stranded));
        assert_eq!(worst(&scopes), ("stranded".into(), false));
    }
}
