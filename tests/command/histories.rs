//! Replay and calibration, through the command.

use crate::common::Sandbox;
use serde_json::Value;

const CLUSTER: &str =
    "kind: Scenario\ncluster: {pools: {a: {count: 2, allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 8}}}}\n";

fn mean(result: &Value, metric: &str) -> f64 {
    result["variants"][0]["metrics"][metric]["mean"].as_f64().unwrap()
}

#[track_caller]
fn assert_near(got: f64, want: f64, within: f64) {
    assert!((got - want).abs() <= within * want, "{got} is not within {within} of {want}");
}

fn replaying(history: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let scenario =
        format!("{CLUSTER}horizon: 10h\nreplications: 1\nworkloads:\n  past:\n    arrivals: {{history: past}}\n{rest}");
    sandbox.write("in/past", history).write("in/s.yaml", scenario);
    sandbox
}

#[test]
fn a_replay_holds_what_the_history_held() {
    let sandbox = replaying(include_str!("../fixtures/sacct.psv"), "");
    let result = sandbox.json("run in/s.yaml");
    // Of 8 jobs, 3 ran, one of them twice: 24 CPU hours and 6 GPU hours.
    assert_eq!(mean(&result, "jobs_completed"), 3.0);
    assert_near(mean(&result, "cpu_allocation"), 24.0 / 640.0, 1e-6);
    assert_near(mean(&result, "gpu_allocation"), 6.0 / 160.0, 1e-6);
    assert!(result["warnings"].to_string().contains("5 of its 8 jobs never ran"));
    assert_near(mean(&sandbox.json("run in/s.yaml --set scale=2"), "cpu_allocation"), 48.0 / 640.0, 1e-6);
}

#[test]
fn what_the_scenario_simulates_is_not_replayed_as_well() {
    let rare_crashes = replaying(include_str!("../fixtures/sacct.psv"), "    crashes: {every: 1000d}");
    assert_near(mean(&rare_crashes.json("run in/s.yaml"), "cpu_allocation"), 22.0 / 640.0, 1e-6);
    let table = "submitted,started,ready,ended,cpu\n0,0,100,700,1\n";
    assert_eq!(mean(&replaying(table, "").json("run in/s.yaml"), "turnaround_mean_s"), 700.0);
    let own_start = replaying(table, "    startup: {init: {time: 30s}}");
    assert_eq!(mean(&own_start.json("run in/s.yaml"), "turnaround_mean_s"), 630.0);
}

#[test]
fn a_job_larger_than_a_node_is_split() {
    let sandbox = replaying("when;took;cores\n0;1,5;48\n", "");
    let columns = "--set columns.submitted=when --set columns.runtime=took";
    let result = sandbox.json(&format!("run in/s.yaml {columns}"));
    assert_eq!((mean(&result, "pods_scheduled"), mean(&result, "turnaround_mean_s")), (2.0, 1.5));
}

#[test]
fn resampled_days_make_replications_differ() {
    let rows = (0..4).flat_map(|day| (0..=10 * day).map(move |job| format!("{},60,1\n", day * 86_400 + job * 2700)));
    let sandbox = replaying(&format!("submitted,runtime,cpu\n{}", rows.collect::<String>()), "");
    let spread = |flags: &str| {
        let result = sandbox.json(&format!("run in/s.yaml --set horizon=4d --replications 200 {flags}"));
        assert_near(mean(&result, "jobs_submitted"), 64.0, 0.08);
        mean(&result, "jobs_submitted")
            - result["variants"][0]["metrics"]["jobs_submitted"]["ci95"][0].as_f64().unwrap()
    };
    assert!(spread("") == 0.0 && spread("--set resample=true") > 1.0);
}

/// The scenario that `calibrate` fits to the history of `workload`, and its verdict.
fn calibrated(sandbox: &Sandbox, workload: &str) -> (String, Value) {
    sandbox.write("known.yaml", format!("{CLUSTER}horizon: 21d\nreplications: 1\nworkloads:\n  w: {workload}"));
    sandbox.ok("run known.yaml --jobs --out past");
    let fitted = sandbox.ok("calibrate past/jobs.csv known.yaml --out check");
    sandbox.write("fitted.yaml", &fitted);
    (fitted, serde_json::from_str(&sandbox.read("check/result.json")).unwrap())
}

#[test]
fn start_up_times_that_a_timeout_hides_are_recovered() {
    // The timeout is the log-normal's 90th percentile.
    for (per, retry) in [("attempt", "{timeout: 420s}"), ("job", "{timeout: 420s, maxAttempts: 3}")] {
        let sandbox = Sandbox::new();
        let startup = format!("{{boot: {{time: {{lognormal: {{p50: 2m, p95: 10m}}}}, per: {per}}}}}");
        let workload = format!(
            "{{pods: {{requests: {{cpu: 1}}}}, arrivals: {{perHour: 10}}, runtime: 20m, \
             startup: {startup}, retry: {retry}}}"
        );
        let (fitted, _) = calibrated(&sandbox, &workload);
        assert!(
            fitted.contains(&format!("per: {per}")) && fitted.contains("timeout: 7m") && !fitted.contains("hang"),
            "{fitted}"
        );
        let patient = sandbox.json("run fitted.yaml --set retry.timeout=1d --replications 4");
        assert_near(mean(&patient, "time_to_ready_p50_s"), 120.0, 0.1);
        assert_near(mean(&patient, "time_to_ready_p95_s"), 600.0, 0.1);
        assert!(patient["warnings"].to_string().contains("extrapolated"));
    }
}

