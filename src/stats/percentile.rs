//! Percentiles over the jobs of all replications.
//!
//! Jobs of one replication are not independent, so the interval is Woodruff's: the share of jobs at or below the
//! percentile gets an interval from its spread between replications, and the ends of that are read back as durations.

use super::estimate::{Estimate, t975};
use super::histogram::Histogram;

/// The middles of eight equally likely slices of a normal distribution, stretched to a variance of 1.
const NORMAL_GRID: [f64; 8] = [-1.663, -0.962, -0.53, -0.171, 0.171, 0.53, 0.962, 1.663];
/// With a chance of 97.5%, the longest of a sample lies beyond the point that this many are expected to pass.
const EXPECTED_PAST_LONGEST: f64 = 3.69;
/// How many of the longest durations tell how fast the tail thins out beyond them.
const TAIL_JOBS: u64 = 10;

/// A tail that is worth fewer independent jobs than this is judged by one that holds this many times the jobs.
const FEW_JOBS: f64 = 16.0;
const WIDER_TAIL: f64 = 5.0;

/// The histograms of a sample's replications, taken together.
pub(super) struct PooledHistograms<'a> {
    histograms: Vec<&'a Histogram>,
    jobs: u64,
}

/// A percentile of a pool, with what a paired difference needs of it.
struct Point {
    estimate: Estimate,
    /// What each replication adds to the error in the share of jobs that lie below.
    residuals: Vec<f64>,
    /// The standard error of that share.
    share_error: f64,
}

impl<'a> PooledHistograms<'a> {
    pub fn new(histograms: Vec<&'a Histogram>) -> Self {
        Self { jobs: histograms.iter().map(|histogram| histogram.jobs()).sum(), histograms }
    }

    pub fn percentile(&self, share: f64) -> Estimate {
        self.point(share).estimate
    }

    /// This pool's percentile minus the other's. Their replications met the same jobs, in the same order.
    pub fn difference(&self, other: &Self, share: f64) -> Estimate {
        let [ours, theirs] = [self, other].map(|pool| pool.point(share));
        let mean = ours.estimate.mean - theirs.estimate.mean;
        let count = ours.estimate.count.min(theirs.estimate.count);
        let widths = [&ours, &theirs].map(|point| (point.estimate.below + point.estimate.above) / 2.0);
        if !widths.iter().all(|width| width.is_finite()) {
            let same = self.histograms == other.histograms && count > 1 && mean.is_finite();
            return Estimate::symmetric(mean, if same { 0.0 } else { f64::NAN }, count);
        }
        // Chance moves both percentiles along their distributions. As far as it moves them together, the difference
        // changes only as the gap between the distributions does; the rest adds up as for any two estimates.
        let gaps = NORMAL_GRID.map(|z| {
            f64::from(self.at(share + z * ours.share_error)) - f64::from(other.at(share + z * theirs.share_error))
        });
        let gap_variance = gaps.iter().map(|gap| (gap - mean) * (gap - mean)).sum::<f64>() / gaps.len() as f64;
        let t = t975(count - 1);
        let together = (t * t * gap_variance).max((widths[0] - widths[1]) * (widths[0] - widths[1]));
        let apart = 2.0 * (1.0 - correlation(&ours.residuals, &theirs.residuals)) * widths[0] * widths[1];
        Estimate::symmetric(mean, (together + apart).sqrt(), count)
    }

    fn point(&self, share: f64) -> Point {
        let count = self.histograms.iter().filter(|histogram| histogram.jobs() > 0).count();
        let value = self.at(share);
        let mean = f64::from(value);
        if count < 2 || !mean.is_finite() {
            return Point { estimate: Estimate::symmetric(mean, f64::NAN, count), residuals: vec![], share_error: 0.0 };
        }
        let residuals = self.residuals_at(value);
        let mut share_error = standard_error(&residuals, count);
        // A thin tail shows few clusters of slow jobs, and most often not the largest. A wider one shows more of them.
        let wider = 1.0 - WIDER_TAIL * (1.0 - share);
        if wider > 0.5 && independent_jobs(share, share_error) < FEW_JOBS {
            let scale = (share * (1.0 - share) / (wider * (1.0 - wider))).sqrt();
            share_error = share_error.max(scale * standard_error(&self.residuals_at(self.at(wider)), count));
        }
        let (low, high) = if share_error > 0.0 {
            let reach = t975(count - 1) * share_error + 0.5 / self.jobs as f64;
            let high =
                if share + reach < 1.0 { self.at(share + reach).into() } else { self.past_end(share, share_error) };
            (self.at(share - reach).into(), high)
        } else {
            (mean, mean)
        };
        Point { estimate: Estimate { mean, below: mean - low, above: high - mean, count }, residuals, share_error }
    }

    /// The upper end of an interval that reaches past the longest duration seen. The tail is taken to be exponential.
    fn past_end(&self, share: f64, share_error: f64) -> f64 {
        let longest = f64::from(self.at(1.0));
        if longest.is_infinite() {
            return longest;
        }
        let tail = TAIL_JOBS.min(self.jobs - 1);
        let harmonic: f64 = (1..=tail).map(|rank| 1.0 / rank as f64).sum();
        let scale = (longest - f64::from(self.ranked(self.jobs - tail))) / harmonic;
        longest + scale * libm::log(EXPECTED_PAST_LONGEST / independent_jobs(share, share_error)).max(0.0)
    }

