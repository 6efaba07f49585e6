//! What pods and Kueue Workloads have in common.

use crate::base::quantity::Quantity;
use crate::base::text::quoted;
use crate::doc::Node;
use crate::history::records::date_in;
use crate::history::rows::Skip;

pub fn at<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    path.split('.').try_fold(node, |node, key| node.peek(key))
}

pub fn items<'a>(node: &'a Node, path: &str) -> &'a [Node] {
    at(node, path).map_or(&[], Node::items)
}

pub fn text<'a>(node: &'a Node, path: &str) -> Option<&'a str> {
    at(node, path)?.text()
}

pub fn instant(node: &Node, path: &str) -> Result<Option<f64>, Skip> {
    date_in(text(node, path), path)
}

/// Whether an object comes from a cluster, and not from someone's editor.
pub fn was_run(object: &Node) -> bool {
    text(object, "metadata.creationTimestamp").is_some() && object.peek("status").is_some()
}

/// Since when a condition has been true. Only its latest change is on record.
pub fn since(object: &Node, condition: &str) -> Result<Option<f64>, Skip> {
    let holds = |found: &&Node| found.peek_text("type") == Some(condition) && found.peek_text("status") == Some("True");
    items(object, "status.conditions").iter().find(holds).map_or(Ok(None), |found| instant(found, "lastTransitionTime"))
}

/// The latest change of any condition.
pub fn last_change(object: &Node) -> f64 {
    let changes = items(object, "status.conditions").iter();
    changes.filter_map(|condition| instant(condition, "lastTransitionTime").ok()?).fold(f64::MIN, f64::max)
}

/// The CPUs, bytes of memory and GPUs that the scheduler sets aside for a pod.
pub fn requests(spec: &Node) -> Result<[f64; 3], Skip> {
    let (mut running, mut peak) = ([0.0f64; 3], [0.0f64; 3]);
    let sum = |a: [f64; 3], b: [f64; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    let most = |a: [f64; 3], b: [f64; 3]| [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2])];
    for container in items(spec, "initContainers") {
        let during = sum(running, container_requests(container)?);
        peak = most(peak, during);
        if container.peek_text("restartPolicy") == Some("Always") {
            running = during;
        }
    }
    for container in items(spec, "containers") {
        running = sum(running, container_requests(container)?);
    }
    Ok(most(running, peak))
}

fn container_requests(container: &Node) -> Result<[f64; 3], Skip> {
    let mut amounts = [0.0; 3];
    // A limit stands for a request that is left out.
    let lists = ["resources.limits", "resources.requests"].into_iter().filter_map(|path| at(container, path));
    for entry in lists.flat_map(Node::entries) {
        let place = match &*entry.key {
            "cpu" => 0,
            "memory" => 1,
            name if name.ends_with("/gpu") => 2,
            _ => continue,
        };
        let text = entry.node.text().unwrap_or("0");
        let quantity =
            Quantity::parse(text).map_err(|_| Skip::bad("a request that is not a quantity", quoted(text)))?;
        amounts[place] = quantity.milli() as f64 / 1000.0;
    }
    Ok(amounts)
}
