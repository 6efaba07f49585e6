//! Objects that make or change pods, and that no system simulates. Commands that give figures refuse them by kind.

use super::init::{has_bearing, has_finished, was_run};
use crate::api::WorkloadSource;
use crate::base::text::quoted;
use crate::doc::{Field, Node, kind_of};
use crate::read::{makes_pods, note_signs_of_pods};
use rustc_hash::FxHashSet;

/// The kinds that change a workload's pods, each with the key that names the workload, and what is lost without it.
const SCALERS: [(&str, &str, &str); 3] = [
    ("HorizontalPodAutoscaler", "scaleTargetRef", "the workload keeps the `replicas` of its manifest"),
    ("ScaledObject", "scaleTargetRef", "the workload keeps the `replicas` of its manifest"),
    ("VerticalPodAutoscaler", "targetRef", "the pods keep the requests of their manifest"),
];

/// What such an object does.
enum Effect<'a> {
    /// With the name of its workload, and what is lost without it.
    Scales(&'a str, &'static str),
    MakesPods,
}

fn effect(object: &Node) -> Option<Effect<'_>> {
    let kind = kind_of(object).filter(|_| !has_bearing(object))?;
    let spec = object.peek("spec");
    if let Some(&(_, key, loss)) = SCALERS.iter().find(|scaler| scaler.0 == kind) {
        let part = |key| spec?.peek(key);
        let only_advises = part("updatePolicy").and_then(|policy| policy.peek_text("updateMode")) == Some("Off");
        return (!only_advises).then(|| Effect::Scales(part(key).and_then(Node::name).unwrap_or_default(), loss));
    }
    makes_pods(object).then_some(Effect::MakesPods)
}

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
    match effect(object).filter(|_| !is_owned(object) && !has_finished(object))? {
        Effect::Scales(_, loss) => Some(loss),
        Effect::MakesPods => Some("its pods are left out, unless they are under cluster.running; give them as `pods`"),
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
            let Some((node, loss)) = object.node().and_then(|node| Some((node, loss(node)?))) else { continue };
            match effect(node) {
                Some(Effect::Scales(target, _)) if target.is_empty() || names.contains(target) => {
                    ["spec.scaleTargetRef.name", "spec.targetRef.name"].iter().for_each(|path| _ = object.at(path));
                }
                Some(Effect::MakesPods) if !is_selected_from && !(has_snapshot && was_run(node)) => {
                    note_signs_of_pods(&object);
                }
                _ => continue,
            }
            let name = quoted(&object.at("metadata.name").text());
            object.get("kind").unsimulated(object.kind(), format!("{} {name} is not simulated: {loss}", object.kind()));
        }
    }
}
