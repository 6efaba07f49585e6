//! The speed of whole simulations on one thread, each beside what it is compared with. Arguments pick the rows whose
//! names contain them. `docs/performance.md` has the figures.

mod floor;
mod models;
mod packing;
mod simcore_queue;
#[path = "../timing/mod.rs"]
mod timing;

use models::*;
use requeue_sim::Scenario;
use serde_json::{Value, json};
use std::hint::black_box;
use timing::{is_wanted, race};

/// Does some work, and gives the number of pods that it placed.
type Work = Box<dyn Fn() -> f64>;

fn on_threads(mut model: Value, threads: usize, replications: u32) -> Work {
    model["replications"] = replications.into();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
    let scenario = Scenario::parse(&model.to_string()).expect("the scenario is valid");
    Box::new(move || {
        let results = pool.install(|| requeue_sim::run(&scenario)).expect("the scenario runs");
        results.metric("baseline", "pods_scheduled").expect("it is a metric").mean * f64::from(replications)
    })
}

fn ours(model: Value) -> Work {
    on_threads(model, 1, 1)
}

fn million_jobs(queue: fn(u64) -> f64) -> Work {
    Box::new(move || {
        black_box(queue(1_000_000));
        1e6
    })
}

fn placement_floor(nodes: usize) -> Work {
    Box::new(move || floor::placement(nodes, 500_000) as f64)
}

fn compare(name: &str, works: impl Fn() -> [Work; 2]) {
    if is_wanted(name) {
        let [own, other] = race(works()).map(|(seconds, pods)| 1e6 * seconds / pods);
        println!("{name}: {own:.2} µs a pod, against {other:.2}; {:.2} times", own / other);
    }
}

fn time(name: &str, work: impl Fn() -> Work) {
    if is_wanted(name) {
        println!("{name}: {:.3} s", race([work()])[0].0);
    }
}

fn beside_other_programs() {
    let queue = || ours(queue(2e6, 0.9));
    compare("the queue, against simcore", || [queue(), million_jobs(simcore_queue::mean_wait)]);
    compare("the queue, against the floor", || [queue(), million_jobs(floor::queue)]);
    for (name, nodes, percent) in
        [("5,000 nodes", 5000, 100), ("5,000 sampled", 5000, 0), ("50,000 nodes", 50_000, 100)]
    {
        compare(&format!("{name}, against the floor"), || [ours(placement(nodes, percent, 8)), placement_floor(nodes)]);
    }
    compare("MCAD gangs, against the floor", || [ours(gangs(100.0, 100.0)), placement_floor(500)]);
}

fn beside_the_plain_case() {
    let row = |name: &str, nodes: usize, model: &dyn Fn() -> Value| {
        compare(&format!("{name}, against the plain case"), || [ours(model()), ours(placement(nodes, 100, 8))]);
    };
    row("topology spread", 5000, &|| spread(100));
    row("200 pools", 5000, &|| pools(100));
    row("10,000 shapes", 5000, &|| placement(5000, 100, 10_000));
    row("10,000 shapes with a backlog", 5000, &|| overloaded(placement(5000, 100, 10_000)));
    row("100 Kueue queues", 5000, &queues);
    row("96 Kueue queues with fair sharing", 2000, &fair_queues);
    row("100 Kueue queues that reclaim in a full cohort", 2000, &full_cohort);
    for scheduler in ["coscheduling", "volcano", "kai"] {
        row(scheduler, 2000, &|| under(scheduler));
    }
    row("Cluster Autoscaler", 2000, &|| autoscaled(json!({"clusterAutoscaler": {}})));
    row("Karpenter", 2000, &|| autoscaled(karpenter()));
    row("Karpenter with 500 instance types", 2000, &instance_types);
    row("spot nodes", 2000, &spot);
}

fn growth() {
    for (scheduler, preempts) in [
        ("kube", false),
        ("kube", true),
        ("coscheduling", false),
        ("coscheduling", true),
        ("volcano", false),
        ("volcano", true),
        ("kai", false),
        ("kai", true),
        ("best-fit", false),
        ("best-fit", true),
        ("cubemaster", false),
    ] {
        let name =
            format!("2,000 nodes against 200, under {scheduler}{}", if preempts { " with preemption" } else { "" });
        // The small cluster is run ten times, so that both take about as long.
        compare(&name, || {
            [(2000, 1), (200, 10)].map(|(nodes, runs)| on_threads(of_size(nodes, scheduler, preempts), 1, runs))
        });
    }
    compare("a backlog of a million against a tenth", || [2e6, 2e5].map(|jobs| ours(queue(jobs, 2.0))));
    compare("one thread against two", || [1, 2].map(|threads| on_threads(queue(5e5, 0.9), threads, 8)));
}

fn whole_tasks() {
    time("a month of 500 GPU nodes", || ours(month()));
    time("a week of 200 services", || ours(services(true)));
    time("a week of 200 steady services", || ours(services(false)));
    for policy in ["best-fit", "fgd"] {
        time(&format!("pack with {policy}"), || Box::new(packing::under(policy)));
    }
}

fn main() {
    beside_other_programs();
    beside_the_plain_case();
    growth();
    whole_tasks();
}
