//! The score cache. For each shape in use it keeps a row of every node's score, and rescores only what changed.
//!
//! A row is cut into blocks of 64 nodes. Each block knows which of its nodes fit, its best score, and which nodes
//! have it. A row that has missed many changes is declared stale, and each block is rescored when it is next needed.

use super::ties::nth_bit;
use crate::cluster::{NONE, Nodes};
use crate::model::{NodeId, NodeSet, ShapeId};

pub const UNFIT: i32 = -1;
/// A shape that has to wait for this many others has missed too much for its row to help.
const MOST_ROWS: usize = 512;
const MOST_SCORES: usize = 16 << 20;

/// Scores nodes for one shape, from nothing but the node itself.
pub trait Rater {
    /// Writes a score of 0 or more, or [`UNFIT`], for each of these nodes, which the shape's rules allow.
    fn rate(&mut self, nodes: &Nodes, which: &[NodeId], scores: &mut [i32]);
}

pub struct Rows {
    rows: Vec<Row>,
    row_of: Vec<u32>,
    most: usize,
    evictions: usize,
}

impl Rows {
    pub fn new(shapes: usize, nodes: usize) -> Self {
        let most = (MOST_SCORES / nodes.max(1)).clamp(8, MOST_ROWS);
        Self { rows: Vec::new(), row_of: vec![NONE; shapes], most, evictions: 0 }
    }

    #[inline(always)]
    pub fn of(&mut self, nodes: &Nodes, shape: ShapeId) -> &mut Row {
        if self.row_of[shape as usize] == NONE {
            self.make_room(nodes, shape);
        }
        &mut self.rows[self.row_of[shape as usize] as usize]
    }

    fn make_room(&mut self, nodes: &Nodes, shape: ShapeId) {
        let slot = if self.rows.len() < self.most { self.rows.len() } else { self.evictions % self.most };
        if slot == self.rows.len() {
            self.rows.push(Row::new(nodes.open().0.len()));
        } else {
            self.evictions += 1;
            self.row_of[self.rows[slot].shape as usize] = NONE;
        }
        self.row_of[shape as usize] = slot as u32;
        self.rows[slot].shape = shape;
        self.rows[slot].forget();
    }
}

#[derive(Clone, Copy, Default)]
struct Block {
    fit: u64,
    tied: u64,
    fresh: bool,
}

pub struct Row {
    shape: ShapeId,
    /// The number of changes to nodes when it was last brought up to date.
    seen: u64,
    /// Stands for all else that the scores depend on.
    basis: u64,
    stale: usize,
    scores: Vec<[i32; 64]>,
    best: Vec<i32>,
    blocks: Vec<Block>,
    batch: [NodeId; 64],
}

impl Row {
    fn new(blocks: usize) -> Self {
        let (scores, best) = (vec![[UNFIT; 64]; blocks], vec![UNFIT; blocks]);
        let (stale, blocks) = (blocks, vec![Block::default(); blocks]);
        Self { shape: 0, seen: 0, basis: 0, stale, scores, best, blocks, batch: [0; 64] }
    }

