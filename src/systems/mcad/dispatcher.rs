//! MCAD at work: its queue, its check of dispatched jobs, and the way back after a requeue.

use super::capacity::Capacity;
use super::wrapper::Wrapper;
use super::{Behavior, Mcad};
use crate::api::{Cause, Controller, News, Order, Orders};
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use crate::cluster::{JobId, World};
use crate::policy::line::{Line, PlaceInLine};
use std::collections::VecDeque;

/// The rewrite looks this often for the end of a deletion.
const DELETION_POLL: Time = 5 * SECOND;

#[derive(Default)]
struct State {
    place: PlaceInLine,
    requeues: u32,
    first_poll: Time,
    /// While it is dispatched, when its wait ends.
    deadline: Time,
    limit_at: Time,
    requeued_at: Time,
    force_at: Time,
    back_at: Time,
    /// Until when it may hold up the line.
    holds_until: Option<Time>,
}

/// The shipped controller's one worker, which sleeps after each job that does not fit.
#[derive(Default)]
struct Worker {
    jobs: VecDeque<JobId>,
    awake_at: Time,
    /// The last alarm that was asked for.
    alarm: Time,
    /// Jobs tried in vain since what is free was last `seen` to change.
    misses: usize,
    seen: [i64; 3],
}

pub struct Dispatcher<'a> {
    mcad: &'a Mcad,
    states: SideTable<State>,
    capacity: Capacity,
    line: Line,
    worker: Worker,
}

impl<'a> Dispatcher<'a> {
    pub fn new(mcad: &'a Mcad) -> Self {
        let mut capacity = Capacity::default();
        capacity.shipped = mcad.behavior == Behavior::Shipped;
        Self { mcad, states: SideTable::default(), capacity, line: Line::default(), worker: Worker::default() }
    }

    fn wrapper(&self, job: JobId, world: &World) -> Option<&'a Wrapper> {
        self.mcad.wrappers[world.jobs[job].workload as usize].as_ref()
    }

    fn join(&mut self, job: JobId, now: Time) {
        self.states[job].holds_until = None;
        if self.capacity.shipped {
            self.skip_idle_rounds(now);
            self.worker.jobs.push_back(job);
        } else {
            self.line.join(self.states[job].place);
        }
    }

    fn poll(&self, job: JobId, time: Time) -> Time {
        if time == NEVER { NEVER } else { next_tick(self.states[job].first_poll, self.mcad.check_interval, time) }
    }

    fn is_short(job: JobId, wrapper: &Wrapper, world: &World) -> bool {
        wrapper.blind || world.jobs[job].running < wrapper.min_available
    }

    /// Sets the job's timer to the next thing that it waits for.
    fn arm(&self, job: JobId, wrapper: &Wrapper, world: &World, orders: &mut Orders) {
        let state = &self.states[job];
        let watched = world.now < state.deadline || Self::is_short(job, wrapper, world);
        let check = if watched { self.poll(job, state.deadline.max(world.now)) } else { NEVER };
        orders.give(job, Order::Wake(check.min(self.poll(job, state.limit_at)).min(state.force_at).min(state.back_at)));
    }

    fn on_timer(&mut self, job: JobId, wrapper: &Wrapper, world: &World, orders: &mut Orders) {
        let (now, polls) = (world.now, self.poll(job, world.now) == world.now);
        let state = &mut self.states[job];
        if state.force_at <= now {
            state.force_at = NEVER;
            orders.give(job, Order::Force);
        }
        if polls && state.limit_at <= now {
            state.limit_at = NEVER;
            orders.give(job, Order::Fail("dispatchDuration.limit passed"));
        } else if state.back_at <= now {
            state.back_at = NEVER;
            orders.give(job, Order::Tell("its backoff is over, and it waits for room or its turn"));
            self.join(job, now);
        } else if polls && state.deadline <= now && Self::is_short(job, wrapper, world) {
            if wrapper.gives_up(state.requeues) {
                orders.give(job, Order::Fail("too few pods were Running, and maxNumRequeuings is used up"));
                self.release(job, wrapper, now);
            } else {
                self.requeue(job, wrapper, now, orders);
            }
        }
    }

    fn requeue(&mut self, job: JobId, wrapper: &Wrapper, now: Time, orders: &mut Orders) {
        orders.give(job, Order::Requeue(Cause::Timeout("fewer than minAvailable pods were Running")));
        self.release(job, wrapper, now);
        let state = &mut self.states[job];
        (state.requeues, state.requeued_at) = (state.requeues + 1, now);
        match self.mcad.behavior {
            Behavior::Rewrite => return,
            Behavior::Shipped => state.first_poll = now + self.mcad.backoff + self.mcad.check_interval,
            Behavior::Documented => {}
        }
        state.back_at = now.saturating_add(self.mcad.time_out(wrapper));
    }

    fn release(&mut self, job: JobId, wrapper: &Wrapper, now: Time) {
        self.capacity.claim(job, [0; 3]);
        let state = &mut self.states[job];
        if std::mem::replace(&mut state.deadline, NEVER) != NEVER && wrapper.force_after > 0 {
            state.force_at = now + wrapper.force_after;
        }
    }

    /// Dispatches a job if it fits what is `free`.
    fn try_job(&mut self, job: JobId, free: &mut [i64; 3], world: &World, orders: &mut Orders) -> bool {
        let fitting = self.wrapper(job, world).filter(|wrapper| (0..3).all(|kind| wrapper.demand[kind] <= free[kind]));
        let Some(wrapper) = fitting else { return false };
        (0..3).for_each(|kind| free[kind] -= wrapper.demand[kind]);
        self.capacity.claim(job, wrapper.demand);
        orders.give(job, Order::Pass);
        true
    }

    fn serve_line(&mut self, world: &World, orders: &mut Orders) {
        let (mut free, mut after) = (self.capacity.free(world), None);
        while let Some(place) = self.line.head_after(after) {
            after = Some(place);
            if self.try_job(place.job, &mut free, world, orders) {
                self.line.leave(&place);
                continue;
            }
            let holds_until = *self.states[place.job].holds_until.get_or_insert_with(|| {
                if self.mcad.holding_time > 0 {
                    orders.alarm(world.now + self.mcad.holding_time);
                }
                world.now + self.mcad.holding_time
            });
            if world.now < holds_until {
                break;
            }
        }
    }

    /// A worker that has tried every job in vain is not woken until something changes. This turns its list as far as
    /// it would have gone meanwhile.
    fn skip_idle_rounds(&mut self, now: Time) {
        let Worker { jobs, awake_at, misses, .. } = &mut self.worker;
        if *misses >= jobs.len() && !jobs.is_empty() && self.mcad.backoff > 0 {
            let turns = now.saturating_sub(*awake_at).div_ceil(self.mcad.backoff);
            jobs.rotate_left((turns % jobs.len() as u64) as usize);
            *awake_at += turns * self.mcad.backoff;
        }
        *misses = 0;
    }

    fn serve_worker(&mut self, world: &World, orders: &mut Orders) {
        let (mut free, now) = (self.capacity.free(world), world.now);
        if std::mem::replace(&mut self.worker.seen, free) != free {
            self.skip_idle_rounds(now);
        }
        while self.worker.awake_at <= now
            && self.worker.misses < self.worker.jobs.len()
            && let Some(job) = self.worker.jobs.pop_front()
        {
            if !self.try_job(job, &mut free, world, orders) {
                self.worker.jobs.push_back(job);
                (self.worker.awake_at, self.worker.misses) = (now + self.mcad.backoff, self.worker.misses + 1);
            }
        }
        let Worker { jobs, awake_at, misses, alarm, .. } = &mut self.worker;
        if *misses < jobs.len() && std::mem::replace(alarm, *awake_at) != *awake_at {
            orders.alarm(*awake_at);
        }
    }
}

