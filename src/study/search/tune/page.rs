//! A finished tuning, for people.

use super::advise::Front;
use super::confirm::Advice;
use super::guesses::{Case, SafeMultiples, Sensitivity};
use super::param::{Param, shown};
use super::result::Tuned;
use crate::base::text::{counted, rounded};
use crate::report::{Block, Cell, Page, Section, Table};
use crate::stats::{Better, Measure, Metric, Replication};
use crate::study::search::trials::Point;
use crate::study::verdict::{Goal, workload_table};

/// Shown beside the goals and requirements, where they are not zero.
const ALSO: [Metric; 10] = [
    Metric::UnservedShare,
    Metric::UnderCapacity,
    Metric::ReplicasMean,
    Metric::TimeToReadyP95,
    Metric::RequeuesPerJob,
    Metric::FalseRequeuesPerJob,
    Metric::WastedGpuHours,
    Metric::OomKillsPerJob,
    Metric::FailedShare,
    Metric::UnfinishedShare,
];

impl Tuned<'_> {
    pub fn page(&self) -> Page {
        let sections = [
            Some(Section::new("", [Block::Chart(self.main_chart())])),
            Some(Section::new("Settings", [self.settings()]).everywhere()),
            Some(Section::new("Effect", [self.effect()]).everywhere()),
            Some(self.workloads()),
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
        let required = objective.limits.iter().filter(|limit| !limit.is_guard);
        let required: Vec<String> = required.map(|limit| limit.requirement.in_words()).collect();
        let with = if required.is_empty() { String::new() } else { format!(", so that {}", required.join(" and ")) };
        format!("Which settings give {}{with}?", objective.goals.iter().map(wish).collect::<Vec<_>>().join(" and "))
    }

    fn basis(&self) -> String {
        let (search, decision) = (&self.finding.search, &self.finding.decision);
        let out = [
            (self.abandoned(), "abandoned as hopeless"),
            (self.invalid().len(), "invalid"),
            (self.ruled_out().len(), "ruled out"),
        ];
        let out: String = out.iter().filter(|out| out.0 > 0).map(|(count, why)| format!(", {count} {why}")).collect();
        let kind = if decision.advice == Advice::Unconfirmed { "search replication" } else { "fresh replication" };
        let (tried, used) = (counted(search.tried().count(), "candidate"), counted(search.runner.used(), "simulation"));
        let (count, seed) = (counted(decision.count, kind), self.tune.built.seed);
        format!("{tried} in {used}{out}. Figures are from {count}, seed {seed}; ± is the 95% interval.")
    }

    pub fn best_heading(&self) -> &'static str {
        match self.finding.decision.advice {
            Advice::Change | Advice::Keep => "advised",
            Advice::None => "nearest miss",
            Advice::Unconfirmed => "best so far",
        }
    }

    fn settings(&self) -> Block {
        let advised = self.values(&self.finding.decision.best);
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
        Block::Table(Table::new(columns, self.params.iter().enumerate().map(row)))
    }

    /// With advice to keep the settings, it shows what they were held against.
    fn effect(&self) -> Block {
        let (decision, objective) = (&self.finding.decision, &self.finding.objective);
        let other = decision.challenger.as_ref().unwrap_or(&decision.best);
        let (now, then) = (self.runs(&self.baseline), self.runs(other));
        let required =
            objective.limits.iter().filter(|limit| !limit.is_guard).map(|limit| limit.check(then, now).measure);
        let occurs = |measure: &Measure| measure.values(now).chain(measure.values(then)).any(|value| value > 0.0);
        let also = ALSO.map(Measure::of_cluster).into_iter().filter(occurs);
        let mut measures: Vec<Measure> = Vec::new();
        for measure in objective.goals.iter().map(|goal| goal.measure.clone()).chain(required).chain(also) {
            if !measures.contains(&measure) {
                measures.push(measure);
            }
        }
        let row = |measure: &Measure| {
            let mut row = vec![Cell::text(measure.label()), cell(measure, now)];
            if *other != self.baseline {
                let change = measure.difference(then, now);
                let goal = objective.goals.iter().find(|goal| goal.measure == *measure);
                let better = goal
                    .map_or(measure.metric.better(), |goal| if goal.maximize { Better::Higher } else { Better::Lower });
                row.extend([cell(measure, then), Cell::change(change, measure.metric.unit(), better)]);
            }
            row
        };
        let heading = if decision.challenger.is_some() { "best of the search" } else { self.best_heading() };
        let columns =
            ["figure", "now", heading, "change"].into_iter().take(if *other == self.baseline { 2 } else { 4 });
        Block::Table(Table::new(columns, measures.iter().map(row)))
    }

    fn front(&self) -> Option<Section> {
        let (Front { points: front, count }, trials, goals) =
            (&self.finding.front, self.finding.figures(), &self.finding.objective.goals);
        let row = |point: &Point| {
            let settings = self.values(point).into_iter().map(|value| Cell::text(shown(&value)));
            let figures = goals.iter().map(|goal| cell(&goal.measure, trials.first(point, *count)));
            let note = if *point == self.finding.decision.best { self.best_heading() } else { "" };
            settings.chain(figures).chain([Cell::text(note)]).collect()
        };
        let names = self.params.iter().map(|param| param.name.clone());
        let columns = names.chain(goals.iter().map(|goal| goal.measure.label())).chain([String::new()]);
        let table = Block::Table(Table::new(columns, front.iter().map(row)));
        (!front.is_empty()).then(|| {
            Section::new(format!("The trade-off, on {}", counted(*count, "replication")), [table]).everywhere()
        })
    }

    fn workloads(&self) -> Section {
        let (decision, goal) = (&self.finding.decision, &self.finding.objective.goals[0]);
        let now = self.measured("now", &self.baseline, self.runs(&self.baseline));
        let best = self.measured(self.best_heading(), &decision.best, self.runs(&decision.best));
        let shown = [(&now, !now.runs.is_empty()), (&best, decision.best != self.baseline)];
        let shown: Vec<_> = shown.into_iter().filter(|(_, is_shown)| *is_shown).map(|(variant, _)| variant).collect();
        workload_table(&shown, goal.measure.metric)
    }

    fn holds(&self) -> Option<Section> {
        let times = |factor: f64| format!("×{}", rounded(factor));
        let of_range = |range: &SafeMultiples| {
            let stops = range.stops.iter().map(|stop| format!("at {} {}", times(stop.factor), stop.reason));
            let stops = range.unsettled.iter().map(|&factor| format!("unclear at {}", times(factor))).chain(stops);
            let holds = match range.holds {
                [1.0, 1.0] => "as given".into(),
                [low, high] => format!("{} to {}", times(low), times(high)),
            };
            [range.label.into(), holds, stops.collect::<Vec<_>>().join("; ")]
        };
        let of_case = |case: &Case| {
            let holds = case.holds.map_or("unclear", |holds| if holds { "yes" } else { "no" });
            [case.case.into(), holds.into(), case.reason.clone().unwrap_or_default()]
        };
        let Sensitivity { ranges, cases, .. } = &self.sensitivity;
        let rows = ranges.iter().map(of_range).chain(cases.iter().map(of_case));
        let table = Table::new(["guess", "holds", "stops holding"], rows.map(|row| row.map(Cell::text).to_vec()));
        (!table.rows.is_empty()).then(|| Section::new("If the guesses are wrong", [Block::Table(table)]).everywhere())
    }
}

fn cell(measure: &Measure, runs: &[Replication]) -> Cell {
    Cell::estimate(measure.estimate(runs), measure.metric.unit())
}
