//! A finished tuning, for people.

use super::confirm::Advice;
use super::front::most_even;
use super::guesses::Trust;
use super::param::{Param, shown};
use super::result::Tuned;
use crate::base::text::{counted, rounded};
use crate::report::{Axis, Block, Cell, Chart, Mark, Page, Plot, Section, Series, Table};
use crate::stats::{Better, Estimate, Metric};
use crate::study::search::axis::moved;
use crate::study::search::lab::Point;
use crate::study::search::objective::{Goal, Limit, Measure};
use crate::study::search::subject::{about_guards, texts};

/// Shown beside the goals and requirements, where they are not zero.
const ALSO: [Metric; 6] = [
    Metric::TimeToReadyP95,
    Metric::RequeuesPerJob,
    Metric::FalseRequeuesPerJob,
    Metric::WastedGpuHours,
    Metric::FailedShare,
    Metric::UnfinishedShare,
];

/// Sentences.
impl Tuned<'_> {
    pub fn page(&self) -> Page {
        let sections = [
            Some(Section::new("", [Block::Chart(self.main_chart())])),
            Some(Section::new("Settings", [self.settings()]).everywhere()),
            Some(Section::new("Effect", [self.effect()]).everywhere()),
            self.front(),
            self.holds(),
            Some(self.patch.diff())
                .filter(|diff| !diff.is_empty())
                .map(|diff| Section::new("Changes to your files", [Block::Diff(diff)]).everywhere()),
            self.slices(),
        ];
        Page {
            question: self.question(),
            answer: self.answer(),
            basis: self.basis(),
            sections: sections.into_iter().flatten().collect(),
            warnings: self.cautions(),
            command: String::new(),
        }
    }

    fn question(&self) -> String {
        let objective = &self.finding.objective;
        let wish =
            |goal: &Goal| format!("the {} {}", if goal.maximize { "highest" } else { "lowest" }, goal.measure.label());
        let required: Vec<&Limit> = objective.limits.iter().filter(|limit| limit.bound.is_some()).collect();
        let with = if required.is_empty() { String::new() } else { format!(", with {}", texts(&required)) };
        format!("Which settings give {}{with}?", objective.goals.iter().map(wish).collect::<Vec<_>>().join(" and "))
    }

    fn basis(&self) -> String {
        let (search, verdict) = (&self.finding.search, &self.finding.verdict);
        let out = [(self.abandoned(), "abandoned as hopeless"), (self.invalid().len(), "invalid")];
        let out: String = out.iter().filter(|out| out.0 > 0).map(|(count, why)| format!(", {count} {why}")).collect();
        let kind = if verdict.advice == Advice::Unconfirmed { "search replication" } else { "fresh replication" };
        let (tried, used) = (counted(search.tried().count(), "candidate"), counted(search.meter.used(), "simulation"));
        let (count, seed) = (counted(verdict.count, kind), self.tune.built.seed);
        format!("{tried} in {used}{out}. Figures are from {count}, seed {seed}; ± is the 95% interval.")
    }

    fn answer(&self) -> String {
        let (verdict, objective) = (&self.finding.verdict, &self.finding.objective);
        let missed = |point| objective.missed(self.finding.figures(), point, verdict.count);
        let (best, effect) = (self.changes(&verdict.best), self.gains(&verdict.best));
        match (verdict.advice, &verdict.challenger) {
            (Advice::Change, _) => match missed(&self.baseline) {
                missed if missed.is_empty() || self.runs(&self.baseline).is_empty() => format!("Set {best}: {effect}."),
                missed => format!("Set {best}: {effect}. The current settings miss {}.", texts(&missed)),
            },
            (Advice::Keep, _) if objective.goals.len() == 2 => self.no_free_gain(),
            (Advice::Keep, None) => "Keep the current settings: nothing that was tried is clearly better.".into(),
            (Advice::Keep, Some(other)) => {
                let (name, missed) = (self.changes(other), missed(other));
                let why = match missed.is_empty() {
                    true => format!("is not surely better: {}.", self.gains(other)),
                    false => format!("misses {}.{}", texts(&missed), about_guards(&missed)),
                };
                format!("Keep the current settings. The best of the search, {name}, {why}")
            }
            (Advice::None, _) => {
                let missed = missed(&verdict.best);
                let miss = |limit: &&Limit| {
                    format!("{} ({})", limit.text, limit.measure.cell(self.runs(&verdict.best)).spelled())
                };
                let misses = missed.iter().map(miss).collect::<Vec<_>>().join(" and ");
                let misses =
                    if missed.is_empty() { "has a queue that only grows".into() } else { format!("misses {misses}") };
                format!(
                    "No settings that were tried are good enough. The nearest, {best}, {misses}.{}",
                    about_guards(&missed)
                )
            }
            (Advice::Unconfirmed, _) => format!(
                "Stopped early. The best so far is {best}: {effect}. It has not been tested on fresh replications, \
                 so these figures may flatter it."
            ),
        }
    }

    fn no_free_gain(&self) -> String {
        let (lab, (front, count)) = (self.finding.figures(), &self.finding.front);
        let even =
            most_even(lab, &self.finding.objective, front, *count, |_| true).filter(|even| **even != self.baseline);
        let trade = even.map(|even| format!(" The most even trade is {}: {}.", self.changes(even), self.gains(even)));
        format!("Nothing surely beats the current settings on both goals.{}", trade.unwrap_or_default())
    }

    /// What differs from the current settings.
    fn changes(&self, point: &Point) -> String {
        let changed = self.tune.params.iter().zip(point).filter(|(param, step)| **step != param.axis.home);
        let changed: Vec<String> =
            changed.map(|(param, &step)| format!("{}={}", param.name, param.text(step))).collect();
        if changed.is_empty() { "the current settings".into() } else { changed.join(", ") }
    }

    fn gains(&self, point: &Point) -> String {
        let gain = |Goal { measure, .. }: &Goal| {
            let shared = Some(self.runs(point).len().min(self.runs(&self.baseline).len())).filter(|&count| count > 0);
            let runs = |point| self.finding.figures().first(point, shared.unwrap_or(self.finding.verdict.count));
            let [before, after] = [&self.baseline, point].map(|point| measure.estimate(runs(point)).mean);
            let ([from, to], label) = ([before, after].map(|mean| measure.metric.unit().show(mean)), measure.label());
            let change = 100.0 * (after / before - 1.0);
            match (before.is_nan() || *point == self.baseline, change.is_finite() && before.is_finite()) {
                (true, _) => format!("{label} is {to}"),
                (_, false) => format!("{label} goes from {from} to {to}"),
                (_, true) => {
                    format!("{label} goes from {from} to {to} ({change:+.*}%)", usize::from(change.abs() < 9.95))
                }
            }
        };
        self.finding.objective.goals.iter().map(gain).collect::<Vec<_>>().join(" and ")
    }

    fn best_heading(&self) -> &'static str {
        match self.finding.verdict.advice {
            Advice::Change | Advice::Keep => "advised",
            Advice::None => "nearest miss",
            Advice::Unconfirmed => "best so far",
        }
    }
}

