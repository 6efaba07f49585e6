//! How long arrivals must go on before time 0, so that measuring starts on a cluster that is already in use.
//!
//! Two things take time. The cluster fills, which takes as long as its longest jobs. Then its queue builds up to its
//! usual length, which takes longer the closer the load is to the capacity. The waiting work moves like a Brownian
//! motion that is reflected at zero, and that relaxes in a time of its variance over twice its squared drift.

use super::{Arrivals, CPU, GPU, MEMORY, Model, NodeSet, PODS};
use crate::base::order::Arrange;
use crate::base::time::{self, DAY, MINUTE, Time};
use std::collections::BTreeMap;

/// The cluster counts as filled when it holds this share of its steady load.
const FILLED: f64 = 0.995;
/// Fragmentation keeps some capacity from being used, so queues form as if there were this share of it.
const USABLE: f64 = 0.92;
/// Spare capacity, as a share of the load, is taken to be at least this. A queue with less settles too slowly to wait for.
const LEAST_SLACK: f64 = 0.04;
/// A quota may bind long before the nodes do, so with one the spare capacity is taken to be at most this.
const SLACK_UNDER_QUOTA: f64 = 0.15;
/// A queue is given this many of its relaxation times.
const RELAXATIONS: f64 = 4.0;
/// The queue may take this many jobs to settle, or as many as are measured; the filling, this many or ten times as many.
const MOST_TO_SETTLE: f64 = 5000.0;
const MOST_TO_FILL: f64 = 2_000_000.0;
/// Only the sets of nodes with the most jobs are examined, so that the work stays linear.
const MOST_NODE_SETS: usize = 32;
/// A distribution of run times is represented by this many of its quantiles.
const POINTS: usize = 256;

/// The jobs of one class that keep arriving.
struct Flow {
    class: usize,
    per_second: f64,
    /// The mean number that arrive together.
    burst: f64,
    /// Equally likely times for which a job holds its nodes, in seconds.
    durations: Vec<f64>,
}

impl Flow {
    fn mean(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.durations.iter().map(|&duration| of(duration)).sum::<f64>() / self.durations.len() as f64
    }
}

/// What the jobs that are confined to one set of nodes bring of one resource each second: the mean and the variance.
#[derive(Clone, Copy, Default)]
struct Work {
    mean: f64,
    variance: f64,
}

impl Model {
    /// The run-in that this model needs. `has_quota` says that something other than the nodes limits admission.
    pub fn needed_run_in(&self, has_quota: bool) -> Time {
        let flows: Vec<Flow> = (0..self.workloads.len()).flat_map(|workload| self.flows(workload)).collect();
        let rate: f64 = flows.iter().map(|flow| flow.per_second).sum();
        if rate == 0.0 {
            return 0;
        }
        let measured = rate * time::seconds(self.horizon);
        let filling = filling_time(&flows).min(MOST_TO_FILL.max(10.0 * measured) / rate);
        let settling = self.settling_time(&flows, has_quota).min(MOST_TO_SETTLE.max(measured) / rate);
        // Controllers poll on whole seconds and minutes, which so keep their places after time 0.
        let run_in = time::from_seconds(filling + settling).min(3650 * DAY).next_multiple_of(MINUTE);
        run_in.min(time::NEVER - 1 - self.horizon - self.overtime)
    }

