//! A workload's `replicasNeeded`: how many replicas the load keeps busy in each group that an autoscaler sizes. No
//! manifest says that.

use super::workload::REPLICAS;
use crate::base::text::{quoted, suggest};
use crate::doc::Field;
use std::ops::RangeInclusive;

#[derive(Default)]
pub struct Needs {
    stated: Vec<(String, i64)>,
    /// The groups that have been asked about, each with the replicas that it is made with.
    pub groups: Vec<(String, u32)>,
}

impl Needs {
    pub fn read(field: &Field) -> Self {
        let stated = field.entries().into_iter().map(|(name, replicas)| (name.into(), replicas.need(REPLICAS)));
        Self { stated: stated.collect(), groups: Vec::new() }
    }

    /// The replicas that the autoscaler gives a group which is made with `first`. If the scenario does not say, the
    /// `switch` that turns the autoscaler on is refused by its `key`.
    pub fn of(&mut self, group: &str, first: i64, bounds: RangeInclusive<i64>, (switch, key): (&Field, &str)) -> i64 {
        let (least, most) = bounds.into_inner();
        let stated = self.stated.iter().find(|stated| stated.0 == group).map(|stated| stated.1);
        if least < most || stated.is_some() {
            self.groups.push((group.into(), first as u32));
        }
        if least < most && stated.is_none() {
            let message = format!(
                "sizes {} by a load that no manifest shows; give its workload `replicasNeeded: {{{group}: N}}`, or else \
                 it keeps its {first}",
                quoted(group)
            );
            switch.unsimulated(key, message);
        }
        stated.unwrap_or(first).min(most).max(least)
    }

    /// Refuses the names in `field` that no group has.
    pub fn check_names(&self, field: &Field) {
        let names = || self.groups.iter().map(|group| &*group.0);
        for (name, entry) in field.entries().into_iter().filter(|(name, _)| names().all(|known| known != *name)) {
            entry.invalid(format!("is no group that an autoscaler sizes; {}", suggest(name, names())));
        }
    }
}
