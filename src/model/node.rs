//! Nodes, the pools that they belong to, and what can happen to them.

use super::labels::{GPU_PRODUCT, HOSTNAME, Labels, Taint};
use super::pod::PodSpec;
use super::resources::Amounts;
use crate::base::dist::Dist;
use crate::base::time::Time;
use std::sync::Arc;

pub type NodeId = u32;

/// What the nodes of a pool share.
#[derive(Clone, Debug, Default)]
pub struct NodeTraits {
    pub allocatable: Amounts,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    /// Of its kubelet's version: 36 for v1.36.3, and 0 if it is not known.
    pub minor_version: u32,
    /// It lies outside the cluster's usable share. It is cordoned too, and no toleration helps.
    pub unusable: bool,
    /// The images there at the start, with their sizes in bytes.
    pub images: Vec<(String, i64)>,
}

#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub name: String,
    pub pool: usize,
    pub traits: Arc<NodeTraits>,
    /// Absent until the autoscaler adds it.
    pub spare: bool,
}

impl NodeSpec {
    pub fn label(&self, key: &str) -> Option<&str> {
        let own = || matches!(key, HOSTNAME | "metadata.name").then_some(self.name.as_str());
        self.traits.labels.get(key).map(String::as_str).or_else(own)
    }

    pub fn gpu_model(&self) -> Option<&str> {
        self.label(GPU_PRODUCT)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub name: String,
    /// The nodes at the start.
    pub count: u32,
    pub cost_per_hour: f64,
    /// Whether the scenario states that cost, which may be 0.
    pub has_price: bool,
    /// It is a row of `cluster.instanceTypes`, and no entry of `cluster.pools`.
    pub is_instance_type: bool,
    /// Spare ones too. An instance type lists only one spare node for each zone, and the rest are declared on demand.
    pub nodes: Vec<NodeId>,
    pub failures: Option<Failures>,
    pub autoscale: Option<Autoscale>,
    pub spot: Option<Interruptions>,
}

impl Pool {
    /// The fewest nodes that it is left with.
    pub fn least(&self) -> u32 {
        self.autoscale.as_ref().map_or(self.count, |autoscale| autoscale.min)
    }

    /// How its nodes are bought, in a word.
    pub fn purchase(&self) -> &'static str {
        match (&self.spot, &self.autoscale) {
            (Some(_), _) => "spot",
            (None, Some(_)) => "on-demand",
            (None, None) => "reserved",
        }
    }

    /// The most nodes that it can have.
    pub fn most(&self) -> u32 {
        self.autoscale.as_ref().map_or(self.count, |autoscale| autoscale.max)
    }
}

/// How a cloud takes spot nodes back.
#[derive(Clone, Debug)]
pub struct Interruptions {
    /// From when a node joins until it is given notice.
    pub every: Dist,
    pub notice: Time,
    /// How long a new node takes, where one is needed to keep the pool's least size.
    pub replace: Dist,
}

#[derive(Clone, Debug)]
pub struct Failures {
    pub every: Dist,
    pub repair: Dist,
    /// This share of the nodes fails `bad_factor` times as often.
    pub bad_share: f64,
    pub bad_factor: f64,
}

#[derive(Clone, Debug)]
pub struct Autoscale {
    pub min: u32,
    pub max: u32,
    pub provision: Dist,
    pub idle: Time,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub at: Time,
    pub length: Time,
    pub nodes: Vec<NodeId>,
    /// The nodes are cordoned and their pods evicted at once. Otherwise they fall silent.
    pub drain: bool,
}

/// Something that start-up stages on all nodes draw on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bottleneck {
    /// This many stages go at full speed; more share it evenly.
    Shared(f64),
    /// A stage reads and then writes one record, and fails if another wrote in between.
    Contended,
}

/// A DaemonSet, or a static pod that several nodes have.
#[derive(Clone, Debug)]
pub struct Daemon {
    pub name: String,
    /// By pool, its pod there.
    pub specs: Vec<Option<Arc<PodSpec>>>,
}

impl Daemon {
    /// The pod that it would put on a node.
    pub fn pod_on(&self, node: &NodeSpec) -> Option<&Arc<PodSpec>> {
        self.specs.get(node.pool)?.as_ref().filter(|pod| Self::suits(pod, node))
    }

    /// Whether a node would take such a pod. A cordon does not keep it off.
    pub fn suits(pod: &PodSpec, node: &NodeSpec) -> bool {
        let fits = |name: &str| node.traits.allocatable.get(name).is_some_and(|&size| size >= pod.request(name));
        pod.rules.selects(node)
            && pod.rules.forbidding_taint(&node.traits.taints).is_none()
            && pod.resource_names().all(fits)
    }
}

/// A pod that comes and goes with its node: a daemon's, or a running one that nothing in the scenario can disturb.
#[derive(Clone, Debug)]
pub struct Resident {
    pub node: NodeId,
    pub spec: Arc<PodSpec>,
}
