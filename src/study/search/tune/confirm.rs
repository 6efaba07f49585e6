//! Puts the winner of a search to the test on fresh replications. Whatever won among many noisy candidates looks
//! better there than it is.

use super::descend::distance;
use crate::study::search::axis::{Axis, home};
use crate::study::search::lab::{Lab, Point};
use crate::study::search::objective::Objective;
use serde::Serialize;

/// How many candidates are put to the test before giving up.
const CANDIDATES: usize = 6;
/// A close call gets this many times the replications. That makes two looks, each with a 2.5% chance of calling
/// a candidate better that is not.
const CLOSE_CALL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// The best is surely better than the baseline, or meets requirements that the baseline misses.
    Change,
    Keep,
    /// Nothing meets the requirements; the best is the nearest miss.
    None,
    /// The search was stopped before its best was put to the test.
    Unconfirmed,
}

pub struct Verdict {
    pub advice: Advice,
    pub best: Point,
    /// The candidate that was not surely better, if that is why the advice is to keep.
    pub challenger: Option<Point>,
    /// The fresh replications of each.
    pub count: usize,
}

/// None if the budget or the user stopped it before anything was known.
pub fn confirm(
    search: &Lab,
    fresh: &mut Lab,
    axes: &[Axis],
    objective: &Objective,
    winner: Point,
    mut count: usize,
) -> Option<Verdict> {
    let (baseline, most) = (home(axes), CLOSE_CALL * count);
    let (mut next, mut missed) = (Some(winner), Vec::new());
    while let Some(candidate) = next {
        let pair = [candidate.clone(), baseline.clone()];
        if !objective.run(fresh, &pair, count) {
            break;
        }
        // Something is kept back for the next candidate.
        let more = most.min(count + fresh.left() / 4);
        if more > count && is_close(fresh, objective, &pair, count) && objective.run(fresh, &pair, more) {
            count = more;
        }
        if objective.meets(fresh, &candidate, count) {
            if !objective.meets(fresh, &baseline, count) || surely_better(fresh, objective, &pair, count) {
                return Some(Verdict { advice: Advice::Change, best: candidate, challenger: None, count });
            }
            let challenger = (candidate != baseline).then_some(candidate);
            return Some(Verdict { advice: Advice::Keep, best: baseline, challenger, count });
        }
        missed.push(candidate);
        next = safer(search, fresh, axes, objective, &missed, count).filter(|_| missed.len() < CANDIDATES);
    }
    if missed.is_empty() || fresh.meter.cancelled() {
        return None;
    }
    let challenger = missed.first().cloned();
    if objective.meets(fresh, &baseline, count) {
        return Some(Verdict { advice: Advice::Keep, best: baseline, challenger, count });
    }
    missed.push(baseline);
    let best = objective.rank(fresh, &missed, count).swap_remove(0);
    Some(Verdict { advice: Advice::None, count: count.min(fresh.runs(&best).len().max(1)), best, challenger: None })
}

/// Better on one goal beyond the noise, and worse on none.
fn surely_better(lab: &Lab, objective: &Objective, [candidate, baseline]: &[Point; 2], count: usize) -> bool {
    let worse =
        objective.goals.iter().map(|goal| goal.worse_by(lab.first(candidate, count), lab.first(baseline, count)));
    worse.clone().any(|by| by.high() < 0.0) && !worse.clone().any(|by| by.mean > 0.0)
}

/// Whether the noise leaves open that a limit is met or that there is a gain, or blurs the goal by over 2%.
fn is_close(lab: &Lab, objective: &Objective, [candidate, baseline]: &[Point; 2], count: usize) -> bool {
    let (runs, now) = (lab.first(candidate, count), lab.first(baseline, count));
    let gaps = objective.gaps(lab, candidate, count);
    let gains = objective.goals.iter().map(|goal| goal.worse_by(runs, now));
    let blurred = objective.goals.iter().map(|goal| goal.measure.estimate(runs));
    !gaps.iter().any(|gap| gap.low() > 0.0)
        && (gaps.iter().copied().chain(gains).any(|by| by.low() < 0.0 && by.high() > 0.0)
            || blurred.into_iter().any(|goal| goal.half_width > 0.02 * goal.mean.abs()))
}

/// The best candidate of the search that should meet what the last of `missed` did not. Each is judged by how it
/// differed from that one in pairs. If the search saw nothing of the miss, it is the best that lies well away.
fn safer(
    search: &Lab,
    fresh: &Lab,
    axes: &[Axis],
    objective: &Objective,
    missed: &[Point],
    count: usize,
) -> Option<Point> {
    let last = missed.last()?;
    let (fresh_gaps, away) = (objective.gaps(fresh, last, count), 0.02 * (1 << missed.len()) as f64);
    let mut ranked = Vec::new();
    for point in search.tried().filter(|point| !missed.contains(point)) {
        let shared = search.runs(point).len().min(search.runs(last).len());
        let pairs = objective.gaps(search, point, shared).into_iter().zip(objective.gaps(search, last, shared));
        let clears = pairs.zip(&fresh_gaps).all(|((own, its), gap)| match gap.mean > 0.0 {
            true => own.mean - its.mean + gap.mean + gap.half_width / 2.0 <= 0.0,
            false => own.mean <= 0.0,
        });
        let apart = missed.iter().all(|other| distance(axes, point, other) >= away);
        if shared > 0 && (clears || (apart && objective.meets(search, point, shared))) {
            let behind = objective.goals[0].worse_by(search.first(point, shared), search.first(last, shared));
            let doubt = if shared > 1 { behind.with_confidence(0.7).half_width } else { behind.mean.abs() };
            ranked.push((!clears, behind.mean + doubt, point));
        }
    }
    ranked.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|found| found.2.clone())
}
