//! What the schema says beyond what reading a skeleton shows: descriptions, lists, and the shared kinds of value.

use serde_json::{Value as Json, json};

const DESCRIPTIONS: &[(&str, &str)] = &[
    ("description", "The question that the scenario asks. It heads the report."),
    ("assumed", "Figures that are guesses. Every result repeats them."),
    (
        "backtest.sizeError",
        "By what share calibrate missed the cluster's size in its test. plan widens its range by it.",
    ),
    ("ignore", "Keys and kinds that are not simulated, and that do not matter to your question."),
    ("currency", "What costPerHour is in, for the headline of a plan."),
    ("horizon", "Jobs submitted from warmup until horizon are measured."),
    ("warmup", "Simulated before measuring starts."),
    ("overtime", "How long the run may go on for the measured jobs to end. The default is the horizon."),
    ("replications", "Independent runs. Each figure is their mean, with a 95% interval."),
    ("cluster.nodes", "The output of kubectl get nodes. Like nodes become a pool."),
    ("cluster.running", "The output of kubectl get pods -A. A run starts with these pods."),
    ("cluster.remaining", "How long each job of cluster.running goes on. The default is a guess from its age."),
    ("cluster.extendedResourceTolerations", "Whether a pod tolerates the taints named after its extended resources."),
    ("cluster.objects", "Objects that bear on every workload, such as DaemonSets, quotas and PriorityClasses."),
    (
        "cluster.controlPlaneNode",
        "Whether a node that is not listed stays Ready. With no Ready node, no pod is evicted.",
    ),
    ("cluster.kubelet", "How many images a node pulls at once, by the keys of a KubeletConfiguration."),
    ("cluster.pools", "Pools of like nodes, by name. The name of an exported pool amends it."),
    ("cluster.pools.*.failures", "Of each node."),
    ("cluster.pools.*.autoscale", "The pool grows when pods fit nowhere. It is a node group, or an instance type."),
    ("cluster.pools.*.spot", "The cloud takes each node back, this long after it has joined."),
    ("cluster.instanceTypes.table", "A CSV file with the columns name, cpu, memory, gpus, price and spot price."),
    ("cluster.autoscaler", "Which autoscaler grows and shrinks the pools. The default is a simple one."),
    ("scheduler", "One scheduler. The default is kube with its default configuration."),
    ("controllers", "Each is on when it is listed, or when a workload's manifest needs it."),
    ("workloads", "Kinds of job, by name."),
    ("workloads.*.manifest", "The objects of one job."),
    ("workloads.*.select", "KIND/NAME: one object of the manifest."),
    ("workloads.*.pods", "Bare pods, in place of a manifest."),
    ("workloads.*.arrivals", "One of perHour (Poisson), every, at and history."),
    ("workloads.*.arrivals.burst", "The mean number of jobs that arrive together."),
    ("workloads.*.arrivals.resample", "Whole weeks are drawn from the history, or days if it has under four weeks."),
    ("workloads.*.arrivals.only", "The part of the history that this workload replays."),
    ("workloads.*.runtime", "From ready to completed. Without it, the jobs are services."),
    ("workloads.*.runtimeOf", "By name, the run times of the Jobs that others wait for to complete."),
    ("workloads.*.replicasNeeded", "By name, the replicas that the load needs in each group that an autoscaler sizes."),
    ("workloads.*.startup", "The stages from binding to Ready."),
    ("workloads.*.traffic.cores", "A service's demand: a number, {at: {0s: 2, 1h: 8}}, or a CSV or Prometheus file."),
    ("workloads.*.rollouts", "When a service gets a new revision."),
    ("workloads.*.teardown", "How long a deleted pod keeps its node."),
    ("workloads.*.crashes", "Of each running pod."),
    ("workloads.*.retry", "A timeout from dispatch to ready, and the pauses between attempts."),
    ("sweep", "Keys, each with a list of values. Every combination is a variant."),
    ("variants", "Named sets of keys and values. The first is the baseline."),
];

