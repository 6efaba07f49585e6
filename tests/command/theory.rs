//! Agreement with closed-form results, and with a published experiment.

use requeue_sim::{Interval, Scenario};

/// A metric of a scenario's one variant.
fn measure<const N: usize>(scenario: &str, metrics: [&str; N]) -> [Interval; N] {
    let results = requeue_sim::run(&Scenario::parse(scenario).unwrap()).unwrap();
    metrics.map(|metric| results.metric("baseline", metric).unwrap())
}

/// The truth is within twice the 95% interval, and that interval is narrow enough to mean something.
#[track_caller]
fn assert_agrees(got: Interval, truth: f64) {
    let half = got.high - got.mean;
    assert!((got.mean - truth).abs() <= 2.0 * half + 1e-9 && half < 0.08 * truth, "{got:?} against {truth}");
}

fn servers(count: u32, per_hour: f64, runtime: &str, more: &str) -> String {
    format!(
        "{{horizon: 8000h, warmup: 100h, replications: 12, cluster: {{pools: {{all: {{count: {count}, allocatable: {{cpu: 1}}}}}}}},
          workloads: {{job: {{pods: {{requests: {{cpu: 1}}}}, arrivals: {{perHour: {per_hour}}}, runtime: {runtime}}}}}, {more}}}"
    )
}

#[test]
fn waits_follow_erlang_c_whoever_holds_the_queue() {
    let (count, offered) = (4, 2.8);
    let blocked = (1..=count).fold(1.0, |blocked, n| offered * blocked / (f64::from(n) + offered * blocked));
    let waits = blocked / (1.0 - offered / f64::from(count) * (1.0 - blocked));
    for controllers in ["controllers: {}", "controllers: {kueue: {}}"] {
        let scenario = servers(count, offered, "{exponential: {mean: 1h}}", controllers);
        let [mean, p95, allocation, backlog] =
            measure(&scenario, ["wait_mean_s", "wait_p95_s", "cpu_allocation", "backlog_mean"]);
        let scale = 3600.0 / (f64::from(count) - offered);
        assert_agrees(mean, waits * scale);
        assert_agrees(p95, libm::log(waits / 0.05) * scale);
        assert_agrees(allocation, 0.7);
        assert!((backlog.mean / (offered * waits * scale / 3600.0) - 1.0).abs() < 0.2, "Little's law: {backlog:?}");
    }
}

#[test]
fn waits_follow_pollaczek_khinchine() {
    let [mean] = measure(&servers(1, 0.6, "{uniform: {min: 0s, max: 2h}}", "seed: 2"), ["wait_mean_s"]);
    assert_agrees(mean, 3600.0 * 0.6 * (4.0 / 3.0) / (2.0 * 0.4));
}

const ROOMY: &str = "cluster: {pools: {all: {count: 8, allocatable: {cpu: 64}}}, bottlenecks: {disk: {capacity: 1}}}";

#[test]
fn restarts_follow_the_geometric_law() {
    let job = "pods: {count: 3}, arrivals: {perHour: 20}, runtime: 1m, startup: {init: {time: {exponential: {mean: 60s}}, hang: 0.1}},
               retry: {timeout: 120s, backoff: {initial: 30s, factor: 1}}";
    let scenario = format!("{{horizon: 100h, replications: 12, {ROOMY}, workloads: {{job: {{{job}}}}}}}");
    let [requeues, false_ones, lost] =
        measure(&scenario, ["requeues_per_job", "false_requeues_per_job", "time_requeued_mean_s"]);
    let (healthy, in_time) = (libm::pow(0.9, 3.0), libm::pow(1.0 - libm::exp(-2.0), 3.0));
    assert_agrees(requeues, 1.0 / (healthy * in_time) - 1.0);
    assert_agrees(false_ones, (1.0 - in_time) / in_time);
    assert_agrees(lost, 30.0 * (1.0 / (healthy * in_time) - 1.0));
}

#[test]
fn a_shared_bottleneck_is_processor_sharing() {
    let job = "pods: {}, arrivals: {perHour: 30}, runtime: 1s, startup: {init: {time: 60s, uses: disk}}";
    let [ready] = measure(
        &format!("{{horizon: 300h, replications: 12, {ROOMY}, workloads: {{job: {{{job}}}}}}}"),
        ["time_to_ready_mean_s"],
    );
    assert_agrees(ready, 60.0 / (1.0 - 0.5));
}

#[test]
fn lost_work_follows_daly() {
    let job = "pods: {count: 4}, runtime: 400h, crashes: {every: {exponential: {mean: 40h}}}, checkpoint: {every: 2h, cost: 2m, restore: 10m}";
    let [turnaround] = measure(
        &format!("{{overtime: 99d, replications: 200, {ROOMY}, workloads: {{job: {{{job}}}}}}}"),
        ["turnaround_mean_s"],
    );
    let daly = 200.0 * 36_000.0 * libm::exp(600.0 / 36_000.0) * libm::expm1(7320.0 / 36_000.0);
    assert!(
        (turnaround.mean - daly).abs() < 2.0 * (turnaround.high - turnaround.mean) + 120.0,
        "{turnaround:?} against {daly}"
    );
}

