//! Which node a preemptor takes, and which pods must leave it.
//!
//! kube-scheduler weighs a tenth of the nodes for each preemption. Few of them have changed since the last, so what a
//! node would cost is remembered until it does.

use crate::api::{Cycle, Transaction};
use crate::base::time::Time;
use crate::cluster::{JOURNAL, Nodes, PodId, World};
use crate::model::{DaemonId, NodeId, NodeSet, ShapeId};
use crate::policy::ties::nth_node;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Harms are remembered for this many shapes and nodes together.
const MOST_HARMS: usize = 1 << 20;

/// Nodes are compared by their most important victim, the sum of priorities, the number, and the latest start.
type Harm = Option<(i64, i64, u32, Reverse<Time>)>;

/// What preempting for one shape would do on each node.
#[derive(Default)]
struct Survey {
    /// The number of changes to nodes when it was last brought up to date.
    seen: u64,
    /// The nodes that have been weighed since they last changed, and those of them where no preemption would help.
    known: NodeSet,
    hopeless: NodeSet,
    harms: Vec<Harm>,
}

impl Survey {
    fn catch_up(&mut self, nodes: &Nodes, remembers: bool) {
        let missed = std::mem::replace(&mut self.seen, nodes.changes())..nodes.changes();
        if remembers && self.harms.len() == nodes.len() && missed.end - missed.start <= JOURNAL as u64 {
            missed.for_each(|change| self.forget(nodes.changed(change)));
        } else {
            self.known = NodeSet(vec![0; nodes.open().0.len()]);
            self.hopeless = self.known.clone();
            self.harms.resize(nodes.len(), None);
        }
    }

    /// Gives true if preemption would let the shape onto the node.
    #[inline(never)]
    fn weigh(&mut self, trial: &mut Transaction, node: NodeId, shape: ShapeId, nominees: &[PodId]) -> bool {
        let victims = victims(trial, node, shape, nominees);
        self.known.set(node, true);
        self.hopeless.set(node, victims.is_none());
        self.harms[node as usize] = harm(victims.as_deref().unwrap_or_default(), node, trial.world());
        victims.is_some()
    }

    fn forget(&mut self, node: NodeId) {
        self.known.set(node, false);
        self.hopeless.set(node, false);
    }
}

#[derive(Default)]
pub struct Surveys(FxHashMap<ShapeId, Survey>);

impl Surveys {
    /// Of the first `candidates` nodes, from a random one on, where preemption would let the pod in: the one where it
    /// does least harm.
    pub fn least_harmed(
        &mut self,
        cycle: &mut Cycle,
        pod: PodId,
        candidates: usize,
        nominees: &[PodId],
    ) -> Option<NodeId> {
        let (shape, key) = (cycle.world().pods[pod].shape, cycle.world().pods[pod].key);
        let depends_on_other_nodes = cycle.is_relational(shape);
        let nodes = &cycle.world().nodes;
        if self.0.len() * nodes.len() > MOST_HARMS && !self.0.contains_key(&shape) {
            self.0.clear();
        }
        let survey = self.0.entry(shape).or_default();
        survey.catch_up(nodes, !depends_on_other_nodes);
        let words = nodes.reach(nodes.model.shape(shape)).0.iter().zip(&nodes.open().0);
        let usable: Vec<(u32, u64)> = (0..).zip(words.map(|(reach, open)| reach & open)).collect();
        let count: u32 = usable.iter().map(|block| block.1.count_ones()).sum();
        let start = nth_node(&usable, key.named("preemption").below(count.into()) as u32)?;
        let (first, from_start) = (start as usize / 64, u64::MAX << (start % 64));
        let [head, tail] = [from_start, !from_start].map(|part| [(start / 64, usable[first].1 & part)]);
        let (mut best, mut wanted) = (None::<NodeId>, candidates);
        for &(block, word) in head.iter().chain(&usable[first + 1..]).chain(&usable[..first]).chain(&tail) {
            let mut hopeful = word & !survey.hopeless.0[block as usize];
            let (known, mut rest) = (survey.known.0[block as usize], hopeful);
            while rest != 0 && wanted > 0 {
                let (node, bit) = (block * 64 + rest.trailing_zeros(), rest & rest.wrapping_neg());
                rest ^= bit;
                if known & bit == 0 && !survey.weigh(cycle, node, shape, nominees) {
                    hopeful ^= bit;
                } else {
                    wanted -= 1;
                }
            }
            let weighed = NodeSet::members(block as usize, hopeful & !rest);
            best = best.into_iter().chain(weighed).min_by_key(|&node| &survey.harms[node as usize]);
            if wanted == 0 {
                break;
            }
        }
        // A pod that was bound in this round becomes a possible victim afterwards, with no further change to its node.
        cycle.just_bound().for_each(|pod| survey.forget(cycle.world().pods[pod].node));
        best
    }
}

