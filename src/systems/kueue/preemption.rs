//! Whom a job that does not fit may preempt.

use super::admission::{Admission, Standing};
use crate::cluster::JobId;
use crate::policy::line::Place;
use std::cmp::Reverse;

impl Admission<'_> {
    /// The fewest jobs whose quota lets the job at `place` in queue `index` fit.
    pub fn victims(&mut self, index: usize, place: &Place) -> Option<Vec<JobId>> {
        let queue = &self.kueue.queues.all[index];
        if queue.within == "Never" && queue.reclaim == "Never" {
            return None;
        }
        if queue.borrow_threshold.is_none() && !self.usage.lacks_only_its_own(&self.kueue.plans[place.class as usize]) {
            return None;
        }
        let candidates = self.candidates(index, place);
        let own: Vec<_> = candidates.iter().copied().filter(|candidate| candidate.1 == index).collect();
        // To borrow, it may preempt in other queues only those below its threshold.
        let below = |&(job, other): &(JobId, usize)| {
            let priority = self.states[job].place.priority.0;
            other == index
                || queue.borrow_threshold.is_some_and(|threshold| priority <= threshold && priority < place.priority.0)
        };
        let while_borrowing: Vec<_> =
            if queue.borrow_threshold.is_some() { candidates.iter().copied().filter(below).collect() } else { own };
        let reclaims = candidates.len() > while_borrowing.len();
        reclaims
            .then(|| self.make_room(index, place, &candidates, false))
            .flatten()
            .or_else(|| self.make_room(index, place, &while_borrowing, true))
    }

    /// Jobs with their queues: first those that are leaving anyway, then other queues', the lowest, and the newest.
    fn candidates(&self, index: usize, place: &Place) -> Vec<(JobId, usize)> {
        let (queue, mut found) = (&self.kueue.queues.all[index], Vec::new());
        for &other in &queue.cohort {
            let policy = if other == index { queue.within } else { queue.reclaim };
            let may_go = |job: &&JobId| {
                let theirs = &self.states[**job].place;
                match policy {
                    "LowerPriority" => theirs.priority.0 < place.priority.0,
                    "LowerOrNewerEqualPriority" => (theirs.priority, theirs.time) > (place.priority, place.time),
                    _ => true,
                }
            };
            if policy != "Never" {
                found.extend(self.queues[other].holders.iter().filter(may_go).map(|&job| (job, other)));
            }
        }
        found.sort_unstable_by_key(|&(job, other)| {
            let state = &self.states[job];
            (
                state.standing != Standing::Leaving,
                other == index,
                state.place.priority.0,
                Reverse((state.admitted_at, state.place.serial)),
            )
        });
        found
    }

    /// Takes candidates away until the job fits, then puts back, last first, each that can stay.
    fn make_room(
        &mut self,
        index: usize,
        place: &Place,
        candidates: &[(JobId, usize)],
        may_borrow: bool,
    ) -> Option<Vec<JobId>> {
        let (plan, cells) = (&self.kueue.plans[place.class as usize], &self.usage.quotas.cells);
        let wanted =
            |cell: usize| plan.sets.iter().flatten().flatten().any(|cost| cells[cost.0].pool == cells[cell].pool);
        let (mut taken, mut fits) = (Vec::new(), false);
        for &(job, queue) in candidates {
            let charge = &self.states[job].charge;
            if !fits && charge.iter().any(|&(cell, _)| wanted(cell) && (queue == index || self.usage.borrows(cell, 0)))
            {
                self.usage.book(charge, -1);
                taken.push(job);
                fits = self.usage.assign(plan, may_borrow, false).is_some();
            }
        }
        let mut victims = Vec::new();
        for job in taken.into_iter().rev() {
            self.usage.book(&self.states[job].charge, 1);
            if fits && self.usage.assign(plan, may_borrow, false).is_none() {
                self.usage.book(&self.states[job].charge, -1);
                victims.push(job);
            }
        }
        victims.iter().for_each(|&job| self.usage.book(&self.states[job].charge, 1));
        (!victims.is_empty()).then_some(victims)
    }
}
