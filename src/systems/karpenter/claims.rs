//! Packs pods onto the nodes that there are, and then onto claims for new ones.

use super::Settings;
use super::node_pool::NODE_POOL;
use crate::api::{Orders, Trial};
use crate::base::order::Arrange;
use crate::model::{HOSTNAME, Model, NodeId, NodeSet, Resources, Shape, ShapeId};
use crate::policy::fleet::{Fleet, Lot, OfferingId, Stock, may_relent};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// What the NodePools can launch.
pub struct Menu {
    /// By NodePool, the cheapest first.
    pub types: Vec<Vec<OfferingId>>,
    /// By offering: what a node takes of its NodePool's limits, and a number for its place in the pods' topologies.
    charges: Vec<Vec<i64>>,
    domains: Vec<usize>,
    /// An offering for each domain of each NodePool, if there are several domains.
    ambassadors: Vec<OfferingId>,
    /// By rising price: the most of each resource that a node has at that price or less.
    largest: Vec<(f64, Resources)>,
}

impl Menu {
    pub fn new(settings: &Settings, stock: &Stock, model: &Model) -> Self {
        let specs = model.catalog.shapes.iter().map(|shape| &shape.spec);
        let spreads =
            specs.clone().flat_map(|spec| &spec.spreads).filter(|spread| spread.required).map(|spread| &spread.key);
        let terms = specs.flat_map(|spec| &spec.terms).filter(|term| term.weight.is_none()).map(|term| &term.key);
        let keys: BTreeSet<&String> = spreads.chain(terms).filter(|key| *key != HOSTNAME).collect();
        let types = vec![Vec::new(); settings.node_pools.len()];
        let (charges, domains, ambassadors, largest) = Default::default();
        let mut menu = Self { types, charges, domains, ambassadors, largest };
        let (mut domains, mut represented) = (FxHashMap::default(), BTreeSet::new());
        for (id, offering) in stock.offerings.iter().enumerate() {
            let node = &model.nodes[offering.sample as usize];
            let (node_pool, next) = (settings.named(node.label(NODE_POOL)).unwrap_or(0), domains.len());
            let domain = *domains.entry(keys.iter().map(|key| node.label(key)).collect::<Vec<_>>()).or_insert(next);
            menu.types[node_pool].push(id);
            menu.charges.push(settings.node_pools[node_pool].charges(node).collect());
            menu.domains.push(domain);
            menu.ambassadors.extend(represented.insert((node_pool, domain)).then_some(id));
            menu.largest.push((offering.price, offering.room));
        }
        menu.largest.arrange_by(|a, b| a.0.total_cmp(&b.0));
        let mut most = Resources::default();
        for (_, room) in &mut menu.largest {
            most = Resources(std::array::from_fn(|kind| most[kind].max(room[kind])));
            *room = most;
        }
        menu.ambassadors.retain(|_| domains.len() > 1);
        menu.types
            .iter_mut()
            .for_each(|types| types.arrange_by(|&a, &b| stock.offerings[a].price.total_cmp(&stock.offerings[b].price)));
        menu
    }

    /// The most of each resource that a node which costs less than `price` has, if there is any such node.
    pub fn largest_below(&self, price: f64) -> Option<Resources> {
        self.largest[..self.largest.partition_point(|entry| entry.0 < price)].last().map(|entry| entry.1)
    }

    /// Imagines an empty node in each domain, since Karpenter spreads pods over zones that have no node yet too.
    /// The caller gives those nodes back.
    pub fn imagine_domains(&self, stock: &mut Stock, trial: &mut Trial) -> Vec<NodeId> {
        let nodes: Vec<NodeId> = self.ambassadors.iter().filter_map(|&id| stock.borrow(id, trial)).collect();
        nodes.iter().for_each(|&node| trial.add_node(node));
        nodes
    }
}