/// Tables.
impl Tuned<'_> {
    fn settings(&self) -> Block {
        let advised = self.values(&self.finding.verdict.best);
        let row = |(n, param): (usize, &Param)| {
            let (as_good, searched) = (&self.finding.ranges[n], param.searched());
            let as_good = match as_good.is_empty() {
                true => "-".into(),
                false if *as_good == searched => "all searched".into(),
                false => param.spell(as_good),
            };
            let (now, best) = (param.text(param.axis.home), shown(&advised[n]));
            [param.name.clone(), now, best, as_good, param.spell(&searched)].map(Cell::text).to_vec()
        };
        let columns = ["setting", "now", self.best_heading(), "within 2%", "searched"];
        Block::Table(Table::new(columns, self.tune.params.iter().enumerate().map(row)))
    }

    /// With advice to keep the settings, it shows what they were held against.
    fn effect(&self) -> Block {
        let (verdict, objective) = (&self.finding.verdict, &self.finding.objective);
        let other = verdict.challenger.as_ref().unwrap_or(&verdict.best);
        let (now, then) = (self.runs(&self.baseline), self.runs(other));
        let required = objective.limits.iter().filter(|limit| limit.bound.is_some()).map(|limit| &limit.measure);
        let occurs = |measure: &Measure| measure.values(now).chain(measure.values(then)).any(|value| value > 0.0);
        let also = ALSO.map(Measure::of_cluster).into_iter().filter(occurs);
        let mut measures: Vec<Measure> = Vec::new();
        for measure in objective.goals.iter().map(|goal| &goal.measure).chain(required).cloned().chain(also) {
            if !measures.contains(&measure) {
                measures.push(measure);
            }
        }
        let row = |measure: &Measure| {
            let mut row = vec![Cell::text(measure.label()), measure.cell(now)];
            if *other != self.baseline {
                let change = Estimate::of_difference(measure.values(then), measure.values(now));
                let goal = objective.goals.iter().find(|goal| goal.measure == *measure);
                let better = goal
                    .map_or(measure.metric.better(), |goal| if goal.maximize { Better::Higher } else { Better::Lower });
                row.extend([measure.cell(then), Cell::change(change, measure.metric.unit(), better)]);
            }
            row
        };
        let heading = if verdict.challenger.is_some() { "best of the search" } else { self.best_heading() };
        let columns =
            ["figure", "now", heading, "change"].into_iter().take(if *other == self.baseline { 2 } else { 4 });
        Block::Table(Table::new(columns, measures.iter().map(row)))
    }

    fn front(&self) -> Option<Section> {
        let ((front, count), lab, goals) = (&self.finding.front, self.finding.figures(), &self.finding.objective.goals);
        let row = |point: &Point| {
            let settings = self.values(point).into_iter().map(|value| Cell::text(shown(&value)));
            let figures = goals.iter().map(|goal| goal.measure.cell(lab.first(point, *count)));
            let note = if *point == self.finding.verdict.best { self.best_heading() } else { "" };
            settings.chain(figures).chain([Cell::text(note)]).collect()
        };
        let names = self.tune.params.iter().map(|param| param.name.clone());
        let columns = names.chain(goals.iter().map(|goal| goal.measure.label())).chain([String::new()]);
        let table = Block::Table(Table::new(columns, front.iter().map(row)));
        (!front.is_empty()).then(|| {
            Section::new(format!("The trade-off, on {}", counted(*count, "replication")), [table]).everywhere()
        })
    }

    fn holds(&self) -> Option<Section> {
        let times = |factor: f64| format!("×{}", rounded(factor));
        let row = |trust: &Trust| {
            let stops = trust.stops.iter().map(|stop| format!("at {} {}", times(stop.factor), stop.reason));
            let stops = trust.unsettled.iter().map(|&factor| format!("unclear at {}", times(factor))).chain(stops);
            let holds = match trust.holds {
                [1.0, 1.0] => "as given".into(),
                [low, high] => format!("{} to {}", times(low), times(high)),
            };
            vec![Cell::text(trust.label), Cell::text(holds), Cell::text(stops.collect::<Vec<_>>().join("; "))]
        };
        let table = Block::Table(Table::new(["guess", "holds", "stops holding"], self.trust.iter().map(row)));
        (!self.trust.is_empty()).then(|| Section::new("If the guesses are wrong", [table]).everywhere())
    }
}

