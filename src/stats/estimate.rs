//! A mean over replications with its 95% Student interval.

use crate::base::dist::normal_quantile;
use std::f64::consts::PI;

/// What the replications say about one figure.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// NaN if no replication defines the figure; infinite if in any of them the jobs never got there.
    pub mean: f64,
    /// Half the width of the 95% interval; NaN with fewer than two replications.
    pub half_width: f64,
    /// The replications that define the figure.
    pub count: usize,
}

impl Estimate {
    /// NaN stands for a replication in which the figure is undefined, and is left out.
    pub fn of(sample: impl IntoIterator<Item = f64>) -> Self {
        let sample: Vec<f64> = sample.into_iter().filter(|value| !value.is_nan()).collect();
        let (count, size) = (sample.len(), sample.len() as f64);
        let same = sample.first().filter(|first| sample.iter().all(|value| value == *first));
        let mean = same.copied().unwrap_or_else(|| sample.iter().sum::<f64>() / size);
        let half_width = if count < 2 || !mean.is_finite() {
            f64::NAN
        } else {
            let variance = sample.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (size - 1.0);
            t975(count - 1) * (variance / size).sqrt()
        };
        Self { mean, half_width, count }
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
        self.mean - self.half_width
    }

    pub fn high(self) -> f64 {
        self.mean + self.half_width
    }

    /// Whether the interval lies wholly on one side of zero.
    pub fn excludes_zero(self) -> bool {
        self.mean.abs() > self.half_width
    }

    /// The same with an interval of another `confidence`, as when several comparisons share the 5%.
    pub fn with_confidence(self, confidence: f64) -> Self {
        if self.count < 2 {
            return self;
        }
        let scale = student_t(0.5 + confidence / 2.0, self.count - 1) / t975(self.count - 1);
        Self { half_width: self.half_width * scale, ..self }
    }
}

fn t975(freedom: usize) -> f64 {
    static KNOWN: [std::sync::OnceLock<f64>; 256] = [const { std::sync::OnceLock::new() }; 256];
    KNOWN.get(freedom).map_or_else(|| student_t(0.975, freedom), |t| *t.get_or_init(|| student_t(0.975, freedom)))
}

/// The `share`-quantile, above a half, of Student's t. Written over `libm` so that every machine prints the same.
pub fn student_t(share: f64, freedom: usize) -> f64 {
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

    #[test]
    fn one_infinite_replication_is_not_averaged_away() {
        assert_eq!(Estimate::of([1.0, f64::INFINITY, f64::NAN]).mean, f64::INFINITY);
        assert!(Estimate::of_difference([1.0, f64::INFINITY], [2.0, f64::INFINITY]).mean.is_nan());
        assert!(Estimate::of([3.0]).half_width.is_nan());
    }
}
