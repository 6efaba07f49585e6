//! `tune`: the settings that are best for a goal, how sure that is, and how far it holds.
//!
//! [`advise`] and the stages that it calls see only numbered values. The files around it turn keys into those
//! ([`selection`], [`param`]), say what must not be advised ([`rules`], [`cold`]), and report ([`result`], [`page`]).

mod advise;
#[cfg(test)]
mod against_grid;
mod amount;
mod assumptions;
mod cautions;
mod charts;
mod cold;
mod confirm;
mod descend;
mod fallback;
mod front;
mod guesses;
mod headline;
mod knobs;
mod objective;
mod page;
mod param;
mod polish;
mod race;
mod result;
mod rules;
mod safety;
mod screen;
mod selection;
mod surface;
mod sweep;
#[cfg(test)]
mod tests;
mod traffic;
mod unknowns;
mod world;

use super::Span;
use super::axis::{Axis, home};
use super::limit::Limit;
use super::subject::Changes;
use super::trials::Trials;
use crate::base::text::{quoted, suggest};
use crate::doc::Error;
use crate::input::{Built, Scenario, metric_named};
use crate::stats::{Measure, Metric};
use crate::study::requirement::Requirement;
use crate::study::runner::Runner;
use crate::study::verdict::Goal;
use advise::{Brief, Subjects};
use assumptions::Stages;
use cold::{ColdStarts, Floor};
use confirm::Advice;
use param::Param;
pub use result::Tuning;
use rules::AdviceRules;
use world::Circumstances;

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
    /// With no `--param`, these are still to be screened.
    params: Vec<Param>,
    goals: Vec<Goal>,
    limits: Vec<Limit>,
    /// What shortens a run for the search. Empty if it needs the whole horizon.
    short: Changes,
}

impl<'a> Tune<'a> {
    pub fn new(request: TuneRequest<'a>) -> Result<Self, Error> {
        let built = request.scenario.build_for_figures()?;
        let mut goals = goals(&request, &built)?;
        let mut limits = Limit::all(request.requirements, &built.simulation)?;
        limits.extend(traffic::limits(&built.simulation.model, &goals, request.requirements));
        if goals.is_empty() {
            let examples = "--minimize time_to_ready_mean_s or --maximize gpu_goodput";
            let refusal =
                || Error::new(format!("give a goal, as in {examples}; only a service with `traffic` needs none"));
            goals.push(traffic::usual_goal(&built.simulation.model).ok_or_else(refusal)?);
        }
        // A pod that is killed for memory may be restarted, so its job need not count as lost.
        let kills = Measure::of_cluster(Metric::OomKillsPerJob);
        if !request.requirements.iter().any(|required| required.metric == kills.metric) {
            limits.push(Limit::guard(kills));
        }
        let params = selection::params(request.scenario, &built.simulation, request.params)?;
        let holds_at_any_horizon = request.requirements.iter().all(|required| is_a_rate(required.metric))
            && goals.iter().all(|goal| goal.measure.metric != Metric::TimeToReadyMax);
        let short = if holds_at_any_horizon { assumptions::short_runs(&built.simulation.model) } else { Vec::new() };
        Ok(Self { request, built, params, goals, limits, short })
    }

    /// The most simulations that it will run.
    pub fn budget(&self) -> usize {
        self.budget_for(&self.params)
    }

    fn budget_for(&self, params: &[Param]) -> usize {
        // The edge of a requirement takes about as much finding as another key.
        let unknowns = 1 + params.len() + usize::from(self.limits.iter().any(|limit| !limit.is_guard));
        let searching = match assumptions::expected_jobs(&self.built.simulation.model) {
            ..30.0 => 600 * unknowns,
            ..assumptions::JOBS_IN_A_SHORT_RUN => 300 * unknowns,
            // Each run then has hundreds of jobs, whether or not it is cut short.
            _ => 250 + 75 * unknowns,
        };
        let usual = searching * self.goals.len() + 12 * self.replications();
        self.request.budget.map_or(usual, |budget| budget as usize)
    }

    fn replications(&self) -> usize {
        self.request.replications.unwrap_or(self.built.replications.clamp(16, 64)).max(2) as usize
    }

