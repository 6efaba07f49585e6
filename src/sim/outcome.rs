//! Closes the books, and turns them into metrics.

use super::Simulation;
use super::autoscale::Presence;
use super::books::{Ledger, Sum};
use super::run::Run;
use crate::base::time::{HOUR, NEVER, SECOND};
use crate::cluster::{Phase, Step};
use crate::model::{CPU, GPU, MEMORY, WHOLE_GPU};
use crate::stats::{Metric, Scope, Tally, Values};
use std::sync::Arc;

/// The points of a series.
pub const SAMPLES: usize = 120;

#[derive(Clone, Debug)]
pub struct Outcome {
    pub cluster: Values,
    pub workloads: Vec<Values>,
    /// Further named scopes, such as queues: the same ones, in the same order, in every replication.
    pub scopes: Vec<Scope>,
    /// The backlog of the cluster or of a workload was still growing.
    pub overloaded: bool,
    /// One instant in each of [`SAMPLES`] equal slices of the horizon.
    pub series: Vec<Sample>,
    /// For each pool, the mean allocated share of its CPU, memory, GPUs and pod slots.
    pub pools: Vec<[f64; 4]>,
    pub events: u64,
    /// The most jobs at one time that had never been ready.
    pub peak_backlog: u64,
}

/// Shares of capacity that are allocated, and the jobs that wait for admission or for nodes.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub cpu: f64,
    pub memory: f64,
    pub gpu: f64,
    pub backlog: f64,
}

impl Simulation {
    /// The names that a requirement may give: of the workloads, and of an [`Outcome`]'s further scopes.
    pub fn scope_names(&self) -> Vec<String> {
        self.model.workloads.clone()
    }
}

impl Run<'_, '_> {
    pub fn outcome(mut self) -> Outcome {
        self.close_books();
        let mut ledgers = std::mem::take(&mut self.books.ledgers);
        let mut total = Ledger::default();
        for ledger in &ledgers {
            total.sums.iter_mut().zip(ledger.sums).for_each(|(total, sum)| *total += sum);
            total.backlogs.iter_mut().zip(ledger.backlogs).for_each(|(total, sum)| *total += sum);
            total.wait.merge(&ledger.wait);
            total.time_to_ready.merge(&ledger.time_to_ready);
            total.turnaround.merge(&ledger.turnaround);
        }
        let boosts = self.model.classes.iter().flat_map(|class| &class.sets).any(|set| set.boost.is_some());
        let mut cluster = self.values(&mut total, boosts);
        self.add_cluster_values(&mut cluster, &total);
        // Among many workloads, one is likelier to rise by chance.
        let margin = (1.0 + libm::log(ledgers.len() as f64)).sqrt();
        let overloaded = is_growing(&total, 1.0) || ledgers.iter().any(|ledger| is_growing(ledger, margin));
        Outcome {
            cluster,
            workloads: ledgers.iter_mut().map(|ledger| self.values(ledger, boosts)).collect(),
            scopes: Vec::new(),
            overloaded,
            pools: self.books.pool_loads.iter().map(|sums| sums.map(|(used, size)| used / size)).collect(),
            series: self.books.series,
            events: self.events,
            peak_backlog: self.books.peak_never_ready,
        }
    }

    fn close_books(&mut self) {
        self.books.sample_before(NEVER, &self.world);
        for pod in self.world.pods.ids() {
            if self.world.pods[pod].step != Step::Gone {
                self.book_holding(pod);
            }
        }
        for job in self.world.jobs.ids() {
            match self.world.jobs[job].phase {
                Phase::Ended => continue,
                Phase::Running => self.stop_running(job, true),
                _ => {}
            }
            self.close_story(job, if self.world.jobs[job].work == NEVER { "serving" } else { "unfinished" });
            self.set_phase(job, Phase::Ended);
            self.books.outlived(&self.world.jobs[job], self.world.class(job));
        }
        for node in self.model.node_ids() {
            match self.health.get(node as usize).map_or(Presence::Present(0), |health| health.presence) {
                Presence::Present(since) => self.books.node_time(self.model, node, since, NEVER, true),
                Presence::Provisioning(since) => self.books.node_time(self.model, node, since, NEVER, false),
                Presence::Absent => {}
            }
        }
    }

    fn measured_time(&self) -> f64 {
        self.model.measured(0, NEVER) as f64
    }

