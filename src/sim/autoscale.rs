//! Pools that grow when pods fit nowhere and shrink when nodes are empty, as under the Cluster Autoscaler.

use super::run::{Kind, Run};
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use crate::cluster::{PodId, Room};
use crate::model::{Model, NodeId, ShapeId};
use std::collections::VecDeque;

const SCAN: Time = 10 * SECOND;

/// With the time since which the node has been paid for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Provisioning(Time),
    Present(Time),
}

pub struct Autoscaler {
    on: bool,
    /// Pods or nodes have changed since the last scan.
    demand: bool,
    scan_planned: bool,
    /// By pool, the nodes that are present.
    sizes: Vec<u32>,
}

impl Autoscaler {
    pub fn new(model: &Model) -> Self {
        let on = model.pools.iter().any(|pool| pool.autoscale.is_some());
        Self { on, demand: false, scan_planned: false, sizes: model.pools.iter().map(|pool| pool.count).collect() }
    }

    #[inline]
    pub fn note_demand(&mut self) {
        self.demand = self.on;
    }

    #[inline]
    pub fn is_curious(&self) -> bool {
        self.demand && !self.scan_planned
    }
}

impl Run<'_, '_> {
    pub fn plan_scan(&mut self) {
        if self.placing.pending.has_parked() {
            self.autoscaler.scan_planned = true;
            self.plan(next_tick(0, SCAN, self.world.now), Kind::Scan, 0, 0);
        }
    }

    /// Packs the parked pods onto the nodes that there are, which may hold part of a gang, then onto those that are
    /// on their way, and then onto new ones of the cheapest pool.
    pub fn scan_for_nodes(&mut self) {
        (self.autoscaler.demand, self.autoscaler.scan_planned) = (false, false);
        let (model, now) = (self.model, self.world.now);
        let mut pools: Vec<_> = model.pools.iter().filter(|pool| pool.autoscale.is_some()).collect();
        pools.sort_by(|a, b| a.cost_per_hour.total_cmp(&b.cost_per_hour));
        let presence = |node: NodeId| self.health[node as usize].presence;
        let all = pools.iter().flat_map(|pool| pool.nodes.iter().copied());
        let coming = all.filter(|&node| !self.is_present(node) && self.is_sound(node));
        let mut nodes: Vec<NodeId> = self.world.nodes.open().iter().chain(coming).collect();
        nodes.sort_by_key(|&node| presence(node) == Presence::Absent);
        let rooms = self.pack_parked(&nodes);
        for (node, _) in nodes.into_iter().zip(rooms).filter(|pair| pair.1.is_some()) {
            let (health, pool) = (&mut self.health[node as usize], &model.pools[model.nodes[node as usize].pool]);
            if let Some(autoscale) = pool.autoscale.as_ref().filter(|_| health.presence == Presence::Absent) {
                health.presence = Presence::Provisioning(now);
                let delay = autoscale.provision.draw(self.node_key(node).named("provision").with(now));
                self.plan(self.after(delay), Kind::NodeJoin, 0, node);
            }
        }
    }

    /// What would be left of each node that takes a parked pod. Meanwhile the scheduler counts those pods and their
    /// nodes, so that spread, affinity and host ports hold among them.
    fn pack_parked(&mut self, nodes: &[NodeId]) -> Vec<Option<Room>> {
        let (mut rooms, mut counted): (Vec<Option<Room>>, Vec<_>) = (vec![None; nodes.len()], Vec::new());
        let is_coming = |&node: &NodeId| matches!(self.health[node as usize].presence, Presence::Provisioning(_));
        let mut added: Vec<NodeId> = nodes.iter().copied().filter(is_coming).collect();
        added.iter().for_each(|&node| self.placing.placer.count_node(node, 1));
        for (id, waiting) in self.placing.pending.parked().collect::<Vec<_>>() {
            let (shape, relational) = (self.model.shape(id), self.placing.habits[id as usize].relational);
            let mut open: VecDeque<usize> =
                (0..nodes.len()).filter(|&place| self.model.reach(shape).has(nodes[place])).collect();
            for _ in 0..waiting {
                let Some((place, mut room)) = self.first_room(id, &mut open, nodes, &rooms) else { break };
                let node = nodes[place];
                room.give_back((0, shape), -1);
                if rooms[place].replace(room).is_none() && self.health[node as usize].presence == Presence::Absent {
                    self.placing.placer.count_node(node, 1);
                    added.push(node);
                }
                if relational {
                    self.count(node, id, 1);
                    counted.push((node, id));
                }
            }
        }
        counted.into_iter().for_each(|(node, id)| self.count(node, id, -1));
        added.into_iter().for_each(|node| self.placing.placer.count_node(node, -1));
        rooms
    }

