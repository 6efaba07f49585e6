//! The parts of a pod that tell a node autoscaler whether it may evict it.

use crate::base::time::{self, NEVER};
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::{Evictability, Ownership, PodSet};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// The controllers of Kubernetes itself, and the kinds that have those make their pods.
const BUILT_IN: [&str; 9] = [
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "Job",
    "Deployment",
    "CronJob",
    "JobSet",
    "TrainJob",
    "LeaderWorkerSet",
];

fn annotated(annotations: &Field) -> Evictability {
    let protection = annotations.get(DO_NOT_DISRUPT);
    let protected_for = match protection.opt(Text).as_deref() {
        None | Some("false") => 0,
        Some("true") => NEVER,
        Some(other) => time::parse_go(other).map(|length| length.max(0) as u64).unwrap_or_else(|_| {
            protection.warn("trap", "is neither \"true\" nor a duration such as 2h, so it protects nothing");
            0
        }),
    };
    let is_safe = annotations.get(SAFE_TO_EVICT).opt(Text).and_then(|text| text.parse().ok());
    Evictability { is_safe, protected_for, ..Evictability::default() }
}

/// A scenario's `pods:`, which count as a ReplicaSet's.
pub fn of_bare_pod(field: &Field) -> Evictability {
    Evictability { ownership: Ownership::BuiltIn, ..annotated(&field.get("annotations")) }
}

pub fn of_pod(metadata: &Field, spec: &Field) -> Evictability {
    let (annotations, unlisted) = (metadata.get("annotations"), metadata.unlisted());
    let safe_volumes = annotations.unlisted().get(SAFE_VOLUMES).text();
    let is_local = |volume: &Field| {
        let scratch = volume.get("emptyDir");
        let is_on_disk =
            volume.get("hostPath").is_written() || (scratch.is_written() && scratch.get("medium").text() != "Memory");
        is_on_disk
            && (safe_volumes.is_empty() || !safe_volumes.split(',').any(|safe| safe == volume.get("name").text()))
    };
    let ownership = |owner: &Field| match BUILT_IN.contains(&&*owner.get("kind").text()) {
        true if !owner.get("apiVersion").text().contains("volcano") => Ownership::BuiltIn,
        _ => Ownership::Custom,
    };
    Evictability {
        ownership: unlisted.get("ownerReferences").items().first().map_or(Ownership::None, ownership),
        // All are read, so that a stored scenario keeps them.
        has_local_storage: spec.unlisted().get("volumes").items().iter().filter(|volume| is_local(volume)).count() > 0,
        ..annotated(&annotations)
    }
}

/// Notes that an object of this kind makes a set's pods, unless one that it wraps does.
pub fn note_owner(kind: &str, set: &mut PodSet) {
    // Without Grove, Dynamo makes Deployments and LeaderWorkerSets.
    let is_built_in = BUILT_IN.contains(&kind) || (kind == "DynamoGraphDeployment" && set.clique.is_none());
    let ownership = &mut set.spec.evictability.ownership;
    if *ownership == Ownership::None && kind != "Pod" {
        *ownership = if is_built_in { Ownership::BuiltIn } else { Ownership::Custom };
    }
}
