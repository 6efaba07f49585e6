//! A finished tuning, for programs.

use super::Tune;
use super::advise::Finding;
use super::confirm::Advice;
use super::guesses::Trust;
use super::param::Param;
use crate::doc::{Error, Node, Warning};
use crate::report::{Measured, Report, figure_json, runs_csv, summary_csv, variants_json};
use crate::study::compare::details;
use crate::study::search::Answered;
use crate::study::search::axis::{Axis, home, moved};
use crate::study::search::lab::{Fault, Point, Run};
use crate::study::search::objective::Goal;
use crate::study::search::patch::Patch;
use crate::study::search::subject::{Candidates, measured};
use serde_json::{Map, Value as Json, json};

pub struct Tuned<'a> {
    pub tune: &'a Tune<'a>,
    pub finding: &'a Finding<'a>,
    candidates: &'a Candidates<'a>,
    pub baseline: Point,
    pub trust: Vec<Trust>,
    pub patch: Patch,
    /// About the scenario, as it is and as it is advised.
    pub warnings: Vec<Warning>,
}

impl<'a> Tuned<'a> {
    pub fn new(tune: &'a Tune, candidates: &'a Candidates, finding: &'a Finding, trust: Vec<Trust>) -> Self {
        let (baseline, best) = (home(&tune.brief.axes), &finding.verdict.best);
        let changes = tune.params.iter().zip(best).flat_map(|(param, &step)| param.changes(step));
        let changes: Vec<_> = changes.filter(|_| finding.verdict.advice == Advice::Change).collect();
        let (patch, warnings) = (Patch::new(tune.request.original, &changes), candidates.warnings(&[&baseline, best]));
        // That a key has no effect shows only once it is set.
        let another =
            |(n, axis): (usize, &Axis)| Some(moved(&baseline, n, (0..axis.size()).find(|&step| step != axis.home)?));
        let probes = tune.brief.axes.iter().enumerate().filter_map(another);
        let idle = probes.flat_map(|point| candidates.warnings(&[&point])).filter(|warning| warning.code == "ignored");
        let warnings = Warning::distinct(warnings.into_iter().chain(idle));
        Self { tune, finding, candidates, baseline, trust, patch, warnings }
    }

    /// The replications that are reported for a point.
    pub fn runs(&self, point: &[usize]) -> &[Run] {
        self.finding.figures().first(point, self.finding.verdict.count)
    }

    /// The errors of the candidates that were invalid.
    pub fn invalid(&self) -> Vec<Error> {
        self.finding.search.tried().filter_map(|point| self.finding.search.valid(point).err()).collect()
    }

    pub fn abandoned(&self) -> usize {
        let search = &self.finding.search;
        search.tried().filter(|point| matches!(search.fault(point), Some(Fault::Abandoned(_)))).count()
    }

    /// The value in effect for each param.
    pub fn values(&self, point: &[usize]) -> Vec<Node> {
        let changed = self.candidates.at(point).unwrap_or_else(|_| self.candidates.scenario.clone());
        self.tune.params.iter().zip(point).map(|(param, &step)| param.value_in(&changed, step)).collect()
    }

    fn params(&self, point: &[usize]) -> Map<String, Json> {
        self.tune
            .params
            .iter()
            .zip(self.values(point))
            .map(|(param, value)| (param.name.clone(), value.to_json()))
            .collect()
    }

    fn measured(&self, name: &str, point: &[usize], runs: &[Run]) -> Measured {
        measured(name, self.params(point), runs, &self.tune.built.simulation.model.workloads)
    }

    pub fn answered(self) -> Answered {
        let Finding { verdict, objective, front, search, .. } = self.finding;
        let lab = self.finding.figures();
        let mut variants = vec![
            self.measured("baseline", &self.baseline, self.runs(&self.baseline)),
            self.measured("best", &verdict.best, self.runs(&verdict.best)),
        ];
        for (n, point) in front.0.iter().enumerate() {
            variants.push(self.measured(&format!("front {}", n + 1), point, lab.first(point, front.1)));
        }
        let requirements_met = objective.meets(lab, &verdict.best, verdict.count);
        let (listed, files) = (variants_json(&variants), self.patch.files(self.tune.request.original));
        let goal = |goal: &Goal| {
            let value = figure_json(goal.measure.estimate(self.runs(&verdict.best)));
            json!({"metric": goal.measure.name(), "maximize": goal.maximize, "value": value})
        };
        let json = json!({
            "advice": verdict.advice,
            "interrupted": lab.meter.cancelled(),
            "requirements_met": requirements_met,
            "simulations": lab.meter.used(),
            "replications": verdict.count,
            "candidates": {"tried": search.tried().count(), "invalid": self.invalid().len(), "abandoned": self.abandoned()},
            "goals": objective.goals.iter().map(goal).collect::<Json>(),
            "requirements": objective.limits_json(lab, &verdict.best, verdict.count),
            "searched": self.tune.params.iter().zip(&self.finding.ranges).map(searched).collect::<Json>(),
            "sensitivity": self.trust,
            "patched": files.iter().map(|file| file.0.as_str()).collect::<Json>(),
            "best": listed[1],
            "baseline": listed[0],
            "front": listed.as_array().map(|listed| &listed[2..]),
        });
        let stored =
            [("scenario.yaml".into(), self.tune.request.scenario.stored()), ("runs.csv".into(), runs_csv(&variants))];
        let mut page = self.page();
        page.sections.extend(details(&variants[..if verdict.best == self.baseline { 1 } else { 2 }]));
        let files = stored.into_iter().chain(files).collect();
        Answered { report: Report { json, page, summary: summary_csv(&variants), files }, requirements_met }
    }
}

fn searched((param, as_good): (&Param, &Vec<usize>)) -> (String, Json) {
    let values = |steps: &[usize]| steps.iter().map(|&step| param.value(step).to_json()).collect::<Json>();
    let scale = param.range.as_ref().map_or("choices", |range| if range.logarithmic { "log" } else { "linear" });
    let as_good = (!as_good.is_empty()).then(|| values(as_good));
    (param.name.clone(), json!({"scale": scale, "values": values(&param.searched()), "as_good": as_good}))
}
