//! The final draw. A request keeps its picker through its retries, so one can return to a node that it has left.

use super::Chooser;
use super::config::Config;
use crate::base::random::Stream;
use crate::model::NodeId;
use std::cmp::Ordering;
use std::rc::Rc;

/// A feasible node.
#[derive(Clone, Copy, PartialEq)]
pub struct Ranked {
    pub score: f64,
    /// Its place among nodes of the same score, where that is fixed.
    pub order: u32,
    pub node: NodeId,
}

impl Ranked {
    pub fn before(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.order.cmp(&other.order))
    }
}

struct Entry {
    node: NodeId,
    weight: i64,
    credit: i64,
}

#[derive(Default)]
pub struct Picker {
    entries: Vec<Entry>,
    /// For `random`: whole lists of nodes that count as entries too, and are shared so that none is copied.
    lists: Vec<Rc<Vec<Ranked>>>,
    /// For `rrw`: the entry after the last one taken, and the weight that an entry must have.
    turn: usize,
    threshold: i64,
}

impl Picker {
    /// Does what [`Self::pick`] does, for feasible nodes that are in order of score. `is_arranged` says whether the
    /// rule for ties decides the order in which they were listed.
    pub fn pick_ranked(
        &mut self,
        config: &Config,
        ranked: Rc<Vec<Ranked>>,
        is_arranged: bool,
        chooser: &mut Chooser,
    ) -> Option<NodeId> {
        let count = config.priority_select.min(ranked.len());
        if count == ranked.len() && config.picks_at_random() {
            self.lists.push(ranked);
            return self.pick(config, &[], &[], &mut chooser.draws);
        }
        let mut best = ranked[..count].to_vec();
        if is_arranged
            && !chooser.ties.is_fixed()
            && let Some(&Ranked { score: last, .. }) = best.last()
        {
            // The places that go to the last score are drawn among all the nodes that have it, by Floyd's method.
            let (first, end) = (
                ranked.partition_point(|entry| entry.score > last),
                ranked.partition_point(|entry| entry.score >= last),
            );
            best.truncate(if end > count { first } else { count });
            for upper in end - (count - best.len())..end {
                let drawn = ranked[first + chooser.draws.below(upper + 1 - first)];
                best.push(if best[first..].contains(&drawn) { ranked[upper] } else { drawn });
            }
            chooser.draws.shuffle(&mut best);
        }
        let nodes: Vec<NodeId> = best.iter().map(|entry| entry.node).collect();
        let scores: Vec<f64> = best.iter().map(|entry| entry.score).filter(|_| config.scoring.is_on()).collect();
        self.pick(config, &nodes, &scores, &mut chooser.draws)
    }

    fn draw_evenly(&self, draws: &mut Stream) -> Option<NodeId> {
        let mut index = draws.below(self.lists.iter().map(|list| list.len()).sum::<usize>() + self.entries.len());
        for list in &self.lists {
            match list.get(index) {
                Some(entry) => return Some(entry.node),
                None => index -= list.len(),
            }
        }
        self.entries.get(index).map(|entry| entry.node)
    }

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
            _ => return self.draw_evenly(draws),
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
