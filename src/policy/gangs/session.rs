//! One cycle of a gang scheduler, with the steps that its actions are made of.

use super::book::{Book, GroupId};
use super::lines::{GangLine, LineId};
use super::{GroupRank, Rules, topology};
use crate::api::{Backlog, Cycle};
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{PodId, Spot};
use crate::model::{NodeSet, Resources};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The real schedulers run this often. Here a cycle comes at once when something has changed, and takes no time.
const PERIOD: Time = SECOND;

/// Pods, each with where it goes.
pub type Placement = SmallVec<[(PodId, Spot); 8]>;

/// What came of a group's turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TurnOutcome {
    Advanced,
    /// So would all groups like it.
    Failed,
}

type Candidates = BinaryHeap<Reverse<(GroupRank, u64, GroupId)>>;

pub struct Session<'a, 't, 's> {
    pub cycle: &'a mut Cycle<'t, 's>,
    pub book: &'a mut Book,
    rules: &'a dyn Rules,
    /// Once pods are evicted nothing more is decided, and another cycle follows when that has been carried out.
    has_evicted: bool,
    due: Time,
}

impl<'a, 't, 's> Session<'a, 't, 's> {
    pub(super) fn open(cycle: &'a mut Cycle<'t, 's>, book: &'a mut Book, rules: &'a dyn Rules) -> Self {
        book.queues.survey(&cycle.world().nodes);
        if cycle.rebound || !cycle.freed.is_empty() {
            book.lines.note_freed(cycle.freed, &cycle.world().nodes);
        }
        book.catch_up(cycle.world());
        let mut session = Self { cycle, book, rules, has_evicted: false, due: NEVER };
        std::mem::take(&mut session.book.nominees).into_iter().for_each(|group| session.seat_nominees(group));
        session.book.catch_up(session.cycle.world());
        session
    }

    pub(super) fn close(self) -> Backlog {
        let due = if self.has_evicted { self.cycle.world().now } else { self.due.min(self.book.next_stale()) };
        Backlog { due, waiting: !self.book.lines.active.is_empty() || !self.book.nominees.is_empty() }
    }

    fn line(&self, group: GroupId) -> Option<&GangLine> {
        self.book.groups[group].line.map(|line| &self.book.lines.all[line as usize])
    }

    /// What the next pods of a waiting group ask for.
    pub fn demand(&self, group: GroupId) -> Resources {
        self.line(group).map(|line| line.demand).unwrap_or_default()
    }

    /// The pods of a waiting group that must be placed together next.
    pub fn next_pods(&self, group: GroupId) -> SmallVec<[PodId; 8]> {
        let group = &self.book.groups[group];
        group.waiting.iter().take(group.needed()).copied().collect()
    }

    fn candidate(&self, id: GroupId) -> Reverse<(GroupRank, u64, GroupId)> {
        let group = &self.book.groups[id];
        Reverse((self.rules.group_rank(group, self.book.rule(id), &self.book.queues), group.age, id))
    }

    /// Gives a turn to each waiting group that is admitted, or to each that is not: the queues by their rank, and the
    /// groups of each by theirs. A group that has advanced and still waits gets another.
    pub fn walk(&mut self, admitted: bool, turn: impl FnMut(&mut Self, GroupId) -> TurnOutcome) {
        self.walk_where(|session, group| session.book.groups[group].standing.is_admitted == admitted, turn);
    }

    fn walk_where(
        &mut self,
        wanted: impl Fn(&Self, GroupId) -> bool,
        mut turn: impl FnMut(&mut Self, GroupId) -> TurnOutcome,
    ) {
        self.book.walks += 1;
        let mut by_queue: SmallVec<[(usize, Candidates); 2]> = SmallVec::new();
        let offer = |session: &Self, by_queue: &mut SmallVec<[(usize, Candidates); 2]>, line: LineId| {
            if let Some(group) = session.book.lines.first_of(line).filter(|&group| wanted(session, group)) {
                let queue = session.book.rule(group).queue;
                match by_queue.iter_mut().find(|entry| entry.0 == queue) {
                    Some(entry) => entry.1.push(session.candidate(group)),
                    None => by_queue.push((queue, Candidates::from([session.candidate(group)]))),
                }
            }
        };
        self.book.lines.active.iter().for_each(|&line| offer(self, &mut by_queue, line));
        while !self.has_evicted
            && let Some((group, line)) = self.next_in(&mut by_queue)
        {
            if turn(self, group) == TurnOutcome::Failed {
                self.book.lines.all[line as usize].failed_in = self.book.walks;
                continue;
            }
            self.book.catch_up(self.cycle.world());
            offer(self, &mut by_queue, line);
            if let Some(next) = self.book.groups[group].line.filter(|&next| next != line) {
                offer(self, &mut by_queue, next);
            }
        }
    }

