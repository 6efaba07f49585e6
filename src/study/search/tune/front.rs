//! The trade-off between two goals: the best for each, and between them the best for the first at evenly spaced
//! levels of the second.

use super::descend::{optimise, refine};
use crate::study::search::axis::{Axis, home};
use crate::study::search::lab::{Lab, Point, distinct};
use crate::study::search::objective::{Goal, Limit, Objective};

const LEVELS: usize = 6;

/// Points on the front, and the replications that they all have.
pub fn trace(lab: &mut Lab, axes: &[Axis], objective: &Objective, opening: &[Point]) -> (Vec<Point>, usize) {
    let (until, share) = (lab.until, lab.left() / 5);
    let alone = |goal: &Goal| Objective { goals: vec![goal.clone()], ..objective.clone() };
    let mut found = Vec::new();
    for goal in &objective.goals {
        lab.until = lab.meter.used() + share;
        found.push(optimise(lab, axes, &alone(goal), opening));
    }
    lab.until = until;
    let second = &objective.goals[1];
    let [from, to] = [0, 1].map(|end| second.measure.estimate(lab.runs(&found[end])).mean);
    // The last level is nearly the best for the second goal, which often costs the first much less than the very best.
    let levels = (1..LEVELS).map(|level| level as f64 / LEVELS as f64).chain([0.97]);
    for (done, part) in levels.enumerate().filter(|_| (to - from).is_normal()) {
        let mut bounded = alone(&objective.goals[0]);
        let (measure, bound) = (second.measure.clone(), Some(from + part * (to - from)));
        bounded.limits.push(Limit { text: String::new(), measure, at_least: second.maximize, strict: false, bound });
        let tried: Vec<Point> = lab.tried().filter(|point| **point != home(axes)).cloned().collect();
        if let Some(start) = bounded.rank(lab, &tried, 2).into_iter().next() {
            found.push(refine(lab, axes, &bounded, start, lab.left() / (LEVELS + 1 - done)));
        }
    }
    let count = [16, 8, 4, 2].into_iter().find(|&count| objective.run(lab, &found, count)).unwrap_or(1);
    (found, count)
}

/// Those of `points` that meet the limits and that no other beats on both goals, best for the first goal first.
pub fn unbeaten(lab: &Lab, objective: &Objective, points: &[Point], count: usize) -> Vec<Point> {
    let allowed = distinct(points).into_iter().filter(|point| objective.meets(lab, point, count));
    let mut scored: Vec<_> = allowed.map(|point| (losses(lab, objective, point, count), point)).collect();
    scored.sort_by(|(a, _), (b, _)| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    scored.dedup_by(|later, kept| later.0[1] >= kept.0[1]);
    scored.into_iter().map(|(_, point)| point.clone()).collect()
}

/// The point to advise: the one nearest to having the best of both goals, among those that are no worse than the
/// baseline on either. If there is none, the baseline is itself a fair trade.
pub fn balance(lab: &Lab, objective: &Objective, front: &[Point], baseline: &Point, count: usize) -> Point {
    let usable = objective.meets(lab, baseline, count);
    let all: Vec<[f64; 2]> = front.iter().map(|point| losses(lab, objective, point, count)).collect();
    let shortfall = |own: &[f64; 2]| -> f64 {
        let share = |goal: usize| {
            let finite = all.iter().map(|losses| losses[goal]).filter(|loss| loss.is_finite());
            let (least, most) = (finite.clone().fold(f64::MAX, f64::min), finite.fold(f64::MIN, f64::max));
            (own[goal] - least) / (most - least).max(f64::MIN_POSITIVE)
        };
        share(0) * share(0) + share(1) * share(1)
    };
    let gains =
        front.iter().zip(&all).filter(|(point, _)| !usable || objective.as_good(lab, point, baseline, count, 0.0));
    gains.min_by(|a, b| shortfall(a.1).total_cmp(&shortfall(b.1))).map_or(baseline, |best| best.0).clone()
}

fn losses(lab: &Lab, objective: &Objective, point: &[usize], count: usize) -> [f64; 2] {
    [0, 1].map(|goal| objective.goals[goal].loss(lab.first(point, count)))
}
