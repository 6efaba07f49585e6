//! Kueue's queues from the outside: their figures, their traps, and what `plan` does to their quota.

use crate::common::Sandbox;
use serde_json::json;

fn queue(name: &str, quota: &str, more: &str) -> String {
    let groups =
        format!("[{{coveredResources: [cpu], flavors: [{{name: any, resources: [{{name: cpu, {quota}}}]}}]}}]");
    format!("{{kind: ClusterQueue, metadata: {{name: {name}}}, spec: {{resourceGroups: {groups}, {more}}}}}")
}

/// On two nodes of four CPUs.
fn sandbox(queues: &[String], rest: &str) -> Sandbox {
    let (sandbox, queues) = (Sandbox::new(), queues.join(", "));
    let cluster = "cluster: {pools: {all: {count: 2, allocatable: {cpu: 4}}}}";
    let flavor = "{kind: ResourceFlavor, metadata: {name: any}}";
    sandbox.write("s.yaml", format!("{{{cluster}, controllers: {{kueue: {{queues: [{flavor}, {queues}]}}}}, {rest}}}"));
    sandbox
}

#[test]
fn each_queue_has_figures_and_a_chart() {
    let queues = [
        queue("owner", "nominalQuota: 6", "cohortName: all, preemption: {reclaimWithinCohort: Any}"),
        queue("guest", "nominalQuota: 2", "cohortName: all, preemption: {reclaimWithinCohort: Any}"),
    ];
    // The guest runs on four CPUs for an hour, is preempted for an hour, and then starts its two hours again.
    let workloads = "{g: {queue: guest, pods: {requests: {cpu: 4}}, runtime: 2h}, \
        o: {queue: owner, pods: {count: 2, requests: {cpu: 3}}, arrivals: {at: [1h]}, runtime: 1h}}";
    let sandbox = sandbox(&queues, &format!("horizon: 4h, replications: 1, workloads: {workloads}"));
    let result = sandbox.json("run s.yaml");
    let metrics =
        ["quota_use", "borrowing_share", "cpu_borrowed_mean", "jobs_preempted", "preemptions_made", "wait_mean_s"];
    let figures =
        |queue: &str| metrics.map(|name| result["variants"][0]["queues"][queue][name]["mean"].as_f64().unwrap());
    assert_eq!(figures("guest"), [1.5, 0.75, 1.5, 1.0, 0.0, 0.0]);
    assert_eq!(figures("owner"), [0.25, 0.0, 0.0, 0.0, 1.0, 0.0]);
    let printed = sandbox.ok("run s.yaml --out out");
    assert!(["Each queue", "use / quota", "time borrowing"].iter().all(|words| printed.contains(words)), "{printed}");
    assert!(sandbox.read("out/report.html").contains("Each queue"));
    assert!(sandbox.read("out/charts/quota-use-1-2.svg").contains("guest, cpu"));
}

#[test]
fn explain_names_the_traps_of_queues() {
    let reclaims = "cohortName: all, preemption: {reclaimWithinCohort: Any}";
    for (quota, policy, init, expected) in [
        (4, reclaims, "1m", ""),
        (12, reclaims, "1m", "the nodes cannot back it"),
        (4, "cohortName: all", "1m", "lets a starve: b can borrow its cpu"),
        (0, reclaims, "1m", "lets a starve: it has no quota of cpu"),
        (4, reclaims, "40m", "outlasts the timeout waitForPodsReady.timeout"),
        (4, reclaims, "{uniform: {min: 20m, max: 60m}}", "% of starts outlast the timeout"),
    ] {
        let queues = [queue("a", &format!("nominalQuota: {quota}"), policy), queue("b", "nominalQuota: 4", reclaims)];
        let job = |queue| {
            format!(
                "{{queue: {queue}, pods: {{requests: {{cpu: 1}}}}, runtime: 1h, startup: {{init: {{time: {init}}}}}}}"
            )
        };
        let told = sandbox(&queues, &format!("workloads: {{v: {}, w: {}}}", job("a"), job("b"))).json("explain s.yaml");
        let traps: Vec<_> = told["warnings"].as_array().unwrap().iter().filter(|own| own["code"] == "trap").collect();
        assert!(traps.is_empty() == expected.is_empty() && json!(traps).to_string().contains(expected), "{traps:?}");
    }
}

#[test]
fn a_namespace_counts_in_whichever_file_it_is() {
    let sandbox = Sandbox::new();
    let pod = "{restartPolicy: Never, containers: [{name: a, resources: {requests: {cpu: 1}}}]}";
    let metadata = "{name: j, namespace: ml, labels: {kueue.x-k8s.io/queue-name: q}}";
    sandbox.write("job.yaml", format!("{{kind: Job, metadata: {metadata}, spec: {{template: {{spec: {pod}}}}}}}"));
    sandbox.write("q.yaml", queue("q", "nominalQuota: 4", "namespaceSelector: {matchLabels: {team: ml}}"));
    for (team, is_barred) in [("ml", false), ("sales", true)] {
        sandbox.write("ns.yaml", format!("{{kind: Namespace, metadata: {{name: ml, labels: {{team: {team}}}}}}}"));
        let warnings = sandbox.json("explain job.yaml q.yaml ns.yaml")["warnings"].to_string();
        assert_eq!(warnings.contains("does not take its namespace"), is_barred, "{warnings}");
    }
}

#[test]
fn the_pods_of_a_group_become_one_workload() {
    let pod = |name: &str| {
        let labels = "{kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: pair}";
        let metadata =
            format!("{{name: {name}, labels: {labels}, annotations: {{kueue.x-k8s.io/pod-group-total-count: '2'}}}}");
        format!("---\n{{kind: Pod, metadata: {metadata}, spec: {{restartPolicy: Never, containers: [{{name: a}}]}}}}\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", pod("a")).write("b.yaml", pod("b")).write("both.yaml", pod("a") + &pod("b"));
    for files in ["a.yaml b.yaml", "both.yaml"] {
        let told = sandbox.write("s.yaml", sandbox.ok(&format!("init {files}"))).json("explain s.yaml");
        assert!(
            told["workloads"]["pair"]["pods"] == 2 && !told["warnings"].to_string().contains("never admitted"),
            "{told}"
        );
    }
}

#[test]
fn plan_grows_the_quota_with_the_nodes() {
    // The teams always have 12 and 4 jobs of one CPU, so they need twice today's quota.
    let job = |queue, gap| {
        format!("{{queue: {queue}, pods: {{requests: {{cpu: 1}}}}, arrivals: {{every: {gap}}}, runtime: 59m}}")
    };
    let rest = format!("horizon: 12h, replications: 2, workloads: {{v: {}, w: {}}}", job("a", "5m"), job("b", "15m"));
    let plan = |a: &str, b: &str| {
        sandbox(&[queue("a", a, ""), queue("b", b, "")], &rest).json("plan s.yaml --require wait_p99_s<=1m")
    };
    let result = plan("nominalQuota: 6, lendingLimit: 3", "nominalQuota: 2");
    assert_eq!(result["best"]["params"], json!({"all.count": 4}));
    let raised: Vec<_> = result["best"]["raised_quotas"].as_array().unwrap().iter().map(|own| &own["to"]).collect();
    assert_eq!(json!(raised), json!(["12", "6", "4"]));
    let finding = result["finding"].to_string();
    assert!(finding.contains("cpu for a from 6 to 12, b from 2 to 4") && !finding.contains("covers only"), "{finding}");

    let finding = plan("nominalQuota: 3", "nominalQuota: 1")["finding"].to_string();
    assert!(finding.contains("covers only 50% of the nodes' cpu"), "{finding}");
}
