//! Moves nodes through their life cycle, and does to their pods what Kubernetes would.

use super::agenda::Due;
use super::kernel::Kernel;
use super::kubelet::Kubelet;
use crate::api::{Event, Loss, NodeEvent};
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use crate::cluster::{Disruptions, NodeState, PodId, Presence, Step};
use crate::model::NodeId;
use rustc_hash::FxHashMap;

/// A silent node is tainted after this long, at the next check.
const SILENCE: Time = 50 * SECOND;
const CHECK: Time = 5 * SECOND;
/// How often `kubectl drain` asks again for an eviction that was refused.
const DRAIN_RETRY: Time = 5 * SECOND;

#[derive(Default)]
pub struct NodeLifecycle {
    /// When Kubernetes notices each node that is down.
    notices: FxHashMap<NodeId, Time>,
    /// When each node that is on its way joins.
    joins: FxHashMap<NodeId, Time>,
    /// The nodes whose drain a disruption budget holds up, and when those drains try again.
    draining: Vec<NodeId>,
    drain_due: Option<Time>,
    /// No node is Ready. Kubernetes then suspects its own network, and evicts nothing.
    holds_evictions: bool,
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

/// The next node in the place of one that is removed has all its DaemonSet pods.
fn restore_daemons(kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId) {
    while let Some(&(_, daemon)) = kernel.world.nodes.daemons.pending().iter().find(|pending| pending.0 == node) {
        kernel.world.nodes.set_daemon_running(node, daemon, true);
        kernel.scheduling.placers.count(kernel.model.daemon_shape(daemon), node, 1);
        kubelet.note_daemon(kernel, node, daemon, true);
    }
}

fn plan_eviction(kernel: &mut Kernel, pod: PodId, is_held: bool) {
    let own = kernel.model.shape(kernel.world.pods[pod].shape).spec.eviction_delay;
    let due = if is_held { NEVER } else { kernel.world.after(own.unwrap_or(kernel.model.eviction_delay)) };
    kernel.set_step(pod, Step::Stranded, due);
}

impl NodeLifecycle {
    /// Calls all evictions off when the last Ready node is lost. When one is back, their delays start anew.
    fn review_evictions(&mut self, kernel: &mut Kernel) {
        let nodes = &kernel.world.nodes;
        let is_ready = |node| nodes.state(node).is_present() && !nodes.state(node).unreachable;
        let holds = !kernel.model.has_control_plane_node && !nodes.ids().any(is_ready);
        if std::mem::replace(&mut self.holds_evictions, holds) == holds {
            return;
        }
        for node in nodes.ids().filter(|&node| nodes.state(node).unreachable).collect::<Vec<_>>() {
            for pod in kernel.world.tenants(node) {
                if kernel.world.pods[pod].step == Step::Stranded {
                    plan_eviction(kernel, pod, holds);
                }
            }
        }
    }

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
        self.review_evictions(kernel);
        kernel.emit(Event::Node(node, NodeEvent::Joined { requested }));
    }

    /// Takes a node away, or calls off one that is on its way.
    pub fn remove(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId, reason: &'static str) {
        let state = *kernel.world.nodes.state(node);
        if state.presence != Presence::Absent {
            self.joins.remove(&node);
            self.draining.retain(|&other| other != node);
            set_presence(kernel, node, Presence::Absent);
            clear(kernel, kubelet, node, "its node was removed");
            restore_daemons(kernel, kubelet, node);
            kubelet.wipe_node(kernel, node);
            self.review_evictions(kernel);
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
        self.draining.retain(|&other| other != node || kernel.world.nodes.state(node).cordons > 0);
        kernel.emit(Event::Node(node, NodeEvent::Uncordoned));
    }

    /// Cordons a node and evicts its pods. Those that a budget protects go when it lets them.
    pub fn drain(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, node: NodeId, reason: &'static str) {
        self.cordon(kernel, node, reason);
        self.evict_from(kernel, kubelet, &[node]);
        self.plan_drains(kernel, kernel.world.after(DRAIN_RETRY));
    }

    pub fn drain_due(&self) -> Time {
        self.drain_due.unwrap_or(NEVER)
    }

    /// Nothing else happens before `next_change`, so if no pod may go now, none may until then.
    pub fn retry_drains(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, next_change: Time) {
        self.drain_due = None;
        let (nodes, soonest) = (std::mem::take(&mut self.draining), kernel.world.after(DRAIN_RETRY));
        if self.evict_from(kernel, kubelet, &nodes) {
            self.plan_drains(kernel, soonest);
        } else if next_change != NEVER {
            self.plan_drains(kernel, next_tick(soonest, DRAIN_RETRY, next_change));
        }
    }

    fn plan_drains(&mut self, kernel: &mut Kernel, due: Time) {
        if !self.draining.is_empty() && due < self.drain_due() {
            self.drain_due = Some(due);
            kernel.agenda.plan(due, Due::Drain, 0, 0);
        }
    }

    /// Evicts the pods that may go, and notes the nodes that keep others. Gives true if any went.
    fn evict_from(&mut self, kernel: &mut Kernel, kubelet: &mut Kubelet, nodes: &[NodeId]) -> bool {
        let (mut disruptions, mut going) = (Disruptions::new(&kernel.world), Vec::new());
        for &node in nodes {
            for pod in kernel.world.tenants(node).into_iter().filter(|&pod| kernel.world.pods[pod].step.is_live()) {
                if disruptions.take(pod) {
                    going.push(pod);
                } else if !self.draining.contains(&node) {
                    self.draining.push(node);
                }
            }
        }
        going.iter().for_each(|&pod| kubelet.lose(kernel, pod, Loss::Evicted, "its node was drained"));
        !going.is_empty()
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
                kernel.set_ready(pod, false);
                plan_eviction(kernel, pod, self.holds_evictions);
                kernel.tell_loss(pod, Loss::Stranded);
            }
        }
        self.review_evictions(kernel);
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
        self.review_evictions(kernel);
    }
}
