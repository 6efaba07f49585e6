//! How far the advice holds if what users can only guess is wrong: the share of stuck starts, the tail of
//! start-up times, and the arrival rate.

use super::amount::Amount;
use super::polish::AS_GOOD;
use crate::base::time;
use crate::doc::{KeyInfo, KeyKind};
use crate::input::Scenario;
use crate::stats::Estimate;
use crate::study::search::lab::{Caps, Lab, Meter, Point};
use crate::study::search::objective::Objective;
use crate::study::search::plain;
use crate::study::search::subject::{Candidates, Changes, more_arrivals, steps};
use serde::Serialize;

struct Guess {
    name: &'static str,
    label: &'static str,
    /// Factors going down from 1, and going up.
    factors: [&'static [f64]; 2],
    times: fn(&Scenario, f64) -> Changes,
}

const GUESSES: [Guess; 3] = [
    Guess {
        name: "stuck_starts",
        label: "share of stuck starts",
        factors: [&[0.5, 0.1], &[2.0, 4.0]],
        times: more_hangs,
    },
    Guess {
        name: "startup_tail",
        label: "start-up tail",
        factors: [&[0.5], &[1.25, 1.5, 2.0, 4.0]],
        times: longer_tails,
    },
    Guess { name: "arrival_rate", label: "arrival rate", factors: [&[0.5], &[1.25, 1.5, 2.0]], times: more_arrivals },
];

#[derive(Serialize)]
pub struct Trust {
    pub input: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    /// The factors between which the advice was seen to hold.
    pub holds: [f64; 2],
    /// Where it was first seen not to, on either side.
    pub stops: Vec<Stop>,
    /// The first factor on either side that neither holds nor stops, for noise or for want of budget.
    pub unsettled: Vec<f64>,
}

#[derive(Serialize)]
pub struct Stop {
    pub factor: f64,
    pub reason: String,
}

pub struct Trial<'a> {
    pub candidates: &'a Candidates<'a>,
    pub objective: &'a Objective,
    pub best: &'a Point,
    /// What the advice has to stay ahead of, each with its name in a sentence.
    pub rivals: Vec<(Point, String)>,
    pub caps: Caps,
}

enum Holds {
    Yes,
    /// It misses on the mean, within the noise.
    Unclear,
    No(String),
}

