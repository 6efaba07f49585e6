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

/// The key of a sweep that has no other, with its `=`; or nothing. A table says it once, in its heading.
pub fn common_key<'a>(variants: impl IntoIterator<Item = &'a Measured>) -> &'a str {
    let key_of = |variant: &'a Measured| {
        let key = variant.name.split_inclusive('=').next().filter(|key| key.ends_with('='));
        key.filter(|_| variant.params.len() == 1).unwrap_or("")
    };
    variants.into_iter().map(key_of).reduce(|a, b| if a == b { a } else { "" }).unwrap_or("")
}

/// The list under `"variants"`. The first is the baseline.
pub fn variants_json(variants: &[Measured]) -> Value {
    variants.iter().map(|variant| variant_json(variant, &variants[0])).collect()
}

pub(super) fn variant_json(variant: &Measured, baseline: &Measured) -> Value {
    let metrics = |sample: Sample| figures(sample, |metric| sample.estimate(metric));
    let mut entry = json!({"name": variant.name, "params": variant.params});
    entry["metrics"] = metrics(variant.cluster());
    entry[WORKLOADS] = json!({});
    for (scope, sample) in Sample::scopes(&variant.runs) {
        entry[&*scope.group][&scope.name] = metrics(sample);
    }
    entry["versus_baseline"] = figures(variant.cluster(), |metric| variant.versus(baseline, metric));
    entry
}

fn figures(sample: Sample, figure: impl Fn(Metric) -> Estimate) -> Value {
    let entry = |metric: Metric| {
        let mut value = figure_json(figure(metric));
        // These can be infinite, so they always say whether they are.
        if metric.is_percentile() || metric == Metric::TimeToReadyMax {
            value["never"] = (value["never"] == true).into();
        }
        (metric.name(), value)
    };
    sample.listed().into_iter().map(entry).collect()
}
