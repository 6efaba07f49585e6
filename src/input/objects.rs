//! The objects that bear on every workload, wherever a scenario has them.

use crate::doc::{Entry, Field, PARTIAL_LIST};
use crate::read::{name_of, namespace_of};
use rustc_hash::FxHashSet;

/// What belongs under `cluster.objects`, beside Services.
pub const KINDS: &[&str] = &[
    "PriorityClass",
    "RuntimeClass",
    "Namespace",
    "DaemonSet",
    "LimitRange",
    "ResourceQuota",
    "PodDisruptionBudget",
    "DeviceClass",
    "ResourceClaimTemplate",
    "ResourceClaim",
    "ResourceSlice",
    "ClusterTrainingRuntime",
    "TrainingRuntime",
    "SandboxTemplate",
    "PodGroup",
    "ClusterTopology",
    "ClusterTopologyBinding",
    PARTIAL_LIST,
];

/// The same for keys that name the same file. Many workloads may select from one long file.
pub fn identity_of_file(holder: &Field) -> (usize, Option<*const Entry>) {
    let items = holder.node().map_or(&[][..], |list| list.items());
    (items.len(), items.first().map(|first| first.entries().as_ptr()))
}

/// Those of `cluster.objects`, and those that came along in a dump or a manifest. Of two with one name, the first.
pub fn of_cluster<'a>(root: &Field<'a>) -> Vec<Field<'a>> {
    let is_wanted = |kind: Option<&str>| kind.is_some_and(|kind| KINDS.contains(&kind));
    let identity = |object: &Field<'a>| (object.kind(), namespace_of(&object.unlisted()), name_of(&object.unlisted()));
    let mut objects = root.at("cluster.objects").objects(|kind| kind == Some("Service") || is_wanted(kind));
    let root = root.unlisted();
    let manifests = root.get("workloads").entries().into_iter().map(|(_, workload)| workload.get("manifest"));
    let dumps = [root.at("cluster.nodes"), root.at("cluster.running")];
    let (mut files, mut known) = (FxHashSet::default(), FxHashSet::default());
    for holder in dumps.into_iter().chain(manifests) {
        if files.insert(identity_of_file(&holder)) {
            objects.extend(holder.objects(is_wanted));
        }
    }
    for list in objects.iter().filter(|object| object.kind() == PARTIAL_LIST) {
        let message = "is one page of a longer list (it has `metadata.continue`), and the other pages are missing; \
             save the whole list with `kubectl get`";
        list.warn("missing-section", message);
    }
    objects.retain(|object| object.kind() == "Service" || known.insert(identity(object)));
    objects
}
