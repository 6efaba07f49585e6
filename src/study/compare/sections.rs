//! The parts of report.html that only a simulated run has: curves, workloads, and where time and GPU hours went.

use super::comparison::{Comparison, capitalised};
use super::replicate::{Curve, WITH_CURVES};
use super::results::Results;
use crate::base::time;
use crate::report::{Axis, Block, Cell, Chart, Measured, Plot, Section, Series, Table, estimate};
use crate::sim::{READY_SHARES, SAMPLES};
use crate::stats::Metric::{self, *};
use crate::stats::{Estimate, Unit};

const MOST_CURVES: usize = 6;
/// The rows of the workloads' tables, in all. It bounds the size of the page.
const MOST_WORKLOAD_ROWS: usize = 2000;
const OF_A_WORKLOAD: [Metric; 9] = [
    JobsSubmitted,
    WaitMean,
    TimeToReadyMean,
    TimeToReadyP95,
    TurnaroundMean,
    FailedShare,
    UnfinishedShare,
    RequeuesPerJob,
    WastedGpuHours,
];
const TIME: [Metric; 6] = [TimeQueued, TimeScheduling, TimeStarting, TimeRequeued, TimeRecovering, TimeRunning];
const GPU_HOURS: [Metric; 3] = [UsefulGpuHours, WastedGpuHours, IdleGpuHours];

impl Results {
    pub(super) fn leading_charts(&self, comparison: &Comparison) -> Section {
        let mut blocks = comparison.charts();
        let required = comparison.requirements.iter().filter(|r| r.workload.is_none()).map(|r| r.metric);
        let second = required.chain(comparison.shown.iter().copied()).find(|&metric| metric != comparison.goal);
        let swept = [comparison.goal].into_iter().chain(second).flat_map(|metric| comparison.sweep_charts(metric));
        let at = if self.measured.len() > 8 { 0 } else { blocks.len().min(2) };
        blocks.splice(at..at, swept.map(Block::Chart));
        let defined = |metric| self.measured.iter().any(|variant| variant.estimate(metric).mean > 0.0);
        let allocations = [(Curve::Gpu, GpuAllocation), (Curve::Cpu, CpuAllocation), (Curve::Memory, MemoryAllocation)];
        let allocations = allocations.into_iter().filter(|pair| defined(pair.1)).take(2);
        let mut curves = vec![(Curve::TimeToReady, "time-to-ready", Axis::new("time to ready", Unit::Seconds))];
        curves.extend(allocations.map(|(curve, metric)| (curve, metric.name(), Axis::of(metric))));
        curves.push((Curve::Backlog, "backlog", Axis::new("jobs waiting", Unit::Number)));
        blocks.extend(curves.into_iter().map(|(curve, name, y)| Block::Chart(self.curves(comparison, curve, name, y))));
        Section::new("", blocks)
    }

    fn curves(&self, comparison: &Comparison, curve: Curve, name: &str, mut y: Axis) -> Chart {
        let by_share = matches!(curve, Curve::TimeToReady);
        let points = |variant: usize| -> Vec<(f64, Estimate)> {
            let runs = self.replications[variant].iter().take(WITH_CURVES as usize);
            let slice = time::seconds(self.design.variants[variant].horizon) / SAMPLES as f64;
            let x = |n: usize| if by_share { READY_SHARES[n] } else { (n as f64 + 0.5) * slice };
            let count = if by_share { READY_SHARES.len() } else { SAMPLES };
            (0..count).map(|n| (x(n), Estimate::of(runs.clone().map(|run| run.point(curve, n))))).collect()
        };
        let lines: Vec<_> = comparison.featured(MOST_CURVES).into_iter().map(|v| (v, points(v))).collect();
        let (name, title, x) = if by_share {
            y = y.suiting(lines.iter().flat_map(|line| &line.1).map(|point| point.1.mean));
            (
                name.to_string(),
                "The distribution of time to ready".to_string(),
                Axis::new("percentile of jobs", Unit::Share),
            )
        } else {
            let title = format!("{} over time", capitalised(&y.label));
            (format!("{name}-over-time"), title, Axis::new("simulated time", Unit::Seconds))
        };
        let label = |variant: usize| if self.measured.len() > 1 { self.measured[variant].name.as_str() } else { "" };
        let series = lines.into_iter().map(|(variant, points)| Series::new(label(variant), points)).collect();
        let cut = self.design.variants[0].replications > WITH_CURVES;
        let basis = if cut { format!(" from {WITH_CURVES} replications") } else { String::new() };
        let title = format!("{title}, with 95% intervals{basis}{}", comparison.selection(MOST_CURVES));
        Chart::new(name, title, Plot::Lines { x, y, series, marks: Vec::new() })
    }

