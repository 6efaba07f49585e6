//! A scenario as the subject of a search, and the parts of a result that `tune` and `plan` share.

use super::limit::Limit;
use super::trials::{Fault, Replicator, Subject};
use crate::doc::{Error, KeyInfo, Node, Warning};
use crate::input::{Built, Scenario};
use crate::report::Measured;
use crate::stats::{Replication, Unit, is_overloaded, lost_share};
use serde_json::{Map, Value as Json};

/// Full paths, and what to set them to.
pub type Changes = Vec<(String, Node)>;

/// A scenario, and how a point changes it.
pub struct Candidates<'a> {
    pub scenario: &'a Scenario,
    pub changes: &'a (dyn Fn(&[usize]) -> Changes + Sync),
}

impl Candidates<'_> {
    pub fn at(&self, point: &[usize]) -> Result<Scenario, Error> {
        changed(self.scenario, &(self.changes)(point))
    }

    /// What there is to say about the scenario as it is at these points.
    pub fn warnings(&self, points: &[&[usize]]) -> Vec<Warning> {
        let built = points.iter().filter_map(|point| self.at(point).ok()?.build().ok());
        let written = |key: &&str| self.scenario.tree().peek(key).is_some_and(|node| !node.entries().is_empty());
        let unused = ["sweep", "variants"].into_iter().filter(written).map(|key| {
            Warning::new(
                "variants-ignored",
                format!("`{key}` is for `run`; a search starts from the scenario without it"),
            )
        });
        Warning::distinct(built.flat_map(|built| built.warnings).chain(unused))
    }
}

impl Subject for Candidates<'_> {
    fn prepare(&self, point: &[usize]) -> Result<Replicator<'_>, Fault> {
        let built = self.at(point).and_then(|scenario| scenario.build()).map_err(Fault::Invalid)?;
        Ok(replicator(built, named(&(self.changes)(point))))
    }
}

pub fn changed(scenario: &Scenario, changes: &Changes) -> Result<Scenario, Error> {
    changes.iter().try_fold(scenario.clone(), |scenario, (key, value)| scenario.with(key, value))
}

/// What the replications of a scenario with these changes are saved under.
pub fn named(changes: &Changes) -> String {
    changes.iter().map(|(key, value)| serde_json::json!([key, value.to_json()])).collect::<Json>().to_string()
}

pub fn replicator(built: Built, name: String) -> Replicator<'static> {
    Box::new(move |runner, numbers, caps| runner.simulate(&name, &built.simulation, built.seed, numbers, caps))
}

/// The steps of a key's path, as text.
pub fn steps(key: &KeyInfo) -> Vec<String> {
    key.path.0.iter().map(|step| crate::doc::KeyPath(vec![step.clone()]).to_string()).collect()
}

/// What multiplies the arrivals of every workload that has a rate by `factor`.
pub fn more_arrivals(scenario: &Scenario, factor: f64) -> Changes {
    let scale = |key: &KeyInfo| {
        let (steps, (_, parents)) = (steps(key), key.path.0.split_last()?);
        let timetable = scenario.tree().at(parents)?.peek("at").is_some();
        (steps.len() == 4 && steps[0] == "workloads" && steps[2..] == ["arrivals", "scale"] && !timetable)
            .then_some(())?;
        let now = key.value.as_ref().and_then(|text| text.parse().ok()).unwrap_or(1.0);
        Some((key.path.to_string(), super::plain(&(now * factor).to_string())))
    };
    scenario.keys().iter().filter_map(scale).collect()
}

pub fn measured(name: &str, params: Map<String, Json>, runs: &[Replication]) -> Measured {
    Measured { name: name.into(), params, runs: runs.into() }
}

/// What makes the figures of an answer look better than they are.
pub fn caveats(runs: &[Replication], answer: &str) -> Vec<Warning> {
    let lost = lost_share(runs, None).mean;
    let lost = (lost >= 0.001).then(|| {
        let share = Unit::Share.show(lost);
        let message = format!(
            "with {answer}, {share} of the jobs fail, or never get ready or finish; a mean covers only those that got there"
        );
        Warning::new("jobs-lost", message)
    });
    let growing = is_overloaded(runs).then(|| {
        Warning::new("overloaded", format!("with {answer} the queue is still growing, so waits depend on the horizon"))
    });
    lost.into_iter().chain(growing).collect()
}

/// A sentence on how to lift a guard, if one is among these limits.
pub fn about_guards(missed: &[&Limit]) -> String {
    let guard = missed.iter().find(|limit| limit.is_guard).map(|guard| guard.requirement.metric);
    guard.map_or_else(String::new, |metric| {
        let example = if metric.unit() == Unit::Share { "1%" } else { "0.01" };
        format!(" To allow more, say how much: --require '{}<={example}'.", metric.name())
    })
}
