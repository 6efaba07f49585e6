//! The resource filter and the three local scores, for one shape and a batch of nodes at a time.
//!
//! Upstream works in integers. Floats give the same here: amounts below 2^46 (70 TB) stay exact when multiplied by
//! 100, and their quotients are never rounded across a whole number.

use super::blend::Blend;
use super::gauges::{Floats, Gauge, Gauges};
use super::local::{Local, Strategy};
use crate::base::quantity::MIB;
use crate::cluster::Nodes;
use crate::model::{CPU, MEMORY, Model, NodeId, NodeSet, PADDED_CPU, PADDED_MEMORY, STORAGE, Shape};
use crate::policy::rows::{Batch, LANES, Rater, UNFIT};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct Term {
    /// Among a batch's gauges.
    pub slot: usize,
    pub request: f64,
    pub weight: f64,
}

/// The settings as they apply to one shape.
pub struct Scoring<'a> {
    pub local: &'a Local,
    pub shape: &'a Shape,
    pub asked: Box<[Term]>,
    pub fit: Box<[Term]>,
    pub balanced: Box<[Term]>,
    /// The same with nothing requested, where the change in balance is scored.
    pub unchanged: Box<[Term]>,
    /// The resources that it asks for and that a blend packs by, with weights that add up to the most that it gives.
    packed: Box<[Term]>,
    minds_images: bool,
    /// The images that some node has, each with what it is worth.
    images: SmallVec<[(u32, i64); 2]>,
    /// The score of a node that has them all.
    full_image_score: i32,
    /// The changes to nodes' states and images that the last survey knew of, and what it gave.
    survey: (u64, u64),
}

/// Works out each lane. Unlike `array::from_fn`, it is always inlined, and so compiled for the processor at hand.
#[inline(always)]
fn lanes(of: impl Fn(usize) -> f64) -> Floats {
    let mut values = [0.0; LANES];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = of(lane);
    }
    values
}

impl<'a> Scoring<'a> {
    pub fn new(local: &'a Local, shape: &'a Shape, gauges: &mut Gauges) -> Self {
        // An extended resource counts only for a pod that asks for it.
        let counts = |&&(kind, _): &&(usize, f64)| shape.request[kind] > 0 || matches!(kind, CPU | MEMORY | STORAGE);
        let mut term = |kind, request: i64, weight| Term { slot: gauges.slot(kind), request: request as f64, weight };
        let padded = |&(kind, weight): &(usize, f64)| match kind {
            CPU | MEMORY => term([PADDED_CPU, PADDED_MEMORY][kind], shape.spec.padded_requests()[kind], weight),
            _ => term(kind, shape.request[kind], weight),
        };
        let fit = local.fit.iter().filter(counts).map(padded).collect();
        let is_balanced = local.balanced.iter().any(|&(kind, _)| shape.request[kind] > 0);
        let balanced = local.balanced.iter().filter(|_| is_balanced).filter(counts);
        let balanced: Box<[Term]> = balanced.map(|&(kind, _)| term(kind, shape.request[kind], 1.0)).collect();
        let unchanged =
            balanced.iter().filter(|_| local.scores_change).map(|&term| Term { request: 0.0, ..term }).collect();
        let asked = shape.asked.iter().map(|&kind| term(kind, shape.request[kind], 1.0)).collect();
        let packed = local.blend.iter().flat_map(|blend| blend.packed(shape));
        let packed = packed.map(|(kind, weight)| term(kind, shape.request[kind], weight)).collect();
        let minds_images = !shape.spec.bare && local.weights[2] > 0;
        let (images, survey) = (SmallVec::new(), (u64::MAX, 0));
        Self {
            local,
            shape,
            asked,
            fit,
            balanced,
            unchanged,
            packed,
            minds_images,
            images,
            full_image_score: 0,
            survey,
        }
    }

