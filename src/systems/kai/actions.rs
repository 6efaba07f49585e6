//! A cycle: the actions in their order, and whom each may evict.

use super::config::{Action, Config};
use super::queues::{self, COUNTED};
use super::solver::{Eviction, Solver, evictions};
use crate::base::order::Arrange;
use crate::base::time::Time;
use crate::model::{CPU, GPU, NodeId, Resources};
use crate::policy::gangs::{
    Group, GroupId, GroupRank, GroupRule, QueueRank, Queues, Rules, Session, TurnOutcome, UNLIMITED, ratio,
};
use std::cmp::Reverse;

fn exceeds(amounts: &Resources, most: &Resources) -> bool {
    COUNTED.into_iter().any(|kind| amounts[kind] > most[kind])
}

fn sum(one: &Resources, other: &Resources) -> Resources {
    let mut sum = *one;
    sum += other;
    sum
}

/// The most that a queue can keep against the others: its fair share or its quota, within its limit.
fn allocatable(queues: &Queues, queue: usize) -> Resources {
    let (spec, mut most) = (&queues.specs[queue], queues.shares[queue]);
    COUNTED.into_iter().for_each(|kind| most[kind] = most[kind].max(spec.quota[kind]).min(spec.limit[kind]));
    most
}

/// The largest of the shares that some amounts are of what a queue can keep.
fn saturation(amounts: &Resources, queues: &Queues, queue: usize) -> f64 {
    let most = allocatable(queues, queue);
    let of = |kind: usize| if most[kind] == UNLIMITED { queues.total[kind] } else { most[kind] };
    COUNTED.into_iter().map(|kind| ratio(amounts[kind], of(kind), 1000.0 * amounts[kind] as f64)).fold(0.0, f64::max)
}

impl Config {
    /// Moves running jobs so that a waiting one fits. KAI draws the jobs to look at anew in every cycle, so it comes
    /// upon the likeliest in time. Here those on the emptiest nodes are looked at at once.
    fn consolidate(&self, session: &mut Session, group: GroupId) -> TurnOutcome {
        let (book, world, demand) = (&session.book, session.cycle.world(), session.demand(group));
        let is_idle = |kind: usize| demand[kind] <= world.nodes.offered[kind] - world.nodes.held[kind];
        if !book.rule(group).terms.preemptible || !COUNTED.into_iter().all(is_idle) {
            return TurnOutcome::Failed;
        }
        let (kind, shape) = (
            if demand[GPU] > 0 { GPU } else { CPU },
            world.pods[book.groups[group].waiting[book.groups[group].needed() - 1]].shape,
        );
        let shape = world.model.shape(shape);
        let is_short = |&node: &NodeId| {
            world.nodes.free(node, kind) > 0
                && world.nodes.used(node)[kind] > 0
                && world.nodes.allocatable(node)[kind] >= shape.request[kind]
        };
        let mut nodes: Vec<NodeId> = world.nodes.reach(shape).both(world.nodes.open()).filter(is_short).collect();
        nodes.arrange_by_key(|&node| Reverse(world.nodes.free(node, kind)));
        let (mut candidates, mut groups) = (Vec::new(), Vec::new());
        for node in nodes {
            for other in world.tenants(node).into_iter().filter_map(|pod| book.group_of(pod)) {
                if groups.len() < self.most_moved
                    && other != group
                    && book.rule(other).terms.preemptible
                    && !groups.contains(&other)
                {
                    groups.push(other);
                    candidates.extend(evictions(other, session));
                }
            }
            if groups.len() >= self.most_moved {
                break;
            }
        }
        Solver { config: self, group, moves_victims: true }.solve(session, candidates)
    }

    /// Evicts jobs of the same queue and a lower priority.
    fn preempt(&self, session: &mut Session, group: GroupId) -> TurnOutcome {
        // The first few candidates are usually enough, so more are listed only when they are not.
        let mut most = 8;
        loop {
            let (book, own) = (&session.book, session.book.rule(group));
            let lower =
                book.running(own.queue).take_while(|&other| book.rule(other).terms.priority < own.terms.priority);
            let victims = lower.filter(|&other| book.rule(other).terms.preemptible);
            let candidates: Vec<_> = victims.flat_map(|other| evictions(other, session)).take(most).collect();
            let is_all = candidates.len() < most;
            let outcome = Solver { config: self, group, moves_victims: false }.solve(session, candidates);
            if is_all || !matches!(outcome, TurnOutcome::Failed) || !session.may_evict(group) {
                return outcome;
            }
            most *= 8;
        }
    }

