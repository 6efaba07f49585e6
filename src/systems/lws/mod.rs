//! LeaderWorkerSet (kubernetes-sigs/lws): groups of a leader and its workers. A DisaggregatedSet has one for each role.

#[cfg(test)]
mod tests;

use crate::api::System;
use crate::doc::Field;
use crate::doc::format::{Choice, Int, Text};
use crate::model::{
    Awaited, Extent, GroupSpec, Handover, LossRule, Owner, Reaction, Rerun, Selector, StartCondition, Trigger,
};
use crate::read::{REPLICAS, Sets, WorkloadKind, claim_domain, looks_at, name_of, replicas};

pub const SYSTEM: System = System {
    workloads: &[
        WorkloadKind::new("LeaderWorkerSet", leader_worker_set).service().named_in("leaderworkerset.sigs.k8s.io/name"),
        WorkloadKind::new("DisaggregatedSet", disaggregated_set).service(),
    ],
    ..System::named("lws")
};

const NAME: &str = "leaderworkerset.sigs.k8s.io/name";
const GROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/group-key";
const GROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/group-index";
const WORKER_INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
const EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";
const SUBGROUP_EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology";
const AFTER_START: &str = "leaderworkerset.sigs.k8s.io/experimental-recreate-group-after-start";

fn leader_worker_set(object: &Field, sets: &mut Sets) {
    add_groups(object, &name_of(object), "", replicas(&object.get("spec")), sets);
}

fn disaggregated_set(object: &Field, sets: &mut Sets) {
    let (slices, placement) = (object.at("spec.slices").or(REPLICAS, 1), object.at("spec.placementPolicy.type"));
    if !matches!(&*placement.text(), "" | "None") {
        placement.unsimulated("placementPolicy", "is not simulated; a slice's pods go to any nodes");
    }
    for role in object.at("spec.roles").items() {
        let name = role.get("name").text();
        let groups = (slices * replicas(&role.get("spec"))).min(REPLICAS.1 + 1);
        add_groups(&role, &format!("{}-{name}", name_of(object)), &format!("{name}-"), groups, sets);
    }
}

/// All leaders are one set and all workers another, unless placement tells the groups apart. The sets' names begin with
/// `prefix`.
fn add_groups(object: &Field, name: &str, prefix: &str, groups: i64, sets: &mut Sets) {
    let (templates, annotations) = (object.at("spec.leaderWorkerTemplate"), object.at("metadata.annotations"));
    let (worker, size) = (templates.get("workerTemplate"), templates.get("size").or(Int(1, REPLICAS.1), 1));
    let leader = Some(templates.get("leaderTemplate")).filter(Field::exists).unwrap_or_else(|| worker.clone());
    if annotations.get(SUBGROUP_EXCLUSIVE).opt(Text).is_some() {
        let message = "is not simulated; a subgroup's pods go to any nodes";
        annotations.get(SUBGROUP_EXCLUSIVE).unsimulated("subgroup-exclusive-topology", message);
    }
    let (domain, on_loss) = (annotations.get(EXCLUSIVE).opt(Text), loss_rules(&templates, &annotations));
    let until = match object.at("spec.startupPolicy").or(Choice(&["LeaderCreated", "LeaderReady"]), "LeaderCreated") {
        "LeaderReady" => Some(StartCondition::Ready),
        _ => domain.as_ref().map(|_| StartCondition::Bound),
    };
    let apart =
        domain.is_some() || [&leader, &worker].iter().any(|template| looks_at(template, &[GROUP_KEY, GROUP_INDEX]));
    let (parts, groups) = if apart { (sets.one_set_each(groups, &object.at("spec.replicas")), 1) } else { (1, groups) };
    for part in 0..parts {
        let (first, suffix) = (sets.sets.len() as u32, if parts > 1 { format!("-{part}") } else { String::new() });
        for (role, template, each) in [("leader", &leader, 1), ("worker", &worker, size - 1)] {
            let mut labels = vec![(NAME, name.to_string())];
            labels.extend((role == "leader").then(|| (WORKER_INDEX, "0".into())));
            if groups == 1 {
                labels.extend([(GROUP_INDEX, part.to_string()), (GROUP_KEY, format!("{name}-{part}"))]);
            }
            let set_name = format!("{prefix}{role}{suffix}");
            let Some(set) = sets.add_labelled(&set_name, groups * each, template, Owner::Identity, &labels) else {
                continue;
            };
            // Leaders and workers belong to StatefulSets, so they spread by default.
            set.spec.siblings =
                Some(Selector::of(&labels.into_iter().map(|(key, value)| (key.into(), value)).collect()));
            // A controller whose pods go to Volcano is taken to make a PodGroup for each group.
            set.grouping.specs.extend((set.spec.scheduler == "volcano").then(GroupSpec::default));
            let management = &mut set.management;
            management.object = Some(first);
            management.unit = each as u32;
            management.on_loss.clone_from(&on_loss);
            management.own_labels = vec![NAME, GROUP_KEY];
            management.made_after.extend(until.filter(|_| role == "worker").map(|until| Awaited {
                set: first,
                until,
                by_unit: true,
            }));
            if role == "leader" && size > 1 {
                // The workers belong to their leader, and go with it whatever the policy.
                let rerun = Rerun::new(Extent::Group, false, Handover::OwnUnit);
                management.on_loss.push(LossRule { when: Trigger::Eviction, then: Reaction::Restart(rerun) });
            }
            if let Some(key) = &domain {
                claim_domain(&mut set.spec, GROUP_KEY, key, Some(Vec::new()));
            }
        }
    }
}

fn loss_rules(templates: &Field, annotations: &Field) -> Vec<LossRule> {
    const POLICIES: Choice = Choice(&["RecreateGroupOnPodRestart", "RecreateGroupAfterStart", "None", "Default"]);
    let policy = templates.get("restartPolicy").or(POLICIES, "RecreateGroupOnPodRestart");
    let only_once_started = policy == "RecreateGroupAfterStart" || annotations.get(AFTER_START).opt(Text).is_some();
    let then = Reaction::Restart(Rerun { only_once_started, ..Rerun::new(Extent::Group, false, Handover::All) });
    let triggers = [Trigger::ContainerRestart, Trigger::Eviction, Trigger::Failure].into_iter();
    triggers.filter(|_| policy.starts_with("Recreate")).map(|when| LossRule { when, then }).collect()
}
