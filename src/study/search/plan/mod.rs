//! `plan`: the cheapest node counts that meet the requirements, or the most load that today's cluster carries.
//!
//! A point is the count of each planned pool, and then the load in thousandths of today's.

mod bill;
mod cautions;
mod cheapest;
mod headline;
mod itemised;
mod level;
mod page;
mod planner;
mod pools;
mod quota;
mod result;
mod targets;
#[cfg(test)]
mod tests;

use super::subject::{Candidates, Changes, more_arrivals};
use super::trials::Point;
use super::{Answered, Span, plain};
use crate::doc::{Error, Node};
use crate::input::init::Guess;
use crate::input::{Built, Scenario};
use crate::model::Model;
use crate::study::requirement::Requirement;
use crate::study::runner::Runner;
use bill::Bill;
use planner::{Grade, Planner};
use pools::{Planned, Survey};
use quota::{Growth, Raise};
use targets::Targets;
pub(super) use targets::{is_delay, patience};

/// Today's load, as a point holds it.
const TODAY: usize = 1000;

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
    /// The pools that no workload can use, and that therefore stay as they are.
    left_alone: Vec<String>,
    bill: Bill,
    growths: Vec<Growth>,
    targets: Targets,
    /// In thousandths of today's.
    loads: Vec<usize>,
}

impl<'a> Plan<'a> {
    pub fn new(request: PlanRequest<'a>) -> Result<Self, Error> {
        let scenario = request.scenario;
        let built = scenario.build_for_figures()?;
        let model = &built.simulation.model;
        let targets = Targets::new(request.requirements, &built.simulation, request.most_load)?;
        let loads: Vec<usize> =
            request.growth.iter().map(|share| ((1.0 + share) * TODAY as f64).round() as usize).collect();
        let loads = if loads.is_empty() { vec![TODAY] } else { loads };
        if (request.most_load || loads != [TODAY]) && more_arrivals(scenario, 2.0).is_empty() {
            return Err(Error::new("no workload has a rate to raise; give one arrivals of perHour, every or history"));
        }
        let surveys = Survey::of_pools(scenario, model);
        let planned =
            if request.most_load { Vec::new() } else { pools::planned(scenario, model, &surveys, request.params)? };
        let bill = Bill::new(model, &surveys, &planned)?;
        let is_left = |&pool: &usize| {
            !surveys[pool].is_usable
                && !model.pools[pool].is_instance_type
                && planned.iter().all(|planned| planned.pool != pool)
        };
        let left_alone = (0..surveys.len()).filter(is_left).map(|pool| model.pools[pool].name.clone()).collect();
        let growths = Growth::all(scenario, &built.simulation, &planned);
        Ok(Self { request, built, planned, left_alone, bill, growths, targets, loads })
    }

    fn model(&self) -> &Model {
        &self.built.simulation.model
    }

    fn today(&self) -> Point {
        self.planned.iter().map(|planned| planned.today).chain([TODAY]).collect()
    }

    /// The guesses that the scenario's `assumed` list owns up to.
    fn guesses(&self) -> Vec<Guess> {
        let sentences = self.request.scenario.tree().peek("assumed").map_or(&[][..], Node::items);
        sentences.iter().filter_map(|sentence| Guess::of(sentence.text()?)).collect()
    }

    fn raises(&self, point: &[usize]) -> Vec<Raise<'_>> {
        self.growths.iter().flat_map(|growth| growth.raises(&self.planned, point)).collect()
    }

    fn changes(&self, point: &[usize]) -> Changes {
        let quotas = self.raises(point).into_iter();
        let quotas = quotas.map(|raise| (raise.key.path.to_string(), plain(&raise.to.to_string())));
        let counts = self.planned.iter().zip(point).filter(|(planned, count)| planned.today != **count);
        let counts = counts.map(|(planned, count)| (planned.path.clone(), plain(&count.to_string())));
        let load = (load_of(point) != 1.0).then(|| more_arrivals(self.request.scenario, load_of(point)));
        quotas.chain(counts).chain(load.unwrap_or_default()).collect()
    }

    /// If it is stopped on the way, the result means nothing.
    pub fn run(&self, runner: &Runner) -> Result<Answered, Error> {
        let candidates = Candidates { scenario: self.request.scenario, changes: &|point| self.changes(point) };
        let count = self.request.replications.unwrap_or(self.built.replications.clamp(8, 16)).max(2) as usize;
        let mut planner = Planner::new(&candidates, runner, self.targets.clone(), self.today(), count);
        let levels = self.loads.iter().map(|&load| self.level(&mut planner, load)).collect::<Result<Vec<_>, _>>()?;
        let today = self.judge_beside(&mut planner, &self.today(), &levels[0].best.point);
        let tests_load = self.guesses().contains(&Guess::Load)
            && self.loads == [TODAY]
            && !self.request.most_load
            && levels[0].best.grade == Grade::Meets
            && !more_arrivals(self.request.scenario, 2.0).is_empty();
        let at_twice_the_load = if tests_load { Some(self.answer(&mut planner, 2 * TODAY)?.0) } else { None };
        let sizing = result::PlanResult { plan: self, planner: &planner, levels, today, at_twice_the_load };
        Ok(sizing.answered(&candidates))
    }
}

/// As a multiple of today's.
fn load_of(point: &[usize]) -> f64 {
    point[point.len() - 1] as f64 / TODAY as f64
}
