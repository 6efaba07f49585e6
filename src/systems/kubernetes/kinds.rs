//! The pods of Kubernetes' own kinds.

use crate::doc::Field;
use crate::doc::format::Choice;
use crate::model::{Owner, PodSet, Selector};
use crate::read::{Jobs, Sets, name_of, replicas, seconds, selector};

pub fn pod(object: &Field, sets: &mut Sets) {
    let owners = object.at("metadata.ownerReferences").items();
    let replicated = owners.iter().any(|owner| matches!(&*owner.get("kind").text(), "ReplicaSet" | "StatefulSet"));
    let owner = if replicated { Owner::Replicas } else { Owner::Nobody };
    if let Some(set) = sets.add_template(&name_of(object), 1, object, owner).filter(|_| replicated) {
        // The owner's selector is not in the pod: it is the labels that do not tell the replicas apart.
        let mut shared = set.spec.labels.clone();
        shared.retain(|key, _| !key.ends_with("/pod-name") && !key.ends_with("/pod-index"));
        set.spec.siblings = Some(Selector::of(&shared));
    }
}

pub fn job(object: &Field, sets: &mut Sets) {
    sets.add_jobs(&Jobs::one(&name_of(object)), &object.get("spec"));
}

/// A Deployment or a ReplicaSet.
pub fn replica_set(object: &Field, sets: &mut Sets) {
    replicated(object, Owner::Replicas, sets);
}

pub fn replication_controller(object: &Field, sets: &mut Sets) {
    let spec = object.get("spec");
    if let Some(set) = sets.add_template(&name_of(object), replicas(&spec), &spec.get("template"), Owner::Replicas) {
        let written = spec.get("selector").text_map();
        set.spec.siblings = Some(Selector::of(if written.is_empty() { &set.spec.labels } else { &written }));
    }
}

pub fn stateful_set(object: &Field, sets: &mut Sets) {
    let policy = object.at("spec.podManagementPolicy").or(Choice(&["OrderedReady", "Parallel"]), "OrderedReady");
    if let Some(set) = replicated(object, Owner::Identity, sets) {
        set.management.one_by_one = policy == "OrderedReady";
        if set.management.one_by_one {
            set.management.min_ready = seconds(&object.at("spec.minReadySeconds")).unwrap_or(0);
        }
    }
}

fn replicated<'s>(object: &Field, owner: Owner, sets: &'s mut Sets) -> Option<&'s mut PodSet> {
    let spec = object.get("spec");
    let set = sets.add_template(&name_of(object), replicas(&spec), &spec.get("template"), owner)?;
    set.spec.siblings = Some(selector(&spec.get("selector"))).filter(|selector| !selector.0.is_empty());
    Some(set)
}
