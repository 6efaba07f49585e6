//! Changes that turn a scenario into a harsher or shorter one, to try settings in.

use super::amount::Amount;
use crate::base::time::{self, HOUR};
use crate::doc::{KeyInfo, KeyKind, Node};
use crate::input::Scenario;
use crate::model::{Arrivals, Life, Model};
use crate::study::search::plain;
use crate::study::search::subject::{Changes, more_arrivals, steps};

/// In the stress test, slow starts take this much longer than the scenario says.
pub const TAIL_MARGIN: f64 = 1.25;
/// With a new image for every job, arrivals are thinned until nodes pull for at most this share of the time.
/// Otherwise a stream of small jobs would queue for pulls as none does in a real cluster.
const MOST_TIME_PULLING: f64 = 0.25;
/// A short run has at least this many jobs, and this many of each workload.
pub const JOBS_IN_A_SHORT_RUN: f64 = 400.0;
const JOBS_OF_A_WORKLOAD: f64 = 40.0;
/// It also lasts this many times as long as a slow job.
const JOB_LENGTHS_IN_A_SHORT_RUN: f64 = 8.0;

/// A key under a stage of a workload's `startup` that has a value.
struct StageKey<'a> {
    key: &'a KeyInfo,
    /// The steps of its path from the stage on.
    steps: Vec<String>,
    value: &'a str,
    stage: &'a Node,
}

impl StageKey<'_> {
    fn is(&self, name: &str) -> bool {
        self.steps[1..] == [name]
    }

    fn set(&self, value: impl ToString) -> (String, Node) {
        (self.key.path.to_string(), plain(&value.to_string()))
    }

    fn sibling(&self, name: &str, value: &str) -> (String, Node) {
        let path = self.key.path.to_string();
        (format!("{}.{name}", path.rsplit_once('.').map_or("", |(parent, _)| parent)), plain(value))
    }

    fn number(&self) -> Option<f64> {
        Amount::Real.read(self.value).map(|number| Amount::Real.plotted(number))
    }
}

fn stage_keys(scenario: &Scenario) -> impl Iterator<Item = StageKey<'_>> {
    scenario.keys().iter().filter(|key| key.in_effect).filter_map(|key| {
        let steps = steps(key);
        (steps.len() > 4 && steps[0] == "workloads" && steps[2] == "startup").then_some(())?;
        let stage = scenario.tree().at(&key.path.0[..4])?;
        Some(StageKey { key, steps: steps[3..].to_vec(), value: key.value.as_deref()?, stage })
    })
}

pub fn more_hangs(scenario: &Scenario, factor: f64) -> Changes {
    let scaled = |key: StageKey| Some(key.set((key.number().filter(|&share| share > 0.0)? * factor).min(1.0)));
    stage_keys(scenario).filter(|key| key.is("hang")).filter_map(scaled).collect()
}

/// This share of pods hangs in an init container, in every workload.
pub fn hangs(model: &Model, share: f64) -> Changes {
    let hang = |name: &String| (format!("workloads.{name}.startup.init.hang"), plain(&share.to_string()));
    model.own_workloads().iter().map(hang).collect()
}

/// Where there are percentiles, what lies above the median is stretched. Any other distribution is scaled.
pub fn longer_tails(scenario: &Scenario, factor: f64) -> Changes {
    let seconds = |text: &str| time::parse(text).ok().map(time::seconds);
    let stretched = |key: StageKey| {
        let value = seconds(key.value).filter(|&value| value > 0.0)?;
        let (_, parents) = key.key.path.0.split_last()?;
        let sibling = |name: &str| seconds(scenario.tree().at(parents)?.peek_text(name)?);
        let pivot = match key.steps.last_chunk::<2>()?.each_ref().map(String::as_str) {
            ["lognormal" | "quantiles", _] => sibling("p50").unwrap_or(0.0),
            ["uniform", _] => sibling("min")?,
            ["normal", "mean"] => return None,
            _ => 0.0,
        };
        (value > pivot).then(|| key.set(time::format(time::from_seconds(pivot + (value - pivot) * factor))))
    };
    stage_keys(scenario).filter(|key| key.key.kind == KeyKind::Duration).filter_map(stretched).collect()
}

/// Which stages [`slow_retries`] changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Stages {
    All,
    /// Those where the scenario does not say whether a retry starts afresh.
    WithoutPer,
}

/// A job that is slow to start once is as slow at every attempt. Under `per: job` a hang or an error would come back
/// every time too, and no setting cures that, so these stages have none.
pub fn slow_retries(scenario: &Scenario, stages: Stages) -> Changes {
    let varies = |key: &StageKey| ["time", "cpuTime"].iter().any(|name| key.stage.peek(name).is_some_and(Node::is_map));
    let is_chosen = |key: &StageKey| stages == Stages::All || key.stage.peek("per").is_none();
    let keys = stage_keys(scenario).filter(|key| key.is("per") && key.value != "job" && varies(key) && is_chosen(key));
    keys.flat_map(|key| [key.set("job"), key.sibling("hang", "0"), key.sibling("fail", "0")]).collect()
}

