//! Puts lost jobs before the goal.
//!
//! The guards hold a candidate to the current settings. That is no standard if those lose many jobs themselves, so
//! then the settings that lose the fewest are found first, and candidates are held to those too.

use super::descend::refine;
use super::objective::Objective;
use crate::stats::{Measure, Metric, Unit, is_overloaded, lost_share};
use crate::study::search::axis::{Axis, home};
use crate::study::search::limit::{Limit, speaks_of_losses};
use crate::study::search::trials::{Point, Trials};
use crate::study::verdict::{Goal, Verdict};

/// A share of lost jobs below this is not worth trading the goal for.
pub const FEW_LOST: f64 = 0.001;

/// Adds the guards that compare with the safest settings, and those of the stress test.
pub fn guard(trials: &mut Trials, axes: &[Axis], objective: &mut Objective, opening: &[Point], workloads: usize) {
    let safest = safest(trials, axes, objective, opening);
    if let Some(safest) = &safest {
        let on_losses = |limit: &&Limit| limit.is_guard && limit.requirement.metric == Metric::LostShare;
        let held = |limit: &Limit| Limit { reference: Some(safest.clone()), ..limit.clone() };
        let guards: Vec<Limit> = objective.limits.iter().filter(on_losses).map(held).collect();
        objective.limits.extend(guards);
        // Settings that give up on jobs keep a queue short, and that is no reason to keep them.
        objective.must_keep_up &= !is_overloaded(trials.runs(safest));
    }
    if trials.stressed().is_some() {
        let allowed =
            objective.limits.iter().map(|limit| &limit.requirement).filter(|required| speaks_of_losses(required));
        let shares = allowed.filter(|required| required.metric.unit() == Unit::Share);
        let margin = -shares.filter_map(|required| required.limit()).fold(FEW_LOST / 2.0, f64::max);
        let reference = Some(safest.unwrap_or_else(|| objective.anchor.clone()));
        let stressed = |limit: Limit| Limit { reference: reference.clone(), margin, under_stress: true, ..limit };
        objective.limits.extend(Limit::on_lost_jobs(workloads).into_iter().map(stressed));
    }
}

/// The objective for fresh replications. The search aims a little inside these guards, so that its winner passes.
pub fn for_the_test(objective: &Objective) -> Objective {
    let mut objective = objective.clone();
    objective
        .limits
        .iter_mut()
        .filter(|limit| limit.reference.is_some())
        .for_each(|limit| limit.margin -= FEW_LOST / 2.0);
    objective
}

/// The settings that lose the fewest jobs and meet the limits. None if the current ones are as good a standard.
fn safest(trials: &mut Trials, axes: &[Axis], objective: &Objective, opening: &[Point]) -> Option<Point> {
    let baseline = home(axes);
    let count = (trials.left() / (8 * opening.len())).clamp(1, 4);
    trials.run(std::slice::from_ref(&baseline), 4 * count);
    let is_unusable = trials.barred.is_some() || trials.runs(&baseline).is_empty();
    if !is_unusable && lost_share(trials.runs(&baseline), None).mean < FEW_LOST {
        return None;
    }
    let goal = Goal { measure: Measure::of_cluster(Metric::LostShare), maximize: false };
    let fewest = Objective { goals: vec![goal.clone()], must_keep_up: false, ..objective.clone() };
    // Most often the cure is to wait longer, so the top of every range is tried too.
    let top = axes.iter().map(|axis| if axis.ordered { axis.size() - 1 } else { axis.toward }).collect();
    let mut field = [&[top], opening].concat();
    field.truncate((trials.left() / 3).max(2));
    fewest.run(trials, &field, count);
    let mut ranked = fewest.rank(trials, &field, count);
    let standing = fewest.standing(trials, &ranked[0], count);
    ranked.retain(|point| fewest.standing(trials, point, count) == standing);
    ranked.truncate(4);
    trials.run_stressed(&ranked, count);
    let lost_under_stress =
        |point: &Point| trials.stressed().map_or(0.0, |stressed| goal.score(stressed.first(point, count)));
    let mut safest = ranked.iter().min_by(|a, b| lost_under_stress(a).total_cmp(&lost_under_stress(b)))?.clone();
    if standing.excess > 0.0 || standing.score >= FEW_LOST {
        safest = refine(trials, axes, &fewest, safest, trials.left() / 4);
    }
    trials.run(std::slice::from_ref(&safest), 4 * count);
    let (runs, now) = (trials.runs(&safest), trials.runs(&baseline));
    let loses_fewer = || Verdict::of(now, runs, &goal, 1).loses_more();
    (safest != baseline && !runs.is_empty() && (is_unusable || loses_fewer())).then_some(safest)
}
