//! What makes one candidate better than another: goals, requirements, and the guards against winning by
//! giving up on jobs.

use super::lab::{Lab, Point, Run};
use crate::base::text::{quoted, suggest};
use crate::doc::Error;
use crate::model::Model;
use crate::report::{Cell, figure_json};
use crate::stats::{Estimate, Metric};
use crate::study::compare::Requirement;
use serde_json::{Value as Json, json};

/// A metric of the whole cluster or of one workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub metric: Metric,
    /// Its number and its name.
    pub workload: Option<(usize, String)>,
}

impl Measure {
    pub fn of_cluster(metric: Metric) -> Self {
        Self { metric, workload: None }
    }

    /// Reads `METRIC` or `WORKLOAD.METRIC`.
    pub fn named(text: &str, workloads: &[String]) -> Result<Self, String> {
        let Some((workload, metric)) = text.trim().rsplit_once('.') else {
            return crate::input::metric_named(text.trim()).map(Self::of_cluster);
        };
        let unknown = || {
            format!(
                "{} is not a workload; {}",
                quoted(workload),
                suggest(workload, workloads.iter().map(String::as_str))
            )
        };
        let number = workloads.iter().position(|name| name == workload).ok_or_else(unknown)?;
        Ok(Self { metric: crate::input::metric_named(metric)?, workload: Some((number, workload.into())) })
    }

    pub fn values<'a>(&'a self, runs: &'a [Run]) -> impl Iterator<Item = f64> + 'a {
        runs.iter().map(|run| self.workload.as_ref().map_or(&run.cluster, |w| &run.scopes[w.0].values).get(self.metric))
    }

    pub fn estimate(&self, runs: &[Run]) -> Estimate {
        Estimate::of(self.values(runs))
    }

    pub fn cell(&self, runs: &[Run]) -> Cell {
        Cell::estimate(self.estimate(runs), self.metric.unit())
    }

    /// As it is written on the command line.
    pub fn name(&self) -> String {
        self.workload.iter().map(|workload| format!("{}.", workload.1)).collect::<String>() + self.metric.name()
    }

    pub fn label(&self) -> String {
        self.workload.iter().fold(self.metric.label().into(), |label, workload| format!("{label} of {}", workload.1))
    }
}

#[derive(Clone, Debug)]
pub struct Goal {
    pub measure: Measure,
    pub maximize: bool,
}

impl Goal {
    /// The mean, turned so that lower is better. What is undefined or never reached is worst.
    pub fn loss(&self, runs: &[Run]) -> f64 {
        let mean = self.measure.estimate(runs).mean;
        if mean.is_finite() { signed(mean, self.maximize) } else { f64::INFINITY }
    }

    /// How much worse `runs` are than `other`, in pairs.
    pub fn worse_by(&self, runs: &[Run], other: &[Run]) -> Estimate {
        let unpaired = self.loss(runs) - self.loss(other);
        let paired = Estimate::of_difference(self.measure.values(runs), self.measure.values(other));
        match unpaired.is_infinite() {
            true => Estimate::symmetric(unpaired, 0.0, paired.count),
            false => Estimate { mean: signed(paired.mean, self.maximize), ..paired },
        }
    }
}

fn signed(value: f64, negate: bool) -> f64 {
    if negate { -value } else { value }
}

#[derive(Clone, Debug)]
pub struct Limit {
    /// As the user wrote it, or a guard's description.
    pub text: String,
    pub measure: Measure,
    pub at_least: bool,
    /// Whether the bound itself misses.
    pub strict: bool,
    /// None for a guard, which is bounded by the anchor's figure.
    pub bound: Option<f64>,
}

impl Limit {
    /// The requirements, and then the guards.
    pub fn all(requirements: &[Requirement], model: &Model) -> Result<Vec<Self>, Error> {
        let workloads = &model.workloads;
        let mut limits = Error::all(requirements.iter().map(|required| {
            required.check(workloads)?;
            let workload = workloads.iter().cloned().enumerate().find(|w| Some(&w.1) == required.workload.as_ref());
            Ok(Self {
                text: required.to_string(),
                measure: Measure { metric: required.metric, workload },
                at_least: !required.at_most,
                strict: !required.is_met(required.limit),
                bound: Some(required.limit),
            })
        }))?;
        limits.extend(Self::guards(&limits, workloads));
        // A service is never unfinished, so stranding one would pass the other guards.
        for workload in workloads.iter().cloned().enumerate().filter(|pair| model.lives[pair.0].is_service()) {
            let measure = Measure { metric: Metric::NeverReadyShare, workload: Some(workload) };
            let covers =
                |limit: &Self| limit.measure == measure || limit.measure == Measure::of_cluster(measure.metric);
            if !limits.iter().any(covers) {
                limits.push(Self::guard(measure));
            }
        }
        Ok(limits)
    }

