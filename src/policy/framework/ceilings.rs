//! The best node for a shape that comes too seldom for a cached row to help.
//!
//! A quick pass in 16-bit integers, with no division, gives each node a ceiling: a score that it cannot exceed. The
//! ceiling is nearly always the score itself. Only the nodes with the highest ceilings are then scored exactly.

use super::gauges::Gauges;
use super::local::Strategy;
use super::scoring::{Scoring, Term};
use crate::cluster::{JOURNAL, Nodes};
use crate::model::{NodeId, NodeSet};
use crate::policy::rows::{Batch, LANES, Rater};
use smallvec::SmallVec;

/// Shares of a node are in 512ths of a percent, and rounded down.
const POINT_BITS: u32 = 9;
const FULL: u16 = 100 << POINT_BITS;

/// A factor by which no error of a float can round a share up.
const JUST_BELOW_ONE: f64 = 1.0 - 1e-12;

type Values = [u16; 64];

/// One resource of a block of nodes: the share that is used, and the smallest node's size as a share of each one's own,
/// in 65,536ths.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Shares {
    used: Values,
    smallness: Values,
}

/// What is known of one resource over all nodes.
#[derive(Clone, Copy, Default)]
struct Sizes {
    /// The least above zero.
    smallest: i64,
    is_lacking: bool,
    /// Some node has more than the least.
    is_mixed: bool,
    /// The highest share that any node has had in use.
    most_used: u16,
}

#[derive(Default)]
pub struct Ceilings {
    /// By block, and then by slot as in [`Gauges`].
    shares: Vec<Shares>,
    /// By slot.
    sizes: Vec<Sizes>,
    /// How many changes to nodes have been taken in.
    seen: Option<u64>,
    /// By node, one more than its ceiling, or than its score once that is known; 0 if the pod does not fit. By block,
    /// the highest of those.
    values: Vec<Values>,
    highest: Vec<u16>,
    /// The nodes that are being scored.
    listed: Vec<NodeId>,
}

/// A request as a share of the smallest node. One that is too large for 16 bits is halved `halvings` times.
#[derive(Clone, Copy)]
struct Request {
    slot: usize,
    /// The same in every place. Multiplied as one number, it would be widened to 32 bits.
    share: Values,
    halvings: u32,
    /// It is that share of every node, and has not been halved.
    is_even: bool,
}

impl Request {
    fn new(term: &Term, sizes: &[Sizes]) -> Self {
        let share = (term.request * f64::from(FULL) / sizes[term.slot].smallest.max(1) as f64 * JUST_BELOW_ONE) as u64;
        let halvings = (u64::BITS - (share >> 16).leading_zeros()).min(15);
        let is_even = halvings == 0 && !sizes[term.slot].is_mixed;
        Self { slot: term.slot, share: [(share >> halvings).min(u16::MAX.into()) as u16; 64], halvings, is_even }
    }

    /// Whether any node may be too full for it.
    fn may_not_fit(&self, sizes: &[Sizes]) -> bool {
        self.halvings > 0 || sizes[self.slot].most_used.saturating_add(self.share[0]) > FULL
    }

    /// The share of each node that is used with the pod on it, at the least.
    #[inline(always)]
    fn at_least(&self, shares: &[Shares]) -> Values {
        let (Shares { used, smallness }, most) = (&shares[self.slot], u16::MAX >> self.halvings);
        if self.is_even {
            return each(|place| used[place].saturating_add(self.share[place]));
        }
        let more = each(|place| scaled(smallness[place], self.share[place]));
        let more = if self.halvings == 0 { more } else { each(|place| more[place].min(most) << self.halvings) };
        each(|place| used[place].saturating_add(more[place]))
    }

    /// More than all that was rounded away.
    #[inline(always)]
    fn slack(&self) -> u16 {
        (2 + (4_u32 << self.halvings)).min(FULL.into()) as u16
    }
}

#[inline(always)]
fn each(of: impl Fn(usize) -> u16) -> Values {
    let mut values = [0; 64];
    for (place, value) in values.iter_mut().enumerate() {
        *value = of(place);
    }
    values
}

/// `value` times a factor in 65,536ths, rounded down.
#[inline(always)]
fn scaled(value: u16, factor: u16) -> u16 {
    ((u32::from(value) * u32::from(factor)) >> 16) as u16
}

#[inline(always)]
fn top_of(values: &[u16]) -> u16 {
    values.iter().fold(0, |top, &value| top.max(value))
}

