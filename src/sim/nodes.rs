//! Moves nodes through their life cycle, and does to their pods what Kubernetes would.

use super::agenda::Due;
use super::kernel::Kernel;
use super::kubelet::Kubelet;
use crate::api::{Event, Loss, NodeEvent};
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{NodeState, Presence, Step};
use crate::model::NodeId;
use rustc_hash::FxHashMap;

/// A silent node is tainted after this long, at the next check.
const SILENCE: Time = 50 * SECOND;
const CHECK: Time = 5 * SECOND;

#[derive(Default)]
pub struct NodeLifecycle {
    /// When Kubernetes notices each node that is down.
    notices: FxHashMap<NodeId, Time>,
    /// When each node that is on its way joins.
    joins: FxHashMap<NodeId, Time>,
}

/// Changes a node's state in a way that may give pods or jobs a chance.
fn update(kernel: &mut Kernel, node: NodeId, change: impl FnOnce(&mut NodeState)) {
    kernel.world.nodes.update(node, change);
    kernel.scheduling.note_freed(node, kernel.world.now);
    kernel.controllers.unsettle();
}

fn set_presence(kernel: &mut Kernel, node: NodeId, presence: Presence) {
    let (was_present, now) = (kernel.world.nodes.state(node).is_present(), kernel.world.now);
    if was_present != (presence == Presence::Present) {
        kernel.scheduling.placers.count_node(node, if was_present { -1 } else { 1 });
    }
    update(kernel, node, |state| (state.presence, state.since) = (presence, now));
}

/// Its pods are gone at once, those that were being deleted too.
fn clear(kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId, reason: &'static str) {
    for pod in kernel.world.tenants(node) {
        kubelet.lose(kernel, pod, Loss::Evicted, reason);
        if kernel.world.pods[pod].step != Step::Gone {
            kernel.remove_pod(pod);
        }
    }
}

impl NodeLifecycle {
    pub fn notice_due(&self, node: NodeId) -> Time {
        self.notices.get(&node).copied().unwrap_or(NEVER)
    }

    pub fn join_due(&self, node: NodeId) -> Time {
        self.joins.get(&node).copied().unwrap_or(NEVER)
    }

    /// Asks for an absent node, which joins after `delay`.
    pub fn provision(&mut self, kernel: &mut Kernel, node: NodeId, delay: Time) {
        let now = kernel.world.now;
        if kernel.world.nodes.state(node).presence == Presence::Absent {
            kernel.world.nodes.update(node, |state| (state.presence, state.since) = (Presence::Provisioning, now));
            self.joins.insert(node, kernel.world.after(delay));
            kernel.agenda.plan(kernel.world.after(delay), Due::NodeJoin, 0, node);
            kernel.emit(Event::Node(node, NodeEvent::Requested));
        }
    }

    pub fn join(&mut self, kernel: &mut Kernel, node: NodeId) {
        self.joins.remove(&node);
        let requested = kernel.world.nodes.state(node).since;
        set_presence(kernel, node, Presence::Present);
        kernel.emit(Event::Node(node, NodeEvent::Joined { requested }));
    }

    /// Takes a node away, or calls off one that is on its way.
    pub fn remove(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId, reason: &'static str) {
        let state = *kernel.world.nodes.state(node);
        if state.presence != Presence::Absent {
            self.joins.remove(&node);
            set_presence(kernel, node, Presence::Absent);
            clear(kernel, kubelet, node, "its node was removed");
            kubelet.wipe_node(kernel, node);
            kernel
                .emit(Event::Node(node, NodeEvent::Removed { since: state.since, joined: state.is_present(), reason }));
        }
    }

    pub fn cordon(&mut self, kernel: &mut Kernel, node: NodeId, reason: &'static str) {
        update(kernel, node, |state| state.cordons += 1);
        kernel.emit(Event::Node(node, NodeEvent::Cordoned(reason)));
    }

    pub fn uncordon(&mut self, kernel: &mut Kernel, node: NodeId) {
        update(kernel, node, |state| state.cordons = state.cordons.saturating_sub(1));
        kernel.emit(Event::Node(node, NodeEvent::Uncordoned));
    }

    pub fn drain(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId, reason: &'static str) {
        self.cordon(kernel, node, reason);
        for pod in kernel.world.tenants(node) {
            kubelet.lose(kernel, pod, Loss::Evicted, "its node was drained");
        }
    }

    /// One more fault keeps the node down. It still gets pods until Kubernetes notices.
    pub fn take_down(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId) {
        let now = kernel.world.now;
        kernel.world.nodes.update(node, |state| {
            state.down_since = if state.faults == 0 { now } else { state.down_since };
            state.faults += 1;
        });
        if kernel.world.nodes.state(node).faults > 1 {
            return;
        }
        let due = kernel.world.after(SILENCE + kernel.world.node_key(node).named("check").with(now).below(CHECK));
        self.notices.insert(node, due);
        kernel.agenda.plan(due, Due::Notice, 0, node);
        kernel.emit(Event::Node(node, NodeEvent::Failed));
        kubelet.stop_node(kernel, node);
    }

    /// Its pods turn not Ready, and are evicted when they no longer tolerate that.
    pub fn notice(&mut self, kernel: &mut Kernel, node: NodeId) {
        self.notices.remove(&node);
        update(kernel, node, |state| state.unreachable = true);
        kernel.emit(Event::Node(node, NodeEvent::Unreachable));
        for pod in kernel.world.tenants(node) {
            if kernel.world.pods[pod].step == Step::Stranded {
                let own = kernel.model.shape(kernel.world.pods[pod].shape).spec.eviction_delay;
                kernel.set_ready(pod, false);
                kernel.set_step(pod, Step::Stranded, kernel.world.after(own.unwrap_or(kernel.model.eviction_delay)));
                kernel.tell_loss(pod, Loss::Stranded);
            }
        }
    }

    /// One fault is over. With the last, the node comes back.
    pub fn bring_up(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId) {
        if kernel.world.nodes.state(node).faults > 1 {
            return kernel.world.nodes.update(node, |state| state.faults -= 1);
        }
        self.notices.remove(&node);
        update(kernel, node, |state| (state.faults, state.unreachable) = (0, false));
        kernel.emit(Event::Node(node, NodeEvent::Repaired));
        kubelet.restart_node(kernel, node);
    }
}
