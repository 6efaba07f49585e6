//! A search for many keys, of which few matter: it starts from the current settings and changes one key at a time.
//!
//! Single steps get stuck at the edge of a requirement, so the room that is left below it has a price. At a high price
//! the search takes every cheap way of making room. As the price falls, it spends that room where it gains most.

use super::objective::{Merit, Objective};
use super::polish::round_values_between;
use crate::base::order::Arrange;
use crate::stats::Estimate;
use crate::study::search::axis::{Axis, moved};
use crate::study::search::limit::Limit;
use crate::study::search::trials::{Point, Trials, distinct};
use std::slice::from_ref;

/// A key leaves the value that it started with only for the first share of the goal, and then moves on for the second.
const WORTH_A_CHANGE: f64 = 0.01;
const WORTH_A_STEP: f64 = 0.003;
/// A requirement counts as met only if this interval is within it, so that fresh replications seldom miss it.
const CONFIDENCE: f64 = 0.9;
/// A line through a range has this many stretches.
const STRETCHES: usize = 5;
/// This many keys are traded against each other: those that move the goal most.
const TRADED: usize = 3;

struct Sweep<'a, 't> {
    trials: &'a mut Trials<'t>,
    axes: &'a [Axis],
    objective: &'a Objective,
    start: &'a Point,
    /// The replications of a second look. A first has two, and a last four times as many.
    count: usize,
}

/// Spends what is left in the trials on the best point for `objective`.
pub fn sweep(trials: &mut Trials, axes: &[Axis], objective: &Objective, start: &Point) -> Point {
    let count = (trials.left() / (100 * axes.len() * trials.runs_per_replication())).clamp(2, 16);
    let mut sweep = Sweep { trials, axes, objective, start, count };
    let made_room = sweep.passes(start.clone(), &[0.2, 0.05], None);
    let traded = sweep.trade(made_room);
    let mut best = sweep.passes(traded, &[0.01, 0.0], None);
    // An early change may have shut out a better one, so each is taken back in turn while the other keys make up for it.
    for n in 0..axes.len() {
        if best[n] != start[n] {
            let other = sweep.passes(moved(&best, n, start[n]), &[0.05, 0.0], Some(n));
            if sweep.contest(&[best.clone(), other.clone()], 2, 0.0).is_some_and(|winner| winner != best) {
                best = sweep.passes(other, &[0.0], None);
            }
        }
    }
    sweep.trials.representative(&best)
}

/// The round values of a range, or all choices.
fn rungs(axis: &Axis) -> Vec<usize> {
    std::iter::once(axis.least).chain(round_values_between(axis, axis.least, axis.size() - 1)).collect()
}

/// Values all over the range, and those next to `from`; the roundest first.
fn line(axis: &Axis, from: usize, is_fine: bool) -> Vec<usize> {
    let rungs = rungs(axis);
    if !axis.ordered {
        return rungs;
    }
    let mut values: Vec<usize> = (0..=STRETCHES).map(|n| rungs[n * (rungs.len() - 1) / STRETCHES]).collect();
    values.extend(rungs.iter().rfind(|&&rung| rung < from).into_iter().chain(rungs.iter().find(|&&rung| rung > from)));
    values.extend((from.saturating_sub(2).max(axis.least)..axis.size().min(from + 3)).filter(|_| is_fine));
    values.arrange_by_key(|&value| (axis.roughness[value], value.abs_diff(from)));
    values
}

impl Sweep<'_, '_> {
    fn score(&self, point: &[usize], count: usize) -> f64 {
        self.objective.standing(self.trials, point, count).score
    }

    /// With a margin for the noise, and with the room that the point uses added to its score.
    fn standing(&self, point: &[usize], count: usize, price: f64) -> Merit {
        let Merit { excess, score } = self.objective.standing(self.trials, point, count);
        if !excess.is_finite() {
            return Merit { excess, score };
        }
        let gaps = self.objective.gaps(self.trials, point, count);
        let gaps = || self.objective.limits.iter().zip(&gaps);
        let with_margin = |(limit, gap): (&Limit, &Estimate)| match limit.is_guard || count < 4 {
            true => gap.mean,
            false => gap.mean + gap.with_confidence(CONFIDENCE).above.max(0.0),
        };
        let share_used = |(limit, gap): (&Limit, &Estimate)| {
            limit.requirement.limit().filter(|&limit| limit > 0.0).map(|limit| (1.0 + gap.mean / limit).clamp(0.0, 1.0))
        };
        Merit {
            excess: excess + self.objective.excess(gaps().map(with_margin)),
            score: score
                + if price > 0.0 { score.abs() * price * gaps().filter_map(share_used).sum::<f64>() } else { 0.0 },
        }
    }

