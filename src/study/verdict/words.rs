//! A verdict in sentences. They claim no more than the verdict does.

use super::{Change, Ground, Judgement, Verdict, WorkloadVerdict, workload_metric};
use crate::base::text::some_of;
use crate::stats::Unit;

/// How many harmed workloads get a sentence of their own.
const MOST_NAMED: usize = 2;

/// The sentences that are not empty, as one text.
pub fn paragraph(sentences: impl IntoIterator<Item = String>) -> String {
    sentences.into_iter().filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join(" ")
}

impl Verdict {
    /// What happens to lost jobs, to the queue and to the goal, and who pays.
    pub fn in_words(&self) -> String {
        paragraph([self.on_lost_jobs(), self.on_overload(), self.on_goal(), self.on_harm()])
    }

    /// Empty if no job is lost on either side.
    pub fn on_lost_jobs(&self) -> String {
        const SHARE: &str = "The share of jobs that fail or do not finish";
        let lost = &self.lost;
        match lost.judgement {
            _ if lost.old.mean.max(lost.new.mean).max(0.0) == 0.0 => String::new(),
            Judgement::Same => format!("{SHARE} stays at {}.", Unit::Share.show(lost.new.mean)),
            _ => format!("{SHARE} {}.", lost.in_words(Unit::Share)),
        }
    }

    fn on_overload(&self) -> String {
        match (self.ground, self.judgement) {
            (Ground::Overload, Judgement::Worse) => "The queue no longer keeps up, so waits grow without end.".into(),
            (Ground::Overload, _) => "The queue stops growing.".into(),
            _ => String::new(),
        }
    }

    /// Empty if either side has no figure.
    pub fn on_goal(&self) -> String {
        if self.goal.old.mean.is_nan() || self.goal.new.mean.is_nan() {
            return String::new();
        }
        let metric = self.measure.metric;
        let survivors = self.lost.is_sure() && metric.unit() == Unit::Seconds && !metric.is_percentile();
        let opening = if survivors { "Of the jobs that get there, the" } else { "The" };
        let figure = if metric.unit() == Unit::Seconds { "" } else { "figure for " };
        format!("{opening} {figure}{} {}.", self.measure.label(), self.goal.in_words(metric.unit()))
    }

    /// Which workloads are surely worse off. Empty if none is, or there is only one.
    pub fn on_harm(&self) -> String {
        if self.workloads.len() < 2 {
            return String::new();
        }
        let harmed = self.harmed();
        let (named, rest) = harmed.split_at(harmed.len().min(MOST_NAMED));
        let mut sentences: Vec<String> = named.iter().map(|workload| self.on_workload(workload)).collect();
        if !rest.is_empty() {
            let names: Vec<String> = rest.iter().map(|workload| format!("\"{}\"", workload.name)).collect();
            sentences.push(format!("Also worse off: {}.", some_of(&names, 5)));
        }
        sentences.join(" ")
    }

    fn on_workload(&self, workload: &WorkloadVerdict) -> String {
        let metric = workload_metric(self.measure.metric);
        let harm = if workload.lost.judgement == Judgement::Worse {
            format!("the share of its jobs that fail or do not finish {}", workload.lost.in_words(Unit::Share))
        } else {
            let figure = if metric.unit() == Unit::Seconds { "" } else { "figure for " };
            format!("its {figure}{} {}", metric.label(), workload.goal.in_words(metric.unit()))
        };
        format!("The workload \"{}\" is worse off: {harm}.", workload.name)
    }
}

impl Change {
    /// "goes from 4 min to 6 min", with a doubt if there is one.
    pub fn in_words(&self, unit: Unit) -> String {
        let [old, new] = [self.old, self.new].map(|figure| unit.show(figure.mean));
        match self.judgement {
            Judgement::Same => format!("stays at {new}"),
            _ if old == new => format!("stays at about {new}"),
            Judgement::CannotTell if self.difference.mean.is_finite() => {
                format!("goes from {old} to {new}, which may be chance")
            }
            _ => format!("goes from {old} to {new}"),
        }
    }
}
