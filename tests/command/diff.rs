//! `diff` and `validate` as the gates of a pull request.

use crate::common::{QUEUE, Sandbox};
use serde_json::{Value, json};

const STUDY: &str = "apiVersion: requeue-sim/v1
kind: Scenario
horizon: 1d
replications: 2
cluster: {pools: {gpu: {count: 8, allocatable: {nvidia.com/gpu: 8}}}}
workloads:
  train:
    manifest: job.yaml
    arrivals: {perHour: 1}
    runtime: 20m
    startup: {init: {time: {lognormal: {p50: 8m, p95: 20m}}}}
    retry: {timeout: 2h, maxAttempts: 2}
  notebooks:
    pods: {requests: {nvidia.com/gpu: 1}}
    arrivals: {perHour: 4}
    runtime: 10m
";

fn job(gpus: u32, password: &str) -> String {
    format!(
        "apiVersion: batch/v1
kind: Job
metadata: {{name: train, annotations: {{note: {password}}}}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: train:v1
          args: [--token={password}]
          env: [{{name: PASSWORD, value: {password}}}]
          resources: {{limits: {{nvidia.com/gpu: {gpus}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: registry}}, stringData: {{password: {password}}}}}
"
    )
}

/// Two checkouts, `old` and `new`, that are the same but for one replacement in the scenario.
fn checkouts(from: &str, to: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old/study.yaml", STUDY).write("new/study.yaml", STUDY.replace(from, to));
    sandbox.write("old/job.yaml", job(8, "hunter2")).write("new/job.yaml", job(8, "hunter2"));
    sandbox
}

const DIFF: &str = "diff old/study.yaml new/study.yaml";

fn answer(sandbox: &Sandbox, line: &str) -> (Option<i32>, Value) {
    let ended = sandbox.run(&format!("{line} --format json"));
    (ended.status, serde_json::from_str(&ended.out).unwrap_or_else(|_| panic!("{}", ended.err)))
}

#[test]
fn a_change_that_loses_jobs_fails_though_its_survivors_are_quicker() {
    let sandbox = checkouts("timeout: 2h", "timeout: 5m");
    let (status, result) = answer(&sandbox, DIFF);
    assert_eq!((status, &result["passed"], &result["winner"]), (Some(1), &json!(false), &json!("old")));
    assert_eq!(result["changes"], json!([{"key": "workloads.train.retry.timeout", "old": "2h", "new": "5m"}]));
    assert_eq!(result["verdict"]["workloads"]["train"]["judgement"], "worse");
    assert!(result["variants"][1]["versus_baseline"]["time_to_ready_mean_s"]["mean"].as_f64().unwrap() < 0.0);
    let page = sandbox.run(&format!("{DIFF} --format markdown")).out;
    assert!(page.starts_with("### Is this change safe?\n\nNo: more jobs fail"), "{page}");
    assert!(page.contains("\"train\" is worse off") && page.contains("| notebooks | new |"), "{page}");

    let (status, reverse) =
        answer(&sandbox, "diff new/study.yaml old/study.yaml --require each.failed_share<=baseline");
    assert_eq!((status, &reverse["winner"]), (Some(0), &json!("new")));
}

#[test]
fn a_slower_change_passes_unless_a_requirement_forbids_it() {
    let sandbox = checkouts("p50: 8m", "p50: 12m");
    let (status, result) = answer(&sandbox, DIFF);
    assert_eq!((status, &result["verdict"]["judgement"]), (Some(0), &json!("worse")));
    let status = |limit| sandbox.run(&format!("{DIFF} --require each.time_to_ready_mean_s<=baseline+{limit}")).status;
    assert_eq!(["10%", "100%"].map(status), [Some(1), Some(0)]);
}

#[test]
fn a_cluster_that_cannot_keep_up_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("old.yaml", QUEUE).write("new.yaml", QUEUE.replace("count: 8", "count: 4"));
    let (status, result) = answer(&sandbox, "diff old.yaml new.yaml --set horizon=1d");
    assert_eq!((status, &result["verdict"]["ground"]), (Some(1), &json!("overload")));
}

