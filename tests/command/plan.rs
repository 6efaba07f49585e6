//! `plan` from the outside: against closed-form results, and as the docs show it.

use crate::common::Sandbox;
use serde_json::{Value, json};

const HEAD: &str = "apiVersion: requeue-sim/v1\nkind: Scenario\n";

fn sandbox(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", scenario);
    sandbox
}

fn mean(entry: &Value, metric: &str) -> f64 {
    entry["metrics"][metric]["mean"].as_f64().unwrap()
}

/// The mean wait of an M/M/c queue, in mean run times.
fn erlang_c(servers: u32, offered: f64) -> f64 {
    let blocked = (1..=servers).fold(1.0, |blocked, n| offered * blocked / (f64::from(n) + offered * blocked));
    let spare = f64::from(servers) - offered;
    if spare > 0.0 { blocked / (1.0 - offered / f64::from(servers) * (1.0 - blocked)) / spare } else { f64::INFINITY }
}

/// Three jobs an hour, each of which takes a core for an hour.
fn queue(pools: &str) -> Sandbox {
    sandbox(&format!(
        "{HEAD}horizon: 100d\nwarmup: 2d\ncluster: {{pools: {{{pools}}}}}\nworkloads:\n  job:\n    \
         pods: {{count: 1, requests: {{cpu: 1}}}}\n    arrivals: {{perHour: 3}}\n    runtime: {{exponential: {{mean: 1h}}}}\n"
    ))
}

const SMALL: &str = "small: {count: 6, allocatable: {cpu: 1, memory: 4Gi}, costPerHour: 2}";

#[test]
fn the_count_for_each_level_of_demand_is_erlangs() {
    let result = queue(SMALL).json("plan s.yaml --require wait_mean_s<=5m --growth 0%,50%,100%");
    for (level, offered) in result["levels"].as_array().unwrap().iter().zip([3.0, 4.5, 6.0]) {
        let servers = (1..).find(|&servers| erlang_c(servers, offered) <= 5.0 / 60.0).unwrap();
        assert_eq!(level["best"]["params"]["small.count"], servers);
        assert_eq!(level["best"]["cost_per_month"], f64::from(servers) * 2.0 * 730.0);
        assert_eq!(level["best"]["limiting"]["small"]["resource"], "cpu");
        let one_more = mean(&level["neighbours"][1], "wait_mean_s") / 3600.0;
        assert!((one_more / erlang_c(servers + 1, offered) - 1.0).abs() < 0.25);
    }
}

#[test]
fn the_most_load_is_just_below_erlangs() {
    let load = queue(SMALL).json("plan s.yaml --require wait_mean_s<=5m --most-load")["best"]["load"].as_f64().unwrap();
    assert!(erlang_c(6, 3.0 * load) <= 5.0 / 60.0 && erlang_c(6, 3.0 * load * 1.06) > 5.0 / 60.0, "{load}");
}

#[test]
fn two_pools_are_mixed_for_the_least_cost() {
    let sandbox = queue(&format!("{SMALL}, large: {{count: 1, allocatable: {{cpu: 4, memory: 4Gi}}, costPerHour: 5}}"));
    // Five cores give 7 minutes and four give 31.
    let result = sandbox.json("plan s.yaml --require wait_mean_s<=12m");
    assert_eq!(result["best"]["params"], json!({"small.count": 1, "large.count": 1}));
}

#[test]
fn no_plan_wins_by_stranding_a_service() {
    let pools = "{cpu: {count: 1, allocatable: {cpu: 8}}, gpu: {count: 2, allocatable: {cpu: 1, nvidia.com/gpu: 8}}}";
    let workloads =
        "{job: {pods: {}, arrivals: {perHour: 9}, runtime: 1m}, model: {pods: {requests: {nvidia.com/gpu: 8}}}}";
    let mixed = sandbox(&format!("{HEAD}horizon: 1d\ncluster: {{pools: {pools}}}\nworkloads: {workloads}"));
    assert_eq!(mixed.json("plan s.yaml --require job.wait_p95_s<=1m")["best"]["params"]["gpu.count"], 1);
}

