//! Reads the pods of a dump one at a time, and keeps little of each.

use super::SnapshotContext;
use super::daemons::Seen;
use super::owners::{AdmittingQueue, Lineage, Owners, Progress, Reference, deadline_in, instant};
use crate::base::text::counted;
use crate::base::time::{NEVER, Time};
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::{Container, Labels, Model, NodeId, Owner, PodSpec};
use crate::read;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::sync::Arc;

/// The scheduling gate behind which a pod waits for its queue.
const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";

#[derive(Clone, Default)]
pub struct RunningPod {
    pub name: String,
    /// Its labels are kept apart at first, so that pods which differ only in those share it.
    pub spec: Arc<PodSpec>,
    pub labels: Arc<Labels>,
    /// None if it is pending or displaced.
    pub node: Option<NodeId>,
    /// A lower `count` has removed its node.
    pub is_displaced: bool,
    pub is_gated: bool,
    /// It is no pod of its own, but stands for a DaemonSet's residents, which have this spec.
    pub residents: Option<Arc<PodSpec>>,
    pub owners: Arc<Vec<Reference>>,
    /// The name of the owner with whose other pods it makes one job.
    pub job: Option<String>,
    pub queue: Option<AdmittingQueue>,
    pub replaced_by: Owner,
    pub ends: bool,
    /// How long it may be active.
    pub deadline: Time,
    /// In seconds since 1970.
    pub created: Option<i64>,
    pub started: Option<i64>,
    pub progress: Progress,
}

/// Gives one copy of each distinct value.
#[derive(Default)]
pub struct Distinct<T>(FxHashSet<Arc<T>>);

impl<T: Hash + Eq> Distinct<T> {
    pub fn share(&mut self, value: T) -> Arc<T> {
        self.0.get(&value).cloned().unwrap_or_else(|| {
            let shared = Arc::new(value);
            self.0.insert(shared.clone());
            shared
        })
    }
}

struct Reading<'r> {
    setting: &'r SnapshotContext<'r, 'r>,
    model: &'r Model,
    ids: FxHashMap<&'r str, NodeId>,
    owners: Owners,
    specs: Distinct<PodSpec>,
    labels: Distinct<Labels>,
    lineages: Distinct<Vec<Reference>>,
    pods: Vec<RunningPod>,
    daemons: Seen,
    /// The pods that are left out: on unknown nodes, and behind gates that nothing here opens.
    homeless: usize,
    held_back: usize,
}

/// The pods that hold a node or wait for one, and apart from them those of daemons.
pub fn read(field: &Field, setting: &SnapshotContext, model: &Model) -> (Vec<RunningPod>, Seen) {
    let pods = field.objects(|kind| kind == Some("Pod"));
    let named = model.node_ids().zip(&model.nodes).filter(|(_, node)| !pods.is_empty() && !node.spare);
    let mut reading = Reading {
        setting,
        model,
        ids: named.map(|(id, node)| (&*node.name, id)).collect(),
        owners: Owners::read(field),
        specs: Distinct::default(),
        labels: Distinct::default(),
        lineages: Distinct::default(),
        pods: Vec::new(),
        daemons: Seen::default(),
        homeless: 0,
        held_back: 0,
    };
    pods.iter().for_each(|pod| pod.visit(|pod| reading.add(pod)));
    if reading.homeless > 0 && !model.pools.is_empty() {
        let pods = counted(reading.homeless, "pod");
        field.warn("unknown-node", format!("has {pods} on nodes that are not in the cluster; they are left out"));
    }
    if reading.held_back > 0 {
        let pods = counted(reading.held_back, "pod");
        field.warn("assumed", format!("has {pods} behind scheduling gates, which are taken to stay shut"));
    }
    (reading.pods, reading.daemons)
}

impl Reading<'_> {
    fn add(&mut self, pod: &Field) {
        let (metadata, field) = (pod.get("metadata"), pod.get("spec"));
        if read::has_ended(pod) || metadata.get("deletionTimestamp").opt(Text).is_some() {
            return;
        }
        let (node_name, created) = (field.get("nodeName").text(), instant(metadata.get("creationTimestamp")));
        let (node, is_bound) = (self.ids.get(&*node_name).copied(), !node_name.is_empty());
        let gates: Vec<String> =
            field.get("schedulingGates").items().iter().map(|gate| gate.get("name").text()).collect();
        let is_gated = gates.iter().any(|gate| gate == ADMISSION_GATE);
        // A pod with no node and no sign of a cluster is a manifest that shares the file.
        let is_manifest = created.is_none() && pod.at("status.phase").text().is_empty();
        if !is_bound && (is_manifest || read::belongs_to_node(pod)) {
            return;
        } else if is_bound && node.is_none() && !self.setting.exported.contains_key(&node_name) {
            self.homeless += 1;
            return;
        } else if !is_bound && !is_gated && !gates.is_empty() {
            self.held_back += 1;
            return;
        }
        let mut spec = read::pod(&metadata, &field, self.setting.surroundings);
        self.strip(&mut spec);
        if read::belongs_to_node(pod) {
            return self.daemons.add(pod, node_name, spec);
        }
        let labels = std::mem::take(&mut spec.labels);
        let lineage = self.owners.lineage(pod, &spec.namespace, &labels);
        let deadline = lineage.deadline.min(deadline_in(&field));
        let ends = deadline != NEVER || lineage.ends(&field.get("restartPolicy").text(), &labels);
        let job = lineage.job().map(|owner| owner.name.clone());
        let Lineage { owners, queue, replaced_by, progress, .. } = lineage;
        self.pods.push(RunningPod {
            name: read::name_of(pod),
            spec: self.specs.share(spec),
            labels: self.labels.share(labels),
            node,
            is_displaced: is_bound && node.is_none(),
            is_gated,
            residents: None,
            progress,
            owners: self.lineages.share(owners),
            job,
            queue,
            replaced_by,
            ends,
            deadline,
            created,
            started: instant(pod.at("status.startTime")),
        });
    }

    /// Its start is not simulated, and its limits count only where the API server looks at them.
    fn strip(&self, spec: &mut PodSpec) {
        let policies = &self.model.policies;
        let keeps_limits = !policies.quotas.is_empty() || !policies.limit_ranges.is_empty();
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            let Container { requests, limits, sidecar, .. } = std::mem::take(container);
            let limits = if keeps_limits { limits } else { Default::default() };
            *container = Container { requests, limits, sidecar, ..Container::default() };
        }
        spec.bare = true;
        spec.rules.preferred.clear();
        spec.spreads.retain(|spread| spread.required);
    }
}
