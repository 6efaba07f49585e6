//! Why a pod does not fit, in words.

use super::Nodes;
use crate::model::{NodeId, PODS, Shape, quantity_of};

/// Why a node's state, labels, taints or resources refuse a shape, in kube-scheduler's order.
pub fn refusal(nodes: &Nodes, node: NodeId, shape: &Shape) -> Option<String> {
    let (spec, rules) = (nodes.spec(node), &shape.spec.rules);
    let lack = |&kind: &usize| {
        let (name, free) = (&nodes.model.catalog.resources[kind], nodes.free(node, kind));
        let show = |amount: i64| quantity_of(name, amount);
        (shape.request[kind] > free).then(|| match kind {
            PODS => "too many pods".into(),
            _ => format!("insufficient {name} (wants {}, {} free)", show(shape.request[kind]), show(free.max(0))),
        })
    };
    let lacks: Vec<String> = shape.asked.iter().filter_map(lack).collect();
    if !nodes.open().has(node) || spec.traits.unusable {
        Some("not available".into())
    } else if spec.traits.cordoned && !rules.passes_cordon() {
        Some("cordoned".into())
    } else if let Some(taint) = rules.forbidding_taint(&spec.traits.taints) {
        Some(format!("untolerated taint {}={}:{}", taint.key, taint.value, taint.effect))
    } else if !rules.selects(spec) {
        Some("does not match the node selector or affinity".into())
    } else if !lacks.is_empty() {
        Some(lacks.join("; "))
    } else {
        (!nodes.has_devices(node, shape)).then(|| "no single GPU has that much free".into())
    }
}

/// Why a pod of this shape is without a node, in a phrase.
pub fn why_unplaced(nodes: &Nodes, shape: &Shape) -> String {
    let allowed = || nodes.reach(shape).iter().filter(|&node| nodes.open().has(node));
    let lacking = |&kind: &usize| {
        let count = allowed().filter(|&node| nodes.free(node, kind) < shape.request[kind]).count();
        (count > 0).then(|| format!("{count} lack {}", nodes.model.catalog.resources[kind]))
    };
    let lacks: Vec<String> = shape.asked.iter().filter_map(lacking).collect();
    match allowed().count() {
        0 => "no node that is up matches its selectors and tolerations".into(),
        _ if allowed().any(|node| nodes.has_room(node, shape)) => {
            "it waits for its turn, its gang, or its affinity or spread".into()
        }
        count if lacks.is_empty() => format!("of {count} nodes, none has a GPU with that much free"),
        count => format!("of {count} nodes, {}", lacks.join(" and ")),
    }
}