#[test]
fn a_plan_keeps_room_for_the_pods_that_run_on_the_nodes_that_it_removes() {
    let node = |n| format!("{{kind: Node, metadata: {{name: n{n}}}, status: {{allocatable: {{cpu: 8}}}}}}");
    let pod =
        |n| format!("{{kind: Pod, spec: {{nodeName: n{n}, containers: [{{resources: {{requests: {{cpu: 3}}}}}}]}}}}");
    let [nodes, pods] =
        [(0..6).map(node).collect::<Vec<_>>().join(", "), (0..6).map(pod).collect::<Vec<_>>().join(", ")];
    let workloads = "{job: {pods: {}, arrivals: {perHour: 1}, runtime: 1m}}";
    let sandbox = sandbox(&format!(
        "{HEAD}horizon: 1d\ncluster: {{nodes: [{nodes}], running: [{pods}]}}\nworkloads: {workloads}"
    ));
    assert_eq!(sandbox.json("plan s.yaml --require wait_p95_s<=1m")["best"]["params"]["n.count"], 3);
}

#[test]
fn a_range_that_is_too_small_gives_its_nearest_miss_and_status_one() {
    for (flags, words) in [
        ("--param small.count=1..4", "The nearest miss is small.count=4: it misses wait_mean_s<=5m"),
        ("--param small.count=1..2", "its queue only grows"),
        ("--require cpu_allocation>=70%", "misses cpu_allocation>=70%"),
    ] {
        let ended = queue(SMALL).run(&format!("plan s.yaml --require wait_mean_s<=5m {flags}"));
        assert!(ended.status == Some(1) && ended.out.replace('\n', " ").contains(words), "{}", ended.out);
    }
}

#[test]
fn a_busy_workload_does_not_hide_that_a_rare_one_is_overloaded() {
    let pools = "{gpu: {count: 8, allocatable: {nvidia.com/gpu: 8}}, cpu: {count: 1, allocatable: {cpu: 64}}}";
    let (busy, rare) = (
        "{pods: {requests: {cpu: 2}}, arrivals: {perHour: 100}, runtime: 5m}",
        "{pods: {requests: {nvidia.com/gpu: 8}}, arrivals: {perHour: 1}, runtime: 4h}",
    );
    let scenario = format!(
        "{{horizon: 7d, replications: 8, cluster: {{pools: {pools}}}, workloads: {{busy: {busy}, rare: {rare}}}}}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", scenario);
    let is_overloaded = |count: u32| {
        sandbox.json(&format!("run s.yaml --set gpu.count={count}"))["warnings"].to_string().contains("overloaded")
    };
    assert_eq!([2, 3, 5].map(is_overloaded), [true, true, false]);
    let planned = sandbox.json("plan s.yaml --param gpu.count=4,8 --require wait_p95_s<=10m");
    assert_eq!((&planned["best"]["params"]["gpu.count"], &planned["best"]["worst_off"]), (&json!(8), &json!("rare")));
    assert!(sandbox.refusal("run s.yaml --vary gpu.count=1,2 --vary pools.gpu.count=3,4").contains("varied twice"));
}

#[test]
fn threads_change_nothing() {
    let (sandbox, line) = (queue(SMALL), "plan s.yaml --set horizon=5d --require wait_p95_s<=1m");
    let [one, many] = [1, 5].map(|threads| sandbox.ok(&format!("{line} --threads {threads} --format json")));
    assert!(one == many);
}

#[test]
fn bad_requests_are_refused_with_the_remedy() {
    let sandbox = queue(SMALL);
    for (line, words) in [
        ("plan s.yaml --param arrivals.perHour=1..2 --require cost<=1", "small.count"),
        ("plan s.yaml --param small.count=9..2 --require cost<=1", "write 2..9"),
        ("plan s.yaml --param small.count=1..99999999999 --require cost<=1", "REQUEUE_SIM_MAX_NODES"),
        ("plan s.yaml --growth 30 --require cost<=1", "30%"),
        ("plan s.yaml --require failovers<=1", "gives no failovers"),
    ] {
        let refusal = sandbox.refusal(line);
        assert!(refusal.contains(words), "{line}: {refusal}");
    }
}

