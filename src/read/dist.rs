//! A scenario's `DIST`.

use crate::base::dist::Dist;
use crate::base::order::Arrange;
use crate::base::time::{self, seconds};
use crate::doc::Field;
use crate::doc::format::{Duration, Real, WEIGHT};

const FAMILIES: &[&str] =
    &["exponential", "lognormal", "normal", "uniform", "weibull", "pareto", "quantiles", "samples", "mixture"];
const SHAPE: Real = Real(0.01, 1000.0);

pub fn optional_dist(field: &Field) -> Option<Dist> {
    if !field.node().is_some_and(|node| node.is_map()) {
        return field.opt(Duration).map(Dist::Fixed);
    }
    field.only(FAMILIES);
    let mut written = FAMILIES.iter().filter(|&&family| field.node().is_some_and(|node| node.peek(family).is_some()));
    match (written.next(), written.next()) {
        (Some(family), None) => Some(of_family(family, &field.get(family))),
        (None, _) if !field.other_keys(|_| false).is_empty() => Some(Dist::Fixed(time::SECOND)),
        _ => {
            field.invalid("should be a duration or one distribution, such as {lognormal: {p50: 1m, p95: 5m}}");
            Some(Dist::Fixed(time::SECOND))
        }
    }
}

pub fn dist(field: &Field) -> Dist {
    if !field.exists() {
        field.missing("is required; write a duration, or a distribution such as {exponential: {mean: 1h}}");
    }
    optional_dist(field).unwrap_or(Dist::Fixed(time::SECOND))
}

/// The time between events that repeat for ever.
pub fn gap(field: &Field) -> Dist {
    let gap = dist(field);
    if [0.1, 0.5, 0.9].iter().all(|&share| gap.at(share) == 0) {
        field.invalid("is zero, so time would not advance; write a longer time");
    }
    gap
}

fn of_family(family: &str, field: &Field) -> Dist {
    let spans = |keys: [&'static str; 2]| {
        field.only(&keys);
        keys.map(|key| seconds(field.get(key).need(Duration)))
    };
    let rising = |keys: [&'static str; 2]| {
        let [low, high] = spans(keys);
        if high < low && field.get(keys[1]).exists() {
            field.get(keys[1]).invalid(format!(
                "is below {}; write {} or more",
                keys[0],
                time::format(time::from_seconds(low))
            ));
        }
        [low, high.max(low)]
    };
    let shaped = |size: &'static str| {
        field.only(&["shape", size]);
        (field.get("shape").need(SHAPE).max(SHAPE.0), seconds(field.get(size).need(Duration)))
    };
    match family {
        "exponential" => {
            field.only(&["mean"]);
            Dist::Exponential { mean: seconds(field.get("mean").need(Duration)) }
        }
        "lognormal" => {
            let [p50, p95] = rising(["p50", "p95"]);
            if field.get("p50").opt(Duration) == Some(0) {
                field.get("p50").invalid("is zero; a log-normal needs a median above zero");
            }
            Dist::log_normal(p50.max(1e-9), p95.max(1e-9))
        }
        "normal" => {
            let [mean, sd] = spans(["mean", "sd"]);
            Dist::Normal { mean, sd }
        }
        "uniform" => {
            let [min, max] = rising(["min", "max"]);
            Dist::Uniform { min, max }
        }
        "weibull" => {
            let (shape, scale) = shaped("scale");
            Dist::Weibull { shape, scale }
        }
        "pareto" => {
            let (shape, min) = shaped("min");
            Dist::Pareto { shape, min }
        }
        "quantiles" => quantiles(field),
        "samples" => samples(field),
        _ => mixture(field),
    }
}

/// `p50` is a half, `p99.9` and `p999` are 0.999, and `min` and `max` are the ends.
fn share_of(key: &str) -> Option<f64> {
    let percent = match key {
        "min" => "0",
        "max" => "100",
        _ => key.strip_prefix('p')?,
    };
    let value: f64 = percent.parse().ok()?;
    let share =
        if value > 100.0 && percent.starts_with("99") { format!("0.{percent}").parse().ok()? } else { value / 100.0 };
    (0.0..=1.0).contains(&share).then_some(share)
}

fn quantiles(field: &Field) -> Dist {
    let mut points = Vec::new();
    for (key, value) in field.entries() {
        match share_of(key) {
            Some(share) => points.push((share, seconds(value.need(Duration)), value)),
            None => value.invalid("is not a percentile; write p50, p99.9, min or max"),
        }
    }
    points.arrange_by(|a, b| a.0.total_cmp(&b.0));
    for pair in points.windows(2).filter(|pair| pair[1].0 == pair[0].0 || pair[1].1 < pair[0].1) {
        pair[1].2.invalid("repeats or is below an earlier percentile; times must rise with the percentile");
    }
    if points.len() < 2 {
        field.invalid("needs at least two percentiles, such as {p50: 1m, p95: 5m}");
        return Dist::Fixed(time::SECOND);
    }
    Dist::Quantiles(points.into_iter().map(|(share, value, _)| (share, value)).collect())
}

/// A file named here has already been replaced by the list of its values.
fn samples(field: &Field) -> Dist {
    let mut times: Vec<_> = field.unlisted().items().iter().map(|item| item.need(Duration)).collect();
    times.sort_unstable();
    if times.is_empty() {
        field.invalid("holds no durations; name a file with one on each line, or list them");
        return Dist::Fixed(time::SECOND);
    }
    Dist::Samples(times)
}

fn mixture(field: &Field) -> Dist {
    let read = |part: &Field| {
        part.only(&["weight", "of"]);
        (part.get("weight").need(WEIGHT), dist(&part.get("of")))
    };
    let parts: Vec<_> = field.items().iter().map(read).filter(|part| part.0 > 0.0).collect();
    let total: f64 = parts.iter().map(|part| part.0).sum();
    if parts.is_empty() {
        field.invalid("needs a part with a weight above zero, such as [{weight: 1, of: 5m}]");
        return Dist::Fixed(time::SECOND);
    }
    Dist::Mixture(parts.into_iter().map(|(weight, of)| (weight / total, of)).collect())
}