    /// No more failed or unfinished jobs than the baseline has, wherever `required` does not speak of them.
    pub fn guards(required: &[Self], workloads: &[String]) -> Vec<Self> {
        let kinds = [(Metric::FailedShare, Metric::JobsFailed), (Metric::UnfinishedShare, Metric::JobsUnfinished)];
        let mut measures = Vec::new();
        for (metric, count) in kinds {
            let named = required.iter().map(|limit| &limit.measure).filter(|m| [metric, count].contains(&m.metric));
            let named: Vec<_> = named.map(|measure| measure.workload.clone()).collect();
            if named.is_empty() {
                measures.push(Measure::of_cluster(metric));
            } else if !named.contains(&None) {
                let others = workloads.iter().cloned().enumerate().map(Some).filter(|other| !named.contains(other));
                measures.extend(others.map(|workload| Measure { metric, workload }));
            }
        }
        measures.into_iter().map(Self::guard).collect()
    }

    fn guard(measure: Measure) -> Self {
        Self { text: format!("{}<=baseline", measure.name()), measure, at_least: false, strict: false, bound: None }
    }

    /// How far beyond the bound the figure is: met at zero and below.
    pub fn gap(&self, runs: &[Run], anchor: &[Run]) -> Estimate {
        let own = self.measure.estimate(runs);
        let Some(bound) = self.bound else { return self.guard_gap(runs, anchor) };
        if !own.mean.is_finite() {
            return Estimate::symmetric(f64::INFINITY, 0.0, own.count);
        }
        let nudge = if self.strict { f64::MIN_POSITIVE } else { 0.0 };
        Estimate { mean: signed(own.mean - bound, self.at_least) + nudge, ..own }
    }

    /// Where jobs fail for reasons that no setting touches, half of all candidates have a few more by chance.
    /// So a rise is let pass if it is within the noise and within a tenth of the anchor's figure.
    fn guard_gap(&self, runs: &[Run], anchor: &[Run]) -> Estimate {
        let rise = Estimate::of_difference(self.measure.values(runs), self.measure.values(anchor));
        let chance = rise.half_width().min(0.1 * self.measure.estimate(anchor).mean);
        Estimate { mean: if rise.mean.is_nan() { 0.0 } else { rise.mean - chance }, ..rise }
    }

    /// A gap in proportion to the bound, so that misses of different requirements can be added.
    pub fn excess(&self, gap: f64) -> f64 {
        let scale = self.bound.map(f64::abs).filter(|&bound| bound > 0.0).unwrap_or(0.01);
        if gap > 0.0 { libm::log1p(gap / scale).clamp(1e-12, 100.0) } else { 0.0 }
    }
}

/// The lower the better, field by field.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Standing {
    /// Zero if every limit is met; infinite for a candidate that is out.
    pub excess: f64,
    pub loss: f64,
}

#[derive(Clone, Debug)]
pub struct Objective {
    /// The search follows the first. A candidate is as good as another only if it is on all of them.
    pub goals: Vec<Goal>,
    pub limits: Vec<Limit>,
    /// What the guards compare with: the baseline, unless that cannot be simulated to the end.
    pub anchor: Point,
    /// Whether a queue that only grows rules a candidate out. Not in a scenario that is overloaded anyway.
    pub must_keep_up: bool,
}

impl Objective {
    /// Runs `points`, and the anchor beside them if they lose any job that a guard counts.
    pub fn run(&self, lab: &mut Lab, points: &[Point], count: usize) -> bool {
        let loses_jobs = |lab: &Lab, point: &Point| {
            let mut guards = self.limits.iter().filter(|limit| limit.bound.is_none());
            guards.any(|guard| guard.measure.values(lab.first(point, count)).any(|share| share > 0.0))
        };
        lab.run(points, count)
            && (!points.iter().any(|point| loses_jobs(lab, point))
                || lab.run(std::slice::from_ref(&self.anchor), count))
    }

    /// Each limit's gap on the first `count` replications.
    pub fn gaps(&self, lab: &Lab, point: &[usize], count: usize) -> Vec<Estimate> {
        let (runs, anchor) = (lab.first(point, count), lab.first(&self.anchor, count));
        self.limits.iter().map(|limit| limit.gap(runs, anchor)).collect()
    }

    /// The limits that `point` misses on the mean.
    pub fn missed(&self, lab: &Lab, point: &[usize], count: usize) -> Vec<&Limit> {
        let gaps = self.limits.iter().zip(self.gaps(lab, point, count));
        gaps.filter(|(_, gap)| gap.mean > 0.0).map(|(limit, _)| limit).collect()
    }

