//! What is asked of a scenario whose services have traffic, where the user does not say.

use crate::model::Model;
use crate::stats::{Measure, Metric};
use crate::study::requirement::Requirement;
use crate::study::search::limit::Limit;
use crate::study::verdict::Goal;

/// The share of each service's demand that may go unserved, as a requirement spells it and as a number.
const USUAL_TARGET: (&str, f64) = ("0.1%", 0.001);
const SHORTAGE: [Metric; 2] = [Metric::UnservedShare, Metric::UnderCapacity];

fn services(model: &Model) -> impl Iterator<Item = &str> {
    model.workloads.iter().zip(&model.lives).filter(|(_, life)| life.has_traffic()).map(|(name, _)| name.as_str())
}

/// With no goal given, it is what the services cost.
pub fn usual_goal(model: &Model) -> Option<Goal> {
    services(model).next().map(|_| Goal { measure: Measure::of_cluster(Metric::RequestedCpuHours), maximize: false })
}

/// A limit on the unserved demand of each service that neither `required` nor the user's `goals` speak of. With no
/// goal it is the usual target. Any other goal may not be bought with more unserved demand than there is now.
pub fn limits(model: &Model, goals: &[Goal], required: &[Requirement]) -> Vec<Limit> {
    let is_open = |name: &&str| {
        !SHORTAGE.into_iter().any(|metric| {
            let measure = Measure::of(name, metric);
            required.iter().any(|requirement| requirement.covers(&measure))
                || goals.iter().any(|goal| goal.measure == measure || goal.measure == Measure::of_cluster(metric))
        })
    };
    let open: Vec<&str> = services(model).filter(is_open).collect();
    if !open.is_empty() && open.len() == model.own_workloads().len() {
        let whose = if open.len() > 1 { "each." } else { "" };
        let bound = if goals.is_empty() { USUAL_TARGET.0 } else { "baseline" };
        let requirement = format!("{whose}unserved_share<={bound}").parse().expect("this is a requirement");
        return vec![Limit { is_guard: !goals.is_empty(), ..Limit::new(requirement) }];
    }
    let limit = |name: &str| match Measure::of(name, Metric::UnservedShare) {
        measure if goals.is_empty() => Limit::new(Requirement::at_most(measure, USUAL_TARGET.1)),
        measure => Limit::guard(measure),
    };
    open.into_iter().map(limit).collect()
}
