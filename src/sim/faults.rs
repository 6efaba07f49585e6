//! Nodes that fail, are drained and come back, and what becomes of their pods.

use super::autoscale::Presence;
use super::run::{Kind, Run};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{Pod, PodId, Step};
use crate::controller::{Loss, News};
use crate::model::{NodeId, NodeSpec};

/// A silent node is tainted after this long, at the next check.
const SILENCE: Time = 50 * SECOND;
const CHECK: Time = 5 * SECOND;

pub struct Health {
    pub presence: Presence,
    /// How many failures and outages keep it down, and how many drains keep it cordoned.
    down: u32,
    drained: u32,
    noticed: bool,
    failures: u64,
    pub notice_due: Time,
    pub repair_due: Time,
    pub idle_due: Time,
}

impl Health {
    pub fn new(node: &NodeSpec) -> Self {
        let presence = if node.spare { Presence::Absent } else { Presence::Present(0) };
        let [notice_due, repair_due, idle_due] = [NEVER; 3];
        Self { presence, down: 0, drained: 0, noticed: false, failures: 0, notice_due, repair_due, idle_due }
    }
}

impl Run<'_, '_> {
    pub fn plan_faults(&mut self) {
        for (index, outage) in (0..).zip(&self.model.outages) {
            self.plan(self.model.run_in.saturating_add(outage.at), Kind::OutageStart, 0, index);
        }
        for pool in self.model.pools.iter().filter(|pool| pool.failures.is_some()) {
            pool.nodes.iter().for_each(|&node| self.plan_failure(node));
        }
    }

    /// By name, so that a variant with more nodes meets the same faults on those that both have.
    pub fn node_key(&self, node: NodeId) -> Key {
        self.key.named("nodes").named(&self.model.nodes[node as usize].name)
    }

    fn plan_failure(&mut self, node: NodeId) {
        let Some(failures) = &self.model.pools[self.model.nodes[node as usize].pool].failures else { return };
        let (key, earlier) = (self.node_key(node), self.health[node as usize].failures);
        let factor = if key.named("bad").unit() < failures.bad_share { failures.bad_factor } else { 1.0 };
        // The nodes were not all new at time 0.
        let ages = earlier == 0 && !matches!(failures.every, Dist::Exponential { .. });
        let left = if ages { key.named("age").unit() } else { 1.0 };
        let gap = failures.every.draw(key.named("failure").with(earlier)) as f64 * left / factor;
        self.plan(self.after((gap as Time).max(1)), Kind::Failure, 0, node);
    }

    pub fn fail_node(&mut self, node: NodeId) {
        let Some(failures) = &self.model.pools[self.model.nodes[node as usize].pool].failures else { return };
        self.health[node as usize].failures += 1;
        if !self.is_present(node) {
            return self.plan_failure(node);
        }
        let repair =
            failures.repair.draw(self.node_key(node).named("repair").with(self.health[node as usize].failures));
        // Even a repair that never comes leaves a mark.
        let due = self.after(repair).min(NEVER - 1);
        self.health[node as usize].repair_due = due;
        self.plan(due, Kind::Repair, 0, node);
        self.take_down(node);
    }

    pub fn repair_node(&mut self, node: NodeId) {
        self.health[node as usize].repair_due = NEVER;
        self.plan_failure(node);
        self.bring_up(node);
    }

    pub fn start_outage(&mut self, index: u32) {
        let outage = &self.model.outages[index as usize];
        self.plan(self.after(outage.length), Kind::OutageEnd, 0, index);
        if !outage.drain {
            return outage.nodes.iter().for_each(|&node| self.take_down(node));
        }
        for &node in &outage.nodes {
            self.health[node as usize].drained += 1;
            self.reopen(node);
            self.world.nodes.offer(node, -i64::from(self.health[node as usize].drained == 1 && self.is_present(node)));
            self.trace_node("node_down", node, "drained");
            self.each_tenant(node, |run, pod| {
                if run.world.pods[pod].step.is_live() {
                    run.lose_pod(pod, Loss::Evicted, "its node was drained");
                }
            });
        }
    }

