//! The answer of a tuning, in the reader's words: what to do, what that gains, for whom, and what it depends on.

use super::advise::Front;
use super::amount::Amount;
use super::confirm::Advice;
use super::front::most_even;
use super::param::{Param, assignments};
use super::result::Tuned;
use super::safety::FEW_LOST;
use crate::base::time;
use crate::stats::{Unit, lost_share};
use crate::study::search::axis::moved;
use crate::study::search::limit::{Limit, speaks_of_losses};
use crate::study::search::subject::{about_guards, steps};
use crate::study::search::trials::Point;
use crate::study::verdict::{Goal, worst_off};

impl Tuned<'_> {
    pub fn answer(&self) -> String {
        let (decision, goal) = (&self.finding.decision, &self.finding.objective.goals[0]);
        let best = &decision.best;
        let mut sentences = match decision.advice {
            Advice::Change => {
                vec![self.instruction(best) + ".", self.why_not_now(), self.effects(best), self.why_no_more()]
            }
            Advice::Keep => vec![self.keep(), self.losses_that_stay()],
            Advice::None => vec![self.nothing_will_do()],
            Advice::Unconfirmed => vec![
                format!("Stopped early. The best so far is {}.", assignments(self.params, best)),
                self.effects(best),
                "It has not been tested on fresh replications, so it may be worse than it looks.".into(),
            ],
        };
        sentences.extend(worst_off(self.runs(best), goal.measure.metric).map(|worst| worst.in_words()));
        sentences.extend(self.sensitivity.decisive.as_ref().map(|found| {
            format!("This depends on {}: {}. {}", found.unknown.question, found.evidence, found.unknown.how_to_measure)
        }));
        if decision.advice == Advice::Change {
            sentences.push(format!("Set {}.", assignments(self.params, best)));
        }
        sentences.retain(|sentence| !sentence.is_empty());
        sentences.join(" ")
    }

    /// "Raise the start-up timeout from 5m to 45m, and change ...".
    fn instruction(&self, point: &Point) -> String {
        let clause = |(param, &step): (&Param, &usize)| {
            let (name, to) = (self.in_words(param), spoken(param, step));
            let now = param.value(param.axis.home);
            let verb = match (param.numbers(param.axis.home).next(), param.numbers(step).next()) {
                _ if to.ends_with('%') != param.text(param.axis.home).ends_with('%') && now.text().is_some() => {
                    "change"
                }
                // Zero stands for no limit as often as not.
                (Some(0.0), _) => return format!("set {name} to {to}"),
                _ if now.text().is_none() => return format!("set {name} to {to}"),
                (Some(old), Some(new)) if old > 0.0 && new > old => "raise",
                (Some(old), Some(new)) if new < old && new > 0.0 => "lower",
                _ => "change",
            };
            format!("{verb} {name} from {} to {to}", spoken(param, param.axis.home))
        };
        let changed = self.params.iter().zip(point).filter(|(param, step)| **step != param.axis.home);
        let mut clauses: Vec<String> = changed.map(clause).collect();
        if let [_, .., last] = &mut clauses[..] {
            last.insert_str(0, "and ");
        }
        let sentence = clauses.join(", ");
        sentence[..1].to_uppercase() + &sentence[1..]
    }

    /// What a sentence calls a param, with its workload if there are several.
    fn in_words(&self, param: &Param) -> String {
        let Some(label) = param.knob.map(|knob| knob.label).filter(|label| !label.is_empty()) else {
            return param.name.clone();
        };
        let has_several = self.tune.built.simulation.model.own_workloads().len() > 1;
        match &steps(&param.keys[0])[..] {
            [section, name, ..] if section == "workloads" && has_several && param.keys.len() == 1 => {
                format!("{label} for \"{name}\"")
            }
            _ => label.into(),
        }
    }

    /// What a point does to lost jobs, to the goals and to each workload.
    fn effects(&self, point: &Point) -> String {
        let of_goal = |(n, goal): (usize, &Goal)| match self.verdict(point, goal) {
            Some(verdict) if verdict.goal.old.mean.is_nan() => {
                format!("{} {}", verdict.in_words(), self.level(point, goal))
            }
            Some(verdict) if n == 0 => verdict.in_words(),
            Some(verdict) => verdict.on_goal(),
            None => self.level(point, goal),
        };
        self.finding.objective.goals.iter().enumerate().map(of_goal).collect::<Vec<_>>().join(" ").trim().into()
    }

    fn level(&self, point: &Point, Goal { measure, .. }: &Goal) -> String {
        format!(
            "That gives a {} of {}.",
            measure.label(),
            measure.metric.unit().show(measure.estimate(self.runs(point)).mean)
        )
    }

    fn missed(&self, point: &Point) -> Vec<&Limit> {
        self.finding.objective.missed(self.finding.figures(), point, self.finding.decision.count)
    }

    /// What is wrong with the current settings, beyond what the figures show.
    fn why_not_now(&self) -> String {
        if let Some(floor) = self.rules.too_short(&self.baseline) {
            let name = self.in_words(&self.params[floor.param]);
            return format!("A node without the image cannot meet {name} as it is now: it needs {}.", floor.spelled());
        } else if let Some((n, ceiling)) = self.rules.too_large(&self.baseline).next() {
            return format!("As it is now, {} is far more than {}.", self.in_words(&self.params[*n]), ceiling.need);
        } else if self.runs(&self.baseline).is_empty() {
            return "Under the current settings, requeues or the queue grow without end.".into();
        }
        let missed: Vec<String> =
            self.missed(&self.baseline).iter().filter(|l| !l.is_guard).map(|l| l.text()).collect();
        if missed.is_empty() { String::new() } else { format!("The current settings miss {}.", missed.join(" and ")) }
    }

    /// Why a value goes no further: a cold node needs it, or nothing beyond it does any better.
    fn why_no_more(&self) -> String {
        let best = &self.finding.decision.best;
        let reason = |(n, param): (usize, &Param)| {
            let floor = self.rules.floors.iter().find(|floor| floor.param == n);
            let is_at_floor = floor.is_some_and(|floor| param.numbers(best[n]).eq([floor.seconds]));
            if is_at_floor && self.rules.too_short(&self.baseline).is_none() {
                return Some("A node without the image could not meet a shorter timeout.".into());
            }
            let far_end = if best[n] > param.axis.toward { self.rules.highest(n) } else { 0 };
            let why = param.knob.filter(|knob| !knob.why_equal.is_empty() && !knob.is_startup_timeout)?.why_equal;
            (param.axis.ordered && far_end != best[n] && self.ties(n, far_end))
                .then(|| format!("A larger change gains nothing: {why}."))
        };
        let changed = self.params.iter().enumerate().filter(|(n, param)| best[*n] != param.axis.home);
        changed.filter_map(reason).next().unwrap_or_default()
    }

    /// Whether another value of one param gave the same goal as the best in every replication of the search.
    fn ties(&self, n: usize, step: usize) -> bool {
        let Self { finding, .. } = self;
        let (best, measure) = (&finding.decision.best, &finding.objective.goals[0].measure);
        let [own, other] = [best, &moved(best, n, step)].map(|point| measure.sample(finding.search.runs(point)));
        !other.is_empty() && own.equals(other, measure.metric)
    }

    fn keep(&self) -> String {
        if self.finding.objective.goals.len() == 2 {
            return self.no_free_gain();
        }
        let all_tie = |(n, param): (usize, &Param)| {
            let allowed = if param.axis.ordered { vec![0, self.rules.highest(n)] } else { param.searched() };
            let steps = Some(&self.finding.ranges[n]).filter(|steps| **steps == allowed);
            steps.is_some_and(|steps| steps.iter().all(|&step| self.ties(n, step)))
        };
        if self.params.iter().enumerate().all(all_tie) {
            let why = self
                .params
                .iter()
                .filter_map(|param| param.knob)
                .map(|knob| knob.why_equal)
                .find(|why| !why.is_empty());
            let why = why.map(|why| format!(", because {why}")).unwrap_or_default();
            return format!("Keep the current settings. Every value that was tried gives the same result{why}.");
        }
        let Some(other) = &self.finding.decision.challenger else {
            return "Keep the current settings: nothing that was tried is both safe and clearly better.".into();
        };
        let (name, missed) = (assignments(self.params, other), self.missed(other));
        match missed.is_empty() {
            true => format!("Keep the current settings. The best of the search, {name}, is not surely better."),
            false => {
                format!("Keep the current settings. The best of the search, {name}, {}", self.misses(other, &missed))
            }
        }
    }

    fn losses_that_stay(&self) -> String {
        let lost = lost_share(self.runs(&self.baseline), None).mean;
        let is_guarded =
            self.finding.objective.limits.iter().all(|limit| limit.is_guard || !speaks_of_losses(&limit.requirement));
        match lost >= FEW_LOST && is_guarded {
            true => format!(
                "{} of the jobs fail or do not finish, and no value that was tried surely loses fewer; `requeue-sim trace` shows why.",
                Unit::Share.show(lost)
            ),
            false => String::new(),
        }
    }

    fn no_free_gain(&self) -> String {
        let Front { points, count } = &self.finding.front;
        let even = most_even(self.finding.figures(), &self.finding.objective, points, *count, |_| true);
        let trade = even
            .filter(|even| **even != self.baseline)
            .map(|even| format!(" The most even trade is {}. {}", assignments(self.params, even), self.effects(even)));
        format!("Nothing surely beats the current settings on both goals.{}", trade.unwrap_or_default())
    }

    fn nothing_will_do(&self) -> String {
        const NONE: &str = "No settings that were tried are good enough.";
        let best = &self.finding.decision.best;
        let objection = self.ruled_out().pop().filter(|_| *best == self.baseline || self.runs(best).is_empty());
        let missed = self.missed(best);
        let nearest = format!("The nearest, {}, {}", assignments(self.params, best), self.misses(best, &missed));
        let others = objection.map(|why| format!(" Others were ruled out: {why}.")).unwrap_or_default();
        match self.rules.too_short(best) {
            Some(floor) => {
                let name = self.in_words(&self.params[floor.param]);
                format!("{NONE} A node without the image needs {name} to be at least {}.{others}", floor.spelled())
            }
            None => format!("{NONE} {nearest}{others}"),
        }
    }

    /// The rest of a sentence about a point that misses these limits.
    fn misses(&self, point: &Point, missed: &[&Limit]) -> String {
        let in_words = |limit: &&Limit| match (limit.under_stress, &limit.reference) {
            (true, _) => "loses more jobs on cold nodes or when starts are slower".into(),
            (false, Some(_)) => "loses more jobs than the safest settings".into(),
            (false, None) => {
                let check = limit.check(self.runs(point), self.runs(&self.baseline));
                format!("misses {} ({})", limit.text(), check.measure.metric.unit().show(check.figure.mean))
            }
        };
        let mut misses: Vec<String> = missed.iter().map(in_words).collect();
        misses.dedup();
        match misses.is_empty() {
            true => "has a queue that only grows.".into(),
            false => format!("{}.{}", misses.join(" and "), about_guards(missed)),
        }
    }
}

/// A value for a sentence, where a number of seconds is a time.
fn spoken(param: &Param, step: usize) -> String {
    let (key, text) = (&param.keys[0], param.text(step));
    match (Amount::of(&key.path.to_string(), key.kind, [&text, &text]), param.numbers(step).next()) {
        (Some(Amount::Seconds), Some(seconds)) if seconds >= 0.0 => time::format(time::from_seconds(seconds)),
        _ => text,
    }
}
