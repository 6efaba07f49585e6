//! The stages of a tuning, and how the budget is shared among them.

use super::confirm::{Advice, Conclusion, confirm};
use super::descend::{opening, optimise, refine};
use super::fallback::Fallback;
use super::objective::Objective;
use super::sweep::sweep;
use super::{front, polish, safety};
use crate::doc::Error;
use crate::stats::{Measure, is_overloaded};
use crate::study::runner::{Caps, Runner};
use crate::study::search::axis::{Axis, home};
use crate::study::search::limit::Limit;
use crate::study::search::trials::{Fault, Point, Subject, Trials};
use crate::study::verdict::Goal;
use std::slice::from_ref;

/// One set of candidates in three settings.
pub struct Subjects<'a> {
    /// The scenario, for the figures that are reported.
    pub whole: &'a dyn Subject,
    /// The same, with a horizon that may be shorter, for the search.
    pub short: &'a dyn Subject,
    /// That, with harsher starts.
    pub stress: Option<&'a dyn Subject>,
}

pub struct Brief {
    pub axes: Vec<Axis>,
    pub goals: Vec<Goal>,
    pub limits: Vec<Limit>,
    pub workloads: usize,
    /// Whether the current settings must not be advised, whatever their figures.
    pub baseline_is_barred: bool,
    /// Where to [`sweep`] from, if most keys are likely to be right as they are. With none, the ranges are covered evenly.
    pub start: Option<Point>,
    /// The runner's count of simulations that the search, the test of its winner and the ranges stay within.
    pub until: usize,
    /// Fresh replications, before any are added for a close call.
    pub replications: usize,
}

pub struct Finding<'a> {
    pub decision: Conclusion,
    /// What the fresh replications were judged by.
    pub objective: Objective,
    /// See [`polish::ranges`].
    pub ranges: Vec<Vec<usize>>,
    /// The best point before it was rounded.
    pub summit: Point,
    /// Empty with one goal.
    pub front: Front,
    pub search: Trials<'a>,
    fresh: Trials<'a>,
}

#[derive(Default)]
pub struct Front {
    pub points: Vec<Point>,
    /// The replications that they all have.
    pub count: usize,
}

impl Finding<'_> {
    /// The replications to report.
    pub fn figures(&self) -> &Trials<'_> {
        if self.decision.advice == Advice::Unconfirmed { &self.search } else { &self.fresh }
    }
}

