use crate::policy::gangs::tests::{job, manifest, remarks, scenario, starts};

const ENABLED: &str = "{kube: {config: {profiles: [{plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}}]}}}";

/// A Job of two pods that name the group `g`, beside a PodGroup of this name and minimum.
fn wide(group: &str, min_member: u32, priority: u32) -> String {
    let group = format!(
        "{{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {{name: {group}}}, spec: {{minMember: {min_member}}}}}"
    );
    let template =
        format!("{{metadata: {{labels: {{scheduling.x-k8s.io/pod-group: g}}}}, spec: {{priority: {priority}, SPEC}}}}");
    manifest("wide", &format!("[{group}, {{kind: Job, spec: {{parallelism: 2, template: {template}}}}}]"), 10, 50)
}

#[test]
fn a_pod_group_makes_a_gang_only_where_the_plugin_is_on() {
    for (scheduler, wide, story, remark) in [
        (ENABLED, wide("g", 2, 0), "first 0, small 20, wide 100", ""),
        ("coscheduling", wide("g", 2, 0), "first 0, small 20, wide 100", ""),
        (ENABLED, wide("g", 2, 9), "first 0, wide 10, first 60, small 60", ""),
        ("{}", wide("g", 2, 0), "first 0, wide 100, small 150", "its pods are placed one by one"),
        (ENABLED, wide("g", 1, 0), "first 0, wide 100, small 150", "raise minMember to 2"),
        (ENABLED, wide("g", 3, 0), "first 0, small 20", "a minMember of 3, and only 2 pods"),
        (ENABLED, wide("other", 2, 0), "first 0, small 20", "neither in its manifest nor under cluster.objects"),
    ] {
        let scenario =
            scenario(scheduler, 2, &[job("first", [1, 8], 0, 100, ""), wide, job("small", [1, 8], 20, 10, "")]);
        assert_eq!(starts(&scenario), story, "{scheduler}: {remark}");
        assert!(remarks(&scenario).contains(remark), "{remark}");
    }
}

#[test]
fn a_train_job_is_a_gang_if_its_runtime_asks_for_one() {
    for (policy, story) in
        [("{}", "first 0, wide 100, small 150"), ("{coscheduling: {}}", "first 0, small 20, wide 100")]
    {
        let job_set =
            "{spec: {replicatedJobs: [{name: node, template: {spec: {parallelism: 2, template: {spec: {SPEC}}}}}]}}";
        let runtime = format!(
            "{{kind: ClusterTrainingRuntime, metadata: {{name: r}}, spec: {{podGroupPolicy: {policy}, template: {job_set}}}}}"
        );
        let wide =
            manifest("wide", &format!("[{runtime}, {{kind: TrainJob, spec: {{runtimeRef: {{name: r}}}}}}]"), 10, 50);
        assert_eq!(
            starts(&scenario(ENABLED, 2, &[job("first", [1, 8], 0, 100, ""), wide, job("small", [1, 8], 20, 10, "")])),
            story
        );
    }
}
