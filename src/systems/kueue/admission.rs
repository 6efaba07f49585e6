//! Kueue at work: admits jobs by quota, and evicts those that do not become ready.

use super::Kueue;
use super::members::{Member, PodsReady};
use super::quota::{Assignment, Charge, Usage};
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{JobId, Phase, World};
use crate::policy::line::{Line, Place};
use crate::api::{Cause, Controller, News, Order, Orders};

/// A backoff is lengthened by up to this share.
const JITTER: f64 = 0.0001;
/// A preempted job is out of line for this long, so that two queues cannot preempt each other for ever at one instant.
const EVICTION: Time = SECOND;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// Backing off, or ended.
    #[default]
    Outside,
    InLine,
    Admitted,
    /// Evicted or ended, and still holding its quota.
    Leaving,
}

#[derive(Default)]
pub struct State {
    pub place: Place,
    pub standing: Standing,
    pub charge: Charge,
    pub admitted_at: Time,
    /// Among its queue's jobs that hold quota.
    slot: usize,
    /// Of its execution limit.
    time_left: Time,
    timeouts: u32,
    ready: bool,
    deadline: Time,
    /// When it may join the line again.
    back_at: Time,
}

#[derive(Default)]
pub struct Queue {
    line: Line,
    pub holders: Vec<JobId>,
    listed: bool,
    /// A job that has preempted others goes first, so that it gets what they free.
    preemptor: Option<Place>,
}

enum Move {
    Admit(Assignment),
    Preempt(Vec<JobId>),
}

pub struct Admission<'a> {
    pub kueue: &'a Kueue,
    pub states: SideTable<State>,
    pub queues: Vec<Queue>,
    pub usage: Usage<'a>,
    /// The queues in which something may now be admitted.
    hopeful: Vec<usize>,
    /// The jobs that hold quota and are not ready.
    unready: usize,
    /// Those admitted while this instant settles. They pass at its end, unless they are preempted first.
    admitted: Vec<JobId>,
}

impl<'a> Admission<'a> {
    pub fn new(kueue: &'a Kueue) -> Self {
        let queues = kueue.queues.all.iter().map(|_| Queue::default()).collect();
        Self {
            kueue,
            states: SideTable::default(),
            queues,
            usage: Usage::new(&kueue.queues.quotas),
            hopeful: Vec::new(),
            unready: 0,
            admitted: Vec::new(),
        }
    }

    fn member(&self, job: JobId, world: &World) -> Option<(&'a Member, usize)> {
        let member = self.kueue.members[world.jobs[job].workload as usize].as_ref()?;
        Some((member, member.queue?))
    }

    fn revisit(&mut self, queue: usize) {
        if !self.queues[queue].line.is_empty() && !std::mem::replace(&mut self.queues[queue].listed, true) {
            self.hopeful.push(queue);
        }
    }

    fn join_if_free(&mut self, job: JobId, queue: usize, now: Time) {
        let state = &mut self.states[job];
        if state.standing == Standing::Outside && state.back_at <= now {
            (state.standing, state.back_at) = (Standing::InLine, NEVER);
            self.queues[queue].line.join(state.place);
            self.revisit(queue);
        }
    }

    fn release(&mut self, job: JobId, queue: usize, now: Time) {
        let state = &mut self.states[job];
        if state.standing != Standing::Leaving {
            return;
        }
        state.standing = Standing::Outside;
        self.usage.book(&state.charge, -1);
        self.unready -= usize::from(!state.ready);
        let (slot, holders) = (state.slot, &mut self.queues[queue].holders);
        holders.swap_remove(slot);
        if let Some(&moved) = holders.get(slot) {
            self.states[moved].slot = slot;
        }
        self.kueue.queues.all[queue].cohort.iter().for_each(|&queue| self.revisit(queue));
        self.join_if_free(job, queue, now);
    }

    /// Ends an admission. The job may join the line again at `back_at`.
    fn evict(&mut self, job: JobId, back_at: Time, world: &World) {
        let Some((member, queue)) = self.member(job, world) else { return };
        let state = &mut self.states[job];
        state.back_at = back_at;
        if state.standing == Standing::Admitted {
            state.time_left = state.time_left.saturating_sub(if state.time_left == NEVER {
                0
            } else {
                world.now - state.admitted_at
            });
            (state.standing, state.deadline) = (Standing::Leaving, NEVER);
        }
        if !member.holds_until_gone {
            self.release(job, queue, world.now);
        }
    }

