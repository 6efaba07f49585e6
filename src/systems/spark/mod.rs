//! A SparkApplication (kubeflow/spark-operator at 38082f33): a driver, and the executors that it starts.

mod resources;
#[cfg(test)]
mod tests;

use crate::api::System;
use crate::base::time::{MINUTE, SECOND};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Flag, Text};
use crate::model::{
    Awaited, Container, Extent, Failure, FailureRule, Handover, LossRule, Owner, PodSet, Reaction, Rerun, Restart,
    Scaling, Selector, StartCondition, Trigger,
};
use crate::read::{REPLICAS, Sets, WorkloadKind, container, name_of, seconds};
use resources::{DRIVER, EXECUTOR, Role, or_conf};

pub const SYSTEM: System = System {
    workloads: &[WorkloadKind::new("SparkApplication", application).named_in(APP_NAME)],
    ..System::named("spark")
};

const APP_NAME: &str = "sparkoperator.k8s.io/app-name";
const DRIVER_LOST: Failure = Failure { reason: "DriverFailed", words: "its driver was lost" };
/// Spark asks for executors when tasks have waited for a second, and gives up those that are idle for a minute.
const DYNAMIC_ALLOCATION: Scaling = Scaling::new(SECOND, MINUTE);
/// The keys of `sparkConf` that have one of these parts shape the pods, and are not read.
const UNREAD: [&str; 5] =
    [".podTemplateFile", ".node.selector.", ".resource.", ".scheduler.name", ".minMemoryOverhead"];

fn application(object: &Field, sets: &mut Sets) {
    let (name, spec, driver) = (name_of(object), object.get("spec"), sets.sets.len());
    spec.not_simulated("batchScheduler", "the pods are placed one by one");
    for (_, field) in spec.get("sparkConf").other_keys(|key| !UNREAD.iter().any(|part| key.contains(part))) {
        field.unsimulated("sparkConf", "is not simulated; write it under `driver` or `executor`");
    }
    let (rules, most_restarts) = retries(&spec.get("restartPolicy"));
    if let Some(set) = add_role(&DRIVER, &name, 1, &spec, sets) {
        set.fixed_names = true;
        let fatal = |when| LossRule { when, then: Reaction::Fail(DRIVER_LOST) };
        set.management.on_loss = [Trigger::Failure, Trigger::Eviction].map(fatal).into();
        (set.management.on_failure, set.management.most_restarts) = (rules, most_restarts);
    }
    let [first, needed] = executors(&spec, sets);
    if let Some(set) = add_role(&EXECUTOR, &name, first.max(needed), &spec, sets) {
        set.management.scaling = DYNAMIC_ALLOCATION.between(first, needed);
        set.management.made_after = vec![Awaited { set: driver as u32, until: StartCondition::Ready, by_unit: false }];
    }
}

/// How many executors the driver starts with, and how many its tasks need.
fn executors(spec: &Field, sets: &mut Sets) -> [i64; 2] {
    let setting = |path, key| or_conf(spec.at(path), spec, key);
    let instances = setting("executor.instances", "spark.executor.instances").opt(REPLICAS);
    let switch = setting("dynamicAllocation.enabled", "spark.dynamicAllocation.enabled");
    if !switch.or(Flag, false) {
        return [instances.unwrap_or(1); 2];
    }
    let least = setting("dynamicAllocation.minExecutors", "spark.dynamicAllocation.minExecutors").or(REPLICAS, 0);
    let most = setting("dynamicAllocation.maxExecutors", "spark.dynamicAllocation.maxExecutors").or(COUNT, COUNT.1);
    let initial =
        setting("dynamicAllocation.initialExecutors", "spark.dynamicAllocation.initialExecutors").opt(REPLICAS);
    let first = initial.into_iter().chain(instances).fold(least, i64::max);
    [first, sets.needs.of(EXECUTOR.name, first, least..=most, (&switch, "dynamicAllocation"))]
}

/// What follows the loss of the driver, and how often.
fn retries(policy: &Field) -> (Vec<FailureRule>, u32) {
    let kind = policy.get("type").or(Choice(&["Never", "OnFailure", "Always"]), "Never");
    if kind == "Always" {
        policy.get("type").unsimulated("restartPolicy", "is not simulated; the application ends when it has succeeded");
    }
    let spacing = seconds(&policy.get("onFailureRetryInterval")).unwrap_or(5 * SECOND);
    let restart = Some(Rerun { spacing, ..Rerun::new(Extent::Object, kind != "Always", Handover::All) });
    let most = if kind == "OnFailure" { policy.get("onFailureRetries").or(COUNT, 0) } else { 0 };
    (vec![FailureRule { reasons: Vec::new(), restart }], most as u32)
}

/// A role has a pod's labels and the keys of its placement side by side.
fn add_role<'s>(role: &Role, app: &str, count: i64, spec: &Field, sets: &'s mut Sets) -> Option<&'s mut PodSet> {
    let own = spec.get(role.name);
    own.not_simulated("template", "only the keys beside it count");
    let set = sets.add(role.name, count, &own, &own, Owner::Replicas)?;
    let (requests, limits) = resources::of(role, spec);
    set.undeclared = resources::undeclared(role, spec, &requests);
    let image = own.get("image").opt(Text).unwrap_or_else(|| spec.get("image").text());
    let always_pull = spec.get("imagePullPolicy").text() == "Always";
    let name = format!("spark-kubernetes-{}", role.name);
    set.spec.containers = vec![Container { name, image, always_pull, requests, limits, ..Container::default() }];
    set.spec.containers.extend(own.get("sidecars").items().iter().map(container));
    set.spec.rules.selector.0.extend(Selector::of(&spec.get("nodeSelector").text_map()).0);
    set.spec.labels.extend([(APP_NAME.into(), app.into()), ("spark-role".into(), role.name.into())]);
    set.spec.restart = Restart::Never;
    set.management.own_labels = vec![APP_NAME];
    Some(set)
}
