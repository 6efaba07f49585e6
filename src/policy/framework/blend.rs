//! kube-scheduler's plugins as the gang schedulers use them: with weights of their own, and a binpack score beside.

use super::Framework;
use crate::api::Working;
use crate::model::{CPU, GPU, MEMORY, Model, Shape};

/// Totals are whole numbers of at most this, so a score with a fraction is counted in small parts of a point.
const MOST_TOTAL: f64 = 2e9;

/// The weights of the whole-number scores.
#[derive(Clone, Default)]
pub struct NodeOrderWeights {
    pub least_requested: i32,
    pub most_requested: i32,
    pub balanced: i32,
    pub image_locality: i32,
    /// Those of the other plugins, by their names in kube-scheduler. One that is not listed does not score.
    pub plugins: Vec<(&'static str, i32)>,
}

/// A node's mean share in use, once it has the pod, of the resources that the pod asks for.
#[derive(Clone, Default)]
pub struct Binpack {
    pub weight: i32,
    /// Positions of resources, with their weights.
    pub resources: Vec<(usize, f64)>,
}

pub struct Blend {
    pub most: i32,
    binpack: Binpack,
    has_node_order: bool,
    /// The parts that a point has.
    pub scale: i32,
}

impl Blend {
    /// Each resource that a shape is packed by, with the score of a node that it fills.
    pub fn packed(&self, shape: &Shape) -> Vec<(usize, f64)> {
        let asked = self.binpack.resources.iter().filter(|&&(kind, weight)| shape.request[kind] > 0 && weight > 0.0);
        let each = 100.0 * f64::from(self.binpack.weight) / asked.clone().map(|resource| resource.1).sum::<f64>();
        asked.map(|&(kind, weight)| (kind, weight * each)).collect()
    }

    /// Puts kube-scheduler's plugins together as one, and lists what is `added` for each feasible node.
    pub fn restate(&self, working: &mut Working, added: &[[f64; 2]]) {
        let node_order: Vec<f64> = working.totals.iter().zip(added).map(|(sum, added)| sum + added[0]).collect();
        working.totals = node_order.iter().zip(added).map(|(sum, added)| sum + added[1]).collect();
        working.scores.clear();
        working.scores.extend(self.has_node_order.then(|| ("nodeorder".into(), node_order)));
        let packed = || ("binpack".into(), added.iter().map(|added| added[1]).collect());
        working.scores.extend((self.binpack.weight > 0).then(packed));
    }
}

impl Framework {
    /// Filters as the default profile does, and scores by these.
    pub fn blending(order: &NodeOrderWeights, binpack: Binpack, model: &Model) -> Self {
        let mut framework = Self::by_default(model);
        let profile = &mut framework.profiles[0];
        for enabled in &mut profile.plugins {
            enabled.weight = order.plugins.iter().find(|plugin| plugin.0 == enabled.name).map_or(0, |plugin| plugin.1);
        }
        let local = &mut profile.local;
        local.weights = [order.least_requested, order.balanced, order.image_locality];
        local.balanced = [CPU, MEMORY, GPU].map(|kind| (kind, 1.0)).into();
        local.scores_change = false;
        let weights: i32 = local.weights.into_iter().chain(order.plugins.iter().map(|plugin| plugin.1)).sum::<i32>()
            + order.most_requested;
        let scale = (MOST_TOTAL / (100.0 * f64::from(weights + binpack.weight).max(1.0))) as i32;
        local.blend = Some(Blend { most: order.most_requested, binpack, has_node_order: weights > 0, scale });
        framework
    }

    /// Without one plugin's filter.
    pub fn without_filter(mut self, name: &str) -> Self {
        let plugins = self.profiles.iter_mut().flat_map(|profile| &mut profile.plugins);
        plugins.filter(|enabled| enabled.name == name).for_each(|enabled| enabled.filters = false);
        self
    }
}
