//! Lost nodes and autoscaling.

use super::*;

#[test]
fn a_lost_nodes_pod_is_replaced_after_the_eviction_delay_and_a_drained_ones_at_once() {
    let workloads = "workloads: {w: {pods: {count: 2, requests: {cpu: 2}}, runtime: 1h}}";
    let outage = |drain| {
        trace(&format!("pools: {{{POOL}}}, outages: [{{at: 100s, for: 2h, count: 1, drain: {drain}}}]"), workloads)
    };
    outage(false).once_within("w-0", "completed", 450.0 + 3600.0, 455.0 + 3600.0);
    outage(true).once_within("w-0", "completed", 3700.0, 3700.0);
}

#[test]
fn an_idle_node_is_removed_and_paid_for_only_while_it_is_there() {
    let pool = "{count: 0, allocatable: {cpu: 4}, costPerHour: 6, autoscale: {max: 9, provision: 10m, idle: 20m}}";
    let scenario = format!(
        "{{replications: 1, cluster: {{pools: {{all: {pool}}}}}, workloads: {{w: {{pods: {{count: 3, requests: {{cpu: 2}}}}, runtime: 30m}}}}}}"
    );
    assert_eq!(
        Sandbox::new().write("s.yaml", scenario).json("run s.yaml")["variants"][0]["metrics"]["cost"]["mean"],
        12.0
    );
}

#[test]
fn the_autoscaler_buys_only_what_a_gang_lacks() {
    let cliques = "[{name: a, spec: {replicas: 3, podSpec: {schedulerName: kai-scheduler, containers: [{name: a, resources: {requests: {cpu: 4}}}]}}}]";
    let cluster = "pools: {all: {count: 2, allocatable: {cpu: 4}, autoscale: {max: 9, provision: 1m}}}";
    let trace = trace(
        cluster,
        &format!("workloads: {{w: {{manifest: {{kind: PodCliqueSet, spec: {{template: {{cliques: {cliques}}}}}}}}}}}"),
    );
    assert_eq!((trace.times("", "node_up"), trace.times("w-0", "ready")), (vec![60.0], vec![60.0]));
}

fn growing(count: u32, more: &str) -> String {
    format!("pools: {{all: {{count: {count}, allocatable: {{cpu: 4}}, autoscale: {{max: 8, provision: 5m}}, {more}}}}}")
}

#[test]
fn the_autoscaler_buys_no_node_that_is_down() {
    let late = "workloads: {w: {pods: {requests: {cpu: 1}}, arrivals: {at: [2h]}, runtime: 1s}}";
    for cluster in
        [growing(0, "") + ", outages: [{at: 1h, for: 9h, count: 3}]", growing(0, "failures: {every: 1h, repair: 1d}")]
    {
        trace(&cluster, late).once_within("w-0", "ready", 7500.0, 7510.0);
    }
}

#[test]
fn pods_that_cannot_share_a_node_get_their_nodes_together() {
    let trace = trace(&growing(0, ""), &format!("workloads: {{w: {{pods: {{count: 4, {ONE_PER_NODE}}}}}}}"));
    assert_eq!(trace.times("", "node_up"), [300.0; 4]);
}

#[test]
fn a_node_that_was_empty_all_along_goes_once_the_pool_has_grown() {
    let cluster = growing(1, "") + ", outages: [{at: 0s, for: 1h, count: 1, drain: true}]";
    let trace = trace(&cluster, "workloads: {w: {pods: {requests: {cpu: 1}}}}");
    assert_eq!(trace.times("", "node_down"), [0.0, 900.0]);
}

#[test]
fn pods_spread_over_the_zones_that_the_autoscaler_adds() {
    let spread = spread_over("topology.kubernetes.io/zone");
    let pods = format!("{{count: 4, requests: {{cpu: 2}}, labels: {{a: b}}, topologySpreadConstraints: [{spread}]}}");
    assert_eq!(
        trace(&growing(0, "zones: [a, b]"), &format!("workloads: {{w: {{pods: {pods}}}}}")).times("w-0", "ready"),
        [300.0]
    );
}

#[test]
fn a_retry_on_a_node_that_is_not_yet_missed_waits_until_it_is() {
    let cluster = "pools: {all: {count: 1, allocatable: {cpu: 4}}}, outages: [{at: 100s, for: 10m}]";
    let trace = trace(cluster, "workloads: {w: {pods: {}, runtime: 1h, retry: {maxAttempts: 3}}}");
    assert!(matches!(trace.times("w-0", "requeued")[..], [100.0, 150.0..155.0]));
    assert_eq!(trace.times("w-0", "completed"), [4300.0]);
}

#[test]
fn a_pool_for_each_zone_grows_by_what_the_spread_needs() {
    let pool = |zone| {
        format!("{zone}: {{count: 1, zones: [{zone}], allocatable: {{cpu: 4}}, autoscale: {{max: 30, provision: 5m}}}}")
    };
    let spread = spread_over("topology.kubernetes.io/zone");
    let pods = format!("{{count: 12, requests: {{cpu: 4}}, labels: {{a: b}}, topologySpreadConstraints: [{spread}]}}");
    let pools = format!("pools: {{{}}}", ["a", "b", "c"].map(pool).join(", "));
    let trace = trace(&pools, &format!("workloads: {{w: {{pods: {pods}}}}}"));
    assert_eq!((trace.times("", "node_up"), trace.times("w-0", "ready")), (vec![300.0; 9], vec![300.0]));
}

#[test]
fn a_failed_node_that_is_removed_frees_its_place() {
    let pool = "{count: 0, allocatable: {cpu: 4}, autoscale: {max: 1, provision: 0s, idle: 3h}, failures: {every: 1h, repair: 9d}}";
    let trace =
        trace(&format!("pools: {{all: {pool}}}"), "workloads: {w: {pods: {}, arrivals: {at: [0s, 4h]}, runtime: 1ms}}");
    let reasons: Vec<_> = trace.of("", "node_down").map(|event| event["reason"].as_str().unwrap()).collect();
    assert_eq!(reasons[..2], ["failed", "removed by the autoscaler"]);
    trace.once_within("w-1", "ready", 14_400.0, 14_410.0);
}

#[test]
fn running_pods_of_removed_nodes_are_packed_tightly_if_need_be() {
    let node = |name| format!("{{kind: Node, metadata: {{name: {name}}}, status: {{allocatable: {{cpu: 8}}}}}}");
    let pod = |(node, cpu)| {
        format!("{{kind: Pod, spec: {{nodeName: {node}, containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}}}")
    };
    let pods = [("c", 4), ("c", 4), ("d", 3), ("d", 3), ("d", 2)].map(pod).join(", ");
    let scenario = format!(
        "{{cluster: {{nodes: [{}], running: [{pods}]}}, workloads: {{w: {{pods: {{}}}}}}}}",
        ["a", "b", "c", "d"].map(node).join(", ")
    );
    let result = Sandbox::new().write("s.yaml", scenario).json("run s.yaml --set pools.*.count=2");
    assert_eq!(result["variants"][0]["metrics"]["cpu_allocation"]["mean"], 1.0);
}
