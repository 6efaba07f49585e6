//! A workload for each manifest, and the figures that manifests do not hold.

use super::draft::{Draft, Given};
use super::files::File;
use super::lives::SERVICES;
use super::replays::replayable;
use super::sections::{has_bearing, is_bound, kind};
use crate::base::text::{quoted, some_of};
use crate::doc::{Node, Warning, kind_of, scalar_text};
use crate::input::WORKLOAD_KINDS;
use crate::input::traps::{LEFT_OUT, PASSED_OVER, is_left_out};
use crate::sim::Simulation;
use std::collections::{BTreeMap, HashMap, HashSet};

fn objects(files: &[File]) -> impl Iterator<Item = (&File, &Node)> {
    files.iter().flat_map(|file| file.objects.iter().map(move |object| (file, object)))
}

/// Whether one pod is the only workload there is, whatever state it is in.
pub fn has_lone_pod(files: &[File]) -> bool {
    let mut kinds = objects(files).map(|(_, object)| kind(object)).filter(|kind| WORKLOAD_KINDS.contains(kind));
    kinds.next() == Some("Pod") && kinds.next().is_none()
}

/// The objects that are workloads, each with a name of its own. What another object made is that one's part.
fn manifests(files: &[File]) -> Vec<(String, &File, &Node)> {
    let present: HashSet<_> = objects(files).map(|(_, object)| (kind(object), object.name())).collect();
    let lone = has_lone_pod(files);
    let is_workload = |object: &Node| {
        let object = &object.transient();
        let owners = object.peek("metadata").and_then(|metadata| metadata.peek("ownerReferences"));
        let mut owners = owners.map_or(&[][..], Node::items).iter().map(|owner| (kind(owner), owner.name()));
        match kind(object) {
            "Pod" => lone || (!is_bound(object) && owners.len() == 0),
            kind => {
                let simulated = |owner: &(&str, _)| WORKLOAD_KINDS.contains(&owner.0) && present.contains(owner);
                WORKLOAD_KINDS.contains(&kind) && !owners.any(|owner| simulated(&owner))
            }
        }
    };
    let mut taken = HashSet::new();
    let named = objects(files).filter(|pair| is_workload(pair.1)).map(|(file, object)| {
        let generated = || Some(object.peek("metadata")?.peek_text("generateName")?.trim_end_matches('-'));
        let name = object.name().or_else(generated).filter(|name| !name.is_empty());
        let name = name.map_or_else(|| kind(object).to_lowercase(), String::from);
        (unused(&name, |name| taken.insert(name.to_string())), file, object)
    });
    named.collect()
}

/// A warning for each kind that makes or scales pods and is not simulated. What another object made is that one's part.
pub fn passed_over(files: &[File]) -> Vec<Warning> {
    let is_owned =
        |object: &Node| object.peek("metadata").is_some_and(|metadata| metadata.peek("ownerReferences").is_some());
    let consequence = |kind: &str| PASSED_OVER.iter().find(|entry| entry.0 == kind).map(|entry| entry.1);
    let mut names = BTreeMap::<&str, Vec<String>>::new();
    for (_, object) in objects(files).filter(|pair| !has_bearing(pair.1) && !is_owned(pair.1)) {
        if consequence(kind(object)).is_some() || is_left_out(object) {
            names
                .entry(kind_of(object).unwrap_or_default())
                .or_default()
                .push(quoted(object.name().unwrap_or_default()));
        }
    }
    let warning = |(kind, names): (&str, Vec<String>)| {
        let consequence = consequence(kind).unwrap_or(LEFT_OUT);
        let message = format!("the kind {} ({}) is not simulated: {consequence}", quoted(kind), some_of(&names, 3));
        Warning::new("not-simulated", message)
    };
    names.into_iter().map(warning).collect()
}

/// `name`, or the first of `name-2`, `name-3` and so on that `takes` accepts.
fn unused(name: &str, mut takes: impl FnMut(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.to_string()).chain(numbered).find(|name| takes(name)).unwrap_or_default()
}

pub fn write_manifests(files: &[File], draft: &mut Draft) {
    let (mut in_file, mut namesakes) = (HashMap::new(), HashMap::new());
    for (file, object) in objects(files).filter(|pair| WORKLOAD_KINDS.contains(&kind(pair.1)) || is_left_out(pair.1)) {
        *in_file.entry(&file.name).or_insert(0) += 1;
        *namesakes.entry((&file.name, kind(object), object.name())).or_insert(0) += 1;
    }
    for (name, file, object) in manifests(files) {
        let alone = in_file[&file.name] == 1;
        let selector = object.name().filter(|_| namesakes[&(&file.name, kind(object), object.name())] == 1);
        let path = file.path.clone().filter(|_| alone || selector.is_some());
        draft.include(
            &["workloads", &name, "manifest"],
            vec![Given { path: path.clone(), objects: vec![object.clone()] }],
        );
        if let Some(selector) = selector.filter(|_| !alone && path.is_some()) {
            draft.set(&["workloads", &name, "select"], scalar_text(&format!("{}/{selector}", kind(object))));
        }
    }
}

/// The same, without the files that list what a cluster has run. One workload that was saved from it is a manifest.
/// Gives the names of the services.
pub fn write_own_manifests(files: &[File], draft: &mut Draft) -> Vec<String> {
    let is_own = |file: &&File| {
        let workloads: Vec<&Node> =
            file.objects.iter().filter(|object| WORKLOAD_KINDS.contains(&kind(object))).collect();
        let was_run = |object: &&Node| {
            object.peek("metadata").is_some_and(|metadata| metadata.peek_text("creationTimestamp").is_some())
        };
        !workloads.iter().any(was_run) || matches!(workloads[..], [only] if kind(only) != "Pod")
    };
    let copy = |file: &File| File {
        name: file.name.clone(),
        path: file.path.clone(),
        objects: file.objects.clone(),
        history: None,
    };
    let own: Vec<File> = files.iter().filter(is_own).map(copy).collect();
    write_manifests(&own, draft);
    manifests(&own).into_iter().filter(|(.., object)| SERVICES.contains(&kind(object))).map(|(name, ..)| name).collect()
}

pub fn assume_lives(files: &[File], stated: &Simulation, draft: &mut Draft) {
    let mut lives: Vec<_> = manifests(files).into_iter().map(|(name, _, object)| (name, Some(object))).collect();
    if lives.is_empty() && !files.iter().any(|file| replayable(file).is_some()) {
        draft.assume(&["workloads", "example", "pods"], "{count: 1, requests: {cpu: 1, memory: 1Gi}}");
        lives.push(("example".into(), None));
    }
    super::lives::assume(&lives, stated, draft);
}
