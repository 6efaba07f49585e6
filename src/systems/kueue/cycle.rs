//! One scheduling cycle: it takes a head from each queue, judges them all on the same state, and handles them in turn.

use super::admission::Admission;
use super::assignment::{Assignment, Mode, Scan};
use super::ledger::{Grant, Holder, Search};
use super::policies::Preempts;
use super::workload::{Reason, Standing};
use crate::cluster::{JobId, World};
use crate::policy::line::PlaceInLine;
use crate::policy::quota::Share;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A head, with what it would get.
pub struct Entry {
    pub place: PlaceInLine,
    pub assignment: Assignment,
}

/// What a cycle has decided. Under `blockAdmission`, an admission holds up all that comes after it.
#[allow(clippy::large_enum_variant, reason = "most steps are admissions, and a box would cost each an allocation")]
pub enum Step {
    Admit(Entry),
    Preempt { victim: Holder, reason: Reason, for_queue: usize },
}

/// What came of a cycle, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// The next one would be the same.
    #[default]
    None,
    /// A head will try other flavors.
    Scanning,
    Changed,
}

/// What holds only until the cycle ends.
#[derive(Default)]
struct Promises {
    /// Quota that is kept for heads which are not admitted.
    reserved: Vec<Grant>,
    victims: Vec<JobId>,
}

/// Lower goes first: whether a branch borrows what the head asks for, and its share.
type Standings = SmallVec<[(usize, (bool, Share)); 2]>;

