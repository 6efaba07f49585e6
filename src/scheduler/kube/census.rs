//! Running counts of chosen pods by topology domain, for the plugins that look at other pods.

use crate::cluster::NONE;
use crate::model::{Model, NodeId, NodeSet, NodeSpec, PodSpec, ShapeId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::Hash;
use std::sync::Arc;

/// The pods of one description, by the value of one label of their nodes.
#[derive(Clone)]
pub struct Counter {
    /// By node; [`NONE`] where the label is missing.
    pub domain_of: Arc<[u32]>,
    /// Pods on other nodes are left out.
    pub counted: Option<Arc<NodeSet>>,
    pub counts: Vec<i32>,
    pub total: i32,
}

impl Counter {
    /// The pods in a node's domain, if it is in one.
    #[inline]
    pub fn around(&self, node: NodeId) -> Option<i32> {
        self.counts.get(self.domain_of[node as usize] as usize).copied()
    }

    #[inline]
    fn add(&mut self, node: NodeId, change: i32) {
        if self.counted.as_ref().is_none_or(|counted| counted.has(node))
            && let Some(count) = self.counts.get_mut(self.domain_of[node as usize] as usize)
        {
            *count += change;
            self.total += change;
        }
    }
}

#[derive(Clone, Default)]
pub struct Census {
    pub counters: Vec<Counter>,
    /// By shape, the counters that its pods count in.
    of_shape: Vec<SmallVec<[u32; 2]>>,
}

impl Census {
    #[inline]
    pub fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        for &counter in &self.of_shape[shape as usize] {
            self.counters[counter as usize].add(node, change);
        }
    }
}

/// Makes one counter for each distinct `Id`.
pub struct Counters<'m, Id> {
    model: &'m Model,
    pub census: Census,
    ids: FxHashMap<Id, usize>,
    domains: FxHashMap<String, (Arc<[u32]>, usize)>,
}

impl<'m, Id: Hash + Eq> Counters<'m, Id> {
    pub fn new(model: &'m Model) -> Self {
        let census = Census { counters: Vec::new(), of_shape: vec![SmallVec::new(); model.catalog.shapes.len()] };
        Self { model, census, ids: FxHashMap::default(), domains: FxHashMap::default() }
    }

    /// The counter of the pods that are `members`, by the label `key`, on the `counted` nodes.
    pub fn of(
        &mut self,
        id: Id,
        key: &str,
        counted: Option<&dyn Fn(&NodeSpec) -> bool>,
        members: impl Fn(&PodSpec) -> bool,
    ) -> usize {
        let (model, census) = (self.model, &mut self.census);
        *self.ids.entry(id).or_insert_with(|| {
            let (domain_of, domains) = self.domains.entry(key.into()).or_insert_with(|| domains(model, key)).clone();
            let counted = counted.map(|counted| Arc::new(NodeSet::of(model.nodes.iter().map(counted))));
            let mut counter = Counter { domain_of, counted, counts: vec![0; domains], total: 0 };
            model.residents.iter().filter(|pod| members(&pod.spec)).for_each(|pod| counter.add(pod.node, 1));
            for (shape, counters) in model.catalog.shapes.iter().zip(&mut census.of_shape) {
                counters.extend(members(&shape.spec).then_some(census.counters.len() as u32));
            }
            census.counters.push(counter);
            census.counters.len() - 1
        })
    }
}

/// Each node's domain, and how many there are.
fn domains(model: &Model, key: &str) -> (Arc<[u32]>, usize) {
    let mut ids = FxHashMap::default();
    let mut id_of = |value| {
        let next = ids.len() as u32;
        *ids.entry(value).or_insert(next)
    };
    (model.nodes.iter().map(|node| node.label(key).map_or(NONE, &mut id_of)).collect(), ids.len())
}

/// Those of a block's nodes for which `holds`.
#[inline]
pub fn keep(block: usize, nodes: u64, holds: impl Fn(NodeId) -> bool) -> u64 {
    NodeSet::members(block, nodes).fold(0, |kept, node| kept | u64::from(holds(node)) << (node % 64))
}
