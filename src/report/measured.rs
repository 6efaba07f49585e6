//! Named replications: what every comparison is made from, whatever was simulated.

use super::json::{figure_json, listed, metrics_json};
use crate::stats::{Estimate, Metric, Values};
use serde_json::{Map, Value, json};

/// A variant, a policy or a candidate. Replication `n` of each met the same jobs.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub name: String,
    pub params: Map<String, Value>,
    pub cluster: Vec<Values>,
    pub workloads: Vec<(String, Vec<Values>)>,
}

pub fn estimate(runs: &[Values], metric: Metric) -> Estimate {
    Estimate::of(runs.iter().map(|values| values[metric]))
}

pub(super) fn difference(runs: &[Values], baseline: &[Values], metric: Metric) -> Estimate {
    Estimate::of_difference(runs.iter().map(|values| values[metric]), baseline.iter().map(|values| values[metric]))
}

impl Measured {
    pub fn estimate(&self, metric: Metric) -> Estimate {
        estimate(&self.cluster, metric)
    }

    /// This minus `baseline`, paired.
    pub fn versus(&self, baseline: &Self, metric: Metric) -> Estimate {
        difference(&self.cluster, &baseline.cluster, metric)
    }

    /// The replications of a workload, or of the whole cluster for `None`. An unknown workload has none.
    pub fn runs(&self, workload: Option<&str>) -> &[Values] {
        self.scopes().find(|scope| scope.0 == workload).map_or(&[], |scope| scope.1)
    }

    /// The whole cluster, then each workload.
    pub(super) fn scopes(&self) -> impl Iterator<Item = (Option<&str>, &[Values])> {
        let workloads = self.workloads.iter().map(|(name, runs)| (Some(name.as_str()), runs.as_slice()));
        std::iter::once((None, self.cluster.as_slice())).chain(workloads)
    }
}

/// The list under `"variants"`. The first is the baseline.
pub fn variants_json(variants: &[Measured]) -> Value {
    let entry = |variant: &Measured| {
        let workloads = variant.workloads.iter().map(|(name, runs)| (name.as_str(), metrics_json(runs)));
        let versus = listed(&variant.cluster).map(|m| (m.name(), figure_json(variant.versus(&variants[0], m))));
        let mut entry = json!({"name": variant.name, "params": variant.params});
        entry["metrics"] = metrics_json(&variant.cluster);
        entry["workloads"] = workloads.collect();
        entry["versus_baseline"] = versus.collect();
        entry
    };
    variants.iter().map(entry).collect()
}
