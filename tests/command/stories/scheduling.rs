//! Preemption, throughput and packing.

use super::*;

#[test]
fn a_higher_priority_preempts_the_fewest_pods_and_waits_for_them_to_go() {
    let low = "low: {pods: {requests: {cpu: 2}}, arrivals: {at: [0s], copies: 4}, runtime: 1h, teardown: 30s}";
    let trace = on_two_nodes(&format!(
        "workloads: {{{low}, high: {{pods: {{requests: {{cpu: 1}}}}, priority: 5, arrivals: {{at: [1m]}}, runtime: 10s}}}}"
    ));
    assert_eq!(trace.times("high-0", "pod_scheduled"), [90.0]);
    assert_eq!(trace.0.iter().filter(|event| event["reason"] == "preempted").count(), 1);
}

#[test]
fn a_burst_queues_at_a_scheduler_with_a_throughput() {
    let trace = on_two_nodes(
        "scheduler: {kube: {podsPerSecond: 2}}, workloads: {w: {pods: {count: 3}, arrivals: {at: [10s]}}}",
    );
    assert_eq!(trace.times("w-0", "pod_scheduled"), [10.0, 10.5, 11.0]);
}

#[test]
fn shares_of_a_gpu_do_not_add_up_across_devices() {
    let cluster = "pools: {one: {count: 1, allocatable: {nvidia.com/gpu: 2}}}";
    let trace = trace(
        cluster,
        "workloads: {w: {pods: {requests: {nvidia.com/gpu: 0.6}}, arrivals: {at: [0s], copies: 3}, runtime: 50s}}",
    );
    assert_eq!(trace.times("w-2", "pod_scheduled"), [50.0]);
}

#[test]
fn a_burst_oversells_one_node_under_cubemaster_unless_it_reports_at_once() {
    let peak = |interval: &str, gap: &str| {
        let cube = format!(
            "{{ties: fixed, reportInterval: {interval}, createTime: 0s, config: {{scheduler: {{priority_select_num: 1, filter: {{enable_filters: [cpu]}}}}}}}}"
        );
        let workload = format!("{{pods: {{requests: {{cpu: 1}}}}, arrivals: {{every: {gap}}}}}");
        let scenario = format!(
            "{{horizon: 36ms, replications: 1, cluster: {{pools: {{{POOL}}}}}, scheduler: {{cubemaster: {cube}}}, workloads: {{w: {workload}}}}}"
        );
        Sandbox::new().write("s.yaml", scenario).json("run s.yaml")["variants"][0]["metrics"]["oversold_peak_share"]["mean"].as_f64().unwrap()
    };
    assert_eq!([peak("1h", "1ms"), peak("0s", "1ms")], [0.5, 0.0]);
}

