//! When owners make pods: in their order of start, after a backoff, and once the old ones are gone.

use super::Turn;
use super::ledger::Batch;
use crate::api::{Order, PodRange};
use crate::cluster::{Pod, PodRef};
use crate::model::{Awaited, StartCondition};

/// How far the pod at one index has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Empty,
    Unbound,
    Bound,
    Ready,
}

impl Slot {
    fn of(pod: &Pod, is_available: bool) -> Self {
        match pod.step {
            _ if pod.blocks_successor => Self::Unbound,
            step if !step.is_live() => Self::Empty,
            _ if pod.ready && is_available => Self::Ready,
            step if step.is_bound() => Self::Bound,
            _ => Self::Unbound,
        }
    }
}

impl Turn<'_, '_> {
    /// The kernel has made the pods that wait for nothing.
    pub(super) fn deployed(&mut self) {
        self.ledger.stand_down();
        self.ledger.is_idle = false;
        self.ledger.started = self.world.now;
        for set in 0..self.sets.len() as u32 {
            self.start_countdowns(set, self.world.now, self.management(set).made_after.is_empty());
            if !self.management(set).made_after.is_empty() {
                let batch = |pods| Batch { pods, not_before: 0, behind: Vec::new(), counter: None };
                let units = self.units_of(&self.whole(set));
                self.ledger.batches.extend(units.into_iter().map(batch));
            }
        }
    }

    /// The job has all its pods, and has had them since it was made.
    pub(super) fn adopted(&mut self) {
        (0..self.sets.len() as u32)
            .for_each(|set| self.start_countdowns(set, self.world.jobs[self.job].submitted, true));
    }

    /// With the indexes that earlier waves had.
    pub(super) fn whole(&self, set: u32) -> PodRange {
        PodRange { set, indexes: 0..self.world.choice(self.job, set).count.max(self.sets[set as usize].count) }
    }

    pub(super) fn unit(&self, set: u32, unit: u32) -> PodRange {
        match self.management(set).unit {
            0 => self.whole(set),
            size => PodRange { set, indexes: unit * size..(unit + 1) * size },
        }
    }

    pub(super) fn units_of(&self, range: &PodRange) -> Vec<PodRange> {
        let (management, indexes) = (self.management(range.set), &range.indexes);
        let units = management.unit_of(indexes.start)..=management.unit_of(indexes.end.saturating_sub(1));
        units.map(|unit| self.unit(range.set, unit)).collect()
    }

    /// Those that are being deleted too.
    pub(super) fn pods_in(&self, range: &PodRange) -> Vec<PodRef> {
        let pods = &self.world.pods;
        let found = self.world.pod_ids(self.job).filter(|&pod| range.holds(pods[pod].set, pods[pod].index));
        found.map(|pod| self.world.pod_ref(pod)).collect()
    }

    /// A pod that is made after a loss has draws of its own.
    pub(super) fn make_pod(&mut self, set: u32, index: u32) {
        let job = &self.world.jobs[self.job];
        self.ledger.replacements += u32::from(job.has_lost_pods);
        let number = if job.has_lost_pods { self.ledger.replacements } else { 0 };
        self.orders.give(self.job, Order::Replace { set, index, number });
    }

    /// Makes every pod whose time has come.
    pub(super) fn make_pods(&mut self) {
        let (world, job) = (self.world, &self.world.jobs[self.job]);
        let has_gaps = job.bound < job.wanted && self.sets.iter().any(|set| set.management.one_by_one);
        if self.ledger.batches.is_empty() && !has_gaps {
            return;
        }
        let slots = self.survey();
        for mut batch in std::mem::take(&mut self.ledger.batches) {
            while batch.behind.last().is_some_and(|&old| world.find(old).is_none()) {
                batch.behind.pop();
            }
            let (set, management) = (batch.pods.set, self.management(batch.pods.set));
            let unit = management.unit_of(batch.pods.indexes.start);
            let is_next = || management.made_after.iter().all(|awaited| self.has_come(awaited, unit, &slots));
            if batch.not_before > world.now || !batch.behind.is_empty() || (batch.counter.is_none() && !is_next()) {
                self.ledger.batches.push(batch);
            } else if !management.one_by_one {
                self.start_countdowns(set, world.now, batch.counter.is_none());
                batch.pods.indexes.for_each(|index| self.make_pod(set, index));
            }
        }
        for set in (0..self.sets.len() as u32).filter(|_| has_gaps) {
            let next = slots[set as usize].iter().position(|&slot| slot != Slot::Ready);
            if let Some(index) =
                next.filter(|&index| self.management(set).one_by_one && slots[set as usize][index] == Slot::Empty)
            {
                self.make_pod(set, index as u32);
            }
        }
    }

    /// By set and index.
    fn survey(&self) -> Vec<Vec<Slot>> {
        let empty = |set: u32| vec![Slot::Empty; self.world.choice(self.job, set).count as usize];
        let mut slots: Vec<Vec<Slot>> = (0..self.sets.len() as u32).map(empty).collect();
        for pod in self.world.pod_ids(self.job).map(|pod| &self.world.pods[pod]) {
            if let Some(slot) = slots[pod.set as usize].get_mut(pod.index as usize) {
                let available = pod.ready_changed.saturating_add(self.management(pod.set).min_ready);
                *slot = Slot::of(pod, available <= self.world.now).max(*slot);
            }
        }
        slots
    }

    /// A set that has completed has no pods left, so it has passed every milestone.
    fn has_come(&self, awaited: &Awaited, unit: u32, slots: &[Vec<Slot>]) -> bool {
        let range = if awaited.by_unit { self.unit(awaited.set, unit) } else { self.whole(awaited.set) };
        let own = slots[awaited.set as usize].iter().skip(range.indexes.start as usize);
        own.take(range.indexes.len()).all(|&slot| match awaited.until {
            StartCondition::Bound => slot >= Slot::Bound,
            StartCondition::Ready => slot == Slot::Ready,
            StartCondition::Completed => false,
        })
    }
}
