//! The trade-off between two goals: the best for each, and between them the best for one at set levels of the other.

use super::descend::{optimise, refine};
use super::objective::Objective;
use super::polish::rounded;
use crate::base::order::Arrange;
use crate::study::requirement::Requirement;
use crate::study::search::axis::{Axis, home};
use crate::study::search::limit::Limit;
use crate::study::search::trials::{Point, Trials, distinct};
use crate::study::verdict::Goal;

/// The goal that is held, and how far from its best towards its value at the other end. A front mostly bends
/// sharply, so the levels crowd near each best.
const LEVELS: [(usize, f64); 6] = [(0, 0.5), (1, 0.5), (0, 0.25), (1, 0.25), (0, 0.1), (1, 0.1)];

/// Points on the front, and the replications that they all have.
pub fn trace(trials: &mut Trials, axes: &[Axis], objective: &Objective, opening: &[Point]) -> (Vec<Point>, usize) {
    let (until, share) = (trials.until, trials.left() / 5);
    let alone = |goal: &Goal| Objective { goals: vec![goal.clone()], ..objective.clone() };
    let mut found = Vec::new();
    for goal in &objective.goals {
        let (aim, start) = (alone(goal), trials.runner.used());
        trials.until = start + share * 4 / 5;
        let best = optimise(trials, axes, &aim, opening);
        trials.until = start + share;
        found.push(rounded(trials, axes, &aim, &best));
    }
    for (done, (held, part)) in LEVELS.into_iter().enumerate() {
        let (Goal { measure, maximize }, mut aim) = (objective.goals[held].clone(), alone(&objective.goals[1 - held]));
        let [best, worst] = [held, 1 - held].map(|end| measure.estimate(trials.runs(&found[end])).mean);
        let bounded = if maximize { Requirement::at_least } else { Requirement::at_most };
        aim.limits.push(Limit::new(bounded(measure, best + part * (worst - best))));
        let tried: Vec<Point> = trials.tried().filter(|point| **point != home(axes)).cloned().collect();
        let share = until.saturating_sub(trials.runner.used()) / (LEVELS.len() + 1 - done);
        trials.until = trials.runner.used() + share;
        if let Some(start) = aim.rank(trials, &tried, 2).into_iter().next().filter(|_| (worst - best).is_normal()) {
            let best = refine(trials, axes, &aim, start, share * 2 / 3);
            found.push(rounded(trials, axes, &aim, &best));
        }
    }
    trials.until = until;
    let count = [16, 8, 4, 2].into_iter().find(|&count| objective.run(trials, &found, count)).unwrap_or(1);
    (found, count)
}

/// Those of `points` that meet the limits and that no other beats on both goals, best for the first goal first.
pub fn unbeaten(trials: &Trials, objective: &Objective, points: &[Point], count: usize) -> Vec<Point> {
    let allowed = distinct(points).into_iter().filter(|point| objective.meets(trials, point, count));
    let mut scored: Vec<_> = allowed.map(|point| (scores(trials, objective, point, count), point)).collect();
    scored.arrange_by(|(a, _), (b, _)| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    scored.dedup_by(|later, kept| later.0[1] >= kept.0[1]);
    scored.into_iter().map(|(_, point)| point.clone()).collect()
}

/// Among the `allowed` points of a front, the nearest to having the best of both goals.
pub fn most_even<'p>(
    trials: &Trials,
    objective: &Objective,
    front: &'p [Point],
    count: usize,
    allowed: impl Fn(&Point) -> bool,
) -> Option<&'p Point> {
    let all: Vec<[f64; 2]> = front.iter().map(|point| scores(trials, objective, point, count)).collect();
    let shortfall = |own: &[f64; 2]| -> f64 {
        let share = |goal: usize| {
            let finite = all.iter().map(|scores| scores[goal]).filter(|score| score.is_finite());
            let (least, most) = (finite.clone().fold(f64::MAX, f64::min), finite.fold(f64::MIN, f64::max));
            (own[goal] - least) / (most - least).max(f64::MIN_POSITIVE)
        };
        share(0) * share(0) + share(1) * share(1)
    };
    let allowed = front.iter().zip(&all).filter(|(point, _)| allowed(point));
    allowed.min_by(|a, b| shortfall(a.1).total_cmp(&shortfall(b.1))).map(|best| best.0)
}

fn scores(trials: &Trials, objective: &Objective, point: &[usize], count: usize) -> [f64; 2] {
    [0, 1].map(|goal| objective.goals[goal].score(trials.first(point, count)))
}
