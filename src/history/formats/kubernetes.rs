//! What pods and Kueue Workloads have in common.

use crate::base::quantity::Quantity;
use crate::base::text::quoted;
use crate::doc::Node;
use crate::history::records::date_in;
use crate::history::rows::Skip;
use crate::history::{Size, share_of_gpu};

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
    text(&object.transient(), "metadata.creationTimestamp").is_some() && object.peek("status").is_some()
}

/// The condition of this type, whether or not it holds.
pub fn condition<'a>(object: &'a Node, kind: &str) -> Option<&'a Node> {
    items(object, "status.conditions").iter().find(|found| found.peek_text("type") == Some(kind))
}

/// Since when a condition has been true. Only its latest change is on record.
pub fn since(object: &Node, kind: &str) -> Result<Option<f64>, Skip> {
    let holding = condition(object, kind).filter(|found| found.peek_text("status") == Some("True"));
    holding.map_or(Ok(None), |found| instant(found, "lastTransitionTime"))
}

/// `NAMESPACE/NAME`.
pub fn full_name(object: &Node) -> String {
    format!("{}/{}", text(object, "metadata.namespace").unwrap_or_default(), object.name().unwrap_or_default())
}

/// The latest change of any condition.
pub fn last_change(object: &Node) -> f64 {
    let changes = items(object, "status.conditions").iter();
    changes.filter_map(|condition| instant(condition, "lastTransitionTime").ok()?).fold(f64::MIN, f64::max)
}

/// What the scheduler sets aside for pods.
#[derive(Clone, Default)]
pub struct Requests {
    /// CPUs, bytes of memory and whole GPUs.
    pub amounts: [f64; 3],
    /// The resource that the GPUs are requested as.
    pub gpu: String,
}

impl Requests {
    pub fn of_pod(spec: &Node) -> Result<Self, Skip> {
        let (mut running, mut peak) = (Self::default(), Self::default());
        for container in items(spec, "initContainers") {
            let during = running.plus(&Self::of_resources(container)?, 1.0);
            peak = peak.combined(&during, f64::max);
            if container.peek_text("restartPolicy") == Some("Always") {
                running = during;
            }
        }
        for container in items(spec, "containers") {
            running = running.plus(&Self::of_resources(container)?, 1.0);
        }
        let containers = running.combined(&peak, f64::max);
        // A pod's own request replaces that of its containers. Its limit counts only where they ask for nothing.
        let own = Self::of_lists(spec, &["resources.requests"])?;
        let limits = Self::of_lists(spec, &["resources.limits"])?;
        let first_given = |a: f64, b: f64| if a > 0.0 { a } else { b };
        let total = own.combined(&containers, first_given).combined(&limits, first_given);
        Ok(total.plus(&Self::of_lists(spec, &["overhead"])?, 1.0))
    }

    pub fn plus(&self, other: &Self, times: f64) -> Self {
        self.combined(other, |own, other| own + times * other)
    }

    pub fn size(&self, pods: f64) -> Result<Size, Skip> {
        let [cpus, memory, gpus] = self.amounts;
        Size::new(pods, cpus, memory, gpus)
    }

    fn combined(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let amounts = [0, 1, 2].map(|resource| combine(self.amounts[resource], other.amounts[resource]));
        Self { amounts, gpu: if self.gpu.is_empty() { &other.gpu } else { &self.gpu }.clone() }
    }

    /// A limit stands for a request that is left out.
    fn of_resources(container: &Node) -> Result<Self, Skip> {
        Self::of_lists(container, &["resources.limits", "resources.requests"])
    }

    /// A later list wins.
    fn of_lists(holder: &Node, paths: &[&str]) -> Result<Self, Skip> {
        let mut requests = Self::default();
        for entry in paths.iter().filter_map(|path| at(holder, path)).flat_map(Node::entries) {
            let amount = || {
                let text = entry.node.text().unwrap_or("0");
                let quantity = Quantity::parse(text).map(|quantity| quantity.milli() as f64 / 1000.0);
                quantity.map_err(|_| Skip::bad("a request that is not a quantity", quoted(text)))
            };
            match (&*entry.key, share_of_gpu(&entry.key)) {
                ("cpu", _) => requests.amounts[0] = amount()?,
                ("memory", _) => requests.amounts[1] = amount()?,
                (name, Some(share)) if amount()? > 0.0 => {
                    requests.amounts[2] = amount()? * share;
                    requests.gpu = name.into();
                }
                _ => {}
            }
        }
        Ok(requests)
    }
}
