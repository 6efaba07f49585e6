//! A service's replicas, and the orders that make them what its Deployment or StatefulSet wants.

use super::deployment::Deployment;
use super::replica::Replica;
use super::service::{Kind, Service};
use super::stateful_set::{Member, StatefulSet};
use crate::api::{Order, Orders, Submission};
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{JobId, World};
use std::collections::{BTreeMap, VecDeque};

/// A replica that some other controller has ended is replaced after this long.
const RETRY: Time = 10 * SECOND;

enum Owner {
    Deployment(Deployment),
    StatefulSet(StatefulSet),
}

/// A replica that has been asked for.
#[derive(Clone, Copy)]
struct Expected {
    revision: u32,
    ordinal: u32,
}

pub struct Fleet<'a> {
    service: &'a Service,
    owner: Owner,
    /// `spec.replicas`, and the newest revision.
    pub wanted: u32,
    pub revision: u32,
    pub live: Vec<Replica>,
    terminating: Vec<Replica>,
    expected: VecDeque<Expected>,
    /// How many replicas there have been.
    made: u64,
    /// None is made before this time.
    paused_until: Time,
}

impl<'a> Fleet<'a> {
    /// Its first replicas come as its workload's arrivals.
    pub fn new(service: &'a Service) -> Self {
        Self {
            service,
            owner: match service.kind {
                Kind::Deployment(strategy) => Owner::Deployment(Deployment::new(strategy, service.replicas)),
                Kind::StatefulSet(set) => Owner::StatefulSet(set),
            },
            wanted: service.replicas,
            revision: 0,
            live: Vec::new(),
            terminating: Vec::new(),
            expected: (0..service.first_replicas()).map(|ordinal| Expected { revision: 0, ordinal }).collect(),
            made: service.first_replicas().into(),
            paused_until: 0,
        }
    }

    /// Takes in the job of the next replica that was asked for.
    pub fn welcome(&mut self, job: JobId, world: &World, orders: &mut Orders) {
        let Some(Expected { revision, ordinal }) = self.expected.pop_front() else { return };
        let key = world.jobs[job].key;
        self.live.push(Replica { job, revision, ordinal, key, created: world.now, ..Replica::default() });
        if revision > 0 && self.service.rollouts.has_new_images {
            orders.give(job, Order::Revision(revision));
        }
    }

    pub fn note_end(&mut self, job: JobId, now: Time) {
        if let Some(place) = self.live.iter().position(|replica| replica.job == job) {
            self.terminating.push(self.live.remove(place));
            self.paused_until = now + RETRY;
        }
    }

    pub fn note_gone(&mut self, job: JobId) {
        self.terminating.retain(|replica| replica.job != job);
    }

    /// When a pod is available if it stays as it is.
    fn available_at(&self, replica: &Replica) -> Time {
        if replica.pod.ready { replica.pod.ready_changed.saturating_add(self.service.min_ready) } else { NEVER }
    }

    /// Whether it has just the replicas that it wants, all up to date and available.
    pub fn is_complete(&self, now: Time) -> bool {
        let revision = |replica: &Replica| match self.owner {
            Owner::Deployment(_) => self.revision,
            Owner::StatefulSet(set) => set.revision_of(replica.ordinal, self.revision),
        };
        let is_done = |replica: &Replica| replica.revision == revision(replica) && self.available_at(replica) <= now;
        self.expected.is_empty() && self.live.len() == self.wanted as usize && self.live.iter().all(is_done)
    }

    /// Makes and deletes replicas. Gives the time at which to look again if nothing happens.
    pub fn reconcile(&mut self, world: &World, orders: &mut Orders) -> Time {
        if world.now < self.paused_until {
            return self.paused_until;
        }
        match self.owner {
            Owner::Deployment(_) => self.reconcile_replica_sets(world, orders),
            Owner::StatefulSet(set) => self.reconcile_ordinals(set, world, orders),
        }
        let times = self.live.iter().map(|replica| self.available_at(replica));
        times.filter(|&time| time > world.now).min().unwrap_or(NEVER)
    }

    fn reconcile_replica_sets(&mut self, world: &World, orders: &mut Orders) {
        let Owner::Deployment(deployment) = &mut self.owner else { return };
        let is_available = |replica: &&Replica| {
            replica.pod.ready && replica.pod.ready_changed.saturating_add(self.service.min_ready) <= world.now
        };
        for set in &mut deployment.sets {
            let members = self.live.iter().filter(|replica| replica.revision == set.revision);
            set.available = set.wanted.min(members.filter(is_available).count() as u32);
        }
        let has_old_pods = self.live.iter().chain(&self.terminating).any(|replica| replica.revision != self.revision);
        deployment.reconcile(self.wanted, self.revision, has_old_pods);
        for set in smallvec::SmallVec::<[_; 4]>::from_slice(&deployment.sets) {
            let members = self.live.iter().filter(|replica| replica.revision == set.revision).count();
            for _ in members..set.wanted as usize {
                self.create(Expected { revision: set.revision, ordinal: 0 }, orders);
            }
            if members > set.wanted as usize {
                let surplus = self.lowest_ranked(set.revision, members - set.wanted as usize, world.now);
                self.delete(|replica| surplus.binary_search(&replica.job).is_ok(), orders);
            }
        }
    }

    /// The jobs of so many replicas of a revision, sorted.
    fn lowest_ranked(&self, revision: u32, count: usize, now: Time) -> Vec<JobId> {
        let mut on_node = BTreeMap::<_, usize>::new();
        self.live.iter().for_each(|replica| *on_node.entry(replica.pod.node).or_default() += 1);
        let mut members: Vec<&Replica> = self.live.iter().filter(|replica| replica.revision == revision).collect();
        members.sort_by_cached_key(|replica| replica.rank(on_node[&replica.pod.node], now));
        let mut jobs: Vec<JobId> = members[..count].iter().map(|replica| replica.job).collect();
        jobs.sort_unstable();
        jobs
    }

    fn reconcile_ordinals(&mut self, set: StatefulSet, world: &World, orders: &mut Orders) {
        let member = |replica: &Replica, is_terminating: bool| Member {
            ordinal: replica.ordinal,
            revision: replica.revision,
            is_available: self.available_at(replica) <= world.now,
            is_terminating,
        };
        let live = self.live.iter().map(|replica| member(replica, false));
        let mut members: Vec<Member> =
            live.chain(self.terminating.iter().map(|replica| member(replica, true))).collect();
        members.sort_unstable_by_key(|member| member.ordinal);
        let changes = set.reconcile(&members, self.wanted, self.revision);
        for ordinal in changes.create {
            self.create(Expected { revision: set.revision_of(ordinal, self.revision), ordinal }, orders);
        }
        self.delete(|replica| changes.delete.contains(&replica.ordinal), orders);
    }

    fn create(&mut self, expected: Expected, orders: &mut Orders) {
        let name = format!("{}-{}", self.service.name, self.made);
        orders.submit(Submission {
            name,
            class: self.service.class,
            work: None,
            age: 0,
            measured: true,
            adoption: None,
        });
        self.expected.push_back(expected);
        self.made += 1;
    }

    fn delete(&mut self, is_chosen: impl Fn(&Replica) -> bool, orders: &mut Orders) {
        for replica in self.live.extract_if(.., |replica| is_chosen(replica)) {
            orders.give(replica.job, Order::Complete);
            self.terminating.push(replica);
        }
    }
}
