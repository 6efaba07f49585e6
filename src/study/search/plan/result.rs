//! A finished plan, for programs.

use super::planner::{Grade, Planner};
use super::{Level, Plan, load_of};
use crate::base::text::some_of;
use crate::base::time::hours;
use crate::doc::Warning;
use crate::report::{Measured, Report, runs_csv, summary_csv, variants_json};
use crate::stats::{Estimate, Measure, Metric, Replication, Unit};
use crate::study::compare::details;
use crate::study::search::Answered;
use crate::study::search::limit::Limit;
use crate::study::search::subject::{Candidates, caveats, measured, more_arrivals};
use crate::study::search::trials::Point;
use serde_json::{Map, Value as Json, json};

const HOURS_A_MONTH: f64 = 730.0;
/// As in [`Replication::pools`]: the name for programs, and for people.
const RESOURCES: [(&str, &str); 4] = [("cpu", "CPU"), ("memory", "memory"), ("gpu", "GPUs"), ("pods", "pod slots")];

pub struct Sizing<'a> {
    pub plan: &'a Plan<'a>,
    pub planner: &'a Planner<'a>,
    pub(super) levels: Vec<Level>,
    pub today: (Point, Grade),
}

/// The resource of a pool that is fullest.
pub struct Fullest<'a> {
    pub pool: &'a str,
    pub resource: (&'static str, &'static str),
    pub share: f64,
}

