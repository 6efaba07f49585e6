//! Karpenter during a run: it batches the pods that wait, launches nodes for them, and takes nodes away again.

use super::Settings;
use super::claims::{Claim, Menu, Packing, launch};
use super::consolidation::Command;
use super::node_pool::{NODE_POOL, NodePool};
use crate::api::{Controller, Event, NodeEvent, Orders, PodOrder, RunMetrics, Trial};
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use crate::cluster::{Disruptions, World};
use crate::model::{Model, NodeId, NodeSet};
use crate::policy::fleet::{Alarm, Errand, Fleet, Tenant};

/// A batch closes this long after its last new pod, or after its longest time.
const BATCH_IDLE: Time = SECOND;
const BATCH_LONGEST: Time = 10 * SECOND;
/// How often pods that still wait are tried again, and how often nodes are looked over.
pub const POLL: Time = 10 * SECOND;
/// A node that is promised to a waiting pod is left alone for this long.
const PROMISE: Time = 20 * SECOND;
/// The least time from the start of a drain until the node is gone.
const LEAST_DRAIN: Time = 5 * SECOND;

/// A node of a NodePool.
#[derive(Clone, Copy, Default)]
pub struct Member {
    pub node_pool: usize,
    pub price: f64,
    pub promised_until: Time,
}

pub struct Operator<'a> {
    pub(super) settings: &'a Settings,
    pub(super) fleet: Fleet,
    pub(super) menu: Menu,
    /// By node. It is meaningful for those that were `launched`, of which some have `joined`.
    pub(super) members: SideTable<Member>,
    launched: NodeSet,
    pub(super) joined: NodeSet,
    /// By NodePool, what its nodes take of each limit.
    usage: Vec<Vec<i64>>,
    batch: Alarm,
    batch_opened: Option<Time>,
    /// When the pods that found no node at the last batch may be tried again.
    retry_at: Time,
    /// The loop that disrupts nodes, the earliest time of its next round, and whether it is due as soon as it can be.
    pub(super) round: Alarm,
    pub(super) next_round: Time,
    is_awake: bool,
    /// The command that is waiting to be checked again.
    pub(super) command: Option<Command>,
    /// Each node that is on its way to replace some others.
    pub(super) replacements: Vec<(NodeId, Vec<NodeId>)>,
    /// The nodes whose drain a protected pod holds up.
    held: Vec<NodeId>,
    /// Whether any pod asks not to be disrupted, and whether any has a priority.
    pub(super) has_protected_pods: bool,
    pub(super) has_priorities: bool,
}

/// Until when a pod's annotation keeps it from being evicted.
pub fn protected_until(tenant: &Tenant, world: &World) -> Time {
    let (pod, length) = (&world.pods[tenant.pod], world.model.shape(tenant.shape).spec.evictability.protected_for);
    if length > 0 && pod.step.is_live() { pod.launched.saturating_add(length) } else { 0 }
}

impl<'a> Operator<'a> {
    pub fn new(settings: &'a Settings, model: &Model) -> Self {
        let (fleet, shapes) = (Fleet::new(model), &model.catalog.shapes);
        Self {
            settings,
            menu: Menu::new(settings, &fleet.stock, model),
            fleet,
            members: SideTable::default(),
            launched: NodeSet::default(),
            joined: NodeSet::default(),
            usage: settings.node_pools.iter().map(|node_pool| vec![0; node_pool.limits.len()]).collect(),
            batch: Alarm::OFF,
            batch_opened: None,
            retry_at: 0,
            round: Alarm::OFF,
            next_round: 0,
            is_awake: false,
            command: None,
            replacements: Vec::new(),
            held: Vec::new(),
            has_protected_pods: shapes.iter().any(|shape| shape.spec.evictability.protected_for > 0),
            has_priorities: shapes.iter().any(|shape| shape.spec.priority != 0),
        }
    }

