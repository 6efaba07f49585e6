//! Which of the nodes with the best score wins.

use crate::base::random::{Key, Stream};
use crate::doc::Field;
use crate::doc::format::Choice;
use crate::model::{NodeId, NodeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TieRule {
    /// The first in an order that is drawn once for a run.
    Fixed,
    /// Drawn afresh for each pod.
    Random,
}

impl TieRule {
    pub fn read(scheduler: &Field, default: &'static str) -> Self {
        if scheduler.get("ties").or(Choice(&["fixed", "random"]), default) == "fixed" {
            Self::Fixed
        } else {
            Self::Random
        }
    }
}

pub struct Ties {
    stream: Stream,
    /// Each node's place in the fixed order; empty if there is none.
    ranks: Vec<u32>,
}

impl Ties {
    pub fn new(rule: TieRule, nodes: usize, key: Key) -> Self {
        let mut stream = key.named("ties").stream();
        let mut ranks: Vec<u32> = if rule == TieRule::Fixed { (0..nodes as u32).collect() } else { Vec::new() };
        stream.shuffle(&mut ranks);
        Self { stream, ranks }
    }

    /// One of the tied nodes, which come as words of a [`NodeSet`].
    #[inline(always)]
    pub fn choose(&mut self, tied: &[(u32, u64)]) -> Option<NodeId> {
        let members = |&(block, word): &(u32, u64)| NodeSet::members(block as usize, word);
        if self.is_fixed() {
            return tied.iter().flat_map(members).min_by_key(|&node| self.ranks[node as usize]);
        }
        nth_node(tied, self.draw(tied.iter().map(|tied| tied.1.count_ones()).sum()))
    }

    #[inline(always)]
    pub fn is_fixed(&self) -> bool {
        !self.ranks.is_empty()
    }

    /// How many of `count` tied nodes to pass over.
    #[inline(always)]
    pub fn draw(&mut self, count: u32) -> u32 {
        if count > 1 { self.stream.below(count as usize) as u32 } else { 0 }
    }

    /// One of the nodes with the highest score.
    #[inline(always)]
    pub fn choose_best<T: PartialOrd + Copy>(&mut self, nodes: &[NodeId], scores: &[T]) -> Option<NodeId> {
        let top = scores.iter().copied().reduce(|top, score| if score > top { score } else { top })?;
        let mut tied = nodes.iter().zip(scores).filter(|pair| *pair.1 == top).map(|pair| *pair.0);
        if self.is_fixed() {
            return tied.min_by_key(|&node| self.ranks[node as usize]);
        }
        let count = scores.iter().filter(|&&score| score == top).count();
        tied.nth(self.draw(count as u32) as usize)
    }

    /// Puts nodes in the order in which ties go to them.
    pub fn arrange(&mut self, nodes: &mut [NodeId]) {
        if self.ranks.is_empty() {
            self.stream.shuffle(nodes);
        } else {
            nodes.sort_unstable_by_key(|&node| self.ranks[node as usize]);
        }
    }
}

/// The node that has `skip` of these before it.
#[inline(always)]
pub fn nth_node(tied: &[(u32, u64)], mut skip: u32) -> Option<NodeId> {
    for &(block, word) in tied {
        if skip < word.count_ones() {
            return Some(block * 64 + nth_bit(word, skip));
        }
        skip -= word.count_ones();
    }
    None
}

/// The position of the set bit that has `skip` set bits below it.
#[inline(always)]
pub fn nth_bit(word: u64, mut skip: u32) -> u32 {
    let mut position = 0;
    for width in [32, 16, 8, 4, 2, 1] {
        let below = (word >> position & ((1 << width) - 1)).count_ones();
        let past = u32::from(skip >= below);
        skip -= past * below;
        position += past * width;
    }
    position
}
