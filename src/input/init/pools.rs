//! Nodes for a scenario whose inputs name none.

use super::draft::{Draft, number_text};
use crate::base::quantity::{MIB, Quantity};
use crate::doc::scalar_text;
use crate::history::History;
use crate::model::{Amounts, Class, GPU_NAME, Labels, Operator, PodSpec, in_thousandths};

pub const NO_NODES: &str =
    "No nodes were given, so the cluster is a guess. Add the output of `kubectl get nodes -o yaml`.";

/// CPUs, bytes of memory and GPUs, as a map of resources. What is zero is left out.
pub fn requests_text([cpus, memory, gpus]: [f64; 3]) -> String {
    let unit = if memory >= 64e9 { 1024 * MIB } else { MIB };
    let rounded = Quantity::from_units((memory / unit as f64) as i64 * unit);
    let parts = [
        (cpus >= 0.001).then(|| format!("cpu: {}", (cpus * 1000.0).round() / 1000.0)),
        (memory >= MIB as f64).then(|| format!("memory: {rounded}")),
        (gpus >= 0.001).then(|| format!("{GPU_NAME}: {}", number_text(gpus))),
    ];
    format!("{{{}}}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The pools that a history's jobs needed at their peak.
pub fn assume_pools(history: &History, draft: &mut Draft) {
    for nodes in history.machine() {
        let stem = if nodes.size[2] > 0.0 { "gpu" } else { "cpu" };
        let names = std::iter::once(stem.to_string()).chain((2..).map(|number| format!("{stem}-{number}")));
        let name = names.into_iter().find(|name| !draft.has(&["cluster", "pools", name])).unwrap_or_default();
        draft.assume(&["cluster", "pools", &name, "count"], nodes.count.to_string());
        draft.assume(&["cluster", "pools", &name, "allocatable"], requests_text(nodes.size));
    }
    if history.jobs.iter().any(|job| job.size.is_known()) {
        draft.explain(&["cluster", "pools"], "Just large enough for the most that the history's jobs held at once.");
    }
    draft.admit(NO_NODES);
}

/// A pool for each set of labels that pods ask for, with room for three jobs of every class.
pub fn assume_for_classes(classes: &[Class], draft: &mut Draft) {
    let least = Amounts::from([("cpu".into(), 16_000), ("memory".into(), 64 << 30)]);
    let mut pools: Vec<(Labels, Amounts, Vec<(u32, Amounts)>)> = Vec::new();
    for set in classes.iter().flat_map(|class| &class.sets) {
        let requests: Amounts = set.spec.resource_names().map(|name| (name.into(), set.spec.request(name))).collect();
        let labels = wanted_labels(&set.spec);
        let has_gpus = |amounts: &Amounts| amounts.get(GPU_NAME).is_some_and(|&gpus| gpus > 0);
        let place = pools.iter().position(|pool| pool.0 == labels && has_gpus(&pool.1) == has_gpus(&requests));
        let place = place.unwrap_or(pools.len());
        pools.resize(pools.len().max(place + 1), (labels, least.clone(), Vec::new()));
        for (resource, &amount) in requests.iter().filter(|pair| *pair.1 > 0) {
            let size = pools[place].1.entry(resource.clone()).or_insert(if resource == GPU_NAME { 8_000 } else { 0 });
            *size = amount.max(*size);
        }
        pools[place].2.push((set.count, requests));
    }
    if pools.is_empty() {
        pools.push((Labels::default(), least, Vec::new()));
    }
    for (number, (labels, size, sets)) in pools.iter().enumerate() {
        let name = if number == 0 { "workers".into() } else { format!("workers-{}", number + 1) };
        let per_node = |pod: &Amounts| {
            pod.iter().filter(|pair| *pair.1 > 0).map(|(key, asked)| size[key] / asked).fold(100, i64::min)
        };
        let count: f64 = sets.iter().map(|(count, pod)| f64::from(*count) / per_node(pod) as f64).sum();
        draft.assume(&["cluster", "pools", &name, "count"], (3.0 * count).ceil().max(3.0).to_string());
        let amount = |(key, &n): (&String, &i64)| {
            (
                key.clone(),
                if in_thousandths(key) { Quantity::from_milli(n) } else { Quantity::from_units(n) }.to_string(),
            )
        };
        draft.assume(&["cluster", "pools", &name, "allocatable"], map_text(size.iter().map(amount)));
        if !labels.is_empty() {
            draft.set(
                &["cluster", "pools", &name, "labels"],
                map_text(labels.iter().map(|(k, v)| (k.clone(), scalar_text(v)))),
            );
        }
    }
    draft.admit(NO_NODES);
}

/// Labels that satisfy a pod's selector and the first term of its node affinity.
fn wanted_labels(spec: &PodSpec) -> Labels {
    let terms = std::iter::once(&spec.rules.selector).chain(spec.rules.required.first());
    let wanted = terms.flat_map(|term| &term.0).filter(|wish| matches!(wish.operator, Operator::In | Operator::Exists));
    wanted.map(|wish| (wish.key.clone(), wish.values.first().cloned().unwrap_or_else(|| "true".into()))).collect()
}

fn map_text(entries: impl Iterator<Item = (String, String)>) -> String {
    format!(
        "{{{}}}",
        entries.map(|(key, value)| format!("{}: {value}", scalar_text(&key))).collect::<Vec<_>>().join(", ")
    )
}
