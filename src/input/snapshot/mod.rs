//! A scenario's `cluster.running`: the pods that are there when a run starts.
//!
//! A pod that stays and that nothing can disturb is a fixed load on its node. A pod of one of the
//! scenario's own workloads leaves its place to that workload. All others become jobs of a few hidden workloads.

mod daemons;
mod heirs;
mod jobs;
mod lean;
mod moving;
mod owners;
mod pods;

pub use owners::OWNER_LABELS;

use crate::api::WorkloadSource;
use crate::base::text::{counted, quoted};
use crate::doc::{Field, Node, Reader};
use crate::model::{Model, Resident};
use crate::read::{Surroundings, optional_dist};
use pods::RunningPod;
use rustc_hash::FxHashMap;

/// What has been read before the snapshot is.
pub struct SnapshotContext<'s, 'a> {
    pub reader: &'s Reader,
    /// The scenario's `cluster`.
    pub cluster: Field<'a>,
    pub objects: &'s [Field<'a>],
    pub surroundings: &'s Surroundings,
    /// The pool of each node of `cluster.nodes`, even of one that a lower `count` has removed.
    pub exported: &'s FxHashMap<String, usize>,
    pub workloads: &'s [WorkloadSource<'a>],
}

/// Gives an entry like those of a scenario's `workloads` for each workload that it adds to the model.
pub fn read(setting: &SnapshotContext, model: &mut Model) -> Vec<Node> {
    let (field, remaining) = (setting.cluster.get("running"), setting.cluster.get("remaining"));
    // The key can be set; the keys inside cannot.
    field.objects(|_| false);
    let (mut pods, seen) = pods::read(&field.unlisted(), setting, model);
    heirs::hand_over(&mut pods, setting.workloads, model);
    let threat = Threat::of(&pods, model);
    let daemons = daemons::add(setting.objects, seen, setting.exported, setting.surroundings, threat.priority, model);
    warn_of_preemption(&setting.cluster, &daemons, model);
    moving::move_displaced(&field, &mut pods, model);
    pods.extend(daemons);
    lean::drop_what_has_no_bearing(&mut pods, model);
    for pod in pods.extract_if(.., |pod| !threat.reaches(pod)) {
        model.residents.extend(pod.node.map(|node| Resident { node, spec: pod.spec }));
    }
    let (written, ending) = (optional_dist(&remaining), pods.iter().filter(|pod| pod.ends).count());
    if ending > 0 && written.is_none() {
        let message = format!(
            "The jobs under cluster.running ({}) are taken to go on for about as long as they have run, as \
             cluster.remaining is not given. Only `workloads` bring new ones.",
            counted(ending, "pod")
        );
        setting.reader.warn("assumed", message);
    }
    field.node().or(setting.cluster.node()).map_or(Vec::new(), |place| jobs::add(pods, written, place, model))
}

fn warn_of_preemption(cluster: &Field, daemons: &[RunningPod], model: &Model) {
    let own = model.classes.iter().flat_map(|class| &class.sets).filter(|set| !set.spec.never_preempts);
    let priority = own.map(|set| set.spec.priority).max();
    if let Some(pod) = daemons.iter().find(|pod| Some(pod.spec.priority) < priority) {
        let message = format!(
            "has DaemonSets, such as {}, whose priority is below a workload's, so a pod that fits nowhere can preempt \
             their pods; to prevent that, give them `priorityClassName: system-node-critical`",
            quoted(&pod.name)
        );
        cluster.warn("trap", message);
    }
}

/// The source of a workload that [`read`] has added. Nobody wrote it, so nothing is said of it.
pub fn source(entry: Field) -> WorkloadSource {
    let field = entry.muted();
    WorkloadSource { objects: field.get("manifest").objects(|_| true), field }
}

/// What in a scenario could take a running pod off its node.
struct Threat {
    /// Nodes fail, are drained or are taken away.
    to_nodes: bool,
    /// The highest priority of a pod that will look for a node.
    priority: i64,
}

impl Threat {
    fn of(pods: &[RunningPod], model: &Model) -> Self {
        let own = model.classes.iter().flat_map(|class| &class.sets).map(|set| &set.spec);
        let pending =
            pods.iter().filter(|pod| pod.node.is_none() && (pod.ends || !pod.is_displaced)).map(|pod| &*pod.spec);
        let preempting = own.chain(pending).filter(|spec| !spec.never_preempts);
        Self {
            to_nodes: model.has_faults() || model.pools.iter().any(|pool| pool.autoscale.is_some()),
            priority: preempting.map(|spec| spec.priority).max().unwrap_or(i64::MIN),
        }
    }

    /// Whether a pod has to be simulated. A queue, or a scheduler with queues of its own, may take back what it holds.
    fn reaches(&self, pod: &RunningPod) -> bool {
        let has_queue = pod.queue.is_some() || !matches!(&*pod.spec.scheduler, "" | "default-scheduler");
        pod.ends || pod.node.is_none() || has_queue || self.to_nodes || pod.spec.priority < self.priority
    }
}
