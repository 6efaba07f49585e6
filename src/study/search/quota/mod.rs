//! `quota`: the split of today's quota between the queues that meets the requirements, or else the fairest.
//!
//! A point is the amount of each allotment. `flavor` turns a size for each queue into such amounts, `response` predicts
//! how a queue fares at a size, and `splitter` searches.

mod allotment;
mod flavor;
mod goals;
mod page;
mod response;
mod result;
mod splitter;
#[cfg(test)]
mod tests;

use super::subject::Candidates;
use super::trials::{Point, Trials};
use super::{Tuning, plain};
use crate::doc::{Error, KeyPath, Node};
use crate::input::{Built, Scenario};
use crate::model::quantity_of;
use crate::study::requirement::Requirement;
use crate::study::runner::Runner;
use allotment::Allotment;
use flavor::Flavor;
use goals::{Goals, SplitStanding};
use splitter::Splitter;
use std::slice::from_ref;

/// A search judges each split on about this many jobs, in no more replications than the answer is.
const JOBS_PER_LOOK: f64 = 150_000.0;
/// With more jobs than this in a replication, fewer replications do, and a close call adds none of today's split.
const MANY_JOBS: f64 = 30_000.0;
/// The search leaves each figure at this share of its limit, if it can. It moves no more quota than that takes.
const HEADROOM: f64 = 0.7;

pub struct QuotaRequest<'a> {
    /// As its files have it, without any `--set`.
    pub original: &'a Scenario,
    pub scenario: &'a Scenario,
    pub requirements: &'a [Requirement],
    /// If the user gave a number.
    pub replications: Option<u32>,
}

/// A request that has been checked.
pub struct QuotaStudy<'a> {
    request: QuotaRequest<'a>,
    built: Built,
    allotments: Vec<Allotment>,
    /// Those that several queues use, the busiest first.
    flavors: Vec<Flavor>,
    goals: Goals,
}

impl<'a> QuotaStudy<'a> {
    pub fn new(request: QuotaRequest<'a>) -> Result<Self, Error> {
        let built = request.scenario.build_for_figures()?;
        let simulation = &built.simulation;
        let allotments = Allotment::all(simulation);
        let keys = allotments.iter().flat_map(|own| own.part.iter().map(|part| &part.0).chain([&own.path]));
        request.scenario.expect_quantities(keys);
        let goals = Goals::new(request.requirements, simulation)?;
        let flavors = Flavor::shared(&allotments, &simulation.model);
        if allotments.is_empty() {
            return Err(Error::new("the scenario has no quota to split; add the ClusterQueues under `controllers`"));
        } else if flavors.is_empty() {
            let message = "no two queues with jobs have quota of the same flavor, so there is nothing to split; give \
                           each workload its `queue`";
            return Err(Error::new(message));
        }
        Ok(Self { request, built, allotments, flavors, goals })
    }

    fn today(&self) -> Point {
        self.allotments.iter().map(|allotment| allotment.amount as usize).collect()
    }

    /// A part that was the whole of its allotment stays so, and no other part may be above its allotment.
    fn changes(&self, point: &[usize]) -> Vec<(KeyPath, Node)> {
        let mut changes = Vec::new();
        for (allotment, amount) in self.allotments.iter().zip(point.iter().map(|&amount| amount as i64)) {
            let follows = |part: &&(KeyPath, i64)| part.1 == allotment.amount || part.1 > amount;
            let part = allotment.part.iter().filter(|part| part.1 > 0).filter(follows).map(|part| &part.0);
            for path in [&allotment.path].into_iter().chain(part).filter(|_| amount != allotment.amount) {
                changes.push((path.clone(), plain(&quantity_of(&allotment.resource, amount).to_string())));
            }
        }
        changes
    }

    /// If it is stopped on the way, the result means nothing.
    pub fn run(&self, runner: &Runner) -> Result<Tuning, Error> {
        let jobs: f64 = self.built.simulation.model.jobs_by_class().iter().sum();
        let usual = if jobs > MANY_JOBS { 8 } else { self.built.replications.clamp(8, 16) };
        let count = self.request.replications.unwrap_or(usual).max(2) as usize;
        let spelled = |point: &[usize]| self.changes(point).into_iter().map(|own| (own.0.to_string(), own.1)).collect();
        let candidates = Candidates { scenario: self.request.scenario, changes: &spelled };
        let (today, mut fresh) = (self.today(), Trials::fresh(&candidates, runner));
        fresh.run(from_ref(&today), count);
        fresh.valid(&today)?;
        let goals = self.goals.guarding_the_rest(fresh.runs(&today))?;
        let mut best = today.clone();
        let mut standing = goals.judge(&mut fresh, &today, &today, count);
        let glance = (JOBS_PER_LOOK / jobs).clamp(2.0, count as f64) as usize;
        let mut splitter = Splitter::new(Trials::for_search(&candidates, runner), &goals, &self.flavors, &today);
        // A close call is searched again, on more replications and for a wider margin.
        for (replications, headroom) in [(glance, HEADROOM), (4 * glance, HEADROOM * HEADROOM)] {
            if standing != SplitStanding::Meets {
                best = splitter.search(best, replications, headroom);
                standing = goals.judge(&mut fresh, &best, &today, count);
            }
            if standing == SplitStanding::SurelyMisses {
                break;
            }
        }
        let seen = if jobs > MANY_JOBS { count } else { fresh.runs(&best).len() };
        fresh.run(from_ref(&today), seen);
        if standing != SplitStanding::Meets && !goals.is_fairer(fresh.runs(&best), fresh.runs(&today)) {
            best = today.clone();
            standing = goals.judge(&mut fresh, &today, &today, count);
        }
        let tried = splitter.trials.tried().count();
        Ok(result::QuotaAdvice { study: self, goals: &goals, fresh: &fresh, today, best, standing, tried }
            .finish(&candidates))
    }
}
