//! TaintToleration's score: nodes with fewer PreferNoSchedule taints that the pod does not tolerate win.

use super::Plugin;
use super::affinity::Preferences;
use crate::cluster::Nodes;
use crate::doc::Field;
use crate::model::{Model, NodeId, NodeRules, NodeSpec, ShapeId, Taint};
use rustc_hash::FxHashSet;

fn deters(rules: &NodeRules, taint: &Taint) -> bool {
    !taint.forbids() && !rules.tolerates(taint)
}

fn count(rules: &NodeRules, node: &NodeSpec) -> i32 {
    node.traits.taints.iter().filter(|taint| deters(rules, taint)).count() as i32
}

pub fn read(_: &Field, model: &Model) -> Box<dyn Plugin> {
    let all: FxHashSet<&Taint> = model.nodes.iter().flat_map(|node| &node.traits.taints).collect();
    Box::new(Taints(Preferences::new(model, |rules| all.iter().any(|taint| deters(rules, taint)), count)))
}

#[derive(Clone)]
struct Taints(Preferences);

impl Plugin for Taints {
    fn fork(&self) -> Box<dyn Plugin> {
        Box::new(self.clone())
    }

    fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        self.0.extend(nodes, node);
    }

    fn ranks(&self, shape: ShapeId) -> bool {
        self.0.exist_for(shape)
    }

    fn score(&mut self, shape: ShapeId, feasible: &[NodeId], scores: &mut [i32]) -> bool {
        self.0.percent_of_most(shape, feasible, scores);
        scores.iter_mut().for_each(|score| *score = 100 - *score);
        true
    }
}
