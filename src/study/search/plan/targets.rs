//! What a cluster has to achieve: the requirements, and the guards against meeting them at some jobs' expense.

use crate::base::time;
use crate::doc::Error;
use crate::sim::Simulation;
use crate::stats::{Measure, Metric, Replication, Sample};
use crate::study::requirement::{Check, Requirement, Whose};
use crate::study::search::limit::Limit;

/// The times that a lack of nodes lengthens, whatever the jobs' own run times are.
const DELAYS: [Metric; 8] = [
    Metric::WaitMean,
    Metric::WaitP50,
    Metric::WaitP95,
    Metric::WaitP99,
    Metric::TimeToReadyMean,
    Metric::TimeToReadyP50,
    Metric::TimeToReadyP95,
    Metric::TimeToReadyP99,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The user asked for it, so it must hold clear of the noise.
    Required,
    /// No more jobs are lost than today.
    AgainstLoss,
    /// No workload waits far longer than the requirements let the others.
    AgainstStarvation,
}

#[derive(Clone)]
pub struct Target {
    pub limit: Limit,
    pub role: Role,
    /// Whether more nodes, or a lighter load, help to meet it. The search follows only those that they help.
    pub is_helped: bool,
}

impl Target {
    pub fn check(&self, runs: &[Replication], today: &[Replication]) -> Check {
        let check = self.limit.check(runs, today);
        if self.role != Role::AgainstLoss {
            return check;
        }
        let gap = self.limit.gap(runs, today);
        Check { gap, met: gap.mean <= 0.0, ..check }
    }
}

#[derive(Clone)]
pub struct Targets(pub Vec<Target>);

impl Targets {
    pub fn new(requirements: &[Requirement], simulation: &Simulation, searches_load: bool) -> Result<Self, Error> {
        let target = |limit: Limit| Target {
            is_helped: is_helped(&limit.requirement, searches_load),
            role: if limit.is_guard { Role::AgainstLoss } else { Role::Required },
            limit,
        };
        Ok(Self(Limit::all(requirements, simulation)?.into_iter().map(target).collect()))
    }

    pub fn required(&self) -> impl Iterator<Item = &Requirement> + Clone {
        self.0.iter().filter(|target| target.role == Role::Required).map(|target| &target.limit.requirement)
    }

    /// The first required ceiling on a delay, with its limit; one for all jobs goes before one for a workload.
    pub fn delay(&self) -> Option<(&Requirement, f64)> {
        let delays = self.required().filter(|required| is_delay(required));
        let delays = delays.filter_map(|required| Some((required, required.limit()?)));
        delays.min_by_key(|(required, _)| required.subject != Whose::Cluster)
    }

    /// Whether these replications cannot be judged without today's.
    pub fn need_today(&self, runs: &[Replication]) -> bool {
        self.0.iter().any(|target| target.limit.needs_baseline(runs))
    }

    /// Guards each workload that has no requirement of its own on a delay. Its limit is eased where even the
    /// `roomiest` cluster does not meet it, and the result tells whether any was.
    pub fn guard_against_starvation(&mut self, roomiest: &[Replication], today: &[Replication]) -> bool {
        self.0.retain(|target| target.role != Role::AgainstStarvation);
        let Some((required, limit)) = self.delay().filter(|_| Sample::workloads(roomiest).count() > 1) else {
            return false;
        };
        let has_its_own = |name: &str| {
            self.required().filter(|own| is_delay(own)).any(|own| match &own.subject {
                Whose::Named(named) => named == name,
                Whose::EachWorkload => true,
                Whose::Cluster => false,
            })
        };
        let mut guards = Vec::new();
        let mut is_eased = false;
        for (name, sample) in Sample::workloads(roomiest).filter(|(name, _)| !has_its_own(name)) {
            let measure = Measure::of(name, required.metric);
            // A requirement on another workload leaves this one free to wait as long as it does today.
            let accepted = if required.subject == Whose::Cluster { 0.0 } else { measure.estimate(today).mean };
            let allowed = patience(if accepted.is_finite() { limit.max(accepted) } else { limit });
            let unavoidable = sample.estimate(required.metric).mean;
            is_eased |= unavoidable > allowed;
            let ceiling = time::format(time::from_seconds(allowed.max(patience(unavoidable))));
            if let (true, Ok(requirement)) = (unavoidable.is_finite(), format!("{}<={ceiling}", measure.name()).parse())
            {
                guards.push(Target { limit: Limit::new(requirement), role: Role::AgainstStarvation, is_helped: true });
            }
        }
        self.0.extend(guards);
        is_eased
    }

    /// Each target that applies, with how these replications stand to it.
    pub fn checks(&self, runs: &[Replication], today: &[Replication]) -> Vec<(&Target, Check)> {
        let checks = self.0.iter().map(|target| (target, target.check(runs, today)));
        // A workload that had no job in these replications did not starve.
        checks.filter(|(target, check)| target.role != Role::AgainstStarvation || !check.figure.mean.is_nan()).collect()
    }
}

pub fn is_delay(requirement: &Requirement) -> bool {
    requirement.at_most && DELAYS.contains(&requirement.metric)
}

/// A workload starves once it waits twice as long as it should, and at least ten minutes longer. In whole minutes.
pub fn patience(seconds: f64) -> f64 {
    ((2.0 * seconds).max(seconds + 600.0) / 60.0).round() * 60.0
}

fn is_helped(requirement: &Requirement, searches_load: bool) -> bool {
    let fall_with_room = [Metric::CpuAllocation, Metric::MemoryAllocation, Metric::GpuAllocation, Metric::GpuGoodput];
    let rise_with_room = [Metric::Cost, Metric::NodesMean, Metric::IdleGpuHours];
    let fall_with_load = [Metric::JobsSubmitted, Metric::JobsCompleted, Metric::PodsScheduled, Metric::UsefulGpuHours];
    let metric = &requirement.metric;
    match requirement.at_most {
        true => !rise_with_room.contains(metric),
        false => !(fall_with_room.contains(metric) || (searches_load && fall_with_load.contains(metric))),
    }
}
