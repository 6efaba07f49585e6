//! The actions preempt and reclaim. Each pod of a job that is below its minimum evicts pods on one node until it fits,
//! and all is undone unless the job reaches that minimum.

use super::actions::dominant_share;
use super::config::{Action, Config, Duty, Enabled, Plugin, on_duty};
use crate::base::order::Arrange;
use crate::cluster::{PodId, Spot, World};
use crate::model::{NodeId, Resources};
use crate::policy::gangs::{GroupId, Placement, Rules, Session, TurnOutcome, counted_kinds};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A running pod that might be evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Victim {
    pod: PodId,
    group: GroupId,
}

/// One job's search for room.
struct Search<'c> {
    config: &'c Config,
    /// Of the plugins that name the victims.
    duty: Duty,
    group: GroupId,
    candidates: BTreeMap<NodeId, Vec<Victim>>,
    taken: Vec<Victim>,
    /// What its pods so far ask for, with the one at hand.
    demand: Resources,
}

fn request<'m>(pod: PodId, world: &World<'m>) -> &'m Resources {
    &world.model.shape(world.pods[pod].shape).request
}

/// The plugins of a tier that name victims.
fn judges(tier: &[Enabled], duty: Duty) -> impl Iterator<Item = Plugin> + '_ {
    on_duty(tier, duty).filter(move |plugin| match plugin {
        Plugin::Gang | Plugin::Conformance => true,
        Plugin::Priority | Plugin::Drf => duty == Duty::Preemptable,
        Plugin::Proportion | Plugin::Capacity => duty == Duty::Reclaimable,
        _ => false,
    })
}

pub fn make_room(config: &Config, action: Action, session: &mut Session, group: GroupId) -> TurnOutcome {
    let duty = if action == Action::Preempt { Duty::Preemptable } else { Duty::Reclaimable };
    let mut search =
        Search { config, duty, group, candidates: BTreeMap::new(), taken: Vec::new(), demand: Resources::default() };
    let (pods, world) = (session.next_pods(group), session.cycle.world());
    let never_preempts = pods.iter().any(|&pod| world.model.shape(world.pods[pod].shape).spec.never_preempts);
    let is_starving = session.book.groups[group].is_below_min() || !config.has(Plugin::Gang);
    if never_preempts || !is_starving || (duty == Duty::Reclaimable && !search.is_owed(session)) {
        return TurnOutcome::Failed;
    }
    search.find_candidates(session);
    if search.candidates.is_empty() || !session.may_evict(group) {
        return TurnOutcome::Failed;
    }
    let start = session.cycle.savepoint();
    session.imagine_terminated();
    let placement: Option<Placement> = pods.iter().map(|&pod| Some((pod, search.seat(pod, session)?))).collect();
    session.cycle.roll_back(start);
    let victims: Vec<PodId> = search.taken.iter().map(|victim| victim.pod).collect();
    placement
        .filter(|_| !victims.is_empty())
        .map_or(TurnOutcome::Failed, |placement| session.nominate(group, &placement, &victims))
}

