//! Whom a job that does not fit may preempt.
//!
//! No list of all candidates is ever made. Each queue keeps its holders in the order in which they would go, and a
//! search draws from the queues that borrow, one job at a time, only until the preemptor fits.

mod classical;
mod fair;

use super::ledger::{Holder, Search};
use super::policies::Preempts;
use super::topology::Request;
use super::workload::Reason;
use crate::cluster::JobId;
use crate::policy::line::PlaceInLine;
use std::cmp::Reverse;
use std::ops::Bound;

/// What a preemptor needs.
pub struct Ask<'q> {
    pub place: &'q PlaceInLine,
    pub queue: usize,
    pub charge: &'q [(usize, i64)],
    /// A victim must use one of these columns.
    pub short: &'q [usize],
    pub requests: &'q [Request],
}

#[derive(Clone, Copy)]
pub struct Victim {
    pub job: JobId,
    pub reason: Reason,
}

impl Holder {
    /// Its turn against candidates of other queues. `group` is higher for those that are spared longer.
    fn turn(&self, group: u8) -> (bool, u8, i64, Reverse<(u64, u64)>) {
        (self.stays, group, self.priority, self.admission)
    }
}

impl Search<'_, '_> {
    /// As few jobs as let the preemptor fit, or none if it cannot be made to.
    #[inline]
    pub fn victims(&mut self, ask: &Ask) -> Vec<Victim> {
        if !self.kueue.queues.all[ask.queue].policies.ever_preempts() {
            return Vec::new();
        }
        match self.kueue.config.fair_sharing {
            Some(strategies) => self.fair_victims(ask, strategies),
            None => self.classical_victims(ask),
        }
    }

    /// Whether a queue or a cohort is above its quota in something that the preemptor lacks.
    #[inline]
    fn borrows_what_is_short(&self, ask: &Ask, node: usize) -> bool {
        ask.short.iter().any(|&column| self.ledger.usage.borrows(node, column, 0))
    }

    /// The next job of a queue that the preemptor's policies allow it to take.
    fn candidate_after(&self, ask: &Ask, queue: usize, after: Option<Holder>) -> Option<Holder> {
        let policies = &self.kueue.queues.all[ask.queue].policies;
        let (policy, priority) =
            (if queue == ask.queue { policies.within } else { policies.reclaim }, ask.place.priority.0);
        let highest = match policy {
            Preempts::Never => return None,
            Preempts::LowerPriority => priority - 1,
            Preempts::LowerOrNewerEqualPriority => priority,
            Preempts::Any => i64::MAX,
        };
        let may_go = |holder: &Holder| {
            let theirs = &self.workloads[holder.job];
            let is_older_equal = holder.priority == priority && theirs.place.time <= ask.place.time;
            holder.priority <= highest
                && !(policy == Preempts::LowerOrNewerEqualPriority && is_older_equal)
                && theirs.grant.charge.iter().any(|cost| ask.short.contains(&cost.0))
                && !self.gone.contains(&holder.job)
        };
        if self.kueue.lines.lanes[queue].len() > 1 {
            let usage = |job: JobId| self.consumption.rank(self.kueue.lines.of(&self.workloads[job].place).lane);
            let ranked =
                self.holders_in(queue).iter().map(|&holder| Holder { usage: Reverse(usage(holder.job)), ..holder });
            return ranked.filter(|holder| Some(*holder) > after && may_go(holder)).min();
        }
        let later = self.holders_in(queue).range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        later.copied().take_while(|holder| !holder.stays || holder.priority <= highest).find(may_go)
    }

    fn has_room_for(&mut self, ask: &Ask, may_borrow: bool) -> bool {
        let usage = &self.ledger.usage;
        usage.fits(ask.queue, ask.charge)
            && (may_borrow || ask.charge.iter().all(|&(column, amount)| !usage.borrows(ask.queue, column, amount)))
            && (ask.requests.is_empty() || self.ledger.room.find(ask.requests, false, self.world).is_some())
    }

    /// Puts the jobs that were `taken` back on the ledger. If they made room, it gives those that must really go.
    fn put_back(&mut self, ask: &Ask, mut taken: Vec<Victim>, made_room: bool, may_borrow: bool) -> Vec<Victim> {
        for index in (0..taken.len().saturating_sub(1)).rev().filter(|_| made_room) {
            self.book_job(taken[index].job, 1);
            if self.has_room_for(ask, may_borrow) {
                taken.swap_remove(index);
            } else {
                self.book_job(taken[index].job, -1);
            }
        }
        taken.iter().for_each(|victim| self.book_job(victim.job, 1));
        if made_room { taken } else { Vec::new() }
    }
}
