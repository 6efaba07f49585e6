//! NodePools that do not do what their author hopes.

use super::budget::{Budget, Reason, Size};
use super::node_pool::{NODE_POOL, NodePool};
use crate::api::Context;
use crate::base::text::{quoted, some_of};
use crate::base::time::{MINUTE, NEVER};
use crate::doc::Field;
use crate::model::{Life, Model, NodeSpec, PodSet, PodSpec, quantity_of};
use crate::policy::fleet::traps::{
    check_patience, loses_work, names, suits, unpriced, warn_of_pools, warn_of_short_life, workloads_with,
};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Labels that every node has with the one value that NodePools ask for.
const ALWAYS_THERE: [&str; 2] = ["kubernetes.io/os", "topology.kubernetes.io/zone"];

/// One spare node for each form in which a NodePool launches any.
fn types_of<'m>(node_pool: &NodePool, model: &'m Model) -> Vec<&'m NodeSpec> {
    let mut seen = FxHashSet::default();
    let spare =
        model.nodes.iter().filter(|node| node.spare && !node.traits.unusable && seen.insert(Arc::as_ptr(&node.traits)));
    spare.filter(|node| node.label(NODE_POOL) == Some(&node_pool.name)).collect()
}

pub fn warn_of_cluster(context: &Context, section: &Field) {
    let model = &*context.model;
    warn_of_pools(context, section);
    check_patience(model, section, "registrationTimeout", 15 * MINUTE);
    if let Some(pools) = unpriced(model) {
        section.warn(
            "trap",
            format!("chooses and replaces nodes by price, and {pools} have no costPerHour, so they count as free"),
        );
    }
    for (name, field) in context.cluster.unlisted().get("pools").entries() {
        let Some(pool) = model.pools.iter().find(|pool| pool.name == name && pool.autoscale.is_some()) else {
            continue;
        };
        let nodes = || pool.nodes.iter().map(|&node| &model.nodes[node as usize]);
        if nodes().filter(|node| node.spare).all(|node| node.traits.unusable) {
            field.warn("trap", "matches no NodePool, so Karpenter never launches a node of it");
        } else if nodes().any(|node| !node.spare && node.label(NODE_POOL).is_none()) {
            field.get("count").warn("trap", "is no minimum that Karpenter keeps; these nodes stay as they are, and it manages only those that it adds");
        }
    }
}

/// `object` is the NodePool's, and `keys` are those of the labels that any type has of its own.
pub fn warn_of_node_pool(context: &Context, node_pool: &NodePool, object: &Field, keys: &FxHashSet<String>) {
    let (model, spec, name) = (&*context.model, object.unlisted().get("spec"), quoted(&node_pool.name));
    let types = types_of(node_pool, model);
    if types.is_empty() {
        let message =
            format!("match no pool that has `autoscale` and no instance type, so the NodePool {name} launches nothing");
        spec.at("template.spec.requirements").warn("trap", message);
        // Files that come with no pools at all still show their other traps.
        if !model.pools.is_empty() {
            return;
        }
    }
    let is_of_cloud = |key: &&str| key.contains("karpenter.") || key.contains("kubernetes.io/");
    let lacking = node_pool
        .requirements
        .iter()
        .map(|wish| &*wish.key)
        .filter(|key| !keys.contains(*key) && !ALWAYS_THERE.contains(key));
    let lacking: Vec<String> = lacking.filter(is_of_cloud).map(quoted).collect();
    if !lacking.is_empty() && !types.is_empty() {
        let message = format!(
            "ask about {}, which no type has as a label, so the NodePool {name} bars no type by it",
            some_of(&lacking, 4)
        );
        spec.at("template.spec.requirements").warn("assumed", message);
    }
    let goes_there = |pod: &PodSpec| types.is_empty() || types.iter().any(|node| suits(pod, node));
    warn_of_limits(context, node_pool, &types, &spec.get("limits"));
    warn_of_budgets(
        node_pool,
        types.iter().map(|node| model.pools[node.pool].most()).fold(0, u32::saturating_add),
        &spec.at("disruption.budgets"),
    );
    let is_unprotected = |pod: &PodSpec| pod.evictability.protected_for != NEVER;
    let is_forced = node_pool.termination_grace != NEVER;
    let life = node_pool.expire_after;
    warn_of_short_life(context, &spec.at("template.spec.expireAfter"), life, |pod| {
        goes_there(pod) && (is_forced || is_unprotected(pod))
    });
    let is_stopped = node_pool.budgets.iter().any(|budget| stops(budget, Reason::Underutilized));
    let is_exposed = |set: &PodSet, life: &Life| loses_work(life) && is_unprotected(&set.spec) && goes_there(&set.spec);
    if let Some(names) =
        names(&workloads_with(context, is_exposed), model).filter(|_| node_pool.repacks() && !is_stopped)
    {
        let message = format!(
            "lets Karpenter evict running pods from the NodePool {name}, and {names} would lose all their work, having no \
             checkpoint; annotate the pods with karpenter.sh/do-not-disrupt: \"true\", or write consolidationPolicy: WhenEmpty"
        );
        spec.get("disruption").warn("trap", message);
    }
}

