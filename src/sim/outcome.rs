//! Closes the books, and turns them into metrics.

use super::Simulation;
use super::books::Books;
use super::kernel::Kernel;
use super::ledger::{Ledger, Sum};
use super::sizes;
use crate::api::{Event, JobEvent, RunMetrics, SAMPLES, WorkloadGroup};
use crate::base::time::{HOUR, NEVER, SECOND};
use crate::cluster::Phase;
use crate::model::{CPU, GPU, MEMORY, Model, WHOLE_GPU};
use crate::stats::{Curve, Metric, Scope, Tally, Values};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Outcome {
    pub cluster: Values,
    pub workloads: Vec<Values>,
    /// Further named scopes, such as queues: the same ones, in the same order, in every replication.
    pub scopes: Vec<Scope>,
    /// Those that systems report.
    pub curves: Vec<Curve>,
    /// The backlog of the cluster or of a workload was still growing.
    pub overloaded: bool,
    /// One instant in each of [`SAMPLES`] equal slices of the horizon.
    pub series: Vec<Occupancy>,
    /// For each pool, the mean allocated share of its CPU, memory, GPUs and pod slots.
    pub pools: Vec<[f64; 4]>,
    pub events: u64,
    /// The most jobs at one time that had never been ready.
    pub peak_backlog: u64,
}

/// Shares of capacity that are allocated, and the jobs that wait for admission or for nodes.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    pub cpu: f64,
    pub memory: f64,
    pub gpu: f64,
    pub backlog: f64,
}

impl Simulation {
    /// The names that a requirement may give: of the workloads, and of an [`Outcome`]'s further scopes.
    pub fn scope_names(&self) -> Vec<String> {
        let further = self.controllers.iter().flat_map(|setup| setup.workload_groups());
        let further =
            further.chain(self.schedulers.iter().flat_map(|setup| setup.workload_groups())).map(|group| group.name);
        let further = further.chain(sizes::named(&self.model).into_iter().map(|size| size.1));
        self.model.own_workloads().iter().cloned().chain(further).collect()
    }
}

/// What a run that is over has measured.
pub fn of(mut kernel: Kernel, events: u64) -> Outcome {
    close_books(&mut kernel);
    let Kernel { mut books, world, mut controllers, mut scheduling, .. } = kernel;
    let own = world.model.own_workloads().len();
    let by_cohort = books.cohorts.iter().copied().zip(std::mem::take(&mut books.ledgers));
    let by_cohort: Vec<((usize, usize), Ledger)> = by_cohort.collect();
    let of_size = |(size, name): (usize, String)| {
        let mut ledger =
            Ledger::sum(by_cohort.iter().filter(|entry| entry.0.1 == size && entry.0.0 < own).map(|entry| &entry.1));
        Scope { group: sizes::SIZES.into(), name, values: books.values(&mut ledger) }
    };
    let by_size: Vec<Scope> = sizes::named(world.model).into_iter().map(of_size).collect();
    let (mut ledgers, mut last) = (vec![Ledger::default(); world.model.workloads.len()], None);
    for ((workload, _), ledger) in by_cohort {
        let is_first = last.replace(workload) != Some(workload);
        ledgers[workload] = if is_first { ledger } else { Ledger::sum([&ledgers[workload], &ledger]) };
    }
    // The jobs of a snapshot count as residents do: only by the room that they take.
    for (kind, sum) in [(CPU, Sum::CpuHeld), (MEMORY, Sum::MemoryHeld), (GPU, Sum::GpuHeld)] {
        books.resident[kind] += ledgers[own..].iter().map(|ledger| ledger.sums[sum as usize]).sum::<f64>();
    }
    let mut total = Ledger::sum(&ledgers[..own]);
    let scope = |group: WorkloadGroup| {
        let mut ledger = Ledger::sum(group.workloads.iter().map(|&workload| &ledgers[workload]));
        Scope { group: group.group.into(), name: group.name, values: books.values(&mut ledger) }
    };
    let scopes = controllers.workload_groups().chain(scheduling.workload_groups()).map(scope).chain(by_size).collect();
    let mut report = RunMetrics {
        cluster: books.values(&mut total),
        workloads: ledgers.iter_mut().map(|ledger| books.values(ledger)).collect(),
        scopes,
        curves: Vec::new(),
    };
    books.add_cluster_values(&mut report.cluster, &total, world.model.measured(0, NEVER) as f64);
    add_requested_cpu(&mut report, &ledgers, world.model);
    controllers.report(&world, &mut report);
    scheduling.report(&mut report.cluster);
    report.workloads.truncate(own);
    ledgers.truncate(own);
    if world.model.pools.iter().any(|pool| pool.autoscale.is_some() || pool.spot.is_some()) {
        let measured = world.model.measured(0, NEVER) as f64;
        report.curves.push(Curve::new(Curve::POOL_NODES, books.pool_times.iter().map(|time| time / measured)));
    }
    // Among many workloads, one is likelier to rise by chance.
    let margin = (1.0 + libm::log(ledgers.len() as f64)).sqrt();
    Outcome {
        cluster: report.cluster,
        workloads: report.workloads,
        scopes: report.scopes,
        curves: report.curves,
        overloaded: is_growing(&total, 1.0) || ledgers.iter().any(|ledger| is_growing(ledger, margin)),
        pools: books
            .pool_loads
            .iter()
            .map(|[used, size]| std::array::from_fn(|kind| used[kind] / size[kind]))
            .collect(),
        series: books.series,
        events,
        peak_backlog: books.peak_never_ready,
    }
}

