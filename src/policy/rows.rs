//! The score cache. For each shape in use it keeps a row of every node's score, and rescores only what changed.
//!
//! A row is cut into blocks of 64 nodes. Each block knows which of its nodes fit, its best score, and which nodes
//! have it. A row that has missed many changes is declared stale, and each block is rescored when it is next needed.

use super::ties::{Ties, nth_bit, nth_node};
use crate::cluster::{JOURNAL, NONE, Nodes};
use crate::model::{NodeId, NodeSet, ShapeId};

use std::hint::select_unpredictable;

pub const UNFIT: i32 = -1;
/// A shape that has to wait for this many others has missed too much for its row to help.
const MOST_ROWS: usize = 512;
const MOST_SCORES: usize = 16 << 20;

/// Nodes are scored this many at a time.
pub const LANES: usize = 8;

/// Which nodes a batch has: those with the ids, or those of the changes, from `LANES` times this number on; or just these.
#[derive(Clone, Copy)]
pub enum Batch {
    Nodes(usize),
    Changes(u64),
    These([NodeId; LANES]),
}

impl Batch {
    #[inline(always)]
    pub fn node(self, nodes: &Nodes, lane: usize) -> NodeId {
        match self {
            Self::Nodes(batch) => (batch * LANES + lane) as NodeId,
            Self::Changes(batch) => nodes.changed(batch * LANES as u64 + lane as u64),
            Self::These(listed) => listed[lane],
        }
    }
}

/// Scores nodes for one shape, from nothing but the node itself.
pub trait Rater {
    /// A score of 0 or more, or [`UNFIT`], in each lane that has a bit in `wanted`. The shape's rules allow those.
    fn rate(&mut self, nodes: &Nodes, batch: Batch, wanted: u8) -> [i32; LANES];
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

    /// The list of nodes has grown by this one.
    pub fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        if node.is_multiple_of(64) {
            *self = Self::new(self.row_of.len(), nodes.len());
        }
        for row in &mut self.rows {
            row.reaches_all &= nodes.reach(nodes.model.shape(row.shape)).has(node);
        }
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
        self.rows[slot].reaches_all = nodes.reach(nodes.model.shape(shape)).count() as usize == nodes.len();
        self.rows[slot].forget();
    }
}

#[derive(Clone, Copy, Default)]
struct Block {
    fit: u64,
    /// With none, its best score has fallen, and what is noted is only a bound until the block is in the running.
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
    reaches_all: bool,
    scores: Vec<[i32; 64]>,
    /// By block, and padded to whole groups of 64: its best score, and how many of its nodes have that.
    best: Vec<i32>,
    ties: Vec<u32>,
    group_ties: Vec<u32>,
    blocks: Vec<Block>,
}

impl Row {
    fn new(blocks: usize) -> Self {
        let (scores, best) = (vec![[UNFIT; 64]; blocks], vec![UNFIT; blocks.next_multiple_of(64)]);
        let (ties, group_ties) = (vec![0; best.len()], vec![0; best.len() / 64]);
        let (stale, blocks) = (blocks, vec![Block::default(); blocks]);
        Self { shape: 0, seen: 0, basis: 0, stale, reaches_all: false, scores, best, ties, group_ties, blocks }
    }

