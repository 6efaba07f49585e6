//! What is kept of one replication, whatever was simulated and whichever study asked for it.

use super::values::Values;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// The group of the scopes that are workloads.
pub const WORKLOADS: &str = "workloads";

#[derive(Clone, Debug, Default)]
pub struct Replication {
    pub cluster: Values,
    /// The workloads in the scenario's order, and then any others. Every replication of a variant has the same ones.
    pub scopes: Vec<Scope>,
    /// The backlog of the cluster or of a workload was still growing.
    pub overloaded: bool,
    /// For each pool, the allocated share of CPU, memory, GPUs and pod slots.
    pub pools: Vec<[f64; 4]>,
    pub events: u64,
    /// The most jobs at one time that had never been ready.
    pub peak_backlog: u64,
    pub curves: Vec<Curve>,
}

/// A named part of the cluster that has metrics of its own: a workload, or something of a system's, such as a queue.
#[derive(Clone, Debug)]
pub struct Scope {
    /// What such parts are called in the plural. It is their key in JSON: `workloads`, `queues`.
    pub group: Cow<'static, str>,
    pub name: String,
    pub values: Values,
}

impl Scope {
    pub fn workload(name: &str, values: Values) -> Self {
        Self { group: WORKLOADS.into(), name: name.into(), values }
    }

    pub fn is_workload(&self) -> bool {
        self.group == WORKLOADS
    }
}

/// Evenly spaced points for a chart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Curve {
    pub name: String,
    pub points: Vec<f32>,
}

impl Curve {
    /// Where pools change their size, this one has a point for each: the mean number of nodes that were paid for.
    pub const POOL_NODES: &str = "pool_nodes";

    pub fn new(name: &str, points: impl IntoIterator<Item = f64>) -> Self {
        Self { name: name.into(), points: points.into_iter().map(|point| point as f32).collect() }
    }
}

impl Replication {
    /// NaN if it has no such point.
    pub fn point(&self, curve: &str, index: usize) -> f64 {
        let curve = self.curves.iter().find(|known| known.name == curve);
        curve.and_then(|curve| curve.points.get(index)).map_or(f64::NAN, |&point| point.into())
    }

    /// Frees the histograms, which are most of its size. Percentiles are then means of each replication's own.
    pub fn forget_durations(&mut self) {
        self.cluster.histograms = None;
        self.scopes.iter_mut().for_each(|scope| scope.values.histograms = None);
    }

    /// Lets a scope that has all the jobs use the cluster's histograms in place of a copy.
    pub fn compacted(mut self) -> Self {
        for scope in self.scopes.iter_mut().filter(|scope| scope.values.histograms == self.cluster.histograms) {
            scope.values.histograms = self.cluster.histograms.clone();
        }
        self
    }

    /// The memory that one with so many workloads takes before any job is counted.
    pub fn least_bytes(workloads: usize) -> u64 {
        (size_of::<Self>() + workloads * size_of::<Scope>()) as u64
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let scopes = self.scopes.iter().map(|scope| size_of::<Scope>() + scope.name.len() + scope.values.heap_bytes());
        let curves = self.curves.iter().map(|curve| size_of::<Curve>() + size_of_val(&curve.points[..]));
        size_of::<Self>()
            + self.cluster.heap_bytes()
            + size_of_val(&self.pools[..])
            + scopes.chain(curves).sum::<usize>()
    }
}
