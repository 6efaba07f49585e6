//! For tests: subjects whose truth is known, with noise like a simulation's.

use super::axis::Axis;
use super::ladder::{Grains, Ladder};
use super::limit::Limit;
use super::trials::{Fault, Replicator, Subject};
use crate::base::dist::normal_quantile;
use crate::base::random::Key;
use crate::doc::Error;
use crate::sim::Stop;
use crate::stats::{Measure, Metric, Replication};
use crate::study::requirement::Requirement;
use crate::study::runner::Caps;
use crate::study::verdict::Goal;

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
    fn prepare(&self, point: &[usize]) -> Result<Replicator<'_>, Fault> {
        let (truth, own) = ((self.truth)(point), point.iter().fold(0, |digest, &value| digest * 4099 + value as u64));
        if truth[0].is_nan() {
            return Err(Fault::Invalid(Error::new("invalid together")));
        }
        let run = move |replication: u64, caps: Caps| {
            if truth[0].is_infinite() {
                assert!(caps.events.is_some(), "this would run for ever");
                return Err(Stop::Abandoned);
            }
            let mut run = Replication::default();
            run.cluster[Metric::JobsSubmitted] = 1e6;
            for (metric, truth) in METRICS.into_iter().zip(truth) {
                let key = Key::of_replication(self.seed, replication).named(metric.name());
                let draw = normal_quantile(key.unit()) + normal_quantile(key.with(own).unit()) / 2.0;
                run.cluster[metric] = truth * (1.0 + self.noise * draw);
            }
            Ok(run)
        };
        Ok(Box::new(move |runner, numbers, caps| runner.replicate("", numbers, |number| run(number, caps))))
    }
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
    Limit::new(Requirement::at_most(Measure::of_cluster(METRICS[figure]), bound))
}
