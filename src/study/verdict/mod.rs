//! Is a change for the better, for whom, and at what loss? Every study asks here, and its page only words the answer.
//!
//! Lost jobs come before any mean, since a mean covers only the jobs that got there.

mod words;
mod workloads;

pub use words::paragraph;
pub use workloads::{WorstOff, change_cell, workload_metric, workload_table, worst_off};

use crate::base::order::Arrange;
use crate::report::figure_json;
use crate::stats::{Better, Estimate, Measure, Metric, Replication, Sample, is_overloaded};
use serde::Serialize;
use serde_json::{Value, json};

/// The chance that a verdict, or a set of them, claims a difference where there is none.
const FALSE_CLAIMS: f64 = 0.05;
/// A difference in the share of lost jobs that counts against a mean even where it may be chance.
const NOTABLE_LOSS: f64 = 0.01;

/// What is to be made small, or large.
#[derive(Clone, Debug)]
pub struct Goal {
    pub measure: Measure,
    pub maximize: bool,
}

impl Goal {
    /// A metric of the whole cluster, in the direction in which it is better.
    pub fn of(metric: Metric) -> Self {
        Self { measure: Measure::of_cluster(metric), maximize: metric.better() == Better::Higher }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    Better,
    Worse,
    /// Every replication gave the same figure.
    Same,
    /// The difference may be chance.
    CannotTell,
}

/// What decided a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    LostJobs,
    Overload,
    Goal,
}

/// One figure before and after, on the same jobs.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub old: Estimate,
    pub new: Estimate,
    /// New minus old, with a plain 95% interval.
    pub difference: Estimate,
    pub judgement: Judgement,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub judgement: Judgement,
    pub ground: Ground,
    /// The share of the cluster's jobs that are lost.
    pub lost: Change,
    /// What `goal` is a change in.
    pub measure: Measure,
    pub goal: Change,
    /// Each of the new side's workloads.
    pub workloads: Vec<WorkloadVerdict>,
}

#[derive(Clone, Debug)]
pub struct WorkloadVerdict {
    pub name: String,
    pub judgement: Judgement,
    pub lost: Change,
    /// The change in the [`workload_metric`] of the goal.
    pub goal: Change,
}

impl Verdict {
    /// How `new` compares with `old`, whose replications met the same jobs.
    /// This is one of `comparisons` that share the 5% chance of a false claim.
    pub fn of(new: &[Replication], old: &[Replication], goal: &Goal, comparisons: usize) -> Self {
        let count = Sample::workloads(new).count();
        let risk = FALSE_CLAIMS / comparisons.max(1) as f64;
        // Where jobs are lost, half of the risk goes to testing that, in the cluster and in each workload.
        let loses_jobs = new.iter().chain(old).any(|run| run.cluster.lost() > 0.0);
        let goal_risk = if loses_jobs { risk / 2.0 } else { risk };
        let loss_risk = risk / 2.0 / if count > 1 { count as f64 + 1.0 } else { 1.0 };

        let metric = workload_metric(goal.measure.metric);
        let of_workload = |(name, sample): (&str, Sample)| {
            let before = sample.counterpart(old);
            // A workload that is new is held to the share of jobs that the cluster lost before.
            let lost = Change::in_lost_jobs(
                sample,
                if before.is_empty() { Sample::of_cluster(old) } else { before },
                loss_risk,
            );
            let goal = Change::in_metric(sample, before, metric, false, goal_risk / count as f64);
            let judgement = if lost.is_sure() { lost.judgement } else { weighed(&goal, &lost) };
            WorkloadVerdict { name: name.into(), judgement, lost, goal }
        };
        let workloads: Vec<WorkloadVerdict> = Sample::workloads(new).map(of_workload).collect();
        let lost = Change::in_lost_jobs(Sample::of_cluster(new), Sample::of_cluster(old), loss_risk);
        let measure = goal.measure.clone();
        let goal =
            Change::in_metric(measure.sample(new), measure.sample(old), measure.metric, goal.maximize, goal_risk);

        let losses = || workloads.iter().map(|workload| &workload.lost).chain([&lost]);
        let surely = |judgement| losses().any(|lost| lost.judgement == judgement);
        let (judgement, ground) = if surely(Judgement::Worse) {
            (Judgement::Worse, Ground::LostJobs)
        } else if surely(Judgement::Better) {
            (Judgement::Better, Ground::LostJobs)
        } else if let Some(judgement) = on_overload(new, old, goal_risk) {
            (judgement, Ground::Overload)
        } else {
            (weighed(&goal, &lost), Ground::Goal)
        };
        Self { judgement, ground, lost, measure, goal, workloads }
    }

