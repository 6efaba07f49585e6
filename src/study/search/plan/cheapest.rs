//! The cheapest point that is enough, given that more of anything never hurts.

use crate::base::order::Arrange;
use crate::study::search::axis::{farthest, moved};
use crate::study::search::trials::Point;

/// With several axes, the search for a cheaper mix stops after asking about this many points for each.
const QUESTIONS: usize = 100;

/// Steps that differ by less than this share of an axis's cost are told apart only if that is easy.
const RESOLUTION: f64 = 1.0 / 64.0;

/// Whether a point is enough.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Room {
    Enough,
    /// It was not shown to be enough, nor to fall short.
    Close,
    Short,
}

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
        axes.arrange_by(|a, b| price(b).total_cmp(&price(a)));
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

    /// How many steps of an axis lie within the resolution below this one; at least 1.
    fn resolution(&self, axis: usize, step: usize) -> usize {
        let costs = &self.0[axis];
        (step - costs[..step].partition_point(|&cost| cost < costs[step] * (1.0 - RESOLUTION))).max(1)
    }

    /// From a `guess` that is nearly right to a point that is enough while no step down is. None if not even
    /// the top is enough.
    pub fn settle(&self, guess: &Point, mut ask: impl FnMut(&[usize]) -> Room) -> Option<Point> {
        let mut failures: Vec<(Point, Room)> = Vec::new();
        let mut point = self.raise(guess, &mut |point| {
            let room = ask(point);
            failures.extend((room != Room::Enough).then(|| (point.to_vec(), room)));
            room
        })?;
        for axis in self.dearest_first() {
            let on_line =
                failures.iter().filter(|(other, _)| *other < point && moved(other, axis, point[axis]) == point);
            let mut failed = on_line.map(|(other, room)| (other[axis], *room)).max_by_key(|failure| failure.0);
            let mut stride = self.resolution(axis, point[axis]);
            while point[axis] > 0 {
                let step = point[axis];
                let next = match failed {
                    None => step.saturating_sub(stride),
                    Some((below, _)) if step - below == 1 => break,
                    Some((below, Room::Close)) if step - below <= self.resolution(axis, step) * 3 / 2 => break,
                    Some((below, _)) => below.midpoint(step),
                };
                match ask(&moved(&point, axis, next)) {
                    Room::Enough => point[axis] = next,
                    room => failed = Some((next, room)),
                }
                stride = stride.saturating_mul(2);
            }
        }
        Some(point)
    }

    /// The `guess` if it is enough, or else a point above it that is, found in strides that double.
    pub fn raise(&self, guess: &Point, ask: &mut dyn FnMut(&[usize]) -> Room) -> Option<Point> {
        let top = self.top();
        let mut tries = vec![guess.clone()];
        let mut strides = 1;
        loop {
            if let Some(enough) = tries.iter().find(|point| ask(point) == Room::Enough) {
                return Some(enough.clone());
            } else if tries.last() == Some(&top) {
                return None;
            }
            let raised = |axis: usize| (guess[axis] + strides * self.resolution(axis, guess[axis])).min(top[axis]);
            tries = (0..top.len()).map(|axis| moved(guess, axis, raised(axis))).collect();
            tries.arrange_by(|a, b| self.of(a).total_cmp(&self.of(b)));
            tries.push((0..top.len()).map(raised).collect());
            tries.dedup();
            strides *= 2;
        }
    }

    /// Walks downhill on a `bill` that these costs are only a part of, and that is None where a point is not enough.
    /// It moves along one axis or trades one for another, and halves its `strides` whenever no move pays.
    pub fn descend(
        &self,
        start: Point,
        mut strides: Vec<usize>,
        mut bill: impl FnMut(&[usize]) -> Option<f64>,
    ) -> Point {
        let top = self.top();
        let Some(mut least) = bill(&start) else { return start };
        let mut point = start;
        loop {
            let up = |from: &Point, axis: usize| moved(from, axis, (from[axis] + strides[axis]).min(top[axis]));
            let down = |axis: usize| moved(&point, axis, point[axis].saturating_sub(strides[axis]));
            let mut moves: Vec<Point> = (0..top.len()).flat_map(|axis| [up(&point, axis), down(axis)]).collect();
            for axis in 0..top.len() {
                moves.extend((0..top.len()).filter(|&other| other != axis).map(|other| up(&down(axis), other)));
            }
            let billed = moves.into_iter().filter_map(|other| Some((bill(&other)?, other)));
            match billed.filter(|(cost, _)| *cost < least).min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some(cheaper) => (least, point) = cheaper,
                None if strides.iter().all(|&stride| stride == 1) => return point,
                None => strides.iter_mut().for_each(|stride| *stride = stride.div_ceil(2)),
            }
        }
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
        let settle = |guess, least, below| {
            costs(&[1], 1000).settle(&vec![guess], |point| if point[0] >= least { Room::Enough } else { below })
        };
        for guess in [0, 3, 90, 700, 999] {
            assert_eq!(
                [40, 617, 1000].map(|least| settle(guess, least, Room::Short)),
                [Some(vec![40]), Some(vec![617]), None]
            );
            assert_eq!(settle(guess, 40, Room::Close), Some(vec![40]));
            assert!((617..=631).contains(&settle(guess, 617, Room::Close).unwrap()[0]));
        }
    }

    #[test]
    fn a_descent_finds_the_bottom_of_the_bill_or_the_edge_of_what_is_enough() {
        for (least, expected) in [(0, 37), (50, 50)] {
            let bill = |point: &[usize]| (point[0] >= least).then(|| point[0].abs_diff(37) as f64);
            assert_eq!(costs(&[1], 200).descend(vec![least + 100], vec![25], bill), [expected]);
        }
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
