//! The scenarios that are timed. Each is one replication.

use serde_json::{Map, Value, json};

pub const SHAPES: [(u32, u32); 8] =
    [(500, 1), (1000, 2), (1000, 8), (2000, 4), (2000, 16), (4000, 8), (8000, 32), (16_000, 64)];

fn scenario(hours: f64, pools: Value, workloads: Value) -> Value {
    json!({"horizon": format!("{hours:.4}h"), "warmup": "0s", "overtime": "0s", "replications": 1, "cluster": {"pools": pools}, "workloads": workloads})
}

fn pool(nodes: usize) -> Value {
    json!({"count": nodes, "allocatable": {"cpu": 64, "memory": "256Gi"}})
}

fn workload(pods: Value, per_hour: f64) -> Value {
    json!({"pods": pods, "arrivals": {"perHour": per_hour}, "runtime": {"exponential": {"mean": "1h"}}})
}

/// M/M/100 at this load.
pub fn queue(jobs: f64, load: f64) -> Value {
    let pools = json!({"all": {"count": 1, "allocatable": {"cpu": 100, "memory": "256Gi"}}});
    scenario(jobs / (100.0 * load), pools, json!({"job": workload(json!({"requests": {"cpu": 1}}), 100.0 * load)}))
}

/// Half a million pods of `shapes` sizes at 75% load, with `percent` of the nodes scored (0 for the default).
pub fn placement(nodes: usize, percent: u32, shapes: usize) -> Value {
    let mean_cpu = SHAPES.iter().map(|shape| f64::from(shape.0)).sum::<f64>() / 8.0;
    let per_hour = 0.75 * 64_000.0 * nodes as f64 / mean_cpu;
    let one = |index: usize| {
        let (cpu, memory) = SHAPES[index % 8];
        let requests =
            json!({"cpu": format!("{cpu}m"), "memory": format!("{}Ki", (memory << 20) as usize + index / 8)});
        (format!("shape{index}"), workload(json!({"requests": requests}), per_hour / shapes as f64))
    };
    let mut scenario = scenario(500_000.0 / per_hour, json!({"all": pool(nodes)}), (0..shapes).map(one).collect());
    scenario["scheduler"] =
        json!({"kube": {"config": {"percentageOfNodesToScore": percent, "clientConnection": {"qps": 5000}}}});
    scenario
}

fn workloads(scenario: &mut Value) -> impl Iterator<Item = &mut Value> {
    scenario["workloads"].as_object_mut().into_iter().flat_map(Map::values_mut)
}

/// 200 pools of 25 nodes, each with a workload that selects it.
pub fn pools(percent: u32) -> Value {
    let mut scenario = placement(5000, percent, 200);
    let labelled = |index: usize| {
        (
            format!("p{index}"),
            json!({"count": 25, "allocatable": pool(0)["allocatable"], "labels": {"pool": format!("p{index}")}}),
        )
    };
    scenario["cluster"]["pools"] = (0..200).map(labelled).collect();
    for (index, workload) in workloads(&mut scenario).enumerate() {
        workload["pods"] =
            json!({"requests": {"cpu": "4300m", "memory": "16Gi"}, "nodeSelector": {"pool": format!("p{index}")}});
    }
    scenario
}

