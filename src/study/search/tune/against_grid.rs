//! The search against a grid, on noisy problems whose optimum is known. To see the table:
//! `cargo test --lib against_grid -- --nocapture`.

use super::descend::{opening, optimise};
use crate::base::random::Key;
use crate::study::compare::on_threads;
use crate::study::search::axis::Axis;
use crate::study::search::formula::{Formula, at_most, ladder, meter, minimize};
use crate::study::search::lab::{Lab, Point};
use crate::study::search::objective::Objective;
use libm::{exp, log, pow};

/// A method succeeds if it is within 2% of the optimum on nine in ten of this many instances.
const INSTANCES: u64 = 100;
const NOISE: f64 = 0.02;
const LARGEST_GRID: usize = 500;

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

    /// Whether `method` comes within 2% often enough, and the mean simulations that it takes.
    fn solved_by(self, method: impl Fn(&mut Lab, &[Axis], &Objective) -> Point) -> Option<usize> {
        let (axes, values) = (self.axes(), ladder(0).0);
        let solve = |seed: u64| {
            let key = Key::default().with(seed);
            let truth = |point: &[usize]| {
                let ratio = |n: usize| values[point[n]] / (120.0 * pow(12.0, key.with(n as u64).unit()));
                let ratios: Vec<f64> = (0..axes.len()).filter(|&n| axes[n].ordered).map(ratio).collect();
                self.truth(&ratios, point.get(ratios.len()).map_or(0, |choice| (choice + seed as usize) % 3))
            };
            let (subject, meter) = (Formula { truth, noise: NOISE, seed }, meter());
            let objective = Objective {
                goals: vec![minimize(0)],
                limits: vec![at_most(1, 1.0)],
                anchor: Vec::new(),
                must_keep_up: true,
            };
            let [goal, bounded, _] = truth(&method(&mut Lab::for_search(&subject, &meter), &axes, &objective));
            (goal <= 1.02 && bounded <= 1.02, meter.used())
        };
        let (mut failures, mut used) = (0, 0);
        for (solved, simulations) in (0..INSTANCES).map(solve) {
            (failures, used) = (failures + u64::from(!solved), used + simulations);
            if failures > INSTANCES / 10 {
                return None;
            }
        }
        Some(used / INSTANCES as usize)
    }

    fn search_needs(self) -> usize {
        let with = |budget: usize| {
            self.solved_by(|lab, axes, objective| {
                lab.until = budget;
                optimise(lab, axes, objective, &opening(axes, budget))
            })
        };
        (16..80).find_map(|step| with(pow(1.1, step.into()) as usize)).expect("the search never gets there")
    }

    /// The grid is given its best case: the fewest simulations over every fineness and number of replications.
    fn grid_needs(self) -> Option<usize> {
        let axes = self.axes();
        let size = |steps: usize| axes.iter().map(|a| if a.ordered { steps } else { a.size() }).product::<usize>();
        let mut grids: Vec<_> = (2..150).flat_map(|steps| [1, 2, 4].map(|count| (steps, count))).collect();
        grids.retain(|&(steps, count)| size(steps) * count <= LARGEST_GRID);
        grids.sort_by_key(|&(steps, count)| size(steps) * count);
        let with = |(steps, count): (usize, usize)| {
            self.solved_by(|lab, axes, objective| {
                let points: Vec<Point> = (0..size(steps)).map(|index| grid_point(axes, steps, index)).collect();
                lab.run(&points, count);
                objective.rank(lab, &points, count).swap_remove(0)
            })
        };
        grids.into_iter().find_map(with)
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
fn the_search_needs_a_fifth_of_a_grids_simulations() {
    use Problem::*;
    for problem in [Checkpoints(1), Checkpoints(2), Timeouts, Bounded, Growth, Checkpoints(3)] {
        let (search, grid) = on_threads(Some(1), || (problem.search_needs(), problem.grid_needs())).unwrap();
        println!("{problem:?}: search {search}, grid {grid:?}");
        // Along a single range a grid needs only a dozen simulations, and there is less to gain.
        let gain = if problem.axes().len() == 1 { 1 } else { 5 };
        assert!(gain * search <= grid.unwrap_or(LARGEST_GRID), "{problem:?}");
    }
}
