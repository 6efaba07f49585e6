//! The back-test as a verdict, a table and charts.

use super::backtest::{Backtest, Course, REPLICATIONS, WAIT_SHARES};
use super::sizing::Sizing;
use crate::base::text::{counted, rounded, span};
use crate::doc::Warning;
use crate::history::Summary;
use crate::report::{Block, Cell, Chart, ChartAxis, Page, Plot, Report, Section, Series, Table};
use crate::stats::{Estimate, Metric, Unit};
use serde_json::json;

/// A forecast that is this close to what happened is right for any purpose: a share of the figure, seconds of
/// waiting, and points of allocation.
const CLOSE_SHARE: f64 = 0.1;
const CLOSE_WAIT: f64 = 30.0;
const CLOSE_ALLOCATION: f64 = 0.02;

/// With six figures, one often leaves its own 95% range by chance. All stay within ranges that are this much wider 95
/// times in 100 (Bonferroni's correction: 2.64 standard deviations for 1.96).
const FOR_ALL_FIGURES: f64 = 1.35;

/// Allocation at an instant is mostly noise, so a point of its chart is the mean of this many.
const AVERAGED: usize = 4;

type Figure = (Metric, fn(&Course) -> f64);

const FIGURES: [Figure; 6] = [
    (Metric::JobsSubmitted, |course| course.jobs),
    (Metric::WaitMean, |course| course.wait_mean),
    (Metric::WaitP50, Course::median),
    (Metric::WaitP95, Course::p95),
    (Metric::CpuAllocation, |course| course.allocation[0]),
    (Metric::GpuAllocation, |course| course.allocation[1]),
];

struct Comparison {
    metric: Metric,
    observed: f64,
    predicted: f64,
    /// Where the later part may lie by chance: the lowest and the highest of the replications, widened.
    range: [f64; 2],
    /// The runs are too few for their range to mean much, and by their spread one more could be what was observed.
    lacks_runs: bool,
    /// It lies within the range that allows for there being several figures.
    may_be_chance: bool,
}

/// An end of a range, `factor` times as far from the forecast. Waits vary by ratios, and not by differences.
fn widened(end: f64, forecast: f64, factor: f64, unit: Unit) -> f64 {
    let moved = match unit {
        _ if !forecast.is_finite() || !end.is_finite() => return end,
        Unit::Seconds => {
            (forecast + CLOSE_WAIT) * libm::pow((end + CLOSE_WAIT) / (forecast + CLOSE_WAIT), factor) - CLOSE_WAIT
        }
        _ => forecast + factor * (end - forecast),
    };
    moved.clamp(0.0, if unit == Unit::Share { end.max(1.0) } else { f64::MAX })
}

impl Comparison {
    fn all(backtest: &Backtest) -> Vec<Self> {
        let of = |&(metric, figure): &Figure| {
            let values = || backtest.predicted.iter().map(figure);
            let (observed, predicted) = (figure(&backtest.observed), figure(&backtest.pooled));
            let ends = [values().fold(f64::NAN, f64::min), values().fold(f64::NAN, f64::max)];
            let [range, [lowest, highest]] = [1.0, FOR_ALL_FIGURES]
                .map(|more| ends.map(|end| widened(end, predicted, more * backtest.widening, metric.unit())));
            let Estimate { mean, above: half_width, count, .. } = Estimate::of(values());
            let is_far = (observed - mean).abs() > half_width * (count as f64 + 1.0).sqrt() * backtest.widening;
            Self {
                metric,
                observed,
                predicted,
                range,
                lacks_runs: count < REPLICATIONS as usize && !is_far,
                may_be_chance: (lowest..=highest).contains(&observed),
            }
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
        !self.agrees() && !self.lacks_runs && !self.may_be_chance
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
            false if self.lacks_runs => "too few runs",
            false if self.may_be_chance => "off, perhaps by chance",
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
                "The number of jobs was foreseen, so their sizes or timing, the cluster or its queueing differ from the \
                 scenario's."
            }
            true => "Demand itself changed, which no fit of the earlier part could foresee.",
        };
        (
            "misses",
            format!("The fit does not predict the later part of the history: it misses {}. {cause}", missed.join(", ")),
        )
    } else if rows.iter().any(|row| !row.agrees() && row.lacks_runs) {
        ("inconclusive", format!("The runs are too few to tell a miss from chance; use --replications {REPLICATIONS}."))
    } else if !rows.iter().all(Comparison::agrees) {
        let text = "The fit is somewhat off in the later part of the history, which may be chance. A longer history \
                    would tell more.";
        ("inconclusive", text.into())
    } else if waits().all(|row| row.observed <= CLOSE_WAIT) {
        let why = if waits().count() == 0 { "the history records no waits" } else { "hardly any job waited" };
        ("inconclusive", format!("The fit predicts the later part's load, but {why}, so its queueing is untested."))
    } else if waits().any(Comparison::is_vague) {
        let text = "The fit agrees with the later part of the history, but chance alone moves waits so far that this \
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
            line("predicted", &|i| figure(&backtest.pooled, i)),
            line("lowest run", &|i| runs(i).fold(f64::NAN, f64::min)),
            line("highest run", &|i| runs(i).fold(f64::NAN, f64::max)),
        ]
    };
    let lines = |name: &str, title: &str, x, y, series| {
        Block::Chart(Chart::new(name, title, Plot::Lines { x, y, series, marks: Vec::new() }))
    };
    let mut charts = Vec::new();
    if !backtest.observed.wait_mean.is_nan() {
        let (x, y) = (ChartAxis::new("share of jobs", Unit::Share), ChartAxis::new("waited at most", Unit::Seconds));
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
                ChartAxis::new("time into the later part", Unit::Seconds),
            );
            charts.push(lines(metric.name(), &title, x, ChartAxis::of(metric), series));
        }
    }
    charts
}