pub fn advise<'a>(subjects: &Subjects<'a>, runner: &'a Runner, brief: &Brief) -> Result<Finding<'a>, Error> {
    let axes = &brief.axes;
    let baseline = home(axes);
    let mut search = Trials::for_search(subjects.short, runner).with_stress(subjects.stress);
    let mut fresh = Trials::fresh(subjects.whole, runner).with_stress(subjects.stress);
    search.barred = brief.baseline_is_barred.then(|| baseline.clone());
    fresh.barred = search.barred.clone();
    let metrics = brief.goals.iter().map(|goal| goal.measure.metric);
    search.keeps_durations =
        metrics.chain(brief.limits.iter().map(|limit| limit.requirement.metric)).any(|metric| metric.is_percentile());

    let two_goals = brief.goals.len() == 2;
    let budget = brief.until.saturating_sub(runner.used());
    // The test may take this many times the replications of one candidate.
    let test_size = if two_goals { 24 } else { 14 };
    let count = brief.replications.min((budget / test_size).max(4));
    let for_test = (test_size * count).min(budget * 3 / 10).max(count * (1 + 2 * search.runs_per_replication()));
    let for_ranges = budget / 7;
    let for_search = budget.saturating_sub(for_test + for_ranges);
    let search_ends = runner.used() + for_search;

    search.until = search_ends - for_search / 6;
    let opening = opening(axes, search.left() / search.runs_per_replication());
    let mut aim = settle_in(&mut search, brief, &opening)?;
    safety::guard(&mut search, axes, &mut aim, &opening, brief.workloads);
    let (summit, mut found) = if two_goals {
        even_trade(&mut search, axes, &aim, &opening)
    } else if let Some(start) = &brief.start {
        search.until = search_ends;
        (sweep(&mut search, axes, &aim, start), Vec::new())
    } else {
        (climb(&mut search, axes, &aim, &opening), Vec::new())
    };
    usable(&search, &aim, &baseline)?;
    search.until = search_ends;
    let is_polished = brief.start.is_some() && !two_goals;
    let winner = if is_polished { summit.clone() } else { polish::smallest_change(&mut search, axes, &aim, &summit) };

    let mut objective = safety::for_the_test(&aim);
    fresh.until = brief.until - for_ranges;
    calibrate(&mut fresh, &search, &mut objective, &winner);
    let mut fallback = Fallback { search: &mut search, axes, aim, until: brief.until };
    let decision = confirm(&mut fallback, &mut fresh, &objective, winner.clone(), count);
    let aim = fallback.aim;
    fresh.valid(&baseline)?;
    let decision = decision.unwrap_or_else(|| {
        let best = objective.rank(&search, &[winner, baseline], usize::MAX).swap_remove(0);
        Conclusion { advice: Advice::Unconfirmed, count: search.runs(&best).len(), best, challenger: None }
    });

    let mut front = Front::default();
    if two_goals && decision.advice != Advice::Unconfirmed {
        found.retain(|point| *point != summit);
        found.push(decision.best.clone());
        fresh.until = brief.until - for_ranges / 2;
        // The search has put these points to the stress test already.
        let mut unstressed = objective.clone();
        unstressed.limits.retain(|limit| !limit.under_stress);
        let counts = [decision.count, count, count / 2, 2];
        front.count = counts.into_iter().find(|&n| n > 1 && unstressed.run(&mut fresh, &found, n)).unwrap_or(2);
        front.points = front::unbeaten(&fresh, &unstressed, &found, front.count);
    }
    search.until = brief.until.min(runner.used() + 2 * for_ranges);
    let ranges = match decision.advice {
        Advice::Change => polish::ranges(&mut search, axes, &aim, &decision.best),
        Advice::Keep => polish::ranges(&mut search, axes, &objective, &decision.best),
        Advice::None | Advice::Unconfirmed => vec![Vec::new(); axes.len()],
    };
    Ok(Finding { decision, objective, ranges, summit, front, search, fresh })
}

/// Learns what a healthy replication costs, so that hopeless ones can be abandoned, and what the guards compare
/// with. The baseline may be hopeless itself, so the cap on events grows until something gets to the end.
fn settle_in(trials: &mut Trials, brief: &Brief, opening: &[Point]) -> Result<Objective, Error> {
    let baseline = home(&brief.axes);
    let probes: Vec<Point> = std::iter::once(&baseline).chain(opening.iter().take(5)).cloned().collect();
    let runs_baseline = |trials: &mut Trials| trials.run(&probes[..1], 2) && !trials.runs(&baseline).is_empty();
    trials.caps = Caps { events: Some(2_000_000), backlog: None };
    while !runs_baseline(trials) && trials.left() > probes.len() {
        trials.valid(&baseline)?;
        trials.run(&probes, 1);
        if let Some(healthy) = fewest_lost(trials, &probes) {
            // The baseline gets another chance if it may just have been over the cap.
            trials.caps.events = trials.caps.events.max(Caps::beyond(trials.runs(&healthy)).events);
            runs_baseline(trials);
            break;
        }
        trials.caps = trials.caps.times(8);
    }
    let stand_in = fewest_lost(trials, &probes).filter(|_| trials.runs(&baseline).is_empty());
    let anchor = stand_in.unwrap_or(baseline);
    trials.caps = Caps::beyond(trials.runs(&anchor));
    trials.spared = Some((anchor.clone(), trials.caps.times(16)));
    let must_keep_up = !is_overloaded(trials.runs(&anchor));
    // A baseline that only just gets there is no measure of what is hopeless.
    trials.run(&probes[1..], 1);
    if let Some(healthy) = fewest_lost(trials, &probes) {
        trials.caps = Caps::beyond(trials.runs(&healthy));
    }
    Ok(Objective { goals: brief.goals.clone(), limits: brief.limits.clone(), anchor, must_keep_up })
}

