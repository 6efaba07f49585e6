//! Running counts of chosen pods by topology domain, for the plugins that look at other pods.

use crate::cluster::{NONE, Nodes};
use crate::model::{HOSTNAME, Model, NodeId, NodeSet, NodeSpec, PodSpec, ShapeId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::Hash;
use std::sync::Arc;

/// Says whether the pods on a node are counted.
pub type NodeTest = Arc<dyn Fn(&NodeSpec) -> bool + Send + Sync>;

/// The pods of one description, by the value of one label of their nodes.
#[derive(Clone)]
pub struct Counter {
    pub domains: Arc<Domains>,
    /// The nodes whose pods count, if not all do, and the test that chose them.
    counted: Option<(Arc<NodeSet>, NodeTest)>,
    pub counts: Vec<i32>,
    pub total: i32,
    /// By domain, its counted nodes that exist now; and how many domains have any.
    sizes: Vec<i32>,
    pub peopled: usize,
    /// Where each node is a domain: by number of pods, the nodes that have so many, and how many those are.
    levels: Vec<(NodeSet, u32)>,
}

impl Counter {
    /// The pods in a node's domain, if it is in one.
    #[inline]
    pub fn around(&self, node: NodeId) -> Option<i32> {
        self.counts.get(self.domains.of_node[node as usize] as usize).copied()
    }

    /// The fewest pods in a domain that exists.
    #[inline]
    pub fn least(&self) -> Option<i32> {
        match self.peopled == self.counts.len() {
            true if self.domains.are_the_nodes => self.levels().next().map(|level| level.1),
            true => self.counts.iter().copied().min(),
            false => self.counts.iter().zip(&self.sizes).filter(|pair| *pair.1 > 0).map(|pair| *pair.0).min(),
        }
    }

    /// Where each node is a domain: the nodes that have the same number of pods, with that number, the fewest first.
    #[inline]
    pub fn levels(&self) -> impl Iterator<Item = (&NodeSet, i32)> {
        self.levels.iter().zip(0..).filter(|(level, _)| level.1 > 0).map(|(level, pods)| (&level.0, pods))
    }

    /// Puts a node into the level of its number of pods, or takes it out. That number is below 0 only in passing.
    #[inline]
    fn set_level(&mut self, node: NodeId, member: bool) {
        let pods = self.counts[node as usize].max(0) as usize;
        if pods >= self.levels.len() {
            self.levels.resize(pods + 1, (NodeSet(vec![0; self.counts.len().div_ceil(64)]), 0));
        }
        let (nodes, size) = &mut self.levels[pods];
        nodes.set(node, member);
        *size = if member { *size + 1 } else { *size - 1 };
    }

    /// The domain in which a node and its pods count, if any.
    #[inline]
    fn domain_of(&self, node: NodeId) -> Option<usize> {
        let domain = self.domains.of_node[node as usize];
        (domain != NONE && self.counted.as_ref().is_none_or(|counted| counted.0.has(node))).then_some(domain as usize)
    }

    pub fn add_node(&mut self, node: NodeId, change: i32) {
        if let Some(domain) = self.domain_of(node) {
            let size = &mut self.sizes[domain];
            self.peopled = self.peopled + usize::from(*size == 0) - usize::from(*size + change == 0);
            *size += change;
        }
    }

    #[inline]
    fn add(&mut self, node: NodeId, change: i32) {
        if let Some(domain) = self.domain_of(node) {
            self.total += change;
            if self.domains.are_the_nodes {
                self.set_level(node, false);
                self.counts[domain] += change;
                self.set_level(node, true);
            } else {
                self.counts[domain] += change;
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Census {
    pub counters: Vec<Counter>,
    /// Pods that are being deleted do not count.
    pub skips_terminating: bool,
    /// By shape, the counters that its pods count in.
    of_shape: Vec<SmallVec<[u32; 2]>>,
}

impl Census {
    /// The list of nodes has grown by this one.
    pub fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        for counter in &mut self.counters {
            Arc::make_mut(&mut counter.domains).extend(nodes, node);
            counter.counts.resize(counter.domains.count, 0);
            counter.sizes.resize(counter.domains.count, 0);
            if counter.domains.are_the_nodes {
                counter.levels.iter_mut().for_each(|level| level.0.push(node, false));
                counter.set_level(node, true);
            }
            if let Some((counted, test)) = &mut counter.counted {
                Arc::make_mut(counted).push(node, test(nodes.spec(node)));
            }
        }
    }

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
    domains: FxHashMap<String, Arc<Domains>>,
}

impl<'m, Id: Hash + Eq> Counters<'m, Id> {
    pub fn new(model: &'m Model) -> Self {
        let census = Census { of_shape: vec![SmallVec::new(); model.catalog.shapes.len()], ..Census::default() };
        Self { model, census, ids: FxHashMap::default(), domains: FxHashMap::default() }
    }

    /// The counter of the pods that are `members`, by the label `key`, on the `counted` nodes.
    pub fn of(&mut self, id: Id, key: &str, counted: Option<NodeTest>, members: impl Fn(&PodSpec) -> bool) -> usize {
        let (model, census) = (self.model, &mut self.census);
        *self.ids.entry(id).or_insert_with(|| {
            let domains = self.domains.entry(key.into()).or_insert_with(|| Arc::new(Domains::of(model, key))).clone();
            let counted = counted.map(|test| (Arc::new(NodeSet::of(model.nodes.iter().map(&*test))), test));
            let (counts, sizes) = (vec![0; domains.count], vec![0; domains.count]);
            let mut counter = Counter { counts, sizes, domains, counted, total: 0, peopled: 0, levels: Vec::new() };
            if counter.domains.are_the_nodes {
                model.node_ids().for_each(|node| counter.set_level(node, true));
            }
            model
                .node_ids()
                .filter(|&node| !model.nodes[node as usize].spare)
                .for_each(|node| counter.add_node(node, 1));
            model.residents.iter().filter(|pod| members(&pod.spec)).for_each(|pod| counter.add(pod.node, 1));
            for (shape, counters) in model.catalog.shapes.iter().zip(&mut census.of_shape) {
                counters.extend(members(&shape.spec).then_some(census.counters.len() as u32));
            }
            census.counters.push(counter);
            census.counters.len() - 1
        })
    }
}

/// The nodes by the value of one label.
#[derive(Clone)]
pub struct Domains {
    key: String,
    /// [`NONE`] where the label is missing.
    pub of_node: Vec<u32>,
    count: usize,
    pub cover_all: bool,
    /// Each node is a domain, which then has its number.
    pub are_the_nodes: bool,
    /// The nodes of each, if they are few.
    pub sets: Vec<NodeSet>,
}

impl Domains {
    fn of(model: &Model, key: &str) -> Self {
        let mut ids = FxHashMap::default();
        let mut id_of = |value| {
            let next = ids.len() as u32;
            *ids.entry(value).or_insert(next)
        };
        let of_node: Vec<u32> = model.nodes.iter().map(|node| node.label(key).map_or(NONE, &mut id_of)).collect();
        let few = (0..ids.len() as u32).filter(|_| ids.len() <= 32);
        let sets = few.map(|domain| NodeSet::of(of_node.iter().map(|&own| own == domain))).collect();
        Self {
            key: key.into(),
            count: ids.len(),
            cover_all: !of_node.contains(&NONE),
            are_the_nodes: ids.len() == of_node.len(),
            sets,
            of_node,
        }
    }

    fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        let value = nodes.spec(node).label(&self.key);
        let is_unique = matches!(&*self.key, HOSTNAME | "metadata.name");
        let sibling =
            (0..node).rev().take_while(|_| !is_unique).find(|&other| nodes.spec(other).label(&self.key) == value);
        let domain = value.map_or(NONE, |_| sibling.map_or(self.count as u32, |other| self.of_node[other as usize]));
        if domain as usize == self.count {
            self.count += 1;
            self.sets.clear();
        }
        (0..).zip(&mut self.sets).for_each(|(own, set)| set.push(node, own == domain));
        self.of_node.push(domain);
        self.cover_all &= domain != NONE;
        self.are_the_nodes &= domain == node;
    }

    /// Whether `sets` has them all.
    pub fn are_few(&self) -> bool {
        self.sets.len() == self.count
    }

    /// How many of them these nodes are in. Those without the label count as one more.
    pub fn among(&self, nodes: &[NodeId]) -> usize {
        let (mut seen, mut found) = (SmallVec::<[bool; 64]>::from_elem(false, self.count + 1), 0);
        let mut nodes = nodes.iter();
        while let Some(&node) = nodes.next().filter(|_| found < self.count + usize::from(!self.cover_all)) {
            found += usize::from(!std::mem::replace(
                &mut seen[(self.of_node[node as usize] as usize).min(self.count)],
                true,
            ));
        }
        found
    }
}

/// Those of a block's nodes for which `holds`.
#[inline]
pub fn keep(block: usize, nodes: u64, holds: impl Fn(NodeId) -> bool) -> u64 {
    NodeSet::members(block, nodes).fold(0, |kept, node| kept | u64::from(holds(node)) << (node % 64))
}
