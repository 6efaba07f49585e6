//! What happens to one Workload: it is admitted, becomes ready, is evicted, and gives back its quota.

use super::admission::Admission;
use super::cycle::{Entry, Step};
use super::demand::add_cost;
use super::ledger::{Grant, Holder};
use super::members::{AfterEviction, Member, PodsReady, Replicas};
use super::workload::{EPOCH, NOT_READY, NOT_RECOVERED, NOT_SCHEDULED, Reason, Standing, Workload};
use crate::api::{Cause, Loss, News, Order, Orders, Submission};
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{JobId, Origin, Phase, World};
use crate::policy::line::PlaceInLine;
use crate::policy::quota::Charge;
use std::cmp::Reverse;

/// A backoff is lengthened by up to this share.
const JITTER: f64 = 0.0001;
/// A job that is preempted twice at one instant stays out for this long, so that time moves on while queues fight.
const ROUND_TRIP: Time = SECOND;

impl<'a> Admission<'a> {
    #[inline]
    pub fn member(&self, job: JobId, world: &World) -> &'a Member {
        self.kueue.members[world.jobs[job].workload as usize].as_ref().expect("only its own jobs are told to it")
    }

    #[inline]
    pub fn hear_of_job(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let (now, member) = (world.now, self.member(job, world));
        if news == News::Submitted {
            return self.create(job, member, world, orders);
        }
        let Ok(queue) = member.queue else { return };
        let workload = &mut self.workloads[job];
        match news {
            News::Offered if self.kueue.faults[world.jobs[job].class as usize].is_some() => return,
            News::Offered => {
                let backoff = world.past(job).map_or(0, |past| past.backoff_left);
                workload.back_at = now.saturating_add(backoff);
                if backoff == 0 {
                    return if self.rota.is_retry_due(queue) {
                        self.newcomers.push(job)
                    } else {
                        self.join_if_free(job, now)
                    };
                }
            }
            News::Adopted => self.adopt(job, world),
            News::Changed if workload.standing == Standing::Admitted => {
                if self.kueue.demands[world.jobs[job].class as usize].can_shrink {
                    self.reclaim_succeeded(job, world);
                }
                if !self.note_readiness(job, member, world) {
                    return;
                }
            }
            News::Lost { how: Loss::Evicted | Loss::Stranded, .. } if workload.is_pinned => {
                self.replace_lost_nodes(job, world, orders)
            }
            News::Timer if workload.standing == Standing::Admitted => self.on_deadline(job, world, orders),
            News::Timer => {
                orders.give(job, Order::Tell("its backoff is over, and it waits for quota or its turn"));
                self.join_if_free(job, now)
            }
            News::Ended | News::Withdrawn => self.withdraw(job, queue, world),
            News::Gone if member.holds_until_gone && workload.preempted_for.is_none() => {
                return self.release(job, world);
            }
            _ => return,
        }
        self.arm(job, now, orders);
    }

    #[inline]
    fn create(&mut self, job: JobId, member: &Member, world: &World, orders: &mut Orders) {
        let (state, past) = (&world.jobs[job], world.past(job));
        let created = (EPOCH + world.now).saturating_sub(past.map_or(0, |past| past.age));
        let keeps_place = self.kueue.config.wait.as_ref().is_none_or(|wait| wait.keeps_place);
        let timed_out = past.and_then(|past| past.since_timeout).filter(|_| !keeps_place);
        let time = timed_out.map_or(created, |since| (EPOCH + world.now).saturating_sub(since));
        let class = self.kueue.demands[state.class as usize].line;
        let used = past.filter(|_| member.most_admitted != NEVER).map_or(0, |past| past.admitted_before);
        self.workloads[job] = Workload {
            place: PlaceInLine { class, ..PlaceInLine::of(job, member.priority, time, world) },
            created,
            back_at: NEVER,
            time_left: member.most_admitted.saturating_sub(used),
            timeouts: past.map_or(0, |past| past.timeouts),
            ..Workload::default()
        };
        if past.is_some_and(|past| past.is_explained) {
            self.unexplained.push(job);
        }
        if let Some(replicas) = &member.replicas {
            split(job, replicas, world, orders);
        }
    }

    #[inline]
    pub fn join_if_free(&mut self, job: JobId, now: Time) {
        let workload = &mut self.workloads[job];
        if workload.standing == Standing::Outside && workload.back_at <= now {
            workload.standing = Standing::Waiting;
            workload.back_at = NEVER;
            if self.waiting.join(workload.place) {
                self.rota.wake(self.kueue.lines.of(&workload.place).queue);
            }
        }
    }

    /// Sets the job's timer for whatever comes next.
    #[inline]
    pub fn arm(&self, job: JobId, now: Time, orders: &mut Orders) {
        let workload = &self.workloads[job];
        let due = match workload.standing {
            Standing::Admitted => workload.ready_due.min(workload.scheduled_due).min(workload.limit_due),
            _ if workload.back_at > now => workload.back_at,
            _ => NEVER,
        };
        orders.give(job, Order::Wake(due));
    }

    /// The job's grant is on the ledger already.
    #[inline]
    pub fn admit(&mut self, entry: Entry, world: &World, orders: &mut Orders) {
        let (job, assignment) = (entry.place.job, entry.assignment);
        let (demand, mut picks) = (&self.kueue.demands[world.jobs[job].class as usize], &assignment.picks[..]);
        for (set, own) in (0..).zip(&demand.sets) {
            let (route, before) = (own.route(picks), world.choice(job, set));
            picks = &picks[own.needs.len()..];
            if route != before.route || world.jobs[job].attempt > 0 {
                orders.give(job, Order::Route { set, route });
            }
            if own.min_count < own.count {
                let completions = world.class(job).sets[set as usize].management.completions;
                let left = completions.map_or(own.count, |all| all.saturating_sub(world.succeeded(job, set)).max(1));
                orders.give(job, Order::Resize { set, count: assignment.reduced_count.unwrap_or(own.count).min(left) });
            }
        }
        self.begin_admission(job, 0, world);
        if !assignment.requests.is_empty() {
            self.pin(job, orders);
        }
        orders.give(job, Order::Pass);
        self.arm(job, world.now, orders);
    }

    /// The job was admitted this long `ago`.
    #[inline]
    pub fn begin_admission(&mut self, job: JobId, ago: Time, world: &World) {
        let (workload, wait) = (&mut self.workloads[job], self.kueue.config.wait.as_ref());
        let due = |span: Time| if span == NEVER { NEVER } else { world.after(span.saturating_sub(ago)) };
        self.admissions += 1;
        self.unready += 1;
        workload.standing = Standing::Admitted;
        workload.ready = false;
        workload.was_ready = false;
        workload.place.time = workload.created;
        workload.limit_due = due(workload.time_left);
        workload.ready_due = wait.map_or(NEVER, |wait| due(wait.timeout));
        workload.scheduled_due = wait.map_or(NEVER, |wait| due(wait.unscheduled));
        let admission = Reverse(((EPOCH + world.now).saturating_sub(ago), self.admissions));
        workload.holder =
            Holder { stays: true, priority: workload.place.priority.0, admission, job, ..Holder::default() };
        if self.kueue.keeps_holders[workload.grant.queue] {
            self.holders.insert(workload.grant.queue, workload.holder);
        }
        self.account(job, 1, world);
    }

    #[inline]
    fn account(&mut self, job: JobId, sign: i64, world: &World) {
        let Workload { grant, place, .. } = &self.workloads[job];
        self.consumption.book(grant.queue, self.kueue.lines.of(place).lane, &grant.charge, sign, world.now);
        self.figures.book(grant, sign, world);
    }

    /// Gives back the quota of pods that have succeeded and that no others will follow.
    #[cold]
    fn reclaim_succeeded(&mut self, job: JobId, world: &World) {
        let (demand, mut needed) = (&self.kueue.demands[world.jobs[job].class as usize], Charge::new());
        for (set, own) in (0..).zip(&demand.sets) {
            let now = world.choice(job, set);
            for (need, choice) in own.choices(now.route) {
                let offer = &self.kueue.queues.all[demand.queue].groups[need.group].offers[choice.offer];
                need.costs(&offer.columns, now.count).for_each(|cost| add_cost(&mut needed, cost));
            }
        }
        let Workload { grant, place, .. } = &mut self.workloads[job];
        if needed.iter().any(|cost| grant.charge.iter().all(|held| held.0 != cost.0)) {
            // It was adopted with other flavors than those of its route.
            return;
        }
        let mut freed = Grant { queue: grant.queue, ..Grant::default() };
        for (column, amount) in &mut grant.charge {
            let kept = needed.iter().find(|cost| cost.0 == *column).map_or(0, |cost| cost.1.min(*amount));
            freed.charge.extend((kept < *amount).then_some((*column, *amount - kept)));
            *amount = kept;
        }
        grant.charge.retain(|cost| cost.1 > 0);
        if !freed.charge.is_empty() {
            self.ledger.book(&freed, -1, world);
            self.figures.book(&freed, -1, world);
            self.consumption.shrink(freed.queue, self.kueue.lines.of(place).lane, &freed.charge, world.now);
            self.rota.note_freed(freed.queue);
        }
    }

    /// Gives false if no deadline has moved.
    #[inline]
    pub fn note_readiness(&mut self, job: JobId, member: &Member, world: &World) -> bool {
        let (workload, counts) = (&mut self.workloads[job], &world.jobs[job]);
        let is_bound = counts.phase.is_dispatched() && counts.bound >= counts.wanted;
        let is_newly_bound = is_bound && std::mem::replace(&mut workload.scheduled_due, NEVER) != NEVER;
        let ready = match member.pods_ready {
            PodsReady::AllReady => counts.ready >= counts.wanted,
            PodsReady::AllRunning => counts.running >= counts.wanted,
            PodsReady::FirstSetRunning => world.live_pods(job).any(|pod| pod.set == 0 && pod.running),
        };
        if std::mem::replace(&mut workload.ready, ready) == ready {
            return is_newly_bound;
        }
        self.unready = if ready { self.unready - 1 } else { self.unready + 1 };
        let recovery = self.kueue.config.wait.as_ref().filter(|_| !ready).map_or(NEVER, |wait| wait.recovery);
        workload.was_ready = true;
        workload.scheduled_due = NEVER;
        workload.ready_due = world.after(recovery);
        true
    }

    fn on_deadline(&mut self, job: JobId, world: &World, orders: &mut Orders) {
        let (member, now) = (self.member(job, world), world.now);
        let workload = &mut self.workloads[job];
        if workload.limit_due <= now {
            return orders.give(job, Order::Fail("deactivated, as max-exec-time-seconds passed"));
        }
        let is_late = workload.ready_due.min(workload.scheduled_due) <= now;
        let Some(wait) = self.kueue.config.wait.as_ref().filter(|_| is_late) else { return };
        workload.timeouts += 1;
        let is_renewed = member.after_eviction == AfterEviction::Renewed;
        if workload.timeouts > wait.most_backoffs && !is_renewed {
            return orders
                .give(job, Order::Fail("deactivated, as it was not ready in time and backoffLimitCount is used up"));
        }
        let reason = match workload.was_ready {
            true => NOT_RECOVERED,
            false if workload.scheduled_due <= now => NOT_SCHEDULED,
            false => NOT_READY,
        };
        let delay = if is_renewed { 0 } else { wait.backoff(workload.timeouts) };
        let jitter = delay as f64 * JITTER * world.jobs[job].key.named("kueue").with(workload.timeouts.into()).unit();
        let back_at = (now.saturating_add(delay).saturating_add(jitter as Time) / SECOND * SECOND).max(now);
        workload.place.time = if wait.keeps_place { workload.created } else { EPOCH + now };
        self.end_admission(job, now);
        self.evict(job, reason, back_at, world, orders);
    }

    /// Marks a victim, unless it has left since it was picked.
    pub fn preempt(&mut self, victim: Holder, reason: Reason, for_queue: usize, world: &World, orders: &mut Orders) {
        let (job, workload) = (victim.job, &mut self.workloads[victim.job]);
        if workload.holder.admission != victim.admission {
            return;
        }
        if workload.standing == Standing::Admitted {
            workload.preempted_for = Some(reason);
            self.figures.note_preemption(for_queue, workload.grant.queue, world);
            self.end_admission(job, world.now);
            self.put_first_to_go(job);
            self.victims.push(job);
        } else if workload.standing == Standing::Leaving && world.jobs[job].phase == Phase::Ended {
            // A failed AppWrapper may be keeping its pods.
            orders.give(job, Order::Delete);
        }
    }

    pub fn evict_victim(&mut self, job: JobId, world: &World, orders: &mut Orders) {
        let workload = &mut self.workloads[job];
        let Some(reason) = workload.preempted_for.take() else { return };
        let is_repeated = workload.preempted_at.replace(world.now) == Some(world.now);
        self.evict(job, reason, world.after(if is_repeated { ROUND_TRIP } else { 0 }), world, orders);
        self.arm(job, world.now, orders);
    }

    /// The job keeps its quota for now.
    #[inline]
    pub fn end_admission(&mut self, job: JobId, now: Time) {
        let workload = &mut self.workloads[job];
        workload.standing = Standing::Leaving;
        workload.time_left = if workload.limit_due == NEVER { NEVER } else { workload.limit_due.saturating_sub(now) };
    }

    /// Deletes the pods of a job whose admission has ended. It may join its queue again at `back_at`.
    pub fn evict(&mut self, job: JobId, reason: Reason, back_at: Time, world: &World, orders: &mut Orders) {
        let member = self.member(job, world);
        let workload = &mut self.workloads[job];
        if member.after_eviction == AfterEviction::Ended {
            return orders.give(job, Order::Fail("evicted, and nothing makes a bare pod anew"));
        } else if member.after_eviction == AfterEviction::Renewed {
            workload.created = EPOCH + world.now;
            workload.place.time = workload.created;
            workload.time_left = member.most_admitted;
        }
        workload.back_at = back_at;
        orders.give(job, Order::Requeue(Cause::Named(reason)));
        self.release_or_hold(job, world);
    }

    /// The job has ended, or an outer gate has taken it back.
    #[inline]
    fn withdraw(&mut self, job: JobId, queue: usize, world: &World) {
        let workload = &mut self.workloads[job];
        workload.back_at = NEVER;
        workload.preempted_for = None;
        match workload.standing {
            Standing::Outside => return,
            Standing::Waiting => {
                workload.standing = Standing::Outside;
                self.waiting.leave(&workload.place);
                return self.rota.stir(queue);
            }
            Standing::Chosen => {
                workload.standing = Standing::Outside;
                self.ledger.book(&workload.grant, -1, world);
                self.steps.retain(|step| !matches!(step, Step::Admit(entry) if entry.place.job == job));
                return self.rota.note_freed(queue);
            }
            Standing::Admitted => self.end_admission(job, world.now),
            Standing::Leaving => {}
        }
        self.release_or_hold(job, world);
    }

    #[inline]
    fn release_or_hold(&mut self, job: JobId, world: &World) {
        if self.member(job, world).holds_until_gone { self.put_first_to_go(job) } else { self.release(job, world) }
    }

    /// A job that is leaving anyway is the first choice of any preemptor.
    fn put_first_to_go(&mut self, job: JobId) {
        let Workload { holder, grant, .. } = &mut self.workloads[job];
        let was_kept = self.holders.remove(grant.queue, holder);
        holder.stays = false;
        if was_kept {
            self.holders.insert(grant.queue, *holder);
        }
        self.rota.stir(grant.queue);
    }

    #[inline]
    fn release(&mut self, job: JobId, world: &World) {
        let workload = &mut self.workloads[job];
        if workload.standing != Standing::Leaving {
            return;
        }
        workload.standing = Standing::Outside;
        workload.is_pinned = false;
        self.unready -= usize::from(!workload.ready);
        self.ledger.book(&workload.grant, -1, world);
        self.holders.remove(workload.grant.queue, &workload.holder);
        self.rota.note_freed(workload.grant.queue);
        if !workload.grant.seats.is_empty() {
            self.kueue.topology_queues.iter().for_each(|&queue| self.rota.stir(queue));
        }
        self.account(job, -1, world);
        self.join_if_free(job, world.now);
    }
}

/// Cuts a job down to one replica, and submits a job for each of the others.
fn split(job: JobId, replicas: &Replicas, world: &World, orders: &mut Orders) {
    let state = &world.jobs[job];
    (0..).zip(&replicas.pods).for_each(|(set, &count)| orders.give(job, Order::Resize { set, count }));
    for replica in (1..replicas.count).filter(|_| state.origin != Origin::Controller) {
        orders.submit(Submission {
            name: format!("{}-replica-{replica}", world.job_name(job)),
            class: state.class,
            work: Some(state.work),
            age: 0,
            measured: state.measured,
            adoption: None,
        });
    }
}