    /// For a queue that stays within its fair share, evicts jobs of those that are above theirs. One that stays within
    /// its quota may also evict those of a queue that is above its quota.
    fn reclaim(&self, session: &mut Session, group: GroupId) -> TurnOutcome {
        let (book, own, demand) = (&session.book, session.book.rule(group), session.demand(group));
        let queues = &book.queues;
        let wanted = |queue: usize| sum(&queues.loads[queue].allocated, &demand);
        if exceeds(&wanted(own.queue), &queues.shares[own.queue])
            || !self.allows(queues, own, &demand, &Resources::default())
        {
            return TurnOutcome::Failed;
        }
        let of_queue = |queue: usize| {
            let victims = book.running(queue).filter(|&other| book.rule(other).terms.preemptible);
            (queue, victims.flat_map(|other| evictions(other, session)))
        };
        let mut sources: Vec<_> = (0..queues.specs.len()).filter(|&queue| queue != own.queue).map(of_queue).collect();
        let (mut left, mut candidates): (Vec<Resources>, Vec<Eviction>) =
            (queues.loads.iter().map(|load| load.allocated).collect(), Vec::new());
        let solver = Solver { config: self, group, moves_victims: false };
        loop {
            sources.retain(|source| {
                let (taker, giver) = queues.siblings(own.queue, source.0);
                exceeds(&left[giver], &allocatable(queues, giver))
                    || (!exceeds(&wanted(taker), &queues.specs[taker].quota)
                        && exceeds(&left[giver], &queues.specs[giver].quota))
            });
            let fullness = |queue: usize| {
                [queues.siblings(own.queue, queue).1, queue].map(|queue| saturation(&left[queue], queues, queue))
            };
            let order = |one: &usize, other: &usize| {
                fullness(sources[*one].0).partial_cmp(&fullness(sources[*other].0)).unwrap_or(std::cmp::Ordering::Equal)
            };
            let Some(fullest) = (0..sources.len()).max_by(order) else { break };
            let Some(eviction) = sources[fullest].1.next() else {
                drop(sources.remove(fullest));
                continue;
            };
            let (queue, (taker, giver)) = (sources[fullest].0, queues.siblings(own.queue, sources[fullest].0));
            // A parent that would be above its share must stay less so than the one that gives.
            let is_fair = COUNTED.into_iter().all(|kind| {
                let taken = ratio(wanted(taker)[kind], queues.shares[taker][kind], f64::INFINITY);
                let given =
                    ratio(left[giver][kind] - eviction.request[kind], queues.shares[giver][kind], f64::INFINITY);
                taken <= 1.0 || queues.shares[giver][kind] == 0 || taken < given
            });
            if is_fair && solver.could_help(&eviction, session) {
                queues.path(queue).for_each(|queue| left[queue] -= &eviction.request);
                candidates.push(eviction);
            }
        }
        drop(sources);
        solver.solve(session, candidates)
    }
}

impl Rules for Config {
    fn act(&self, session: &mut Session) {
        for action in &self.actions {
            match action {
                Action::Allocate => session.allocate(),
                Action::Consolidation => session.walk(true, |session, group| self.consolidate(session, group)),
                Action::Reclaim if session.book.queues.specs.len() == 1 => {}
                Action::Reclaim => session.walk(true, |session, group| self.reclaim(session, group)),
                Action::Preempt => session.walk(true, |session, group| self.preempt(session, group)),
                Action::StaleGangEviction => session.evict_stale_gangs(),
            }
        }
    }

    fn group_rank(&self, group: &Group, rule: &GroupRule, _: &Queues) -> GroupRank {
        [if self.has("priority") { -rule.terms.priority } else { 0 }, group.placed().cmp(&group.min) as i64, 0]
    }

    fn queue_rank(&self, queues: &Queues, queue: usize, demand: &Resources) -> QueueRank {
        let (allocated, spec) = (&queues.loads[queue].allocated, &queues.specs[queue]);
        let wanted = sum(allocated, demand);
        [
            COUNTED.into_iter().all(|kind| allocated[kind] > queues.shares[queue][kind]).into(),
            exceeds(&wanted, &spec.quota).into(),
            -spec.priority as f64,
            saturation(&wanted, queues, queue),
            saturation(allocated, queues, queue),
        ]
    }

    fn divide(&self, queues: &mut Queues) {
        if queues.specs.len() > 1 {
            queues::divide(queues);
        }
    }

    fn allows(&self, queues: &Queues, rule: &GroupRule, demand: &Resources, relief: &Resources) -> bool {
        queues.path(rule.queue).all(|queue| {
            let (spec, load) = (&queues.specs[queue], &queues.loads[queue]);
            COUNTED.into_iter().filter(|&kind| demand[kind] > 0).all(|kind| {
                load.allocated[kind] + demand[kind] - relief[kind] <= spec.limit[kind]
                    && (rule.terms.preemptible || load.fixed[kind] + demand[kind] <= spec.quota[kind])
            })
        })
    }

    fn evicts(&self) -> bool {
        true
    }

    fn stale_after(&self) -> Option<Time> {
        self.staleness.filter(|_| self.actions.contains(&Action::StaleGangEviction))
    }

    fn marks_whole_gangs(&self) -> bool {
        true
    }
}
