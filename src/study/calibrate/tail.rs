//! What lies beyond the longest duration that was seen to end: a distribution fitted by maximum likelihood to the
//! upper part of the sample, censored values included.

use crate::base::dist::normal_cdf;
use crate::base::order::Arrange;

/// How much log-likelihood another family must gain to be preferred to the log-normal.
const CLEARLY_BETTER: f64 = 2.0;

/// Durations that are known to lie above `low` and at most at `high`, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct CensoredBin {
    pub low: f64,
    pub high: f64,
    pub count: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    LogNormal,
    Weibull,
    Pareto,
    /// The slowest of several log-normal draws. Without it, a gang's long tail would pass for a stuck share.
    Slowest,
}

/// The logarithm of a duration has the family's shape, moved and stretched; a share of durations never end.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    family: Family,
    location: f64,
    scale: f64,
    stuck: f64,
    /// Of [`Family::Slowest`].
    draws: f64,
}

impl Tail {
    /// `middle` is a duration in the thick of the sample.
    pub fn fit(cells: &[CensoredBin], middle: f64, may_stick: bool) -> Self {
        let count: f64 = cells.iter().map(|cell| cell.count).sum();
        let of = |family, sticks: bool| {
            let tail = |[location, spread, third]: [f64; 3]| Self {
                family,
                location,
                scale: 0.01 + libm::exp(spread.min(3.0)),
                stuck: if sticks { 1.0 / (1.0 + libm::exp(-third)) } else { 0.0 },
                draws: 1.0 + libm::exp((third + 4.0).min(4.0)),
            };
            let start = [libm::log(middle) - if family == Family::Pareto { 1.0 } else { 0.0 }, 0.0, -3.0];
            let misfit = |point| -tail(point).log_likelihood(cells);
            let best = tail(minimum(misfit, minimum(misfit, start)));
            // To take slow starts for stuck ones endorses the timeout in force, so a stuck share pays twice the price
            // that the Bayesian information criterion puts on a parameter.
            let price = if sticks { libm::log(count.max(8.0)) } else { 0.0 };
            (best.log_likelihood(cells) - price - if family == Family::LogNormal { 0.0 } else { CLEARLY_BETTER }, best)
        };
        let others = [
            (Family::Weibull, false),
            (Family::Pareto, false),
            (Family::Slowest, false),
            (Family::LogNormal, true),
            (Family::Weibull, true),
        ];
        let others = others.into_iter().filter(|pair| may_stick || !pair.1).map(|(family, sticks)| of(family, sticks));
        others.fold(of(Family::LogNormal, false), |best, other| if other.0 > best.0 { other } else { best }).1
    }

    /// Of the durations that end, the share that is longer than this.
    fn beyond(&self, seconds: f64) -> f64 {
        let z = (libm::log(seconds) - self.location) / self.scale;
        match self.family {
            Family::LogNormal => normal_cdf(-z),
            Family::Weibull => libm::exp(-libm::exp(z)),
            Family::Slowest => -libm::expm1(self.draws * libm::log1p(-normal_cdf(-z))),
            Family::Pareto => libm::exp(-z.max(0.0)),
        }
    }

    fn log_likelihood(&self, cells: &[CensoredBin]) -> f64 {
        let chance = |cell: &CensoredBin| match cell.high {
            f64::INFINITY => self.stuck + (1.0 - self.stuck) * self.beyond(cell.low),
            high => (1.0 - self.stuck) * (self.beyond(cell.low) - self.beyond(high)),
        };
        cells.iter().map(|cell| cell.count * libm::log(chance(cell).max(1e-300))).sum()
    }

    /// Of the durations longer than `edge`, the share that never end.
    pub fn stuck_beyond(&self, edge: f64) -> f64 {
        if self.stuck == 0.0 { 0.0 } else { self.stuck / (self.stuck + (1.0 - self.stuck) * self.beyond(edge)) }
    }

    /// The duration, up to `most`, that only `share` of those that end after `edge` exceed.
    pub fn exceeded_by(&self, share: f64, edge: f64, most: f64) -> f64 {
        let (target, mut low, mut high) = (share * self.beyond(edge), edge, most.max(edge));
        for _ in 0..30 {
            let middle = (low * high).sqrt();
            if self.beyond(middle) > target { low = middle } else { high = middle }
        }
        low
    }
}

/// A low point of `height`, by the simplex method of Nelder and Mead.
fn minimum(height: impl Fn([f64; 3]) -> f64, start: [f64; 3]) -> [f64; 3] {
    let corner = |point: [f64; 3]| (height(point), point);
    let between =
        |from: [f64; 3], to: [f64; 3], part: f64| corner([0, 1, 2].map(|i| from[i] + part * (to[i] - from[i])));
    let mut corners =
        [0, 1, 2, 3].map(|moved| corner([0, 1, 2].map(|i| start[i] + if i == moved { 0.5 } else { 0.0 })));
    for _ in 0..200 {
        corners.arrange_by(|a, b| a.0.total_cmp(&b.0));
        let [best, _, fair, worst] = corners;
        if worst.0 - best.0 < 1e-4 {
            break;
        }
        let centre = [0, 1, 2].map(|i| corners[..3].iter().map(|corner| corner.1[i]).sum::<f64>() / 3.0);
        let mirrored = between(worst.1, centre, 2.0);
        if mirrored.0 < fair.0 {
            let further = if mirrored.0 < best.0 { between(worst.1, centre, 3.0) } else { mirrored };
            corners[3] = if further.0 < mirrored.0 { further } else { mirrored };
            continue;
        }
        match between(worst.1, centre, 0.5) {
            nearer if nearer.0 < worst.0 => corners[3] = nearer,
            _ => corners = corners.map(|corner| between(best.1, corner.1, 0.5)),
        }
    }
    corners.into_iter().fold(corners[0], |best, corner| if corner.0 < best.0 { corner } else { best }).1
}
