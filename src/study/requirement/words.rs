//! A requirement as its reader would say it.

use super::{Bound, Check, Requirement, Whose};
use crate::base::text::{counted, span};
use crate::stats::{Metric, Milestone, Pooling, Unit};

impl Requirement {
    /// A clause that can follow "so that": "95% of training jobs start within an hour".
    pub fn in_words(&self) -> String {
        self.in_words_of(&match &self.subject {
            Whose::Cluster => "jobs".into(),
            Whose::Named(name) => format!("{name} jobs"),
            Whose::EachWorkload => "each workload's jobs".into(),
        })
    }

    /// The same, with another name for the jobs, such as "32-GPU jobs".
    pub fn in_words_of(&self, jobs: &str) -> String {
        self.about_jobs(jobs).filter(|_| self.at_most).unwrap_or_else(|| self.about_the_figure())
    }

    /// For a ceiling on a time or on lost jobs.
    fn about_jobs(&self, jobs: &str) -> Option<String> {
        let fate = match self.metric {
            Metric::LostShare => Some("fail or are left unfinished"),
            Metric::FailedShare => Some("fail"),
            Metric::UnfinishedShare => Some("are left unfinished"),
            Metric::NeverReadyShare => Some("fail to become ready"),
            _ => None,
        };
        if let Some(fate) = fate {
            return match self.bound {
                Bound::Fixed(0.0) => Some(format!("none of {} {fate}", definite(jobs))),
                Bound::Fixed(limit) => Some(format!("{} {} of {jobs} {fate}", self.side(), Unit::Share.show(limit))),
                Bound::Baseline { share: 0.0, amount: 0.0 } if !self.strict => {
                    Some(format!("no more of {} {fate} than before", definite(jobs)))
                }
                Bound::Baseline { .. } => None,
            };
        }
        let limit = self.limit()?;
        let time = if limit == 0.0 { "at once".into() } else { format!("within {}", duration(limit)) };
        let on_average = |milestone| format!("{jobs} {} {time} on average", reach(milestone));
        Some(match (self.metric, self.metric.pooling()) {
            (_, Pooling::Percentile(milestone, 50)) => {
                format!("half of {} {} {time}", definite(jobs), reach(milestone))
            }
            (_, Pooling::Percentile(milestone, percent)) => format!("{percent}% of {jobs} {} {time}", reach(milestone)),
            (Metric::WaitMean, _) => on_average(Milestone::Bound),
            (Metric::TimeToReadyMean, _) => on_average(Milestone::Ready),
            (Metric::TurnaroundMean, _) => on_average(Milestone::Completed),
            _ => return None,
        })
    }

    fn about_the_figure(&self) -> String {
        let label = self.metric.label();
        let figure = match &self.subject {
            Whose::Cluster => format!("the figure for {label}"),
            Whose::Named(name) => format!("{name}'s figure for {label}"),
            Whose::EachWorkload => format!("each workload's figure for {label}"),
        };
        // Times, shares and money read well by their labels alone; a label such as "requeues per job" does not.
        let figure = match self.metric.unit() {
            Unit::Number | Unit::Hours => figure,
            _ if self.metric.pooling() == Pooling::ShareOfJobs => figure,
            _ => figure.replacen("figure for ", "", 1),
        };
        let limit = match self.bound {
            Bound::Fixed(limit) => self.metric.unit().show(limit),
            Bound::Baseline { share: 0.0, amount: 0.0 } => "what it was before".into(),
            Bound::Baseline { share, amount } => {
                let size =
                    if share == 0.0 { self.metric.unit().show(amount.abs()) } else { Unit::Share.show(share.abs()) };
                format!("{size} {} than before", if share + amount > 0.0 { "more" } else { "less" })
            }
        };
        format!("{figure} is {} {limit}", self.side())
    }

    fn side(&self) -> &'static str {
        match (self.at_most, self.strict) {
            (true, false) => "at most",
            (true, true) => "under",
            (false, false) => "at least",
            (false, true) => "over",
        }
    }
}

impl Check {
    /// What was measured: "p95 wait of training is 3 h".
    pub fn in_words(&self) -> String {
        let metric = self.measure.metric;
        let figure = metric.unit().show(self.figure.mean);
        let whose = self.measure.scope.as_ref().map_or(String::new(), |scope| format!(" for {scope}"));
        match self.figure.mean {
            mean if mean.is_nan() => format!("there is no figure{whose}"),
            mean if mean.is_infinite() => format!("too few jobs got there{whose}"),
            _ => format!("{} is {figure}{whose}", figure_name(metric)),
        }
    }
}

fn figure_name(metric: Metric) -> &'static str {
    match metric.unit() {
        Unit::Seconds => metric.label(),
        Unit::Share => "the share",
        _ => "the figure",
    }
}

fn definite(jobs: &str) -> String {
    if jobs.starts_with("each ") { jobs.into() } else { format!("the {jobs}") }
}

fn reach(milestone: Milestone) -> &'static str {
    match milestone {
        Milestone::Bound => "start",
        Milestone::Ready => "are ready",
        Milestone::Completed => "finish",
    }
}

/// "an hour", "90 minutes".
fn duration(seconds: f64) -> String {
    let units = [(86_400.0, "day", "a"), (3600.0, "hour", "an"), (60.0, "minute", "a"), (1.0, "second", "a")];
    match units.into_iter().find(|(length, ..)| seconds % length == 0.0 && seconds / length < 1000.0) {
        Some((length, unit, article)) if seconds == length => format!("{article} {unit}"),
        Some((length, unit, _)) => counted((seconds / length) as usize, unit),
        None => span(seconds),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_read_as_plain_clauses() {
        for (text, words) in [
            ("training.wait_p95_s<=1h", "95% of training jobs start within an hour"),
            ("each.time_to_ready_p50_s<=90m", "half of each workload's jobs are ready within 90 minutes"),
            ("turnaround_mean_s<2d", "jobs finish within 2 days on average"),
            ("wait_p99_s<=0", "99% of jobs start at once"),
            ("failed_share<=1%", "at most 1% of jobs fail"),
            ("a.unfinished_share<=0", "none of the a jobs are left unfinished"),
            ("failed_share<=baseline", "no more of the jobs fail than before"),
            ("gpu_allocation>=80%", "the GPU allocation is at least 80%"),
            ("job.requeues_per_job<=baseline+10%", "job's figure for requeues per job is at most 10% more than before"),
            ("each.wait_p95_s<=baseline", "each workload's p95 wait is at most what it was before"),
        ] {
            assert_eq!(text.parse::<Requirement>().unwrap().in_words(), words);
        }
    }
}
