//! A workload's `traffic`: how many cores its users ask for, over time.

use crate::base::order::Arrange;
use crate::base::text::quoted;
use crate::base::time::{self, HOUR, MINUTE, NEVER, Time};
use crate::doc::Field;
use crate::doc::format::{Duration, Quantity, Real, WEIGHT};

/// A daily shape is followed in steps of this length.
const STEP: Time = 5 * MINUTE;
const MOST_CORES: f64 = 1e7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub from: Time,
    pub cores: f64,
}

/// Times count from the scenario's time 0.
pub struct Demand {
    /// In order, from time 0.
    steps: Vec<Step>,
    /// After this long the steps begin again.
    repeat: Option<Time>,
}

impl Demand {
    pub fn read(traffic: &Field) -> Self {
        traffic.only(&["cores", "daily", "weekly", "scale"]);
        let (cores, scale) = (traffic.get("cores"), traffic.get("scale").or(Real(0.0, 1e3), 1.0));
        let shapes = ["daily", "weekly"].map(|key| traffic.get(key));
        let mut demand = if cores.node().is_some_and(|node| node.is_map()) {
            for shape in shapes.iter().filter(|shape| shape.exists()) {
                shape.invalid("shapes a mean; write `cores` as one number, or leave this out");
            }
            Self::in_steps(&cores)
        } else {
            Self::shaped(amount(&cores), &weights(&shapes[0], 24), &weights(&shapes[1], 7))
        };
        demand.steps.iter_mut().for_each(|step| step.cores *= scale);
        demand.steps.dedup_by_key(|step| step.cores);
        demand
    }

    fn in_steps(cores: &Field) -> Self {
        cores.only(&["at", "repeat"]);
        let (at, repeat) = (cores.get("at"), cores.get("repeat").opt(Duration));
        let step = |(key, value): (&str, Field)| {
            let from = time::parse(key).map_err(|why| value.invalid(format!("{} {why}", quoted(key))));
            Some(Step { from: from.ok()?, cores: amount(&value) })
        };
        let mut steps: Vec<Step> = at.unlisted().entries().into_iter().filter_map(step).collect();
        steps.arrange_by_key(|step| step.from);
        if steps.first().is_none_or(|first| first.from > 0) {
            at.missing("needs the cores at 0s, as in {0s: 2, 10m: 8}");
            steps.insert(0, Step { from: 0, cores: 0.0 });
        } else if let Some(pair) = steps.windows(2).find(|pair| pair[0].from == pair[1].from) {
            at.invalid(format!("has two steps at {}; keep one", time::format(pair[0].from)));
        }
        if repeat.is_some_and(|repeat| repeat <= steps[steps.len() - 1].from) {
            cores.get("repeat").invalid("should be longer than the time of the last step");
        }
        Self { steps, repeat }
    }

    /// Each hour's weight holds at its middle, and demand runs in a straight line from one to the next.
    fn shaped(mean: f64, daily: &[f64], weekly: &[f64]) -> Self {
        let hours = 24 * weekly.len();
        let weight = |hour: usize| daily[hour % 24 % daily.len()] * weekly[hour % hours / 24];
        let step = |from: Time| {
            let place = time::hours(from + STEP / 2) + hours as f64 - 0.5;
            let [before, after] = [0, 1].map(|more| weight(place as usize + more));
            Step { from, cores: mean * (before + (after - before) * place.fract()) }
        };
        let length = hours as Time * HOUR;
        Self { steps: (0..length / STEP).map(|index| step(index * STEP)).collect(), repeat: Some(length) }
    }

    /// The cores at this time, and when they next change.
    pub fn at(&self, time: Time) -> (f64, Time) {
        let within = self.repeat.map_or(time, |repeat| time % repeat);
        let next = self.steps.partition_point(|step| step.from <= within);
        let until = self.steps.get(next).map(|step| step.from).or(self.repeat.filter(|_| self.steps.len() > 1));
        (self.steps[next - 1].cores, until.map_or(NEVER, |until| time - within + until))
    }

    pub fn peak(&self) -> f64 {
        self.steps.iter().map(|step| step.cores).fold(0.0, f64::max)
    }
}

fn amount(field: &Field) -> f64 {
    let cores = field.need(Quantity).milli() as f64 / 1000.0;
    if !(0.0..=MOST_CORES).contains(&cores) {
        field.invalid(format!("should be from 0 to {MOST_CORES} cores"));
    }
    cores
}

/// With a mean of 1; just one if none are given.
fn weights(field: &Field, length: usize) -> Vec<f64> {
    let weights: Vec<f64> = field.unlisted().items().iter().map(|weight| weight.need(WEIGHT)).collect();
    let total: f64 = weights.iter().sum();
    if weights.len() == length && total > 0.0 {
        return weights.iter().map(|weight| weight * length as f64 / total).collect();
    } else if field.exists() {
        field.invalid(format!("has {} weights; write {length}, not all of them zero", weights.len()));
    }
    vec![1.0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::DAY;
    use crate::doc::{Reader, parse_value};

    fn demand(text: &str) -> Demand {
        Demand::read(&Reader::default().read(&parse_value(text, "f").unwrap()))
    }

    #[test]
    fn steps_hold_until_the_next_and_may_repeat() {
        for (text, time, expected) in [
            ("{cores: 1500m}", DAY, (1.5, NEVER)),
            ("{cores: {at: {1h: 8, 0s: 2}}}", HOUR - 1, (2.0, HOUR)),
            ("{cores: {at: {0s: 2, 1h: 8}}, scale: 2}", HOUR, (16.0, NEVER)),
            ("{cores: {at: {0s: 2, 1h: 8}, repeat: 1d}}", DAY + HOUR, (8.0, 2 * DAY)),
        ] {
            assert_eq!(demand(text).at(time), expected, "{text}");
        }
    }

    #[test]
    fn a_daily_shape_keeps_its_mean_and_peaks_in_its_hour() {
        let daily: Vec<u32> = (0..24).map(|hour| if hour == 9 { 25 } else { 1 }).collect();
        let demand = demand(&format!("{{cores: 6, daily: {daily:?}, weekly: [1, 1, 1, 1, 1, 0, 0]}}"));
        let week: Vec<f64> = (0..7 * DAY / STEP).map(|step| demand.at(step * STEP).0).collect();
        assert!((week.iter().sum::<f64>() / week.len() as f64 - 6.0).abs() < 1e-9);
        assert!((demand.at(8 * DAY + 9 * HOUR + 30 * MINUTE).0 - demand.peak()).abs() < 1e-9);
        assert_eq!(demand.at(5 * DAY + 9 * HOUR).0, 0.0);
    }
}
