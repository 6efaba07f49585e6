//! The speed and memory of whole simulations, in pods placed each second on one thread unless a name says otherwise.
//! `docs/performance.md` has the figures.

mod models;
mod simcore_queue;

use criterion::{Criterion, SamplingMode, Throughput};
use models::{
    autoscaled, fair_queues, full_cohort, gangs, instance_types, karpenter, month, placement, pools, queue, queues,
    services, spot, spread, under,
};
use requeue_sim::{Packing, Scenario};
use serde_json::{Value, json};
use std::fmt::Write;
use std::time::Duration;

/// Gives the pods that were placed in a replication.
fn simulate(scenario: &Scenario, threads: usize) -> f64 {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
    let results = pool.install(|| requeue_sim::run(scenario)).expect("the scenario runs");
    results.metric("baseline", "pods_scheduled").expect("it is a metric").mean
}

fn parse(model: &Value) -> Scenario {
    Scenario::parse(&model.to_string()).expect("the scenario is valid")
}

/// The most memory that this process has had, where Linux tells. Run one benchmark alone to learn its own.
fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim().into()
}

fn simulations(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("simulate");
    group.sampling_mode(SamplingMode::Flat);
    let mut bench = |name: &str, model: fn() -> Value, threads: usize, replications: u64| {
        let mut prepared = None;
        group.bench_function(name, |bencher| {
            let scenario = prepared.get_or_insert_with(|| {
                let scenario = parse(&model()).set("replications", &replications.to_string()).expect("it is a key");
                println!(
                    "\n{name}: {:.0} pods, peak memory so far {}",
                    simulate(&scenario, threads) * replications as f64,
                    peak_memory()
                );
                scenario
            });
            bencher.iter(|| simulate(scenario, threads));
        });
    };
    bench("queue", || queue(1e6, 0.9), 1, 1);
    bench("queue, ten times as long", || queue(1e7, 0.9), 1, 1);
    bench("four queues, one thread", || queue(1e6, 0.9), 1, 4);
    bench("four queues, two threads", || queue(1e6, 0.9), 2, 4);
    bench("gangs", || gangs(100.0, 100.0), 1, 1);
    bench("month", month, 1, 1);
    bench("a week of 200 services", || services(true), 1, 1);
    bench("a week of 200 steady services", || services(false), 1, 1);
    bench("5,000 nodes", || placement(5000, 100, 8), 1, 1);
    bench("5,000 nodes, sampled", || placement(5000, 0, 8), 1, 1);
    bench("200 pools", || pools(100), 1, 1);
    bench("200 pools, sampled", || pools(0), 1, 1);
    bench("topology spread", || spread(100), 1, 1);
    bench("topology spread, sampled", || spread(0), 1, 1);
    bench("100 Kueue queues, sampled", queues, 1, 1);
    bench("96 Kueue queues, fair sharing", fair_queues, 1, 1);
    bench("100 Kueue queues, reclaim in a full cohort", full_cohort, 1, 1);
    bench("Coscheduling", || under("coscheduling"), 1, 1);
    bench("Volcano", || under("volcano"), 1, 1);
    bench("KAI", || under("kai"), 1, 1);
    bench("Cluster Autoscaler", || autoscaled(json!({"clusterAutoscaler": {}})), 1, 1);
    bench("Karpenter", || autoscaled(karpenter()), 1, 1);
    bench("Karpenter, 500 instance types", instance_types, 1, 1);
    bench("spot nodes", spot, 1, 1);
    bench("50,000 nodes", || placement(50_000, 100, 8), 1, 1);
    bench("50,000 nodes, sampled", || placement(50_000, 0, 8), 1, 1);
    bench("10,000 shapes", || placement(5000, 100, 10_000), 1, 1);
    bench("10,000 shapes, sampled", || placement(5000, 0, 10_000), 1, 1);
    bench("a backlog of a million", || queue(2e6, 2.0), 1, 1);
    group.throughput(Throughput::Elements(1_000_000));
    group.bench_function("queue in simcore", |bencher| bencher.iter(|| simcore_queue::mean_wait(1_000_000)));
}

/// Lists of the size and the kinds of Alibaba's 2023 trace.
fn packing(criterion: &mut Criterion) {
    let (mut nodes, mut pods) = (
        "sn,cpu_milli,memory_mib,gpu,model\n".to_string(),
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n".to_string(),
    );
    for node in 0..1213 {
        let (cpu, gpus) = [(96_000, 8), (104_000, 2)][node % 2];
        let _ = writeln!(nodes, "n{node},{cpu},393216,{gpus},G");
    }
    for pod in 0..8152 {
        let (count, each) = [(0, 0), (1, 320), (1, 470), (1, 810), (1, 1000), (1, 1000), (1, 1000), (1, 1000)][pod % 8];
        let _ = writeln!(pods, "p{pod},{},{},{count},{each},", 3000 + 1000 * (pod % 11), 8192 << (pod % 3));
    }
    let folder = tempfile::tempdir().expect("a folder can be made");
    let [nodes, pods] = [("nodes.csv", nodes), ("pods.csv", pods)].map(|(name, text)| {
        std::fs::write(folder.path().join(name), text).expect("a file can be written");
        folder.path().join(name)
    });
    for policy in ["best-fit", "fgd"] {
        let packing = Packing::open(&nodes, &pods).expect("the lists are valid").policy(policy).replications(1);
        criterion.bench_function(&format!("pack/{policy}"), |bencher| bencher.iter(|| packing.run().expect("it runs")));
    }
}

fn main() {
    let brief = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_secs(2));
    let mut criterion = brief.configure_from_args();
    simulations(&mut criterion);
    packing(&mut criterion);
    criterion.final_summary();
}
