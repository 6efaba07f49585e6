//! Fits the earlier part of a history, forecasts the later from that alone, and sets the two side by side.

use super::arrivals::Window;
use super::fit::{self, Setting, is_demand};
use crate::base::random::Key;
use crate::base::time;
use crate::doc::Error;
use crate::history::{Cut, History, Job, State};
use crate::model::Model;
use crate::sim::{JobRecord, Simulation, Stop, Watch};
use crate::stats::Metric;
use rayon::prelude::*;
use std::sync::atomic::AtomicBool;

/// The share of the jobs that is fitted.
const EARLIER: f64 = 2.0 / 3.0;
const FEWEST_JOBS: usize = 90;
/// One more run falls within the range of this many 95 times in 100.
pub const REPLICATIONS: u32 = 39;
/// Fewer replications are run where these would simulate more jobs than this.
const MOST_JOBS: usize = 4_000_000;
pub const WAIT_SHARES: [f64; 12] = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];

#[derive(Clone, Copy)]
pub struct Sampling<'a> {
    pub replications: Option<u32>,
    pub seed: u64,
    pub cancel: &'a AtomicBool,
}

/// What the later part was like, in the history or in one replication.
pub struct Course {
    pub jobs: f64,
    /// A job that was still waiting at the end counts with its wait so far.
    pub wait_mean: f64,
    pub waits: [f64; WAIT_SHARES.len()],
    /// Of CPUs and of GPUs.
    pub allocation: [f64; 2],
    /// The same at [`Backtest::instants`].
    pub series: Vec<[f64; 2]>,
}

impl Course {
    fn new(jobs: usize, mut waits: Vec<f64>, allocation: [f64; 2], series: Vec<[f64; 2]>) -> Self {
        waits.sort_unstable_by(f64::total_cmp);
        let at = |share: f64| {
            waits.get(((share * waits.len() as f64).ceil() as usize).max(1) - 1).copied().unwrap_or(f64::NAN)
        };
        let wait_mean = waits.iter().sum::<f64>() / waits.len() as f64;
        Self { jobs: jobs as f64, wait_mean, waits: WAIT_SHARES.map(at), allocation, series }
    }
}

pub struct Backtest {
    pub earlier: Window,
    pub later: Window,
    pub fitted_jobs: usize,
    pub seed: u64,
    /// Seconds into the later part.
    pub instants: Vec<f64>,
    pub observed: Course,
    pub predicted: Vec<Course>,
}

impl Backtest {
    /// The inner error says why there can be no test.
    pub fn run(
        history: &History,
        whole: Window,
        setting: &Setting,
        sampling: Sampling,
    ) -> Result<Result<Self, String>, Error> {
        let demand = history.jobs.iter().filter(|job| is_demand(job));
        let mut submissions: Vec<f64> = demand.map(|job| job.submitted - history.monday()).collect();
        let (jobs, place) = (submissions.len(), (EARLIER * submissions.len() as f64) as usize);
        let split = *submissions.select_nth_unstable_by(place, f64::total_cmp).1;
        let (earlier, later) = (Window { to: split, ..whole }, Window { from: split, ..whole });
        if jobs < FEWEST_JOBS || earlier.length() < 1.0 || later.length() < 1.0 {
            return Ok(Err(format!("a test needs at least {FEWEST_JOBS} jobs, spread over time")));
        }
        let known = as_known_at(history, split + history.monday());
        let fit::Fitted { mut draft, period } = fit::fit(&known, earlier, setting);
        // The simulated clock starts on the Monday or at the midnight before, so that the swing is in step.
        let origin = whole.from - if period > 0.0 { whole.from.rem_euclid(period) } else { 0.0 };
        let overtime = (history.end - history.monday() - whole.to).max(0.0);
        for (key, seconds) in [("warmup", split - origin), ("horizon", whole.to - origin), ("overtime", overtime)] {
            draft.set(&[key], time::format(time::from_seconds(seconds)));
        }
        let simulation = draft.scenario()?.build()?.simulation;
        let replications = sampling.replications.unwrap_or(((MOST_JOBS / jobs) as u32).clamp(4, REPLICATIONS));
        let forecast =
            |number| predict(&simulation, Key::of_replication(sampling.seed, u64::from(number)), sampling.cancel);
        let predicted: Vec<Course> = match (0..replications).into_par_iter().map(forecast).collect() {
            Ok(predicted) => predicted,
            Err(Stop::Failed(error)) => return Ok(Err(format!("the forecast could not be simulated: {error}"))),
            Err(_) => return Ok(Err("the forecast was stopped".into())),
        };
        let instants: Vec<f64> = sampled(&simulation.model).map(|(_, seconds)| seconds - (split - origin)).collect();
        let observed = observe(history, later, &instants, &simulation.model);
        let fitted_jobs = known.jobs.iter().filter(|job| is_demand(job)).count();
        Ok(Ok(Self { earlier, later, fitted_jobs, seed: sampling.seed, instants, observed, predicted }))
    }
}