    /// All that is read of a shape here. Shapes that agree in it have the same score on every node.
    pub fn traits(shape: &'a Shape, model: &Model) -> impl std::hash::Hash + Eq + use<'a> {
        let has_size = |&image: &u32| model.catalog.images[image as usize].bytes > 0;
        let scored_images = (!shape.spec.bare && shape.images.iter().any(has_size)).then_some(&shape.images);
        (&shape.request, &shape.asked, shape.reach, shape.spec.padded_requests(), scored_images)
    }

    /// Notes how widespread the shape's images are. What it gives changes whenever an image score may have.
    #[inline(always)]
    pub fn survey_images(&mut self, nodes: &Nodes) -> u64 {
        let changes = nodes.state_changes + nodes.image_changes;
        if self.minds_images && self.survey.0 != changes {
            self.survey = (changes, self.survey_anew(nodes));
        }
        self.survey.1
    }

    #[inline(never)]
    fn survey_anew(&mut self, nodes: &Nodes) -> u64 {
        self.images.clear();
        for &image in &self.shape.images {
            let spread = f64::from(nodes.holders(image).1) / f64::from(nodes.present);
            let worth = (nodes.model.catalog.images[image as usize].bytes as f64 * spread) as i64;
            self.images.extend((worth > 0).then_some((image, worth)));
        }
        self.full_image_score = self.image_score(self.images.iter().map(|image| image.1).sum()) as i32;
        match self.images[..] {
            [_] => self.full_image_score as u64,
            _ => self
                .images
                .iter()
                .fold(0, |digest: u64, image| digest.wrapping_mul(0x100_0000_01b3) ^ (image.1 as u64) << 8),
        }
    }

    /// Whether the last survey found an image that earns a node points.
    #[inline(always)]
    pub fn scores_images(&self) -> bool {
        !self.images.is_empty()
    }

    #[inline(always)]
    fn image_score(&self, worth: i64) -> i64 {
        let (least, most) = (23 * MIB, self.shape.images.len().max(1) as i64 * 1000 * MIB);
        100 * (worth.clamp(least, most) - least) / (most - least)
    }

    #[inline(always)]
    fn image(&self, nodes: &Nodes, node: NodeId) -> i32 {
        if let [(only, _)] = self.images[..] {
            return self.full_image_score * i32::from(nodes.has_image(only, node));
        }
        let worth = self.images.iter().filter(|image| nodes.has_image(image.0, node)).map(|image| image.1).sum();
        self.image_score(worth) as i32
    }

    #[inline(always)]
    fn fit(&self, gauges: &[Gauge], strategy: &Strategy) -> Floats {
        let (mut sum, mut weights) = ([0.0; LANES], [0.0; LANES]);
        for term in &self.fit {
            let Gauge { used, size } = &gauges[term.slot];
            let taken = lanes(|lane| lesser(used[lane] + term.request, size[lane]));
            let part = if matches!(strategy, Strategy::Least) { lanes(|lane| size[lane] - taken[lane]) } else { taken };
            let mut scores = lanes(|lane| (part[lane] * 100.0 / greater(size[lane], 1.0)).floor());
            let mut weight = lanes(|lane| lesser(size[lane], 1.0) * term.weight);
            if let Strategy::Ratio(curve) = strategy {
                scores = lanes(|lane| curve[(whole(scores[lane]) as usize).min(100)]);
                weight = lanes(|lane| if scores[lane] > 0.0 { weight[lane] } else { 0.0 });
            }
            sum = lanes(|lane| sum[lane] + scores[lane] * weight[lane]);
            weights = lanes(|lane| weights[lane] + weight[lane]);
        }
        let half = if matches!(strategy, Strategy::Ratio(_)) { 0.5 } else { 0.0 };
        lanes(|lane| (sum[lane] / greater(weights[lane], 1.0) + half).floor())
    }

    #[inline(always)]
    fn balanced(&self, gauges: &[Gauge]) -> Floats {
        let after = self.balance(gauges, &self.balanced);
        if self.unchanged.is_empty() {
            return after;
        }
        let before = self.balance(gauges, &self.unchanged);
        lanes(|lane| 50.0 + ((50.0 + after[lane] - before[lane]) / 2.0).floor())
    }

    #[inline(always)]
    fn balance(&self, gauges: &[Gauge], terms: &[Term]) -> Floats {
        if let [first, second, third] = terms {
            return Self::balance_of_three(gauges, [first, second, third], terms);
        }
        let [first, second] = terms else { return lanes(|lane| Self::balance_among_many(gauges, terms, lane)) };
        let (one, other) = (&gauges[first.slot], &gauges[second.slot]);
        let shares = (lanes(|lane| share(one, first, lane)), lanes(|lane| share(other, second, lane)));
        // A half, or 0 for a node that lacks one of the two. Sizes are whole numbers.
        let half = lanes(|lane| lesser(one.size[lane] * other.size[lane], 0.5));
        lanes(|lane| ((1.0 - (shares.0[lane] - shares.1[lane]).abs() * half[lane]) * 100.0).floor())
    }

    #[inline(always)]
    fn balance_of_three(gauges: &[Gauge], [first, second, third]: [&Term; 3], terms: &[Term]) -> Floats {
        let (one, other, last) = (&gauges[first.slot], &gauges[second.slot], &gauges[third.slot]);
        let mut scores = lanes(|lane| {
            let (a, b, c) = (share(one, first, lane), share(other, second, lane), share(last, third, lane));
            let mean = (a + b + c) / 3.0;
            let squares = (a - mean) * (a - mean) + (b - mean) * (b - mean) + (c - mean) * (c - mean);
            ((1.0 - (squares / 3.0).sqrt()) * 100.0).floor()
        });
        for (lane, score) in scores.iter_mut().enumerate() {
            if one.size[lane] * other.size[lane] * last.size[lane] == 0.0 {
                *score = Self::balance_among_many(gauges, terms, lane);
            }
        }
        scores
    }

    #[inline(never)]
    fn balance_among_many(gauges: &[Gauge], terms: &[Term], lane: usize) -> f64 {
        let present = terms.iter().filter(|term| gauges[term.slot].size[lane] > 0.0);
        let shares: SmallVec<[f64; 4]> = present.map(|term| share(&gauges[term.slot], term, lane)).collect();
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        let deviation = match shares[..] {
            _ if terms.is_empty() => return 0.0,
            [] | [_] => 0.0,
            [first, second] => (first - second).abs() / 2.0,
            _ => (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / shares.len() as f64).sqrt(),
        };
        ((1.0 - deviation) * 100.0).floor()
    }

    /// A blend's weighted score for fuller nodes, and its binpack score. That is 0 for a node that the pod overfills.
    #[inline(always)]
    fn additions(&self, gauges: &[Gauge], blend: &Blend) -> [Floats; 2] {
        let most = if blend.most == 0 { [0.0; LANES] } else { self.fit(gauges, &Strategy::Most) };
        let mut packed = [0.0; LANES];
        for term in &self.packed {
            let Gauge { used, size } = &gauges[term.slot];
            let share = lanes(|lane| (used[lane] + term.request) / greater(size[lane], 1.0));
            packed = lanes(|lane| if share[lane] > 1.0 { f64::MIN } else { packed[lane] + share[lane] * term.weight });
        }
        [lanes(|lane| most[lane] * f64::from(blend.most)), lanes(|lane| greater(packed[lane], 0.0))]
    }

    /// Those two for one node.
    pub fn added(&self, gauges: &Gauges, nodes: &Nodes, node: NodeId) -> [f64; 2] {
        let added = |blend| self.additions(&gauges.of_one(nodes, node), blend).map(|lanes| lanes[0]);
        self.local.blend.as_ref().map_or([0.0; 2], added)
    }

    /// A node's total as the cache has it, from the sum of its whole-number scores.
    pub fn total(&self, sum: f64, gauges: &Gauges, nodes: &Nodes, node: NodeId) -> i32 {
        let ([most, packed], scale) = (self.added(gauges, nodes, node), f64::from(self.local.scale()));
        whole((sum + most) * scale + (packed * scale).floor())
    }

    /// Each plugin's weighted score of a node that fits; none for one that is skipped.
    pub fn each(&self, gauges: &Gauges, nodes: &Nodes, node: NodeId) -> [Option<i32>; 3] {
        let (gauges, weights) = (gauges.of_one(nodes, node), self.local.weights);
        let balanced = (!self.balanced.is_empty()).then(|| whole(self.balanced(&gauges)[0]));
        let scores = [Some(whole(self.fit(&gauges, &self.local.strategy)[0])), balanced, Some(self.image(nodes, node))];
        std::array::from_fn(|plugin| Some(scores[plugin]? * weights[plugin]).filter(|_| weights[plugin] > 0))
    }
}

#[inline(always)]
fn share(gauge: &Gauge, term: &Term, lane: usize) -> f64 {
    lesser((gauge.used[lane] + term.request) / gauge.size[lane], 1.0)
}

impl Rater for (&Scoring<'_>, &mut Gauges) {
    #[inline(always)]
    fn rate(&mut self, nodes: &Nodes, batch: Batch, wanted: u8) -> [i32; LANES] {
        let (scoring, gauges, mut excess) = (self.0, self.1.of(nodes, batch), [0.0; LANES]);
        for term in &scoring.asked {
            let Gauge { used, size } = &gauges[term.slot];
            excess = lanes(|lane| greater(used[lane] + term.request - size[lane], excess[lane]));
        }
        let (fit, balanced, weights) =
            (scoring.fit(gauges, &scoring.local.strategy), scoring.balanced(gauges), scoring.local.weights);
        let totals = lanes(|lane| fit[lane] * f64::from(weights[0]) + balanced[lane] * f64::from(weights[1]));
        let totals = match &scoring.local.blend {
            None => totals,
            Some(blend) => {
                let ([most, packed], scale) = (scoring.additions(gauges, blend), f64::from(blend.scale));
                lanes(|lane| (totals[lane] + most[lane]) * scale + (packed[lane] * scale).floor())
            }
        };
        // Any excess outweighs every score. Arithmetic keeps the lanes together where a branch would part them.
        let totals = lanes(|lane| greater(totals[lane] - excess[lane] * 1e12, UNFIT.into()));
        let mut scores = [UNFIT; LANES];
        for (score, total) in scores.iter_mut().zip(totals) {
            *score = whole(total);
        }
        if !scoring.images.is_empty() || nodes.tells_devices_apart() {
            for lane in NodeSet::members(0, wanted.into()).map(|lane| lane as usize) {
                let node = batch.node(nodes, lane);
                let fits = scores[lane] != UNFIT && nodes.has_devices(node, scoring.shape);
                scores[lane] = if fits {
                    scores[lane] + scoring.image(nodes, node) * weights[2] * scoring.local.scale()
                } else {
                    UNFIT
                };
            }
        }
        scores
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

/// A float that holds a small whole number, as an integer: adding 1.5 x 2^52 leaves it in the low bits.
#[inline(always)]
pub fn whole(value: f64) -> i32 {
    (value + (3_u64 << 51) as f64).to_bits() as i32
}
