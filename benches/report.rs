//! Writing the folder and report of 200 variants of 32 replications, and the time that the command takes to start.

#[allow(dead_code, reason = "a benchmark uses only a part of the helpers")]
#[path = "../tests/command/common.rs"]
mod common;
mod timing;

use common::{QUEUE, Sandbox};

fn listed(values: std::ops::Range<u32>) -> String {
    values.map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

/// `merge` of a single shard is all of `run` but the simulating.
fn main() {
    let sandbox = Sandbox::new();
    let grid = format!("--vary workers.count={} --vary perHour={}", listed(6..16), listed(10..30));
    sandbox.write("queue.yaml", QUEUE).ok(&format!("run queue.yaml {grid} --replications 32 --shard 0/1 --out runs"));
    let write = || sandbox.ok("merge runs --out result");
    write();
    let page = sandbox.read("result/report.html").len();
    println!("report.html: {page} bytes");
    assert!(page < 5_000_000);
    let start = || sandbox.ok("run queue.yaml --set horizon=1m --replications 1");
    for (name, work) in [("200 variants of 32 replications", &write as &dyn Fn() -> _), ("start-up", &start)] {
        if timing::is_wanted(name) {
            println!("{name}: {:.3} s", timing::race([work])[0].0);
        }
    }
}
