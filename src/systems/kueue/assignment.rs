//! Which flavors a job would get, and whether it fits there or must preempt.

use super::demand::{Demand, Need, add_cost};
use super::ledger::{Grant, Search};
use super::policies::{Policies, Preempts};
use super::preemption::{Ask, Victim};
use super::topology::Request;
use crate::policy::line::PlaceInLine;
use crate::policy::quota::Charge;
use smallvec::SmallVec;

/// For each need of each pod set in turn, the index of one of its choices.
pub type Picks = SmallVec<[u32; 4]>;

/// From worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    #[default]
    NoFit,
    /// It would have to preempt, and nobody can be.
    NoVictims,
    /// Some victims are in its own queue.
    Preempt,
    Reclaim,
    Fit,
}

/// How well a request does in a flavor.
#[derive(Clone, Copy, Default)]
struct Prospect {
    mode: Mode,
    /// 0 within its queue's quota, or else the height of the cohort that it borrows from.
    level: u32,
}

impl Prospect {
    /// Higher is better.
    fn rank(self, policies: &Policies) -> (Mode, i64, i64) {
        let (mode, level) = (self.mode as i64, -i64::from(self.level));
        match self.mode {
            Mode::NoFit => (Mode::NoFit, 0, 0),
            _ if policies.prefers_preemption => (self.mode.min(Mode::Preempt), level, mode),
            _ => (self.mode.min(Mode::Preempt), mode, level),
        }
    }

    fn ends_scan(self, policies: &Policies) -> bool {
        self.mode > Mode::NoVictims
            && (self.mode == Mode::Fit || !policies.looks_past_preemption)
            && (self.level == 0 || !policies.looks_past_borrowing)
    }
}

/// One flavor, tried for one need.
#[derive(Default)]
struct Attempt {
    choice: u32,
    /// That of its worst resource.
    prospect: Prospect,
    /// The highest of any resource.
    level: u32,
    short: SmallVec<[usize; 3]>,
}

#[derive(Default)]
pub struct Assignment {
    /// One of `NoFit`, `NoVictims`, `Preempt` and `Fit`.
    pub mode: Mode,
    pub level: u32,
    pub picks: Picks,
    /// Where the next scan begins if the job is not admitted.
    pub scan: Picks,
    /// The pods of a Job that is admitted in part.
    pub reduced_count: Option<u32>,
    pub grant: Grant,
    pub victims: Vec<Victim>,
    /// The columns in which it must preempt.
    pub short: SmallVec<[usize; 3]>,
    pub requests: Vec<Request>,
}

