//! Nodes for a scenario whose inputs name none.

use super::draft::{Draft, number_text};
use crate::base::quantity::{MIB, Quantity};
use crate::doc::scalar_text;
use crate::history::History;
use crate::model::{Amounts, Class, GPU_NAME, HOSTNAME, Labels, Operator, PodSet, PodSpec, PodTerm, in_thousandths};

pub const NO_NODES: &str =
    "No nodes were given, so the cluster is a guess. Add the output of `kubectl get nodes -o yaml`.";

/// CPUs, bytes of memory and GPUs, as a map of resources in which the GPUs are called `gpu`. What is zero is left out.
pub fn requests_text([cpus, memory, gpus]: [f64; 3], gpu: &str) -> String {
    let unit = if memory >= 64e9 { 1024 * MIB } else { MIB };
    let rounded = Quantity::from_units((memory / unit as f64) as i64 * unit);
    let parts = [
        (cpus >= 0.001).then(|| format!("cpu: {}", (cpus * 1000.0).round() / 1000.0)),
        (memory >= MIB as f64).then(|| format!("memory: {rounded}")),
        (gpus >= 0.001).then(|| format!("{}: {}", scalar_text(gpu), number_text(gpus))),
    ];
    format!("{{{}}}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The pools that a history's jobs needed at their peak.
pub fn assume_pools(history: &History, draft: &mut Draft) {
    for nodes in history.machine() {
        let stem = if nodes.size[2] > 0.0 { "gpu" } else { "cpu" };
        let names = std::iter::once(stem.to_string()).chain((2..).map(|number| format!("{stem}-{number}")));
        let name = names.into_iter().find(|name| !draft.has(&["cluster", "pools", name])).unwrap_or_default();
        let write = if history.machine_size.is_some() { Draft::set } else { Draft::assume };
        let gpu = if nodes.gpu.is_empty() { GPU_NAME } else { &nodes.gpu };
        write(draft, &["cluster", "pools", &name, "count"], nodes.count.to_string());
        write(draft, &["cluster", "pools", &name, "allocatable"], requests_text(nodes.size, gpu));
    }
    if history.machine_size.is_some() {
        return draft.explain(&["cluster", "pools"], "The CPUs that the history's header states, with ample memory.");
    }
    if history.jobs.iter().any(|job| job.size.is_known()) {
        draft.explain(&["cluster", "pools"], "Sized for the most that the history's jobs held at once.");
    }
    draft.admit(NO_NODES);
}

/// Nodes for the pods that ask for the same labels.
struct Pool {
    labels: Labels,
    size: Amounts,
    /// How many pods of one job ask for how much.
    pods: Vec<(u32, Amounts)>,
}

impl Pool {
    fn new(labels: Labels) -> Self {
        Self { labels, size: Amounts::from([("cpu".into(), 16_000), ("memory".into(), 64 << 30)]), pods: Vec::new() }
    }

    fn add(&mut self, count: u32, requests: Amounts) {
        for (resource, &amount) in &requests {
            let size = self.size.entry(resource.clone()).or_insert(if resource == GPU_NAME { 8_000 } else { 0 });
            *size = amount.max(*size);
        }
        self.pods.push((count, requests));
    }

    fn write(&self, name: &str, draft: &mut Draft) {
        let key = |last| ["cluster", "pools", name, last];
        let per_node =
            |pod: &Amounts| pod.iter().map(|(resource, asked)| self.size[resource] / asked).fold(100, i64::min);
        let nodes: f64 = self.pods.iter().map(|(count, pod)| f64::from(*count) / per_node(pod) as f64).sum();
        draft.assume(&key("count"), (3.0 * nodes).ceil().max(3.0).to_string());
        let amount = |(resource, &amount): (&String, &i64)| {
            let quantity = if in_thousandths(resource) { Quantity::from_milli } else { Quantity::from_units };
            (resource.clone(), quantity(amount).to_string())
        };
        draft.assume(&key("allocatable"), map_text(self.size.iter().map(amount)));
        if !self.labels.is_empty() {
            draft.set(
                &key("labels"),
                map_text(self.labels.iter().map(|(key, value)| (key.clone(), scalar_text(value)))),
            );
        }
    }
}

/// Pools with room for three jobs of every class, and a domain for each Job or group that needs one to itself.
pub fn assume_for_classes(classes: &[Class], draft: &mut Draft) {
    let (mut pools, mut claimants) = (Vec::<Pool>::new(), Vec::new());
    let sets = classes.iter().flat_map(|class| &class.sets);
    let shared = sets.clone().flat_map(|set| shared_topology(&set.spec).chain(annotated_topology(set)));
    let shared: Labels = shared.map(|key| (key.clone(), "shared".into())).collect();
    for set in sets {
        let requests = set.spec.resource_names().map(|name| (name.into(), set.spec.request(name)));
        let (mut labels, requests) = (shared.clone(), requests.filter(|pair| pair.1 > 0).collect::<Amounts>());
        for term in exclusive_terms(&set.spec) {
            if !claimants.contains(&term) {
                claimants.push(term);
            }
            let number = claimants.iter().take_while(|&&other| other != term).count() + 1;
            labels.insert(term.key.clone(), format!("domain-{number}"));
        }
        labels.extend(set.routes.first().map(|route| route.labels.clone()).unwrap_or_default());
        labels.extend(wanted_labels(&set.spec));
        let suits =
            |pool: &Pool| pool.labels == labels && pool.size.contains_key(GPU_NAME) == requests.contains_key(GPU_NAME);
        let place = pools.iter().position(suits).unwrap_or_else(|| {
            pools.push(Pool::new(labels));
            pools.len() - 1
        });
        pools[place].add(set.count, requests);
    }
    if pools.is_empty() {
        pools.push(Pool::new(Labels::default()));
    }
    // NVCA counts every pod as at least one GPU.
    if draft.has(&["controllers", "nvca"]) {
        pools.iter_mut().for_each(|pool| _ = pool.size.entry(GPU_NAME.into()).or_insert(8_000));
    }
    for (number, pool) in (1..).zip(&pools) {
        pool.write(&if number == 1 { "workers".into() } else { format!("workers-{number}") }, draft);
    }
    draft.admit(NO_NODES);
}

/// The pod's required terms about a label that a node does not have by itself.
fn required_terms(spec: &PodSpec, anti: bool) -> impl Iterator<Item = &PodTerm> {
    spec.terms.iter().filter(move |term| term.anti == anti && term.weight.is_none() && term.key != HOSTNAME)
}

/// The terms by which a pod and its like take a domain that they keep others out of.
fn exclusive_terms(spec: &PodSpec) -> impl Iterator<Item = &PodTerm> {
    required_terms(spec, false).filter(move |term| required_terms(spec, true).any(|other| other.key == term.key))
}

/// The topology keys without which a pod cannot be placed.
fn shared_topology(spec: &PodSpec) -> impl Iterator<Item = &String> {
    let spreads = spec.spreads.iter().filter(|spread| spread.required && spread.key != HOSTNAME);
    let keys = required_terms(spec, false).map(|term| &term.key).chain(spreads.map(|spread| &spread.key));
    keys.filter(move |&key| exclusive_terms(spec).all(|term| term.key != *key))
}

/// The topology keys that a queue is asked to keep the pods within.
fn annotated_topology(set: &PodSet) -> impl Iterator<Item = &String> {
    let is_level = |name: &str| name.ends_with("required-topology") || name.ends_with("preferred-topology");
    set.annotations.iter().filter(move |(name, key)| is_level(name) && *key != HOSTNAME).map(|(_, key)| key)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_job_that_needs_a_domain_to_itself_gets_one() {
        let annotations = "{alpha.jobset.sigs.k8s.io/exclusive-topology: rack}";
        let jobs = "[{name: a, replicas: 2, template: {spec: {template: {spec: {containers: [{name: a}]}}}}}]";
        let manifest =
            format!("{{kind: JobSet, metadata: {{annotations: {annotations}}}, spec: {{replicatedJobs: {jobs}}}}}");
        let mut draft = Draft::default();
        draft.set(&["workloads", "w", "manifest"], manifest);
        let model = |draft: &Draft| draft.scenario().unwrap().build().unwrap().simulation.model;
        assume_for_classes(&model(&draft).classes, &mut draft);
        let mut racks: Vec<String> =
            model(&draft).nodes.iter().map(|node| node.traits.labels["rack"].clone()).collect();
        racks.dedup();
        assert_eq!(racks, ["domain-1", "domain-2"]);
    }
}
