//! The distribution of a duration from a sample in which some had not ended: Kaplan and Meier's estimate as far as
//! the sample reaches, and a fitted [`Tail`] beyond.

use super::tail::{CensoredBin, Tail};
use crate::base::dist::Dist;
use crate::base::time;

/// The tail's fit knows of this share of the shortest durations only that they are short, so that their shape,
/// such as that of cached starts, does not bend it.
const SHORT: f64 = 0.3;
/// The tail stops at this many times the longest that anything was watched.
const FARTHEST: f64 = 10.0;
/// Durations are grouped in cells of this width, in logarithms.
const CELL: f64 = 0.02;
const SHORTEST: f64 = 0.001;

/// In seconds.
#[derive(Clone, Default)]
pub struct ObservedTimes {
    pub ended: Vec<f64>,
    /// How long each had lasted when it was cut off, or when the history was written.
    pub censored: Vec<f64>,
}

impl ObservedTimes {
    pub fn add(&mut self, seconds: f64, has_ended: bool) {
        if !seconds.is_nan() {
            if has_ended { &mut self.ended } else { &mut self.censored }.push(seconds.max(0.0));
        }
    }

    pub fn len(&self) -> usize {
        self.ended.len() + self.censored.len()
    }

    /// The sorted sample in narrow cells. One bound is the longest censored value, which is where a timeout acts.
    fn cells(&self) -> Vec<CensoredBin> {
        let anchor = self.censored.last().map_or(1.0, |longest| longest.max(SHORTEST));
        let place = |seconds: f64| libm::log(seconds.max(SHORTEST) / anchor) / CELL;
        let bound = |place: f64| anchor * libm::exp(place * CELL);
        let ended = self.ended.chunk_by(|a, b| place(*a).ceil() == place(*b).ceil()).map(|near| {
            let upper = place(near[0]).ceil();
            CensoredBin { low: bound(upper - 1.0), high: bound(upper), count: near.len() as f64 }
        });
        let censored = self.censored.chunk_by(|a, b| place(*a).round() == place(*b).round()).map(|near| CensoredBin {
            low: bound(place(near[0]).round()),
            high: f64::INFINITY,
            count: near.len() as f64,
        });
        ended.chain(censored).collect()
    }
}

#[derive(Clone)]
pub struct FittedCurve {
    /// Rising pairs of a share and the duration within which that share ends.
    steps: Vec<(f64, f64)>,
    /// Whether the durations between the steps occur too, as between the bounds of a histogram.
    joined: Option<Dist>,
    /// With the duration that it starts at: the longest that anything was watched.
    tail: Option<(Tail, f64)>,
    /// The share that never ends.
    pub stuck: f64,
    /// The seconds that are taken off every duration.
    less: f64,
}

impl FittedCurve {
    /// `None` if nothing was seen to end.
    pub fn of(mut sample: ObservedTimes, may_stick: bool) -> Option<Self> {
        sample.ended.sort_unstable_by(f64::total_cmp);
        sample.censored.sort_unstable_by(f64::total_cmp);
        let (mut steps, mut left, mut passed) = (Vec::new(), 1.0, 0);
        for same in sample.ended.chunk_by(|a, b| a == b) {
            let at_risk = sample.len() - passed - sample.censored.partition_point(|&seconds| seconds < same[0]);
            (left, passed) = (left * (1.0 - same.len() as f64 / at_risk as f64), passed + same.len());
            steps.push((1.0 - left, same[0]));
        }
        Self::new(steps, None, || sample.cells(), may_stick)
    }

