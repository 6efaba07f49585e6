use crate::systems::story::{DRAIN, Story};

fn job(spec: &str) -> String {
    format!("{{kind: Job, metadata: {{name: j}}, spec: {{{spec}}}}}")
}

#[test]
fn a_job_runs_its_completions_in_waves() {
    let life = "runtime: 600s, startup: {boot: {time: 120s}}";
    let story = Story::new(&job("parallelism: 2, completions: 5, template: NEVER"), life, "[]");
    assert_eq!((story.times("pod_scheduled"), story.fate()), (vec![0, 0, 720, 720, 1440], "completed 2160".into()));
}

#[test]
fn a_job_answers_a_crash_as_its_policies_say() {
    let rule = |action: &str, codes: &str| {
        format!("podFailurePolicy: {{rules: [{{action: {action}, onExitCodes: {codes}}}]}}")
    };
    for (policy, fate) in [
        ("backoffLimit: 1".into(), "failed 210"),
        (rule("FailJob", "{operator: In, values: [42]}"), "failed 100"),
        (rule("FailJob", "{operator: NotIn, values: [42]}") + ", backoffLimit: 1", "failed 210"),
        (rule("FailJob", "{containerName: other, operator: In, values: [42]}") + ", backoffLimit: 1", "failed 210"),
        (rule("Ignore", "{operator: In, values: [42]}") + ", backoffLimit: 0", "completed 280"),
        ("backoffLimitPerIndex: 0".into(), "failed 100"),
        ("backoffLimitPerIndex: 2, parallelism: 3".into(), "completed 280"),
        ("backoffLimit: 2, parallelism: 3".into(), "failed 100"),
        ("activeDeadlineSeconds: 150".into(), "failed 150"),
    ] {
        let life = "runtime: 250s, crashes: {every: 100s, exitCode: 42}, checkpoint: {every: 1s}";
        assert_eq!(Story::new(&job(&format!("{policy}, template: NEVER")), life, "[]").fate(), fate, "{policy}");
    }
}

#[test]
fn a_job_answers_an_eviction_as_its_policies_say() {
    let ignore = "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}";
    for (policy, fate) in [
        ("backoffLimit: 0".into(), "failed 100"),
        ("backoffLimit: 1".into(), "completed 310"),
        ("podReplacementPolicy: Failed".into(), "completed 360"),
        (format!("backoffLimit: 0, {ignore}"), "completed 360"),
    ] {
        let story = Story::new(&job(&format!("{policy}, template: NEVER")), "runtime: 200s, teardown: 50s", DRAIN);
        assert_eq!(story.fate(), fate, "{policy}");
    }
}

#[test]
fn a_pod_has_its_own_deadline_and_its_containers_rules() {
    let rules = |code| {
        format!(
            "restartPolicy: Never, restartPolicyRules: [{{action: Restart, exitCodes: {{operator: In, values: [{code}]}}}}]"
        )
    };
    for (pod, container, fate) in [
        ("restartPolicy: Never, activeDeadlineSeconds: 50", "image: a".into(), "failed 50"),
        ("restartPolicy: Never", rules(42), "completed 150"),
        ("restartPolicy: Always", rules(7), "failed 100"),
    ] {
        let manifest = format!("{{kind: Pod, spec: {{{pod}, containers: [{{name: a, {container}}}]}}}}");
        let life = "runtime: 150s, crashes: {every: 100s, exitCode: 42}, checkpoint: {every: 1s}";
        assert_eq!(Story::new(&manifest, life, "[]").fate(), fate, "{manifest}");
    }
}

#[test]
fn a_stateful_set_makes_its_pods_in_order_after_a_loss_too() {
    for (spec, outages, scheduled) in [
        ("podManagementPolicy: Parallel", "[]", vec![0, 0, 0]),
        ("serviceName: a", "[]", vec![0, 20, 40]),
        ("minReadySeconds: 30", "[]", vec![0, 50, 100]),
        ("serviceName: a", DRAIN, vec![0, 20, 40, 100, 120, 140]),
    ] {
        let manifest = format!("{{kind: StatefulSet, spec: {{replicas: 3, {spec}, template: PROBED}}}}");
        assert_eq!(
            Story::new(&manifest, "startup: {boot: {time: 20s}}", outages).times("pod_scheduled"),
            scheduled,
            "{spec}"
        );
    }
}

#[test]
fn a_jobs_name_keeps_its_own_pods_apart_and_not_those_of_the_next_job() {
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {job-name: j}}}";
    let affinity = format!("{{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    let manifest =
        job(&format!("parallelism: 5, template: {{spec: {{containers: [{{name: a}}], affinity: {affinity}}}}}"));
    let events = Story::new(&manifest, "runtime: 1h, arrivals: {at: [0s, 1m]}", "[]").events();
    let bound =
        |job| events.iter().filter(|(_, event)| event.job == job && event.event.name() == "pod_scheduled").count();
    assert_eq!([bound("w-0"), bound("w-1")], [4, 4]);
}

#[test]
fn what_is_not_simulated_is_refused_by_name_until_it_is_ignored() {
    let gated =
        |gate| format!("{{kind: Pod, spec: {{schedulingGates: [{{name: {gate}}}], containers: [{{name: a}}]}}}}");
    let story = Story::new(&gated("example.com/approval"), "runtime: 1m", "[]");
    assert!(story.refusal().contains("--set ignore=schedulingGates"), "{}", story.refusal());
    assert_eq!(story.set("ignore", "readinessGates,schedulingGates").fate(), "completed 60");
    assert_eq!(Story::new(&gated("kueue.x-k8s.io/admission"), "", "[]").refusal(), "");
    let beside = format!("[{}, {{kind: Workflow}}]", job("template: NEVER"));
    assert!(Story::new(&beside, "", "[]").refusal().contains("ignore: [Workflow]"));
}
