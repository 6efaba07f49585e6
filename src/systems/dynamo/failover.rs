//! When no operator manages a namespace: after a crash, and while the operator cannot reach the API server.

use crate::base::dist::Dist;
use crate::base::random::{Key, Stream};
use crate::base::time::{self, MILLISECOND, NEVER, SECOND, Time, next_tick};
use crate::doc::Field;
use crate::doc::format::{Flag, POSITIVE};
use crate::model::Model;
use crate::read::{dist, gap, optional_dist};
use crate::stats::{Better, Metric, Prominence, Spec, Unit, Values};

const UNMANAGED_TIME: Metric =
    Metric::new(&Spec::new("unmanaged_s", "time unmanaged", Unit::Seconds, Better::Lower).shown_as(Prominence::Goal));
const FAILOVER_MEAN: Metric = Metric::new(
    &Spec::new("failover_mean_s", "mean failover", Unit::Seconds, Better::Lower).shown_as(Prominence::Column),
);
const FAILOVERS: Metric = Metric::new(&Spec::new("failovers", "failovers", Unit::Number, Better::Lower));
const FALSE_FAILOVERS: Metric = Metric::new(
    &Spec::new("false_failovers", "false failovers", Unit::Number, Better::Lower).shown_as(Prominence::Column),
);
pub const METRICS: &[Metric] = &[UNMANAGED_TIME, FAILOVER_MEAN, FAILOVERS, FALSE_FAILOVERS];

/// controller-runtime's leader election.
const LEADER_LEASE: Time = 15 * SECOND;
const LEADER_RENEWAL: Time = 2 * SECOND;
const LEADER_GIVES_UP: Time = 12 * SECOND;
const LONGEST_POLL: Time = 4400 * MILLISECOND;
/// More incidents than this in a run are not drawn; the namespace stays unmanaged.
const MOST_INCIDENTS: u64 = 10_000_000;

pub struct Operator {
    crashes: Option<Dist>,
    /// The time between them, and their length.
    stalls: Option<(Dist, Dist)>,
    restart: Dist,
    replicas: i64,
    elects: bool,
    /// For an operator that is restricted to a namespace: its lease's duration, and the renew interval.
    lease: Option<(Time, Time)>,
}

#[derive(Default)]
pub struct Gaps {
    spans: Vec<(Time, Time)>,
    /// These are of the measured time.
    unmanaged: Time,
    failovers: u32,
    false_failovers: u32,
    failover_time: Time,
}

impl Operator {
    pub fn read(field: &Field, config: &Field) -> Self {
        field.only(&["crashes", "stalls", "restart", "replicas"]);
        let scope = config.at("namespace.scope");
        let span = |key, default| super::duration(&scope.get(key), default * SECOND).max(1) as Time;
        let restricted = !config.at("namespace.restricted").text().is_empty();
        Self {
            crashes: field.get("crashes").section(|crashes| {
                crashes.only(&["every"]);
                gap(&crashes.get("every"))
            }),
            stalls: field.get("stalls").section(|stalls| {
                stalls.only(&["every", "for"]);
                (gap(&stalls.get("every")), dist(&stalls.get("for")))
            }),
            restart: optional_dist(&field.get("restart")).unwrap_or(Dist::Fixed(30 * SECOND)),
            replicas: field.get("replicas").or(POSITIVE, 1),
            elects: config.at("leaderElection.enabled").or(Flag, false),
            lease: restricted.then(|| (span("leaseDuration", 30) / SECOND * SECOND, span("leaseRenewInterval", 10))),
        }
    }

    /// After this many failed renewals in a row, an operator with a namespace lease exits.
    fn patience((duration, renewal): (Time, Time)) -> u64 {
        (duration / renewal).saturating_sub(1).max(1)
    }

    pub fn describe(&self) -> String {
        match self.lease {
            Some(lease @ (duration, renewal)) => format!(
                "After a crash its namespace is unmanaged for {} to {}. It exits after {} failed renewals in a row.",
                time::format(duration.saturating_sub(renewal)),
                time::format(duration),
                Self::patience(lease)
            ),
            None if self.elects => {
                "After a crash a standby takes over in 13 to 24s; a lone replica, 15 to 20s after its restart.".into()
            }
            None => "With no leader election, nothing is reconciled from a crash until the restart.".into(),
        }
    }

    /// None if nothing ever goes wrong.
    pub fn gaps(&self, model: &Model, key: Key) -> Option<Gaps> {
        let (stall_gaps, mut gaps) = (self.stalls.as_ref().map(|stalls| &stalls.0), Gaps::default());
        let next = |every: Option<&Dist>, kind: &str, number: u64, after: Time| {
            every.map_or(NEVER, |every| after.saturating_add(every.draw(key.named(kind).with(number)).max(1)))
        };
        let (mut crash, mut stall) =
            ((0, next(self.crashes.as_ref(), "crash", 0, 0)), (0, next(stall_gaps, "stall", 0, 0)));
        self.crashes.as_ref().or(stall_gaps)?;
        while crash.1.min(stall.1) <= model.end() {
            let (start, is_crash) = (crash.1.min(stall.1), crash.1 <= stall.1);
            let (kind, every, clock) =
                if is_crash { ("crash", self.crashes.as_ref(), &mut crash) } else { ("stall", stall_gaps, &mut stall) };
            let key = key.named(kind).with(clock.0).named("course");
            *clock = (clock.0 + 1, next(every, kind, clock.0 + 1, start));
            if crash.0 + stall.0 > MOST_INCIDENTS {
                gaps.add(model, start, NEVER, None);
                break;
            } else if gaps.managed_from(start) == start {
                let length =
                    self.stalls.as_ref().filter(|_| !is_crash).map(|stalls| stalls.1.draw(key.named("length")));
                let (end, failed_over) = self.course(start, length, key);
                gaps.add(model, start, end, failed_over.then_some(!is_crash));
            }
        }
        Some(gaps)
    }