    /// From a histogram's buckets, the count of those that a timeout kept out of it, and that timeout if it is known.
    pub fn of_buckets(buckets: &[(f64, f64)], timed_out: f64, timeout: Option<f64>) -> Option<Self> {
        let lows = std::iter::once(0.0).chain(buckets.iter().map(|bucket| bucket.0));
        let cells = lows.zip(buckets).map(|(low, &(high, count))| CensoredBin { low, high, count });
        let mut cells: Vec<CensoredBin> = cells.filter(|cell| cell.count > 0.0).collect();
        let all: f64 = cells.iter().map(|cell| cell.count).sum();
        let last = cells.last_mut()?;
        if timed_out > 0.0 {
            let cut_at = match timeout.filter(|&timeout| timeout > last.low) {
                Some(timeout) => {
                    last.high = last.high.min(timeout);
                    timeout
                }
                // The timeout may lie in a thin last bucket, so all that is known of both is that they passed its
                // start.
                None if last.high.is_infinite() || (last.count < all && last.count <= timed_out.max(0.1 * all)) => {
                    last.high = f64::INFINITY;
                    last.low
                }
                None => last.high,
            };
            cells.push(CensoredBin { low: cut_at, high: f64::INFINITY, count: timed_out });
        }
        let (total, mut passed) = (cells.iter().map(|cell| cell.count).sum::<f64>(), 0.0);
        let mut steps = Vec::new();
        for cell in cells.iter().filter(|cell| cell.high.is_finite()) {
            if steps.last().is_none_or(|&(_, high)| high < cell.low) {
                steps.push((if passed > 0.0 { passed / total + 1e-9 } else { 0.0 }, cell.low));
            }
            passed += cell.count;
            steps.push((passed / total, cell.high));
        }
        Self::new(steps.clone(), Some(Dist::Quantiles(steps)), || cells, true)
    }

    fn new(
        steps: Vec<(f64, f64)>,
        joined: Option<Dist>,
        cells: impl FnOnce() -> Vec<CensoredBin>,
        may_stick: bool,
    ) -> Option<Self> {
        let (reach, edge) = *steps.last()?;
        let mut curve = Self { steps, joined, tail: None, stuck: 0.0, less: 0.0 };
        if reach < 1.0 - 1e-12 {
            let mut cells = cells();
            let short = curve.seen(SHORT * reach);
            let floor = cells.iter().map(|cell| cell.high).filter(|&high| high <= short).fold(0.0, f64::max);
            for cell in cells.iter_mut().filter(|cell| cell.high <= floor) {
                (cell.low, cell.high) = (0.0, floor);
            }
            let tail = Tail::fit(&cells, curve.seen(0.6 * reach).max(SHORTEST), may_stick);
            let watched = cells.iter().map(|cell| cell.low).fold(edge.max(SHORTEST), f64::max);
            (curve.tail, curve.stuck) = (Some((tail, watched)), (1.0 - reach) * tail.stuck_beyond(watched));
        }
        Some(curve)
    }

    /// The duration within which `share` of all end, up to the share that was seen to.
    fn seen(&self, share: f64) -> f64 {
        match &self.joined {
            Some(dist) => time::seconds(dist.at(share)),
            None => self.steps[self.steps.partition_point(|step| step.0 < share - 1e-12).min(self.steps.len() - 1)].1,
        }
    }

    /// The longest duration that was seen to end, and the share of all that are longer.
    pub fn edge(&self) -> (f64, f64) {
        let (reach, edge) = self.steps[self.steps.len() - 1];
        (edge, 1.0 - reach)
    }

    /// Among the durations that end.
    pub fn quantile(&self, share: f64) -> f64 {
        let unseen = self.edge().1;
        let beyond = (1.0 - share) * (1.0 - self.stuck);
        let seconds = match self.tail {
            Some((tail, from)) if beyond < unseen - self.stuck => {
                tail.exceeded_by(beyond / (unseen - self.stuck), from, FARTHEST * from)
            }
            _ => self.seen(share * (1.0 - self.stuck)),
        };
        (seconds - self.less).max(0.0)
    }

