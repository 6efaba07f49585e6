//! The autoscalers that size a group of a job's pods by its load, such as Ray's.

use super::Turn;
use crate::api::Order;
use crate::base::time::Time;
use crate::cluster::Phase;

impl Turn<'_, '_> {
    /// When a set's size changes next, and to what.
    pub(super) fn next_size(&self, set: u32) -> Option<(Time, u32)> {
        let (scaling, since) = (self.management(set).scaling?, self.ledger.loaded_since?);
        let (job, count) = (&self.world.jobs[self.job], self.world.choice(self.job, set).count);
        match scaling.least_step {
            _ if count == scaling.needed => None,
            _ if count > scaling.needed => Some((since.saturating_add(scaling.idle), scaling.needed)),
            None => Some((since + scaling.reaction, scaling.needed)),
            Some(least) => (job.phase == Phase::Running)
                .then(|| (job.since + scaling.reaction, scaling.needed.min(count + least.max(job.wanted)))),
        }
    }

    /// The load comes when the job is first up.
    pub(super) fn scale(&mut self) {
        if self.world.jobs[self.job].phase == Phase::Running {
            self.ledger.loaded_since.get_or_insert(self.world.now);
        }
        for set in 0..self.sets.len() as u32 {
            if let Some((_, count)) = self.next_size(set).filter(|&(due, _)| due <= self.world.now) {
                self.orders.give(self.job, Order::Resize { set, count });
            }
        }
    }

    /// The object of this set is made anew, at the size that its manifest has.
    pub(super) fn unscale(&mut self, set: u32) {
        self.ledger.loaded_since = None;
        for set in self.sets_beside(set) {
            if let Some(scaling) = self.management(set).scaling {
                self.orders.give(self.job, Order::Resize { set, count: scaling.first });
            }
        }
    }
}
