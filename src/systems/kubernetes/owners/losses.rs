//! What owners do about a lost pod: replace it, restart the part of the object that it belongs to, or fail.

use super::Turn;
use super::ledger::{Batch, Counter};
use crate::api::{Cause, Loss, Order, PodRange};
use crate::base::time::{MINUTE, SECOND, Time, doubled};
use crate::cluster::{Pod, Step};
use crate::model::{Extent, Failure, Handover, Owner, Reaction, Rerun, Trigger};

/// A Job's first and longest wait before it replaces a pod.
const FIRST_BACKOFF: Time = 10 * SECOND;
const LONGEST_BACKOFF: Time = 10 * MINUTE;
/// The exit codes of a container that is told to stop, and of one that was lost with its node.
const TERMINATED: i64 = 143;
const KILLED: i64 = 137;

pub(super) const USED_UP: &str = "it has used up its restarts";
const TOO_MANY_FAILURES: Failure =
    Failure { reason: "BackoffLimitExceeded", words: "more pods failed than backoffLimit allows" };
const TOO_MANY_RESTARTS: Failure =
    Failure { reason: "BackoffLimitExceeded", words: "its restarts reached backoffLimit" };
const FAILED_INDEX: Failure =
    Failure { reason: "FailedIndexes", words: "an index failed more often than backoffLimitPerIndex allows" };

#[derive(Clone, Copy)]
enum Ending {
    ContainerRestart,
    Failed(i64),
    Evicted(i64),
}

fn matches(trigger: &Trigger, ending: Ending) -> bool {
    match (trigger, ending) {
        (Trigger::Exit(codes), Ending::Failed(code) | Ending::Evicted(code)) => codes.has(code),
        (Trigger::Failure, Ending::Failed(_)) | (Trigger::Eviction, Ending::Evicted(_)) => true,
        (Trigger::ContainerRestart, Ending::ContainerRestart) => true,
        _ => false,
    }
}

/// With one that is yet to come.
pub(super) fn restarts(pod: &Pod) -> u32 {
    pod.restarts + u32::from(matches!(pod.step, Step::InitBackoff | Step::CrashBackoff))
}

impl Turn<'_, '_> {
    pub(super) fn lost(&mut self, set: u32, index: u32, how: Loss) {
        // A restart that has been ordered already takes this pod with it.
        let is_restarting = self.ledger.restarted_attempt == Some(self.world.jobs[self.job].attempt)
            && self.ledger.batches.iter().any(|batch| batch.pods.holds(set, index));
        if is_restarting || self.sets[set as usize].owner == Owner::Attempt {
            return;
        }
        let (world, job, management) = (self.world, self.job, self.management(set));
        let find = || {
            let is_it = |pod: &Pod| (pod.set, pod.index) == (set, index) && pod.step.is_live();
            world.pod_ids(job).find(|&pod| is_it(&world.pods[pod]))
        };
        match how {
            Loss::Stranded => {
                if let Some((silence, pod)) = management.most_silence.and_then(|silence| Some((silence, find()?))) {
                    self.ledger.silent.push((world.pod_ref(pod), world.after(silence)));
                }
            }
            Loss::Restarted => self.answer(set, index, Ending::ContainerRestart),
            // An init container's code is not told.
            Loss::Failed(0) => self.answer(set, index, Ending::Failed(world.life(job).exit_code)),
            Loss::Failed(code) => self.answer(set, index, Ending::Failed(code)),
            Loss::Evicted if management.waits_until_gone => {
                let is_stranded = find().is_some_and(|pod| world.pods[pod].step == Step::Stranded);
                self.ledger.ending.insert((set, index), if is_stranded { KILLED } else { TERMINATED });
            }
            Loss::Evicted => self.answer(set, index, Ending::Evicted(TERMINATED)),
        }
    }

