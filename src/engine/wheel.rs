//! Events that are not due soon, roughly sorted by the digits of their time in base 64.
//!
//! An event lies at the level of the highest digit in which it differs from `base`, in the slot of that digit. So it
//! is moved only a few times, and always along with its neighbours, however many events there are.

use super::Event;
use crate::base::time::{NEVER, Time};

const DIGIT_BITS: u32 = 6;
const LEVELS: usize = Time::BITS.div_ceil(DIGIT_BITS) as usize;
/// A slot with more events than this is split before it is handed out.
const BATCH: usize = 12;

#[derive(Default)]
pub struct Wheel {
    /// No event is earlier.
    base: Time,
    slots: Vec<Vec<Event>>,
    /// By level, a bit for each slot that has events.
    filled: [u64; LEVELS],
    len: usize,
}

impl Wheel {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds all its events to `events`.
    pub fn empty_into(&mut self, events: &mut Vec<Event>) {
        events.extend(std::mem::take(self).slots.into_iter().flatten());
    }

    /// Starts afresh with these events, of which none is earlier than `base`.
    pub fn fill(&mut self, base: Time, events: impl Iterator<Item = Event>) {
        *self = Self { base, slots: vec![Vec::new(); LEVELS << DIGIT_BITS], ..Self::default() };
        events.for_each(|event| self.push(event));
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        let level = ((event.time() ^ self.base) | 1).ilog2() / DIGIT_BITS;
        let digit = (event.time() >> (level * DIGIT_BITS)) % 64;
        self.slots[64 * level as usize + digit as usize].push(event);
        self.filled[level as usize] |= 1 << digit;
        self.len += 1;
    }

    /// Adds its first few events to `events`, and gives a time that they are before and the rest are not.
    pub fn hand_out(&mut self, events: &mut Vec<Event>) -> Time {
        while let Some(level) = self.filled.iter().position(|&filled| filled != 0) {
            let (digit, shift) = (self.filled[level].trailing_zeros(), level as u32 * DIGIT_BITS);
            self.filled[level] &= !(1 << digit);
            self.base = (self.base >> shift & !63 | Time::from(digit)) << shift;
            let mut slot = std::mem::take(&mut self.slots[64 * level + digit as usize]);
            self.len -= slot.len();
            let splits = level > 0 && slot.len() > BATCH;
            if splits {
                slot.drain(..).for_each(|event| self.push(event))
            } else {
                events.append(&mut slot)
            }
            // A slot of a high level is not used again for long, so its memory is not kept.
            if slot.capacity() <= 256 {
                self.slots[64 * level + digit as usize] = slot;
            }
            if !splits && events.len() >= BATCH / 3 && self.len > 0 {
                return self.base + (1 << shift);
            }
        }
        NEVER
    }
}
