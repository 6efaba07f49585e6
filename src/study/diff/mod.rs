//! Is this change safe? Two scenarios meet the same jobs, and the verdict is on the second.

mod changes;
mod page;

use super::compare::{Portable, Results, SCENARIO, Study};
use super::requirement::Requirement;
use super::verdict::{Ground, Judgement, Verdict};
use crate::doc::{Error, Warning};
use crate::input::{Scenario, Variant};
use crate::stats::Replication;
use changes::Differences;
use rustc_hash::FxHashSet;

/// The stored old side. The new side is the folder's `scenario.yaml`.
const OLD_SCENARIO: &str = "old.yaml";
/// With fewer, even a change that fails half of the jobs may not be told from chance.
const LEAST_REPLICATIONS: u32 = 8;
/// The keys that decide which jobs are measured. Both sides take the old side's.
const SAMPLING: [&str; 5] = ["seed", "replications", "horizon", "warmup", "overtime"];

/// Both sides of a change, checked and ready to run as the variants `old` and `new`.
pub struct Diff {
    pub study: Study,
    sides: [Scenario; 2],
    changes: Differences,
}

/// What it takes to write a result folder.
pub struct Stored {
    pub identity: String,
    /// The histories that the sides replay.
    pub inputs: Vec<String>,
    /// Each side's file name and text.
    pub files: Vec<(String, String)>,
}

impl Diff {
    /// `replications` is the user's own choice, if there is one.
    pub fn new(
        old: &Scenario,
        new: &Scenario,
        replications: Option<u32>,
        requirements: Vec<Requirement>,
        command: String,
    ) -> Result<Self, Error> {
        if replications == Some(1) {
            return Err(Error::new("--replications: one cannot tell a change from chance; write 8 or more"));
        }
        let mut warnings = Vec::new();
        if old.has_variants() || new.has_variants() {
            let message = "`sweep` and `variants` are for `run`; each side is its scenario without them";
            warnings.push(Warning::new("variants-ignored", message));
        }
        let written = [old, new].map(Scenario::without_variants);
        // Building a side also marks the keys that it reads, which are the ones whose changes may be shown.
        let own =
            Error::all(written.iter().map(|side| side.build().map(|built| (built.replications, built.warnings))))?;
        let [(old_replications, old_warnings), (_, new_warnings)] = &own[..] else {
            unreachable!("there are two sides")
        };
        warnings.extend(of_both_sides(old_warnings, new_warnings));
        let changes = Differences::between(&written[0], &written[1])?;
        for change in changes.read.iter().filter(|change| SAMPLING.contains(&&*change.key)) {
            let message = format!("both sides run with the old `{}`, so that they meet the same jobs", change.key);
            warnings.push(Warning::new("same-jobs", message));
        }
        let replications = replications.unwrap_or(LEAST_REPLICATIONS.max(*old_replications));
        let old = written[0].set("replications", &replications.to_string())?;
        let new = written[1].with_keys_of(&old, &SAMPLING)?;
        let side = |name: &str, scenario: &Scenario| Variant::alone(name, scenario.clone());
        let mut study = Study::of_variants(vec![side("old", &old), side("new", &new)], requirements, command)?;
        study.design.warnings = warnings;
        Ok(Self { study, sides: [old, new], changes })
    }

    pub fn stored(&self) -> Result<Stored, Error> {
        let portable = |side| Portable::of(side, &self.study.design.requirements);
        let [old, new] = [portable(&self.sides[0])?, portable(&self.sides[1])?];
        Ok(Stored {
            identity: format!("{} {}", old.identity, new.identity),
            inputs: old.files.into_values().chain(new.files.into_values()).collect(),
            files: vec![(OLD_SCENARIO.into(), old.stored), (SCENARIO.into(), new.stored)],
        })
    }

    /// `replications` are all of the study's, in its order.
    pub fn judge(self, replications: Vec<Replication>) -> Judged {
        let results = Results::new(self.study.design, replications);
        let comparison = results.comparison();
        let verdict = comparison.verdict(1, 0);
        let answer = match (verdict.judgement, verdict.ground) {
            (Judgement::Worse, Ground::LostJobs) => Answer::LosesJobs,
            (Judgement::Worse, Ground::Overload) => Answer::Overloads,
            _ if !comparison.meets_requirements(1) => Answer::MissesTarget,
            _ if verdict.loses_more() => Answer::MayLoseJobs,
            _ => Answer::KeepsJobs,
        };
        Judged { results, changes: self.changes, verdict, answer }
    }
}

/// The new side's warnings, and those of the old side that the new one does not have at some file and line of its own.
fn of_both_sides(old: &[Warning], new: &[Warning]) -> Vec<Warning> {
    fn placeless(warning: &Warning) -> &str {
        warning.message.split_once(": ").map_or(&warning.message, |(_, rest)| rest)
    }
    let still_there: FxHashSet<&str> = new.iter().map(placeless).collect();
    let gone = old.iter().filter(|warning| !still_there.contains(placeless(warning)));
    let gone = gone.map(|warning| Warning::new(&warning.code, format!("{} (before the change only)", warning.message)));
    new.iter().cloned().chain(gone).collect()
}

/// The gravest thing that holds of the change.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    LosesJobs,
    Overloads,
    MissesTarget,
    /// Notably more jobs were lost, but that may be chance.
    MayLoseJobs,
    KeepsJobs,
}

pub struct Judged {
    results: Results,
    changes: Differences,
    verdict: Verdict,
    answer: Answer,
}

impl Judged {
    /// False if the new side clearly loses more jobs, lets a queue grow without end, or misses a requirement.
    pub fn passes(&self) -> bool {
        matches!(self.answer, Answer::KeepsJobs | Answer::MayLoseJobs)
    }
}