/// Every pod must be spread over three zones, and prefers to be spread over nodes.
pub fn spread(percent: u32) -> Value {
    let mut scenario = placement(5000, percent, 8);
    scenario["cluster"]["pools"]["all"]["zones"] = json!(["a", "b", "c"]);
    for (index, workload) in workloads(&mut scenario).enumerate() {
        let labels = json!({"app": format!("app{index}")});
        let over = |key, when| json!({"topologyKey": key, "maxSkew": 2, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": labels}});
        let constraints = json!([
            over("topology.kubernetes.io/zone", "DoNotSchedule"),
            over("kubernetes.io/hostname", "ScheduleAnyway")
        ]);
        (workload["pods"]["topologySpreadConstraints"], workload["pods"]["labels"]) = (constraints, labels);
    }
    scenario
}

/// Gangs of four pods on 2,000 nodes at 75% load, under the scheduler of this name.
pub fn under(scheduler: &str) -> Value {
    let mut scenario = placement(2000, 0, 8);
    scenario["scheduler"] = scheduler.into();
    for workload in workloads(&mut scenario) {
        workload["pods"]["count"] = 4.into();
        workload["arrivals"]["perHour"] = workload["arrivals"]["perHour"].as_f64().map(|pods| pods / 4.0).into();
    }
    scenario
}

/// 100 ClusterQueues in one cohort, with little more quota than their jobs need.
pub fn queues() -> Value {
    let mut scenario = placement(5000, 0, 100);
    let queue = |index: usize| {
        let quota = json!([{"name": "cpu", "nominalQuota": 2350}, {"name": "memory", "nominalQuota": "100Ti"}]);
        let groups = json!([{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": quota}]}]);
        json!({"kind": "ClusterQueue", "metadata": {"name": format!("q{index}")}, "spec": {"cohortName": "all", "namespaceSelector": {}, "resourceGroups": groups}})
    };
    let flavor = json!({"kind": "ResourceFlavor", "metadata": {"name": "any"}});
    scenario["controllers"] = json!({"kueue": {"queues": (0..100).map(queue).chain([flavor]).collect::<Value>()}});
    workloads(&mut scenario).enumerate().for_each(|(index, workload)| workload["queue"] = format!("q{index}").into());
    scenario
}

/// Gives each workload a ClusterQueue of its own that reclaims from one cohort, with this many CPUs.
fn reclaiming(scenario: &mut Value, quota: impl Fn(&Value) -> f64) {
    let mut objects = vec![json!({"kind": "ResourceFlavor", "metadata": {"name": "any"}})];
    for (index, workload) in workloads(scenario).enumerate() {
        let resources = json!([{"name": "cpu", "nominalQuota": quota(workload).round()}]);
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [{"name": "any", "resources": resources}]}]);
        let spec = json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}, "resourceGroups": groups});
        objects.push(json!({"kind": "ClusterQueue", "metadata": {"name": format!("q{index}")}, "spec": spec}));
        workload["queue"] = format!("q{index}").into();
    }
    scenario["controllers"] = json!({"kueue": {"queues": objects}});
}

/// 96 ClusterQueues in one cohort under fair sharing, whose quotas add up to 80% of 2,000 nodes at 75% load.
pub fn fair_queues() -> Value {
    let mean_cpu = SHAPES.iter().map(|shape| f64::from(shape.0)).sum::<f64>() / 8000.0;
    let per_hour = 0.75 * 64.0 * 2000.0 / mean_cpu;
    let one = |index: usize| {
        let requests = json!({"cpu": f64::from(SHAPES[index % 8].0) / 1000.0});
        (format!("team{index}"), workload(json!({"requests": requests}), per_hour / 96.0))
    };
    let mut scenario = scenario(250_000.0 / per_hour, json!({"all": pool(2000)}), (0..96).map(one).collect());
    let cpus = |team: &Value| team["pods"]["requests"]["cpu"].as_f64().unwrap_or(0.0);
    reclaiming(&mut scenario, |team| per_hour / 96.0 * cpus(team) * 80.0 / 75.0);
    let strategies = json!(["LessThanOrEqualToFinalShare", "LessThanInitialShare"]);
    scenario["controllers"]["kueue"]["config"] = json!({"fairSharing": {"preemptionStrategies": strategies}});
    scenario
}

/// 100 ClusterQueues of four CPUs at 98% load, so that most jobs have to borrow or to reclaim.
pub fn full_cohort() -> Value {
    let team = json!({"pods": {"requests": {"cpu": 1}}, "arrivals": {"perHour": 4}, "runtime": "59m"});
    let teams = (0..100).map(|index| (format!("team{index}"), team.clone())).collect();
    let mut scenario = scenario(240.0, json!({"all": pool(100)}), teams);
    reclaiming(&mut scenario, |_| 4.0);
    scenario
}

