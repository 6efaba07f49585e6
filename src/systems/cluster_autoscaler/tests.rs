//! Each time is worked out from upstream's rules. Pods that come at 0 s are first old enough at the scan of 10 s.

use crate::systems::cloud_story::{Cloud, check_a_random_cloud, deployment, pool};
use proptest::prelude::*;

fn cloud(pools: &[String], flags: &str, workloads: &[String]) -> Cloud {
    Cloud::new(&pools.join(", "), &format!("{{clusterAutoscaler: {{{flags}}}}}"), &workloads.join(", "))
}

#[test]
fn an_empty_node_goes_when_the_flags_say() {
    for (flags, nodes) in [
        ("", "130 +a-0, 1340 -a-0, 1345 -a-0"),
        ("scale-down-unneeded-time: 1m", "130 +a-0, 800 -a-0, 805 -a-0"),
        ("flags: {scale-down-unneeded-time: 1m, scale-down-delay-after-add: 20m}", "130 +a-0, 1210 -a-0, 1215 -a-0"),
        ("new-pod-scale-up-delay: 1m", "180 +a-0, 1390 -a-0, 1395 -a-0"),
        ("scan-interval: 1m", "180 +a-0, 1440 -a-0, 1445 -a-0"),
        ("scale-down-enabled: false", "130 +a-0"),
    ] {
        assert_eq!(
            cloud(&[pool("a", 8, 1.0)], flags, &[deployment("job", 1, 6, "", "runtime: 10m")]).nodes(),
            nodes,
            "{flags}"
        );
    }
}

#[test]
fn each_expander_has_its_own_choice() {
    let pools = [pool("snug", 3, 3.0), pool("cheap", 8, 0.1), pool("huge", 64, 9.0)];
    for (flags, nodes) in [
        ("", "130 +snug-0, 130 +snug-1, 130 +snug-2"),
        ("expander: least-nodes", "130 +huge-0"),
        ("expander: price", "130 +cheap-0, 130 +cheap-1"),
        ("expander: priority, priorities: {10: ['.*'], 20: ['^hu']}", "130 +huge-0"),
        ("expander: 'priority,least-waste'", "130 +snug-0, 130 +snug-1, 130 +snug-2"),
        ("max-nodes-total: 2", "130 +snug-0, 130 +snug-1"),
        ("max-nodes-per-scaleup: 2", "130 +snug-0, 130 +snug-1, 140 +snug-2"),
    ] {
        assert_eq!(cloud(&pools, flags, &[deployment("web", 3, 3, "", "")]).nodes(), nodes, "{flags}");
    }
}

#[test]
fn similar_groups_grow_alike_if_they_are_balanced() {
    let flags = "balance-similar-node-groups: true";
    let nodes = cloud(&[pool("a", 4, 1.0), pool("b", 4, 1.0)], flags, &[deployment("web", 4, 3, "", "")]).nodes();
    assert_eq!(nodes, "130 +a-0, 130 +a-1, 130 +b-0, 130 +b-1");
}

/// A job fills the fixed node for 1,000 s, so a small service gets a node of its own.
fn lodger(pod: &str, flags: &str) -> Cloud {
    let workloads =
        [deployment("job", 1, 8, "", "runtime: 1000s"), deployment("web", 1, 2, pod, "arrivals: {at: [5s]}")];
    cloud(&["own: {count: 1, allocatable: {cpu: 8}}".into(), pool("a", 8, 1.0)], flags, &workloads)
}

