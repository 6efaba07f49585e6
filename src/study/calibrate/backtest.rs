//! Fits the earlier part of a history, forecasts the later from that alone, and sets the two side by side.

use super::arrivals::{WEEK, Window};
use super::fit::{self, is_demand};
use super::setting::Setting;
use super::sizing::Untested;
use crate::base::time;
use crate::history::{History, LoggedJob, State};
use crate::input::init::Named;
use crate::input::replay::{Loan, has_weeks_to_draw};
use crate::model::{Amounts, Model};
use crate::sim::{SAMPLES, Stop};
use crate::stats::{Estimate, Metric, Milestone, Replication, Sample, t975};
use crate::study::runner::{Caps, Runner};
use std::ops::Range;
use std::sync::Arc;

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
    pub runner: &'a Runner,
}

/// What the later part was like, in the history or in one replication.
pub struct Course {
    pub jobs: f64,
    /// In a history, a job that was still waiting at the end counts with its wait so far.
    pub wait_mean: f64,
    pub waits: [f64; WAIT_SHARES.len()],
    /// Of CPUs and of GPUs.
    pub allocation: [f64; 2],
    /// The same at [`Backtest::instants`].
    pub series: Vec<[f64; 2]>,
}

impl Course {
    pub fn of_waits(mut waits: Vec<f64>) -> Self {
        waits.sort_unstable_by(f64::total_cmp);
        let at = |share: f64| {
            waits.get(((share * waits.len() as f64).ceil() as usize).max(1) - 1).copied().unwrap_or(f64::NAN)
        };
        let jobs = waits.len() as f64;
        let wait_mean = waits.iter().sum::<f64>() / jobs;
        Self { jobs, wait_mean, waits: WAIT_SHARES.map(at), allocation: [f64::NAN; 2], series: Vec::new() }
    }

    pub fn of_runs(runs: &[Replication]) -> Self {
        let sample = Sample::of_cluster(runs);
        let mean = |metric: Metric| sample.estimate(metric).mean;
        let percentile = |share: f64| sample.percentile(Milestone::Bound, share).map_or(f64::NAN, |pooled| pooled.mean);
        let allocations = [Metric::CpuAllocation, Metric::GpuAllocation];
        let point = |index: usize, metric: Metric| {
            Estimate::of(runs.iter().map(|run| run.point(metric.name(), index)).filter(|share| !share.is_nan())).mean
        };
        Self {
            jobs: mean(Metric::JobsSubmitted),
            wait_mean: mean(Metric::WaitMean),
            waits: WAIT_SHARES.map(percentile),
            allocation: allocations.map(mean),
            series: (0..SAMPLES).map(|index| allocations.map(|metric| point(index, metric))).collect(),
        }
    }

    pub fn median(&self) -> f64 {
        self.waits[5]
    }

    pub fn p95(&self) -> f64 {
        self.waits[10]
    }
}

/// Where a history is cut into the part that is fitted and the part that tests the fit.
pub struct Split {
    /// On the history's clock.
    pub instant: f64,
    pub first: f64,
    pub last: f64,
    jobs: usize,
}

impl Split {
    /// The error says why there can be no test.
    pub fn of(history: &History) -> Result<Self, String> {
        let mut submissions = Self::submissions(history);
        let (jobs, too_few) =
            (submissions.len(), format!("a test needs at least {FEWEST_JOBS} jobs, spread over time"));
        if jobs < FEWEST_JOBS {
            return Err(too_few);
        }
        let mut at = |place: usize| *submissions.select_nth_unstable_by(place, f64::total_cmp).1;
        let split = Self { first: at(0), instant: at((EARLIER * jobs as f64) as usize), last: at(jobs - 1), jobs };
        if split.instant - split.first < 1.0 || split.last - split.instant < 1.0 { Err(too_few) } else { Ok(split) }
    }

    fn submissions(history: &History) -> Vec<f64> {
        history.jobs.iter().filter(|job| is_demand(job)).map(|job| job.submitted).collect()
    }

    /// The instants between which there are at most this many jobs before the split, and this many after it.
    pub fn reach(&self, history: &History, before: usize, after: usize) -> [f64; 2] {
        let mut submissions = Self::submissions(history);
        let place = (EARLIER * self.jobs as f64) as usize;
        let places = [place.saturating_sub(before), (place + after).min(self.jobs - 1)];
        let [from, to] = places.map(|place| *submissions.select_nth_unstable_by(place, f64::total_cmp).1);
        [from, to.next_up()]
    }
}

/// The jobs that were submitted within `time`, and as inherited ones those that were there when it began.
pub fn period(history: &History, time: Range<f64>, setting: &Setting) -> History {
    let mut part = history.part(|job| match job.submitted < time.start {
        true => job.state.got_nodes() && job.held_until() > time.start,
        false => job.submitted < time.end,
    });
    part.jobs.iter_mut().for_each(|job| job.inherited |= job.submitted < time.start);
    drop_ample_memory(&mut part, setting.model.nodes.iter().map(|node| &node.traits.allocatable));
    part
}

