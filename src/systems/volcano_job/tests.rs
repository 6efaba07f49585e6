use crate::systems::story::{DRAIN, Story};

#[test]
fn a_loss_leads_to_what_the_policies_say() {
    let crashes = "crashes: {every: 100s, exitCode: 3}";
    for (spec, life, outages, fate) in [
        ("", crashes, "[]", "failed 100"),
        ("", "", DRAIN, "completed 250"),
        ("policies: [{event: PodEvicted, action: AbortJob}]", "", DRAIN, "failed 100"),
        ("policies: [{event: PodEvicted, action: RestartJob}]", "", DRAIN, "requeued 100, completed 250"),
        ("policies: [{exitCode: 3, action: RestartJob}]", crashes, "[]", "requeued 100, requeued 200, completed 250"),
        (
            "policies: [{events: [PodFailed], action: RestartJob}], maxRetry: 2",
            crashes,
            "[]",
            "requeued 100, failed 200",
        ),
    ] {
        let tasks = "[{name: a, replicas: 1, template: NEVER}, {name: b, replicas: 2, template: NEVER}]";
        let manifest =
            format!("{{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, spec: {{tasks: {tasks}, {spec}}}}}");
        let story = Story::new(&manifest, &format!("runtime: 250s, checkpoint: {{every: 1s}}, {life}"), outages);
        assert_eq!(story.fate(), fate, "{spec}");
    }
}

#[test]
fn a_task_waits_for_those_it_depends_on_unless_they_wait_for_it() {
    let story = |of_a: &str| {
        let task = |name: &str, after: &str| {
            format!("{{name: {name}, replicas: 1, dependsOn: {{name: [{after}]}}, template: PROBED}}")
        };
        let tasks = format!("[{}, {}]", task("a", of_a), task("b", "a"));
        let manifest = format!("{{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, spec: {{tasks: {tasks}}}}}");
        Story::new(&manifest, "startup: {boot: {time: 20s}}", "[]")
    };
    assert_eq!(story("").times("pod_scheduled"), [0, 20]);
    assert!(story("b").refusal().contains("wait for each other"));
}
