//! What a candidate must meet: the user's requirements, and the guards against winning by giving up on jobs.

use super::trials::Point;
use crate::doc::Error;
use crate::sim::Simulation;
use crate::stats::{Estimate, Measure, Metric, Replication};
use crate::study::requirement::{Check, Requirement, Whose};

/// The ways to speak of jobs that fail, and of jobs that are left hanging.
const FAILED: [Metric; 3] = [Metric::FailedShare, Metric::JobsFailed, Metric::LostShare];
const UNFINISHED: [Metric; 3] = [Metric::UnfinishedShare, Metric::JobsUnfinished, Metric::LostShare];
const NEVER_READY: [Metric; 2] = [Metric::NeverReadyShare, Metric::LostShare];

#[derive(Clone, Debug)]
pub struct Limit {
    pub requirement: Requirement,
    /// Whether the search added it unasked.
    pub is_guard: bool,
    /// How much stricter it is than its requirement, in the metric's unit. Below zero it allows more.
    pub margin: f64,
    /// What `baseline` stands for, where that is not the objective's anchor.
    pub reference: Option<Point>,
    /// Whether it is judged on the replications under stress.
    pub under_stress: bool,
}

impl Limit {
    pub fn new(requirement: Requirement) -> Self {
        Self { requirement, is_guard: false, margin: 0.0, reference: None, under_stress: false }
    }

    /// The requirements, and then the guards.
    pub fn all(requirements: &[Requirement], simulation: &Simulation) -> Result<Vec<Self>, Error> {
        Error::all(requirements.iter().map(|requirement| requirement.validate(simulation)))?;
        let model = &simulation.model;
        let workloads =
            model.own_workloads().iter().zip(&model.lives).map(|(name, life)| (&name[..], life.is_service()));
        let guards = Self::guards(requirements, &workloads.collect::<Vec<_>>());
        Ok(requirements.iter().cloned().map(Self::new).chain(guards).collect())
    }

    /// No more lost jobs than the baseline has, wherever `required` does not speak of them. Each workload comes with
    /// whether it is a service.
    pub fn guards(required: &[Requirement], workloads: &[(&str, bool)]) -> Vec<Self> {
        if !required.iter().any(speaks_of_losses) {
            return Self::on_lost_jobs(workloads.len());
        }
        let of_workload = |&(name, is_service): &(&str, bool)| {
            let scope = (workloads.len() > 1).then(|| name.to_string());
            let is_named = |&metric: &Metric| required.iter().any(|own| own.covers(&Measure::of(name, metric)));
            let kinds = [&FAILED[..], if is_service { &NEVER_READY[..] } else { &UNFINISHED[..] }];
            let metric = match kinds.map(|kind| kind.iter().any(is_named)) {
                [false, false] => Metric::LostShare,
                [false, true] => kinds[0][0],
                [true, false] => kinds[1][0],
                [true, true] => return None,
            };
            Some(Self::guard(Measure { scope, metric }))
        };
        workloads.iter().filter_map(of_workload).collect()
    }

    /// No more lost jobs than the baseline has, in the cluster and in each of this many workloads.
    pub fn on_lost_jobs(workloads: usize) -> Vec<Self> {
        let each = || "each.lost_share<=baseline".parse().expect("this is a requirement");
        let each = (workloads > 1).then(|| Self { is_guard: true, ..Self::new(each()) });
        [Self::guard(Measure::of_cluster(Metric::LostShare))].into_iter().chain(each).collect()
    }

    pub fn guard(measure: Measure) -> Self {
        Self { is_guard: true, ..Self::new(Requirement::no_worse_than_baseline(measure)) }
    }

    pub fn text(&self) -> String {
        self.requirement.to_string()
    }

    /// Whether these replications can be judged only beside the baseline's. A guard on something that never happens
    /// in them is met whatever the baseline does.
    pub fn needs_baseline(&self, runs: &[Replication]) -> bool {
        let happens = |run: &Replication| {
            let mut scopes = run.scopes.iter().map(|scope| &scope.values).chain([&run.cluster]);
            scopes.any(|values| values.get(self.requirement.metric) > 0.0)
        };
        self.requirement.needs_baseline() && (!self.is_guard || runs.iter().any(happens))
    }

    /// Of the scope that does worst.
    pub fn check(&self, runs: &[Replication], baseline: &[Replication]) -> Check {
        self.requirement.check(runs, baseline)
    }

    /// How far beyond the limit the figure is: met at zero and below.
    pub fn gap(&self, runs: &[Replication], baseline: &[Replication]) -> Estimate {
        let gap = if !self.is_guard {
            self.check(runs, baseline).gap
        } else if !self.needs_baseline(runs) {
            Estimate::exact(0.0)
        } else if baseline.is_empty() && self.reference.is_some() {
            // A reference that ran into the caps excuses no loss.
            self.check(runs, baseline).figure
        } else if self.requirement.subject == Whose::EachWorkload {
            // Among many workloads some do worse by chance, so only a rise beyond the noise counts.
            let checks = self.requirement.checks(runs, baseline).into_iter().filter(|check| check.figure.mean > 0.0);
            let sure = checks.map(|check| check.gap.mean - check.gap.below.max(0.0));
            Estimate::exact(sure.fold(0.0, f64::max))
        } else {
            self.check(runs, baseline).gap
        };
        gap.shifted(self.margin)
    }

    /// A gap in proportion to the limit, so that misses of different requirements can be added.
    pub fn excess(&self, gap: f64) -> f64 {
        let scale = self.requirement.limit().map(f64::abs).filter(|&limit| limit > 0.0).unwrap_or(0.01);
        if gap > 0.0 { libm::log1p(gap / scale).clamp(1e-12, 100.0) } else { 0.0 }
    }
}

/// Whether a requirement says how many jobs may be lost.
pub fn speaks_of_losses(requirement: &Requirement) -> bool {
    requirement.at_most && [&FAILED[..], &UNFINISHED, &NEVER_READY].concat().contains(&requirement.metric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_requirement_does_not_speak_of_stays_guarded() {
        let guards = |required: &[&str], workloads: &[(&str, bool)]| -> Vec<String> {
            let required: Vec<Requirement> = required.iter().map(|text| text.parse().unwrap()).collect();
            Limit::guards(&required, workloads).iter().map(Limit::text).collect()
        };
        let both = [("job", false), ("web", true)];
        assert_eq!(guards(&["wait_p95_s<=1m"], &both), ["lost_share<=baseline", "each.lost_share<=baseline"]);
        assert_eq!(
            guards(&["job.jobs_failed<=3"], &both),
            ["job.unfinished_share<=baseline", "web.lost_share<=baseline"]
        );
        assert_eq!(guards(&["failed_share<=1%"], &both[1..]), ["never_ready_share<=baseline"]);
        assert!(guards(&["lost_share<=1%"], &both).is_empty());
    }
}