    fn forget(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.fresh = false);
        self.stale = self.blocks.len();
    }

    /// Takes in the changes since it was last used, unless they are more than `most` or the `basis` is another.
    #[inline(always)]
    pub fn catch_up(&mut self, nodes: &Nodes, basis: u64, most: usize, rater: &mut impl Rater) {
        let (reach, changes) = (nodes.reach(nodes.model.shape(self.shape)), nodes.changes());
        let mut change = std::mem::replace(&mut self.seen, changes);
        if std::mem::replace(&mut self.basis, basis) != basis || changes - change > most.min(JOURNAL - LANES) as u64 {
            return self.forget();
        }
        while change < changes {
            let (batch, first) = (Batch::Changes(change / LANES as u64), change as usize % LANES);
            let end = LANES.min(first + (changes - change) as usize);
            change += (end - first) as u64;
            let mut wanted = ((1_u32 << end) - (1 << first)) as u8;
            if self.stale > 0 || !self.reaches_all {
                let matters = |node: NodeId| reach.has(node) & self.blocks[node as usize / 64].fresh;
                wanted &= (0..LANES).fold(0, |bits, lane| bits | u8::from(matters(batch.node(nodes, lane))) << lane);
            }
            if wanted != 0 {
                let scores = rater.rate(nodes, batch, wanted);
                for lane in NodeSet::members(0, wanted.into()).map(|lane| lane as usize % LANES) {
                    let node = batch.node(nodes, lane);
                    self.set(node, if nodes.open().has(node) { scores[lane] } else { UNFIT });
                }
            }
        }
    }

    #[inline(always)]
    fn set(&mut self, node: NodeId, score: i32) {
        let (index, place) = (node as usize / 64, node as usize % 64);
        let (block, best, scores) = (&mut self.blocks[index], &mut self.best[index], &mut self.scores[index]);
        scores[place] = score;
        block.fit = block.fit & !(1 << place) | u64::from(score >= 0) << place;
        let others = select_unpredictable(score > *best, 0, block.tied & !(1 << place));
        block.tied = others | u64::from(score >= *best) << place;
        *best = score.max(*best);
        self.ties[index] = block.tied.count_ones();
    }

    #[inline(always)]
    fn find_best(&mut self, index: usize) {
        if self.blocks[index].tied == 0 {
            (self.best[index], self.blocks[index].tied) = top_of(&self.scores[index]);
            self.ties[index] = self.blocks[index].tied.count_ones();
        }
    }

    /// The nodes of a block that fit.
    #[inline(always)]
    fn fit(&mut self, nodes: &Nodes, index: usize, rater: &mut impl Rater) -> u64 {
        if !self.blocks[index].fresh {
            let allowed = nodes.reach(nodes.model.shape(self.shape)).0[index] & nodes.open().0[index];
            let row = &mut self.scores[index];
            for (part, scores) in row.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let wanted = (allowed >> (part * LANES)) as u8;
                *scores = if wanted == 0 {
                    [UNFIT; LANES]
                } else {
                    rater.rate(nodes, Batch::Nodes(index * 64 / LANES + part), wanted)
                };
            }
            if allowed != u64::MAX && allowed != 0 {
                *row = only(row, allowed);
            }
            let (best, tied) = if allowed == 0 { (UNFIT, u64::MAX) } else { top_of(row) };
            let fit = if best == UNFIT { 0 } else { bits(row, |score| score >= 0) };
            (self.best[index], self.blocks[index]) = (best, Block { fit, tied, fresh: true });
            self.ties[index] = tied.count_ones();
            self.stale -= 1;
        }
        self.blocks[index].fit
    }

    /// One of the nodes with the best score of all.
    #[inline(always)]
    pub fn best_of_all(
        &mut self,
        nodes: &Nodes,
        rater: &mut impl Rater,
        ties: &mut Ties,
        tied: &mut Vec<(u32, u64)>,
    ) -> Option<NodeId> {
        if self.stale > 0 {
            for index in 0..self.blocks.len() {
                self.fit(nodes, index, rater);
            }
        }
        let (top, count) = self.top()?;
        let (mut skip, mut groups) = (0, 0..self.group_ties.len());
        if !ties.is_fixed() {
            // Thousands of nodes may tie, so only the group of blocks that has the drawn one is listed.
            skip = ties.draw(count);
            while skip >= self.group_ties[groups.start] {
                skip -= self.group_ties[groups.start];
                groups.start += 1;
            }
            groups.end = groups.start + 1;
        }
        tied.clear();
        for group in groups {
            let at_top = NodeSet::members(group, bits(&self.best.as_chunks().0[group], |best| best == top));
            at_top.for_each(|index| tied.push((index, self.blocks[index as usize].tied)));
        }
        if ties.is_fixed() { ties.choose(tied) } else { nth_node(tied, skip) }
    }

    /// The best score and how many nodes have it, which it also notes for each group of 64 blocks.
    #[inline(always)]
    fn top(&mut self) -> Option<(i32, u32)> {
        loop {
            let top = Some(self.best.iter().fold(UNFIT, |top, &best| top.max(best))).filter(|&top| top != UNFIT)?;
            let (groups, mut count) = (self.best.as_chunks::<64>().0.iter().zip(self.ties.as_chunks::<64>().0), 0);
            for ((best, ties), sum) in groups.zip(&mut self.group_ties) {
                *sum = 0;
                for place in 0..64 {
                    *sum += ties[place] * u32::from(best[place] == top);
                }
                count += *sum;
            }
            if count > 0 {
                return Some((top, count));
            }
            for group in 0..self.group_ties.len() {
                for index in NodeSet::members(group, bits(&self.best.as_chunks().0[group], |best| best == top)) {
                    self.find_best(index as usize);
                }
            }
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

    /// Whether no block has to be scored anew.
    #[inline(always)]
    pub fn is_fresh(&self) -> bool {
        self.stale == 0
    }

    /// [`Self::window`] and [`Self::keep_best`] in one pass, for a fresh row and no filter.
    #[inline(always)]
    pub fn best_in_window(&mut self, (start, mut want): (NodeId, u32), found: &mut Vec<(u32, u64)>) -> Option<NodeId> {
        let (blocks, mut index, from_start) = (self.blocks.len(), start / 64, u64::MAX << (start % 64));
        let (mut part, mut top, mut next) = (from_start, 0, None);
        found.clear();
        for left in (0..=blocks).rev() {
            let mut word = self.blocks[index as usize].fit & part;
            if word.count_ones() > want {
                let bit = nth_bit(word, want);
                (word, next) = (word & ((1 << bit) - 1), Some(index * 64 + bit));
            }
            if let Some((best, tied)) = self.best_among(index, word, top) {
                found.truncate(if best > top { 0 } else { blocks + 1 });
                found.push((index, tied));
                top = best;
            }
            if next.is_some() {
                break;
            }
            want -= word.count_ones();
            index = if index as usize + 1 == blocks { 0 } else { index + 1 };
            part = if left == 1 { !from_start } else { u64::MAX };
        }
        next
    }

    /// Keeps those of the listed nodes that have the best score among them.
    #[inline(always)]
    pub fn keep_best(&mut self, listed: &mut Vec<(u32, u64)>) {
        let (mut top, mut kept) = (0, 0);
        for entry in 0..listed.len() {
            let (index, word) = listed[entry];
            let Some((best, tied)) = self.best_among(index, word, top) else { continue };
            kept = if best > top { 0 } else { kept };
            listed[kept] = (index, tied);
            (kept, top) = (kept + 1, best);
        }
        listed.truncate(kept);
    }

    /// No node of the block has a higher score.
    #[inline(always)]
    pub fn ceiling(&self, block: u32) -> i32 {
        self.best[block as usize]
    }

    /// The best score among some nodes of a block that fit, and those that have it, unless it is below `least`.
    #[inline(always)]
    pub fn best_among(&mut self, block: u32, word: u64, least: i32) -> Option<(i32, u64)> {
        let index = block as usize;
        if self.best[index] < least || word == 0 {
            return None;
        }
        self.find_best(index);
        let (mut best, mut tied) = (self.best[index], self.blocks[index].tied & word);
        if tied == 0 {
            if best <= least {
                return None;
            }
            (best, tied) = top_of(&only(&self.scores[index], word));
        }
        (best >= least).then_some((best, tied))
    }

    /// Writes out the listed nodes and their scores, and gives their number.
    #[inline(always)]
    pub fn list(&self, listed: &[(u32, u64)], nodes: &mut [NodeId], scores: &mut [i32]) -> usize {
        let mut count = 0;
        for &(block, mut word) in listed {
            let (places, row) = (count..count + word.count_ones() as usize, &self.scores[block as usize]);
            count = places.end;
            for (node, score) in nodes[places.clone()].iter_mut().zip(&mut scores[places]) {
                let place = word.trailing_zeros() % 64;
                (*node, *score) = (block * 64 + place, row[place as usize]);
                word &= word.wrapping_sub(1);
            }
        }
        count
    }

    #[inline(always)]
    pub fn score(&self, node: NodeId) -> i32 {
        self.scores[node as usize / 64][node as usize % 64]
    }
}

/// A block's scores, with all but some nodes unfit.
#[inline(always)]
fn only(scores: &[i32; 64], among: u64) -> [i32; 64] {
    let mut kept = *scores;
    for (half, bits) in kept.as_chunks_mut::<32>().0.iter_mut().zip([among as u32, (among >> 32) as u32]) {
        for (place, score) in half.iter_mut().enumerate() {
            *score = if bits & 1 << place == 0 { UNFIT } else { *score };
        }
    }
    kept
}

/// The best score of a block, and the nodes that have it.
#[inline(always)]
fn top_of(scores: &[i32; 64]) -> (i32, u64) {
    let top = scores.iter().fold(UNFIT, |top, &score| top.max(score));
    (top, bits(scores, |score| score == top))
}

/// A bit for each score that passes. In halves, it compiles to a few vector instructions.
#[inline(always)]
fn bits(scores: &[i32; 64], passes: impl Fn(i32) -> bool) -> u64 {
    let mut halves = [0_u32; 2];
    for (half, scores) in halves.iter_mut().zip(scores.as_chunks::<32>().0) {
        for (place, &score) in scores.iter().enumerate() {
            *half |= if passes(score) { 1 << place } else { 0 };
        }
    }
    u64::from(halves[0]) | u64::from(halves[1]) << 32
}
