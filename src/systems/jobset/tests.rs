use crate::systems::story::{DRAIN, Story};

/// The Jobs `a` and `b`, of one pod each, which fail with their first failure.
fn job_set(spec: &str, of_b: &str, pod: &str) -> String {
    let template = format!("template: {{spec: {{backoffLimit: 0, template: {pod}}}}}");
    format!(
        "{{kind: JobSet, spec: {{replicatedJobs: [{{name: a, {template}}}, {{name: b, {template}, {of_b}}}], {spec}}}}}"
    )
}

#[test]
fn a_failed_job_leads_to_what_the_failure_policy_says() {
    for (policy, fate) in [
        ("null", "failed 100"),
        ("{maxRestarts: 2}", "requeued 100, requeued 200, completed 250"),
        ("{maxRestarts: 1}", "requeued 100, failed 200"),
        ("{maxRestarts: 5, rules: [{action: FailJobSet, onJobFailureReasons: [BackoffLimitExceeded]}]}", "failed 100"),
        (
            "{maxRestarts: 1, rules: [{action: FailJobSet, onJobFailureReasons: [DeadlineExceeded]}]}",
            "requeued 100, failed 200",
        ),
        ("{maxRestarts: 1, rules: [{action: FailJobSet, targetReplicatedJobs: [c]}]}", "requeued 100, failed 200"),
        ("{rules: [{action: RestartJobSetAndIgnoreMaxRestarts}]}", "requeued 100, requeued 200, completed 250"),
    ] {
        let life = "runtime: 250s, crashes: {every: 100s}, checkpoint: {every: 1s}";
        assert_eq!(
            Story::new(&job_set(&format!("failurePolicy: {policy}"), "", "NEVER"), life, "[]").fate(),
            fate,
            "{policy}"
        );
    }
}

#[test]
fn a_restart_counts_once_and_waits_for_the_old_pods() {
    let story =
        Story::new(&job_set("failurePolicy: {maxRestarts: 1}", "", "NEVER"), "runtime: 200s, teardown: 50s", DRAIN);
    assert_eq!(story.fate(), "requeued 100, completed 350");
}

#[test]
fn jobs_start_in_their_order() {
    let after = |status| format!("dependsOn: [{{name: a, status: {status}}}]");
    for (spec, of_b, more, scheduled, fate) in [
        ("", String::new(), "", [0, 0], "completed 120"),
        ("startupPolicy: {startupPolicyOrder: InOrder}", String::new(), "", [0, 20], "completed 140"),
        ("", after("Ready"), "", [0, 20], "completed 140"),
        ("", after("Complete"), "", [0, 120], "completed 240"),
        ("", after("Complete"), "runtimeOf: {a: 30s}", [0, 50], "completed 170"),
    ] {
        let life = format!("runtime: 100s, startup: {{boot: {{time: 20s}}}}, {more}");
        let story = Story::new(&job_set(spec, &of_b, "PROBED"), &life, "[]");
        assert_eq!((story.times("pod_scheduled"), story.fate()), (scheduled.into(), fate.into()), "{spec} {of_b}");
    }
}

#[test]
fn a_restart_runs_the_first_step_again() {
    let manifest = job_set("failurePolicy: {maxRestarts: 1}", "dependsOn: [{name: a, status: Complete}]", "NEVER");
    let story = Story::new(&manifest, "runtime: 200s, runtimeOf: {a: 30s}", DRAIN);
    assert_eq!(story.times("pod_scheduled"), [0, 30, 100, 130]);
}

#[test]
fn each_job_has_a_domain_to_itself_also_against_the_next_job_set() {
    let annotations = "{alpha.jobset.sigs.k8s.io/exclusive-topology: topology.kubernetes.io/zone}";
    let jobs = "[{name: a, replicas: 2, template: {spec: {parallelism: 2, template: NEVER}}}]";
    let manifest =
        format!("{{kind: JobSet, metadata: {{annotations: {annotations}}}, spec: {{replicatedJobs: {jobs}}}}}");
    let events = Story::new(&manifest, "runtime: 100s, arrivals: {at: [0s, 10s]}", "[]").events();
    let ready = events.iter().filter(|(_, event)| event.event.name() == "ready").map(|(time, _)| *time);
    assert_eq!(ready.collect::<Vec<_>>(), [0, 100]);
}

#[test]
fn a_success_policy_is_refused_only_where_it_ends_the_job_set_early() {
    let refusal = |target| {
        let policy = format!("successPolicy: {{operator: All, targetReplicatedJobs: [{target}]}}");
        Story::new(&job_set(&policy, "dependsOn: [{name: a, status: Complete}]", "NEVER"), "", "[]").refusal()
    };
    assert_eq!([refusal("a").contains("successPolicy"), refusal("b").is_empty()], [true, true]);
}

#[test]
fn a_restart_in_place_keeps_the_other_pods_on_their_nodes() {
    let manifest = |action: &str, most: u32| {
        let rules = format!(
            "restartPolicy: Never, restartPolicyRules: [{{action: {action}, exitCodes: {{operator: NotIn, values: [0]}}}}]"
        );
        let pod = format!("{{spec: {{containers: [{{name: a, image: 'a:1', {rules}}}]}}}}");
        let jobs =
            format!("[{{name: a, template: {{spec: {{parallelism: 2, backoffLimit: 2147483647, template: {pod}}}}}}}]");
        format!(
            "{{kind: JobSet, spec: {{replicatedJobs: {jobs}, failurePolicy: {{restartStrategy: InPlaceRestart, maxRestarts: {most}}}}}}}"
        )
    };
    let life = "runtime: 150s, crashes: {every: 100s}, checkpoint: {every: 1s}, startup: {init: {time: 30s}}";
    for (action, most, fate) in
        [("Restart", 1, "completed 180"), ("RestartAllContainers", 1, "completed 210"), ("Restart", 0, "failed 130")]
    {
        let story = Story::new(&manifest(action, most), life, "[]");
        assert_eq!((story.fate(), story.times("pod_scheduled")), (fate.into(), vec![0, 0]), "{action}");
        assert_eq!(story.times("pod_restarted").len(), 2 * most as usize, "{action}");
    }
}