fn job(pods: u32, requests: &Value) -> Value {
    let spec = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1", "resources": {"requests": requests}}]});
    json!({"kind": "Job", "spec": {"parallelism": pods, "template": {"metadata": {"labels": {"app": "job"}}, "spec": spec}}})
}

fn startup() -> Value {
    json!({"imagePull": {"time": "2m"}, "init": {"time": {"lognormal": {"p50": 60, "p95": 240}}, "hang": 0.002}, "boot": {"cpuTime": 60, "parallelism": 4}})
}

/// MCAD gangs of 2, 8 and 32 pods with slow and stuck starts on 500 nodes. 100 an hour of each is 75% load.
pub fn gangs(hours: f64, per_hour: f64) -> Value {
    let one = |pods: u32| {
        let requests = json!({"cpu": 4, "memory": "16Gi"});
        let item = json!({"custompodresources": [{"replicas": pods, "requests": requests}], "generictemplate": job(pods, &requests)});
        let spec =
            json!({"schedulingSpec": {"minAvailable": pods, "requeuing": {}}, "resources": {"GenericItems": [item]}});
        let manifest = json!({"apiVersion": "workload.codeflare.dev/v1beta1", "kind": "AppWrapper", "spec": spec});
        let runtime = json!({"exponential": {"mean": 4500}});
        (
            format!("gang{pods}"),
            json!({"manifest": manifest, "arrivals": {"perHour": per_hour}, "runtime": runtime, "startup": startup()}),
        )
    };
    let mut scenario = scenario(hours, json!({"all": pool(500)}), [2, 8, 32].into_iter().map(one).collect());
    scenario["controllers"] = json!({"mcad": {"behavior": "documented"}});
    scenario
}

