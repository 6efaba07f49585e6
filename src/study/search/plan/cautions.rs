//! Warnings about a plan that leave its answer standing.

use super::level::LEAST_SAVING;
use super::load_of;
use super::planner::{Grade, Graded};
use super::result::PlanResult;
use crate::doc::Warning;
use crate::study::search::subject::{Candidates, caveats, more_arrivals};

impl PlanResult<'_> {
    pub fn cautions(&self, candidates: &Candidates) -> Vec<Warning> {
        let plan = self.plan;
        let mut warnings = Vec::new();
        for level in self.levels.iter().filter(|level| level.best.grade == Grade::Meets) {
            let best = &level.best.point;
            warnings.extend(caveats(self.runs(best), &self.name(best)));
            let is_better = |other: &&Graded| {
                let bill =
                    |point| plan.bill.per_hour(point, self.planner.fresh.first(point, self.planner.replications));
                let saves =
                    bill(&other.point) < bill(best) * if plan.bill.is_elastic() { 1.0 - LEAST_SAVING } else { 1.0 };
                other.grade == Grade::Meets && if plan.request.most_load { other.point > *best } else { saves }
            };
            for other in level.neighbours.iter().filter(is_better) {
                let name = self.name(&other.point);
                let message =
                    format!("{name} is enough too, and better, but is not among the values that were searched");
                warnings.push(Warning::new("edge-of-range", message));
            }
            if !level.proved {
                let message = "there are too many mixes to rule out every cheaper one; plan fewer pools at a time";
                warnings.push(Warning::new("not-exhaustive", message));
            }
        }
        for setting in self.fixed_capacities() {
            let message =
                format!("{setting} stays as it is whatever the nodes, and may be what limits; raise it with --set");
            warnings.push(Warning::new("fixed-quota", message));
        }
        let has_timetables = plan.model().workloads.len() > more_arrivals(plan.request.scenario, 2.0).len();
        if has_timetables && self.levels.iter().any(|level| load_of(&level.best.point) != 1.0) {
            let message = "workloads that arrive at fixed times do not grow with the load";
            warnings.push(Warning::new("fixed-arrivals", message));
        }
        Warning::distinct(warnings.into_iter().chain(candidates.warnings(&[&self.levels[0].best.point])))
    }
}