    fn flows(&self, workload: usize) -> Vec<Flow> {
        let (life, first) = (&self.lives[workload], self.classes_of(workload).start);
        let stages = life
            .stages()
            .map(|stage| stage.time.at(0.5).saturating_add(stage.cpu_time.as_ref().map_or(0, |cpu| cpu.at(0.5))));
        let starting = time::seconds(stages.fold(0, Time::saturating_add));
        let drawn = || {
            let quantile = |point: usize| Some(life.runtime.as_ref()?.at((point as f64 + 0.5) / POINTS as f64));
            (0..POINTS).filter_map(quantile).map(|runtime| starting + time::seconds(runtime)).collect::<Vec<f64>>()
        };
        let flow = |per_second: f64, burst: f64| vec![Flow { class: first, per_second, burst, durations: drawn() }];
        match &life.arrivals {
            _ if !life.is_open_ended() => Vec::new(),
            Arrivals::Poisson { per_hour, burst, .. } => flow(per_hour / 3600.0, *burst),
            Arrivals::Every(gap) => flow(1.0 / time::seconds(*gap), 1.0),
            Arrivals::Replay(replay) => {
                let span = time::seconds(replay.jobs.last().map_or(0, |job| job.at).max(DAY));
                let mut by_class = BTreeMap::<u32, Vec<f64>>::new();
                for job in replay.jobs.iter() {
                    by_class.entry(job.class).or_default().push(starting + time::seconds(job.runtime));
                }
                let flow = |(class, recorded): (u32, Vec<f64>)| Flow {
                    class: first + class as usize,
                    per_second: replay.scale * recorded.len() as f64 / span,
                    burst: 1.0,
                    durations: if life.runtime.is_some() { drawn() } else { recorded },
                };
                by_class.into_iter().map(flow).collect()
            }
            Arrivals::At(_) => Vec::new(),
        }
    }

    /// The longest time that a queue for any resource of any set of nodes takes to settle, in seconds.
    fn settling_time(&self, flows: &[Flow], has_quota: bool) -> f64 {
        let mut by_reach = BTreeMap::<usize, [Work; 4]>::new();
        for flow in flows {
            let (mean, square) = (flow.mean(|duration| duration), flow.mean(|duration| duration * duration));
            // A geometric burst of mean b has the second factorial moment 2b(b - 1).
            let square = square + 2.0 * (flow.burst - 1.0) * mean * mean;
            let sets = &self.classes[flow.class].sets;
            for set in sets {
                let shape = self.shape(set.shapes[0].steady);
                for (kind, work) in by_reach.entry(shape.reach).or_default().iter_mut().enumerate() {
                    let amount = shape.request[kind] as f64 * f64::from(set.count);
                    work.mean += flow.per_second * amount * mean;
                    work.variance += flow.per_second * amount * amount * square * sets.len() as f64;
                }
            }
        }
        let mut busiest: Vec<usize> = by_reach.keys().copied().collect();
        busiest.arrange_by(|a, b| by_reach[b][PODS].mean.total_cmp(&by_reach[a][PODS].mean));
        let mut longest: f64 = 0.0;
        for nodes in busiest.into_iter().take(MOST_NODE_SETS).map(|reach| &self.catalog.reaches[reach]) {
            let confined: Vec<_> =
                by_reach.iter().filter(|(reach, _)| is_within(&self.catalog.reaches[**reach], nodes)).collect();
            for kind in [CPU, MEMORY, GPU, PODS] {
                let load: f64 = confined.iter().map(|(_, work)| work[kind].mean).sum();
                let variance: f64 = confined.iter().map(|(_, work)| work[kind].variance).sum();
                let free = |node| (self.allocatable(node)[kind] - self.catalog.resident_load(node)[kind]) as f64;
                let slack = (USABLE * nodes.iter().map(free).sum::<f64>() / load - 1.0).abs();
                let drift = load * slack.clamp(LEAST_SLACK, if has_quota { SLACK_UNDER_QUOTA } else { f64::MAX });
                if load > 0.0 {
                    longest = longest.max(RELAXATIONS * variance / (2.0 * drift * drift));
                }
            }
        }
        longest
    }
}

fn is_within(inner: &NodeSet, outer: &NodeSet) -> bool {
    inner.0.iter().zip(&outer.0).all(|(inner, outer)| inner & !outer == 0)
}

/// The time after which an empty cluster holds [`FILLED`] of every flow's steady load, in seconds.
fn filling_time(flows: &[Flow]) -> f64 {
    let of_flow = |flow: &Flow| {
        // A job holds its nodes for the lesser of its duration and the time so far.
        let wanted = FILLED * flow.mean(|duration| duration);
        let mut time = wanted;
        while flow.mean(|duration| duration.min(time)) < wanted {
            time *= 1.25;
        }
        time
    };
    flows.iter().map(of_flow).fold(0.0, f64::max)
}