    fn arm(&self, job: JobId, now: Time, orders: &mut Orders) {
        let state = &self.states[job];
        let due = match state.standing {
            Standing::Admitted => state.deadline.min(state.admitted_at.saturating_add(state.time_left)),
            _ if state.back_at > now => state.back_at,
            _ => NEVER,
        };
        orders.give(job, Order::Wake(due));
    }

    /// Gives false if PodsReady is as it was.
    fn note_readiness(&mut self, job: JobId, member: &Member, world: &World) -> bool {
        let (state, counts) = (&mut self.states[job], &world.jobs[job]);
        let ready = match member.pods_ready {
            PodsReady::AllReady => counts.ready >= world.jobs[job].wanted,
            PodsReady::AllRunning => counts.running >= world.jobs[job].wanted,
            PodsReady::FirstSetRunning => world.live_pods(job).any(|pod| pod.set == 0 && pod.running),
        };
        if state.standing != Standing::Admitted || std::mem::replace(&mut state.ready, ready) == ready {
            return false;
        }
        self.unready = if ready { self.unready - 1 } else { self.unready + 1 };
        let recovery = self.kueue.wait.as_ref().filter(|_| !ready).map_or(NEVER, |wait| wait.recovery);
        state.deadline = world.now.saturating_add(recovery);
        true
    }

    fn on_deadline(&mut self, job: JobId, world: &World, orders: &mut Orders) {
        let (state, now) = (&mut self.states[job], world.now);
        let mut back_at = NEVER;
        if state.admitted_at.saturating_add(state.time_left) <= now {
            orders.give(job, Order::Fail("deactivated, as max-exec-time-seconds passed"));
        } else if let Some(wait) = self.kueue.wait.as_ref().filter(|_| state.deadline <= now) {
            state.timeouts += 1;
            if state.timeouts > wait.most_backoffs {
                orders.give(
                    job,
                    Order::Fail("deactivated, as it was not ready in time and backoffLimitCount is used up"),
                );
            } else {
                let recovering = state.deadline != state.admitted_at + wait.timeout;
                let why = if recovering {
                    "not ready again within recoveryTimeout"
                } else {
                    "not ready within waitForPodsReady.timeout"
                };
                orders.give(job, Order::Requeue(Cause::Timeout(why)));
                let delay = wait.backoff(state.timeouts);
                let jitter =
                    delay as f64 * JITTER * world.jobs[job].key.named("kueue").with(state.timeouts.into()).unit();
                back_at = (now.saturating_add(delay).saturating_add(jitter as Time) / SECOND * SECOND).max(now);
                state.place.time = if wait.keeps_place { state.place.time } else { now };
            }
        } else {
            return;
        }
        self.evict(job, back_at, world);
    }

    /// What the first job of a queue that can do anything would do.
    fn next_move(&mut self, index: usize) -> Option<(Place, Move)> {
        let (queue, mut after) = (&self.kueue.queues.all[index], None);
        let still_waits = |place: &Place| {
            self.states[place.job].standing == Standing::InLine && self.states[place.job].place == *place
        };
        if let Some(place) = self.queues[index].preemptor.filter(still_waits)
            && let Some(assignment) = self.usage.assign(&self.kueue.plans[place.class as usize], true, true)
        {
            return Some((place, Move::Admit(assignment)));
        }
        while let Some(place) = self.queues[index].line.head_after(after) {
            let plan = &self.kueue.plans[place.class as usize];
            if let Some(assignment) = self.usage.assign(plan, true, queue.borrows_last) {
                return Some((place, Move::Admit(assignment)));
            } else if let Some(victims) = self.victims(index, &place) {
                return Some((place, Move::Preempt(victims)));
            } else if queue.strict {
                break;
            }
            after = Some(place);
        }
        None
    }

    fn admit(&mut self, place: Place, queue: usize, assignment: Assignment, now: Time, orders: &mut Orders) {
        self.queues[queue].line.leave(&place);
        self.queues[queue].preemptor.take_if(|preemptor| *preemptor == place);
        self.usage.book(&assignment.charge, 1);
        self.unready += 1;
        let state = &mut self.states[place.job];
        (state.standing, state.charge, state.admitted_at, state.ready) =
            (Standing::Admitted, assignment.charge, now, false);
        state.deadline = self.kueue.wait.as_ref().map_or(NEVER, |wait| now + wait.timeout);
        state.slot = self.queues[queue].holders.len();
        self.queues[queue].holders.push(place.job);
        for ((set, flavor), choices) in (0..).zip(assignment.flavors).zip(&self.kueue.plans[place.class as usize].sets)
        {
            if choices.len() > 1 {
                orders.give(place.job, Order::Route { set, route: flavor.into() });
            }
        }
        self.admitted.push(place.job);
        self.arm(place.job, now, orders);
    }

