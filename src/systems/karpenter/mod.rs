//! Karpenter 1.14. Each pool with `autoscale` is an instance type, which the NodePools choose from.

mod budget;
mod claims;
mod consolidation;
mod knobs;
mod labelling;
mod node_pool;
mod operator;
mod survey;
#[cfg(test)]
mod tests;
mod traps;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, FileKey, Interests, System};
use crate::base::order::Arrange;
use crate::base::random::Key;
use crate::base::text::{counted, quoted};
use crate::base::time::{self, NEVER};
use crate::doc::format::Flag;
use crate::model::Model;
use crate::policy::fleet;
use node_pool::{NODE_POOL, NodePool};
use rustc_hash::FxHashSet;

pub const SYSTEM: System = System {
    controller: ControllerEntry::node_autoscaler(read),
    files: &[FileKey::new("nodePools", &["NodePool"]).of_group("karpenter")],
    knobs: knobs::KNOBS,
    ..System::named("karpenter")
};

struct Settings {
    /// In the order in which they are tried.
    node_pools: Vec<NodePool>,
    /// The feature gate `SpotToSpotConsolidation`.
    replaces_spot: bool,
}

impl Settings {
    /// The place of the NodePool of this name.
    fn named(&self, name: Option<&str>) -> Option<usize> {
        self.node_pools.iter().position(|node_pool| Some(&*node_pool.name) == name)
    }
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let section = Some(context.cluster.get("autoscaler").get(SYSTEM.name)).filter(|section| section.is_written())?;
    section.only(&["nodePools", "spotToSpotConsolidation"]);
    let objects = section.get("nodePools").objects(|kind| kind == Some("NodePool"));
    if objects.is_empty() {
        section.get("nodePools").missing("needs a NodePool; name the output of `kubectl get nodepools -o yaml`");
    }
    let mut read: Vec<_> = objects.iter().map(|object| (NodePool::read(object, context.model), object)).collect();
    let mut names = FxHashSet::default();
    for (node_pool, object) in read.iter().filter(|(node_pool, _)| !names.insert(&node_pool.name)) {
        object.at("metadata.name").invalid(format!("{} is the name of an earlier NodePool", quoted(&node_pool.name)));
    }
    read.arrange_by(|(a, _), (b, _)| (b.weight, &b.name).cmp(&(a.weight, &a.name)));
    let (node_pools, objects): (Vec<NodePool>, Vec<_>) = read.into_iter().unzip();
    let keys = labelling::apply(&node_pools, context.model);
    traps::warn_of_cluster(context, &section);
    for (node_pool, object) in node_pools.iter().zip(objects) {
        traps::warn_of_node_pool(context, node_pool, object, &keys);
    }
    Some(Box::new(Settings { node_pools, replaces_spot: section.get("spotToSpotConsolidation").or(Flag, false) }))
}

impl ControllerSetup for Settings {
    fn name(&self) -> &'static str {
        SYSTEM.name
    }

    fn governs(&self, _: usize) -> bool {
        true
    }

    fn interests(&self) -> Interests {
        fleet::INTERESTS
    }

    fn start<'a>(&'a self, model: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(operator::Operator::new(self, model)))
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let line = |node_pool: &NodePool| {
            let launched =
                model.nodes.iter().filter(|node| node.spare && node.label(NODE_POOL) == Some(&node_pool.name));
            let types = counted(launched.map(|node| node.pool).collect::<FxHashSet<_>>().len(), "type");
            let after = time::format(node_pool.consolidate_after);
            let consolidation = match node_pool.consolidate_after {
                NEVER => "never consolidates a node".into(),
                _ if node_pool.repacks() => format!(
                    "removes or replaces a node whose pods fit more cheaply once none has come or gone for {after}"
                ),
                _ => format!("removes a node once it has been empty for {after}"),
            };
            let expiry = if node_pool.expire_after == NEVER {
                String::new()
            } else {
                format!(" Nodes expire after {}.", time::format(node_pool.expire_after))
            };
            format!(
                "The NodePool {} launches the cheapest of {types} that holds a batch of pods, and {consolidation}.{expiry}",
                quoted(&node_pool.name)
            )
        };
        self.node_pools.iter().filter(|_| workload.is_none()).map(line).collect()
    }
}
