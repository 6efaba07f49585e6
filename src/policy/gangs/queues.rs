//! Queues: their settings, what they hold, and the arithmetic of dividing a cluster among them.

use crate::cluster::Nodes;
use crate::model::{KINDS, PADDED_CPU, PADDED_MEMORY, PODS, Resources};
use std::sync::Arc;

/// More than any cluster has, and little enough to add to.
pub const UNLIMITED: i64 = i64::MAX / 4;

/// The positions of the resources that queues count.
#[inline]
pub fn counted_kinds() -> impl Iterator<Item = usize> + Clone {
    (0..KINDS).filter(|kind| ![PODS, PADDED_CPU, PADDED_MEMORY].contains(kind))
}

/// An amount as a multiple of another. Anything of nothing counts as `of_nothing`.
#[inline]
pub fn ratio(amount: i64, whole: i64, of_nothing: f64) -> f64 {
    match (amount, whole) {
        (..=0, _) => 0.0,
        (_, ..=0) => of_nothing,
        _ => amount as f64 / whole as f64,
    }
}

#[derive(Clone)]
pub struct QueueSpec {
    pub name: String,
    pub parent: Option<usize>,
    pub priority: i64,
    /// By resource, its part of what is divided, against its siblings' weights.
    pub weights: [f64; KINDS],
    /// What it is owed if it asks for it.
    pub quota: Resources,
    /// What is kept for it even while it does not.
    pub guarantee: Resources,
    pub limit: Resources,
    /// Whether other queues may evict its pods.
    pub reclaimable: bool,
}

impl QueueSpec {
    /// With no quota and no limit.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            parent: None,
            priority: 0,
            weights: [1.0; KINDS],
            quota: Resources::default(),
            guarantee: Resources::default(),
            limit: Resources([UNLIMITED; KINDS]),
            reclaimable: true,
        }
    }
}

/// What one group adds to its queue and to those above it, or all groups together.
#[derive(Clone, Copy, Default)]
pub struct Load {
    /// By all pods that exist.
    pub requested: Resources,
    pub allocated: Resources,
    /// The part of that which may not be preempted.
    pub fixed: Resources,
    /// The part of that which is above a group's `min_resources`.
    pub elastic: Resources,
    /// What the groups that are admitted still lack of their `min_resources`.
    pub inqueue: Resources,
}

pub struct Queues {
    pub specs: Arc<[QueueSpec]>,
    pub loads: Vec<Load>,
    /// By queue, what the scheduler's rules give it now.
    pub shares: Vec<Resources>,
    /// Whether those must be worked out again.
    pub(super) is_stale: bool,
    /// Of the nodes that are ready, and of their residents.
    pub total: Resources,
    pub resident: Resources,
    /// By the pods of all schedulers, and by those of the others.
    pub used: Resources,
    pub foreign: Resources,
    surveyed: Option<u64>,
}

impl Queues {
    pub fn new(specs: Arc<[QueueSpec]>) -> Self {
        let (loads, shares) = (vec![Load::default(); specs.len()], vec![Resources::default(); specs.len()]);
        let [total, resident, used, foreign] = [Resources::default(); 4];
        Self { specs, loads, shares, is_stale: true, total, resident, used, foreign, surveyed: None }
    }

    /// A queue and those above it.
    #[inline]
    pub fn path(&self, queue: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(queue), |&queue| self.specs[queue].parent)
    }

    /// The two queues, or those above them, that have one parent.
    pub fn siblings(&self, one: usize, other: usize) -> (usize, usize) {
        let has_parent_of =
            |own: usize| self.path(other).find(|&queue| self.specs[queue].parent == self.specs[own].parent);
        self.path(one).find_map(|own| Some((own, has_parent_of(own)?))).unwrap_or((one, other))
    }

    /// Changes the load of a queue and of those above it.
    #[inline]
    pub(super) fn change(&mut self, queue: usize, change: impl Fn(&mut Load)) {
        let mut next = Some(queue);
        while let Some(queue) = next {
            change(&mut self.loads[queue]);
            next = self.specs[queue].parent;
        }
        self.is_stale = true;
    }

    /// Adds up the nodes, if any has changed its state.
    #[inline]
    pub(super) fn survey(&mut self, nodes: &Nodes) {
        if self.surveyed.replace(nodes.state_changes) == Some(nodes.state_changes) {
            return;
        }
        (self.total, self.resident, self.is_stale) = (Resources::default(), Resources::default(), true);
        let is_ready = |&node: &u32| nodes.state(node).is_present() && !nodes.state(node).unreachable;
        for node in nodes.ids().filter(is_ready).filter(|&node| !nodes.spec(node).traits.unusable) {
            counted_kinds()
                .for_each(|kind| self.total[kind] = (self.total[kind] + nodes.allocatable(node)[kind]).min(UNLIMITED));
            self.resident += &nodes.resident_load(node);
        }
    }
}

/// One queue's part in the division of one resource.
#[derive(Clone, Copy, Debug)]
pub struct QueueClaim {
    pub has: f64,
    pub most: f64,
    pub weight: f64,
}

/// Hands out an amount by weight. What one claim cannot take goes to the others. Gives what none can.
pub fn fill(mut amount: f64, claims: &mut [QueueClaim]) -> f64 {
    loop {
        let is_open = |claim: &QueueClaim| claim.has < claim.most && claim.weight > 0.0;
        let weights: f64 = claims.iter().filter(|claim| is_open(claim)).map(|claim| claim.weight).sum();
        if amount <= 0.0 || weights == 0.0 {
            return amount.max(0.0);
        }
        let mut excess = 0.0;
        for claim in claims.iter_mut().filter(|claim| is_open(claim)) {
            let offered = claim.has + amount * (claim.weight / weights);
            excess += (offered - claim.most).max(0.0);
            claim.has = offered.min(claim.most);
        }
        amount = excess;
    }
}
