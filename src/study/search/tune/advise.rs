//! The stages of a tuning, and how the budget is shared among them.

use super::confirm::{Advice, Verdict, confirm};
use super::descend::{opening, optimise, refine};
use super::fallback::Fallback;
use super::{front, polish};
use crate::doc::Error;
use crate::stats::Metric;
use crate::study::search::axis::{Axis, home};
use crate::study::search::lab::{Caps, Lab, Meter, Point, Run, Subject};
use crate::study::search::objective::{Goal, Limit, Measure, Objective, overloaded};

pub struct Brief {
    pub axes: Vec<Axis>,
    pub goals: Vec<Goal>,
    pub limits: Vec<Limit>,
    /// Simulations for the search, the test of its winner and the ranges.
    pub budget: usize,
    /// Fresh replications, before any are added for a close call.
    pub replications: usize,
}

pub struct Finding<'a> {
    pub verdict: Verdict,
    pub objective: Objective,
    /// See [`polish::ranges`].
    pub ranges: Vec<Vec<usize>>,
    /// The best point before it was rounded.
    pub summit: Point,
    /// With two goals, and the replications that its points have.
    pub front: (Vec<Point>, usize),
    pub search: Lab<'a>,
    fresh: Lab<'a>,
}

impl Finding<'_> {
    /// The replications to report.
    pub fn figures(&self) -> &Lab<'_> {
        if self.verdict.advice == Advice::Unconfirmed { &self.search } else { &self.fresh }
    }
}

pub fn advise<'a>(subject: &'a dyn Subject, meter: &'a Meter<'a>, brief: &Brief) -> Result<Finding<'a>, Error> {
    let (Brief { axes, budget, .. }, baseline) = (brief, home(&brief.axes));
    let (mut search, mut fresh) = (Lab::for_search(subject, meter), Lab::fresh(subject, meter));
    let two_goals = brief.goals.len() == 2;
    let reported = if two_goals { 24 } else { 14 };
    let count = brief.replications.min(budget / reported).max(2);
    let (for_test, for_ranges) = ((reported * count).min(budget * 3 / 10).max(4 * count), budget / 7);
    let for_search = budget.saturating_sub(for_test + for_ranges);

    search.until = for_search * 7 / 8;
    let opening = opening(axes, search.left());
    let objective = settle_in(&mut search, brief, &opening)?;
    let (summit, mut found) = match two_goals {
        true => {
            let (found, count) = front::trace(&mut search, axes, &objective, &opening);
            let unbeaten = front::unbeaten(&search, &objective, &found, count);
            objective.run(&mut search, std::slice::from_ref(&baseline), count);
            // A trade is advised only if it is no worse than the baseline on either goal.
            let usable = objective.meets(&search, &baseline, count);
            let gain = |point: &Point| !usable || objective.as_good(&search, point, &baseline, count, 0.0);
            (front::most_even(&search, &objective, &unbeaten, count, gain).unwrap_or(&baseline).clone(), unbeaten)
        }
        false => (climb(&mut search, axes, &objective, &opening), Vec::new()),
    };
    usable(&search, &objective, &baseline)?;
    search.until = for_search;
    let winner = polish::rounded(&mut search, axes, &objective, &summit);

    (fresh.caps, fresh.until) = (search.caps.times(4), budget - for_ranges);
    fresh.spared = search.spared.clone();
    let mut fallback = Fallback { search: &mut search, axes, aim: objective.clone() };
    let verdict = confirm(&mut fallback, &mut fresh, &objective, winner.clone(), count);
    let aim = fallback.aim;
    fresh.valid(&baseline)?;
    let verdict = verdict.unwrap_or_else(|| {
        let best = objective.rank(&search, &[winner, baseline], usize::MAX).swap_remove(0);
        Verdict { advice: Advice::Unconfirmed, count: search.runs(&best).len(), best, challenger: None }
    });

    let mut front = (Vec::new(), verdict.count);
    if two_goals && verdict.advice != Advice::Unconfirmed {
        found.retain(|point| *point != summit);
        found.push(verdict.best.clone());
        fresh.until = budget - for_ranges / 2;
        front.1 = [verdict.count, count, 2].into_iter().find(|&n| objective.run(&mut fresh, &found, n)).unwrap_or(2);
        front.0 = front::unbeaten(&fresh, &objective, &found, front.1);
    }
    search.until = *budget;
    let ranges = match verdict.advice {
        Advice::Change => polish::ranges(&mut search, axes, &aim, &verdict.best),
        Advice::Keep => polish::ranges(&mut search, axes, &objective, &verdict.best),
        Advice::None | Advice::Unconfirmed => vec![Vec::new(); axes.len()],
    };
    Ok(Finding { verdict, objective, ranges, summit, front, search, fresh })
}

