//! `arrivals.only`: which of a history's jobs a workload replays.

use crate::base::text::{quoted, suggest};
use crate::doc::Field;
use crate::doc::format::{Text, WEIGHT};
use crate::history::{History, JobGroup, LoggedJob};
use std::ops::Range;

pub struct Selection {
    /// For each of [`JobGroup::NAMES`], those that are wanted; all if there is none.
    names: [Vec<String>; 3],
    /// Of the whole job.
    cpus: Range<f64>,
    gpus: Range<f64>,
}

impl Selection {
    pub fn read(field: &Field) -> Self {
        field.only(&["workload", "queue", "namespace", "cpu", "gpus"]);
        let names = |key: &'static str| match field.get(key).node() {
            Some(node) if node.is_list() => field.get(key).unlisted().texts(),
            _ => field.get(key).opt(Text).into_iter().collect(),
        };
        Self {
            names: JobGroup::NAMES.map(|(key, _)| names(key)),
            cpus: amounts(&field.get("cpu")),
            gpus: amounts(&field.get("gpus")),
        }
    }

    /// The places of the jobs that it takes.
    pub fn apply(&self, history: &History, field: &Field) -> Vec<u32> {
        let is_same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let mut takes_group = vec![true; history.groups.len()];
        for ((key, name_of), wanted) in
            JobGroup::NAMES.into_iter().zip(&self.names).filter(|(_, wanted)| !wanted.is_empty())
        {
            let known = || history.groups.iter().map(name_of);
            for name in wanted.iter().filter(|name| !known().any(|known| is_same(known, name))) {
                let hint = suggest(name, known().filter(|known| !known.is_empty()));
                field.get(key).invalid(format!("{} is not in the history; {hint}", quoted(name)));
            }
            for (takes, name) in takes_group.iter_mut().zip(known()) {
                *takes &= wanted.iter().any(|wanted| is_same(wanted, name));
            }
        }
        let takes = |job: &LoggedJob| {
            let [cpus, _, gpus] = job.size.amounts();
            takes_group[job.group as usize] && self.cpus.contains(&cpus) && self.gpus.contains(&gpus)
        };
        (0..).zip(&history.jobs).filter(|(_, job)| takes(job)).map(|(index, _)| index).collect()
    }
}

/// `{from, below}`, of which either may be left out, or one amount.
fn amounts(field: &Field) -> Range<f64> {
    if field.node().is_some_and(|node| !node.is_map()) {
        let amount = field.need(WEIGHT);
        return amount..amount.next_up();
    }
    field.only(&["from", "below"]);
    field.get("from").opt(WEIGHT).unwrap_or(0.0)..field.get("below").opt(WEIGHT).unwrap_or(f64::INFINITY)
}
