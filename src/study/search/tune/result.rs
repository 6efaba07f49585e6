//! A finished tuning, for programs.

use super::Tune;
use super::advise::Finding;
use super::confirm::Advice;
use super::guesses::Sensitivity;
use super::param::{self, Param};
use super::rules::AdviceRules;
use crate::doc::{Error, Node, Warning};
use crate::report::{Measured, Report, figure_json, runs_csv, summary_csv, variants_json};
use crate::stats::Replication;
use crate::study::compare::details;
use crate::study::search::Answered;
use crate::study::search::axis::moved;
use crate::study::search::patch::Patch;
use crate::study::search::subject::{Candidates, changed, measured};
use crate::study::search::trials::{Fault, Point};
use crate::study::verdict::{Goal, Verdict};
use serde_json::{Map, Value as Json, json};
use std::fs::Permissions;

/// What `tune` hands to its command.
pub struct Tuning {
    pub answered: Answered,
    /// For each file of the report that was made from one of the user's, the permissions of that.
    pub permissions: Vec<(String, Permissions)>,
}

pub struct Tuned<'a> {
    pub tune: &'a Tune<'a>,
    pub params: &'a [Param],
    pub rules: &'a AdviceRules<'a>,
    pub finding: &'a Finding<'a>,
    pub baseline: Point,
    pub sensitivity: Sensitivity,
    pub patch: Patch,
    /// About the scenario, as it is and as it is advised.
    pub warnings: Vec<Warning>,
}

impl<'a> Tuned<'a> {
    pub fn new(
        tune: &'a Tune,
        params: &'a [Param],
        rules: &'a AdviceRules,
        finding: &'a Finding,
        sensitivity: Sensitivity,
    ) -> Self {
        let baseline: Point = params.iter().map(|param| param.axis.home).collect();
        let best = &finding.decision.best;
        let changes = params.iter().zip(best).flat_map(|(param, &step)| param.changes(step));
        let changes: Vec<_> = changes.filter(|_| finding.decision.advice == Advice::Change).collect();
        let patch = Patch::new(tune.request.original, &changes);

        let candidates =
            Candidates { scenario: tune.request.scenario, changes: &|point| param::changes(params, point) };
        // That a key has no effect shows only once it is set.
        let another = |(n, param): (usize, &Param)| {
            Some(moved(&baseline, n, (0..param.axis.size()).find(|&step| step != param.axis.home)?))
        };
        let probes = params.iter().enumerate().filter_map(another);
        let idle = probes.flat_map(|point| candidates.warnings(&[&point])).filter(|warning| warning.code == "ignored");
        let warnings = Warning::distinct(candidates.warnings(&[&baseline, best]).into_iter().chain(idle));
        Self { tune, params, rules, finding, baseline, sensitivity, patch, warnings }
    }

    /// The replications that are reported for a point.
    pub fn runs(&self, point: &[usize]) -> &[Replication] {
        self.finding.figures().first(point, self.finding.decision.count)
    }

    /// How a point compares with the current settings. None if it is those, or if either has no figures.
    pub fn verdict(&self, point: &Point, goal: &Goal) -> Option<Verdict> {
        let count = self.runs(point).len().min(self.runs(&self.baseline).len());
        let [new, old] = [point, &self.baseline].map(|point| &self.runs(point)[..count]);
        (count > 0 && *point != self.baseline).then(|| Verdict::of(new, old, goal, 1))
    }

    fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.finding.search.tried().filter_map(|point| self.finding.search.fault(point))
    }

    /// The errors of the candidates that were invalid.
    pub fn invalid(&self) -> Vec<&Error> {
        self.faults().filter_map(|fault| if let Fault::Invalid(error) = fault { Some(error) } else { None }).collect()
    }

    /// The objections to the candidates that were ruled out.
    pub fn ruled_out(&self) -> Vec<&String> {
        self.faults().filter_map(|fault| if let Fault::RuledOut(why) = fault { Some(why) } else { None }).collect()
    }

    pub fn abandoned(&self) -> usize {
        self.faults().filter(|fault| matches!(fault, Fault::Abandoned(_))).count()
    }

    /// The value in effect for each param.
    pub fn values(&self, point: &[usize]) -> Vec<Node> {
        let scenario = self.tune.request.scenario;
        let changed = changed(scenario, &param::changes(self.params, point)).unwrap_or_else(|_| scenario.clone());
        self.params.iter().zip(point).map(|(param, &step)| param.value_in(&changed, step)).collect()
    }

    pub fn measured(&self, name: &str, point: &[usize], runs: &[Replication]) -> Measured {
        let values = self.params.iter().zip(self.values(point));
        let params: Map<String, Json> = values.map(|(param, value)| (param.name.clone(), value.to_json())).collect();
        measured(name, params, runs)
    }

    pub fn finish(self) -> Tuning {
        let Finding { decision, objective, front, .. } = self.finding;
        let trials = self.finding.figures();
        let mut variants = vec![
            self.measured("baseline", &self.baseline, self.runs(&self.baseline)),
            self.measured("best", &decision.best, self.runs(&decision.best)),
        ];
        for (n, point) in front.points.iter().enumerate() {
            variants.push(self.measured(&format!("front {}", n + 1), point, trials.first(point, front.count)));
        }
        let requirements_met = objective.meets(trials, &decision.best, decision.count);
        let patched = self.patch.files(self.tune.request.original);
        let json = self.json(&variants, requirements_met, patched.iter().map(|file| &file.name[..]).collect());
        let mut page = self.page();
        page.sections.extend(details(&variants[..if decision.best == self.baseline { 1 } else { 2 }]));
        let permissions =
            patched.iter().filter_map(|file| Some((file.name.clone(), file.permissions.clone()?))).collect();
        let stored =
            [("scenario.yaml".into(), self.tune.request.scenario.stored()), ("runs.csv".into(), runs_csv(&variants))];
        let files = stored.into_iter().chain(patched.into_iter().map(|file| (file.name, file.text))).collect();
        let report = Report { json, page, summary: summary_csv(&variants), files };
        Tuning { answered: Answered { report, requirements_met }, permissions }
    }

    /// `variants` are the baseline, the best and the front.
    fn json(&self, variants: &[Measured], requirements_met: bool, patched: Json) -> Json {
        let Finding { decision, objective, search, ranges, .. } = self.finding;
        let listed = variants_json(variants);
        let goal = |goal: &Goal| {
            let value = figure_json(goal.measure.estimate(self.runs(&decision.best)));
            json!({"metric": goal.measure.name(), "maximize": goal.maximize, "value": value})
        };
        let decisive = self.sensitivity.decisive.as_ref().map(|found| {
            json!({"input": found.unknown.name, "evidence": found.evidence, "how_to_measure": found.unknown.how_to_measure})
        });
        json!({
            "advice": decision.advice,
            "verdict": self.verdict(&decision.best, &objective.goals[0]).map(|verdict| verdict.json()),
            "interrupted": search.runner.cancelled(),
            "requirements_met": requirements_met,
            "simulations": search.runner.used(),
            "replications": decision.count,
            "candidates": {
                "tried": search.tried().count(),
                "invalid": self.invalid().len(),
                "abandoned": self.abandoned(),
                "ruled_out": self.ruled_out().len(),
            },
            "goals": objective.goals.iter().map(goal).collect::<Json>(),
            "requirements": objective.limits_json(self.finding.figures(), &decision.best, decision.count),
            "searched": ranges.iter().enumerate().map(|(n, as_good)| self.searched(n, as_good)).collect::<Json>(),
            "sensitivity": self.sensitivity.ranges,
            "what_if": self.sensitivity.cases,
            "depends_on": decisive,
            "patched": patched,
            "best": listed[1],
            "baseline": listed[0],
            "front": listed.as_array().map(|listed| &listed[2..]),
        })
    }

    fn searched(&self, n: usize, as_good: &[usize]) -> (String, Json) {
        let param = &self.params[n];
        let values = |steps: &[usize]| steps.iter().map(|&step| param.value(step).to_json()).collect::<Json>();
        let searched = json!({
            "keys": param.keys.iter().map(|key| key.path.to_string()).collect::<Json>(),
            "scale": param.range.as_ref().map_or("choices", |range| if range.logarithmic { "log" } else { "linear" }),
            "values": values(&param.searched()),
            "as_good": (!as_good.is_empty()).then(|| values(as_good)),
            "cold_floor_s": self.rules.floors.iter().find(|floor| floor.param == n).map(|floor| floor.seconds),
        });
        (param.name.clone(), searched)
    }
}
