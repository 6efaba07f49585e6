//! The end of a pod's start-up CPU boost. `controller::boost` decides which pods get one.

use super::run::{Kind, Run};
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use crate::cluster::{PodId, Spot, Step};
use crate::model::{Boost, CPU, Condition};

#[derive(Default)]
pub struct Boosted {
    pub due: Time,
    created: Time,
}

impl Run<'_, '_> {
    pub fn begin_boost(&mut self, pod: PodId, boost: &Boost) {
        self.world.pods[pod].boosted = true;
        self.boosts[pod] = Boosted { due: NEVER, created: self.world.now };
        self.books.boosted(&self.world.jobs[self.world.pods[pod].job], boost.counted);
    }

    /// The pod is bound. Its `PodScheduled` time has whole seconds, and the operator looks on a tick of its own.
    pub fn start_boost_clock(&mut self, pod: PodId) {
        if let Some(&Boost { duration: Some(duration), check_interval, .. }) = self.world.set_of(pod).boost.as_ref() {
            let expiry = (self.world.now / SECOND * SECOND).saturating_add(duration).max(self.world.now);
            let due = next_tick(self.key.named("boost").below(check_interval.max(1)), check_interval, expiry);
            self.boosts[pod].due = due;
            self.plan(due, Kind::BoostEnd, self.world.pods[pod].ticket, pod);
        }
        self.end_boost_at(pod, Condition::Scheduled);
    }

    #[inline]
    pub fn end_boost_at(&mut self, pod: PodId, condition: Condition) {
        let ends = |boost: &Boost| boost.until == Some(condition);
        if self.world.pods[pod].boosted && self.world.set_of(pod).boost.as_ref().is_some_and(ends) {
            self.end_boost(pod);
        }
    }

    pub fn end_boost(&mut self, id: PodId) {
        let pod = &self.world.pods[id];
        let (spot, boosted, step) = (Spot { node: pod.node, devices: pod.devices }, pod.shape, pod.step);
        let normal = self.world.set_of(id).shapes[pod.flavor as usize].1;
        self.boosts[id].due = NEVER;
        if !step.is_live() {
            return;
        }
        let booted = matches!(step, Step::Probing | Step::Up);
        self.books.boost_reverted(&self.world.jobs[self.world.pods[id].job], !booted);
        self.book_boost(id);
        self.world.pods[id].shape = normal;
        if step.is_bound() {
            self.books.held(
                &self.world.jobs[self.world.pods[id].job],
                spot.node,
                &self.extra_request(id),
                self.bound_time(id),
            );
        }
        self.release(spot, boosted);
        self.hold(spot, normal);
        self.trace_pod("boost_ended", id, None);
        if step == Step::Computing {
            self.resize_boot(id);
        }
    }

    fn extra_request(&self, id: PodId) -> crate::model::Resources {
        let (boosted, normal) = self.world.set_of(id).shapes[self.world.pods[id].flavor as usize];
        let mut extra = self.model.shape(boosted).request;
        extra -= &self.model.shape(normal).request;
        extra
    }

    fn bound_time(&self, id: PodId) -> Time {
        let pod = &self.world.pods[id];
        if pod.step.is_bound() { self.model.measured(pod.launched, self.world.now) } else { 0 }
    }

    /// The boost is over, by a revert or because its pod or the run is.
    pub fn book_boost(&mut self, id: PodId) {
        let containers = self.world.set_of(id).boost.as_ref().map_or(0, |boost| boost.counted);
        let active = f64::from(containers) * self.model.measured(self.boosts[id].created, self.world.now) as f64;
        let extra = self.extra_request(id)[CPU] as f64 * self.bound_time(id) as f64;
        self.books.boost_over(&self.world.jobs[self.world.pods[id].job], active, extra);
        (self.world.pods[id].boosted, self.boosts[id].due) = (false, NEVER);
    }
}
