//! Random scenarios with everything on, checked from their traces.

use crate::base::one_of;
use crate::base::random::{Key, Stream};
use crate::input::Scenario;
use crate::model::Resources;
use crate::sim::{Outcome, Simulation, TraceEvent, Watch};
use crate::stats::Metric;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn exponential(mean: &str) -> Value {
    json!({"exponential": {"mean": mean}})
}

fn manifest(draws: &mut Stream) -> Value {
    let (pods, probe) = (1 + draws.below(3), json!({"periodSeconds": 20, "failureThreshold": 4}));
    let requests = json!({"cpu": 1 + draws.below(3), "nvidia.com/gpu": one_of(draws, json!([0, 0.5, 1, 1]))});
    let mut container =
        one_of(draws, json!([{}, {}, {"readinessProbe": probe}, {"startupProbe": probe}, {"livenessProbe": probe}]));
    (container["name"], container["image"], container["resources"]) =
        (json!("app"), one_of(draws, json!(["app", "app:1"])), json!({"requests": requests}));
    container["ports"] = one_of(draws, json!([[], [], [], [{"hostPort": 80}]]));
    let spread = json!({"topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "a"}}});
    let mut spec = json!({"restartPolicy": one_of(draws, json!(["Never", "OnFailure"])), "containers": [container]});
    spec["topologySpreadConstraints"] = one_of(draws, json!([[], [], [], [spread]]));
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": spec});
    let job =
        json!({"kind": "Job", "spec": {"parallelism": pods, "backoffLimit": draws.below(4), "template": template}});
    let requeuing = json!({"timeInSeconds": 90, "maxNumRequeuings": draws.below(4), "forceDeletionTimeInSeconds": 20 * draws.below(2)});
    let scheduling = json!({"minAvailable": pods, "requeuing": requeuing, "dispatchDuration": {"limit": one_of(draws, json!([0, 0, 3000]))}});
    let annotations = json!({"workload.codeflare.dev.appwrapper/deletionOnFailureGracePeriodDuration": one_of(draws, json!(["0s", "5m"]))});
    let cliques = json!([{"name": "a", "spec": {"replicas": pods, "podSpec": spec}}, {"name": "b", "spec": {"startsAfter": ["a"], "podSpec": spec}}]);
    let groups = one_of(draws, json!([[], [{"name": "g", "cliqueNames": ["b"], "replicas": 2}]]));
    let grove = json!({"terminationDelay": "2m", "cliqueStartupType": "CliqueStartupTypeExplicit", "cliques": cliques, "podCliqueScalingGroups": groups});
    let service = json!({"componentType": "worker", "multinode": {"nodeCount": pods}, "extraPodSpec": {"mainContainer": container}});
    one_of(
        draws,
        json!([
            job, {"kind": "Pod", "spec": spec}, {"kind": "Deployment", "spec": {"replicas": pods, "template": template}},
            {"kind": "StatefulSet", "spec": {"replicas": pods, "template": template}},
            {"kind": "AppWrapper", "spec": {"schedulingSpec": scheduling, "resources": {"GenericItems": [{"generictemplate": job}]}}},
            {"apiVersion": "v1beta2", "kind": "AppWrapper", "metadata": {"annotations": annotations}, "spec": {"components": [{"template": job}]}},
            {"kind": "PodCliqueSet", "spec": {"template": grove}}, {"kind": "DynamoGraphDeployment", "spec": {"services": {"worker": service}}},
        ]),
    )
}

fn workload(draws: &mut Stream, queues: Value) -> Value {
    let stage = |draws: &mut Stream, uses: Value| {
        let (per, uses) = (one_of(draws, json!(["pod", "attempt", "job"])), one_of(draws, uses));
        one_of(
            draws,
            json!([null, {"time": exponential("40s")}, {"time": exponential("20s"), "hang": 0.03, "fail": 0.05, "per": per, "uses": uses}]),
        )
    };
    let mut startup =
        json!({"imagePull": stage(draws, json!([null, "disk"])), "volumeMount": stage(draws, json!([null, "record"]))});
    (startup["init"], startup["boot"]) = (
        stage(draws, json!(["disk", "record"])),
        one_of(draws, json!([null, {"cpuTime": exponential("1m"), "parallelism": 4, "fail": 0.05}])),
    );
    let backoff =
        json!({"initial": "20s", "max": "10m", "jitter": one_of(draws, json!(["none", "full", "decorrelated"]))});
    json!({
        "manifest": manifest(draws), "priority": draws.below(3), "queue": one_of(draws, queues),
        "arrivals": one_of(draws, json!([{"perHour": 6, "burst": 2}, {"every": "15m"}])),
        "runtime": one_of(draws, json!([exponential("20m"), "15m", "15m", "0s"])),
        "startup": one_of(draws, json!([null, startup, startup])), "teardown": one_of(draws, json!([0, exponential("1m")])),
        "crashes": one_of(draws, json!([null, {"every": exponential("2h")}])),
        "checkpoint": one_of(draws, json!([null, {"every": "4m", "cost": "10s", "restore": "30s"}])),
        "retry": one_of(draws, json!([null, null, null, {"timeout": "3m", "maxAttempts": 5, "backoff": backoff}])),
    })
}

fn kueue(draws: &mut Stream) -> Value {
    let mut queue = |name: &str| {
        let flavor = |name| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": 7, "lendingLimit": 5}, {"name": "nvidia.com/gpu", "nominalQuota": 3}]});
        let preemption = json!({
            "withinClusterQueue": one_of(draws, json!(["Never", "LowerPriority", "LowerOrNewerEqualPriority"])),
            "reclaimWithinCohort": one_of(draws, json!(["Never", "LowerPriority", "Any"])),
            "borrowWithinCohort": {"policy": one_of(draws, json!(["Never", "LowerPriority"]))},
        });
        let (groups, order) = (
            json!([{"coveredResources": ["cpu", "nvidia.com/gpu"], "flavors": [flavor("x"), flavor("y")]}]),
            json!(["StrictFIFO", "BestEffortFIFO"]),
        );
        let spec = json!({"cohortName": "all", "queueingStrategy": one_of(draws, order), "preemption": preemption, "resourceGroups": groups});
        json!({"kind": "ClusterQueue", "metadata": {"name": name}, "spec": spec})
    };
    let flavor = json!({"kind": "ResourceFlavor", "metadata": {"name": "x"}, "spec": {"nodeLabels": {"topology.kubernetes.io/zone": "a"}}});
    let queues = json!([queue("one"), queue("two"), flavor, {"kind": "ResourceFlavor", "metadata": {"name": "y"}}]);
    json!({"queues": queues, "config": {"waitForPodsReady": {"timeout": "4m", "blockAdmission": draws.below(4) == 0, "requeuingStrategy": {"backoffLimitCount": 4}}}})
}

fn scenario(draws: &mut Stream) -> Value {
    let policy = json!({"containerName": "app", "percentageIncrease": {"value": 50}});
    let duration =
        one_of(draws, json!([{"fixedDuration": {"value": 45}}, {"podCondition": {"type": "Ready", "status": "True"}}]));
    let boost = json!({"kind": "StartupCPUBoost", "spec": {"resourcePolicy": {"containerPolicies": [policy]}, "durationPolicy": duration}});
    let mut controllers = json!({"mcad": {"behavior": one_of(draws, json!(["documented", "shipped", "rewrite"]))}});
    let nvca = json!({"requestAgain": one_of(draws, json!([null, "1m"])), "workloads": {"w0": {"helm": true, "modelCache": {"fill": "3m"}}}});
    let dynamo = json!({"operator": {"crashes": {"every": exponential("1h")}, "restart": "5m"}});
    for (name, settings) in
        [("kueue", kueue(draws)), ("nvca", nvca), ("cpuBoost", json!({"boosts": boost})), ("dynamo", dynamo)]
    {
        if draws.below(3) == 0 {
            controllers[name] = settings;
        }
    }
    let queues = if controllers.get("kueue").is_some() { json!(["one", "two"]) } else { json!([null]) };
    let pool = json!({
        "count": 2 + draws.below(4), "allocatable": {"cpu": 8, "memory": "64Gi", "nvidia.com/gpu": 4}, "zones": ["a", "b"],
        "failures": one_of(draws, json!([null, {"every": exponential("4h"), "repair": exponential("15m")}])),
        "autoscale": one_of(draws, json!([null, null, {"max": 8, "provision": "2m", "idle": "5m"}])),
    });
    let outages = one_of(
        draws,
        json!([[], [{"at": "1h", "for": "30m", "count": 2}, {"at": "80m", "for": "30m", "drain": true}]]),
    );
    let kubelet = json!({"maxParallelImagePulls": 1 + draws.below(2)});
    let mut cluster = json!({"pools": {"all": pool}, "outages": outages, "kubelet": kubelet, "bottlenecks": {"disk": {"capacity": 2}, "record": {"contended": true}}});
    let cube = json!({"config": {"common": {"default_headless_service_nodes_num": 2}}, "errors": {"transport": 0.1, "PullImageTimeOut": 0.2}});
    let scheduler = one_of(
        draws,
        json!([{"kube": {}}, {"kube": {}}, {"kube": {"podsPerSecond": 0.2}}, {"gpu": {}}, {"cubemaster": cube}]),
    );
    let workloads: Value =
        (0..1 + draws.below(3)).map(|index| (format!("w{index}"), workload(draws, queues.clone()))).collect();
    let logs = json!({"containers": [{"name": "logs", "resources": {"requests": {"cpu": 1}}}]});
    let daemon_set = json!({"kind": "DaemonSet", "metadata": {"name": "logs"}, "spec": {"template": {"spec": logs}}});
    cluster["objects"] = one_of(draws, json!([[], [daemon_set]]));
    json!({"horizon": "5h", "warmup": 0, "overtime": "3h", "cluster": cluster, "scheduler": scheduler, "controllers": controllers, "workloads": workloads})
}

fn simulation(scenario: &Value) -> Simulation {
    Scenario::parse(&scenario.to_string()).unwrap().build().unwrap_or_else(|error| panic!("{error}")).simulation
}

/// The same with a few jobs, no faults after its outages, and nothing that lets a job wait or retry for ever by design.
fn calmed(mut scenario: Value) -> Value {
    scenario["overtime"] = json!("30d");
    scenario["cluster"]["pools"]["all"]["failures"] = Value::Null;
    scenario["cluster"]["pools"]["all"]["count"] = json!(8);
    for workload in scenario["workloads"].as_object_mut().unwrap().values_mut() {
        workload["arrivals"] = json!({"at": ["50m", "55m", "70m", "85m"]});
        workload["startup"] = json!({"init": {"time": "20s"}});
        workload["crashes"] = Value::Null;
    }
    scenario
}

/// The jobs that Kueue has admitted never hold more GPUs than the four quotas of three that its cohort has.
fn check_quota(events: &[TraceEvent], simulation: &Simulation) {
    let mut admitted = BTreeMap::<&str, f64>::new();
    for instant in events.chunk_by(|a, b| a.t_s == b.t_s) {
        for event in instant.iter().filter(|event| event.pod.is_none() && !event.job.is_empty()) {
            // A replica of a Deployment has only a part of its class's pods.
            let class = &simulation.model.classes[event.job[1..2].parse::<usize>().unwrap()];
            let pods: u32 = class.sets.iter().map(|set| set.count).sum();
            let gpus = class.gpus * f64::from(event.pods.unwrap_or(pods)) / f64::from(pods);
            match event.event.name() {
                "dispatched" => _ = admitted.insert(&event.job, gpus),
                "requeued" | "completed" | "failed" => _ = admitted.remove(&*event.job),
                _ => {}
            }
        }
        assert!(admitted.values().sum::<f64>() <= 12.0, "{admitted:?} at {}", instant[0].t_s);
    }
}

/// Each job's events come in an order that its life cycle allows.
fn check_jobs(events: &[TraceEvent], outcome: &Outcome, horizon: f64) {
    let mut jobs = BTreeMap::<&str, (bool, &str)>::new();
    for event in events.iter().filter(|event| event.pod.is_none() && !event.job.is_empty()) {
        let (_, last) = jobs.entry(&event.job).or_insert((event.t_s < horizon, ""));
        let allowed: &[&str] = match event.event.name() {
            "waiting" if matches!(*last, "submitted" | "requeued") => continue,
            "waiting" => &[],
            "submitted" => &[""],
            "dispatched" => &["submitted", "requeued"],
            "ready" | "requeued" => &["dispatched", "ready"],
            "completed" => &["ready"],
            _ => &["submitted", "dispatched", "ready", "requeued"],
        };
        assert!(allowed.contains(last), "{event:?} after {last}");
        *last = event.event.name();
    }
    let count =
        |ends: &dyn Fn(&str) -> bool| jobs.values().filter(|(measured, last)| *measured && ends(last)).count() as f64;
    let counted = [
        count(&|_| true),
        count(&|last| last == "completed"),
        count(&|last| last == "failed"),
        count(&|last| !matches!(last, "completed" | "failed")),
    ];
    assert_eq!(
        counted,
        [Metric::JobsSubmitted, Metric::JobsCompleted, Metric::JobsFailed, Metric::JobsUnfinished]
            .map(|metric| outcome.cluster[metric])
    );
}

/// No node holds more than it has, even leaving boosts aside, and what pods hold adds up to the GPU hours reported.
fn check_nodes(events: &[TraceEvent], simulation: &Simulation, outcome: &Outcome) {
    let (model, mut used, mut gpu_hours) = (&simulation.model, BTreeMap::<&str, Resources>::new(), 0.0);
    let oversells = simulation.schedulers[0].oversells();
    let daemon = model.catalog.resident_load(0);
    for event in events {
        let pod = || model.shape(model.classes[event.job[1..2].parse::<usize>().unwrap()].sets[0].shapes[0].steady);
        let (sign, request) = match event.event.name() {
            "pod_scheduled" => (1, pod().request),
            "pod_gone" => (-1, pod().request),
            "daemon_returned" => (1, daemon),
            "daemon_preempted" => (-1, daemon),
            "node_up" if event.reason.as_deref() == Some("added by the autoscaler") => {
                used.remove(event.node.as_deref().unwrap());
                continue;
            }
            _ => continue,
        };
        let (used, hours_left) =
            (used.entry(event.node.as_deref().unwrap()).or_insert(daemon), (5.0 - event.t_s / 3600.0).max(0.0));
        (0..4).for_each(|kind| used[kind] += sign * request[kind]);
        gpu_hours += (sign * request[2]) as f64 / 1000.0 * hours_left;
        assert!(
            (0..4).all(|kind| used[kind] >= 0 && (oversells || used[kind] <= model.allocatable(0)[kind])),
            "{event:?}: {used:?}"
        );
    }
    let reported = outcome.cluster[Metric::UsefulGpuHours] + outcome.cluster[Metric::WastedGpuHours];
    assert!((gpu_hours - reported).abs() < 1e-3, "{gpu_hours} GPU hours were held, and {reported} reported");
}

proptest! {
    #![proptest_config(crate::base::seeded(200))]

    #[test]
    fn jobs_and_resources_are_conserved_and_watching_changes_nothing(seed: u64) {
        let (key, mut events) = (Key::of_replication(seed, 0), Vec::new());
        let scenario = scenario(&mut Key::of_replication(seed, 1).stream());
        let simulation = simulation(&scenario);
        let outcome = simulation.run(key, Watch { on_event: Some(&mut |event| events.push(event)), ..Watch::default() }).unwrap();
        prop_assert!(events.is_sorted_by(|a, b| a.t_s <= b.t_s));
        check_jobs(&events, &outcome, 5.0 * 3600.0);
        check_nodes(&events, &simulation, &outcome);
        if scenario["controllers"].get("kueue").is_some() {
            check_quota(&events, &simulation);
        }
        let unwatched = simulation.run(key, Watch::default()).unwrap();
        prop_assert_eq!(format!("{:?}", unwatched.cluster), format!("{:?}", outcome.cluster));
    }

    #[test]
    fn all_jobs_end_once_faults_stop(seed: u64) {
        let scenario = calmed(scenario(&mut Key::of_replication(seed, 1).stream()));
        let built = Scenario::parse(&scenario.to_string()).unwrap().build().unwrap();
        // A job that never fits, or that its controller cannot see, is named beforehand.
        let is_named = built.warnings.iter().any(|warning| warning.code == "unschedulable" || warning.message.contains("for ever"));
        let outcome = built.simulation.run(Key::of_replication(seed, 0), Watch::default()).unwrap();
        prop_assert!(is_named || outcome.cluster[Metric::JobsUnfinished] == 0.0, "{scenario}");
    }
}
