//! `plan`: the cheapest node counts that meet the requirements, or the most load that today's cluster carries.

mod cheapest;
mod page;
mod planner;
mod pools;
mod result;
#[cfg(test)]
mod tests;

use super::axis::moved;
use super::ladder::{Grains, Ladder};
use super::limit::Limit;
use super::subject::{Candidates, Changes, more_arrivals};
use super::trials::Point;
use super::{Answered, Span, plain};
use crate::doc::Error;
use crate::input::{Built, Scenario};
use crate::model::Pool;
use crate::study::requirement::Requirement;
use crate::study::runner::Runner;
use cheapest::Costs;
use planner::{Grade, Planner, TODAY};
use pools::Planned;
use std::slice::from_ref;

/// The loads that are tried for today's cluster, in hundredths of today's.
const LOADS: [i128; 2] = [5, 2000];

pub struct PlanRequest<'a> {
    pub scenario: &'a Scenario,
    pub params: &'a [Span],
    pub requirements: &'a [Requirement],
    /// Shares by which demand grows; none for today's alone.
    pub growth: &'a [f64],
    /// Whether to keep the cluster and search the load instead.
    pub most_load: bool,
    /// If the user gave a number.
    pub replications: Option<u32>,
}

/// A request that has been checked.
pub struct Plan<'a> {
    request: PlanRequest<'a>,
    built: Built,
    planned: Vec<Planned>,
    limits: Vec<Limit>,
    /// In thousandths of today's.
    loads: Vec<usize>,
}

/// The answer for one level of demand.
struct Level {
    best: Point,
    grade: Grade,
    proved: bool,
    /// One step down and one up on each axis that was searched.
    neighbours: Vec<(Point, Grade)>,
    /// Why a step down cannot even be simulated, if one cannot.
    floor: Option<Error>,
    /// For each such axis, the points to draw.
    curves: Vec<Vec<Point>>,
}

impl<'a> Plan<'a> {
    pub fn new(request: PlanRequest<'a>) -> Result<Self, Error> {
        let built = request.scenario.build()?;
        let model = &built.simulation.model;
        let limits = Limit::all(request.requirements, &built.simulation)?;
        let loads: Vec<usize> =
            request.growth.iter().map(|share| ((1.0 + share) * TODAY as f64).round() as usize).collect();
        let loads = if loads.is_empty() { vec![TODAY] } else { loads };
        if (request.most_load || loads != [TODAY]) && more_arrivals(request.scenario, 2.0).is_empty() {
            return Err(Error::new("no workload has a rate to raise; give one arrivals of perHour, every or history"));
        }
        let highest = loads.iter().fold(TODAY, |a, &b| a.max(b)) as f64 / TODAY as f64;
        let planned = match request.most_load {
            true => Vec::new(),
            false => pools::planned(request.scenario, &model.pools, request.params, highest)?,
        };
        Ok(Self { request, built, planned, limits, loads })
    }

    fn pools(&self) -> &[Pool] {
        &self.built.simulation.model.pools
    }

    fn today(&self) -> Point {
        self.planned.iter().map(|planned| self.pools()[planned.pool].count as usize).chain([TODAY]).collect()
    }

    /// If it is stopped on the way, the result means nothing.
    pub fn run(&self, runner: &Runner) -> Result<Answered, Error> {
        let (scenario, today) = (self.request.scenario, self.today());
        let changes = |point: &[usize]| -> Changes {
            let counts = self.planned.iter().zip(point).zip(&today).filter(|((_, count), now)| count != now);
            let counts = counts.map(|((planned, count), _)| (planned.path.clone(), plain(&count.to_string())));
            let load = (load_of(point) != 1.0).then(|| more_arrivals(scenario, load_of(point)));
            counts.chain(load.unwrap_or_default()).collect()
        };
        let candidates = Candidates { scenario, changes: &changes };
        let count = self.request.replications.unwrap_or(self.built.replications.clamp(8, 16)).max(2) as usize;
        let mut planner = Planner::new(&candidates, runner, self.limits.clone(), today.clone(), count);
        if self.request.most_load {
            planner.expect_fewer_jobs();
        }
        let levels = self.loads.iter().map(|&load| self.level(&mut planner, load)).collect::<Result<Vec<_>, _>>()?;
        let grade = planner.grade(&today);
        let result = result::Sizing { plan: self, planner: &planner, levels, today: (today.clone(), grade) };
        Ok(result.answered(&candidates))
    }

    fn level(&self, planner: &mut Planner, load: usize) -> Result<Level, Error> {
        let found = if self.request.most_load {
            // The lighter the load, the more room there is: it takes the place of more nodes.
            let loads = Ladder::new(LOADS[0], LOADS[1], None, &Grains::decimal(1)).values;
            let costs = Costs(vec![(0..loads.len()).map(|step| step as f64).collect()]);
            planner.find(&costs, &|steps| vec![10 * loads[loads.len() - 1 - steps[0]] as usize])?
        } else {
            let point_of = |steps: &[usize]| {
                self.planned.iter().zip(steps).map(|(p, &step)| p.counts[step]).chain([load]).collect()
            };
            planner.find(&pools::costs(&self.planned, self.pools()), &point_of)?
        };
        let (best, axes) = (found.point, 0..self.planned.len().max(1));
        let grade = planner.grade(&best);
        let (count, mut neighbours, mut curves) = (planner.fresh.runs(&best).len(), Vec::new(), Vec::new());
        for axis in axes {
            // The load has no single step, so its neighbours are 5% of today's away.
            let step = if self.request.most_load { 50 } else { 1 };
            let at = |by: isize| {
                let value =
                    best[axis].checked_add_signed(by * step).filter(|&value| value > 0 || self.pools().len() > 1);
                value.map(|value| moved(&best, axis, value))
            };
            for point in [at(-1), at(1)].into_iter().flatten() {
                let grade = planner.grade(&point);
                if grade != Grade::Overloaded {
                    planner.fresh.run(from_ref(&point), count);
                }
                neighbours.push((point, grade));
            }
            let wide = (best[axis] as isize / step / 20).max(2);
            let mut curve: Vec<Point> = [-wide, -1, 0, 1, wide, 2 * wide].into_iter().filter_map(at).collect();
            curve.retain(|point| planner.keeps_up(point));
            curves.push(curve);
        }
        let invalid = neighbours.extract_if(.., |neighbour| neighbour.1 == Grade::Invalid);
        let floor = invalid
            .filter(|neighbour| neighbour.0 < best)
            .filter_map(|(point, _)| planner.fresh.valid(&point).err())
            .last();
        Ok(Level { best, grade, proved: found.proved, neighbours, floor, curves })
    }
}

/// As a multiple of today's.
fn load_of(point: &[usize]) -> f64 {
    point[point.len() - 1] as f64 / TODAY as f64
}
