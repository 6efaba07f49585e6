//! From the winner of a search to advice: the smallest change, in round values, and the range around
//! each value that is as good.

use super::objective::Objective;
use super::race::NEGLIGIBLE;
use crate::base::order::Arrange;
use crate::study::search::axis::{Axis, farthest, moved};
use crate::study::search::trials::{Point, Trials};

/// The share of the goal that is given up for a round value, or for leaving a setting alone.
const FOR_ROUNDNESS: f64 = 0.004;
/// Values within this share of the range count as near each other.
const NEARBY: f64 = 0.025;
/// Within this share of the advice, another value counts as being as good.
const AS_GOOD: f64 = 0.02;

/// The replications for each try, if `tries` for each axis have to fit in what is left.
fn replications(trials: &Trials, axes: &[Axis], tries: usize) -> usize {
    (trials.left() / (tries * axes.len() * trials.runs_per_replication())).clamp(2, 32)
}

/// Like [`rounded`], after each value has gone as far towards the current setting as it can for free.
pub fn smallest_change(trials: &mut Trials, axes: &[Axis], objective: &Objective, winner: &Point) -> Point {
    let count = replications(trials, axes, 8);
    let mut equals = Equals { trials, objective, winner, count };
    let mut best = winner.clone();
    for (n, axis) in axes.iter().enumerate() {
        if equals.leaves_alone(&mut best, n, axis) || best[n] >= axis.size() {
            continue;
        }
        let stops = round_values_between(axis, best[n], axis.toward.max(axis.least));
        // Around a sharp optimum the first stop fails, and nothing more is spent.
        let is_free = |stop: usize| equals.holds(&moved(&best, n, stops[stop - 1]), Some(NEGLIGIBLE));
        match farthest(stops.len(), 1, is_free) {
            0 => equals.round(&mut best, n, axis),
            stop => best[n] = stops[stop - 1],
        }
    }
    trials.representative(&best)
}

/// Moves each value to the current setting, or else to the roundest one near it, that costs next to nothing.
pub fn rounded(trials: &mut Trials, axes: &[Axis], objective: &Objective, winner: &Point) -> Point {
    let count = replications(trials, axes, 6);
    let mut equals = Equals { trials, objective, winner, count };
    let mut best = winner.clone();
    for (n, axis) in axes.iter().enumerate() {
        if !equals.leaves_alone(&mut best, n, axis) {
            equals.round(&mut best, n, axis);
        }
    }
    trials.representative(&best)
}

/// Tells which points are as good as the winner.
struct Equals<'a, 't> {
    trials: &'a mut Trials<'t>,
    objective: &'a Objective,
    winner: &'a Point,
    count: usize,
}

impl Equals<'_, '_> {
    /// Within `share` of it, or with none within what a round value is worth.
    fn holds(&mut self, point: &Point, share: Option<f64>) -> bool {
        let Self { trials, objective, winner, count } = self;
        let pair = [point.clone(), (*winner).clone()];
        // A first look at the goal alone spares the other replications where a value is far off.
        let goals_alone = Objective { limits: Vec::new(), ..objective.clone() };
        if !(trials.run(&pair, 2) && goals_alone.as_good(trials, point, winner, 2, 0.1)) {
            return false;
        }
        objective.run(trials, &pair, *count) && {
            let share = share.unwrap_or_else(|| tolerance(trials, objective, &pair, *count));
            objective.as_good(trials, point, winner, *count, share)
        }
    }

    /// Puts one value back to the current setting, if that is as good.
    fn leaves_alone(&mut self, best: &mut Point, n: usize, axis: &Axis) -> bool {
        if best[n] != axis.home && self.holds(&moved(best, n, axis.home), None) {
            best[n] = axis.home;
        }
        best[n] == axis.home
    }

    /// Moves one value to the roundest that is as good.
    fn round(&mut self, best: &mut Point, n: usize, axis: &Axis) {
        let from = best[n];
        let mut near = rounder(axis, from).into_iter();
        best[n] = near.find(|&value| self.holds(&moved(best, n, value), None)).unwrap_or(from);
    }
}

/// On the way from `from` to `to`, each value that is the roundest of those near it.
pub fn round_values_between(axis: &Axis, from: usize, to: usize) -> Vec<usize> {
    let is_roundest = |&value: &usize| {
        let mut near = (0..axis.size()).filter(|&other| (axis.places[other] - axis.places[value]).abs() <= NEARBY);
        value == to || !axis.ordered || near.all(|other| axis.roughness[other] >= axis.roughness[value])
    };
    let way: Vec<usize> = if to < from { (to..from).rev().collect() } else { (from + 1..=to).collect() };
    way.into_iter().filter(is_roundest).collect()
}

/// The winner was picked for looking good on these very replications, so a lead within the noise counts for less.
fn tolerance(trials: &Trials, objective: &Objective, [point, winner]: &[Point; 2], count: usize) -> f64 {
    let (goal, winning) = (&objective.goals[0], trials.first(winner, count));
    let noise = goal.worse_by(trials.first(point, count), winning).with_confidence(0.7).half_width()
        / goal.score(winning).abs();
    if noise > FOR_ROUNDNESS { noise.min(AS_GOOD / 2.0) } else { FOR_ROUNDNESS }
}

/// On each side of `from`, the values that are rounder than any nearer one; the roundest first.
fn rounder(axis: &Axis, from: usize) -> Vec<usize> {
    let mut found = Vec::new();
    let sides: [Vec<usize>; 2] = [(from + 1..axis.size()).collect(), (axis.least..from).rev().collect()];
    for side in sides {
        let mut roughest = axis.roughness.get(from).copied().unwrap_or(0);
        let records = side.into_iter().filter(|&value| {
            let record = axis.roughness[value] < roughest;
            roughest = roughest.min(axis.roughness[value]);
            record
        });
        found.extend(records.take(3));
    }
    found.arrange_by_key(|&value| (axis.roughness[value], value.abs_diff(from)));
    found
}

/// For each axis, the values that are as good while the others stay put: all such choices, or the two ends of a
/// range. Empty where `best` lies outside the range, or the budget ran out.
pub fn ranges(trials: &mut Trials, axes: &[Axis], objective: &Objective, best: &Point) -> Vec<Vec<usize>> {
    let count = replications(trials, axes, 14);
    let range = |(n, axis): (usize, &Axis)| {
        let (from, mut complete) = (best[n], true);
        let mut good = |value: usize| {
            let point = moved(best, n, value);
            complete &= objective.run(trials, &[point.clone(), best.clone()], count);
            complete && objective.as_good(trials, &point, best, count, AS_GOOD)
        };
        let values = if !axis.ordered {
            (0..axis.size()).filter(|&value| good(value)).collect()
        } else if from < axis.size() {
            let stride = axis.size() / 12;
            let low = from - farthest(from.saturating_sub(axis.least), stride, |by| good(from - by));
            vec![low, from + farthest(axis.size() - 1 - from, stride, |by| good(from + by))]
        } else {
            Vec::new()
        };
        if complete { values } else { Vec::new() }
    };
    axes.iter().enumerate().map(range).collect()
}
