//! The parked lanes that wait only for a node with room. Given some freed nodes, it finds the first lane in line that
//! fits one of them without looking at every lane.
//!
//! The lanes are the leaves of a binary tree, with like requests side by side. Each branch knows the first parked lane
//! under it, and the least that any lane under it asks of each resource.

use super::lanes::{LaneId, Turn};
use crate::base::order::Arrange;
use crate::cluster::Nodes;
use crate::model::{KINDS, Model, NodeId, Resources, ShapeId};

pub struct Parked {
    /// The root is at 1, and the children of `n` are at `2n` and `2n + 1`.
    first: Vec<Option<Turn>>,
    least: Vec<Resources>,
    /// By lane.
    leaf: Vec<u32>,
    /// How many lanes it has.
    parked: usize,
}

impl Parked {
    /// For the lanes of the model's shapes.
    pub fn new(model: &Model) -> Self {
        let asked = |shape: ShapeId| {
            let (shape, mut asked) = (model.shape(shape), Resources::default());
            shape.asked.iter().for_each(|&kind| asked[kind] = shape.request[kind]);
            asked
        };
        let mut lanes: Vec<_> = (0..model.catalog.shapes.len() as LaneId).map(|lane| (lane, asked(lane))).collect();
        let leaves = lanes.len().next_power_of_two();
        arrange(&mut lanes, leaves);
        let (mut least, mut leaf) = (vec![Resources([i64::MAX; KINDS]); 2 * leaves], vec![0; lanes.len()]);
        for (place, (lane, asked)) in (leaves..).zip(lanes) {
            (least[place], leaf[lane as usize]) = (asked, place as u32);
        }
        for branch in (1..leaves).rev() {
            least[branch] =
                Resources(std::array::from_fn(|kind| least[2 * branch][kind].min(least[2 * branch + 1][kind])));
        }
        Self { first: vec![None; 2 * leaves], least, leaf, parked: 0 }
    }

    /// Parks a lane with this turn, or with none takes it out.
    #[inline]
    pub fn set(&mut self, lane: LaneId, turn: Option<Turn>) {
        let mut place = self.leaf[lane as usize] as usize;
        let before = std::mem::replace(&mut self.first[place], turn);
        self.parked = self.parked + usize::from(turn.is_some()) - usize::from(before.is_some());
        while place > 1 {
            place /= 2;
            self.first[place] = self.first[2 * place].max(self.first[2 * place + 1]);
        }
    }

    #[inline]
    pub fn first(&self) -> Option<Turn> {
        self.first[1]
    }

    /// The first lane whose pods fit one of the `freed` nodes.
    #[inline(always)]
    pub fn first_fitting(&self, nodes: &Nodes, freed: &[NodeId]) -> Option<Turn> {
        let (first, mut best) = (self.first()?, None);
        // Often the first of all fits, or there is no other.
        if let &[node] = freed {
            if nodes.fits(node, nodes.model.shape(first.lane)) {
                return Some(first);
            } else if self.parked == 1 {
                return None;
            }
        }
        freed.iter().for_each(|&node| self.search(1, nodes, node, &mut best));
        best
    }

    fn search(&self, place: usize, nodes: &Nodes, node: NodeId, best: &mut Option<Turn>) {
        let Some(turn) = self.first[place].filter(|&turn| Some(turn) > *best) else { return };
        let has_room = |(kind, &least): (usize, &i64)| least == 0 || least <= nodes.free(node, kind);
        if nodes.fits(node, nodes.model.shape(turn.lane)) {
            *best = Some(turn);
        } else if 2 * place < self.first.len() && self.least[place].0.iter().enumerate().all(has_room) {
            let ahead = 2 * place + usize::from(self.first[2 * place + 1] == Some(turn));
            self.search(ahead, nodes, node, best);
            self.search(ahead ^ 1, nodes, node, best);
        }
    }

    pub fn lanes(&self) -> impl Iterator<Item = LaneId> {
        let mut unvisited = vec![1];
        std::iter::from_fn(move || {
            loop {
                let place = unvisited.pop()?;
                match self.first[place] {
                    Some(turn) if 2 * place >= self.first.len() => return Some(turn.lane),
                    Some(_) => unvisited.extend([2 * place + 1, 2 * place]),
                    None => {}
                }
            }
        })
    }
}

/// Orders the lanes under a branch with this many leaves. Each branch parts them by the resource in which they differ
/// most.
fn arrange(lanes: &mut [(LaneId, Resources)], leaves: usize) {
    if lanes.len() < 2 {
        return;
    }
    let spread = |kind: usize| {
        let amounts = || lanes.iter().map(|lane| lane.1[kind]);
        let (least, most) = (amounts().min().unwrap_or(0), amounts().max().unwrap_or(0));
        (most - least) as f64 / most.max(1) as f64
    };
    let spreads: [f64; KINDS] = std::array::from_fn(spread);
    let kind = (0..KINDS).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0);
    lanes.arrange_by_key(|lane| lane.1[kind]);
    let (left, right) = lanes.split_at_mut((leaves / 2).min(lanes.len()));
    arrange(left, leaves / 2);
    arrange(right, leaves / 2);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Key;
    use crate::cluster::Spot;
    use crate::input::Scenario;
    use proptest::prelude::*;
    use serde_json::{Value, json};
    use std::cmp::Reverse;

    proptest! {
        #![proptest_config(crate::base::seeded(20))]

        #[test]
        fn it_finds_the_lane_that_a_scan_of_all_finds(seed: u64) {
            let mut draws = Key::of_replication(seed, 0).stream();
            let workloads: Value = (0..1 + draws.below(40))
                .map(|index| {
                    let requests = json!({"cpu": draws.below(9), "memory": draws.below(32 << 30)});
                    (format!("app{index}"), json!({"pods": {"requests": requests}}))
                })
                .collect();
            let pools = json!({"all": {"count": 2, "allocatable": {"cpu": 8, "memory": "32Gi"}}});
            let scenario = Scenario::parse(&json!({"cluster": {"pools": pools}, "workloads": workloads}).to_string());
            let model = &scenario.unwrap().build().unwrap().simulation.model;
            let (mut parked, mut turns) = (Parked::new(model), vec![None; model.catalog.shapes.len()]);
            for _ in 0..200 {
                let lane = draws.below(turns.len());
                let turn = Turn { priority: draws.below(2) as i64, ticket: Reverse(draws.below(99) as u64), lane: lane as LaneId };
                turns[lane] = (draws.below(4) > 0).then_some(turn);
                parked.set(turn.lane, turns[lane]);
                let mut nodes = Nodes::new(model, false);
                for node in 0..2 {
                    nodes.hold(Spot { node, devices: 0 }, model.shape(draws.below(turns.len()) as ShapeId));
                }
                let fitting = turns.iter().flatten().filter(|turn| (0..2).any(|node| nodes.fits(node, model.shape(turn.lane))));
                prop_assert_eq!(parked.first_fitting(&nodes, &[0, 1]), fitting.max().copied());
                prop_assert_eq!(parked.lanes().count(), turns.iter().flatten().count());
            }
        }
    }
}
