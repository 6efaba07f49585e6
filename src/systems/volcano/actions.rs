//! A cycle: the actions in their order, and what the plugins answer when those ask them.

use super::config::{Action, Config, Duty, Plugin};
use super::queues::{self, capability};
use super::victims;
use crate::model::Resources;
use crate::policy::gangs::{
    Group, GroupId, GroupRank, GroupRule, QueueRank, Queues, Rules, Session, TurnOutcome, counted_kinds, ratio,
};

/// The largest of the shares that some amounts are of others.
#[inline]
pub fn dominant_share(amounts: &Resources, whole: &Resources) -> f64 {
    counted_kinds().map(|kind| ratio(amounts[kind], whole[kind], 1.0)).fold(0.0, f64::max)
}

impl Config {
    /// Admits a group if its `minResources` fit beside those of the others that are admitted.
    fn enqueue(&self, session: &mut Session, group: GroupId) -> TurnOutcome {
        let (rule, queues) = (session.book.rule(group), &session.book.queues);
        let mut named = counted_kinds().filter(|&kind| rule.min_resources[kind] > 0);
        let admits = named.all(|kind| {
            let (load, asked) = (&queues.loads[rule.queue], rule.min_resources[kind]);
            self.on_duty(Duty::JobEnqueued).all(|plugin| match plugin {
                Plugin::Overcommit => {
                    let inqueue: i64 = queues.loads.iter().map(|load| load.inqueue[kind]).sum();
                    let taken = asked + inqueue + queues.used[kind] + queues.resident[kind];
                    taken as f64 <= queues.total[kind] as f64 * self.overcommit_factor + 0.1
                }
                Plugin::Proportion | Plugin::Capacity => {
                    asked + load.allocated[kind] + load.inqueue[kind] - load.elastic[kind]
                        <= capability(queues, rule.queue, kind)
                }
                _ => true,
            })
        });
        if admits { session.admit(group) } else { TurnOutcome::Failed }
    }
}

impl Rules for Config {
    fn act(&self, session: &mut Session) {
        for &action in &self.actions {
            match action {
                Action::Enqueue => session.walk(false, |session, group| self.enqueue(session, group)),
                Action::Allocate => session.allocate(),
                // It places the pods that ask for nothing, which allocate does here.
                Action::Backfill => {}
                Action::Reclaim if session.book.queues.specs.len() == 1 => {}
                Action::Preempt | Action::Reclaim => {
                    session.walk(true, |session, group| victims::make_room(self, action, session, group));
                }
            }
        }
    }

    fn group_rank(&self, group: &Group, rule: &GroupRule, queues: &Queues) -> GroupRank {
        let ranks = self.on_duty(Duty::JobOrder).filter_map(|plugin| match plugin {
            Plugin::Priority => Some(-rule.terms.priority),
            Plugin::Gang => Some((!group.is_below_min()).into()),
            Plugin::Drf if group.placed() == 0 => Some(0),
            Plugin::Drf => Some((dominant_share(&group.standing.held, &queues.total) * 1e12) as i64),
            _ => None,
        });
        let mut rank = GroupRank::default();
        rank.iter_mut().zip(ranks).for_each(|(place, part)| *place = part);
        rank
    }

    fn queue_rank(&self, queues: &Queues, queue: usize, _: &Resources) -> QueueRank {
        let mut rank = QueueRank::default();
        if self.queues_have(Duty::QueueOrder) {
            let (allocated, share) = (&queues.loads[queue].allocated, &queues.shares[queue]);
            let deserved = counted_kinds().filter(|&kind| share[kind] > 0);
            rank[0] = -queues.specs[queue].priority as f64;
            // Under capacity, a queue that deserves nothing counts as full.
            let nothing = if self.has(Plugin::Capacity) { 1.0 } else { 0.0 };
            rank[1] = deserved.map(|kind| ratio(allocated[kind], share[kind], 1.0)).reduce(f64::max).unwrap_or(nothing);
        }
        rank
    }

    fn divide(&self, queues: &mut Queues) {
        // A queue by itself gets all that it can have.
        if queues.specs.len() > 1 {
            queues::divide(queues, !self.has(Plugin::Capacity));
        }
    }

    fn allows(&self, queues: &Queues, rule: &GroupRule, demand: &Resources, relief: &Resources) -> bool {
        let queue = rule.queue;
        let most = |kind: usize| match queues.specs.len() {
            // What the nodes cannot hold is left for them to refuse, so that an autoscaler hears of it.
            1 => queues.specs[queue].limit[kind],
            _ if self.has(Plugin::Capacity) => capability(queues, queue, kind),
            _ => queues.shares[queue][kind],
        };
        let mut asked = counted_kinds().filter(|&kind| demand[kind] > 0);
        asked.all(|kind| queues.loads[queue].allocated[kind] + demand[kind] - relief[kind] <= most(kind))
            || !self.queues_have(Duty::Allocatable)
    }

    fn evicts(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Preempt | Action::Reclaim))
    }

    fn marks_whole_gangs(&self) -> bool {
        false
    }
}
