//! Reads the replications of shards in the first format, which stored metrics by position and had no histograms.

use super::design::{Design, Task};
use crate::input::metric_named;
use crate::stats::{Curve, Metric, Replication, Scope, Values};

/// The metrics of that format, in its order. This list never changes.
const NAMES: &str = "\
    jobs_submitted jobs_completed jobs_failed jobs_unfinished failed_share unfinished_share never_ready_share \
    wait_mean_s wait_p50_s wait_p95_s wait_p99_s time_to_ready_mean_s time_to_ready_p50_s time_to_ready_p95_s \
    time_to_ready_p99_s time_to_ready_max_s turnaround_mean_s turnaround_p50_s turnaround_p95_s turnaround_p99_s \
    requeues_per_job false_requeues_per_job restarts_per_job preemptions_per_job pods_scheduled cpu_allocation \
    memory_allocation gpu_allocation gpu_goodput gpu_fragmentation useful_gpu_hours wasted_gpu_hours idle_gpu_hours \
    boost_cpu_hours boosts_cut_short_share cost nodes_mean backlog_mean time_queued_mean_s time_scheduling_mean_s \
    time_starting_mean_s time_running_mean_s time_recovering_mean_s time_requeued_mean_s active_container_boosts \
    total_container_boosts oversold_cpu_share oversold_memory_share oversold_peak_share failed_creates_share \
    attempts_per_create unmanaged_s failover_mean_s failovers false_failovers pods_unplaced free_nodes load_spread";
const CURVES: [&str; 5] = ["cpu_allocation", "memory_allocation", "gpu_allocation", "backlog", READY_CURVE];
const CURVE_POINTS: usize = 120;

/// The curve of a replication's own percentiles of time to ready, at each of [`READY_SHARES`].
pub const READY_CURVE: &str = "time_to_ready";
pub const READY_SHARES: [f64; 19] =
    [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.97, 0.98, 0.99, 0.995];

pub fn metrics() -> Vec<Metric> {
    NAMES.split(' ').map(|name| metric_named(name).expect("a released metric is never removed")).collect()
}

/// A record is little-endian: the variant, the replication and whether it was overloaded as u32; the `metrics` of the
/// cluster and of each workload as f64; and the curves, if it has any, as f32. None unless it fits the design.
pub fn decode(record: &[u8], metrics: &[Metric], design: &Design) -> Option<(Task, Replication)> {
    let (head, rest) = record.split_at_checked(12)?;
    let [variant, replication, overloaded] = [0, 1, 2].map(|n| u32::from_le_bytes(head.as_chunks().0[n]));
    let workloads = &design.variants.get(variant as usize)?.workloads;
    let (numbers, points) = rest.split_at_checked((workloads.len() + 1) * metrics.len() * 8)?;
    let mut scopes = numbers.as_chunks().0.chunks(metrics.len()).map(|numbers| {
        let mut values = Values::default();
        let numbers = metrics.iter().zip(numbers.iter().copied().map(f64::from_le_bytes));
        numbers.filter(|(_, number)| !number.is_nan()).for_each(|(&metric, number)| values[metric] = number);
        values
    });
    let curve = |(name, points): (&str, &[[u8; 4]])| Curve {
        name: name.into(),
        points: points.iter().copied().map(f32::from_le_bytes).collect(),
    };
    let run = Replication {
        cluster: scopes.next()?,
        scopes: workloads.iter().zip(scopes).map(|(name, values)| Scope::workload(name, values)).collect(),
        overloaded: overloaded > 0,
        curves: CURVES.into_iter().zip(points.as_chunks().0.chunks(CURVE_POINTS)).map(curve).collect(),
        ..Replication::default()
    };
    Some((Task { variant, replication }, run))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_released_metric_still_has_its_name() {
        assert_eq!(super::metrics().len(), 58);
    }
}
