//! `when`, on the saved cluster of the manual. Its times are worked out by hand, with Kueue's lag of 2 s.

use crate::common::Sandbox;
use serde_json::{Value, json};

pub const CLUSTER: &str = include_str!("../../examples/saved-cluster.yaml");
/// At noon, train-3 has run for 87 minutes, tune-3 for 43 and eval-5 for 2.
const DURATIONS: &str = "job,runtime,start_up
train-3,2h,\ntune-3,1h,\neval-5,12m,1m\neval-4,30m,1m\neval-6,20m,1m\ntrain-4,2h,3m\npretrain,1d,5m\n";

fn sandbox(cluster: &str, durations: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.yaml", cluster).write("known.csv", durations);
    sandbox
}

fn known(cluster: &str, durations: &str, flags: &str) -> Value {
    let line = format!("when cluster.yaml --durations known.csv --arrivals 0 --replications 2 {flags}");
    sandbox(cluster, durations).json(&line)
}

fn job<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .find(|job| job["job"] == name)
        .unwrap_or_else(|| panic!("{name}: {result}"))
}

fn medians<const N: usize>(result: &Value, names: [&str; N]) -> Value {
    names.iter().map(|name| job(result, name)["admitted_in_s"]["p50"].clone()).collect()
}

/// The cluster without the items that have any of these words.
fn without(words: &[&str]) -> String {
    let items = CLUSTER.split("\n  - ").filter(|item| words.iter().all(|word| !item.contains(word)));
    items.collect::<Vec<_>>().join("\n  - ")
}

#[test]
fn each_job_is_admitted_when_those_that_hold_its_quota_end() {
    let result = known(CLUSTER, DURATIONS, "");
    assert_eq!(medians(&result, ["eval-4", "eval-6", "train-4", "pretrain"]), json!([602.0, 1022.0, 1982.0, null]));
    assert_eq!(
        [&job(&result, "eval-4")["cause"], &job(&result, "pretrain")["never"]],
        [&json!("backoff"), &json!(true)]
    );
    assert!(job(&result, "eval-6")["why"].as_str().unwrap().contains("train-3 (8, borrowed by research)"));
    assert_eq!((&job(&result, "pretrain")["place"], &result["now"]), (&json!(2), &json!("2026-03-02T12:00:00Z")));
}

#[test]
fn a_start_that_hangs_holds_its_quota_until_the_timeout() {
    let durations = DURATIONS.replace("eval-4,30m,1m", "eval-4,30m,never").replace("tune-3,1h", "tune-3,3h");
    assert_eq!(medians(&known(CLUSTER, &durations, ""), ["eval-4", "eval-6"]), json!([602.0, 1202.0]));
}

/// eval-6 takes the place of tune-3, which then needs all its hour again, and keeps train-4 out until it is done.
#[test]
fn a_preempted_job_runs_its_whole_length_again() {
    let durations = DURATIONS.replace("train-3,2h", "train-3,9h").replace("tune-3,1h,", "tune-3,1h,0s");
    let result = known(&without(&["job-eval-4"]), &durations, "--set product.reclaimWithinCohort=Any");
    assert_eq!(medians(&result, ["eval-6", "train-4"]), json!([0.0, 602.0 + 3602.0]));
}

#[test]
fn quota_that_the_nodes_cannot_back_admits_a_job_long_before_its_pods_are_placed() {
    let result =
        known(CLUSTER, DURATIONS, "--set product.nominalQuota=12 --set waitForPodsReady.timeout=1h --job eval-6");
    assert_eq!(result["jobs"].as_array().unwrap().len(), 1);
    assert_eq!([&result["jobs"][0]["admitted_in_s"]["p50"], &result["jobs"][0]["placed_in_s"]["p50"]], [0.0, 602.0]);
}

#[test]
fn a_job_that_waits_although_it_fits_gets_no_confident_forecast() {
    let cluster = CLUSTER.replacen("nominalQuota: \"8\"", "nominalQuota: \"16\"", 1);
    let result = known(&cluster, DURATIONS, "--now 2026-03-02T12:05:00Z");
    assert_eq!(job(&result, "eval-6")["cause"], "unknown");
    assert_eq!(job(&result, "eval-6")["admitted_in_s"], json!({"p10": 33.0, "p50": 300.0, "p90": 2700.0}));
    assert!(result["warnings"].to_string().contains("should have been admitted"));
}

#[test]
fn unknown_lengths_give_a_range_that_no_number_of_threads_changes() {
    let sandbox = sandbox(CLUSTER, "");
    let [one, two] =
        [1, 2].map(|threads| sandbox.json(&format!("when cluster.yaml --replications 40 --threads {threads}")));
    let range = &job(&one, "train-4")["admitted_in_s"];
    assert!(range["p90"].as_f64().unwrap() > 2.0 * range["p10"].as_f64().unwrap(), "{range}");
    assert_eq!(one, two);
}

#[test]
fn an_incomplete_dump_is_refused_with_the_command_that_saves_all() {
    let counted = CLUSTER
        .replace("metadata: {name: product}\n", "metadata: {name: product}\n    status: {pendingWorkloads: 40}\n");
    for (cluster, words) in [
        (without(&["kind: Node"]), "have no Node;"),
        (without(&["kind: Pod\n", "kind: LocalQueue"]), "have no LocalQueue and no Pod;"),
        (counted, "have 7 active Workloads, and the ClusterQueues count 40"),
    ] {
        let refusal = sandbox(&cluster, "").refusal("when cluster.yaml");
        assert!(refusal.contains(words) && refusal.contains("`kubectl get nodes,pods,"), "{refusal}");
    }
}

#[test]
fn the_folder_has_the_chart_and_a_row_for_each_job_and_no_secret() {
    let sandbox = sandbox(&CLUSTER.replace("{name: main,", "{name: main, env: [{name: KEY, value: hunter2}],"), "");
    sandbox.ok("when cluster.yaml --replications 10 --out forecast");
    let files = sandbox.files("forecast");
    assert!(files.contains_key("charts/admitted-in.svg") && sandbox.read("forecast/summary.csv").lines().count() == 5);
    assert!(files.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("hunter2")));
}

#[test]
fn the_manuals_example_is_what_it_prints() {
    crate::manual::replay("when");
}
