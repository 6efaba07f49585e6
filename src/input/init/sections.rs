//! Which key of a scenario each kind of object belongs under.

use super::draft::{Draft, Given};
use super::files::File;
use crate::api::FileKey;
use crate::base::order::Arrange;
use crate::doc::{Node, kind_of};
use crate::systems::{self, WORKLOAD_KINDS};

/// The keys of `cluster`. Those of controllers and schedulers are declared by their systems.
const CLUSTER_KEYS: [FileKey; 2] =
    [FileKey::new("nodes", &["Node"]), FileKey::new("objects", crate::input::objects::KINDS)];

fn keys() -> impl Iterator<Item = (Vec<&'static str>, &'static FileKey)> {
    let of_cluster = CLUSTER_KEYS.iter().map(|file| (vec!["cluster", file.key], file));
    let mut of_systems: Vec<_> = systems::file_keys().map(|(path, file)| (path.to_vec(), file)).collect();
    of_systems.arrange_by_key(|(path, _)| path[0] != "scheduler");
    of_cluster.chain(of_systems)
}

/// An object's kind, unless it is another project's Service.
pub fn kind(object: &Node) -> &str {
    match kind_of(object).unwrap_or_default() {
        "Service" if object.peek_text("apiVersion").is_some_and(|version| version != "v1") => "",
        kind => kind,
    }
}

pub fn has_bearing(object: &Node) -> bool {
    WORKLOAD_KINDS.contains(&kind(object))
        || CLUSTER_KEYS.iter().chain(systems::file_keys().map(|key| key.1)).any(|file| file.takes(object))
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
    for (key, file_key) in keys() {
        // A Service only makes its pods spread, which is not worth copying it out of a pipe for.
        let spreads =
            |file: &File, object: &Node| key[1] == "objects" && file.path.is_some() && kind(object) == "Service";
        // What is not simulated is listed too, so that no figure is given until the user has said that it may be.
        let is_left_out = |object: &Node| key[1] == "objects" && crate::input::left_out::loss(object).is_some();
        let wanted =
            |file: &File, object: &Node| file_key.takes(object) || spreads(file, object) || is_left_out(object);
        draft.include(&key, given(files, wanted));
    }
}

/// With the owners of the pods, which tell their queues and deadlines.
pub fn write_running(files: &[File], draft: &mut Draft) {
    let is_there = |object: &Node| {
        let object = &object.transient();
        is_bound(object) || (WORKLOAD_KINDS.contains(&kind(object)) && super::dump::was_run(object))
    };
    let found = given(files, |_, object| is_there(object));
    let has_pods = found.iter().flat_map(|given| &given.objects).any(|object| kind(object) == "Pod");
    if has_pods && draft.has(&["cluster", "nodes"]) && !super::roles::has_lone_pod(files) {
        draft.include(&["cluster", "running"], found);
    }
}
