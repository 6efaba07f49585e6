//! `quota`, on teams whose waits Erlang's delay formula gives.

use crate::common::Sandbox;
use serde_json::{Value, json};

/// With jobs of an hour, a load of 2 waits 313 s on 4 GPUs and 72 s on 5; one of 6 waits 235 s on 9 and 91 s on 10.
const TEAMS: &str = "apiVersion: requeue-sim/v1
kind: Scenario
horizon: 40d
overtime: 5d
cluster: {pools: {gpu: {count: 2, allocatable: {cpu: 64, nvidia.com/gpu: 8}}}}
controllers: {kueue: {version: v0.19, queues: queues.yaml}}
workloads:
  light: {queue: a, pods: &pod {requests: {nvidia.com/gpu: 1, cpu: 4}}, arrivals: {perHour: 2}, runtime: &hour {exponential: {mean: 1h}}}
  heavy: {queue: b, pods: *pod, arrivals: {perHour: 6}, runtime: *hour}
";

/// Each has 4 CPUs for each of its GPUs, and would lend 7 GPUs if it had them and a cohort.
fn teams(quotas: &[(&str, u32)]) -> Sandbox {
    let queue = |&(name, gpus): &(&str, u32)| {
        format!(
            "---\nkind: ClusterQueue\nmetadata: {{name: {name}}}\nspec:\n  resourceGroups:\n    - coveredResources: [nvidia.com/gpu, cpu]
      flavors:\n        - name: any\n          resources:
            - {{name: nvidia.com/gpu, nominalQuota: {gpus}, lendingLimit: {}}}  # agreed in March
            - {{name: cpu, nominalQuota: {}}}\n",
            gpus.min(7),
            4 * gpus
        )
    };
    let sandbox = Sandbox::new();
    let queues: String = quotas.iter().map(queue).collect();
    sandbox
        .write("teams.yaml", TEAMS)
        .write("queues.yaml", format!("kind: ResourceFlavor\nmetadata: {{name: any}}\n{queues}"));
    sandbox
}

fn gpus(result: &Value) -> Value {
    result["best"]["quotas"].as_object().unwrap().values().map(|quotas| quotas["nvidia.com/gpu"].clone()).collect()
}

#[test]
fn the_one_split_that_will_do_is_written_into_the_queues_and_an_idle_queue_keeps_its_own() {
    let sandbox = teams(&[("a", 8), ("b", 7), ("idle", 1)]);
    let result = sandbox.json("quota teams.yaml --replications 4 --require each.wait_mean_s<=150s --out split");
    assert_eq!((gpus(&result), &result["best"]["quotas"]["b"]["cpu"]), (json!([5, 10, 1]), &json!(40)));
    assert!(result["finding"].as_str().unwrap().contains("from a (3) to b (3)"), "{}", result["finding"]);
    let patched = sandbox.read("split/patched/queues.yaml");
    assert!(patched.contains("nominalQuota: 5, lendingLimit: 5}  # agreed in March"), "{patched}");
    let again =
        sandbox.json("quota teams.yaml --replications 4 --require each.wait_mean_s<=150s --set kueue.queues=split/patched/queues.yaml");
    assert!(again["finding"].as_str().unwrap().starts_with("Keep the quota as it is"));
}

/// Of 13 GPUs, 4 and 9 give the shortest longest wait.
#[test]
fn with_too_little_quota_the_fairest_split_is_given_with_status_1() {
    let ended = teams(&[("a", 6), ("b", 7)])
        .run("quota teams.yaml --replications 4 --require each.wait_mean_s<=1m --format json");
    let result: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!((ended.status, gpus(&result), &result["requirements_met"]), (Some(1), json!([4, 9]), &json!(false)));
}

#[test]
fn a_team_with_no_target_is_not_starved_for_one_that_has() {
    let ended =
        teams(&[("a", 6), ("b", 7)]).run("quota teams.yaml --replications 4 --require b.wait_mean_s<=1m --format json");
    let result: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!((ended.status, gpus(&result)), (Some(1), json!([4, 9])));
}

#[test]
fn a_scenario_with_nothing_to_split_is_refused() {
    let sandbox = Sandbox::new();
    let refusal =
        sandbox.write("queue.yaml", crate::common::QUEUE).refusal("quota queue.yaml --require wait_p95_s<=1m");
    assert!(refusal.contains("has no quota to split"), "{refusal}");
}

#[test]
fn the_manuals_example_is_what_it_prints() {
    crate::manual::replay("quota");
}
