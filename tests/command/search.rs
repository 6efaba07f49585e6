//! `tune` from the outside: against closed-form results, and as the docs show them.

use crate::common::Sandbox;
use serde_json::{Value, json};

pub const GOAL: &str = "--minimize time_to_ready_mean_s";
pub const HEAD: &str = "apiVersion: requeue-sim/v1\nkind: Scenario\n";

/// Jobs of one pod whose start is slow, and stuck with this chance. `rest` goes on at the workload's indent.
pub fn slow_starts(hang: f64, rest: &str) -> String {
    format!(
        "{HEAD}horizon: 6h\ncluster: {{pools: {{cpu: {{count: 8, allocatable: {{cpu: 64, memory: 1Ti}}}}}}}}\nworkloads:\n  \
         job:\n    arrivals: {{perHour: 20}}\n    runtime: 5m\n    \
         startup: {{init: {{time: {{lognormal: {{p50: 2m, p95: 6m}}}}, hang: {hang}, per: pod}}}}\n    {rest}\n"
    )
}

pub const RETRY: &str = "pods: {count: 1, requests: {cpu: 1}}\n    retry: {timeout: 1h, maxAttempts: 1000}";
pub const WRAPPER: &str = "\
# Ours since 2023.
apiVersion: workload.codeflare.dev/v1beta1
kind: AppWrapper
metadata: {name: job}
spec:
  schedulingSpec:
    minAvailable: 1
    requeuing:
      timeInSeconds: 3600   # be patient
  resources:
    GenericItems:
    - completionstatus: Complete
      generictemplate:
        apiVersion: v1
        kind: Pod
        metadata: {name: job, labels: {appwrapper.mcad.ibm.com: job}}
        spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]}
";

pub fn sandbox(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", scenario);
    sandbox
}

pub fn mean(entry: &Value, metric: &str) -> f64 {
    entry["metrics"][metric]["mean"].as_f64().unwrap()
}

