//! Settings of Volcano that are each valid, and together do not do what their author hopes.

use super::config::{Action, Config, Duty, Plugin};
use crate::api::SchedulerContext;
use crate::model::{GPU, GPU_NAME};
use crate::policy::framework::has_gpu_work;
use crate::policy::gangs::{GangReading, Roster};

pub fn warn(context: &SchedulerContext, config: &Config, roster: &Roster, reading: GangReading) {
    let field = context.section.get("config");
    let warn = |message: &str| field.warn("trap", message);
    if config.binpack.weight > 0 && has_gpu_work(context.model) && !config.packs_by(GPU) {
        warn(&format!("binpack does not score GPUs; give it the argument `binpack.resources: {GPU_NAME}`"));
    }
    if config.binpack.weight > 0
        && config.binpack.weight <= config.node_order.least_requested - config.node_order.most_requested
    {
        warn(
            "leastrequested cancels binpack at these weights, so pods are not packed, and a gang that needs whole nodes can starve while enqueue keeps others out for it; raise binpack.weight, or set leastrequested.weight to 0",
        );
    }
    let priorities = || roster.rules.iter().map(|rule| rule.terms.priority);
    if config.actions.contains(&Action::Preempt) {
        if config.actions.contains(&Action::Enqueue)
            && config
                .on_duty(Duty::JobEnqueued)
                .any(|plugin| plugin == Plugin::Overcommit || config.queues_have(Duty::JobEnqueued))
        {
            warn(
                "enqueue keeps a job out of a full cluster, and preempt sees only those that it admits; remove enqueue to preempt there",
            );
        }
        if config.on_duty(Duty::Preemptable).any(|plugin| plugin == Plugin::Gang) {
            warn("gang guards every job that is at its minimum against preempt; give it `enablePreemptable: false`");
        }
        if config.on_duty(Duty::Preemptable).any(|plugin| plugin == Plugin::Drf) {
            warn(
                "drf names victims by share and not by priority, so jobs can evict each other without end; give it `enablePreemptable: false`",
            );
        }
    } else if priorities().min() < priorities().max() {
        warn("Volcano has no action preempt, so a job of higher priority goes first but evicts none");
    }
    if config.actions.contains(&Action::Enqueue) && context.model.pools.iter().any(|pool| pool.autoscale.is_some()) {
        warn(
            "an autoscaler sees no pod of a job that enqueue holds back, nor those of a gang that would fit, so nodes may never come",
        );
    }
    if config.queues_have(Duty::Allocatable) {
        roster.warn_of_small_queues(context, |_, queue| (queue.limit, "capability"));
    }
    for (set, field) in context.served_sets() {
        if !set.grouping.packs.is_empty() || reading.specs(set).any(|spec| !spec.packs.is_empty()) {
            field.unsimulated(
                "topologyConstraint",
                "has a topologyConstraint, which is simulated only as KAI treats it",
            );
        }
        let is_unranked = reading.named(set).is_some_and(|group| group.priority.is_none() && !group.is_missing);
        if is_unranked && set.spec.priority != 0 && !set.spec.priority_class.is_empty() && !reading.translates {
            field.warn(
                "trap",
                "has a PodGroup that does not take its pods' priority; give the group the priorityClassName",
            );
        }
        reading.warn_if_no_gang(set, field, "scheduling.volcano.sh/group-min-member");
    }
}
