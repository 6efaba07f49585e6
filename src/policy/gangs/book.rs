//! The groups of one replication: which pods each has, and what that adds to its queue.

use super::Rules;
use super::lines::{Likeness, LineId, Lines};
use super::queues::{Load, Queues, counted_kinds};
use super::roster::{GroupRule, Member, Roster};
use crate::api::{Stay, Unschedulable};
use crate::base::slab::{SideTable, Slab, prefetch};
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, NONE, PodId, World};
use crate::model::{Resources, ShapeId};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub type GroupId = u32;

/// What a group's load on its queue follows from.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// By the pods that wait, and by those that are bound or nominated.
    pub asked: Resources,
    pub held: Resources,
    pub is_admitted: bool,
    /// It has reached its minimum since it was admitted.
    pub has_started: bool,
}

#[derive(Default)]
pub struct Group {
    job: JobId,
    attempt: u32,
    pub rule: u32,
    /// The ticket of its first pod.
    pub age: u64,
    pub min: u32,
    /// Those that it cannot do without come first.
    pub waiting: VecDeque<PodId>,
    pub nominated: Vec<PodId>,
    pub bound: SmallVec<[PodId; 4]>,
    /// These still count towards the minimum.
    succeeded: u32,
    pub standing: Standing,
    /// What its queue knows of.
    booked: Standing,
    pub(super) line: Option<LineId>,
    is_changed: bool,
    is_listed_as_running: bool,
    /// When the scheduler last evicted one of its pods.
    pub(super) evicted_at: Option<Time>,
}

impl Group {
    /// The pods that count towards its minimum.
    #[inline]
    pub fn placed(&self) -> u32 {
        (self.bound.len() + self.nominated.len()) as u32 + self.succeeded
    }

    #[inline]
    pub fn is_below_min(&self) -> bool {
        self.placed() < self.min
    }

    /// How many pods must be placed together next.
    #[inline]
    pub fn needed(&self) -> usize {
        self.min.saturating_sub(self.placed()).max(1) as usize
    }

    fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.nominated.is_empty() && self.bound.is_empty()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Seat {
    /// It is in no group, or no longer.
    #[default]
    None,
    Waiting,
    Nominated,
    /// With its place among its group's bound pods.
    Bound(u32),
}

#[derive(Clone, Copy, Default)]
struct Entry {
    group: GroupId,
    /// The shape that it is counted with.
    shape: ShapeId,
    seat: Seat,
    is_core: bool,
}

pub struct Book {
    pub roster: Arc<Roster>,
    pub groups: Slab<Group>,
    pub queues: Queues,
    pub(super) lines: Lines,
    entries: SideTable<Entry>,
    /// By job: its serial number, and its groups by unit and rule.
    of_job: SideTable<(u64, SmallVec<[GroupId; 2]>)>,
    changed: Vec<GroupId>,
    /// By queue, the groups that have bound pods, the least important first. It is empty if nothing is ever evicted.
    running: Vec<BTreeSet<(i64, Reverse<u64>, GroupId)>>,
    pub(super) nominees: Vec<GroupId>,
    /// The pods of all schedulers that are being deleted.
    pub(super) terminating: BTreeSet<PodId>,
    stale_after: Option<Time>,
    /// When each gang that runs below its minimum loses its other pods.
    pub(super) stale: BTreeMap<GroupId, Time>,
    pub(super) walks: u64,
}

impl Book {
    pub(super) fn new(roster: Arc<Roster>, rules: &dyn Rules) -> Self {
        Self {
            groups: Slab::default(),
            queues: Queues::new(roster.queues.clone()),
            lines: Lines::default(),
            entries: SideTable::default(),
            of_job: SideTable::default(),
            changed: Vec::new(),
            running: vec![BTreeSet::new(); if rules.evicts() { roster.queues.len() } else { 0 }],
            nominees: Vec::new(),
            terminating: BTreeSet::new(),
            stale_after: rules.stale_after(),
            stale: BTreeMap::new(),
            walks: 0,
            roster,
        }
    }

    #[inline]
    pub fn rule(&self, group: GroupId) -> &GroupRule {
        &self.roster.rules[self.groups[group].rule as usize]
    }

