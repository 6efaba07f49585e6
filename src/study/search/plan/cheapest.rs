//! The cheapest point that is enough, given that more of anything never hurts.

use crate::study::search::axis::{farthest, moved};
use crate::study::search::trials::Point;

/// With several axes, the search for a cheaper mix stops after asking about this many points for each.
const QUESTIONS: usize = 100;

/// For each axis, the rising cost of each of its steps.
pub struct Costs(pub Vec<Vec<f64>>);

impl Costs {
    pub fn top(&self) -> Point {
        self.0.iter().map(|costs| costs.len() - 1).collect()
    }

    fn of(&self, point: &[usize]) -> f64 {
        self.0.iter().zip(point).map(|(costs, &step)| costs[step]).sum()
    }

    fn dearest_first(&self) -> Vec<usize> {
        let price = |&axis: &usize| self.0[axis].get(1).map_or(0.0, |second| second - self.0[axis][0]);
        let mut axes: Vec<usize> = (0..self.0.len()).collect();
        axes.sort_by(|a, b| price(b).total_cmp(&price(a)));
        axes
    }

    /// Given that the top is enough. Also tells whether every cheaper point was ruled out.
    pub fn cheapest(&self, enough: impl FnMut(&[usize]) -> bool) -> (Point, bool) {
        let mut oracle = Oracle { enough, known: vec![(self.top(), true)] };
        let (mut best, mut order) = (self.top(), self.dearest_first());
        // Where pools stand in for each other, the cheapest mix is near one that leans wholly on a single pool.
        for _ in 0..order.len() {
            let corner = lowered(self.top(), &order, usize::MAX, &mut |point| oracle.ask(point));
            best = if self.of(&corner) < self.of(&best) { corner } else { best };
            order.rotate_left(1);
        }
        // Branch and bound: a box holds nothing unless its top, cut down to what would be cheaper, is enough.
        let (mut boxes, most) = (vec![(vec![0; best.len()], self.top())], oracle.known.len() + QUESTIONS * best.len());
        while let Some((low, mut high)) = boxes.pop() {
            let spare = self.of(&best) * (1.0 - 1e-12) - self.of(&low);
            if spare <= 0.0 {
                continue;
            } else if oracle.known.len() >= most {
                return (best, false);
            }
            for (axis, costs) in self.0.iter().enumerate() {
                high[axis] = high[axis].min(costs.partition_point(|cost| cost - costs[low[axis]] < spare) - 1);
            }
            if !oracle.ask(&high) {
                continue;
            } else if self.of(&high) - self.of(&low) < spare {
                best = lowered(high.clone(), &order, 1, &mut |point| oracle.ask(point));
            }
            let width = |&axis: &usize| self.0[axis][high[axis]] - self.0[axis][low[axis]];
            let wide = (0..low.len()).filter(|&axis| high[axis] > low[axis]);
            if let Some(axis) = wide.max_by(|a, b| width(a).total_cmp(&width(b))) {
                let middle = (low[axis] + high[axis]) / 2;
                boxes.extend([(moved(&low, axis, middle + 1), high.clone()), (low, moved(&high, axis, middle))]);
            }
        }
        (best, true)
    }

    /// From a `guess` that is nearly right to a point that is enough while no step down is. None if not even
    /// the top is enough.
    pub fn settle(&self, guess: &Point, mut enough: impl FnMut(&[usize]) -> bool) -> Option<Point> {
        let (top, mut found, mut by) = (self.top(), enough(guess).then(|| guess.clone()), 1);
        while found.is_none() {
            let all: Point = guess.iter().zip(&top).map(|(step, top)| (step + by).min(*top)).collect();
            let mut tries: Vec<Point> = (0..all.len()).map(|axis| moved(guess, axis, all[axis])).collect();
            tries.sort_by(|a, b| self.of(a).total_cmp(&self.of(b)));
            found = tries.into_iter().chain([all.clone()]).find(|point| enough(point));
            if found.is_none() && all == top {
                return None;
            }
            by *= 2;
        }
        Some(lowered(found?, &self.dearest_first(), 1, &mut enough))
    }
}

/// Lowers each axis in turn as far as is enough.
fn lowered(mut point: Point, order: &[usize], stride: usize, enough: &mut dyn FnMut(&[usize]) -> bool) -> Point {
    for &axis in order {
        let from = point[axis];
        point[axis] -= farthest(from, stride.min(from), |by| enough(&moved(&point, axis, from - by)));
    }
    point
}

/// Asks only what does not follow from earlier answers.
struct Oracle<F> {
    enough: F,
    known: Vec<(Point, bool)>,
}

impl<F: FnMut(&[usize]) -> bool> Oracle<F> {
    fn ask(&mut self, point: &[usize]) -> bool {
        let implies = |(other, enough): &&(Point, bool)| {
            point.iter().zip(other).all(|(own, other)| if *enough { own >= other } else { own <= other })
        };
        self.known.iter().find(implies).map(|known| known.1).unwrap_or_else(|| {
            let answer = (self.enough)(point);
            self.known.push((point.to_vec(), answer));
            answer
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn costs(prices: &[usize], steps: usize) -> Costs {
        Costs(prices.iter().map(|price| (0..steps).map(|step| (step * price) as f64).collect()).collect())
    }

    #[test]
    fn one_pool_takes_a_bisection() {
        let mut asked = 0;
        assert_eq!(costs(&[3], 1000).cheapest(|point| (asked += 1, point[0] >= 617).1), (vec![617], true));
        assert!(asked <= 11, "{asked}");
    }

    #[test]
    fn a_guess_is_settled_from_either_side() {
        let settle = |guess, least| costs(&[1], 100).settle(&vec![guess], |point| point[0] >= least);
        assert_eq!([settle(3, 40), settle(90, 40), settle(50, 100)], [Some(vec![40]), Some(vec![40]), None]);
    }

    proptest! {
        #![proptest_config(crate::base::seeded(256))]

        #[test]
        fn the_mix_costs_what_the_cheapest_of_all_mixes_does(
            prices in prop::array::uniform3(1usize..20),
            needs in prop::collection::vec((prop::array::uniform3(0usize..8), 0usize..=100), 1..3),
        ) {
            let (costs, gives) = (costs(&prices, 12), |each: &[usize; 3], at: &[usize]| -> usize {
                each.iter().zip(at).map(|(each, count)| each * count).sum()
            });
            let enough = |at: &[usize]| needs.iter().all(|(each, part)| 100 * gives(each, at) >= part * gives(each, &[11; 3]));
            let all = (0..12 * 12 * 12).map(|n| [n % 12, n / 12 % 12, n / 144]).filter(|point| enough(point));
            let (best, proved) = costs.cheapest(enough);
            prop_assert!(proved && enough(&best));
            prop_assert_eq!(costs.of(&best), all.map(|point| costs.of(&point)).fold(f64::MAX, f64::min));
        }
    }
}
