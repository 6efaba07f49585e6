//! The jobs that are still to come. Each is like one of the recent jobs of the dump, and they come at those jobs' rate.

use crate::api::{SavedJob, SavedState};
use std::collections::BTreeMap;

/// Older jobs say nothing about the rate. In seconds.
const MEMORY: i64 = 7 * 86_400;
/// From one day to the next, the logarithm of a rate is taken to vary by this much.
const DRIFT: f64 = 0.3;

/// The jobs of one queue and priority.
pub struct JobStream {
    pub per_second: f64,
    /// The standard deviation of the logarithm of that rate.
    pub doubt: f64,
    /// The jobs that newcomers take after.
    pub models: Vec<usize>,
}

/// Each rate is multiplied by `scale`.
pub fn sources(jobs: &[SavedJob], now: i64, scale: f64) -> Vec<JobStream> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, job) in jobs.iter().enumerate().filter(|_| scale > 0.0) {
        let has_pods = !job.counts.is_empty();
        if now - job.created < MEMORY && has_pods && !job.is_service && job.state != SavedState::Deactivated {
            groups.entry((&job.namespace, &job.queue, job.priority)).or_default().push(index);
        }
    }
    let all: Vec<usize> = (0..jobs.len()).filter(|&job| now - jobs[job].created < MEMORY).collect();
    // Ended jobs may have been deleted, so the oldest job says less about the period than the middle one.
    let period = |own: &[usize]| own.get(own.len() / 2).map_or(0, |&middle| 2 * (now - jobs[middle].created));
    let mut held: Vec<i64> = jobs.iter().filter_map(|job| Some(held_until(job, now) - job.start()?.0)).collect();
    held.sort_unstable();
    // A burst that has just come is no rate, so no period is shorter than the cluster's, or than its jobs.
    let least = period(&all).max(held.get(held.len() / 2).map_or(0, |middle| 2 * middle)).max(60);
    let source = |models: Vec<usize>| JobStream {
        per_second: scale * models.len() as f64 / period(&models).max(least).min(MEMORY) as f64,
        doubt: (1.0 / models.len() as f64 + DRIFT * DRIFT).sqrt(),
        models,
    };
    groups.into_values().map(source).collect()
}

fn held_until(job: &SavedJob, now: i64) -> i64 {
    if let SavedState::Ended { at, .. } = job.state { at } else { now }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_stream_gives_its_rate_and_a_fresh_burst_does_not() {
        let job = |queue: &str, created| {
            let state = SavedState::Waiting { back_at: None };
            SavedJob { queue: queue.into(), created, state, counts: vec![1], ..SavedJob::default() }
        };
        let steady = (0..1000).map(|number| job("a", 100 * number));
        let jobs: Vec<SavedJob> = steady.chain((0..100).map(|_| job("b", 99_990))).collect();
        let rates: Vec<f64> = sources(&jobs, 100_000, 2.0).iter().map(|source| source.per_second).collect();
        assert!(rates[0] == 0.02 && rates[1] < 0.003, "{rates:?}");
    }
}
