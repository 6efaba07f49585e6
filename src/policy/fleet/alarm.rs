//! The next time at which a loop runs.

use crate::api::Orders;
use crate::base::time::{NEVER, Time};

pub struct Alarm(Time);

impl Alarm {
    pub const OFF: Self = Self(NEVER);

    pub fn due(&self) -> Time {
        self.0
    }

    /// Makes it ring at this time, unless it rings sooner.
    #[inline]
    pub fn at_latest(&mut self, time: Time, orders: &mut Orders) {
        if time < self.0 {
            self.set(time, orders);
        }
    }

    pub fn set(&mut self, time: Time, orders: &mut Orders) {
        if std::mem::replace(&mut self.0, time) != time {
            orders.alarm(time);
        }
    }

    /// Whether its time has come. It is then off.
    pub fn rings(&mut self, now: Time) -> bool {
        let rings = self.0 <= now;
        self.0 = if rings { NEVER } else { self.0 };
        rings
    }
}
