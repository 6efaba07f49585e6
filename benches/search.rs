//! What `tune` and `plan` cost beside a `run` of their scenario, and on two threads, from the command line to the answer.

mod timing;

use std::process::Command;

/// A week of small jobs and gangs that needs about 600 nodes.
const LARGE_POOL: &str = "
apiVersion: requeue-sim/v1
kind: Scenario
horizon: 7d
warmup: 1d
replications: 32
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
    let three_keys = "--param timeInSeconds=30..3600 --param growthType=none,linear,exponential \
                      --param maxTimeInSeconds=600..14400 --minimize time_to_ready_mean_s";
    let searches = [
        ("tune", "requeue-growth", three_keys),
        ("plan", "large.yaml", "--param gpu.count=1..1000 --require wait_p95_s<=10m"),
    ];
    let call = |line: String| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_requeue-sim"));
        assert!(command.args(line.split_whitespace()).current_dir(&folder).output().unwrap().status.success());
    };
    for (search, scenario, flags) in searches.into_iter().filter(|search| timing::is_wanted(search.0)) {
        let lines = [("run", "", 1), (search, flags, 1), (search, flags, 2)];
        let works =
            lines.map(|(name, flags, threads)| move || call(format!("{name} {scenario} {flags} --threads {threads}")));
        let [run, one, two] = timing::race(works).map(|timed| timed.0);
        println!(
            "{search}: {one:.2} s, or {:.1} runs; on two threads {two:.2} s, or {:.2} times as fast",
            one / run,
            one / two
        );
    }
}
