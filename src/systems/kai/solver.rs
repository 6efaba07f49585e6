//! Finds which of some candidates must go for a waiting gang. They are evicted on trial, one after another, until the
//! gang fits. Those that then still fit where they are stay.

use super::config::Config;
use crate::cluster::PodId;
use crate::model::{Resources, Shape};
use crate::policy::gangs::{GroupId, Placement, Rules, Session, TurnOutcome};
use smallvec::SmallVec;

/// Pods that are evicted together.
pub struct Eviction {
    group: GroupId,
    pods: SmallVec<[PodId; 4]>,
    pub request: Resources,
}

/// A group loses the pods above its minimum one by one, and then all the others.
pub fn evictions(group: GroupId, session: &Session) -> Vec<Eviction> {
    let (state, world) = (&session.book.groups[group], session.cycle.world());
    let mut pods = state.bound.clone();
    pods.sort_unstable_by_key(|&pod| (world.pods[pod].index, world.pods[pod].set));
    let (core, surplus) = pods.split_at(pods.len().min(state.min as usize));
    let eviction = |pods: &[PodId]| {
        let mut request = Resources::default();
        pods.iter().for_each(|&pod| request += &world.model.shape(world.pods[pod].shape).request);
        Eviction { group, pods: pods.into(), request }
    };
    surplus.rchunks(1).chain([core]).map(eviction).collect()
}

#[derive(Clone, Copy)]
pub struct Solver<'c> {
    pub config: &'c Config,
    pub group: GroupId,
    /// Whether each victim must find another place.
    pub moves_victims: bool,
}

enum Outcome {
    Solved(Placement, Vec<PodId>),
    /// The candidate at this place would find no other.
    Stuck(usize),
    Hopeless,
}

impl Solver<'_> {
    /// Whether any of these pods is on a node that one of the gang's could use.
    pub fn could_help(self, eviction: &Eviction, session: &Session) -> bool {
        let (world, group) = (session.cycle.world(), &session.book.groups[self.group]);
        let mut reaches = group
            .waiting
            .iter()
            .take(group.needed())
            .map(|&pod| world.nodes.reach(world.model.shape(world.pods[pod].shape)));
        reaches.any(|reach| eviction.pods.iter().any(|&pod| reach.has(world.pods[pod].node)))
    }

    pub fn solve(self, session: &mut Session, mut candidates: Vec<Eviction>) -> TurnOutcome {
        while !candidates.is_empty() && session.may_evict(self.group) {
            let start = session.cycle.savepoint();
            let outcome = self.search(session, &candidates);
            session.cycle.roll_back(start);
            match outcome {
                Outcome::Solved(placement, victims) if !victims.is_empty() => {
                    return session.nominate(self.group, &placement, &victims);
                }
                Outcome::Stuck(place) => _ = candidates.remove(place),
                Outcome::Solved(..) | Outcome::Hopeless => break,
            }
        }
        TurnOutcome::Failed
    }

    fn is_allowed(self, session: &Session, relief: &Resources) -> bool {
        self.config.allows(&session.book.queues, session.book.rule(self.group), &session.demand(self.group), relief)
    }

    /// What an eviction gives back to the gang's queue for good.
    fn relief(self, eviction: &Eviction, session: &Session) -> Resources {
        let is_same_queue = session.book.rule(eviction.group).queue == session.book.rule(self.group).queue;
        if is_same_queue && !self.moves_victims { eviction.request } else { Resources::default() }
    }

    fn search(self, session: &mut Session, candidates: &[Eviction]) -> Outcome {
        session.imagine_terminated();
        let (pods, world) = (session.next_pods(self.group), session.cycle.world());
        // No placement is tried before there is room for the pods that are like the last.
        let last = world.pods[pods[pods.len() - 1]].shape;
        let (shape, alike): (&Shape, _) =
            (world.model.shape(last), pods.iter().filter(|&&pod| world.pods[pod].shape == last).count());
        let (mut room, mut relief) = (session.cycle.room_for(last, alike), Resources::default());
        for (place, eviction) in candidates.iter().enumerate() {
            for &pod in &eviction.pods {
                let node = session.cycle.world().pods[pod].node;
                let before = session.cycle.world().nodes.room_for(node, shape);
                session.cycle.evict(pod);
                let nodes = &session.cycle.world().nodes;
                room += i64::from(nodes.reach(shape).has(node)) * (nodes.room_for(node, shape) - before);
            }
            relief += &self.relief(eviction, session);
            if room >= alike as i64
                && self.is_allowed(session, &relief)
                && let Ok(placement) = session.try_place(self.group, &pods)
            {
                return self.spare(session, placement, &candidates[..=place], relief);
            }
        }
        Outcome::Hopeless
    }

    /// Puts back those of the `evicted` that are not in the way, the most important first.
    fn spare(
        self,
        session: &mut Session,
        placement: Placement,
        evicted: &[Eviction],
        mut relief: Resources,
    ) -> Outcome {
        let mut victims = Vec::new();
        for (place, eviction) in evicted.iter().enumerate().rev() {
            let mut without = relief;
            without -= &self.relief(eviction, session);
            if self.is_allowed(session, &without) && session.try_put_back(&eviction.pods) {
                relief = without;
            } else {
                victims.push(place);
            }
        }
        let mut moved = victims.iter().copied().filter(|_| self.moves_victims);
        match moved.find(|&place| session.try_place(evicted[place].group, &evicted[place].pods).is_err()) {
            Some(place) => Outcome::Stuck(place),
            None => Outcome::Solved(
                placement,
                victims.into_iter().flat_map(|place| evicted[place].pods.iter().copied()).collect(),
            ),
        }
    }
}
