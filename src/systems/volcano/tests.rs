use crate::policy::gangs::tests::{job, manifest, remarks, scenario, starts};

/// `tiers` has a semicolon between the tiers, and each of the `queues` is a name and a spec.
fn volcano(actions: &str, tiers: &str, queues: &[(&str, &str)]) -> String {
    let tiers: Vec<String> = tiers.split(';').map(|plugins| format!("{{plugins: [{plugins}]}}")).collect();
    let queue = |(name, spec): &(&str, &str)| {
        format!(
            "{{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {{name: {name}}}, spec: {{{spec}}}}}"
        )
    };
    let queues: Vec<String> = queues.iter().map(queue).collect();
    format!(
        "{{volcano: {{config: {{actions: '{actions}', tiers: [{}]}}, queues: [{}]}}}}",
        tiers.join(", "),
        queues.join(", ")
    )
}

#[test]
fn the_first_tier_that_names_victims_decides() {
    let workloads = [job("low", [2, 8], 0, 100, "priority: 1"), job("high", [1, 8], 10, 20, "priority: 9")];
    let (preempted, spared) = ("low 0, high 10, low 30", "low 0, high 100");
    for (actions, tiers, story) in [
        ("allocate", "{name: priority}, {name: gang, enablePreemptable: false}", spared),
        ("allocate, preempt", "{name: priority}, {name: gang, enablePreemptable: false}", preempted),
        ("allocate, preempt", "{name: priority}, {name: gang}", spared),
        ("allocate, preempt", "{name: priority}, {name: gang}; {name: priority}", preempted),
        (
            "enqueue, allocate, preempt",
            "{name: priority}, {name: gang, enablePreemptable: false}; {name: proportion}",
            spared,
        ),
        (
            "enqueue, allocate, preempt",
            "{name: priority}, {name: gang, enablePreemptable: false}; {name: overcommit}",
            spared,
        ),
        (
            "enqueue, allocate, preempt",
            "{name: priority}, {name: gang, enablePreemptable: false}; {name: overcommit, arguments: {overcommit-factor: 1.5}}",
            preempted,
        ),
    ] {
        assert_eq!(starts(&scenario(&volcano(actions, tiers, &[]), 2, &workloads)), story, "{actions}: {tiers}");
    }
}

#[test]
fn a_gang_that_does_not_fit_holds_no_node_unless_the_plugin_is_left_out() {
    let workloads =
        [job("first", [1, 8], 0, 100, ""), job("wide", [2, 8], 10, 50, ""), job("small", [1, 8], 20, 10, "")];
    for (tiers, story) in [
        ("{name: gang}", "first 0, small 20, wide 100"),
        ("{name: drf, enableJobOrder: false}", "first 0, wide 100, small 150"),
    ] {
        assert_eq!(starts(&scenario(&volcano("allocate", tiers, &[]), 2, &workloads)), story);
    }
}

#[test]
fn queues_share_by_weight_and_reclaim_down_to_what_each_deserves() {
    let of_a = (0..4).map(|number| job(&format!("a{number}"), [1, 8], number, 1000, "queue: a"));
    let workloads: Vec<String> =
        of_a.chain((0..3).map(|number| job(&format!("b{number}"), [1, 8], 10 + number, 5000, "queue: b"))).collect();
    let early = |actions, plugin: &str, a, b| {
        let story = starts(&scenario(
            &volcano(actions, &format!("{{name: gang}}; {{name: {plugin}}}"), &[("a", a), ("b", b)]),
            4,
            &workloads,
        ));
        story.split(", ").filter(|start| start.starts_with('b') && start.len() <= 5).count()
    };
    assert_eq!(early("allocate", "proportion", "weight: 1", "weight: 1"), 0);
    assert_eq!(early("allocate, reclaim", "proportion", "weight: 1", "weight: 1"), 2);
    assert_eq!(early("allocate, reclaim", "proportion", "weight: 1", "weight: 3"), 3);
    assert_eq!(early("allocate, reclaim", "proportion", "reclaimable: false", "weight: 3"), 0);
    assert_eq!(early("allocate", "proportion", "capability: {nvidia.com/gpu: 24}", ""), 1);
    assert_eq!(early("allocate", "proportion", "", "guarantee: {resource: {nvidia.com/gpu: 16}}"), 2);
    assert_eq!(
        early("allocate, reclaim", "capacity", "deserved: {nvidia.com/gpu: 24}", "deserved: {nvidia.com/gpu: 8}"),
        1
    );
}

#[test]
fn traps_are_named_and_what_is_not_simulated_is_refused() {
    let pods = "template: {spec: {schedulerName: volcano, SPEC}}";
    let plain = [manifest("w", &format!("{{kind: Job, spec: {{parallelism: 2, {pods}}}}}"), 0, 10)];
    for (actions, tiers, remark) in [
        ("allocate", "{name: binpack}", "binpack does not score GPUs"),
        ("allocate", "{name: binpack}, {name: nodeorder}", "leastrequested cancels binpack"),
        ("allocate", "{name: binpack, arguments: {binpack.weight: '5'}}", "is quoted or not a whole number"),
        (
            "allocate",
            "{name: binpack, arguments: {binpack.resources.nvidia.com/gpu: 5}}",
            "unless binpack.resources lists",
        ),
        ("allocate", "{name: gang}", "is no gang"),
        ("allocate, preempt", "{name: drf}", "evict each other without end"),
        ("allocate, preempt", "{name: gang}", "gang guards every job"),
        ("enqueue, allocate, preempt", "{name: proportion}", "enqueue keeps a job out of a full cluster"),
        ("allocate", "{name: sla}", "ignore: [sla]"),
        ("alocate", "{name: gang}", "did you mean allocate"),
    ] {
        let remarks = remarks(&scenario(&volcano(actions, tiers, &[]), 2, &plain));
        assert!(remarks.contains(remark), "{remark}: {remarks}");
    }
}

#[test]
fn it_shares_a_cluster_with_kube_scheduler_and_kai_and_runs_under_kueue() {
    let job_for = |name: &str, scheduler: &str, at| {
        let task = format!("{{name: a, replicas: 2, template: {{spec: {{schedulerName: {scheduler}, SPEC}}}}}}");
        manifest(
            name,
            &format!("{{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, spec: {{tasks: [{task}]}}}}"),
            at,
            100,
        )
    };
    let workloads =
        [job("kubes", [2, 8], 0, 50, ""), job_for("volcanos", "volcano", 10), job_for("kais", "kai-scheduler", 60)];
    let shared = scenario("{}", 3, &workloads);
    assert_eq!(starts(&shared), "kubes 0, volcanos 50, kais 150");
    assert_eq!(starts(&shared.set("controllers", "{kueue: {}}").unwrap()), "kubes 0, volcanos 50, kais 150");
}