impl Trial<'_> {
    /// Uses the meter up to `until`. What that does not reach is left out.
    pub fn run(&self, meter: &Meter, until: usize) -> Vec<Trust> {
        let scenario = self.candidates.scenario;
        let guesses: Vec<&Guess> = GUESSES.iter().filter(|guess| !(guess.times)(scenario, 2.0).is_empty()).collect();
        let worlds: usize = guesses.iter().flat_map(|guess| guess.factors).map(<[f64]>::len).sum();
        let count = (until.saturating_sub(meter.used()) / (worlds * (1 + self.rivals.len())).max(1)).clamp(3, 16);
        guesses.into_iter().map(|guess| self.vary(guess, meter, until, count)).collect()
    }

    fn vary(&self, guess: &Guess, meter: &Meter, until: usize, count: usize) -> Trust {
        let (mut holds, mut stops, mut unsettled) = ([1.0; 2], Vec::new(), Vec::new());
        for (side, factors) in guess.factors.into_iter().enumerate() {
            let mut open = None;
            for &factor in factors {
                match self.in_world(&(guess.times)(self.candidates.scenario, factor), meter, until, count) {
                    Some(Holds::Yes) => (holds[side], open) = (factor, None),
                    Some(Holds::Unclear) | None => open = open.or(Some(factor)),
                    Some(Holds::No(reason)) => {
                        stops.push(Stop { factor, reason });
                        break;
                    }
                }
            }
            unsettled.extend(open);
        }
        Trust { input: guess.name, label: guess.label, holds, stops, unsettled }
    }

    fn in_world(&self, world: &Changes, meter: &Meter, until: usize, count: usize) -> Option<Holds> {
        let changes = |point: &[usize]| [world.clone(), (self.candidates.changes)(point)].concat();
        let candidates = Candidates { changes: &changes, ..*self.candidates };
        let mut lab = Lab::fresh(&candidates, meter);
        (lab.caps, lab.until) = (self.caps, until);
        let field: Vec<Point> = self.rivals.iter().map(|rival| &rival.0).chain([self.best]).cloned().collect();
        (self.objective.run(&mut lab, &field, count) && lab.valid(self.best).is_ok()).then(|| self.judge(&lab, count))
    }

    fn judge(&self, lab: &Lab, count: usize) -> Holds {
        let runs = lab.runs(self.best);
        if runs.is_empty() {
            return Holds::No("requeues or the queue grow without end".into());
        }
        // Each complaint has the figure that makes it true if it is above zero.
        let gaps = self.objective.limits.iter().zip(self.objective.gaps(lab, self.best, count));
        let mut complaints: Vec<_> = gaps.map(|(limit, gap)| (gap, format!("it misses {}", limit.text))).collect();
        for (rival, name) in self.rivals.iter().filter(|rival| self.objective.meets(lab, &rival.0, count)) {
            let behind = self.objective.goals.iter().map(|goal| {
                let (by, level) = (goal.worse_by(runs, lab.runs(rival)), goal.loss(lab.runs(rival)).abs());
                Estimate { mean: by.mean - AS_GOOD * level, ..by }
            });
            let least = behind.filter(|by| !by.mean.is_nan()).min_by(|a, b| a.low().total_cmp(&b.low()));
            complaints.extend(least.map(|by| (by, format!("{name} would do better"))));
        }
        match complaints.iter().find(|(gap, _)| gap.low() > 0.0) {
            Some((_, reason)) => Holds::No(reason.clone()),
            None if complaints.iter().any(|(gap, _)| gap.mean > 0.0) => Holds::Unclear,
            None => Holds::Yes,
        }
    }
}

/// The keys under any workload's `startup` that are set, with the steps of their paths and their values.
fn startup_keys(scenario: &Scenario) -> impl Iterator<Item = (&KeyInfo, Vec<String>, &str)> {
    let set = scenario.keys().iter().filter(|key| key.in_effect);
    let set = set.filter_map(|key| Some((key, steps(key), key.value.as_deref()?)));
    set.filter(|(_, steps, _)| steps.len() > 4 && steps[0] == "workloads" && steps[2] == "startup")
}

pub fn more_hangs(scenario: &Scenario, factor: f64) -> Changes {
    let hangs = startup_keys(scenario).filter(|(_, steps, _)| steps[4] == "hang");
    let scaled = |(key, _, text): (&KeyInfo, _, &str)| {
        let share = Amount::Real.read(text).map(|share| Amount::Real.plotted(share)).filter(|&share| share > 0.0)?;
        Some((key.path.to_string(), plain(&(share * factor).min(1.0).to_string())))
    };
    hangs.filter_map(scaled).collect()
}

/// Where there are percentiles, what lies above the median is stretched. Any other distribution is scaled.
fn longer_tails(scenario: &Scenario, factor: f64) -> Changes {
    let seconds = |text: &str| time::parse(text).ok().map(time::seconds);
    let stretched = |(key, steps, text): (&KeyInfo, Vec<String>, &str)| {
        let (value, (_, parents)) = (seconds(text).filter(|&value| value > 0.0)?, key.path.0.split_last()?);
        let sibling = |name: &str| seconds(scenario.tree().at(parents)?.peek_text(name)?);
        let pivot = match [steps[steps.len() - 2].as_str(), &steps[steps.len() - 1]] {
            ["lognormal" | "quantiles", _] => sibling("p50").unwrap_or(0.0),
            ["uniform", _] => sibling("min")?,
            ["normal", "mean"] => return None,
            _ => 0.0,
        };
        let value = (value > pivot).then(|| time::from_seconds(pivot + (value - pivot) * factor))?;
        Some((key.path.to_string(), plain(&time::format(value))))
    };
    startup_keys(scenario).filter(|(key, ..)| key.kind == KeyKind::Duration).filter_map(stretched).collect()
}
