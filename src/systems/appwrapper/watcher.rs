//! The controller at work. Upstream looks at a job on a timer; here the next look that would find something wrong is
//! worked out whenever the job changes.

use super::settings::Settings;
use crate::api::{Cause, Controller, Loss, News, Order, Orders};
use crate::base::slab::SideTable;
use crate::base::time::{MINUTE, NEVER, SECOND, Time, next_tick};
use crate::cluster::{JobId, NONE, World};
use crate::model::Owner;

/// The time between looks at a job that is not yet healthy, and at one that is.
pub const EAGER: Time = 5 * SECOND;
pub const CALM: Time = MINUTE;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// Suspended or ended.
    #[default]
    Idle,
    Running,
    Resetting,
    /// Failed, with its pods left for someone to inspect.
    Lingering,
}

#[derive(Default)]
struct State {
    stage: Stage,
    retries: u32,
    /// When it was deployed, or its reset began.
    since: Time,
    healthy: bool,
    /// A look, and the time between looks from then on.
    looks: (Time, Time),
    /// When a look first finds a failed pod, and when one finds the job's own objects failed.
    failure_seen: Time,
    broken_seen: Time,
    terminal: bool,
    /// A Pod that is itself a component has the failure grace, unlike a failed Job.
    bare_pod_failed: bool,
    resume_at: Time,
    force_at: Time,
}

impl State {
    fn next_look(&self, time: Time) -> Time {
        next_tick(self.looks.0, self.looks.1, time)
    }

    /// When it will be reset if nothing changes, when that trouble is first seen, and why.
    fn verdict(&self, job: JobId, settings: &Settings, world: &World) -> (Time, Time, Cause) {
        if self.broken_seen != NEVER {
            (self.broken_seen, self.broken_seen.min(self.failure_seen), Cause::Other("a wrapped object failed"))
        } else if self.failure_seen != NEVER {
            (
                self.failure_seen + settings.failure_grace,
                self.failure_seen,
                Cause::Other("a pod failed, and the failure grace passed"),
            )
        } else if self.healthy {
            (NEVER, NEVER, Cause::Other(""))
        } else {
            let wanted = world.jobs[job].wanted;
            let all_exist = world.jobs[job].bound == wanted || world.live_pods(job).count() >= wanted as usize;
            let grace = if all_exist { settings.warmup_grace } else { settings.admission_grace };
            let look = self.next_look(world.now.max(self.since + grace));
            (look, look, Cause::Timeout("too few pods were Running after the grace period"))
        }
    }
}

pub struct Watcher<'a> {
    settings: &'a [Option<Settings>],
    states: SideTable<State>,
}

impl<'a> Watcher<'a> {
    pub fn new(settings: &'a [Option<Settings>]) -> Self {
        Self { settings, states: SideTable::default() }
    }
}

impl Controller for Watcher<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let Some(settings) = &self.settings[world.jobs[job].workload as usize] else { return };
        let (state, now) = (&mut self.states[job], world.now);
        let is_bare = |set: u32| world.class(job).sets[set as usize].owner == Owner::Nobody;
        match (news, state.stage) {
            (News::Submitted, _) => return *state = State { force_at: NEVER, ..State::default() },
            (News::Offered, _) => return orders.give(job, Order::Pass),
            (News::Deployed | News::Adopted, _) => {
                let (since, looks, retries) = (now, (now, EAGER), state.retries);
                let (failure_seen, broken_seen, force_at) = (NEVER, NEVER, NEVER);
                *state = State {
                    stage: Stage::Running,
                    retries,
                    since,
                    looks,
                    failure_seen,
                    broken_seen,
                    force_at,
                    ..State::default()
                };
            }
            (News::Changed, Stage::Running) => {
                let healthy = world.jobs[job].running >= world.jobs[job].wanted;
                if std::mem::replace(&mut state.healthy, healthy) != healthy {
                    state.looks = (state.next_look(now), if healthy { CALM } else { EAGER });
                }
            }
            (News::Lost { how: Loss::Failed(code), set, .. }, Stage::Running) => {
                state.failure_seen = state.failure_seen.min(state.next_look(now));
                state.terminal |= settings.is_terminal(code);
                state.bare_pod_failed |= is_bare(set);
            }
            // Someone else has deleted a component.
            (News::Lost { how: Loss::Evicted, set, .. }, Stage::Running) if is_bare(set) => {
                (state.terminal, state.bare_pod_failed) = (true, false)
            }
            (News::Broken, Stage::Running) if !state.bare_pod_failed => state.broken_seen = state.next_look(now),
            (News::Withdrawn | News::Ended, Stage::Running | Stage::Resetting) => {
                (state.stage, state.force_at) = (Stage::Idle, state.force_at.min(now + settings.force_after));
            }
            (News::Gone, _) => {
                state.force_at = NEVER;
                state.resume_at = state.resume_at.max(next_tick(state.since, EAGER, now));
            }
            (News::Timer, _) => on_timer(state, job, settings, world, orders),
            _ => return,
        }
        let due = match state.stage {
            Stage::Running => state.verdict(job, settings, world).0,
            Stage::Resetting if world.jobs[job].first_pod == NONE => state.resume_at,
            Stage::Lingering => state.resume_at,
            _ => NEVER,
        };
        orders.give(job, Order::Wake(due.min(state.force_at)));
    }
}

fn on_timer(state: &mut State, job: JobId, settings: &Settings, world: &World, orders: &mut Orders) {
    let now = world.now;
    if state.force_at <= now {
        state.force_at = NEVER;
        return orders.give(job, Order::Force);
    }
    match state.stage {
        Stage::Running => match state.verdict(job, settings, world) {
            (due, ..) if due > now => {}
            (_, seen, cause) if !state.terminal && state.retries < settings.retry_limit => {
                (state.stage, state.retries, state.since) = (Stage::Resetting, state.retries + 1, now);
                (state.resume_at, state.force_at) = (seen + settings.pause, now + settings.force_after);
                orders.give(job, Order::Requeue(cause));
            }
            _ => {
                (state.stage, state.resume_at) = (Stage::Lingering, now + settings.linger);
                orders.give(
                    job,
                    Order::Abandon(if state.terminal {
                        "a pod had a terminal exit code, or a component was deleted"
                    } else {
                        "retryLimit is used up"
                    }),
                );
            }
        },
        Stage::Resetting if world.jobs[job].first_pod == NONE && state.resume_at <= now => {
            state.stage = Stage::Idle;
            orders.give(job, Order::Pass);
        }
        Stage::Lingering => {
            (state.stage, state.force_at) = (Stage::Idle, now + settings.force_after);
            orders.give(job, Order::Delete);
        }
        _ => {}
    }
}
