//! Whose a running pod is, as far as its owner references, its labels and the other objects of the dump tell.

use crate::base::time::{NEVER, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{COUNT, Text};
use crate::model::{Labels, Owner};
use crate::read::{name_of, namespace_of};
use crate::systems::{WORKLOAD_KINDS, is_service, workload_kinds};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
const GROUP_LABEL: &str = "kueue.x-k8s.io/pod-group-name";

/// The labels by which operators mark their pods, each with the kind of the object whose name it holds. Outer kinds
/// come later, as their systems come earlier in the registry.
pub static OWNER_LABELS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let mut labels: Vec<_> = workload_kinds().filter_map(|kind| Some((kind.name_label?, kind.name))).collect();
    labels.push((GROUP_LABEL, "PodGroup"));
    labels.reverse();
    labels
});

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub kind: String,
    pub name: String,
}

/// The queue that admitted a job, and the class that ranks it there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AdmittingQueue {
    pub name: String,
    pub priority_class: Option<String>,
}

/// How far a pod's Job has come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// When it began to make pods, in seconds since 1970.
    pub started: Option<i64>,
    pub succeeded: u32,
    /// The completions for which it has made no pod yet.
    pub to_come: u32,
}

impl Progress {
    fn of(job: &Field) -> Self {
        let count = |path| job.at(path).opt(COUNT).unwrap_or(0) as u32;
        let (succeeded, active) = (count("status.succeeded"), count("status.active"));
        let to_come = count("spec.completions").saturating_sub(succeeded).saturating_sub(active);
        Self { started: instant(job.at("status.startTime")), succeeded, to_come }
    }
}

/// What a workload object of the dump says about its pods.
struct Object {
    owner: Option<Reference>,
    queue: Option<AdmittingQueue>,
    backoff_limit: Option<u32>,
    deadline: Time,
    progress: Progress,
}

/// By namespace and reference.
#[derive(Default)]
pub struct Owners(FxHashMap<(Option<String>, Reference), Object>);

/// A pod's owners, and what follows from them.
pub struct Lineage {
    /// Its own first.
    pub owners: Vec<Reference>,
    pub queue: Option<AdmittingQueue>,
    pub replaced_by: Owner,
    /// How long its job may be active.
    pub deadline: Time,
    pub progress: Progress,
}

/// In seconds since 1970.
pub fn instant(field: Field) -> Option<i64> {
    field.opt(Text)?.parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_second)
}

pub fn deadline_in(spec: &Field) -> Time {
    spec.get("activeDeadlineSeconds").opt(COUNT).map_or(NEVER, |seconds| seconds as Time * SECOND)
}

fn owner_of(object: &Field) -> Option<Reference> {
    let owners = object.at("metadata.ownerReferences").items();
    let controller = owners.iter().find(|owner| owner.get("controller").text() == "true").or(owners.first())?;
    Some(Reference { kind: controller.get("kind").text(), name: controller.get("name").text() })
}

impl Owners {
    pub fn read(field: &Field) -> Self {
        let read = |object: &Field| {
            let (labels, spec) = (object.at("metadata.labels"), object.get("spec"));
            let queue = |name| AdmittingQueue { name, priority_class: labels.get(PRIORITY_LABEL).opt(Text) };
            let facts = Object {
                owner: owner_of(object),
                queue: labels.get(QUEUE_LABEL).opt(Text).map(queue),
                backoff_limit: spec.get("backoffLimit").opt(COUNT).map(|limit| limit as u32),
                deadline: deadline_in(&spec),
                progress: if object.kind() == "Job" { Progress::of(object) } else { Progress::default() },
            };
            // A reference has no suffix to tell two projects' kinds apart.
            let kind = object.kind().split('.').next().unwrap_or_default().into();
            ((namespace_of(object), Reference { kind, name: name_of(object) }), facts)
        };
        let objects = field.objects(|kind| kind.is_some_and(|kind| kind != "Pod" && WORKLOAD_KINDS.contains(&kind)));
        Self(objects.iter().map(|object| object.visit(read)).collect())
    }

    pub fn lineage(&self, pod: &Field, namespace: &Option<String>, labels: &Labels) -> Lineage {
        let (mut owners, mut objects) = (Vec::<Reference>::new(), Vec::new());
        let mut next = owner_of(pod);
        while let Some(owner) = next.take().filter(|owner| !owners.contains(owner)) {
            let object = self.0.get(&(namespace.clone(), owner.clone()));
            next = object.and_then(|object| object.owner.clone());
            objects.extend(object);
            owners.push(owner);
        }
        let replaced_by = match owners.first().map(|owner| &*owner.kind) {
            None | Some("Pod" | "Workflow" | "TaskRun") => Owner::Nobody,
            Some("StatefulSet") => Owner::Identity,
            Some("Job") => {
                let backoff_limit = objects.first().and_then(|job| job.backoff_limit).unwrap_or(6);
                Owner::Job { backoff_limit, pods: 0 }
            }
            Some(_) => Owner::Replicas,
        };
        for &(key, kind) in OWNER_LABELS.iter() {
            if let Some(name) = labels.get(key).filter(|name| owners.iter().all(|owner| owner.name != **name)) {
                owners.push(Reference { kind: kind.into(), name: name.clone() });
            }
        }
        let labelled = || {
            let name = labels.get(QUEUE_LABEL).or(labels.get("kueue.x-k8s.io/local-queue-name"))?.clone();
            Some(AdmittingQueue { name, priority_class: labels.get(PRIORITY_LABEL).cloned() })
        };
        Lineage {
            queue: objects.iter().rev().find_map(|object| object.queue.clone()).or_else(labelled),
            deadline: objects.iter().map(|object| object.deadline).min().unwrap_or(NEVER),
            progress: objects.first().map(|object| object.progress).unwrap_or_default(),
            owners,
            replaced_by,
        }
    }
}

impl Lineage {
    /// Whether the pod runs to completion. A bare pod, of which nothing is known, stays.
    pub fn ends(&self, restart_policy: &str, labels: &Labels) -> bool {
        let is_any = |test: fn(&str) -> bool| self.owners.iter().any(|owner| test(&owner.kind));
        is_any(|kind| kind.ends_with("Job") || kind == "JobSet")
            || labels.get("ray.io/originated-from-crd").is_some_and(|kind| kind == "RayJob")
            || (matches!(restart_policy, "Never" | "OnFailure")
                && !self.owners.is_empty()
                && !is_any(|kind| is_service(kind) || kind == "PodClique"))
    }

    /// The owner whose pods make one job, if the pod is not a job by itself as a replica or a pod of a plain Job is.
    pub fn job(&self) -> Option<&Reference> {
        let is_distributed = |kind: &str| {
            matches!(kind, "JobSet" | "AppWrapper" | "PodGroup")
                || (kind.ends_with("Job") && !["Job", "CronJob"].contains(&kind))
        };
        let distributed = self.owners.iter().rfind(|owner| is_distributed(&owner.kind));
        distributed.or(self.owners.first().filter(|owner| self.queue.is_some() && owner.kind != "ReplicaSet"))
    }
}
