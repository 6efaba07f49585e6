//! Says in the trace why jobs from before the run still wait: a line `blocked` for each, with its place in its queue.

use super::admission::Admission;
use super::assignment::{Mode, Scan};
use super::workload::Standing;
use crate::api::{Note, Orders};
use crate::base::order::Arrange;
use crate::base::text::some_of;
use crate::base::time::{self, NEVER};
use crate::cluster::{JobId, World};
use crate::policy::line::PlaceInLine;
use rustc_hash::FxHashMap;
use serde_json::json;

/// How many holders of a quota are named.
const NAMED: usize = 3;

#[derive(Clone)]
struct Blocker {
    /// One word, for programs.
    cause: &'static str,
    why: String,
}

fn blocker(cause: &'static str, why: impl Into<String>) -> Blocker {
    Blocker { cause, why: why.into() }
}

impl Admission<'_> {
    pub fn explain_waits(&mut self, world: &World, orders: &mut Orders) {
        let jobs = std::mem::take(&mut self.unexplained);
        if !orders.are_traced() {
            return;
        }
        let queues = 0..self.kueue.queues.all.len();
        let lines: Vec<Vec<PlaceInLine>> =
            queues.map(|queue| self.waiting.in_order(queue, &self.consumption)).collect();
        let places: FxHashMap<JobId, usize> = lines
            .iter()
            .flat_map(|line| line.iter().enumerate().map(|(index, place)| (place.job, index + 1)))
            .collect();
        let mut by_line = FxHashMap::default();
        for job in jobs.into_iter().filter(|&job| world.jobs[job].phase.is_waiting()) {
            let (member, workload) = (self.member(job, world), &self.workloads[job]);
            let (place, back_at) = (workload.place, workload.back_at);
            let fault = self.kueue.faults[world.jobs[job].class as usize].as_ref();
            let found = match (&member.queue, workload.standing) {
                (_, Standing::Admitted) => continue,
                (Err(why), _) => blocker("never", why),
                _ if fault.is_some() => blocker("never", fault.cloned().unwrap_or_default()),
                (_, Standing::Chosen) => blocker("blockAdmission", "it is next, once all admitted jobs are ready"),
                (&Ok(queue), Standing::Waiting) => {
                    let own = by_line.entry(place.class).or_insert_with(|| self.shortage(&place, queue, world));
                    own.clone().unwrap_or_else(|| self.hold_up(job, queue, &lines[queue], world))
                }
                _ if back_at != NEVER && back_at > world.now => {
                    blocker("backoff", format!("it backs off for another {}", time::format(back_at - world.now)))
                }
                _ => blocker("eviction", "its pods are being deleted"),
            };
            let queue = member.queue.as_ref().ok().map(|&queue| self.kueue.queues.name(queue));
            let details = [
                ("queue", json!(queue)),
                ("place", json!(places.get(&job))),
                ("cause", json!(found.cause)),
                ("why", json!(found.why)),
            ];
            let details = details.into_iter().map(|(key, value)| (key.into(), value)).collect();
            orders.note(|| Note { event: "blocked", job: Some(job), pod: None, details });
        }
    }

    /// Why a job waits that would fit.
    fn hold_up(&self, job: JobId, queue: usize, line: &[PlaceInLine], world: &World) -> Blocker {
        let own = &self.kueue.queues.all[queue];
        match self.waiting.head(queue, &self.consumption).or(line.first().copied()) {
            _ if self.is_blocked() => {
                blocker("blockAdmission", "nothing is admitted until all admitted jobs are ready")
            }
            Some(head) if head.job != job => {
                let order = if own.policies.strict { ", which is StrictFIFO" } else { "" };
                blocker("order", format!("it waits behind {} in {}{order}", world.job_name(head.job), own.name))
            }
            _ => blocker("reserved", "the quota that it would borrow is kept for the head of another queue"),
        }
    }

    /// What a job lacks, if anything.
    fn shortage(&mut self, place: &PlaceInLine, queue: usize, world: &World) -> Option<Blocker> {
        let assignment = self.search(&[], world).assign(place, Scan::From(&[]));
        if assignment.mode == Mode::Fit {
            return None;
        } else if assignment.mode == Mode::Preempt {
            let names: Vec<String> = assignment.victims.iter().map(|victim| world.job_name(victim.job)).collect();
            return Some(blocker(
                "preemption",
                format!("at its turn it takes the quota of {}", some_of(&names, NAMED)),
            ));
        }
        let (queues, demand) = (&self.kueue.queues, &self.kueue.demands[world.jobs[place.job].class as usize]);
        // The pod sets are taken together in the first flavor of each need.
        let mut charge = Default::default();
        for (set, need) in demand.sets.iter().flat_map(|set| set.needs.iter().map(move |need| (set, need))) {
            let offer = &queues.all[queue].groups[need.group].offers[need.choices[0].offer];
            need.costs(&offer.columns, set.min_count).for_each(|cost| super::demand::add_cost(&mut charge, cost));
        }
        let is_short = |cost: &&(usize, i64)| !self.ledger.usage.fits(queue, &[**cost]);
        let has_quota = assignment.picks.len() == demand.sets.iter().map(|set| set.needs.len()).sum::<usize>()
            && self.ledger.usage.fits(queue, &assignment.grant.charge);
        let short = assignment.grant.charge.iter().chain(&charge).find(is_short).filter(|_| !has_quota);
        let Some(&(column, amount)) = short else {
            return Some(blocker("topology", "it has the quota, but no domain of the topology has room for its pods"));
        };
        let free = queues.columns[column].quantity(self.ledger.usage.available(queue, column).max(0));
        let holders = self.holders_of(queue, column, world);
        let why =
            format!("it needs {}, and {} has {free} free{holders}", queues.show(column, amount), queues.name(queue));
        Some(blocker("quota", why))
    }

    /// The largest of the jobs that hold a queue's own quota of a column or borrow in its tree, for a sentence.
    fn holders_of(&self, queue: usize, column: usize, world: &World) -> String {
        let queues = &self.kueue.queues;
        let held = |job: JobId| {
            let workload =
                self.workloads.get(job).filter(|own| matches!(own.standing, Standing::Admitted | Standing::Leaving))?;
            let other = workload.grant.queue;
            let is_rival =
                queues.tree.root(other) == queues.tree.root(queue) && self.ledger.usage.borrows(other, column, 0);
            let amount = workload.grant.charge.iter().find(|cost| cost.0 == column)?.1;
            (other == queue || is_rival).then_some((amount, job, other))
        };
        let mut holders: Vec<_> = world.jobs.ids().filter_map(held).collect();
        holders.arrange_by_key(|holder| std::cmp::Reverse(holder.0));
        let name = |&(amount, job, other): &(i64, JobId, usize)| {
            let borrowed = if other == queue { String::new() } else { format!(", borrowed by {}", queues.name(other)) };
            format!("{} ({}{borrowed})", world.job_name(job), queues.columns[column].quantity(amount))
        };
        let names: Vec<String> = holders.iter().map(name).collect();
        if names.is_empty() { String::new() } else { format!("; held by {}", some_of(&names, NAMED)) }
    }
}
