//! How far the advice holds if what users can only guess is wrong, and which guess decides it.

use super::advise::Finding;
use super::assumptions::{self, Stages};
use super::objective::Objective;
use super::param::Param;
use super::safety::FEW_LOST;
use super::unknowns::{CLEARLY_BETTER, IMAGES, RETRIES, SCALED, STUCK, Scaled, Unknown};
use super::world::Circumstances;
use crate::base::order::Arrange;
use crate::input::Scenario;
use crate::model::Model;
use crate::stats::{Estimate, Metric, Replication, Sample, Unit};
use crate::study::runner::{Caps, Runner};
use crate::study::search::axis::moved;
use crate::study::search::limit::speaks_of_losses;
use crate::study::search::subject::Changes;
use crate::study::search::trials::{Point, Trials};
use crate::study::verdict::Goal;
use serde::Serialize;
use std::slice::from_ref;

/// The share of pods that is made to hang in a scenario where none does.
const SOME_HANG: f64 = 0.02;

#[derive(Default)]
pub struct Sensitivity {
    pub ranges: Vec<SafeMultiples>,
    pub cases: Vec<Case>,
    pub decisive: Option<Decisive>,
}

/// The multiples of an input under which the advice holds.
#[derive(Serialize)]
pub struct SafeMultiples {
    pub input: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    /// The factors between which the advice was seen to hold.
    pub holds: [f64; 2],
    /// Where it was first seen not to, on either side.
    pub stops: Vec<RangeEnd>,
    /// The first factor on either side that neither holds nor stops, for noise or for want of budget.
    pub unsettled: Vec<f64>,
}

#[derive(Serialize)]
pub struct RangeEnd {
    pub factor: f64,
    pub reason: String,
}

/// Whether the advice holds under one other assumption.
#[derive(Serialize)]
pub struct Case {
    pub input: &'static str,
    /// Completes "if".
    pub case: &'static str,
    /// None if noise or the budget left it open.
    pub holds: Option<bool>,
    pub reason: Option<String>,
}

/// The input that the advice most depends on.
pub struct Decisive {
    pub unknown: &'static Unknown,
    /// "if a retry is just as slow, it loses 12% of the jobs".
    pub evidence: String,
    loses_jobs: bool,
}

enum Holds {
    Yes,
    /// It misses on the mean, within the noise; or the budget did not reach.
    Unclear,
    No {
        reason: String,
        loses_jobs: bool,
    },
}

pub struct Guesses<'a> {
    pub scenario: &'a Scenario,
    pub model: &'a Model,
    /// That of the search.
    pub world: &'a Circumstances<'a>,
    pub params: &'a [Param],
    /// What the runner's count does not go beyond. Guesses that it does not reach are left open.
    pub until: usize,
}

impl Guesses<'_> {
    pub fn vary(&self, finding: &mut Finding) -> Sensitivity {
        let scaled: Vec<&Scaled> =
            SCALED.iter().filter(|scaled| !(scaled.times)(self.scenario, 2.0).is_empty()).collect();
        let cases = self.cases();
        finding.search.until = self.until;
        let rivals = self.rivals(finding);
        let worlds = 4 * scaled.len() + cases.len();
        let count = (finding.search.left() / (worlds * (1 + rivals.len())).max(1)).clamp(3, 16);
        let mut objective = finding.objective.clone();
        objective.limits.retain(|limit| !limit.is_guard);
        let (best, runner) = (&finding.decision.best, finding.search.runner);
        let caps = finding.search.caps.times(2);
        let mut contest = Contest { guesses: self, runner, objective, best, rivals, caps, count, decisive: None };
        let cases = cases.into_iter().map(|(unknown, case, changes)| contest.case(unknown, case, &changes)).collect();
        contest.price_of_caution(finding);
        let ranges = scaled.into_iter().map(|scaled| contest.range(scaled)).collect();
        Sensitivity { ranges, cases, decisive: contest.decisive }
    }

    fn cases(&self) -> Vec<(&'static Unknown, &'static str, Changes)> {
        let tunes_timeout = self.params.iter().any(Param::is_startup_timeout);
        let none_hangs = tunes_timeout && assumptions::more_hangs(self.scenario, 1.0).is_empty();
        let is_requeued = super::selection::knobs_in_use(self.scenario).any(|(_, knob)| knob.is_startup_timeout);
        let retries = if is_requeued { assumptions::slow_retries(self.scenario, Stages::All) } else { Vec::new() };
        let cases = [
            (&RETRIES, "a retry is just as slow (per: job)", retries),
            (&IMAGES, "every job has a new image", assumptions::cold_nodes(self.scenario, self.model)),
            (
                &STUCK,
                "2% of pods hang",
                if none_hangs { assumptions::hangs(self.model, SOME_HANG) } else { Vec::new() },
            ),
        ];
        cases.into_iter().filter(|(_, _, changes)| !changes.is_empty()).collect()
    }

    /// What the advice has to stay ahead of: the current settings, and values on either side of it that could have
    /// been advised. Each has its name in a sentence.
    fn rivals(&self, finding: &mut Finding) -> Vec<(Point, String)> {
        let best = &finding.decision.best;
        let baseline: Point = self.params.iter().map(|param| param.axis.home).collect();
        let mut axes: Vec<usize> = (0..self.params.len()).collect();
        axes.arrange_by_key(|&n| {
            (!self.params[n].is_startup_timeout(), finding.ranges[n] == self.params[n].searched())
        });
        let mut rivals = Vec::new();
        if let Some(&n) = axes.iter().find(|&&n| best[n] < self.params[n].axis.size() || !self.params[n].axis.ordered) {
            let param = &self.params[n];
            for step in param.axis.neighbours(best[n], 0.2).into_iter().take(2) {
                let point = moved(best, n, step);
                let Finding { objective, search, .. } = finding;
                if point != baseline
                    && objective.run(search, from_ref(&point), 4)
                    && !is_unsafe(objective, search, &point)
                {
                    rivals.push((point, format!("{}={}", param.name, param.text(step))));
                }
            }
        }
        if *best != baseline && finding.search.barred.is_none() && !finding.search.runs(&baseline).is_empty() {
            rivals.insert(0, (baseline, "the current settings".into()));
        }
        rivals
    }
}

