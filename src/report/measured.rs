//! Named replications: what every comparison is made from, whatever was simulated.

use super::json::figure_json;
use crate::stats::{Estimate, Metric, Replication, Sample, WORKLOADS};
use serde_json::{Map, Value, json};

/// A variant, a policy or a candidate. Replication `n` of each met the same jobs.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub name: String,
    pub params: Map<String, Value>,
    pub runs: Vec<Replication>,
}

impl Measured {
    pub fn cluster(&self) -> Sample<'_> {
        Sample::of_cluster(&self.runs)
    }

    pub fn estimate(&self, metric: Metric) -> Estimate {
        self.cluster().estimate(metric)
    }

    /// This minus `baseline`, paired.
    pub fn versus(&self, baseline: &Self, metric: Metric) -> Estimate {
        self.cluster().difference(baseline.cluster(), metric)
    }
}

/// The list under `"variants"`. The first is the baseline.
pub fn variants_json(variants: &[Measured]) -> Value {
    let metrics = |sample: Sample| figures(sample, |metric| sample.estimate(metric));
    let entry = |variant: &Measured| {
        let mut entry = json!({"name": variant.name, "params": variant.params});
        entry["metrics"] = metrics(variant.cluster());
        entry[WORKLOADS] = json!({});
        for (scope, sample) in Sample::scopes(&variant.runs) {
            entry[&*scope.group][&scope.name] = metrics(sample);
        }
        entry["versus_baseline"] = figures(variant.cluster(), |metric| variant.versus(&variants[0], metric));
        entry
    };
    variants.iter().map(entry).collect()
}

fn figures(sample: Sample, figure: impl Fn(Metric) -> Estimate) -> Value {
    sample.listed().into_iter().map(|metric| (metric.name(), figure_json(figure(metric)))).collect()
}