    /// The group of a pod that is bound and is not being deleted.
    pub fn group_of(&self, pod: PodId) -> Option<GroupId> {
        self.entries.get(pod).filter(|entry| matches!(entry.seat, Seat::Bound(_))).map(|entry| entry.group)
    }

    /// The groups of a queue that have bound pods: by rising priority, and the youngest first.
    pub fn running(&self, queue: usize) -> impl Iterator<Item = GroupId> + '_ {
        self.running[queue].iter().map(|entry| entry.2)
    }

    #[inline]
    pub(super) fn member(&self, pod: PodId, world: &World) -> Option<&Member> {
        let pod = &world.pods[pod];
        self.roster.classes[world.jobs[pod.job].class as usize].members[pod.set as usize].as_ref()
    }

    /// Notes which group a pod of this scheduler belongs to, and makes the group if it is the first.
    fn enrol(&mut self, id: PodId, world: &World) -> Option<Entry> {
        let (pod, job) = (&world.pods[id], &world.jobs[world.pods[id].job]);
        let (member, class) = (self.member(id, world)?, &self.roster.classes[job.class as usize]);
        let (unit, rule) = (member.formation.unit, class.first_rule + member.rule);
        let slot = (pod.index.checked_div(unit).unwrap_or(0) * class.rules + member.rule) as usize;
        let is_core = pod.index.checked_rem(unit).unwrap_or(pod.index) < member.formation.core;
        if std::mem::replace(&mut self.of_job[pod.job].0, job.serial) != job.serial {
            for old in std::mem::take(&mut self.of_job[pod.job].1).into_iter().filter(|&old| old != NONE) {
                self.update(old, world);
                self.groups.free(old);
            }
        }
        let groups = &mut self.of_job[pod.job].1;
        groups.resize(groups.len().max(slot + 1), NONE);
        if groups[slot] == NONE {
            groups[slot] = self.groups.insert(Group { job: pod.job, rule, attempt: NONE, ..Group::default() });
        }
        let group = groups[slot];
        if self.groups[group].is_empty() && self.groups[group].attempt != job.attempt {
            // It is a new object, which goes to the back of the line.
            self.update(group, world);
            let state = &mut self.groups[group];
            (state.age, state.attempt, state.succeeded) = (pod.ticket, job.attempt, 0);
        }
        Some(Entry { group, shape: pod.shape, seat: Seat::None, is_core })
    }

    #[inline]
    pub(super) fn touch(&mut self, group: GroupId) {
        if !std::mem::replace(&mut self.groups[group].is_changed, true) {
            self.changed.push(group);
        }
    }

    pub(super) fn add_waiting(&mut self, pod: PodId, world: &World) {
        if let Some(entry) = self.enrol(pod, world) {
            self.entries[pod] = entry;
            self.make_wait(pod, world);
        }
    }

    pub(super) fn make_wait(&mut self, pod: PodId, world: &World) {
        self.remove(pod, world);
        let Entry { group: id, shape, is_core, .. } = self.entries[pod];
        let (group, entries) = (&mut self.groups[id], &self.entries);
        let behind =
            if is_core { group.waiting.partition_point(|&other| entries[other].is_core) } else { group.waiting.len() };
        group.waiting.insert(behind, pod);
        group.standing.asked += &world.model.shape(shape).request;
        self.entries[pod].seat = Seat::Waiting;
        self.touch(id);
    }

    /// Counts a pod as bound, or else as nominated.
    #[inline]
    pub(super) fn seat(&mut self, pod: PodId, is_bound: bool, world: &World) {
        self.remove(pod, world);
        let entry = &mut self.entries[pod];
        let (id, group) = (entry.group, &mut self.groups[entry.group]);
        group.standing.held += &world.model.shape(entry.shape).request;
        entry.seat = if is_bound { Seat::Bound(group.bound.len() as u32) } else { Seat::Nominated };
        if is_bound {
            group.bound.push(pod)
        } else {
            group.nominated.push(pod)
        }
        self.touch(id);
    }