/// The history as it would have been written at `instant`.
fn as_known_at(history: &History, instant: f64) -> History {
    let mut known = history.clone();
    let (mut places, mut kept) = (Vec::with_capacity(history.jobs.len()), 0);
    for job in &history.jobs {
        places.push((job.started() < instant).then_some(kept));
        kept += usize::from(job.submitted < instant);
    }
    known.cuts = history.cuts.iter().filter_map(|cut| Some(Cut { job: places[cut.job]?, ..*cut })).collect();
    known.jobs.retain(|job| job.submitted < instant);
    for job in known.jobs.iter_mut().filter(|job| job.state.got_nodes() && job.held_until() > instant) {
        let (held, startup) = (instant - job.held_from(), f64::from(job.startup).max(0.0));
        *job = if held <= 0.0 {
            Job { state: State::Waiting, startup: f32::NAN, run: f64::NAN, interruptions: 0, cut_off: false, ..*job }
        } else if held < startup {
            Job {
                state: State::Starting,
                startup: held as f32,
                run: f64::NAN,
                interruptions: 0,
                cut_off: false,
                ..*job
            }
        } else {
            Job { state: State::Running, run: held - startup, ..*job }
        };
    }
    known.end = instant;
    known
}

/// The samples of a run that fall in its measured part, by number and by the middle of their slice in seconds.
fn sampled(model: &Model) -> impl Iterator<Item = (usize, f64)> {
    let slice = time::seconds(model.horizon) / crate::sim::SAMPLES as f64;
    let middles = (0..crate::sim::SAMPLES).map(move |number| (number, (number as f64 + 0.5) * slice));
    middles.filter(|pair| pair.1 >= time::seconds(model.warmup))
}

fn predict(simulation: &Simulation, key: Key, cancel: &AtomicBool) -> Result<Course, Stop> {
    let (mut waits, end) = (Vec::new(), time::seconds(simulation.model.end()));
    let mut note = |job: JobRecord| waits.push(job.bound_s.or(job.ended_s).unwrap_or(end) - job.submitted_s);
    let outcome = simulation.run(key, Watch { cancel: Some(cancel), on_job: Some(&mut note), ..Watch::default() })?;
    let series = sampled(&simulation.model).map(|(number, _)| [outcome.series[number].cpu, outcome.series[number].gpu]);
    let allocation = [Metric::CpuAllocation, Metric::GpuAllocation].map(|metric| outcome.cluster[metric]);
    Ok(Course::new(waits.len(), waits, allocation, series.collect()))
}

fn observe(history: &History, later: Window, instants: &[f64], model: &Model) -> Course {
    let from = later.from + history.monday();
    let submitted = history.jobs.iter().filter(|job| is_demand(job) && job.submitted >= from);
    let waits = submitted.clone().map(|job| job.wait).filter(|wait| !wait.is_nan()).collect();
    let cut_for = history.time_cut_off();
    let (capacity, resident) = capacity(model);
    let (mut mean, mut series) = (resident, vec![resident; instants.len()]);
    let spells = history.jobs.iter().enumerate().filter(|pair| pair.1.state.got_nodes()).flat_map(|(index, job)| {
        let cut_off = cut_for.get(&index).map(|&seconds| (job.size, job.started(), seconds));
        cut_off.into_iter().chain([(job.size, job.held_from(), job.held())])
    });
    for (size, start, length) in spells {
        let ([cpus, _, gpus], start, end) = (size.amounts(), start - from, start - from + length);
        let add = |total: &mut [f64; 2], share: f64| *total = [total[0] + share * cpus, total[1] + share * gpus];
        add(&mut mean, (end.min(later.length()) - start.max(0.0)).max(0.0) / later.length());
        let during = instants.partition_point(|&at| at < start)..instants.partition_point(|&at| at < end);
        series[during].iter_mut().for_each(|total| add(total, 1.0));
    }
    // A history that records no CPUs does not show that none were used.
    let recorded = [0, 2].map(|resource| history.jobs.iter().any(|job| job.size.amounts()[resource] > 0.0));
    let share = |held: [f64; 2]| {
        [0, 1].map(|i| if recorded[i] && capacity[i] > 0.0 { held[i] / capacity[i] } else { f64::NAN })
    };
    Course::new(submitted.count(), waits, share(mean), series.into_iter().map(share).collect())
}

/// The CPUs and GPUs that the cluster starts with, and those that pods hold throughout.
fn capacity(model: &Model) -> ([f64; 2], [f64; 2]) {
    use crate::model::{CPU, GPU};
    let nodes = || model.node_ids().filter(|&node| !model.nodes[node as usize].spare);
    let total = |amount: &dyn Fn(u32) -> i64| nodes().map(amount).sum::<i64>() as f64 / 1000.0;
    let capacity = [CPU, GPU].map(|kind| total(&|node| model.allocatable(node)[kind]));
    (capacity, [CPU, GPU].map(|kind| total(&|node| model.catalog.resident_load(node)[kind])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_does_not_see_past_the_split() {
        let rows = "submitted,started,ready,ended\n0,1,2,3\n0,1,2,30\n0,8,12,30\n0,20,21,30\n15,15,16,30\n";
        let known = as_known_at(&crate::history::tests::history(rows), 10.0);
        let seen: Vec<_> = known.jobs.iter().map(|job| (job.state, job.held())).collect();
        assert_eq!(
            seen,
            [(State::Completed, 2.0), (State::Running, 9.0), (State::Starting, 2.0), (State::Waiting, 0.0)]
        );
    }
}