/// By dotted path.
pub fn hints() -> impl Iterator<Item = (&'static str, Json)> {
    let weights = |count: u32| json!({"type": "array", "items": {"type": "number", "minimum": 0}, "minItems": count, "maxItems": count});
    let forms = [
        ("apiVersion", json!({"enum": ["requeue-sim/v1"]})),
        ("kind", json!({"enum": ["Scenario"]})),
        ("assumed", json!({"type": "array"})),
        ("ignore", json!({"type": ["array", "string"]})),
        ("cluster.outages", json!({"type": "array"})),
        ("workloads.*.arrivals.at", json!({"type": "array", "items": {"$ref": "#/definitions/duration"}})),
        ("workloads.*.arrivals.history", json!({"type": ["string", "array"]})),
        ("workloads.*.arrivals.only.workload", json!({"type": ["string", "array"]})),
        ("workloads.*.arrivals.only.queue", json!({"type": ["string", "array"]})),
        ("workloads.*.arrivals.only.namespace", json!({"type": ["string", "array"]})),
        ("workloads.*.arrivals.only.cpu", json!({"type": ["number", "object"]})),
        ("workloads.*.arrivals.only.gpus", json!({"type": ["number", "object"]})),
        ("workloads.*.arrivals.daily", weights(24)),
        ("workloads.*.arrivals.weekly", weights(7)),
        ("workloads.*.traffic.cores", json!({"type": ["number", "string", "object"]})),
        ("workloads.*.traffic.daily", weights(24)),
        ("workloads.*.traffic.weekly", weights(7)),
        ("workloads.*.rollouts.at", json!({"type": "array", "items": {"$ref": "#/definitions/duration"}})),
        ("sweep", json!({"type": ["object", "null"], "additionalProperties": {"type": "array", "minItems": 1}})),
        ("variants", json!({"type": ["object", "null"], "additionalProperties": {"type": ["object", "null"]}})),
    ];
    forms.into_iter().chain(DESCRIPTIONS.iter().map(|&(path, text)| (path, json!({"description": text}))))
}

pub fn definitions() -> Json {
    let (duration, number) = (json!({"$ref": "#/definitions/duration"}), json!({"type": "number", "minimum": 0}));
    let of = |keys: [&str; 2]| {
        let keys: Vec<&str> = keys.into_iter().filter(|key| !key.is_empty()).collect();
        let kind = |key: &str| match key {
            "shape" | "weight" => number.clone(),
            "of" => json!({"$ref": "#/definitions/distribution"}),
            _ => duration.clone(),
        };
        let properties: Json = keys.iter().map(|key| (*key, kind(key))).collect();
        json!({"type": "object", "properties": properties, "required": keys, "additionalProperties": false})
    };
    let families = json!({
        "exponential": of(["mean", ""]),
        "lognormal": of(["p50", "p95"]),
        "normal": of(["mean", "sd"]),
        "uniform": of(["min", "max"]),
        "weibull": of(["shape", "scale"]),
        "pareto": of(["shape", "min"]),
        "quantiles": {"type": "object", "patternProperties": {"^(p[0-9.]+|min|max)$": duration}, "additionalProperties": false},
        "samples": {"type": ["string", "array"]},
        "mixture": {"type": "array", "items": of(["weight", "of"])},
    });
    json!({
        "duration": {
            "description": "Such as 90s, 1h30m or 7d. A bare number is seconds.",
            "type": ["string", "number"],
            "minimum": 0,
            "pattern": "^\\+?(([0-9.]+(ns|us|µs|μs|ms|s|m|h|d))+|[0-9.]+([eE][-+]?[0-9]+)?)$",
        },
        "distribution": {"anyOf": [
            duration,
            {"type": "null"},
            {"type": "object", "properties": families, "additionalProperties": false, "minProperties": 1, "maxProperties": 1},
        ]},
        "objects": {
            "description": "A file's path, the object itself, or a list of either.",
            "type": ["string", "object", "array", "null"],
        },
    })
}
