//! Quota that is written in a controller's objects, for the studies that change it.

use crate::doc::KeyPath;
use crate::model::{Labels, NodeSpec};

/// One resource on one kind of node, with all that is written of how it is shared out.
#[derive(Clone, Debug)]
pub struct SharedQuota {
    pub resource: String,
    /// What the controller calls the kind of node, and the labels that such nodes have.
    pub flavor: String,
    pub labels: Labels,
    pub keys: Vec<QuotaKey>,
}

#[derive(Clone, Debug)]
pub struct QuotaKey {
    /// The queue, or the group of queues, that it is written for.
    pub owner: String,
    pub name: &'static str,
    pub path: KeyPath,
    /// In the unit of a pod's requests.
    pub value: i64,
    /// It bounds borrowing or lending, and so is no part of the total.
    pub is_limit: bool,
    /// It is a limit that may not be above its owner's quota.
    pub is_part: bool,
    /// For a queue's own quota, what the queue's jobs take of it.
    pub asks: Vec<Ask>,
}

/// What a job of one class takes of a quota.
#[derive(Clone, Copy, Debug)]
pub struct Ask {
    pub class: usize,
    pub amount: i64,
    /// How many flavors the job can choose from, this one among them.
    pub flavors: usize,
}

impl SharedQuota {
    pub fn total(&self) -> i64 {
        self.keys.iter().filter(|key| !key.is_limit).map(|key| key.value).fold(0, i64::saturating_add)
    }

    /// How much of the resource a node has, if it is of this kind.
    pub fn on(&self, node: &NodeSpec) -> i64 {
        let is_of_kind = self.labels.iter().all(|(key, value)| node.label(key) == Some(value));
        node.traits.allocatable.get(&self.resource).copied().filter(|_| is_of_kind).unwrap_or(0)
    }

    /// A quota far above what the nodes have is how users leave a resource unlimited.
    pub fn is_unlimited(&self, capacity: i64) -> bool {
        capacity > 0 && self.total() / capacity >= 100
    }
}