/// A size that is off by no more than this share holds.
const CLOSE_SIZE: f64 = 0.1;

/// What the test of the size found, in sentences.
pub fn size_verdict(sizing: Result<&Sizing, &String>) -> String {
    let sizing = match sizing {
        Ok(sizing) => sizing,
        Err(why) => return format!("The size is untested: {why}."),
    };
    let off = format!("{:.0}%", 100.0 * sizing.error().abs());
    let verdict = match sizing.error() {
        error if error.abs() <= CLOSE_SIZE => format!("The size holds: it is {off} off."),
        0.0.. => format!("The size is {off} too large."),
        _ => format!("The size is {off} too small."),
    };
    format!(
        "{verdict} The first two thirds of the jobs waited as if {} of the nodes took jobs. At that share, the model \
         needs {} nodes to give the last third's p95 wait, and the cluster has {}.",
        Unit::Share.show(sizing.usable),
        rounded(sizing.nodes_needed),
        sizing.nodes
    )
}

/// The tests, or why there are none.
pub struct Tests {
    pub sizing: Result<Sizing, String>,
    pub backtest: Result<Backtest, String>,
    pub cluster_is_given: bool,
}

impl Tests {
    /// A word for programs and sentences for people, on the forecast of waits and load.
    pub fn forecast_verdict(&self) -> (&'static str, String) {
        match &self.backtest {
            Ok(backtest) => verdict(&Comparison::all(backtest), self.cluster_is_given),
            Err(why) => ("untested", format!("The fit is untested: {why}.")),
        }
    }

    fn answer(&self) -> String {
        let forecast = self.forecast_verdict().1;
        match (&self.sizing, &self.backtest) {
            (Err(_), Err(_)) => forecast,
            (Err(_), _) => format!("{forecast} {}", size_verdict(self.sizing.as_ref())),
            (sizing, _) => format!("{} {forecast} {TRUST}", size_verdict(sizing.as_ref())),
        }
    }
}

const TRUST: &str =
    "Trust sizes more than waits: on public logs, no method gets waits within 10%, and sizes come to about 5%.";

pub fn report(tests: &Tests, sources: &[Summary], warnings: Vec<Warning>) -> Report {
    let mut page =
        Page { question: "Does the fitted scenario predict the history?".into(), warnings, ..Page::default() };
    let rows = tests.backtest.as_ref().map(Comparison::all).unwrap_or_default();
    let sizing = tests.sizing.as_ref().ok().map(|sizing| {
        json!({"usable": sizing.usable, "nodes": sizing.nodes, "nodes_needed": sizing.nodes_needed,
            "error": sizing.error()})
    });
    let mut json = json!({"verdict": tests.forecast_verdict().0, "sizing": sizing, "histories": sources});
    page.answer = tests.answer();
    if let Ok(backtest) = &tests.backtest {
        page.basis = format!(
            "Fitted to the first {} ({}) alone, to forecast the next {} from the recorded state in {}, seed {}.",
            span(backtest.earlier.length()),
            counted(backtest.fitted_jobs, "job"),
            span(backtest.later.length()),
            counted(backtest.predicted.len(), "run"),
            backtest.seed
        );
        let table =
            Table::new(["", "observed", "predicted", "range of chance", "verdict"], rows.iter().map(Comparison::cells));
        page.sections = vec![Section::new("", [Block::Table(table)]).everywhere(), Section::new("", charts(backtest))];
    }
    let read = sources.iter().flat_map(Summary::lines).collect::<Vec<_>>().join("\n");
    page.sections.push(Section::new("What was read", [Block::Code(read)]));
    let figure = |row: &Comparison| {
        json!({"observed": row.observed, "predicted": row.predicted, "range": row.range,
        "agrees": row.agrees()})
    };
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
        }
    }
    paragraphs
}