/// A nomination holds off only pods of the same or a lower priority.
pub fn lower_nominees(nominees: &[PodId], node: NodeId, priority: i64, world: &World) -> Vec<PodId> {
    nominees.iter().copied().filter(|&pod| world.pods[pod].node == node && world.priority(pod) < priority).collect()
}

#[derive(Clone, Copy)]
pub enum Victim {
    Pod(PodId),
    Daemon(DaemonId),
}

impl Victim {
    /// The pods of a node that are below a priority. Those of DaemonSets came first.
    pub fn below(priority: i64, node: NodeId, world: &World) -> Vec<Self> {
        let daemons = world.nodes.daemons.running_on(node).iter().map(|&daemon| Self::Daemon(daemon));
        let pods = world.tenants(node).into_iter().filter(|&pod| world.pods[pod].step.is_bound()).map(Self::Pod);
        daemons.chain(pods).filter(|victim| victim.priority(world) < priority).collect()
    }

    fn priority(self, world: &World) -> i64 {
        match self {
            Self::Pod(pod) => world.priority(pod),
            Self::Daemon(daemon) => world.model.snapshot.daemons[daemon as usize].spec.priority,
        }
    }

    /// Imagines it gone from its node, or with `stays` back.
    pub fn imagine(self, node: NodeId, stays: bool, trial: &mut Transaction) {
        match self {
            Self::Pod(pod) if stays => trial.place(pod, trial.world().pods[pod].spot()),
            Self::Pod(pod) => trial.evict(pod),
            Self::Daemon(daemon) => trial.imagine_daemon(node, daemon, stays),
        }
    }
}

/// The fewest and least important pods whose going lets a pod onto a node, the most important first.
pub fn victims(trial: &mut Transaction, node: NodeId, shape: ShapeId, nominees: &[PodId]) -> Option<Vec<Victim>> {
    let world = trial.world();
    let spec = &world.model.shape(shape).spec;
    let mut lower = if spec.never_preempts { Vec::new() } else { Victim::below(spec.priority, node, world) };
    let nominees = lower_nominees(nominees, node, spec.priority, world);
    if lower.is_empty() && nominees.is_empty() {
        return None;
    }
    lower.sort_by_key(|victim| Reverse(victim.priority(world)));
    let start = trial.savepoint();
    lower.iter().for_each(|victim| victim.imagine(node, false, trial));
    nominees.iter().for_each(|&pod| trial.evict(pod));
    let possible = trial.has_room(node, shape);
    // Each is put back in turn, and stays if the preemptor still fits.
    lower.retain(|victim| {
        let without = trial.savepoint();
        victim.imagine(node, true, trial);
        let in_the_way = possible && !trial.has_room(node, shape);
        if in_the_way {
            trial.roll_back(without);
        }
        in_the_way
    });
    trial.roll_back(start);
    (possible && lower.len() + nominees.len() > 0).then_some(lower)
}

fn harm(victims: &[Victim], node: NodeId, world: &World) -> Harm {
    let sum: i64 = victims.iter().map(|victim| victim.priority(world) + (1 << 31)).sum();
    let top = *victims.first()?;
    let started = if let Victim::Pod(pod) = top { world.pods[pod].launched } else { world.nodes.state(node).since };
    Some((top.priority(world), sum, victims.len() as u32, Reverse(started)))
}
