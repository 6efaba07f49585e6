//! Stable sorting for lists that are short, or are sorted only once.
//!
//! Each call of the standard sort is compiled anew, to about 10 kB, which over a hundred calls slows the build.
//! These share one copy, which sorts positions. The standard sort is faster, and is for the loops of a run.

use std::cmp::Ordering;

pub trait Arrange<T> {
    fn arrange_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    /// Each key is worked out once.
    fn arrange_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> Arrange<T> for [T] {
    fn arrange_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let swaps = swaps(self.len(), &mut |one, other| compare(&self[one], &self[other]));
        swaps.into_iter().enumerate().for_each(|(place, other)| self.swap(place, other));
    }

    fn arrange_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<K> = self.iter().map(key).collect();
        let swaps = swaps(self.len(), &mut |one, other| keys[one].cmp(&keys[other]));
        swaps.into_iter().enumerate().for_each(|(place, other)| self.swap(place, other));
    }
}

/// For each place in turn, the one to swap it with.
#[inline(never)]
fn swaps(count: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources: Vec<usize> = (0..count).collect();
    sources.sort_by(|&one, &other| compare(one, other));
    for place in 0..count {
        // What lay at an earlier place has been swapped away from there.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::base::seeded(64))]

        #[test]
        fn it_agrees_with_the_standard_sort(mut items in prop::collection::vec((0..9_u8, any::<u8>()), 0..60)) {
            let (mut by_key, mut compared) = (items.clone(), items.clone());
            items.sort_by_key(|item| item.0);
            by_key.arrange_by_key(|item| item.0);
            compared.arrange_by(|one, other| one.0.cmp(&other.0));
            prop_assert_eq!([&by_key, &compared], [&items; 2]);
        }
    }
}
