//! Volcano's Job (batch.volcano.sh): tasks of like pods, and policies that say what the loss of a pod leads to.

#[cfg(test)]
mod tests;

use crate::api::System;
use crate::base::text::suggest;
use crate::doc::Field;
use crate::doc::format::{COUNT, INT32, Text};
use crate::model::{
    Awaited, ExitCodes, Extent, Failure, Gang, GroupSpec, Handover, LossRule, Owner, Reaction, Rerun, StartCondition,
    Trigger,
};
use crate::read::groups::VOLCANO;
use crate::read::{REPLICAS, Sets, WorkloadKind, name_of, pod};
use std::collections::BTreeSet;

pub const SYSTEM: System =
    System { workloads: &[WorkloadKind::new("Job.batch.volcano.sh", job)], ..System::named("volcano_job") };

const JOB_NAME: &str = "volcano.sh/job-name";
const BY_POLICY: Failure = Failure { reason: "Aborted", words: "one of its policies ended it" };
const POD_FAILED: Failure = Failure { reason: "Failed", words: "a pod failed, and no policy replaces it" };

fn job(object: &Field, sets: &mut Sets) {
    let (name, spec, first) = (name_of(object), object.get("spec"), sets.sets.len());
    let scheduler = spec.get("schedulerName").or(Text, "volcano".into());
    // A job names its class as a pod does, and its pods inherit it.
    let inherited = pod(&object.unlisted().get(""), &spec.unlisted(), sets.surroundings);
    // The retry that brings the count to maxRetry fails the job.
    let most_restarts = (Some(spec.get("maxRetry").or(COUNT, 3)).filter(|&most| most > 0).unwrap_or(3) - 1) as u32;
    let (of_job, gang) = (loss_rules(&spec.get("policies")), sets.gang_named(format!("job {name}")));
    spec.not_simulated("networkTopology", "the pods go to any nodes");
    let queue = spec.get("queue").opt(Text).filter(|queue| !queue.is_empty());
    let priority = (!inherited.priority_class.is_empty()).then_some(inherited.priority);
    let group = GroupSpec { api: VOLCANO, queue, priority, ..GroupSpec::default() };
    let mut tasks = Vec::new();
    for (place, task) in spec.get("tasks").items().into_iter().enumerate() {
        let (task_name, template) = (task.get("name").or(Text, format!("default{place}")), task.get("template"));
        let count = task.get("replicas").or(REPLICAS, 0);
        let labels = [(JOB_NAME, name.clone()), ("volcano.sh/task-spec", task_name.clone())];
        let Some(set) = sets.add_labelled(&task_name, count, &template, Owner::Identity, &labels) else { continue };
        if set.spec.scheduler.is_empty() {
            set.spec.scheduler.clone_from(&scheduler);
        }
        if spec.get("priorityClassName").exists() && !template.at("spec.priorityClassName").exists() {
            set.spec.priority = inherited.priority;
            set.spec.priority_class.clone_from(&inherited.priority_class);
        }
        set.grouping.specs.insert(0, group.clone());
        set.grouping.gang =
            Some(Gang { id: gang, min: task.get("minAvailable").or(REPLICAS, count).min(count) as u32 });
        let last = LossRule { when: Trigger::Failure, then: Reaction::Fail(POD_FAILED) };
        set.management.on_loss = [loss_rules(&task.get("policies")), of_job.clone(), vec![last]].concat();
        set.management.most_restarts = most_restarts;
        set.management.own_labels = vec![JOB_NAME];
        tasks.push(task);
    }
    add_dependencies(&tasks, first, sets);
    // The job's minAvailable is made up from the tasks in their order.
    let mut left = spec.get("minAvailable").opt(REPLICAS).filter(|&least| least > 0).map(|least| least as u32);
    for set in &mut sets.sets[first..] {
        if let (Some(left), Some(gang)) = (&mut left, &mut set.grouping.gang) {
            gang.min = set.count.min(*left);
            *left -= gang.min;
        }
        // Pods that are made later cannot be waited for.
        set.grouping.gang = set.grouping.gang.filter(|_| set.management.made_after.is_empty());
    }
    if left.is_some_and(|left| left > 0) {
        spec.get("minAvailable")
            .invalid("is above the replicas of all tasks, which Volcano refuses; write at most their sum");
    }
}

/// The `tasks` are those of the sets from `first` on.
fn add_dependencies(tasks: &[Field], first: usize, sets: &mut Sets) {
    let names: Vec<String> = sets.sets[first..].iter().map(|set| set.name.clone()).collect();
    refuse_cycles(tasks, &names);
    for (set, task) in sets.sets[first..].iter_mut().zip(tasks) {
        let (wanted, iteration) = (task.at("dependsOn.name").items(), task.at("dependsOn.iteration"));
        if wanted.len() > 1 && iteration.text() == "any" {
            iteration.unsimulated("iteration", "is not simulated; the task waits for all those that it names");
        }
        for name in wanted {
            match names.iter().position(|other| *other == name.text()) {
                Some(place) => {
                    let awaited = Awaited { set: (first + place) as u32, until: StartCondition::Ready, by_unit: false };
                    set.management.made_after.push(awaited);
                }
                None => name.invalid(format!(
                    "is no task with pods; {}",
                    suggest(&name.text(), names.iter().map(String::as_str))
                )),
            }
        }
    }
}

/// Strikes out the tasks that wait for none of the others, until none is left or all wait.
fn refuse_cycles(tasks: &[Field], names: &[String]) {
    let wanted: Vec<Vec<String>> = tasks.iter().map(|task| task.at("dependsOn.name").texts()).collect();
    let mut left: Vec<usize> = (0..tasks.len()).filter(|&task| !wanted[task].is_empty()).collect();
    while let Some(&first) = left.first() {
        let waiting: BTreeSet<&String> = left.iter().map(|&task| &names[task]).collect();
        let before = left.len();
        left.retain(|&task| wanted[task].iter().any(|name| waiting.contains(name)));
        if left.len() == before {
            return tasks[first].get("dependsOn").invalid("leads to tasks that wait for each other; remove one name");
        }
    }
}

/// The events that are left out come only when a task or the job is over, or from a command of the user's.
fn loss_rules(policies: &Field) -> Vec<LossRule> {
    let mut rules = Vec::new();
    for policy in policies.items() {
        policy.not_simulated("timeout", "the action follows its event at once");
        let then = match &*policy.get("action").need(Text) {
            "RestartJob" => Reaction::Restart(Rerun::new(Extent::Object, true, Handover::All)),
            "RestartTask" => Reaction::Restart(Rerun::new(Extent::Unit, true, Handover::All)),
            "RestartPod" => Reaction::Usual,
            _ => Reaction::Fail(BY_POLICY),
        };
        let mut triggers: Vec<_> = policy
            .get("exitCode")
            .opt(INT32)
            .map(|code| Trigger::Exit(ExitCodes::among(vec![code])))
            .into_iter()
            .collect();
        for event in policy.get("events").items().into_iter().chain([policy.get("event")]) {
            match &*event.text() {
                "PodFailed" => triggers.push(Trigger::Failure),
                "PodEvicted" => triggers.push(Trigger::Eviction),
                "*" => triggers.extend([Trigger::Failure, Trigger::Eviction]),
                name @ ("PodPending" | "Unknown" | "TaskFailed") => {
                    event.unsimulated(name, "is not simulated; this event never comes")
                }
                _ => {}
            }
        }
        rules.extend(triggers.into_iter().map(|when| LossRule { when, then }));
    }
    rules
}
