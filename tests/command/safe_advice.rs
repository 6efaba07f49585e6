//! Cases in which the best figure is not the right advice.

use crate::search::{GOAL, HEAD, mean, sandbox, slow_starts};
use serde_json::{Value, json};

/// Gangs of two on roomy nodes. `rest` holds the workload's other keys, and `top` the scenario's.
fn gangs(rest: &str, top: &str) -> String {
    format!(
        "{HEAD}horizon: 2d\nreplications: 8\ncluster: {{pools: {{gpu: {{count: 12, allocatable: {{nvidia.com/gpu: 8}}}}}}}}\n\
         workloads:\n  train: {{pods: {{count: 2, requests: {{nvidia.com/gpu: 8}}}}, arrivals: {{perHour: 1}}, \
         runtime: 20m, {rest}}}\n{top}"
    )
}

fn tune(scenario: &str, flags: &str) -> Value {
    sandbox(scenario).json(&format!("tune s.yaml {flags} {GOAL} --budget 300"))
}

/// Of a time such as `1h30m`.
fn minutes(time: &Value) -> f64 {
    let part = |part: &str| {
        let (number, unit) = part.split_at(part.len() - 1);
        number.parse::<f64>().unwrap() * [1.0 / 60.0, 1.0, 60.0]["smh".find(unit).unwrap()]
    };
    time.as_str().unwrap().split_inclusive(['h', 'm', 's']).map(part).sum()
}

#[track_caller]
fn says(result: &Value, words: &str) {
    assert!(result["finding"].as_str().unwrap().contains(words), "{}", result["finding"]);
}

#[test]
fn settings_that_fail_nearly_every_job_are_not_kept_for_the_mean_of_the_rest() {
    let slow = "startup: {init: {time: {lognormal: {p50: 8m, p95: 20m}}}}, retry: {timeout: 5m, maxAttempts: 4}";
    // The default budget leaves enough for the range of values that are as good.
    let result = sandbox(&gangs(slow, "")).json(&format!("tune s.yaml --param retry.timeout {GOAL}"));
    assert!(mean(&result["baseline"], "failed_share") > 0.8 && mean(&result["best"], "failed_share") < 0.001);
    assert!(minutes(&result["searched"]["retry.timeout"]["as_good"][0]) > 20.0);
    says(&result, "Raise the start-up timeout from 5m to");
}

#[test]
fn no_timeout_is_shorter_than_a_pull() {
    let pulls = |timeout: &str| {
        let startup = "startup: {imagePull: {time: 8m}, init: {time: 20s, hang: 0.05}}";
        gangs(&format!("{startup}, retry: {{timeout: {timeout}}}"), "")
    };
    for (now, reason) in [("3m", "cannot meet the start-up timeout as it is now"), ("2h", "Lower the start-up")] {
        let result = tune(&pulls(now), "--param retry.timeout=30s..2h");
        assert!((10.0..=15.0).contains(&minutes(&result["best"]["params"]["retry.timeout"])), "{}", result["finding"]);
        says(&result, reason);
    }
    let ended = sandbox(&pulls("3m")).run(&format!("tune s.yaml --param retry.timeout=30s..5m {GOAL} --budget 100"));
    assert!(ended.status == Some(1) && ended.out.replace('\n', " ").contains("to be at least 10m"), "{}", ended.out);
}

#[test]
fn a_retry_is_taken_to_be_as_slow_unless_the_scenario_says() {
    let advice = |per: &str| {
        let startup = format!("startup: {{init: {{time: {{lognormal: {{p50: 2m, p95: 6m}}}}, hang: 0.1{per}}}}}");
        let scenario = gangs(&format!("{startup}, retry: {{timeout: 2h}}"), "");
        let result = sandbox(&scenario).json(&format!("tune s.yaml --param retry.timeout=1m..2h {GOAL}"));
        assert_eq!(result["depends_on"]["input"], "slow_retries", "{}", result["finding"]);
        minutes(&result["best"]["params"]["retry.timeout"])
    };
    // One start in a hundred takes over 9.5 minutes.
    let [unsaid, afresh] = ["", ", per: pod"].map(advice);
    assert!(afresh < 9.5 && (13.0..60.0).contains(&unsaid), "{afresh} and {unsaid}");
}

#[test]
fn a_backoff_is_never_above_its_cap() {
    let stuck = "startup: {init: {time: 1m, hang: 0.2}}, retry: {timeout: 5m, backoff: {initial: 1m, max: 2m}}";
    let line = "tune s.yaml --param backoff.initial=1s..1h --maximize time_requeued_mean_s --budget 150";
    let result = sandbox(&gangs(stuck, "")).json(line);
    assert_eq!(result["best"]["params"]["backoff.initial"], "2m");
    assert!(result["candidates"]["ruled_out"].as_u64() > Some(0));
}