/// A node that is yet to be launched.
pub struct Claim {
    /// Those that hold all its pods, the cheapest first.
    pub types: Vec<OfferingId>,
    load: Resources,
    pods: usize,
    /// How many more pods of the shape at hand its roomiest type takes.
    spare: i64,
    /// Where pods have spread or affinity, the absent node that stands for it in the trial.
    stand_in: Option<NodeId>,
}

impl Claim {
    fn measure(&mut self, shape: &Shape, stock: &Stock, trial: &Trial) {
        self.spare = 0;
        // The dearest types are usually the roomiest, so few of the others need a division.
        for offering in self.types.iter().rev().map(|&id| &stock.offerings[id]) {
            if offering.holds(self.spare + 1, shape, &self.load) {
                self.spare = self.spare.max(offering.room_for(shape, &self.load, trial.world()));
            }
        }
    }
}

/// Launches the cheapest of these types that is not sold out, in the zone that has the fewest of it.
pub fn launch(types: &[OfferingId], stock: &mut Stock, trial: &mut Trial, orders: &mut Orders) -> Option<NodeId> {
    let mut types = types.to_vec();
    let rank = |id: OfferingId| (stock.offerings[id].price.to_bits(), stock.offerings[id].bought);
    types.sort_by_key(|&id| rank(id));
    types.into_iter().find_map(|id| stock.buy(id, trial, orders))
}

/// One packing of some pods.
pub struct Packing<'p> {
    pub menu: &'p Menu,
    pub fleet: &'p mut Fleet,
    /// The nodes that take pods, those that have joined first.
    pub targets: [&'p NodeSet; 2],
    /// By NodePool, what is left of each limit.
    pub headroom: Vec<Vec<i64>>,
    pub most_claims: usize,
    /// A claim keeps only the types that cost less than this.
    pub price_limit: f64,
    pub claims: Vec<Claim>,
    /// The targets that have got pods.
    pub hosts: Vec<NodeId>,
}