    /// The first of `field` that is about as good as any. The first `kept` are not dropped on an early look.
    /// None if the budget does not reach.
    fn contest(&mut self, field: &[Point], kept: usize, price: f64) -> Option<Point> {
        let mut field: Vec<Point> = distinct(field).into_iter().cloned().collect();
        for (count, rivals) in [(2, 3), (self.count, 2), (4 * self.count, 1)] {
            self.objective.run(self.trials, &field, count).then_some(())?;
            let mut rest: Vec<_> =
                field.iter().map(|point| (self.standing(point, count, price), point.clone())).collect();
            let mut ranked = Vec::new();
            while let Some(best) = rest.iter().map(|entry| entry.0).reduce(|a, b| if b < a { b } else { a }) {
                let is_as_good = |(own, point): &(Merit, Point)| {
                    let share = if *point == field[0] && price == 0.0 { WORTH_A_CHANGE } else { WORTH_A_STEP };
                    own.excess <= 1.02 * best.excess && own.score <= best.score + share * best.score.abs()
                };
                ranked.push(rest.remove(rest.iter().position(is_as_good).unwrap_or(0)).1);
            }
            if rivals == 1 {
                return ranked.into_iter().next();
            }
            let holders = field[..kept.min(field.len())].to_vec();
            // A rival that is behind the holders on the second look gets no third.
            let is_ahead = |point: &&Point| rivals > 2 || !holders.contains(point);
            let ahead: Vec<&Point> = ranked.iter().take_while(is_ahead).take(rivals).collect();
            field.retain(|point| holders.contains(point) || ahead.contains(&point));
        }
        None
    }

    /// At each price, tries other values of each key in turn, but for one that is `held`. Among equals the value that
    /// it started with wins. A price is the share of the goal that the whole of a limit is worth.
    fn passes(&mut self, mut best: Point, prices: &[f64], held: Option<usize>) -> Point {
        let axes = self.axes.iter().enumerate().filter(|&(n, _)| held != Some(n));
        for (price, (n, axis)) in prices.iter().flat_map(|&price| axes.clone().map(move |axis| (price, axis))) {
            for _ in 0..4 {
                let values = [self.start[n], best[n]].into_iter().chain(line(axis, best[n], price == 0.0));
                let field: Vec<Point> = values.map(|value| moved(&best, n, value)).collect();
                match self.contest(&field, 1 + usize::from(best[n] != self.start[n]), price) {
                    Some(winner) if winner != best => best = winner,
                    _ => break,
                }
            }
        }
        best
    }

    /// Moves two keys at once, as when more replicas at night allow a higher target by day.
    fn trade(&mut self, mut best: Point) -> Point {
        let axes = self.axes;
        let ordered = (0..axes.len()).filter(|&n| axes[n].ordered);
        let mut levers: Vec<Lever> = ordered.filter_map(|n| self.lever(&best, n)).collect();
        levers.arrange_by(|a, b| b.effect.total_cmp(&a.effect));
        levers.truncate(TRADED);
        levers.arrange_by_key(|lever| self.axes[lever.axis].size());
        for (place, coarse) in levers.iter().enumerate() {
            for fine in &levers[place + 1..] {
                let mut field = vec![best.clone()];
                for value in rungs(&self.axes[coarse.axis]) {
                    let is_safe = self.standing(&best, 4 * self.count, 0.0).excess == 0.0;
                    let to_beat = if is_safe { self.score(&best, 2) } else { f64::INFINITY };
                    field.extend(self.edge(&moved(&best, coarse.axis, value), fine, to_beat));
                }
                best = self.contest(&field, 1, 0.0).unwrap_or(best);
            }
        }
        best
    }

    /// What one key does to the goal, with the others as in `best`.
    fn lever(&mut self, best: &Point, axis: usize) -> Option<Lever> {
        let values = line(&self.axes[axis], best[axis], false).into_iter();
        let mut points: Vec<Point> = values.map(|value| moved(best, axis, value)).collect();
        self.trials.run(&points, 2).then_some(())?;
        points.retain(|point| !self.trials.runs(point).is_empty());
        points.sort();
        let mut ends = [points.first()?, points.last()?].map(|point| (self.score(point, 2), point[axis]));
        ends.arrange_by(|a, b| a.0.total_cmp(&b.0));
        let [(least, bold), (most, safe)] = ends;
        (most - least > 3.0 * WORTH_A_CHANGE * least.abs()).then_some(Lever { axis, effect: most - least, safe, bold })
    }

    /// `point` with the boldest value of a lever that meets the limits. None if that cannot beat a score.
    fn edge(&mut self, point: &Point, lever: &Lever, to_beat: f64) -> Option<Point> {
        let (mut safe, mut bold, mut next, mut found) = (lever.safe, lever.bold, lever.bold, None);
        loop {
            let candidate = moved(point, lever.axis, next);
            let full = self.count;
            let mut look = |count| {
                self.objective
                    .run(self.trials, from_ref(&candidate), count)
                    .then(|| self.standing(&candidate, count, 0.0))
            };
            let first = look(2)?;
            // Where even this is too dear, only bolder values are left to try.
            let is_too_dear = first.score >= to_beat;
            if is_too_dear || (first.excess == 0.0 && look(full)?.excess == 0.0) {
                (safe, found) = (next, Some(candidate).filter(|_| !is_too_dear).or(found));
            } else {
                bold = next;
            }
            if safe.abs_diff(bold) <= 1 {
                return found;
            }
            next = safe.midpoint(bold);
        }
    }
}

/// A key that moves the goal, with the ends of its range.
struct Lever {
    axis: usize,
    effect: f64,
    safe: usize,
    /// The end at which the goal is better.
    bold: usize,
}
