//! Starts, crashes and replacements.

use super::*;

#[test]
fn a_crashing_container_restarts_at_once_and_then_backs_off_to_five_minutes() {
    let trace = on_two_nodes("workloads: {w: {pods: {}, startup: {boot: {time: 1s, fail: 1}}}}");
    assert_eq!(trace.times("w-0", "pod_restarted")[..8], [1.0, 12.0, 33.0, 74.0, 155.0, 316.0, 617.0, 918.0]);
}

#[test]
fn failed_pulls_back_off_and_pulls_go_one_at_a_time() {
    let trace = on_two_nodes("workloads: {w: {pods: {}, startup: {imagePull: {time: 1s, fail: 1}}}}");
    assert_eq!(trace.times("w-0", "pod_backoff")[..4], [1.0, 12.0, 33.0, 74.0]);
    let pulling = |time| {
        format!(
            "{{pods: {{nodeSelector: {{topology.kubernetes.io/zone: a}}}}, startup: {{imagePull: {{time: {time}}}}}}}"
        )
    };
    let trace = on_two_nodes(&format!("workloads: {{large: {}, small: {}}}", pulling(100), pulling(5)));
    assert_eq!(trace.times("small-0", "ready"), [105.0]);
}

#[test]
fn a_job_replaces_failed_pods_after_a_backoff_and_fails_past_its_limit() {
    let trace = on_two_nodes(&format!(
        "workloads: {{w: {{manifest: {}, runtime: 1h, crashes: {{every: 100s}}}}}}",
        job("backoffLimit: 2", "Never")
    ));
    assert_eq!(
        (trace.times("w-0", "pod_scheduled"), trace.times("w-0", "failed")),
        (vec![0.0, 110.0, 230.0], vec![330.0])
    );
}

#[test]
fn a_crash_loses_the_work_since_the_last_checkpoint() {
    let life = "runtime: 250s, crashes: {every: 175s}, checkpoint: {every: 100s, cost: 10s, restore: 5s}";
    assert_eq!(
        on_two_nodes(&format!("workloads: {{w: {{pods: {{}}, {life}}}}}")).times("w-0", "completed"),
        [175.0 + 5.0 + 160.0]
    );
}

#[test]
fn each_job_of_a_job_set_counts_its_own_failures() {
    let manifest = format!(
        "{{kind: JobSet, spec: {{replicatedJobs: [{{name: a, replicas: 4, template: {}}}]}}}}",
        job("backoffLimit: 2", "Never")
    );
    let trace = trace(
        &format!("pools: {{{POOL}}}, outages: [{{at: 100s, for: 1s, drain: true}}]"),
        &format!("workloads: {{w: {{manifest: {manifest}}}}}"),
    );
    assert_eq!(trace.times("w-0", "ready"), [0.0, 110.0]);
}

#[test]
fn the_restarts_of_a_pod_that_is_gone_do_not_count_towards_the_backoff_limit() {
    let cluster = "pools: {all: {count: 1, allocatable: {cpu: 4}}}, outages: [{at: 150s, for: 1s, drain: true}]";
    let workload =
        format!("{{manifest: {}, runtime: 1h, crashes: {{every: 100s}}}}", job("backoffLimit: 2", "OnFailure"));
    // The replacement comes at 160 s, and its own second crash is the last.
    assert_eq!(trace(cluster, &format!("workloads: {{w: {workload}}}")).times("w-0", "failed"), [360.0]);
}

#[test]
fn replacements_at_one_instant_each_have_their_own_luck() {
    let spec = "{restartPolicy: Never, containers: [{name: a}]}";
    let manifest = format!("{{kind: Deployment, spec: {{replicas: 30, template: {{spec: {spec}}}}}}}");
    let trace = on_two_nodes(&format!("workloads: {{w: {{manifest: {manifest}, startup: {{init: {{fail: 0.5}}}}}}}}"));
    assert_eq!(trace.times("w-0", "ready"), [0.0]);
}

#[test]
fn a_boot_is_that_of_the_application_and_not_of_a_proxy_listed_before_it() {
    let container = |name, cpu| {
        format!("{{name: {name}, resources: {{limits: {{cpu: {cpu}}}}}, readinessProbe: {{periodSeconds: 1}}}}")
    };
    let pod =
        format!("{{kind: Pod, spec: {{containers: [{}, {}]}}}}", container("proxy", "100m"), container("app", "1"));
    on_two_nodes(&format!("workloads: {{w: {{manifest: {pod}, startup: {{boot: {{cpuTime: 18s}}}}}}}}"))
        .once_within("w-0", "ready", 18.0, 19.0);
}
