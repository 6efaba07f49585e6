//! A figure with its 95% interval, and Student's interval of a mean.

use crate::base::dist::normal_quantile;
use std::f64::consts::PI;

/// What the replications say about one figure.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// NaN if no replication defines the figure; infinite if too few jobs got there.
    pub mean: f64,
    /// How far the 95% interval reaches below the mean; NaN with fewer than two replications.
    pub below: f64,
    /// How far it reaches above. Near zero and in a thin tail that is further.
    pub above: f64,
    /// The replications that define the figure.
    pub count: usize,
}

impl Estimate {
    pub fn symmetric(mean: f64, half_width: f64, count: usize) -> Self {
        Self { mean, below: half_width, above: half_width, count }
    }

    /// A figure that chance has no part in.
    pub fn exact(value: f64) -> Self {
        Self::symmetric(value, 0.0, 0)
    }

    /// The mean with Student's interval. NaN stands for a replication in which the figure is undefined, and is left
    /// out. For a metric use [`super::Measure::estimate`], which knows percentiles and rare events too.
    pub fn of(sample: impl IntoIterator<Item = f64>) -> Self {
        let sample: Vec<f64> = sample.into_iter().filter(|value| !value.is_nan()).collect();
        let count = sample.len();
        let size = count as f64;
        let same = sample.first().filter(|first| sample.iter().all(|value| value == *first));
        let mean = same.copied().unwrap_or_else(|| sample.iter().sum::<f64>() / size);
        let half_width = if count < 2 || !mean.is_finite() {
            f64::NAN
        } else {
            let variance = sample.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (size - 1.0);
            t975(count - 1) * (variance / size).sqrt()
        };
        Self::symmetric(mean, half_width, count)
    }

    /// The mean of `a - b` over replications that met the same jobs. It is infinite if only one side ever is,
    /// and undefined if both are.
    pub fn of_difference(a: impl IntoIterator<Item = f64>, b: impl IntoIterator<Item = f64>) -> Self {
        let pairs: Vec<(f64, f64)> = a.into_iter().zip(b).collect();
        if pairs.iter().any(|pair| pair.0.is_infinite()) && pairs.iter().any(|pair| pair.1.is_infinite()) {
            return Self::of([]);
        }
        Self::of(pairs.into_iter().map(|(a, b)| a - b))
    }

    pub fn low(self) -> f64 {
        self.mean - self.below
    }

    pub fn high(self) -> f64 {
        self.mean + self.above
    }

    /// The longer arm of the interval, so that the mean plus and minus this holds all of it.
    pub fn half_width(self) -> f64 {
        self.below.max(self.above)
    }

    pub fn shifted(self, by: f64) -> Self {
        Self { mean: self.mean + by, ..self }
    }

    pub fn negated(self) -> Self {
        Self { mean: -self.mean, below: self.above, above: self.below, ..self }
    }

    /// Whether the interval lies wholly on one side of zero.
    pub fn excludes_zero(self) -> bool {
        self.low() > 0.0 || self.high() < 0.0
    }

    /// The same with an interval of another `confidence`, as when several comparisons share the 5%.
    pub fn with_confidence(self, confidence: f64) -> Self {
        if self.count < 2 {
            return self;
        }
        let scale = student_t(0.5 + confidence / 2.0, self.count - 1) / t975(self.count - 1);
        Self { below: self.below * scale, above: self.above * scale, ..self }
    }

    /// How many replications would have an 80% chance of showing a difference of this size at this confidence,
    /// rounded up to two digits.
    pub fn replications_to_tell(self, confidence: f64) -> f64 {
        let count = self.count as f64;
        let deviation = self.half_width() / t975(self.count - 1) * count.sqrt();
        let sure = normal_quantile(0.5 + confidence / 2.0);
        let root = (sure + normal_quantile(0.8)) * deviation / self.mean.abs();
        // The second term is Guenther's correction for a deviation that is itself estimated.
        let needed = (root * root + sure * sure / 2.0).max(count + 1.0).min(1e9);
        let step = libm::pow(10.0, libm::log10(needed).floor() - 1.0).max(1.0);
        (needed / step).ceil() * step
    }

    /// The same without the part of the interval that the figure cannot reach.
    pub(super) fn within(self, least: f64, most: f64) -> Self {
        let cut = |arm: f64, room: f64| if room >= 0.0 && arm > room { room } else { arm };
        Self { below: cut(self.below, self.mean - least), above: cut(self.above, most - self.mean), ..self }
    }
}

/// The 97.5th percentile of Student's t.
pub fn t975(freedom: usize) -> f64 {
    static KNOWN: [std::sync::OnceLock<f64>; 256] = [const { std::sync::OnceLock::new() }; 256];
    KNOWN.get(freedom).map_or_else(|| student_t(0.975, freedom), |t| *t.get_or_init(|| student_t(0.975, freedom)))
}

/// The `share`-quantile, above a half, of Student's t. Written over `libm` so that every machine prints the same.
fn student_t(share: f64, freedom: usize) -> f64 {
    let n = freedom as f64;
    if freedom > 255 {
        let z = normal_quantile(share);
        return z + z * (z * z + 1.0) / (4.0 * n) + z * (z * z * (5.0 * z * z + 16.0) + 3.0) / (96.0 * n * n);
    }
    // P(|T| < t) is a finite series in the angle atan(t / sqrt(n)): Abramowitz and Stegun, 26.7.3 and 26.7.4.
    let inside = |angle: f64| {
        let (sin, cos) = libm::sincos(angle);
        let (mut sum, mut term) = (0.0, if freedom % 2 == 1 { cos } else { 1.0 });
        for power in (freedom % 2..freedom.saturating_sub(1)).step_by(2) {
            sum += term;
            term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
        }
        if freedom % 2 == 1 { 2.0 / PI * (angle + sin * sum) } else { sin * sum }
    };
    let (mut low, mut high) = (0.0, PI / 2.0);
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        if inside(middle) < 2.0 * share - 1.0 { low = middle } else { high = middle }
    }
    n.sqrt() * libm::tan(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_matches_the_tables() {
        for (freedom, t) in [(1, 12.7062), (2, 4.3027), (7, 2.3646), (30, 2.0423), (1000, 1.9623)] {
            assert!((student_t(0.975, freedom) - t).abs() < 1e-4, "{freedom}");
        }
        assert!((student_t(0.995, 10) - 3.1693).abs() < 1e-4);
    }

    /// Cohen's tables give 34 pairs for half a standard deviation, and 199 for a fifth of one.
    #[test]
    fn the_advised_replications_match_power_tables() {
        let seen = |mean| Estimate::symmetric(mean, student_t(0.975, 3) / 2.0, 4);
        assert_eq!([0.5, 0.2].map(|mean| seen(mean).replications_to_tell(0.95)), [34.0, 200.0]);
    }

    #[test]
    fn one_infinite_replication_is_not_averaged_away() {
        assert_eq!(Estimate::of([1.0, f64::INFINITY, f64::NAN]).mean, f64::INFINITY);
        assert!(Estimate::of_difference([1.0, f64::INFINITY], [2.0, f64::INFINITY]).mean.is_nan());
        assert!(Estimate::of([3.0]).half_width().is_nan());
    }
}
