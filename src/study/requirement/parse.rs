//! The grammar of `--require`: `[SCOPE.]METRIC`, a comparison, and `LIMIT` or `baseline[+-ALLOWANCE]`.

use super::{Bound, Requirement, Whose};
use crate::base::text::quoted;
use crate::base::time;
use crate::input::metric_named;
use crate::stats::Unit;
use std::fmt;
use std::str::FromStr;

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at = text.rfind(['<', '>']).ok_or("write a metric, <= or >=, and a limit, in quotes: 'wait_p95_s<=10m'")?;
        let left = text[..at].trim();
        let (subject, metric) = match left.rsplit_once('.') {
            None => (Whose::Cluster, left),
            Some(("each" | "*", metric)) => (Whose::EachWorkload, metric),
            Some((scope, metric)) => (Whose::Named(scope.into()), metric),
        };
        let metric = metric_named(metric)?;
        let right = &text[at + 1..];
        Ok(Self {
            subject,
            metric,
            at_most: text[at..].starts_with('<'),
            strict: !right.starts_with('='),
            bound: bound(right.strip_prefix('=').unwrap_or(right).trim(), metric.unit())?,
            text: text.trim().into(),
        })
    }
}

fn bound(text: &str, unit: Unit) -> Result<Bound, String> {
    let Some(allowance) = text.strip_prefix("baseline").map(str::trim) else {
        return amount(text, unit).map(Bound::Fixed);
    };
    let (sign, size) = match allowance.split_at_checked(1) {
        None if allowance.is_empty() => return Ok(Bound::Baseline { share: 0.0, amount: 0.0 }),
        Some(("+", size)) => (1.0, size.trim()),
        Some(("-", size)) => (-1.0, size.trim()),
        _ => return Err(format!("{} is not a limit; write baseline, or baseline+10%", quoted(text))),
    };
    Ok(match size.strip_suffix('%').and_then(number) {
        Some(percent) => Bound::Baseline { share: sign * percent / 100.0, amount: 0.0 },
        None => Bound::Baseline { share: 0.0, amount: sign * amount(size, unit)? },
    })
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

fn amount(text: &str, unit: Unit) -> Result<f64, String> {
    let read = match unit {
        Unit::Seconds => time::parse(text).map(time::seconds),
        Unit::Share => {
            let share = text.strip_suffix('%').map_or(number(text), |percent| Some(number(percent)? / 100.0));
            let usable = share.filter(|share| (0.0..=1.0).contains(share) || (*share > 0.0 && text.ends_with('%')));
            usable.ok_or("is not a share; write one from 0 to 1, or a percentage such as 5%".into())
        }
        Unit::Hours => number(text.strip_suffix('h').unwrap_or(text)).ok_or("is not a number of hours".into()),
        Unit::Number | Unit::Money => number(text).ok_or("is not a number".into()),
    };
    read.map_err(|why| format!("{} {why}", quoted(text)))
}

/// As it was written.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<Requirement> for String {
    fn from(requirement: Requirement) -> Self {
        requirement.text
    }
}

impl TryFrom<String> for Requirement {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_in_the_unit_of_their_metric() {
        let relative = |share, amount| Bound::Baseline { share, amount };
        for (text, subject, bound) in [
            ("team.a.wait_p95_s <= 10m", Whose::Named("team.a".into()), Bound::Fixed(600.0)),
            ("gpu_allocation>80%", Whose::Cluster, Bound::Fixed(0.8)),
            ("each.failed_share<=baseline", Whose::EachWorkload, relative(0.0, 0.0)),
            ("*.wait_mean_s<=baseline + 10%", Whose::EachWorkload, relative(0.1, 0.0)),
            ("wait_mean_s<=baseline-1m", Whose::Cluster, relative(0.0, -60.0)),
            ("failed_share<=baseline+0.01", Whose::Cluster, relative(0.0, 0.01)),
        ] {
            let read: Requirement = text.parse().unwrap();
            assert_eq!((read.subject, read.bound), (subject, bound), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_meant_is_refused() {
        let texts = "wait_p95_s wait_p59_s<=1 failed_share<=5 cost<=nan wait_mean_s<=-1s cost=<3 cost<=baseline*2 \
            cost<=baseline+ cost<=baselineé cost<=baseline+x%";
        for text in texts.split(' ') {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }
}