    fn forget(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.fresh = false);
        self.stale = self.blocks.len();
    }

    /// Takes in the changes since it was last used, unless they are more than `most` or the `basis` is another.
    #[inline(always)]
    pub fn catch_up(&mut self, nodes: &Nodes, basis: u64, most: usize, rater: &mut impl Rater) {
        let reach = nodes.model.reach(nodes.model.shape(self.shape));
        match nodes.changed_since(self.seen, most).filter(|_| basis == self.basis) {
            Some(changed) => {
                let (mut count, mut last) = (0, NONE);
                for node in changed {
                    self.batch[count] = node;
                    count += usize::from((node != last) & reach.has(node) & self.blocks[node as usize / 64].fresh);
                    last = node;
                    if count == 64 {
                        self.rescore(nodes, std::mem::take(&mut count), rater);
                    }
                }
                self.rescore(nodes, count, rater);
            }
            None => self.forget(),
        }
        (self.seen, self.basis) = (nodes.changes(), basis);
    }

    #[inline(always)]
    fn rescore(&mut self, nodes: &Nodes, count: usize, rater: &mut impl Rater) {
        let mut scores = [UNFIT; 64];
        rater.rate(nodes, &self.batch[..count], &mut scores[..count]);
        for (&node, &score) in self.batch[..count].iter().zip(&scores) {
            let (index, place) = (node as usize / 64, node as usize % 64);
            let score = if nodes.open().has(node) { score } else { UNFIT };
            let (block, best) = (&mut self.blocks[index], &mut self.best[index]);
            self.scores[index][place] = score;
            block.fit = block.fit & !(1 << place) | u64::from(score >= 0) << place;
            let others = if score > *best { 0 } else { block.tied & !(1 << place) };
            block.tied = others | u64::from(score >= *best) << place;
            *best = score.max(*best);
            if block.tied == 0 {
                (*best, block.tied) = top_of(&self.scores[index], u64::MAX);
            }
        }
    }

    /// The nodes of a block that fit.
    #[inline(always)]
    fn fit(&mut self, nodes: &Nodes, index: usize, rater: &mut impl Rater) -> u64 {
        if !self.blocks[index].fresh {
            let allowed = nodes.model.reach(nodes.model.shape(self.shape)).0[index] & nodes.open().0[index];
            let (row, mut fit, tied);
            (row, fit) = (&mut self.scores[index], 0);
            *row = [UNFIT; 64];
            if allowed == u64::MAX {
                rater.rate(nodes, &std::array::from_fn::<_, 64, _>(|place| (index * 64 + place) as NodeId), row);
            } else if allowed != 0 {
                let (count, mut scores) = (allowed.count_ones() as usize, [UNFIT; 64]);
                self.batch.iter_mut().zip(NodeSet::members(index, allowed)).for_each(|(slot, node)| *slot = node);
                rater.rate(nodes, &self.batch[..count], &mut scores[..count]);
                self.batch[..count].iter().zip(scores).for_each(|(&node, score)| row[node as usize % 64] = score);
            }
            (self.best[index], tied) = if allowed == 0 { (UNFIT, u64::MAX) } else { top_of(row, u64::MAX) };
            row.iter().enumerate().for_each(|(place, &score)| fit |= u64::from(score >= 0) << place);
            self.blocks[index] = Block { fit, tied, fresh: true };
            self.stale -= 1;
        }
        self.blocks[index].fit
    }

    /// Lists the nodes with the best score of all.
    #[inline(always)]
    pub fn best_of_all(&mut self, nodes: &Nodes, rater: &mut impl Rater, tied: &mut Vec<(u32, u64)>) {
        if self.stale > 0 {
            for index in 0..self.blocks.len() {
                self.fit(nodes, index, rater);
            }
        }
        let top = self.best.iter().fold(0, |top, &best| top.max(best));
        tied.clear();
        for (chunk, best) in self.best.chunks(64).enumerate() {
            let at_top = best.iter().enumerate().fold(0, |bits, (place, &best)| bits | u64::from(best == top) << place);
            tied.extend(NodeSet::members(chunk, at_top).map(|index| (index, self.blocks[index as usize].tied)));
        }
    }

    /// Lists the first `want` nodes from `start` on that fit and that `admit` leaves of their block. Gives the
    /// next such node, if there is one.
    #[inline(always)]
    pub fn window(
        &mut self,
        nodes: &Nodes,
        rater: &mut impl Rater,
        (start, mut want): (NodeId, u32),
        admit: impl Fn(usize, u64) -> u64,
        found: &mut Vec<(u32, u64)>,
    ) -> Option<NodeId> {
        let (blocks, mut index, from_start) = (self.blocks.len(), start as usize / 64, u64::MAX << (start % 64));
        found.clear();
        for step in 0..=blocks {
            let part = if step == 0 {
                from_start
            } else if step == blocks {
                !from_start
            } else {
                u64::MAX
            };
            let word = admit(index, self.fit(nodes, index, rater) & part);
            if word.count_ones() > want {
                let next = nth_bit(word, want);
                found.push((index as u32, word & ((1 << next) - 1)));
                return Some(index as NodeId * 64 + next);
            }
            want -= word.count_ones();
            found.push((index as u32, word));
            index = if index + 1 == blocks { 0 } else { index + 1 };
        }
        None
    }

    /// Keeps those of the listed nodes that have the best score among them.
    #[inline(always)]
    pub fn keep_best(&self, listed: &mut Vec<(u32, u64)>) {
        let (mut top, mut kept) = (0, 0);
        for entry in 0..listed.len() {
            let (index, word) = listed[entry];
            let (mut best, mut tied) = (self.best[index as usize], self.blocks[index as usize].tied & word);
            if best < top || word == 0 {
                continue;
            }
            if tied == 0 {
                (best, tied) = top_of(&self.scores[index as usize], word);
            }
            kept = if best > top { 0 } else { kept };
            listed[kept] = (index, tied);
            kept += usize::from(best >= top);
            top = top.max(best);
        }
        listed.truncate(kept);
    }

    #[inline(always)]
    pub fn score(&self, node: NodeId) -> i32 {
        self.scores[node as usize / 64][node as usize % 64]
    }
}

/// The best score among some nodes of a block, and those that have it.
#[inline(always)]
fn top_of(scores: &[i32; 64], among: u64) -> (i32, u64) {
    let (mut top, mut tied) = (UNFIT, 0);
    for (place, &score) in scores.iter().enumerate() {
        top = top.max(if among >> place & 1 == 1 { score } else { UNFIT });
    }
    for (place, &score) in scores.iter().enumerate() {
        tied |= u64::from(score == top) << place;
    }
    (top, tied & among)
}
