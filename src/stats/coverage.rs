//! How often the 95% intervals hold a truth that theory gives.

use super::{Estimate, Measure, Metric, Replication, Tally};
use crate::base::random::{Key, Stream};
use crate::base::time::from_seconds;
use std::sync::Arc;

const STUDIES: u64 = 400;

fn exponential(draws: &mut Stream) -> f64 {
    -libm::log(draws.unit())
}

fn waiting(seconds: impl IntoIterator<Item = f64>) -> Replication {
    let mut tally = Tally::default();
    seconds.into_iter().for_each(|seconds| tally.add(from_seconds(seconds)));
    let mut run = Replication::default();
    run.cluster.histograms = Some(Arc::new([tally.histogram().unwrap(), Default::default(), Default::default()]));
    run
}

fn failing(failed: usize, jobs: usize) -> Replication {
    let mut run = Replication::default();
    run.cluster[Metric::JobsSubmitted] = jobs as f64;
    run.cluster[Metric::FailedShare] = failed as f64 / jobs as f64;
    run.cluster[Metric::RequeuesPerJob] = failed as f64 / jobs as f64;
    run
}

/// Requires that the figure's interval holds the truth in at least this share of seeded studies.
fn covers(name: &str, truth: f64, least: f64, figure: impl Fn(&mut Stream) -> Estimate) {
    let figures = (0..STUDIES).map(|study| figure(&mut Key::of_replication(study, 0).named(name).stream()));
    let share =
        figures.filter(|figure| figure.low() <= truth && truth <= figure.high()).count() as f64 / STUDIES as f64;
    println!("{name}: {share}");
    assert!(share >= least, "{name}: {share}");
}

#[test]
fn percentiles_of_independent_jobs() {
    for (replications, jobs) in [(32, 24), (8, 10), (4, 300)] {
        for (metric, beyond) in [(Metric::WaitP50, 0.5), (Metric::WaitP95, 0.05), (Metric::WaitP99, 0.01)] {
            covers(&format!("{} of {replications} x {jobs}", metric.name()), -libm::log(beyond), 0.9, |draws| {
                let runs: Vec<_> = (0..replications).map(|_| waiting((0..jobs).map(|_| exponential(draws)))).collect();
                Measure::of_cluster(metric).estimate(&runs)
            });
        }
    }
}

/// In a queue with one server, a wait exceeds `t` with the chance `load * exp(-(1 - load) * t)`.
#[test]
fn percentiles_of_waits_in_a_queue() {
    let load = 0.8;
    let queue = |draws: &mut Stream| {
        let mut wait = (libm::log(load / draws.unit()) / (1.0 - load)).max(0.0);
        waiting((0..200).map(|_| {
            wait = (wait + exponential(draws) - exponential(draws) / load).max(0.0);
            wait
        }))
    };
    for (metric, beyond, least) in
        [(Metric::WaitP50, 0.5, 0.92), (Metric::WaitP95, 0.05, 0.9), (Metric::WaitP99, 0.01, 0.9)]
    {
        covers(&format!("{} in a queue", metric.name()), libm::log(load / beyond) / (1.0 - load), least, |draws| {
            Measure::of_cluster(metric).estimate(&(0..32).map(|_| queue(draws)).collect::<Vec<_>>())
        });
    }
}

/// The second variant takes `factor` times as long, and a share of its jobs draws its time afresh.
#[test]
fn differences_of_percentiles() {
    for (factor, redrawn) in [(1.0, 1.0), (1.0, 0.1), (1.2, 0.0), (1.2, 0.3)] {
        for (metric, beyond) in [(Metric::WaitP50, 0.5), (Metric::WaitP99, 0.01)] {
            let truth = (factor - 1.0) * -libm::log(beyond);
            covers(&format!("change in {}, x{factor}, {redrawn} redrawn", metric.name()), truth, 0.9, |draws| {
                let pair = |_| {
                    let old: Vec<f64> = (0..40).map(|_| exponential(draws)).collect();
                    let new =
                        old.iter().map(|&old| factor * if draws.unit() < redrawn { exponential(draws) } else { old });
                    (waiting(new), waiting(old.clone()))
                };
                let (new, old): (Vec<_>, Vec<_>) = (0..16).map(pair).unzip();
                Measure::of_cluster(metric).difference(&new, &old)
            });
        }
    }
}

/// Each of 100 slots of a replication fails `burst` jobs at once, with a small chance.
#[test]
fn shares_and_rates_of_rare_events() {
    for (chance, burst) in [(0.0002, 1), (0.001, 1), (0.003, 1), (0.1, 1), (0.001, 20), (0.01, 20)] {
        let sample = |draws: &mut Stream| -> Vec<Replication> {
            (0..32).map(|_| failing(burst * (0..100).filter(|_| draws.unit() < chance).count(), 100 * burst)).collect()
        };
        for measure in [Metric::FailedShare, Metric::RequeuesPerJob].map(Measure::of_cluster) {
            let name = format!("{} of {chance} in bursts of {burst}", measure.name());
            covers(&name, chance, 0.92, |draws| {
                let figure = measure.estimate(&sample(draws));
                assert!(figure.low() >= 0.0 && figure.high() <= 1.0);
                figure
            });
            let flawless = vec![failing(0, 100 * burst); 32];
            covers(&format!("change in {name}"), chance, 0.92, |draws| measure.difference(&sample(draws), &flawless));
        }
    }
}