impl Controller for Dispatcher<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let (now, Some(wrapper)) = (world.now, self.wrapper(job, world)) else { return };
        match news {
            News::Submitted => {
                let place = PlaceInLine::of(job, wrapper.priority, now, world);
                let (first_poll, deadline, limit_at, force_at, back_at) =
                    (now + self.mcad.check_interval, NEVER, NEVER, NEVER, NEVER);
                self.states[job] =
                    State { place, first_poll, deadline, limit_at, force_at, back_at, ..State::default() };
                return;
            }
            News::Offered => return self.join(job, now),
            News::Deployed | News::Adopted => {
                if news == News::Adopted {
                    self.capacity.claim(job, wrapper.demand);
                }
                let state = &mut self.states[job];
                // An inner layer that redeploys the job does not restart the wait.
                if state.deadline == NEVER && wrapper.min_available > 0 {
                    state.deadline = now.saturating_add(wrapper.wait(state.requeues));
                }
                state.limit_at = state.limit_at.min(wrapper.limit.map_or(NEVER, |limit| now + limit));
            }
            News::Changed | News::Broken => {
                self.capacity.note_change(job);
                if now < self.states[job].deadline {
                    return;
                }
            }
            News::Timer => self.on_timer(job, wrapper, world, orders),
            News::Ended | News::Withdrawn => {
                self.release(job, wrapper, now);
                (self.states[job].limit_at, self.states[job].back_at) = (NEVER, NEVER);
                self.states[job].requeues = 0;
                if !self.line.is_empty() {
                    self.line.leave(&self.states[job].place);
                }
                if !self.worker.jobs.is_empty() && world.jobs[job].first_pod == crate::cluster::NONE {
                    self.worker.jobs.retain(|&other| other != job);
                }
            }
            News::Gone => {
                let state = &mut self.states[job];
                state.force_at = NEVER;
                if self.mcad.behavior == Behavior::Rewrite
                    && state.requeues > 0
                    && state.deadline == NEVER
                    && state.back_at == NEVER
                {
                    state.back_at = next_tick(state.requeued_at, DELETION_POLL, now) + self.mcad.time_out(wrapper);
                }
            }
            News::Lost { .. } | News::Removed { .. } => return,
        }
        self.arm(job, wrapper, world, orders);
    }

    fn settle(&mut self, world: &World, orders: &mut Orders) {
        if !self.line.is_empty() {
            self.serve_line(world, orders);
        } else if !self.worker.jobs.is_empty() {
            self.serve_worker(world, orders);
        }
    }
}
