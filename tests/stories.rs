//! Small stories whose times are worked out from upstream's rules.

mod common;

use common::Sandbox;
use serde_json::Value;

/// Two nodes of 4 CPUs and 4 GPUs, in the zones `a` and `b`.
const POOL: &str = "all: {count: 2, allocatable: {cpu: 4, memory: 64Gi, nvidia.com/gpu: 4}, zones: [a, b]}";

struct Trace(Vec<Value>);

fn trace(cluster: &str, rest: &str) -> Trace {
    let out = Sandbox::new()
        .write("s.yaml", format!("{{horizon: 6h, overtime: 0s, cluster: {{{cluster}}}, {rest}}}"))
        .ok("trace s.yaml --format json");
    Trace(out.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn on_two_nodes(rest: &str) -> Trace {
    trace(&format!("pools: {{{POOL}}}"), rest)
}

impl Trace {
    fn of(&self, job: &str, event: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |found| found["job"] == job && found["event"] == event)
    }

    fn times(&self, job: &str, event: &str) -> Vec<f64> {
        self.of(job, event).map(|event| event["t_s"].as_f64().unwrap()).collect()
    }

    #[track_caller]
    fn once_within(&self, job: &str, event: &str, low: f64, high: f64) {
        assert!(
            matches!(self.times(job, event)[..], [time] if (low..=high).contains(&time)),
            "{event}: {:?}",
            self.times(job, event)
        );
    }
}

fn job(spec: &str, restart: &str) -> String {
    format!(
        "{{kind: Job, spec: {{{spec}, template: {{spec: {{restartPolicy: {restart}, containers: [{{name: a, image: 'a:1'}}]}}}}}}}}"
    )
}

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
fn a_lost_nodes_pod_is_replaced_after_the_eviction_delay_and_a_drained_ones_at_once() {
    let workloads = "workloads: {w: {pods: {count: 2, requests: {cpu: 2}}, runtime: 1h}}";
    let outage = |drain| {
        trace(&format!("pools: {{{POOL}}}, outages: [{{at: 100s, for: 2h, count: 1, drain: {drain}}}]"), workloads)
    };
    outage(false).once_within("w-0", "completed", 450.0 + 3600.0, 455.0 + 3600.0);
    outage(true).once_within("w-0", "completed", 3700.0, 3700.0);
}

#[test]
fn a_higher_priority_preempts_the_fewest_pods_and_waits_for_them_to_go() {
    let low = "low: {pods: {requests: {cpu: 2}}, arrivals: {at: [0s], copies: 4}, runtime: 1h, teardown: 30s}";
    let trace = on_two_nodes(&format!(
        "workloads: {{{low}, high: {{pods: {{requests: {{cpu: 1}}}}, priority: 5, arrivals: {{at: [1m]}}, runtime: 10s}}}}"
    ));
    assert_eq!(trace.times("high-0", "pod_scheduled"), [90.0]);
    assert_eq!(trace.0.iter().filter(|event| event["reason"] == "preempted").count(), 1);
}

#[test]
fn a_burst_queues_at_a_scheduler_with_a_throughput() {
    let trace = on_two_nodes(
        "scheduler: {kube: {podsPerSecond: 2}}, workloads: {w: {pods: {count: 3}, arrivals: {at: [10s]}}}",
    );
    assert_eq!(trace.times("w-0", "pod_scheduled"), [10.0, 10.5, 11.0]);
}

#[test]
fn shares_of_a_gpu_do_not_add_up_across_devices() {
    let cluster = "pools: {one: {count: 1, allocatable: {nvidia.com/gpu: 2}}}";
    let trace = trace(
        cluster,
        "workloads: {w: {pods: {requests: {nvidia.com/gpu: 0.6}}, arrivals: {at: [0s], copies: 3}, runtime: 50s}}",
    );
    assert_eq!(trace.times("w-2", "pod_scheduled"), [50.0]);
}

#[test]
fn an_idle_node_is_removed_and_paid_for_only_while_it_is_there() {
    let pool = "{count: 0, allocatable: {cpu: 4}, costPerHour: 6, autoscale: {max: 9, provision: 10m, idle: 20m}}";
    let scenario = format!(
        "{{replications: 1, cluster: {{pools: {{all: {pool}}}}}, workloads: {{w: {{pods: {{count: 3, requests: {{cpu: 2}}}}, runtime: 30m}}}}}}"
    );
    assert_eq!(
        Sandbox::new().write("s.yaml", scenario).json("run s.yaml")["variants"][0]["metrics"]["cost"]["mean"],
        12.0
    );
}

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
fn the_autoscaler_buys_only_what_a_gang_lacks() {
    let cliques =
        "[{name: a, spec: {replicas: 3, podSpec: {containers: [{name: a, resources: {requests: {cpu: 4}}}]}}}]";
    let cluster = "pools: {all: {count: 2, allocatable: {cpu: 4}, autoscale: {max: 9, provision: 1m}}}";
    let trace = trace(
        cluster,
        &format!("workloads: {{w: {{manifest: {{kind: PodCliqueSet, spec: {{template: {{cliques: {cliques}}}}}}}}}}}"),
    );
    assert_eq!((trace.times("", "node_up"), trace.times("w-0", "ready")), (vec![60.0], vec![60.0]));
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
    let trace = on_two_nodes(&format!(
        "controllers: {{nvca: {{workloads: {{w: {{modelCache: {{fill: 200s}}}}}}}}}}, workloads: {{w: {{{workload}}}}}"
    ));
    for (job, ready) in [("w-0", 210.0), ("w-1", 1810.0), ("w-2", 14_610.0)] {
        trace.once_within(job, "ready", ready, ready + 3.0);
    }
}

#[test]
fn grove_places_a_gang_whole_and_starts_cliques_in_order() {
    let clique = |name, cpu| {
        format!(
            "{{name: {name}, spec: {{replicas: 2, podSpec: {{containers: [{{name: a, resources: {{requests: {{cpu: {cpu}}}}}, startupProbe: {{periodSeconds: 1, failureThreshold: 99}}}}]}}}}}}"
        )
    };
    let template = format!(
        "{{cliqueStartupType: CliqueStartupTypeInOrder, cliques: [{}, {}]}}",
        clique("first", 1),
        clique("second", 3)
    );
    let set = format!(
        "set: {{manifest: {{kind: PodCliqueSet, spec: {{template: {template}}}}}, startup: {{boot: {{time: 10s}}}}}}"
    );
    let trace =
        on_two_nodes(&format!("workloads: {{other: {{pods: {{requests: {{cpu: 1}}}}, runtime: 100s}}, {set}}}"));
    assert_eq!(trace.times("set-0", "pod_scheduled"), [100.0; 4]);
    trace.once_within("set-0", "ready", 120.0, 122.0);
}

#[test]
fn a_burst_oversells_one_node_under_cubemaster_unless_it_reports_at_once() {
    let peak = |interval: &str, gap: &str| {
        let cube = format!(
            "{{ties: fixed, reportInterval: {interval}, createTime: 0s, config: {{scheduler: {{priority_select_num: 1, filter: {{enable_filters: [cpu]}}}}}}}}"
        );
        let workload = format!("{{pods: {{requests: {{cpu: 1}}}}, arrivals: {{every: {gap}}}}}");
        let scenario = format!(
            "{{horizon: 36ms, replications: 1, cluster: {{pools: {{{POOL}}}}}, scheduler: {{cubemaster: {cube}}}, workloads: {{w: {workload}}}}}"
        );
        Sandbox::new().write("s.yaml", scenario).json("run s.yaml")["variants"][0]["metrics"]["oversold_peak_share"]["mean"].as_f64().unwrap()
    };
    assert_eq!([peak("1h", "1ms"), peak("0s", "1ms")], [0.5, 0.0]);
}

#[test]
fn a_loop_in_which_time_stands_still_is_an_error() {
    let scenario = format!(
        "{{cluster: {{pools: {{{POOL}}}}}, workloads: {{w: {{pods: {{}}, startup: {{init: {{fail: 1}}}}, retry: {{backoff: {{initial: 0s}}}}}}}}}}"
    );
    assert!(Sandbox::new().write("s.yaml", scenario).refusal("run s.yaml").contains("time does not advance"));
}

#[test]
fn every_built_in_runs_and_its_variants_differ() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_string();
        let result = Sandbox::new().json(&format!("run {name} --replications 1"));
        assert!(
            result["variants"]
                .as_array()
                .unwrap()
                .iter()
                .any(|variant| variant["metrics"] != result["variants"][0]["metrics"]),
            "{name}"
        );
    }
}

#[test]
fn packing_counts_what_fits() {
    let pods: String = (0..10).map(|pod| format!("p{pod},1000,1024,1,400,\n")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\na,64000,262144,2,T4\nb,64000,262144,2,T4\n");
    let result = sandbox
        .write("pods.csv", format!("name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n{pods}"))
        .json("pack nodes.csv pods.csv");
    assert_eq!(result["variants"].as_array().unwrap().len(), 8);
    for variant in result["variants"].as_array().unwrap() {
        let mean = |metric: &str| variant["metrics"][metric]["mean"].as_f64().unwrap();
        assert!(
            (mean("gpu_allocation") - 0.8).abs() < 1e-9 && (mean("gpu_fragmentation") - 0.2).abs() < 1e-9,
            "{}",
            variant["name"]
        );
    }
}
