//! Quota, deadlines and requeues.

use super::*;

fn queue(name: &str, quota: &str, more: &str) -> String {
    let flavor = |name| format!("{{name: {name}, resources: [{{name: cpu, {quota}}}]}}");
    let groups = format!("[{{coveredResources: [cpu], flavors: [{}]}}]", flavor("b"));
    format!(
        "{{kind: ClusterQueue, metadata: {{name: {name}}}, spec: {{cohortName: all, resourceGroups: {groups}, {more}}}}}"
    )
}

#[test]
fn queues_of_a_cohort_borrow_within_limits_and_reclaim() {
    let run = |lender: &str, borrower: &str, preemption: &str| {
        let queues = [queue("lender", lender, preemption), queue("borrower", borrower, "")].join(", ");
        let borrowed =
            "b: {queue: borrower, pods: {requests: {cpu: 2}}, arrivals: {at: [0s], copies: 4}, runtime: 1000s}";
        let own = "l: {queue: lender, pods: {count: 2, requests: {cpu: 2}}, arrivals: {at: [100s]}, runtime: 100s}";
        let trace =
            on_two_nodes(&format!("controllers: {{kueue: {{queues: [{queues}]}}}}, workloads: {{{borrowed}, {own}}}"));
        let at_once = (0..4).filter(|index| trace.times(&format!("b-{index}"), "dispatched")[0] == 0.0).count();
        (
            at_once,
            trace.times("l-0", "dispatched")[0],
            trace.0.iter().filter(|event| event["event"] == "requeued").count(),
        )
    };
    assert_eq!(run("nominalQuota: 4", "nominalQuota: 4", ""), (4, 1000.0, 0));
    assert_eq!(run("nominalQuota: 4", "nominalQuota: 4, borrowingLimit: 2", ""), (3, 1000.0, 0));
    assert_eq!(run("nominalQuota: 4, lendingLimit: 0", "nominalQuota: 4", ""), (2, 100.0, 0));
    assert_eq!(run("nominalQuota: 4", "nominalQuota: 4", "preemption: {reclaimWithinCohort: Any}"), (4, 100.0, 2));
}

#[test]
fn a_cohort_never_runs_more_than_its_quota_and_its_preemptions_come_to_rest() {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let draw = |parts: (usize, usize, &str), bound: u64| {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        hasher.finish() % bound
    };
    let queues = ["a", "b"].map(|name| {
        queue(name, "nominalQuota: 4", "preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}")
    });
    for case in 0..150 {
        let cpus = |job| 1 + draw((case, job, "cpu"), 6);
        let workload = |job| {
            let (queue, at, priority) = (
                ["a", "b"][draw((case, job, "queue"), 2) as usize],
                100 * draw((case, job, "at"), 2),
                draw((case, job, "priority"), 2),
            );
            format!(
                "w{job}: {{queue: {queue}, priority: {priority}, pods: {{requests: {{cpu: {}}}}}, arrivals: {{at: [{at}]}}, runtime: 1000s}}",
                cpus(job)
            )
        };
        let rest = format!(
            "controllers: {{kueue: {{queues: [{}]}}}}, workloads: {{{}}}",
            queues.join(", "),
            (0..6).map(workload).collect::<Vec<_>>().join(", ")
        );
        let (trace, mut used) = (trace("pools: {all: {count: 1, allocatable: {cpu: 99}}}", &rest), 0);
        for event in &trace.0 {
            let cpus = cpus(event["job"].as_str().unwrap()[1..2].parse().unwrap());
            used = used + cpus * u64::from(event["event"] == "pod_scheduled")
                - cpus * u64::from(event["event"] == "pod_gone");
            assert!(used <= 8, "{rest}");
        }
        assert!(trace.0.iter().filter(|event| event["event"] == "requeued").count() < 20, "{rest}");
    }
}

#[test]
fn a_flavors_labels_choose_the_nodes() {
    let flavor = "{kind: ResourceFlavor, metadata: {name: b}, spec: {nodeLabels: {topology.kubernetes.io/zone: b}}}";
    let queues = format!("[{}, {flavor}]", queue("q", "nominalQuota: 4", ""));
    let trace = on_two_nodes(&format!(
        "controllers: {{kueue: {{queues: {queues}}}}}, workloads: {{w: {{queue: q, pods: {{count: 3, requests: {{cpu: 1}}}}}}}}"
    ));
    assert_eq!(
        trace.of("w-0", "pod_scheduled").map(|event| event["node"].as_str().unwrap()).collect::<Vec<_>>(),
        ["all-1"; 3]
    );
}

