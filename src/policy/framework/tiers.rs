//! The feasible nodes, parted into the few sets whose members get the same score from a plugin. Whole blocks of nodes
//! are then scored at once.

use crate::model::NodeSet;
use crate::policy::rows::{Row, UNFIT};

#[derive(Default)]
pub struct Tiers {
    /// For each tier, a word for each of the listed blocks.
    words: Vec<u64>,
    width: usize,
    /// By tier.
    pub sums: Vec<f64>,
    pub scores: Vec<i32>,
    order: Vec<usize>,
}

impl Tiers {
    /// Starts with one tier of all the listed nodes.
    #[inline(always)]
    pub fn reset(&mut self, listed: &[(u32, u64)]) {
        self.width = listed.len();
        self.words.clear();
        self.words.extend(listed.iter().map(|entry| entry.1));
        self.sums.clear();
        self.sums.push(0.0);
    }

    /// Parts each tier by these disjoint sets, and adds a set's amount to the sums of its parts.
    #[inline(always)]
    pub fn split<'a>(&mut self, listed: &[(u32, u64)], sets: impl Iterator<Item = (&'a NodeSet, f64)>) {
        let (whole, width) = (self.sums.len(), self.width);
        for (set, amount) in sets {
            for tier in 0..whole {
                let end = self.words.len();
                self.words.resize(end + width, 0);
                let ((old, new), mut any) = (self.words.split_at_mut(end), 0);
                for ((rest, part), entry) in old[tier * width..].iter_mut().zip(new).zip(listed) {
                    *part = *rest & set.0[entry.0 as usize];
                    *rest ^= *part;
                    any |= *part;
                }
                if any == 0 { self.words.truncate(end) } else { self.sums.push(self.sums[tier] + amount) }
            }
        }
        for tier in (0..whole).rev() {
            if self.words[tier * width..][..width].iter().all(|&word| word == 0) {
                self.words.drain(tier * width..(tier + 1) * width);
                self.sums.remove(tier);
            }
        }
    }

    /// Keeps those of the listed nodes that have the best total of the row's score and `weight` times their tier's.
    #[inline(always)]
    pub fn keep_best(&mut self, row: &mut Row, weight: i32, listed: &mut [(u32, u64)]) {
        self.order.clear();
        self.order.extend(0..self.scores.len());
        self.order.sort_unstable_by_key(|&tier| -self.scores[tier]);
        let (mut top, ceiling) = (0, listed.iter().fold(UNFIT, |most, entry| most.max(row.ceiling(entry.0))));
        listed.iter_mut().for_each(|entry| entry.1 = 0);
        for &tier in &self.order {
            let bonus = weight * self.scores[tier];
            if ceiling + bonus < top {
                break;
            }
            for (entry, &word) in self.words[tier * self.width..][..self.width].iter().enumerate() {
                let Some((best, tied)) = row.best_among(listed[entry].0, word, top - bonus) else { continue };
                if best + bonus > top {
                    top = best + bonus;
                    listed.iter_mut().for_each(|entry| entry.1 = 0);
                }
                listed[entry].1 |= tied;
            }
        }
    }
}
