//! Each time is worked out from upstream's rules. A batch of pods that come at 0 s closes at 1 s, and the disruption
//! loop runs at whole tens of seconds until it first finds something.

use crate::stats::Metric;
use crate::systems::cloud_story::{Cloud, check_a_random_cloud, deployment, pool};
use proptest::prelude::*;
use serde_json::json;

const PROTECTED: &str = "workloads.web.annotations.karpenter.sh/do-not-disrupt";

/// With a small and a large type, and one NodePool with this `spec`.
fn cloud(spec: &str, workloads: &[String]) -> Cloud {
    let node_pool = format!("{{kind: NodePool, metadata: {{name: main}}, spec: {{{spec}}}}}");
    let pools = [pool("small", 4, 1.0), pool("large", 16, 5.0)].join(", ");
    Cloud::new(&pools, &format!("{{karpenter: {{nodePools: {node_pool}}}}}"), &workloads.join(", "))
}

#[test]
fn a_batch_gets_the_cheapest_type_that_holds_it_all() {
    let only = |rule: &str| format!("template: {{spec: {{requirements: [{{key: size, {rule}}}]}}}}");
    for (spec, pods, nodes) in [
        (String::new(), 2, "121 +small-0"),
        (String::new(), 3, "121 +large-0"),
        (String::new(), 9, "121 +small-0, 121 +large-0"),
        ("limits: {cpu: 8}".into(), 9, "121 +small-0, 121 +small-1"),
        (only("operator: NotIn, values: ['4']"), 1, "121 +large-0"),
        (only("operator: Gte, values: ['16']"), 1, "121 +large-0"),
        (only("operator: Gt, values: ['16']"), 1, ""),
    ] {
        let cloud = cloud(&spec, &[deployment("web", pods, 2, "", "")])
            .set("small.labels", "{size: '4'}")
            .set("large.labels", "{size: '16'}");
        assert_eq!(cloud.nodes(), nodes, "{spec}");
    }
}

#[test]
fn nodes_get_the_node_pools_labels_and_taints() {
    let spec = "template: {metadata: {labels: {team: a}}, spec: {taints: [{key: own, effect: NoSchedule}]}}";
    let nodes = |pod: &str| cloud(spec, &[deployment("web", 1, 2, pod, "")]).nodes();
    let wanted = "nodeSelector: {team: a, karpenter.sh/nodepool: main}, tolerations: [{key: own, operator: Exists}]";
    assert_eq!([nodes(wanted), nodes("")], ["121 +small-0", ""]);
}

#[test]
fn pods_are_spread_over_zones_that_have_no_node_yet() {
    let spec = "template: {spec: {requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b]}]}}";
    let spread = "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, \
        whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";
    let values = cloud(spec, &[deployment("web", 2, 1, spread, "")]).outcome().cluster;
    assert_eq!([values[Metric::NodesMean].round(), values[Metric::PodsScheduled]], [2.0, 2.0]);
}

#[test]
fn an_empty_node_goes_when_its_node_pool_says() {
    for (disruption, nodes) in [
        ("consolidateAfter: 0s", "121 +small-0, 745 -small-0, 750 -small-0"),
        ("consolidateAfter: 5m", "121 +small-0, 1045 -small-0, 1050 -small-0"),
        ("consolidateAfter: Never", "121 +small-0"),
        ("consolidateAfter: 0s, budgets: [{nodes: '0'}]", "121 +small-0"),
        (
            "consolidateAfter: 0s, budgets: [{nodes: '0', reasons: [Underutilized]}]",
            "121 +small-0, 745 -small-0, 750 -small-0",
        ),
        (
            "consolidateAfter: 0s, budgets: [{nodes: '0', schedule: '0 23 * * sun', duration: 2h}]",
            "121 +small-0, 3615 -small-0, 3620 -small-0",
        ),
    ] {
        let cloud = cloud(&format!("disruption: {{{disruption}}}"), &[deployment("job", 1, 3, "", "runtime: 10m")]);
        assert_eq!(cloud.nodes(), nodes, "{disruption}");
    }
}

#[test]
fn a_node_is_replaced_by_a_cheaper_one_unless_something_keeps_it() {
    let pair =
        |spec: &str| cloud(spec, &[deployment("job", 1, 12, "", "runtime: 10m"), deployment("web", 1, 2, "", "")]);
    let budget = "{kind: PodDisruptionBudget, metadata: {name: b}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}";
    let (kept, life) = ("121 +large-0", "{every: 30d}");
    for (cloud, nodes) in [
        (pair(""), "121 +large-0, 745 -large-0, 865 +small-0, 870 -large-0"),
        (pair("disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 0s}"), kept),
        (pair("").set(PROTECTED, "'true'"), kept),
        (pair("").set(PROTECTED, "1h"), "121 +large-0, 3745 -large-0, 3865 +small-0, 3870 -large-0"),
        (pair("").set("cluster.objects", budget), kept),
        (pair("").set("small.spot", life).set("large.spot", life), kept),
        (pair("").set("small.costPerHour", "5").set("large.costPerHour", "5"), kept),
        (pair("disruption: {consolidationPolicy: Balanced, consolidateAfter: 0s}").set("small.costPerHour", "3"), kept),
    ] {
        assert_eq!(cloud.nodes(), nodes);
    }
}

