//! Everything that is measured: its name in output, its label for people, its unit, and which way is better.

use crate::base::text::{rounded, span, suggest};
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Number,
    Seconds,
    /// From 0 to 1.
    Share,
    Hours,
    Money,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Lower,
    Higher,
    Neither,
}

macro_rules! metrics {
    ($($id:ident $name:literal $label:literal $unit:ident $better:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Metric { $($id,)* }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$id,)*];
            const FACTS: &[(&str, &str, Unit, Better)] = &[$(($name, $label, Unit::$unit, Better::$better),)*];
        }
    };
}

metrics! {
    JobsSubmitted "jobs_submitted" "jobs submitted" Number Neither,
    JobsCompleted "jobs_completed" "jobs completed" Number Higher,
    JobsFailed "jobs_failed" "jobs failed" Number Lower,
    JobsUnfinished "jobs_unfinished" "jobs unfinished" Number Lower,
    FailedShare "failed_share" "failed" Share Lower,
    UnfinishedShare "unfinished_share" "unfinished" Share Lower,
    NeverReadyShare "never_ready_share" "never ready" Share Lower,
    WaitMean "wait_mean_s" "mean wait" Seconds Lower,
    WaitP50 "wait_p50_s" "median wait" Seconds Lower,
    WaitP95 "wait_p95_s" "p95 wait" Seconds Lower,
    WaitP99 "wait_p99_s" "p99 wait" Seconds Lower,
    TimeToReadyMean "time_to_ready_mean_s" "mean time to ready" Seconds Lower,
    TimeToReadyP50 "time_to_ready_p50_s" "median time to ready" Seconds Lower,
    TimeToReadyP95 "time_to_ready_p95_s" "p95 time to ready" Seconds Lower,
    TimeToReadyP99 "time_to_ready_p99_s" "p99 time to ready" Seconds Lower,
    TimeToReadyMax "time_to_ready_max_s" "longest time to ready" Seconds Lower,
    TurnaroundMean "turnaround_mean_s" "mean turnaround" Seconds Lower,
    TurnaroundP50 "turnaround_p50_s" "median turnaround" Seconds Lower,
    TurnaroundP95 "turnaround_p95_s" "p95 turnaround" Seconds Lower,
    TurnaroundP99 "turnaround_p99_s" "p99 turnaround" Seconds Lower,
    RequeuesPerJob "requeues_per_job" "requeues per job" Number Lower,
    FalseRequeuesPerJob "false_requeues_per_job" "false requeues per job" Number Lower,
    RestartsPerJob "restarts_per_job" "container restarts per job" Number Lower,
    PreemptionsPerJob "preemptions_per_job" "pods preempted per job" Number Lower,
    PodsScheduled "pods_scheduled" "pods scheduled" Number Neither,
    CpuAllocation "cpu_allocation" "CPU allocation" Share Higher,
    MemoryAllocation "memory_allocation" "memory allocation" Share Higher,
    GpuAllocation "gpu_allocation" "GPU allocation" Share Higher,
    GpuGoodput "gpu_goodput" "GPU goodput" Share Higher,
    GpuFragmentation "gpu_fragmentation" "GPU fragmentation" Share Lower,
    UsefulGpuHours "useful_gpu_hours" "useful GPU hours" Hours Higher,
    WastedGpuHours "wasted_gpu_hours" "wasted GPU hours" Hours Lower,
    IdleGpuHours "idle_gpu_hours" "idle GPU hours" Hours Neither,
    BoostCpuHours "boost_cpu_hours" "boost CPU hours" Hours Lower,
    BoostsCutShortShare "boosts_cut_short_share" "boosts cut short" Share Lower,
    Cost "cost" "cost" Money Lower,
    NodesMean "nodes_mean" "mean nodes" Number Lower,
    BacklogMean "backlog_mean" "mean backlog" Number Lower,
    TimeQueued "time_queued_mean_s" "queued" Seconds Lower,
    TimeScheduling "time_scheduling_mean_s" "waiting for nodes" Seconds Lower,
    TimeStarting "time_starting_mean_s" "starting" Seconds Lower,
    TimeRunning "time_running_mean_s" "running" Seconds Neither,
    TimeRecovering "time_recovering_mean_s" "recovering a pod" Seconds Lower,
    TimeRequeued "time_requeued_mean_s" "requeued" Seconds Lower,
    // From here on, a metric is listed only where it is defined.
    ActiveContainerBoosts "active_container_boosts" "mean active container boosts" Number Neither,
    TotalContainerBoosts "total_container_boosts" "container boosts" Number Neither,
    OversoldCpuShare "oversold_cpu_share" "CPU sold past the cap" Share Lower,
    OversoldMemoryShare "oversold_memory_share" "memory sold past the cap" Share Lower,
    OversoldPeakShare "oversold_peak_share" "peak overselling of a node" Share Lower,
    FailedCreatesShare "failed_creates_share" "failed creates" Share Lower,
    AttemptsPerCreate "attempts_per_create" "attempts per create" Number Lower,
    UnmanagedTime "unmanaged_s" "time unmanaged" Seconds Lower,
    FailoverMean "failover_mean_s" "mean failover" Seconds Lower,
    Failovers "failovers" "failovers" Number Lower,
    FalseFailovers "false_failovers" "false failovers" Number Lower,
    PodsUnplaced "pods_unplaced" "pods unplaced" Number Lower,
    FreeNodes "free_nodes" "whole nodes free" Number Higher,
    LoadSpread "load_spread" "spread of load" Share Neither,
}

