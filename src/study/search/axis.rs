//! One dimension of a search, as the search sees it: numbered values, without their meaning.

use super::trials::Point;

#[derive(Clone, Debug)]
pub struct Axis {
    /// Where each value lies, rising from 0 to 1.
    pub places: Vec<f64>,
    /// For each value; the lower, the rounder.
    pub roughness: Vec<u64>,
    /// False for a list of choices, where no value is nearer to one than to another.
    pub ordered: bool,
    /// The current setting. It comes after the last value if it is not among them.
    pub home: usize,
    /// The value that is nearest to the current setting.
    pub toward: usize,
    /// The first value that may be advised.
    pub least: usize,
}

impl Axis {
    pub fn choices(count: usize, home: usize) -> Self {
        let places = (0..count).map(|index| (index as f64 + 0.5) / count as f64).collect();
        Self {
            places,
            roughness: vec![0; count],
            ordered: false,
            home,
            toward: if home < count { home } else { 0 },
            least: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.places.len()
    }

    pub fn nearest(&self, place: f64) -> usize {
        let above = self.places.partition_point(|&other| other < place).min(self.size() - 1);
        let is_nearer_below = above > 0 && place - self.places[above - 1] < self.places[above] - place;
        (above - usize::from(is_nearer_below)).max(self.least)
    }

    /// The values about `step` below and above `from`, and at least the next ones; or all other choices.
    pub fn neighbours(&self, from: usize, step: f64) -> Vec<usize> {
        if !self.ordered || from >= self.size() {
            return (0..self.size()).filter(|&other| other != from && !self.ordered).collect();
        }
        let below = from
            .checked_sub(1)
            .filter(|&next| next >= self.least)
            .map(|next| self.nearest(self.places[from] - step).min(next));
        let above = (from + 1 < self.size()).then(|| self.nearest(self.places[from] + step).max(from + 1));
        below.into_iter().chain(above).collect()
    }
}

/// `point` with another value on one axis.
pub fn moved(point: &[usize], axis: usize, value: usize) -> Point {
    let mut point = point.to_vec();
    point[axis] = value;
    point
}

/// The current settings.
pub fn home(axes: &[Axis]) -> Point {
    axes.iter().map(|axis| axis.home).collect()
}

/// One coordinate of the `index`-th of a set of points that cover the unit cube evenly.
pub fn spread(index: usize, axis: usize, set: usize) -> f64 {
    let dimensions = sobol_burley::NUM_DIMENSIONS as usize;
    sobol_burley::sample(index as u32 & 0xffff, (axis % dimensions) as u32, (set + axis / dimensions) as u32).into()
}

/// The last of `0..=most` for which `holds`, given that it does for 0 and stops once. Strides double until one
/// fails, so that little is spent when the answer is near.
pub fn farthest(most: usize, stride: usize, mut holds: impl FnMut(usize) -> bool) -> usize {
    let (mut good, mut bad, mut stride) = (0, most + 1, stride.max(1));
    while bad - good > 1 {
        let next = if bad > most { most.min(good + stride) } else { good + (bad - good) / 2 };
        if holds(next) {
            good = next
        } else {
            bad = next
        }
        stride = stride.saturating_mul(2).min(most);
    }
    good
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_farthest_that_holds_is_found_in_few_tries() {
        for (answer, stride) in (0..=100).flat_map(|answer| [(answer, 1), (answer, 7), (answer, 100)]) {
            let mut tries = 0;
            assert_eq!(farthest(100, stride, |at| (tries += 1, at <= answer).1), answer);
            assert!(tries <= 13, "{tries} tries for {answer}");
        }
    }
}