    pub(super) fn removed(&mut self, set: u32, index: u32) {
        let code = self.ledger.ending.remove(&(set, index));
        code.into_iter().for_each(|code| self.answer(set, index, Ending::Evicted(code)));
    }

    fn answer(&mut self, set: u32, index: u32, ending: Ending) {
        let rule = self.management(set).on_loss.iter().find(|rule| matches(&rule.when, ending));
        match rule.map_or(Reaction::Usual, |rule| rule.then) {
            Reaction::Fail(failure) => self.fail(set, index, failure),
            Reaction::Restart(rerun) if !(rerun.only_once_started && self.has_pending_pods(set, index, rerun)) => {
                self.restart(set, index, rerun, Cause::Other("a pod was lost, so its owner starts over"));
            }
            _ if self.management(set).restarts_in_place && !self.restart_in_place(set, index) => {}
            _ if matches!(ending, Ending::ContainerRestart) => self.count_container_restarts(set, index),
            reaction => self.replace(set, index, !matches!(reaction, Reaction::Uncounted)),
        }
    }

    /// The count that a pod's failure adds to, if each Job of its set has this many pods.
    fn counter(&self, set: u32, index: u32, pods: u32) -> Counter {
        match index.checked_div(pods) {
            _ if self.management(set).counts_by_index => (set, self.world.succeeded(self.job, set) + index),
            Some(place) => (set, place),
            None => (u32::MAX, 0),
        }
    }

    /// The restarts of pods that are gone no longer count.
    fn count_container_restarts(&mut self, set: u32, index: u32) {
        let (management, live) = (self.management(set), self.world.live_pods(self.job));
        let is_over = match (management.most_container_restarts, self.sets[set as usize].owner) {
            (Some(most), _) => {
                live.filter(|pod| self.management(pod.set).object == management.object).map(restarts).sum::<u32>()
                    >= most
            }
            (None, Owner::Job { backoff_limit, pods }) => {
                let own = self.counter(set, index, pods);
                live.filter(|pod| self.counter(pod.set, pod.index, pods) == own).map(restarts).sum::<u32>()
                    >= backoff_limit
            }
            (None, _) => false,
        };
        if is_over {
            self.fail(set, index, TOO_MANY_RESTARTS);
        }
    }

    fn replace(&mut self, set: u32, index: u32, counts: bool) {
        let pods = PodRange { set, indexes: index..index + 1 };
        match self.sets[set as usize].owner {
            // Its turn comes with those of the set's other missing pods.
            Owner::Identity if self.management(set).one_by_one => {}
            Owner::Replicas | Owner::Identity => self.make_pod(set, index),
            Owner::Job { backoff_limit, pods: each } => {
                let counter = self.counter(set, index, each);
                let failures = self.ledger.failures.entry(counter).or_default();
                let not_before = self.world.after(doubled(FIRST_BACKOFF, failures.all, LONGEST_BACKOFF));
                failures.all += 1;
                failures.counted += u32::from(counts);
                if failures.counted > backoff_limit {
                    let by_index = self.management(set).counts_by_index;
                    return self.fail(set, index, if by_index { FAILED_INDEX } else { TOO_MANY_FAILURES });
                }
                // A Job makes no pod at all during its backoff.
                let waiting = self.ledger.batches.iter_mut().filter(|batch| batch.counter == Some(counter));
                waiting.for_each(|batch| batch.not_before = not_before);
                self.ledger.batches.push(Batch { pods, not_before, behind: Vec::new(), counter: Some(counter) });
            }
            Owner::Nobody => self.give_up("its pod was lost, and nothing replaces it"),
            Owner::Attempt => {}
        }
    }

    /// The Job or the object of this pod has failed.
    pub(super) fn fail(&mut self, set: u32, index: u32, failure: Failure) {
        let rules = &self.management(set).on_failure;
        let rule =
            rules.iter().find(|rule| rule.reasons.is_empty() || rule.reasons.iter().any(|one| one == failure.reason));
        let is_timeout = failure.reason.ends_with("DeadlineExceeded");
        let cause = if is_timeout { Cause::Timeout(failure.words) } else { Cause::Other(failure.words) };
        match rule.and_then(|rule| rule.restart) {
            Some(rerun) => self.restart(set, index, rerun, cause),
            None => self.give_up(failure.words),
        }
    }