/// A bit for each place that has the `wanted` value. A multiplication gathers the low bits of eight bytes in one.
#[inline(always)]
fn places_of(wanted: u16, values: &Values) -> u64 {
    let mut matches = [0_u8; 64];
    for (matched, &value) in matches.iter_mut().zip(values) {
        *matched = u8::from(value == wanted);
    }
    let bytes =
        matches.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    bytes.rev().fold(0, |word, byte| word << 8 | byte)
}

/// A shape's scores, in the units of the pass.
struct Formula {
    asked: SmallVec<[Request; 4]>,
    /// Each with its weight, doubled so that the inverse of their sum is below 1.
    fit: SmallVec<[(Request, u16); 4]>,
    inverse_of_weights: Values,
    is_least: bool,
    balanced: SmallVec<[Request; 2]>,
    unchanged: SmallVec<[Request; 2]>,
    weights: [u16; 2],
}

impl Formula {
    /// None if the scores do not fit 16 bits.
    #[inline(always)]
    fn new(scoring: &Scoring, sizes: &[Sizes]) -> Option<Self> {
        let [fit_weight, balanced_weight, _] = scoring.local.weights;
        let weights = 2 * scoring.fit.iter().map(|term| term.weight as u32).sum::<u32>().max(1);
        let request = |term: &Term| Request::new(term, sizes);
        (weights <= 600 && fit_weight + balanced_weight <= 600).then(|| Self {
            asked: scoring.asked.iter().map(request).filter(|request| request.may_not_fit(sizes)).collect(),
            fit: scoring.fit.iter().map(|term| (request(term), 2 * term.weight as u16)).collect(),
            inverse_of_weights: [(1_u32 << 16).div_ceil(weights) as u16; 64],
            is_least: matches!(scoring.local.strategy, Strategy::Least),
            balanced: scoring.balanced.iter().map(request).collect(),
            unchanged: scoring.unchanged.iter().map(request).collect(),
            weights: [fit_weight as u16, balanced_weight as u16],
        })
    }

    /// One more than the scores of a block, with each rounding going the way that raises them.
    #[inline(always)]
    fn ceilings(&self, shares: &[Shares]) -> Values {
        let mut sum: Values = [0; 64];
        for &(ref request, weight) in &self.fit {
            let (share, slack) = (request.at_least(shares), request.slack());
            let part = match self.is_least {
                true => each(|place| FULL.saturating_sub(share[place])),
                false => each(|place| share[place].saturating_add(slack).min(FULL)),
            };
            sum = each(|place| sum[place].wrapping_add((part[place] >> POINT_BITS).wrapping_mul(weight)));
        }
        let balanced = match (&self.balanced[..], &self.unchanged[..]) {
            ([], _) => [0; 64],
            ([a, b], [c, d]) => {
                let (after, before) = (balance([a, b], shares, true), balance([c, d], shares, false));
                each(|place| (150 + after[place] - before[place]) / 2)
            }
            ([a, b], _) => balance([a, b], shares, true),
            _ => [100; 64],
        };
        let [fit_weight, balanced_weight] = self.weights;
        let mut totals = each(|place| {
            1 + scaled(sum[place], self.inverse_of_weights[place]) * fit_weight + balanced[place] * balanced_weight
        });
        for request in &self.asked {
            let share = request.at_least(shares);
            totals = each(|place| if share[place] > FULL { 0 } else { totals[place] });
        }
        totals
    }
}

/// The score for the balance of two resources, `at_most` or else at least.
#[inline(always)]
fn balance([one, other]: [&Request; 2], shares: &[Shares], at_most: bool) -> Values {
    let (first, second, slack) = (one.at_least(shares), other.at_least(shares), one.slack().max(other.slack()));
    let gap = |place: usize| first[place].min(FULL).abs_diff(second[place].min(FULL));
    let gap = match at_most {
        true => each(|place| gap(place).saturating_sub(slack)),
        false => each(|place| gap(place).saturating_add(slack).saturating_add(2)),
    };
    each(|place| (FULL - gap[place] / 2) >> POINT_BITS)
}

