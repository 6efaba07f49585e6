//! Taking a node away: it is cordoned, then drained, and removed when its pods are gone.

use super::Fleet;
use crate::api::{NodeOrder, Orders};
use crate::base::time::{NEVER, Time};
use crate::cluster::World;
use crate::model::NodeId;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(super) struct Departure {
    reason: &'static str,
    /// How many the autoscaler has put on the node.
    cordons: u32,
    /// From this time on it goes as soon as it is empty. It is [`NEVER`] until the drain begins.
    goes_from: Time,
}

/// Something to be done to a node later, unless it is gone by then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Errand {
    Drain,
    /// See whether its drain has succeeded.
    Check,
    Expire,
    /// The fleet runs these two itself: it removes the node if it is empty, or in any case.
    Remove,
    Force,
}

/// Each with its time, its node and that node's generation.
#[derive(Default)]
pub(super) struct Errands(BinaryHeap<Reverse<(Time, NodeId, u32, Errand)>>);

impl Fleet {
    pub fn plan(&mut self, errand: Errand, node: NodeId, time: Time, world: &World, orders: &mut Orders) {
        if time <= world.model.end() {
            self.errands.0.push(Reverse((time, node, self.machines[node].generation, errand)));
            orders.alarm(time);
        }
    }

    /// The next errand that is due and is the autoscaler's to run.
    pub fn next_errand(&mut self, world: &World, orders: &mut Orders) -> Option<(Errand, NodeId)> {
        while let Some(&Reverse((_, node, generation, errand))) =
            self.errands.0.peek().filter(|next| next.0.0 <= world.now)
        {
            self.errands.0.pop();
            match (errand, &self.machines[node].departure) {
                _ if generation != self.machines[node].generation => {}
                (Errand::Remove, _) => self.remove_if_drained(node, world, orders),
                (Errand::Force, Some(departure)) => orders.give_node(node, NodeOrder::Remove(departure.reason)),
                (Errand::Expire, _) | (_, Some(_)) => return Some((errand, node)),
                (_, None) => {}
            }
        }
        None
    }

    pub fn is_leaving(&self, node: NodeId) -> bool {
        self.machines[node].departure.is_some()
    }

    pub fn is_draining(&self, node: NodeId) -> bool {
        self.machines[node].departure.as_ref().is_some_and(|departure| departure.goes_from != NEVER)
    }

    /// Keeps new pods off a node that is to go for this reason.
    pub fn cordon(&mut self, node: NodeId, reason: &'static str, orders: &mut Orders) {
        if !self.is_leaving(node) {
            self.machines[node].departure = Some(Departure { reason, cordons: 1, goes_from: NEVER });
            self.leaving.push(node);
            orders.give_node(node, NodeOrder::Cordon(reason));
        }
    }

    /// A cordoned node goes when it is empty, and `linger` from now at the earliest.
    pub fn let_go(&mut self, node: NodeId, linger: Time, world: &World, orders: &mut Orders) {
        if let Some(departure) = &mut self.machines[node].departure {
            departure.goes_from = world.after(linger);
            self.plan(Errand::Remove, node, world.after(linger), world, orders);
        }
    }

    /// Evicts the pods of a cordoned node, each as soon as its disruption budget allows.
    pub fn evict_all(&mut self, node: NodeId, orders: &mut Orders) {
        let machine = &mut self.machines[node];
        if let Some(departure) = machine.departure.as_mut().filter(|_| !machine.tenants.is_empty()) {
            departure.cordons += 1;
            orders.give_node(node, NodeOrder::Drain(departure.reason));
        }
    }

    /// Calls off a node's departure.
    pub fn release(&mut self, node: NodeId, orders: &mut Orders) {
        if let Some(departure) = self.machines[node].departure.take() {
            self.leaving.retain(|&other| other != node);
            (0..departure.cordons).for_each(|_| orders.give_node(node, NodeOrder::Uncordon));
        }
    }

    #[inline]
    pub(super) fn remove_if_drained(&self, node: NodeId, world: &World, orders: &mut Orders) {
        let machine = &self.machines[node];
        if let Some(departure) = &machine.departure
            && departure.goes_from <= world.now
            && machine.tenants.is_empty()
            && world.nodes.state(node).presence != crate::cluster::Presence::Absent
        {
            orders.give_node(node, NodeOrder::Remove(departure.reason));
        }
    }
}
