//! For the tests of the autoscalers and of spot nodes: four hours of a small cloud cluster, and when its nodes come and go.

use crate::base::one_of;
use crate::base::random::Key;
use crate::input::Scenario;
use crate::sim::{Outcome, TraceEvent, Watch};
use crate::stats::Metric;
use serde_json::{Value, json};

pub struct Cloud(Scenario);

/// A pool that grows from nothing to nine nodes of so many CPUs, which take two minutes to join.
pub fn pool(name: &str, cpus: u32, price: f64) -> String {
    let size = format!("allocatable: {{cpu: {cpus}, memory: {}Gi}}", 4 * cpus);
    format!("{name}: {{count: 0, {size}, costPerHour: {price}, autoscale: {{max: 9, provision: 2m}}}}")
}

/// One Deployment of pods of so many CPUs. `pod` has further keys of their spec, and `life` those of the workload.
pub fn deployment(name: &str, replicas: u32, cpus: u32, pod: &str, life: &str) -> String {
    let container = format!("{{name: main, image: 'a:1', resources: {{requests: {{cpu: {cpus}}}}}}}");
    let template = format!("{{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{container}], {pod}}}}}");
    let spec = format!("{{replicas: {replicas}, selector: {{matchLabels: {{app: {name}}}}}, template: {template}}}");
    format!("{name}: {{manifest: {{kind: Deployment, metadata: {{name: {name}}}, spec: {spec}}}, {life}}}")
}

impl Cloud {
    /// `pools` and `workloads` are the entries of those maps.
    pub fn new(pools: &str, autoscaler: &str, workloads: &str) -> Self {
        let cluster = format!("{{pools: {{{pools}}}, autoscaler: {autoscaler}}}");
        let text = format!("{{horizon: 4h, warmup: 0s, overtime: 0s, cluster: {cluster}, workloads: {{{workloads}}}}}");
        Self(Scenario::parse(&text).unwrap_or_else(|error| panic!("{error}")))
    }

    pub fn set(&self, key: &str, value: &str) -> Self {
        Self(self.0.set(key, value).unwrap_or_else(|error| panic!("{error}")))
    }

    fn run(&self, mut hear: impl FnMut(TraceEvent)) -> Outcome {
        let simulation = self.0.build_for_figures().unwrap_or_else(|error| panic!("{error}")).simulation;
        simulation.run(Key::default(), Watch { on_event: Some(&mut hear), ..Watch::default() }).unwrap()
    }

    pub fn outcome(&self) -> Outcome {
        self.run(|_| {})
    }

    /// As in `130 +a-0, 900 -a-0, 905 -a-0`: a node joins, is cordoned, and is removed.
    pub fn nodes(&self) -> String {
        let mut lines = Vec::new();
        self.run(|event| {
            let sign = [("node_up", '+'), ("node_down", '-')].into_iter().find(|(name, _)| *name == event.event.name());
            lines.extend(sign.map(|(_, sign)| format!("{:.0} {sign}{}", event.t_s, event.node.unwrap_or_default())));
        });
        lines.join(", ")
    }

    /// Its errors and refusals, or else its warnings.
    pub fn remarks(&self) -> String {
        match self.0.build_for_figures() {
            Ok(built) => built.warnings.iter().map(|warning| format!("{}\n", warning.message)).collect(),
            Err(error) => error.to_string(),
        }
    }
}

/// A random cluster with zones, spot nodes, failures, spread and anti-affinity, to which jobs come for two hours.
/// Every job must end, no pool may pass its `max`, and in the end only the fixed nodes may be left.
pub fn check_a_random_cloud(autoscaler: Value, seed: u64) {
    let draws = &mut Key::of_replication(seed, 0).stream();
    let (mut pools, mut workloads) =
        (json!({"own": {"count": draws.below(2), "allocatable": {"cpu": 4}, "zones": ["a"]}}), json!({}));
    let zones = one_of(draws, json!([["a"], ["a", "b"]]));
    for (name, cpus) in [("small", 4), ("large", 16)] {
        pools[name] = json!({
            "count": 0, "allocatable": {"cpu": cpus}, "costPerHour": 1 + draws.below(cpus), "zones": zones,
            "autoscale": {"max": if cpus == 4 { 1 + draws.below(6) } else { 40 }, "provision": {"uniform": {"min": "0s", "max": "5m"}}},
            "spot": one_of(draws, json!([null, {"every": {"exponential": {"mean": "3h"}}}])),
            "failures": one_of(draws, json!([null, {"every": {"exponential": {"mean": "9h"}}, "repair": "30m"}])),
        });
    }
    for name in ["one", "two", "three"] {
        let own = json!({"matchLabels": {"app": name}});
        let spread = json!([{"topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}]);
        let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "kubernetes.io/hostname", "labelSelector": own}]}});
        let mut pods = one_of(
            draws,
            json!([{}, {}, {"topologySpreadConstraints": spread}, {"affinity": apart}, {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}]),
        );
        (pods["count"], pods["requests"], pods["labels"]) =
            (json!(1 + draws.below(3)), json!({"cpu": 1 + draws.below(6)}), json!({"app": name}));
        let times: Vec<usize> = (0..4).map(|_| draws.below(7200)).collect();
        workloads[name] = json!({
            "pods": pods, "arrivals": {"at": times}, "runtime": {"uniform": {"min": "1m", "max": "2h"}},
            "checkpoint": {"every": "5m"}, "teardown": one_of(draws, json!(["0s", "40s"])),
        });
    }
    let scenario =
        json!({"horizon": "2d", "cluster": {"pools": pools, "autoscaler": autoscaler}, "workloads": workloads});
    let outcome = Cloud(Scenario::parse(&scenario.to_string()).unwrap()).outcome();
    let nodes = |pool: &str| {
        &outcome.curves.iter().find(|curve| curve.name == format!("nodes-over-time\n{pool}\n")).unwrap().points
    };
    assert_eq!(outcome.cluster[Metric::JobsCompleted], 12.0, "{scenario}");
    for pool in ["small", "large"] {
        let most = pools[pool]["autoscale"]["max"].as_f64().unwrap() as f32;
        assert!(nodes(pool).iter().all(|&count| count <= most) && nodes(pool).last() == Some(&0.0), "{scenario}");
    }
}

#[test]
fn the_simple_autoscaler_shrinks_a_pool_from_its_count_to_its_min() {
    let pools = "a: {count: 3, allocatable: {cpu: 8}, autoscale: {min: 2, max: 3, provision: 1m}}";
    let nodes = Cloud::new(pools, "null", &deployment("web", 1, 6, "", "")).nodes();
    assert!(nodes.starts_with("600 -a-") && !nodes.contains(','), "{nodes}");
}
