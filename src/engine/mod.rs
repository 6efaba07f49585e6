//! The timer queue. It knows nothing of what timers mean.
//!
//! **The tie rule.** Timers come out by time; at one instant by `kind`, lowest first; within a kind by `rank`,
//! then by `subject`. Nothing depends on the order of insertion.
//!
//! Timers are never cancelled. Their owner remembers the time it waits for and drops any other when it comes out.

mod heap;
mod wheel;

use crate::base::time::{NEVER, Time};
pub use heap::Heap;
use wheel::Wheel;

const RANK_BITS: u32 = 26;
const CROWDED: usize = 192;

/// Time, kind (6 bits), rank and subject in one integer, so that one comparison applies the whole tie rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(u128);

impl Timer {
    /// Only the low 26 bits of `rank` count.
    #[inline]
    pub fn new(time: Time, kind: u8, rank: u64, subject: u32) -> Self {
        let order = u64::from(kind) << RANK_BITS | rank & ((1 << RANK_BITS) - 1);
        Self(u128::from(time) << 64 | u128::from(order << 32 | u64::from(subject)))
    }

    #[inline]
    pub fn time(self) -> Time {
        (self.0 >> 64) as Time
    }

    #[inline]
    pub fn kind(self) -> u8 {
        (self.0 as u64 >> (32 + RANK_BITS)) as u8
    }

    #[inline]
    pub fn subject(self) -> u32 {
        self.0 as u32
    }
}

/// The next few timers in a heap, and the rest in a wheel. A short queue has only the heap.
pub struct Queue {
    soon: Heap,
    later: Wheel,
    /// The heap has the timers before this time. It is never empty while the wheel has any.
    boundary: Time,
    /// The heap is cut back when it grows to this size.
    crowded: usize,
    /// When the first timer is due.
    next_time: Time,
}

impl Default for Queue {
    fn default() -> Self {
        Self { soon: Heap::default(), later: Wheel::default(), boundary: NEVER, crowded: CROWDED, next_time: NEVER }
    }
}

impl Queue {
    #[inline]
    pub fn len(&self) -> usize {
        self.soon.0.len() + self.later.len()
    }

    #[inline(always)]
    pub fn first(&self) -> Option<Timer> {
        self.soon.first()
    }

    /// When the next timer is due.
    #[inline(always)]
    pub fn next_time(&self) -> Time {
        self.next_time
    }

    /// A timer at [`NEVER`] is left out.
    #[inline(always)]
    pub fn push(&mut self, timer: Timer) {
        if timer.time() < self.boundary {
            self.next_time = self.next_time.min(timer.time());
            self.soon.push(timer);
            if self.soon.0.len() >= self.crowded {
                self.retain(|_| true);
            }
        } else if timer.time() != NEVER {
            self.later.push(timer);
        }
    }

    /// The next timer, if it is due at `now`.
    #[inline(always)]
    pub fn pop_at(&mut self, now: Time) -> Option<Timer> {
        if self.next_time != now {
            return None;
        }
        let first = self.first()?;
        self.soon.drop_first();
        match self.first() {
            Some(next) => self.next_time = next.time(),
            None => self.refill(),
        }
        Some(first)
    }

    fn refill(&mut self) {
        self.boundary = self.later.hand_out(&mut self.soon.0);
        // What is sorted is a heap.
        self.soon.0.sort_unstable();
        self.next_time = self.first().map_or(NEVER, Timer::time);
    }

    /// Drops the timers that nobody waits for any more, and divides the rest anew.
    #[cold]
    pub fn retain(&mut self, awaited: impl Fn(Timer) -> bool) {
        let mut timers = std::mem::take(&mut self.soon.0);
        self.later.empty_into(&mut timers);
        timers.retain(|&timer| awaited(timer));
        self.later.fill(timers.iter().map(|timer| timer.time()).min().unwrap_or(0), timers.into_iter());
        self.refill();
        self.crowded = CROWDED.max(2 * self.soon.0.len()).max(self.later.len() / 8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::base::seeded(48))]

        #[test]
        fn events_come_out_by_time_kind_rank_and_subject(
            steps in prop::collection::vec(prop::option::weighted(0.7, (0..99u64, 0..64u8, 0..3u64, 0..9u32)), 0..1500)
        ) {
            let (mut queue, mut sorted) = (Queue::default(), Vec::new());
            for step in steps.into_iter().chain([None; 1500]) {
                if let Some((time, kind, rank, subject)) = step {
                    // Times of every size, many of them equal.
                    let time = time << (7 * subject);
                    queue.push(Timer::new(time, kind, rank, subject));
                    sorted.push((time, kind, rank, subject));
                    sorted.sort_by(|a, b| b.cmp(a));
                } else {
                    let got = queue.pop_at(queue.next_time()).map(|e| (e.time(), e.kind(), e.subject()));
                    prop_assert_eq!(got, sorted.pop().map(|(time, kind, _, subject)| (time, kind, subject)));
                }
            }
        }
    }
}
