//! What the gang schedulers share. One of them thinks in *groups* of pods, each with a minimum, a priority and a
//! queue. In each cycle it runs its actions over the groups that wait, and each action is a walk over them in order.
//!
//! A scheduler supplies [`Rules`]. Everything else is here: who is in which group (`formation`, `roster`), the state of
//! groups and queues (`book`, `lines`, `queues`), and trial placements (`session`, `topology`).

mod book;
mod formation;
mod lines;
mod queues;
mod roster;
mod session;
#[cfg(test)]
pub mod tests;
mod topology;

pub use book::{Book, Group, GroupId};
pub use formation::{GangReading, goes_to_kube};
pub use queues::{QueueClaim, QueueSpec, Queues, UNLIMITED, counted_kinds, fill, ratio};
pub use roster::{GroupRule, Roster, Terms, positioned};
pub use session::{Placement, Session, TurnOutcome};

use crate::api::{Backlog, Cycle, Scheduler, Stay, Unschedulable};
use crate::base::time::Time;
use crate::cluster::{PodId, World};
use crate::model::Resources;
use std::sync::Arc;

/// Among the groups of one queue, the least goes first, and then the oldest.
pub type GroupRank = [i64; 3];
/// Among queues with one parent, the least goes first.
pub type QueueRank = [f64; 5];

/// What sets one gang scheduler apart.
pub trait Rules {
    /// Runs its actions.
    fn act(&self, session: &mut Session);

    fn group_rank(&self, group: &Group, rule: &GroupRule, queues: &Queues) -> GroupRank;

    /// `demand` is what the queue's first group asks for.
    fn queue_rank(&self, queues: &Queues, queue: usize, demand: &Resources) -> QueueRank;

    /// Works out each queue's share of the cluster.
    fn divide(&self, queues: &mut Queues);

    /// Whether a group's queue may take on a `demand`, once its evicted pods have given back the `relief`.
    fn allows(&self, queues: &Queues, rule: &GroupRule, demand: &Resources, relief: &Resources) -> bool;

    /// Whether any of its actions evicts pods.
    fn evicts(&self) -> bool;

    /// How long a gang may run below its minimum before it loses its other pods.
    fn stale_after(&self) -> Option<Time> {
        None
    }

    /// Whether it marks all pods of a gang that does not fit as unschedulable, and not only those that found no node.
    fn marks_whole_gangs(&self) -> bool;
}

pub struct GangScheduler<'a> {
    rules: &'a dyn Rules,
    book: Book,
}

impl<'a> GangScheduler<'a> {
    pub fn new(rules: &'a dyn Rules, roster: &Arc<Roster>) -> Self {
        Self { rules, book: Book::new(roster.clone(), rules) }
    }
}

impl Scheduler for GangScheduler<'_> {
    fn submit(&mut self, pod: PodId, world: &World) {
        self.book.add_waiting(pod, world);
    }

    fn forget(&mut self, pod: PodId, world: &World) {
        self.book.remove(pod, world);
    }

    fn cycle(&mut self, cycle: &mut Cycle) -> Backlog {
        let mut session = Session::open(cycle, &mut self.book, self.rules);
        self.rules.act(&mut session);
        session.close()
    }

    fn tracks_pods(&self) -> bool {
        true
    }

    fn track(&mut self, pod: PodId, stay: Stay, world: &World) -> bool {
        self.book.track(pod, stay, world)
    }

    fn unschedulable(&self) -> Vec<Unschedulable> {
        self.book.unschedulable(self.rules.marks_whole_gangs())
    }
}
