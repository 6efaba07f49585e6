//! Restarts in place: after a loss, an object's other pods keep their nodes and start their containers again.

use super::Turn;
use super::losses::{USED_UP, restarts as restarts_of};
use crate::api::PodOrder;
use crate::cluster::Step;

impl Turn<'_, '_> {
    /// Notes when every pod has started since the last restart. Losses until then are part of that restart.
    pub(super) fn follow_restart_in_place(&mut self) {
        let (world, job) = (self.world, &self.world.jobs[self.job]);
        if !self.ledger.is_in_step && self.sets.iter().any(|set| set.management.restarts_in_place) {
            let started = world.live_pods(self.job).filter(|pod| (Step::Booting..=Step::Up).contains(&pod.step));
            self.ledger.is_in_step = started.count() as u32 == job.wanted;
        }
    }

    /// Answers the loss of this pod. Gives false if the object has failed instead.
    pub(super) fn restart_in_place(&mut self, set: u32, index: u32) -> bool {
        let (world, management) = (self.world, self.management(set));
        let is_new = std::mem::take(&mut self.ledger.is_in_step);
        let restarts = self.ledger.restarts.entry(management.object).or_default();
        *restarts += u32::from(is_new);
        // A container that keeps failing before the others have started counts by itself.
        if world.live_pods(self.job).map(restarts_of).fold(*restarts, u32::max) > management.most_restarts {
            self.give_up(USED_UP);
            return false;
        }
        for id in world.pod_ids(self.job).filter(|_| is_new) {
            let pod = &world.pods[id];
            if (pod.set, pod.index) != (set, index) && self.management(pod.set).object == management.object {
                self.orders.give_pod(world.pod_ref(id), PodOrder::Restart("another pod of its job was lost"));
            }
        }
        true
    }
}
