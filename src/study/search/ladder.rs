//! The values that are tried in a range: a few percent apart, and each as round as that allows.

use super::axis::Axis;
use crate::base::time::{DAY, HOUR, MINUTE, SECOND};

/// What makes a value round: being a small multiple of one of these. Each divides the next.
pub struct Grains(Vec<i128>);

impl Grains {
    /// 1, 5, 10, 50 and so on, times `unit`.
    pub fn decimal(unit: u64) -> Self {
        Self((0..22).map(|power| i128::from(unit) * 10i128.pow(power)).flat_map(|ten| [ten, 5 * ten]).collect())
    }

    /// For amounts of memory, in thousandths of a byte.
    pub fn binary() -> Self {
        Self((0..70).map(|power| 1000 << power).collect())
    }

    /// For times that are counted in units of this many nanoseconds.
    pub fn clock(unit: u64) -> Self {
        let short = Self::decimal(1).0.into_iter().take_while(|&grain| grain < (30 * SECOND).into());
        let named = [30 * SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR];
        let all = short.chain(named.map(i128::from)).chain(Self::decimal(DAY).0);
        Self(all.map(|grain| grain / i128::from(unit)).filter(|&grain| grain > 0).collect())
    }

    fn at_most(&self, size: f64) -> i128 {
        self.0.iter().copied().take_while(|&grain| grain as f64 <= size).last().unwrap_or(self.0[0])
    }

    fn roughness(&self, value: i128) -> u64 {
        let grain = self.0.iter().copied().take_while(|grain| value % grain == 0).last().unwrap_or(1);
        u64::try_from((value / grain).abs()).unwrap_or(u64::MAX)
    }
}

pub struct Ladder {
    pub values: Vec<i128>,
    pub axis: Axis,
    pub logarithmic: bool,
}

impl Ladder {
    /// From `low` to `high`, both included, and `current` too if it lies between them.
    pub fn new(low: i128, high: i128, current: Option<i128>, grains: &Grains) -> Self {
        let logarithmic = low >= 0 && high / 10 >= low.max(1);
        // Zero has no logarithm, so a range that starts there is linear in its lowest few percent.
        let shift = if low == 0 { high as f64 / 50.0 } else { 0.0 };
        let (mut values, mut value) = (vec![high], low);
        while value < high {
            values.push(value);
            let relative = if low < 0 { f64::INFINITY } else { 0.04 * (value as f64 + shift) };
            let grain = grains.at_most(relative.min((high - low) as f64 / 40.0));
            value = (value.div_euclid(grain) + 1) * grain;
        }
        values.extend(current.filter(|current| (low..=high).contains(current)));
        values.sort_unstable();
        values.dedup();
        let scale = |value: i128| if logarithmic { libm::log(value as f64 + shift) } else { (value - low) as f64 };
        let width = (scale(high) - scale(low)).max(f64::MIN_POSITIVE);
        let axis = Axis {
            places: values.iter().map(|&value| (scale(value) - scale(low)) / width).collect(),
            roughness: values.iter().map(|&value| grains.roughness(value)).collect(),
            ordered: true,
            home: values.iter().position(|&value| Some(value) == current).unwrap_or(values.len()),
            toward: values.partition_point(|&value| Some(value) < current).min(values.len() - 1),
            least: 0,
        };
        Self { values, axis, logarithmic }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn times_are_round_on_the_clock() {
        let ladder = Ladder::new(30, 3600, Some(777), &Grains::clock(SECOND));
        let roughness = |value| ladder.axis.roughness[ladder.values.binary_search(&value).unwrap()];
        assert!([600, 900, 420, 450, 410, 777].map(roughness).is_sorted());
        assert_eq!((ladder.values[ladder.axis.home], ladder.logarithmic), (777, true));
        assert_eq!(ladder.values[ladder.axis.nearest(0.5)], 330);
    }

    proptest! {
        #![proptest_config(crate::base::seeded(256))]

        #[test]
        fn a_ladder_spans_its_range_in_small_steps(low in -50i128..5000, width in 0i128..1 << 40, cut in 0..40) {
            let high = low + (width >> cut);
            let Ladder { values, axis, .. } = Ladder::new(low, high, None, &Grains::decimal(1));
            prop_assert_eq!((values[0], values[values.len() - 1], axis.home), (low, high, values.len()));
            prop_assert!(values.len() < 2000 && axis.places.is_sorted());
            prop_assert!(low <= 0 || values.windows(2).all(|pair| pair[1] - pair[0] <= (pair[0] / 25).max(1)));
        }
    }
}