#[test]
fn the_walk_through_shows_what_the_commands_print() {
    crate::manual::replay("plan");
}

#[test]
fn no_workload_starves_unless_it_is_allowed_to() {
    let workloads = "{small: {pods: {requests: {cpu: 1}}, arrivals: {at: [0s], copies: 99}, runtime: 1h}, \
                     8x: {pods: {requests: {cpu: 100, nvidia.com/gpu: 8}}, arrivals: {at: [1m]}, runtime: 1h}}";
    let pools = "{p: {count: 1, allocatable: {cpu: 100, nvidia.com/gpu: 8}, costPerHour: 1}}";
    let settings = "currency: EUR\nscheduler: {gpu: {policy: best-fit}}";
    let sandbox = sandbox(&format!("{HEAD}{settings}\ncluster: {{pools: {pools}}}\nworkloads: {workloads}"));
    for (flags, words) in [
        ("wait_p95_s<=1m", "--require '8x.wait_p95_s<=1d'"),
        ("wait_p95_s<=1m --require 8x.wait_p95_s<=1d", "Keep the cluster as it is"),
        ("8x.wait_p95_s<=1m", "Buy 1 more node, so that 95% of 8-GPU jobs start within a minute."),
        ("8x.wait_p95_s<=1m", "costs 1,460 EUR a month, 730 EUR more than now. Set p.count=2."),
    ] {
        let finding = sandbox.json(&format!("plan s.yaml --require {flags}"))["finding"].to_string();
        assert!(finding.contains(words), "{finding}");
    }
}

#[test]
fn nodes_without_prices_weigh_by_size_and_unusable_pools_stay() {
    let pools = "{control: {count: 1, allocatable: {cpu: 64}, taints: [{key: k, effect: NoSchedule}]}, \
                 cpu: {count: 0, allocatable: {cpu: 16}}, gpu: {count: 1, allocatable: {cpu: 96, nvidia.com/gpu: 8}}}";
    let workloads = "{etl: {pods: {requests: {cpu: 8}}, arrivals: {at: [0s], copies: 22}, runtime: 1h}}";
    let sandbox = sandbox(&format!("{HEAD}replications: 2\ncluster: {{pools: {pools}}}\nworkloads: {workloads}"));
    let line = "plan s.yaml --require wait_mean_s<=1m --replications 2";
    assert_eq!(sandbox.json(line)["best"]["params"], json!({"cpu.count": 11, "gpu.count": 0}));
    let one_price = format!("{line} --set cpu.costPerHour=1");
    assert!(sandbox.refusal(&one_price).contains("no price for gpu"));
    let owned = sandbox.json(&format!("{one_price} --set gpu.costPerHour=0"));
    assert_eq!(owned["best"]["params"], json!({"cpu.count": 0, "gpu.count": 2}));
}

/// With as many nodes on demand as it takes, the number of busy ones is Poisson. A reserved node at 0.4 of their price
/// pays if it is busy over 40% of the time: with a mean of 6, the sixth is (55%) and the seventh hardly (39%).
#[test]
fn reserved_nodes_are_bought_as_long_as_they_replace_dearer_ones() {
    let pools = "reserved: {count: 1, allocatable: {cpu: 1}, costPerHour: 0.4}, burst: {count: 0, \
                 allocatable: {cpu: 1}, costPerHour: 1, autoscale: {max: 30, provision: 1s, idle: 1s}}";
    let result = queue(pools).json("plan s.yaml --set horizon=10d --set perHour=6 --require wait_p95_s<=10m");
    assert!((5..=8).contains(&result["best"]["params"]["reserved.count"].as_u64().unwrap()), "{}", result["finding"]);
    assert!(result["best"]["cost_per_month"].as_f64() < result["baseline"]["cost_per_month"].as_f64());
}

