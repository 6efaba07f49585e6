//! The quotas that a split may change.

use crate::api::{Ask, QuotaKey};
use crate::doc::KeyPath;
use crate::sim::Simulation;

/// One queue's own quota of one resource on one kind of machine.
#[derive(Clone, Debug, Default)]
pub struct Allotment {
    pub queue: String,
    pub flavor: String,
    pub resource: String,
    pub path: KeyPath,
    pub amount: i64,
    /// The key that may not be above it, with its amount.
    pub part: Option<(KeyPath, i64)>,
    pub asks: Vec<Ask>,
}

impl Allotment {
    /// Queue by queue. What is written for a group of queues belongs to no team, and is not among them.
    pub fn all(simulation: &Simulation) -> Vec<Self> {
        let mut all = Vec::new();
        for setup in &simulation.controllers {
            let quotas = setup.quotas();
            for queue in setup.workload_groups().into_iter().map(|group| group.name) {
                for quota in &quotas {
                    let own =
                        |wanted: fn(&QuotaKey) -> bool| quota.keys.iter().find(|key| key.owner == queue && wanted(key));
                    all.extend(own(|key| !key.is_limit).map(|key| Self {
                        queue: queue.clone(),
                        flavor: quota.flavor.clone(),
                        resource: quota.resource.clone(),
                        path: key.path.clone(),
                        amount: key.value,
                        part: own(|key| key.is_part).map(|part| (part.path.clone(), part.value)),
                        asks: key.asks.clone(),
                    }));
                }
            }
        }
        all
    }
}