/// Charts.
impl Tuned<'_> {
    fn main_chart(&self) -> Chart {
        match &self.finding.objective.goals[..] {
            [first, second] => self.trade_off(&first.measure, &second.measure),
            _ => self.before_and_after(),
        }
    }

    /// For the settings that make a difference.
    fn slices(&self) -> Option<Section> {
        let matter =
            self.tune.params.iter().enumerate().filter(|(n, param)| self.finding.ranges[*n] != param.searched());
        let charts: Vec<Block> = matter.filter_map(|(n, param)| self.slice(n, param)).map(Block::Chart).collect();
        (!charts.is_empty()).then(|| Section::new("Around the best", charts))
    }

    fn before_and_after(&self) -> Chart {
        let (measure, verdict) = (&self.finding.objective.goals[0].measure, &self.finding.verdict);
        let other = Some(verdict.challenger.as_ref().unwrap_or(&verdict.best)).filter(|point| **point != self.baseline);
        let row = |point: &Point| (self.changes(point), measure.estimate(self.runs(point)).into());
        let rows = std::iter::once(&self.baseline).chain(other).map(row).collect();
        Chart::new(
            "effect",
            format!("The {}", measure.label()),
            Plot::Intervals { axis: axis(measure), rows, marks: Vec::new() },
        )
    }

    fn trade_off(&self, y: &Measure, x: &Measure) -> Chart {
        let (lab, (front, count)) = (self.finding.figures(), &self.finding.front);
        let dot = |point: &Point| (x.estimate(lab.first(point, *count)).mean, y.estimate(lab.first(point, *count)));
        let best = &self.finding.verdict.best;
        let mut series = vec![
            Series::new("the front", front.iter().filter(|point| *point != best).map(dot)),
            Series::new("now", [dot(&self.baseline)]),
        ];
        series.extend((*best != self.baseline).then(|| Series::new(self.best_heading(), [dot(best)])));
        Chart::new("trade-off", "The trade-off", Plot::Scatter { x: axis(x), y: axis(y), series, marks: Vec::new() })
    }

    /// The first goal along one range. The search gave each value its own number of replications, so each is shown
    /// as its paired difference from the best.
    fn slice(&self, n: usize, param: &Param) -> Option<Chart> {
        let (search, best, range) = (&self.finding.search, &self.finding.verdict.best, param.range.as_ref()?);
        let (measure, x) = (&self.finding.objective.goals[0].measure, |step| range.amount.plotted(range.steps[step]));
        let difference = |step| {
            let runs = search.runs(&moved(best, n, step));
            (x(step), Estimate::of_difference(measure.values(runs), measure.values(search.runs(best))))
        };
        let points: Vec<_> = (0..range.steps.len()).map(difference).filter(|point| point.1.count >= 3).collect();
        let marks = [(best[n], self.best_heading()), (param.axis.home, "now")];
        let shown = marks.into_iter().take(if best[n] == param.axis.home { 1 } else { 2 });
        let marks =
            shown.filter(|mark| mark.0 < range.steps.len()).map(|(step, name)| Mark::X(x(step), name.into())).collect();
        let along =
            Axis { log: range.logarithmic && range.steps[0] > 0, ..Axis::new(&param.name, range.amount.unit()) };
        let y = Axis::new(format!("change in {}", measure.label()), measure.metric.unit());
        let title = format!("Other values of {}, as the search saw them", param.name);
        (points.len() > 2).then(|| {
            Chart::new(
                format!("param-{}", n + 1),
                title,
                Plot::Lines { x: along, y, series: vec![Series::new("", points)], marks },
            )
        })
    }
}

fn axis(measure: &Measure) -> Axis {
    Axis::new(measure.label(), measure.metric.unit())
}