    /// Takes a pod out of its group, if it is in one.
    #[inline]
    pub(super) fn remove(&mut self, pod: PodId, world: &World) {
        let Entry { group: id, shape, seat, .. } = self.entries[pod];
        if seat == Seat::None {
            return;
        }
        let group = &mut self.groups[id];
        match seat {
            Seat::Waiting if group.waiting.front() == Some(&pod) => _ = group.waiting.pop_front(),
            Seat::Waiting => {
                _ = group.waiting.iter().rposition(|&other| other == pod).map(|place| group.waiting.remove(place))
            }
            Seat::Bound(place) => {
                group.bound.swap_remove(place as usize);
                group.bound.get(place as usize).into_iter().for_each(|&moved| self.entries[moved].seat = seat);
            }
            Seat::Nominated | Seat::None => group.nominated.retain(|&other| other != pod),
        }
        let counted = if seat == Seat::Waiting { &mut group.standing.asked } else { &mut group.standing.held };
        *counted -= &world.model.shape(shape).request;
        self.entries[pod].seat = Seat::None;
        self.touch(id);
    }

    /// Gives true if it calls for a cycle that freed room would not bring about.
    #[inline]
    pub(super) fn track(&mut self, pod: PodId, stay: Stay, world: &World) -> bool {
        let (state, is_own, group) = (&world.pods[pod], self.member(pod, world).is_some(), self.group_of(pod));
        // In a large cluster these have long left the cache. The next job to arrive takes over the second.
        if let Some(group) = group.filter(|_| stay == Stay::Ends) {
            prefetch(&self.groups[group]);
            prefetch(&self.of_job[state.job]);
        }
        let mut change = Resources::default();
        match stay {
            Stay::Begins | Stay::Resized(_) => change += &world.model.shape(state.shape).request,
            Stay::Ends => change -= &world.model.shape(state.shape).request,
            Stay::IsEnding => {}
        }
        if let Stay::Resized(former) = stay {
            change -= &world.model.shape(former).request;
        }
        self.queues.used += &change;
        if !is_own {
            self.queues.foreign += &change;
            self.queues.is_stale = true;
        }
        match (stay, group) {
            // It was running before the run began.
            (Stay::Begins, None) => {
                if let Some(entry) = self.enrol(pod, world) {
                    self.entries[pod] = entry;
                    self.seat(pod, true, world);
                }
            }
            (Stay::Resized(_), Some(_)) => {
                self.remove(pod, world);
                self.entries[pod].shape = state.shape;
                self.seat(pod, true, world);
            }
            (Stay::IsEnding | Stay::Ends, Some(group)) => {
                // A pod that is deleted has stopped running by now.
                self.groups[group].succeeded += u32::from(state.running);
                self.remove(pod, world);
            }
            _ => {}
        }
        match stay {
            Stay::IsEnding => {
                self.terminating.insert(pod);
                self.lines.wake_all();
            }
            Stay::Ends if !self.terminating.is_empty() => _ = self.terminating.remove(&pod),
            _ => {}
        }
        let may_go_stale = |group: GroupId| self.stale_after.is_some() && self.groups[group].is_below_min();
        stay == Stay::IsEnding || (stay == Stay::Ends && group.is_some_and(may_go_stale))
    }

    /// Brings the queues and the lines up to date with the groups.
    #[inline]
    pub(super) fn catch_up(&mut self, world: &World) {
        while let Some(group) = self.changed.pop() {
            self.update(group, world);
        }
    }

