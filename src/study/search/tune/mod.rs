//! `tune`: the settings that are best for a goal, how sure that is, and how far it holds.

mod advise;
#[cfg(test)]
mod against_grid;
mod amount;
mod cautions;
mod confirm;
mod descend;
mod fallback;
mod front;
mod guesses;
mod knobs;
mod page;
mod param;
mod polish;
mod race;
mod result;
mod surface;
#[cfg(test)]
mod tests;

use super::axis::{home, moved};
use super::lab::{Meter, Point};
use super::objective::{Goal, Limit, Measure};
use super::subject::{Candidates, Changes};
use super::{Answered, Span};
use crate::doc::Error;
use crate::input::{Built, Scenario};
use crate::study::compare::Requirement;
use crate::study::memo::Memo;
use advise::{Brief, Finding};
use confirm::Advice;
use param::Param;

/// Fewer simulations than this cannot both find a winner and test it.
pub const LEAST_BUDGET: u32 = 40;

pub struct TuneRequest<'a> {
    /// As the files have it.
    pub original: &'a Scenario,
    /// With the command line's changes: the baseline.
    pub scenario: &'a Scenario,
    pub params: &'a [Span],
    pub minimize: &'a [String],
    pub maximize: &'a [String],
    pub requirements: &'a [Requirement],
    pub budget: Option<u32>,
    /// If the user gave a number.
    pub replications: Option<u32>,
}

/// A request that has been checked.
pub struct Tune<'a> {
    request: TuneRequest<'a>,
    built: Built,
    params: Vec<Param>,
    brief: Brief,
    budget: usize,
}

impl<'a> Tune<'a> {
    pub fn new(request: TuneRequest<'a>) -> Result<Self, Error> {
        let built = request.scenario.build()?;
        let workloads = &built.simulation.model.workloads;
        let (goals, limits) = (goals(&request, workloads)?, Limit::all(request.requirements, &built.simulation.model)?);
        let params = knobs::params(request.scenario, request.params)?;
        let replications = request.replications.unwrap_or(built.replications.clamp(16, 64)).max(2) as usize;
        // The edge of a requirement takes about as much finding as another key.
        let unknowns = 1 + params.len() + usize::from(!request.requirements.is_empty());
        let usual = 300 * unknowns * goals.len() + 12 * replications;
        let budget = request.budget.map_or(usual, |budget| budget as usize);
        let axes = params.iter().map(|param| param.axis.clone()).collect();
        // The rest is for varying the guesses.
        let brief = Brief { axes, goals, limits, budget: budget - budget / 7, replications };
        Ok(Self { request, built, params, brief, budget })
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// The keys and their ranges, for people.
    pub fn searched(&self) -> Vec<String> {
        self.params.iter().map(|param| format!("{}={}", param.name, param.spell(&param.searched()))).collect()
    }

    /// None if it was stopped before any replication ended.
    pub fn run(&self, meter: &Meter, memo: &Memo) -> Result<Option<Answered>, Error> {
        let changes = |point: &[usize]| -> Changes {
            let changes = self.params.iter().zip(point).flat_map(|(param, &step)| param.changes(step));
            changes.map(|(key, value)| (key.path.to_string(), value.clone())).collect()
        };
        let candidates = Candidates { scenario: self.request.scenario, changes: &changes, memo };
        let finding = advise::advise(&candidates, meter, &self.brief)?;
        let Finding { verdict, objective, search, .. } = &finding;
        if meter.cancelled() && finding.figures().runs(&verdict.best).is_empty() {
            return Ok(None);
        }
        let trial = guesses::Trial {
            candidates: &candidates,
            objective,
            best: &verdict.best,
            rivals: self.rivals(&finding),
            caps: search.caps.times(2),
        };
        let advised = matches!(verdict.advice, Advice::Change | Advice::Keep);
        let trust = if advised && !meter.cancelled() { trial.run(meter, self.budget) } else { Vec::new() };
        Ok(Some(result::Tuned::new(self, &candidates, &finding, trust).answered()))
    }

    /// What the advice is held against when the guesses are varied: the current settings, or if those are
    /// advised or hopeless, other values of the settings that matter.
    fn rivals(&self, finding: &Finding) -> Vec<(Point, String)> {
        let best = &finding.verdict.best;
        let baseline = home(&self.brief.axes);
        if *best != baseline && !finding.figures().runs(&baseline).is_empty() {
            return vec![(baseline, "the current settings".into())];
        }
        let mut rivals = Vec::new();
        for (n, (param, range)) in self.params.iter().zip(&finding.ranges).enumerate() {
            let near = param.axis.neighbours(best[n], 0.12).into_iter();
            let matters = *range != param.searched();
            let rival = |step| (moved(best, n, step), format!("{}={}", param.name, param.text(step)));
            rivals.extend(near.filter(|_| matters).map(rival));
        }
        rivals.truncate(4);
        rivals
    }
}

fn goals(request: &TuneRequest, workloads: &[String]) -> Result<Vec<Goal>, Error> {
    let flags = [("--minimize", request.minimize), ("--maximize", request.maximize)];
    let goals = Error::all(flags.into_iter().flat_map(|(flag, names)| {
        names.iter().map(move |name| match Measure::named(name, workloads) {
            Ok(measure) => Ok(Goal { measure, maximize: flag == "--maximize" }),
            Err(why) => Err(Error::new(format!("{flag}: {why}"))),
        })
    }))?;
    match &goals[..] {
        [] => Err(Error::new("give a goal, as in --minimize time_to_ready_mean_s or --maximize gpu_goodput")),
        [a, b] if a.measure == b.measure => Err(Error::new("the two goals are the same metric; keep one")),
        [_, _, _, ..] => Err(Error::new("give one goal, or two for a trade-off; turn the others into --require")),
        _ => Ok(goals),
    }
}