    fn next_in(&mut self, by_queue: &mut SmallVec<[(usize, Candidates); 2]>) -> Option<(GroupId, LineId)> {
        let is_current = |candidate: &Reverse<(GroupRank, u64, GroupId)>| {
            let group = candidate.0.2;
            self.line(group).is_some_and(|line| line.failed_in != self.book.walks)
                && *candidate == self.candidate(group)
        };
        for (_, candidates) in by_queue.iter_mut() {
            while candidates.peek().is_some_and(|first| !is_current(first)) {
                candidates.pop();
            }
        }
        if by_queue.iter().all(|entry| entry.1.is_empty()) {
            return None;
        }
        if std::mem::take(&mut self.book.queues.is_stale) {
            self.rules.divide(&mut self.book.queues);
        }
        let queues = &self.book.queues;
        let firsts =
            by_queue.iter().enumerate().filter_map(|(place, entry)| Some((place, entry.0, entry.1.peek()?.0.2)));
        let (place, ..) = firsts.min_by(|one, other| {
            let (own, others) = queues.siblings(one.1, other.1);
            let rank = |queue, group| (self.rules.queue_rank(queues, queue, &self.demand(group)), queue);
            rank(own, one.2).partial_cmp(&rank(others, other.2)).unwrap_or(std::cmp::Ordering::Equal)
        })?;
        let group = by_queue[place].1.pop()?.0.2;
        Some((group, self.book.groups[group].line?))
    }

    pub fn admit(&mut self, group: GroupId) -> TurnOutcome {
        self.book.groups[group].standing.is_admitted = true;
        self.book.touch(group);
        TurnOutcome::Advanced
    }

    /// The action that places each group's next pods, all or none. They may wait for pods that are being deleted.
    pub fn allocate(&mut self) {
        let is_hopeful = |session: &Self, group: GroupId| {
            session.book.groups[group].standing.is_admitted && session.line(group).is_some_and(|line| line.lacking <= 0)
        };
        self.walk_where(is_hopeful, Self::allocate_to);
    }

    fn allocate_to(&mut self, group: GroupId) -> TurnOutcome {
        if !self.rules.allows(&self.book.queues, self.book.rule(group), &self.demand(group), &Resources::default()) {
            return TurnOutcome::Failed;
        }
        let (pods, start) = (self.next_pods(group), self.cycle.savepoint());
        let mut tried = self.try_place(group, &pods);
        if tried.is_ok() {
            self.cycle.commit();
            pods.iter().for_each(|&pod| self.book.seat(pod, true, self.cycle.world()));
            return TurnOutcome::Advanced;
        } else if !self.book.terminating.is_empty() {
            self.imagine_terminated();
            tried = self.try_place(group, &pods);
            self.cycle.roll_back(start);
        }
        match tried {
            Ok(placement) => self.nominate(group, &placement, &[]),
            Err(fitted) => self.set_aside(group, &pods, fitted),
        }
    }

    /// Leaves a group's line alone until enough room has been freed.
    fn set_aside(&mut self, group: GroupId, pods: &[PodId], fitted: u32) -> TurnOutcome {
        let shape = self.cycle.world().pods[pods[0]].shape;
        let is_plain = pods.iter().all(|&pod| self.cycle.world().pods[pod].shape == shape)
            && !self.book.rule(group).has_packs
            && !self.cycle.is_relational(shape);
        if let Some(line) = self.book.groups[group].line {
            let line = &mut self.book.lines.all[line as usize];
            (line.fitted, line.lacking) = (fitted, pods.len() as i64 - i64::from(fitted));
            line.shape = is_plain.then_some(shape);
        }
        TurnOutcome::Failed
    }

    /// Places all these pods of a group on trial, or else none. It then gives how many found a node.
    pub fn try_place(&mut self, group: GroupId, pods: &[PodId]) -> Result<Placement, u32> {
        let (start, mut placement) = (self.cycle.savepoint(), Placement::new());
        let fits = match self.book.rule(group).has_packs {
            true => topology::place(self.cycle, self.book, group, pods, &mut placement),
            false => topology::place_each(self.cycle, pods, None, &mut placement),
        };
        if fits {
            return Ok(placement);
        }
        self.cycle.roll_back(start);
        Err(placement.len() as u32)
    }

