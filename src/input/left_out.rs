//! Objects that make or change pods, and that no system simulates. Commands that give figures refuse them by kind.

use super::init::{has_bearing, has_finished, was_run};
use crate::api::WorkloadSource;
use crate::base::text::quoted;
use crate::doc::format::Text;
use crate::doc::{Field, Node, kind_of};
use crate::read::{makes_pods, note_signs_of_pods};
use rustc_hash::FxHashSet;

/// KEDA's object, which sets the replicas of the workload that it names.
const SCALER: &str = "ScaledObject";

/// What another object made is that one's part.
fn is_owned(object: &Node) -> bool {
    object.peek("metadata").is_some_and(|metadata| metadata.peek("ownerReferences").is_some())
}

/// What is lost by leaving an object out, if anything is.
pub fn loss(object: &Node) -> Option<&'static str> {
    if has_bearing(object) {
        return None;
    }
    let object = &object.transient();
    match kind_of(object)? {
        _ if is_owned(object) || has_finished(object) => None,
        SCALER => Some("the workload keeps the `replicas` of its manifest"),
        _ => makes_pods(object)
            .then_some("its pods are left out, unless they are under cluster.running; give them as `pods`"),
    }
}

/// Refuses those under `cluster.objects` and in the workloads' manifests. One that scales something other than a
/// workload of the scenario, or whose pods are in the snapshot, leaves the answer standing.
pub fn refuse(cluster: &Field, workloads: &[WorkloadSource]) {
    let names: FxHashSet<&str> =
        workloads.iter().flat_map(|source| &source.objects).filter_map(|object| object.node()?.name()).collect();
    let has_snapshot = cluster.unlisted().get("running").exists();
    let manifests = workloads.iter().map(|source| source.field.unlisted());
    let manifests = manifests.map(|entry| (entry.get("manifest"), entry.get("select").exists()));
    let mut files = FxHashSet::default();
    for (holder, is_selected_from) in manifests.chain([(cluster.unlisted().get("objects"), false)]) {
        if !files.insert((super::objects::identity_of_file(&holder), is_selected_from)) {
            continue;
        }
        for object in holder.objects(|kind| kind.is_some_and(|kind| kind != "Pod")) {
            let Some(loss) = object.node().and_then(loss) else { continue };
            let matters = match object.kind() {
                SCALER => object.at("spec.scaleTargetRef.name").opt(Text).is_none_or(|name| names.contains(&*name)),
                _ => !(is_selected_from || has_snapshot && object.visit(|object| object.node().is_some_and(was_run))),
            };
            if !matters {
                continue;
            }
            note_signs_of_pods(&object);
            let name = quoted(object.node().and_then(Node::name_or_stem).unwrap_or_default());
            object.get("kind").unsimulated(object.kind(), format!("{} {name} is not simulated: {loss}", object.kind()));
        }
    }
}
