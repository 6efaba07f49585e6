//! The pods of `cluster.running`, which hold their nodes throughout.

use super::daemons::Seen;
use crate::base::text::{counted, quoted};
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::{Amounts, GPU_NAME, Model, NodeId, PodSpec, Resident};
use crate::read::{self, Surroundings};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::Arc;

/// `listed` has the names of all exported nodes, even those that a pool's lower `count` has removed.
pub fn add(
    field: &Field,
    pods: &[Field],
    listed: &FxHashMap<String, usize>,
    surroundings: &Surroundings,
    model: &mut Model,
) -> Seen {
    let mut seen = Seen::default();
    let named = model.node_ids().zip(&model.nodes).filter(|(_, node)| !pods.is_empty() && !node.spare);
    let ids: FxHashMap<&str, NodeId> = named.map(|(id, node)| (&*node.name, id)).collect();
    let (mut displaced, mut homeless) = (Vec::new(), 0);
    let mut add = |pod: &Field| {
        if read::has_ended(pod) {
            return;
        }
        let Some(name) = pod.at("spec.nodeName").opt(Text).filter(|name| !name.is_empty()) else { return };
        let (belongs_to_node, name_of_pod) = (read::belongs_to_node(pod), pod.at("metadata.name").text());
        let spec = read::pod(&pod.get("metadata"), &pod.get("spec"), surroundings);
        match ids.get(&*name) {
            None if !listed.contains_key(&name) => homeless += 1,
            _ if belongs_to_node => seen.add(pod, name, spec),
            Some(&node) => model.residents.push(Resident { node, spec: Arc::new(spec) }),
            None => displaced.push((name_of_pod, spec)),
        }
    };
    pods.iter().for_each(|pod| pod.visit(&mut add));
    if homeless > 0 && !model.pools.is_empty() {
        let pods = counted(homeless, "pod");
        field.warn("unknown-node", format!("has {pods} on nodes that are not in the cluster; they are left out"));
    }
    let pods = counted(displaced.len(), "pod");
    if !displaced.is_empty() {
        displaced.sort_by_cached_key(|(_, pod)| Reverse([GPU_NAME, "cpu", "memory"].map(|name| pod.request(name))));
        match rehouse(&displaced, model, true).or_else(|_| rehouse(&displaced, model, false)) {
            Ok(nodes) => {
                let moved =
                    nodes.into_iter().zip(displaced).map(|(node, pod)| Resident { node, spec: Arc::new(pod.1) });
                model.residents.extend(moved);
                field.warn("moved-pods", format!("has {pods} on nodes that are removed; they move to the others"))
            }
            Err(pod) => {
                field.invalid(format!("has {pods} on nodes that are removed, and {} fits no other", quoted(pod)))
            }
        }
    }
    seen
}

/// A node for each pod: `dealt` round the nodes, or else the first that fits. The error names one that fits nowhere.
fn rehouse<'p>(pods: &'p [(String, PodSpec)], model: &Model, dealt: bool) -> Result<Vec<NodeId>, &'p str> {
    fn needs(pod: &PodSpec) -> impl Iterator<Item = (&str, i64)> {
        pod.resource_names().filter(|&name| name != "pods").map(|name| (name, pod.request(name))).chain([("pods", 1)])
    }
    let take = |free: &mut Amounts, pod: &PodSpec| {
        needs(pod).for_each(|(name, amount)| *free.entry(name.into()).or_default() -= amount)
    };
    let mut free: Vec<Amounts> = model.nodes.iter().map(|node| node.traits.allocatable.clone()).collect();
    model.residents.iter().for_each(|pod| take(&mut free[pod.node as usize], &pod.spec));
    let (mut next, mut nodes) = (0, Vec::new());
    for (name, pod) in pods {
        let asked: Vec<_> = needs(pod).filter(|need| need.1 > 0).collect();
        let suits = |&node: &usize| {
            let has_room = asked.iter().all(|&(name, amount)| free[node].get(name) >= Some(&amount));
            has_room && !model.nodes[node].spare && pod.rules.allows(&model.nodes[node])
        };
        let node = (next..free.len()).chain(0..next).find(suits).ok_or(name.as_str())?;
        take(&mut free[node], pod);
        nodes.push(node as NodeId);
        next = if dealt { node + 1 } else { 0 };
    }
    Ok(nodes)
}
