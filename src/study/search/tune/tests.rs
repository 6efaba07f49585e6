//! The advice, on formulas whose truth is known.

use super::advise::{Brief, Finding, Subjects, advise};
use super::confirm::Advice;
use crate::study::runner::Runner;
use crate::study::search::formula::{Formula, at_most, ladder, minimize};
use crate::study::search::limit::Limit;
use crate::study::search::trials::Fault;
use crate::study::verdict::Goal;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Lowest, at 1, for a timeout of 400.
fn bowl(timeout: f64) -> f64 {
    (timeout / 400.0 + 400.0 / timeout) / 2.0
}

struct Case {
    current: i128,
    goals: Vec<Goal>,
    required: Vec<Limit>,
    noise: f64,
    budget: usize,
    seed: u64,
}

fn case(current: i128) -> Case {
    Case { current, goals: vec![minimize(0)], required: Vec::new(), noise: 0.02, budget: 800, seed: 1 }
}

impl Case {
    /// `look` gets the finding, and the value of each step.
    fn tune<T>(&self, runner: &Runner, truth: fn(f64) -> [f64; 3], look: impl FnOnce(&Finding, &[f64]) -> T) -> T {
        let (values, axis) = ladder(self.current);
        let required: Vec<_> = self.required.iter().map(|limit| limit.requirement.clone()).collect();
        let guards = Limit::guards(&required, &[("job", false)]);
        let subject = Formula { truth: |point: &[usize]| truth(values[point[0]]), noise: self.noise, seed: self.seed };
        let (goals, limits) = (self.goals.clone(), [self.required.clone(), guards].concat());
        let brief = Brief {
            axes: vec![axis],
            goals,
            limits,
            workloads: 1,
            baseline_is_barred: false,
            start: None,
            until: self.budget,
            replications: 16,
        };
        let subjects = Subjects { whole: &subject, short: &subject, stress: None };
        look(&advise(&subjects, runner, &brief).unwrap(), &values)
    }

    fn advice(&self, truth: fn(f64) -> [f64; 3]) -> (Advice, f64) {
        self.tune(&Runner::default(), truth, |found, values| (found.decision.advice, values[found.decision.best[0]]))
    }
}

#[test]
fn the_advice_is_round_and_its_range_is_the_true_one() {
    Case { noise: 0.002, ..case(3600) }.tune(
        &Runner::default(),
        |t| [bowl(t), 0.0, 0.0],
        |found, values| {
            assert_eq!((found.decision.advice, values[found.decision.best[0]]), (Advice::Change, 400.0));
            // The bowl is 2% up at 328 and 488.
            assert_eq!([values[found.ranges[0][0]], values[found.ranges[0][1]]], [330.0, 480.0]);
        },
    );
}

#[test]
fn noise_alone_is_seldom_called_a_gain() {
    let changes =
        |seed: &u64| Case { seed: *seed, noise: 0.1, ..case(600) }.advice(|_| [1.0, 0.0, 0.0]).0 == Advice::Change;
    let wrong = (0..200).filter(changes).count();
    assert!(wrong <= 14, "{wrong} of 200");
}

#[test]
fn a_requirement_is_met_at_little_cost() {
    for seed in 0..40 {
        let bounded = Case { required: vec![at_most(1, 1.0)], noise: 0.06, seed, ..case(3600) };
        let (advice, value) = bounded.advice(|t| [libm::pow(t, 0.4), (900.0 / t).powi(3), 0.0]);
        assert!(advice == Advice::Change && (880.0..=1000.0).contains(&value), "{seed}: {advice:?} {value}");
    }
}

#[test]
fn a_requirement_that_nothing_meets_gives_the_nearest_miss() {
    let impossible = Case { required: vec![at_most(1, 0.5)], noise: 0.0, ..case(30) };
    let (advice, value) = impossible.advice(|t| [t, bowl(t), 0.0]);
    assert_eq!((advice, value), (Advice::None, 400.0));
}

