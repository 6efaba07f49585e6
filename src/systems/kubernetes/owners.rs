//! What Kubernetes itself does about a lost pod: a Deployment replaces it at once, a StatefulSet when it is gone, and
//! a Job after a backoff and up to its `backoffLimit`.

use crate::api::{Interests, JobRole, Context, Controller, Loss, News, Order, Orders, ControllerSetup};
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::time::{MINUTE, NEVER, SECOND, Time, doubled};
use crate::cluster::{JobId, Pod, Step, World};
use crate::model::{Model, Owner, Restart};
use std::collections::BTreeMap;

/// A Job's first and longest wait before it replaces a pod.
const BACKOFF: (Time, Time) = (10 * SECOND, 10 * MINUTE);

/// By workload, whether it has an owner to act.
struct Owners(Vec<bool>);

pub fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let has_owner = |workload: usize| context.sets(workload).iter().any(|set| set.owner != Owner::Attempt);
    let governed: Vec<bool> = (0..context.workloads.len()).map(has_owner).collect();
    governed.contains(&true).then(|| Box::new(Owners(governed)) as _)
}

impl ControllerSetup for Owners {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn governs(&self, workload: usize) -> bool {
        self.0[workload]
    }

    fn interests(&self) -> Interests {
        Interests { jobs: JobRole::AfterLoss, ..Interests::NONE }
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Replacer::default()))
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let classes = workload.map_or(&[][..], |workload| &model.classes[model.classes_of(workload)]);
        let first = classes.first().and_then(|class| class.sets.first());
        let line = match first.map(|set| set.owner) {
            Some(Owner::Job { backoff_limit, .. }) if first.is_some_and(|set| set.spec.restart == Restart::InPlace) => {
                format!("The Job fails once its pods' restarts come to {}.", backoff_limit.max(1))
            }
            Some(Owner::Job { backoff_limit, .. }) => {
                format!(
                    "A failed pod is replaced after 10s, doubling to 10m; the Job fails after more than {backoff_limit} failures."
                )
            }
            Some(Owner::Identity) => "A pod on a lost node is not replaced until that node comes back.".into(),
            Some(Owner::Nobody) => "Nothing replaces its pod.".into(),
            _ => return Vec::new(),
        };
        vec![line]
    }
}

/// One Job's record.
#[derive(Default)]
struct Record {
    failed_pods: u32,
    /// Sets and indexes, and when they are replaced.
    missing: Vec<(u32, u32)>,
    due: Time,
}

#[derive(Default)]
struct Replacer {
    /// By job: the records of those of its Jobs that have lost anything, by set and place in it.
    states: SideTable<BTreeMap<(u32, u32), Record>>,
    /// By job, how many it has had.
    replacements: SideTable<u32>,
}

/// Which of a job's Jobs a pod belongs to, if each has this many pods.
fn job_of(set: u32, index: u32, pods: u32) -> (u32, u32) {
    index.checked_div(pods).map_or((u32::MAX, 0), |place| (set, place))
}

/// With one that is yet to come.
fn restarts(pod: &Pod) -> u32 {
    pod.restarts + u32::from(matches!(pod.step, Step::InitBackoff | Step::CrashBackoff))
}

impl Record {
    /// Gives the reason if the Job fails.
    fn note(&mut self, pod: (u32, u32), backoff_limit: u32, now: Time) -> Option<&'static str> {
        self.due = now + doubled(BACKOFF.0, self.failed_pods, BACKOFF.1);
        self.failed_pods += 1;
        self.missing.push(pod);
        (self.failed_pods > backoff_limit).then_some("more pods failed than backoffLimit allows")
    }
}

impl Controller for Replacer {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let (records, owner) = (&mut self.states[job], |set: u32| world.class(job).sets[set as usize].owner);
        let number = &mut self.replacements[job];
        if news == News::Submitted {
            *number = 0;
        }
        let mut replace = |(set, index)| {
            *number += 1;
            orders.give(job, Order::Replace { set, index, number: *number })
        };
        match news {
            News::Submitted => return records.clear(),
            News::Withdrawn if world.life(job).recreates_objects => records.clear(),
            News::Withdrawn | News::Broken => records.values_mut().for_each(|record| record.missing.clear()),
            News::Timer => records
                .values_mut()
                .filter(|record| record.due <= world.now)
                .flat_map(|record| record.missing.drain(..))
                .for_each(replace),
            News::Removed { set, index } if owner(set) == Owner::Identity => return replace((set, index)),
            News::Lost { set, index, how } => match (owner(set), how) {
                (_, Loss::Stranded) | (Owner::Attempt, _) | (Owner::Identity, Loss::Evicted) => return,
                // The restarts of pods that are gone no longer count.
                (Owner::Job { backoff_limit, pods }, Loss::Restarted) => {
                    let is_sibling = |pod: &&Pod| job_of(pod.set, pod.index, pods) == job_of(set, index, pods);
                    if world.live_pods(job).filter(is_sibling).map(restarts).sum::<u32>() >= backoff_limit {
                        orders.give(job, Order::Break("its restarts reached backoffLimit"));
                    }
                    return;
                }
                (Owner::Job { backoff_limit, pods }, _) => {
                    let record = records.entry(job_of(set, index, pods)).or_default();
                    if let Some(reason) = record.note((set, index), backoff_limit, world.now) {
                        return orders.give(job, Order::Break(reason));
                    }
                }
                (_, Loss::Restarted) => return,
                (Owner::Nobody, _) => {
                    return orders.give(job, Order::Break("its pod was lost, and nothing replaces it"));
                }
                (Owner::Replicas | Owner::Identity, _) => return replace((set, index)),
            },
            _ => return,
        }
        let waiting = records.values().filter(|record| !record.missing.is_empty());
        orders.give(job, Order::Wake(waiting.map(|record| record.due).min().unwrap_or(NEVER)));
    }
}