#[test]
fn a_little_used_node_is_drained_unless_a_pod_pins_it() {
    // It fails at 130 s and every 300 s after, so it is unneeded from 1,030 s.
    let (drained, kept, scratch) =
        ("130 +a-0, 1640 -a-0, 1645 -a-0", "130 +a-0", "volumes: [{name: tmp, emptyDir: {}}]");
    let budget = "{kind: PodDisruptionBudget, metadata: {name: b}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}";
    for (cloud, nodes) in [
        (lodger("", ""), drained),
        (lodger("", "scale-down-utilization-threshold: 0.25"), drained),
        (lodger("", "scale-down-utilization-threshold: 0.2"), kept),
        (lodger(scratch, ""), kept),
        (lodger(scratch, "skip-nodes-with-local-storage: false"), drained),
        (lodger("", "").set("cluster.objects", budget), kept),
        (lodger("", "").set("workloads.web.namespace", "kube-system"), "130 +a-0, 4340 -a-0, 4345 -a-0"),
    ] {
        assert_eq!(cloud.nodes(), nodes);
    }
}

#[test]
fn daemons_take_room_on_new_nodes_and_anti_affinity_is_kept() {
    let daemon = "{kind: DaemonSet, metadata: {name: d}, spec: {template: {spec: {containers: [{name: d, resources: {requests: {cpu: 1}}}]}}}}";
    let apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}";
    let web = |pod: &str| cloud(&[pool("a", 8, 1.0)], "", &[deployment("web", 2, 4, pod, "")]);
    let stories = [web(""), web("").set("cluster.objects", daemon), web(apart)].map(|cloud| cloud.nodes());
    assert_eq!(stories, ["130 +a-0", "130 +a-0, 130 +a-1", "130 +a-0, 130 +a-1"]);
}

#[test]
fn its_deployment_gives_flags_and_the_scenario_overrides_them() {
    let own = "deployment: {kind: Deployment, metadata: {name: cluster-autoscaler}, spec: {template: {spec: {containers: \
        [{image: 'k8s/cluster-autoscaler:v1', command: [./cluster-autoscaler, --v=4, --scale-down-unneeded-time, 1m]}]}}}}";
    let cloud = cloud(&[pool("a", 8, 1.0)], own, &[deployment("job", 1, 6, "", "runtime: 10m")]);
    assert_eq!(cloud.nodes(), "130 +a-0, 800 -a-0, 805 -a-0");
    assert_eq!(cloud.set("scale-down-unneeded-time", "2m").nodes(), "130 +a-0, 860 -a-0, 865 -a-0");
}

#[test]
fn scans_sleep_while_nothing_changes() {
    let stuck = lodger("", "").set("workloads.job.runtime", "null").set("horizon", "1000d");
    assert!(stuck.outcome().events < 50);
}

#[test]
fn traps_and_mistakes_are_named() {
    let job = |flags: &str| {
        cloud(&[pool("a", 8, 1.0), pool("b", 8, 2.0)], flags, &[deployment("job", 1, 2, "", "runtime: 1h")])
    };
    for (cloud, words) in [
        (job(""), "looks at neither prices nor GPUs"),
        (job(""), "that work is lost"),
        (job("expander: price"), "not on AWS"),
        (job("expander: priority"), "does nothing unless its ConfigMap"),
        (job("").set("workloads.job.priority", "-11"), "no node is bought for them"),
        (job("").set("a.autoscale.idle", "1m"), "has no effect under"),
        (job("").set("job.arrivals", "{every: 5m}").set("requests.cpu", "8"), "while scale-ups keep coming"),
        (job("").set("spec.replicas", "99"), "knows no gangs"),
        (lodger("volumes: [{name: tmp, emptyDir: {}}]", ""), "never drains a node"),
        (job("expander: least-wast"), "did you mean least-waste?"),
        (job("scan-intervall: 1s"), "did you mean scan-interval?"),
        (job("cores-total: '0:64'"), "is not simulated"),
    ] {
        assert!(cloud.remarks().contains(words), "{words}: {}", cloud.remarks());
    }
}

proptest! {
    #![proptest_config(crate::base::seeded(32))]

    #[test]
    fn every_job_ends_and_every_node_goes(seed: u64) {
        let expander = ["least-waste", "random", "most-pods", "price"][seed as usize % 4];
        check_a_random_cloud(serde_json::json!({"clusterAutoscaler": {"expander": expander}}), seed);
    }
}
