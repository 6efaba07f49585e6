//! The settings of the three scores that need nothing but the node: NodeResourcesFit,
//! NodeResourcesBalancedAllocation and ImageLocality.

use super::blend::Blend;
use crate::base::text::near_miss;
use crate::doc::Field;
use crate::doc::format::{Choice, Int, Text};
use crate::model::{CPU, GPU, GPU_NAME, MEMORY, Model};
use std::array::from_fn;

const STRATEGIES: &[&str] = &["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"];

pub enum Strategy {
    Least,
    Most,
    /// The score at each whole percent of use.
    Ratio(Box<[f64; 101]>),
}

/// One profile's settings.
pub struct Local {
    pub weights: [i32; 3],
    pub strategy: Strategy,
    /// Positions of resources, with their weights.
    pub fit: Vec<(usize, f64)>,
    pub balanced: Vec<(usize, f64)>,
    /// From Kubernetes 1.36 on, the change in a node's balance is scored, and not the balance itself. No kubelet is
    /// newer than its control plane, so one such node shows it.
    pub scores_change: bool,
    /// What a scheduler other than kube-scheduler adds to these scores.
    pub blend: Option<Blend>,
}

impl Local {
    pub const NAMES: [&str; 3] = ["NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality"];

    /// From the weight and the arguments of each of [`Self::NAMES`].
    pub fn read(plugins: [(i32, Field); 3], model: &Model) -> Self {
        let [(_, fit), (_, balanced), _] = &plugins;
        fit.ignoring_others(&["apiVersion", "kind", "scoringStrategy", "ignoredResources", "ignoredResourceGroups"]);
        fit.not_simulated("ignoredResources", "those resources must fit too");
        fit.not_simulated("ignoredResourceGroups", "those resources must fit too");
        balanced.ignoring_others(&["apiVersion", "kind", "resources"]);
        let scoring = fit.get("scoringStrategy");
        scoring.ignoring_others(&["type", "resources", "requestedToCapacityRatio"]);
        let strategy = match scoring.get("type").or(Choice(STRATEGIES), STRATEGIES[0]) {
            "LeastAllocated" => Strategy::Least,
            "MostAllocated" => Strategy::Most,
            _ => Strategy::Ratio(curve(&scoring.at("requestedToCapacityRatio.shape"))),
        };
        let (fit, balanced) =
            (resources(&scoring.get("resources"), model), resources(&balanced.get("resources"), model));
        let scores_change = model.nodes.iter().any(|node| node.traits.minor_version >= 36);
        let local =
            Self { weights: from_fn(|plugin| plugins[plugin].0), strategy, fit, balanced, scores_change, blend: None };
        if local.packs() && has_gpu_work(model) && local.fit.iter().all(|&(kind, _)| kind != GPU) {
            let message = format!(
                "does not list {GPU_NAME}, so GPUs are not scored, and pods are packed by the other resources alone; \
                 add {{name: {GPU_NAME}, weight: 5}} beside cpu and memory"
            );
            scoring.get("resources").warn("trap", message);
        }
        local
    }

    /// What a point of a whole-number score counts for in a total.
    #[inline(always)]
    pub fn scale(&self) -> i32 {
        self.blend.as_ref().map_or(1, |blend| blend.scale)
    }

    /// Whether it prefers fuller nodes.
    fn packs(&self) -> bool {
        self.weights[0] > 0
            && match &self.strategy {
                Strategy::Least => false,
                Strategy::Most => true,
                Strategy::Ratio(curve) => curve[100] > curve[0],
            }
    }

    pub fn weights(&self) -> [(&'static str, i32); 3] {
        from_fn(|plugin| (Self::NAMES[plugin], self.weights[plugin]))
    }

    pub fn strategy_name(&self) -> &'static str {
        match self.strategy {
            Strategy::Least => STRATEGIES[0],
            Strategy::Most => STRATEGIES[1],
            Strategy::Ratio(_) => STRATEGIES[2],
        }
    }
}

/// Whether a pod asks for GPUs; with no pods to go by, whether a node has any or no node is known.
pub fn has_gpu_work(model: &Model) -> bool {
    match &model.catalog.shapes[..] {
        [] => model.nodes.is_empty() || model.catalog.sizes.iter().any(|size| size[GPU] > 0),
        shapes => shapes.iter().any(|shape| shape.request[GPU] > 0),
    }
}

/// A resource that no simulated pod asks for has no position, and would be left out of every score.
fn resources(field: &Field, model: &Model) -> Vec<(usize, f64)> {
    let items = field.items();
    let read = |item: &Field| {
        let (name, weight) = (item.get("name").need(Text), item.get("weight").or(Int(0, 100), 1).max(1));
        item.ignoring_others(&["name", "weight"]);
        let offered = model.catalog.resources.iter().map(String::as_str).chain([GPU_NAME]);
        if let Some(meant) = near_miss(&name, offered) {
            item.get("name")
                .warn("ignored", format!("is no resource here, so it is not scored; did you mean {meant}?"));
        }
        Some((model.catalog.position(&name).filter(|_| name != "pods")?, weight as f64))
    };
    if items.is_empty() { vec![(CPU, 1.0), (MEMORY, 1.0)] } else { items.iter().filter_map(read).collect() }
}

fn curve(field: &Field) -> Box<[f64; 101]> {
    let mut points: Vec<(i64, i64)> = Vec::new();
    for item in field.items() {
        item.ignoring_others(&["utilization", "score"]);
        let (used, score) = (item.get("utilization").or(Int(0, 100), 0), 10 * item.get("score").or(Int(0, 10), 0));
        match points.last() {
            Some(last) if last.0 >= used => item.get("utilization").invalid("must be above the point before it"),
            _ => points.push((used, score)),
        }
    }
    if points.is_empty() {
        field.missing("needs at least one point, such as [{utilization: 0, score: 0}, {utilization: 100, score: 10}]");
        points.push((0, 0));
    }
    Box::new(from_fn(|used| match points.iter().position(|point| used as i64 <= point.0) {
        Some(0) => points[0].1 as f64,
        Some(next) => {
            let ((x0, y0), (x1, y1)) = (points[next - 1], points[next]);
            (y0 + (y1 - y0) * (used as i64 - x0) / (x1 - x0)) as f64
        }
        None => points[points.len() - 1].1 as f64,
    }))
}