#[test]
fn an_open_range_widens_and_a_clear_answer_is_exact() {
    let workloads = "{job: {pods: {requests: {cpu: 1}}, arrivals: {at: [0s], copies: 301}, runtime: 1h}}";
    let pools = "{p: {count: 1, allocatable: {cpu: 1}}}";
    let sandbox =
        sandbox(&format!("{HEAD}backtest: {{sizeError: -0.1}}\ncluster: {{pools: {pools}}}\nworkloads: {workloads}"));
    let result = sandbox.json("plan s.yaml --require wait_mean_s<=5 --replications 2");
    assert_eq!(
        (&result["best"]["params"]["p.count"], &result["best"]["range"]["p.count"]),
        (&json!(301), &json!([273, 335]))
    );
    assert!(result["finding"].to_string().contains("from 273 to 335 nodes"));
    // The scheduler needs 4 s for them all, however many nodes there are.
    let never = sandbox.run("plan s.yaml --require wait_p99_s<=1 --replications 2");
    assert!(never.status == Some(1) && never.out.replace('\n', " ").contains("is 3.96 s"), "{}", never.out);
}

#[test]
fn there_is_room_for_the_pods_that_a_job_grows_by() {
    let pod = "{spec: {containers: [{name: a, resources: {requests: {cpu: 1}}}]}}";
    let spec = format!(
        "{{enableInTreeAutoscaling: true, headGroupSpec: {{template: {pod}}}, \
         workerGroupSpecs: [{{groupName: g, maxReplicas: 20, template: {pod}}}]}}"
    );
    let workloads = format!("{{ray: {{manifest: {{kind: RayCluster, spec: {spec}}}, replicasNeeded: {{g: 10}}}}}}");
    let pools = "{p: {count: 1, allocatable: {cpu: 4, memory: 64Gi}}}";
    let sandbox = sandbox(&format!("{HEAD}cluster: {{pools: {pools}}}\nworkloads: {workloads}"));
    // With its autoscaler, the head takes 1.5 CPUs.
    assert_eq!(sandbox.json("plan s.yaml --require wait_p95_s<=1m")["best"]["params"]["p.count"], 3);
}

#[test]
fn too_few_jobs_cannot_show_that_failures_are_rare() {
    let ended = queue(SMALL).run("plan s.yaml --set horizon=3d --replications 2 --require failed_share<=0.001%");
    assert!(ended.status == Some(1) && ended.out.replace('\n', " ").contains("at least 600,000 jobs"), "{}", ended.out);
}

#[test]
fn what_init_guesses_is_named_and_reaches_the_headline() {
    let pod = "{restartPolicy: Never, initContainers: [{name: i, command: [sh, -c, sleep 200]}], \
               containers: [{name: a, resources: {requests: {cpu: 1}}}]}";
    let queued = "metadata: {name: j, labels: {kueue.x-k8s.io/queue-name: q}}";
    let sandbox = Sandbox::new();
    for (metadata, hangs) in [("metadata: {name: j}", false), (queued, true)] {
        sandbox.write(
            "job.yaml",
            format!("{{kind: Job, {metadata}, spec: {{parallelism: 4, template: {{spec: {pod}}}}}}}"),
        );
        let scenario = sandbox.ok("init job.yaml");
        let all = ["p50: 3m50s", "changes: 1d", "How long init containers take", "(`per`) is not known"];
        assert!(
            all.iter().all(|words| scenario.contains(words)) && scenario.contains("hang: 0.005") == hangs,
            "{scenario}"
        );
        sandbox.write("s.yaml", scenario);
    }
    let finding = sandbox.json("plan s.yaml --replications 2 --require wait_p95_s<=1h")["finding"].to_string();
    assert!(["twice the load takes", "The nodes are a guess"].iter().all(|words| finding.contains(words)), "{finding}");
}
