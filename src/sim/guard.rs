//! Stops a run that is cancelled, hopeless or too large.

use super::{Stop, Watch};
use crate::base::limits::{EVENTS, LIVE_PODS};
use crate::base::time::{self, SECOND, Time};
use crate::cluster::{JobId, World};
use crate::doc::Error;
use std::sync::atomic::{AtomicBool, Ordering};

/// The limits are looked at after this many events and new pods.
const CHECK_EVERY: u64 = 4096;
/// An instant that settles this many times, and some more for each job and pod, is taken to do so for ever.
const MOST_ROUNDS: usize = 20_000;
/// A job that has had this many attempts, on average no further apart than this, is taken to spin for ever.
const SPINNING_ATTEMPTS: u32 = 10_000;
const SPINNING_PERIOD: Time = 10 * SECOND;
const REMEDY: &str = "give its timeout or its backoff (under `retry`, its manifest or its controller)";

pub struct Guard<'w> {
    cancel: Option<&'w AtomicBool>,
    most_events: Option<u64>,
    most_backlog: Option<u64>,
    pub events: u64,
    next_check: u64,
    /// The name of a job that is requeued too fast for the run ever to end.
    spinning: Option<String>,
}

impl<'w> Guard<'w> {
    pub fn new(watch: &Watch<'w>) -> Self {
        let &Watch { cancel, most_events, most_backlog, .. } = watch;
        Self { cancel, most_events, most_backlog, events: 0, next_check: 0, spinning: None }
    }

    /// Gives true when it is time to [`Self::check`].
    #[inline(always)]
    pub fn count_event(&mut self, world: &World) -> bool {
        self.events += 1;
        self.events + world.pods_made >= self.next_check
    }

    pub fn note_requeue(&mut self, job: JobId, world: &World) {
        let spent = world.now - world.jobs[job].submitted;
        if world.jobs[job].attempt == SPINNING_ATTEMPTS
            && (1..Time::from(SPINNING_ATTEMPTS) * SPINNING_PERIOD).contains(&spent)
        {
            self.spinning = Some(world.job_name(job));
        }
    }

    /// `backlog` counts the jobs that have never been ready.
    pub fn check(&mut self, world: &World, backlog: u64) -> Result<(), Stop> {
        self.next_check = self.events + world.pods_made + CHECK_EVERY;
        let refuse = |message: String| Err(Stop::Failed(Error::new(message)));
        let past = |most: Option<u64>, value: u64| most.is_some_and(|most| value > most);
        if self.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            Err(Stop::Cancelled)
        } else if past(self.most_events, self.events)
            || past(self.most_backlog, backlog)
            || (self.spinning.is_some() && self.most_events.is_some())
        {
            Err(Stop::Abandoned)
        } else if world.pods.live().max(world.jobs.live()) as u64 > LIVE_PODS.get() {
            refuse(format!(
                "at {} jobs still arrive faster than they end, and there are {}",
                when(world),
                LIVE_PODS.refusal()
            ))
        } else if let Some(name) = &self.spinning {
            let pace =
                format!("{SPINNING_ATTEMPTS} times, on average within {} of the last", time::format(SPINNING_PERIOD));
            refuse(format!("{name} was requeued {pace}, and time barely advances; {REMEDY} a longer time"))
        } else if self.events > EVENTS.get() {
            refuse(format!("at {} the run has had {}", when(world), EVENTS.refusal()))
        } else {
            Ok(())
        }
    }

    /// The present instant has settled `rounds` times.
    #[inline(always)]
    pub fn check_rounds(&mut self, rounds: usize, world: &World, backlog: u64) -> Result<(), Stop> {
        if rounds > MOST_ROUNDS { self.check_long_instant(rounds, world, backlog) } else { Ok(()) }
    }

    #[cold]
    fn check_long_instant(&mut self, rounds: usize, world: &World, backlog: u64) -> Result<(), Stop> {
        self.check(world, backlog)?;
        if rounds <= 8 * (world.jobs.ids().len() + world.pods.ids().len()) {
            return Ok(());
        }
        let busiest = world.jobs.ids().max_by_key(|&job| world.jobs[job].attempt);
        let name = busiest.map_or_else(|| "a job".into(), |job| world.job_name(job));
        let trouble = format!("time does not advance at {}: {name} is restarted or requeued without end", when(world));
        Err(Stop::Failed(Error::new(format!("{trouble}; {REMEDY} a time above zero"))))
    }
}

fn when(world: &World) -> String {
    let since_zero = world.now.checked_sub(world.model.run_in);
    since_zero.map_or("a time in the run-in".into(), |time| time::format(time / SECOND * SECOND))
}
