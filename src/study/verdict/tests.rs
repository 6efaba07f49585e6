use super::*;
use crate::base::dist::normal_quantile;
use crate::base::random::Key;
use crate::stats::{Scope, Values};

/// How one workload fares in every replication, but for a little noise in its time.
#[derive(Clone, Copy)]
struct Fate {
    jobs: f64,
    failed: f64,
    time: f64,
}

const SMALL: Fate = Fate { jobs: 1000.0, failed: 0.0, time: 60.0 };
const LARGE: Fate = Fate { jobs: 10.0, failed: 0.0, time: 600.0 };

pub fn values(jobs: f64, failed: f64, time: f64) -> Values {
    let mut values = Values::default();
    values[Metric::JobsSubmitted] = jobs;
    values[Metric::FailedShare] = failed;
    values[Metric::TimeToReadyMean] = time;
    values
}

fn runs(small: Fate, large: Fate) -> Vec<Replication> {
    let run = |number: u32| {
        let noise = 1.0 + 0.01 * f64::from(number % 3);
        let jobs = small.jobs + large.jobs;
        let mean = |figure: fn(Fate) -> f64| (small.jobs * figure(small) + large.jobs * figure(large)) / jobs;
        let scope = |name, fate: Fate| Scope::workload(name, values(fate.jobs, fate.failed, fate.time * noise));
        Replication {
            cluster: values(jobs, mean(|fate| fate.failed), mean(|fate| fate.time) * noise),
            scopes: vec![scope("small", small), scope("large", large)],
            ..Replication::default()
        }
    };
    (0..8).map(run).collect()
}

fn verdict(new: &[Replication], old: &[Replication]) -> Verdict {
    Verdict::of(new, old, &Goal::of(Metric::TimeToReadyMean), 1)
}

#[test]
fn lost_jobs_decide_before_the_mean_of_the_survivors() {
    let old = runs(SMALL, LARGE);
    let new = runs(Fate { failed: 0.9, time: 5.0, ..SMALL }, LARGE);
    let forward = verdict(&new, &old);
    assert_eq!((forward.judgement, forward.ground), (Judgement::Worse, Ground::LostJobs));
    assert_eq!(forward.goal.judgement, Judgement::Better);
    assert!(forward.in_words().starts_with("The share of jobs that fail or do not finish goes from 0% to 89.1%."));
    assert_eq!(verdict(&old, &new).judgement, Judgement::Better);
    assert_eq!(verdict(&old, &old).judgement, Judgement::Same);
}

#[test]
fn a_workload_that_loses_jobs_is_not_hidden_by_the_gain_of_the_others() {
    let new = runs(SMALL, Fate { failed: 0.5, ..LARGE });
    let verdict = verdict(&new, &runs(Fate { failed: 0.2, ..SMALL }, LARGE));
    assert_eq!((verdict.lost.judgement, verdict.judgement), (Judgement::Better, Judgement::Worse));
    assert!(verdict.on_harm().contains("\"large\" is worse off"));
    assert_eq!(worst_off(&new, Metric::Cost).unwrap().name, "large");
}

#[test]
fn a_better_mean_names_who_pays_for_it() {
    let verdict = verdict(&runs(Fate { time: 30.0, ..SMALL }, Fate { time: 1200.0, ..LARGE }), &runs(SMALL, LARGE));
    assert_eq!((verdict.judgement, verdict.ground), (Judgement::Better, Ground::Goal));
    let expected = "The workload \"large\" is worse off: its mean time to ready goes from 10.1 min to 20.2 min.";
    assert_eq!(verdict.on_harm(), expected);
}

#[test]
fn a_queue_that_keeps_growing_is_worse_whatever_the_goal() {
    let old = runs(SMALL, LARGE);
    let mut new = runs(Fate { time: 30.0, ..SMALL }, LARGE);
    new.iter_mut().for_each(|run| run.overloaded = true);
    let verdict = verdict(&new, &old);
    assert_eq!((verdict.judgement, verdict.ground), (Judgement::Worse, Ground::Overload));
}

#[test]
fn equals_with_many_workloads_are_told_apart_no_more_than_one_time_in_twenty() {
    let side = |key: Key| -> Vec<Replication> {
        let run = |number| {
            let noisy = |workload: u64| {
                let noise = |what| normal_quantile(key.with(number).with(workload).named(what).unit());
                values(1000.0, 0.1 + 0.02 * noise("failed"), 60.0 + noise("time"))
            };
            let scopes = (1..=6).map(|workload| Scope::workload(&workload.to_string(), noisy(workload))).collect();
            Replication { cluster: noisy(0), scopes, ..Replication::default() }
        };
        (0..8).map(run).collect()
    };
    let claims = (0..600).filter(|&seed| {
        let [new, old] = [0, 1].map(|which| side(Key::of_replication(seed, which)));
        verdict(&new, &old).judgement != Judgement::CannotTell
    });
    assert!(claims.count() <= 36);
}
