//! The owners' deadlines, and the ends of the steps that others wait for.

use super::Turn;
use super::ledger::Countdown;
use crate::api::{Order, PodOrder};
use crate::base::time::{NEVER, Time};
use crate::cluster::{Phase, PodId, Step};

impl Turn<'_, '_> {
    /// Starts those of a set's time limits that are not running: the object's, and its own if it `is_made`.
    pub(super) fn start_countdowns(&mut self, set: u32, since: Time, is_made: bool) {
        for &limit in self.management(set).time_limits.iter().filter(|limit| is_made || limit.spans_restarts) {
            let is_same = |other: &Countdown| {
                (other.set, other.limit.key, other.limit.spans_restarts) == (set, limit.key, limit.spans_restarts)
            };
            if !self.ledger.countdowns.iter().any(is_same) {
                self.ledger.countdowns.push(Countdown { set, limit, due: since.saturating_add(limit.after) });
            }
        }
    }

    /// Stops the time limits that have been met, and times the steps whose pods are all up.
    pub(super) fn follow_progress(&mut self) {
        let (world, job) = (self.world, self.job);
        let is_met = |countdown: &Countdown| match countdown.limit.until_ready {
            true => world.jobs[job].phase == Phase::Running,
            false => !countdown.limit.spans_restarts && world.choice(job, countdown.set).count == 0,
        };
        self.ledger.countdowns.retain(|countdown| !is_met(countdown));
        for (set, spec) in (0..).zip(self.sets) {
            let Some(runtime) = &spec.management.runs_first else { continue };
            let up = world.live_pods(job).filter(|pod| pod.set == set && pod.step == Step::Up).count() as u32;
            if up == 0 || up < world.choice(job, set).count {
                self.ledger.step_ends.remove(&set);
                continue;
            }
            let key = world.jobs[job].key.named(&spec.name).with(world.succeeded(job, set).into());
            self.ledger.step_ends.entry(set).or_insert_with(|| world.after(runtime.draw(key)));
        }
    }

    /// Each deadline that a live, bound pod has of its own, with what happens then.
    fn pod_deadlines(&self) -> Vec<(PodId, Time, PodOrder)> {
        if self.sets.iter().all(|set| set.management.pod_deadline.or(set.management.ready_within).is_none()) {
            return Vec::new();
        }
        let deadlines = |id: PodId| {
            let (pod, management) = (&self.world.pods[id], self.management(self.world.pods[id].set));
            let is_on_a_live_node = pod.step.is_bound() && pod.step < Step::Stranded;
            let limits = [
                (management.pod_deadline, PodOrder::Fail("it passed its activeDeadlineSeconds")),
                (management.ready_within.filter(|_| !pod.ready), PodOrder::Evict("it was not Ready in time")),
            ];
            let limits = limits.into_iter().filter(move |_| is_on_a_live_node);
            limits.filter_map(move |(after, order)| Some((id, pod.launched.saturating_add(after?), order)))
        };
        self.world.pod_ids(self.job).flat_map(deadlines).collect()
    }

    pub(super) fn enforce_deadlines(&mut self) {
        let (world, now) = (self.world, self.world.now);
        let expired = self.ledger.countdowns.iter().position(|countdown| countdown.due <= now);
        if let Some(Countdown { set, limit, .. }) = expired.map(|place| self.ledger.countdowns.remove(place)) {
            return match limit.spans_restarts {
                true => self.give_up(limit.failure.words),
                false => self.fail(set, 0, limit.failure),
            };
        }
        let is_cut_off = |pod| world.find(pod).is_some_and(|pod| matches!(pod.step, Step::Stranded | Step::Orphaned));
        self.ledger.silent.retain(|&(pod, _)| is_cut_off(pod));
        if self.ledger.silent.iter().any(|&(_, due)| due <= now) {
            return self.give_up("the pod that reports its status did not answer");
        }
        for (pod, _, order) in self.pod_deadlines().into_iter().filter(|&(_, due, _)| due <= now) {
            self.orders.give_pod(world.pod_ref(pod), order);
        }
        for (&set, _) in self.ledger.step_ends.iter().filter(|&(_, &end)| end <= now) {
            self.orders.give(self.job, Order::Succeed { set });
        }
    }

    pub(super) fn set_timer(&mut self) {
        let (ledger, now) = (&self.ledger, self.world.now);
        let backoffs = ledger.batches.iter().map(|batch| batch.not_before).filter(|&time| time > now);
        let limits =
            ledger.countdowns.iter().map(|countdown| countdown.due).chain(ledger.silent.iter().map(|pod| pod.1));
        let of_pods = self.pod_deadlines().into_iter().map(|(_, due, _)| due);
        let resizes = (0..self.sets.len() as u32).filter_map(|set| Some(self.next_size(set)?.0));
        let is_waiting = self.sets.iter().any(|set| set.management.min_ready > 0);
        let ready = self.world.live_pods(self.job).take_while(|_| is_waiting).filter(|pod| pod.ready);
        let available = ready.map(|pod| pod.ready_changed.saturating_add(self.management(pod.set).min_ready));
        let next = backoffs
            .chain(available.filter(|&time| time > now))
            .chain(resizes.filter(|&time| time > now))
            .chain(limits)
            .chain(of_pods)
            .chain(ledger.step_ends.values().copied())
            .min();
        self.orders.give(self.job, Order::Wake(next.unwrap_or(NEVER)));
    }
}