    pub(super) fn give_up(&mut self, words: &'static str) {
        self.ledger.stand_down();
        self.orders.give(self.job, Order::Break(words));
    }

    /// The pods that a restart takes, from the loss of this one.
    fn reach(&self, set: u32, index: u32, extent: Extent) -> Vec<PodRange> {
        let unit = self.management(set).unit_of(index);
        match extent {
            Extent::Object => self.sets_beside(set).map(|set| self.whole(set)).collect(),
            Extent::Group => self.sets_beside(set).map(|set| self.unit(set, unit)).collect(),
            Extent::Unit => vec![self.unit(set, unit)],
        }
    }

    fn has_pending_pods(&self, set: u32, index: u32, rerun: Rerun) -> bool {
        let ranges = self.reach(set, index, rerun.extent);
        let is_among = |pod: &&Pod| ranges.iter().any(|range| range.holds(pod.set, pod.index));
        let running = self.world.live_pods(self.job).filter(is_among).filter(|pod| pod.running).count();
        running < ranges.iter().map(|range| range.indexes.len()).sum()
    }

    fn restart(&mut self, set: u32, index: u32, rerun: Rerun, cause: Cause) {
        let management = self.management(set);
        if rerun.counted {
            let restarts = self.ledger.restarts.entry(management.object).or_default();
            if *restarts >= management.most_restarts {
                let words = if *restarts == 0 { cause.reason() } else { USED_UP };
                return self.give_up(words);
            }
            *restarts += 1;
        }
        let ranges = self.reach(set, index, rerun.extent);
        let is_taken = |set: u32, index: u32| ranges.iter().any(|range| range.holds(set, index));
        let first_index = |&(set, place): &Counter| match self.sets.get(set as usize) {
            Some(spec) if !spec.management.counts_by_index => place * spec.management.unit,
            Some(spec) => place % spec.count.max(1),
            None => 0,
        };
        self.ledger.failures.retain(|counter, _| !is_taken(counter.0, first_index(counter)));
        self.ledger.batches.retain(|batch| !is_taken(batch.pods.set, batch.pods.indexes.start));
        self.ledger.ending.retain(|&(set, index), _| !is_taken(set, index));
        self.ledger.silent.retain(|(pod, _)| self.world.find(*pod).is_some_and(|pod| !is_taken(pod.set, pod.index)));
        self.ledger.step_ends.retain(|&set, _| !is_taken(set, 0));
        if rerun.extent == Extent::Object {
            self.ledger.countdowns.retain(|countdown| countdown.limit.spans_restarts || !is_taken(countdown.set, 0));
        }
        let starts = self.ledger.restarts.get(&management.object).map_or(1, |&restarts| Time::from(restarts));
        let not_before = self.ledger.started.saturating_add(rerun.spacing.saturating_mul(starts));
        self.ledger.started = not_before.max(self.world.now);
        self.ledger.is_in_step = false;
        let old: Vec<_> = ranges.iter().flat_map(|range| self.pods_in(range)).collect();
        for pods in ranges.iter().flat_map(|range| self.units_of(range)).collect::<Vec<_>>() {
            let behind = match rerun.waits {
                Handover::None => Vec::new(),
                Handover::OwnUnit => self.pods_in(&pods),
                Handover::All => old.clone(),
            };
            self.ledger.batches.push(Batch { pods, not_before, behind, counter: None });
        }
        self.ledger.restarted_attempt = Some(self.world.jobs[self.job].attempt);
        self.orders.give(self.job, Order::Restart(ranges, cause));
        if rerun.extent == Extent::Object {
            self.unscale(set);
        }
    }
}
