//! What to try next when a winner misses a limit on fresh replications.

use super::descend::{adjust, distance};
use super::objective::Objective;
use super::polish::{round_values_between, rounded};
use crate::study::search::axis::{Axis, home};
use crate::study::search::trials::{Point, Trials};

pub struct Fallback<'a, 'l> {
    pub search: &'a mut Trials<'l>,
    pub axes: &'a [Axis],
    /// The objective with each missed requirement made stricter by as much as the search was too hopeful.
    pub aim: Objective,
    /// After a miss, the test may go on until the runner has given this many simulations.
    pub until: usize,
}

impl Fallback<'_, '_> {
    /// The next safer candidate after the last of `missed`, which has `count` fresh replications.
    pub fn next(&mut self, fresh: &Trials, objective: &Objective, missed: &[Point], count: usize) -> Option<Point> {
        let last = missed.last()?;
        // The search is too small to see a rare loss, so its figures cannot say how far to go back.
        let guard = objective.missed(fresh, last, count).into_iter().find(|limit| limit.is_guard);
        let retreat = guard.map(|guard| self.retreat(last, objective.reference(guard)));
        if let Some(point) = retreat.filter(|point| !missed.contains(point) && *point != home(self.axes)) {
            return Some(point);
        }
        let start = safer(self.search, fresh, self.axes, objective, missed, count)?;
        let gaps = objective.gaps(fresh, last, count).into_iter().zip(objective.gaps(self.search, last, usize::MAX));
        for ((aimed, limit), (gap, seen)) in self.aim.limits.iter_mut().zip(&objective.limits).zip(gaps) {
            let by = (gap.mean - seen.mean + gap.half_width().max(0.0) / 2.0).max(0.0);
            // A guard cannot ask for fewer lost jobs than its reference has.
            let most = if limit.is_guard { 0.0 } else { f64::MAX };
            if gap.mean > 0.0 && by.is_finite() && aimed.margin < most {
                aimed.margin = (limit.margin + by).max(aimed.margin).min(most);
            } else if gap.mean > 0.0 {
                return Some(start);
            }
        }
        let spend = fresh.left().saturating_sub(count * fresh.runs_per_replication()) / 3;
        self.search.until = self.search.runner.used() + spend;
        let adjusted = adjust(self.search, self.axes, &self.aim, start.clone(), spend / 2);
        let round = rounded(self.search, self.axes, &self.aim, &adjusted);
        let usable = |point: &Point| !missed.contains(point) && self.aim.meets(self.search, point, usize::MAX);
        [round, adjusted].iter().map(|point| self.search.representative(point)).find(usable).or(Some(start))
    }

    /// Round values about a third of the way from `from` to settings that are known to be safe.
    fn retreat(&self, from: &Point, safe: &Point) -> Point {
        let value = |(axis, (&from, &safe)): (&Axis, (&usize, &usize))| {
            let to = if safe < axis.size() { safe } else { axis.toward }.max(axis.least);
            if !axis.ordered || from >= axis.size() {
                return from;
            }
            let way = round_values_between(axis, from, to);
            way.get(way.len() / 3).copied().unwrap_or(from)
        };
        self.search.representative(&self.axes.iter().zip(from.iter().zip(safe)).map(value).collect::<Point>())
    }
}

/// The best candidate of the search that should meet what the last of `missed` did not. Each is judged by how it
/// differed from that one in pairs. If the search saw nothing of the miss, it is the best that lies well away.
fn safer(
    search: &Trials,
    fresh: &Trials,
    axes: &[Axis],
    objective: &Objective,
    missed: &[Point],
    count: usize,
) -> Option<Point> {
    let last = missed.last()?;
    let (fresh_gaps, away) = (objective.gaps(fresh, last, count), 0.02 * (1 << missed.len()) as f64);
    let mut ranked = Vec::new();
    for point in search.tried().filter(|point| !missed.contains(point) && search.barred.as_ref() != Some(point)) {
        let shared = search.runs(point).len().min(search.runs(last).len());
        let pairs = objective.gaps(search, point, shared).into_iter().zip(objective.gaps(search, last, shared));
        let clears = pairs.zip(&fresh_gaps).all(|((own, its), gap)| match gap.mean > 0.0 {
            true => own.mean - its.mean + gap.mean + gap.half_width().max(0.0) / 2.0 <= 0.0,
            false => own.mean <= 0.0,
        });
        let apart = missed.iter().all(|other| distance(axes, point, other) >= away);
        if shared > 0 && (clears || (apart && objective.meets(search, point, shared))) {
            let behind = objective.goals[0].worse_by(search.first(point, shared), search.first(last, shared));
            let doubt = if shared > 1 { behind.with_confidence(0.7).half_width() } else { behind.mean.abs() };
            ranked.push((!clears, behind.mean + doubt, point));
        }
    }
    ranked.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|found| found.2.clone())
}
