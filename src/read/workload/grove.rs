//! A Grove PodCliqueSet: a pod set for each clique of each replica of each scaling group.

use super::{Sets, replicas};
use crate::doc::Field;
use crate::doc::format::{Choice, Int, Text};
use crate::model::{Clique, Owner, PodSet, ScalingGroup};

const STARTUP: Choice = Choice(&["CliqueStartupTypeAnyOrder", "CliqueStartupTypeInOrder", "CliqueStartupTypeExplicit"]);
const MOST_CLIQUES: i64 = 20_000;

pub fn pod_clique_set(object: &Field, sets: &mut Sets) {
    let template = object.at("spec.template");
    template.not_simulated("topologyConstraint", "the pods go to any nodes");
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
    let (first, mut awaited) = (sets.sets.len(), Vec::new());
    for (index, clique) in cliques.iter().enumerate() {
        let spec = clique.get("spec");
        spec.not_simulated("autoScalingConfig", "the clique keeps its `replicas`");
        let (count, name) = (replicas(&spec), &names[index]);
        let min_available = spec.get("minAvailable").or(Int(1, count.max(1)), count) as u32;
        let group = groups.iter().enumerate().find(|(_, group)| group.get("cliqueNames").texts().contains(name));
        let group = group.map(|(id, group)| {
            let copies = replicas(group);
            (id as u32, copies, group.get("minAvailable").or(Int(1, copies.max(1)), 1) as u32)
        });
        let after = match startup {
            "CliqueStartupTypeInOrder" => names[index.saturating_sub(1)..index].to_vec(),
            "CliqueStartupTypeExplicit" => spec.get("startsAfter").texts(),
            _ => Vec::new(),
        };
        sets.add(name, count, clique, &spec.get("podSpec"), Owner::Replicas);
        if let Some(set) = sets.sets.pop_if(|_| count > 0) {
            add_copies(object, sets, set, min_available, replicas(&object.get("spec")), group);
            awaited.resize(sets.sets.len() - first, after);
        }
    }
    for (index, after) in (first..).zip(awaited) {
        let Some(own) = sets.sets[index].clique.clone() else { continue };
        // Of a scaling group, a clique waits for its own replica, or for those that the group cannot do without.
        let near = |other: &Clique| match (own.group, other.group) {
            (Some(own), Some(other)) if own.id == other.id => own.replica == other.replica,
            _ => other.gang().1.is_none(),
        };
        let awaits = |set: &PodSet| {
            after.contains(&set.name)
                && set.clique.as_ref().is_some_and(|other| other.replica == own.replica && near(other))
        };
        let starts_after = (first..sets.sets.len()).filter(|&other| awaits(&sets.sets[other])).collect();
        sets.sets[index].clique = Some(Clique { starts_after, ..own });
    }
}

/// Adds a clique once for each of the object's `replicas` and of its `group` (id, replicas and minimum), if any.
pub fn add_copies(
    object: &Field,
    sets: &mut Sets,
    set: PodSet,
    min_available: u32,
    replicas: i64,
    group: Option<(u32, i64, u32)>,
) {
    let copies = group.map_or(1, |group| group.1);
    if sets.sets.len() as i64 + replicas * copies > MOST_CLIQUES {
        return object.invalid(format!("has more than {MOST_CLIQUES} cliques in all; split it into several workloads"));
    }
    for (replica, copy) in (0..replicas as u32).flat_map(|replica| (0..copies as u32).map(move |copy| (replica, copy)))
    {
        let group = group.map(|(id, _, min_available)| ScalingGroup { id, replica: copy, min_available });
        let clique = Some(Clique { replica, group, min_available, starts_after: Vec::new() });
        sets.sets.push(PodSet { clique, ..set.clone() });
    }
}
