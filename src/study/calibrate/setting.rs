//! What is known besides the jobs: the cluster, the user's manifests, and how starts went.

use super::manifests::Manifest;
use super::startups::Evidence;
use crate::doc::Error;
use crate::input::init::{Draft, NamedQueues};
use crate::input::replay::Hardware;
use crate::model::Model;
use std::collections::BTreeSet;

pub struct Setting {
    /// The cluster, scheduler and controllers, with no workloads.
    pub platform: Draft,
    /// The same with the user's manifests.
    pub with_manifests: Draft,
    pub model: Model,
    pub hardware: Hardware,
    pub queues: NamedQueues,
    /// The keys of the nodes' taints.
    pub taints: BTreeSet<String>,
    pub manifests: Vec<Manifest>,
    pub evidence: Evidence,
}

impl Setting {
    pub fn new(
        platform: Draft,
        with_manifests: Draft,
        manifests: Vec<Manifest>,
        evidence: Evidence,
    ) -> Result<Self, Error> {
        let model = platform.scenario()?.build()?.simulation.model;
        let taints = model.nodes.iter().flat_map(|node| &node.traits.taints).map(|taint| taint.key.clone()).collect();
        let (hardware, queues) = (Hardware::of(&model), NamedQueues::of(&platform)?);
        Ok(Self { platform, with_manifests, model, hardware, queues, taints, manifests, evidence })
    }

    /// With only this share of the nodes taking jobs.
    pub fn with_usable(mut self, share: f64) -> Result<Self, Error> {
        for draft in [&mut self.platform, &mut self.with_manifests] {
            draft.set(&["cluster", "usable"], share.to_string());
        }
        Self::new(self.platform, self.with_manifests, self.manifests, self.evidence)
    }

    pub fn nodes(&self) -> u32 {
        self.model.pools.iter().map(|pool| pool.count).sum()
    }

    pub fn has_node_failures(&self) -> bool {
        self.model.pools.iter().any(|pool| pool.failures.is_some())
    }
}
