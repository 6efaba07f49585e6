use crate::systems::story::Story;

fn groups(spec: &str, template: &str) -> String {
    format!("{{kind: LeaderWorkerSet, spec: {{leaderWorkerTemplate: {{workerTemplate: PROBED, {template}}}, {spec}}}}}")
}

#[test]
fn a_crash_costs_the_whole_start_unless_the_policy_is_none() {
    for (policy, fate) in [("RecreateGroupOnPodRestart", "requeued 400, completed 640"), ("None", "completed 540")] {
        let life = "runtime: 400s, startup: {init: {time: 100s}, boot: {time: 20s}}, crashes: {every: 300s}, checkpoint: {every: 1s}";
        assert_eq!(
            Story::new(&groups("", &format!("size: 2, restartPolicy: {policy}")), life, "[]").fate(),
            fate,
            "{policy}"
        );
    }
}

#[test]
fn only_the_group_of_the_lost_pod_starts_over() {
    let manifest = "{kind: LeaderWorkerSet, spec: {replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: \
        {spec: {containers: [{name: a, resources: {requests: {cpu: 16}}}]}}}}}";
    let story = Story::new(manifest, "", "[{at: 100s, for: 1s, pool: first, drain: true}]");
    assert_eq!(story.times("pod_scheduled"), [0, 0, 0, 0, 100, 100]);
}

#[test]
fn workers_wait_for_their_leader_under_leader_ready() {
    for (policy, scheduled) in [("LeaderCreated", [0, 0, 0]), ("LeaderReady", [0, 20, 20])] {
        let story =
            Story::new(&groups(&format!("startupPolicy: {policy}"), "size: 3"), "startup: {boot: {time: 20s}}", "[]");
        assert_eq!(story.times("pod_scheduled"), scheduled, "{policy}");
    }
}

#[test]
fn a_disaggregated_set_has_each_role_in_each_slice() {
    let role = "{name: decode, spec: {replicas: 3, leaderWorkerTemplate: {size: 3, workerTemplate: POD}}}";
    let story = Story::new(&format!("{{kind: DisaggregatedSet, spec: {{slices: 2, roles: [{role}]}}}}"), "", "[]");
    assert_eq!(story.pods("cpu"), "decode-leader 6x1000, decode-worker 12x1000");
}

#[test]
fn under_volcano_each_group_is_a_gang() {
    for (scheduler, pods) in [("default-scheduler", 4), ("volcano", 3)] {
        let pod = format!(
            "{{spec: {{schedulerName: {scheduler}, containers: [{{name: a, resources: {{requests: {{cpu: 16}}}}}}]}}}}"
        );
        let manifest = groups("replicas: 2", "size: 3").replace("PROBED", &pod);
        assert_eq!(Story::new(&manifest, "", "[]").times("pod_scheduled").len(), pods, "{scheduler}");
    }
}
