//! The domains of a flavor's topology, and how pods are dealt out over them.

use crate::base::order::Arrange;
use crate::model::{HOSTNAME, NodeId, NodeSpec};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// How close together a set's pods must be. Levels count from 0, the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compactness {
    Required(usize),
    Preferred(usize),
    Unconstrained,
}

/// A domain of the lowest level.
pub struct Leaf {
    pub nodes: Arc<[NodeId]>,
    /// Where its assignments are booked. A single node has its own id, so that flavors which share it see each other's.
    pub slot: usize,
}

pub struct Layout {
    keys: Vec<String>,
    /// In the order of their labels' values, from the top level down.
    pub leaves: Vec<Leaf>,
    /// For each level, the leaves of each of its domains.
    levels: Vec<Vec<Range<usize>>>,
}

/// A domain, with the pods that it has room for or has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portion {
    pub domain: usize,
    pub pods: i64,
}

impl Layout {
    /// A node that lacks one of the labels is left out. Slots from `first_slot` on are free.
    pub fn new<'n>(keys: Vec<String>, nodes: impl Iterator<Item = (NodeId, &'n NodeSpec)>, first_slot: usize) -> Self {
        let mut by_values = BTreeMap::<Vec<&str>, Vec<NodeId>>::new();
        for (id, node) in nodes {
            if let Some(values) = keys.iter().map(|key| node.label(key)).collect() {
                by_values.entry(values).or_default().push(id);
            }
        }
        let values: Vec<&Vec<&str>> = by_values.keys().collect();
        let domains = |level: usize| {
            let runs = values.chunk_by(|one, other| one[..=level] == other[..=level]);
            runs.scan(0, |end, run| Some(std::mem::replace(end, *end + run.len())..*end)).collect()
        };
        let levels = (0..keys.len()).map(domains).collect();
        let ends_in_nodes = keys.last().is_some_and(|key| key == HOSTNAME);
        let leaf = |(index, nodes): (usize, &Vec<NodeId>)| Leaf {
            slot: if ends_in_nodes { nodes[0] as usize } else { first_slot + index },
            nodes: nodes[..].into(),
        };
        Self { keys, leaves: by_values.values().enumerate().map(leaf).collect(), levels }
    }

    pub fn level(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|own| own == key)
    }

    pub fn ends_in_nodes(&self) -> bool {
        self.keys.last().is_some_and(|key| key == HOSTNAME)
    }

    /// One more than its last slot.
    pub fn slots(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.slot + 1).max().unwrap_or(0)
    }

    /// The leaves that share a leaf's domain at a level.
    pub fn neighbours(&self, leaf: usize, level: usize) -> Range<usize> {
        self.levels[level][self.levels[level].partition_point(|domain| domain.end <= leaf)].clone()
    }

    /// Gives `count` pods to leaves, each of which has room for as many as `rooms` says.
    pub fn deal(&self, rooms: &[i64], count: i64, compactness: Compactness) -> Option<Vec<Portion>> {
        let lowest = self.levels.len() - 1;
        let with_room = |level: usize, domain: usize| Portion {
            domain,
            pods: rooms[self.levels[level][domain].clone()].iter().sum(),
        };
        let all = |level: usize| (0..self.levels[level].len()).map(move |domain| with_room(level, domain));
        let tightest = |level: usize| {
            let found = all(level).filter(|own| own.pods >= count).min_by_key(|own| own.pods)?;
            Some((level, vec![Portion { pods: count, ..found }]))
        };
        let (level, mut chosen) = match compactness {
            Compactness::Required(level) => tightest(level)?,
            Compactness::Preferred(level) => {
                (0..=level).rev().find_map(tightest).or_else(|| Some((0, fill_roomiest(all(0).collect(), count)?)))?
            }
            Compactness::Unconstrained => {
                tightest(lowest).or_else(|| Some((lowest, fill_tightest(all(lowest).collect(), count)?)))?
            }
        };
        for level in level..lowest {
            let children = chosen.iter().flat_map(|parent| {
                let (leaves, below) = (&self.levels[level][parent.domain], &self.levels[level + 1]);
                below.partition_point(|own| own.start < leaves.start)
                    ..below.partition_point(|own| own.start < leaves.end)
            });
            chosen = fill_roomiest(children.map(|domain| with_room(level + 1, domain)).collect(), count)?;
        }
        chosen.arrange_by_key(|portion| portion.domain);
        Some(chosen)
    }
}

/// Fills the roomiest domains until one can take the rest, which goes to the tightest that can.
fn fill_roomiest(mut domains: Vec<Portion>, mut count: i64) -> Option<Vec<Portion>> {
    domains.arrange_by_key(|own| (Reverse(own.pods), own.domain));
    for index in 0..domains.len() {
        if domains[index].pods >= count {
            let last = *domains[index..].iter().filter(|own| own.pods >= count).min_by_key(|own| own.pods)?;
            domains.truncate(index);
            domains.push(Portion { pods: count, ..last });
            return Some(domains);
        }
        count -= domains[index].pods;
    }
    None
}

fn fill_tightest(mut domains: Vec<Portion>, mut count: i64) -> Option<Vec<Portion>> {
    domains.arrange_by_key(|own| (own.pods, own.domain));
    domains.retain_mut(|own| {
        own.pods = own.pods.min(count);
        count -= own.pods;
        own.pods > 0
    });
    (count == 0).then_some(domains)
}