    /// Charges a job that was admitted before the run began, whether or not its quota is still there.
    fn adopt(&mut self, job: JobId, queue: usize, now: Time, orders: &mut Orders) {
        let (place, plan) = (self.states[job].place, &self.kueue.plans[self.states[job].place.class as usize]);
        let assignment = self.usage.assign(plan, true, false).unwrap_or_else(|| Assignment {
            charge: plan.sets.iter().filter_map(|choices| choices.first()).flatten().copied().collect(),
            ..Assignment::default()
        });
        self.admit(place, queue, assignment, now, orders);
        self.admitted.pop();
    }

    fn preempt(&mut self, victim: JobId, world: &World, orders: &mut Orders) {
        let Some((_, queue)) = self.member(victim, world) else { return };
        if self.states[victim].standing == Standing::Admitted {
            self.evict(victim, world.now + EVICTION, world);
            match self.admitted.iter().position(|&job| job == victim) {
                Some(index) => {
                    self.admitted.remove(index);
                    self.release(victim, queue, world.now);
                }
                None => orders.give(victim, Order::Requeue(Cause::Preempted)),
            }
            self.arm(victim, world.now, orders);
        } else if world.jobs[victim].phase == Phase::Ended {
            // A failed AppWrapper may be keeping its pods.
            orders.give(victim, Order::Delete);
        }
    }
}

impl Controller for Admission<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let (now, Some((member, queue))) = (world.now, self.member(job, world)) else { return };
        match news {
            News::Submitted => {
                let place = Place::of(job, member.priority, now, world);
                return self.states[job] =
                    State { place, time_left: member.most_admitted, back_at: NEVER, ..State::default() };
            }
            News::Offered => {
                self.states[job].back_at = now;
                return self.join_if_free(job, queue, now);
            }
            News::Adopted => return self.adopt(job, queue, now, orders),
            News::Changed if self.note_readiness(job, member, world) => {}
            News::Timer if self.states[job].standing == Standing::Admitted => self.on_deadline(job, world, orders),
            News::Timer => {
                orders.give(job, Order::Tell("its backoff is over, and it waits for quota or its turn"));
                self.join_if_free(job, queue, now)
            }
            News::Ended | News::Withdrawn => {
                if self.states[job].standing == Standing::InLine {
                    self.states[job].standing = Standing::Outside;
                    self.queues[queue].line.leave(&self.states[job].place);
                    self.revisit(queue);
                }
                self.evict(job, NEVER, world);
            }
            News::Gone => return self.release(job, queue, now),
            _ => return,
        }
        self.arm(job, now, orders);
    }

    /// Each round takes one job from each queue, and serves the one that does not borrow, or is first in line.
    fn settle(&mut self, world: &World, orders: &mut Orders) {
        let blocks = self.kueue.wait.as_ref().is_some_and(|wait| wait.blocks);
        while !(self.hopeful.is_empty() || blocks && self.unready > 0) {
            let (mut hopeful, mut best) = (std::mem::take(&mut self.hopeful), None);
            hopeful.retain(|&queue| {
                let Some((place, next)) = self.next_move(queue) else {
                    self.queues[queue].listed = false;
                    return false;
                };
                let rank = (matches!(&next, Move::Admit(assignment) if assignment.borrows), place);
                if best.as_ref().is_none_or(|(best, _, _)| rank < *best) {
                    best = Some((rank, queue, next));
                }
                true
            });
            self.hopeful = hopeful;
            match best {
                Some(((_, place), queue, Move::Admit(assignment))) => {
                    self.admit(place, queue, assignment, world.now, orders)
                }
                Some(((_, place), queue, Move::Preempt(victims))) => {
                    // The queue waits until one of them gives back its quota.
                    self.hopeful.retain(|&other| other != queue);
                    (self.queues[queue].listed, self.queues[queue].preemptor) = (false, Some(place));
                    victims.into_iter().for_each(|victim| self.preempt(victim, world, orders));
                }
                None => {}
            }
        }
        self.admitted.drain(..).for_each(|job| orders.give(job, Order::Pass));
    }
}
