//! The pods of Kubernetes' own kinds.

use crate::doc::Field;
use crate::model::{Owner, Selector};
use crate::read::{Sets, name_of, replicas, selector};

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
    sets.add_jobs(&name_of(object), 1, &object.get("spec"));
}

pub fn deployment(object: &Field, sets: &mut Sets) {
    replicated(object, Owner::Replicas, sets);
}

pub fn stateful_set(object: &Field, sets: &mut Sets) {
    let policy = object.at("spec.podManagementPolicy");
    if policy.text() != "Parallel" && replicas(&object.get("spec")) > 1 {
        policy.warn("not-simulated", "is not Parallel, and ordered starts are not simulated; the pods start together");
    }
    replicated(object, Owner::Identity, sets);
}

fn replicated(object: &Field, owner: Owner, sets: &mut Sets) {
    let spec = object.get("spec");
    if let Some(set) = sets.add_template(&name_of(object), replicas(&spec), &spec.get("template"), owner) {
        set.spec.siblings = Some(selector(&spec.get("selector"))).filter(|selector| !selector.0.is_empty());
    }
}

