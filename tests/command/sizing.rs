//! The usable share, the test of the size, and the state and the weeks that a replay takes from a history.

use crate::common::Sandbox;
use serde_json::Value;

fn cluster(nodes: u32) -> String {
    format!("kind: Scenario\ncluster:\n  pools: {{a: {{count: {nodes}, allocatable: {{cpu: 1}}}}}}\n")
}

fn mean(result: &Value, metric: &str) -> f64 {
    result["variants"][0]["metrics"][metric]["mean"].as_f64().unwrap()
}

fn date(hours: f64) -> String {
    let instant = jiff::Timestamp::from_second(1_772_409_600 + (3600.0 * hours) as i64).unwrap();
    instant.strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

/// An export of jobs that did not wait, each with its id, its submission and its length in hours, and its resources.
fn sacct(jobs: impl IntoIterator<Item = (usize, f64, f64, &'static str)>) -> String {
    let row = |(id, at, hours, tres)| format!("{id}|COMPLETED|{0}|{0}|{1}|{tres}\n", date(at), date(at + hours));
    "JobID|State|Submit|Start|End|AllocTRES\n".to_string() + &jobs.into_iter().map(row).collect::<String>()
}

#[test]
fn the_share_that_took_jobs_is_found_and_its_error_is_carried() {
    let sandbox = Sandbox::new();
    let workload = "{pods: {requests: {cpu: 1}}, arrivals: {perHour: 3.5}, runtime: {exponential: {mean: 4h}}}";
    let known = format!("{}horizon: 45d\nwarmup: 0s\nreplications: 1\nworkloads: {{w: {workload}}}", cluster(16));
    sandbox.write("known.yaml", known).write("stated.yaml", cluster(20)).ok("run known.yaml --jobs --out past");
    let fitted = sandbox.ok("calibrate past/jobs.csv stated.yaml --replications 4 --out check");
    let sizing = serde_json::from_str::<Value>(&sandbox.read("check/result.json")).unwrap()["sizing"].clone();
    assert_eq!(
        [&sizing["usable"], &sizing["nodes"], &sizing["nodes_needed"]].map(|n| n.as_f64().unwrap().round()),
        [1.0, 20.0, 20.0]
    );
    assert!(["usable: 0.8\n", "sizeError:", "resample: true"].iter().all(|line| fitted.contains(line)), "{fitted}");
    let result = sandbox.write("fitted.yaml", fitted).json("run fitted.yaml --replications 4");
    assert!((mean(&result, "cpu_allocation") - 0.7).abs() < 0.04);
}

#[test]
fn a_schedulers_delay_is_not_taken_for_a_queue() {
    let rows: String = (0..300).map(|job| format!("{},{},3600,1\n", 1800 * job, job * 37 % 120)).collect();
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", format!("submitted,wait,runtime,cpu\n{rows}")).write("stated.yaml", cluster(20));
    let fitted = sandbox.ok("calibrate jobs.csv stated.yaml --replications 2");
    assert!(!fitted.contains("usable:") && fitted.contains("\"The size is untested"), "{fitted}");
}

#[test]
fn overlapping_exports_are_one_history_that_starts_from_its_recorded_state() {
    let jobs = |hours: std::ops::Range<usize>| hours.map(|hour| (hour + 1, hour as f64, 0.5, "cpu=1,node=1"));
    let old = (999, -500.0, 524.0, "cpu=1,node=1");
    let sandbox = Sandbox::new();
    sandbox.write("a.psv", sacct([old].into_iter().chain(jobs(0..60)))).write("b.psv", sacct(jobs(40..96)));
    sandbox.write("nodes.yaml", "{kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 2}}}");
    let result = sandbox.write("s.yaml", sandbox.ok("init b.psv a.psv nodes.yaml")).json("run s.yaml");
    assert_eq!([mean(&result, "jobs_submitted"), mean(&result, "wait_mean_s")], [96.0, 0.0]);
    assert!((mean(&result, "cpu_allocation") - (48.0 + 24.0) / 192.0).abs() < 1e-6);
}

#[test]
fn weeks_are_drawn_whole_and_alike_for_all_workloads() {
    // Week w has w + 1 small jobs a day, and as many large ones.
    let hours = (0..35).flat_map(|day| (0..=day / 7).map(move |job| f64::from(24 * day + 23 - job)));
    let rows = [0.0].into_iter().chain(hours).map(|hour| format!("{0},60,1\n{0},60,2\n", 3600.0 * hour));
    let part = |cpu: u32| format!("{{arrivals: {{history: h.csv, resample: true, only: {{cpu: {cpu}}}}}}}");
    let sandbox = Sandbox::new();
    sandbox.write("h.csv", format!("submitted,runtime,cpu\n{}", rows.collect::<String>()));
    sandbox
        .write("s.yaml", format!("{}horizon: 7d\nworkloads: {{small: {}, large: {}}}", cluster(4), part(1), part(2)));
    let counts = [1, 2, 3, 4, 5, 6].map(|seed| {
        let result = sandbox.json(&format!("run s.yaml --replications 1 --seed {seed}"));
        let [small, large] =
            ["small", "large"].map(|name| result["variants"][0]["workloads"][name]["jobs_submitted"]["mean"].as_f64());
        assert!(small == large && [8.0, 14.0, 21.0, 28.0, 35.0].contains(&small.unwrap()), "{small:?} {large:?}");
        small
    });
    assert!(counts.iter().any(|count| *count != counts[0]));
}

#[test]
fn slurm_jobs_start_whole_and_packed_and_keep_their_gpus() {
    let small = (0..4).map(|job| (job + 1, 0.0, 3.0, "cpu=1,gres/gpu=1,node=1"));
    let sandbox = Sandbox::new();
    sandbox
        .write("h.psv", sacct(small.chain([(5, 0.5, 1.0, "cpu=2,gres/gpu=15,node=2"), (6, 4.0, 0.0, "cpu=1,node=1")])));
    let node = |name| {
        format!(
            "---\n{{kind: Node, metadata: {{name: {name}}}, status: {{allocatable: {{cpu: 8, amd.com/gpu: 8}}}}}}\n"
        )
    };
    sandbox.write("nodes.yaml", ["n1", "n2", "n3"].map(node).concat().replace("amd.com", "nvidia.com"));
    let scenario = sandbox.ok("init h.psv nodes.yaml");
    assert!(!scenario.contains("kueue"), "{scenario}");
    let result = sandbox.write("s.yaml", scenario).json("run s.yaml");
    assert_eq!([mean(&result, "wait_mean_s"), mean(&result, "useful_gpu_hours")], [0.0, 27.0]);

    sandbox.write("nodes.yaml", ["n1", "n2", "n3"].map(node).concat());
    assert_eq!(mean(&sandbox.json("run s.yaml"), "jobs_completed"), 6.0);
}

#[test]
fn a_job_wider_than_the_usable_share_is_cut_to_it_and_one_wider_than_the_cluster_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("h.csv", "submitted,runtime,cpu\n0,60,10\n");
    sandbox
        .write("s.yaml", cluster(10) + "  usable: 0.8\nreplications: 1\nworkloads: {w: {arrivals: {history: h.csv}}}");
    assert_eq!(mean(&sandbox.json("run s.yaml"), "pods_scheduled"), 8.0);
    assert_eq!(mean(&sandbox.json("run s.yaml --set a.count=9"), "jobs_completed"), 0.0);
}
