//! The search against a grid, on noisy problems whose optimum is known. `benches/against_grid.rs` has the same
//! contest on a real scenario.

use super::descend::{opening, optimise};
use super::objective::Objective;
use crate::base::random::Key;
use crate::study::runner::{Runner, on_threads};
use crate::study::search::axis::Axis;
use crate::study::search::formula::{Formula, at_most, ladder, minimize};
use crate::study::search::trials::{Point, Trials};
use libm::{exp, log, pow};

const INSTANCES: u64 = 20;
const NOISE: f64 = 0.02;

/// Each has its optimum, 1, where every value equals its target.
#[derive(Clone, Copy, Debug)]
enum Problem {
    /// Each value is a checkpoint interval: Young's `t + 1 / t`.
    Checkpoints(usize),
    /// Each is a timeout: steep where too short, gentle where too long. The two shift each other's best.
    Timeouts,
    /// Three growth types, each with its own best timeout and pause. The others are 6% and 12% worse.
    Growth,
    /// Shorter is better, up to a requirement on both values together.
    Bounded,
}

impl Problem {
    fn axes(self) -> Vec<Axis> {
        let amounts = |count| vec![ladder(0).1; count];
        match self {
            Self::Checkpoints(count) => amounts(count),
            Self::Timeouts | Self::Bounded => amounts(2),
            Self::Growth => [amounts(2), vec![Axis::choices(3, 3)]].concat(),
        }
    }

    /// The goal and the figure that must not exceed 1, from each value's ratio to its target.
    fn truth(self, ratios: &[f64], choice: usize) -> [f64; 3] {
        let timeout = |ratio: f64| (3.0 * pow(ratio, 0.5) + pow(ratio, -1.5)) / 4.0;
        match self {
            Self::Checkpoints(_) => {
                [ratios.iter().map(|r| (r + 1.0 / r) / 2.0).sum::<f64>() / ratios.len() as f64, 0.0, 0.0]
            }
            Self::Timeouts => [timeout(ratios[0] * pow(ratios[1], 0.5)) * timeout(ratios[1]), 0.0, 0.0],
            Self::Growth => {
                let (shift, worse) = (exp(0.5 * choice as f64), 1.0 + 0.06 * choice as f64);
                [timeout(ratios[0] * shift) * (1.0 + 0.05 * log(ratios[1]).powi(2)) * worse, 0.0, 0.0]
            }
            Self::Bounded => [0.7 + 0.15 * (ratios[0] + ratios[1]), 1.0 / (ratios[0] * ratios[1]), 0.0],
        }
    }

    /// On how many instances `method` comes within 2% of the optimum.
    fn solved_by(self, method: impl Fn(&mut Trials, &[Axis], &Objective) -> Point) -> usize {
        let (axes, values) = (self.axes(), ladder(0).0);
        let solve = |&seed: &u64| {
            let key = Key::default().with(seed);
            let truth = |point: &[usize]| {
                let ratio = |n: usize| values[point[n]] / (120.0 * pow(12.0, key.with(n as u64).unit()));
                let ratios: Vec<f64> = (0..axes.len()).filter(|&n| axes[n].ordered).map(ratio).collect();
                self.truth(&ratios, point.get(ratios.len()).map_or(0, |choice| (choice + seed as usize) % 3))
            };
            let (subject, runner) = (Formula { truth, noise: NOISE, seed }, Runner::default());
            let objective = Objective {
                goals: vec![minimize(0)],
                limits: vec![at_most(1, 1.0)],
                anchor: Vec::new(),
                must_keep_up: true,
            };
            let [goal, bounded, _] = truth(&method(&mut Trials::for_search(&subject, &runner), &axes, &objective));
            goal <= 1.02 && bounded <= 1.02
        };
        (0..INSTANCES).filter(solve).count()
    }

    fn solved_by_search(self, budget: usize) -> usize {
        self.solved_by(|trials, axes, objective| {
            trials.until = budget;
            optimise(trials, axes, objective, &opening(axes, budget))
        })
    }

    /// By the finest grid that the budget allows.
    fn solved_by_grid(self, budget: usize) -> usize {
        let axes = self.axes();
        let size = |steps: usize| axes.iter().map(|a| if a.ordered { steps } else { a.size() }).product::<usize>();
        let steps = (1..).take_while(|&steps| size(steps) <= budget).last().unwrap();
        let points: Vec<Point> = (0..size(steps)).map(|index| grid_point(&axes, steps, index)).collect();
        self.solved_by(|trials, _, objective| {
            trials.run(&points, 1);
            objective.rank(trials, &points, 1).swap_remove(0)
        })
    }
}

fn grid_point(axes: &[Axis], steps: usize, mut index: usize) -> Point {
    let value = |axis: &Axis| {
        let steps = if axis.ordered { steps } else { axis.size() };
        let step = index % steps;
        index /= steps;
        axis.nearest((step as f64 + 0.5) / steps as f64)
    };
    axes.iter().map(value).collect()
}

#[test]
fn the_search_solves_what_a_grid_with_twice_the_simulations_does_not() {
    use Problem::*;
    for (problem, budget) in [(Checkpoints(2), 20), (Checkpoints(3), 30), (Timeouts, 40), (Bounded, 80), (Growth, 80)] {
        let contest = || (problem.solved_by_search(budget), problem.solved_by_grid(2 * budget));
        let (search, grid) = on_threads(Some(1), contest).unwrap();
        assert!(search >= 17 && search > grid, "{problem:?}: the search solves {search} and the grid {grid}");
    }
}
