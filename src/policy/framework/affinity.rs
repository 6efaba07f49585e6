//! NodeAffinity's score: nodes that match more of a pod's preferred terms win.

use super::Plugin;
use crate::cluster::Nodes;
use crate::doc::Field;
use crate::model::{Model, NodeId, NodeRules, NodeSpec, ShapeId};
use std::sync::Arc;

pub fn read(args: &Field, model: &Model) -> Box<dyn Plugin> {
    args.not_simulated("addedAffinity", "filters and scores are incomplete; give the pods that affinity");
    Box::new(Affinity(Preferences::new(model, |rules| !rules.preferred.is_empty(), matched_weight)))
}

fn matched_weight(rules: &NodeRules, node: &NodeSpec) -> i32 {
    rules.preferred.iter().filter(|(_, term)| term.matches_node(node)).map(|(weight, _)| *weight as i32).sum()
}

#[derive(Clone)]
struct Affinity(Preferences);

impl Plugin for Affinity {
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
        self.0.exist_for(shape)
    }
}

/// A number for each node that follows from a pod's rules, and so never changes.
#[derive(Clone)]
pub struct Preferences {
    number: fn(&NodeRules, &NodeSpec) -> i32,
    /// By shape, which of the catalog's rules it has.
    rules_of: Arc<[usize]>,
    /// By rules and node. Rules that give 0 for every node may have none.
    numbers: Vec<Option<Arc<Vec<i32>>>>,
}

impl Preferences {
    pub fn new(model: &Model, exist: impl Fn(&NodeRules) -> bool, number: fn(&NodeRules, &NodeSpec) -> i32) -> Self {
        let of_nodes = |rules: &NodeRules| Arc::new(model.nodes.iter().map(|node| number(rules, node)).collect());
        let numbers = model.catalog.rules.iter().map(|rules| exist(rules).then(|| of_nodes(rules))).collect();
        Self { number, rules_of: model.catalog.shapes.iter().map(|shape| shape.reach).collect(), numbers }
    }

    pub fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        for (numbers, rules) in self.numbers.iter_mut().zip(&nodes.model.catalog.rules) {
            let number = (self.number)(rules, nodes.spec(node));
            if number != 0 || numbers.is_some() {
                Arc::make_mut(numbers.get_or_insert_with(|| Arc::new(vec![0; node as usize]))).push(number);
            }
        }
    }

    fn of(&self, shape: ShapeId) -> Option<&[i32]> {
        self.numbers[self.rules_of[shape as usize]].as_deref().map(Vec::as_slice)
    }

    pub fn exist_for(&self, shape: ShapeId) -> bool {
        self.of(shape).is_some()
    }

    pub fn percent_of_most(&self, shape: ShapeId, feasible: &[NodeId], scores: &mut [i32]) {
        let numbers = self.of(shape);
        let of = |node: &NodeId| numbers.map_or(0, |numbers| numbers[*node as usize]);
        let most = feasible.iter().map(of).max().unwrap_or(0).max(1);
        scores.iter_mut().zip(feasible).for_each(|(score, node)| *score = 100 * of(node) / most);
    }
}
