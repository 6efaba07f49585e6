//! Distributions of durations. Each is sampled from one uniform draw through its inverse, so that a paired
//! variant with other parameters still sees the same job as slow or fast.

use super::logarithm::ln;
use super::random::Key;
use super::time::{self, Time};
use std::f64::consts::SQRT_2;

/// The standard normal's 95th percentile.
pub const Z95: f64 = 1.644_853_626_951_472_2;

/// Parameters are in seconds.
#[derive(Clone, Debug, PartialEq)]
pub enum Dist {
    Fixed(Time),
    Exponential {
        mean: f64,
    },
    LogNormal {
        median: f64,
        sigma: f64,
    },
    /// The absolute value of a normal draw.
    Normal {
        mean: f64,
        sd: f64,
    },
    Uniform {
        min: f64,
        max: f64,
    },
    Weibull {
        shape: f64,
        scale: f64,
    },
    Pareto {
        shape: f64,
        min: f64,
    },
    /// At least two rising `(share, seconds)` points; see [`between_quantiles`].
    Quantiles(Vec<(f64, f64)>),
    /// Sorted observations, each equally likely.
    Samples(Vec<Time>),
    /// Parts with weights that add up to 1.
    Mixture(Vec<(f64, Dist)>),
}

impl Default for Dist {
    fn default() -> Self {
        Self::Fixed(0)
    }
}

impl Dist {
    pub fn log_normal(p50: f64, p95: f64) -> Self {
        Self::LogNormal { median: p50, sigma: libm::log(p95 / p50) / Z95 }
    }

    #[inline]
    pub fn draw(&self, key: Key) -> Time {
        match self {
            Self::Fixed(time) => *time,
            Self::Exponential { mean } => time::from_seconds(-mean * ln(1.0 - key.unit())),
            _ => self.at(key.unit()),
        }
    }

    /// The value for the uniform draw `u`; except for a mixture or a normal, the `u`-quantile.
    pub fn at(&self, u: f64) -> Time {
        time::from_seconds(match self {
            Self::Fixed(time) => return *time,
            Self::Exponential { mean } => -mean * ln(1.0 - u),
            Self::LogNormal { median, sigma } => median * libm::exp(sigma * normal_quantile(u)),
            Self::Normal { mean, sd } => (mean + sd * normal_quantile(u)).abs(),
            Self::Uniform { min, max } => min + (max - min) * u,
            Self::Weibull { shape, scale } => scale * libm::pow(-libm::log(1.0 - u), 1.0 / shape),
            Self::Pareto { shape, min } => min * libm::pow(1.0 - u, -1.0 / shape),
            Self::Quantiles(points) => between_quantiles(points, u),
            Self::Samples(times) => return times[((u * times.len() as f64) as usize).min(times.len() - 1)],
            Self::Mixture(parts) => {
                let (mut rest, mut index) = (u, 0);
                while index + 1 < parts.len() && rest >= parts[index].0 {
                    rest -= parts[index].0;
                    index += 1;
                }
                return parts[index].1.at((rest / parts[index].0).clamp(f64::EPSILON, 1.0 - f64::EPSILON));
            }
        })
    }
}

/// Joins the points by pieces of log-normal (by straight lines from a zero), and continues the outer pieces
/// into the tails. Points at shares 0 and 1 bound the values.
fn between_quantiles(points: &[(f64, f64)], u: f64) -> f64 {
    let upper = points.partition_point(|point| point.0 < u).clamp(1, points.len() - 1);
    let ((share0, value0), (share1, value1)) = (points[upper - 1], points[upper]);
    if value0 == 0.0 || share0 == 0.0 || share1 == 1.0 {
        return value0 + (value1 - value0) * (u - share0) / (share1 - share0);
    }
    let (z0, z1) = (normal_quantile(share0), normal_quantile(share1));
    value0 * libm::exp(ln(value1 / value0) * (normal_quantile(u) - z0) / (z1 - z0))
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// The inverse of [`normal_cdf`] to about 1e-9 of its value, with the coefficients of Peter Acklam's approximation.
pub fn normal_quantile(share: f64) -> f64 {
    const MIDDLE: [[f64; 6]; 2] = [
        [
            -39.69683028665376,
            220.9460984245205,
            -275.9285104469687,
            138.357751867269,
            -30.66479806614716,
            2.506628277459239,
        ],
        [-54.47609879822406, 161.5858368580409, -155.6989798598866, 66.80131188771972, -13.28068155288572, 1.0],
    ];
    const TAIL: [[f64; 6]; 2] = [
        [
            -0.007784894002430293,
            -0.3223964580411365,
            -2.400758277161838,
            -2.549732539343734,
            4.374664141464968,
            2.938163982698783,
        ],
        [0.0, 0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0],
    ];
    let polynomial = |terms: &[f64; 6], at: f64| terms[1..].iter().fold(terms[0], |sum, term| sum * at + term);
    let ratio = |[above, below]: &[[f64; 6]; 2], at: f64| polynomial(above, at) / polynomial(below, at);
    let (from_middle, tail) = (share - 0.5, share.min(1.0 - share));
    match tail < 0.02425 {
        true => ratio(&TAIL, (-2.0 * ln(tail)).sqrt()).copysign(from_middle),
        false => from_middle * ratio(&MIDDLE, from_middle * from_middle),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::SECOND;
    use std::f64::consts::PI;

    #[test]
    fn normal_quantiles_match_the_tables() {
        for (share, z) in [(0.5, 0.0), (0.95, Z95), (0.025, -1.959_963_984_540), (1e-9, -5.997_807_015)] {
            assert!((normal_quantile(share) - z).abs() < 1e-8, "{share}");
        }
    }

    #[test]
    fn the_normal_quantile_undoes_the_distribution() {
        for z in (-600..=450).map(|step| f64::from(step) / 100.0) {
            assert!((normal_quantile(normal_cdf(z)) - z).abs() < 1e-8, "{z}");
        }
    }

    #[test]
    fn sample_means_match_theory() {
        let cases = [
            (Dist::Exponential { mean: 7.0 }, 7.0),
            (Dist::LogNormal { median: 3.0, sigma: 1.0 }, 3.0 * libm::exp(0.5)),
            (Dist::Normal { mean: 0.0, sd: 1.0 }, (2.0 / PI).sqrt()),
            (Dist::Uniform { min: 2.0, max: 4.0 }, 3.0),
            (Dist::Weibull { shape: 2.0, scale: 1.0 }, PI.sqrt() / 2.0),
            (Dist::Pareto { shape: 3.0, min: 2.0 }, 3.0),
            (Dist::Quantiles(vec![(0.5, 1.0), (0.95, libm::exp(Z95))]), libm::exp(0.5)),
            (Dist::Samples(vec![SECOND, 2 * SECOND, 6 * SECOND]), 3.0),
            (Dist::Mixture(vec![(0.25, Dist::Fixed(8 * SECOND)), (0.75, Dist::Exponential { mean: 4.0 })]), 5.0),
        ];
        for (dist, want) in cases {
            let mean = (0..200_000).map(|n| time::seconds(dist.draw(Key::default().with(n)))).sum::<f64>() / 2e5;
            assert!((mean / want - 1.0).abs() < 0.01, "{dist:?} gives {mean}");
        }
    }
}