/// Learns what a healthy replication costs, so that hopeless ones can be abandoned, and what the guards compare
/// with. The baseline may be hopeless itself, so the cap on events grows until something gets to the end.
fn settle_in(lab: &mut Lab, brief: &Brief, opening: &[Point]) -> Result<Objective, Error> {
    let baseline = home(&brief.axes);
    let probes: Vec<Point> = std::iter::once(&baseline).chain(opening.iter().take(5)).cloned().collect();
    let runs_baseline = |lab: &mut Lab| lab.run(&probes[..1], 2) && !lab.runs(&baseline).is_empty();
    lab.caps = Caps { events: Some(2_000_000), backlog: None };
    while !runs_baseline(lab) && lab.left() > probes.len() {
        lab.valid(&baseline)?;
        lab.run(&probes, 1);
        if let Some(healthy) = soundest(lab, &probes) {
            // The baseline gets another chance if it may just have been over the cap.
            lab.caps.events = lab.caps.events.max(Caps::beyond(lab.runs(&healthy)).events);
            runs_baseline(lab);
            break;
        }
        lab.caps = lab.caps.times(8);
    }
    let stand_in = soundest(lab, &probes).filter(|_| lab.runs(&baseline).is_empty());
    let anchor = stand_in.unwrap_or(baseline);
    let (caps, must_keep_up) = (Caps::beyond(lab.runs(&anchor)), !overloaded(lab.runs(&anchor)));
    (lab.caps, lab.spared) = (caps, Some((anchor.clone(), caps.times(16))));
    let objective = Objective { goals: brief.goals.clone(), limits: brief.limits.clone(), anchor, must_keep_up };
    // A baseline that only just gets there is no measure of what is hopeless.
    lab.run(&probes[1..], 1);
    lab.caps = Caps::beyond(lab.runs(&objective.rank(lab, &probes, 1)[0]));
    Ok(objective)
}

/// Refuses a search that has nothing to choose from, or nothing to choose by.
fn usable(lab: &Lab, objective: &Objective, baseline: &Point) -> Result<(), Error> {
    let others = || lab.tried().filter(|point| *point != baseline);
    if others().all(|point| lab.valid(point).is_err()) {
        others().try_for_each(|point| lab.valid(point))?;
    }
    let undefined = |measure: &&Measure| lab.tried().all(|point| measure.estimate(lab.runs(point)).mean.is_nan());
    match objective.goals.iter().map(|goal| &goal.measure).find(undefined).filter(|_| !lab.meter.cancelled()) {
        Some(measure) => Err(Error::new(format!(
            "this scenario gives no {}; see what `run` says of it, or choose another goal",
            measure.name()
        ))),
        None => Ok(()),
    }
}

/// Among the points that ran to the end, the one with the fewest failed and unfinished jobs, and then events.
fn soundest(lab: &Lab, points: &[Point]) -> Option<Point> {
    let lost = |Run { cluster, .. }: &Run| {
        (cluster[Metric::FailedShare] + cluster[Metric::UnfinishedShare]).max(cluster[Metric::NeverReadyShare])
    };
    let ran = points.iter().filter_map(|point| Some((lab.runs(point).first()?, point)));
    ran.min_by(|(a, _), (b, _)| lost(a).total_cmp(&lost(b)).then(a.events.cmp(&b.events))).map(|best| best.1.clone())
}

/// Optimises. If the winner comes near the caps, better ones may have been abandoned: they are raised, and the
/// search goes on.
fn climb(lab: &mut Lab, axes: &[Axis], objective: &Objective, opening: &[Point]) -> Point {
    let until = lab.until;
    lab.until -= lab.left() / 8;
    let mut best = optimise(lab, axes, objective, opening);
    lab.until = until;
    loop {
        let (wanted, caps) = (Caps::beyond(lab.runs(&best)), lab.caps);
        if wanted.events <= caps.times(2).events && wanted.backlog <= caps.times(2).backlog {
            return best;
        }
        lab.caps = Caps { events: wanted.events.max(caps.events), backlog: wanted.backlog.max(caps.backlog) };
        best = refine(lab, axes, objective, best, lab.left() / 2);
    }
}
