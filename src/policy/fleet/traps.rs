//! The traps that every node autoscaler has.

use crate::api::Context;
use crate::base::text::{quoted, some_of, span};
use crate::base::time::{Time, seconds};
use crate::doc::Field;
use crate::model::{Life, Model, NodeSpec, PodSet, PodSpec, Pool};

/// A life is named as too short when at least this share of the jobs outlast it.
const SOME_JOBS: f64 = 0.05;

/// Whether a node would take a pod, if it were empty.
pub fn suits(pod: &PodSpec, node: &NodeSpec) -> bool {
    let has = |name: &str| node.traits.allocatable.get(name).is_some_and(|&size| size >= pod.request(name));
    pod.rules.selects(node) && !node.traits.unusable && pod.resource_names().all(has)
}

/// Whether a pool has a node for a pod.
pub fn serves(pool: &Pool, pod: &PodSpec, model: &Model) -> bool {
    let mut nodes: Vec<&NodeSpec> = pool.nodes.iter().rev().take(64).map(|&node| &model.nodes[node as usize]).collect();
    nodes.dedup_by_key(|node| std::sync::Arc::as_ptr(&node.traits));
    nodes.into_iter().any(|node| suits(pod, node) && is_tolerated(pod, node))
}

fn is_tolerated(pod: &PodSpec, node: &NodeSpec) -> bool {
    let mut taints = node.traits.taints.iter().filter(|taint| taint.forbids());
    taints.all(|taint| pod.rules.tolerates(taint) || pod.resource_names().any(|name| name == taint.key))
}

/// Each workload of the scenario's own that has a pod set of which this holds, with the first such set.
pub fn workloads_with<'c>(context: &'c Context, holds: impl Fn(&PodSet, &Life) -> bool) -> Vec<(usize, &'c PodSet)> {
    let model = &*context.model;
    let first = |workload: usize| {
        Some((workload, context.sets(workload).iter().find(|set| holds(set, &model.lives[workload]))?))
    };
    (0..model.own_workloads().len()).filter_map(first).collect()
}

/// The names of the workloads that [`workloads_with`] has found, unless there are none.
pub fn names(found: &[(usize, &PodSet)], model: &Model) -> Option<String> {
    let names: Vec<String> = found.iter().map(|&(workload, _)| quoted(&model.workloads[workload])).collect();
    (!names.is_empty()).then(|| some_of(&names, 4))
}

/// Whether its jobs start over when they lose a pod.
pub fn loses_work(life: &Life) -> bool {
    !life.is_service() && life.checkpoint.is_none()
}

/// Warns of the workloads that need longer than a node lasts to save any work. `applies` says which pods go to such nodes.
pub fn warn_of_short_life(context: &Context, field: &Field, life_of_node: Time, applies: impl Fn(&PodSpec) -> bool) {
    let outlasts = |life: &Life| match (&life.runtime, life.checkpoint) {
        (Some(runtime), saves) => {
            runtime.at(1.0 - SOME_JOBS).min(saves.map_or(Time::MAX, |saves| saves.every)) > life_of_node
        }
        (None, _) => false,
    };
    if let Some(names) =
        names(&workloads_with(context, |set, life| outlasts(life) && applies(&set.spec)), context.model)
    {
        let message = format!(
            "gives a node about {}, and some jobs of {names} work for longer than that without a checkpoint, so they \
             start over again and again; add a `checkpoint`, or keep them off these nodes",
            span(seconds(life_of_node))
        );
        field.warn("trap", message);
    }
}

/// `section` is the autoscaler's own.
pub fn warn_of_pools(context: &Context, section: &Field) {
    let model = &*context.model;
    let growing = || model.pools.iter().filter(|pool| pool.autoscale.is_some());
    if growing().next().is_none() {
        section.warn("trap", "has no pool to grow; give a pool `autoscale`, or add `cluster.instanceTypes`");
    }
    let written = context.cluster.unlisted().get("pools").entries();
    for idle in written.iter().map(|(_, pool)| pool.at("autoscale.idle")).filter(Field::exists) {
        idle.warn("trap", "has no effect under `cluster.autoscaler`, whose own settings say when a node goes");
    }
    for (workload, set) in workloads_with(context, |set, _| set.count > 1 && set.routes.is_empty()) {
        let capacity = |pool: &Pool| pods_per_node(&set.spec, pool, model).saturating_mul(pool.most().into());
        let room = model.pools.iter().map(capacity).fold(0, i64::saturating_add);
        if room < set.count.into() && growing().any(|pool| capacity(pool) > 0) && !model.lives[workload].is_service() {
            let message = format!(
                "needs {} pods at once, and the pools' `max` leaves room for {room}; the autoscaler knows no gangs, so \
                 it buys those nodes all the same, and they do no work",
                set.count
            );
            context.workloads[workload].field.warn("trap", message);
        }
    }
}

/// How many such pods an empty node of a pool takes.
pub fn pods_per_node(pod: &PodSpec, pool: &Pool, model: &Model) -> i64 {
    let Some(&node) = pool.nodes.last().filter(|_| serves(pool, pod, model)) else { return 0 };
    let size = |name: &str| model.nodes[node as usize].traits.allocatable.get(name).copied().unwrap_or(0);
    pod.resource_names().map(|name| size(name) / pod.request(name).max(1)).fold(size("pods"), i64::min)
}

/// The pools that can grow and have no price, for a sentence.
pub fn unpriced(model: &Model) -> Option<String> {
    let pools = model.pools.iter().filter(|pool| pool.autoscale.is_some() && !pool.has_price);
    let names: Vec<String> = pools.map(|pool| quoted(&pool.name)).collect();
    (!names.is_empty()).then(|| some_of(&names, 4))
}

/// Refuses nodes that often take longer to join than the autoscaler waits for them.
pub fn check_patience(model: &Model, field: &Field, name: &str, patience: Time) {
    let is_slow =
        |pool: &&Pool| pool.autoscale.as_ref().is_some_and(|autoscale| autoscale.provision.at(0.95) > patience);
    if let Some(pool) = model.pools.iter().find(is_slow) {
        let message = format!(
            "gives up on a node that has not joined after {}, and more than 5% of those of {} take longer; giving up is \
             not simulated, so they all join",
            span(seconds(patience)),
            quoted(&pool.name)
        );
        field.unsimulated(name, message);
    }
}
