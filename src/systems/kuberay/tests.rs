use crate::systems::story::Story;

fn cluster(group: &str, more: &str) -> String {
    format!(
        "{{headGroupSpec: {{template: POD}}, workerGroupSpecs: [{{groupName: g, template: POD, {group}}}], {more}}}"
    )
}

fn ray_job(spec: &str) -> String {
    format!("{{kind: RayJob, spec: {{rayClusterSpec: {}, {spec}}}}}", cluster("replicas: 1", ""))
}

#[test]
fn the_pods_are_those_that_the_operator_makes() {
    let of = |group, more| format!("{{kind: RayCluster, spec: {}}}", cluster(group, more));
    for (manifest, pods) in [
        (of("", ""), "head 1x1000"),
        (of("minReplicas: 3", ""), "head 1x1000, g 3x1000"),
        (of("replicas: 9, maxReplicas: 2, numOfHosts: 4", ""), "head 1x1000, g 8x1000"),
        (of("replicas: 2, suspend: true", ""), "head 1x1000"),
        (of("replicas: 1", "enableInTreeAutoscaling: true"), "head 1x1500, g 1x1000"),
        (
            format!("{{kind: RayService, spec: {{rayClusterConfig: {}}}}}", cluster("replicas: 2", "")),
            "head 1x1000, g 2x1000",
        ),
        (of("replicas: 1", "historyServerOptions: {collectorOptions: {image: c}}"), "head 1x1050, g 1x1050"),
        (ray_job(""), "head 1x1000, g 1x1000, submitter 1x500"),
        (ray_job("submitterPodTemplate: NEVER"), "head 1x1000, g 1x1000, submitter 1x1000"),
        (ray_job("submissionMode: SidecarMode"), "head 1x1500, g 1x1000"),
        (ray_job("submissionMode: HTTPMode"), "head 1x1000, g 1x1000"),
        (ray_job("clusterSelector: {ray.io/cluster: a}"), "submitter 1x500"),
    ] {
        assert_eq!(Story::new(&manifest, "", "[]").pods("cpu"), pods, "{manifest}");
    }
}

#[test]
fn workers_boot_after_the_head_and_the_submitter_comes_last_with_no_boot() {
    let story = Story::new(&ray_job(""), "startup: {boot: {time: 100s}}", "[]");
    assert_eq!((story.times("pod_scheduled"), story.times("ready")), (vec![0, 0, 200], vec![200]));
}

#[test]
fn a_ray_job_keeps_its_deadlines_and_retries() {
    let lost_head = "[{at: 1000s, for: 1h, pool: first}]";
    for (spec, outages, fate) in [
        ("preRunningDeadlineSeconds: 100", "[]", "failed 100"),
        ("preRunningDeadlineSeconds: 100, backoffLimit: 2", "[]", "requeued 100, requeued 200, failed 300"),
        ("preRunningDeadlineSeconds: 500, activeDeadlineSeconds: 900, backoffLimit: 2", "[]", "failed 900"),
        ("backoffLimit: 2", lost_head, "failed 1300"),
    ] {
        assert_eq!(
            Story::new(&ray_job(spec), "runtime: 1h, startup: {init: {time: 200s}}", outages).fate(),
            fate,
            "{spec}"
        );
    }
}

#[test]
fn the_autoscaler_is_refused_where_it_has_room_and_no_load_is_given() {
    let refusal = |group| {
        let spec = cluster(group, "enableInTreeAutoscaling: true");
        Story::new(&format!("{{kind: RayCluster, spec: {spec}}}"), "", "[]").refusal()
    };
    assert!(refusal("minReplicas: 1, maxReplicas: 2").contains("ignore: [enableInTreeAutoscaling]"));
    assert_eq!(refusal("minReplicas: 2, maxReplicas: 2"), "");
}

#[test]
fn a_finished_jobs_cluster_stays_as_long_as_its_policy_says() {
    let shutdown = "shutdownAfterJobFinishes: true";
    let rule = |policy, ttl| format!("{{policy: {policy}, condition: {{jobStatus: SUCCEEDED, ttlSeconds: {ttl}}}}}");
    let rules =
        format!("deletionStrategy: {{deletionRules: [{}, {}]}}", rule("DeleteWorkers", 30), rule("DeleteSelf", 90));
    // The head is Ready after 10 to 15 s, and the worker as long after that.
    for (spec, gone) in [
        (shutdown.into(), [120, 120]),
        (format!("{shutdown}, ttlSecondsAfterFinished: 600"), [720, 720]),
        (format!("{shutdown}, ttlSecondsAfterFinished: 600, activeDeadlineSeconds: 50"), [650, 650]),
        (rules, [150, 210]),
    ] {
        let story = Story::new(&ray_job(&format!("submissionMode: HTTPMode, {spec}")), "runtime: 100s", "[]");
        let times = story.times("pod_gone");
        assert_eq!(times, gone, "{spec}");
    }
}

#[test]
fn a_cluster_that_asks_for_a_gang_takes_no_node_unless_all_its_pods_fit() {
    for (labels, bound) in [("{}", 64), ("{ray.io/gang-scheduling-enabled: 'true'}", 0)] {
        let manifest =
            format!("{{kind: RayCluster, metadata: {{labels: {labels}}}, spec: {}}}", cluster("replicas: 64", ""));
        assert_eq!(Story::new(&manifest, "", "[]").times("pod_scheduled").len(), bound, "{labels}");
    }
}

#[test]
fn the_autoscaler_brings_a_group_to_what_the_load_needs() {
    // The head's probe passes after 10 to 15 s, and a worker's as long after that.
    for (group, options, needed, made, gone) in [
        ("replicas: 0, maxReplicas: 2", "", 5, vec![0, 10, 10], vec![]),
        ("replicas: 1, maxReplicas: 9", "", 1, vec![0, 0], vec![]),
        ("replicas: 3, minReplicas: 2", "", 0, vec![0; 4], vec![80]),
        ("replicas: 2, idleTimeoutSeconds: 600", "idleTimeoutSeconds: 30", 0, vec![0; 3], vec![620, 620]),
        ("replicas: 0", "upscalingMode: Conservative", 7, vec![0, 10, 10, 10, 10, 10, 30, 30], vec![]),
    ] {
        let spec = cluster(group, &format!("enableInTreeAutoscaling: true, autoscalerOptions: {{{options}}}"));
        let story = Story::new(
            &format!("{{kind: RayCluster, spec: {spec}}}"),
            &format!("replicasNeeded: {{g: {needed}}}"),
            "[]",
        );
        assert_eq!((story.times("pod_scheduled"), story.times("pod_gone")), (made, gone), "{group}");
    }
    let fixed = Story::new(&format!("{{kind: RayCluster, spec: {}}}", cluster("", "")), "replicasNeeded: {g: 1}", "[]");
    assert!(fixed.refusal().contains("is no group that an autoscaler sizes"));
}

#[test]
fn the_label_of_volcanos_queue_makes_a_gang() {
    for (labels, pods) in [("{}", 64), ("{volcano.sh/queue-name: default}", 0)] {
        let manifest =
            format!("{{kind: RayCluster, metadata: {{labels: {labels}}}, spec: {}}}", cluster("replicas: 64", ""));
        assert_eq!(Story::new(&manifest, "", "[]").times("pod_scheduled").len(), pods, "{labels}");
    }
}
