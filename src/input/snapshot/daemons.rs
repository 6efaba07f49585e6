//! DaemonSets and static pods: those that are written down, and those that running pods show. Each is a resident of
//! every node that it belongs on.

use super::pods::{Distinct, RunningPod};
use crate::doc::Field;
use crate::model::{Daemon, Model, NodeId, NodeRules, NodeSpec, PodSpec, Resident, Selector, Toleration};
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
    specs: Distinct<PodSpec>,
    /// A static pod is the kubelet's own, so deleting it through the API does not stop it.
    is_static: bool,
}

/// By namespace and name.
#[derive(Default)]
pub struct Seen(BTreeMap<(Option<String>, String), Sightings>);

impl Seen {
    /// Notes a pod that its owner has put on a node. For a static pod, the owner is that node.
    pub fn add(&mut self, pod: &Field, node: String, mut spec: PodSpec) {
        let owners = pod.at("metadata.ownerReferences").items();
        let daemon_set = owners.iter().find(|owner| owner.get("kind").text() == "DaemonSet");
        let name = match daemon_set {
            Some(owner) => owner.get("name").text(),
            None => read::name_of(pod).trim_end_matches(&*node).trim_end_matches('-').into(),
        };
        // The controller has replaced the required affinity by the node's name.
        spec.rules.required.clear();
        let Sightings { pods, specs, is_static } = self.0.entry((spec.namespace.clone(), name)).or_default();
        *is_static = daemon_set.is_none();
        pods.push((node, specs.share(spec)));
    }
}

/// `exported` has the pool of each node of `cluster.nodes`, even of one that a lower `count` has removed. Gives one
/// of each kind of pod below `priority`, as those can be preempted.
pub fn add(
    objects: &[Field],
    mut seen: Seen,
    exported: &FxHashMap<String, usize>,
    surroundings: &Surroundings,
    priority: i64,
    model: &mut Model,
) -> Vec<RunningPod> {
    let mut preemptible = Vec::new();
    for object in objects.iter().filter(|object| object.kind() == "DaemonSet") {
        let spec = Arc::new(template(object, surroundings, model));
        let daemon = Daemon { name: read::name_of(object), specs: vec![Some(spec.clone()); model.pools.len()] };
        let is_its = |(namespace, name): &(Option<String>, String)| {
            *name == daemon.name && spec.in_namespace(namespace.as_deref())
        };
        let key = seen.0.keys().find(|key| is_its(key)).cloned();
        let sightings = key.and_then(|key| seen.0.remove(&key)).unwrap_or_default();
        preemptible.extend(settle(daemon, &sightings, |_| true, priority, model));
    }
    for ((_, name), sightings) in seen.0 {
        let daemon = inferred(name, &sightings, exported, model);
        preemptible.extend(settle(daemon, &sightings, |node| !exported.contains_key(&node.name), priority, model));
    }
    preemptible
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
fn settle(
    daemon: Daemon,
    sightings: &Sightings,
    open: impl Fn(&NodeSpec) -> bool,
    priority: i64,
    model: &mut Model,
) -> Vec<RunningPod> {
    let seen: FxHashMap<&str, &Arc<PodSpec>> = sightings.pods.iter().map(|(node, spec)| (&**node, spec)).collect();
    for (id, node) in (0 as NodeId..).zip(&model.nodes) {
        let spec = seen.get(&*node.name).copied().or_else(|| daemon.pod_on(node).filter(|_| open(node)));
        model.residents.extend(spec.map(|spec| Resident { node: id, spec: spec.clone() }));
    }
    let mut known = FxHashSet::default();
    let specs = sightings.pods.iter().map(|pod| &pod.1).chain(daemon.specs.iter().flatten());
    let lower =
        specs.filter(|spec| !sightings.is_static && spec.priority < priority && known.insert(Arc::as_ptr(spec)));
    let preemptible = lower.map(|spec| stand_in(&daemon.name, spec)).collect();
    model.daemons.push(daemon);
    preemptible
}

/// It belongs on no node, so that no pool counts as of use for its sake.
fn stand_in(name: &str, residents: &Arc<PodSpec>) -> RunningPod {
    let mut spec = PodSpec { bare: true, never_preempts: true, ..(**residents).clone() };
    spec.rules = NodeRules { selector: Selector::nothing(), ..NodeRules::default() };
    RunningPod {
        name: name.into(),
        labels: Arc::new(std::mem::take(&mut spec.labels)),
        spec: Arc::new(spec),
        residents: Some(residents.clone()),
        ..RunningPod::default()
    }
}
