//! Services under load: against timelines recorded from the real controllers, and against arithmetic.

use crate::common::Sandbox;
use serde_json::{Value, json};

const PROBE: &str = "readinessProbe: {periodSeconds: 1}";
const ONE_CORE: &str = "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1}}";

fn object(kind: &str, spec: &str, container: &str) -> String {
    let template =
        format!("{{metadata: {{labels: {{app: shop}}}}, spec: {{containers: [{{name: app, {container}}}]}}}}");
    format!("{{kind: {kind}, metadata: {{name: shop}}, spec: {{{spec}, template: {template}}}}}")
}

fn probed(kind: &str, spec: &str) -> String {
    object(kind, spec, &format!("{ONE_CORE}, {PROBE}"))
}

fn autoscaler(spec: &str) -> String {
    format!("{{kind: HorizontalPodAutoscaler, spec: {{scaleTargetRef: {{kind: Deployment, name: shop}}, {spec}}}}}")
}

fn boost(settings: &str, duration: &str) -> String {
    let policy = "{containerPolicies: [{containerName: app, percentageIncrease: {value: 100}}]}";
    let object = format!("{{kind: StartupCPUBoost, spec: {{resourcePolicy: {policy}, durationPolicy: {duration}}}}}");
    format!("controllers: {{cpuBoost: {{boosts: {object}, checkInterval: 0s, {settings}}}}}")
}

/// An hour on one node, as `s.yaml`.
fn scenario(cores: u32, manifest: &str, workload: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let cluster =
        format!("{{pools: {{all: {{count: 1, allocatable: {{cpu: {cores}, memory: 1Ti, nvidia.com/gpu: 3}}}}}}}}");
    let workloads = format!("{{shop: {{manifest: [{manifest}], {workload}}}}}");
    sandbox.write(
        "s.yaml",
        format!("{{horizon: 1h, replications: 1, cluster: {cluster}, workloads: {workloads}, {more}}}"),
    );
    sandbox
}