fn wrapped(annotations: &str) -> String {
    let annotations = annotations.replace('@', "workload.codeflare.dev.appwrapper/");
    let components = format!("[{{template: {}}}]", job("parallelism: 1", "Never"));
    format!(
        "{{apiVersion: workload.codeflare.dev/v1beta2, kind: AppWrapper, metadata: {{annotations: {{{annotations}}}}}, spec: {{components: {components}}}}}"
    )
}

#[test]
fn an_app_wrapper_sees_a_failed_pod_at_its_next_look_and_overlaps_grace_and_pause() {
    let run = |annotations| {
        on_two_nodes(&format!(
            "workloads: {{w: {{manifest: {}, runtime: 1h, crashes: {{every: 100s, exitCode: 3}}}}}}",
            wrapped(annotations)
        ))
    };
    let retried = run("@retryLimit: '1'");
    assert_eq!((retried.times("w-0", "requeued"), retried.times("w-0", "dispatched")), (vec![180.0], vec![0.0, 210.0]));
    assert_eq!(run("@terminalExitCodes: '3'").times("w-0", "failed"), [180.0]);
    assert_eq!(run("@retryableExitCodes: '1,2'").times("w-0", "failed"), [180.0]);
    let in_init = on_two_nodes(&format!(
        "workloads: {{w: {{manifest: {}, startup: {{init: {{time: 1s, fail: 1}}}}}}}}",
        wrapped("@retryableExitCodes: '9'")
    ));
    assert_eq!(in_init.times("w-0", "dispatched").len(), 4);
}

#[test]
fn an_app_wrappers_resets_do_not_restart_kueues_timer_and_an_eviction_costs_no_retry() {
    let kueue = "controllers: {kueue: {config: {waitForPodsReady: {timeout: 500s}}}}";
    let trace = on_two_nodes(&format!(
        "{kueue}, workloads: {{w: {{manifest: {}, startup: {{init: {{hang: 1}}}}}}}}",
        wrapped("@retryLimit: '2'")
    ));
    let requeues: Vec<_> = trace
        .of("w-0", "requeued")
        .map(|event| (event["t_s"].as_f64().unwrap(), event["by"].as_str().unwrap()))
        .collect();
    assert_eq!(requeues, [(300.0, "appwrapper"), (500.0, "kueue"), (860.0, "appwrapper"), (1060.0, "kueue")]);
    assert_eq!(trace.times("w-0", "failed"), [1480.0]);
}

#[test]
fn an_app_wrapper_that_fails_with_no_pods_left_gives_back_its_quota() {
    let manifest = wrapped("@retryLimit: '0'")
        .replace("parallelism: 1", "backoffLimit: 0")
        .replace("name: a,", "name: a, resources: {requests: {cpu: 4}},");
    let workload = format!("{{manifest: {manifest}, arrivals: {{at: [0s], copies: 3}}, crashes: {{every: 100s}}}}");
    let trace = on_two_nodes(&format!("controllers: {{kueue: {{}}}}, workloads: {{w: {workload}}}"));
    assert_eq!(trace.times("w-2", "dispatched"), [120.0]);
}

#[test]
fn a_job_that_is_ready_at_the_instant_of_a_deadline_is_in_time() {
    let kueue = "controllers: {kueue: {config: {waitForPodsReady: {timeout: 5m}}}}";
    let trace = on_two_nodes(&format!(
        "{kueue}, workloads: {{w: {{manifest: {}, runtime: 1m, startup: {{init: {{time: 5m}}}}}}}}",
        wrapped("")
    ));
    assert_eq!(trace.times("w-0", "completed"), [360.0]);
}

#[test]
fn a_wrapped_pod_has_the_failure_grace_but_no_retry_once_it_is_deleted() {
    let manifest = wrapped("")
        .replace(&job("parallelism: 1", "Never"), "{kind: Pod, spec: {restartPolicy: Never, containers: [{name: a}]}}");
    let failing = on_two_nodes(&format!("workloads: {{w: {{manifest: {manifest}, crashes: {{every: 100s}}}}}}"));
    let drained = trace(
        &format!("pools: {{{POOL}}}, outages: [{{at: 100s, for: 1s, drain: true}}]"),
        &format!("workloads: {{w: {{manifest: {manifest}}}}}"),
    );
    assert_eq!((failing.times("w-0", "requeued")[0], drained.times("w-0", "failed")), (180.0, vec![120.0]));
}