impl Packing<'_> {
    /// Gives false if some of the pods find no place.
    pub fn pack(&mut self, Lot { shape: id, pods }: Lot, trial: &mut Trial) -> bool {
        let mut left = self.seat(id, pods, trial);
        if left == 0 || self.most_claims == 0 {
            return left == 0;
        }
        let (shape, is_relational) = (trial.world().model.shape(id), trial.is_relational(id));
        let before: Vec<usize> = self.claims.iter().map(|claim| claim.pods).collect();
        self.claims.iter_mut().for_each(|claim| claim.measure(shape, &self.fleet.stock, trial));
        let roomy = self.claims.iter().enumerate().filter(|(_, claim)| claim.spare > 0);
        let mut open: BinaryHeap<_> = roomy.map(|(place, claim)| Reverse((claim.pods, place))).collect();
        let mut refusing = Vec::new();
        while left > 0 {
            let place = match open.pop() {
                Some(entry) if is_relational && !admits(self.claims[entry.0.1].stand_in, id, trial) => {
                    refusing.push(entry);
                    continue;
                }
                Some(Reverse((_, place))) => place,
                None if self.claims.len() < self.most_claims && self.open_claim(id, trial) => self.claims.len() - 1,
                None => break,
            };
            let claim = &mut self.claims[place];
            (claim.pods, claim.spare, left) = (claim.pods + 1, claim.spare - 1, left - 1);
            claim.load += &shape.request;
            claim.stand_in.into_iter().for_each(|node| self.fleet.rooms.place(id, node, trial));
            open.extend((claim.spare > 0).then_some(Reverse((claim.pods, place))));
            if is_relational && may_relent(shape) {
                open.extend(refusing.drain(..));
                left = self.seat(id, left, trial);
            }
        }
        let (offerings, reach) = (&self.fleet.stock.offerings, trial.world().nodes.reach(shape));
        for (_, claim) in
            self.claims.iter_mut().enumerate().filter(|(place, claim)| before.get(*place) != Some(&claim.pods))
        {
            let holds = |room: &Resources| shape.asked.iter().all(|&kind| claim.load[kind] <= room[kind]);
            claim.types.retain(|&id| reach.has(offerings[id].sample) && holds(&offerings[id].room));
        }
        left == 0
    }

    fn seat(&mut self, shape: ShapeId, pods: usize, trial: &mut Trial) -> usize {
        let mut fill = |left: usize, nodes: &NodeSet| {
            if left > 0 { self.fleet.rooms.fill(shape, left, nodes, trial, |node| self.hosts.push(node)) } else { 0 }
        };
        let left = fill(pods, self.targets[0]);
        fill(left, self.targets[1])
    }

    /// Adds a claim from the first NodePool that suits a pod.
    fn open_claim(&mut self, id: ShapeId, trial: &mut Trial) -> bool {
        let (menu, model, empty) = (self.menu, trial.world().model, Resources::default());
        for (node_pool, types) in menu.types.iter().enumerate() {
            let stock = &self.fleet.stock;
            let suits = |&type_id: &OfferingId| {
                let offering = &stock.offerings[type_id];
                offering.holds(1, model.shape(id), &empty)
                    && trial.world().nodes.reach(model.shape(id)).has(offering.sample)
                    && stock.headroom(offering.pool, model) > 0
                    && menu.charges[type_id].iter().zip(&self.headroom[node_pool]).all(|(charge, left)| charge <= left)
            };
            let (cheap, dear) =
                types.split_at(types.partition_point(|&id| stock.offerings[id].price < self.price_limit));
            let mut claim = Claim {
                types: cheap.iter().copied().filter(suits).collect(),
                load: empty,
                pods: 0,
                spare: 0,
                stand_in: None,
            };
            // Karpenter would settle on this NodePool, and then find it too dear.
            if claim.types.is_empty() && dear.iter().any(suits) {
                return false;
            }
            if claim.types.is_empty() || (self.fleet.is_relational(trial) && !self.settle_domain(&mut claim, id, trial))
            {
                continue;
            }
            for (limit, left) in self.headroom[node_pool].iter_mut().enumerate() {
                *left -= claim.types.iter().map(|&type_id| menu.charges[type_id][limit]).max().unwrap_or(0);
            }
            claim.measure(model.shape(id), &self.fleet.stock, trial);
            self.claims.push(claim);
            return true;
        }
        false
    }

    /// Gives a claim a stand-in, in the first domain that admits a pod, and keeps only the types of that domain.
    fn settle_domain(&mut self, claim: &mut Claim, shape: ShapeId, trial: &mut Trial) -> bool {
        let (domains, mut tried) = (&self.menu.domains, Vec::new());
        for id in claim.types.clone() {
            if tried.contains(&domains[id]) {
                continue;
            }
            let Some(node) = self.fleet.stock.borrow(id, trial) else { continue };
            let before = trial.savepoint();
            trial.add_node(node);
            if admits(Some(node), shape, trial) {
                claim.types.retain(|&other| domains[other] == domains[id]);
                claim.stand_in = Some(node);
                return true;
            }
            trial.roll_back(before);
            self.fleet.stock.give_back(node);
            tried.push(domains[id]);
        }
        false
    }

    /// Gives the claims, and the targets that have got pods.
    pub fn finish(self) -> (Vec<Claim>, Vec<NodeId>) {
        self.claims.iter().filter_map(|claim| claim.stand_in).for_each(|node| self.fleet.stock.give_back(node));
        (self.claims, self.hosts)
    }
}

/// Whether no other pod keeps this one off a claim's stand-in.
fn admits(stand_in: Option<NodeId>, shape: ShapeId, trial: &mut Trial) -> bool {
    let mut nodes: Vec<NodeId> = stand_in.into_iter().collect();
    trial.keep_admitted(shape, &mut nodes);
    nodes.len() == usize::from(stand_in.is_some())
}