    /// When the namespace is managed again after a crash, or a stall of some length, and whether the operator lost it.
    fn course(&self, start: Time, stall: Option<Time>, key: Key) -> (Time, bool) {
        let (mut draws, reachable) = (key.stream(), start.saturating_add(stall.unwrap_or(0)));
        // The last renewal can lie before time 0.
        let renewed = |interval: Time, draws: &mut Stream| start as i128 - (interval as f64 * draws.unit()) as i128;
        let after = |from: i128, span: Time| (from + i128::from(span)).clamp(0, NEVER.into()) as Time;
        let (leader_renewed, lease_renewed) =
            (renewed(LEADER_RENEWAL, &mut draws), renewed(self.lease.map_or(0, |lease| lease.1), &mut draws));
        let lapse = self.lease.map_or(NEVER, |lease| after(lease_renewed, lease.0));
        let gives_up = self.lease.map_or(NEVER, |lease| after(lease_renewed, Self::patience(lease) * lease.1));
        let gives_up = gives_up.min(if self.elects { after(leader_renewed, LEADER_GIVES_UP) } else { NEVER });
        let exit = match stall {
            None => start,
            Some(_) if gives_up < reachable => gives_up,
            Some(_) => {
                let renews = self.lease.map_or(0, |lease| next_tick(after(lease_renewed, lease.1), lease.1, reachable));
                return (reachable.min(lapse), lapse < renews);
            }
        };
        let restarted = exit.saturating_add(self.restart.draw(key.named("restart"))).max(reachable);
        let mut back = if self.elects { takeover(restarted, &mut draws) } else { restarted };
        if self.elects && self.replicas > 1 {
            back = back.min(takeover(first_poll(after(leader_renewed, 0), &mut draws), &mut draws));
        }
        (back.min(lapse).max(start), true)
    }
}

fn poll_gap(draws: &mut Stream) -> Time {
    LEADER_RENEWAL + ((LONGEST_POLL - LEADER_RENEWAL) as f64 * draws.unit()) as Time
}

/// A standby's first poll after `time`. It has been polling for a long while.
fn first_poll(time: Time, draws: &mut Stream) -> Time {
    let mut elapsed = 0;
    while elapsed < 60 * SECOND {
        elapsed += poll_gap(draws);
    }
    time + elapsed - 60 * SECOND
}

/// When a candidate that `saw` the lease last change takes it.
fn takeover(saw: Time, draws: &mut Stream) -> Time {
    let mut elapsed = 0;
    while elapsed < LEADER_LEASE {
        elapsed += poll_gap(draws);
    }
    saw.saturating_add(elapsed)
}

impl Gaps {
    /// With a failover, whether it was a false one: the operator was healthy.
    fn add(&mut self, model: &Model, start: Time, end: Time, failover: Option<bool>) {
        self.spans.push((start, end));
        self.unmanaged += model.measured(start, end);
        if let Some(falsely) = failover.filter(|_| model.window().contains(&start)) {
            (self.failovers, self.false_failovers) = (self.failovers + 1, self.false_failovers + u32::from(falsely));
            self.failover_time = self.failover_time.saturating_add(end - start);
        }
    }

    /// The first instant from `time` on at which an operator is at work.
    pub fn managed_from(&self, time: Time) -> Time {
        self.spans[..self.spans.partition_point(|span| span.0 <= time)].last().map_or(time, |span| span.1.max(time))
    }

    pub fn report(&self, values: &mut Values) {
        values[UNMANAGED_TIME] = time::seconds(self.unmanaged);
        values[FAILOVERS] = self.failovers.into();
        values[FALSE_FAILOVERS] = self.false_failovers.into();
        values[FAILOVER_MEAN] = time::seconds(self.failover_time) / f64::from(self.failovers);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_namespace_is_unmanaged_until_a_restart_a_takeover_or_the_end_of_its_lease() {
        let lease = Some((30 * SECOND, 10 * SECOND));
        for (replicas, elects, lease, stall, seconds, fails_over) in [
            (1, false, None, None, 100..=100, true),
            (1, false, None, Some(5), 5..=5, false),
            (1, false, lease, None, 20..=30, true),
            (1, true, None, None, 115..=120, true),
            (2, true, None, None, 13..=24, true),
            (2, true, None, Some(5), 5..=5, false),
        ] {
            let operator =
                Operator { crashes: None, stalls: None, restart: Dist::Fixed(100 * SECOND), replicas, elects, lease };
            for draw in 0..50 {
                let (end, failed_over) =
                    operator.course(1000 * SECOND, stall.map(|stall| stall * SECOND), Key::default().with(draw));
                assert!(seconds.contains(&(end / SECOND - 1000)) && failed_over == fails_over, "{seconds:?}: {end}");
            }
        }
    }
}
