//! The systems that are simulated. Each is a folder that declares a [`System`], and one line of the registry below.
//! None imports another: what they share is in `policy`, and what they tell each other goes through the model.

#[cfg(test)]
mod cloud_story;
#[cfg(test)]
mod story;
#[cfg(test)]
mod tests;

use crate::api::{
    Context, ControllerSetup, FileKey, Listing, SchedulerContext, SchedulerEntry, SchedulerSetup, System,
    WorkloadSource,
};
use crate::base::order::Arrange;
use crate::cluster::Typical;
use crate::doc::format::Choice;
use crate::doc::{Field, Node};
use crate::model::Model;
use crate::read::WorkloadKind;
use smallvec::SmallVec;
use std::sync::LazyLock;

macro_rules! registry {
    ($($(#[$condition:meta])* $folder:ident,)*) => {
        $($(#[$condition])* mod $folder;)*

        pub const ALL: &[&System] = &[$($(#[$condition])* &$folder::SYSTEM,)*];
    };
}

// Controllers read and gate jobs in this order, the outermost first. Of the schedulers, the last is the default.
registry! {
    // It holds no job, and is first so that the others see the labels that it gives to nodes.
    karpenter,
    cron_job,
    snapshot,
    services,
    nvca,
    kueue,
    mcad,
    appwrapper,
    dynamo,
    grove,
    retry,
    kubernetes,
    jobset,
    kubeflow,
    kuberay,
    lws,
    spark,
    agent_sandbox,
    volcano_job,
    coscheduling,
    cpu_boost,
    autoscaler,
    cluster_autoscaler,
    spot,
    spend,
    #[cfg(test)]
    example,
    cubemaster,
    gpu,
    volcano,
    kai,
    kube,
}

/// The names of the kinds of object that make pods, the shortest first.
pub static WORKLOAD_KINDS: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    let mut names: Vec<_> = workload_kinds().map(|kind| kind.name).collect();
    names.dedup();
    names.arrange_by_key(|name| name.len());
    names
});

pub fn workload_kinds() -> impl Iterator<Item = &'static WorkloadKind> {
    ALL.iter().flat_map(|system| system.workloads)
}

/// Whether the pods of this kind of object run until it is deleted.
pub fn is_service(kind: &str) -> bool {
    workload_kinds().any(|known| known.is_service && known.name == kind)
}

/// Each key that takes files, with its whole path in a scenario.
pub fn file_keys() -> impl Iterator<Item = (SmallVec<[&'static str; 4]>, &'static FileKey)> {
    ALL.iter().flat_map(|system| system.files.iter().map(|file| (system.section().chain([file.key]).collect(), file)))
}

pub fn schedulers() -> impl Iterator<Item = (&'static str, &'static SchedulerEntry)> {
    ALL.iter().filter_map(|system| Some((system.name, system.scheduler.as_ref()?)))
}

/// The key under `scheduler` that this object is the configuration of.
pub fn scheduler_configured_by(object: &Node) -> Option<&'static str> {
    let is_its = |(path, file): &(SmallVec<[&str; 4]>, &FileKey)| {
        path[0] == "scheduler" && file.key == "config" && file.takes(object)
    };
    file_keys().find(is_its).map(|(path, _)| path[1])
}

/// The controllers that a scenario has a use for, outermost first.
pub fn read_controllers(context: &mut Context) -> Vec<Box<dyn ControllerSetup>> {
    let entries = ALL.iter().filter_map(|system| Some((system.name, system.controller.as_ref()?)));
    let keys_under = |key: &str| -> Vec<&str> {
        entries.clone().filter(|(_, entry)| entry.parent.last() == Some(&key)).map(|(name, _)| name).collect()
    };
    context.controllers.only(&keys_under("controllers"));
    let autoscaler = context.cluster.get("autoscaler");
    autoscaler.only(&keys_under("autoscaler"));
    for (_, second) in autoscaler.other_keys(|_| false).into_iter().skip(1) {
        second.invalid("is a second autoscaler; keep one, and compare the two with `diff`");
    }
    entries.filter_map(|(_, entry)| (entry.read)(context)).collect()
}

/// The schedulers of a cluster.
pub struct Schedulers {
    /// At least one.
    pub setups: Vec<Box<dyn SchedulerSetup>>,
    /// By shape, which of them places it.
    pub of_shape: Vec<u8>,
}

/// The names that `scheduler.use` and `pack` take: those of the schedulers, and of their policies.
pub static SCHEDULER_NAMES: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    let all: Vec<_> = schedulers().collect();
    all.into_iter().rev().flat_map(|(name, entry)| [name].into_iter().chain(entry.policies.iter().copied())).collect()
});

/// The key under `scheduler` of the one that has this name or policy.
pub fn scheduler_named(name: &str) -> Option<&'static str> {
    schedulers().find(|(key, entry)| *key == name || entry.policies.contains(&name)).map(|(key, _)| key)
}

/// By shape, the place in the registry of the scheduler that places it. `written` are those that have a section.
fn claimants(written: &[&str], model: &Model) -> Vec<usize> {
    let all: Vec<_> = schedulers().collect();
    let listing = |name: &str| match written.contains(&name) {
        false => Listing::Absent,
        true if written.len() == 1 => Listing::Alone,
        true => Listing::Beside,
    };
    let claimant =
        |pod| all.iter().position(|(name, entry)| (entry.claims)(pod, listing(name))).unwrap_or(all.len() - 1);
    let mut claimants: Vec<usize> = model.catalog.shapes.iter().map(|shape| claimant(&shape.spec)).collect();
    // A scheduler that is listed alone, and that no pod asks for, stands in for the default one.
    if let Some(alone) = all.iter().position(|(name, _)| written == [*name]).filter(|alone| !claimants.contains(alone))
    {
        claimants.iter_mut().filter(|claimant| **claimant == all.len() - 1).for_each(|claimant| *claimant = alone);
    }
    claimants
}

/// Reads a scenario's `scheduler`. `typical` gives the mix of pods to expect.
pub fn read_schedulers<'a>(
    field: &Field<'a>,
    model: &Model,
    workloads: &[WorkloadSource<'a>],
    typical: &dyn Fn() -> Typical,
) -> Schedulers {
    let all: Vec<_> = schedulers().collect();
    field.only(&all.iter().map(|(name, _)| *name).chain(["use"]).collect::<Vec<_>>());
    let written: Vec<&str> = all.iter().map(|(name, _)| *name).filter(|name| field.get(name).is_written()).collect();
    let chosen_as = field.get("use").opt(Choice(&SCHEDULER_NAMES));
    let chosen = chosen_as.and_then(scheduler_named).and_then(|key| all.iter().position(|(name, _)| *name == key));
    let claimants = chosen.map_or_else(|| claimants(&written, model), |index| vec![index; model.catalog.shapes.len()]);
    let mut found = Schedulers { setups: Vec::new(), of_shape: vec![0; claimants.len()] };
    for (index, &(name, entry)) in all.iter().enumerate().filter(|(index, _)| chosen.is_none_or(|only| only == *index))
    {
        let serves: Vec<bool> = claimants.iter().map(|&claimant| claimant == index).collect();
        let is_default = chosen.is_some() || index == all.len() - 1;
        let is_idle = !serves.contains(&true);
        if is_idle && !written.contains(&name) && !(is_default && found.setups.is_empty()) {
            continue;
        }
        if let Some(other) =
            written.iter().rfind(|other| **other != name).filter(|_| is_idle && !is_default && !serves.is_empty())
        {
            field.get(name).invalid(format!(
                "is a second scheduler beside {other}, and no pod has it as its schedulerName; choose one with `use`, or \
                 compare them with --vary scheduler={other},{name}"
            ));
        }
        for (scheduler, _) in found.of_shape.iter_mut().zip(&serves).filter(|pair| *pair.1) {
            *scheduler = found.setups.len() as u8;
        }
        let context =
            SchedulerContext { section: field.get(name), model, serves: &serves, chosen_as, workloads, typical };
        found.setups.push((entry.read)(&context));
    }
    found
}
