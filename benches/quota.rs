//! How long `quota` takes for ten queues on two threads, from the command line to the answer.

use serde_json::{Value, json};
use std::process::Command;
use std::time::Instant;

/// The GPUs that each team uses on average. Each has a quota of 64.
const DEMANDS: [f64; 10] = [12.0, 16.0, 22.0, 28.0, 34.0, 40.0, 48.0, 56.0, 66.0, 78.0];

/// Four weeks of 80 nodes, on which each team runs jobs of 1 and of 4 GPUs. `policy` is added to each ClusterQueue.
fn scenario(policy: &Value) -> Value {
    let (mut queues, mut workloads) = (vec![json!({"kind": "ResourceFlavor", "metadata": {"name": "gpu"}})], json!({}));
    for (team, demand) in DEMANDS.iter().enumerate().map(|(index, demand)| (format!("team{index}"), demand)) {
        let quotas = [("nvidia.com/gpu", "64"), ("cpu", "768"), ("memory", "8Ti")];
        let flavor = json!({"name": "gpu", "resources": quotas.map(|(name, quota)| json!({"name": name, "nominalQuota": quota}))});
        let mut spec = policy.clone();
        spec["resourceGroups"] = json!([{"coveredResources": quotas.map(|quota| quota.0), "flavors": [flavor]}]);
        queues.push(json!({"kind": "ClusterQueue", "metadata": {"name": team}, "spec": spec}));
        for gpus in [1, 4] {
            workloads[format!("{team}-{gpus}gpu")] = json!({
                "queue": team,
                "pods": {"requests": {"nvidia.com/gpu": gpus, "cpu": 10 * gpus, "memory": format!("{}Gi", 100 * gpus)}},
                "arrivals": {"perHour": demand / 2.0 / f64::from(gpus) / 3.2},
                "runtime": {"lognormal": {"p50": "2h", "p95": "10h"}},
            });
        }
    }
    json!({
        "horizon": "28d",
        "cluster": {"pools": {"gpu": {"count": 80, "allocatable": {"cpu": 96, "memory": "1Ti", "nvidia.com/gpu": 8}}}},
        "controllers": {"kueue": {"version": "v0.19", "queues": queues}},
        "workloads": workloads,
    })
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let binary = std::env::var("REQUEUE_SIM_BINARY").unwrap_or(env!("CARGO_BIN_EXE_requeue-sim").into());
    let cohort = json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}});
    for (name, policy, target) in [
        ("separate queues", json!({}), "each.wait_p95_s<=2h"),
        ("separate queues, and too little quota", json!({}), "each.wait_p95_s<=5m"),
        ("one cohort, and a target that none meets", cohort, "each.turnaround_mean_s<=3h"),
    ] {
        std::fs::write(folder.path().join("teams.yaml"), scenario(&policy).to_string()).unwrap();
        let (mut command, began) = (Command::new(&binary), Instant::now());
        command.args(["quota", "teams.yaml", "--require", target, "--threads", "2", "--format", "json"]);
        let result: Value =
            serde_json::from_slice(&command.current_dir(folder.path()).output().unwrap().stdout).unwrap();
        let (seconds, simulations) = (began.elapsed().as_secs_f64(), &result["simulations"]);
        println!("{name}: {seconds:.1} s, {simulations} simulations, met: {}", result["requirements_met"]);
    }
}
