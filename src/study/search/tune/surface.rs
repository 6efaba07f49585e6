//! Guesses where the best point lies from the neighbours along each axis, by a parabola for each, added up.
//! That moves all parameters at once, and along the edge of a requirement, where single steps get stuck.

use super::objective::{Merit, Objective};
use crate::study::search::axis::{Axis, moved, spread};
use crate::study::search::trials::{Point, Trials};

/// The score, then each limit's gap.
type Figures = Vec<f64>;

pub struct Surface<'a> {
    objective: &'a Objective,
    axes: &'a [Axis],
    centre: &'a Point,
    at_centre: Option<Figures>,
    /// For each axis, the neighbours whose figures are all finite.
    sides: Vec<Vec<(usize, Figures)>>,
}

impl<'a> Surface<'a> {
    pub fn fit(
        trials: &Trials,
        objective: &'a Objective,
        axes: &'a [Axis],
        centre: &'a Point,
        sides: &[Vec<usize>],
        count: usize,
    ) -> Self {
        let figures = |point: &[usize]| {
            let gaps = objective.gaps(trials, point, count).into_iter().map(|gap| gap.mean);
            let figures: Figures =
                std::iter::once(objective.standing(trials, point, count).score).chain(gaps).collect();
            figures.iter().all(|figure| figure.is_finite()).then_some(figures)
        };
        let side = |(axis, values): (usize, &Vec<usize>)| {
            values.iter().filter_map(|&value| Some((value, figures(&moved(centre, axis, value))?))).collect()
        };
        Self {
            objective,
            axes,
            centre,
            at_centre: figures(centre),
            sides: sides.iter().enumerate().map(side).collect(),
        }
    }

    /// The best guess within `step`, a more careful one, and one picked blindly for what parabolas cannot see.
    pub fn proposals(&self, step: f64, set: usize) -> Vec<Point> {
        let blind = (self.axes.len() > 1).then(|| self.scattered(0, step, set));
        let guesses = [step, step / 2.0].into_iter().filter_map(|reach| self.best_within(reach, set));
        guesses.chain(blind).collect()
    }

    fn scattered(&self, index: usize, reach: f64, set: usize) -> Point {
        let value = |(n, (axis, &from)): (usize, (&Axis, &usize))| match axis.places.get(from) {
            Some(place) if axis.ordered => axis.nearest(place + reach * (2.0 * spread(index, n, set) - 1.0)),
            _ => from,
        };
        self.axes.iter().zip(self.centre).enumerate().map(value).collect()
    }

    fn best_within(&self, reach: f64, set: usize) -> Option<Point> {
        let mut best = (self.predict(self.centre)?, self.centre.clone());
        let consider = |best: &mut (Merit, Point), point: Point| {
            if let Some(standing) = self.predict(&point).filter(|standing| *standing < best.0) {
                *best = (standing, point);
            }
        };
        (0..256).for_each(|index| consider(&mut best, self.scattered(index, reach, set)));
        for (n, axis) in self.axes.iter().enumerate() {
            let near = |&value: &usize| {
                !axis.ordered
                    || axis.places.get(self.centre[n]).is_some_and(|at| (axis.places[value] - at).abs() <= reach)
            };
            for value in (0..axis.size()).filter(near) {
                let point = moved(&best.1, n, value);
                consider(&mut best, point);
            }
        }
        Some(best.1)
    }

    fn predict(&self, point: &[usize]) -> Option<Merit> {
        let at_centre = self.at_centre.as_ref()?;
        let mut figures = at_centre.clone();
        for (axis, &value) in point.iter().enumerate().filter(|&(axis, &value)| value != self.centre[axis]) {
            for ((_, side), weight) in self.sides[axis].iter().zip(self.weights(axis, value)?) {
                figures.iter_mut().zip(side.iter().zip(at_centre)).for_each(|(sum, (a, b))| *sum += weight * (a - b));
            }
        }
        Some(Merit { excess: self.objective.excess(figures[1..].iter().copied()), score: figures[0] })
    }

    /// Lagrange's weights of the neighbours for `value`. None on a side where nothing is known.
    fn weights(&self, axis: usize, value: usize) -> Option<Vec<f64>> {
        let (known, Axis { places, ordered, .. }) = (self.sides[axis].iter().map(|side| side.0), &self.axes[axis]);
        if !ordered {
            return known
                .clone()
                .any(|side| side == value)
                .then(|| known.map(|side| f64::from(side == value)).collect());
        }
        let offset = |index: usize| places[index] - places[self.centre[axis]];
        let weight = |side: usize| {
            let others = known.clone().filter(|&other| other != side).map(offset);
            others.fold(offset(value) / offset(side), |weight, x| weight * (offset(value) - x) / (offset(side) - x))
        };
        known.clone().any(|side| offset(side) * offset(value) > 0.0).then(|| known.clone().map(weight).collect())
    }
}
