//! The final draw. A request keeps its picker through its retries, so one can return to a node that it has left.

use super::config::Config;
use crate::base::random::Stream;
use crate::model::NodeId;

struct Entry {
    node: NodeId,
    weight: i64,
    credit: i64,
}

#[derive(Default)]
pub struct Picker {
    entries: Vec<Entry>,
    /// For `rrw`: the entry after the last one taken, and the weight that an entry must have.
    turn: usize,
    threshold: i64,
}

impl Picker {
    /// Adds the best of the feasible nodes, and draws one of all that it has. `scores` is empty if there are none.
    pub fn pick(&mut self, config: &Config, feasible: &[NodeId], scores: &[f64], draws: &mut Stream) -> Option<NodeId> {
        let mut order: Vec<usize> = (0..feasible.len()).collect();
        if !scores.is_empty() {
            order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        }
        let weight = |index: usize| scores.get(index).map_or(1, |score| (score * 1e6).clamp(-1e13, 1e13) as i64);
        let best = order.into_iter().take(config.priority_select);
        self.entries.extend(best.map(|index| Entry { node: feasible[index], weight: weight(index), credit: 0 }));
        let total: i64 = self.entries.iter().map(|entry| entry.weight).sum();
        let index = match &*config.picker {
            "rw" if total <= 0 => return None,
            "rw" => {
                let mut rest = draws.below(total as usize) as i64;
                self.entries.iter().position(|entry| {
                    rest -= entry.weight;
                    rest < 0
                })?
            }
            "sw" => {
                self.entries.iter_mut().for_each(|entry| entry.credit += entry.weight);
                let richest = (0..self.entries.len()).rev().max_by_key(|&index| self.entries[index].credit)?;
                self.entries[richest].credit -= total;
                richest
            }
            "rrw" => self.next_in_turn()?,
            _ => draws.below(self.entries.len()),
        };
        Some(self.entries[index].node)
    }

    fn next_in_turn(&mut self) -> Option<usize> {
        let gcd = |mut a: i64, mut b: i64| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        let weights = || self.entries.iter().map(|entry| entry.weight).filter(|&weight| weight > 0);
        let Some(most) = weights().max() else { return (self.entries.len() == 1).then_some(0) };
        let step = weights().fold(0, gcd);
        loop {
            let index = self.turn % self.entries.len();
            self.turn = index + 1;
            if index == 0 {
                self.threshold = if self.threshold <= step { most } else { self.threshold - step };
            }
            if self.entries[index].weight >= self.threshold {
                return Some(index);
            }
        }
    }
}
