//! Kube Startup CPU Boost (google/kube-startup-cpu-boost at 785c199). Its webhook raises a new pod's CPU, and its
//! operator takes that back in place.

mod knobs;
mod operator;
mod traps;
mod webhook;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, Deadline, FileKey, Interests, System, Watches};
use crate::base::quantity::Quantity;
use crate::base::random::Key;
use crate::base::time::{SECOND, Time};
use crate::doc::format::{Duration, Flag};
use crate::model::{Amounts, Model, PodSet};
use webhook::Rule;

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    files: &[FileKey::new("boosts", &["StartupCPUBoost"])],
    metrics: operator::METRICS,
    knobs: knobs::KNOBS, ..System::named("cpuBoost")
};

/// A pod condition that ends a boost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Scheduled,
    Initialized,
    Ready,
}

/// A boost as it applies to one pod set. The raised containers are in the set's `created_with`.
#[derive(Clone, Copy, Debug)]
struct Boost {
    /// How many containers count as boosted.
    containers: u32,
    /// From binding.
    duration: Option<Time>,
    until: Option<Condition>,
}

struct Boosts {
    /// How often the operator looks for boosts whose time is up.
    check_interval: Time,
    /// By class and pod set.
    of_sets: Vec<Vec<Option<Boost>>>,
    /// By workload, whether any of its pods is boosted.
    workloads: Vec<bool>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let field = context.section("cpuBoost", false, &["boosts", "removeLimits", "checkInterval"])?;
    let remove_limits = field.get("removeLimits").or(Flag, true);
    let mut boosts = Boosts {
        check_interval: field.get("checkInterval").or(Duration, 5 * SECOND),
        of_sets: Vec::new(),
        workloads: vec![false; context.workloads.len()],
    };
    let objects = field.get("boosts").objects(|kind| kind == Some("StartupCPUBoost"));
    let mut rules: Vec<Rule> = objects.into_iter().map(Rule::read).collect();
    let Model { classes, workloads, lives, .. } = &mut *context.model;
    for class in classes {
        let mutate = |set: &mut PodSet| webhook::mutate(set, &mut rules, remove_limits, &workloads[class.workload]);
        let of_sets: Vec<Option<Boost>> = class.sets.iter_mut().map(mutate).collect();
        for boost in of_sets.iter().flatten() {
            boosts.workloads[class.workload] = true;
            traps::warn_of_idle_boost(boost, &lives[class.workload], &context.workloads[class.workload].field);
        }
        boosts.of_sets.push(of_sets);
    }
    if !context.workloads.is_empty() {
        rules.iter().for_each(Rule::warn_if_unused);
    }
    let is_none_on_purpose = field.get("boosts").node().is_some_and(|boosts| boosts.items().is_empty());
    if rules.is_empty() && !is_none_on_purpose {
        field.get("boosts").warn("unused", "holds no StartupCPUBoost, so no pod is boosted");
    }
    Some(Box::new(boosts))
}

impl Boosts {
    /// The boosted pod sets of a workload's first class.
    fn of_workload<'a>(&'a self, model: &'a Model, workload: usize) -> impl Iterator<Item = (&'a PodSet, Boost)> {
        let sets = model.classes_of(workload).take(1).flat_map(|class| model.classes[class].sets.iter().zip(&self.of_sets[class]));
        sets.filter_map(|(set, boost)| Some((set, (*boost)?)))
    }
}

impl ControllerSetup for Boosts {
    fn name(&self) -> &'static str {
        "cpuBoost"
    }

    fn governs(&self, workload: usize) -> bool {
        self.workloads[workload]
    }

    fn interests(&self) -> Interests {
        Interests { pods: true, ..Interests::NONE }
    }

    fn start<'a>(&'a self, model: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        self.workloads.contains(&true).then(|| Box::new(operator::Operator::new(self, model)) as _)
    }

    fn deadlines(&self, model: &Model, workload: usize) -> Vec<Deadline> {
        let deadline = |after: Time| Deadline {
            key: "fixedDuration",
            after,
            late: self.check_interval,
            watches: Watches::Nothing,
            then: "the boost ends; the image pull and init containers use it up too".into(),
        };
        self.of_workload(model, workload).filter_map(|(_, boost)| boost.duration).take(1).map(deadline).collect()
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let cpu = |amounts: &Amounts| amounts.get("cpu").map_or("none".into(), |&cpu| Quantity::from_milli(cpu).to_string());
        let mut lines = Vec::new();
        for (set, boost) in workload.into_iter().flat_map(|workload| self.of_workload(model, workload)) {
            let until = boost.until.map_or(String::new(), |condition| format!(", until the pod is {condition:?}"));
            let pairs = set.spec.containers.iter().zip(set.created_with.iter().flatten());
            for (normal, raised) in pairs.filter(|pair| pair.0 != pair.1) {
                let requests = [normal, raised].map(|container| cpu(&container.requests)).join(" -> ");
                let limits = [normal, raised].map(|container| cpu(&container.limits)).join(" -> ");
                lines.push(format!("Container {}: CPU request {requests}, limit {limits}{until}.", normal.name));
            }
        }
        lines
    }
}