/// Carries the search's caps over to runs of the whole horizon, and sees whether the baseline keeps up for so long.
fn calibrate(fresh: &mut Trials, search: &Trials, objective: &mut Objective, winner: &Point) {
    let pair = [objective.anchor.clone(), winner.clone()];
    fresh.caps = search.caps.times(256);
    fresh.run(&pair[1..], 1);
    let own = Caps::beyond(fresh.runs(winner));
    fresh.caps =
        Caps { events: own.events.max(search.caps.events), backlog: own.backlog.max(search.caps.backlog) }.times(4);
    let spared = search.spared.as_ref().and_then(|(_, caps)| caps.events).max(fresh.caps.times(4).events);
    fresh.spared = Some((pair[0].clone(), Caps { events: spared, backlog: None }));
    fresh.run(&pair[..1], 2);
    objective.must_keep_up &= !is_overloaded(fresh.runs(&pair[0]));
}

/// Refuses a search that has nothing to choose from, or nothing to choose by.
fn usable(trials: &Trials, objective: &Objective, baseline: &Point) -> Result<(), Error> {
    let others = || trials.tried().filter(|point| *point != baseline);
    if others().all(|point| trials.valid(point).is_err()) {
        others().try_for_each(|point| trials.valid(point))?;
    }
    let is_ruled_out = |point: &Point| matches!(trials.fault(point), Some(Fault::RuledOut(_)));
    let none_ran = others().next().is_some() && others().all(is_ruled_out);
    let undefined = |measure: &&Measure| trials.tried().all(|point| measure.estimate(trials.runs(point)).mean.is_nan());
    match objective.goals.iter().map(|goal| &goal.measure).find(undefined) {
        Some(measure) if !trials.runner.cancelled() && !none_ran => Err(Error::new(format!(
            "this scenario gives no {}; see what `run` says of it, or choose another goal",
            measure.name()
        ))),
        _ => Ok(()),
    }
}

/// Among the points that ran to the end, the one with the fewest lost jobs, and then events.
fn fewest_lost(trials: &Trials, points: &[Point]) -> Option<Point> {
    let ran = points.iter().filter_map(|point| Some((trials.runs(point).first()?, point)));
    let best = ran.min_by(|(a, _), (b, _)| a.cluster.lost().total_cmp(&b.cluster.lost()).then(a.events.cmp(&b.events)));
    best.map(|(_, point)| point.clone())
}

/// Optimises. If the winner comes near the caps, better ones may have been abandoned: they are raised, and the
/// search goes on.
fn climb(trials: &mut Trials, axes: &[Axis], objective: &Objective, opening: &[Point]) -> Point {
    let until = trials.until;
    trials.until -= trials.left() / 8;
    // The safest settings meet the guards where perhaps no point of the opening does.
    let references = objective.limits.iter().filter_map(|limit| limit.reference.clone());
    let mut field: Vec<Point> = references.filter(|point| *point != home(axes)).take(1).collect();
    field.extend_from_slice(opening);
    let mut best = optimise(trials, axes, objective, &field);
    trials.until = until;
    loop {
        let (wanted, caps) = (Caps::beyond(trials.runs(&best)), trials.caps);
        if wanted.events <= caps.times(2).events && wanted.backlog <= caps.times(2).backlog {
            return best;
        }
        trials.caps = Caps { events: wanted.events.max(caps.events), backlog: wanted.backlog.max(caps.backlog) };
        best = refine(trials, axes, objective, best, trials.left() / 2);
    }
}

/// For two goals: the point to advise, and the front. A trade is advised only if it is no worse than the baseline on
/// either goal.
fn even_trade(trials: &mut Trials, axes: &[Axis], objective: &Objective, opening: &[Point]) -> (Point, Vec<Point>) {
    let baseline = home(axes);
    let (found, count) = front::trace(trials, axes, objective, opening);
    let unbeaten = front::unbeaten(trials, objective, &found, count);
    objective.run(trials, from_ref(&baseline), count);
    let usable = objective.meets(trials, &baseline, count);
    let gains = |point: &Point| !usable || objective.as_good(trials, point, &baseline, count, 0.0);
    (front::most_even(trials, objective, &unbeaten, count, gains).unwrap_or(&baseline).clone(), unbeaten)
}