    pub(super) fn details(&self, comparison: &Comparison) -> Vec<Section> {
        let time = [
            stacked(comparison, "time-shares", Axis::new("share of a job's time", Unit::Share), &TIME),
            stacked(
                comparison,
                "time-not-running",
                Axis::new("a job's mean time not running", Unit::Seconds),
                &TIME[..5],
            ),
        ];
        let gpus = stacked(comparison, "gpu-hours", Axis::new("GPU hours", Unit::Hours), &GPU_HOURS);
        vec![
            Section::new("Each workload", self.workloads(comparison)),
            Section::new("Where jobs' time went", time.into_iter().flatten().chain(breakdown(comparison, &TIME))),
            Section::new("Where the GPU hours went", gpus.into_iter().chain(breakdown(comparison, &GPU_HOURS))),
        ]
    }

    fn workloads(&self, comparison: &Comparison) -> Vec<Block> {
        let widest = self.measured.iter().map(|variant| variant.workloads.len()).max().unwrap_or(0).max(1);
        let most = (MOST_WORKLOAD_ROWS / widest).max(2);
        let variants: Vec<&Measured> = comparison.featured(most).into_iter().map(|n| &self.measured[n]).collect();
        let rows = (0..widest).flat_map(|n| variants.iter().filter_map(move |v| Some((&v.name, v.workloads.get(n)?))));
        let rows: Vec<_> = rows.collect();
        let happens = |metric: &Metric| rows.iter().any(|(_, (_, runs))| estimate(runs, *metric).mean > 0.0);
        let metrics: Vec<Metric> = OF_A_WORKLOAD.into_iter().filter(happens).collect();
        let names = if self.measured.len() > 1 { 2 } else { 1 };
        let columns = ["workload", "variant"].into_iter().take(names).chain(metrics.iter().map(|m| m.label()));
        let cells = rows.iter().map(|(variant, (workload, runs))| {
            let figures = metrics.iter().map(|&metric| Cell::estimate(estimate(runs, metric), metric.unit()));
            [workload, variant].into_iter().take(names).map(Cell::text).chain(figures).collect()
        });
        let cut = format!("This is a part{}; summary.csv has all.", comparison.selection(most));
        let cut = (variants.len() < self.measured.len()).then_some(Block::Text(cut));
        [Block::Table(Table::new(columns, cells))].into_iter().chain(cut).collect()
    }
}

/// Those of the parts that are more than nothing in some variant.
fn present(comparison: &Comparison, parts: &[Metric]) -> Vec<Metric> {
    let happens = |&part: &Metric| comparison.variants.iter().any(|variant| variant.estimate(part).mean > 0.0);
    parts.iter().copied().filter(happens).collect()
}

/// On an axis of shares, each part is drawn as its share of them all.
fn stacked(comparison: &Comparison, name: &str, axis: Axis, parts: &[Metric]) -> Option<Block> {
    present(comparison, parts).first()?;
    let rows = comparison.featured_rows(|variant| {
        let means = || parts.iter().map(|&part| variant.estimate(part).mean);
        let whole = if axis.unit == Unit::Share { means().sum() } else { 1.0 };
        means().map(|mean| (mean / whole).into()).collect()
    });
    let title = format!("{}{}", capitalised(&axis.label), comparison.selection(rows.len()));
    let parts = parts.iter().map(|part| part.label().into()).collect();
    Some(Block::Chart(Chart::new(name, title, Plot::Stacked { axis, parts, rows })))
}

fn breakdown(comparison: &Comparison, parts: &[Metric]) -> Option<Block> {
    let parts = present(comparison, parts);
    let cells = |variant: &Measured| parts.iter().map(|&p| Cell::estimate(variant.estimate(p), p.unit())).collect();
    let rows =
        comparison.featured_rows(cells).into_iter().map(|(name, cells)| [vec![Cell::text(name)], cells].concat());
    let columns = ["variant"].into_iter().chain(parts.iter().map(|part| part.label()));
    (!parts.is_empty()).then(|| Block::Table(Table::new(columns, rows)))
}