/// Which flavors may be tried.
#[derive(Clone, Copy)]
pub enum Scan<'p> {
    From(&'p [u32]),
    Only(&'p [u32]),
}

impl Search<'_, '_> {
    /// The job's full size if that fits or has victims, or else the largest that does.
    pub fn assign(&mut self, place: &PlaceInLine, scan: Scan) -> Assignment {
        let demand = &self.kueue.demands[self.world.jobs[place.job].class as usize];
        let mut best = self.assign_with(place, demand, None, scan);
        if let ([set], true) = (&demand.sets[..], best.mode <= Mode::NoVictims) {
            // The same bisection as upstream's, since with preemption a smaller job does not always do better.
            let (mut low, mut high) = (0, set.count - set.min_count + 1);
            while set.min_count < set.count && low < high {
                let cut = low.midpoint(high);
                let reduced = self.assign_with(place, demand, Some(set.count - cut), scan);
                if reduced.mode > Mode::NoVictims {
                    high = cut;
                    best = reduced;
                } else {
                    low = cut + 1;
                }
            }
        }
        best
    }

    fn assign_with(
        &mut self,
        place: &PlaceInLine,
        demand: &Demand,
        reduced_count: Option<u32>,
        scan: Scan,
    ) -> Assignment {
        let grant = Grant { queue: demand.queue, ..Grant::default() };
        let mut found = Assignment { mode: Mode::Fit, reduced_count, grant, ..Assignment::default() };
        for set in 0..demand.sets.len() {
            let earlier = found.picks.len();
            if !self.assign_set(place, demand, set, scan, &mut found) {
                found.scan.truncate(earlier);
                found.mode = Mode::NoFit;
                return found;
            }
        }
        if !found.requests.is_empty() {
            self.find_room(demand, &mut found);
        }
        if found.mode == Mode::Preempt {
            let Assignment { grant, short, requests, .. } = &found;
            found.victims = self.victims(&Ask { place, queue: demand.queue, charge: &grant.charge, short, requests });
            if found.victims.is_empty() {
                found.mode = Mode::NoVictims;
            } else if !found.requests.is_empty() {
                found.victims.iter().for_each(|victim| self.book_job(victim.job, -1));
                found.grant.seats = self.ledger.room.find(&found.requests, false, self.world).unwrap_or_default();
                found.victims.iter().for_each(|victim| self.book_job(victim.job, 1));
            }
        }
        found
    }

    /// Gives false if one of the set's needs fits no flavor.
    fn assign_set(
        &mut self,
        place: &PlaceInLine,
        demand: &Demand,
        set: usize,
        scan: Scan,
        found: &mut Assignment,
    ) -> bool {
        let (queue, own, first) = (&self.kueue.queues.all[demand.queue], &demand.sets[set], found.picks.len());
        let (count, mut topology) = (found.reduced_count.unwrap_or(own.count), None);
        for need in &own.needs {
            let (slot, offers) = (found.picks.len(), &queue.groups[need.group].offers);
            let choices = match scan {
                Scan::From(starts) => starts.get(slot).copied().unwrap_or(0)..need.choices.len() as u32,
                Scan::Only(picks) => picks[slot]..picks[slot] + 1,
            };
            let (mut best, mut resume_at) = (Attempt::default(), 0);
            for choice in choices {
                let attempt = self.attempt(place, demand.queue, need, choice, count, &found.grant.charge);
                if attempt.prospect.ends_scan(&queue.policies) {
                    let is_last = need.choices[choice as usize].offer + 1 == offers.len();
                    resume_at = if is_last { 0 } else { choice + 1 };
                    best = attempt;
                    break;
                } else if attempt.prospect.rank(&queue.policies) > best.prospect.rank(&queue.policies) {
                    best = attempt;
                }
            }
            if best.prospect.mode == Mode::NoFit {
                return false;
            }
            let choice = need.choices[best.choice as usize];
            need.costs(&offers[choice.offer].columns, count).for_each(|cost| add_cost(&mut found.grant.charge, cost));
            found.picks.push(best.choice);
            found.scan.push(resume_at);
            found.level = found.level.max(best.level);
            if !best.short.is_empty() {
                found.mode = Mode::Preempt;
                found.short.extend(best.short);
            }
            if let Some(compactness) = choice.compactness {
                // Upstream refuses a pod set whose resources come from two flavors with a topology.
                if topology.replace((offers[choice.offer].flavor, compactness)).is_some() {
                    return false;
                }
            }
        }
        if let Some((flavor, compactness)) = topology.filter(|_| count > 0) {
            let shape = self.world.class(place.job).sets[set].shapes[own.route(&found.picks[first..]) as usize].steady;
            found.requests.push(Request { set: set as u32, flavor, shape, count, compactness });
        }
        true
    }

    /// `charged` is what the job's earlier pod sets cost.
    #[inline]
    fn attempt(
        &mut self,
        place: &PlaceInLine,
        queue: usize,
        need: &Need,
        choice: u32,
        count: u32,
        charged: &Charge,
    ) -> Attempt {
        let own = &self.kueue.queues.all[queue];
        let mut attempt = Attempt { choice, prospect: Prospect { mode: Mode::Fit, level: 0 }, ..Attempt::default() };
        let offer = &own.groups[need.group].offers[need.choices[choice as usize].offer];
        for (column, amount) in need.costs(&offer.columns, count) {
            let earlier = charged.iter().find(|cost| cost.0 == column).map_or(0, |cost| cost.1);
            let prospect = self.prospect(place, queue, column, earlier + amount);
            if prospect.mode == Mode::NoFit {
                return Attempt::default();
            } else if prospect.mode != Mode::Fit {
                attempt.short.push(column);
            }
            attempt.level = attempt.level.max(prospect.level);
            if prospect.rank(&own.policies) < attempt.prospect.rank(&own.policies) {
                attempt.prospect = prospect;
            }
        }
        attempt
    }

    #[inline]
    fn level(&self, queue: usize, column: usize, amount: i64) -> u32 {
        let tree = &self.kueue.queues.tree;
        tree.height(self.ledger.usage.lender(queue, column, amount).unwrap_or_else(|| tree.root(queue)))
    }

    #[inline]
    fn prospect(&mut self, place: &PlaceInLine, queue: usize, column: usize, amount: i64) -> Prospect {
        let (tree, policies) = (&self.kueue.queues.tree, &self.kueue.queues.all[queue].policies);
        if amount <= self.ledger.usage.available(queue, column) {
            return Prospect { mode: Mode::Fit, level: self.level(queue, column, amount) };
        }
        let may_preempt = amount <= tree.quota(queue, column)
            || policies.borrow_threshold.is_some()
            || (self.kueue.config.fair_sharing.is_some() && policies.reclaim != Preempts::Never)
            || self.ledger.usage.lender(queue, column, amount).is_some_and(|lender| tree.parent(lender).is_some());
        if !may_preempt || amount > tree.potential(queue, column) {
            return Prospect::default();
        }
        let victims = self.victims(&Ask { place, queue, charge: &[(column, amount)], short: &[column], requests: &[] });
        victims.iter().for_each(|victim| self.book_job(victim.job, -1));
        let level = self.level(queue, column, amount);
        victims.iter().for_each(|victim| self.book_job(victim.job, 1));
        let mode = match victims.iter().any(|victim| self.workloads[victim.job].grant.queue == queue) {
            true => Mode::Preempt,
            false if victims.is_empty() => Mode::NoVictims,
            false => Mode::Reclaim,
        };
        Prospect { mode, level }
    }

    /// A job that has no room now, and would have it on empty nodes, may preempt in the flavors of those pod sets.
    #[cold]
    fn find_room(&mut self, demand: &Demand, found: &mut Assignment) {
        let now = (found.mode == Mode::Fit).then(|| self.ledger.room.find(&found.requests, false, self.world));
        if let Some(Some(seats)) = now {
            found.grant.seats = seats;
            return;
        }
        let Some(seats) = self.ledger.room.find(&found.requests, true, self.world) else {
            found.mode = Mode::NoFit;
            return;
        };
        found.mode = Mode::Preempt;
        found.grant.seats = seats;
        let groups = &self.kueue.queues.all[demand.queue].groups;
        let needs = (0..).zip(&demand.sets).flat_map(|(set, own)| own.needs.iter().map(move |need| (set, need)));
        for ((set, need), &pick) in needs.zip(&found.picks) {
            if found.requests.iter().any(|request| request.set == set) {
                let offer = &groups[need.group].offers[need.choices[pick as usize].offer];
                found.short.extend(need.costs(&offer.columns, 1).map(|cost| cost.0));
            }
        }
    }
}
