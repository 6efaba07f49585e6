//! The kernel's timers. None is ever cancelled: its owner remembers the time that it waits for, and drops any other.

use crate::base::time::Time;
use crate::engine::{Queue, Timer};

/// What a timer is for, in the order in which they come at one instant.
#[derive(Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Due {
    Completion,
    Repair,
    OutageEnd,
    Failure,
    OutageStart,
    /// Kubernetes notices that a node is down.
    Notice,
    NodeJoin,
    Pull,
    Bottleneck,
    Step,
    /// A container crashes, or a probe kills it.
    Exit,
    /// The drains that a disruption budget holds up try again.
    Drain,
    /// A controller's own alarm.
    Alarm,
    /// A controller's timer for a job. Each controller has a number of its own, from this one on.
    Wake,
}

impl Due {
    #[inline(always)]
    pub fn of(timer: Timer) -> Self {
        Self::from_repr(timer.kind()).unwrap_or(Self::Wake)
    }

    /// Whose a `Wake` timer is.
    pub fn controller(timer: Timer) -> u8 {
        timer.kind() - Self::Wake as u8
    }
}

pub struct Agenda {
    pub timers: Queue,
    /// The latest instant of the run. Later timers are left out.
    end: Time,
}

impl Agenda {
    pub fn until(end: Time) -> Self {
        Self { timers: Queue::default(), end }
    }

    /// Timers of one kind at one instant come by `rank`, and then by `subject`.
    #[inline(always)]
    pub fn plan(&mut self, time: Time, due: Due, rank: u64, subject: u32) {
        if time <= self.end {
            self.timers.push(Timer::new(time, due as u8, rank, subject));
        }
    }

    pub fn plan_wake(&mut self, time: Time, controller: u8, rank: u64, job: u32) {
        if time <= self.end {
            self.timers.push(Timer::new(time, Due::Wake as u8 + controller, rank, job));
        }
    }
}
