//! Which key of a scenario each kind of object belongs under.

use super::draft::{Draft, Given};
use super::files::File;
use crate::doc::{Node, kind_of};
use crate::input::WORKLOAD_KINDS;

const KEYS: &[(&[&str], &[&str])] = &[
    (&["cluster", "nodes"], &["Node"]),
    (&["cluster", "objects"], &["PriorityClass", "RuntimeClass"]),
    (&["scheduler", "kube", "config"], &["KubeSchedulerConfiguration"]),
    (&["scheduler", "cubemaster", "config"], &["CubeMaster"]),
    (&["controllers", "kueue", "config"], &["Configuration"]),
    (
        &["controllers", "kueue", "queues"],
        &["ClusterQueue", "LocalQueue", "ResourceFlavor", "WorkloadPriorityClass", "Cohort"],
    ),
    (&["controllers", "appwrapper", "config"], &["AppWrapperConfig"]),
    (&["controllers", "cpuBoost", "boosts"], &["StartupCPUBoost"]),
    (&["controllers", "nvca", "config"], &["NVCA"]),
    (&["controllers", "dynamo", "config"], &["OperatorConfiguration"]),
];

/// An object's kind, unless it is another project's kind of the same name.
pub fn kind(object: &Node) -> &str {
    let of_group = |word: &str| object.peek_text("apiVersion").is_none_or(|version| version.contains(word));
    match kind_of(object).unwrap_or_default() {
        "Configuration" if !of_group("kueue") => "",
        "OperatorConfiguration" if !of_group("dynamo") => "",
        "Service" if object.peek_text("apiVersion").is_some_and(|version| version != "v1") => "",
        kind => kind,
    }
}

pub fn has_bearing(object: &Node) -> bool {
    let kind = kind(object);
    WORKLOAD_KINDS.contains(&kind) || KEYS.iter().any(|(_, kinds)| kinds.contains(&kind))
}

pub fn is_bound(object: &Node) -> bool {
    let node = || object.peek("spec")?.peek_text("nodeName");
    kind(object) == "Pod" && node().is_some_and(|name| !name.is_empty())
}

fn given(files: &[File], wanted: impl Fn(&File, &Node) -> bool) -> Vec<Given> {
    let of_file = |file: &File| Given {
        path: file.path.clone(),
        objects: file.objects.iter().filter(|object| wanted(file, object)).cloned().collect(),
    };
    files.iter().map(of_file).filter(|given| !given.objects.is_empty()).collect()
}

pub fn write(files: &[File], draft: &mut Draft) {
    for (key, kinds) in KEYS {
        // A Service only makes its pods spread, which is not worth copying it out of a pipe for.
        let spreads =
            |file: &File, object: &Node| key[1] == "objects" && file.path.is_some() && kind(object) == "Service";
        draft.include(key, given(files, |file, object| kinds.contains(&kind(object)) || spreads(file, object)));
    }
}

pub fn write_running(files: &[File], draft: &mut Draft) {
    if draft.has(&["cluster", "nodes"]) && !super::workloads::has_lone_pod(files) {
        draft.include(&["cluster", "running"], given(files, |_, object| is_bound(object)));
    }
}
