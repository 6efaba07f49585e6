//! From replications to figures. Every study's estimates, and its ideas of lost jobs and overload, come from here.

use super::estimate::Estimate;
use super::events;
use super::metric::{Metric, Milestone, Pooling, Unit};
use super::percentile::PooledHistograms;
use super::replication::{Replication, Scope};
use super::values::Values;

/// A metric of the whole cluster or of one scope.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    /// The name of a workload or of another scope. None for the whole cluster.
    pub scope: Option<String>,
    pub metric: Metric,
}

impl Measure {
    pub fn of_cluster(metric: Metric) -> Self {
        Self { scope: None, metric }
    }

    pub fn of(scope: &str, metric: Metric) -> Self {
        Self { scope: Some(scope.into()), metric }
    }

    pub fn sample<'a>(&self, runs: &'a [Replication]) -> Sample<'a> {
        Sample::named(runs, self.scope.as_deref())
    }

    pub fn estimate(&self, runs: &[Replication]) -> Estimate {
        self.sample(runs).estimate(self.metric)
    }

    /// The figure of `runs` minus that of `baseline`, on the replications that both have.
    pub fn difference(&self, runs: &[Replication], baseline: &[Replication]) -> Estimate {
        self.sample(runs).difference(self.sample(baseline), self.metric)
    }

    /// Each replication's own value.
    pub fn values<'a>(&self, runs: &'a [Replication]) -> impl Iterator<Item = f64> + use<'a> {
        self.sample(runs).values(self.metric)
    }

    /// As it is written on the command line.
    pub fn name(&self) -> String {
        self.scope.as_ref().map_or(self.metric.name().into(), |scope| format!("{scope}.{}", self.metric.name()))
    }

    pub fn label(&self) -> String {
        self.scope.as_ref().map_or(self.metric.label().into(), |scope| format!("{} of {scope}", self.metric.label()))
    }
}

/// The share of the jobs of the cluster, or of a scope, that failed, were left unfinished or never became ready.
pub fn lost_share(runs: &[Replication], scope: Option<&str>) -> Estimate {
    Sample::named(runs, scope).lost()
}

/// Whether a backlog was still growing in at least half of the replications.
pub fn is_overloaded(runs: &[Replication]) -> bool {
    !runs.is_empty() && 2 * runs.iter().filter(|run| run.overloaded).count() >= runs.len()
}

/// The values of the cluster, or of one scope, in each of some replications.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    runs: &'a [Replication],
    /// The scope's place in each replication. None for the whole cluster.
    place: Option<usize>,
}

impl<'a> Sample<'a> {
    pub fn of_cluster(runs: &'a [Replication]) -> Self {
        Self { runs, place: None }
    }

    /// Of the first scope with this name, so a workload goes before a queue. It is empty if there is none.
    pub fn named(runs: &'a [Replication], scope: Option<&str>) -> Self {
        let Some(name) = scope else { return Self::of_cluster(runs) };
        Self::scopes(runs).find(|(scope, _)| scope.name == name).map_or(Self::of_cluster(&[]), |(_, sample)| sample)
    }

    /// Each scope, as the first replication has it, with its sample.
    pub fn scopes(runs: &'a [Replication]) -> impl Iterator<Item = (&'a Scope, Self)> + Clone {
        let scopes = runs.first().map_or(&[][..], |run| &run.scopes).iter().enumerate();
        scopes.map(move |(place, scope)| (scope, Self { runs, place: Some(place) }))
    }

    /// Each workload's name and sample.
    pub fn workloads(runs: &'a [Replication]) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        Self::scopes(runs).filter(|(scope, _)| scope.is_workload()).map(|(scope, sample)| (&*scope.name, sample))
    }