impl Ceilings {
    fn catch_up(&mut self, nodes: &Nodes, kinds: &[usize]) {
        let missed = self.seen.replace(nodes.changes()).map(|seen| seen..nodes.changes());
        let missed = missed.filter(|missed| missed.end - missed.start <= JOURNAL as u64);
        let blocks = nodes.open().0.len();
        self.shares.resize(blocks * kinds.len(), Shares { used: [0; 64], smallness: [0; 64] });
        self.values.resize(blocks, [0; 64]);
        self.highest.resize(blocks, 0);
        if missed.is_some_and(|mut missed| missed.all(|change| self.update(nodes.changed(change), nodes, kinds))) {
            return;
        }
        let smallest =
            |kind: usize| nodes.ids().map(|node| nodes.allocatable(node)[kind]).filter(|&size| size > 0).min();
        self.sizes = kinds
            .iter()
            .map(|&kind| Sizes { smallest: smallest(kind).unwrap_or(i64::MAX), ..Sizes::default() })
            .collect();
        nodes.ids().for_each(|node| _ = self.update(node, nodes, kinds));
    }

    /// Gives false for a new node that is smaller than all the others, in which case all must be updated.
    #[inline(always)]
    fn update(&mut self, node: NodeId, nodes: &Nodes, kinds: &[usize]) -> bool {
        let (block, place) = (node as usize / 64, node as usize % 64);
        for ((shares, sizes), &kind) in self.shares[block * kinds.len()..].iter_mut().zip(&mut self.sizes).zip(kinds) {
            let size = nodes.allocatable(node)[kind];
            if size <= 0 {
                (sizes.is_lacking, shares.used[place], shares.smallness[place]) = (true, u16::MAX, 0);
            } else if size < sizes.smallest {
                return false;
            } else {
                let inverse = JUST_BELOW_ONE / size as f64;
                shares.used[place] = (nodes.used(node)[kind] as f64 * f64::from(FULL) * inverse) as u16;
                shares.smallness[place] = (sizes.smallest as f64 * 65_536.0 * inverse) as u16;
            }
            sizes.is_mixed |= size > sizes.smallest;
            sizes.most_used = sizes.most_used.max(shares.used[place]);
        }
        true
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
        let is_lacking = |term: &Term| self.sizes[term.slot].is_lacking && !is_asked(term.slot);
        if scoring.fit.iter().chain(&scoring.balanced).any(is_lacking) {
            return false;
        }
        let Some(formula) = Formula::new(scoring, &self.sizes) else { return false };
        let allowed = nodes.reach(scoring.shape).0.iter().zip(&nodes.open().0).map(|(reach, open)| reach & open);
        let blocks = self.values.iter_mut().zip(&mut self.highest).zip(self.shares.chunks_exact(gauges.kinds.len()));
        for (allowed, ((values, highest), shares)) in allowed.zip(blocks) {
            *values = if allowed == 0 { [0; 64] } else { formula.ceilings(shares) };
            if allowed != u64::MAX && allowed != 0 {
                *values = each(|place| if allowed >> place & 1 == 0 { 0 } else { values[place] });
            }
            *highest = top_of(values);
        }
        self.score_the_highest(nodes, &mut (scoring, gauges), tied);
        true
    }

    /// Scoring the highest ceilings may lower them all, and then the next highest are scored.
    #[inline(always)]
    fn score_the_highest(&mut self, nodes: &Nodes, rater: &mut impl Rater, tied: &mut Vec<(u32, u64)>) {
        tied.clear();
        while tied.is_empty() {
            let top = top_of(&self.highest);
            if top == 0 {
                break;
            }
            self.listed.clear();
            for (block, _) in self.highest.iter().enumerate().filter(|(_, highest)| **highest == top) {
                tied.push((block as u32, places_of(top, &self.values[block])));
                NodeSet::members(block, tied[tied.len() - 1].1).for_each(|node| self.listed.push(node));
            }
            // The last batch is filled up with one of its own nodes.
            self.listed.resize(self.listed.len().next_multiple_of(LANES), self.listed[self.listed.len() - 1]);
            let mut has_fallen = false;
            for &batch in self.listed.as_chunks::<LANES>().0 {
                let scores = rater.rate(nodes, Batch::These(batch), u8::MAX);
                if scores != [i32::from(top) - 1; LANES] {
                    has_fallen = true;
                    let values = self.values.as_flattened_mut();
                    batch.into_iter().zip(scores).for_each(|(node, score)| values[node as usize] = (score + 1) as u16);
                }
            }
            if has_fallen {
                for (block, word) in tied.iter_mut() {
                    let values = &self.values[*block as usize];
                    (*word, self.highest[*block as usize]) = (places_of(top, values), top_of(values));
                }
                tied.retain(|&(_, word)| word != 0);
            }
        }
    }
}
