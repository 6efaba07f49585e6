//! Puts the winner of a search to the test on fresh replications. Whatever won among many noisy candidates looks
//! better there than it is.

use super::fallback::Fallback;
use super::objective::Objective;
use crate::stats::{Measure, Metric};
use crate::study::search::axis::home;
use crate::study::search::limit::speaks_of_losses;
use crate::study::search::trials::{Point, Trials};
use crate::study::verdict::{Ground, Judgement, Verdict};
use serde::Serialize;

/// How many candidates are put to the test before giving up.
const CANDIDATES: usize = 6;
/// A close call gets this many times the replications. That makes two looks, each with a 2.5% chance of calling
/// a candidate better that is not.
const CLOSE_CALL: usize = 4;
/// With fewer jobs than this in all replications, more are added to report the goal within 2%.
const FEW_JOBS: f64 = 20_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// The best is surely better than the baseline, or meets limits that the baseline misses.
    Change,
    Keep,
    /// Nothing meets the limits; the best is the nearest miss.
    None,
    /// The search was stopped before its best was put to the test.
    Unconfirmed,
}

pub struct Conclusion {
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
    fresh: &mut Trials,
    objective: &Objective,
    winner: Point,
    mut count: usize,
) -> Option<Conclusion> {
    let baseline = home(fallback.axes);
    let most = CLOSE_CALL * count;
    let mut last_resort =
        objective.limits.iter().find_map(|limit| limit.reference.clone().filter(|to| *to != baseline));
    let mut missed: Vec<Point> = Vec::new();
    let mut next = Some(winner);
    while let Some(candidate) = next {
        let pair = [candidate.clone(), baseline.clone()];
        if !objective.run(fresh, &pair, count) {
            break;
        }
        // Something is kept back for the next candidate.
        let more = most.min(count + fresh.left() / (4 * fresh.runs_per_replication()));
        if more > count && is_close(fresh, objective, &pair, count) && objective.run(fresh, &pair, more) {
            count = more;
        }
        if objective.meets(fresh, &candidate, count) {
            if !objective.meets(fresh, &baseline, count) || is_surely_better(fresh, objective, &pair, count) {
                return Some(Conclusion { advice: Advice::Change, best: candidate, challenger: None, count });
            }
            let challenger = (candidate != baseline).then_some(candidate);
            return Some(Conclusion { advice: Advice::Keep, best: baseline, challenger, count });
        }
        missed.push(candidate);
        fresh.until = fallback.until;
        let tests_left = fresh.left() / (count * fresh.runs_per_replication());
        let may_go_on = missed.len() < CANDIDATES && tests_left > usize::from(last_resort.is_some());
        next = may_go_on.then(|| fallback.next(fresh, objective, &missed, count)).flatten();
        next = next.or_else(|| last_resort.take().filter(|safest| !missed.contains(safest)));
    }
    if missed.is_empty() || fresh.runner.cancelled() {
        return None;
    }
    let challenger = missed.first().cloned();
    if objective.meets(fresh, &baseline, count) {
        return Some(Conclusion { advice: Advice::Keep, best: baseline, challenger, count });
    }
    missed.push(baseline);
    let best = objective.rank(fresh, &missed, count).swap_remove(0);
    Some(Conclusion { advice: Advice::None, count: count.min(fresh.runs(&best).len().max(1)), best, challenger: None })
}

/// It loses fewer jobs, or else it is better on one goal beyond the noise and worse on none.
fn is_surely_better(trials: &Trials, objective: &Objective, [candidate, baseline]: &[Point; 2], count: usize) -> bool {
    let (runs, now) = (trials.first(candidate, count), trials.first(baseline, count));
    let verdicts: Vec<Verdict> = objective.goals.iter().map(|goal| Verdict::of(runs, now, goal, 1)).collect();
    // A user who says how many jobs may be lost has made that trade already.
    let may_lose = objective.limits.iter().any(|limit| !limit.is_guard && speaks_of_losses(&limit.requirement));
    if !may_lose && verdicts[0].ground != Ground::Goal {
        return verdicts[0].judgement == Judgement::Better;
    }
    let judgement = |verdict: &Verdict| if may_lose { verdict.goal.judgement } else { verdict.judgement };
    verdicts.iter().any(|verdict| judgement(verdict) == Judgement::Better)
        && !objective.goals.iter().any(|goal| goal.worse_by(runs, now).mean > 0.0)
}

/// Whether the noise leaves open that a requirement is met or that there is a gain, or blurs the goal.
fn is_close(trials: &Trials, objective: &Objective, [candidate, baseline]: &[Point; 2], count: usize) -> bool {
    let (runs, now) = (trials.first(candidate, count), trials.first(baseline, count));
    let gaps: Vec<_> = objective.limits.iter().zip(objective.gaps(trials, candidate, count)).collect();
    // A guard that is met on the mean needs no more: rare losses would never be clear of the noise.
    let open = gaps.iter().filter(|(limit, gap)| !limit.is_guard || gap.mean > 0.0).map(|(_, gap)| *gap);
    let needs_gain = candidate != baseline && objective.meets(trials, baseline, count);
    let gains = objective.goals.iter().filter(|_| needs_gain).map(|goal| goal.worse_by(runs, now));
    let jobs: f64 = Measure::of_cluster(Metric::JobsSubmitted).values(runs).sum();
    let mut goals = objective.goals.iter().map(|goal| goal.measure.estimate(runs));
    !gaps.iter().any(|(_, gap)| gap.low() > 0.0)
        && (open.chain(gains).any(|by| by.low() < 0.0 && by.high() > 0.0)
            || (jobs < FEW_JOBS && goals.any(|goal| goal.half_width() > 0.02 * goal.mean.abs())))
}