    fn values(&self, ledger: &mut Ledger, boosts: bool) -> Values {
        use Metric as M;
        let (mut values, sums, capacity) = (Values::default(), ledger.sums, self.books.capacity);
        let sum = |sum: Sum| sums[sum as usize];
        let per_job = |amount: f64| amount / sum(Sum::Submitted);
        let (hour, gpu) = (HOUR as f64, WHOLE_GPU as f64);
        let plain = [
            (M::JobsSubmitted, sum(Sum::Submitted)),
            (M::JobsCompleted, sum(Sum::Completed)),
            (M::JobsFailed, sum(Sum::Failed)),
            (M::JobsUnfinished, sum(Sum::Unfinished)),
            (M::FailedShare, per_job(sum(Sum::Failed))),
            (M::UnfinishedShare, per_job(sum(Sum::Unfinished))),
            (M::NeverReadyShare, per_job(sum(Sum::NeverReady))),
            (M::RequeuesPerJob, per_job(sum(Sum::Requeues))),
            (M::FalseRequeuesPerJob, per_job(sum(Sum::FalseRequeues))),
            (M::RestartsPerJob, per_job(sum(Sum::Restarts))),
            (M::PreemptionsPerJob, per_job(sum(Sum::Preemptions))),
            (M::OomKillsPerJob, per_job(sum(Sum::OomKills))),
            (M::PodsScheduled, sum(Sum::PodsScheduled)),
            (M::CpuAllocation, sum(Sum::CpuHeld) / capacity[CPU]),
            (M::MemoryAllocation, sum(Sum::MemoryHeld) / capacity[MEMORY]),
            (M::GpuAllocation, sum(Sum::GpuHeld) / capacity[GPU]),
            (M::GpuGoodput, sum(Sum::GpuKept) * gpu / capacity[GPU]),
            (M::UsefulGpuHours, sum(Sum::GpuKept) / hour),
            // Rounded, so that two equal sums added in different orders leave nothing.
            (M::WastedGpuHours, ((sum(Sum::GpuHeld) / gpu - sum(Sum::GpuKept)) / hour * 1e5).round().max(0.0) / 1e5),
            (M::BoostCpuHours, sum(Sum::BoostCpu) / 1000.0 / hour),
            (M::BoostsCutShortShare, sum(Sum::BoostsCutShort) / sum(Sum::BoostsReverted)),
            (M::BacklogMean, ledger.backlogs.iter().sum::<f64>() / SAMPLES as f64),
        ];
        plain.into_iter().for_each(|(metric, value)| values[metric] = if value.is_finite() { value } else { f64::NAN });
        let phases =
            [M::TimeQueued, M::TimeScheduling, M::TimeStarting, M::TimeRunning, M::TimeRecovering, M::TimeRequeued];
        for (metric, time) in phases.into_iter().zip(&sums[Sum::Phases as usize..]) {
            values[metric] = per_job(time / SECOND as f64);
        }
        for (tally, [mean, percentiles @ ..]) in [
            (&mut ledger.wait, [M::WaitMean, M::WaitP50, M::WaitP95, M::WaitP99]),
            (&mut ledger.time_to_ready, [M::TimeToReadyMean, M::TimeToReadyP50, M::TimeToReadyP95, M::TimeToReadyP99]),
            (&mut ledger.turnaround, [M::TurnaroundMean, M::TurnaroundP50, M::TurnaroundP95, M::TurnaroundP99]),
        ] {
            let summary = tally.summary([0.5, 0.95, 0.99]);
            values[mean] = summary.0;
            percentiles.into_iter().zip(summary.1).for_each(|(metric, value)| values[metric] = value);
        }
        values[M::TimeToReadyMax] = ledger.time_to_ready.summary([1.0]).1[0];
        let histograms = [&mut ledger.wait, &mut ledger.time_to_ready, &mut ledger.turnaround].map(Tally::histogram);
        if let [Some(wait), Some(time_to_ready), Some(turnaround)] = histograms {
            values.histograms = Some(Arc::new([wait, time_to_ready, turnaround]));
        }
        if boosts {
            values[M::ActiveContainerBoosts] = sum(Sum::BoostedContainerTime) / self.measured_time();
            values[M::TotalContainerBoosts] = sum(Sum::BoostedContainers);
        }
        values
    }

    fn add_cluster_values(&mut self, values: &mut Values, total: &Ledger) {
        let books = &self.books;
        for (metric, kind) in
            [(Metric::CpuAllocation, CPU), (Metric::MemoryAllocation, MEMORY), (Metric::GpuAllocation, GPU)]
        {
            values[metric] += books.resident[kind] / books.capacity[kind];
        }
        let idle = books.capacity[GPU] - books.resident[GPU] - total.sums[Sum::GpuHeld as usize];
        values[Metric::IdleGpuHours] = idle.max(0.0) / WHOLE_GPU as f64 / HOUR as f64;
        let defined = || books.fragmentation.iter().filter(|share| share.is_finite());
        values[Metric::GpuFragmentation] = defined().sum::<f64>() / defined().count() as f64;
        values[Metric::Cost] = books.cost / HOUR as f64;
        values[Metric::NodesMean] = books.node_time / self.measured_time();
        self.layers.report(values);
        if let Some(driver) = &mut self.placing.driver {
            driver.report(values);
        }
    }
}

/// Whether the backlog rose through the last three quarters, and in all by more than chance would raise it.
fn is_growing(ledger: &Ledger, margin: f64) -> bool {
    let [first, second, third, last] = ledger.backlogs.map(|sum| sum / (SAMPLES / 4) as f64);
    second < third && third < last && last - first > margin * ledger.sums[Sum::Submitted as usize].sqrt().max(3.0)
}
