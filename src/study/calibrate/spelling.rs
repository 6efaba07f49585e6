//! A fitted curve as a scenario's `DIST`: as short as it can be while it keeps the percentiles and the mean.

use super::curve::FittedCurve;
use crate::base::dist::Dist;
use crate::base::time;
use crate::input::init::duration_text;

/// In thousandths.
const USUAL_SHARES: [u32; 9] = [0, 100, 250, 500, 750, 900, 950, 990, 999];
const MOST_POINTS: usize = 16;

/// The mean of a quantile function between two shares.
fn mean_between(quantile: impl Fn(f64) -> f64, from: f64, to: f64) -> f64 {
    (0..200).map(|step| quantile(from + (to - from) * (f64::from(step) + 0.5) / 200.0)).sum::<f64>() / 200.0
}

fn mean(quantile: impl Fn(f64) -> f64) -> f64 {
    let part = |ends: &[f64]| (ends[1] - ends[0]) * mean_between(&quantile, ends[0], ends[1]);
    [0.0, 0.9, 0.99, 0.999, 1.0].windows(2).map(part).sum()
}

pub fn dist_text(curve: &FittedCurve) -> String {
    let quantile = |share| curve.quantile(share);
    let (p50, p95, wanted) = (quantile(0.5), quantile(0.95), mean(quantile));
    if quantile(1.0) <= 1.01 * quantile(0.0) {
        return duration_text(p50);
    }
    let keeps_mean = |dist: &Dist| (mean(|share| time::seconds(dist.at(share))) / wanted - 1.0).abs() < 0.02;
    let simple = Dist::log_normal(p50, p95);
    let agrees = |share: f64, within: f64| (time::seconds(simple.at(share)) / quantile(share) - 1.0).abs() < within;
    if p50 >= 0.001
        && [0.1, 0.25, 0.75, 0.9].iter().all(|&s| agrees(s, 0.05))
        && agrees(0.99, 0.1)
        && keeps_mean(&simple)
    {
        return format!("{{lognormal: {{p50: {}, p95: {}}}}}", duration_text(p50), duration_text(p95));
    }
    let mut shares = USUAL_SHARES.to_vec();
    if quantile(0.99) == quantile(1.0) {
        shares.pop();
    }
    loop {
        let mut points = points(curve, &shares);
        let dist = Dist::Quantiles(points.clone());
        if keeps_mean(&dist) || shares.len() >= MOST_POINTS {
            // Of a level stretch, the ends are enough.
            points = points.chunk_by(|a, b| a.1 == b.1).flat_map(|level| [level[0], level[level.len() - 1]]).collect();
            points.dedup();
            let point = |&(share, seconds): &(f64, f64)| {
                format!("p{}: {}", (share * 1000.0).round() / 10.0, duration_text(seconds))
            };
            return format!("{{quantiles: {{{}}}}}", points.iter().map(point).collect::<Vec<_>>().join(", "));
        }
        let miss = |share: &u32| {
            (time::seconds(dist.at(f64::from(*share) / 1000.0)) - quantile(f64::from(*share) / 1000.0)).abs()
        };
        let free = (1..shares[shares.len() - 1]).filter(|share| !shares.contains(share));
        shares.extend(free.max_by(|a, b| miss(a).total_cmp(&miss(b))));
        shares.sort_unstable();
    }
}

/// The last piece is a straight line, and ends where it gives the longest durations their true mean.
fn points(curve: &FittedCurve, shares: &[u32]) -> Vec<(f64, f64)> {
    let shares = shares.iter().map(|&share| f64::from(share) / 1000.0);
    let mut points: Vec<_> = shares.map(|share| (share, curve.quantile(share))).collect();
    let (share, seconds) = points[points.len() - 1];
    points.push((1.0, (2.0 * mean_between(|share| curve.quantile(share), share, 1.0) - seconds).max(seconds)));
    points
}

#[cfg(test)]
mod tests {
    use super::super::curve::ObservedTimes;
    use super::*;

    fn text(ended: impl Iterator<Item = f64>) -> String {
        dist_text(&FittedCurve::of(ObservedTimes { ended: ended.collect(), censored: Vec::new() }, false).unwrap())
    }

    #[test]
    fn the_shortest_faithful_form_is_chosen() {
        let grid = || (0..10_000).map(|step| (f64::from(step) + 0.5) / 1e4);
        assert_eq!(text(grid().map(|_| 90.0)), "1m30s");
        let log_normal = Dist::log_normal(600.0, 1800.0);
        assert_eq!(text(grid().map(|u| time::seconds(log_normal.at(u)))), "{lognormal: {p50: 10m, p95: 29m59s}}");
        assert!(text(grid().map(|u| 1000.0 * u)).starts_with("{quantiles: {p0: 0.05s, p10: 1m40s, p25: 4m10s,"));
    }
}
