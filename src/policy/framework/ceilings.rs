//! The best node for a shape that comes too seldom for a cached row to help.
//!
//! A quick pass in single precision, with no division, gives each node a ceiling: a score that it cannot exceed. The
//! ceiling is nearly always the score itself. Only the nodes with the highest ceilings are then scored exactly.

use super::gauges::Gauges;
use super::local::Strategy;
use super::scoring::{Scoring, Term};
use crate::cluster::{JOURNAL, Nodes};
use crate::model::NodeId;
use crate::policy::rows::{Batch, LANES, Rater, UNFIT, bits, only, top_of};

/// More than the rounding error of any score, and little against one point.
const SLACK: f32 = 1e-3;

type Values = [f32; 64];

/// One resource of a block of nodes: the share that is used, and the share that one more unit would take.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Shares {
    used: Values,
    unit: Values,
}

#[derive(Default)]
pub struct Ceilings {
    /// By block, and then by slot as in [`Gauges`].
    shares: Vec<Shares>,
    /// By slot, whether some node has none of that resource.
    is_lacking: Vec<bool>,
    /// How many changes to nodes have been taken in.
    seen: Option<u64>,
    /// By node, its ceiling, or its score once that is known; and by block, the highest of those and which are scores.
    values: Vec<[i32; 64]>,
    blocks: Vec<(i32, u64)>,
}

#[inline(always)]
fn each(of: impl Fn(usize) -> f32) -> Values {
    let mut values = [0.0; 64];
    for (place, value) in values.iter_mut().enumerate() {
        *value = of(place);
    }
    values
}

#[inline(always)]
fn at_most_one(share: f32) -> f32 {
    if share < 1.0 { share } else { 1.0 }
}

impl Ceilings {
    fn catch_up(&mut self, nodes: &Nodes, kinds: &[usize]) {
        let blocks = nodes.open().0.len();
        self.shares.resize(blocks * kinds.len(), Shares { used: [0.0; 64], unit: [0.0; 64] });
        self.is_lacking.resize(kinds.len(), false);
        self.values.resize(blocks, [UNFIT; 64]);
        self.blocks.resize(blocks, (UNFIT, 0));
        let update = |node: NodeId| {
            let (block, place) = (node as usize / 64, node as usize % 64);
            for (slot, &kind) in kinds.iter().enumerate() {
                let (size, shares) = (nodes.allocatable(node)[kind], &mut self.shares[block * kinds.len() + slot]);
                self.is_lacking[slot] |= size <= 0;
                shares.unit[place] = if size > 0 { 1.0 / size as f32 } else { 2.0 };
                shares.used[place] = nodes.used(node)[kind] as f32 * shares.unit[place];
            }
        };
        match self.seen.replace(nodes.changes()).filter(|seen| nodes.changes() - seen <= JOURNAL as u64) {
            Some(seen) => (seen..nodes.changes()).map(|change| nodes.changed(change)).for_each(update),
            None => nodes.ids().for_each(update),
        }
    }

