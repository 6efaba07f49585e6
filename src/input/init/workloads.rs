//! A workload for each manifest, and the figures that manifests do not hold.

use super::draft::{Draft, Given};
use super::files::File;
use super::replays::replayable;
use super::roles::{Cast, FileRole, cast};
use super::sections::kind;
use crate::base::text::{quoted, some_of};
use crate::doc::{Node, Warning, kind_of, scalar_text};
use crate::input::WORKLOAD_KINDS;
use crate::input::left_out;
use crate::sim::Simulation;
use crate::systems::is_service;
use std::collections::{BTreeMap, HashMap, HashSet};

fn objects(files: &[File]) -> impl Iterator<Item = (&File, &Node)> {
    files.iter().flat_map(|file| file.objects.iter().map(move |object| (file, object)))
}

/// A file with more workloads than this is too long to read again for each of its waiting jobs, so those are copied.
const MOST_TO_SELECT_FROM: usize = 200;

/// The namespace and the name of the group that a bare Pod is queued with. Its pods are one job.
fn pod_group(object: &Node) -> Option<(Option<&str>, &str)> {
    let metadata = (kind(object) == "Pod").then(|| object.peek("metadata"))??;
    Some((metadata.peek_text("namespace"), metadata.peek("labels")?.peek_text("kueue.x-k8s.io/pod-group-name")?))
}

/// The objects that are workloads, each with a name of its own. The first Pod of a group stands for the group.
fn manifests(files: &[File]) -> Vec<(String, Cast<'_>)> {
    named_workloads(&cast(files))
}

fn named_workloads<'f>(cast: &[Cast<'f>]) -> Vec<(String, Cast<'f>)> {
    let (mut taken, mut groups) = (HashSet::new(), HashSet::new());
    let workloads = cast.iter().copied().filter(|one| matches!(one.role, FileRole::Manifest | FileRole::Once));
    let workloads = workloads.filter(|one| pod_group(one.object).is_none_or(|group| groups.insert(group)));
    let named = workloads.map(|one| {
        let group = pod_group(one.object).map(|(_, name)| name);
        let name = group.or(one.object.name_or_stem()).filter(|name| !name.is_empty());
        let name = name.map_or_else(|| kind(one.object).to_lowercase(), String::from);
        (unused(&name, |name| taken.insert(name.to_string())), one)
    });
    named.collect()
}

/// A warning for each kind that makes or scales pods and is not simulated.
pub fn passed_over(files: &[File]) -> Vec<Warning> {
    let mut names = BTreeMap::<(&str, &str), Vec<String>>::new();
    for (object, loss) in objects(files).filter_map(|(_, object)| Some((object, left_out::loss(object)?))) {
        let kind = kind_of(object).unwrap_or_default();
        names.entry((kind, loss)).or_default().push(quoted(object.name_or_stem().unwrap_or_default()));
    }
    let warning = |((kind, loss), names): ((&str, &str), Vec<String>)| {
        let message = format!("the kind {} ({}) is not simulated: {loss}", quoted(kind), some_of(&names, 3));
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
    for (file, object) in
        objects(files).filter(|pair| WORKLOAD_KINDS.contains(&kind(pair.1)) || left_out::loss(pair.1).is_some())
    {
        *in_file.entry(&file.name).or_insert(0) += 1;
        *namesakes.entry((&file.name, kind(object), object.name())).or_insert(0) += 1;
    }
    let mut groups = HashMap::<_, Vec<Cast>>::new();
    for one in cast(files) {
        if let Some(group) = pod_group(one.object) {
            groups.entry(group).or_default().push(one);
        }
    }
    for (name, Cast { file, object, role }) in manifests(files) {
        if let Some(pods) = pod_group(object).and_then(|group| groups.get(&group)) {
            // A file that has other workloads too cannot be named, as `select` picks only one object.
            let given = |pods: &[Cast]| Given {
                path: pods[0].file.path.clone().filter(|_| in_file[&pods[0].file.name] == pods.len()),
                objects: pods.iter().map(|pod| pod.object.clone()).collect(),
            };
            let by_file = pods.chunk_by(|a, b| a.file.name == b.file.name);
            draft.include(&["workloads", &name, "manifest"], by_file.map(given).collect());
            continue;
        }
        let alone = in_file[&file.name] == 1;
        let selector = object.name().filter(|_| namesakes[&(&file.name, kind(object), object.name())] == 1);
        let is_copied = role == FileRole::Once && in_file[&file.name] > MOST_TO_SELECT_FROM;
        let path = file.path.clone().filter(|_| (alone || selector.is_some()) && !is_copied);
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
    manifests(&own).into_iter().filter(|(_, one)| is_service(kind(one.object))).map(|(name, _)| name).collect()
}

pub fn assume_lives(files: &[File], stated: &Simulation, draft: &mut Draft) {
    let cast = cast(files);
    let manifests = named_workloads(&cast);
    let mut lives: Vec<_> = manifests.iter().map(|(name, one)| (name.clone(), Some(one.object))).collect();
    if lives.is_empty() && !files.iter().any(|file| replayable(file).is_some()) {
        draft.assume(&["workloads", "example", "pods"], "{count: 1, requests: {cpu: 1, memory: 1Gi}}");
        lives.push(("example".into(), None));
    }
    super::lives::assume(&lives, stated, draft);
    for (name, _) in manifests.iter().filter(|(_, one)| one.role == FileRole::Once) {
        draft.set(&["workloads", name, "arrivals"], "{at: [0s]}");
        draft.explain(&["workloads", name], "One job that has yet to run.");
    }
    for (role, about) in
        [(FileRole::Running, "Under cluster.running"), (FileRole::Spent, "Left out, as finished or without pods")]
    {
        let names: Vec<&str> = cast.iter().filter(|one| one.role == role).filter_map(|one| one.object.name()).collect();
        if !names.is_empty() {
            draft.heading(&format!("{about}: {}.", some_of(&names, 8)));
        }
    }
    if draft.has(&["cluster", "running"]) && cast.iter().any(|one| one.role == FileRole::Once) {
        draft.set(&["warmup"], "0s");
        draft.explain(&["warmup"], "Time 0 is when the cluster was saved.");
    }
}

#[cfg(test)]
mod tests {
    use crate::input::init::Loose;

    #[test]
    fn the_pods_of_a_group_are_one_workload() {
        let pod = |name: &str, group: &str| {
            let labels = format!("{{kueue.x-k8s.io/pod-group-name: {group}}}");
            format!("{{kind: Pod, metadata: {{name: {name}, labels: {labels}}}, spec: {{containers: [{{name: a}}]}}}}")
        };
        for (pods, expected) in [
            (vec![pod("a", "g"), pod("b", "g")], vec![("g", 2)]),
            (vec![pod("a", "g"), pod("b", "h"), pod("c", "g")], vec![("g", 2), ("h", 1)]),
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), pods.join("\n---\n")).unwrap();
            let scenario = Loose::open(&[file.path().into()]).unwrap().scenario().unwrap();
            let model = scenario.build().unwrap().simulation.model;
            let found: Vec<_> =
                model.classes.iter().map(|class| (&*model.workloads[class.workload], class.pods)).collect();
            assert_eq!(found, expected);
        }
    }
}
