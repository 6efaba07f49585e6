//! Coscheduling (kubernetes-sigs/scheduler-plugins v0.34), a plugin of kube-scheduler. No pod of a PodGroup is bound
//! until its `minMember` can be. This system finds those gangs, and kube-scheduler's queue places each in one step.

#[cfg(test)]
mod tests;

use crate::api::{Context, ControllerEntry, ControllerSetup, System};
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::{Class, Model, PodSet};
use crate::policy::framework::{COSCHEDULING, DEFAULT_NAME, PLUGINS_SCHEDULER};
use crate::policy::gangs::{GangReading, goes_to_kube};
use crate::read::groups;
use std::collections::BTreeMap;

pub const SYSTEM: System = System { controller: ControllerEntry::implied(read), ..System::named("coscheduling") };

/// The gangs that it finds are numbered from here, after those that a workload has of its own.
const FIRST_GANG: u32 = 1 << 16;

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let (chosen, profiles) = (context.scheduler.get("use").text(), profiles(context.scheduler));
    let reading = GangReading { api: groups::COSCHEDULING, translates: chosen == SYSTEM.name, knows_kinds: false };
    // The first profile stands in for one that is not there.
    let has_plugin = |name: &str| match profiles.iter().find(|profile| profile.0 == name) {
        Some(profile) => profile.1,
        None => name == PLUGINS_SCHEDULER || profiles.first().is_some_and(|profile| profile.1),
    };
    for place in 0..context.model.classes.len() {
        let class = &context.model.classes[place];
        let (field, mut groups) = (&context.workloads[class.workload].field, BTreeMap::<String, Vec<usize>>::new());
        for (index, set) in class.sets.iter().enumerate().filter(|(_, set)| set.gang.is_none()) {
            let name = if set.spec.scheduler.is_empty() { DEFAULT_NAME } else { &set.spec.scheduler };
            let is_kubes = goes_to_kube(set, context.scheduler);
            if reading.translates || (is_kubes && reading.named(set).is_some() && has_plugin(name)) {
                groups.entry(reading.formation(set).name).or_default().push(index);
            } else if is_kubes && chosen.is_empty() {
                warn_of_idle_group(set, field);
            }
        }
        for (id, members) in (FIRST_GANG..).zip(groups.into_values()) {
            check(reading, &context.model.classes[place], &members, context.model, field);
            reading.form_gang(&mut context.model.classes[place], id, &members);
        }
    }
    None
}

/// The name of each of kube-scheduler's profiles, and whether it holds pods for their gang.
fn profiles(scheduler: &Field) -> Vec<(String, bool)> {
    let configs = scheduler
        .unlisted()
        .at("kube.config")
        .objects(|kind| kind.is_none_or(|kind| kind == "KubeSchedulerConfiguration"));
    let read = |profile: Field| {
        let lists = |point, list| {
            profile
                .get("plugins")
                .get(point)
                .get(list)
                .items()
                .iter()
                .any(|entry| entry.get("name").text() == COSCHEDULING)
        };
        let is_on = lists("permit", "enabled") || (lists("multiPoint", "enabled") && !lists("permit", "disabled"));
        (profile.get("schedulerName").or(Text, DEFAULT_NAME.into()), is_on)
    };
    configs.iter().flat_map(|config| config.get("profiles").items()).map(read).collect()
}

fn warn_of_idle_group(set: &PodSet, field: &Field) {
    let Some(group) = set.grouping.specs.iter().find(|spec| spec.name.is_some() && spec.api != groups::NATIVE) else {
        return;
    };
    let remedy = match group.api {
        groups::VOLCANO => "set `schedulerName: volcano`".into(),
        groups::KAI => format!("set `schedulerName: {}`", groups::KAI_SCHEDULER),
        _ => format!("enable {COSCHEDULING} in its profile, or set `schedulerName: {PLUGINS_SCHEDULER}`"),
    };
    field.warn(
        "trap",
        format!("names a PodGroup that its scheduler does not read, so its pods are placed one by one; {remedy}"),
    );
}

fn check(reading: GangReading, class: &Class, members: &[usize], model: &Model, field: &Field) {
    let (first, pods) = (&class.sets[members[0]], members.iter().map(|&set| class.sets[set].count).sum());
    let formation = reading.formation(first);
    reading.check_group(first, formation.min_member.unwrap_or(1), pods, class.workload, model, field);
    if formation.unit > 0 && formation.unit < first.count {
        let message = "has several groups, and under Coscheduling they are simulated as one gang; give it one replica";
        field.unsimulated("replicas", message);
    }
    let needed = reading.named(first).and_then(|group| group.min_resources.as_ref()).into_iter().flatten();
    for (resource, _) in needed.filter(|&(resource, &amount)| amount > class.request(resource) && resource != "pods") {
        let message = format!(
            "has a PodGroup whose minResources has more {resource} than its pods ask for; only their requests are simulated"
        );
        field.unsimulated("minResources", message);
    }
}