fn is_unsafe(objective: &Objective, trials: &Trials, point: &Point) -> bool {
    trials.runs(point).is_empty() || objective.missed(trials, point, 4).iter().any(|limit| limit.is_guard)
}

/// The advice against its rivals, in one world after another.
struct Contest<'a> {
    guesses: &'a Guesses<'a>,
    runner: &'a Runner,
    /// With the user's requirements alone.
    objective: Objective,
    best: &'a Point,
    rivals: Vec<(Point, String)>,
    caps: Caps,
    count: usize,
    decisive: Option<Decisive>,
}

impl Contest<'_> {
    fn case(&mut self, unknown: &'static Unknown, case: &'static str, changes: &Changes) -> Case {
        let (holds, reason) = match self.in_world(unknown, changes) {
            Holds::Yes => (Some(true), None),
            Holds::Unclear => (None, None),
            Holds::No { reason, loses_jobs } => {
                self.suggest(Decisive { unknown, evidence: format!("if {case}, {reason}"), loses_jobs });
                (Some(false), Some(reason))
            }
        };
        Case { input: unknown.name, case, holds, reason }
    }

    fn range(&mut self, Scaled { unknown, factors, times }: &Scaled) -> SafeMultiples {
        let mut range = SafeMultiples {
            input: unknown.name,
            label: unknown.label,
            holds: [1.0; 2],
            stops: Vec::new(),
            unsettled: Vec::new(),
        };
        for (side, factors) in factors.iter().enumerate() {
            let Some(&farthest) = factors.last() else { continue };
            // Advice that holds far out holds on the way there.
            let mut far_out = Some(self.in_world(unknown, &times(self.guesses.scenario, farthest)));
            let start = if matches!(far_out, Some(Holds::Yes)) { factors.len() - 1 } else { 0 };
            let mut open = None;
            for &factor in &factors[start..] {
                let known = far_out.take_if(|_| factor == farthest);
                match known.unwrap_or_else(|| self.in_world(unknown, &times(self.guesses.scenario, factor))) {
                    Holds::Yes => (range.holds[side], open) = (factor, None),
                    Holds::Unclear => open = open.or(Some(factor)),
                    Holds::No { reason, loses_jobs } => {
                        // A guess is seldom out by more than a factor of two.
                        if (0.5..=2.0).contains(&factor) && !unknown.how_to_measure.is_empty() {
                            let evidence = format!("at {factor} times what the scenario says, {reason}");
                            self.suggest(Decisive { unknown, evidence, loses_jobs });
                        }
                        range.stops.push(RangeEnd { factor, reason });
                        break;
                    }
                }
            }
            range.unsettled.extend(open);
        }
        range
    }

    /// The first that loses jobs is named, or else the first.
    fn suggest(&mut self, found: Decisive) {
        if self.decisive.as_ref().is_none_or(|known| found.loses_jobs && !known.loses_jobs) {
            self.decisive = Some(found);
        }
    }

    /// Finds out whether a clearly better candidate failed the stress test only because a retry was taken to be slow.
    fn price_of_caution(&mut self, finding: &Finding) -> Option<()> {
        let Guesses { scenario, model, world, params, until } = *self.guesses;
        let Finding { search, objective, .. } = finding;
        let goal = &objective.goals[0];
        assumptions::slow_retries(scenario, Stages::WithoutPer).first()?;
        let gain = |point: &Point| {
            let count = search.runs(point).len().min(search.runs(self.best).len());
            let missed = objective.missed(search, point, count);
            let only_stress = !missed.is_empty() && missed.iter().all(|limit| limit.under_stress);
            only_stress.then(|| -goal.worse_by(search.first(point, count), search.first(self.best, count)).mean)
        };
        let gains = search.tried().filter_map(|point| Some((gain(point)?, point)));
        let (_, bolder) = gains.max_by(|(a, _), (b, _)| a.total_cmp(b))?;

        let mild =
            [assumptions::longer_tails(scenario, assumptions::TAIL_MARGIN), assumptions::cold_nodes(scenario, model)];
        let mild = world.assuming(&mild.concat()).ok()?;
        let mut trials = Trials::fresh(world, self.runner).with_stress(Some(&mild));
        trials.caps = self.caps;
        trials.until = until;
        objective.run(&mut trials, &[bolder.clone(), self.best.clone()], self.count).then_some(())?;
        let (runs, advised) = (trials.runs(bolder), trials.runs(self.best));
        (objective.meets(&trials, bolder, self.count) && lead(goal, runs, advised, CLEARLY_BETTER).mean > 0.0)
            .then_some(())?;
        let percent = -100.0 * goal.worse_by(runs, advised).mean / goal.score(advised).abs();
        let evidence = format!(
            "the scenario does not say, so the advice is safe either way, but if it does, {} is about {percent:.0}% better",
            super::param::assignments(params, bolder)
        );
        self.suggest(Decisive { unknown: &RETRIES, evidence, loses_jobs: false });
        Some(())
    }

    fn in_world(&self, unknown: &Unknown, assumptions: &Changes) -> Holds {
        let Ok(world) = self.guesses.world.assuming(assumptions) else { return Holds::Unclear };
        let mut trials = Trials::fresh(&world, self.runner);
        trials.caps = self.caps;
        trials.until = self.guesses.until;
        let field: Vec<Point> = self.rivals.iter().map(|(point, _)| point).chain([self.best]).cloned().collect();
        let ran = self.objective.run(&mut trials, &field, self.count) && trials.valid(self.best).is_ok();
        if ran { self.judge(&trials, unknown.notable_gain) } else { Holds::Unclear }
    }

    fn judge(&self, trials: &Trials, notable_gain: f64) -> Holds {
        let runs = trials.runs(self.best);
        if runs.is_empty() {
            return Holds::No { reason: "requeues or the queue grow without end".into(), loses_jobs: true };
        }
        // Each complaint has the figure that makes it true if it is above zero, and whether it is about lost jobs.
        let mut complaints: Vec<(Estimate, String, bool)> = Vec::new();
        let may_lose = self.objective.limits.iter().any(|limit| speaks_of_losses(&limit.requirement));
        let own = Sample::of_cluster(runs);
        let rivals = self.rivals.iter().filter(|(rival, _)| !trials.runs(rival).is_empty());
        for (rival, name) in rivals.clone().filter(|_| !may_lose) {
            let theirs = Sample::of_cluster(trials.runs(rival));
            let [lost, against] = [own, theirs].map(|sample| Unit::Share.show(sample.lost().mean));
            let reason = format!("it loses {lost} of the jobs, against {against} with {name}");
            complaints.push((own.difference(theirs, Metric::LostShare).shifted(-FEW_LOST), reason, true));
        }
        for (limit, gap) in self.objective.limits.iter().zip(self.objective.gaps(trials, self.best, self.count)) {
            complaints.push((gap, format!("it misses {}", limit.text()), speaks_of_losses(&limit.requirement)));
        }
        for (rival, name) in rivals.filter(|(rival, _)| self.objective.meets(trials, rival, self.count)) {
            let loses_more = Sample::of_cluster(trials.runs(rival)).difference(own, Metric::LostShare).mean > FEW_LOST;
            let leads = self.objective.goals.iter().map(|goal| lead(goal, trials.runs(rival), runs, notable_gain));
            let least = leads.filter(|lead| !lead.mean.is_nan()).min_by(|a, b| a.low().total_cmp(&b.low()));
            complaints.extend(
                least.filter(|_| may_lose || !loses_more).map(|by| (by, format!("{name} would do better"), false)),
            );
        }
        let is_open = complaints.iter().any(|(gap, ..)| gap.mean > 0.0);
        match complaints.into_iter().find(|(gap, ..)| gap.low() > 0.0) {
            Some((_, reason, loses_jobs)) => Holds::No { reason, loses_jobs },
            None if is_open => Holds::Unclear,
            None => Holds::Yes,
        }
    }
}

/// By how much `runs` are better than `other`, beyond this share of the goal.
fn lead(goal: &Goal, runs: &[Replication], other: &[Replication], share: f64) -> Estimate {
    let level = goal.score(runs).abs();
    goal.worse_by(other, runs).shifted(if level.is_finite() { -share * level } else { 0.0 })
}
