//! Small stories whose times are worked out from upstream's rules.

mod admission;
mod controllers;
mod nodes;
mod pods;
mod scheduling;
mod snapshot;
mod surroundings;

use crate::common::Sandbox;
use serde_json::Value;

/// Two nodes of 4 CPUs and 4 GPUs, in the zones `a` and `b`.
const POOL: &str = "all: {count: 2, allocatable: {cpu: 4, memory: 64Gi, nvidia.com/gpu: 4}, zones: [a, b]}";

/// For a workload's `pods`.
const ONE_PER_NODE: &str = "labels: {a: b}, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
    [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {a: b}}}]}}";

/// A required spread of the pods with the label `a: b`.
fn spread_over(key: &str) -> String {
    format!(
        "{{topologyKey: {key}, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {{matchLabels: {{a: b}}}}}}"
    )
}

struct Trace(Vec<Value>);

fn trace(cluster: &str, rest: &str) -> Trace {
    let out = Sandbox::new()
        .write("s.yaml", format!("{{horizon: 6h, overtime: 0s, cluster: {{{cluster}}}, {rest}}}"))
        .ok("trace s.yaml --format json");
    Trace(out.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn on_two_nodes(rest: &str) -> Trace {
    trace(&format!("pools: {{{POOL}}}"), rest)
}

impl Trace {
    fn of(&self, job: &str, event: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |found| found["job"] == job && found["event"] == event)
    }

    fn times(&self, job: &str, event: &str) -> Vec<f64> {
        self.of(job, event).map(|event| event["t_s"].as_f64().unwrap()).collect()
    }

    #[track_caller]
    fn once_within(&self, job: &str, event: &str, low: f64, high: f64) {
        assert!(
            matches!(self.times(job, event)[..], [time] if (low..=high).contains(&time)),
            "{event}: {:?}",
            self.times(job, event)
        );
    }
}

fn job(spec: &str, restart: &str) -> String {
    format!(
        "{{kind: Job, spec: {{{spec}, template: {{spec: {{restartPolicy: {restart}, containers: [{{name: a, image: 'a:1'}}]}}}}}}}}"
    )
}

#[test]
fn a_loop_in_which_time_stands_still_is_an_error() {
    let scenario = format!(
        "{{cluster: {{pools: {{{POOL}}}}}, workloads: {{w: {{pods: {{}}, startup: {{init: {{fail: 1}}}}, retry: {{backoff: {{initial: 0s}}}}}}}}}}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", scenario);
    assert!(sandbox.refusal("run s.yaml --set clientConnection.qps=-1").contains("time does not advance"));
    assert!(sandbox.refusal("run s.yaml").contains("time barely advances"));
}

#[test]
fn every_built_in_runs_and_its_variants_differ() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_string();
        let result = Sandbox::new().json(&format!("run {name} --replications 1"));
        assert!(
            result["variants"]
                .as_array()
                .unwrap()
                .iter()
                .any(|variant| variant["metrics"] != result["variants"][0]["metrics"]),
            "{name}"
        );
    }
}
