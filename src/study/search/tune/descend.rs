//! Finds the best point: an even spread of candidates, then a race among the neighbours of the best, with a step
//! that halves whenever none of them wins.

use super::objective::Objective;
use super::race::{NEGLIGIBLE, Winner, race};
use super::surface::Surface;
use crate::study::search::axis::{Axis, home, moved, spread};
use crate::study::search::trials::{Point, Trials};

const FIRST_STEP: f64 = 0.2;
const LAST_STEP: f64 = 0.004;
const STARTS: usize = 3;

/// `count` points that cover the ranges evenly.
pub fn design(axes: &[Axis], count: usize) -> Vec<Point> {
    let point = |index| axes.iter().enumerate().map(|(n, axis)| axis.nearest(spread(index, n, 0))).collect();
    (0..count).map(point).collect()
}

/// The first candidates for a search that may take `spend` simulations: the current settings, if they are within
/// the ranges, and a design.
pub fn opening(axes: &[Axis], spend: usize) -> Vec<Point> {
    let most = axes.iter().map(|axis| if axis.ordered { 8 } else { 4 * axis.size() }).sum::<usize>();
    let inside = axes.iter().all(|axis| (axis.least..axis.size()).contains(&axis.home));
    inside.then(|| home(axes)).into_iter().chain(design(axes, (2 * most).min(spend / 6).max(2))).collect()
}

/// Spends what is left in the trials on the best point for `objective`.
pub fn optimise(trials: &mut Trials, axes: &[Axis], objective: &Objective, opening: &[Point]) -> Point {
    let count = if trials.cost(opening, 2) * 8 <= trials.left() { 2 } else { 1 };
    objective.run(trials, opening, count);
    let ranked = objective.rank(trials, opening, count);
    // The best timeout differs from one choice to the next, so each start gets a short descent before they meet.
    // With an ample budget, so do other stretches of the ranges.
    let apart = if trials.left() >= 60 * axes.len() { 2.0 * FIRST_STEP } else { 1.0 };
    let mut starts: Vec<Point> = Vec::new();
    for point in ranked.iter().filter(|point| !trials.runs(point).is_empty()) {
        if starts.len() < STARTS && starts.iter().all(|start| distance(axes, start, point) >= apart) {
            starts.push(point.clone());
        }
    }
    let share = (trials.left() / 10).max((trials.left() / 4).min(5 * axes.len()));
    let mut field: Vec<Point> = ranked.into_iter().take(4).collect();
    if starts.len() > 1 {
        let coarse = Descent { axes, objective, first_step: FIRST_STEP, last_step: FIRST_STEP / 2.0, choose: false };
        field.extend(starts.into_iter().map(|start| coarse.from(trials, start, share)));
    }
    let start = race(trials, objective, &field, count, share / 2).point;
    refine(trials, axes, objective, start, trials.left())
}

/// Improves on `start` with about `spend` simulations.
pub fn refine(trials: &mut Trials, axes: &[Axis], objective: &Objective, start: Point, spend: usize) -> Point {
    Descent { axes, objective, first_step: FIRST_STEP, last_step: LAST_STEP, choose: true }.from(trials, start, spend)
}

/// Like [`refine`], for a start that is nearly right.
pub fn adjust(trials: &mut Trials, axes: &[Axis], objective: &Objective, start: Point, spend: usize) -> Point {
    Descent { axes, objective, first_step: 0.02, last_step: LAST_STEP, choose: false }.from(trials, start, spend)
}

/// The largest difference in place on any axis; 1 between different choices.
pub fn distance(axes: &[Axis], a: &[usize], b: &[usize]) -> f64 {
    let along = |(axis, (&a, &b)): (&Axis, (&usize, &usize))| match (axis.places.get(a), axis.places.get(b)) {
        (Some(from), Some(to)) if axis.ordered => (from - to).abs(),
        _ => f64::from(a != b),
    };
    axes.iter().zip(a.iter().zip(b)).map(along).fold(0.0, f64::max)
}

struct Descent<'a> {
    axes: &'a [Axis],
    objective: &'a Objective,
    first_step: f64,
    last_step: f64,
    /// Whether other choices are tried, or only other amounts.
    choose: bool,
}

impl Descent<'_> {
    fn from(&self, trials: &mut Trials, mut best: Point, spend: usize) -> Point {
        let (until, mut step) = (trials.until.min(trials.runner.used() + spend), self.first_step);
        for round in 1..=40 {
            let left = until.saturating_sub(trials.runner.used()).min(trials.left());
            let rounds_left = 1.5 + libm::log2(step / self.last_step);
            let Some(next) = self.round(trials, &best, step, round, left, (left as f64 / rounds_left) as usize) else {
                break;
            };
            let far = distance(self.axes, &best, &next.point) > 0.7 * step;
            if !far || self.objective.as_good(trials, &best, &next.point, next.count, NEGLIGIBLE) {
                step /= 2.0;
            }
            best = next.point;
            if step < self.last_step {
                break;
            }
        }
        best
    }

    /// One race around `centre`, meant to take `spend` simulations. None if not even `left` is enough.
    fn round(
        &self,
        trials: &mut Trials,
        centre: &Point,
        step: f64,
        set: usize,
        left: usize,
        spend: usize,
    ) -> Option<Winner> {
        let around = |axis: &Axis, from| match axis.ordered || self.choose {
            true => axis.neighbours(from, step),
            false => Vec::new(),
        };
        let sides: Vec<Vec<usize>> = self.axes.iter().zip(centre).map(|(axis, &from)| around(axis, from)).collect();
        let mut field = vec![centre.clone()];
        for (axis, values) in sides.iter().enumerate() {
            field.extend(values.iter().map(|&value| moved(centre, axis, value)));
        }
        let cost = |count| trials.cost(&field, count);
        let count = [4, 2].into_iter().find(|&count| cost(count) * count <= spend).unwrap_or(1);
        let (before, proposals) = (trials.runner.used(), (spend / cost(count).max(1)).max(1));
        if cost(count) > left || !self.objective.run(trials, &field, count) {
            return None;
        }
        let surface = Surface::fit(trials, self.objective, self.axes, centre, &sides, count);
        for proposal in surface.proposals(step, set).into_iter().take(proposals) {
            if self.objective.run(trials, std::slice::from_ref(&proposal), count) {
                field.push(proposal);
            }
        }
        Some(race(trials, self.objective, &field, count, spend.saturating_sub(trials.runner.used() - before)))
    }
}
