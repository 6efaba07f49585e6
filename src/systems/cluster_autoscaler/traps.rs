//! Settings of Cluster Autoscaler that do not do what their author hopes.

use super::expander::Expander;
use super::flags::{Flags, Sources};
use super::scale_down::pin;
use crate::api::Context;
use crate::base::text::{quoted, span};
use crate::base::time::{self, HOUR};
use crate::doc::Field;
use crate::model::{Arrivals, GPU_NAME, Life, Model, PodSet, Pool};
use crate::policy::fleet::traps::{
    check_patience, loses_work, names, pods_per_node, serves, unpriced, warn_of_pools, workloads_with,
};

fn growing<'m>(set: &PodSet, model: &'m Model) -> impl Iterator<Item = &'m Pool> {
    model.pools.iter().filter(|pool| pool.autoscale.is_some() && serves(pool, &set.spec, model))
}

pub fn warn(context: &Context, section: &Field, sources: &Sources, flags: &Flags) {
    let model = &*context.model;
    warn_of_pools(context, section);
    check_patience(
        model,
        &sources.place("max-node-provision-time"),
        "max-node-provision-time",
        flags.max_provision_time,
    );
    warn_of_expanders(context, &sources.place("expander"), flags);
    let found = workloads_with(context, |set, _| {
        set.spec.priority < flags.priority_cutoff && (model.pools.is_empty() || growing(set, model).next().is_some())
    });
    if let Some(names) = names(&found, model) {
        let message = format!(
            "is {}, and the pods of {names} have a priority below it, so no node is bought for them",
            flags.priority_cutoff
        );
        sources.place("expendable-pods-priority-cutoff").warn("trap", message);
    }
    if flags.scales_down {
        warn_of_drains(context, flags);
        warn_of_steady_growth(context, &sources.place("scale-down-delay-after-add"), flags);
    }
}

fn warn_of_expanders(context: &Context, field: &Field, flags: &Flags) {
    let model = &*context.model;
    let prices_differ = |set: &PodSet, _: &Life| {
        let mut prices = growing(set, model).map(|pool| pool.cost_per_hour);
        prices.next().is_some_and(|first| prices.any(|other| other != first))
    };
    let knows_prices = flags.expanders.iter().any(|expander| matches!(expander, Expander::Price | Expander::Priority));
    if let Some(names) = names(&workloads_with(context, prices_differ), model).filter(|_| !knows_prices) {
        let expander: &str = flags.expanders.first().map_or("", |&expander| expander.into());
        let message = format!(
            "is {expander}, which looks at neither prices nor GPUs, and pools of different prices suit {names}; to buy \
             the cheaper ones first, write priority,{expander} and give `priorities`"
        );
        field.warn("trap", message);
    }
    if flags.expanders.contains(&Expander::Price) {
        field.warn("trap", "has `price`, which works on Google's cloud and not on AWS; elsewhere use `priority`");
        if let Some(pools) = unpriced(model) {
            field.warn("trap", format!("has `price`, and {pools} have no costPerHour, so they count as free"));
        }
    }
    if flags.expanders.contains(&Expander::Priority) && flags.priorities.0.iter().all(Option::is_none) {
        let message = "has `priority`, which does nothing unless its ConfigMap matches the name of a pool; give that under `priorities`";
        field.warn("trap", message);
    }
}

fn warn_of_drains(context: &Context, flags: &Flags) {
    let model = &*context.model;
    // A pod that fills more of its node than the threshold is never moved anyway.
    let can_be_alone = |set: &PodSet| {
        let threshold = if set.spec.request(GPU_NAME) > 0 { flags.gpu_threshold } else { flags.threshold };
        model.pools.is_empty()
            || growing(set, model).any(|pool| pods_per_node(&set.spec, pool, model) as f64 * threshold >= 1.0)
    };
    let is_unasked =
        |set: &PodSet| set.spec.evictability.is_safe.is_none() && set.spec.priority >= flags.priority_cutoff;
    for (workload, set) in
        workloads_with(context, |set, _| is_unasked(set) && can_be_alone(set) && pin(&set.spec, flags).is_some())
    {
        let message = format!(
            "Cluster Autoscaler never drains a node that has its pods {}, as {}; if they may move, annotate them with \
             cluster-autoscaler.kubernetes.io/safe-to-evict: \"true\"",
            quoted(&set.name),
            pin(&set.spec, flags).unwrap_or_default()
        );
        context.workloads[workload].field.warn("trap", message);
    }
    let runs_long = |life: &Life| life.runtime.as_ref().is_none_or(|runtime| runtime.at(0.95) > flags.unneeded_time);
    let is_exposed = |set: &PodSet, life: &Life| {
        loses_work(life) && runs_long(life) && can_be_alone(set) && pin(&set.spec, flags).is_none()
    };
    for (workload, _) in workloads_with(context, is_exposed) {
        let message = "Cluster Autoscaler evicts its running pods from a node that is little used, and it has no checkpoint, so \
            that work is lost; add one, or annotate the pods with cluster-autoscaler.kubernetes.io/safe-to-evict: \"false\"";
        context.workloads[workload].field.warn("trap", message);
    }
}

fn warn_of_steady_growth(context: &Context, field: &Field, flags: &Flags) {
    let (model, delay) = (&*context.model, time::seconds(flags.delay_after_add));
    let comes_often = |set: &PodSet, life: &Life| {
        let gap = match life.arrivals {
            Arrivals::Every(gap) => time::seconds(gap),
            Arrivals::Poisson { per_hour, burst, .. } => burst * time::seconds(HOUR) / per_hour,
            _ => f64::INFINITY,
        };
        gap < delay && growing(set, model).any(|pool| pods_per_node(&set.spec, pool, model) <= set.count.into())
    };
    if let Some(names) = names(&workloads_with(context, comes_often), model) {
        let message = format!(
            "is {}, and jobs of {names} that need whole nodes come more often than that; while scale-ups keep coming, no \
             node is removed{}",
            span(delay),
            if flags.delays_are_local { " from their pool" } else { " from any pool" }
        );
        field.warn("trap", message);
    }
}
