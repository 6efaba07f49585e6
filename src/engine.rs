//! The event queue. It knows nothing of what events mean.
//!
//! **The tie rule.** Events come out by time; at one instant by `kind`, lowest first; within a kind by `rank`,
//! then by `subject`. Nothing depends on the order of insertion.
//!
//! Events are never cancelled. Their owner remembers the time it waits for and drops any other when it comes out.

use crate::base::time::{NEVER, Time};

const RANK_BITS: u32 = 26;

/// Time, kind (6 bits), rank and subject in one integer, so that one comparison applies the whole tie rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event(u128);

impl Event {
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

/// A min-heap with four children to a parent: half as deep as a binary one, with siblings side by side in memory.
#[derive(Default)]
pub struct Queue {
    heap: Vec<Event>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    /// When the next event is due.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.heap.first().map_or(NEVER, |event| event.time())
    }

    /// An event at [`NEVER`] is left out.
    #[inline]
    pub fn push(&mut self, event: Event) {
        if event.time() != NEVER {
            self.heap.push(event);
            self.rise(self.heap.len() - 1, event);
        }
    }

    #[inline]
    fn rise(&mut self, mut hole: usize, event: Event) {
        while hole > 0 && event < self.heap[(hole - 1) / 4] {
            self.heap[hole] = self.heap[(hole - 1) / 4];
            hole = (hole - 1) / 4;
        }
        self.heap[hole] = event;
    }

    /// The next event, if it is due at `now`.
    #[inline]
    pub fn pop_at(&mut self, now: Time) -> Option<Event> {
        let first = *self.heap.first().filter(|event| event.time() == now)?;
        let last = self.heap.pop()?;
        if self.heap.is_empty() {
            return Some(first);
        }
        // The hole goes all the way down without a branch on the data; the last event seldom rises far from there.
        let mut hole = 0;
        while let Some(children) = self.heap.get(4 * hole + 1..4 * hole + 5) {
            let left = usize::from(children[1] < children[0]);
            let right = 2 + usize::from(children[3] < children[2]);
            let least = 4 * hole + 1 + std::hint::select_unpredictable(children[right] < children[left], right, left);
            self.heap[hole] = self.heap[least];
            hole = least;
        }
        if let Some(least) = (4 * hole + 1..self.heap.len()).min_by_key(|&child| self.heap[child]) {
            self.heap[hole] = self.heap[least];
            hole = least;
        }
        self.rise(hole, last);
        Some(first)
    }

    /// Drops the events that nobody waits for any more.
    pub fn retain(&mut self, awaited: impl Fn(Event) -> bool) {
        self.heap.retain(|&event| awaited(event));
        self.heap.sort_unstable();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::base::seeded(256))]

        #[test]
        fn events_come_out_by_time_kind_rank_and_subject(
            steps in prop::collection::vec(prop::option::weighted(0.7, (0..9u64, 0..64u8, 0..3u64, 0..9u32)), 0..300)
        ) {
            let (mut queue, mut sorted) = (Queue::default(), Vec::new());
            for step in steps.into_iter().chain([None; 300]) {
                if let Some((time, kind, rank, subject)) = step {
                    queue.push(Event::new(time, kind, rank, subject));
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
