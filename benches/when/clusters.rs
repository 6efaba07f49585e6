//! The clusters that are measured. Several have what `when` does not assume: other run times, bursts, and failures.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Cluster {
    pub name: &'static str,
    teams: usize,
    /// Of 8 GPUs.
    nodes_each: usize,
    /// The share of its quota that the first team asks for. Each further team asks for a little less.
    load: f64,
    /// With its mean in hours.
    runtime: (Value, f64),
    /// Further keys of each ClusterQueue, of each workload, and of its `arrivals`.
    queue: Value,
    life: Value,
    arrivals: Value,
    has_priorities: bool,
    /// How long an ended job stays in the cluster, in seconds.
    pub memory: f64,
}

/// Each team's kinds of job: the name, the pods, the GPUs of each, and the share of the team's load.
const KINDS: [(&str, u32, u32, f64); 3] = [("small", 1, 1, 0.25), ("medium", 1, 4, 0.35), ("large", 2, 4, 0.4)];

#[derive(Clone, Default)]
pub struct Workload {
    pub name: String,
    pub team: String,
    pub pods: u32,
    pub gpus: u32,
    pub priority: i64,
    pub per_hour: f64,
}

fn merged(mut own: Value, more: &Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, value)| own[key] = value.clone());
    own
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name, "namespace": "ml"}, "spec": spec})
}

pub fn node(index: usize, gpus: usize) -> Value {
    let allocatable = json!({"cpu": "96", "pods": "1000", "nvidia.com/gpu": gpus});
    json!({"kind": "Node", "metadata": {"name": format!("gpu-{index}")}, "status": {"allocatable": allocatable}})
}

/// A ClusterQueue with `more` in its spec.
pub fn queue(name: &str, gpus: usize, more: &Value) -> Value {
    let flavor = json!({"name": "gpu", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": gpus}]});
    let groups = json!([{"coveredResources": ["nvidia.com/gpu"], "flavors": [flavor]}]);
    object("ClusterQueue", name, merged(json!({"namespaceSelector": {}, "resourceGroups": groups}), more))
}

impl Cluster {
    pub fn workloads(&self) -> Vec<Workload> {
        let workload = |team: usize, (kind, pods, gpus, share): (&str, u32, u32, f64)| {
            let demand = self.load * (1.0 - 0.2 * team as f64 / self.teams as f64) * 8.0 * self.nodes_each as f64;
            let per_hour = share * demand / f64::from(pods * gpus) / self.runtime.1;
            let priority = if self.has_priorities && kind == "medium" { 100 } else { 0 };
            Workload { name: format!("team{team}-{kind}"), team: format!("team{team}"), pods, gpus, priority, per_hour }
        };
        (0..self.teams).flat_map(|team| KINDS.map(|kind| workload(team, kind))).collect()
    }

    /// The nodes, the queues and Kueue's Configuration. The nodes have a little more than the quota.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects: Vec<Value> = (0..self.teams * self.nodes_each * 9 / 8).map(|index| node(index, 8)).collect();
        objects.push(json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "waitForPodsReady": {"timeout": "30m"}}));
        objects.push(object("ResourceFlavor", "gpu", json!({})));
        for team in (0..self.teams).map(|team| format!("team{team}")) {
            objects.push(queue(&team, 8 * self.nodes_each, &self.queue));
            objects.push(object("LocalQueue", &team, json!({"clusterQueue": team})));
        }
        objects
    }

    pub fn scenario(&self, days: f64) -> Value {
        let workload = |own: Workload| {
            let entry = json!({
                "pods": {"count": own.pods, "requests": {"nvidia.com/gpu": own.gpus}},
                "namespace": "ml",
                "queue": own.team,
                "priority": own.priority,
                "arrivals": merged(json!({"perHour": own.per_hour}), &self.arrivals),
                "runtime": self.runtime.0,
                "startup": {"init": {"time": {"lognormal": {"p50": "1m", "p95": "4m"}}}},
            });
            (own.name, merged(entry, &self.life))
        };
        let of_kinds =
            |wanted: fn(&Value) -> bool| Vec::from_iter(self.objects().into_iter().filter(|own| wanted(&own["kind"])));
        json!({
            "horizon": format!("{days}d"),
            "warmup": "0s",
            "overtime": "0s",
            "cluster": {"nodes": of_kinds(|kind| kind == "Node")},
            "controllers": {"kueue": {
                "config": of_kinds(|kind| kind == "Configuration"),
                "queues": of_kinds(|kind| kind != "Node" && kind != "Configuration"),
            }},
            "workloads": self.workloads().into_iter().map(workload).collect::<Value>(),
        })
    }
}

fn usual() -> Cluster {
    Cluster {
        name: "Three teams in a cohort",
        teams: 3,
        nodes_each: 4,
        load: 0.95,
        runtime: (json!({"lognormal": {"p50": "1h", "p95": "5h"}}), 1.61),
        queue: json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}),
        life: json!({}),
        arrivals: json!({}),
        has_priorities: false,
        memory: 86_400.0,
    }
}

pub fn small() -> Vec<Cluster> {
    let two_humps = json!({"mixture": [
        {"weight": 0.5, "of": {"exponential": {"mean": "2m"}}},
        {"weight": 0.5, "of": {"uniform": {"min": "3h", "max": "5h"}}},
    ]});
    let office_hours: Vec<u32> = (0..24).map(|hour| if (9..18).contains(&hour) { 4 } else { 1 }).collect();
    let preempting = json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}});
    let trouble = json!({"startup": {"init": {"time": "2m", "hang": 0.05}}, "crashes": {"every": {"exponential": {"mean": "12h"}}}});
    vec![
        usual(),
        Cluster { name: "Ended jobs are deleted after an hour", memory: 3600.0, ..usual() },
        Cluster { name: "Ended jobs are deleted at once", memory: 0.0, ..usual() },
        Cluster {
            name: "Separate StrictFIFO queues",
            queue: json!({"queueingStrategy": "StrictFIFO"}),
            load: 0.8,
            ..usual()
        },
        Cluster { name: "Half of the jobs take minutes, and half hours", runtime: (two_humps, 2.02), ..usual() },
        Cluster {
            name: "Run times have a Pareto tail",
            runtime: (json!({"pareto": {"shape": 1.6, "min": "30m"}}), 1.33),
            ..usual()
        },
        Cluster {
            name: "Priorities, and bursts in office hours",
            queue: preempting,
            arrivals: json!({"daily": office_hours, "burst": 4}),
            has_priorities: true,
            load: 0.8,
            ..usual()
        },
        Cluster { name: "Starts hang, and pods crash", life: trouble, load: 0.75, ..usual() },
    ]
}

/// Ten teams on 1,600 GPUs of quota, which ask for several times that.
pub fn large() -> Cluster {
    Cluster { teams: 10, nodes_each: 20, load: 4.0, ..usual() }
}