    /// Lists the nodes with the best score of all, or gives false if this shape's scores have no close ceiling.
    #[inline(always)]
    pub fn best_of_all(
        &mut self,
        nodes: &Nodes,
        scoring: &Scoring,
        gauges: &mut Gauges,
        tied: &mut Vec<(u32, u64)>,
    ) -> bool {
        if scoring.scores_images() || matches!(scoring.local.strategy, Strategy::Ratio(_)) || scoring.balanced.len() > 2
        {
            return false;
        }
        self.catch_up(nodes, &gauges.kinds);
        // A node that lacks a scored resource is scored on the others alone, unless the pod asks for it.
        let is_asked = |slot: usize| scoring.asked.iter().any(|term| term.slot == slot);
        if scoring.fit.iter().chain(&scoring.balanced).any(|term| self.is_lacking[term.slot] && !is_asked(term.slot)) {
            return false;
        }
        let allowed = nodes.reach(scoring.shape).0.iter().zip(&nodes.open().0).map(|(reach, open)| reach & open);
        for ((block, allowed), shares) in allowed.enumerate().zip(self.shares.chunks_exact(gauges.kinds.len())) {
            let values = &mut self.values[block];
            *values = if allowed == 0 { [UNFIT; 64] } else { ceilings(scoring, shares) };
            if allowed != u64::MAX {
                *values = only(values, allowed);
            }
            self.blocks[block] = (values.iter().fold(UNFIT, |top, &value| top.max(value)), 0);
        }
        let rater = &mut (scoring, gauges);
        tied.clear();
        // Scoring the highest ceilings may lower them all, and then the next highest are scored.
        while tied.is_empty() {
            let top = self.blocks.iter().fold(UNFIT, |top, block| top.max(block.0));
            if top == UNFIT {
                break;
            }
            for (index, (highest, exact)) in self.blocks.iter_mut().enumerate().filter(|(_, block)| block.0 == top) {
                let values = &mut self.values[index];
                let unscored = bits(values, |value| value == top) & !*exact;
                for (part, values) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                    let wanted = (unscored >> (part * LANES)) as u8;
                    if wanted != 0 {
                        let scores = rater.rate(nodes, Batch::Nodes(index * 64 / LANES + part), wanted);
                        (0..LANES).filter(|lane| wanted >> lane & 1 == 1).for_each(|lane| values[lane] = scores[lane]);
                    }
                }
                let (best, at_best) = top_of(values);
                (*highest, *exact) = (best, *exact | unscored);
                tied.extend((best == top).then_some((index as u32, at_best)));
            }
        }
        true
    }
}

/// The scores of a block, with each rounding going the way that raises them.
#[inline(always)]
fn ceilings(scoring: &Scoring, shares: &[Shares]) -> [i32; 64] {
    let share =
        |term: &Term, place: usize| shares[term.slot].used[place] + term.request as f32 * shares[term.slot].unit[place];
    let mut fullest = [0.0; 64];
    for term in &scoring.asked {
        fullest = each(|place| if share(term, place) > fullest[place] { share(term, place) } else { fullest[place] });
    }
    let (base, slope) = if matches!(scoring.local.strategy, Strategy::Least) { (100.0, -100.0) } else { (0.0, 100.0) };
    let (mut sum, weights) = ([SLACK; 64], scoring.fit.iter().map(|term| term.weight).sum::<f64>().max(1.0));
    for term in &scoring.fit {
        let weight = (term.weight / weights) as f32;
        sum = each(|place| sum[place] + weight * (base + SLACK + slope * at_most_one(share(term, place))).floor());
    }
    let balance = |[one, other]: [&Term; 2], slack: f32, place: usize| {
        (100.0 + slack - 50.0 * (at_most_one(share(one, place)) - at_most_one(share(other, place))).abs()).floor()
    };
    let balanced = match (&scoring.balanced[..], &scoring.unchanged[..]) {
        ([], _) => [0.0; 64],
        ([a, b], [c, d]) => {
            each(|place| 75.0 + (0.5 * (balance([a, b], SLACK, place) - balance([c, d], -SLACK, place))).floor())
        }
        ([a, b], _) => each(|place| balance([a, b], SLACK, place)),
        _ => [100.0; 64],
    };
    let ([fit_weight, balanced_weight, _], mut ceilings) = (scoring.local.weights, [UNFIT; 64]);
    for (place, ceiling) in ceilings.iter_mut().enumerate() {
        let total = whole(sum[place].floor()) * fit_weight + whole(balanced[place]) * balanced_weight;
        *ceiling = if fullest[place] > 1.00001 { UNFIT } else { total };
    }
    ceilings
}

/// A float that holds a whole number from 0 to 2^23, as an integer: adding 2^23 leaves it in the low bits.
#[inline(always)]
fn whole(value: f32) -> i32 {
    ((value + (1 << 23) as f32).to_bits() & 0x7f_ffff) as i32
}
