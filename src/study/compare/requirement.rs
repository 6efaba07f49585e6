//! A target such as `training.wait_p95_s<=10m`.

use crate::base::text::{quoted, suggest};
use crate::base::time;
use crate::doc::Error;
use crate::stats::{Metric, Unit};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Requirement {
    /// `None` for the whole cluster.
    pub workload: Option<String>,
    pub metric: Metric,
    /// Whether the limit is a ceiling rather than a floor.
    pub at_most: bool,
    /// In the metric's own unit.
    pub limit: f64,
    strict: bool,
    text: String,
}

impl Requirement {
    /// A value that is undefined, or that the jobs never reached, meets nothing.
    pub fn is_met(&self, value: f64) -> bool {
        let room = if self.at_most { self.limit - value } else { value - self.limit };
        value.is_finite() && (room > 0.0 || (room == 0.0 && !self.strict))
    }

    /// Refuses a workload that is not among these.
    pub fn check(&self, workloads: &[String]) -> Result<(), Error> {
        let Some(name) = self.workload.as_ref().filter(|name| !workloads.contains(name)) else { return Ok(()) };
        let advice = suggest(name, workloads.iter().map(String::as_str));
        Err(Error::new(format!("--require {}: {} is not a workload; {advice}", self.text, quoted(name))))
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at = text.rfind(['<', '>']).ok_or("write a metric, <= or >=, and a limit, in quotes: 'wait_p95_s<=10m'")?;
        let (subject, rest) = (text[..at].trim(), &text[at + 1..]);
        let (workload, metric) = subject.rsplit_once('.').map_or((None, subject), |(w, m)| (Some(w.into()), m));
        let metric = crate::input::metric_named(metric)?;
        let written = rest.strip_prefix('=').unwrap_or(rest).trim();
        let limit = limit(written, metric.unit()).map_err(|why| format!("{} {why}", quoted(written)))?;
        let (at_most, strict) = (text[at..].starts_with('<'), !rest.starts_with('='));
        Ok(Self { workload, metric, at_most, limit, strict, text: text.trim().into() })
    }
}

fn limit(text: &str, unit: Unit) -> Result<f64, String> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|value| value.is_finite());
    match unit {
        Unit::Seconds => time::parse(text).map(time::seconds),
        Unit::Share => {
            let share = text.strip_suffix('%').map_or(number(text), |percent| Some(number(percent)? / 100.0));
            let usable = share.filter(|share| (0.0..=1.0).contains(share) || (*share > 0.0 && text.ends_with('%')));
            usable.ok_or("is not a share; write one from 0 to 1, or a percentage such as 5%".into())
        }
        Unit::Hours => number(text.strip_suffix('h').unwrap_or(text)).ok_or("is not a number of hours".into()),
        Unit::Number | Unit::Money => number(text).ok_or("is not a number".into()),
    }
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
        let wait: Requirement = "team.a.wait_p95_s <= 10m".parse().unwrap();
        assert_eq!((wait.workload.as_deref(), wait.limit), (Some("team.a"), 600.0));
        assert_eq!([600.0, 601.0, f64::NAN, f64::INFINITY].map(|v| wait.is_met(v)), [true, false, false, false]);
        let use_of_gpus: Requirement = "gpu_allocation>80%".parse().unwrap();
        assert_eq!([0.8, 0.81].map(|value| use_of_gpus.is_met(value)), [false, true]);
    }

    #[test]
    fn what_cannot_be_meant_is_refused() {
        for text in ["wait_p95_s", "wait_p59_s<=1", "failed_share<=5", "cost<=nan", "wait_mean_s<=-1s", "cost=<3"] {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }
}
