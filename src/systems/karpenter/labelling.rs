//! Gives the model's spare nodes the labels and taints with which the NodePools would launch them.

use super::node_pool::{CAPACITY_TYPE, NODE_POOL, NodePool};
use crate::model::{
    GPU_NAME, INSTANCE_TYPE, Labels, Model, NodeId, NodeSpec, NodeTraits, Operator, Pool, Resident, WHOLE_GPU,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// One type is offered with at most this many choices of labels by one NodePool.
const MOST_CHOICES: usize = 32;

/// The labels that a pool's nodes have, with those that the cloud's provider would add.
fn known_labels(traits: &NodeTraits, pool: &Pool) -> Labels {
    let mut labels =
        Labels::from([(CAPACITY_TYPE.into(), if pool.spot.is_some() { "spot" } else { "on-demand" }.into())]);
    let name = traits.labels.get(INSTANCE_TYPE).unwrap_or(&pool.name);
    let mut add = |key: &str, value: String| labels.insert(format!("karpenter.k8s.aws/instance-{key}"), value);
    // AWS names its types like m6i.4xlarge.
    if let Some((family, size)) = name.split_once('.')
        && let Some(digit) = family.find(|c: char| c.is_ascii_digit())
    {
        let size_of = |resource: &str| traits.allocatable.get(resource).copied().unwrap_or(0);
        add("family", family.into());
        add("size", size.into());
        add("category", family[..digit].into());
        add("generation", family[digit..].chars().take_while(char::is_ascii_digit).collect());
        add("cpu", ((size_of("cpu") + 999) / 1000).to_string());
        add("gpu-count", (size_of(GPU_NAME) / WHOLE_GPU).to_string());
        labels.insert(INSTANCE_TYPE.into(), name.clone());
        // A `g` after the generation stands for a Graviton processor.
        let is_arm = family == "a1" || family[digit..].trim_start_matches(char::is_numeric).starts_with('g');
        labels.insert("kubernetes.io/arch".into(), if is_arm { "arm64" } else { "amd64" }.into());
    }
    labels.extend(traits.labels.clone());
    labels
}

/// What a NodePool can make of a type: nothing if it bars it, and else a node for each choice of the labels that the
/// type lacks and that pods ask about.
fn launched_as(node_pool: &NodePool, traits: &NodeTraits, labels: &Labels, asked: &FxHashSet<&str>) -> Vec<NodeTraits> {
    let mut labels = labels.clone();
    labels.entry(NODE_POOL.into()).or_insert_with(|| node_pool.name.clone());
    let holds =
        |key: &str, value: &str| node_pool.requirements.iter().all(|wish| wish.key != key || wish.holds(Some(value)));
    let is_barred = labels
        .iter()
        .any(|(key, value)| !holds(key, value) || node_pool.labels.get(key).is_some_and(|own| own != value));
    if is_barred || labels[NODE_POOL] != node_pool.name {
        return Vec::new();
    }
    labels.extend(node_pool.labels.clone());
    let mut choices = vec![labels];
    for wish in node_pool.requirements.iter().filter(|wish| wish.operator == Operator::In) {
        if choices.first().is_some_and(|labels| !labels.contains_key(&wish.key)) {
            let values = wish
                .values
                .iter()
                .filter(|value| holds(&wish.key, value))
                .take(if asked.contains(&*wish.key) { MOST_CHOICES } else { 1 });
            let with = |value: &String| {
                choices
                    .iter()
                    .map(|labels| labels.clone().into_iter().chain([(wish.key.clone(), value.clone())]).collect())
                    .collect::<Vec<Labels>>()
            };
            choices = values.flat_map(with).take(MOST_CHOICES).collect();
        }
    }
    let mut taints = traits.taints.clone();
    taints.extend(node_pool.taints.iter().filter(|taint| !traits.taints.contains(taint)).cloned());
    choices.into_iter().map(|labels| NodeTraits { labels, taints: taints.clone(), ..traits.clone() }).collect()
}

/// The label keys by which pods choose nodes or are spread.
fn asked_keys(model: &Model) -> FxHashSet<&str> {
    let mut keys = FxHashSet::default();
    for set in model.classes.iter().flat_map(|class| &class.sets) {
        let terms = [&set.spec.rules.selector].into_iter().chain(&set.spec.rules.required);
        keys.extend(terms.flat_map(|term| &term.0).map(|wish| &*wish.key));
        keys.extend(
            set.spec.spreads.iter().map(|spread| &*spread.key).chain(set.spec.terms.iter().map(|term| &*term.key)),
        );
        keys.extend(set.routes.iter().flat_map(|route| route.labels.keys()).map(|key| &**key));
    }
    keys
}

/// The spare nodes take the first form in which they can be launched, and one more is listed for each other form.
/// Those that no NodePool launches become unusable. Gives the keys of the labels that any type has of its own.
pub fn apply(node_pools: &[NodePool], model: &mut Model) -> FxHashSet<String> {
    let (asked, mut keys) = (asked_keys(model), FxHashSet::default());
    let (mut forms, mut others) = (FxHashMap::default(), Vec::new());
    let mut relabelled = Vec::new();
    for (id, node) in model.node_ids().zip(&model.nodes).filter(|(_, node)| node.spare) {
        let first = forms.entry((node.pool, Arc::as_ptr(&node.traits))).or_insert_with(|| {
            let labels = known_labels(&node.traits, &model.pools[node.pool]);
            let mut all = node_pools.iter().flat_map(|node_pool| launched_as(node_pool, &node.traits, &labels, &asked));
            let first =
                all.next().unwrap_or_else(|| NodeTraits { cordoned: true, unusable: true, ..(*node.traits).clone() });
            others.extend(all.map(|traits| (node.pool, Arc::new(traits))));
            keys.extend(labels.into_keys());
            Arc::new(first)
        });
        relabelled.push((id, first.clone()));
    }
    relabelled.into_iter().for_each(|(id, traits)| model.nodes[id as usize].traits = traits);
    for (pool, traits) in others {
        let name = format!("{}-{}", model.pools[pool].name, model.pools[pool].nodes.len());
        model.pools[pool].nodes.push(model.nodes.len() as NodeId);
        model.nodes.push(NodeSpec { name, pool, traits, spare: true });
    }
    // With other labels and taints, other DaemonSets may belong there.
    model.residents.retain(|resident| !model.nodes[resident.node as usize].spare);
    for (node, spec) in (0..).zip(&model.nodes).filter(|(_, node)| node.spare) {
        let pods = model.daemons.iter().filter_map(|daemon| daemon.pod_on(spec));
        model.residents.extend(pods.map(|pod| Resident { node, spec: pod.clone() }));
    }
    keys
}
