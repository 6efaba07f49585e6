//! Which of the nodes with the best score wins.

use crate::base::random::{Key, Stream};
use crate::doc::Field;
use crate::doc::format::Choice;
use crate::model::{NodeId, NodeSet, NodeSpec};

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
    rule: TieRule,
    /// Each node's place in the fixed order, if there is one.
    ranks: Vec<u32>,
}

impl Ties {
    pub fn new(rule: TieRule, nodes: usize, key: Key) -> Self {
        let mut stream = key.named("ties").stream();
        let mut ranks: Vec<u32> = if rule == TieRule::Fixed { (0..nodes as u32).collect() } else { Vec::new() };
        stream.shuffle(&mut ranks);
        Self { stream, rule, ranks }
    }

    /// Ties go to the first name.
    pub fn by_name(nodes: &[NodeSpec]) -> Self {
        let (mut order, mut ranks): (Vec<usize>, _) = ((0..nodes.len()).collect(), vec![0; nodes.len()]);
        order.sort_by_key(|&node| &nodes[node].name);
        (0..).zip(order).for_each(|(rank, node)| ranks[node] = rank);
        Self { stream: Key::default().stream(), rule: TieRule::Fixed, ranks }
    }

    /// A node that is added to the list comes last in a fixed order.
    pub fn extend(&mut self, node: NodeId) {
        self.ranks.extend(self.is_fixed().then_some(node));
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
        self.rule == TieRule::Fixed
    }

    /// A node's place in the fixed order, or with none its id.
    pub fn rank(&self, node: NodeId) -> u32 {
        self.ranks.get(node as usize).copied().unwrap_or(node)
    }

    /// How many of `count` tied nodes to pass over.
    #[inline(always)]
    pub fn draw(&mut self, count: u32) -> u32 {
        if count > 1 { self.stream.below(count as usize) as u32 } else { 0 }
    }

    /// One of the nodes with the highest score.
    #[inline(always)]
    pub fn choose_best<T: PartialOrd + Copy>(&mut self, nodes: &[NodeId], scores: &[T]) -> Option<NodeId> {
        let mut top = *scores.first()?;
        for &score in scores {
            top = if score > top { score } else { top };
        }
        let tied =
            |from: usize| nodes[from..].iter().zip(&scores[from..]).filter(|pair| *pair.1 == top).map(|pair| *pair.0);
        if self.is_fixed() {
            return tied(0).min_by_key(|&node| self.ranks[node as usize]);
        }
        // Counting compiles to vector instructions and searching does not, so whole stretches are counted off.
        let (mut skip, mut from) = (self.draw(count_of(top, scores)), 0);
        for stretch in scores.as_chunks::<64>().0 {
            let Some(left) = skip.checked_sub(count_of(top, stretch)) else { break };
            (skip, from) = (left, from + stretch.len());
        }
        tied(from).nth(skip as usize)
    }

    /// Puts nodes in the order in which ties go to them.
    pub fn arrange(&mut self, nodes: &mut [NodeId]) {
        if !self.is_fixed() {
            self.stream.shuffle(nodes);
        } else {
            nodes.sort_unstable_by_key(|&node| self.ranks[node as usize]);
        }
    }
}

#[inline(always)]
fn count_of<T: PartialEq>(value: T, values: &[T]) -> u32 {
    let mut count = 0;
    for other in values {
        count += u32::from(*other == value);
    }
    count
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

/// By byte, the positions of its set bits.
static BITS_OF_BYTE: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < table.len() {
        let (mut rest, mut found) = (byte, 0);
        while rest != 0 {
            table[byte][found] = rest.trailing_zeros() as u8;
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};

/// The position of the set bit that has `skip` set bits below it. All eight bytes are counted and compared at once.
#[inline(always)]
pub fn nth_bit(word: u64, skip: u32) -> u32 {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let pairs = word - (word >> 1 & (0x55 * EACH_BYTE));
    let fours = (pairs & (0x33 * EACH_BYTE)) + (pairs >> 2 & (0x33 * EACH_BYTE));
    // Each byte counts the bits that are set up to its end.
    let sums = ((fours + (fours >> 4)) & (0x0f * EACH_BYTE)).wrapping_mul(EACH_BYTE);
    let passed = ((u64::from(skip | 0x80) * EACH_BYTE) - sums) & (0x80 * EACH_BYTE);
    let start = 8 * passed.count_ones() % 64;
    let left = skip - u32::from((sums << 8 >> start) as u8);
    start + u32::from(BITS_OF_BYTE[usize::from((word >> start) as u8)][left as usize % 8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nth_bit_is_the_one_that_counting_finds() {
        let drawn = (0..300).map(|number| Key::default().with(number).below(u64::MAX) >> (number % 64));
        for word in drawn.chain([1, 1 << 63, u64::MAX]) {
            assert!((0..).zip(NodeSet::members(0, word)).all(|(skip, bit)| nth_bit(word, skip) == bit), "{word:x}");
        }
    }
}