fn stops(budget: &Budget, reason: Reason) -> bool {
    budget.applies_to(reason) && !budget.has_schedule() && budget.allows(u32::MAX) == 0
}

/// `most` is the most nodes that the NodePool can have.
fn warn_of_budgets(node_pool: &NodePool, most: u32, field: &Field) {
    let name = quoted(&node_pool.name);
    let is_usual = |budget: &Budget| {
        budget.size == Size::Percent(10) && budget.applies_to(Reason::Underutilized) && !budget.has_schedule()
    };
    if node_pool.budgets.iter().any(|budget| stops(budget, Reason::Empty)) {
        field.warn(
            "trap",
            format!("have one of 0 with no schedule, so not even an empty node of the NodePool {name} is ever removed"),
        );
    } else if node_pool.repacks() && most != 1 && node_pool.budgets.iter().any(is_usual) {
        let message = format!(
            "allow 10%, which is one node while the NodePool {name} has ten or fewer, so until then no nodes are merged"
        );
        field.warn("trap", message);
    }
}

fn warn_of_limits(context: &Context, node_pool: &NodePool, types: &[&NodeSpec], field: &Field) {
    let (model, name) = (&*context.model, quoted(&node_pool.name));
    let most_nodes = |node: &NodeSpec| {
        let counts =
            node_pool.charges(node).zip(&node_pool.limits).filter_map(|(charge, limit)| limit.1.checked_div(charge));
        counts.min().unwrap_or(i64::MAX)
    };
    if !types.is_empty() && types.iter().all(|node| most_nodes(node) == 0) {
        let limits: Vec<String> = node_pool
            .limits
            .iter()
            .map(|(resource, limit)| format!("{resource} {}", quantity_of(resource, *limit)))
            .collect();
        return field.warn(
            "trap",
            format!("({}) are below one node of any type, so the NodePool {name} launches nothing", limits.join(", ")),
        );
    }
    let exceeds = |set: &PodSet, life: &Life| {
        let is_over =
            |(resource, limit): &(String, i64)| set.spec.request(resource).saturating_mul(set.count.into()) > *limit;
        !life.is_service()
            && set.count > 1
            && node_pool.limits.iter().any(is_over)
            && types.iter().any(|node| suits(&set.spec, node))
    };
    if let Some(names) = names(&workloads_with(context, exceeds), model) {
        let message = format!(
            "keep the NodePool {name} below what one job of {names} needs; Karpenter knows no gangs, so it buys nodes for \
             a part of the job, and they do no work until the rest finds room elsewhere"
        );
        field.warn("trap", message);
    }
}