    /// Each limit with the figure of `point`, and whether its mean meets it.
    pub fn limits_json(&self, lab: &Lab, point: &[usize], count: usize) -> Json {
        let entry = |(limit, gap): (&Limit, Estimate)| {
            let value = figure_json(limit.measure.estimate(lab.first(point, count)));
            json!({"requirement": limit.text, "value": value, "met": gap.mean <= 0.0})
        };
        self.limits.iter().zip(self.gaps(lab, point, count)).map(entry).collect()
    }

    pub fn excess(&self, gaps: impl IntoIterator<Item = f64>) -> f64 {
        self.limits.iter().zip(gaps).map(|(limit, gap)| limit.excess(gap)).sum()
    }

    pub fn standing(&self, lab: &Lab, point: &[usize], count: usize) -> Standing {
        let runs = lab.first(point, count);
        if runs.is_empty() {
            return Standing { excess: f64::INFINITY, loss: f64::INFINITY };
        }
        let overload = if self.must_keep_up && overloaded(runs) { 100.0 } else { 0.0 };
        let excess = overload + self.excess(self.gaps(lab, point, count).iter().map(|gap| gap.mean));
        Standing { excess, loss: self.goals.first().map_or(0.0, |goal| goal.loss(runs)) }
    }

    pub fn meets(&self, lab: &Lab, point: &[usize], count: usize) -> bool {
        self.standing(lab, point, count).excess == 0.0
    }

    /// Best first. Equals keep their order.
    pub fn rank(&self, lab: &Lab, points: &[Point], count: usize) -> Vec<Point> {
        let mut ranked: Vec<_> = points.iter().map(|point| (self.standing(lab, point, count), point)).collect();
        ranked.sort_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        ranked.into_iter().map(|(_, point)| point.clone()).collect()
    }

    /// Whether `point` misses no more than `other`, and is within `share` of it on every goal.
    pub fn as_good(&self, lab: &Lab, point: &[usize], other: &[usize], count: usize, share: f64) -> bool {
        let (runs, others) = (lab.first(point, count), lab.first(other, count));
        let close = |goal: &Goal| goal.loss(runs) <= goal.loss(others) + share * goal.loss(others).abs();
        self.standing(lab, point, count).excess <= self.standing(lab, other, count).excess
            && self.goals.iter().all(close)
    }
}

/// Whether the backlog was still growing in most replications.
pub fn overloaded(runs: &[Run]) -> bool {
    2 * runs.iter().filter(|run| run.overloaded).count() > runs.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing(shares: &[f64]) -> Vec<Run> {
        let run = |&share: &f64| {
            let mut run = Run::default();
            run.cluster[Metric::FailedShare] = share;
            run
        };
        shares.iter().map(run).collect()
    }

    #[test]
    fn a_guard_lets_chance_pass_and_nothing_else() {
        let guard = &Limit::guards(&[], &[])[0];
        let met = |own: &[f64], anchor: &[f64]| guard.gap(&failing(own), &failing(anchor)).mean <= 0.0;
        assert!(met(&[0.0, 0.0], &[0.0, 0.0]) && met(&[0.11, 0.095, 0.1], &[0.1, 0.1, 0.1]));
        assert!(!met(&[0.001, 0.0], &[0.0, 0.0]) && !met(&[0.101, 0.101], &[0.1, 0.1]));
        assert!(!met(&[0.3, 0.05], &[0.1, 0.1]));
    }

    #[test]
    fn a_requirement_on_one_workload_leaves_the_others_guarded() {
        let measure = Measure { metric: Metric::JobsFailed, workload: Some((0, "a".into())) };
        let required = Limit { text: String::new(), measure, at_least: false, strict: false, bound: Some(3.0) };
        let guards = Limit::guards(&[required], &["a".into(), "b".into()]);
        let names: Vec<String> = guards.iter().map(|guard| guard.measure.name()).collect();
        assert_eq!(names, ["b.failed_share", "unfinished_share"]);
    }

    #[test]
    fn never_meets_no_requirement_and_a_strict_bound_excludes_itself() {
        let limit = Limit { at_least: true, bound: Some(0.5), ..Limit::guards(&[], &[]).remove(0) };
        let met = |limit: &Limit, value: f64| limit.gap(&failing(&[value]), &[]).mean <= 0.0;
        assert!(met(&limit, 0.5) && !met(&limit, f64::INFINITY) && !met(&limit, f64::NAN));
        assert!(!met(&Limit { strict: true, ..limit }, 0.5));
    }
}
