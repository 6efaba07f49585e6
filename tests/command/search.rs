//! `tune` from the outside: against closed-form results, on users' files, and as the docs show them.

use crate::common::Sandbox;
use serde_json::{Value, json};

const GOAL: &str = "--minimize time_to_ready_mean_s";
const HEAD: &str = "apiVersion: requeue-sim/v1\nkind: Scenario\n";

/// Jobs of one pod whose start is slow, and stuck with this chance. `rest` goes on at the workload's indent.
fn slow_starts(hang: f64, rest: &str) -> String {
    format!(
        "{HEAD}horizon: 20h\ncluster: {{pools: {{cpu: {{count: 8, allocatable: {{cpu: 64, memory: 1Ti}}}}}}}}\nworkloads:\n  \
         job:\n    arrivals: {{perHour: 20}}\n    runtime: 5m\n    \
         startup: {{init: {{time: {{lognormal: {{p50: 2m, p95: 6m}}}}, hang: {hang}}}}}\n    {rest}\n"
    )
}

const RETRY: &str = "pods: {count: 1, requests: {cpu: 1}}\n    retry: {timeout: 1h, maxAttempts: 1000}";
const WRAPPER: &str = "\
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

fn sandbox(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", scenario);
    sandbox
}

fn mean(entry: &Value, metric: &str) -> f64 {
    entry["metrics"][metric]["mean"].as_f64().unwrap()
}

fn warns(result: &Value, code: &str) -> bool {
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
fn the_patched_files_give_the_reported_figures_and_the_originals_stay() {
    let kueue = "pods: {count: 1, requests: {cpu: 1}}\ncontrollers:\n  kueue:";
    let config_map =
        r#"{"kind": "ConfigMap", "data": {"c": "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"}}"#;
    let windows = format!("\u{feff}{}", WRAPPER.replace('\n', "\r\n"));
    for (rest, file, params) in [
        ("manifest: job.yaml", WRAPPER, "timeInSeconds=30..3600 --param growthType=none,linear"),
        ("manifest: job.yaml", &windows, "timeInSeconds=30s..1h"),
        (&format!("{kueue} {{config: job.yaml}}"), config_map, "waitForPodsReady.timeout=1m..1h"),
        (&format!("{kueue} {{}}"), "", "waitForPodsReady.timeout=1m..1h"),
        (RETRY, "", "retry.timeout --param backoff.initial=1s..1m"),
    ] {
        let scenario = slow_starts(0.1, rest);
        let sandbox = sandbox(&scenario);
        let tuned = sandbox
            .write("job.yaml", file)
            .json(&format!("tune s.yaml --param {params} {GOAL} --budget 150 --out out"));
        assert_eq!([sandbox.read("s.yaml"), sandbox.read("job.yaml")], [&scenario, file]);
        let [Value::String(patched)] = &tuned["patched"].as_array().unwrap()[..] else {
            panic!("{}", tuned["warnings"])
        };
        let (name, text) = (patched.strip_prefix("patched/").unwrap(), sandbox.read(&format!("out/{patched}")));
        let kept = |mark: &str| sandbox.read(name).contains(mark) == text.contains(mark);
        assert!(["# be patient", "# Ours", "\u{feff}", "\r\n"].into_iter().all(kept), "{text}");
        let run = sandbox.write(name, text).json(&format!("run s.yaml --replications {}", tuned["replications"]));
        assert_eq!(run["variants"][0]["metrics"], tuned["best"]["metrics"], "{params}");
    }
}

#[test]
fn a_default_that_follows_a_tuned_key_is_reported_as_it_will_be() {
    let sandbox = sandbox(&slow_starts(0.1, "pods: {count: 1, requests: {cpu: 1}}\ncontrollers: {kueue: {}}"));
    let result =
        sandbox.json(&format!("tune s.yaml --param waitForPodsReady.timeout=5m --param recoveryTimeout {GOAL}"));
    assert_eq!(result["best"]["params"], json!({"waitForPodsReady.timeout": "5m", "recoveryTimeout": "5m"}));
    assert_eq!(result["baseline"]["params"]["recoveryTimeout"], "30m");
}

#[test]
fn a_file_that_two_workloads_share_is_not_patched_for_one() {
    let sandbox = sandbox(&slow_starts(
        0.1,
        "manifest: job.yaml\n  other: {manifest: job.yaml, arrivals: {perHour: 1}, runtime: 1m}",
    ));
    sandbox.write("job.yaml", WRAPPER);
    let tune = |key: &str| sandbox.json(&format!("tune s.yaml --param {key}=30..3600 {GOAL} --budget 60"));
    let one = tune("job.manifest.timeInSeconds");
    assert!(warns(&one, "not-patched") && one["patched"] == json!([]));
    assert_eq!(tune("*.timeInSeconds")["patched"], json!(["patched/job.yaml"]));
}

#[test]
fn no_result_is_written_over_its_own_input() {
    let scenario = slow_starts(0.1, RETRY);
    let sandbox = sandbox(&scenario);
    sandbox.write("scenario.yaml", &scenario).ok(&format!("tune s.yaml {GOAL} --budget 60 --out out"));
    let patched = sandbox.read("out/patched/s.yaml");
    for line in [
        format!("tune out/patched/s.yaml {GOAL} --out out --force"),
        format!("tune scenario.yaml {GOAL} --out . --force"),
        "plan scenario.yaml --require cost<=1 --out . --force".into(),
    ] {
        assert!(sandbox.refusal(&line).contains("another folder"), "{line}");
    }
    assert_eq!([sandbox.read("out/patched/s.yaml"), sandbox.read("scenario.yaml")], [patched, scenario]);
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
    let line = format!("tune s.yaml --param retry.timeout=30s..1h {GOAL} --require false_requeues_per_job<=0.02");
    let result = sandbox(&slow_starts(0.1, RETRY)).json(&line);
    let tail = result["sensitivity"].as_array().unwrap().iter().find(|guess| guess["input"] == "startup_tail").unwrap();
    assert_eq!(tail["stops"], json!([{"factor": 1.25, "reason": "it misses false_requeues_per_job<=0.02"}]));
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
fn no_tuning_wins_by_stranding_a_service() {
    let stuck =
        slow_starts(0.1, "pods: {requests: {cpu: 1}}\n    retry: {timeout: 1h}").replace("    runtime: 5m\n", "");
    let slow = sandbox(&stuck.replace("hang: 0.1", "hang: 0, per: job"));
    let tuned = slow.json(&format!("tune s.yaml --param retry.timeout=1m..2h {GOAL} --budget 200"));
    assert_eq!(mean(&tuned["best"], "never_ready_share"), 0.0);
}

#[test]
fn the_walk_through_shows_what_the_commands_print() {
    crate::manual::replay("tune");
}