    pub fn end_outage(&mut self, index: u32) {
        let outage = &self.model.outages[index as usize];
        for &node in &outage.nodes {
            if outage.drain {
                self.health[node as usize].drained -= 1;
                self.world
                    .nodes
                    .offer(node, i64::from(self.health[node as usize].drained == 0 && self.is_present(node)));
                self.trace_node("node_up", node, "uncordoned");
                self.reopen(node);
            } else {
                self.bring_up(node);
            }
        }
    }

    pub fn is_present(&self, node: NodeId) -> bool {
        matches!(self.health[node as usize].presence, Presence::Present(_))
    }

    pub fn is_drained(&self, node: NodeId) -> bool {
        self.health[node as usize].drained > 0
    }

    /// Whether a node that is asked for now would be of use.
    pub fn is_sound(&self, node: NodeId) -> bool {
        self.health[node as usize].down == 0 && !self.is_drained(node)
    }

    /// Tells the scheduler whether it may use a node.
    pub fn reopen(&mut self, node: NodeId) {
        let health = &self.health[node as usize];
        self.world.nodes.set_open(node, self.is_present(node) && !health.noticed && health.drained == 0);
        self.placing.note_freed(node);
        self.autoscaler.note_demand();
        self.layers.stir();
    }

    fn each_tenant(&mut self, node: NodeId, mut act: impl FnMut(&mut Self, PodId)) {
        for pod in self.world.tenants(node) {
            act(self, pod);
        }
    }

    fn take_down(&mut self, node: NodeId) {
        let delay = SILENCE + self.node_key(node).named("check").with(self.world.now).below(CHECK);
        let (due, health) = (self.after(delay), &mut self.health[node as usize]);
        health.down += 1;
        if health.down > 1 {
            return;
        }
        health.notice_due = due;
        self.plan(due, Kind::Notice, 0, node);
        self.world.nodes.down.set(node, true);
        self.world.nodes.down_since[node] = self.world.now;
        if self.is_present(node) {
            self.trace_node("node_down", node, "failed");
        }
        self.drop_pulls(node);
        self.each_tenant(node, |run, pod| match run.world.pods[pod].step {
            Step::Terminating => run.make_ghost(pod),
            _ => {
                run.strand(pod);
                run.tell_stranded(pod);
            }
        });
    }

    /// A pod on a node that is down does nothing, and keeps its phase and conditions.
    pub fn strand(&mut self, id: PodId) {
        self.halt(id);
        self.set_step(id, Step::Stranded, NEVER);
        self.trace_pod("pod_stranded", id, Some("its node is down"));
    }

    /// Its job feels at once that a pod has stopped. That a pod will never start shows only when the node is missed.
    fn tell_stranded(&mut self, id: PodId) {
        let &Pod { job, set, index, .. } = &self.world.pods[id];
        if self.world.jobs[job].phase.is_dispatched() {
            self.tell(job, News::Lost { set, index, how: Loss::Stranded });
        }
    }

    pub fn notice_loss(&mut self, node: NodeId) {
        (self.health[node as usize].noticed, self.health[node as usize].notice_due) = (true, NEVER);
        self.reopen(node);
        self.each_tenant(node, |run, pod| {
            if run.world.pods[pod].step == Step::Stranded {
                let own = run.model.shape(run.world.pods[pod].shape).spec.eviction_delay;
                run.set_ready(pod, false);
                run.set_step(pod, Step::Stranded, run.after(own.unwrap_or(run.model.eviction_delay)));
                run.tell_stranded(pod);
            }
        });
    }

    /// The node comes back without its pods.
    fn bring_up(&mut self, node: NodeId) {
        let health = &mut self.health[node as usize];
        health.down -= 1;
        if health.down > 0 {
            return;
        }
        (health.noticed, health.notice_due) = (false, NEVER);
        self.each_tenant(node, |run, pod| {
            if run.world.pods[pod].step == Step::Stranded {
                run.lose_pod(pod, Loss::Evicted, "its node came back without it");
            }
            run.remove_pod(pod);
        });
        self.world.nodes.down.set(node, false);
        if self.is_present(node) {
            self.trace_node("node_up", node, "repaired");
        }
        self.reopen(node);
    }
}
