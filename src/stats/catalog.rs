//! The metrics that belong to no one system. They are named like the variants of an enum, and can be matched on.

#![allow(non_upper_case_globals)]

use super::metric::Milestone::{Bound, Completed, Ready};
use super::metric::Pooling::{Events, EventsPerJob, Mean, Percentile, ShareOfJobs};
use super::metric::{Better, Metric, Prominence, Spec, Unit};

macro_rules! common {
    ($($id:ident $name:literal $label:literal $unit:ident $better:ident $pooling:expr,)*) => {
        enum Slot { $($id,)* }

        impl Metric {
            $(pub const $id: Self = Self::new(
                &Spec::new($name, $label, Unit::$unit, Better::$better).pooled($pooling).in_slot(Slot::$id as usize),
            );)*

            /// Those that every simulation's output lists, even where they are undefined.
            pub const COMMON: &[Self] = &[$(Self::$id,)*];
        }
    };
}

common! {
    JobsSubmitted "jobs_submitted" "jobs submitted" Number Neither Mean,
    JobsCompleted "jobs_completed" "jobs completed" Number Higher Mean,
    JobsFailed "jobs_failed" "jobs failed" Number Lower Events,
    JobsUnfinished "jobs_unfinished" "jobs unfinished" Number Lower Events,
    FailedShare "failed_share" "failed" Share Lower ShareOfJobs,
    UnfinishedShare "unfinished_share" "unfinished" Share Lower ShareOfJobs,
    NeverReadyShare "never_ready_share" "never ready" Share Lower ShareOfJobs,
    LostShare "lost_share" "lost" Share Lower ShareOfJobs,
    WaitMean "wait_mean_s" "mean wait" Seconds Lower Mean,
    WaitP50 "wait_p50_s" "median wait" Seconds Lower Percentile(Bound, 50),
    WaitP95 "wait_p95_s" "p95 wait" Seconds Lower Percentile(Bound, 95),
    WaitP99 "wait_p99_s" "p99 wait" Seconds Lower Percentile(Bound, 99),
    TimeToReadyMean "time_to_ready_mean_s" "mean time to ready" Seconds Lower Mean,
    TimeToReadyP50 "time_to_ready_p50_s" "median time to ready" Seconds Lower Percentile(Ready, 50),
    TimeToReadyP95 "time_to_ready_p95_s" "p95 time to ready" Seconds Lower Percentile(Ready, 95),
    TimeToReadyP99 "time_to_ready_p99_s" "p99 time to ready" Seconds Lower Percentile(Ready, 99),
    TimeToReadyMax "time_to_ready_max_s" "longest time to ready" Seconds Lower Mean,
    TurnaroundMean "turnaround_mean_s" "mean turnaround" Seconds Lower Mean,
    TurnaroundP50 "turnaround_p50_s" "median turnaround" Seconds Lower Percentile(Completed, 50),
    TurnaroundP95 "turnaround_p95_s" "p95 turnaround" Seconds Lower Percentile(Completed, 95),
    TurnaroundP99 "turnaround_p99_s" "p99 turnaround" Seconds Lower Percentile(Completed, 99),
    RequeuesPerJob "requeues_per_job" "requeues per job" Number Lower EventsPerJob,
    FalseRequeuesPerJob "false_requeues_per_job" "false requeues per job" Number Lower EventsPerJob,
    RestartsPerJob "restarts_per_job" "container restarts per job" Number Lower EventsPerJob,
    PreemptionsPerJob "preemptions_per_job" "pods preempted per job" Number Lower EventsPerJob,
    OomKillsPerJob "oom_kills_per_job" "pods killed for memory per job" Number Lower EventsPerJob,
    PodsScheduled "pods_scheduled" "pods scheduled" Number Neither Mean,
    CpuAllocation "cpu_allocation" "CPU allocation" Share Higher Mean,
    MemoryAllocation "memory_allocation" "memory allocation" Share Higher Mean,
    GpuAllocation "gpu_allocation" "GPU allocation" Share Higher Mean,
    GpuGoodput "gpu_goodput" "GPU goodput" Share Higher Mean,
    GpuFragmentation "gpu_fragmentation" "GPU fragmentation" Share Lower Mean,
    UsefulGpuHours "useful_gpu_hours" "useful GPU hours" Hours Higher Mean,
    WastedGpuHours "wasted_gpu_hours" "wasted GPU hours" Hours Lower Mean,
    IdleGpuHours "idle_gpu_hours" "idle GPU hours" Hours Neither Mean,
    BoostCpuHours "boost_cpu_hours" "boost CPU hours" Hours Lower Mean,
    BoostsCutShortShare "boosts_cut_short_share" "boosts cut short" Share Lower ShareOfJobs,
    Cost "cost" "cost" Money Lower Mean,
    NodesMean "nodes_mean" "mean nodes" Number Lower Mean,
    BacklogMean "backlog_mean" "mean backlog" Number Lower Mean,
    TimeQueued "time_queued_mean_s" "queued" Seconds Lower Mean,
    TimeScheduling "time_scheduling_mean_s" "waiting for nodes" Seconds Lower Mean,
    TimeStarting "time_starting_mean_s" "starting" Seconds Lower Mean,
    TimeRunning "time_running_mean_s" "running" Seconds Neither Mean,
    TimeRecovering "time_recovering_mean_s" "recovering a pod" Seconds Lower Mean,
    TimeRequeued "time_requeued_mean_s" "requeued" Seconds Lower Mean,
}

/// Declares metrics that are listed only where they are defined.
macro_rules! occasional {
    ($($id:ident $name:literal $label:literal $unit:ident $better:ident $prominence:ident,)*) => {
        impl Metric {
            $(pub const $id: Self = Self::new(
                &Spec::new($name, $label, Unit::$unit, Better::$better).shown_as(Prominence::$prominence),
            );)*

            /// Those that are listed only where they are defined, as a system's own are.
            pub const OCCASIONAL: &[Self] = &[$(Self::$id,)*];
        }
    };
}

occasional! {
    UnservedShare "unserved_share" "unserved demand" Share Lower Goal,
    UnderCapacity "under_capacity_s" "time under capacity" Seconds Lower Column,
    RequestedCpuHours "requested_cpu_hours" "requested CPU hours" Hours Lower Column,
    ReplicasMean "replicas_mean" "mean replicas" Number Lower Column,
    OversoldCpuShare "oversold_cpu_share" "CPU sold past the cap" Share Lower Goal,
    OversoldMemoryShare "oversold_memory_share" "memory sold past the cap" Share Lower Column,
    PodsUnplaced "pods_unplaced" "pods unplaced" Number Lower Detail,
    FreeNodes "free_nodes" "whole nodes free" Number Higher Detail,
    LoadSpread "load_spread" "spread of load" Share Neither Detail,
}
