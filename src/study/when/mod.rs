//! `when`: when will each waiting job be admitted, and what holds it up?
//!
//! Every replication starts from the state in a dump. What the dump cannot know is drawn anew in each: the jobs'
//! `lengths` and `starts`, and the `newcomers`. The `sequel` is the controller that plays all this out.

mod durations;
mod forecast;
mod lengths;
mod newcomers;
mod page;
mod roster;
mod sequel;
mod starts;

pub use durations::Durations;

use crate::api::SavedJob;
use crate::base::random::Key;
use crate::base::text::{quoted, suggest};
use crate::base::time::{DAY, SECOND, Time};
use crate::doc::{Error, Warning};
use crate::input::{Dump, Scenario};
use crate::report::Report;
use crate::sim::{Happening, Simulation, Stop, TraceEvent, Watch};
use crate::stats::Replication;
use crate::study::runner::Runner;
use forecast::{Forecasts, Hindrance};
use roster::ForecastJobs;
use rustc_hash::FxHashMap;
use sequel::{Milestones, Sequel};
use std::ops::Range;
use std::sync::Arc;

/// No forecast reaches further than this.
const LONGEST: Time = 90 * DAY;
/// By default there are as many replications as have about this many events together, within the bounds below.
const EVENTS_IN_ALL: u64 = 1_000_000;
/// With one less than a multiple of ten, a range between two of the outcomes holds a further one just four times in five.
const FEWEST: u64 = 19;
const MOST: u64 = 199;
/// Objects may be this much later than `--now`, in seconds, since saving them takes time.
const SAVING_TIME: i64 = 60;

pub struct WhenRequest<'a> {
    pub dump: &'a Dump,
    /// When the dump was taken, in seconds since 1970.
    pub now: Option<i64>,
    pub durations: &'a Durations,
    /// What the rate of new jobs is multiplied by.
    pub arrivals: f64,
    /// Makes the changes of `--set` and `--seed`.
    pub amend: &'a (dyn Fn(Scenario) -> Result<Scenario, Error> + Sync),
    /// Whether that changes the cluster, which then need not behave as it has.
    pub is_amended: bool,
    pub replications: Option<u32>,
    /// The jobs to report on, as `NAME` or `NAMESPACE/NAME`; with none, all.
    pub jobs: &'a [String],
}

/// A request that has been checked.
pub struct When<'a> {
    request: WhenRequest<'a>,
    now: i64,
    roster: Arc<ForecastJobs>,
    simulation: Simulation,
    seed: u64,
    warnings: Vec<Warning>,
}

/// The time from one instant to another, or none if that is earlier.
fn between(from: i64, to: i64) -> Time {
    ((to - from).max(0) as Time).saturating_mul(SECOND).min(crate::base::time::LONGEST)
}

fn is_called(job: &SavedJob, name: &str) -> bool {
    name.split_once('/').map_or(job.name == name, |(namespace, name)| job.namespace == namespace && job.name == name)
}

fn instant_text(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map_or(String::new(), |instant| instant.to_string())
}

impl<'a> When<'a> {
    pub fn new(request: WhenRequest<'a>) -> Result<Self, Error> {
        let saved = &request.dump.saved;
        let now = request.now.unwrap_or(saved.latest);
        if now + SAVING_TIME < saved.latest {
            let latest = instant_text(saved.latest);
            return Err(Error::new(format!("--now is earlier than the files, which reach to {latest}; leave it out")));
        }
        if let Some(unknown) = request.jobs.iter().find(|name| !saved.jobs.iter().any(|job| is_called(job, name))) {
            let hint = suggest(unknown, saved.jobs.iter().filter(|job| job.is_waiting()).map(|job| &*job.name));
            return Err(Error::new(format!("--job {} is not in the files; {hint}", quoted(unknown))));
        }
        let mut warnings = saved.warnings.clone();
        let mut roster = ForecastJobs::new(saved, now, request.durations, request.arrivals, &mut warnings);
        let scenario = request.dump.scenario(roster.workloads.iter().map(|workload| workload.0), LONGEST)?;
        let built = (request.amend)(scenario)?.build_for_figures()?;
        let mut simulation = built.simulation;
        roster.settle_in(saved, &mut simulation.model, Key::of_replication(built.seed, 0));
        // Each job's own `why` tells what keeps it from ever starting, and traps are for `explain`.
        warnings.extend(
            built.warnings.into_iter().filter(|own| !matches!(&*own.code, "unschedulable" | "unused" | "trap")),
        );
        Ok(Self { request, now, roster: Arc::new(roster), simulation, seed: built.seed, warnings })
    }

    fn is_asked(&self, job: &SavedJob) -> bool {
        self.request.jobs.is_empty() || self.request.jobs.iter().any(|name| is_called(job, name))
    }

    /// If it is stopped on the way, the result means nothing.
    pub fn run(mut self, runner: &Runner) -> Result<Report, Error> {
        let (mut hindrances, mut rehearsal, mut runs) = (FxHashMap::default(), Milestones::default(), Vec::new());
        if self.roster.awaited().next().is_some() {
            rehearsal = self.rehearse(&mut hindrances)?;
            self.simulation.controllers.push(Box::new(Sequel::after(self.roster.clone(), &rehearsal)));
            let given = self.request.replications.map(u64::from);
            let first = self.replicate(runner, 0..given.unwrap_or(FEWEST))?;
            let events = first.iter().map(|run| run.events).sum::<u64>() / first.len() as u64;
            let count = given.unwrap_or((EVENTS_IN_ALL / events.max(1) / 10 * 10).clamp(FEWEST + 1, MOST + 1) - 1);
            let rest = self.replicate(runner, first.len() as u64..count)?;
            runs.extend(first.into_iter().chain(rest).map(|run| Milestones::of(run.curves)));
        }
        Ok(Forecasts::new(&self, &rehearsal, &runs, &hindrances).report())
    }

    fn replicate(&self, runner: &Runner, numbers: Range<u64>) -> Result<Vec<Replication>, Error> {
        let play = |number| {
            let outcome = self.simulation.run(Key::of_replication(self.seed, number), Watch::default())?;
            Ok(Replication {
                curves: Milestones::among(outcome.curves),
                events: outcome.events,
                ..Replication::default()
            })
        };
        runner.replicate("", numbers, play).into_iter().map(|result| result.map_err(failure)).collect()
    }

    /// A run with short jobs and no new ones. It shows what holds each job up now, and which never get anywhere.
    fn rehearse(&mut self, hindrances: &mut FxHashMap<String, Hindrance>) -> Result<Milestones, Error> {
        let mut note = |line: TraceEvent| {
            if line.t_s == 0.0 && matches!(line.event, Happening::Note("blocked") | Happening::PodUnschedulable) {
                hindrances.insert(line.job.clone(), Hindrance::of(line));
            }
        };
        self.simulation.controllers.push(Box::new(Sequel::rehearsal(self.roster.clone())));
        let watch = Watch { on_event: Some(&mut note), ..Watch::default() };
        let outcome = self.simulation.run(Key::of_replication(self.seed, 0), watch);
        self.simulation.controllers.pop();
        Ok(Milestones::of(Milestones::among(outcome.map_err(failure)?.curves)))
    }
}

fn failure(stop: Stop) -> Error {
    if let Stop::Failed(error) = stop { error } else { Error::new("the forecast was stopped") }
}