impl Search<'_> {
    /// Whether its queue would stay within what it deserves: of every resource, or under capacity of one.
    fn is_owed(&self, session: &Session) -> bool {
        let (queue, queues, demand) =
            (session.book.rule(self.group).queue, &session.book.queues, session.demand(self.group));
        let asked = counted_kinds().filter(|&kind| demand[kind] > 0);
        let mut within =
            asked.map(|kind| queues.loads[queue].allocated[kind] + demand[kind] <= queues.shares[queue][kind]);
        match self.config.has(Plugin::Capacity) {
            true => within.any(|is_within| is_within),
            false => within.all(|is_within| is_within) || !self.config.has(Plugin::Proportion),
        }
    }

    fn find_candidates(&mut self, session: &Session) {
        let (book, world, own) = (&session.book, session.cycle.world(), session.book.rule(self.group));
        let is_source = |&queue: &usize| match self.duty {
            Duty::Preemptable => queue == own.queue,
            _ => queue != own.queue && book.queues.specs[queue].reclaimable,
        };
        // A tier with the plugin priority names nobody unless some job has a lower one.
        let is_lower = |group: GroupId| book.rule(group).terms.priority < own.terms.priority;
        let may_name = |tier: &Vec<Enabled>| {
            judges(tier, self.duty).next().is_some()
                && (judges(tier, self.duty).all(|plugin| plugin != Plugin::Priority)
                    || book.running(own.queue).next().is_some_and(is_lower))
        };
        if !self.config.tiers.iter().any(may_name) {
            return;
        }
        let groups = (0..book.queues.specs.len()).filter(is_source).flat_map(|queue| book.running(queue));
        for group in groups.filter(|&group| group != self.group && book.rule(group).terms.preemptible) {
            // Only a pod in the phase Running is reclaimed.
            let pods = book.groups[group]
                .bound
                .iter()
                .filter(|&&pod| self.duty == Duty::Preemptable || world.pods[pod].running);
            pods.for_each(|&pod| self.candidates.entry(world.pods[pod].node).or_default().push(Victim { pod, group }));
        }
    }

    fn is_allowed(&self, session: &Session) -> bool {
        let (rule, mut relief) = (session.book.rule(self.group), Resources::default());
        if self.duty == Duty::Preemptable {
            self.taken.iter().for_each(|victim| relief += request(victim.pod, session.cycle.world()));
        }
        self.config.allows(&session.book.queues, rule, &self.demand, &relief)
    }

    /// Places a pod on trial, on the best node that has room or can be given it.
    fn seat(&mut self, pod: PodId, session: &mut Session) -> Option<Spot> {
        let (shape, key) = (session.cycle.world().pods[pod].shape, session.cycle.world().pods[pod].key);
        self.demand += request(pod, session.cycle.world());
        let free = if self.is_allowed(session) { session.cycle.pick(shape) } else { None };
        let spot = free.or_else(|| {
            let world = session.cycle.world();
            let is_usable =
                |node: &NodeId| world.nodes.open().has(*node) && world.nodes.reach(world.model.shape(shape)).has(*node);
            let mut nodes: Vec<NodeId> = self.candidates.keys().copied().filter(is_usable).collect();
            let is_scored = self.duty == Duty::Preemptable;
            nodes.arrange_by_key(|&node| {
                (
                    Reverse(if is_scored { session.cycle.score(node, shape) } else { 0 }),
                    key.with(node.into()).below(1 << 32),
                )
            });
            let node = nodes.into_iter().find(|&node| self.clear(node, pod, session))?;
            Some(session.cycle.spot(node, shape))
        })?;
        session.cycle.place(pod, spot);
        Some(spot)
    }

    /// Evicts victims of a node on trial until a pod fits, or else none.
    fn clear(&mut self, node: NodeId, pod: PodId, session: &mut Session) -> bool {
        let (start, taken, shape) =
            (session.cycle.savepoint(), self.taken.len(), session.cycle.world().pods[pod].shape);
        let candidates: Vec<Victim> =
            self.candidates[&node].iter().copied().filter(|victim| !self.taken.contains(victim)).collect();
        let mut victims = self.victims(&candidates, session);
        // The last in the order of queues, of jobs and of a job's pods goes first.
        victims.arrange_by_key(|victim| {
            let (book, rule) = (&session.book, session.book.rule(victim.group));
            let queue =
                self.config.queue_rank(&book.queues, rule.queue, &Resources::default()).map(|part| (part * 1e9) as i64);
            let group = &book.groups[victim.group];
            Reverse((
                queue,
                self.config.group_rank(group, rule, &book.queues),
                group.age,
                session.cycle.world().pods[victim.pod].index,
            ))
        });
        for victim in victims {
            session.cycle.evict(victim.pod);
            self.taken.push(victim);
            if session.cycle.has_room(node, shape) && self.is_allowed(session) {
                return true;
            }
        }
        session.cycle.roll_back(start);
        self.taken.truncate(taken);
        false
    }

    /// The first tier whose plugins agree on any victim decides. If the offers of two have nothing in common, the next
    /// plugin's stands whole.
    fn victims(&self, candidates: &[Victim], session: &Session) -> Vec<Victim> {
        for tier in &self.config.tiers {
            let mut victims: Vec<Victim> = Vec::new();
            for plugin in judges(tier, self.duty) {
                let offer = self.offer(plugin, candidates, session);
                if offer.is_empty() {
                    victims.clear();
                    break;
                } else if victims.is_empty() {
                    victims = offer;
                } else {
                    victims.retain(|victim| offer.contains(victim));
                }
            }
            if !victims.is_empty() {
                return victims;
            }
        }
        Vec::new()
    }

    /// The candidates that one plugin would let go.
    fn offer(&self, plugin: Plugin, candidates: &[Victim], session: &Session) -> Vec<Victim> {
        let (book, world, mut offer) = (&session.book, session.cycle.world(), Vec::<Victim>::new());
        for &candidate in candidates {
            let (rule, group) = (book.rule(candidate.group), &book.groups[candidate.group]);
            let (spec, asked) =
                (&world.model.shape(world.pods[candidate.pod].shape).spec, request(candidate.pod, world));
            let gone = self.taken.iter().chain(&offer);
            let of_group = gone.clone().filter(|victim| victim.group == candidate.group);
            let of_queue = gone.filter(|victim| book.rule(victim.group).queue == rule.queue);
            let without = |mut amounts: Resources, victims: &mut dyn Iterator<Item = &Victim>| {
                victims.for_each(|victim| amounts -= request(victim.pod, world));
                amounts
            };
            let is_offered = match plugin {
                Plugin::Priority => rule.terms.priority < book.rule(self.group).terms.priority,
                Plugin::Gang => group.placed() - of_group.count() as u32 > group.min,
                Plugin::Conformance => {
                    spec.namespace.as_deref() != Some("kube-system")
                        && !["system-cluster-critical", "system-node-critical"].contains(&&*spec.priority_class)
                }
                Plugin::Drf => {
                    let (mut own, left) =
                        (self.demand, without(group.standing.held, &mut of_group.chain([&candidate])));
                    own += &book.groups[self.group].standing.held;
                    dominant_share(&own, &book.queues.total) <= dominant_share(&left, &book.queues.total) + 1e-6
                }
                _ => {
                    let left = without(book.queues.loads[rule.queue].allocated, &mut { of_queue });
                    let (share, kept) = (&book.queues.shares[rule.queue], &book.queues.specs[rule.queue].guarantee);
                    match plugin {
                        Plugin::Capacity => {
                            let mut deserved =
                                counted_kinds().filter(|&kind| asked[kind] > 0 && share[kind] > 0).peekable();
                            counted_kinds().all(|kind| kept[kind] == 0 || left[kind] - asked[kind] >= kept[kind])
                                && (deserved.peek().is_none() || deserved.any(|kind| left[kind] > share[kind]))
                        }
                        _ => counted_kinds().any(|kind| left[kind] > share[kind]),
                    }
                }
            };
            offer.extend(is_offered.then_some(candidate));
        }
        offer
    }
}
