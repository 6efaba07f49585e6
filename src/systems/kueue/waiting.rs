//! The jobs that wait in each ClusterQueue, and which of them is its head.
//!
//! Jobs of one *kind* have the same queue, priority and shape, so they are set aside and brought back together. A
//! *lane* is a ClusterQueue, or under admission fair sharing one of its LocalQueues. A *line* holds the jobs of one
//! kind in one lane, and only its first job is ever looked at: a long backlog costs no more than a short one.

use super::consumption::Consumption;
use super::demand::{Demand, SetDemand};
use super::members::Member;
use super::queues::Queues;
use crate::base::order::Arrange;
use crate::model::{Class, NodeRules};
use crate::policy::line::PlaceInLine;
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};

#[derive(Clone, Copy)]
pub struct Line {
    pub kind: usize,
    pub lane: usize,
    pub queue: usize,
}

/// How the jobs of all classes fall into lines. It is the same in every replication.
#[derive(Default)]
pub struct Lines {
    pub all: Vec<Line>,
    /// By kind.
    of_kind: Vec<Vec<usize>>,
    /// By queue.
    pub lanes: Vec<Vec<usize>>,
    /// By lane, the weight of its LocalQueue.
    pub weights: Vec<f64>,
    /// By lane, its LocalQueue, if it is one.
    pub locals: Vec<Option<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct KindKey<'c> {
    queue: usize,
    priority: i64,
    sets: Vec<SetDemand>,
    rules: Vec<&'c NodeRules>,
}

impl Lines {
    /// Also gives each demand its line.
    pub fn new(demands: &mut [Demand], classes: &[Class], members: &[Option<Member>], queues: &Queues) -> Self {
        let mut lines = Self { lanes: vec![Vec::new(); queues.all.len()], ..Self::default() };
        let (mut kinds, mut lanes, mut ids) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        for (demand, class) in demands.iter_mut().zip(classes) {
            let Some(member) = members[class.workload].as_ref().filter(|member| member.queue.is_ok()) else { continue };
            let queue = demand.queue;
            let rules = class.sets.iter().map(|set| &set.spec.rules).collect();
            let key = KindKey { queue, priority: member.priority, sets: demand.sets.clone(), rules };
            let kind = *kinds.entry(key).or_insert_with(|| {
                lines.of_kind.push(Vec::new());
                lines.of_kind.len() - 1
            });
            let local = member.local.filter(|_| queues.all[queue].policies.orders_by_usage);
            let lane = *lanes.entry((queue, local)).or_insert_with(|| {
                lines.lanes[queue].push(lines.weights.len());
                lines.weights.push(local.map_or(1.0, |local| queues.locals[local].weight));
                lines.locals.push(local);
                lines.weights.len() - 1
            });
            demand.line = *ids.entry((kind, lane)).or_insert_with(|| {
                lines.of_kind[kind].push(lines.all.len());
                lines.all.push(Line { kind, lane, queue });
                lines.all.len() as u32 - 1
            });
        }
        lines
    }

    /// The `class` of a place in Kueue is the number of its line.
    #[inline]
    pub fn of(&self, place: &PlaceInLine) -> Line {
        self.all[place.class as usize]
    }
}

pub struct Waiting<'a> {
    lines: &'a Lines,
    /// By line, in order.
    jobs: Vec<VecDeque<PlaceInLine>>,
    /// By lane, the first job of each of its lines that is not set aside.
    firsts: Vec<BTreeSet<PlaceInLine>>,
    /// By kind.
    is_aside: Vec<bool>,
    /// By queue: a job that has preempted others goes first, so that it gets what they free.
    preemptors: Vec<Option<PlaceInLine>>,
}

impl<'a> Waiting<'a> {
    pub fn new(lines: &'a Lines) -> Self {
        Self {
            lines,
            jobs: vec![VecDeque::new(); lines.all.len()],
            firsts: vec![BTreeSet::new(); lines.weights.len()],
            is_aside: vec![false; lines.of_kind.len()],
            preemptors: vec![None; lines.lanes.len()],
        }
    }

    /// Gives false if the job is set aside at once, as its equals are.
    pub fn join(&mut self, place: PlaceInLine) -> bool {
        let (line, jobs) = (self.lines.of(&place), &mut self.jobs[place.class as usize]);
        let is_last = jobs.back().is_none_or(|last| *last < place);
        let index = if is_last { jobs.len() } else { jobs.partition_point(|other| *other < place) };
        if index == 0 && !self.is_aside[line.kind] {
            jobs.front().map(|former| self.firsts[line.lane].remove(former));
            self.firsts[line.lane].insert(place);
        }
        jobs.insert(index, place);
        !self.is_aside[line.kind]
    }

    pub fn leave(&mut self, place: &PlaceInLine) {
        let (line, jobs) = (self.lines.of(place), &mut self.jobs[place.class as usize]);
        self.preemptors[line.queue].take_if(|preemptor| preemptor == place);
        if jobs.front() == Some(place) {
            jobs.pop_front();
            if self.firsts[line.lane].remove(place) {
                self.firsts[line.lane].extend(jobs.front());
            }
        } else if let Ok(index) = jobs.binary_search(place) {
            jobs.remove(index);
        }
    }

    pub fn put_first(&mut self, place: PlaceInLine) {
        self.preemptors[self.lines.of(&place).queue] = Some(place);
    }

    pub fn set_aside(&mut self, kind: usize) {
        self.is_aside[kind] = true;
        for &line in &self.lines.of_kind[kind] {
            self.jobs[line].front().map(|first| self.firsts[self.lines.all[line].lane].remove(first));
        }
    }

    /// Gives the queue of the kind.
    pub fn bring_back(&mut self, kind: usize) -> usize {
        self.is_aside[kind] = false;
        for &line in &self.lines.of_kind[kind] {
            self.firsts[self.lines.all[line].lane].extend(self.jobs[line].front());
        }
        self.lines.all[self.lines.of_kind[kind][0]].queue
    }

    /// What a queue's jobs are in order of: their LocalQueue's usage, having preempted, priority, and time.
    fn rank(&self, place: &PlaceInLine, consumption: &Consumption) -> (u64, bool, PlaceInLine) {
        let line = self.lines.of(place);
        (consumption.rank(line.lane), self.preemptors[line.queue] != Some(*place), *place)
    }

    #[inline]
    pub fn head(&self, queue: usize, consumption: &Consumption) -> Option<PlaceInLine> {
        let preemptor = self.preemptors[queue].filter(|place| !self.is_aside[self.lines.of(place).kind]);
        match self.lines.lanes[queue][..] {
            [lane] => preemptor.or_else(|| self.firsts[lane].first().copied()),
            ref lanes => {
                let firsts = lanes.iter().filter_map(|&lane| self.firsts[lane].first().copied());
                firsts.chain(preemptor).min_by_key(|place| self.rank(place, consumption))
            }
        }
    }

    /// All the jobs that wait in a queue, those that are set aside too, in order.
    pub fn in_order(&self, queue: usize, consumption: &Consumption) -> Vec<PlaceInLine> {
        let own = self.lines.all.iter().zip(&self.jobs).filter(|(line, _)| line.queue == queue);
        let mut places: Vec<PlaceInLine> = own.flat_map(|(_, jobs)| jobs).copied().collect();
        places.arrange_by_key(|place| self.rank(place, consumption));
        places
    }
}
