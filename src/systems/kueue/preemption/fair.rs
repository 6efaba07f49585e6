//! Preemption under fair sharing: jobs go from the branch that borrows the largest share, while that evens things out.

use super::super::config::FairSharing;
use super::super::ledger::{Holder, Search};
use super::super::policies::Preempts;
use super::super::workload::{FAIR_SHARING, IN_QUEUE, RECLAMATION, Reason};
use super::{Ask, Victim};
use crate::policy::quota::Share;
use std::cmp::Reverse;

/// A queue that has candidates.
#[derive(Clone, Copy)]
struct Source {
    queue: usize,
    /// The two nodes whose shares are compared: on the preemptor's side, and on this queue's.
    sides: [usize; 2],
    next: Holder,
}

/// The jobs that have been taken off the ledger so far.
#[derive(Default)]
struct Taken {
    victims: Vec<Victim>,
    made_room: bool,
}

impl Search<'_, '_> {
    /// Shares are judged with the preemptor on the ledger.
    pub(super) fn fair_victims(&mut self, ask: &Ask, strategies: FairSharing) -> Vec<Victim> {
        self.ledger.usage.book(ask.queue, ask.charge, 1);
        let reclaims = self.kueue.config.gates.preempt_within_nominal && !self.borrows_what_is_short(ask, ask.queue);
        let (mut sources, mut taken) = (self.fair_sources(ask, reclaims), Taken::default());
        let mut refused = Vec::<Source>::new();
        while !taken.made_room
            && let Some(index) = self.richest(ask, &mut sources)
        {
            let source = sources[index];
            let [own, theirs] = source.sides.map(|side| self.ledger.usage.share(side));
            let mut next = Some(source.next);
            let reason = if source.queue == ask.queue {
                IN_QUEUE
            } else if reclaims {
                RECLAMATION
            } else {
                FAIR_SHARING
            };
            if source.queue != ask.queue && !reclaims {
                next = match strategies.final_share {
                    true if own <= theirs => self.first_that_leaves(ask, &source, own),
                    _ => next.filter(|_| own < theirs),
                };
                if next != Some(source.next) && refused.iter().all(|known| known.queue != source.queue) {
                    refused.push(source);
                }
            }
            next.into_iter().for_each(|holder| self.take(ask, holder, reason, &mut taken));
            match next.and_then(|holder| self.candidate_after(ask, source.queue, Some(holder))) {
                Some(next) => sources[index].next = next,
                None => _ = sources.swap_remove(index),
            }
        }
        // The second strategy takes at most one job from each queue.
        let has_second = strategies.final_share && strategies.initial_share;
        while has_second
            && !taken.made_room
            && let Some(index) = self.richest(ask, &mut refused)
        {
            let source = refused.swap_remove(index);
            let [own, theirs] = source.sides.map(|side| self.ledger.usage.share(side));
            if own < theirs {
                self.take(ask, source.next, FAIR_SHARING, &mut taken);
            }
        }
        self.ledger.usage.book(ask.queue, ask.charge, -1);
        self.put_back(ask, taken.victims, taken.made_room, true)
    }

    fn fair_sources(&self, ask: &Ask, reclaims: bool) -> Vec<Source> {
        let (tree, usage) = (&self.kueue.queues.tree, &self.ledger.usage);
        let own = |next| Source { queue: ask.queue, sides: [ask.queue; 2], next };
        let mut sources = Vec::from_iter(self.candidate_after(ask, ask.queue, None).map(own));
        if self.kueue.queues.all[ask.queue].policies.reclaim == Preempts::Never {
            return sources;
        }
        // The preemptor's side can only lose by jobs that go from under it. Until some can, a lower share is safe.
        for (node, ancestor) in tree.path(ask.queue).zip(tree.path(ask.queue).skip(1)) {
            let least = if reclaims || !sources.is_empty() { Share::default() } else { usage.share(node) };
            for &branch in usage.borrowers(ancestor) {
                // A queue with an equal share is safe too, if any job that it lost would leave it with less.
                let would_fall =
                    || tree.height(branch) == 0 && ask.short.iter().all(|&column| usage.share_rests_on(branch, column));
                let share = usage.share(branch);
                if share >= least && branch != node && !(share == least && would_fall()) {
                    self.add_borrowers(ask, branch, [node, branch], &mut sources);
                }
            }
        }
        sources
    }

    fn add_borrowers(&self, ask: &Ask, node: usize, sides: [usize; 2], sources: &mut Vec<Source>) {
        if node < self.kueue.queues.all.len() && self.borrows_what_is_short(ask, node) {
            sources.extend(self.candidate_after(ask, node, None).map(|next| Source { queue: node, sides, next }));
        }
        self.ledger.usage.borrowers(node).iter().for_each(|&child| self.add_borrowers(ask, child, sides, sources));
    }

    /// Goes down from the root to the child with the highest share, among those that borrow and have candidates.
    fn richest(&self, ask: &Ask, sources: &mut Vec<Source>) -> Option<usize> {
        let (tree, usage) = (&self.kueue.queues.tree, &self.ledger.usage);
        sources.retain(|source| {
            let mut path = tree.path(source.queue).take_while(|&node| Some(node) != tree.parent(source.sides[1]));
            source.queue == ask.queue || path.all(|node| usage.share(node).borrows)
        });
        let mut node = tree.root(ask.queue);
        while tree.height(node) > 0 {
            let rank = |source: &Source| {
                let (branch, group) = (tree.branch(node, source.queue)?, u8::from(source.queue == ask.queue));
                Some((usage.share(branch), branch != source.queue, Reverse(source.next.turn(group)), branch))
            };
            (.., node) = sources.iter().filter_map(rank).max()?;
        }
        sources.iter().position(|source| source.queue == node)
    }

    /// The source's first job without which its side still has this share.
    fn first_that_leaves(&mut self, ask: &Ask, source: &Source, share: Share) -> Option<Holder> {
        let (mut holder, mut too_large) = (source.next, None);
        loop {
            let charge = &self.workloads[holder.job].grant.charge;
            if too_large.replace(charge) != Some(charge) {
                self.ledger.usage.book(source.queue, charge, -1);
                let left = self.ledger.usage.share(source.sides[1]);
                self.ledger.usage.book(source.queue, charge, 1);
                if share <= left {
                    return Some(holder);
                }
            }
            holder = self.candidate_after(ask, source.queue, Some(holder))?;
        }
    }

    fn take(&mut self, ask: &Ask, holder: Holder, reason: Reason, taken: &mut Taken) {
        self.book_job(holder.job, -1);
        taken.victims.push(Victim { job: holder.job, reason });
        self.ledger.usage.book(ask.queue, ask.charge, -1);
        taken.made_room = self.has_room_for(ask, true);
        self.ledger.usage.book(ask.queue, ask.charge, 1);
    }
}
