//! From the winner of a search to advice: round values, and the range around each that is as good.

use crate::study::search::axis::{Axis, farthest, moved};
use crate::study::search::lab::{Lab, Point};
use crate::study::search::objective::Objective;

/// The share of the goal that is given up for a round value, or for leaving a setting alone.
const FOR_ROUNDNESS: f64 = 0.004;
/// Within this share of the advice, another value counts as being as good.
pub const AS_GOOD: f64 = 0.02;

/// The replications for each try, if `tries` for each axis have to fit in what is left.
fn replications(lab: &Lab, axes: &[Axis], tries: usize) -> usize {
    (lab.left() / (tries * axes.len())).clamp(2, 32)
}

/// Moves each value to the current setting, or else to the roundest one near it, that costs next to nothing.
pub fn rounded(lab: &mut Lab, axes: &[Axis], objective: &Objective, winner: &Point) -> Point {
    let (count, mut best) = (replications(lab, axes, 6), winner.clone());
    // A first look at the goal alone spares the other replications where a value is far off.
    let goals_alone = Objective { limits: Vec::new(), ..objective.clone() };
    let mut good = |point: &Point| {
        let pair = [point.clone(), winner.clone()];
        (lab.run(&pair, 2) && goals_alone.as_good(lab, point, winner, 2, 0.1) && objective.run(lab, &pair, count))
            && objective.as_good(lab, point, winner, count, tolerance(lab, objective, &pair, count))
    };
    for (n, axis) in axes.iter().enumerate() {
        let stay = (axis.home < axis.size() || axis.may_stay).then_some(axis.home);
        let mut tries = stay.into_iter().chain(rounder(axis, best[n])).map(|value| moved(&best, n, value));
        if let Some(point) = tries.find(|point| *point == best || good(point)) {
            best = point;
        }
    }
    best
}

/// The winner was picked for looking good on these very replications, so a lead within the noise counts for less.
fn tolerance(lab: &Lab, objective: &Objective, [point, winner]: &[Point; 2], count: usize) -> f64 {
    let (goal, winning) = (&objective.goals[0], lab.first(winner, count));
    let noise =
        goal.worse_by(lab.first(point, count), winning).with_confidence(0.7).half_width() / goal.loss(winning).abs();
    if noise > FOR_ROUNDNESS { noise.min(AS_GOOD / 2.0) } else { FOR_ROUNDNESS }
}

/// On each side of `from`, the values that are rounder than any nearer one; the roundest first.
fn rounder(axis: &Axis, from: usize) -> Vec<usize> {
    let mut found = Vec::new();
    let sides: [Vec<usize>; 2] = [(from + 1..axis.size()).collect(), (0..from).rev().collect()];
    for side in sides {
        let mut roughest = axis.roughness.get(from).copied().unwrap_or(0);
        let records = side.into_iter().filter(|&value| {
            let record = axis.roughness[value] < roughest;
            roughest = roughest.min(axis.roughness[value]);
            record
        });
        found.extend(records.take(3));
    }
    found.sort_by_key(|&value| (axis.roughness[value], value.abs_diff(from)));
    found
}

/// For each axis, the values that are as good while the others stay put: all such choices, or the two ends of a
/// range. Empty where `best` lies outside the range, or the budget ran out.
pub fn ranges(lab: &mut Lab, axes: &[Axis], objective: &Objective, best: &Point) -> Vec<Vec<usize>> {
    let count = replications(lab, axes, 14);
    let range = |(n, axis): (usize, &Axis)| {
        let (from, mut complete) = (best[n], true);
        let mut good = |value: usize| {
            let point = moved(best, n, value);
            complete &= objective.run(lab, &[point.clone(), best.clone()], count);
            complete && objective.as_good(lab, &point, best, count, AS_GOOD)
        };
        let values = if !axis.ordered {
            (0..axis.size()).filter(|&value| good(value)).collect()
        } else if from < axis.size() {
            let stride = axis.size() / 12;
            let low = from - farthest(from, stride, |by| good(from - by));
            vec![low, from + farthest(axis.size() - 1 - from, stride, |by| good(from + by))]
        } else {
            Vec::new()
        };
        if complete { values } else { Vec::new() }
    };
    axes.iter().enumerate().map(range).collect()
}
