//! Puts the winner of a search to the test on fresh replications. Whatever won among many noisy candidates looks
//! better there than it is.

use super::fallback::Fallback;
use crate::study::search::axis::home;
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
    fallback: &mut Fallback,
    fresh: &mut Lab,
    objective: &Objective,
    winner: Point,
    mut count: usize,
) -> Option<Verdict> {
    let (baseline, most) = (home(fallback.axes), CLOSE_CALL * count);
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
        next = if missed.len() < CANDIDATES { fallback.next(fresh, objective, &missed, count) } else { None };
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
            || blurred.into_iter().any(|goal| goal.half_width() > 0.02 * goal.mean.abs()))
}
