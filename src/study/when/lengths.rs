//! How long jobs run, as far as a dump shows it.
//!
//! Run times are taken to be log-normal for each kind of job. The dump leaves the median and the spread uncertain, so
//! each replication gets its own pair, drawn from what is plausible given the evidence. A kind with little evidence
//! leans on the whole cluster's.

use crate::api::{SavedJob, SavedState};
use crate::base::dist::{normal_cdf, normal_quantile};
use crate::base::random::{Key, Stream};
use crate::base::time::{self, LONGEST, Time};
use std::f64::consts::FRAC_1_SQRT_2;

/// How many plausible pairs are kept for each kind.
pub const DRAWS: usize = 64;
/// The steps of Metropolis' method from one pair to the next, and those before the first.
const STEPS: usize = 40;
const FIRST_STEPS: usize = 400;
/// Jobs are neither independent nor like those of the past, so no number of them counts for more than this many.
const MOST_EVIDENCE: f64 = 60.0;
/// The ages of running jobs say little by themselves, since many start together. They count for this many jobs, and
/// for as many more with each job that has ended.
const EVIDENCE_OF_AGES: f64 = 3.0;
const MOST_OBSERVATIONS: usize = 120;
/// Before any evidence: a median of an hour, give or take a factor of twelve, and a p95 of five times the median.
const USUAL: Belief = Belief { centre: Law { mu: 8.2, sigma: 1.0 }, mu_doubt: 2.5, sigma_doubt: 0.5 };
const LEAST_SIGMA: f64 = 0.02;

/// The mean and the standard deviation of the logarithm of a run time in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Law {
    mu: f64,
    sigma: f64,
}

impl Law {
    fn survival(self, log_seconds: f64) -> f64 {
        normal_cdf((self.mu - log_seconds) / self.sigma).max(1e-200)
    }

    /// The whole run time of a job that has `run` for this long already.
    pub fn draw(self, run: Time, key: Key) -> Time {
        let longer = if run == 0 { 1.0 } else { self.survival(libm::log(time::seconds(run))) };
        time::from_seconds(libm::exp(self.mu - self.sigma * normal_quantile(key.unit() * longer))).clamp(run, LONGEST)
    }
}

/// A normal belief in `mu`, and one in the logarithm of `sigma`.
struct Belief {
    centre: Law,
    mu_doubt: f64,
    sigma_doubt: f64,
}

#[derive(Clone, Copy)]
pub struct Observation {
    log_seconds: f64,
    has_ended: bool,
    /// It was under way when the dump's memory begins, which a long job is more likely to be.
    is_favoured: bool,
}

impl Observation {
    /// By job. Ended jobs may be deleted after a while, so the dump's memory begins with the earliest end in it.
    pub fn of_each(jobs: &[SavedJob], now: i64) -> Vec<Option<Self>> {
        let end = |job: &SavedJob| if let SavedState::Ended { at, .. } = job.state { Some(at) } else { None };
        let memory = jobs.iter().filter_map(end).min().unwrap_or(now);
        let observe = |job: &SavedJob| {
            let (admitted, ready) = job.start().filter(|_| !job.is_service)?;
            let start = ready.or(end(job).and(Some(admitted)))?;
            let log_seconds = libm::log((end(job).unwrap_or(now) - start).max(1) as f64);
            Some(Self { log_seconds, has_ended: end(job).is_some(), is_favoured: start < memory })
        };
        jobs.iter().map(observe).collect()
    }

    fn log_likelihood(self, law: Law) -> f64 {
        let z = (self.log_seconds - law.mu) / law.sigma;
        let own = if self.has_ended {
            -z * z / 2.0 - libm::log(law.sigma)
        } else {
            libm::log(law.survival(self.log_seconds))
        };
        own - if self.is_favoured { law.mu + law.sigma * law.sigma / 2.0 } else { 0.0 }
    }
}

/// A walk among the laws that visits each as often as the evidence and a belief make it plausible.
struct Walk {
    evidence: Vec<Observation>,
    weight: f64,
    law: Law,
    stream: Stream,
}

impl Walk {
    fn new(mut seen: Vec<Observation>, start: Law, key: Key) -> Self {
        let ended = seen.iter().filter(|own| own.has_ended).count() as f64;
        let worth = (seen.len() as f64).min(EVIDENCE_OF_AGES * (1.0 + ended)).min(MOST_EVIDENCE);
        let order = |own: &Observation| (own.has_ended, own.is_favoured);
        seen.sort_by(|a, b| order(a).cmp(&order(b)).then(a.log_seconds.total_cmp(&b.log_seconds)));
        let kept = seen.len().min(MOST_OBSERVATIONS);
        let evidence = (0..kept).map(|index| seen[(2 * index + 1) * seen.len() / (2 * kept)]).collect();
        Self { evidence, weight: worth / kept.max(1) as f64, law: start, stream: key.stream() }
    }

