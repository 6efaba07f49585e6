//! Which pool grows for the pods that fit nowhere, and by how much.

use super::expander;
use super::scanner::Scanner;
use crate::api::{Orders, Trial};
use crate::base::order::Arrange;
use crate::base::time::{SECOND, Time};
use crate::cluster::World;
use crate::model::{CPU, HOSTNAME, MEMORY, NodeId, NodeSet, NodeSpec, Resources, ShapeId, ZONE};
use crate::policy::fleet::{Lot, OfferingId};

/// More pods may be about to come, so nothing is bought until the oldest that waits is this old.
const SETTLING: Time = 2 * SECOND;
const GPU_SETTLING: Time = 30 * SECOND;
/// Parts of the labels in which similar node groups may differ.
const GROUP_LABELS: [&str; 7] = [ZONE, HOSTNAME, "/zone", "nodegroup", "nodepool", "agentpool", "instance-id"];

/// One way to grow: some new nodes of one pool, and the pods that they would take.
pub struct Expansion {
    pub pool: usize,
    pub sample: NodeId,
    pub nodes: Vec<OfferingId>,
    pub pods: usize,
    pub load: Resources,
    shapes: Vec<ShapeId>,
}

fn are_similar(a: &NodeSpec, b: &NodeSpec) -> bool {
    let labels = |node: &NodeSpec| {
        let mut labels = node.traits.labels.clone();
        labels.retain(|key, _| !GROUP_LABELS.iter().any(|part| key.contains(part)));
        labels
    };
    a.traits.allocatable == b.traits.allocatable && a.traits.taints == b.traits.taints && labels(a) == labels(b)
}

