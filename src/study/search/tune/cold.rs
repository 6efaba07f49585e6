//! The shortest start-up timeouts that a node without the image can meet.
//!
//! In a long run nearly every node has the image, so the goal alone would favour a timeout shorter than one pull.
//! Real images change, and real nodes are replaced.

use super::amount::Amount;
use super::assumptions;
use super::param::Param;
use super::world::Circumstances;
use crate::base::time::{self, SECOND};
use crate::doc::Node;
use crate::input::Scenario;
use crate::model::{Life, Model};
use crate::stats::{Measure, Metric, Replication};
use crate::study::requirement::Requirement;
use crate::study::runner::{Caps, Runner};
use crate::study::search::axis::{farthest, moved};
use crate::study::search::plain;
use crate::study::search::subject::Changes;
use crate::study::search::trials::{Point, Trials};

/// The share of healthy starts on cold nodes that a timeout may cut off, unless a requirement gives another.
const CUT_OFF: f64 = 0.1;
/// The floors that are tried, in seconds. The last stands for a timeout that cuts nothing off.
const FLOORS: [u32; 26] = [
    10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 360, 480, 600, 720, 900, 1200, 1500, 1800, 2400, 3000, 3600, 5400,
    7200, 14_400, 43_200,
];
/// Each floor is tried on about this many jobs.
const JOBS: f64 = 400.0;

pub struct Floor {
    pub param: usize,
    pub seconds: f64,
}

impl Floor {
    pub fn allows(&self, param: &Param, step: usize) -> bool {
        // A zero turns a timeout off, or stands for its default.
        param.numbers(step).all(|seconds| seconds >= self.seconds || seconds == 0.0)
    }

    pub fn spelled(&self) -> String {
        time::format(time::from_seconds(self.seconds))
    }

    pub fn objection(&self, param: &Param) -> String {
        format!("a node without the image needs {} to be at least {}", param.name, self.spelled())
    }
}

pub struct ColdStarts<'a> {
    pub scenario: &'a Scenario,
    pub model: &'a Model,
    pub params: &'a [Param],
    pub requirements: &'a [Requirement],
}

impl ColdStarts<'_> {
    /// A floor for each timeout that a pull counts against. If the budget runs out, the typical start has to do.
    pub fn floors(&self, short: &Changes, runner: &Runner, until: usize) -> Vec<Floor> {
        let timeouts: Vec<usize> = (0..self.params.len()).filter(|&n| value(&self.params[n], 0).is_some()).collect();
        if timeouts.is_empty() || self.model.lives.iter().all(|life| life.pull.is_none()) {
            return Vec::new();
        }
        let changes = |point: &[usize]| -> Changes {
            let params = timeouts.iter().zip(point).map(|(&n, &floor)| (&self.params[n], floor));
            let values = params.filter_map(|(param, floor)| Some((param, value(param, floor)?)));
            values
                .flat_map(|(param, value)| param.keys.iter().map(move |key| (key.path.to_string(), value.clone())))
                .collect()
        };
        let cold = [assumptions::cold_nodes(self.scenario, self.model), short.clone()].concat();
        let Ok(world) = Circumstances::new(self.scenario, &cold, &changes) else { return Vec::new() };
        let mut trials = Trials::for_search(&world, runner);
        trials.until = until;
        trials.keeps_durations = false;
        trials.caps.events = Some(50_000_000);
        let patient = vec![FLOORS.len() - 1; timeouts.len()];
        trials.run(std::slice::from_ref(&patient), 1);
        let jobs = Measure::of_cluster(Metric::JobsSubmitted).estimate(trials.runs(&patient)).mean;
        trials.caps = Caps::beyond(trials.runs(&patient));
        let mut probe = Probe { starts: self, trials, patient, count: ((JOBS / jobs).round() as usize).clamp(1, 16) };
        let floor = |(axis, &param): (usize, &usize)| Some(Floor { param, seconds: probe.floor(axis)?.into() });
        timeouts.iter().enumerate().filter_map(floor).collect()
    }

    /// The false requeues that a job of this workload may have.
    fn allowed(&self, workload: &str) -> f64 {
        let measure = Measure::of(workload, Metric::FalseRequeuesPerJob);
        let stated = self.requirements.iter().filter(|required| required.at_most && required.covers(&measure));
        stated.filter_map(Requirement::limit).reduce(f64::min).unwrap_or(CUT_OFF)
    }
}

/// Tries one timeout at a time on cold nodes, with the others out of the way.
struct Probe<'a> {
    starts: &'a ColdStarts<'a>,
    trials: Trials<'a>,
    /// Every timeout at its longest.
    patient: Point,
    count: usize,
}

impl Probe<'_> {
    /// None if even the shortest value cuts off no cold start, as when the key has no effect.
    fn floor(&mut self, axis: usize) -> Option<u32> {
        let model = self.starts.model;
        let pulling = || (0..model.lives.len()).filter(|&workload| model.lives[workload].pull.is_some());
        let affected = self.cut_off(axis, 0, &pulling().collect::<Vec<_>>()).unwrap_or_else(|| pulling().collect());
        // A controller that polls may let a start through by luck, so the typical start is a floor too.
        let typical = affected.iter().map(|&workload| typical_start(&model.lives[workload])).max()?;
        let least = FLOORS.partition_point(|&floor| u64::from(floor) * SECOND <= typical).min(FLOORS.len() - 1);
        let fails =
            |by: usize| by == 0 || self.cut_off(axis, least + by - 1, &affected).is_some_and(|cut| !cut.is_empty());
        Some(FLOORS[least + farthest(FLOORS.len() - 1 - least, 1, fails)])
    }

    /// Those of `workloads` that lose too many starts to this floor. None if the budget does not reach.
    fn cut_off(&mut self, axis: usize, floor: usize, workloads: &[usize]) -> Option<Vec<usize>> {
        let pair = [moved(&self.patient, axis, floor), self.patient.clone()];
        self.trials.run(&pair, self.count).then_some(())?;
        let [hasty, patient]: [&[Replication]; 2] = pair.each_ref().map(|point| self.trials.runs(point));
        let is_cut_off = |&workload: &usize| {
            let name = &self.starts.model.workloads[workload];
            let rise = |metric| Measure::of(name, metric).difference(hasty, patient).mean;
            hasty.is_empty()
                || rise(Metric::FalseRequeuesPerJob) > self.starts.allowed(name)
                || rise(Metric::LostShare) > CUT_OFF
        };
        (!patient.is_empty()).then(|| workloads.iter().copied().filter(is_cut_off).collect())
    }
}

/// The median times of the stages that every start-up timeout covers.
fn typical_start(life: &Life) -> time::Time {
    let stages = [&life.mount, &life.pull, &life.init].into_iter().flatten();
    stages.map(|stage| stage.time.at(0.5)).fold(0, u64::saturating_add)
}

/// One of [`FLOORS`] as this param's key takes it. None unless it is a start-up timeout that is given as a time.
fn value(param: &Param, floor: usize) -> Option<Node> {
    let (key, text) = (&param.keys[0], format!("{}s", FLOORS[floor]));
    let amount = Amount::of(&key.path.to_string(), key.kind, [&text, &text]).filter(|amount| amount.is_time())?;
    param.is_startup_timeout().then_some(plain(&amount.write(amount.read(&text)?)))
}