    /// Whether the new side loses more jobs: surely, in the cluster or in one workload, or perhaps by chance but by
    /// more than a percentage point. Its means are then no reason to choose it.
    pub fn loses_more(&self) -> bool {
        self.surely_loses_more() || self.lost.difference.mean > NOTABLE_LOSS
    }

    pub fn surely_loses_more(&self) -> bool {
        self.judgement == Judgement::Worse && self.ground == Ground::LostJobs
    }

    /// The workloads that are surely worse off: first those that lose more jobs, and then by how much.
    pub fn harmed(&self) -> Vec<&WorkloadVerdict> {
        let harm = |workload: &WorkloadVerdict| match workload.lost.judgement {
            Judgement::Worse => (1, workload.lost.difference.mean),
            _ => (0, workload.goal.difference.mean),
        };
        let mut harmed: Vec<_> =
            self.workloads.iter().filter(|workload| workload.judgement == Judgement::Worse).collect();
        harmed.arrange_by(|a, b| harm(b).partial_cmp(&harm(a)).unwrap_or(std::cmp::Ordering::Equal));
        harmed
    }

    pub fn json(&self) -> Value {
        let metric = workload_metric(self.measure.metric).name();
        let workload = |workload: &WorkloadVerdict| {
            let WorkloadVerdict { name, judgement, lost, goal } = workload;
            (name.clone(), json!({"judgement": judgement, "lost_share": lost.json(), metric: goal.json()}))
        };
        json!({
            "judgement": self.judgement,
            "ground": self.ground,
            "goal": self.measure.name(),
            "lost_share": self.lost.json(),
            self.measure.name(): self.goal.json(),
            "workloads": self.workloads.iter().map(workload).collect::<Value>(),
        })
    }
}

/// The goal's judgement, unless the side that it favours may lose notably more jobs, or other jobs are lost.
fn weighed(goal: &Change, lost: &Change) -> Judgement {
    match goal.judgement {
        Judgement::Better if lost.difference.mean > NOTABLE_LOSS => Judgement::CannotTell,
        Judgement::Worse if lost.difference.mean < -NOTABLE_LOSS => Judgement::CannotTell,
        Judgement::Same => lost.judgement,
        judgement => judgement,
    }
}

/// Some if one side's queue keeps growing, and the other's surely does so less often.
fn on_overload(new: &[Replication], old: &[Replication], risk: f64) -> Option<Judgement> {
    let growing = |run: &Replication| f64::from(run.overloaded);
    let judgement = judged(Estimate::of_difference(new.iter().map(growing), old.iter().map(growing)), risk);
    (is_overloaded(new) != is_overloaded(old) && judgement != Judgement::CannotTell).then_some(judgement)
}

/// Of a difference in a figure that is better low.
fn judged(difference: Estimate, risk: f64) -> Judgement {
    // The first test is the cheaper, and most differences fail it.
    if !difference.excludes_zero() || !difference.with_confidence(1.0 - risk).excludes_zero() {
        Judgement::CannotTell
    } else if difference.mean < 0.0 {
        Judgement::Better
    } else {
        Judgement::Worse
    }
}

impl Change {
    fn in_lost_jobs(new: Sample, old: Sample, risk: f64) -> Self {
        let difference = new.difference(old, Metric::LostShare);
        let same = new.iter().zip(old.iter()).all(|(new, old)| new.lost().max(0.0) == old.lost().max(0.0));
        let judgement = if same { Judgement::Same } else { judged(difference, risk) };
        Self { old: old.lost(), new: new.lost(), difference, judgement }
    }

    fn in_metric(new: Sample, old: Sample, metric: Metric, maximize: bool, risk: f64) -> Self {
        let difference = new.difference(old, metric);
        let judgement = match () {
            () if old.is_empty() || new.is_empty() => Judgement::CannotTell,
            () if new.equals(old, metric) => Judgement::Same,
            () => judged(if maximize { difference.negated() } else { difference }, risk),
        };
        Self { old: old.estimate(metric), new: new.estimate(metric), difference, judgement }
    }

    pub fn is_sure(&self) -> bool {
        matches!(self.judgement, Judgement::Better | Judgement::Worse)
    }

    fn json(&self) -> Value {
        let [old, new, difference] = [self.old, self.new, self.difference].map(figure_json);
        json!({"judgement": self.judgement, "old": old, "new": new, "difference": difference})
    }
}

#[cfg(test)]
pub mod tests;