#[test]
fn grove_counts_a_crashing_init_container_as_bad() {
    let template = "{terminationDelay: 30s, cliques: [{name: a, spec: {podSpec: {containers: [{name: a}]}}}]}";
    let workload = format!(
        "{{manifest: {{kind: PodCliqueSet, spec: {{template: {template}}}}}, startup: {{init: {{time: 10s, fail: 1}}}}}}"
    );
    assert_eq!(on_two_nodes(&format!("workloads: {{w: {workload}}}")).times("w-0", "requeued")[0], 40.0);
}

#[test]
fn a_requeue_is_false_only_if_the_boot_would_have_passed_its_probe() {
    let false_share = |boot: &str| {
        let manifest =
            job("parallelism: 1", "Never").replace("name: a,", "name: a, startupProbe: {failureThreshold: 12},");
        let workload = format!(
            "{{manifest: {manifest}, startup: {{boot: {{time: {boot}}}}}, retry: {{timeout: 1m, maxAttempts: 2}}}}"
        );
        let scenario = format!("{{replications: 1, cluster: {{pools: {{{POOL}}}}}, workloads: {{w: {workload}}}}}");
        Sandbox::new().write("s.yaml", scenario).json("run s.yaml")["variants"][0]["metrics"]["false_requeues_per_job"]
            ["mean"]
            .clone()
    };
    assert_eq!([false_share("100s"), false_share("10m")], [1.0, 0.0]);
}

#[test]
fn nvca_kills_restart_loops_and_pull_errors_and_may_be_asked_again() {
    let run = |nvca, startup| {
        on_two_nodes(&format!(
            "controllers: {{nvca: {{{nvca}}}}}, workloads: {{w: {{pods: {{}}, startup: {{{startup}}}}}}}"
        ))
    };
    run("", "boot: {time: 1s, fail: 1}").once_within("w-0", "failed", 600.0, 618.0);
    run("", "imagePull: {time: 1s, fail: 1}").once_within("w-0", "failed", 60.0, 78.0);
    run("workloads: {w: {helm: true}}", "imagePull: {time: 1s, fail: 1}").once_within("w-0", "failed", 90.0, 108.0);
    assert_eq!(run("requestAgain: 1m", "init: {hang: 1}").times("w-0", "requeued").len(), 2);
}

#[test]
fn nvcas_model_cache_is_filled_once_and_dropped_when_idle() {
    let workload =
        "pods: {}, arrivals: {at: [0s, 30m, 4h]}, runtime: 1m, startup: {boot: {time: 500s}, warmBoot: {time: 10s}}";
    let nvca = "{config: {agent: {featureFlags: [CachingSupport]}}, workloads: {w: {modelCache: {fill: 200s}}}}";
    let trace = on_two_nodes(&format!("controllers: {{nvca: {nvca}}}, workloads: {{w: {{{workload}}}}}"));
    for (job, ready) in [("w-0", 210.0), ("w-1", 1810.0), ("w-2", 14_610.0)] {
        trace.once_within(job, "ready", ready, ready + 3.0);
    }
}

#[test]
fn under_kai_grove_places_a_gang_whole_and_starts_cliques_in_order() {
    let clique = |name, cpu| {
        format!(
            "{{name: {name}, spec: {{replicas: 2, podSpec: {{schedulerName: kai-scheduler, containers: [{{name: a, resources: {{requests: {{cpu: {cpu}}}}}, startupProbe: {{periodSeconds: 1, failureThreshold: 99}}}}]}}}}}}"
        )
    };
    let template = format!(
        "{{cliqueStartupType: CliqueStartupTypeInOrder, cliques: [{}, {}]}}",
        clique("first", 2),
        clique("second", 2)
    );
    let set = format!(
        "set: {{manifest: {{kind: PodCliqueSet, spec: {{template: {template}}}}}, arrivals: {{at: [1s]}}, startup: {{boot: {{time: 10s}}}}}}"
    );
    let trace =
        on_two_nodes(&format!("workloads: {{other: {{pods: {{requests: {{cpu: 1}}}}, runtime: 100s}}, {set}}}"));
    assert_eq!(trace.times("set-0", "pod_scheduled"), [100.0; 4]);
    trace.once_within("set-0", "ready", 120.0, 122.0);
}