impl Metric {
    pub fn name(self) -> &'static str {
        Self::FACTS[self as usize].0
    }

    pub fn label(self) -> &'static str {
        Self::FACTS[self as usize].1
    }

    pub fn unit(self) -> Unit {
        Self::FACTS[self as usize].2
    }

    pub fn better(self) -> Better {
        Self::FACTS[self as usize].3
    }

    /// Whether a simulation's output lists it even where it is undefined.
    pub fn always_listed(self) -> bool {
        self < Self::ActiveContainerBoosts
    }

    /// The error offers the nearest names.
    pub fn named(name: &str) -> Result<Self, String> {
        let all = Self::ALL.iter().copied();
        let unknown = || format!("`{name}` is not a metric; {}", suggest(name, all.clone().map(Self::name)));
        all.clone().find(|metric| metric.name() == name).ok_or_else(unknown)
    }
}

impl Unit {
    /// A value with its unit, rounded for people.
    pub fn show(self, value: f64) -> String {
        match self {
            _ if value.is_nan() => "-".into(),
            _ if value.is_infinite() => "never".into(),
            Self::Seconds => span(value),
            Self::Share => format!("{}%", rounded(100.0 * value)),
            Self::Number | Self::Hours | Self::Money => rounded(value),
        }
    }
}

/// One replication's value of every metric: NaN where undefined, infinite where the jobs never got there.
#[derive(Clone, Debug)]
pub struct Values([f64; Metric::ALL.len()]);

impl Values {
    pub const COUNT: usize = Metric::ALL.len();

    /// From a number for each of [`Metric::ALL`].
    pub fn of(numbers: &[f64; Self::COUNT]) -> Self {
        Self(*numbers)
    }

    pub fn numbers(&self) -> [f64; Self::COUNT] {
        self.0
    }
}

impl Default for Values {
    fn default() -> Self {
        Self([f64::NAN; Metric::ALL.len()])
    }
}

impl Index<Metric> for Values {
    type Output = f64;

    fn index(&self, metric: Metric) -> &f64 {
        &self.0[metric as usize]
    }
}

impl IndexMut<Metric> for Values {
    fn index_mut(&mut self, metric: Metric) -> &mut f64 {
        &mut self.0[metric as usize]
    }
}
