//! Each workload's figures, and where jobs' time and the GPU hours went.

use super::comparison::Comparison;
use super::tables::capitalised;
use crate::report::{Block, Cell, Chart, ChartAxis, Measured, Plot, Section, Table};
use crate::stats::{Metric, Sample, Unit};

/// The rows of the workloads' tables, in all. It bounds the size of the page.
const MOST_WORKLOAD_ROWS: usize = 2000;
const OF_A_WORKLOAD: [Metric; 9] = [
    Metric::JobsSubmitted,
    Metric::WaitMean,
    Metric::TimeToReadyMean,
    Metric::TimeToReadyP95,
    Metric::TurnaroundMean,
    Metric::FailedShare,
    Metric::UnfinishedShare,
    Metric::RequeuesPerJob,
    Metric::WastedGpuHours,
];
const TIME: [Metric; 6] = [
    Metric::TimeQueued,
    Metric::TimeScheduling,
    Metric::TimeStarting,
    Metric::TimeRequeued,
    Metric::TimeRecovering,
    Metric::TimeRunning,
];
const GPU_HOURS: [Metric; 3] = [Metric::UsefulGpuHours, Metric::WastedGpuHours, Metric::IdleGpuHours];

/// The sections of report.html on each workload, and on where time and GPU hours went, for a few named replications.
pub fn details(variants: &[Measured]) -> Vec<Section> {
    Comparison::new(variants, "variant", Metric::TimeToReadyMean, Vec::new(), &[]).details()
}

impl Comparison<'_> {
    /// Of many variants, it shows the best.
    pub(super) fn details(&self) -> Vec<Section> {
        let time = [
            stacked(self, "time-shares", ChartAxis::new("share of a job's time", Unit::Share), &TIME),
            stacked(
                self,
                "time-not-running",
                ChartAxis::new("a job's mean time not running", Unit::Seconds),
                &TIME[..5],
            ),
        ];
        let gpus = stacked(self, "gpu-hours", ChartAxis::new("GPU hours", Unit::Hours), &GPU_HOURS);
        vec![
            Section::new("Each workload", self.workloads()),
            Section::new("Where jobs' time went", time.into_iter().flatten().chain(breakdown(self, &TIME))),
            Section::new("Where the GPU hours went", gpus.into_iter().chain(breakdown(self, &GPU_HOURS))),
        ]
    }

    fn workloads(&self) -> Vec<Block> {
        let widest =
            self.variants.iter().map(|variant| Sample::workloads(&variant.runs).count()).max().unwrap_or(0).max(1);
        let most = (MOST_WORKLOAD_ROWS / widest).max(2);
        let variants: Vec<&Measured> = self.featured(most).into_iter().map(|n| &self.variants[n]).collect();
        let workloads: Vec<Vec<_>> =
            variants.iter().map(|variant| Sample::workloads(&variant.runs).collect()).collect();
        let nth = |n: usize| variants.iter().zip(&workloads).filter_map(move |(v, own)| Some((&*v.name, *own.get(n)?)));
        let rows: Vec<_> = (0..widest).flat_map(nth).collect();
        let happens = |metric: &Metric| rows.iter().any(|(_, (_, sample))| sample.estimate(*metric).mean > 0.0);
        let metrics: Vec<Metric> = OF_A_WORKLOAD.into_iter().filter(happens).collect();
        let names = if self.variants.len() > 1 { 2 } else { 1 };
        let columns = ["workload", self.noun].into_iter().take(names).chain(metrics.iter().map(|m| m.label()));
        let cells = rows.iter().map(|&(variant, (workload, sample))| {
            let figures = metrics.iter().map(|&metric| Cell::estimate(sample.estimate(metric), metric.unit()));
            [workload, variant].into_iter().take(names).map(Cell::text).chain(figures).collect()
        });
        let cut = format!("This is a part{}; summary.csv has all.", self.selection(most));
        let cut = (variants.len() < self.variants.len()).then_some(Block::Text(cut));
        [Block::Table(Table::new(columns, cells))].into_iter().chain(cut).collect()
    }
}

/// Those of the parts that are more than nothing in some variant.
fn present(comparison: &Comparison, parts: &[Metric]) -> Vec<Metric> {
    let happens = |&part: &Metric| comparison.variants.iter().any(|variant| variant.estimate(part).mean > 0.0);
    parts.iter().copied().filter(happens).collect()
}

/// On an axis of shares, each part is drawn as its share of them all.
fn stacked(comparison: &Comparison, name: &str, axis: ChartAxis, parts: &[Metric]) -> Option<Block> {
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
    let columns = [comparison.noun].into_iter().chain(parts.iter().map(|part| part.label()));
    (!parts.is_empty()).then(|| Block::Table(Table::new(columns, rows)))
}