pub fn warns(result: &Value, code: &str) -> bool {
    result["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}

#[test]
fn the_checkpoint_interval_is_within_two_percent_of_dalys_best() {
    let (work, cost, restore, between_crashes) = (360_000.0, 300.0, 600.0, 18_000.0);
    let daly = |every: f64| {
        work / every
            * between_crashes
            * libm::exp(restore / between_crashes)
            * libm::expm1((every + cost) / between_crashes)
    };
    let scenario = format!(
        "{HEAD}horizon: 4h\novertime: 100d\ncluster: {{pools: {{cpu: {{count: 1, allocatable: {{cpu: 64, memory: 1Ti}}}}}}}}\n\
         workloads:\n  job:\n    pods: {{count: 1, requests: {{cpu: 1}}}}\n    arrivals: {{at: [0s, 1h, 2h, 3h]}}\n    \
         runtime: {work}\n    crashes: {{every: {{exponential: {{mean: {between_crashes}}}}}}}\n    \
         checkpoint: {{every: 5h, cost: {cost}, restore: {restore}}}\n    \
         retry: {{timeout: 1h, maxAttempts: 100000, backoff: {{initial: 1s, factor: 1}}}}\n"
    );
    let list = (1..=60).map(|step| (step * 300).to_string()).collect::<Vec<_>>().join(",");
    let line = format!("tune s.yaml --param checkpoint.every={list} --minimize turnaround_mean_s");
    let best = &sandbox(&scenario).json(&line)["best"];
    let (truth, optimum) = (
        daly(best["params"]["checkpoint.every"].as_f64().unwrap()),
        (300..18_000).map(|every| daly(every.into())).fold(f64::MAX, f64::min),
    );
    assert!(
        truth < 1.02 * optimum && (mean(best, "turnaround_mean_s") / truth - 1.0).abs() < 0.02,
        "{}",
        best["params"]
    );
}

#[test]
fn a_default_that_follows_a_tuned_key_is_reported_as_it_will_be() {
    let sandbox = sandbox(&slow_starts(0.1, "pods: {count: 1, requests: {cpu: 1}}\ncontrollers: {kueue: {}}"));
    let result = sandbox
        .json(&format!("tune s.yaml --param waitForPodsReady.timeout=5m --param recoveryTimeout {GOAL} --budget 120"));
    assert_eq!(result["best"]["params"], json!({"waitForPodsReady.timeout": "5m", "recoveryTimeout": "5m"}));
    assert_eq!(result["baseline"]["params"]["recoveryTimeout"], "30m");
}

#[test]
fn threads_change_nothing() {
    let sandbox = sandbox(&slow_starts(0.1, RETRY));
    let line =
        format!("tune s.yaml --param retry.timeout=5s..1h {GOAL} --minimize job.false_requeues_per_job --budget 200");
    let [one, many] = [1, 5].map(|threads| sandbox.ok(&format!("{line} --threads {threads} --format json")));
    assert!(one == many);
}

#[test]
fn doubtful_advice_is_flagged() {
    let tune = |hang, range: &str| {
        sandbox(&slow_starts(hang, RETRY))
            .json(&format!("tune s.yaml --param retry.timeout={range} {GOAL} --budget 200"))
    };
    let (sound, narrow, calm) = (tune(0.1, "30s..1h"), tune(0.1, "20m..1h"), tune(0.0, "20m..2h"));
    assert_eq!(sound["warnings"], json!([]));
    assert!(warns(&narrow, "edge-of-range") && narrow["best"]["params"]["retry.timeout"] == "20m");
    assert!(warns(&calm, "nothing-stuck") && calm["advice"] == "keep");
}

#[test]
fn advice_that_just_meets_a_requirement_stops_holding_with_a_longer_tail() {
    let line =
        format!("tune s.yaml --param retry.timeout=30s..1h {GOAL} --require false_requeues_per_job<=0.02 --budget 500");
    let result = sandbox(&slow_starts(0.1, RETRY)).json(&line);
    let tail = result["sensitivity"].as_array().unwrap().iter().find(|guess| guess["input"] == "startup_tail").unwrap();
    let stop = tail["stops"].as_array().unwrap().last().unwrap();
    assert!(
        tail["holds"][1].as_f64() < Some(1.5) && stop["reason"] == "it misses false_requeues_per_job<=0.02",
        "{tail}"
    );
}

#[test]
fn candidates_that_are_invalid_together_are_skipped_and_counted() {
    let line = format!("tune s.yaml --param p50=1m..10m --param p95=2m..10m {GOAL} --budget 150");
    let result = sandbox(&slow_starts(0.1, RETRY)).json(&line);
    assert!(result["candidates"]["invalid"].as_u64() > Some(0) && warns(&result, "invalid-candidates"));
    assert_eq!(result["best"]["params"]["p50"], "1m");
}

#[test]
fn bad_requests_are_refused_with_the_remedy() {
    let sandbox = sandbox(&slow_starts(0.1, RETRY));
    for (line, words) in [
        ("tune s.yaml --param retry.timeuot=1m..1h --minimize cost", "timeout"),
        ("tune s.yaml --param retry.timeout=1h..1m --minimize cost", "write 1m..1h"),
        ("tune s.yaml --param retry.timeout=1x..1m --minimize cost", "durations"),
        ("tune s.yaml --param jitter=ful,none --minimize cost", "did you mean full"),
        ("tune s.yaml --param init.hang=0..2 --minimize cost", "from 0 to 1"),
        ("tune s.yaml --param retry.timeout --param job.retry.timeout --minimize cost", "keep one"),
        ("tune s.yaml --minimize wait_p59_s", "wait_p95_s"),
        ("tune s.yaml --minimize jbo.cost", "job"),
        ("tune s.yaml --minimize failovers --budget 40", "gives no failovers"),
        ("tune s.yaml --minimize cost --require cost=3", "<="),
        ("tune s.yaml", "--minimize"),
    ] {
        let refusal = sandbox.refusal(line);
        assert!(refusal.contains(words), "{line}: {refusal}");
    }
}

#[test]
fn the_walk_through_shows_what_the_commands_print() {
    crate::manual::replay("tune");
}