    /// The first of the `open` places among `nodes` that takes a pod. Those that never will are dropped on the way.
    fn first_room(
        &mut self,
        id: ShapeId,
        open: &mut VecDeque<usize>,
        nodes: &[NodeId],
        rooms: &[Option<Room>],
    ) -> Option<(usize, Room)> {
        let (shape, mut index) = (self.model.shape(id), 0);
        // More pods can lift a refusal by spread or affinity, and no other.
        let may_relent = !shape.spec.spreads.is_empty() || shape.spec.terms.iter().any(|term| !term.anti);
        while index < open.len() {
            // Each question to the scheduler has a cost of its own, so the stretches double.
            let stretch: Vec<usize> = open.range(index..).take(index + 1).copied().collect();
            let mut admitted = stretch.iter().map(|&place| nodes[place]).collect();
            self.placing.placer.keep_admitted(id, &mut admitted);
            let mut admitted = admitted.into_iter().peekable();
            for place in stretch {
                let room = || rooms[place].clone().unwrap_or_else(|| self.world.nodes.room(nodes[place]));
                match admitted.next_if_eq(&nodes[place]).map(|_| room()) {
                    Some(room) if room.holds(shape) => return Some((place, room)),
                    None if may_relent => index += 1,
                    _ => _ = open.remove(index),
                }
            }
        }
        None
    }

    pub fn join(&mut self, node: NodeId) {
        if let Presence::Provisioning(since) = self.health[node as usize].presence {
            self.books.node_time(self.model, node, since, self.world.now, false);
            self.set_presence(node, Presence::Present(self.world.now), 1);
            self.trace_node("node_up", node, "added by the autoscaler");
            // The pool may now be above its least size, so that a node which was empty all along can go.
            for &other in &self.model.pools[self.model.nodes[node as usize].pool].nodes {
                let idle = self.is_present(other) && self.world.is_empty(other);
                if idle && self.health[other as usize].idle_due == NEVER {
                    self.plan_retirement(other);
                }
            }
        }
    }

    fn set_presence(&mut self, node: NodeId, presence: Presence, change: i32) {
        let size = &mut self.autoscaler.sizes[self.model.nodes[node as usize].pool];
        *size = size.saturating_add_signed(change);
        self.world.nodes.present = self.world.nodes.present.saturating_add_signed(change);
        self.world.nodes.offer(node, if self.is_drained(node) { 0 } else { change.into() });
        self.health[node as usize].presence = presence;
        self.placing.placer.count_node(node, change);
        self.reopen(node);
    }

    #[inline(always)]
    pub fn note_tenant(&mut self, node: NodeId, pod: PodId) {
        self.world.add_tenant(node, pod);
        if self.autoscaler.on {
            self.health[node as usize].idle_due = NEVER;
        }
    }

    #[inline(always)]
    pub fn forget_tenant(&mut self, node: NodeId, pod: PodId) {
        self.world.remove_tenant(node, pod);
        if self.autoscaler.on && self.world.is_empty(node) {
            self.plan_retirement(node);
        }
    }

    fn plan_retirement(&mut self, node: NodeId) {
        if let Some(autoscale) = &self.model.pools[self.model.nodes[node as usize].pool].autoscale {
            let due = self.after(autoscale.idle.max(SCAN));
            self.health[node as usize].idle_due = due;
            self.plan(due, Kind::NodeIdle, 0, node);
        }
    }

    /// The node has been empty for long enough.
    pub fn retire(&mut self, node: NodeId) {
        let pool = self.model.nodes[node as usize].pool;
        self.health[node as usize].idle_due = NEVER;
        let Presence::Present(since) = self.health[node as usize].presence else { return };
        let lived_in =
            self.model.catalog.resident_load(node) != Default::default() && !self.model.nodes[node as usize].spare;
        if self.autoscaler.sizes[pool] > self.model.pools[pool].count && !lived_in {
            self.books.node_time(self.model, node, since, self.world.now, true);
            self.set_presence(node, Presence::Absent, -1);
            self.drop_pulls(node);
            self.pullers[node].forget_versions();
            // The next node in its place is another machine.
            if self.health[node as usize].repair_due != NEVER {
                self.repair_node(node);
            }
            (0..self.model.catalog.images.len() as u32)
                .for_each(|image| self.world.nodes.set_image(image, node, false));
            self.trace_node("node_down", node, "removed by the autoscaler");
        }
    }
}
