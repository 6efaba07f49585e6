//! How long `tune` and `plan` take on two threads, from the command line to the answer.

use criterion::{Criterion, SamplingMode};
use std::process::Command;

/// A week of small jobs and gangs that needs about 600 nodes.
const LARGE_POOL: &str = "
apiVersion: requeue-sim/v1
kind: Scenario
horizon: 7d
warmup: 1d
cluster:
  pools:
    gpu: {count: 800, allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8}, costPerHour: 55}
workloads:
  training:
    pods: {count: 4, requests: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}
    arrivals: {perHour: 20}
    runtime: {lognormal: {p50: 3h, p95: 16h}}
  notebooks:
    pods: {count: 1, requests: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}}
    arrivals: {perHour: 100}
    runtime: {exponential: {mean: 2h}}
";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("large.yaml"), LARGE_POOL).unwrap();
    let commands = [
        (
            "tune three keys of requeue-growth",
            "tune requeue-growth --param timeInSeconds=30..3600 --param growthType=none,linear,exponential \
             --param maxTimeInSeconds=600..14400 --minimize time_to_ready_mean_s",
        ),
        ("plan one pool of 1 to 1000 nodes", "plan large.yaml --param gpu.count=1..1000 --require wait_p95_s<=10m"),
    ];
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("search");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (name, line) in commands {
        let mut command = Command::new(env!("CARGO_BIN_EXE_requeue-sim"));
        command.args(line.split_whitespace()).args(["--threads", "2"]).current_dir(folder.path());
        group.bench_function(name, |bencher| bencher.iter(|| assert!(command.output().unwrap().status.success())));
    }
    group.finish();
    criterion.final_summary();
}