    /// The same scope in the replications of another variant. It is empty if they have no such scope.
    pub fn counterpart<'b>(self, others: &'b [Replication]) -> Sample<'b> {
        let Some(place) = self.place else { return Sample::of_cluster(others) };
        let own = &self.runs[0].scopes[place];
        let is_same = |other: &Scope| other.name == own.name && other.group == own.group;
        if others.first().and_then(|run| run.scopes.get(place)).is_some_and(is_same) {
            return Sample { runs: others, place: self.place };
        }
        Sample::scopes(others).find(|(scope, _)| is_same(scope)).map_or(Sample::of_cluster(&[]), |(_, sample)| sample)
    }

    pub fn is_empty(self) -> bool {
        self.runs.is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = &'a Values> + Clone {
        let of = move |run: &'a Replication| match self.place {
            Some(place) => run.scopes.get(place).map(|scope| &scope.values),
            None => Some(&run.cluster),
        };
        self.runs.iter().filter_map(of)
    }

    pub fn values(self, metric: Metric) -> impl Iterator<Item = f64> + Clone + use<'a> {
        self.iter().map(move |values| values.get(metric))
    }

    /// The metrics that output names: the common ones, and any other that is defined.
    pub fn listed(self) -> Vec<Metric> {
        let mut listed = Metric::COMMON.to_vec();
        for &(metric, value) in self.iter().flat_map(Values::others) {
            if !value.is_nan() && !listed[Metric::COMMON.len()..].contains(&metric) {
                listed.push(metric);
            }
        }
        listed
    }

    pub fn estimate(self, metric: Metric) -> Estimate {
        let student = || Estimate::of(self.values(metric));
        let plain = || student().within(0.0, if metric.unit() == Unit::Share { 1.0 } else { f64::MAX });
        match metric.pooling() {
            Pooling::Mean => plain(),
            Pooling::ShareOfJobs => events::share(student(), self.jobs()),
            Pooling::Events | Pooling::EventsPerJob => events::rate(student(), self.exposure(metric)),
            Pooling::Percentile(milestone, percent) => match self.percentile(milestone, f64::from(percent) / 100.0) {
                Some(pooled) => {
                    Estimate { mean: self.refined(pooled.mean, metric), ..pooled }.within(0.0, f64::INFINITY)
                }
                None => plain(),
            },
        }
    }

    /// The time to a milestone that this share of the jobs of all replications do not exceed. None without histograms.
    pub fn percentile(self, milestone: Milestone, share: f64) -> Option<Estimate> {
        Some(self.pool(milestone)?.percentile(share))
    }

    /// This sample's figure minus the other's, on the replications that both have.
    pub fn difference(self, other: Sample, metric: Metric) -> Estimate {
        let count = self.runs.len().min(other.runs.len());
        let (ours, theirs) = (self.first(count), other.first(count));
        let student = || Estimate::of_difference(ours.values(metric), theirs.values(metric));
        let differences = || Vec::from_iter(ours.values(metric).zip(theirs.values(metric)).map(|(a, b)| a - b));
        match metric.pooling() {
            Pooling::Mean => student(),
            // A sample does not differ from itself, wherever it has a figure.
            _ if std::ptr::eq(ours.runs, theirs.runs) && ours.place == theirs.place => {
                let own = ours.estimate(metric);
                Estimate::of(std::iter::repeat_n(0.0, if own.mean.is_finite() { own.count } else { 0 }))
            }
            Pooling::Percentile(milestone, percent) => match ours.pool(milestone).zip(theirs.pool(milestone)) {
                Some((ours, theirs)) => ours.difference(&theirs, f64::from(percent) / 100.0),
                None => student(),
            },
            Pooling::ShareOfJobs => events::difference(&differences(), ours.jobs()).within(-1.0, 1.0),
            Pooling::Events | Pooling::EventsPerJob => events::difference(&differences(), ours.exposure(metric)),
        }
    }

    /// Whether every replication that both have gives the same value.
    pub fn equals(self, other: Sample, metric: Metric) -> bool {
        self.values(metric).zip(other.values(metric)).all(|(a, b)| a == b || (a.is_nan() && b.is_nan()))
    }

    /// The share of its jobs that are lost.
    pub fn lost(self) -> Estimate {
        self.estimate(Metric::LostShare)
    }

    fn first(self, count: usize) -> Self {
        Self { runs: &self.runs[..count.min(self.runs.len())], ..self }
    }

    fn jobs(self) -> f64 {
        self.values(Metric::JobsSubmitted).sum()
    }

    /// What the events of all replications are divided by to give the metric.
    fn exposure(self, metric: Metric) -> f64 {
        if metric.pooling() == Pooling::Events { self.runs.len() as f64 } else { self.jobs() }
    }

    fn pool(self, milestone: Milestone) -> Option<PooledHistograms<'a>> {
        self.iter().map(|values| values.histogram(milestone)).collect::<Option<_>>().map(PooledHistograms::new)
    }

    /// Histograms hold 7 digits. A replication whose own percentile is the same to that many has the rest.
    fn refined(self, pooled: f64, metric: Metric) -> f64 {
        self.values(metric).find(|&own| own as f32 == pooled as f32).unwrap_or(pooled)
    }
}
