//! What is measured of services, and their charts.

use crate::api::{StepCurve, TimeChart};
use crate::base::time::{self, NEVER, Time};
use crate::model::Model;
use crate::stats::{Better, Curve, Metric, Spec, Unit, Values};

const ROLLOUT_MEAN: Metric = Metric::new(&Spec::new("rollout_mean_s", "mean rollout", Unit::Seconds, Better::Lower));
const REPLICAS_PEAK: Metric = Metric::new(&Spec::new("replicas_peak", "most replicas", Unit::Number, Better::Lower));
pub const METRICS: &[Metric] = &[ROLLOUT_MEAN, REPLICAS_PEAK];

const DEMAND: TimeChart =
    TimeChart { name: "demand", title: "Demand and ready capacity", label: "cores", unit: Unit::Number };
const REPLICAS: TimeChart = TimeChart { name: "replicas", title: "Replicas", label: "pods", unit: Unit::Number };
pub const CHARTS: &[TimeChart] = &[DEMAND, REPLICAS];

/// A service's state at one time. The first three are in cores.
#[derive(Clone, Copy, Default)]
pub struct Levels {
    pub demand: f64,
    pub unserved: f64,
    /// What its booted, Ready pods could serve.
    pub capacity: f64,
    pub replicas: f64,
    pub ready: f64,
}

/// Over the measured time. Levels are multiplied by nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    demand: f64,
    unserved: f64,
    replicas: f64,
    rollouts: f64,
    rollout_time: f64,
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.demand += other.demand;
        self.unserved += other.unserved;
        self.replicas += other.replicas;
        self.rollouts += other.rollouts;
        self.rollout_time += other.rollout_time;
    }

    /// `shortage` is none without traffic.
    pub fn write(&self, shortage: Option<&Shortage>, model: &Model, values: &mut Values) {
        values[Metric::ReplicasMean] = self.replicas / model.measured(0, NEVER) as f64;
        values[ROLLOUT_MEAN] = self.rollout_time / self.rollouts;
        if let Some(shortage) = shortage {
            values[Metric::UnservedShare] = if self.demand > 0.0 { self.unserved / self.demand } else { 0.0 };
            values[Metric::UnderCapacity] = time::seconds(shortage.total(model));
        }
    }
}

/// The measured time during which some demand was unserved.
#[derive(Clone, Copy, Default)]
pub struct Shortage {
    since: Option<Time>,
    past: Time,
}

impl Shortage {
    pub fn is_on(&self) -> bool {
        self.since.is_some()
    }

    pub fn set(&mut self, is_on: bool, now: Time, model: &Model) {
        if is_on {
            self.since.get_or_insert(now);
        } else if let Some(since) = self.since.take() {
            self.past += model.measured(since, now);
        }
    }

    fn total(&self, model: &Model) -> Time {
        self.past + self.since.map_or(0, |since| model.measured(since, NEVER))
    }
}

/// A line of a chart: its name, and what it shows.
type Line = (&'static str, fn(&Levels) -> f64);

const DEMAND_LINES: [Line; 3] =
    [("demand", |at| at.demand), ("ready capacity", |at| at.capacity), ("unserved", |at| at.unserved)];
const REPLICA_LINES: [Line; 2] = [("wanted", |at| at.replicas), ("Ready", |at| at.ready)];

/// Those of one service.
#[derive(Default)]
pub struct Books {
    pub sums: Sums,
    pub shortage: Shortage,
    levels: Levels,
    since: Time,
    most_replicas: f64,
    /// One for each line, or none.
    curves: Vec<StepCurve>,
}

impl Books {
    pub fn new(is_charted: bool) -> Self {
        let lines = if is_charted { DEMAND_LINES.len() + REPLICA_LINES.len() } else { 0 };
        Self { curves: vec![StepCurve::default(); lines], ..Self::default() }
    }

    /// The levels from `now` on.
    pub fn set(&mut self, levels: Levels, now: Time, model: &Model) {
        let span = model.measured(std::mem::replace(&mut self.since, now), now) as f64;
        let before = std::mem::replace(&mut self.levels, levels);
        if span > 0.0 {
            self.sums.demand += before.demand * span;
            self.sums.unserved += before.unserved * span;
            self.sums.replicas += before.replicas * span;
            self.most_replicas = self.most_replicas.max(before.replicas);
        }
        self.shortage.set(levels.unserved > 0.0, now, model);
        for (curve, (_, level)) in self.curves.iter_mut().zip(DEMAND_LINES.iter().chain(&REPLICA_LINES)) {
            curve.set(level(&levels), now, model);
        }
    }

    /// A rollout counts if it began in the measured time.
    pub fn note_rollout(&mut self, since: Time, until: Time, model: &Model) {
        if model.window().contains(&since) {
            self.sums.rollouts += 1.0;
            self.sums.rollout_time += time::seconds(until - since);
        }
    }

    pub fn write(&self, has_traffic: bool, model: &Model, values: &mut Values) {
        self.sums.write(has_traffic.then_some(&self.shortage), model, values);
        values[REPLICAS_PEAK] = self.most_replicas;
    }

    pub fn curves(&mut self, name: &str, has_traffic: bool, model: &Model) -> Vec<Curve> {
        let of_demand = DEMAND_LINES.iter().map(|line| has_traffic.then_some((&DEMAND, line.0)));
        let lines = of_demand.chain(REPLICA_LINES.iter().map(|line| Some((&REPLICAS, line.0))));
        let curve = |(line, curve): (Option<(&TimeChart, &str)>, &mut StepCurve)| {
            line.map(|(chart, line)| chart.curve(name, line, curve.points(model)))
        };
        lines.zip(&mut self.curves).filter_map(curve).collect()
    }
}
