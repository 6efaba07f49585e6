//! A finished split, for programs.

use super::QuotaStudy;
use super::goals::{Goals, Reckoning, SplitStanding};
use crate::base::text::some_of;
use crate::doc::{KeyInfo, KeyKind, Warning};
use crate::model::in_thousandths;
use crate::report::{Measured, Report, figure_json, runs_csv, summary_csv, variants_json};
use crate::stats::Replication;
use crate::study::compare::details;
use crate::study::search::patch::Patch;
use crate::study::search::subject::{Candidates, caveats, measured};
use crate::study::search::trials::{Point, Trials};
use crate::study::search::{Answered, Tuning};
use crate::study::verdict::{Goal, Verdict};
use serde_json::{Value as Json, json};

pub struct QuotaAdvice<'a> {
    pub study: &'a QuotaStudy<'a>,
    pub goals: &'a Goals,
    pub fresh: &'a Trials<'a>,
    pub today: Point,
    pub best: Point,
    pub standing: SplitStanding,
    /// How many splits the search simulated.
    pub tried: usize,
}

/// In cores, GPUs, bytes or units.
pub fn real(resource: &str, amount: usize) -> f64 {
    amount as f64 / if in_thousandths(resource) { 1000.0 } else { 1.0 }
}

fn number(value: f64) -> Json {
    if value.fract() == 0.0 { (value as u64).into() } else { value.into() }
}

impl QuotaAdvice<'_> {
    /// Today's split is reported on no more replications than the answer.
    pub fn runs(&self, point: &[usize]) -> &[Replication] {
        self.fresh.first(point, self.fresh.runs(&self.best).len())
    }

    pub fn findings(&self, point: &[usize]) -> Vec<Reckoning> {
        self.goals.findings(self.runs(point), self.runs(&self.today))
    }

    /// The queues that the scenario gives no jobs, or whose flavor no other queue uses.
    pub fn left_alone(&self) -> Vec<&str> {
        let stakes = || self.study.flavors.iter().flat_map(|flavor| &flavor.stakes);
        let mut queues: Vec<&str> = self.study.allotments.iter().map(|allotment| &*allotment.queue).collect();
        queues.dedup();
        queues.retain(|queue| stakes().all(|stake| stake.queue != *queue));
        queues
    }

    fn measured(&self, name: &str, point: &[usize]) -> Measured {
        let moved =
            self.study.allotments.iter().enumerate().filter(|(index, _)| self.best[*index] != self.today[*index]);
        let params = moved.map(|(index, own)| (own.path.to_string(), number(real(&own.resource, point[index]))));
        measured(name, params.collect(), self.runs(point))
    }

    /// Adds the quotas and the requirements to a variant's JSON.
    fn entry(&self, mut entry: Json, point: &[usize]) -> Json {
        for (allotment, &amount) in self.study.allotments.iter().zip(point) {
            let (queue, resource, amount) = (&allotment.queue, &allotment.resource, real(&allotment.resource, amount));
            let sum = &mut entry["quotas"][queue][resource];
            *sum = number(sum.as_f64().unwrap_or(0.0) + amount);
            entry["quotas_by_flavor"][queue][&allotment.flavor][resource] = number(amount);
        }
        let requirement = |Reckoning { requirement, is_guard, check, .. }| {
            let (scope, value) = (check.measure.scope, figure_json(check.figure));
            json!({"requirement": requirement, "scope": scope, "value": value, "met": check.met, "guard": is_guard})
        };
        entry["requirements"] = self.findings(point).into_iter().map(requirement).collect();
        entry
    }

    fn warnings(&self, candidates: &Candidates, patch: &Patch) -> Vec<Warning> {
        let mut warnings = caveats(self.runs(&self.best), "this split");
        let idle = self.left_alone();
        if !idle.is_empty() {
            let names = some_of(&idle, 8);
            let message = format!("the quota of {names} stays as it is, since no jobs compete for it in this scenario");
            warnings.push(Warning::new("fixed-quota", message));
        }
        warnings.extend(candidates.warnings(&[&self.best]));
        Warning::distinct(warnings.into_iter().chain(patch.warnings.clone()))
    }

    pub fn finish(&self, candidates: &Candidates) -> Tuning {
        let (request, changes) = (&self.study.request, self.study.changes(&self.best));
        let key = |path| KeyInfo { path, kind: KeyKind::Quantity, value: None, in_effect: true };
        let keys: Vec<KeyInfo> = changes.iter().map(|change| key(change.0.clone())).collect();
        let patch = Patch::new(request.original, &Vec::from_iter(keys.iter().zip(changes.iter().map(|own| &own.1))));
        let patched = patch.files(request.original);
        let variants = [self.measured("baseline", &self.today), self.measured("best", &self.best)];
        let (mut listed, is_changed) = (variants_json(&variants), self.best != self.today);
        let goal = Goal::of(self.goals.metric());
        let verdict = is_changed.then(|| Verdict::of(&variants[1].runs, &variants[0].runs, &goal, 1).json());
        let requirements_met = self.standing == SplitStanding::Meets;
        let json = json!({
            "requirements_met": requirements_met,
            "standing": self.standing,
            "simulations": self.fresh.runner.used(),
            "replications": variants[1].runs.len(),
            "verdict": verdict,
            "patched": patched.iter().map(|file| &file.name[..]).collect::<Json>(),
            "best": self.entry(listed[1].take(), &self.best),
            "baseline": self.entry(listed[0].take(), &self.today),
        });
        let mut page = self.page(&variants, patch.diff(), self.warnings(candidates, &patch));
        page.sections.extend(details(&variants[..1 + usize::from(is_changed)]));
        let permissions =
            patched.iter().filter_map(|file| Some((file.name.clone(), file.permissions.clone()?))).collect();
        let stored = [("scenario.yaml".into(), request.scenario.stored()), ("runs.csv".into(), runs_csv(&variants))];
        let files = stored.into_iter().chain(patched.into_iter().map(|file| (file.name, file.text))).collect();
        let report = Report { json, page, summary: summary_csv(&variants), files };
        Tuning { answered: Answered { report, requirements_met }, permissions }
    }
}