#[test]
fn swing_and_bursts_keep_the_mean_rate() {
    let daily = (0..24).map(|hour| (hour % 5).to_string()).collect::<Vec<_>>().join(",");
    let job = format!(
        "pods: {{}}, runtime: 1s, arrivals: {{perHour: 5, burst: 4, daily: [{daily}], weekly: [3, 1, 1, 1, 1, 0, 0]}}"
    );
    for (horizon, hours) in [("14d", 336.0), ("1d", 72.0)] {
        let [jobs] = measure(
            &format!("{{horizon: {horizon}, replications: 60, {ROOMY}, workloads: {{job: {{{job}}}}}}}"),
            ["jobs_submitted"],
        );
        assert_agrees(jobs, 5.0 * hours);
    }
}

#[test]
fn failover_times_follow_the_leases() {
    let failover = |config: &str| {
        let config = format!("{{mpi: {{sshSecretName: a, sshSecretNamespace: b}}, {config}}}");
        let dynamo = format!("{{config: {config}, operator: {{replicas: 2, restart: 1h, crashes: {{every: 2h}}}}}}");
        measure(
            &format!(
                "{{horizon: 30d, {ROOMY}, controllers: {{dynamo: {dynamo}}}, workloads: {{job: {{pods: {{}}}}}}}}"
            ),
            ["failover_mean_s"],
        )[0]
    };
    assert_agrees(failover("namespace: {restricted: ml}"), 25.0);
    let roles = "rbac: {plannerClusterRoleName: a, dgdrProfilingClusterRoleName: b, eppClusterRoleName: c}";
    assert!((failover(&format!("{roles}, leaderElection: {{enabled: true, id: x}}")).mean - 17.4).abs() < 0.1);
}

/// Means and standard deviations of 500 runs of aws-samples/aws-arch-backoff-simulator at 66cb169, for 10, 50 and 100
/// clients: the writes that reach the server, and the milliseconds until the last client is done.
#[test]
fn jitter_reproduces_the_aws_experiment() {
    const RUNS: f64 = 100.0;
    let published = [
        ("0s", "none", [(51.2, 3.9), (691.7, 17.9), (2421.4, 31.3)], [(382.0, 34.0), (1140.0, 42.0), (2029.0, 44.0)]),
        (
            "10ms",
            "none",
            [(51.3, 4.1), (623.2, 28.6), (1851.0, 59.0)],
            [(3647.0, 1306.0), (36422.0, 3248.0), (63351.0, 3742.0)],
        ),
        (
            "10ms",
            "equal",
            [(42.4, 2.7), (347.3, 6.1), (812.7, 7.8)],
            [(727.0, 202.0), (4322.0, 654.0), (6623.0, 650.0)],
        ),
        ("10ms", "full", [(39.0, 2.2), (332.1, 4.6), (795.9, 6.8)], [(459.0, 98.0), (2922.0, 534.0), (4923.0, 502.0)]),
        (
            "5ms",
            "decorrelated",
            [(37.7, 2.2), (374.6, 12.4), (1000.2, 29.2)],
            [(428.0, 81.0), (2230.0, 526.0), (4592.0, 648.0)],
        ),
    ];
    let storm = Scenario::open("retry-storm").unwrap().set("replications", &RUNS.to_string()).unwrap();
    for (initial, jitter, calls, times) in published {
        for (index, clients) in [10.0, 50.0, 100.0].into_iter().enumerate() {
            let settings = [("jitter", jitter), ("initial", initial), ("copies", &clients.to_string())];
            let scenario = settings
                .into_iter()
                .try_fold(storm.clone(), |scenario, (key, value)| scenario.set(key, value))
                .unwrap();
            let results = requeue_sim::run(&scenario).unwrap();
            let mean = |metric| results.metric("baseline", metric).unwrap().mean;
            let got = [
                (clients * (1.0 + mean("requeues_per_job")), calls[index]),
                (1000.0 * mean("time_to_ready_max_s"), times[index]),
            ];
            for (got, (want, deviation)) in got {
                assert!(
                    (got - want).abs() < 4.0 * deviation * (1.0 / RUNS + 1.0 / 500.0).sqrt(),
                    "{jitter}, {clients} clients: {got} against {want}"
                );
            }
        }
    }
}

#[test]
fn a_short_horizon_with_no_warmup_shows_the_steady_state() {
    let (count, offered) = (10, 8.0);
    let blocked = (1..=count).fold(1.0, |blocked, n| offered * blocked / (f64::from(n) + offered * blocked));
    let waits = blocked / (1.0 - offered / f64::from(count) * (1.0 - blocked));
    let scenario = servers(count, offered, "{exponential: {mean: 1h}}", "overtime: 2d")
        .replace("horizon: 8000h, warmup: 100h, replications: 12", "horizon: 4h, replications: 4000");
    let [backlog, allocation] = measure(&scenario, ["backlog_mean", "cpu_allocation"]);
    assert_agrees(backlog, offered * waits / (f64::from(count) - offered));
    assert_agrees(allocation, 0.8);
}
