use crate::policy::gangs::tests::{job, manifest, remarks, run, scenario, starts};

/// Each queue is a name, its GPU quota, its weight and the rest of its spec.
fn with_queues(queues: &[(&str, i32, u32, &str)]) -> String {
    let queue = |(name, quota, weight, more): &(&str, i32, u32, &str)| {
        let resources =
            format!("{{gpu: {{quota: {quota}, limit: -1, overQuotaWeight: {weight}}}, cpu: {{quota: -1, limit: -1}}}}");
        format!(
            "{{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {{name: {name}}}, spec: {{resources: {resources}, {more}}}}}"
        )
    };
    format!("{{kai: {{queues: [{}]}}}}", queues.iter().map(queue).collect::<Vec<_>>().join(", "))
}

#[test]
fn only_a_lower_job_below_100_is_preempted_and_it_goes_whole() {
    for (low, high, story) in
        [(50, 75, "low 0, high 10, low 30"), (75, 75, "low 0, high 100"), (100, 125, "low 0, high 100")]
    {
        let workloads = [
            job("low", [2, 8], 0, 100, &format!("priority: {low}")),
            job("high", [1, 8], 10, 20, &format!("priority: {high}")),
        ];
        let scenario = scenario("kai", 2, &workloads);
        assert_eq!(starts(&scenario), story);
        let bindings = run(&scenario, 1)
            .0
            .iter()
            .filter(|event| event.job == "low-0" && event.event.name() == "pod_scheduled")
            .count();
        assert_eq!(bindings, 2 * story.matches("low").count());
    }
}

#[test]
fn consolidation_moves_a_job_that_fits_elsewhere() {
    let workloads = |gpus| {
        [
            job("brief", [1, 4], 0, 10, ""),
            job("one", [1, 4], 1, 100, ""),
            job("other", [1, gpus], 2, 200, ""),
            job("whole", [1, 8], 20, 10, ""),
        ]
    };
    let unmoved = "{kai: {config: {kind: SchedulingShard, spec: {actions: {consolidation: {enabled: false}}}}}}";
    assert_eq!(starts(&scenario("kai", 2, &workloads(2))), "brief 0, one 1, other 2, whole 20, other 20");
    assert_eq!(starts(&scenario("kai", 2, &workloads(5))), "brief 0, one 1, other 2, whole 101");
    assert_eq!(starts(&scenario(unmoved, 2, &workloads(2))), "brief 0, one 1, other 2, whole 101");
}

#[test]
fn a_queue_reclaims_its_quota_and_its_part_of_the_rest() {
    let of_a = (0..4).map(|number| job(&format!("a{number}"), [1, 8], number, 1000, "queue: a"));
    let workloads: Vec<String> =
        of_a.chain((0..3).map(|number| job(&format!("b{number}"), [1, 8], 10 + number, 5000, "queue: b"))).collect();
    for (queues, early) in [
        (&[("a", 0, 1, ""), ("b", 0, 1, "")][..], 2),
        (&[("a", 0, 1, ""), ("b", 0, 3, "")], 3),
        (&[("a", 24, 1, ""), ("b", 8, 9, "")], 1),
        (&[("a", 32, 1, ""), ("b", 0, 1, "")], 0),
        (&[("a", 0, 1, "priority: 200"), ("b", 8, 1, "")], 1),
        (&[("a", 0, 1, "parentQueue: p"), ("b", 0, 9, "parentQueue: q"), ("p", 24, 1, ""), ("q", 8, 1, "")], 1),
    ] {
        let story = starts(&scenario(&with_queues(queues), 4, &workloads));
        assert_eq!(
            story.split(", ").filter(|start| start.starts_with('b') && start.len() <= 5).count(),
            early,
            "{queues:?}: {story}"
        );
    }
}

#[test]
fn a_job_with_no_priority_is_below_one_with_any() {
    let workloads = [job("none", [1, 8], 0, 100, ""), job("some", [1, 8], 10, 20, "priority: 1")];
    assert_eq!(starts(&scenario("kai", 1, &workloads)), "none 0, some 10, none 30");
}