/// What the services whose replicas come and go have cost.
fn add_requested_cpu(report: &mut RunMetrics, ledgers: &[Ledger], model: &Model) {
    let mut total = None;
    for workload in (0..ledgers.len()).filter(|&workload| model.lives[workload].replicated().is_some()) {
        let hours = ledgers[workload].sums[Sum::CpuHeld as usize] / 1000.0 / HOUR as f64;
        report.workloads[workload][Metric::RequestedCpuHours] = hours;
        *total.get_or_insert(0.0) += hours;
    }
    if let Some(total) = total {
        report.cluster[Metric::RequestedCpuHours] = total;
    }
}

fn close_books(kernel: &mut Kernel) {
    kernel.books.close(&kernel.world);
    for job in kernel.world.jobs.ids() {
        match kernel.world.jobs[job].phase {
            Phase::Ended => continue,
            Phase::Running => kernel.stop_running(job, true),
            _ => {}
        }
        kernel.emit(Event::Job(job, JobEvent::Outlived));
        kernel.set_phase(job, Phase::Ended);
    }
}

impl Books {
    fn values(&self, ledger: &mut Ledger) -> Values {
        use Metric as M;
        let (mut values, sums, capacity) = (Values::default(), ledger.sums, self.capacity);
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
            // It stays so unless a controller raises requests and reports that.
            (M::BoostCpuHours, 0.0),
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
        values
    }

    fn add_cluster_values(&mut self, values: &mut Values, total: &Ledger, measured_time: f64) {
        for (metric, kind) in
            [(Metric::CpuAllocation, CPU), (Metric::MemoryAllocation, MEMORY), (Metric::GpuAllocation, GPU)]
        {
            values[metric] += self.resident[kind] / self.capacity[kind];
        }
        let idle = self.capacity[GPU] - self.resident[GPU] - total.sums[Sum::GpuHeld as usize];
        values[Metric::IdleGpuHours] = idle.max(0.0) / WHOLE_GPU as f64 / HOUR as f64;
        let defined = || self.fragmentation.iter().filter(|share| share.is_finite());
        values[Metric::GpuFragmentation] = defined().sum::<f64>() / defined().count() as f64;
        values[Metric::Cost] = self.cost / HOUR as f64;
        values[Metric::NodesMean] = self.node_time / measured_time;
    }
}

/// Whether the backlog rose through the last three quarters, and in all by more than chance would raise it.
fn is_growing(ledger: &Ledger, margin: f64) -> bool {
    let [first, second, third, last] = ledger.backlogs.map(|sum| sum / (SAMPLES / 4) as f64);
    second < third && third < last && last - first > margin * ledger.sums[Sum::Submitted as usize].sqrt().max(3.0)
}