/// No node has a job's image when the job comes.
pub fn cold_nodes(scenario: &Scenario, model: &Model) -> Changes {
    // The images of a service whose replicas come and go change with its rollouts alone.
    let has_jobs = model.lives.iter().any(|life| life.replicated().is_none());
    let keys = stage_keys(scenario).filter(|key| has_jobs && key.is("changes") && key.value != "job");
    let mut changes: Changes = keys.map(|key| key.set("job")).collect();
    let pulling = |(workload, life): (usize, &Life)| {
        let pods = model.classes[model.classes_of(workload)].iter().map(|class| class.pods).max().unwrap_or(0);
        let hours = life.pull.as_ref().map_or(0.0, |pull| time::hours(pull.time.at(0.6)));
        jobs_per_hour(life, model) * f64::from(pods) * hours
    };
    let share = model.lives.iter().enumerate().map(pulling).sum::<f64>() / model.nodes.len().max(1) as f64;
    if !changes.is_empty() && share > MOST_TIME_PULLING {
        changes.extend(more_arrivals(scenario, MOST_TIME_PULLING / share));
    }
    changes
}

pub fn more_boot_cores(scenario: &Scenario, factor: f64) -> Changes {
    let computing = stage_keys(scenario).filter(|key| key.is("parallelism") && key.stage.peek("cpuTime").is_some());
    computing.filter_map(|key| Some(key.set(key.number()? * factor))).collect()
}

/// For the workloads that are said to use less memory than they request.
pub fn more_memory_use(scenario: &Scenario, factor: f64) -> Changes {
    let scaled = |key: &KeyInfo| {
        let steps = steps(key);
        (steps.len() == 3 && steps[0] == "workloads" && steps[2] == "memoryUse").then_some(())?;
        let share = Amount::Real.plotted(Amount::Real.read(key.value.as_ref()?)?);
        (share < 1.0).then(|| (key.path.to_string(), plain(&(share * factor).min(1.0).to_string())))
    };
    scenario.keys().iter().filter_map(scaled).collect()
}

pub fn more_traffic(scenario: &Scenario, factor: f64) -> Changes {
    let scaled = |key: &KeyInfo| {
        let steps = steps(key);
        (key.in_effect && steps.len() == 4 && steps[0] == "workloads" && steps[2..] == ["traffic", "scale"])
            .then_some(())?;
        Some((key.path.to_string(), plain(&(Amount::number(key, key.value.as_ref()?)? * factor).to_string())))
    };
    scenario.keys().iter().filter_map(scaled).collect()
}

/// Cuts the horizon to what a comparison of two settings needs. Nothing changes unless every stretch of the run is
/// like any other, and the run gets at least twice as short.
pub fn short_runs(model: &Model) -> Changes {
    let needed = |life: &Life| {
        let is_steady = match &life.arrivals {
            Arrivals::Poisson { swing, .. } => swing.is_empty(),
            Arrivals::Every(_) => true,
            Arrivals::At(_) | Arrivals::Replay(_) => false,
        };
        let stages = life.stages().map(|stage| time::hours(stage.time.at(0.95)));
        let length = time::hours(life.runtime.as_ref().filter(|_| is_steady)?.at(0.95)) + stages.sum::<f64>();
        Some((JOBS_OF_A_WORKLOAD / jobs_per_hour(life, model)).max(JOB_LENGTHS_IN_A_SHORT_RUN * length))
    };
    let Some(needs) = model.lives.iter().map(needed).collect::<Option<Vec<f64>>>() else { return Vec::new() };
    let rate: f64 = model.lives.iter().map(|life| jobs_per_hour(life, model)).sum();
    let hours = needs.into_iter().fold(JOBS_IN_A_SHORT_RUN / rate, f64::max).ceil();
    if !model.outages.is_empty() || 2.0 * hours > time::hours(model.horizon - model.warmup) {
        return Vec::new();
    }
    let length = hours as u64 * HOUR;
    let set = |key: &str, value| (key.to_string(), plain(&time::format(value)));
    vec![set("horizon", model.warmup + length), set("overtime", model.overtime.min(length))]
}

/// Zero for jobs at given times.
fn jobs_per_hour(life: &Life, model: &Model) -> f64 {
    match &life.arrivals {
        Arrivals::Poisson { per_hour, .. } => *per_hour,
        Arrivals::Every(gap) => 1.0 / time::hours(*gap),
        Arrivals::Replay(replay) => replay.scale * replay.jobs.len() as f64 / time::hours(model.horizon),
        Arrivals::At(_) => 0.0,
    }
}

/// About how many jobs a replication measures.
pub fn expected_jobs(model: &Model) -> f64 {
    let of_workload = |life: &Life| match &life.arrivals {
        Arrivals::At(times) => times.len() as f64,
        _ => jobs_per_hour(life, model) * time::hours(model.horizon - model.warmup),
    };
    model.lives.iter().map(of_workload).sum()
}
