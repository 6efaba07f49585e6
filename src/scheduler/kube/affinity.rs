//! NodeAffinity's score: nodes that match more of a pod's preferred terms win.

use super::Plugin;
use crate::doc::Field;
use crate::model::{Model, NodeId, NodeRules, NodeSpec, ShapeId};
use std::sync::Arc;

pub fn read(args: &Field, model: &Model) -> Box<dyn Plugin> {
    args.not_simulated("addedAffinity", "filters and scores are incomplete; give the pods that affinity");
    let matched = |rules: &NodeRules, node: &NodeSpec| {
        rules.preferred.iter().filter(|(_, term)| term.matches_node(node)).map(|(weight, _)| *weight as i32).sum()
    };
    Box::new(Affinity(Preferences::new(model, |rules| !rules.preferred.is_empty(), matched)))
}

#[derive(Clone)]
struct Affinity(Preferences);

impl Plugin for Affinity {
    fn fork(&self) -> Box<dyn Plugin> {
        Box::new(self.clone())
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
pub struct Preferences(Arc<[Option<Arc<[i32]>>]>);

impl Preferences {
    pub fn new(model: &Model, exist: impl Fn(&NodeRules) -> bool, of: impl Fn(&NodeRules, &NodeSpec) -> i32) -> Self {
        let mut by_rules: Vec<Option<Option<Arc<[i32]>>>> = vec![None; model.catalog.reaches.len()];
        let by_shape = model.catalog.shapes.iter().map(|shape| {
            let rules = &shape.spec.rules;
            let numbers = || exist(rules).then(|| model.nodes.iter().map(|node| of(rules, node)).collect());
            by_rules[shape.reach].get_or_insert_with(numbers).clone()
        });
        Self(by_shape.collect())
    }

    pub fn exist_for(&self, shape: ShapeId) -> bool {
        self.0[shape as usize].is_some()
    }

    pub fn percent_of_most(&self, shape: ShapeId, feasible: &[NodeId], scores: &mut [i32]) {
        let of = |node: &NodeId| self.0[shape as usize].as_ref().map_or(0, |numbers| numbers[*node as usize]);
        let most = feasible.iter().map(of).max().unwrap_or(0).max(1);
        scores.iter_mut().zip(feasible).for_each(|(score, node)| *score = 100 * of(node) / most);
    }
}