impl Scanner<'_> {
    /// Gives false if the pods are so new that the scan ends here.
    pub(super) fn scale_up(&mut self, mut lots: Vec<Lot>, trial: &mut Trial, orders: &mut Orders) -> bool {
        self.drop_young_pods(&mut lots, trial.world());
        if lots.is_empty() {
            return true;
        }
        let settled = self.settled_at(&lots, trial.world());
        if settled > trial.world().now {
            self.wake_at = self.wake_at.min(settled);
            return false;
        }
        let (flags, model) = (self.flags, trial.world().model);
        let in_all = flags.max_nodes.map_or(u32::MAX, |most| most.saturating_sub(self.fleet.stock.total()));
        let most = flags.max_nodes_per_scale_up.min(in_all as usize);
        let options = (0..model.pools.len()).filter_map(|pool| self.estimate(pool, most, &lots, trial)).collect();
        if let Some(chosen) = expander::choose(options, &flags.expanders, &flags.priorities, trial.world(), self.key) {
            self.grow(&chosen, trial, orders);
        }
        true
    }

    fn drop_young_pods(&mut self, lots: &mut Vec<Lot>, world: &World) {
        for lot in lots.iter_mut().filter(|_| self.flags.new_pod_delay > 0) {
            let ripe = self
                .fleet
                .waiting
                .newest_first(lot.shape, world)
                .map(|created| created.saturating_add(self.flags.new_pod_delay));
            for time in ripe.take_while(|&time| time > world.now) {
                lot.pods = lot.pods.saturating_sub(1);
                self.wake_at = self.wake_at.min(time);
            }
        }
        lots.retain(|lot| lot.pods > 0);
    }

    /// When the oldest of these pods, and the oldest that asks for GPUs, have waited for long enough.
    fn settled_at(&mut self, lots: &[Lot], world: &World) -> Time {
        let (mut oldest, mut oldest_with_gpus) = (Time::MAX, Time::MAX);
        for lot in lots {
            // The oldest pods are those that the nodes on their way were bought for.
            let waiting = &mut self.fleet.waiting;
            let first = waiting.oldest(lot.shape, world).unwrap_or(0);
            let has_seated = self.seated.contains(&lot.shape) && self.flags.new_pod_delay == 0;
            let created =
                has_seated.then(|| waiting.newest_first(lot.shape, world).nth(lot.pods - 1)).flatten().unwrap_or(first);
            oldest = oldest.min(created);
            oldest_with_gpus = if world.model.shape(lot.shape).gpus() > 0.0 {
                oldest_with_gpus.min(created)
            } else {
                oldest_with_gpus
            };
        }
        (oldest + SETTLING).max(oldest_with_gpus.checked_add(GPU_SETTLING).unwrap_or(0))
    }

    /// Packs the pods onto at most so many new nodes of a pool: first fit, the largest pods first.
    fn estimate(&mut self, pool: usize, most: usize, lots: &[Lot], trial: &mut Trial) -> Option<Expansion> {
        let world = trial.world();
        let (model, most) = (world.model, most.min(self.fleet.stock.headroom(pool, world.model) as usize));
        let mut lots: Vec<Lot> = lots
            .iter()
            .copied()
            .filter(|lot| most > 0 && self.offerings_for(pool, lot.shape, world).next().is_some())
            .collect();
        let sample = self.fleet.stock.offerings[self.offerings_for(pool, lots.first()?.shape, world).next()?].sample;
        let size = *world.nodes.allocatable(sample);
        let bulk = |lot: &Lot| {
            [CPU, MEMORY]
                .iter()
                .map(|&kind| model.shape(lot.shape).request[kind] as f64 / size[kind].max(1) as f64)
                .sum::<f64>()
        };
        lots.arrange_by(|a, b| bulk(b).total_cmp(&bulk(a)));
        let mut option =
            Expansion { pool, sample, nodes: Vec::new(), pods: 0, load: Resources::default(), shapes: Vec::new() };
        let (start, mut opened) = (self.fleet.rooms.bookmark(trial), NodeSet::default());
        for lot in lots {
            let mut left = self.fleet.rooms.fill(lot.shape, lot.pods, &opened, trial, |_| {});
            while left > 0
                && option.nodes.len() < most
                && let Some(node) = self.open_node(&mut option, lot.shape, trial)
            {
                opened.put(node, true);
                left = self.fleet.rooms.fill(lot.shape, left - 1, &opened, trial, |_| {});
            }
            (left..lot.pods).for_each(|_| option.load += &model.shape(lot.shape).request);
            option.pods += lot.pods - left;
            option.shapes.extend((left < lot.pods).then_some(lot.shape));
        }
        self.fleet.rooms.go_back(start, trial);
        opened.iter().for_each(|node| self.fleet.stock.give_back(node));
        (option.pods > 0).then_some(option)
    }

    /// Those of a pool's offerings, which are its zones, that can take a pod.
    fn offerings_for(&self, pool: usize, shape: ShapeId, world: &World) -> impl Iterator<Item = OfferingId> {
        let (shape, empty) = (world.model.shape(shape), Resources::default());
        self.offerings_of[pool]
            .iter()
            .copied()
            .filter(move |&id| self.fleet.stock.offerings[id].room_for(shape, &empty, world) > 0)
    }

    /// Puts a pod on a new node, in the emptiest zone that admits it.
    fn open_node(&mut self, option: &mut Expansion, shape: ShapeId, trial: &mut Trial) -> Option<NodeId> {
        let mut zones: Vec<OfferingId> = self.offerings_for(option.pool, shape, trial.world()).collect();
        if zones.len() > 1 {
            let size = |id: OfferingId| {
                self.fleet.stock.offerings[id].bought as usize
                    + option.nodes.iter().filter(|&&other| other == id).count()
            };
            zones.arrange_by_key(|&id| size(id));
        }
        zones.into_iter().find_map(|id| {
            let node = self.fleet.stock.borrow(id, trial)?;
            let before = trial.savepoint();
            trial.add_node(node);
            if !trial.has_room(node, shape) {
                trial.roll_back(before);
                self.fleet.stock.give_back(node);
                return None;
            }
            self.fleet.rooms.place(shape, node, trial);
            option.nodes.push(id);
            Some(node)
        })
    }

    fn grow(&mut self, chosen: &Expansion, trial: &mut Trial, orders: &mut Orders) {
        let (world, stock) = (trial.world(), &self.fleet.stock);
        let is_peer = |&id: &OfferingId| {
            let offering = &stock.offerings[id];
            offering.pool != chosen.pool
                && chosen.shapes.iter().all(|&shape| world.nodes.reach(world.model.shape(shape)).has(offering.sample))
                && are_similar(world.nodes.spec(offering.sample), world.nodes.spec(chosen.sample))
        };
        let peers: Vec<OfferingId> =
            (0..stock.offerings.len()).filter(|_| self.flags.balances_groups).filter(is_peer).collect();
        for &own in &chosen.nodes {
            let (stock, model) = (&self.fleet.stock, trial.world().model);
            let open = [own]
                .into_iter()
                .chain(peers.iter().copied())
                .filter(|&id| stock.headroom(stock.offerings[id].pool, model) > 0);
            let Some(id) = open.min_by_key(|&id| stock.size(stock.offerings[id].pool)) else { return };
            let pool = stock.offerings[id].pool;
            if self.fleet.stock.buy(id, trial, orders).is_some() {
                self.pause_removals(pool, trial.world().after(self.flags.delay_after_add));
            }
        }
    }
}
