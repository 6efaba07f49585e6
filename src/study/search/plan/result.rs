//! A finished plan, for programs.

use super::level::{Level, allocations};
use super::planner::{Grade, Graded, Planner};
use super::targets::{Role, Target};
use super::{Plan, load_of};
use crate::report::{Measured, Report, figure_json, runs_csv, summary_csv, variants_json};
use crate::stats::{Metric, Replication};
use crate::study::compare::details;
use crate::study::requirement::Check;
use crate::study::search::Answered;
use crate::study::search::subject::{Candidates, measured};
use crate::study::verdict::{WorstOff, workload_table, worst_off};
use serde_json::{Map, Value as Json, json};

/// One test of a fit is one sample, so its error is taken to be at least the usual one on public job logs.
pub const LEAST_SIZE_ERROR: f64 = 0.05;

/// A resource's name for programs and for people.
#[derive(Clone, Copy)]
pub struct Resource {
    key: &'static str,
    pub label: &'static str,
}

/// In the order of [`Replication::pools`].
const RESOURCES: [Resource; 4] = [
    Resource { key: "cpu", label: "CPU" },
    Resource { key: "memory", label: "memory" },
    Resource { key: "gpu", label: "GPUs" },
    Resource { key: "pods", label: "pod slots" },
];

pub struct PlanResult<'a> {
    pub plan: &'a Plan<'a>,
    pub planner: &'a Planner<'a>,
    pub levels: Vec<Level>,
    pub today: Graded,
    /// The answer if the load is twice what the scenario guesses.
    pub at_twice_the_load: Option<Graded>,
}

/// The resource of a pool that is fullest.
pub struct Fullest<'a> {
    pub pool: &'a str,
    pub resource: Resource,
    pub share: f64,
}

impl PlanResult<'_> {
    pub fn runs(&self, point: &[usize]) -> &[Replication] {
        self.planner.fresh.runs(point)
    }

    /// Of the whole cluster; NaN without prices.
    pub fn cost_per_month(&self, point: &[usize]) -> f64 {
        self.plan.bill.per_month(point, self.planner.fresh.first(point, self.planner.replications))
    }

    /// For each planned pool that has nodes; for every pool when the load is searched.
    pub fn fullest(&self, point: &[usize]) -> Vec<Fullest<'_>> {
        let planned = &self.plan.planned;
        let fullest = |(pool, name)| {
            let used = RESOURCES.into_iter().zip(allocations(self.runs(point), pool)).filter(|used| used.1 > 0.0);
            let (resource, share) = used.max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(Fullest { pool: name, resource, share })
        };
        let pools = self.plan.model().pools.iter().map(|pool| pool.name.as_str()).enumerate();
        pools
            .filter(|(pool, _)| planned.is_empty() || planned.iter().any(|own| own.pool == *pool && !own.caps_spot))
            .filter_map(fullest)
            .collect()
    }

    /// What admits jobs by amounts that do not follow the nodes.
    pub fn fixed_capacities(&self) -> Vec<&'static str> {
        let fixed = self.plan.built.simulation.controllers.iter().filter(|setup| setup.quotas().is_empty());
        fixed.filter_map(|setup| setup.fixed_capacity()).collect()
    }

    /// What tells how each workload fares.
    fn workload_metric(&self) -> Metric {
        self.planner.targets.delay().map_or(Metric::WaitP95, |(required, _)| required.metric)
    }

    pub fn worst_off(&self, point: &[usize]) -> Option<WorstOff> {
        worst_off(self.runs(point), self.workload_metric())
    }

    /// The counts that the truth may well lie between, if the scenario was fitted and its fit was tested.
    pub fn range(&self, count: usize) -> Option<[usize; 2]> {
        let error = self.plan.built.size_error?.abs().max(LEAST_SIZE_ERROR);
        let count = count as f64;
        // A model that asks for too few by a share of the truth misses by more than that share of its own count.
        Some([(count / (1.0 + error)).floor() as usize, (count / (1.0 - error.min(0.75))).ceil() as usize])
    }

    fn params(&self, point: &[usize]) -> Map<String, Json> {
        self.plan.planned.iter().zip(point).map(|(planned, &count)| (planned.key.clone(), count.into())).collect()
    }

    fn measured(&self, name: &str, point: &[usize]) -> Measured {
        measured(name, self.params(point), self.runs(point))
    }

    fn entry(&self, name: &str, Graded { point, grade }: &Graded) -> Json {
        let mut entry = variants_json(&[self.measured("", &self.today.point), self.measured(name, point)])[1].take();
        let limiting =
            |full: Fullest| (full.pool.to_string(), json!({"resource": full.resource.key, "allocation": full.share}));
        let requirement = |(target, check): (&Target, Check)| {
            json!({
                "requirement": target.limit.text(),
                "value": figure_json(check.figure),
                "met": check.met,
                "guard": target.role != Role::Required,
            })
        };
        let range = |(key, count): (String, Json)| Some((key, json!(self.range(count.as_u64()? as usize)?)));
        entry["load"] = load_of(point).into();
        entry["verdict"] = json!(grade);
        entry["replications"] = self.runs(point).len().into();
        entry["cost_per_month"] = self.cost_per_month(point).into();
        entry["bill"] = self.bill_json(point);
        entry["cost_per_useful_gpu_hour"] = self.cost_per_useful_gpu_hour(point).into();
        entry["limiting"] = self.fullest(point).into_iter().map(limiting).collect();
        entry["requirements"] = self.planner.checks(point).into_iter().map(requirement).collect();
        entry["raised_quotas"] = self.plan.raises(point).iter().map(|raise| raise.json()).collect();
        entry["worst_off"] = self.worst_off(point).map(|worst| worst.name).into();
        entry["range"] = json!(self.params(point).into_iter().map(range).collect::<Option<Map<_, _>>>());
        entry
    }

    pub fn answered(&self, candidates: &Candidates) -> Answered {
        let requirements_met = self.levels.iter().all(|level| level.best.grade == Grade::Meets);
        let level = |level: &Level| {
            let neighbours =
                level.neighbours.iter().map(|neighbour| self.entry(&self.name(&neighbour.point), neighbour));
            json!({"best": self.entry("best", &level.best), "neighbours": neighbours.collect::<Json>()})
        };
        let levels: Vec<Json> = self.levels.iter().map(level).collect();
        let json = json!({
            "requirements_met": requirements_met,
            "simulations": self.planner.fresh.runner.used(),
            "currency": self.plan.bill.is_money.then_some(&self.plan.built.currency),
            "best": levels[0]["best"],
            "baseline": self.entry("baseline", &self.today),
            "levels": levels,
        });
        let mut variants = vec![self.measured("baseline", &self.today.point)];
        for level in &self.levels {
            let points = std::iter::once(&level.best).chain(&level.neighbours).map(|graded| &graded.point);
            variants.extend(points.map(|point| self.measured(&self.name(point), point)));
        }
        let files = vec![
            ("scenario.yaml".into(), self.plan.request.scenario.stored()),
            ("runs.csv".into(), runs_csv(&variants)),
        ];
        let mut page = self.page(self.cautions(candidates));
        page.sections.push(self.quota_table());
        page.sections.push(workload_table(&[&variants[0], &variants[1]], self.workload_metric()));
        page.sections.extend(details(&variants[..2]));
        Answered { report: Report { json, page, summary: summary_csv(&variants), files }, requirements_met }
    }
}
