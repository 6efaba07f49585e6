//! What the objects that were saved from a cluster are doing there, and so what they become in a scenario.

use super::sections::{is_bound, kind};
use crate::doc::{Node, Reader};
use crate::input::WORKLOAD_KINDS;
use crate::input::snapshot::OWNER_LABELS;
use crate::read::{self, Surroundings};
use crate::systems::{self, is_service};
use rustc_hash::{FxHashMap, FxHashSet};

/// The words with which the controllers of jobs say that one is over.
const ENDINGS: [&str; 7] = ["Complete", "Completed", "Succeeded", "Failed", "Finished", "Aborted", "Terminated"];

fn at<'a>(object: &'a Node, path: &str) -> Option<&'a Node> {
    path.split('.').try_fold(object, |node, key| node.peek(key))
}

fn text<'a>(object: &'a Node, path: &str) -> Option<&'a str> {
    at(object, path)?.text()
}

fn items<'a>(object: &'a Node, path: &str) -> &'a [Node] {
    at(object, path).map_or(&[], Node::items)
}

pub fn created(object: &Node) -> Option<&str> {
    text(object, "metadata.creationTimestamp").filter(|_| object.peek("status").is_some())
}

/// Whether it comes from a cluster, and not from someone's editor.
pub fn was_run(object: &Node) -> bool {
    created(object).is_some() || (kind(object) == "Pod" && text(object, "status.phase").is_some())
}

/// Whether it makes one job that ends, and not a service or a row of jobs.
pub fn is_one_job(object: &Node) -> bool {
    !is_service(kind(object)) && !kind(object).ends_with("CronJob")
}

pub fn has_finished(object: &Node) -> bool {
    let holding = items(object, "status.conditions").iter().filter(|one| one.peek_text("status") == Some("True"));
    let paths = [
        "status.phase",
        "status.state",
        "status.state.phase",
        "status.jobDeploymentStatus",
        "status.terminalState",
        "status.applicationState.state",
    ];
    let mut states =
        holding.filter_map(|one| one.peek_text("type")).chain(paths.into_iter().filter_map(|path| text(object, path)));
    is_one_job(object) && states.any(|state| ENDINGS.iter().any(|ending| ending.eq_ignore_ascii_case(state)))
}

/// Whether it is written so as to make no pods for now. A queue lets go of a job that it has suspended.
pub fn is_idle(object: &Node) -> bool {
    let is_queued = at(object, "metadata.labels")
        .is_some_and(|labels| labels.entries().iter().any(|label| label.key.ends_with("/queue-name")));
    ["spec.replicas", "spec.parallelism"].iter().any(|path| at(object, path).and_then(Node::number) == Some(0.0))
        || (was_run(object) && text(object, "spec.suspend") == Some("true") && !is_queued)
}

/// Whether it is a sound service whose parts all have no replicas.
pub fn is_empty_service(object: &Node) -> bool {
    let (reader, kinds) = (Reader::default(), systems::workload_kinds().collect::<Vec<_>>());
    let needs = &mut read::Needs::default();
    let has_none = is_service(kind(object))
        && read::pod_sets(&[reader.read(object).unlisted()], &[], &kinds, &Surroundings::default(), needs).is_empty();
    has_none && !reader.has_problems()
}

/// The events of a Helm release at which it is made, if it is a hook.
pub fn hook(object: &Node) -> Option<&str> {
    at(object, "metadata.annotations")?.peek_text("helm.sh/hook")
}

/// A namespace and a name.
type Name = (Option<String>, String);

fn name_in(object: &Node, name: &str) -> Name {
    (text(object, "metadata.namespace").map(String::from), name.into())
}

fn owner_names(object: &Node) -> impl Iterator<Item = Name> {
    items(object, "metadata.ownerReferences").iter().filter_map(|owner| Some(name_in(object, owner.name()?)))
}

/// The objects that have pods which hold a node or wait for one.
#[derive(Default)]
pub struct Live(FxHashSet<Name>);

impl Live {
    pub fn among<'a>(objects: impl Iterator<Item = &'a Node>) -> Self {
        let (mut found, mut owners) = (Vec::<Name>::new(), FxHashMap::<Name, Vec<Name>>::default());
        for object in objects.filter(|object| WORKLOAD_KINDS.contains(&kind(object))).map(Node::transient) {
            if kind(&object) != "Pod" {
                owners
                    .entry(name_in(&object, object.name().unwrap_or_default()))
                    .or_default()
                    .extend(owner_names(&object));
            } else if (is_bound(&object) || was_run(&object)) && !has_finished(&object) {
                let label = |key: &str| at(&object, "metadata.labels")?.peek_text(key);
                // A Deployment's name is its ReplicaSet's, without the hash.
                let deployment = |(namespace, name): Name| {
                    Some((namespace, name.strip_suffix(label("pod-template-hash")?)?.trim_end_matches('-').into()))
                };
                found.extend(owner_names(&object).chain(owner_names(&object).filter_map(deployment)));
                found.extend(OWNER_LABELS.iter().filter_map(|(key, _)| Some(name_in(&object, label(key)?))));
            }
        }
        let mut live = Self::default();
        while let Some(name) = found.pop() {
            found.extend(owners.remove(&name).unwrap_or_default());
            live.0.insert(name);
        }
        live
    }

    pub fn has(&self, object: &Node) -> bool {
        was_run(object)
            && (kind(object) == "Pod" || self.0.contains(&name_in(object, object.name().unwrap_or_default())))
    }
}

/// The objects whose pods have yet to be given nodes: pods without one, and workloads that have no pods so far.
pub fn waiting(objects: &[Node]) -> impl Iterator<Item = &Node> {
    let live = Live::among(objects.iter());
    let owners: FxHashSet<Name> = objects
        .iter()
        .filter(|object| kind(object) != "Pod" && WORKLOAD_KINDS.contains(&kind(object)))
        .map(|object| name_in(object, object.name().unwrap_or_default()))
        .collect();
    objects.iter().filter(|object| WORKLOAD_KINDS.contains(&kind(object))).filter(move |object| {
        let object = &object.transient();
        let is_part = || owner_names(object).any(|owner| owners.contains(&owner));
        match kind(object) {
            _ if has_finished(object) => false,
            "Pod" => !is_bound(object),
            _ => !live.has(object) && !is_idle(object) && !is_part(),
        }
    })
}
