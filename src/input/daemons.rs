//! DaemonSets and static pods: those that are written down, and those that running pods show. Each is a fixed load on
//! every node that it belongs on.

use crate::doc::Field;
use crate::model::{Daemon, Model, NodeId, NodeSpec, PodSpec, Resident, Selector, Toleration};
use crate::read::{self, Surroundings};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The DaemonSet controller lets its pods tolerate the taints `node.kubernetes.io/...` of these conditions.
const CONDITIONS: [&str; 6] =
    ["not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"];

/// The running pods of one DaemonSet, or the static pods of one name.
#[derive(Default)]
struct Sightings {
    /// With the names of their nodes.
    pods: Vec<(String, Arc<PodSpec>)>,
}

/// By namespace and name.
#[derive(Default)]
pub struct Seen(BTreeMap<(Option<String>, String), Sightings>);

impl Seen {
    /// Notes a pod that its owner has put on a node. For a static pod, the owner is that node.
    pub fn add(&mut self, pod: &Field, node: String, mut spec: PodSpec) {
        let owners = pod.at("metadata.ownerReferences").items();
        let name = match owners.iter().find(|owner| owner.get("kind").text() == "DaemonSet") {
            Some(owner) => owner.get("name").text(),
            None => read::name_of(pod).trim_end_matches(&*node).trim_end_matches('-').into(),
        };
        // The controller has replaced the required affinity by the node's name.
        spec.rules.required.clear();
        let pods = &mut self.0.entry((spec.namespace.clone(), name)).or_default().pods;
        let alike = pods.last().map(|last| &last.1).filter(|last| ***last == spec).cloned();
        pods.push((node, alike.unwrap_or_else(|| Arc::new(spec))));
    }
}

/// `exported` has the pool of each node of `cluster.nodes`, even of one that a lower `count` has removed.
pub fn add(
    objects: &[Field],
    mut seen: Seen,
    exported: &FxHashMap<String, usize>,
    surroundings: &Surroundings,
    model: &mut Model,
) {
    for object in objects.iter().filter(|object| object.kind() == "DaemonSet") {
        let spec = Arc::new(template(object, surroundings, model));
        let daemon = Daemon { name: read::name_of(object), specs: vec![Some(spec.clone()); model.pools.len()] };
        let is_its = |(namespace, name): &(Option<String>, String)| {
            *name == daemon.name && spec.in_namespace(namespace.as_deref())
        };
        let key = seen.0.keys().find(|key| is_its(key)).cloned();
        let sightings = key.and_then(|key| seen.0.remove(&key)).unwrap_or_default();
        settle(daemon, &sightings, |_| true, model);
    }
    for ((_, name), sightings) in seen.0 {
        let daemon = inferred(name, &sightings, exported, model);
        settle(daemon, &sightings, |node| !exported.contains_key(&node.name), model);
    }
}

fn template(object: &Field, surroundings: &Surroundings, model: &Model) -> PodSpec {
    let template = object.at("spec.template");
    let mut spec = read::pod(&template.get("metadata"), &template.get("spec"), surroundings);
    spec.namespace = read::namespace_of(object);
    model.policies.apply_defaults(&mut spec);
    let tolerate = |condition| Toleration { key: format!("node.kubernetes.io/{condition}"), ..Toleration::default() };
    spec.rules.tolerations.extend(CONDITIONS.map(tolerate));
    if model.policies.tolerates_extended_resources {
        spec.tolerate_extended_resources();
    }
    if let Some(node) = Some(template.at("spec.nodeName").text()).filter(|node| !node.is_empty()) {
        spec.rules.selector.0.extend(Selector::of(&[("metadata.name".into(), node)].into()).0);
    }
    spec
}

/// Its pods do not show its node affinity. So it goes to the new nodes of the pools in which most nodes that it could
/// be on have it, and to those of a pool that is not in the export if no pool goes without it.
fn inferred(name: String, sightings: &Sightings, exported: &FxHashMap<String, usize>, model: &Model) -> Daemon {
    let mut specs: Vec<Option<Arc<PodSpec>>> = vec![None; model.pools.len()];
    for (node, spec) in &sightings.pods {
        if let Some(&pool) = exported.get(node) {
            specs[pool] = Some(spec.clone());
        }
    }
    let Some(any) = specs.iter().flatten().next().cloned() else { return Daemon { name, specs } };
    let hosts: FxHashSet<&str> = sightings.pods.iter().map(|pod| &*pod.0).collect();
    let exported_pools: FxHashSet<usize> = exported.values().copied().collect();
    let mut is_everywhere = true;
    for (pool, spec) in model.pools.iter().zip(&mut specs) {
        let nodes = pool.nodes.iter().map(|&node| &model.nodes[node as usize]);
        let eligible = nodes.filter(|node| exported.contains_key(&node.name) && Daemon::suits(&any, node));
        let (with, without): (Vec<_>, Vec<_>) = eligible.partition(|node| hosts.contains(&*node.name));
        if with.len() < without.len() {
            *spec = None;
            is_everywhere = false;
        }
    }
    for (pool, spec) in specs.iter_mut().enumerate() {
        if is_everywhere && !exported_pools.contains(&pool) {
            *spec = Some(any.clone());
        }
    }
    Daemon { name, specs }
}

/// Puts its pods where they were seen, and on each other node that is `open` to it.
fn settle(daemon: Daemon, sightings: &Sightings, open: impl Fn(&NodeSpec) -> bool, model: &mut Model) {
    let seen: FxHashMap<&str, &Arc<PodSpec>> = sightings.pods.iter().map(|(node, spec)| (&**node, spec)).collect();
    for (id, node) in (0 as NodeId..).zip(&model.nodes) {
        let spec = seen.get(&*node.name).copied().or_else(|| daemon.pod_on(node).filter(|_| open(node)));
        model.residents.extend(spec.map(|spec| Resident { node: id, spec: spec.clone() }));
    }
    model.daemons.push(daemon);
}
