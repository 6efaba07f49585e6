//! The planner, on formulas whose truth is known.

use super::TODAY;
use super::cheapest::Costs;
use super::planner::{Grade, Planner, Space};
use super::targets::{Role, Target, Targets};
use crate::study::runner::Runner;
use crate::study::search::formula::{Formula, at_most};

/// The count out of 1..=1000 that is advised for a wait of at most 1, and the simulations that it took.
fn plan(wait: impl Fn(f64) -> f64 + Sync, noise: f64, seed: u64) -> (usize, Grade, usize) {
    let subject = Formula { truth: |point: &[usize]| [wait(point[0] as f64), 0.0, 0.0], noise, seed };
    let runner = Runner::default();
    let target = Target { limit: at_most(0, 1.0), role: Role::Required, is_helped: true };
    let mut planner = Planner::new(&subject, &runner, Targets(vec![target]), vec![1000, TODAY], 8);
    planner.start_from(&vec![1000, TODAY]).unwrap();
    let costs = Costs(vec![(1..=1000).map(f64::from).collect()]);
    let found =
        planner.find(&Space { costs, point_of: &|steps| vec![steps[0] + 1, TODAY], start: None, measured_bill: None });
    (found.point[0], planner.grade(&found.point), runner.used())
}

#[test]
fn a_clear_answer_is_exact_and_takes_few_simulations() {
    let wait = |count: f64| if count <= 300.0 { f64::INFINITY } else { libm::pow(3.0, 314.5 - count) };
    for seed in 0..20 {
        let (count, grade, used) = plan(wait, 0.1, seed);
        assert!((count, grade) == (315, Grade::Meets) && used < 70, "{count} after {used}");
    }
}

#[test]
fn a_count_that_just_misses_is_advised_at_most_one_time_in_twenty() {
    for (edge, most) in [(100, 102), (500, 512)] {
        let wait = |count: f64| 1.0001 * libm::pow(1.1, (edge as f64 - count).clamp(-20.0, 20.0));
        let counts: Vec<usize> = (0..300).map(|seed| plan(wait, 0.1, seed).0).collect();
        assert!(counts.iter().all(|count| (edge..=most).contains(count)), "{counts:?}");
        let wrong = counts.iter().filter(|&&count| count == edge).count();
        assert!(wrong <= 22, "{wrong} of 300");
    }
}

#[test]
fn with_none_enough_the_largest_is_the_nearest_miss() {
    let (count, grade, _) = plan(|count| 2000.0 / count, 0.1, 1);
    assert_eq!((count, grade), (1000, Grade::Misses));
}
