//! A workload's own `retry` policy: a deadline for each attempt, and a growing pause between attempts.

mod knobs;

use crate::api::{
    Cause, Context, Controller, ControllerEntry, ControllerSetup, Deadline, News, Order, Orders, System, Watches,
    ladder,
};
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::time::{self, LONGEST, NEVER, SECOND, Time};
use crate::cluster::{JobId, Phase, World};
use crate::doc::Field;
use crate::doc::format::{Choice, Duration, POSITIVE, Real};
use crate::model::{Model, Owner, Restart};

pub const SYSTEM: System =
    System { controller: ControllerEntry::implied(read), knobs: knobs::KNOBS, ..System::named("retry") };

struct Policy {
    timeout: Time,
    most_attempts: u32,
    initial: Time,
    factor: f64,
    most: Time,
    jitter: &'static str,
}

/// By workload.
struct Policies(Vec<Option<Policy>>);

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let policies: Vec<_> = context.workloads.iter().map(|source| source.field.get("retry").section(policy)).collect();
    for (workload, _) in policies.iter().enumerate().filter(|pair| pair.1.is_some()) {
        for set in context.all_sets_mut(workload) {
            set.spec.restart = Restart::Never;
            set.spec.restarts_after.clear();
            set.owner = Owner::Attempt;
        }
    }
    policies.iter().any(Option::is_some).then(|| Box::new(Policies(policies)) as _)
}

fn policy(field: &Field) -> Policy {
    field.only(&["timeout", "maxAttempts", "backoff"]);
    let (timeout, backoff) = (field.get("timeout").opt(Duration), field.get("backoff"));
    if timeout == Some(0) {
        field.get("timeout").invalid("is zero, so no attempt could start; write a time such as 5m, or leave it out");
    }
    backoff.only(&["initial", "factor", "max", "jitter"]);
    Policy {
        timeout: timeout.unwrap_or(NEVER),
        most_attempts: field.get("maxAttempts").opt(POSITIVE).map_or(u32::MAX, |most| most as u32),
        initial: backoff.get("initial").or(Duration, SECOND),
        factor: backoff.get("factor").or(Real(1.0, 1e6), 2.0),
        most: backoff.get("max").opt(Duration).unwrap_or(LONGEST),
        jitter: backoff.get("jitter").or(Choice(&["none", "full", "equal", "decorrelated"]), "none"),
    }
}

impl Policy {
    /// After this many failed attempts, without jitter.
    fn plain_pause(&self, failures: u32) -> Time {
        let growth = libm::pow(self.factor, f64::from(failures - 1)).min(1e30);
        ((self.initial as f64 * growth).round() as Time).min(self.most)
    }

    fn pause(&self, failures: u32, previous: Time, draw: f64) -> Time {
        let between = |low: Time, high: Time| low + (high.saturating_sub(low) as f64 * draw) as Time;
        let plain = self.plain_pause(failures);
        match self.jitter {
            "full" => between(0, plain),
            "equal" => between(plain / 2, plain),
            "decorrelated" => between(self.initial, previous.saturating_mul(3)).min(self.most),
            _ => plain,
        }
    }
}

impl ControllerSetup for Policies {
    fn name(&self) -> &'static str {
        "retry"
    }

    fn governs(&self, workload: usize) -> bool {
        self.0[workload].is_some()
    }

    fn handles_failure(&self, workload: usize) -> bool {
        self.governs(workload)
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Retrier { policies: self, states: SideTable::default() }))
    }

    fn deadlines(&self, _: &Model, workload: usize) -> Vec<Deadline> {
        let timeout = self.0[workload].as_ref().map_or(NEVER, |policy| policy.timeout);
        let all = [("retry.timeout", timeout, Watches::Up), ("pod watch", 0, Watches::Recovery)];
        let timers = all.into_iter().filter(|timer| timer.1 != NEVER);
        timers
            .map(|(key, after, watches)| Deadline { key, after, late: 0, watches, then: "the attempt ends".into() })
            .collect()
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let describe = |policy: &Policy| {
            let pauses = ladder((1..policy.most_attempts).map(|failures| policy.plain_pause(failures)));
            let end = if policy.most_attempts == u32::MAX {
                "for ever".into()
            } else {
                format!("for {} attempts", policy.most_attempts)
            };
            let first = time::format(policy.initial);
            match policy.jitter {
                "decorrelated" => format!("Each pause is drawn between {first} and three times the last, {end}."),
                jitter => format!("Pauses between attempts: {pauses} (jitter: {jitter}), {end}."),
            }
        };
        workload.and_then(|workload| self.0[workload].as_ref()).map(describe).into_iter().collect()
    }
}

#[derive(Default)]
struct State {
    failures: u32,
    pause: Time,
    /// An attempt is under way.
    trying: bool,
}

struct Retrier<'a> {
    policies: &'a Policies,
    states: SideTable<State>,
}

impl Controller for Retrier<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let Some(policy) = &self.policies.0[world.jobs[job].workload as usize] else { return };
        let state = &mut self.states[job];
        let cause = match news {
            News::Submitted => return *state = State { pause: policy.initial, ..State::default() },
            News::Offered => return orders.give(job, Order::Pass),
            News::Adopted => return state.trying = true,
            News::Deployed => {
                state.trying = true;
                return orders.give(job, Order::Wake(world.now.saturating_add(policy.timeout)));
            }
            News::Withdrawn | News::Ended => {
                state.trying = false;
                return orders.give(job, Order::Wake(NEVER));
            }
            News::Timer if !state.trying => return orders.give(job, Order::Pass),
            News::Timer if world.jobs[job].phase != Phase::Running => Cause::Timeout("not ready within retry.timeout"),
            News::Lost { .. } if state.trying => Cause::Other("a pod was lost"),
            News::Broken if state.trying => Cause::Other("a pod could not be made"),
            _ => return,
        };
        (state.trying, state.failures) = (false, state.failures + 1);
        if state.failures >= policy.most_attempts {
            return orders.give(job, Order::Fail("retry.maxAttempts is used up"));
        }
        state.pause = policy.pause(
            state.failures,
            state.pause,
            world.jobs[job].key.named("jitter").with(state.failures.into()).unit(),
        );
        orders.give(job, Order::Requeue(cause));
        orders.give(job, Order::Wake(world.now.saturating_add(state.pause)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::tests::Rig;

    fn policy(jitter: &'static str) -> Policy {
        Policy { timeout: 60 * SECOND, most_attempts: 3, initial: 10 * SECOND, factor: 2.0, most: 50 * SECOND, jitter }
    }

    #[test]
    fn a_pause_grows_to_its_cap_and_jitter_draws_within_its_range() {
        for (jitter, failures, seconds) in [
            ("none", 1, 10),
            ("none", 3, 40),
            ("none", 4, 50),
            ("full", 3, 20),
            ("equal", 3, 30),
            ("decorrelated", 3, 35),
        ] {
            assert_eq!(policy(jitter).pause(failures, 20 * SECOND, 0.5), seconds * SECOND, "{jitter} {failures}");
        }
    }

    #[test]
    fn an_attempt_ends_at_its_timeout_until_none_is_left() {
        for (boot, story) in [
            (50, "0 dispatched, 50 ready, 3650 completed"),
            (100, "0 dispatched, 60 requeued, 70 dispatched, 130 requeued, 150 dispatched, 210 failed"),
        ] {
            assert_eq!(Rig::with_pods(2).starting(0, boot).story(Policies(vec![Some(policy("none"))])), story);
        }
    }
}