#[test]
fn giving_up_on_jobs_wins_only_where_a_requirement_allows_it() {
    let truth = |t: f64| [t, 0.0, if t < 500.0 { 0.01 } else { 0.0 }];
    assert_eq!(Case { noise: 0.001, ..case(3600) }.advice(truth), (Advice::Change, 500.0));
    assert_eq!(Case { required: vec![at_most(2, 0.02)], ..case(3600) }.advice(truth), (Advice::Change, 30.0));
}

#[test]
fn hopeless_and_invalid_candidates_are_set_aside_even_if_the_baseline_is_one() {
    let truth = |t: f64| {
        [
            if t < 200.0 {
                f64::INFINITY
            } else if t > 2000.0 {
                f64::NAN
            } else {
                bowl(t)
            },
            0.0,
            0.0,
        ]
    };
    case(60).tune(&Runner::default(), truth, |found, values| {
        assert!(found.decision.advice == Advice::Change && bowl(values[found.decision.best[0]]) < 1.02);
        assert!(found.search.tried().any(|point| matches!(found.search.fault(point), Some(Fault::Invalid(_)))));
    });
}

#[test]
fn the_budget_is_kept_and_still_gives_tested_advice() {
    for (budget, goals) in [34, 45, 70, 150, 400].into_iter().flat_map(|budget| [(budget, 1), (budget, 2)]) {
        let (runner, goals) = (Runner::default(), (0..goals).map(minimize).collect());
        let truth = |t| [bowl(t), bowl(t / 2.0), 0.0];
        let advice = Case { budget, goals, ..case(3600) }.tune(&runner, truth, |found, _| found.decision.advice);
        assert!(advice == Advice::Change && runner.used() <= budget, "{advice:?} after {} of {budget}", runner.used());
    }
}

#[test]
fn two_goals_give_the_stretch_between_their_optima() {
    let both = Case { goals: vec![minimize(0), minimize(1)], noise: 0.002, budget: 1500, ..case(3600) };
    both.tune(
        &Runner::default(),
        |t| [bowl(t), bowl(t / 4.0), 0.0],
        |found, values| {
            let front: Vec<f64> = found.front.points.iter().map(|point| values[point[0]]).collect();
            assert!(front.len() >= 6 && front.is_sorted(), "{front:?}");
            assert!(bowl(front[0]) < 1.01 && bowl(front[front.len() - 1] / 4.0) < 1.01, "{front:?}");
            assert!((650.0..1000.0).contains(&values[found.decision.best[0]]));
        },
    );
}

#[test]
fn a_stopped_search_gives_its_best_so_far_as_unconfirmed() {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    let ticks = AtomicUsize::new(0);
    let tick = move || _ = CANCEL.fetch_or(ticks.fetch_add(1, Ordering::Relaxed) >= 40, Ordering::Relaxed);
    case(3600).tune(
        &Runner::default().watched(&CANCEL, tick),
        |t| [bowl(t), 0.0, 0.0],
        |found, values| {
            assert!(found.decision.advice == Advice::Unconfirmed && bowl(values[found.decision.best[0]]) < 1.1);
        },
    );
}

#[test]
fn lost_jobs_come_before_the_mean_even_where_the_current_settings_lose_more() {
    // The survivors are the quicker, the more jobs are cut off.
    let truth = |t: f64| [t.min(2000.0), 0.0, (1.0 - t / 1200.0).max(0.0)];
    Case { noise: 0.002, ..case(60) }.tune(&Runner::default(), truth, |found, values| {
        assert_eq!((found.decision.advice, values[found.decision.best[0]]), (Advice::Change, 1200.0));
        assert_eq!(values[found.ranges[0][0]], 1200.0);
    });
}

#[test]
fn among_equals_the_smallest_change_is_advised() {
    assert_eq!(Case { noise: 0.0, ..case(50) }.advice(|t| [(200.0 / t).max(1.0), 0.0, 0.0]), (Advice::Change, 200.0));
    assert_eq!(Case { noise: 0.0, ..case(3600) }.advice(|t| [t.max(500.0), 0.0, 0.0]), (Advice::Change, 500.0));
}