    fn update(&mut self, id: GroupId, world: &World) {
        let group = &mut self.groups[id];
        if !std::mem::take(&mut group.is_changed) {
            return;
        }
        let rule = &self.roster.rules[group.rule as usize];
        group.min = rule.min;
        // A controller may have admitted the job with fewer pods.
        if !group.is_empty() && world.jobs[group.job].customized && !rule.cores.is_empty() {
            let cores = rule.cores.iter().map(|&(set, core)| core.min(world.choice(group.job, set).count));
            group.min = cores.sum::<u32>().max(1);
        }
        if group.waiting.is_empty() {
            // Its memory serves the next group while it is still in the cache.
            group.waiting = VecDeque::new();
        }
        let holds_nothing = group.bound.is_empty() && group.nominated.is_empty();
        if holds_nothing && (group.standing.has_started || group.waiting.is_empty()) {
            (group.standing.is_admitted, group.standing.has_started) = (false, false);
        }
        group.standing.has_started |= !group.bound.is_empty() && !group.is_below_min();
        group.standing.is_admitted |= !holds_nothing || !rule.terms.needs_admission;
        let booked = std::mem::replace(&mut group.booked, group.standing);
        self.queues.change(rule.queue, |load| {
            add_load(load, &booked, rule, -1);
            add_load(load, &group.standing, rule, 1);
        });
        if let Some(running) = self.running.get_mut(rule.queue) {
            let entry = (rule.terms.priority, Reverse(group.age), id);
            match (std::mem::replace(&mut group.is_listed_as_running, !group.bound.is_empty()), !group.bound.is_empty())
            {
                (false, true) => _ = running.insert(entry),
                (true, false) => _ = running.remove(&entry),
                _ => {}
            }
        }
        if let Some(after) = self.stale_after {
            if !group.bound.is_empty() && group.is_below_min() && group.succeeded == 0 {
                self.stale.entry(id).or_insert(world.after(after));
            } else {
                self.stale.remove(&id);
            }
        }
        self.line_up(id, world);
    }

    fn line_up(&mut self, id: GroupId, world: &World) {
        let group = &mut self.groups[id];
        if let Some(line) = group.line.take() {
            self.lines.leave(line, (group.age, id));
        }
        if group.waiting.len() < group.needed() || !group.nominated.is_empty() {
            return;
        }
        let shapes = || group.waiting.iter().take(group.needed()).map(|&pod| world.pods[pod].shape);
        let likeness = Likeness {
            rule: group.rule,
            is_admitted: group.standing.is_admitted,
            placed: group.placed(),
            needed: group.needed() as u32,
            shapes: shapes().fold(0, |digest: u64, shape| (digest ^ u64::from(shape)).wrapping_mul(0x100_0000_01b3)),
            pinned: (self.roster.rules[group.rule as usize].has_packs && !group.bound.is_empty()).then_some(id),
        };
        let demand = || {
            let mut demand = Resources::default();
            shapes().for_each(|shape| demand += &world.model.shape(shape).request);
            demand
        };
        let line = self.lines.join(likeness, (group.age, id), demand);
        group.line = Some(line);
    }

    /// When the next stale gang is due.
    pub(super) fn next_stale(&self) -> Time {
        self.stale.values().copied().min().unwrap_or(NEVER)
    }

    /// The waiting pods that have been tried and found no room, or with `whole_gangs` all of their groups.
    pub(super) fn unschedulable(&self, whole_gangs: bool) -> Vec<Unschedulable> {
        let mut by_shape = BTreeMap::<ShapeId, usize>::new();
        for line in self.lines.active.iter().map(|&id| &self.lines.all[id as usize]).filter(|line| line.lacking > 0) {
            let fitted = if whole_gangs { 0 } else { line.fitted as usize };
            for &pod in line.groups.iter().flat_map(|&(_, group)| self.groups[group].waiting.iter().skip(fitted)) {
                *by_shape.entry(self.entries[pod].shape).or_default() += 1;
            }
        }
        by_shape.into_iter().map(|(shape, pods)| Unschedulable { shape, pods }).collect()
    }
}

#[inline(always)]
fn add_load(load: &mut Load, standing: &Standing, rule: &GroupRule, sign: i64) {
    let [exist, is_fixed, is_inqueue] = [
        standing.is_admitted || !rule.terms.makes_pods_late,
        !rule.terms.preemptible,
        standing.is_admitted && rule.terms.needs_admission,
    ]
    .map(|holds| sign * i64::from(holds));
    let minimum_counts = i64::from(rule.terms.needs_admission);
    for kind in
        counted_kinds().filter(|&kind| standing.held[kind] | standing.asked[kind] | rule.min_resources[kind] != 0)
    {
        let (held, minimum) = (standing.held[kind], rule.min_resources[kind] * minimum_counts);
        load.requested[kind] += sign * held + exist * standing.asked[kind];
        load.allocated[kind] += sign * held;
        load.fixed[kind] += is_fixed * held;
        load.elastic[kind] += sign * (held - minimum).max(0);
        load.inqueue[kind] += is_inqueue * (minimum - held).max(0);
    }
}
