//! A pool's `autoscale`: it grows when pods fit nowhere, and shrinks when nodes are empty.

mod knobs;
mod packing;

use crate::api::{
    Context, Controller, ControllerEntry, ControllerSetup, Event, Interests, NodeEvent, NodeOrder, Orders, System,
    Trial,
};
use crate::base::random::Key;
use crate::base::time::{SECOND, Time, next_tick};
use crate::cluster::{Presence, World};
use crate::model::{Model, NodeId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub const SYSTEM: System =
    System { controller: ControllerEntry::implied(read), knobs: knobs::KNOBS, ..System::named("autoscaler") };

/// How often it looks for pods that fit nowhere.
const SCAN: Time = 10 * SECOND;
const IDLE: &str = "removed by the autoscaler";

struct Autoscaling;

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    (context.model.pools.iter().any(|pool| pool.autoscale.is_some()) && !context.names_autoscaler())
        .then(|| Box::new(Autoscaling) as _)
}

impl ControllerSetup for Autoscaling {
    fn name(&self) -> &'static str {
        "autoscaler"
    }

    fn governs(&self, _: usize) -> bool {
        false
    }

    fn interests(&self) -> Interests {
        Interests { nodes: true, scheduling: true, ..Interests::NONE }
    }

    fn start<'a>(&'a self, model: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Autoscaler {
            sizes: model.pools.iter().map(|pool| pool.count).collect(),
            ..Autoscaler::default()
        }))
    }
}

#[derive(Default)]
struct Autoscaler {
    /// By pool, the nodes that are present.
    sizes: Vec<u32>,
    next_scan: Option<Time>,
    /// The count of new pods and of changes to nodes at the last scan. Until it moves, a scan would find the same.
    scanned: u64,
    /// When each node that was emptied will have been so for long enough, by node and by time.
    idle_at: FxHashMap<NodeId, Time>,
    idle_order: BTreeSet<(Time, NodeId)>,
}

fn changes(world: &World) -> u64 {
    world.pods_made + world.nodes.state_changes
}

impl Autoscaler {
    fn scan(&mut self, trial: &mut Trial, orders: &mut Orders) {
        for node in packing::nodes_for_waiting_pods(trial) {
            let world = trial.world();
            let autoscale = world.model.pools[world.nodes.spec(node).pool].autoscale.as_ref();
            if let Some(autoscale) = autoscale.filter(|_| world.nodes.state(node).presence == Presence::Absent) {
                let delay = autoscale.provision.draw(world.node_key(node).named("provision").with(world.now));
                orders.give_node(node, NodeOrder::Provision(delay));
            }
        }
        self.scanned = changes(trial.world());
    }

    fn plan_retirement(&mut self, node: NodeId, world: &World, orders: &mut Orders) {
        if let Some(autoscale) = &world.model.pools[world.nodes.spec(node).pool].autoscale {
            let due = world.after(autoscale.idle.max(SCAN));
            if let Some(earlier) = self.idle_at.insert(node, due) {
                self.idle_order.remove(&(earlier, node));
            }
            self.idle_order.insert((due, node));
            orders.alarm(due);
        }
    }

    /// Removes a node that is still empty, unless its pool is at its least size.
    fn retire(&mut self, node: NodeId, world: &World, orders: &mut Orders) {
        let spec = world.nodes.spec(node);
        let is_idle = world.nodes.state(node).is_present() && world.is_empty(node);
        if is_idle && self.sizes[spec.pool] > world.model.pools[spec.pool].least() {
            self.sizes[spec.pool] -= 1;
            orders.give_node(node, NodeOrder::Remove(IDLE));
        }
    }
}

impl Controller for Autoscaler {
    fn begin(&mut self, world: &World, orders: &mut Orders) {
        for pool in world.model.pools.iter().filter(|pool| pool.least() < pool.count) {
            pool.nodes[..pool.count as usize].iter().for_each(|&node| self.plan_retirement(node, world, orders));
        }
    }

    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        match event {
            Event::Node(node, NodeEvent::Emptied) => self.plan_retirement(node, world, orders),
            Event::Node(node, NodeEvent::Requested)
                if world.model.pools[world.nodes.spec(node).pool].autoscale.is_some() =>
            {
                self.scanned += 1
            }
            Event::Node(node, NodeEvent::Removed { joined: true, reason, .. }) if reason != IDLE => {
                self.sizes[world.nodes.spec(node).pool] -= 1;
                if let Some(due) = self.idle_at.remove(&node) {
                    self.idle_order.remove(&(due, node));
                }
            }
            // The pool may now be above its least size, so that a node which was empty all along can go.
            Event::Node(node, NodeEvent::Joined { .. }) => {
                let pool = world.nodes.spec(node).pool;
                self.sizes[pool] += 1;
                for &other in &world.model.pools[pool].nodes {
                    if world.nodes.state(other).is_present()
                        && world.is_empty(other)
                        && !self.idle_at.contains_key(&other)
                    {
                        self.plan_retirement(other, world, orders);
                    }
                }
            }
            _ => {}
        }
    }

    fn review(&mut self, trial: &mut Trial, orders: &mut Orders) {
        if self.next_scan.is_none() && changes(trial.world()) != self.scanned {
            orders.alarm(*self.next_scan.insert(next_tick(0, SCAN, trial.world().now)));
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let now = trial.world().now;
        let mut awaited = None;
        while let Some(&(_, node)) = self.idle_order.first().filter(|(due, _)| *due <= now) {
            self.idle_order.pop_first();
            self.idle_at.remove(&node);
            // A node that a waiting gang will need is not idle.
            match awaited.get_or_insert_with(|| packing::nodes_for_waiting_pods(trial)).contains(&node) {
                true => self.plan_retirement(node, trial.world(), orders),
                false => self.retire(node, trial.world(), orders),
            }
        }
        // A scan waits until the nodes that were just retired are gone, which is still at this instant.
        if self.next_scan == Some(now) && !orders.is_empty() {
            orders.alarm(now);
        } else if self.next_scan.take_if(|scan| *scan <= now).is_some() {
            self.scan(trial, orders);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::dist::Dist;
    use crate::model::Autoscale;
    use crate::systems::tests::Rig;

    #[test]
    fn a_node_is_added_for_pods_that_fit_nowhere_and_removed_once_it_is_idle() {
        for (pods, story) in [
            (4, "0 dispatched, 0 ready, 3600 completed"),
            (5, "0 dispatched, 120 node_up, 120 ready, 3720 completed, 4320 node_down"),
        ] {
            let mut rig = Rig::with_pods(pods);
            rig.0.nodes[1].spare = true;
            rig.0.pools[0].count = 1;
            rig.0.pools[0].autoscale =
                Some(Autoscale { min: 1, max: 2, provision: Dist::Fixed(120 * SECOND), idle: 600 * SECOND });
            assert_eq!(rig.story(Autoscaling), story);
        }
    }
}
