//! Of the knobs that are in use, keeps those worth searching for this goal.

use super::param::Param;
use crate::api::Searched;
use crate::stats::Metric;
use crate::study::runner::Caps;
use crate::study::search::axis::moved;
use crate::study::search::trials::{Point, Trials};
use crate::study::verdict::Goal;
use std::slice::from_ref;

const REPLICATIONS: usize = 4;
/// The gain, as a share of the goal, for which a setting of the whole cluster joins those of the controllers.
const WORTH_IT: f64 = 0.02;

/// What other values of one key do, with the rest as they are.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Effect {
    None,
    Some,
    ClearGain,
}

/// For each param, whether to search it.
pub fn worth_searching(trials: &mut Trials, params: &[Param], goals: &[Goal]) -> Vec<bool> {
    let is_optional = |param: &Param| param.knob.is_some_and(|knob| knob.searched == Searched::IfItMatters);
    let baseline: Point = params.iter().map(|param| param.axis.home).collect();
    if !params.iter().any(is_optional) {
        return vec![true; params.len()];
    }
    trials.caps.events = Some(50_000_000);
    trials.run(from_ref(&baseline), 1);
    trials.caps = Caps::beyond(trials.runs(&baseline));
    let mut effect = |n: usize, count: usize| effect(trials, &params[n], &baseline, n, goals, count);
    // A backoff may matter only once a timeout is shorter, so the controllers' keys stay or go together.
    let controllers_matter = (0..params.len()).any(|n| !is_optional(&params[n]) && effect(n, 2) > Effect::None);
    let least = if controllers_matter { Effect::ClearGain } else { Effect::Some };
    let is_kept =
        |n: usize| if is_optional(&params[n]) { effect(n, REPLICATIONS) >= least } else { controllers_matter };
    let kept: Vec<bool> = (0..params.len()).map(is_kept).collect();
    if kept.contains(&true) { kept } else { vec![true; params.len()] }
}

/// Where the budget does not reach, it is taken to have some.
fn effect(trials: &mut Trials, param: &Param, baseline: &Point, axis: usize, goals: &[Goal], count: usize) -> Effect {
    let others: Vec<Point> = param.searched().into_iter().map(|step| moved(baseline, axis, step)).collect();
    if !trials.run(&[&others[..], from_ref(baseline)].concat(), count) {
        return Effect::Some;
    }
    let of_point = |point: &Point| {
        let (runs, now) = (trials.first(point, count), trials.first(baseline, count));
        let gains = |goal: &Goal| {
            let by = goal.worse_by(runs, now).with_confidence(0.8);
            by.high() < 0.0 && by.mean < -WORTH_IT * goal.score(now).abs()
        };
        let differs = |goal: &Goal| {
            let mut metrics = [goal.measure.metric, Metric::LostShare].into_iter();
            metrics.any(|metric| !goal.measure.sample(runs).equals(goal.measure.sample(now), metric))
        };
        match () {
            () if goals.iter().any(gains) => Effect::ClearGain,
            () if runs.is_empty() || now.is_empty() || goals.iter().any(differs) => Effect::Some,
            () => Effect::None,
        }
    };
    let valid = others.iter().filter(|point| trials.valid(point).is_ok());
    valid.map(of_point).fold(Effect::None, |most, effect| if effect > most { effect } else { most })
}
