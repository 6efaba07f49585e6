//! A Grove PodCliqueSet: a pod set for each clique of each replica of each scaling group.

use super::topology::{self, Levels};
use crate::base::time::{HOUR, MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, GoDuration, Int, Text};
use crate::model::{Clique, GroupSpec, Owner, Prerequisite, Scaling};
use crate::policy::cliques::{Copies, ScalingGroupSpec};
use crate::read::groups::priority_named;
use crate::read::{REPLICAS, Sets, replicas};

const STARTUP: Choice = Choice(&["CliqueStartupTypeAnyOrder", "CliqueStartupTypeInOrder", "CliqueStartupTypeExplicit"]);

/// Grove makes a HorizontalPodAutoscaler with the default behavior.
const HPA: Scaling = Scaling::new(15 * SECOND, 5 * MINUTE);

pub fn pod_sets(object: &Field, sets: &mut Sets) {
    let template = object.at("spec.template");
    let levels = Levels::read(sets.referents);
    let of_set = levels.packs(&template);
    let priority = priority_named(&template.get("priorityClassName"), sets.surroundings);
    let ranked = priority.map(|_| GroupSpec { priority, ..GroupSpec::default() });
    let (cliques, groups) = (template.get("cliques").items(), template.get("podCliqueScalingGroups").items());
    let names: Vec<String> = cliques.iter().map(|clique| clique.get("name").need(Text)).collect();
    for name in
        groups.iter().flat_map(|group| group.get("cliqueNames").items()).filter(|name| !names.contains(&name.text()))
    {
        name.invalid(format!(
            "names no clique; {}",
            crate::base::text::suggest(&name.text(), names.iter().map(String::as_str))
        ));
    }
    let startup = template.get("cliqueStartupType").or(STARTUP, STARTUP.0[0]);
    let delay = template.get("terminationDelay").or(GoDuration, 4 * HOUR as i64);
    if delay <= 0 {
        template.get("terminationDelay").invalid("must be above zero; write a time such as 30m");
    }
    let set_replicas = replicas_of_set(&object.at("spec.replicas"), sets.objects == 1);
    let (first, mut awaited) = (sets.sets.len(), Vec::new());
    let group_sizes: Vec<[i64; 2]> = groups
        .iter()
        .map(|group| sizes(&group.get("name").text(), replicas(group), group, "scaleConfig", sets))
        .collect();
    for (index, clique) in cliques.iter().enumerate() {
        let (spec, name) = (clique.get("spec"), &names[index]);
        let [count, needed] = sizes(name, replicas(&spec).max(1), &spec, "autoScalingConfig", sets);
        let min_available = spec.get("minAvailable").or(Int(1, count), count) as u32;
        let group = groups.iter().enumerate().find(|(_, group)| group.get("cliqueNames").texts().contains(name));
        let (of_group, of_clique) =
            (group.map(|(_, group)| levels.packs(group)).unwrap_or_default(), levels.packs(clique));
        let group = group.map(|(id, group)| {
            let [copies, needed] = group_sizes[id];
            let min_available = group.get("minAvailable").or(Int(1, copies.max(1)), 1) as u32;
            ScalingGroupSpec { id: id as u32, replicas: copies.max(needed), min_available }
        });
        let after = match startup {
            "CliqueStartupTypeInOrder" => names[index.saturating_sub(1)..index].to_vec(),
            "CliqueStartupTypeExplicit" => spec.get("startsAfter").texts(),
            _ => Vec::new(),
        };
        sets.add(name, count.max(needed), clique, &spec.get("podSpec"), Owner::Replicas);
        if let Some(set) = sets.sets.pop() {
            let (before, termination_delay) = (sets.sets.len(), delay.max(1) as Time);
            Copies { object, replicas: set_replicas, group, termination_delay }.add(sets, set, min_available);
            for (index, set) in sets.sets.iter_mut().enumerate().skip(before) {
                let copy = set.clique.and_then(|clique| clique.group);
                let is_there =
                    |when: usize| copy.is_none_or(|copy| i64::from(copy.replica) < group_sizes[copy.id as usize][when]);
                set.management.scaling = HPA.between(count * i64::from(is_there(0)), needed * i64::from(is_there(1)));
                set.grouping.specs.extend(ranked.clone());
                set.grouping.packs = topology::scoped([&of_set, &of_group, &of_clique], index, copy);
            }
            awaited.resize(sets.sets.len() - first, after);
        }
    }
    for (index, after) in (first..).zip(awaited) {
        let Some(own) = sets.sets[index].clique else { continue };
        // Of a scaling group, a clique waits for its own replica, or for those that the group cannot do without.
        let near = |other: &Clique| match (own.group, other.group) {
            (Some(own), Some(other)) if own.id == other.id => own.replica == other.replica,
            _ => !other.is_optional(),
        };
        let awaited = (0..).zip(&sets.sets).skip(first).filter(|(_, set)| after.contains(&set.name));
        let prerequisites = awaited.filter_map(|(index, set)| {
            let other = set.clique.filter(|other| other.replica == own.replica && near(other))?;
            Some(Prerequisite { set: index, ready: other.min_available })
        });
        sets.sets[index].starts_after = prerequisites.collect();
    }
}

/// The replicas that a clique or a scaling group is made with, and those that it gets from the autoscaler under `key`.
fn sizes(name: &str, first: i64, holder: &Field, key: &'static str, sets: &mut Sets) -> [i64; 2] {
    let config = holder.get(key);
    if !config.exists() {
        return [first; 2];
    }
    let bounds =
        config.get("minReplicas").or(REPLICAS, first).max(1)..=config.get("maxReplicas").or(REPLICAS, REPLICAS.1);
    [first, sets.needs.of(name, first, bounds, (&config, key))]
}

/// Upstream's default is 0. A workload that has nothing else would then be no job at all, so there one is simulated.
fn replicas_of_set(field: &Field, is_whole_workload: bool) -> i64 {
    if !field.exists() {
        let simulated = if is_whole_workload { "; one replica is simulated" } else { "" };
        field.warn("trap", format!("is left out, so Grove makes no pods; write 1 or more{simulated}"));
    }
    field.or(REPLICAS, is_whole_workload.into())
}