    pub(super) fn node_pool(&self, node: NodeId) -> &'a NodePool {
        &self.settings.node_pools[self.members[node].node_pool]
    }

    /// Takes charge of a node, if it has the label of a NodePool.
    fn enrol(&mut self, node: NodeId, world: &World, orders: &mut Orders) {
        let (spec, pool) = (world.nodes.spec(node), &world.model.pools[world.nodes.spec(node).pool]);
        let Some(node_pool) =
            self.settings.named(spec.label(NODE_POOL)).filter(|_| pool.autoscale.is_some() && !spec.traits.unusable)
        else {
            return;
        };
        self.members[node] = Member { node_pool, price: pool.cost_per_hour, promised_until: 0 };
        self.launched.put(node, true);
        self.joined.put(node, world.nodes.state(node).is_present());
        self.charge(node, 1, world);
        self.fleet.plan(Errand::Expire, node, world.after(self.node_pool(node).expire_after), world, orders);
    }

    fn charge(&mut self, node: NodeId, sign: i64, world: &World) {
        let (charges, usage) =
            (self.node_pool(node).charges(world.nodes.spec(node)), &mut self.usage[self.members[node].node_pool]);
        usage.iter_mut().zip(charges).for_each(|(used, charge)| *used = used.saturating_add(sign * charge));
    }

    /// A packing in which the nodes that are leaving, and those of `without`, take nothing of the limits.
    pub(super) fn packing<'p>(
        &'p mut self,
        targets: [&'p NodeSet; 2],
        most_claims: usize,
        without: &[NodeId],
        world: &World,
    ) -> Packing<'p> {
        let left = |(node_pool, usage): (&NodePool, &Vec<i64>)| {
            node_pool.limits.iter().zip(usage).map(|(limit, used)| limit.1 - used).collect()
        };
        let mut headroom: Vec<Vec<i64>> = Vec::new();
        if most_claims > 0 {
            headroom.extend(self.settings.node_pools.iter().zip(&self.usage).map(left));
            for &node in self.fleet.leaving.iter().chain(without) {
                let charges = self.node_pool(node).charges(world.nodes.spec(node));
                headroom[self.members[node].node_pool]
                    .iter_mut()
                    .zip(charges)
                    .for_each(|(left, charge)| *left += charge);
            }
        }
        Packing {
            menu: &self.menu,
            fleet: &mut self.fleet,
            targets,
            headroom,
            most_claims,
            price_limit: f64::INFINITY,
            claims: Vec::new(),
            hosts: Vec::new(),
        }
    }

    /// Finds places on trial for the pods that need a node, and promises them those that are on nodes.
    pub(super) fn house(
        &mut self,
        coming: &NodeSet,
        most_claims: usize,
        trial: &mut Trial,
    ) -> Option<(Vec<Claim>, Vec<NodeId>)> {
        let world = trial.world();
        let lots = Some(self.fleet.homeless(trial, |tenant| protected_until(tenant, world) > world.now))
            .filter(|lots| !lots.is_empty())?;
        let (open, until) = (world.nodes.open().clone(), world.after(PROMISE));
        let mut packing = self.packing([&open, coming], most_claims, &[], world);
        lots.into_iter().for_each(|lot| _ = packing.pack(lot, trial));
        let (claims, hosts) = packing.finish();
        hosts.iter().for_each(|&node| self.members[node].promised_until = until);
        Some((claims, hosts))
    }

    /// Runs a trial in which the nodes on their way are there, those that are leaving are gone, and every zone counts.
    pub(super) fn on_trial<T>(
        &mut self,
        trial: &mut Trial,
        work: impl FnOnce(&mut Self, &NodeSet, &mut Trial) -> T,
    ) -> T {
        let start = self.fleet.rooms.bookmark(trial);
        let (coming, ambassadors) =
            (self.fleet.look_ahead(trial), self.menu.imagine_domains(&mut self.fleet.stock, trial));
        let found = work(self, &coming, trial);
        self.fleet.rooms.finish(start, trial);
        ambassadors.into_iter().for_each(|node| self.fleet.stock.give_back(node));
        found
    }

    fn provision(&mut self, trial: &mut Trial, orders: &mut Orders) {
        self.batch_opened = None;
        let Some((claims, _)) =
            self.on_trial(trial, |operator, coming, trial| operator.house(coming, usize::MAX, trial))
        else {
            return;
        };
        self.retry_at = trial.world().after(POLL);
        for claim in claims {
            // Earlier claims have taken the last nodes of its types, and the next batch will turn to others.
            if launch(&claim.types, &mut self.fleet.stock, trial, orders).is_none() {
                self.batch.at_latest(self.retry_at, orders);
            }
        }
    }

    /// Evicts the pods of a cordoned node. It goes when they have.
    pub(super) fn drain(&mut self, node: NodeId, world: &World, orders: &mut Orders) {
        if self.fleet.is_leaving(node) && !self.fleet.is_draining(node) {
            self.fleet.let_go(node, LEAST_DRAIN, world, orders);
            self.fleet.plan(Errand::Force, node, world.after(self.node_pool(node).termination_grace), world, orders);
            if self.evict_unprotected(node, world, orders).is_some() {
                self.held.push(node);
            }
        }
    }

    /// Evicts the pods that may go now. If some are protected, gives the first time at which one no longer is.
    fn evict_unprotected(&mut self, node: NodeId, world: &World, orders: &mut Orders) -> Option<Time> {
        let tenants = &self.fleet.machines[node].tenants;
        let Some(first) =
            tenants.iter().map(|tenant| protected_until(tenant, world)).filter(|&until| until > world.now).min()
        else {
            self.fleet.evict_all(node, orders);
            return None;
        };
        let mut disruptions = Disruptions::new(world);
        for tenant in tenants
            .iter()
            .filter(|tenant| protected_until(tenant, world) <= world.now && world.pods[tenant.pod].step.is_live())
        {
            if disruptions.take(tenant.pod) {
                orders.give_pod(world.pod_ref(tenant.pod), PodOrder::Evict("its node was drained"));
            }
        }
        Some(first)
    }

    /// Goes on with the drains that protected pods hold up. Gives the next time at which any can go further.
    fn go_on_draining(&mut self, world: &World, orders: &mut Orders) -> Time {
        let (mut held, mut next) = (std::mem::take(&mut self.held), NEVER);
        held.retain(|&node| {
            self.evict_unprotected(node, world, orders).inspect(|&time| next = next.min(time)).is_some()
        });
        self.held = held;
        next
    }

    /// Has the loop run at its first round from this time on.
    pub(super) fn round_from(&mut self, time: Time, orders: &mut Orders) {
        if time != NEVER && self.command.is_none() {
            self.round.at_latest(next_tick(self.next_round, POLL, time), orders);
        }
    }

    fn see_node(&mut self, node: NodeId, event: NodeEvent, world: &World, orders: &mut Orders) {
        let replaced = |operator: &mut Self| {
            let place = operator.replacements.iter().position(|replacement| replacement.0 == node);
            place.map(|place| operator.replacements.swap_remove(place).1).unwrap_or_default()
        };
        match event {
            NodeEvent::Requested => self.enrol(node, world, orders),
            NodeEvent::Joined { .. } if self.launched.contains(node) => {
                self.joined.put(node, true);
                self.members[node].promised_until = world.after(PROMISE);
                replaced(self).into_iter().for_each(|old| self.drain(old, world, orders));
            }
            NodeEvent::Removed { .. } if self.launched.contains(node) => {
                self.launched.put(node, false);
                self.joined.put(node, false);
                self.charge(node, -1, world);
                self.held.retain(|&other| other != node);
                self.replacements.iter_mut().for_each(|replacement| replacement.1.retain(|&old| old != node));
                for old in replaced(self) {
                    if !self.fleet.is_draining(old) {
                        self.fleet.release(old, orders);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Controller for Operator<'_> {
    fn begin(&mut self, world: &World, orders: &mut Orders) {
        world.nodes.open().iter().for_each(|node| self.enrol(node, world, orders));
        self.round_from(0, orders);
    }

    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        self.fleet.see(event, world, orders);
        if let Event::Node(node, event) = event {
            self.see_node(node, event, world, orders);
        }
        if !std::mem::replace(&mut self.is_awake, true) {
            self.round_from(world.now, orders);
        }
    }

    fn review(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let world = trial.world();
        if self.fleet.waiting.take_fresh(world) {
            let opened = *self.batch_opened.get_or_insert(world.now);
            self.batch.set(world.after(BATCH_IDLE).min(opened + BATCH_LONGEST), orders);
        } else if self.batch_opened.is_none() && self.batch.due() == NEVER {
            self.batch.set(self.retry_at.max(world.after(BATCH_IDLE)), orders);
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let now = trial.world().now;
        while let Some((_, node)) = self.fleet.next_errand(trial.world(), orders) {
            self.fleet.cordon(node, "expired", orders);
            self.drain(node, trial.world(), orders);
        }
        // Each step must see what the one before it has done, which is still at this instant.
        if orders.is_empty() && self.batch.rings(now) {
            self.provision(trial, orders);
        }
        if orders.is_empty() && self.round.rings(now) {
            self.is_awake = false;
            let held_until = self.go_on_draining(trial.world(), orders);
            self.disrupt(trial, orders);
            self.round_from(held_until, orders);
        } else if self.batch.due().min(self.round.due()) <= now {
            orders.alarm(now);
        }
    }

    fn report(&mut self, _: &World, report: &mut RunMetrics) {
        self.fleet.report(report);
    }
}
