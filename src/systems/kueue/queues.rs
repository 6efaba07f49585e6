//! ClusterQueues and the objects around them, as ids and numbers.

use super::policies::Policies;
use super::topology::Layout;
use crate::api::{Ask, QuotaKey, SharedQuota};
use crate::base::quantity::Quantity;
use crate::doc::KeyPath;
use crate::model::{Labels, NodeSpec, Selector, Taint, Toleration, in_thousandths, quantity_of};
use crate::policy::quota::Tree;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Queues {
    /// Each has the tree's node of its own index.
    pub all: Vec<ClusterQueue>,
    pub tree: Tree,
    /// What each of the tree's columns stands for.
    pub columns: Vec<Column>,
    pub flavors: Vec<Flavor>,
    /// Every quota and limit that is written.
    pub amounts: Vec<WrittenAmount>,
    pub locals: Vec<LocalQueue>,
    pub priorities: BTreeMap<String, i64>,
    /// The labels of the namespaces that are among the files.
    pub namespaces: BTreeMap<String, Labels>,
    /// The names of the tree's nodes that follow the queues.
    pub cohorts: Vec<String>,
    /// No ClusterQueue was given, so one stands for the cluster.
    pub implied: bool,
}

#[derive(Default)]
pub struct ClusterQueue {
    pub name: String,
    pub policies: Policies,
    pub namespaces: Selector,
    pub groups: Vec<ResourceGroup>,
    /// Why it admits nothing, if it does not.
    pub inactive: Option<String>,
}

pub struct ResourceGroup {
    pub resources: Vec<String>,
    pub offers: Vec<Offer>,
}

/// A flavor of a resource group, with a column for each of the group's resources.
pub struct Offer {
    pub flavor: usize,
    pub columns: Vec<usize>,
}

pub struct Column {
    pub flavor: usize,
    pub resource: String,
}

#[derive(Default)]
pub struct Flavor {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub tolerations: Vec<Toleration>,
    pub layout: Option<Layout>,
    /// Why the queues that list it are inactive, if they are.
    pub fault: Option<String>,
}

/// A `nominalQuota`, `borrowingLimit` or `lendingLimit`, with where it is written.
pub struct WrittenAmount {
    pub node: usize,
    pub column: usize,
    pub key: &'static str,
    pub path: KeyPath,
    pub value: i64,
}

pub struct LocalQueue {
    pub namespace: Option<String>,
    pub name: String,
    pub cluster_queue: String,
    pub weight: f64,
    pub stopped: bool,
    /// What its status says that it has lately used, in cores, GPUs, bytes or units.
    pub consumed: Vec<(String, f64)>,
}

impl Flavor {
    pub fn has(&self, node: &NodeSpec) -> bool {
        self.labels.iter().all(|(key, value)| node.label(key) == Some(value))
    }
}

impl Column {
    /// An amount of its resource, as a manifest would have it.
    pub fn quantity(&self, amount: i64) -> Quantity {
        quantity_of(&self.resource, amount)
    }

    /// An amount of its resource in cores, GPUs, bytes or units.
    pub fn real(&self, amount: i64) -> f64 {
        amount as f64 / if in_thousandths(&self.resource) { 1000.0 } else { 1.0 }
    }
}

impl Queues {
    /// The name of a queue or a cohort.
    pub fn name(&self, node: usize) -> &str {
        self.all.get(node).map_or_else(|| &self.cohorts[node - self.all.len()], |queue| &queue.name)
    }

    /// Such as `8 nvidia.com/gpu of the flavor a100`.
    pub fn show(&self, column: usize, amount: i64) -> String {
        let column = &self.columns[column];
        let flavor =
            if self.implied { String::new() } else { format!(" of the flavor {}", self.flavors[column.flavor].name) };
        format!("{} {}{flavor}", column.quantity(amount), column.resource)
    }

    /// What is written for each column. It is empty for the queue that stands for the cluster. `asks` is given a node
    /// and a column.
    pub fn shared(&self, asks: impl Fn(usize, usize) -> Vec<Ask>) -> Vec<SharedQuota> {
        let empty = |column: &Column| {
            let Flavor { name, labels, .. } = &self.flavors[column.flavor];
            SharedQuota {
                resource: column.resource.clone(),
                flavor: name.clone(),
                labels: labels.clone(),
                keys: Vec::new(),
            }
        };
        let mut quotas: Vec<_> = self.columns.iter().filter(|_| !self.implied).map(empty).collect();
        for &WrittenAmount { node, column, key, ref path, value } in self.amounts.iter().filter(|_| !self.implied) {
            let (owner, is_limit) = (self.name(node).into(), key != "nominalQuota");
            let (is_part, asks) = (key == "lendingLimit", if is_limit { Vec::new() } else { asks(node, column) });
            quotas[column].keys.push(QuotaKey { owner, name: key, path: path.clone(), value, is_limit, is_part, asks });
        }
        quotas
    }

    /// A sentence for each ClusterQueue.
    pub fn describe(&self) -> Vec<String> {
        if self.implied {
            return vec!["With no ClusterQueue given, one queue has the whole cluster as its quota.".into()];
        }
        let describe = |(index, queue): (usize, &ClusterQueue)| {
            let amount = |&column: &usize| {
                let own = &self.columns[column];
                format!("{} {}", own.resource, own.quantity(self.tree.quota(index, column)))
            };
            let offer = |offer: &Offer| {
                let amounts: Vec<String> = offer.columns.iter().map(amount).collect();
                format!("{} on {}", amounts.join(", "), self.flavors[offer.flavor].name)
            };
            let offers: Vec<String> = queue.groups.iter().flat_map(|group| &group.offers).map(offer).collect();
            let cohorts: String =
                self.tree.path(index).skip(1).map(|node| format!(", in the cohort {}", self.name(node))).collect();
            let inactive = queue.inactive.as_ref().map_or(String::new(), |why| format!(" It is inactive, as {why}."));
            format!("ClusterQueue {}{cohorts}: {}.{inactive}", queue.name, offers.join("; "))
        };
        self.all.iter().enumerate().map(describe).collect()
    }
}
