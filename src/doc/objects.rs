//! The objects of a document: the document itself, or the items of a List.

use super::node::{Node, Value};

/// The kind of the object that stands for the pages which a list lacks.
pub const PARTIAL_LIST: &str = "PartialList";

/// What an object is. A file that has no `kind` of its own is given one when it is opened.
pub fn kind_of(object: &Node) -> Option<&str> {
    match object.peek_text("kind") {
        // Volcano's Job has nothing in common with the built-in one.
        Some("Job") if object.peek_text("apiVersion").is_some_and(|version| version.contains("volcano")) => {
            Some("Job.batch.volcano.sh")
        }
        Some("Deployment") if runs_cluster_autoscaler(object) => Some("ClusterAutoscaler"),
        kind => kind,
    }
}

/// Whether a Deployment is that of Cluster Autoscaler itself, and so no workload.
fn runs_cluster_autoscaler(deployment: &Node) -> bool {
    let containers =
        || ["spec", "template", "spec", "containers"].iter().try_fold(deployment, |node, key| node.peek(key));
    let is_it =
        |container: &Node| container.peek_text("image").is_some_and(|image| image.contains("cluster-autoscaler"));
    deployment.name().is_some_and(|name| name.contains("autoscaler"))
        && containers().is_some_and(|containers| containers.items().iter().any(is_it))
}

pub fn with_kind(object: &Node, kind: &str) -> Node {
    object.with(&[super::PathStep::Key("kind".into())], object.holding(Value::Plain(kind.into())))
}

/// Adds the objects of a document to `objects`, out of any lists that hold them.
pub fn open_lists(document: &Node, objects: &mut Vec<Node>) {
    let listed = document.peek_text("kind").and_then(|kind| kind.strip_suffix("List"));
    if document.is_list() {
        document.items().iter().for_each(|item| open_lists(item, objects));
    } else if let Some(listed) = listed
        && let Some(items) = document.peek("items")
    {
        if document.peek("metadata").and_then(|list| list.peek_text("continue")).is_some_and(|next| !next.is_empty()) {
            objects.push(document.map([("kind", document.holding(Value::Plain(PARTIAL_LIST.into())))]));
        }
        // The API server leaves the kind off the items of a typed list.
        for item in items.items() {
            match item.peek("kind") {
                None if !listed.is_empty() => objects.push(with_kind(item, listed)),
                _ => open_lists(item, objects),
            }
        }
    } else if !document.is_null() {
        objects.push(document.clone());
    }
}
