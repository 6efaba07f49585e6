//! The resource filter and the three scores that need nothing but the node: NodeResourcesFit,
//! NodeResourcesBalancedAllocation and ImageLocality.
//!
//! Upstream works in integers. Here several nodes are scored at once in floats, which gives the same: amounts below
//! 2^46 (70 TB) stay exact when multiplied by 100, and their quotients are never rounded across a whole number.

use crate::base::quantity::MIB;
use crate::cluster::Nodes;
use crate::doc::Field;
use crate::doc::format::{Choice, Int, Text};
use crate::model::{CPU, MEMORY, Model, NodeId, PADDED_CPU, PADDED_MEMORY, STORAGE, Shape};
use crate::scheduler::rows::{Rater, UNFIT};
use smallvec::SmallVec;
use std::array::from_fn;

const STRATEGIES: &[&str] = &["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"];

enum Strategy {
    Least,
    Most,
    /// The score at each whole percent of use.
    Ratio(Box<[f64; 101]>),
}

/// One profile's settings.
pub struct Local {
    weights: [i32; 3],
    strategy: Strategy,
    /// Positions of resources, with their weights.
    fit: Vec<(usize, f64)>,
    balanced: Vec<(usize, f64)>,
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
        Self { weights: plugins.map(|plugin| plugin.0), strategy, fit, balanced }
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

    pub fn for_shape<'a>(&'a self, shape: &'a Shape) -> Scoring<'a> {
        // An extended resource counts only for a pod that asks for it.
        let counts = |&&(kind, _): &&(usize, f64)| shape.request[kind] > 0 || matches!(kind, CPU | MEMORY | STORAGE);
        let term = |kind: usize, weight| Term { kind, request: shape.request[kind] as f64, weight };
        let padded = |&(kind, weight): &(usize, f64)| match kind {
            CPU => Term { kind: PADDED_CPU, request: shape.spec.padded_requests()[0] as f64, weight },
            MEMORY => Term { kind: PADDED_MEMORY, request: shape.spec.padded_requests()[1] as f64, weight },
            _ => term(kind, weight),
        };
        let mut balanced: SmallVec<_> = self.balanced.iter().filter(counts).map(|&(kind, _)| term(kind, 1.0)).collect();
        if balanced.iter().all(|term: &Term| term.request == 0.0) {
            balanced.clear();
        }
        Scoring {
            local: self,
            shape,
            asked: shape.asked.iter().map(|&kind| term(kind, 1.0)).collect(),
            fit: self.fit.iter().filter(counts).map(padded).collect(),
            balanced,
            images: SmallVec::new(),
        }
    }
}

/// A resource that no simulated pod asks for has no position, and would be left out of every score.
fn resources(field: &Field, model: &Model) -> Vec<(usize, f64)> {
    let items = field.items();
    let read = |item: &Field| {
        let (name, weight) = (item.get("name").need(Text), item.get("weight").or(Int(0, 100), 1).max(1));
        Some((model.catalog.position(&name).filter(|_| name != "pods")?, weight as f64))
    };
    if items.is_empty() { vec![(CPU, 1.0), (MEMORY, 1.0)] } else { items.iter().filter_map(read).collect() }
}

