//! Start-up CPU boosts: Kube Startup CPU Boost (google/kube-startup-cpu-boost), and the VerticalPodAutoscaler's
//! `startupBoost`. In both a webhook raises a new pod's CPU, and an operator takes that back in place.

mod knobs;
mod operator;
mod settings;
mod size;
#[cfg(test)]
mod tests;
mod traps;
mod vertical;
mod webhook;

use crate::api::{
    Ceiling, Context, Controller, ControllerEntry, ControllerSetup, Deadline, FileKey, Interests, System, Watches,
};
use crate::base::quantity::Quantity;
use crate::base::random::Key;
use crate::base::time::Time;
use crate::model::{Amounts, Model, PodSet};
use crate::policy::attached::attached;
use settings::Settings;
use size::Sizes;
use vertical::Vertical;
use webhook::Rule;

const VPA: &str = "VerticalPodAutoscaler";

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    files: &[FileKey::new("boosts", &["StartupCPUBoost", VPA])],
    metrics: operator::METRICS,
    knobs: knobs::KNOBS,
    ..System::named("cpuBoost")
};

/// A point in a pod's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Created,
    Scheduled,
    Initialized,
    Ready,
}

/// A time after which a boost ends.
#[derive(Clone, Copy, Debug)]
struct Timer {
    from: Condition,
    duration: Time,
    /// How often its operator looks for boosts whose time is up.
    check_interval: Time,
}

/// A boost as it applies to one pod set. The raised containers are in the set's `created_with` and `restarted_with`.
#[derive(Clone, Copy, Debug)]
struct Boost {
    /// How many containers count as boosted.
    containers: u32,
    timer: Option<Timer>,
    until: Option<Condition>,
}

struct Boosts {
    /// By class and pod set.
    of_sets: Vec<Vec<Option<Boost>>>,
    /// By workload, whether any of its pods is boosted.
    workloads: Vec<bool>,
    ceilings: Vec<Ceiling>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let section = context.controllers.get(SYSTEM.name);
    let given = if section.is_written() { section.get("boosts") } else { section.unlisted().get("boosts") };
    let verticals = attached(context, &given, VPA, "spec.targetRef");
    let field = context.section(SYSTEM.name, verticals.iter().any(Option::is_some), settings::KEYS)?;
    let settings = Settings::read(&field);
    let mut boosts =
        Boosts { of_sets: Vec::new(), workloads: vec![false; context.workloads.len()], ceilings: Vec::new() };
    let mut sizes = Sizes::default();
    let objects = given.objects(|kind| kind == Some("StartupCPUBoost"));
    let mut rules: Vec<Rule> = objects.into_iter().map(Rule::read).collect();
    let verticals: Vec<Option<Vertical>> = verticals.into_iter().map(|object| object.map(Vertical::read)).collect();
    let Model { classes, workloads, lives, .. } = &mut *context.model;
    for class in classes {
        let (name, source) = (&workloads[class.workload], &context.workloads[class.workload].field);
        let vertical = verticals[class.workload].as_ref();
        let mutate = |set: &mut PodSet| {
            let own = vertical.and_then(|vertical| vertical.mutate(set, &settings));
            let other = webhook::mutate(set, &mut rules, &settings, name);
            if own.is_some() && other.is_some() {
                source.invalid("is boosted by both a VerticalPodAutoscaler and a StartupCPUBoost; keep one");
            }
            let (boost, size) = other.or(own)?;
            if let Some(size) = size {
                sizes.add(size, set, &lives[class.workload], source);
            }
            traps::warn(&boost, set, &lives[class.workload], source);
            settings.warn_of_assumed_version(set, &field);
            boosts.workloads[class.workload] = true;
            Some(boost)
        };
        let of_sets: Vec<Option<Boost>> = class.sets.iter_mut().map(mutate).collect();
        boosts.of_sets.push(of_sets);
    }
    boosts.ceilings = sizes.finish();
    if !context.workloads.is_empty() {
        rules.iter().for_each(Rule::warn_if_unused);
    }
    let is_none_on_purpose = given.node().is_some_and(|boosts| boosts.items().is_empty());
    if rules.is_empty() && verticals.iter().all(Option::is_none) && !is_none_on_purpose {
        given.warn("unused", "holds no StartupCPUBoost, so no pod is boosted");
    }
    Some(Box::new(boosts))
}

impl Boosts {
    /// The boosted pod sets of a workload's first class.
    fn of_workload<'a>(&'a self, model: &'a Model, workload: usize) -> impl Iterator<Item = (&'a PodSet, Boost)> {
        let first = model.classes_of(workload).take(1);
        let sets = first.flat_map(|class| model.classes[class].sets.iter().zip(&self.of_sets[class]));
        sets.filter_map(|(set, boost)| Some((set, (*boost)?)))
    }
}

impl ControllerSetup for Boosts {
    fn name(&self) -> &'static str {
        SYSTEM.name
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

    fn ceilings(&self) -> &[Ceiling] {
        &self.ceilings
    }

    fn deadlines(&self, model: &Model, workload: usize) -> Vec<Deadline> {
        let deadline = |timer: Timer| Deadline {
            key: "fixedDuration",
            after: timer.duration,
            late: timer.check_interval,
            watches: Watches::Nothing,
            then: "the boost ends; the image pull and init containers use it up too".into(),
        };
        let timers = self.of_workload(model, workload).filter_map(|(_, boost)| boost.timer);
        timers.filter(|timer| timer.from != Condition::Ready).take(1).map(deadline).collect()
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let cpu =
            |amounts: &Amounts| amounts.get("cpu").map_or("none".into(), |&cpu| Quantity::from_milli(cpu).to_string());
        let mut lines = Vec::new();
        for (set, boost) in workload.into_iter().flat_map(|workload| self.of_workload(model, workload)) {
            let until = match (boost.until, boost.timer) {
                (Some(condition), _) => format!(", until the pod is {condition:?}"),
                (_, Some(Timer { from: Condition::Ready, duration, check_interval })) => {
                    let [least, most] = [duration, duration + check_interval].map(crate::base::time::format);
                    format!(", until {least} to {most} after the pod is Ready")
                }
                _ => String::new(),
            };
            let pairs = set.spec.containers.iter().zip(set.created_with.iter().flatten());
            for (normal, raised) in pairs.filter(|pair| pair.0 != pair.1) {
                let requests = [normal, raised].map(|container| cpu(&container.requests)).join(" -> ");
                let limits = [normal, raised].map(|container| cpu(&container.limits)).join(" -> ");
                lines.push(format!("Container {}: CPU request {requests}, limit {limits}{until}.", normal.name));
            }
            lines.extend(set.restarted_with.is_some().then(|| "A container that restarts is boosted again.".into()));
        }
        lines
    }
}
