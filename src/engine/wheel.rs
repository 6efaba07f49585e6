//! Timers that are not due soon, roughly sorted by the digits of their time in base 64.
//!
//! A timer lies at the level of the highest digit in which it differs from `base`, in the slot of that digit. So it
//! is moved only a few times, and always along with its neighbours, however many timers there are.

use super::Timer;
use crate::base::time::{NEVER, Time};

const DIGIT_BITS: u32 = 6;
const LEVELS: usize = Time::BITS.div_ceil(DIGIT_BITS) as usize;
/// A slot with more timers than this is split before it is handed out.
const BATCH: usize = 12;

#[derive(Default)]
pub struct Wheel {
    /// No timer is earlier.
    base: Time,
    slots: Vec<Vec<Timer>>,
    /// By level, a bit for each slot that has timers.
    filled: [u64; LEVELS],
    len: usize,
}

impl Wheel {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds all its timers to `timers`.
    pub fn empty_into(&mut self, timers: &mut Vec<Timer>) {
        timers.extend(std::mem::take(self).slots.into_iter().flatten());
    }

    /// Starts afresh with these timers, of which none is earlier than `base`.
    pub fn fill(&mut self, base: Time, timers: impl Iterator<Item = Timer>) {
        *self = Self { base, slots: vec![Vec::new(); LEVELS << DIGIT_BITS], ..Self::default() };
        timers.for_each(|timer| self.push(timer));
    }

    #[inline(never)]
    pub fn push(&mut self, timer: Timer) {
        let level = ((timer.time() ^ self.base) | 1).ilog2() / DIGIT_BITS;
        let digit = (timer.time() >> (level * DIGIT_BITS)) % 64;
        self.slots[64 * level as usize + digit as usize].push(timer);
        self.filled[level as usize] |= 1 << digit;
        self.len += 1;
    }

    /// Adds its first few timers to `timers`, and gives a time that they are before and the rest are not.
    pub fn hand_out(&mut self, timers: &mut Vec<Timer>) -> Time {
        while let Some(level) = self.filled.iter().position(|&filled| filled != 0) {
            let (digit, shift) = (self.filled[level].trailing_zeros(), level as u32 * DIGIT_BITS);
            self.filled[level] &= !(1 << digit);
            self.base = (self.base >> shift & !63 | Time::from(digit)) << shift;
            let mut slot = std::mem::take(&mut self.slots[64 * level + digit as usize]);
            self.len -= slot.len();
            let splits = level > 0 && slot.len() > BATCH;
            if splits {
                slot.drain(..).for_each(|timer| self.push(timer))
            } else {
                timers.append(&mut slot)
            }
            // A slot of a high level is not used again for long, so its memory is not kept.
            if slot.capacity() <= 256 {
                self.slots[64 * level + digit as usize] = slot;
            }
            if !splits && timers.len() >= BATCH / 3 && self.len > 0 {
                return self.base + (1 << shift);
            }
        }
        NEVER
    }
}