fn trace(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.ok("trace s.yaml --format json").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn times(events: &[Value], event: &str) -> Vec<f64> {
    events.iter().filter(|line| line["event"] == event).map(|line| line["t_s"].as_f64().unwrap()).collect()
}

#[track_caller]
fn assert_times(sandbox: &Sandbox, event: &str, expected: &[f64], late: f64) {
    let times = times(&trace(sandbox), event);
    let fits = |(time, expected): (&f64, &f64)| (*expected..=expected + late).contains(time);
    assert!(times.len() == expected.len() && times.iter().zip(expected).all(fits), "{event}: {times:?}");
}

#[track_caller]
fn assert_metric(sandbox: &Sandbox, metric: &str, expected: f64) {
    let mean = sandbox.json("run s.yaml")["variants"][0]["metrics"][metric]["mean"].as_f64().unwrap();
    assert!((mean - expected).abs() <= 0.005 * expected, "{metric} is {mean}, not {expected}");
}

#[test]
fn counts_and_rollouts_lie_where_the_real_controllers_put_them() {
    let vectors: Value = serde_json::from_str(include_str!("../vectors/live-services.json")).unwrap();
    for (case, seed) in
        vectors["cases"].as_array().unwrap().iter().flat_map(|case| (1..=4).map(move |seed| (case, seed)))
    {
        let (sandbox, mut scenario, expected) = (Sandbox::new(), case["scenario"].clone(), &case["expect"]);
        scenario["seed"] = json!(seed);
        let events = trace(sandbox.write("s.yaml", scenario.to_string()));
        let number = |value: &Value| value.as_f64().unwrap();
        let mut counts = vec![(0.0, number(&scenario["workloads"]["shop"]["manifest"][0]["spec"]["replicas"]))];
        let scaled = events.iter().filter(|line| line["event"] == "scaled");
        counts.extend(scaled.map(|line| (number(&line["t_s"]), number(&line["replicas"]))));
        let is_within = |value: f64, low: &Value, high: &Value| (number(low)..=number(high)).contains(&value);
        let about = format!("{}, seed {seed}: {counts:?}", case["name"]);
        for bounds in expected["replicas"].as_array().unwrap() {
            let count = counts.iter().rfind(|count| count.0 <= number(&bounds[0])).unwrap().1;
            assert!(is_within(count, &bounds[1], &bounds[2]), "{about} misses {bounds}");
        }
        let peak = counts.iter().map(|count| count.1).fold(0.0, f64::max);
        assert!(is_within(peak, &expected["peak"][0], &expected["peak"][1]), "{about}");
        let (done, windows) = (times(&events, "rollout_done"), expected["rollout_done"].as_array().unwrap());
        let fits = |(&time, window): (&f64, &Value)| is_within(time, &window[0], &window[1]);
        assert!(done.len() == windows.len() && done.iter().zip(windows).all(fits), "{about} {done:?}");
    }
}

#[test]
fn demand_is_lost_above_limits_above_the_node_and_before_a_boot() {
    let limited = scenario(16, &probed("Deployment", "replicas: 4"), "traffic: {cores: {at: {0s: 2, 30m: 8}}}", "");
    for (metric, expected) in
        [("unserved_share", 0.4), ("under_capacity_s", 1800.0), ("replicas_mean", 4.0), ("requested_cpu_hours", 4.0)]
    {
        assert_metric(&limited, metric, expected);
    }
    let unlimited = object("Deployment", "replicas: 2", "resources: {requests: {cpu: 100m}}");
    assert_metric(&scenario(4, &unlimited, "traffic: {cores: 6}", ""), "unserved_share", 1.0 / 3.0);
    assert_metric(
        &scenario(8, &unlimited, "traffic: {cores: 6}, startup: {boot: {time: 6m}}", ""),
        "unserved_share",
        0.1,
    );
}

#[test]
fn a_boot_and_a_busy_pod_share_their_node_by_their_requests() {
    let manifest = object("Deployment", "replicas: 1", &format!("resources: {{requests: {{cpu: 1}}}}, {PROBE}"));
    let workload = "traffic: {cores: 4}, rollouts: {at: [30m]}, startup: {boot: {cpuTime: 720s, parallelism: 4}}";
    let sandbox = scenario(4, &manifest, workload, "warmup: 10m");
    // Each gets two of the four cores, for six minutes of the fifty.
    assert_times(&sandbox, "rollout_done", &[2160.0], 1.0);
    assert_metric(&sandbox, "unserved_share", 0.06);
}

#[test]
fn each_strategy_takes_its_own_time() {
    let workload = "rollouts: {at: [10m]}, teardown: 20s, startup: {imagePull: {time: 5s}, boot: {time: 60s}}";
    for (kind, spec, done) in [
        ("Deployment", "replicas: 3, strategy: {type: Recreate}", 685.0),
        ("Deployment", "replicas: 3", 785.0),
        ("StatefulSet", "replicas: 3", 845.0),
        ("StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", 685.0),
    ] {
        assert_times(&scenario(16, &probed(kind, spec), workload, ""), "rollout_done", &[done], 3.0);
    }
}

#[test]
fn replicas_work_and_are_admitted_one_by_one() {
    let on_gpus = object("Deployment", "replicas: 4", "resources: {limits: {nvidia.com/gpu: 1}}");
    assert_metric(&scenario(8, &on_gpus, "", ""), "gpu_goodput", 1.0);
    assert_metric(
        &scenario(3, &probed("Deployment", "replicas: 5"), "", "controllers: {kueue: {}}"),
        "pods_scheduled",
        3.0,
    );
    let scaled = format!("{}, {}", probed("Deployment", "replicas: 1"), autoscaler("minReplicas: 5, maxReplicas: 9"));
    let queued = scenario(3, &scaled, "traffic: {cores: 4}", "warmup: 10m, controllers: {kueue: {}}");
    assert_eq!(times(&trace(&queued), "dispatched").len(), 3);
    assert_metric(&queued, "unserved_share", 0.25);
}

#[test]
fn demand_comes_from_a_file_and_is_stored_with_the_result() {
    let sandbox = scenario(16, &probed("Deployment", "replicas: 4"), "traffic: {cores: cpu.csv}", "");
    sandbox.write("cpu.csv", "time,cores\n2024-03-15 10:00,2\n2024-03-15 10:15,8\n");
    assert_metric(&sandbox, "under_capacity_s", 1800.0);
    let first = sandbox.json("run s.yaml --out out");
    let steady = scenario(16, &probed("Deployment", "replicas: 4"), "traffic: {cores: 1}", "");
    let reply = r#"{"data": {"result": [{"values": [[0, "2"], [900, "8"]]}]}}"#;
    let set = steady.write("cpu.json", reply).json("run s.yaml --set traffic.cores=cpu.json");
    assert_eq!(set["variants"][0]["metrics"], first["variants"][0]["metrics"]);
    std::fs::remove_file(sandbox.path("cpu.csv")).unwrap();
    assert_eq!(sandbox.json("run out/scenario.yaml")["variants"], first["variants"]);
}

#[test]
fn a_newer_operator_keeps_limits_counts_from_creation_and_boosts_restarts() {
    let (manifest, until_ready) =
        (probed("Deployment", "replicas: 1"), "{podCondition: {type: Ready, status: 'True'}}");
    let boot = "startup: {boot: {cpuTime: 120s, parallelism: 4}}";
    let crashing = format!("{boot}, crashes: {{every: 50m}}, rollouts: {{at: [9h]}}");
    for (settings, first, second) in
        [("version: v0.20.0", 30.0, 3120.0), ("version: v0.21.0", 60.0, 3120.0), ("boostOnRestart: true", 60.0, 3060.0)]
    {
        let sandbox = scenario(16, &manifest, &crashing, &boost(settings, until_ready));
        assert_times(&sandbox, "pod_ready", &[first, second], 1.0);
    }
    // The boosted pod does not fit, and is scheduled when its boost has run out.
    let sandbox = scenario(1, &manifest, boot, &boost("version: v0.21.0", "{fixedDuration: {value: 90}}"));
    assert_times(&sandbox, "pod_scheduled", &[90.0], 0.0);
    let crowd = probed("Deployment", "replicas: 4");
    let sandbox = scenario(3, &crowd, "", &boost("version: v0.21.0", "{fixedDuration: {value: 90}}"));
    assert_times(&sandbox, "pod_scheduled", &[0.0, 90.0, 90.0], 0.0);
}

#[test]
fn a_vertical_autoscaler_ends_its_boost_after_ready_half_the_pods_at_a_time() {
    let vertical = |mode: &str| {
        let spec = format!(
            "updatePolicy: {{updateMode: '{mode}'}}, startupBoost: {{cpu: {{factor: 3, durationSeconds: 100}}}}"
        );
        let object =
            format!("{{kind: VerticalPodAutoscaler, spec: {{targetRef: {{kind: Deployment, name: shop}}, {spec}}}}}");
        let workload = "rollouts: {at: [9h]}, startup: {boot: {cpuTime: 120s, parallelism: 4}}";
        scenario(16, &format!("{}, {object}", probed("Deployment", "replicas: 2")), workload, "")
    };
    assert_times(&vertical("Off"), "pod_ready", &[40.0, 40.0], 1.0);
    assert_times(&vertical("Off"), "boost_ended", &[140.0, 200.0], 61.0);
    assert!(vertical("Recreate").refusal("run s.yaml").contains("recommender is not simulated"));
}

#[test]
fn what_cannot_be_simulated_or_would_not_be_accepted_is_refused() {
    for (spec, workload, words) in [
        ("maxReplicas: 4, metrics: [{type: Resource, resource: {name: memory}}]", "", "metric `memory`"),
        ("maxReplicas: 4, metrics: [{type: External, external: {metric: {name: lag}}}]", "", "metric `lag`"),
        ("minReplicas: 5, maxReplicas: 4", "", "at least minReplicas"),
        ("maxReplicas: 4, behavior: {scaleDown: {stabilizationWindowSeconds: 3601}}", "", "3601"),
        ("maxReplicas: 4", "runtime: 1h, traffic: {cores: 1}", "no `runtime`"),
        ("maxReplicas: 4", "traffic: {cores: {at: {1m: 1}}}", "the cores at 0s"),
    ] {
        let manifest = format!("{}, {}", probed("Deployment", "replicas: 2"), autoscaler(spec));
        let refusal = scenario(16, &manifest, workload, "").refusal("run s.yaml");
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn explain_names_the_traps_of_a_service_and_only_where_they_are() {
    let workload = "traffic: {cores: 1}, startup: {boot: {cpuTime: 60s, parallelism: 2}}";
    let warnings = |container: &str, duration: &str| {
        let manifest = format!("{}, {}", object("Deployment", "replicas: 2", container), autoscaler("maxReplicas: 9"));
        scenario(16, &manifest, workload, &boost("version: v0.21.0", duration)).json("explain s.yaml")["warnings"]
            .to_string()
    };
    let careless = warnings(ONE_CORE, "{fixedDuration: {value: 300}}");
    let careful = warnings(&format!("{ONE_CORE}, {PROBE}"), "{podCondition: {type: Ready, status: 'True'}}");
    let files = format!("[{}, {}]", object("Deployment", "replicas: 2", ONE_CORE), autoscaler("maxReplicas: 9"));
    let loose = Sandbox::new().write("m.yaml", files).json("explain m.yaml")["warnings"].to_string();
    assert!(loose.contains("boot spike") && loose.contains("a rollout deletes the old pods"), "{loose}");
    for words in ["hides an overload", "boot spike", "a rollout deletes the old pods"] {
        assert!(careless.contains(words) && !careful.contains(words), "{words}\n{careless}\n{careful}");
    }
}

#[test]
fn tune_needs_no_flag_and_gives_the_cheapest_setting_that_serves_the_demand() {
    let hpa = autoscaler("minReplicas: 16, maxReplicas: 20, targetCPUUtilizationPercentage: 50");
    let manifest = format!("{}, {hpa}", probed("Deployment", "replicas: 4"));
    let workload = "traffic: {cores: {at: {0s: 2, 40m: 6}}}, startup: {boot: {time: 2m}}";
    let sandbox = scenario(32, &manifest, workload, "warmup: 20m");
    // No new pod is in time for the step, so six must be there before it. Then the highest target is the cheapest.
    let tuned = sandbox.json("tune s.yaml --out out --budget 1000");
    let (params, metrics) = (&tuned["best"]["params"], &tuned["best"]["metrics"]);
    assert!(params["minReplicas"] == 6 && params["targetCPUUtilizationPercentage"].as_u64() >= Some(75), "{params}");
    assert_eq!((&metrics["unserved_share"]["mean"], &tuned["advice"]), (&json!(0.0), &json!("change")));
    assert_eq!(tuned["patched"].as_array().unwrap().len(), 1);
    // A goal of the user's own is not bought with traffic either.
    let fewest = sandbox.json("tune s.yaml --param minReplicas --minimize replicas_mean --budget 300");
    assert_eq!(fewest["best"]["params"]["minReplicas"], 6);
    let idle = scenario(32, &manifest, "", "");
    assert!(idle.refusal("tune s.yaml").contains("`traffic`"));
    assert!(idle.json("tune s.yaml --minimize replicas_mean --budget 40")["searched"].get("minReplicas").is_none());
}

#[test]
fn tune_lowers_a_boost_that_is_far_more_than_the_boot_can_use() {
    let controllers = boost("version: v0.21.0", "{podCondition: {type: Ready, status: 'True'}}");
    let workload = "startup: {boot: {cpuTime: 60s, parallelism: 2}}";
    let sandbox = scenario(16, &probed("Deployment", "replicas: 1"), workload, &controllers.replace("100", "1000"));
    let tuned = sandbox.json("tune s.yaml --minimize time_to_ready_mean_s --budget 400");
    assert_eq!(tuned["best"]["params"], json!({"percentageIncrease.value": 100}));
}

#[test]
fn a_deployment_that_is_running_keeps_its_nodes_and_is_scaled_from_there() {
    let node = |name: &str| {
        format!("{{kind: Node, metadata: {{name: {name}}}, status: {{allocatable: {{cpu: 8, memory: 1Ti}}}}}}")
    };
    let pod = |name: &str| {
        let metadata =
            format!("{{name: {name}, labels: {{app: shop}}, ownerReferences: [{{kind: ReplicaSet, name: shop-1}}]}}");
        let spec = format!("{{nodeName: b, containers: [{{name: app, {ONE_CORE}}}]}}");
        format!("{{kind: Pod, metadata: {metadata}, spec: {spec}, status: {{phase: Running}}}}")
    };
    let deployment = probed("Deployment", "replicas: 2, selector: {matchLabels: {app: shop}}");
    let hpa = autoscaler("minReplicas: 2, maxReplicas: 9, targetCPUUtilizationPercentage: 50");
    let cluster =
        format!("{{nodes: [{}, {}], running: [{}, {}], objects: [{hpa}]}}", node("a"), node("b"), pod("x"), pod("y"));
    let workload = format!("{{manifest: {deployment}, traffic: {{cores: {{at: {{0s: 1, 30m: 2}}}}}}}}");
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        format!("{{horizon: 1h, replications: 1, cluster: {cluster}, workloads: {{shop: {workload}}}}}"),
    );
    let events = trace(&sandbox);
    let nodes: Vec<&Value> =
        events.iter().filter(|line| line["event"] == "pod_scheduled").map(|line| &line["node"]).collect();
    assert_eq!(nodes, ["b", "b", "a", "a"]);
    let allocation = sandbox.json("run s.yaml")["variants"][0]["metrics"]["cpu_allocation"]["mean"].as_f64().unwrap();
    assert!((2.95..=3.0).contains(&(16.0 * allocation)), "{allocation}");
}

#[test]
fn the_walk_through_shows_what_is_printed() {
    crate::manual::replay("boost");
}