    /// Where many jobs take exactly this long, the share may be steady on one side of them and not on the other.
    fn residuals_at(&self, seconds: f32) -> Vec<f64> {
        let [below, through] = [seconds.next_down(), seconds].map(|seconds| self.residuals(seconds));
        if dot(&below, &below) > dot(&through, &through) { below } else { through }
    }

    fn residuals(&self, seconds: f32) -> Vec<f64> {
        let within: Vec<u64> = self.histograms.iter().map(|histogram| histogram.cut(seconds).jobs).collect();
        let all_within = within.iter().sum::<u64>() as f64;
        let all = self.jobs as f64;
        let residual = |(own, histogram): (&u64, &&Histogram)| {
            (*own as f64 * all - all_within * histogram.jobs() as f64) / (all * all)
        };
        within.iter().zip(&self.histograms).map(residual).collect()
    }

    /// The shortest duration that at least this share of the jobs do not exceed. NaN if there is no job.
    fn at(&self, share: f64) -> f32 {
        self.ranked(((share * self.jobs as f64 - 1e-9).ceil() as u64).clamp(1, self.jobs.max(1)))
    }

    /// The duration of the job with this rank, from 1. It bisects, since merging the histograms would cost far more.
    fn ranked(&self, rank: u64) -> f32 {
        let ends = || self.histograms.iter().filter_map(|histogram| histogram.ends());
        let mut low = ends().map(|ends| ends[0]).fold(f32::NAN, f32::min);
        let mut high = ends().map(|ends| ends[1]).fold(f32::NAN, f32::max);
        while 0.0 <= low && low < high {
            // The bits of positive floats are in the order of their values.
            let middle = f32::from_bits(low.abs().to_bits().midpoint(high.to_bits()));
            let (mut jobs, mut before, mut after) = (0, low, high);
            for cut in self.histograms.iter().map(|histogram| histogram.cut(middle)) {
                jobs += cut.jobs;
                before = cut.before.map_or(before, |seconds| before.max(seconds));
                after = cut.after.map_or(after, |seconds| after.min(seconds));
            }
            if jobs >= rank { high = before.min(middle) } else { low = after.max(middle.next_up()) }
        }
        low
    }
}

/// Of a share, from the residuals of `count` replications that have jobs.
fn standard_error(residuals: &[f64], count: usize) -> f64 {
    (dot(residuals, residuals) * count as f64 / (count - 1) as f64).sqrt()
}

/// How many independent jobs the tail beyond a percentile is worth.
fn independent_jobs(share: f64, share_error: f64) -> f64 {
    ((1.0 - share) / share_error) * ((1.0 - share) / share_error)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Of two lists that each add up to zero. It is zero if either has no spread.
fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let correlation = dot(a, b) / (dot(a, a) * dot(b, b)).sqrt();
    if correlation.is_finite() { correlation.min(1.0) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn histogram(seconds: &[f64]) -> Histogram {
        let mut sorted = seconds.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        Histogram::new(sorted.into_iter().map(|seconds| (seconds, 1))).unwrap()
    }

    #[test]
    fn a_few_jobs_that_never_got_there_leave_the_percentile_finite_and_many_do_not() {
        let unlucky = histogram(&[1.0, f64::INFINITY]);
        let lucky = histogram(&[1.0; 98]);
        let pool = PooledHistograms::new(vec![&unlucky, &lucky]);
        assert_eq!([0.99, 0.995].map(|share| pool.percentile(share).mean), [1.0, f64::INFINITY]);
        assert_eq!(pool.percentile(0.99).high(), f64::INFINITY);
    }

    #[test]
    fn replications_that_are_all_alike_leave_no_doubt() {
        let same = histogram(&[1.0, 2.0, 3.0, 50.0]);
        let figure = PooledHistograms::new(vec![&same; 3]).percentile(0.95);
        assert_eq!([figure.low(), figure.mean, figure.high()], [50.0; 3]);
    }

    proptest! {
        #![proptest_config(crate::base::seeded(64))]

        #[test]
        fn a_pooled_percentile_is_that_of_all_the_jobs_sorted(
            runs in prop::collection::vec(prop::collection::vec(0..500u32, 1..40), 1..8),
            percent in 1..=100usize,
        ) {
            let runs: Vec<Vec<f64>> = runs.iter().map(|run| run.iter().map(|&n| n.into()).collect()).collect();
            let histograms: Vec<_> = runs.iter().map(|run| histogram(run)).collect();
            let mut all = runs.concat();
            all.sort_unstable_by(f64::total_cmp);
            let pooled = PooledHistograms::new(histograms.iter().collect()).percentile(percent as f64 / 100.0);
            prop_assert_eq!(pooled.mean, all[(all.len() * percent).div_ceil(100) - 1]);
        }
    }
}