#[test]
fn a_job_above_its_queues_nominal_quota_preempts_nobody() {
    let policy = "preemption: {withinClusterQueue: LowerPriority}";
    let queues = format!("[{}, {}]", queue("q", "nominalQuota: 4", policy), queue("other", "nominalQuota: 4", ""));
    let job = |priority, count| {
        format!(
            "{{queue: q, priority: {priority}, arrivals: {{at: [{priority}]}}, runtime: 1h, pods: {{count: {count}, requests: {{cpu: 4}}}}}}"
        )
    };
    let trace = on_two_nodes(&format!(
        "controllers: {{kueue: {{queues: {queues}}}}}, workloads: {{low: {}, high: {}}}",
        job(0, 1),
        job(9, 2)
    ));
    assert_eq!(trace.times("high-0", "dispatched"), [3600.0]);
}

#[test]
fn kueue_takes_a_pytorch_job_for_ready_once_its_master_runs() {
    let role = |count| {
        format!(
            "{{replicas: {count}, template: {{spec: {{containers: [{{name: a, resources: {{requests: {{cpu: 2.5}}}}}}]}}}}}}"
        )
    };
    let manifest =
        format!("{{kind: PyTorchJob, spec: {{pytorchReplicaSpecs: {{Master: {}, Worker: {}}}}}}}", role(1), role(2));
    let trace =
        on_two_nodes(&format!("controllers: {{kueue: {{}}}}, workloads: {{w: {{manifest: {manifest}, runtime: 1h}}}}"));
    assert_eq!((trace.times("w-0", "dispatched"), trace.times("w-0", "ready")), (vec![0.0], vec![]));
}

#[test]
fn a_graph_is_restored_from_its_snapshot_only_if_its_workers_opt_in() {
    let config =
        "{checkpoint: {enabled: true}, namespace: {restricted: a}, mpi: {sshSecretName: a, sshSecretNamespace: a}}";
    for (enabled, boot) in [(true, 1.0), (false, 30.0)] {
        let services = format!(
            "{{a: {{componentType: worker, checkpoint: {{enabled: {enabled}}}}}, b: {{componentType: frontend}}}}"
        );
        let rest = "arrivals: {at: [0s, 1h]}, startup: {boot: {time: 30s}, warmBoot: {time: 1s}}";
        let workload = format!("{{manifest: {{kind: DynamoGraphDeployment, spec: {{services: {services}}}}}, {rest}}}");
        let trace =
            on_two_nodes(&format!("controllers: {{dynamo: {{config: {config}}}}}, workloads: {{w: {workload}}}"));
        trace.once_within("w-1", "ready", 3600.0 + boot, 3620.0 + boot);
    }
}

/// Skips are uniform from 1 to 50 fetches of 3 s, so one that is under way has E[X^2] / 2E[X] = 50.5 s left.
#[test]
fn nvca_is_still_skipping_fetches_when_a_request_at_last_fits() {
    let job = |gpus, at| {
        format!("{{pods: {{requests: {{nvidia.com/gpu: {gpus}}}}}, arrivals: {{at: [{at}]}}, runtime: 3000.5s}}")
    };
    let cluster = "{pools: {all: {count: 1, allocatable: {nvidia.com/gpu: 8}}}}";
    let scenario = format!(
        "{{horizon: 1d, replications: 2000, cluster: {cluster}, controllers: {{nvca: {{}}}}, workloads: {{a: {}, b: {}}}}}",
        job(4, 0),
        job(8, 10)
    );
    let result = Sandbox::new().write("s.yaml", scenario).json("run s.yaml");
    let wait = result["variants"][0]["workloads"]["b"]["wait_mean_s"]["mean"].as_f64().unwrap();
    assert!((wait - 2992.0 - 50.5).abs() < 4.0, "{wait}");
}

#[test]
fn a_story_tells_the_backoff_from_the_wait_for_quota_after_it() {
    let job = |more| format!("{{pods: {{count: 2, requests: {{cpu: 4}}}}, runtime: 2h, {more}}}");
    let workloads = format!("{{w: {}, other: {}}}", job("startup: {init: {hang: 1}}"), job("arrivals: {at: [1]}"));
    let scenario = format!(
        "{{horizon: 3h, overtime: 0s, cluster: {{pools: {{{POOL}}}}}, controllers: {{kueue: {{}}}}, workloads: {workloads}}}"
    );
    let story = Sandbox::new().write("s.yaml", scenario).ok("trace s.yaml --job w-0");
    assert!(
        story.contains("60 s  requeued: kueue") && story.contains("119 min  queued: kueue: its backoff is over"),
        "{story}"
    );
}