#[test]
fn packing_counts_what_fits() {
    let pods: String = (0..10).map(|pod| format!("p{pod},1000,1024,1,400,\n")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\na,64000,262144,2,T4\nb,64000,262144,2,T4\n");
    let result = sandbox
        .write("pods.csv", format!("name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n{pods}"))
        .json("pack nodes.csv pods.csv");
    assert_eq!(result["variants"].as_array().unwrap().len(), 8);
    for variant in result["variants"].as_array().unwrap() {
        let mean = |metric: &str| variant["metrics"][metric]["mean"].as_f64().unwrap();
        assert!(
            (mean("gpu_allocation") - 0.8).abs() < 1e-9 && (mean("gpu_fragmentation") - 0.2).abs() < 1e-9,
            "{}",
            variant["name"]
        );
    }
}

const ONE_NODE: &str = "pools: {all: {count: 1, allocatable: {cpu: 4}}}";

/// A job of one pod with this priority, which comes at this second.
fn comer(priority: u32, at: u32, pods: &str) -> String {
    format!("{{priority: {priority}, arrivals: {{at: [{at}]}}, runtime: 1h, teardown: 30s, pods: {{{pods}}}}}")
}

#[test]
fn a_pod_preempts_one_that_repels_it_under_either_scheduler() {
    for scheduler in ["kube", "gpu"] {
        let workloads = format!("{{low: {}, high: {}}}", comer(0, 0, ONE_PER_NODE), comer(9, 100, ONE_PER_NODE));
        let trace = trace(ONE_NODE, &format!("scheduler: {{{scheduler}: {{}}}}, workloads: {workloads}"));
        assert_eq!(trace.times("high-0", "pod_scheduled"), [130.0], "{scheduler}");
    }
}

#[test]
fn a_nomination_does_not_hold_off_a_higher_priority() {
    let [low, middle, high] =
        [(0, 0), (5, 100), (9, 110)].map(|(priority, at)| comer(priority, at, "requests: {cpu: 4}"));
    let trace = trace(ONE_NODE, &format!("workloads: {{low: {low}, middle: {middle}, high: {high}}}"));
    assert_eq!(
        (trace.times("high-0", "pod_scheduled"), trace.times("middle-0", "pod_scheduled")),
        (vec![130.0], vec![3730.0])
    );
}

#[test]
fn best_fit_measures_nodes_of_any_size_alike() {
    let cluster = "pools: {large: {count: 1, allocatable: {cpu: 384}}, small: {count: 1, allocatable: {cpu: 96}}}";
    let filler = "{pods: {requests: {cpu: 260}}}";
    let trace = trace(
        cluster,
        &format!(
            "scheduler: {{gpu: {{policy: best-fit}}}}, workloads: {{filler: {filler}, w: {}}}",
            comer(0, 9, "requests: {cpu: 1}")
        ),
    );
    assert_eq!(trace.of("w-0", "pod_scheduled").next().unwrap()["node"], "small-0");
}

#[test]
fn every_packing_policy_obeys_the_pods_rules_and_gets_no_credit_for_overselling() {
    let sandbox = Sandbox::new();
    let node = "{kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 8, memory: 1Ti, pods: 110}}}";
    let pod = |ports| {
        format!(
            "{{kind: Pod, spec: {{containers: [{{name: a, ports: [{ports}], resources: {{requests: {{cpu: 1}}}}}}]}}}}"
        )
    };
    sandbox
        .write("nodes", node)
        .write("ported", pod("{hostPort: 80}"))
        .write("plain", pod(""))
        .write("cube", "scheduler: {}");
    for (line, share) in [("ported --policy least-allocated,fgd,best-fit", 0.125), ("plain --policy fgd,cube", 1.0)] {
        for policy in sandbox.json(&format!("pack nodes {line}"))["variants"].as_array().unwrap() {
            assert_eq!(policy["metrics"]["cpu_allocation"]["mean"], share, "{line}");
        }
    }
}

#[test]
fn a_nominee_is_seated_before_a_lower_pod_can_spoil_its_spread() {
    let spread = spread_over("kubernetes.io/hostname");
    let pod = "requests: {cpu: 2}, labels: {a: b}";
    let low = format!("low: {{pods: {{{pod}}}, arrivals: {{at: [0s, 1m]}}}}");
    let high = format!(
        "high: {{pods: {{{pod}, topologySpreadConstraints: [{spread}]}}, arrivals: {{at: [1m]}}, priority: 1}}"
    );
    let pools = "pools: {big: {count: 1, allocatable: {cpu: 8}}, small: {count: 1, allocatable: {cpu: 1}}}";
    assert_eq!(trace(pools, &format!("workloads: {{{low}, {high}}}")).times("high-0", "pod_scheduled"), [60.0]);
}

#[test]
fn a_pod_that_never_preempts_still_passes_a_lower_nominee() {
    let low = "low: {pods: {requests: {cpu: 4}}, teardown: 5m}";
    let middle = "middle: {pods: {requests: {cpu: 8}}, arrivals: {at: [1m]}, priority: 1, runtime: 1h}";
    let spec = "{priority: 2, preemptionPolicy: Never, containers: [{name: a, resources: {requests: {cpu: 4}}}]}";
    let high = format!("high: {{manifest: {{kind: Pod, spec: {spec}}}, arrivals: {{at: [2m, 30m]}}, runtime: 1m}}");
    let trace =
        trace("pools: {a: {count: 1, allocatable: {cpu: 8}}}", &format!("workloads: {{{low}, {middle}, {high}}}"));
    assert_eq!(trace.times("high-0", "pod_scheduled"), [120.0]);
    assert_eq!(trace.times("high-1", "pod_scheduled"), [360.0 + 3600.0]);
}