/// A month of 500 GPU nodes and 100,000 jobs under Kueue and AppWrapper, with failing nodes and crashing pods.
pub fn month() -> Value {
    let one = |(pods, gpus, per_hour): (u32, u32, f64)| {
        let components = json!([{"template": job(pods, &json!({"cpu": 10 * gpus, "nvidia.com/gpu": gpus}))}]);
        let workload = json!({
            "manifest": {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper", "spec": {"components": components}},
            "arrivals": {"perHour": per_hour}, "runtime": {"lognormal": {"p50": "2h", "p95": "10h"}}, "startup": startup(),
            "crashes": {"every": {"exponential": {"mean": "30d"}}}, "checkpoint": {"every": "1h", "cost": "40s", "restore": "5m"}, "teardown": "30s",
        });
        (format!("gang{pods}"), workload)
    };
    let failures =
        json!({"every": {"exponential": {"mean": "238d"}}, "repair": {"lognormal": {"p50": "20h", "p95": "20d"}}});
    let pools = json!({"gpu": {"count": 500, "allocatable": {"cpu": 96, "memory": "1Ti", "nvidia.com/gpu": 8}, "failures": failures}});
    let mut scenario =
        scenario(720.0, pools, [(1, 1, 100.0), (4, 2, 33.0), (8, 8, 6.0)].into_iter().map(one).collect());
    scenario["controllers"] = json!({"kueue": {}});
    scenario
}

/// A week of 200 autoscaled services. If `busy`, demand follows the day in steps of five minutes, and each is rolled
/// out daily.
pub fn services(busy: bool) -> Value {
    let daily = [3, 2, 2, 2, 2, 3, 4, 7, 10, 12, 12, 11, 11, 11, 10, 10, 10, 10, 9, 9, 8, 6, 5, 4];
    let service = |number: usize| {
        let (name, labels) = (format!("s{number}"), json!({"app": format!("s{number}")}));
        let container = json!({"name": "app", "image": name, "readinessProbe": {"periodSeconds": 5},
            "resources": {"requests": {"cpu": 1, "memory": "1Gi"}, "limits": {"cpu": 2}}});
        let deployment = json!({"kind": "Deployment", "metadata": {"name": name}, "spec": {"replicas": 4,
            "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}}});
        let autoscaler = json!({"kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": {"minReplicas": 2,
            "maxReplicas": 40, "targetCPUUtilizationPercentage": 60, "scaleTargetRef": {"kind": "Deployment", "name": name}}});
        let mut workload = json!({"manifest": [deployment, autoscaler], "traffic": {"cores": 2 + number % 5},
            "startup": {"boot": {"cpuTime": {"lognormal": {"p50": "40s", "p95": "60s"}}, "parallelism": 2}}});
        if busy {
            workload["traffic"]["daily"] = json!(daily);
            workload["rollouts"] =
                json!({"at": (0..7).map(|day| format!("{}m", 1440 * day + 540 + 2 * number)).collect::<Value>()});
        }
        (name, workload)
    };
    json!({"horizon": "7d", "warmup": "1h", "cluster": {"pools": {"all": {"count": 100, "allocatable": {"cpu": 32, "memory": "128Gi"}}}},
        "workloads": (0..200).map(service).collect::<serde_json::Map<_, _>>()})
}

/// Two days of a load that swings threefold, on up to 1,000 nodes that all come from an autoscaler.
pub fn autoscaled(autoscaler: Value) -> Value {
    let mut scenario = placement(500, 100, 8);
    let daily: Vec<u32> = (0..24).map(|hour| if (8..18).contains(&hour) { 3 } else { 1 }).collect();
    workloads(&mut scenario).for_each(|workload| workload["arrivals"]["daily"] = json!(daily));
    let growing =
        json!({"count": 0, "allocatable": pool(0)["allocatable"], "autoscale": {"max": 1000, "provision": "3m"}});
    scenario["cluster"] = json!({"pools": {"all": growing}, "autoscaler": autoscaler});
    scenario["horizon"] = json!("48h");
    scenario
}

pub fn karpenter() -> Value {
    json!({"karpenter": {"nodePools": {"kind": "NodePool", "metadata": {"name": "all"}}}})
}

/// The same load, with a choice of ten sizes in each of fifty families.
pub fn instance_types() -> Value {
    let row = |index: u32| {
        let (cpus, family) = ([2, 4, 8, 16, 24, 32, 48, 64, 96, 128][index as usize % 10], index / 10);
        let gib = cpus * (2 << (family % 3));
        let price = (0.03 * f64::from(cpus) + 0.004 * f64::from(gib)) * (1.0 + 0.01 * f64::from(family));
        json!({"name": format!("type{index}"), "capacity": {"cpu": cpus, "memory": format!("{gib}Gi")}, "costPerHour": price})
    };
    let (mut scenario, table) = (autoscaled(Value::Null), (0..500).map(row).collect::<Vec<_>>());
    scenario["cluster"] = json!({"instanceTypes": {"table": table, "provision": "3m"}, "autoscaler": karpenter()});
    scenario
}

/// The same load under the simple autoscaler, on nodes that last six hours.
pub fn spot() -> Value {
    let mut scenario = autoscaled(Value::Null);
    scenario["cluster"]["pools"]["all"]["spot"] = json!({"every": {"exponential": {"mean": "6h"}}});
    scenario
}

/// The same pods, but 60% more often, which is more than the nodes can take.
pub fn overloaded(mut scenario: Value) -> Value {
    for workload in workloads(&mut scenario) {
        workload["arrivals"]["perHour"] = workload["arrivals"]["perHour"].as_f64().map(|rate| 1.6 * rate).into();
    }
    scenario
}

/// A day of pods of 8 CPUs at 75% load. If the scheduler `preempts`, half have a higher priority, and the load is 110%.
pub fn of_size(nodes: usize, scheduler: &str, preempts: bool) -> Value {
    let one = |half: u32| {
        let per_hour = 4.0 * nodes as f64 * if preempts { 1.1 } else { 0.75 };
        let mut workload = workload(json!({"requests": {"cpu": 8, "memory": "8Gi"}}), per_hour);
        workload["priority"] = (50 * half * u32::from(preempts)).into();
        (format!("half{half}"), workload)
    };
    let mut scenario = scenario(24.0, json!({"all": pool(nodes)}), (0..2).map(one).collect());
    scenario["scheduler"] = scheduler.into();
    scenario
}