#[test]
fn a_job_that_is_not_preemptible_runs_only_within_quota() {
    let workloads = [0, 1].map(|number| job(&format!("w{number}"), [1, 8], number, 100, "queue: a, priority: 100"));
    assert_eq!(starts(&scenario(&with_queues(&[("a", 8, 1, "")]), 2, &workloads)), "w0 0, w1 100");
    assert!(remarks(&scenario(&with_queues(&[("a", 4, 1, "")]), 2, &workloads)).contains("can never start"));
    assert!(remarks(&scenario(&with_queues(&[("b", 4, 1, "")]), 2, &workloads)).contains("names the queue `a`"));
    assert!(
        remarks(&scenario(&with_queues(&[("a", 4, 1, "parentQueue: a")]), 2, &workloads)).contains("its own ancestor")
    );
}

#[test]
fn a_gang_that_stays_below_its_minimum_for_a_minute_loses_its_other_pods() {
    let scenario = scenario("kai", 2, &[job("gang", [2, 8], 0, 1000, ""), job("small", [1, 8], 10, 10, "")]);
    let drained = scenario.set("cluster.outages", "[{at: 100s, for: 500s, pool: gpu, count: 1, drain: true}]").unwrap();
    assert_eq!(starts(&drained), "gang 0, small 160, gang 600");
}

#[test]
fn a_clique_takes_the_one_zone_that_has_room_for_it() {
    let set = |scheduler: &str, constraint: &str| {
        let clique =
            format!("{{name: c, {constraint} spec: {{replicas: 2, podSpec: {{schedulerName: {scheduler}, SPEC}}}}}}");
        manifest(
            "set",
            &format!("{{kind: PodCliqueSet, spec: {{replicas: 1, template: {{cliques: [{clique}]}}}}}}"),
            10,
            10,
        )
    };
    let pinned = |zone: &str| {
        job(zone, [1, 8], 0, 100, "")
            .replace("count: 1,", &format!("nodeSelector: {{topology.kubernetes.io/zone: {zone}}},"))
    };
    let [required, preferred] =
        ["required", "preferred"].map(|key| format!("topologyConstraint: {{pack: {{{key}: zone}}}},"));
    for (others, constraint, start) in
        [(&["a"][..], &*required, 10), (&["a", "b"], &required, 100), (&["a", "b"], &preferred, 10)]
    {
        let workloads: Vec<String> =
            others.iter().map(|zone| pinned(zone)).chain([set("kai-scheduler", constraint)]).collect();
        let story = starts(&scenario("{}", 4, &workloads));
        assert!(story.ends_with(&format!("set {start}")), "{constraint}: {story}");
    }
    assert!(
        remarks(&scenario("{}", 4, &[set("default-scheduler", &required)])).contains("kube-scheduler does not read")
    );
}

#[test]
fn the_autoscaler_keeps_the_nodes_that_a_waiting_gang_needs() {
    let growing = "{max: 8, idle: 1m, provision: {uniform: {min: 1m, max: 1h}}}";
    let scenario = scenario("kai", 0, &[job("gang", [8, 8], 0, 100, "")]).set("gpu.autoscale", growing).unwrap();
    let (events, unfinished) = run(&scenario, 1);
    assert_eq!((events.iter().filter(|event| event.event.name() == "node_up").count(), unfinished), (8, 0.0));
}

#[test]
fn each_kind_has_its_own_minimum() {
    let pod = "{spec: {schedulerName: kai-scheduler, SPEC}}";
    for (object, bound) in [
        ("{kind: Job, spec: {parallelism: 4, template: POD}}", 3),
        (
            "{kind: Job, metadata: {annotations: {kai.scheduler/batch-min-member: '4'}}, spec: {parallelism: 4, template: POD}}",
            0,
        ),
        ("{kind: Deployment, spec: {replicas: 4, template: POD}}", 3),
        ("{kind: PyTorchJob, spec: {pytorchReplicaSpecs: {Worker: {replicas: 4, template: POD}}}}", 0),
        (
            "{kind: PyTorchJob, spec: {runPolicy: {schedulingPolicy: {minAvailable: 2}}, pytorchReplicaSpecs: {Worker: {replicas: 4, template: POD}}}}",
            3,
        ),
        ("{kind: LeaderWorkerSet, spec: {replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: POD}}}", 2),
        ("{kind: JobSet, spec: {replicatedJobs: [{name: a, replicas: 4, template: {spec: {template: POD}}}]}}", 0),
    ] {
        let events = run(&scenario("{}", 3, &[manifest("w", &object.replace("POD", pod), 0, 10)]), 1).0;
        assert_eq!(events.iter().filter(|event| event.event.name() == "pod_scheduled").count(), bound, "{object}");
    }
}