impl<'a> Admission<'a> {
    #[inline]
    pub fn search<'s>(&'s mut self, gone: &'s [JobId], world: &'s World) -> Search<'s, 'a> {
        let Self { kueue, ledger, workloads, holders, consumption, .. } = self;
        Search { kueue, world, ledger, workloads, holders, consumption, gone }
    }

    pub fn cycle(&mut self, world: &World) -> Progress {
        let mut entries = std::mem::take(&mut self.entries);
        let (mut index, mut progress) = (0, Progress::None);
        while let Some(&queue) = self.rota.awake().get(index) {
            self.consumption.catch_up(queue, world.now);
            let Some(place) = self.waiting.head(queue, &self.consumption) else {
                self.rota.dismiss(index);
                continue;
            };
            let scan = std::mem::take(&mut self.workloads[place.job].scan);
            let entry = Entry { place, assignment: self.search(&[], world).assign(&place, Scan::From(&scan)) };
            if self.is_bystander(&entry.assignment) && !self.holds_contests(queue) {
                progress = progress.max(self.requeue(entry, true));
            } else {
                entries.push(entry);
            }
            index += 1;
        }
        let (mut is_contested, mut promises) = (entries.len() > 1 && self.sort(&mut entries), Promises::default());
        loop {
            is_contested = is_contested && self.order_matters(&entries, &promises, world);
            let Some(entry) = (if is_contested { self.contest(&mut entries) } else { entries.pop() }) else { break };
            progress = progress.max(self.handle(entry, entries.is_empty(), &mut promises, world));
        }
        promises.reserved.iter().for_each(|grant| self.ledger.book(grant, -1, world));
        self.entries = entries;
        progress
    }

    /// Whether a head will fail at its turn, whenever that comes, and keep nothing from the others.
    #[inline]
    fn is_bystander(&self, assignment: &Assignment) -> bool {
        let reserves = || self.kueue.queues.all[assignment.grant.queue].policies.reclaim != Preempts::Any;
        match assignment.mode {
            Mode::NoFit => true,
            Mode::NoVictims => assignment.requests.is_empty() && !reserves(),
            _ => false,
        }
    }

    /// Under fair sharing in a tree of several levels, each head that is handled can change the order of the rest.
    #[inline]
    fn holds_contests(&self, queue: usize) -> bool {
        let tree = &self.kueue.queues.tree;
        self.kueue.config.fair_sharing.is_some() && tree.height(tree.root(queue)) > 1
    }

    /// False once the heads that are left would fare the same in any order.
    fn order_matters(&mut self, entries: &[Entry], promises: &Promises, world: &World) -> bool {
        let is_plain = |entry: &Entry| entry.assignment.victims.is_empty() && entry.assignment.requests.is_empty();
        if !entries.iter().all(is_plain) {
            return true;
        }
        let (mut fitting, mut reserving) = (0, 0);
        for Entry { assignment, .. } in entries {
            match assignment.mode {
                Mode::Fit => fitting += usize::from(self.still_fits(assignment, &promises.victims, world) == Fits::Yes),
                _ => reserving += usize::from(!self.is_bystander(assignment)),
            }
            if fitting > 0 && fitting + reserving > 1 {
                return true;
            }
        }
        false
    }

    /// The order of heads that are otherwise alike.
    fn seniority(&self, place: &PlaceInLine) -> PlaceInLine {
        if self.kueue.config.gates.priority_within_cohort {
            *place
        } else {
            PlaceInLine { priority: Reverse(0), ..*place }
        }
    }

    /// Puts the first to be handled last. Gives true if that order cannot be known in advance.
    fn sort(&mut self, entries: &mut [Entry]) -> bool {
        if self.kueue.config.fair_sharing.is_none() {
            entries.sort_by_cached_key(|entry| Reverse((entry.assignment.level, self.seniority(&entry.place))));
            return false;
        } else if entries.iter().any(|entry| self.holds_contests(entry.assignment.grant.queue)) {
            return true;
        }
        // Within one flat cohort, no head changes another's share.
        entries.sort_by_cached_key(|entry| Reverse((self.standings(entry)[0].1, self.seniority(&entry.place))));
        false
    }

    /// How each node from the head's queue up would stand with the head admitted.
    fn standings(&mut self, entry: &Entry) -> Standings {
        let (Grant { queue, charge, .. }, usage) = (&entry.assignment.grant, &mut self.ledger.usage);
        usage.book(*queue, charge, 1);
        let standing = |node: usize| {
            let borrows = charge.iter().any(|&(column, _)| usage.borrows(node, column, 0));
            (node, (borrows && self.kueue.config.gates.non_borrowing_first, usage.share(node)))
        };
        let standings = usage.tree.path(*queue).map(standing).collect();
        usage.book(*queue, charge, -1);
        standings
    }

    /// Under fair sharing each cohort passes up the best of its children's heads. Gives the winner in one tree.
    fn contest(&mut self, entries: &mut Vec<Entry>) -> Option<Entry> {
        let tree = &self.kueue.queues.tree;
        let root = tree.root(entries.last()?.assignment.grant.queue);
        let mut rivals: Vec<(usize, Standings)> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            rivals.extend((tree.root(entry.assignment.grant.queue) == root).then(|| (index, self.standings(entry))));
        }
        // Each rival's standings end in the root, so rivals meet at a depth if they have the same node there.
        for depth in (1..=tree.height(root) as usize).rev() {
            let heat = |(index, standings): &(usize, Standings)| match standings.len().checked_sub(depth + 1) {
                Some(own) => (standings[own + 1].0, standings[own].1, self.seniority(&entries[*index].place)),
                None => (standings[0].0, Default::default(), PlaceInLine::default()),
            };
            rivals.sort_by_cached_key(heat);
            rivals.dedup_by_key(|rival| heat(rival).0);
        }
        Some(entries.swap_remove(rivals.first()?.0))
    }

    fn handle(&mut self, mut entry: Entry, is_last: bool, promises: &mut Promises, world: &World) -> Progress {
        let overlaps = |own: &Assignment| own.victims.iter().any(|victim| promises.victims.contains(&victim.job));
        let (mut fits, mut is_deferred) = (self.still_fits(&entry.assignment, &promises.victims, world), false);
        let rethinks = overlaps(&entry.assignment) && self.kueue.config.gates.recompute_on_overlap;
        if rethinks || fits == Fits::QuotaOnly {
            let gone = if rethinks { &promises.victims[..] } else { &[] };
            let mut search = self.search(gone, world);
            gone.iter().for_each(|&job| search.book_job(job, -1));
            entry.assignment = search.assign(&entry.place, Scan::Only(&entry.assignment.picks));
            gone.iter().for_each(|&job| search.book_job(job, 1));
            is_deferred = rethinks && entry.assignment.mode == Mode::Fit;
            fits = self.still_fits(&entry.assignment, &promises.victims, world);
        }
        match entry.assignment.mode {
            Mode::NoFit => self.requeue(entry, true),
            Mode::NoVictims => {
                if !is_last {
                    self.reserve_unreclaimable(&entry.assignment, promises, world);
                }
                self.requeue(entry, true)
            }
            _ if !is_deferred && (fits != Fits::Yes || overlaps(&entry.assignment)) => {
                if !self.kueue.config.gates.preserve_scan_progress {
                    entry.assignment.scan.clear();
                }
                self.requeue(entry, false)
            }
            Mode::Fit if !is_deferred => {
                self.waiting.leave(&entry.place);
                self.ledger.book(&entry.assignment.grant, 1, world);
                let workload = &mut self.workloads[entry.place.job];
                workload.standing = Standing::Chosen;
                workload.grant = std::mem::take(&mut entry.assignment.grant);
                self.steps.push_back(Step::Admit(entry));
                Progress::Changed
            }
            _ => self.await_victims(entry, promises, world),
        }
    }

    /// Whether an assignment fits beside what this cycle has booked, once its own victims and `others` are gone.
    #[inline]
    fn still_fits(&mut self, assignment: &Assignment, others: &[JobId], world: &World) -> Fits {
        if assignment.mode == Mode::NoFit {
            return Fits::No;
        }
        let own = assignment.victims.iter().map(|victim| victim.job).filter(|job| !others.contains(job));
        let (victims, grant) = (own.chain(others.iter().copied()), &assignment.grant);
        victims.clone().for_each(|job| self.ledger.book(&self.workloads[job].grant, -1, world));
        let fits = match self.ledger.usage.fits(grant.queue, &grant.charge) {
            true if self.ledger.room.fits(&grant.seats, world) => Fits::Yes,
            true => Fits::QuotaOnly,
            false => Fits::No,
        };
        victims.for_each(|job| self.ledger.book(&self.workloads[job].grant, 1, world));
        fits
    }

    /// A head with nobody to preempt keeps later heads off the quota that it waits for, unless it could take that back.
    fn reserve_unreclaimable(&mut self, assignment: &Assignment, promises: &mut Promises, world: &World) {
        let (queue, tree) = (assignment.grant.queue, &self.kueue.queues.tree);
        if self.kueue.queues.all[queue].policies.reclaim == Preempts::Any {
            return;
        }
        let mut grant = assignment.grant.clone();
        for (column, amount) in &mut grant.charge {
            let most = if assignment.level > 0 { tree.ceiling(queue, *column) } else { tree.quota(queue, *column) };
            *amount = (most - self.ledger.usage.used(queue, *column)).clamp(0, *amount);
        }
        self.ledger.book(&grant, 1, world);
        promises.reserved.push(grant);
    }

    fn await_victims(&mut self, entry: Entry, promises: &mut Promises, world: &World) -> Progress {
        let (Assignment { grant, victims, .. }, mut progress) = (entry.assignment, Progress::None);
        for victim in victims {
            let holder = self.workloads[victim.job].holder;
            promises.victims.push(victim.job);
            self.steps.push_back(Step::Preempt { victim: holder, reason: victim.reason, for_queue: grant.queue });
            progress = if holder.stays { Progress::Changed } else { progress };
        }
        if !self.kueue.queues.all[grant.queue].policies.strict {
            self.waiting.put_first(entry.place);
        }
        self.ledger.book(&grant, 1, world);
        promises.reserved.push(grant);
        progress
    }

    /// A head that `has_failed` is set aside, unless its queue is strict or it has more flavors to try.
    fn requeue(&mut self, entry: Entry, has_failed: bool) -> Progress {
        let line = self.kueue.lines.of(&entry.place);
        if entry.assignment.scan.iter().any(|&next| next > 0) {
            self.workloads[entry.place.job].scan = entry.assignment.scan;
            Progress::Scanning
        } else if has_failed && !self.kueue.queues.all[line.queue].policies.strict {
            self.waiting.set_aside(line.kind);
            self.rota.note_aside(line.queue, line.kind);
            Progress::Changed
        } else {
            Progress::None
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fits {
    Yes,
    /// It has the quota, and its seats are taken.
    QuotaOnly,
    No,
}
