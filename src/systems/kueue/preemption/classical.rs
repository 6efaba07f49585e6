//! Preemption without fair sharing: a queue takes back what others borrow, and then turns to its own jobs.

use super::super::ledger::{Holder, Search};
use super::super::policies::Preempts;
use super::super::workload::{IN_QUEUE, RECLAIM_WHILE_BORROWING, RECLAMATION, Reason};
use super::{Ask, Victim};
use crate::policy::quota::Charge;

/// How a queue stands to the preemptor's, in the order in which their jobs go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    /// The request fits the quota of a node that is nearer to the preemptor than this queue is.
    Outranked,
    Other,
    Own,
}

/// A queue that has candidates.
#[derive(Clone, Copy)]
struct Source {
    queue: usize,
    /// Its lowest common ancestor with the preemptor's queue.
    ancestor: usize,
    relation: Relation,
    next: Holder,
}

impl Search<'_, '_> {
    pub(super) fn classical_victims(&mut self, ask: &Ask) -> Vec<Victim> {
        let (tree, usage) = (&self.kueue.queues.tree, &self.ledger.usage);
        let is_under_quota =
            ask.short.iter().all(|&column| usage.used(ask.queue, column) < tree.quota(ask.queue, column));
        let preempts_to_borrow = self.kueue.queues.all[ask.queue].policies.borrow_threshold.is_some();
        let must_borrow = !is_under_quota && !preempts_to_borrow;
        let sources = self.sources(ask, must_borrow);
        let has = |relation| sources.iter().any(|source| source.relation == relation);
        let tries: &[bool] = match () {
            () if sources.is_empty() => &[],
            () if must_borrow || !(has(Relation::Outranked) || has(Relation::Other)) => &[true],
            () if !preempts_to_borrow && !has(Relation::Outranked) => &[false, true],
            () => &[true, false],
        };
        let mut found = tries.iter().map(|&may_borrow| self.make_room(ask, sources.clone(), may_borrow));
        found.find(|victims| !victims.is_empty()).unwrap_or_default()
    }

    /// Walks up from the preemptor's queue. One that `must_borrow` can take only from the queues that it outranks.
    fn sources(&self, ask: &Ask, must_borrow: bool) -> Vec<Source> {
        let (tree, usage) = (&self.kueue.queues.tree, &self.ledger.usage);
        let own = |next| Source { queue: ask.queue, ancestor: ask.queue, relation: Relation::Own, next };
        let mut sources = Vec::from_iter(self.candidate_after(ask, ask.queue, None).map(own));
        if self.kueue.queues.all[ask.queue].policies.reclaim == Preempts::Never {
            return sources;
        }
        let (mut request, mut outranks) = (Charge::from_slice(ask.charge), false);
        for (node, ancestor) in tree.path(ask.queue).zip(tree.path(ask.queue).skip(1)) {
            outranks |= request.iter().all(|&(column, amount)| !usage.borrows(node, column, amount));
            request
                .iter_mut()
                .for_each(|(column, amount)| *amount = (*amount - usage.unused_kept(node, *column)).max(0));
            if outranks || !must_borrow {
                let relation = if outranks { Relation::Outranked } else { Relation::Other };
                for &branch in usage.borrowers(ancestor).iter().filter(|&&branch| branch != node) {
                    self.borrowers(ask, branch, &mut |queue, next| {
                        sources.push(Source { queue, ancestor, relation, next })
                    });
                }
            }
        }
        sources
    }

    /// Visits the queues under a node that have candidates, entering only nodes that borrow.
    fn borrowers(&self, ask: &Ask, node: usize, visit: &mut impl FnMut(usize, Holder)) {
        if !self.borrows_what_is_short(ask, node) {
            return;
        }
        if node < self.kueue.queues.all.len() {
            self.candidate_after(ask, node, None).into_iter().for_each(|first| visit(node, first));
        }
        self.ledger.usage.borrowers(node).iter().for_each(|&child| self.borrowers(ask, child, visit));
    }

    /// None if the source's next job may not go for a preemptor that borrows.
    fn reason(&self, ask: &Ask, source: &Source, may_borrow: bool) -> Option<Reason> {
        let (threshold, priority) = (self.kueue.queues.all[ask.queue].policies.borrow_threshold, source.next.priority);
        match source.relation {
            Relation::Own => Some(IN_QUEUE),
            Relation::Outranked => Some(RECLAMATION),
            Relation::Other if Some(priority) <= threshold && priority < ask.place.priority.0 => {
                Some(RECLAIM_WHILE_BORROWING)
            }
            Relation::Other => (!may_borrow).then_some(RECLAMATION),
        }
    }

    fn make_room(&mut self, ask: &Ask, mut sources: Vec<Source>, may_borrow: bool) -> Vec<Victim> {
        let (tree, mut taken, mut made_room) = (&self.kueue.queues.tree, Vec::new(), false);
        let turn = |source: &Source| source.next.turn(source.relation as u8);
        while !made_room && let Some(index) = (0..sources.len()).min_by_key(|&index| turn(&sources[index])) {
            let source = sources[index];
            let mut lenders = tree.path(source.queue).take_while(|&node| node != source.ancestor);
            let still_borrows = lenders.all(|node| self.borrows_what_is_short(ask, node));
            let reason = self.reason(ask, &source, may_borrow).filter(|_| still_borrows);
            if let Some(reason) = reason {
                self.book_job(source.next.job, -1);
                taken.push(Victim { job: source.next.job, reason });
                made_room = self.has_room_for(ask, may_borrow);
            }
            // In a queue that is in order of priority, the jobs behind one that may not go may not go either.
            let is_by_priority = source.next.stays && self.kueue.lines.lanes[source.queue].len() == 1;
            let has_more = reason.is_some() || (still_borrows && !is_by_priority);
            match has_more.then(|| self.candidate_after(ask, source.queue, Some(source.next))).flatten() {
                Some(next) => sources[index].next = next,
                None => _ = sources.swap_remove(index),
            }
        }
        self.put_back(ask, taken, made_room, may_borrow)
    }
}
