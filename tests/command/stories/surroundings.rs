//! What a cluster is like when jobs come to it: already in use, with cold nodes, with memory that can run out.

use super::*;

fn metrics(scenario: &str) -> Value {
    Sandbox::new().write("s.yaml", scenario).json("run s.yaml --replications 1")["variants"][0]["metrics"].clone()
}

#[test]
fn a_job_of_the_run_in_holds_its_node_at_time_zero_unless_there_is_a_warmup() {
    let workloads = "workloads: {early: {pods: {count: 2, requests: {cpu: 4}}, arrivals: {every: 1h}, runtime: 30m}, \
        long: {pods: {count: 2, requests: {nvidia.com/gpu: 1}}, arrivals: {every: 4h}, runtime: 6h}}";
    let cluster = format!("horizon: 2h, cluster: {{pools: {{{POOL}}}}}");
    // The job of -4h runs until 2h, beside the job of time 0.
    assert_eq!(metrics(&format!("{{{cluster}, {workloads}}}"))["gpu_allocation"]["mean"], 0.5);
    assert_eq!(metrics(&format!("{{{cluster}, warmup: 0s, {workloads}}}"))["gpu_allocation"]["mean"], 0.25);
    assert_eq!(on_two_nodes(workloads).times("early-1", "submitted"), [3600.0]);
}

#[test]
fn nodes_pull_again_when_the_image_changes() {
    for (changes, ready) in
        [("never", [100.0, 3600.0, 7200.0]), ("job", [100.0, 3700.0, 7300.0]), ("2h", [100.0, 3600.0, 7300.0])]
    {
        let trace = on_two_nodes(&format!(
            "workloads: {{w: {{pods: {{count: 2, requests: {{cpu: 4}}}}, arrivals: {{at: [0s, 1h, 2h]}}, runtime: 1m, \
             startup: {{imagePull: {{time: 100s, changes: {changes}}}}}}}}}"
        ));
        assert_eq!(["w-0", "w-1", "w-2"].map(|job| trace.times(job, "ready")[0]), ready, "{changes}");
    }
}

#[test]
fn a_requeued_job_finds_its_own_image_where_it_was_pulled() {
    let trace = on_two_nodes(
        "workloads: {w: {pods: {count: 2, requests: {cpu: 4}}, runtime: 1m, startup: {imagePull: {time: 100s, changes: job}}, \
         retry: {timeout: 60s, backoff: {initial: 5m}}}}",
    );
    assert_eq!(trace.times("w-0", "ready"), [360.0]);
}

#[test]
fn a_node_kills_pods_when_what_they_use_passes_its_memory() {
    for (used, kills) in [("1", 0.0), ("1.5", 1.0), ("2.5", 2.0)] {
        let workload = format!(
            "{{pods: {{requests: {{memory: 20Gi}}}}, arrivals: {{at: [0s], copies: 3}}, runtime: 1h, memoryUse: {used}, retry: {{maxAttempts: 1}}}}"
        );
        let got = metrics(&format!(
            "{{cluster: {{pools: {{a: {{count: 1, allocatable: {{memory: 64Gi}}}}}}}}, workloads: {{w: {workload}}}}}"
        ));
        assert_eq!(got["jobs_failed"]["mean"], kills, "{used}");
        assert!((3.0 * got["oom_kills_per_job"]["mean"].as_f64().unwrap() - kills).abs() < 1e-4);
    }
}

#[test]
fn nodes_outside_the_usable_share_are_paid_for_and_take_no_pods() {
    let got = metrics(
        "{horizon: 4h, cluster: {usable: 0.8, pools: {a: {count: 10, allocatable: {cpu: 1}, costPerHour: 1}}}, workloads: {w: \
         {pods: {requests: {cpu: 1}, tolerations: [{operator: Exists}]}, arrivals: {at: [0s], copies: 10}, runtime: 1h}}}",
    );
    assert_eq!(["wait_mean_s", "cost", "cpu_allocation"].map(|name| got[name]["mean"].clone()), [720.0, 40.0, 0.25]);
}

#[test]
fn a_loop_in_which_time_barely_moves_is_refused_early() {
    for timeout in ["1ns", "1s"] {
        let scenario = format!(
            "{{cluster: {{pools: {{{POOL}}}}}, workloads: {{w: {{pods: {{}}, startup: {{init: {{time: 1m}}}}, \
             retry: {{timeout: {timeout}, backoff: {{initial: 0s}}}}}}}}}}"
        );
        assert!(Sandbox::new().write("s.yaml", scenario).refusal("run s.yaml").contains("time barely advances"));
    }
}

#[test]
fn a_node_pulls_as_many_images_at_once_as_its_kubelet_may() {
    let workload = |name: &str, seconds: u32, uses: &str| {
        format!("{name}: {{pods: {{count: 2}}, runtime: 1m, startup: {{imagePull: {{time: {seconds}s, {uses}}}}}}}")
    };
    for (kubelet, uses, ready) in [
        ("", "", [600.0, 660.0, 666.0]),
        ("maxParallelImagePulls: 2", "", [600.0, 60.0, 66.0]),
        ("serializeImagePulls: false", "", [600.0, 60.0, 6.0]),
        ("serializeImagePulls: false", "uses: link", [666.0, 126.0, 18.0]),
    ] {
        let cluster = format!(
            "pools: {{a: {{count: 1, allocatable: {{cpu: 1}}}}}}, kubelet: {{{kubelet}}}, bottlenecks: {{link: {{capacity: 1}}}}"
        );
        let workloads =
            [("a", 600), ("b", 60), ("c", 6)].map(|(name, seconds)| workload(name, seconds, uses)).join(", ");
        let trace = trace(&cluster, &format!("workloads: {{{workloads}}}"));
        assert_eq!(["a-0", "b-0", "c-0"].map(|job| trace.times(job, "ready")[0].round()), ready, "{kubelet} {uses}");
    }
}

#[test]
fn no_pod_is_evicted_while_no_node_is_ready() {
    let lost = |more: &str| {
        let trace =
            trace(&format!("pools: {{{POOL}}}, {more}"), "workloads: {w: {pods: {count: 2, requests: {cpu: 4}}}}");
        trace.times("w-0", "pod_lost")
    };
    assert_eq!(lost("outages: [{at: 1h, for: 1h}]"), [0.0; 0]);
    assert_eq!(lost("outages: [{at: 1h, for: 1h}], controlPlaneNode: true").len(), 2);
    // The delay of five minutes starts anew when the first node is back.
    assert_eq!(lost("outages: [{at: 1h, for: 1h, count: 1}, {at: 1h, for: 3h, count: 1}]"), [7500.0]);
}
