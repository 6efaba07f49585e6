//! The DaemonSet pods that can be preempted, and those of them that have been.
//!
//! Such a pod is a resident, so it comes and goes with its node, and no drain or autoscaler moves it. Once preempted, it
//! waits for room on that node.

use crate::model::{DaemonId, Daemons, Model, NodeId, NodeSpec};

pub struct DaemonPods {
    /// By node, those that hold their room. It is empty if the model has none.
    running: Vec<Daemons>,
    pending: Vec<(NodeId, DaemonId)>,
}

impl DaemonPods {
    pub(super) fn new(model: &Model) -> Self {
        Self { running: model.catalog.preemptible_daemons.clone(), pending: Vec::new() }
    }

    /// The list of nodes has grown by this one.
    pub(super) fn declare(&mut self, node: &NodeSpec, model: &Model) {
        if !model.snapshot.daemons.is_empty() {
            let pods = model.daemons.iter().filter_map(|daemon| daemon.pod_on(node));
            self.running.push(pods.filter_map(|pod| model.snapshot.preemptible(pod)).collect());
        }
    }

    pub fn running_on(&self, node: NodeId) -> &[DaemonId] {
        self.running.get(node as usize).map_or(&[], |daemons| daemons)
    }

    /// Each with its node, in the order in which they were preempted.
    #[inline(always)]
    pub fn pending(&self) -> &[(NodeId, DaemonId)] {
        &self.pending
    }

    pub(super) fn set_running(&mut self, node: NodeId, daemon: DaemonId, is_running: bool) {
        if is_running {
            self.pending.retain(|&other| other != (node, daemon));
            self.running[node as usize].push(daemon);
        } else {
            self.running[node as usize].retain(|other| *other != daemon);
            self.pending.push((node, daemon));
        }
    }
}
