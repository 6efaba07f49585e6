//! Which of the objects that make pods become workloads.

use super::dump::{self, Live};
use super::files::File;
use super::sections::{is_bound, kind};
use crate::base::order::Arrange;
use crate::doc::Node;
use crate::input::WORKLOAD_KINDS;
use std::collections::HashSet;

/// A dump with more running services than this is the setting of a study, and not its subject.
const MOST_SERVICES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// A service, or the pattern of jobs that keep coming.
    Manifest,
    /// One job that has yet to run.
    Once,
    /// Its pods are under `cluster.running`.
    Running,
    /// It has finished, or makes no pods.
    Spent,
}

#[derive(Clone, Copy)]
pub struct Cast<'f> {
    pub file: &'f File,
    pub object: &'f Node,
    pub role: FileRole,
}

/// Whether one pod is the only workload there is, whatever state it is in.
pub fn has_lone_pod(files: &[File]) -> bool {
    let kinds = files.iter().flat_map(|file| &file.objects).map(kind);
    let mut kinds = kinds.filter(|kind| WORKLOAD_KINDS.contains(kind));
    kinds.next() == Some("Pod") && kinds.next().is_none()
}

/// The role of each object that makes pods and is no part of another. Jobs that run once come last, the oldest first.
pub fn cast(files: &[File]) -> Vec<Cast<'_>> {
    let objects = || files.iter().flat_map(|file| &file.objects);
    let is_owner = |object: &&Node| kind(object) != "Pod" && WORKLOAD_KINDS.contains(&kind(object));
    let present: HashSet<_> = objects().filter(is_owner).map(|object| (object_kind(object), object.name())).collect();
    let has_nodes = objects().any(|object| kind(object) == "Node");
    let (is_lone, live) =
        (has_lone_pod(files), if has_nodes && !present.is_empty() { Live::among(objects()) } else { Live::default() });
    let mut found = Vec::new();
    for file in files {
        let makers: Vec<&Node> = file.objects.iter().filter(|object| WORKLOAD_KINDS.contains(&kind(object))).collect();
        for &object in &makers {
            let copy = &object.transient();
            let owners = copy.peek("metadata").and_then(|metadata| metadata.peek("ownerReferences"));
            let mut owners = owners.map_or(&[][..], Node::items).iter().map(|owner| (object_kind(owner), owner.name()));
            let role = match kind(copy) {
                "Pod" if is_lone => FileRole::Manifest,
                "Pod" if is_bound(copy) || owners.len() > 0 || (has_nodes && dump::was_run(copy)) => continue,
                _ if owners.any(|owner| present.contains(&owner)) => continue,
                _ => role(copy, makers.len() == 1, &live),
            };
            found.push(Cast { file, object, role });
        }
    }
    let is_running = |one: &Cast| {
        one.role == FileRole::Manifest && !dump::is_one_job(one.object) && live.has(&one.object.transient())
    };
    let has_own = found.iter().any(|one| one.role == FileRole::Manifest && !dump::was_run(&one.object.transient()));
    if has_own || found.iter().filter(|one| is_running(one)).count() > MOST_SERVICES {
        let is_saved_alone = |one: &Cast| one.file.objects.len() == 1;
        for one in found
            .iter_mut()
            .filter(|one| is_running(one) && !is_saved_alone(one) && !kind(one.object).ends_with("CronJob"))
        {
            one.role = FileRole::Running;
        }
    }
    found.arrange_by_key(|one| {
        (one.role == FileRole::Once).then(|| dump::created(&one.object.transient()).map(String::from))
    });
    found
}

/// As an owner reference spells it.
fn object_kind(object: &Node) -> &str {
    kind(object).split('.').next().unwrap_or_default()
}

/// One workload that was saved `alone` is a manifest, whatever has become of it.
fn role(object: &Node, alone: bool, live: &Live) -> FileRole {
    let is_job = dump::is_one_job(object);
    match dump::hook(object) {
        _ if dump::is_idle(object) && !(alone && is_job) => FileRole::Spent,
        _ if !alone && dump::is_empty_service(object) => FileRole::Spent,
        _ if alone || !is_job => FileRole::Manifest,
        _ if dump::has_finished(object) => FileRole::Spent,
        _ if live.has(object) => FileRole::Running,
        _ if dump::was_run(object) => FileRole::Once,
        Some(events) if events.contains("install") || events.contains("upgrade") => FileRole::Once,
        Some(_) => FileRole::Spent,
        None => FileRole::Manifest,
    }
}
