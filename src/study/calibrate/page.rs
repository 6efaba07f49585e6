//! The back-test as a verdict, a table and charts.

use super::backtest::{Backtest, Course, REPLICATIONS, WAIT_SHARES};
use crate::base::text::{counted, span};
use crate::doc::Warning;
use crate::history::Summary;
use crate::report::{Axis, Block, Cell, Chart, Page, Plot, Report, Section, Series, Table};
use crate::stats::{Estimate, Metric, Unit};
use serde_json::json;

/// A forecast that is this close to what happened is right for any purpose: a share of the figure, seconds of
/// waiting, and points of allocation.
const CLOSE_SHARE: f64 = 0.1;
const CLOSE_WAIT: f64 = 30.0;
const CLOSE_ALLOCATION: f64 = 0.02;

/// Allocation at an instant is mostly noise, so a point of its chart is the mean of this many.
const AVERAGED: usize = 4;

type Figure = (Metric, fn(&Course) -> f64);

const FIGURES: [Figure; 6] = [
    (Metric::JobsSubmitted, |course| course.jobs),
    (Metric::WaitMean, |course| course.wait_mean),
    (Metric::WaitP50, |course| course.waits[5]),
    (Metric::WaitP95, |course| course.waits[10]),
    (Metric::CpuAllocation, |course| course.allocation[0]),
    (Metric::GpuAllocation, |course| course.allocation[1]),
];

struct Comparison {
    metric: Metric,
    observed: f64,
    predicted: f64,
    /// The lowest and the highest of the replications. What happened is one run, and varies as much as one does.
    range: [f64; 2],
    /// The runs are too few for their range to mean much, and by their spread one more could be what was observed.
    may_be_chance: bool,
}

impl Comparison {
    fn all(backtest: &Backtest) -> Vec<Self> {
        let of = |&(metric, figure): &Figure| {
            let values = || backtest.predicted.iter().map(figure);
            let range = [values().fold(f64::NAN, f64::min), values().fold(f64::NAN, f64::max)];
            let (observed, Estimate { mean, above: half_width, count, .. }) =
                (figure(&backtest.observed), Estimate::of(values()));
            let is_far = (observed - mean).abs() > half_width * (count as f64 + 1.0).sqrt();
            Self { metric, observed, predicted: mean, range, may_be_chance: count < REPLICATIONS as usize && !is_far }
        };
        FIGURES.iter().map(of).filter(|row| !row.observed.is_nan()).collect()
    }

    fn is_wait(&self) -> bool {
        self.metric.unit() == Unit::Seconds
    }

    fn agrees(&self) -> bool {
        let least = match self.metric.unit() {
            Unit::Seconds => CLOSE_WAIT,
            Unit::Share => CLOSE_ALLOCATION,
            _ => 0.0,
        };
        (self.range[0]..=self.range[1]).contains(&self.observed)
            || (self.predicted - self.observed).abs() <= least.max(CLOSE_SHARE * self.observed)
    }

    fn misses(&self) -> bool {
        !self.agrees() && !self.may_be_chance
    }

    /// Whether almost anything would have agreed.
    fn is_vague(&self) -> bool {
        self.is_wait() && self.range[1] > 5.0 * self.range[0].max(CLOSE_WAIT)
    }

    fn cells(&self) -> Vec<Cell> {
        let unit = self.metric.unit();
        let verdict = match self.agrees() {
            true if self.is_vague() => "agrees, loosely",
            true => "agrees",
            false if self.may_be_chance => "too few runs",
            false if self.predicted > self.observed => "too high",
            false => "too low",
        };
        vec![
            Cell::text(self.metric.label()),
            Cell::value(self.observed, unit),
            Cell::value(self.predicted, unit),
            Cell::text(format!("{} to {}", unit.show(self.range[0]), unit.show(self.range[1]))),
            Cell::verdict(verdict, self.agrees()),
        ]
    }
}

/// A word for programs, and sentences for people.
fn verdict(rows: &[Comparison], cluster_is_given: bool) -> (&'static str, String) {
    let missed: Vec<&str> = rows.iter().filter(|row| row.misses()).map(|row| row.metric.label()).collect();
    let waits = || rows.iter().filter(|row| row.is_wait());
    let (word, mut text) = if !missed.is_empty() {
        let cause = match rows[0].misses() {
            false => {
                "The number of jobs was foreseen, so their sizes, the cluster or its queueing differ from the scenario's."
            }
            true => "Demand itself changed, which no fit of the earlier part could foresee.",
        };
        (
            "misses",
            format!("The fit does not predict the later part of the history: it misses {}. {cause}", missed.join(", ")),
        )
    } else if !rows.iter().all(Comparison::agrees) {
        ("inconclusive", format!("The runs are too few to tell a miss from chance; use --replications {REPLICATIONS}."))
    } else if waits().all(|row| row.observed <= CLOSE_WAIT) {
        let why = if waits().count() == 0 { "the history records no waits" } else { "hardly any job waited" };
        ("inconclusive", format!("The fit predicts the later part's load, but {why}, so its queueing is untested."))
    } else if waits().any(Comparison::is_vague) {
        let text = "The fit agrees with the later part of the history, but waits vary so much from run to run that this \
                    shows little. A longer history would tell more.";
        ("inconclusive", text.into())
    } else {
        ("predicts", "The fit predicts the later part of the history.".into())
    };
    if !cluster_is_given {
        text += " The cluster is a guess, so add your nodes to the command before trusting any wait.";
    }
    (if word == "predicts" && !cluster_is_given { "inconclusive" } else { word }, text)
}

