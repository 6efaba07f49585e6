//! The planner, on formulas whose truth is known.

use super::cheapest::Costs;
use super::planner::{Grade, Planner, TODAY};
use crate::study::runner::Runner;
use crate::study::search::formula::{Formula, at_most};

/// The count out of 1..=1000 that is advised for a wait of at most 1, and the simulations that it took.
fn plan(wait: impl Fn(f64) -> f64 + Sync, noise: f64, seed: u64) -> (usize, Grade, usize) {
    let (subject, runner) =
        (Formula { truth: |point: &[usize]| [wait(point[0] as f64), 0.0, 0.0], noise, seed }, Runner::default());
    let mut planner = Planner::new(&subject, &runner, vec![at_most(0, 1.0)], vec![1000, TODAY], 8);
    let found =
        planner.find(&Costs(vec![(1..=1000).map(f64::from).collect()]), &|steps| vec![steps[0] + 1, TODAY]).unwrap();
    (found.point[0], planner.grade(&found.point), runner.used())
}

#[test]
fn a_clear_answer_is_exact_and_takes_few_simulations() {
    let wait = |count: f64| if count <= 300.0 { f64::INFINITY } else { libm::pow(2.0, 314.5 - count) };
    for seed in 0..20 {
        let (count, grade, used) = plan(wait, 0.1, seed);
        assert!((count, grade) == (315, Grade::Meets) && used < 70, "{count} after {used}");
    }
}

#[test]
fn a_count_that_just_misses_is_advised_at_most_one_time_in_twenty() {
    let wait = |count: f64| 1.0001 * libm::pow(1.1, 500.0 - count.clamp(480.0, 520.0));
    let counts: Vec<usize> = (0..600).map(|seed| plan(wait, 0.1, seed).0).collect();
    assert!(counts.iter().all(|count| (500..=502).contains(count)));
    let wrong = counts.iter().filter(|&&count| count == 500).count();
    assert!(wrong <= 40, "{wrong} of 600");
}

#[test]
fn with_none_enough_the_largest_is_the_nearest_miss() {
    let (count, grade, _) = plan(|count| 2000.0 / count, 0.1, 1);
    assert_eq!((count, grade), (1000, Grade::Misses));
}
