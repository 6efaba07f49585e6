//! A saved Workload as a manifest that has only what bears on admission and placement, so that like jobs share one.

use crate::doc::format::{COUNT, Text};
use crate::doc::{Field, Node, Value};
use crate::model::Owner;
use crate::read::{REPLICAS, Sets};
use rustc_hash::FxHashMap;

/// Nobody writes an object of this kind.
pub const KIND: &str = "SavedKueueWorkload";

const SERVICES: [&str; 6] = ["Deployment", "ReplicaSet", "StatefulSet", "LeaderWorkerSet", "RayCluster", "RayService"];
const POD_KEYS: [&str; 12] = [
    "affinity",
    "hostNetwork",
    "nodeSelector",
    "overhead",
    "priority",
    "priorityClassName",
    "resourceClaims",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
];
const CONTAINER_KEYS: [&str; 4] = ["name", "ports", "resources", "restartPolicy"];

#[derive(Default)]
pub struct Manifests {
    pub all: Vec<Node>,
    by_text: FxHashMap<String, usize>,
}

#[derive(Clone)]
pub struct Manifest {
    pub index: usize,
    /// The name and the size of each pod set that has pods.
    pub sets: Vec<(String, u32)>,
    pub is_service: bool,
}

impl Manifests {
    /// `as_admitted` gives it the pods that it holds quota for, and the ClusterQueue that it has that from.
    pub fn add(&mut self, workload: &Field, owner_kind: &str, as_admitted: bool) -> Manifest {
        let place = workload.node().expect("an object is written");
        let text = |text: &str| place.holding(Value::Plain(text.into()));
        let copy = |key, path| Some((key, workload.at(path).node()?.clone()));
        let count_in = |path, name: &str| {
            let listed = workload.at(path).items();
            listed.iter().find(|own| own.get("name").or(Text, "main".into()) == name)?.get("count").opt(REPLICAS)
        };
        let (mut sets, mut nodes, mut least, mut restarts) = (Vec::new(), Vec::new(), None, false);
        for set in workload.at("spec.podSets").items() {
            let (name, whole) = (set.get("name").or(Text, "main".into()), set.get("count").or(REPLICAS, 1));
            let admitted = count_in("status.admission.podSetAssignments", &name).unwrap_or(whole);
            let unfinished = whole - count_in("status.reclaimablePods", &name).unwrap_or(0);
            let count = if as_admitted { admitted.min(unfinished).max(whole.min(1)) } else { whole };
            restarts |= set.at("template.spec.restartPolicy").or(Text, "Always".into()) == "Always";
            least = least.or(set.get("minCount").opt(COUNT).filter(|least| (1..count).contains(least)));
            if count > 0 {
                let template = lean(set.get("template").node().unwrap_or(&place.map([])));
                nodes.push(place.map([
                    ("name", text(&name)),
                    ("count", text(&count.to_string())),
                    ("template", template),
                ]));
                sets.push((name, count as u32));
            }
        }
        let is_service = SERVICES.contains(&owner_kind) || (owner_kind == "Pod" && restarts);
        let labels = [
            copy("kueue.x-k8s.io/queue-name", "spec.queueName"),
            copy("kueue.x-k8s.io/max-exec-time-seconds", "spec.maximumExecutionTimeSeconds"),
        ];
        let annotations = least.map(|least| ("kueue.x-k8s.io/job-min-parallelism", text(&least.to_string())));
        let metadata = [
            copy("namespace", "metadata.namespace"),
            Some(("labels", place.map(labels.into_iter().flatten()))),
            Some(("annotations", place.map(annotations))),
        ];
        let spec = [
            Some(("owner", text(if owner_kind == "Pod" && is_service { "Deployment" } else { owner_kind }))),
            copy("priority", "spec.priority"),
            copy("admittedBy", "status.admission.clusterQueue").filter(|_| as_admitted),
            Some(("podSets", place.list(nodes))),
        ];
        let object = place.map([
            ("kind", text(KIND)),
            ("metadata", place.map(metadata.into_iter().flatten())),
            ("spec", place.map(spec.into_iter().flatten())),
        ]);
        let index = *self.by_text.entry(object.to_json().to_string()).or_insert_with(|| {
            self.all.push(object);
            self.all.len() - 1
        });
        Manifest { index, sets, is_service }
    }
}

/// A pod template without its commands, images and probes. It keeps its labels only if it has rules that may use them.
fn lean(template: &Node) -> Node {
    let only = |node: &Node, keep: &dyn Fn(&str) -> bool| node.changing(|own| keep(&own.key).then(|| own.node.clone()));
    let spec = template.peek("spec").map_or(template.map([]), |spec| {
        spec.changing(|entry| match &*entry.key {
            "containers" | "initContainers" => {
                Some(spec.list(entry.node.items().iter().map(|own| only(own, &|key| CONTAINER_KEYS.contains(&key)))))
            }
            key => POD_KEYS.contains(&key).then(|| entry.node.clone()),
        })
    });
    let affinities = spec.peek("affinity").map_or(&[][..], Node::entries);
    let has_rules =
        spec.peek("topologySpreadConstraints").is_some() || affinities.iter().any(|own| own.key.starts_with("pod"));
    let metadata = template.peek("metadata").map_or(template.map([]), |metadata| {
        metadata.changing(|entry| match &*entry.key {
            "annotations" => Some(only(&entry.node, &|key| key.starts_with("kueue.x-k8s.io/podset-"))),
            key => (key == "labels" && has_rules).then(|| entry.node.clone()),
        })
    });
    template.map([("metadata", metadata), ("spec", spec)])
}

pub fn pod_sets(object: &Field, sets: &mut Sets) {
    let owner = if object.at("spec.owner").text() == "Pod" { Owner::Nobody } else { Owner::Replicas };
    for set in object.at("spec.podSets").items() {
        sets.add_template(&set.get("name").text(), set.get("count").need(REPLICAS), &set.get("template"), owner);
    }
}