/// A pod of one core, whose boot can use two.
fn boosted(remove_limits: bool) -> String {
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": 1}, "limits": {"cpu": 1}}});
    let pod = json!({"kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [container]}});
    let boost = json!({"apiVersion": "autoscaling.x-k8s.io/v1alpha1", "kind": "StartupCPUBoost", "metadata": {"name": "b"},
        "selector": {}, "spec": {
            "resourcePolicy": {"containerPolicies": [{"containerName": "app", "percentageIncrease": {"value": 20}}]},
            "durationPolicy": {"fixedDuration": {"unit": "Minutes", "value": 10}}}});
    json!({"horizon": "1h", "cluster": {"pools": {"cpu": {"count": 1, "allocatable": {"cpu": 32}}}},
        "controllers": {"cpuBoost": {"boosts": boost, "removeLimits": remove_limits}},
        "workloads": {"web": {"manifest": pod, "startup": {"boot": {"cpuTime": "60s", "parallelism": 2}}}}})
    .to_string()
}

#[test]
fn a_boost_is_no_larger_than_the_boot_can_use() {
    let limited = tune(&boosted(false), "--param percentageIncrease.value");
    assert_eq!(limited["best"]["params"]["percentageIncrease.value"], 100);
    assert_eq!(limited["depends_on"]["input"], "boot_parallelism");
    says(&tune(&boosted(true), "--param percentageIncrease.value"), "gives the same result, because");
}

#[test]
fn memory_is_not_sold_until_pods_are_killed() {
    let config = "{scheduler: {overcommit_ratio: {mem_ratio: 1}, filter: {enable_filters: [cpu, mem]}}}";
    let scenario = format!(
        "{HEAD}horizon: 10m\nwarmup: 2m\novertime: 10m\nreplications: 4\n\
         cluster: {{pools: {{hosts: {{count: 1, allocatable: {{cpu: 192, memory: 64Gi}}}}}}}}\n\
         scheduler: {{cubemaster: {{behavior: overcommit, config: {config}}}}}\n\
         workloads: {{job: {{pods: {{requests: {{cpu: 1, memory: 4Gi}}}}, arrivals: {{perHour: 900}}, runtime: 2m}}}}"
    );
    let sandbox = sandbox(&scenario);
    assert!(mean(&sandbox.json("run s.yaml --set mem_ratio=8")["variants"][0], "oom_kills_per_job") > 0.1);
    let result = sandbox.json(&format!("tune s.yaml --param mem_ratio=1,2,8 {GOAL} --budget 60"));
    assert_eq!(result["best"]["params"]["mem_ratio"], 1, "{}", result["finding"]);
}

#[test]
fn the_worst_off_workload_is_named_and_each_has_its_row() {
    let small = "  small: {pods: {requests: {nvidia.com/gpu: 1}}, arrivals: {perHour: 1}, runtime: 5m}\n";
    let scenario = gangs("startup: {init: {time: 5m, hang: 0.1}}, retry: {timeout: 2h}", small);
    let text = sandbox(&scenario).ok(&format!("tune s.yaml --param retry.timeout {GOAL} --budget 100"));
    assert!(text.replace('\n', " ").contains("The worst-off workload is \"train\""), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("small ")).count(), 2, "{text}");
}

#[test]
fn with_no_param_the_scoring_is_searched_where_it_decides() {
    let scenario = format!(
        "{HEAD}horizon: 6h\ncluster: {{pools: {{cpu: {{count: 2, allocatable: {{cpu: 8, memory: 8Gi}}}}}}}}\nworkloads:\n  \
         small: {{pods: {{requests: {{cpu: 1}}}}, arrivals: {{at: [0s], copies: 2}}, runtime: 1h, retry: {{timeout: 2h}}}}\n  \
         whole: {{pods: {{requests: {{cpu: 8}}}}, arrivals: {{at: [10m]}}, runtime: 1h}}\n"
    );
    let sandbox = sandbox(&scenario);
    let result = sandbox.json(&format!("tune s.yaml {GOAL} --budget 200 --out out"));
    assert_eq!(result["best"]["params"], json!({"scoringStrategy.type": "MostAllocated"}));
    assert_eq!(mean(&sandbox.json("run out/patched/s.yaml")["variants"][0], "wait_mean_s"), 0.0);
}

#[test]
fn no_tuning_wins_by_stranding_a_service() {
    let stuck =
        slow_starts(0.1, "pods: {requests: {cpu: 1}}\n    retry: {timeout: 1h}").replace("    runtime: 5m\n", "");
    let slow = sandbox(&stuck.replace("hang: 0.1, per: pod", "hang: 0, per: job"));
    let tuned = slow.json(&format!("tune s.yaml --param retry.timeout=1m..2h {GOAL} --budget 200"));
    assert_eq!(mean(&tuned["best"], "never_ready_share"), 0.0);
}
