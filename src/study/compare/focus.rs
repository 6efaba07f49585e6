//! Which metrics matter for a scenario.

use crate::base::order::Arrange;
use crate::input::metrics;
use crate::report::Measured;
use crate::stats::{Metric, Prominence};

/// The common metrics that a table may show after the goal and the lost jobs, in order of interest.
const COLUMNS: &[Metric] = &[
    Metric::RequeuesPerJob,
    Metric::OomKillsPerJob,
    Metric::BoostCpuHours,
    Metric::BoostsCutShortShare,
    Metric::WastedGpuHours,
    Metric::GpuFragmentation,
    Metric::WaitMean,
    Metric::Cost,
    Metric::GpuGoodput,
    Metric::FalseRequeuesPerJob,
    Metric::PreemptionsPerJob,
    Metric::RestartsPerJob,
    Metric::TurnaroundMean,
    Metric::TimeToReadyMean,
    Metric::GpuAllocation,
    Metric::CpuAllocation,
    Metric::MemoryAllocation,
];
/// The common metrics that variants may be ranked by where their times do not differ.
const GOALS: [Metric; 3] = [Metric::WastedGpuHours, Metric::Cost, Metric::GpuFragmentation];
const MOST_SHOWN: usize = 9;

/// How far apart the variants' means lie; zero if none is defined.
fn spread(variants: &[Measured], metric: Metric) -> f64 {
    let means = || variants.iter().map(|variant| variant.estimate(metric).mean).filter(|mean| !mean.is_nan());
    match (means().reduce(f64::min), means().reduce(f64::max)) {
        (Some(low), Some(high)) if high > low => high - low,
        _ => 0.0,
    }
}

/// Unserved demand where there is traffic. Otherwise the mean time to ready, unless most of what the variants change comes after it or is no time at all.
pub fn goal(variants: &[Measured]) -> Metric {
    if variants.iter().any(|variant| variant.estimate(Metric::UnservedShare).mean.is_finite()) {
        return Metric::UnservedShare;
    }
    let start = spread(variants, Metric::TimeToReadyMean);
    if spread(variants, Metric::TurnaroundMean) > 2.0 * start.max(1e-6) {
        return Metric::TurnaroundMean;
    }
    let has_time = |variant: &Measured| variant.estimate(Metric::TimeToReadyMean).mean.is_finite();
    let same_times = start == 0.0 && variants.iter().all(has_time);
    let mut others = metrics().filter(|metric| metric.prominence() == Prominence::Goal).chain(GOALS);
    others.find(|&metric| same_times && spread(variants, metric) > 0.0).unwrap_or(Metric::TimeToReadyMean)
}

/// The goal's tail, lost jobs if there are any, and then what differs between the variants before what does not.
pub fn shown(variants: &[Measured], goal: Metric) -> Vec<Metric> {
    let happens = |metric: &Metric| variants.iter().any(|variant| variant.estimate(*metric).mean > 0.0);
    let strands_services = |variant: &Measured| {
        let [never, failed, unfinished] = [Metric::NeverReadyShare, Metric::FailedShare, Metric::UnfinishedShare]
            .map(|metric| variant.estimate(metric).mean);
        never > failed + unfinished + 1e-9
    };
    let adds_to_goal = |&metric: &Metric| {
        metric != goal && variants.iter().any(|variant| variant.estimate(metric).mean != variant.estimate(goal).mean)
    };
    let tails: &[Metric] = match goal {
        Metric::TurnaroundMean => &[Metric::TurnaroundP95, Metric::TurnaroundP99],
        Metric::TimeToReadyMean | Metric::WaitMean => &[Metric::TimeToReadyP95, Metric::TimeToReadyP99],
        _ => &[],
    };
    let mut shown = Vec::from_iter(tails.iter().copied().find(happens));
    shown.extend([Metric::FailedShare, Metric::UnfinishedShare].into_iter().filter(happens));
    shown.extend(variants.iter().any(strands_services).then_some(Metric::NeverReadyShare));
    // A system's own metrics are defined only where they are the point, so they come first.
    let own = metrics().filter(|metric| metric.prominence() != Prominence::Detail);
    let mut rest: Vec<Metric> = own.chain(COLUMNS.iter().copied()).filter(happens).filter(adds_to_goal).collect();
    rest.arrange_by_key(|&metric| spread(variants, metric) == 0.0);
    shown.extend(rest);
    shown.truncate(MOST_SHOWN);
    shown
}