#[test]
fn both_sides_meet_the_same_jobs_whatever_the_new_one_says() {
    let extra = "seed: 7\nhorizon: 2d\nwarmup: 1h\n";
    let sandbox = checkouts("horizon: 1d\n", extra);
    let (status, result) = answer(&sandbox, DIFF);
    assert_eq!((status, &result["winner"]), (Some(0), &Value::Null));
    assert_eq!(result["variants"][0]["workloads"], result["variants"][1]["workloads"]);
    assert!(result["changes"].as_array().unwrap().contains(&json!({"key": "seed", "old": 1, "new": 7})));
    assert!(result["warnings"].to_string().contains("same-jobs"));
    assert!(sandbox.refusal(&format!("{DIFF} --replications 1")).contains("chance"));
}

#[test]
fn a_new_workload_that_never_starts_fails() {
    let added = "workloads:\n  huge: {pods: {requests: {nvidia.com/gpu: 9}}, arrivals: {every: 1d}, runtime: 1h}\n";
    let (status, result) = answer(&checkouts("workloads:\n", added), &format!("{DIFF} --require huge.failed_share<=1"));
    assert_eq!((status, &result["changes"][0]["old"]), (Some(1), &Value::Null));
    assert!(result["finding"].as_str().unwrap().contains("\"huge\" is worse off"), "{}", result["finding"]);
}

#[test]
fn a_changed_manifest_is_shown_without_its_secrets_and_the_folder_repeats_the_result() {
    let sandbox = checkouts("", "");
    sandbox.write("new/job.yaml", job(4, "hunter3"));
    let result = sandbox.json(&format!("{DIFF} --out out"));
    let key = "workloads.train.manifest.train.spec.template.spec.containers.resources.limits.nvidia.com/gpu";
    assert_eq!(result["changes"], json!([{"key": key, "old": 8, "new": 4}]));
    assert!(result["unread_changes"].to_string().contains("containers.env"));
    for (name, content) in sandbox.files("out") {
        assert!(!String::from_utf8_lossy(&content).contains("hunter"), "{name}");
    }
    assert_eq!(sandbox.json("diff out/old.yaml out/scenario.yaml")["variants"], result["variants"]);
    sandbox.ok(&format!("run old/study.yaml --dry-run --set {key}=2"));
}

#[test]
fn a_history_is_compared_by_its_content() {
    let sandbox = Sandbox::new();
    let replay = QUEUE.split("    arrivals").next().unwrap().to_owned() + "    arrivals: {history: past/jobs.csv}\n";
    sandbox.write("queue.yaml", QUEUE);
    for (side, seed) in [("a", 1), ("b", 1), ("c", 2)] {
        sandbox.ok(&format!("run queue.yaml --set horizon=2h --seed {seed} --jobs --out {side}/past"));
        sandbox.write(&format!("{side}/study.yaml"), &replay);
    }
    let changes = |side| answer(&sandbox, &format!("diff a/study.yaml {side}/study.yaml")).1["changes"].clone();
    assert_eq!(changes("b"), json!([]));
    assert_eq!(changes("c")[0]["key"], "workloads.batch.arrivals.history");
}

#[test]
fn validate_fails_a_workload_that_can_never_start() {
    let sandbox = checkouts("", "");
    sandbox.write("new/job.yaml", job(9, "hunter2"));
    sandbox.ok("validate old/study.yaml");
    let (status, result) = answer(&sandbox, "validate new/study.yaml");
    let error = &result["errors"][0];
    assert_eq!((status, &error["field"], &error["line"]), (Some(1), &json!("workloads.train"), &json!(7)));
    assert!(error["message"].as_str().unwrap().contains("can never start"));
    assert!(!result["warnings"].to_string().contains("can never start"));
}