fn charts(backtest: &Backtest) -> Vec<Block> {
    let beside = |x: &[f64], figure: &dyn Fn(&Course, usize) -> f64| {
        let line =
            |name, value: &dyn Fn(usize) -> f64| Series::new(name, x.iter().enumerate().map(|(i, &x)| (x, value(i))));
        let runs = |i| backtest.predicted.iter().map(move |course| figure(course, i));
        vec![
            line("observed", &|i| figure(&backtest.observed, i)),
            line("predicted", &|i| Estimate::of(runs(i)).mean),
            line("lowest run", &|i| runs(i).fold(f64::NAN, f64::min)),
            line("highest run", &|i| runs(i).fold(f64::NAN, f64::max)),
        ]
    };
    let lines = |name: &str, title: &str, x, y, series| {
        Block::Chart(Chart::new(name, title, Plot::Lines { x, y, series, marks: Vec::new() }))
    };
    let mut charts = Vec::new();
    if !backtest.observed.wait_mean.is_nan() {
        let (x, y) = (Axis::new("share of jobs", Unit::Share), Axis::new("waited at most", Unit::Seconds));
        charts.push(lines(
            "waits",
            "Waits, observed and predicted",
            x,
            y,
            beside(&WAIT_SHARES, &|course, i| course.waits[i]),
        ));
    }
    for (resource, metric) in [Metric::CpuAllocation, Metric::GpuAllocation].into_iter().enumerate() {
        if !backtest.observed.allocation[resource].is_nan() {
            let mean = |values: &mut dyn Iterator<Item = f64>| Estimate::of(values).mean;
            let instants: Vec<f64> =
                backtest.instants.chunks(AVERAGED).map(|near| mean(&mut near.iter().copied())).collect();
            let series = beside(&instants, &|course, i| {
                mean(&mut course.series.iter().skip(i * AVERAGED).take(AVERAGED).map(|shares| shares[resource]))
            });
            let (title, x) = (
                format!("{}, observed and predicted", metric.label()),
                Axis::new("time into the later part", Unit::Seconds),
            );
            charts.push(lines(metric.name(), &title, x, Axis::of(metric), series));
        }
    }
    charts
}

pub fn report(
    backtest: Result<&Backtest, &String>,
    cluster_is_given: bool,
    sources: &[Summary],
    warnings: Vec<Warning>,
) -> Report {
    let mut page =
        Page { question: "Does the fitted scenario predict the history?".into(), warnings, ..Page::default() };
    let (rows, word) = (backtest.map(Comparison::all).unwrap_or_default(), "untested");
    let mut json = json!({"verdict": word, "histories": sources});
    match backtest {
        Err(why) => page.answer = format!("The fit is untested: {why}."),
        Ok(backtest) => {
            let (word, answer) = verdict(&rows, cluster_is_given);
            (json["verdict"], page.answer) = (word.into(), answer);
            page.basis = format!(
                "Fitted to the first {} ({}) alone, to forecast the next {} in {}, seed {}.",
                span(backtest.earlier.length()),
                counted(backtest.fitted_jobs, "job"),
                span(backtest.later.length()),
                counted(backtest.predicted.len(), "run"),
                backtest.seed
            );
            let table = Table::new(
                ["", "observed", "predicted", "range of runs", "verdict"],
                rows.iter().map(Comparison::cells),
            );
            page.sections =
                vec![Section::new("", [Block::Table(table)]).everywhere(), Section::new("", charts(backtest))];
        }
    }
    let read = sources.iter().flat_map(Summary::lines).collect::<Vec<_>>().join("\n");
    page.sections.push(Section::new("What was read", [Block::Code(read)]));
    let figure = |row: &Comparison| json!({"observed": row.observed, "predicted": row.predicted, "range": row.range, "agrees": row.agrees()});
    json["figures"] = rows.iter().map(|row| (row.metric.name().to_string(), figure(row))).collect();
    let line = |row: &Comparison| {
        let numbers = [row.observed, row.predicted, row.range[0], row.range[1]];
        format!(
            "{},{},{}\n",
            row.metric.name(),
            numbers.map(|n| if n.is_finite() { n.to_string() } else { String::new() }).join(","),
            row.agrees()
        )
    };
    let summary =
        String::from("metric,observed,predicted,lowest,highest,agrees\n") + &rows.iter().map(line).collect::<String>();
    Report { json, page, summary, files: Vec::new() }
}

/// The verdict and its table, as paragraphs for the top of the scenario.
pub fn comment(page: &Page) -> Vec<String> {
    let mut paragraphs = vec![format!("{} {}", page.answer, page.basis)];
    for block in page.sections.iter().flat_map(|section| &section.blocks) {
        if let Block::Table(table) = block {
            paragraphs.extend(table.terminal(false).lines().map(|line| format!(" {line}")));
            paragraphs
                .push("The scenario below is fitted to the whole history. Its time 0 is a Monday at 00:00.".into());
        }
    }
    paragraphs
}
