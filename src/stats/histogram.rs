//! The distribution of one replication's durations, in a form that can be pooled with others.

use serde::{Deserialize, Serialize};

/// The distinct durations in rising order, each with the number of jobs that took at most that long.
/// Jobs that never got there come last, as infinity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(Box<[Step]>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    seconds: f32,
    jobs_so_far: u32,
}

/// Where a duration falls in a histogram.
pub(super) struct Cut {
    /// The jobs that took at most that long.
    pub jobs: u64,
    /// The longest of those durations, and the shortest of the rest.
    pub before: Option<f32>,
    pub after: Option<f32>,
}

impl Histogram {
    /// From rising durations in seconds and their counts. None if they are more than 32 bits can count.
    pub(super) fn new(groups: impl IntoIterator<Item = (f64, u64)>) -> Option<Self> {
        let mut steps: Vec<Step> = Vec::new();
        let mut total = 0;
        for (seconds, count) in groups {
            total += count;
            steps.pop_if(|last| last.seconds >= seconds as f32);
            steps.push(Step { seconds: seconds as f32, jobs_so_far: total.try_into().ok()? });
        }
        Some(Self(steps.into()))
    }

    pub(super) fn jobs(&self) -> u64 {
        self.0.last().map_or(0, |step| step.jobs_so_far.into())
    }

    /// The shortest and the longest duration.
    pub(super) fn ends(&self) -> Option<[f32; 2]> {
        Some([self.0.first()?.seconds, self.0.last()?.seconds])
    }

    pub(super) fn cut(&self, seconds: f32) -> Cut {
        let (before, after) = self.0.split_at(self.0.partition_point(|step| step.seconds <= seconds));
        Cut {
            jobs: before.last().map_or(0, |step| step.jobs_so_far.into()),
            before: before.last().map(|step| step.seconds),
            after: after.first().map(|step| step.seconds),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.0[..])
    }
}
