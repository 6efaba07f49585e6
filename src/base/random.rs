//! Randomness that is addressed, not consumed.
//!
//! Every draw has a [`Key`] made of what it is for: seed, replication, workload, job number, attempt, purpose.
//! So two variants meet the same jobs and faults, and a draw added in one place moves no other.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    pub fn of_replication(seed: u64, replication: u64) -> Self {
        Self(0).with(seed).with(replication)
    }

    /// The key of one numbered part of this key's subject. The mixing constants are SplitMix64's.
    #[inline]
    pub fn with(self, part: u64) -> Self {
        let mut bits = self.0.wrapping_add(part.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
    }

    /// The key of a named part. A literal name is folded at compile time.
    #[inline(always)]
    pub fn named(self, name: &str) -> Self {
        self.with(digest(name.as_bytes()))
    }

    /// This key's uniform draw, strictly between 0 and 1.
    #[inline]
    pub fn unit(self) -> f64 {
        unit(self.0)
    }

    /// This key's uniform draw from `0..bound`.
    pub fn below(self, bound: u64) -> u64 {
        below(self.0, bound)
    }

    /// A sequence of draws, for a process that makes them in its own order.
    pub fn stream(self) -> Stream {
        Stream(Xoshiro256PlusPlus::seed_from_u64(self.0))
    }
}

#[derive(Clone)]
pub struct Stream(Xoshiro256PlusPlus);

impl Stream {
    #[inline]
    pub fn unit(&mut self) -> f64 {
        unit(self.0.next_u64())
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        below(self.0.next_u64(), bound as u64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// FNV-1a: a digest that is the same on every machine and in every release.
#[inline(always)]
pub fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

#[inline]
fn unit(bits: u64) -> f64 {
    ((bits >> 12) as i64 as f64 + 0.5) / (1u64 << 52) as f64
}

#[inline]
fn below(bits: u64, bound: u64) -> u64 {
    ((u128::from(bits) * u128::from(bound)) >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixing_gives_the_published_splitmix64_and_fnv_outputs() {
        assert_eq!([Key(0).with(0).0, Key(0).with(1).0], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
        assert_eq!(digest(b"a"), 0xaf63_dc4c_8601_ec8c);
    }

    #[test]
    fn seeds_share_no_replication() {
        let keys = (0..200).flat_map(|seed| (0..200).map(move |run| Key::of_replication(seed, run).0));
        assert_eq!(keys.collect::<std::collections::BTreeSet<_>>().len(), 40_000);
    }
}