    pub fn shortened(&self, seconds: f64) -> Self {
        Self { less: seconds, ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Key;

    #[test]
    fn the_steps_are_those_of_the_textbook() {
        // The 6-MP arm of Freireich's leukaemia trial, in weeks, as every text on survival analysis works it.
        let ended = vec![6.0, 6.0, 6.0, 7.0, 10.0, 13.0, 16.0, 22.0, 23.0];
        let censored = vec![6.0, 9.0, 10.0, 11.0, 17.0, 19.0, 20.0, 25.0, 32.0, 32.0, 34.0, 35.0];
        let steps = FittedCurve::of(ObservedTimes { ended, censored }, false).unwrap().steps;
        let surviving: Vec<f64> = steps.iter().map(|step| ((1.0 - step.0) * 1000.0).round()).collect();
        assert_eq!(surviving, [857.0, 807.0, 753.0, 690.0, 627.0, 538.0, 448.0]);
    }

    fn true_quantile(dist: &Dist, share: f64) -> f64 {
        let mut grid: Vec<_> = (0..2000).map(|step| dist.at((f64::from(step) + 0.5) / 2000.0)).collect();
        time::seconds(*grid.select_nth_unstable((share * 2000.0) as usize).1)
    }

    /// 4,000 draws, of which `stuck` never end, cut off at `timeout`.
    fn cut_off(dist: &Dist, stuck: f64, timeout: f64, seed: u64) -> FittedCurve {
        let mut sample = ObservedTimes::default();
        for key in (0..4000).map(|number| Key::of_replication(seed, number)) {
            let seconds = if key.with(1).unit() < stuck { f64::INFINITY } else { time::seconds(dist.draw(key)) };
            sample.add(seconds.min(timeout), seconds <= timeout);
        }
        FittedCurve::of(sample, true).unwrap()
    }

    #[test]
    fn the_tenth_that_a_timeout_hides_is_recovered() {
        let cached = Dist::Mixture(vec![(0.2, Dist::Fixed(time::SECOND)), (0.8, Dist::log_normal(100.0, 300.0))]);
        for dist in [
            Dist::log_normal(120.0, 600.0),
            Dist::Exponential { mean: 100.0 },
            Dist::Weibull { shape: 3.0, scale: 200.0 },
            Dist::Pareto { shape: 2.0, min: 30.0 },
            Dist::Uniform { min: 60.0, max: 300.0 },
            cached,
        ] {
            for seed in 0..3 {
                let truth = |share| true_quantile(&dist, share);
                let curve = cut_off(&dist, 0.0, truth(0.9), seed);
                for share in [0.5, 0.95] {
                    assert!((curve.quantile(share) / truth(share) - 1.0).abs() < 0.1, "{dist:?} {seed} {share}");
                }
                assert_eq!(curve.stuck, 0.0, "{dist:?} {seed}");
            }
        }
    }

    #[test]
    fn the_slowest_of_a_gang_is_not_taken_for_stuck() {
        let pod = Dist::log_normal(120.0, 360.0);
        let of_eight = |share: f64| (share, time::seconds(pod.at(libm::pow(share, 1.0 / 8.0))));
        let gang = Dist::Quantiles((1..1000).map(|step| of_eight(f64::from(step) / 1000.0)).collect());
        for curve in (0..10).map(|seed| cut_off(&gang, 0.0, of_eight(0.9).1, seed)) {
            assert!(
                curve.stuck == 0.0 && (curve.quantile(0.95) / of_eight(0.95).1 - 1.0).abs() < 0.1,
                "{} {}",
                curve.stuck,
                curve.quantile(0.95)
            );
        }
    }

    #[test]
    fn stuck_starts_are_told_from_slow_ones() {
        for dist in [Dist::log_normal(60.0, 150.0), Dist::Fixed(30 * time::SECOND)] {
            let curve = cut_off(&dist, 0.05, 300.0, 1);
            assert!((curve.stuck - 0.05).abs() < 0.01, "{dist:?} {}", curve.stuck);
            assert!((curve.quantile(0.95) / true_quantile(&dist, 0.95) - 1.0).abs() < 0.1);
        }
    }

    #[test]
    fn a_histogram_gives_back_its_log_normal() {
        let within = |seconds: f64| 1e4 * crate::base::dist::normal_cdf(libm::log(seconds / 100.0));
        // The timeout, at 360 s, falls inside the last bucket.
        let edges = [0.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 640.0];
        let count = |pair: &[f64]| (pair[1], within(pair[1].min(360.0)) - within(pair[0]));
        let curve =
            FittedCurve::of_buckets(&edges.windows(2).map(count).collect::<Vec<_>>(), 1e4 - within(360.0), None)
                .unwrap();
        assert!((curve.quantile(0.5) - 100.0).abs() < 1.0 && (curve.quantile(0.95) - 518.0).abs() < 10.0);
    }

    #[test]
    fn one_timeout_in_eleven_starts_is_one_in_eleven() {
        for timeout in [None, Some(20.0)] {
            let curve =
                FittedCurve::of_buckets(&[(2.5, 0.0), (5.0, 4.0), (10.0, 6.0), (20.0, 0.0)], 1.0, timeout).unwrap();
            assert!((curve.edge().1 - 1.0 / 11.0).abs() < 1e-9);
        }
    }
}