impl Sizing<'_> {
    pub fn runs(&self, point: &[usize]) -> &[Replication] {
        self.planner.fresh.runs(point)
    }

    /// Of the whole cluster; NaN if no pool has a price. Where a pool is autoscaled, it is measured.
    pub fn cost_per_month(&self, point: &[usize]) -> f64 {
        let model = &self.plan.built.simulation.model;
        let count = |pool: usize| {
            let planned = self.plan.planned.iter().position(|planned| planned.pool == pool);
            planned.map_or(f64::from(model.pools[pool].count), |axis| point[axis] as f64)
        };
        let per_hour = if model.pools.iter().all(|pool| pool.cost_per_hour == 0.0) {
            f64::NAN
        } else if model.pools.iter().any(|pool| pool.autoscale.is_some()) {
            Measure::of_cluster(Metric::Cost).estimate(self.runs(point)).mean / hours(model.horizon - model.warmup)
        } else {
            model.pools.iter().enumerate().map(|(n, pool)| count(n) * pool.cost_per_hour).sum()
        };
        per_hour * HOURS_A_MONTH
    }

    /// For each planned pool that has nodes; for every pool when the load is searched.
    pub fn fullest(&self, point: &[usize]) -> Vec<Fullest<'_>> {
        let planned =
            |&n: &usize| self.plan.planned.is_empty() || self.plan.planned.iter().any(|planned| planned.pool == n);
        let fullest = |n: usize| {
            let share = |kind: usize| Estimate::of(self.runs(point).iter().map(|run| run.pools[n][kind])).mean;
            let used = (0..RESOURCES.len()).map(|kind| (kind, share(kind))).filter(|used| used.1 > 0.0);
            let (kind, share) = used.max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(Fullest { pool: &self.plan.pools()[n].name, resource: RESOURCES[kind], share })
        };
        (0..self.plan.pools().len()).filter(planned).filter_map(fullest).collect()
    }

    /// What admits jobs by amounts that do not follow the nodes.
    pub fn fixed_capacities(&self) -> Vec<&'static str> {
        self.plan.built.simulation.controllers.iter().filter_map(|setup| setup.fixed_capacity()).collect()
    }

    fn params(&self, point: &[usize]) -> Map<String, Json> {
        self.plan.planned.iter().zip(point).map(|(planned, &count)| (planned.key.clone(), count.into())).collect()
    }

    fn measured(&self, name: &str, point: &[usize]) -> Measured {
        measured(name, self.params(point), self.runs(point))
    }

    fn entry(&self, name: &str, point: &Point, grade: Grade) -> Json {
        let mut entry = variants_json(&[self.measured("", &self.today.0), self.measured(name, point)])[1].take();
        let limiting = |f: Fullest| (f.pool.to_string(), json!({"resource": f.resource.0, "allocation": f.share}));
        entry["load"] = load_of(point).into();
        entry["verdict"] = json!(grade);
        entry["replications"] = self.runs(point).len().into();
        entry["cost_per_month"] = self.cost_per_month(point).into();
        entry["limiting"] = self.fullest(point).into_iter().map(limiting).collect();
        entry["requirements"] = self.planner.objective.limits_json(&self.planner.fresh, point, usize::MAX);
        entry
    }

    pub fn answered(&self, candidates: &Candidates) -> Answered {
        let requirements_met = self.levels.iter().all(|level| level.grade == Grade::Meets);
        let level = |level: &Level| {
            let neighbours = level.neighbours.iter().map(|(point, grade)| self.entry(&self.name(point), point, *grade));
            json!({"best": self.entry("best", &level.best, level.grade), "neighbours": neighbours.collect::<Json>()})
        };
        let levels: Vec<Json> = self.levels.iter().map(level).collect();
        let json = json!({
            "requirements_met": requirements_met,
            "simulations": self.planner.fresh.runner.used(),
            "best": levels[0]["best"],
            "baseline": self.entry("baseline", &self.today.0, self.today.1),
            "levels": levels,
        });
        let mut variants = vec![self.measured("baseline", &self.today.0)];
        for level in &self.levels {
            let points = std::iter::once(&level.best).chain(level.neighbours.iter().map(|neighbour| &neighbour.0));
            variants.extend(points.map(|point| self.measured(&self.name(point), point)));
        }
        let files = vec![
            ("scenario.yaml".into(), self.plan.request.scenario.stored()),
            ("runs.csv".into(), runs_csv(&variants)),
        ];
        let mut page = self.page(self.cautions(candidates));
        page.sections.extend(details(&variants[..2]));
        Answered { report: Report { json, page, summary: summary_csv(&variants), files }, requirements_met }
    }

    /// A time that is required of the whole cluster says little of a workload with few jobs.
    fn outnumbered(&self, limit: &Limit, point: &Point) -> Option<Warning> {
        let (metric, runs) = (limit.requirement.metric, self.runs(point));
        let is_general = limit.requirement.subject == crate::study::requirement::Subject::Cluster
            && metric.unit() == Unit::Seconds
            && limit.requirement.at_most;
        let bound = limit.requirement.limit().filter(|_| is_general)?;
        let workloads = self.plan.built.simulation.model.workloads.iter();
        let measures = workloads.map(|workload| Measure::of(workload, metric));
        let means = measures.map(|measure| (measure.estimate(runs).mean, measure));
        let (_, worst) = means.filter(|pair| pair.0 > 2.0 * bound).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let message = format!(
            "with {}, {} holds for all jobs together, but the {} is {}; to guard that too, require {}",
            self.name(point),
            limit.text(),
            worst.label(),
            metric.unit().show(worst.estimate(runs).mean),
            worst.name()
        );
        Some(Warning::new("workload-misses", message))
    }

    fn cautions(&self, candidates: &Candidates) -> Vec<Warning> {
        let (plan, mut warnings) = (self.plan, Vec::new());
        for level in self.levels.iter().filter(|level| level.grade == Grade::Meets) {
            warnings.extend(caveats(self.runs(&level.best), &self.name(&level.best)));
            warnings.extend(plan.limits.iter().filter_map(|limit| self.outnumbered(limit, &level.best)));
            let tighter =
                |point: &Point| if plan.request.most_load { *point > level.best } else { *point < level.best };
            for (point, _) in level.neighbours.iter().filter(|(point, grade)| *grade == Grade::Meets && tighter(point))
            {
                let message =
                    format!("{} is enough too, and is not among the values that were searched", self.name(point));
                warnings.push(Warning::new("edge-of-range", message));
            }
            if !level.proved {
                let message = "there are too many mixes to rule out every cheaper one; narrower ranges help";
                warnings.push(Warning::new("not-exhaustive", message));
            }
        }
        for setting in self.fixed_capacities() {
            let message =
                format!("{setting} stays as it is whatever the nodes, and may be what limits; raise it with --set");
            warnings.push(Warning::new("fixed-quota", message));
        }
        let pools = plan.planned.iter().map(|planned| &plan.pools()[planned.pool]);
        let unpriced: Vec<&str> = pools.filter(|pool| pool.cost_per_hour == 0.0).map(|pool| &*pool.name).collect();
        if !unpriced.is_empty() && plan.planned.len() > 1 {
            let all = unpriced.len() == plan.planned.len();
            let effect = if all { "the fewest nodes win, whatever their size" } else { "those nodes count as free" };
            warnings.push(Warning::new(
                "no-price",
                format!("there is no costPerHour for {}, so {effect}", some_of(&unpriced, 8)),
            ));
        }
        let fixed = plan.built.simulation.model.workloads.len() - more_arrivals(plan.request.scenario, 2.0).len();
        if fixed > 0 && self.levels.iter().any(|level| load_of(&level.best) != 1.0) {
            warnings
                .push(Warning::new("fixed-arrivals", "workloads that arrive at fixed times do not grow with the load"));
        }
        Warning::distinct(warnings.into_iter().chain(candidates.warnings(&[&self.levels[0].best])))
    }
}
