//! How long jobs take from their nodes to being ready, as far as a dump shows it.

use super::between;
use crate::api::SavedJob;
use crate::base::dist::Dist;
use crate::base::time::{self, NEVER, SECOND, Time};
use crate::model::{Per, Stage};

/// The most start-up times that are drawn from.
const MOST_SAMPLES: usize = 100;

/// What is known of one job's next start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Start {
    /// [`NEVER`] if it hangs.
    Known(Time),
    First,
    /// An earlier one timed out.
    Retry,
    /// It began this long ago.
    UnderWay(Time),
}

pub struct AdmissionTimes {
    /// Of the starts that succeeded, in order.
    times: Vec<Time>,
    /// How many jobs timed out at their first start, and the chance that a further start does.
    stuck: f64,
    stuck_again: f64,
}

impl AdmissionTimes {
    pub fn of(jobs: &[SavedJob]) -> Self {
        let time = |job: &SavedJob| job.start().and_then(|(admitted, ready)| Some(between(admitted, ready?)));
        let mut times: Vec<Time> = jobs.iter().filter_map(time).collect();
        times.sort_unstable();
        let stuck = || jobs.iter().filter(|job| job.all_timeouts > 0);
        let repeats: f64 = stuck().map(|job| f64::from(job.all_timeouts - 1)).sum();
        let cured = stuck().filter_map(time).count() as f64;
        Self { times, stuck: stuck().count() as f64, stuck_again: (repeats + 1.0) / (repeats + cured + 2.0) }
    }

    /// What is left of the starts that took longer than this, and the chance of hanging instead.
    fn beyond(&self, spent: Time) -> (Dist, f64) {
        let longer = &self.times[self.times.partition_point(|&time| time < spent)..];
        let kept = longer.len().min(MOST_SAMPLES);
        let time = match kept {
            0 if spent == 0 => Dist::Fixed(0),
            0 => Dist::log_normal(time::seconds(spent.max(SECOND)), 10.0 * time::seconds(spent.max(SECOND))),
            _ => Dist::Samples(
                (0..kept).map(|index| longer[(2 * index + 1) * longer.len() / (2 * kept)] - spent).collect(),
            ),
        };
        (time, self.stuck / (self.stuck + longer.len() as f64 + 1.0))
    }

    /// None if it takes no time.
    pub fn stage(&self, start: Start) -> Option<Stage> {
        let (time, hang) = match start {
            Start::Known(NEVER) => (Dist::Fixed(0), 1.0),
            Start::Known(time) => (Dist::Fixed(time), 0.0),
            Start::First => self.beyond(0),
            Start::Retry => (self.beyond(0).0, self.stuck_again),
            Start::UnderWay(spent) => self.beyond(spent),
        };
        let is_needed = time != Dist::Fixed(0) || hang > 0.0;
        is_needed.then_some(Stage {
            time,
            cpu_time: None,
            parallelism: 1.0,
            hang,
            fail: 0.0,
            per: Per::Attempt,
            uses: None,
        })
    }
}