    /// Puts pods that are evicted on trial back on their very spots, all or none.
    pub fn try_put_back(&mut self, pods: &[PodId]) -> bool {
        let start = self.cycle.savepoint();
        for &pod in pods {
            let (spot, shape) = (self.cycle.world().pods[pod].spot(), self.cycle.world().pods[pod].shape);
            let has_room = self.cycle.has_room(spot.node, shape);
            self.cycle.place(pod, spot);
            let devices = self.cycle.world().nodes.devices(spot.node);
            if !has_room || NodeSet::members(0, spot.devices.into()).any(|device| devices[device as usize] < 0) {
                self.cycle.roll_back(start);
                return false;
            }
        }
        true
    }

    /// Places nominated pods on trial on their nodes, all or none.
    fn try_in_place(&mut self, pods: &[PodId]) -> Option<Placement> {
        let (start, mut placement) = (self.cycle.savepoint(), Placement::new());
        for &pod in pods {
            let (node, shape) = (self.cycle.world().pods[pod].node, self.cycle.world().pods[pod].shape);
            if !self.cycle.has_room(node, shape) {
                self.cycle.roll_back(start);
                return None;
            }
            let spot = self.cycle.spot(node, shape);
            self.cycle.place(pod, spot);
            placement.push((pod, spot));
        }
        Some(placement)
    }

    /// Takes the pods that are being deleted off their nodes, on trial.
    pub fn imagine_terminated(&mut self) {
        self.book.terminating.iter().for_each(|&pod| self.cycle.evict(pod));
    }

    /// Whether a group may evict others now. One that has just been evicted itself waits for the next period, so that
    /// two cannot evict each other without end.
    pub fn may_evict(&mut self, group: GroupId) -> bool {
        let world = self.cycle.world();
        let must_wait = self.book.groups[group].evicted_at == Some(world.now);
        if must_wait {
            self.due = world.after(PERIOD);
        }
        !must_wait
    }

    /// Evicts the victims, and holds the placement until they and all other pods in its way are gone. No trial is open.
    pub fn nominate(&mut self, group: GroupId, placement: &[(PodId, Spot)], victims: &[PodId]) -> TurnOutcome {
        for &(pod, spot) in placement {
            self.cycle.nominate(pod, spot);
            self.book.seat(pod, false, self.cycle.world());
        }
        self.book.nominees.push(group);
        self.evict(victims);
        TurnOutcome::Advanced
    }

    fn evict(&mut self, victims: &[PodId]) {
        for &victim in victims {
            if let Some(group) = self.book.group_of(victim) {
                self.book.groups[group].evicted_at = Some(self.cycle.world().now);
            }
            self.cycle.preempt(victim);
            self.has_evicted = true;
        }
    }

    /// The action that evicts the gangs which have run below their minimum for too long.
    pub fn evict_stale_gangs(&mut self) {
        let now = self.cycle.world().now;
        let due = self.book.stale.iter().filter(|entry| *entry.1 <= now && !self.has_evicted);
        let victims: Vec<PodId> = due.flat_map(|entry| self.book.groups[*entry.0].bound.iter().copied()).collect();
        self.evict(&victims);
    }

    /// Binds a group's nominated pods if they fit now, there or elsewhere. It lets them go if they never will.
    fn seat_nominees(&mut self, group: GroupId) {
        let (pods, start) = (self.book.groups[group].nominated.clone(), self.cycle.savepoint());
        let world = self.cycle.world();
        let is_whole = !self.book.groups[group].is_below_min();
        let are_open = pods.iter().all(|&pod| world.nodes.open().has(world.pods[pod].node));
        pods.iter().for_each(|&pod| self.cycle.evict(pod));
        let in_place = |session: &mut Self| (is_whole && are_open).then(|| session.try_in_place(&pods)).flatten();
        let placement = in_place(self).or_else(|| is_whole.then(|| self.try_place(group, &pods).ok()).flatten());
        let has_hope = placement.is_none() && {
            self.imagine_terminated();
            in_place(self).is_some()
        };
        self.cycle.roll_back(start);
        if has_hope && !pods.is_empty() {
            return self.book.nominees.push(group);
        }
        // All let go first, since one may move to the room of another.
        pods.iter().for_each(|&pod| self.cycle.withdraw(pod));
        match placement {
            Some(placement) => placement.into_iter().for_each(|(pod, spot)| {
                self.cycle.bind(pod, spot);
                self.book.seat(pod, true, self.cycle.world());
            }),
            None => pods.iter().for_each(|&pod| self.book.make_wait(pod, self.cycle.world())),
        }
        self.book.lines.wake_all();
    }
}