#[test]
fn a_busy_cluster_is_predicted_and_a_smaller_one_is_not() {
    let sandbox = Sandbox::new();
    let daily = format!("[{}{}]", "1,".repeat(12), "3,".repeat(12));
    let arrivals = format!("{{perHour: 60, daily: {daily}, burst: 2}}");
    let pods = "{requests: {cpu: 2, nvidia.com/gpu: 1}}";
    let (fitted, test) = calibrated(
        &sandbox,
        &format!("{{pods: {pods}, arrivals: {arrivals}, runtime: {{exponential: {{mean: 9m}}}}}}"),
    );
    assert_eq!(test["verdict"], "predicts", "{fitted}");
    assert!(fitted.contains("daily:") && fitted.contains("burst:") && !fitted.contains("weekly:"), "{fitted}");
    assert!(sandbox.read("check/charts/waits.svg").contains("observed"));
    let [known, fit] = ["known", "fitted"].map(|name| sandbox.json(&format!("run {name}.yaml --replications 4")));
    assert_near(mean(&fit, "gpu_allocation"), mean(&known, "gpu_allocation"), 0.04);
    assert_near(mean(&fit, "wait_mean_s"), mean(&known, "wait_mean_s"), 0.3);

    sandbox.write("small.yaml", CLUSTER.replace("gpu: 8", "gpu: 6"));
    let doubted = sandbox.ok("calibrate past/jobs.csv small.yaml --replications 4");
    assert!(doubted.contains("does not predict") && doubted.contains("too high"), "{doubted}");
}

#[test]
fn every_format_gives_a_scenario_that_runs() {
    for fixture in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap() {
        let (sandbox, path) = (Sandbox::new(), fixture.unwrap().path());
        if path.is_dir() {
            continue;
        }
        sandbox.write("past", std::fs::read(&path).unwrap());
        for command in ["calibrate", "init"] {
            sandbox.write("s.yaml", sandbox.ok(&format!("{command} past")));
            let result = sandbox.json("run s.yaml --replications 8");
            assert!(mean(&result, "pods_scheduled") > 0.0, "{command} {path:?}");
            assert!(!result["warnings"].to_string().contains("unschedulable"), "{command} {path:?}");
        }
    }
}

#[test]
fn other_columns_and_shared_ids_change_no_figure() {
    let hours = |header: &str, row: fn(u32) -> String| {
        let text = (1..=4).map(row).fold(header.to_string(), |text, row| text + "\n" + &row);
        Sandbox::new().write("h.csv", text).json("explain h.csv")["histories"][0]["cpu_hours"].as_f64().unwrap()
    };
    let want = (100.25 + 200.25 + 300.25 + 400.25) / 3600.0;
    assert_near(
        hours("host,ids,submitted,runtime,cpu", |n| format!("192.168.100.101,\"0,1\",{n},{n}00.250,1")),
        want,
        1e-6,
    );
    assert_near(hours("id,submitted,runtime,cpu", |n| format!("7,0,{n}00.25,1")), want, 1e-6);
}

#[test]
fn starts_that_were_killed_for_good_are_censored_too() {
    let row = |n: u32| {
        let (at, start) = (n * 600, 60.0 * 1.03_f64.powi((n * 37 % 100) as i32));
        let (from, end) = (f64::from(at), f64::from(at) + start.min(850.0));
        if start > 850.0 {
            format!("{at},{at},,{end},timeout,1\n")
        } else {
            format!("{at},{at},{},{},completed,1\n", from + start, end + 60.0)
        }
    };
    let history = "submitted,started,ready,ended,state,cpu\n".to_string() + &(0..500).map(row).collect::<String>();
    let fitted = Sandbox::new().write("h.csv", history).ok("calibrate h.csv");
    assert!(fitted.contains("500 starts, 50 of them censored") && fitted.contains("maxAttempts: 1"), "{fitted}");
}

#[test]
fn a_history_is_not_removed_with_the_result_that_holds_it() {
    let sandbox = Sandbox::new();
    sandbox.write("queue.yaml", crate::common::QUEUE).ok("run queue.yaml --jobs --out first");
    sandbox.write("replay.yaml", sandbox.ok("init first/jobs.csv"));
    for line in ["run replay.yaml", "calibrate first/jobs.csv"] {
        assert!(sandbox.refusal(&format!("{line} --out first --force")).contains("jobs.csv"));
    }
    sandbox.ok("calibrate first/jobs.csv queue.yaml --out fitted");
    sandbox.ok("run fitted/scenario.yaml --replications 1");
}

#[test]
fn gpu_jobs_of_a_history_run_on_tainted_nodes_and_one_run_proves_no_miss() {
    let node = "{kind: Node, metadata: {name: n}, spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}, \
                status: {allocatable: {cpu: 8, nvidia.com/gpu: 2}}}";
    let rows: String = (0..300).map(|job| format!("{},0,600,1\n", 600 * job)).collect();
    let sandbox = Sandbox::new();
    sandbox.write("nodes.yaml", node).write("jobs.csv", format!("submitted,wait,runtime,gpus\n{rows}"));
    for command in ["init", "calibrate"] {
        let scenario = sandbox.ok(&format!("{command} jobs.csv nodes.yaml"));
        assert_near(mean(&sandbox.write("s.yaml", scenario).json("run s.yaml"), "gpu_allocation"), 0.5, 0.1);
    }
    // Jobs that come at even gaps never wait, and those of the fit do.
    assert!(sandbox.ok("calibrate jobs.csv nodes.yaml").contains("does not predict"));
    assert!(sandbox.ok("calibrate jobs.csv nodes.yaml --replications 1").contains("too few to tell"));
}