#[test]
fn nodes_are_merged_if_the_budget_lets_two_go() {
    let apart = [deployment("one", 1, 3, "", ""), deployment("two", 1, 3, "", "arrivals: {at: [5m]}")];
    let nodes = |budget: &str| {
        cloud(&format!("disruption: {{consolidateAfter: 1m, budgets: [{{nodes: {budget}}}]}}"), &apart)
            .set("large.costPerHour", "1.5")
            .nodes()
    };
    assert_eq!(nodes("10%"), "121 +small-0, 421 +small-1");
    assert_eq!(
        nodes("100%"),
        "121 +small-0, 421 +small-1, 505 -small-0, 505 -small-1, 625 +large-0, 630 -small-0, 630 -small-1"
    );
}

#[test]
fn expiry_waits_for_a_protected_pod_until_the_grace_period_ends() {
    let web = |more: &str| {
        cloud(&format!("template: {{spec: {{expireAfter: 3h, {more}}}}}"), &[deployment("web", 1, 3, "", "")])
    };
    assert_eq!(web("").nodes(), "121 +small-0, 10801 -small-0, 10806 -small-0, 10922 +small-1");
    assert_eq!(web("").set(PROTECTED, "'true'").nodes(), "121 +small-0, 10801 -small-0");
    let forced = web("terminationGracePeriod: 10m").set(PROTECTED, "'true'");
    assert_eq!(forced.nodes(), "121 +small-0, 10801 -small-0, 11401 -small-0, 11522 +small-0");
}

#[test]
fn a_table_gives_as_many_nodes_of_a_type_as_are_needed() {
    let types = "{provision: 1m, zones: [a, b], table: [{name: m5.large, capacity: {cpu: 2}, costPerHour: 1}, {name: c5.large, capacity: {cpu: 2}, costPerHour: 2}]}";
    let spec =
        "template: {spec: {requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c]}]}}";
    let cloud = cloud(spec, &[deployment("web", 150, 2, "", "")])
        .set("cluster.pools", "{}")
        .set("cluster.instanceTypes", types);
    let values = cloud.set("controllers", "{kueue: {}}").outcome().cluster;
    assert_eq!([values[Metric::NeverReadyShare], (values[Metric::Cost] / 4.0).round()], [0.0, 300.0]);
}

#[test]
fn the_loops_sleep_while_nothing_changes() {
    let stuck = cloud("limits: {cpu: 4}, template: {spec: {expireAfter: Never}}", &[deployment("web", 3, 3, "", "")]);
    assert!(stuck.set("horizon", "1000d").outcome().events < 50);
}

#[test]
fn traps_and_mistakes_are_named() {
    let job = |spec: &str| cloud(spec, &[deployment("job", 4, 2, "", "runtime: 2h")]);
    let spot = "template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}";
    for (cloud, words) in [
        (job(""), "`job` would lose all their work"),
        (job(""), "no nodes are merged"),
        (job("disruption: {consolidateAfter: 0s, budgets: [{nodes: '0'}]}"), "not even an empty node"),
        (job("template: {spec: {expireAfter: 1h}}"), "start over again and again"),
        (job(spot), "match no pool"),
        (job(spot), "matches no NodePool"),
        (job("limits: {cpu: 2}"), "below one node"),
        (job("limits: {cpu: 4}"), "knows no gangs"),
        (job("").set("small.costPerHour", "null"), "count as free"),
        (job("").set("small.count", "1"), "is no minimum"),
        (job("disruption: {consolidationPolicy: WhenEmpty}"), "the API server refuses"),
        (job("replicas: 3"), "is not simulated"),
        (
            job("disruption: {consolidateAfter: 0s, budgets: [{nodes: '1', schedule: often, duration: 1h}]}"),
            "is no cron schedule",
        ),
    ] {
        assert!(cloud.remarks().contains(words), "{words}: {}", cloud.remarks());
    }
}

proptest! {
    #![proptest_config(crate::base::seeded(32))]

    #[test]
    fn every_job_ends_and_every_node_goes(seed: u64) {
        let (after, budget, life) = [("0s", "10%", "720h"), ("2m", "100%", "720h"), ("30s", "2", "1h")][seed as usize % 3];
        let spec = json!({"template": {"spec": {"expireAfter": life}}, "disruption": {"consolidateAfter": after, "budgets": [{"nodes": budget}]}});
        check_a_random_cloud(json!({"karpenter": {"nodePools": {"kind": "NodePool", "metadata": {"name": "main"}, "spec": spec}}}), seed);
    }
}
