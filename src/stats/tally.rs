//! The mean and percentiles of a stream of durations, in bounded memory.

use super::histogram::Histogram;
use crate::base::time::{SECOND, Time};

/// Buckets to each doubling. A value is within 1/128 of any other in its bucket.
const STEP_BITS: u32 = 7;
/// Up to this many values are kept as they are.
const EXACT: usize = 512;
/// From then on they go to their buckets this many at a time, so that the processor can fetch those side by side.
const BATCH: usize = 32;

#[inline(always)]
fn bucket_of(value: f64) -> usize {
    (value.to_bits() >> (52 - STEP_BITS)) as usize
}

/// A percentile is the mean of the bucket that holds it, so it is right to 0.8%, and exact for a fixed duration.
#[derive(Clone, Default)]
pub struct Tally {
    zeros: u64,
    recent: Vec<Time>,
    /// Count and sum, from bucket `first` on.
    buckets: Vec<(u64, f64)>,
    first: usize,
    never: u64,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, time: Time) {
        if time == 0 {
            self.zeros += 1;
            return;
        }
        self.recent.push(time);
        if self.recent.len() > if self.buckets.is_empty() { EXACT } else { BATCH } {
            self.fold_recent();
        }
    }

    /// Counts one that never got there.
    pub fn add_never(&mut self) {
        self.never += 1;
    }

    #[inline(never)]
    fn fold_recent(&mut self) {
        for index in 0..self.recent.len() {
            let value = self.recent[index] as f64;
            match self.buckets.get_mut(bucket_of(value).wrapping_sub(self.first)) {
                Some(slot) => *slot = (slot.0 + 1, slot.1 + value),
                None => self.add_to(bucket_of(value), 1, value),
            }
        }
        self.recent.clear();
    }

    #[inline(never)]
    fn add_to(&mut self, bucket: usize, count: u64, sum: f64) {
        if self.buckets.is_empty() {
            self.first = bucket;
        } else if bucket < self.first {
            self.buckets.splice(..0, std::iter::repeat_n((0, 0.0), self.first - bucket));
            self.first = bucket;
        }
        if bucket - self.first >= self.buckets.len() {
            self.buckets.resize(bucket - self.first + 1, (0, 0.0));
        }
        let slot = &mut self.buckets[bucket - self.first];
        *slot = (slot.0 + count, slot.1 + sum);
    }

    pub fn merge(&mut self, other: &Self) {
        self.zeros += other.zeros;
        self.never += other.never;
        other.recent.iter().for_each(|&time| self.add(time));
        for (index, &(count, sum)) in other.buckets.iter().enumerate() {
            self.add_to(other.first + index, count, sum);
        }
    }

    fn put_in_order(&mut self) {
        if !self.buckets.is_empty() {
            self.fold_recent();
        }
        self.recent.sort_unstable();
    }

    /// The count and the sum of each group of like durations, shortest first.
    fn groups(&self) -> impl Iterator<Item = (u64, f64)> + Clone {
        let exact = self.recent.iter().map(|&time| (1, time as f64));
        [(self.zeros, 0.0)].into_iter().chain(exact).chain(self.buckets.iter().copied())
    }

    /// What is kept for percentiles over several replications. None for more durations than a histogram can count.
    pub fn histogram(&mut self) -> Option<Histogram> {
        self.put_in_order();
        let filled = self.groups().filter(|&(count, _)| count > 0);
        let finite = filled.map(|(count, sum)| (sum / count as f64 / SECOND as f64, count));
        Histogram::new(finite.chain((self.never > 0).then_some((f64::INFINITY, self.never))))
    }

    /// In seconds: the mean of those that got there, and the percentile at each of the rising `shares` of all.
    /// A percentile among those that never did is infinite. What is undefined is NaN.
    pub fn summary<const N: usize>(&mut self, shares: [f64; N]) -> (f64, [f64; N]) {
        self.put_in_order();
        let groups = self.groups();
        let (count, sum) = groups.clone().fold((0, 0.0), |total, group| (total.0 + group.0, total.1 + group.1));
        let mut groups = groups.chain([(self.never, f64::INFINITY)]);
        let (mut passed, mut value) = (0, f64::NAN);
        let percentiles = shares.map(|share| {
            let rank = ((share * (count + self.never) as f64 - 1e-9).ceil() as u64).max(1);
            while passed < rank
                && let Some((size, sum)) = groups.next()
            {
                (passed, value) = (passed + size, sum / size as f64);
            }
            if passed == 0 { f64::NAN } else { value / SECOND as f64 }
        });
        (sum / count as f64 / SECOND as f64, percentiles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn those_that_never_got_there_are_infinitely_slow_but_not_in_the_mean() {
        let mut tally = Tally::default();
        assert!(tally.summary([0.5]).1[0].is_nan());
        (0..90).for_each(|_| tally.add(7 * SECOND));
        (0..10).for_each(|_| tally.add_never());
        assert_eq!(tally.summary([0.5, 0.9, 0.95]), (7.0, [7.0, 7.0, f64::INFINITY]));
    }

    proptest! {
        #![proptest_config(crate::base::seeded(64))]

        #[test]
        fn merged_percentiles_are_within_one_percent(sizes in prop::collection::vec((0..1000u64, 0..40u32), 1..3000)) {
            let mut times: Vec<Time> = sizes.iter().map(|(digits, shift)| digits << shift).collect();
            let mut halves = [Tally::default(), Tally::default()];
            times.iter().for_each(|&time| halves[usize::from(time % 3 == 0)].add(time));
            let [mut all, other] = halves;
            all.merge(&other);
            times.sort();
            for (percent, got) in [50, 99].into_iter().zip(all.summary([0.5, 0.99]).1) {
                let want = times[(times.len() * percent).div_ceil(100) - 1] as f64 / 1e9;
                prop_assert!((got - want).abs() <= 0.008 * want);
            }
        }
    }
}
