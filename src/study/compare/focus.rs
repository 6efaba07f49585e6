//! Which metrics matter for a scenario.

use crate::report::Measured;
use crate::stats::Metric::{self, *};

/// After the goal and the lost jobs, in order of interest. The first few are defined only where they are the point.
const CANDIDATES: &[Metric] = &[
    FailedCreatesShare,
    OversoldCpuShare,
    OversoldPeakShare,
    OversoldMemoryShare,
    UnmanagedTime,
    FailoverMean,
    FalseFailovers,
    RequeuesPerJob,
    BoostCpuHours,
    BoostsCutShortShare,
    WastedGpuHours,
    GpuFragmentation,
    WaitMean,
    Cost,
    GpuGoodput,
    FalseRequeuesPerJob,
    PreemptionsPerJob,
    RestartsPerJob,
    TurnaroundMean,
    TimeToReadyMean,
    GpuAllocation,
    CpuAllocation,
    MemoryAllocation,
];
const MOST_SHOWN: usize = 9;

/// How far apart the variants' means lie; zero if none is defined.
fn spread(variants: &[Measured], metric: Metric) -> f64 {
    let means = || variants.iter().map(|variant| variant.estimate(metric).mean).filter(|mean| !mean.is_nan());
    match (means().reduce(f64::min), means().reduce(f64::max)) {
        (Some(low), Some(high)) if high > low => high - low,
        _ => 0.0,
    }
}

/// The mean time to ready, unless most of what the variants change comes after it or is no time at all.
pub fn goal(variants: &[Measured]) -> Metric {
    let start = spread(variants, TimeToReadyMean);
    if spread(variants, TurnaroundMean) > 2.0 * start.max(1e-6) {
        return TurnaroundMean;
    }
    let others = [FailedCreatesShare, OversoldCpuShare, UnmanagedTime, WastedGpuHours, Cost, GpuFragmentation];
    others.into_iter().find(|&metric| start == 0.0 && spread(variants, metric) > 0.0).unwrap_or(TimeToReadyMean)
}

/// The goal's tail, lost jobs if there are any, and then what differs between the variants before what does not.
pub fn shown(variants: &[Measured], goal: Metric) -> Vec<Metric> {
    let happens = |metric: &Metric| variants.iter().any(|variant| variant.estimate(*metric).mean > 0.0);
    let unexplained = |variant: &Measured| {
        let [never, failed, unfinished] =
            [NeverReadyShare, FailedShare, UnfinishedShare].map(|m| variant.estimate(m).mean);
        never > failed + unfinished + 1e-9
    };
    let adds_to_goal = |&metric: &Metric| {
        metric != goal && variants.iter().any(|variant| variant.estimate(metric).mean != variant.estimate(goal).mean)
    };
    let tails = if goal == TurnaroundMean { [TurnaroundP95, TurnaroundP99] } else { [TimeToReadyP95, TimeToReadyP99] };
    let is_time = [TimeToReadyMean, WaitMean, TurnaroundMean].contains(&goal);
    let mut shown = Vec::from_iter(tails.into_iter().find(happens).filter(|_| is_time));
    shown.extend([FailedShare, UnfinishedShare].into_iter().filter(happens));
    shown.extend(variants.iter().any(unexplained).then_some(NeverReadyShare));
    let mut rest: Vec<Metric> = CANDIDATES.iter().copied().filter(happens).filter(adds_to_goal).collect();
    rest.sort_by_cached_key(|&metric| spread(variants, metric) == 0.0);
    shown.extend(rest);
    shown.truncate(MOST_SHOWN);
    shown
}