    fn plausibility(&self, law: Law, belief: &Belief) -> f64 {
        let of_mu = (law.mu - belief.centre.mu) / belief.mu_doubt;
        let of_sigma = libm::log(law.sigma / belief.centre.sigma) / belief.sigma_doubt;
        self.weight * self.evidence.iter().map(|own| own.log_likelihood(law)).sum::<f64>()
            - (of_mu * of_mu + of_sigma * of_sigma) / 2.0
    }

    fn advance(&mut self, steps: usize, belief: &Belief) -> Law {
        let mut here = self.plausibility(self.law, belief);
        for _ in 0..steps {
            // Steps of every size are tried, as the evidence may be sharp or vague.
            let stride = 6.0 * libm::exp(-5.5 * self.stream.unit());
            let [across, up] = [(); 2].map(|()| stride * (self.stream.unit() - 0.5));
            let next = Law { mu: self.law.mu + across, sigma: self.law.sigma * libm::exp(up / 2.0) };
            let there = self.plausibility(next, belief);
            if next.sigma >= LEAST_SIGMA && libm::log(self.stream.unit()) < there - here {
                (self.law, here) = (next, there);
            }
        }
        self.law
    }

    fn laws(mut self, belief: impl Fn(usize) -> Belief) -> Vec<Law> {
        self.advance(FIRST_STEPS, &belief(0));
        (0..DRAWS).map(|draw| self.advance(STEPS, &belief(draw))).collect()
    }
}

/// For each kind of job, [`DRAWS`] plausible laws.
pub fn plausible_laws(kinds: Vec<Vec<Observation>>, key: Key) -> Vec<Vec<Law>> {
    let overall = Walk::new(kinds.concat(), USUAL.centre, key).laws(|_| USUAL);
    // Half of the cluster's variance is taken to lie between the kinds, and half within them.
    let belief = |draw: usize| {
        let sigma = (overall[draw].sigma * FRAC_1_SQRT_2).max(LEAST_SIGMA);
        Belief { centre: Law { sigma, ..overall[draw] }, mu_doubt: sigma.max(0.5), sigma_doubt: 0.6 }
    };
    (0..).zip(kinds).map(|(kind, seen)| Walk::new(seen, overall[0], key.with(kind)).laws(belief)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRUTH: Law = Law { mu: 7.0, sigma: 0.8 };

    /// Jobs start every 10 s, and a dump keeps those that ended within the last `memory` seconds.
    fn fitted(memory: i64) -> Vec<Law> {
        let now = 60_000;
        let job = |number: i64| {
            let since = 10 * number;
            let at = since + time::seconds(TRUTH.draw(0, Key::default().with(number as u64))) as i64;
            let state = match at < now {
                true => SavedState::Ended { admitted: Some(since), ready: Some(since), at },
                false => SavedState::Admitted { since, ready: Some(since) },
            };
            (at >= now - memory).then(|| SavedJob { state, ..SavedJob::default() })
        };
        let jobs: Vec<SavedJob> = (0..now / 10).filter_map(job).collect();
        plausible_laws(vec![Observation::of_each(&jobs, now).into_iter().flatten().collect()], Key::default()).remove(0)
    }

    #[test]
    fn the_truth_is_plausible_however_soon_ended_jobs_are_deleted() {
        for (memory, most_doubt) in [(60_000, 0.2), (300, 0.3), (0, 1.5)] {
            let mus: Vec<f64> = fitted(memory).iter().map(|law| law.mu).collect();
            let mean = mus.iter().sum::<f64>() / DRAWS as f64;
            let doubt = (mus.iter().map(|mu| (mu - mean) * (mu - mean)).sum::<f64>() / DRAWS as f64).sqrt();
            assert!((mean - TRUTH.mu).abs() < 2.0 * doubt && doubt < most_doubt, "{memory}: {mean} ± {doubt}");
        }
    }

    /// Half of the jobs that outlast the median also outlast the upper quartile.
    #[test]
    fn a_job_that_has_run_is_drawn_from_those_that_last_as_long() {
        let [median, quartile] = [0.0, 0.6745].map(|z| time::from_seconds(libm::exp(TRUTH.mu + TRUTH.sigma * z)));
        let drawn: Vec<Time> = (0..4000).map(|number| TRUTH.draw(median, Key::default().with(number))).collect();
        assert!(drawn.iter().all(|&whole| whole >= median));
        assert!((1900..2100).contains(&drawn.iter().filter(|&&whole| whole > quartile).count()));
    }
}