    /// None if it was stopped before any replication ended.
    pub fn run(&self, runner: &Runner) -> Result<Option<Tuning>, Error> {
        let (scenario, model) = (self.request.scenario, &self.built.simulation.model);
        let params = self.screened(runner)?;
        let budget = self.budget_for(&params);
        let cold = ColdStarts { scenario, model, params: &params, requirements: self.request.requirements };
        let floors = cold.floors(&self.short, runner, runner.used() + budget / 8);
        let mut axes = axes(&params, &floors);
        let rules = AdviceRules::new(scenario, &params, floors, &self.built);
        rules.aim_below_ceilings(&mut axes);

        let setter = |point: &[usize]| param::changes(&params, point);
        let whole = Circumstances::new(scenario, &Vec::new(), &setter)?.under(&rules);
        let short = Circumstances::new(scenario, &self.short, &setter)?.under(&rules);
        let stress = Some(self.stress(&params)).filter(|stress| !stress.is_empty());
        let stress = stress.map(|stress| short.assuming(&stress)).transpose()?;
        let subjects = Subjects { whole: &whole, short: &short, stress: stress.as_ref().map(|world| world as _) };
        let brief = Brief {
            baseline_is_barred: rules.too_short(&home(&axes)).is_some()
                || rules.too_large(&home(&axes)).next().is_some(),
            start: (params.len() > 2 && traffic::usual_goal(model).is_some()).then(|| rules.nearest_allowed(&axes)),
            axes,
            goals: self.goals.clone(),
            limits: self.limits.clone(),
            workloads: model.own_workloads().len(),
            // The rest is for varying the guesses.
            until: budget - budget / 6,
            replications: self.replications(),
        };
        let mut finding = advise::advise(&subjects, runner, &brief)?;
        if runner.cancelled() && finding.figures().runs(&finding.decision.best).is_empty() {
            return Ok(None);
        }
        let advised = matches!(finding.decision.advice, Advice::Change | Advice::Keep) && !runner.cancelled();
        let guesses = guesses::Guesses { scenario, model, world: &short, params: &params, until: budget };
        let sensitivity = if advised { guesses.vary(&mut finding) } else { Default::default() };
        Ok(Some(result::Tuned::new(self, &params, &rules, &finding, sensitivity).finish()))
    }

    fn screened(&self, runner: &Runner) -> Result<Vec<Param>, Error> {
        if !self.request.params.is_empty() {
            return Ok(self.params.clone());
        }
        let setter = |point: &[usize]| param::changes(&self.params, point);
        let world = Circumstances::new(self.request.scenario, &self.short, &setter)?;
        let mut trials = Trials::for_search(&world, runner);
        trials.until = self.budget() / 6;
        let kept = screen::worth_searching(&mut trials, &self.params, &self.goals);
        Ok(self.params.iter().zip(kept).filter(|(_, kept)| *kept).map(|(param, _)| param.clone()).collect())
    }

    /// Harsher starts, in which the advice must lose no more jobs. Empty unless the params bear on a start-up timeout.
    fn stress(&self, params: &[Param]) -> Changes {
        let scenario = self.request.scenario;
        let timeouts = selection::knobs_in_use(scenario).filter(|(_, knob)| knob.is_startup_timeout);
        let mut sections = timeouts.filter_map(|(key, _)| Some(key.path.0.split_last()?.1));
        let is_tuned = |section| params.iter().flat_map(|param| &param.keys).any(|key| key.path.0.starts_with(section));
        if !params.iter().any(Param::is_startup_timeout) && !sections.any(is_tuned) {
            return Vec::new();
        }
        let tails = assumptions::longer_tails(scenario, assumptions::TAIL_MARGIN);
        let retries = assumptions::slow_retries(scenario, Stages::WithoutPer);
        [tails, retries, assumptions::cold_nodes(scenario, &self.built.simulation.model)].concat()
    }
}

/// The params' axes, each starting at its floor.
fn axes(params: &[Param], floors: &[Floor]) -> Vec<Axis> {
    let mut axes: Vec<Axis> = params.iter().map(|param| param.axis.clone()).collect();
    for floor in floors.iter().filter(|floor| params[floor.param].axis.ordered) {
        let size = axes[floor.param].size();
        axes[floor.param].least = (0..size).find(|&step| floor.allows(&params[floor.param], step)).unwrap_or(size - 1);
    }
    axes
}

/// Whether the metric is a mean, a share or a percentile, which a shorter run leaves as it is.
fn is_a_rate(metric: Metric) -> bool {
    let name = metric.name();
    metric.is_percentile()
        || ["_share", "_per_job", "_mean_s", "_allocation", "_goodput"].iter().any(|end| name.ends_with(end))
}

fn goals(request: &TuneRequest, built: &Built) -> Result<Vec<Goal>, Error> {
    let flags = [("--minimize", request.minimize), ("--maximize", request.maximize)];
    let goals = Error::all(flags.into_iter().flat_map(|(flag, names)| {
        names.iter().map(move |name| match measure_named(name, built) {
            Ok(measure) => Ok(Goal { measure, maximize: flag == "--maximize" }),
            Err(why) => Err(Error::new(format!("{flag}: {why}"))),
        })
    }))?;
    match &goals[..] {
        [a, b] if a.measure == b.measure => Err(Error::new("the two goals are the same metric; keep one")),
        [_, _, _, ..] => Err(Error::new("give one goal, or two for a trade-off; turn the others into --require")),
        _ => Ok(goals),
    }
}

/// Reads `METRIC` or `WORKLOAD.METRIC`.
fn measure_named(text: &str, built: &Built) -> Result<Measure, String> {
    let Some((scope, metric)) = text.trim().rsplit_once('.') else {
        return metric_named(text.trim()).map(Measure::of_cluster);
    };
    let known = built.simulation.scope_names();
    if !known.iter().any(|name| name == scope) {
        let nearest = suggest(scope, known.iter().map(String::as_str));
        return Err(format!("{} is not a workload; {nearest}", quoted(scope)));
    }
    Ok(Measure::of(scope, metric_named(metric)?))
}
