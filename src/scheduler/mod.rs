//! Schedulers: each chooses a node for a pod. Which pod comes next is `sim`'s business.

pub mod cube;
pub mod gpu;
mod kube;
mod rows;
#[cfg(test)]
mod tests;
mod ties;
mod verdict;

pub use ties::TieRule;
pub use verdict::{Verdict, why_unplaced};

use crate::base::random::Key;
use crate::base::time::{self, Time};
use crate::cluster::{Nodes, PodId, Spot, World};
use crate::doc::Field;
use crate::doc::format::Real;
use crate::model::{Model, NodeId, ShapeId};
use crate::stats::Values;

type Read = fn(&Field, &Model) -> Box<dyn Scheduler>;

/// By key under a scenario's `scheduler`. The first is the default.
const SCHEDULERS: &[(&str, Read)] = &[("kube", kube::read), ("cubemaster", cube::read), ("gpu", gpu::read)];

/// A scheduler's settings, shared by all replications.
pub trait Scheduler: Send + Sync {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a>;

    /// A scheduler with a queue and a clock of its own is run through this, and not through its placer.
    fn driver<'a>(&'a self, _model: &'a Model, _key: Key) -> Option<Box<dyn Driver + 'a>> {
        None
    }

    fn tells_devices_apart(&self) -> bool {
        false
    }

    /// How long each decision keeps it busy.
    fn decision_time(&self) -> Time {
        0
    }

    /// How many nodes it weighs before it preempts for a pod of this shape; none if it never does.
    fn preemption_candidates(&self, _model: &Model, _shape: ShapeId) -> usize {
        0
    }

    /// What it will do, in sentences.
    fn describe(&self) -> Vec<String>;
}

/// Chooses nodes during one replication.
pub trait Placer {
    fn pick(&mut self, nodes: &Nodes, shape: ShapeId) -> Option<Spot>;

    /// Decides as [`Self::pick`] does, but by a plain scan that keeps its working.
    fn scan(&mut self, nodes: &Nodes, shape: ShapeId) -> Verdict;

    /// Whether it must hear of every pod that comes or goes.
    fn counts_pods(&mut self) -> bool {
        false
    }

    fn count(&mut self, _shape: ShapeId, _node: NodeId, _change: i32) {}

    /// A node has been added to the cluster, or with -1 removed.
    fn count_node(&mut self, _node: NodeId, _change: i32) {}

    /// Whether pods on other nodes can keep this shape off a node.
    fn is_relational(&self, _shape: ShapeId) -> bool {
        false
    }

    /// Drops the candidates that other pods keep this shape off.
    fn keep_admitted(&mut self, _shape: ShapeId, _candidates: &mut Vec<NodeId>) {}
}

/// What a [`Driver`] has decided about the pod with this id and ticket.
pub struct Decision {
    pub pod: PodId,
    pub ticket: u64,
    pub node: Result<NodeId, &'static str>,
}

pub trait Driver {
    fn submit(&mut self, world: &World, pod: PodId);

    /// A pod has come to a node, or left it.
    fn count(&mut self, now: Time, shape: ShapeId, node: NodeId, change: i32);

    /// When it next has something to do.
    fn due(&self) -> Time;

    /// Does the next thing that is due now.
    fn step(&mut self, world: &World) -> Option<Decision>;

    fn report(&mut self, values: &mut Values);
}

/// Reads a scenario's `scheduler`.
pub fn read(field: &Field, model: &Model) -> Box<dyn Scheduler> {
    field.only(&crate::base::names::<_, { SCHEDULERS.len() }>(SCHEDULERS));
    let mut written = SCHEDULERS.iter().filter(|entry| field.get(entry.0).is_written());
    let (name, read) = written.next().unwrap_or(&SCHEDULERS[0]);
    if let Some((second, _)) = written.next() {
        field
            .get(second)
            .invalid(format!("is a second scheduler beside {name}; keep one, and compare others as variants"));
    }
    read(&field.get(name), model)
}

/// The time of one decision, from a scheduler's `podsPerSecond`.
fn decision_time(field: &Field) -> Time {
    field.get("podsPerSecond").opt(Real(1e-3, 1e9)).map_or(0, |rate| time::from_seconds(1.0 / rate))
}
