//! Writing the folder and report of 200 variants of 32 replications, and the time that the command takes to start.
#![allow(missing_docs, reason = "criterion's macros make undocumented items")]

#[allow(dead_code, reason = "a benchmark uses only a part of the helpers")]
#[path = "../tests/command/common.rs"]
mod common;

use common::{QUEUE, Sandbox};
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};

fn listed(values: std::ops::Range<u32>) -> String {
    values.map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

/// `merge` of a single shard is all of `run` but the simulating.
fn folder(criterion: &mut Criterion) {
    let sandbox = Sandbox::new();
    let grid = format!("--vary workers.count={} --vary perHour={}", listed(6..16), listed(10..30));
    sandbox.write("queue.yaml", QUEUE).ok(&format!("run queue.yaml {grid} --replications 32 --shard 0/1 --out runs"));
    let write = || sandbox.ok("merge runs --out result");
    write();
    let page = sandbox.read("result/report.html").len();
    println!("report.html: {page} bytes");
    assert!(page < 5_000_000);
    let mut group = criterion.benchmark_group("report");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("200 variants of 32 replications", |bench| bench.iter(write));
    group.bench_function("start-up", |bench| {
        bench.iter(|| sandbox.ok("run queue.yaml --set horizon=1m --replications 1"))
    });
    group.finish();
}

criterion_group!(benches, folder);
criterion_main!(benches);