/// Memory that cannot run out before the CPUs do changes no wait, and makes thousands of sizes of job out of a few.
fn drop_ample_memory<'a>(history: &mut History, nodes: impl Iterator<Item = &'a Amounts>) {
    let per_cpu = nodes.map(|size| ["memory", "cpu"].map(|name| size.get(name).copied().unwrap_or(0) as f64));
    let offered = per_cpu.map(|[memory, milli]| memory / milli).fold(f64::MAX, f64::min);
    if history.jobs.iter().all(|job| f64::from(job.size.memory_bytes) <= offered * f64::from(job.size.cpu_milli)) {
        history.jobs.iter_mut().for_each(|job| job.size.memory_bytes = 0.0);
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
    /// Of all replications together, and of each.
    pub pooled: Course,
    pub predicted: Vec<Course>,
    /// How many times further than the runs the later part may lie from the forecast by chance alone.
    pub widening: f64,
}

/// The runs differ by the chance of the later part only, but the earlier part that they rest on was a matter of chance
/// too. This is the factor of a prediction interval, with Student's t where whole weeks are the sample.
fn widening(earlier: Window, later: Window, draws_weeks: bool) -> f64 {
    let of_the_fit = (1.0 + later.length() / earlier.length()).sqrt();
    let weeks = (earlier.length() / WEEK).round().max(2.0);
    if draws_weeks { of_the_fit * (weeks / (weeks - 1.0)).sqrt() * t975(weeks as usize - 1) / 1.96 } else { of_the_fit }
}

impl Backtest {
    /// With `draws_weeks`, the forecast draws whole weeks from the earlier part, if that has enough of them.
    pub fn run(
        history: &History,
        split: &Split,
        setting: &Setting,
        draws_weeks: bool,
        sampling: Sampling,
    ) -> Result<Self, Untested> {
        // The forecast's time 0 is the split, so weeks and days are counted from there.
        let earlier = Window { from: split.first - split.instant, to: 0.0 };
        let later = Window { from: 0.0, to: split.last - split.instant };
        let draws_weeks = draws_weeks && has_weeks_to_draw(earlier.length());
        // Whole weeks are replayed with the run times that their jobs had in the end.
        let mut known = match draws_weeks {
            true => period(history, split.first..split.instant, setting),
            false => as_known_at(history, split.instant),
        };
        known.week_start = Some(split.instant);
        let known = Arc::new(known);
        let fitted_jobs = known.jobs.iter().filter(|job| is_demand(job)).count();
        let named = |loan: &Loan| Named { paths: vec![loan.name()], ..Named::default() };
        let weeks = draws_weeks.then(|| Loan::new(known.clone()));
        let mut draft = fit::fit(&known, earlier, setting, weeks.as_ref().map(named).as_ref());
        let mut state = period(history, split.instant..split.instant, setting);
        state.end = split.instant;
        let state_loan = Loan::new(state.clone().into());
        draft.replay_by_queue(&named(&state_loan), &state, &setting.queues);
        for (key, seconds) in [("warmup", 0.0), ("horizon", later.length())] {
            draft.set(&[key], time::format(time::from_seconds(seconds)));
        }
        let simulation = draft.scenario()?.build()?.simulation;
        let replications = sampling.replications.unwrap_or(((MOST_JOBS / split.jobs) as u32).clamp(4, REPLICATIONS));
        let runs =
            sampling.runner.simulate("forecast", &simulation, sampling.seed, 0..replications.into(), Caps::default());
        let runs = runs.into_iter().collect::<Result<Vec<Replication>, Stop>>()?;
        let (pooled, predicted) = (Course::of_runs(&runs), runs.chunks(1).map(Course::of_runs).collect());
        let instants: Vec<f64> = sampled(&simulation.model).collect();
        let observed = observe(history, split.instant, later, &instants, &simulation.model);
        let widening = widening(earlier, later, draws_weeks);
        Ok(Self { earlier, later, fitted_jobs, seed: sampling.seed, instants, observed, pooled, predicted, widening })
    }
}

/// The history as it would have been written at `instant`.
fn as_known_at(history: &History, instant: f64) -> History {
    let mut known = history.part(|job| job.submitted < instant);
    known.cuts.retain(|cut| known.jobs[cut.job].started() < instant);
    for job in known.jobs.iter_mut().filter(|job| job.state.got_nodes() && job.held_until() > instant) {
        let (held, startup) = (instant - job.held_from(), f64::from(job.startup).max(0.0));
        *job = if held <= 0.0 {
            LoggedJob {
                state: State::Waiting,
                startup: f32::NAN,
                run: f64::NAN,
                interruptions: 0,
                cut_off: false,
                ..*job
            }
        } else if held < startup {
            LoggedJob {
                state: State::Starting,
                startup: held as f32,
                run: f64::NAN,
                interruptions: 0,
                cut_off: false,
                ..*job
            }
        } else {
            LoggedJob { state: State::Running, run: held - startup, ..*job }
        };
    }
    known.end = instant;
    known
}

/// The middle of each slice of time that a run is sampled in, in seconds.
fn sampled(model: &Model) -> impl Iterator<Item = f64> {
    let slice = time::seconds(model.horizon) / SAMPLES as f64;
    (0..SAMPLES).map(move |number| (number as f64 + 0.5) * slice)
}

fn observe(history: &History, from: f64, later: Window, instants: &[f64], model: &Model) -> Course {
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
    let series = series.into_iter().map(share).collect();
    Course { jobs: submitted.count() as f64, allocation: share(mean), series, ..Course::of_waits(waits) }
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

    /// The mean of 2 more of 4 normal values lies within t(3) s sqrt(1/2 + 1/4) of their mean, and that of 2 which are
    /// drawn from the 4 within 1.96 s sqrt(3/4 / 2).
    #[test]
    fn few_weeks_widen_the_forecast_as_a_prediction_interval_does() {
        let (earlier, later) = (Window { from: -4.0 * WEEK, to: 0.0 }, Window { from: 0.0, to: 2.0 * WEEK });
        let expected = 3.182 * 0.75_f64.sqrt() / (1.96 * 0.375_f64.sqrt());
        assert!((widening(earlier, later, true) - expected).abs() < 0.01);
    }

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
