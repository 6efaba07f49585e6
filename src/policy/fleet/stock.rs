//! The nodes that an autoscaler can ask for.

use crate::api::{NodeOrder, Orders, Trial};
use crate::base::slab::SideTable;
use crate::cluster::World;
use crate::model::{Model, NodeId, NodeSpec, Resources, Shape};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

/// An offering's place in [`Stock::offerings`].
pub type OfferingId = usize;

/// Like nodes that can be bought: those of one pool with the same labels.
pub struct Offering {
    pub pool: usize,
    /// A node that is like all the others.
    pub sample: NodeId,
    /// What DaemonSets leave on one.
    pub room: Resources,
    pub price: f64,
    /// How many of its nodes are paid for.
    pub bought: u32,
    /// Those that have left the shelf since they were put here are dropped when they come up.
    shelf: BinaryHeap<Reverse<NodeId>>,
}

impl Offering {
    /// Whether one of its nodes has the resources for so many pods of a shape beside a `load`.
    #[inline]
    pub fn holds(&self, pods: i64, shape: &Shape, load: &Resources) -> bool {
        shape.asked.iter().all(|&kind| pods.saturating_mul(shape.request[kind]) <= self.room[kind] - load[kind])
    }

    /// How many pods of a shape one of its nodes takes beside a `load`.
    #[inline]
    pub fn room_for(&self, shape: &Shape, load: &Resources, world: &World) -> i64 {
        let fit = |&kind: &usize| (self.room[kind] - load[kind]).max(0) / shape.request[kind];
        if world.nodes.reach(shape).has(self.sample) { shape.asked.iter().map(fit).min().unwrap_or(0) } else { 0 }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Shelved,
    /// It is being tried out.
    Borrowed,
    Bought,
}

#[derive(Default)]
struct Item {
    offering: Option<OfferingId>,
    standing: Standing,
}

pub struct Stock {
    pub offerings: Vec<Offering>,
    /// By node.
    items: SideTable<Item>,
    /// By pool: the nodes that are paid for, and those that have a name.
    sizes: Vec<u32>,
    named: Vec<usize>,
}

impl Stock {
    /// The spare nodes of the model make the offerings.
    pub fn new(model: &Model) -> Self {
        let (mut offerings, mut items, mut known) = (Vec::new(), SideTable::<Item>::default(), FxHashMap::default());
        for (node, spec) in model.node_ids().zip(&model.nodes) {
            if !spec.spare {
                items[node].standing = Standing::Bought;
            } else if !spec.traits.unusable {
                let id = *known.entry((spec.pool, Arc::as_ptr(&spec.traits))).or_insert_with(|| {
                    let (mut room, price) = (*model.allocatable(node), model.pools[spec.pool].cost_per_hour);
                    room -= &model.catalog.resident_load(node);
                    offerings.push(Offering {
                        pool: spec.pool,
                        sample: node,
                        room,
                        price,
                        bought: 0,
                        shelf: BinaryHeap::new(),
                    });
                    offerings.len() - 1
                });
                items[node].offering = Some(id);
                offerings[id].shelf.push(Reverse(node));
            }
        }
        let (sizes, named) = model.pools.iter().map(|pool| (pool.count, pool.nodes.len())).unzip();
        Self { offerings, items, sizes, named }
    }

    /// How many nodes of a pool are paid for.
    pub fn size(&self, pool: usize) -> u32 {
        self.sizes[pool]
    }

    pub fn total(&self) -> u32 {
        self.sizes.iter().sum()
    }

    /// How many more nodes a pool's `max` allows.
    #[inline]
    pub fn headroom(&self, pool: usize, model: &Model) -> u32 {
        model.pools[pool].most().saturating_sub(self.sizes[pool])
    }

    /// An absent node to try out, unless an outage keeps the offering's nodes away. It must be given back or bought.
    pub fn borrow(&mut self, id: OfferingId, trial: &mut Trial) -> Option<NodeId> {
        let (offering, mut unsound) = (&mut self.offerings[id], Vec::new());
        let found = loop {
            match offering.shelf.pop() {
                Some(Reverse(node)) if self.items[node].standing != Standing::Shelved => {}
                Some(Reverse(node)) if !trial.world().nodes.state(node).is_sound() => unsound.push(Reverse(node)),
                Some(Reverse(node)) => break Some(node),
                None if !unsound.is_empty() => break None,
                None => {
                    let (world, number) = (trial.world(), &mut self.named[offering.pool]);
                    let name = format!("{}-{number}", world.model.pools[offering.pool].name);
                    let spec = NodeSpec { name, ..world.nodes.spec(offering.sample).clone() };
                    *number += 1;
                    break Some(trial.declare_node(spec));
                }
            }
        };
        offering.shelf.extend(unsound);
        found.inspect(|&node| self.items[node] = Item { offering: Some(id), standing: Standing::Borrowed })
    }

    pub fn give_back(&mut self, node: NodeId) {
        self.items[node].standing = Standing::Shelved;
        if let Some(id) = self.items[node].offering {
            self.offerings[id].shelf.push(Reverse(node));
        }
    }

    /// Asks for a node of an offering, unless its pool is sold out.
    pub fn buy(&mut self, id: OfferingId, trial: &mut Trial, orders: &mut Orders) -> Option<NodeId> {
        let (model, pool) = (trial.world().model, self.offerings[id].pool);
        let autoscale = model.pools[pool].autoscale.as_ref().filter(|_| self.headroom(pool, model) > 0)?;
        let node = self.borrow(id, trial)?;
        let world = trial.world();
        orders.give_node(
            node,
            NodeOrder::Provision(autoscale.provision.draw(world.node_key(node).named("provision").with(world.now))),
        );
        self.note_requested(node, world);
        Some(node)
    }

    /// Counts a node that anybody has asked for.
    pub(super) fn note_requested(&mut self, node: NodeId, world: &World) {
        if std::mem::replace(&mut self.items[node].standing, Standing::Bought) != Standing::Bought {
            self.sizes[world.nodes.spec(node).pool] += 1;
            self.items[node].offering.into_iter().for_each(|id| self.offerings[id].bought += 1);
        }
    }

    pub(super) fn note_removed(&mut self, node: NodeId, world: &World) {
        self.sizes[world.nodes.spec(node).pool] -= 1;
        self.items[node].offering.into_iter().for_each(|id| self.offerings[id].bought -= 1);
        self.give_back(node);
    }
}