fn curve(field: &Field) -> Box<[f64; 101]> {
    let mut points: Vec<(i64, i64)> = Vec::new();
    for item in field.items() {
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

#[derive(Clone, Copy)]
struct Term {
    kind: usize,
    request: f64,
    weight: f64,
}

/// The settings as they apply to one shape.
pub struct Scoring<'a> {
    local: &'a Local,
    shape: &'a Shape,
    asked: SmallVec<[Term; 4]>,
    fit: SmallVec<[Term; 3]>,
    balanced: SmallVec<[Term; 3]>,
    /// The images that some node has, each with what it is worth.
    images: SmallVec<[(u32, i64); 2]>,
}

impl Term {
    /// For each node: its use with the pod added, and its size.
    #[inline(always)]
    fn load<const N: usize>(&self, nodes: &Nodes, which: &[NodeId; N]) -> ([f64; N], [f64; N]) {
        let (mut used, mut size) = ([0.0; N], [0.0; N]);
        for lane in 0..N {
            used[lane] = nodes.used(which[lane])[self.kind] as f64 + self.request;
            size[lane] = nodes.model.allocatable(which[lane])[self.kind] as f64;
        }
        (used, size)
    }
}

impl Scoring<'_> {
    /// Notes how widespread the shape's images are. What it gives changes whenever an image score may have.
    #[inline(always)]
    pub fn survey_images(&mut self, nodes: &Nodes) -> u64 {
        if self.shape.spec.bare || self.local.weights[2] == 0 {
            return 0;
        }
        self.images.clear();
        for &image in &self.shape.images {
            let spread = f64::from(nodes.holders(image).1) / f64::from(nodes.present);
            let worth = (nodes.model.catalog.images[image as usize].bytes as f64 * spread) as i64;
            self.images.extend((worth > 0).then_some((image, worth)));
        }
        match self.images[..] {
            [(_, worth)] => self.image_score(worth) as u64,
            _ => self
                .images
                .iter()
                .fold(0, |digest: u64, image| digest.wrapping_mul(0x100_0000_01b3) ^ (image.1 as u64) << 8),
        }
    }

    #[inline(always)]
    fn image_score(&self, worth: i64) -> i64 {
        let (least, most) = (23 * MIB, self.shape.images.len().max(1) as i64 * 1000 * MIB);
        100 * (worth.clamp(least, most) - least) / (most - least)
    }

    #[inline(always)]
    fn image(&self, nodes: &Nodes, node: NodeId) -> i32 {
        let worth = self.images.iter().filter(|image| nodes.has_image(image.0, node)).map(|image| image.1).sum();
        self.image_score(worth) as i32
    }

    #[inline(always)]
    fn fit<const N: usize>(&self, nodes: &Nodes, which: &[NodeId; N]) -> [f64; N] {
        let (mut sum, mut weights) = ([0.0; N], [0.0; N]);
        for term in &self.fit {
            let (used, size) = term.load(nodes, which);
            for lane in 0..N {
                let (taken, size) = (lesser(used[lane], size[lane]), size[lane]);
                let part = if matches!(self.local.strategy, Strategy::Least) { size - taken } else { taken };
                let mut score = (part * 100.0 / greater(size, 1.0)).floor();
                let mut counts = size > 0.0;
                if let Strategy::Ratio(curve) = &self.local.strategy {
                    score = curve[(score as usize).min(100)];
                    counts &= score > 0.0;
                }
                let weight = if counts { term.weight } else { 0.0 };
                sum[lane] += score * weight;
                weights[lane] += weight;
            }
        }
        let half = if matches!(self.local.strategy, Strategy::Ratio(_)) { 0.5 } else { 0.0 };
        for lane in 0..N {
            sum[lane] = (sum[lane] / greater(weights[lane], 1.0) + half).floor();
        }
        sum
    }

    #[inline(always)]
    fn balanced<const N: usize>(&self, nodes: &Nodes, which: &[NodeId; N]) -> [f64; N] {
        let [first, second] = self.balanced[..] else {
            return which.map(|node| self.balanced_among_many(nodes, node));
        };
        let ((used0, size0), (used1, size1)) = (first.load(nodes, which), second.load(nodes, which));
        let mut scores = [0.0; N];
        for lane in 0..N {
            let gap = lesser(used0[lane] / size0[lane], 1.0) - lesser(used1[lane] / size1[lane], 1.0);
            let gap = if size0[lane] * size1[lane] > 0.0 { gap.abs() / 2.0 } else { 0.0 };
            scores[lane] = ((1.0 - gap) * 100.0).floor();
        }
        scores
    }

    fn balanced_among_many(&self, nodes: &Nodes, node: NodeId) -> f64 {
        let loads = self.balanced.iter().map(|term| term.load(nodes, &[node])).filter(|load| load.1[0] > 0.0);
        let shares: SmallVec<[f64; 4]> = loads.map(|(used, size)| lesser(used[0] / size[0], 1.0)).collect();
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        let deviation = match shares[..] {
            _ if self.balanced.is_empty() => return 0.0,
            [] | [_] => 0.0,
            [first, second] => (first - second).abs() / 2.0,
            _ => (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / shares.len() as f64).sqrt(),
        };
        ((1.0 - deviation) * 100.0).floor()
    }

    #[inline(always)]
    fn rate_lanes<const N: usize>(&self, nodes: &Nodes, which: &[NodeId; N], scores: &mut [i32]) {
        let mut excess = [0.0; N];
        for term in &self.asked {
            let (used, size) = term.load(nodes, which);
            for lane in 0..N {
                excess[lane] = greater(used[lane] - size[lane], excess[lane]);
            }
        }
        let (fit, balanced) = (self.fit(nodes, which), self.balanced(nodes, which));
        let [fit_weight, balanced_weight, _] = self.local.weights.map(f64::from);
        for lane in 0..N {
            let total = fit[lane] * fit_weight + balanced[lane] * balanced_weight;
            scores[lane] = if excess[lane] > 0.0 { UNFIT } else { whole(total) };
        }
    }

    /// Each plugin's weighted score of a node that fits; none for one that is skipped.
    pub fn each(&self, nodes: &Nodes, node: NodeId) -> [Option<i32>; 3] {
        let balanced = (!self.balanced.is_empty()).then(|| whole(self.balanced(nodes, &[node])[0]));
        let scores = [Some(whole(self.fit(nodes, &[node])[0])), balanced, Some(self.image(nodes, node))];
        from_fn(|plugin| Some(scores[plugin]? * self.local.weights[plugin]).filter(|_| self.local.weights[plugin] > 0))
    }
}

impl Rater for Scoring<'_> {
    #[inline(always)]
    fn rate(&mut self, nodes: &Nodes, which: &[NodeId], scores: &mut [i32]) {
        let (batches, rest) = which.as_chunks::<4>();
        for (index, batch) in batches.iter().enumerate() {
            self.rate_lanes(nodes, batch, &mut scores[4 * index..4 * index + 4]);
        }
        for (&node, score) in rest.iter().zip(&mut scores[4 * batches.len()..]) {
            self.rate_lanes(nodes, &[node], std::slice::from_mut(score));
        }
        if !self.images.is_empty() || nodes.tells_devices_apart() {
            for (&node, score) in which.iter().zip(scores).filter(|pair| *pair.1 != UNFIT) {
                let fits = nodes.has_devices(node, self.shape);
                *score = if fits { *score + self.image(nodes, node) * self.local.weights[2] } else { UNFIT };
            }
        }
    }
}

/// Unlike `f64::min` and `f64::max`, these two are one instruction each.
#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// A float that holds a small whole number, as an integer: adding 2^52 leaves it in the low bits.
#[inline(always)]
fn whole(value: f64) -> i32 {
    (value + (1_u64 << 52) as f64).to_bits() as i32
}
