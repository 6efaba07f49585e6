//! For tests: subjects whose truth is known, with noise like a simulation's.

use super::axis::Axis;
use super::lab::{Caps, Meter, Run, Runner, Subject};
use super::ladder::{Grains, Ladder};
use super::objective::{Goal, Limit, Measure};
use crate::base::dist::normal_quantile;
use crate::base::random::Key;
use crate::doc::Error;
use crate::sim::Stop;
use crate::stats::Metric;
use std::sync::atomic::AtomicBool;

/// What the three figures of a formula are reported as.
pub const METRICS: [Metric; 3] = [Metric::WaitMean, Metric::RequeuesPerJob, Metric::FailedShare];

pub struct Formula<F> {
    /// The true figures. A NaN first makes the point invalid, and an infinite one makes it endless.
    pub truth: F,
    /// The standard deviation of a replication, as a share, that all points have in common. Each also has
    /// half as much of its own.
    pub noise: f64,
    pub seed: u64,
}

impl<F: Fn(&[usize]) -> [f64; 3] + Sync> Subject for Formula<F> {
    fn prepare(&self, point: &[usize]) -> Result<Runner<'_>, Error> {
        let (truth, own) = ((self.truth)(point), point.iter().fold(0, |digest, &value| digest * 4099 + value as u64));
        if truth[0].is_nan() {
            return Err(Error::new("invalid together"));
        }
        Ok(Box::new(move |replication, caps: Caps, _| {
            if truth[0].is_infinite() {
                assert!(caps.events.is_some(), "this would run for ever");
                return Err(Stop::Abandoned);
            }
            let mut run = Run::default();
            for (metric, truth) in METRICS.into_iter().zip(truth) {
                let key = Key::of_replication(self.seed, replication).named(metric.name());
                let draw = normal_quantile(key.unit()) + normal_quantile(key.with(own).unit()) / 2.0;
                run.cluster[metric] = truth * (1.0 + self.noise * draw);
            }
            Ok(run)
        }))
    }
}

pub fn meter() -> Meter<'static> {
    static NEVER: AtomicBool = AtomicBool::new(false);
    Meter::new(&NEVER, &|| ())
}

/// From 30 to 3,600, now at `current`.
pub fn ladder(current: i128) -> (Vec<f64>, Axis) {
    let Ladder { values, axis, .. } = Ladder::new(30, 3600, Some(current), &Grains::decimal(1));
    (values.into_iter().map(|value| value as f64).collect(), axis)
}

pub fn minimize(figure: usize) -> Goal {
    Goal { measure: Measure::of_cluster(METRICS[figure]), maximize: false }
}

pub fn at_most(figure: usize, bound: f64) -> Limit {
    let measure = Measure::of_cluster(METRICS[figure]);
    Limit { text: String::new(), measure, at_least: false, strict: false, bound: Some(bound) }
}
