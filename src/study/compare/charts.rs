//! The charts that open a run's page: the comparison, the sweep, and curves over time and over jobs.

use super::comparison::Comparison;
use super::released::{READY_CURVE, READY_SHARES};
use super::results::Results;
use super::tables::capitalised;
use crate::api::TimeChart;
use crate::base::time;
use crate::report::{Block, Chart, ChartAxis, Measured, Plot, Section, Series};
use crate::sim::SAMPLES;
use crate::stats::{Estimate, Metric, Milestone, Unit};
use crate::study::requirement::Whose;
use crate::study::runner::WITH_CURVES;
use crate::systems;

const MOST_CURVES: usize = 6;
/// A system's chart is drawn for at most this many variants, and this many subjects of each.
const MOST_VARIANTS: usize = 3;
const MOST_SUBJECTS: usize = 4;

impl Results {
    pub(super) fn leading_charts(&self, comparison: &Comparison) -> Section {
        let mut blocks = comparison.charts();
        let required = comparison.requirements.iter().filter(|r| r.subject == Whose::Cluster).map(|r| r.metric);
        let second = required.chain(comparison.shown.iter().copied()).find(|&metric| metric != comparison.goal);
        let swept = [comparison.goal].into_iter().chain(second).flat_map(|metric| comparison.sweep_charts(metric));
        let at = if self.measured.len() > 8 { 0 } else { blocks.len().min(2) };
        blocks.splice(at..at, swept.map(Block::Chart));
        let is_used = |metric: &Metric| self.measured.iter().any(|variant| variant.estimate(*metric).mean > 0.0);
        let allocations = [Metric::GpuAllocation, Metric::CpuAllocation, Metric::MemoryAllocation];
        let mut curves = Vec::from_iter(comparison.waits_by_size());
        for chart in systems::ALL.iter().flat_map(|system| system.charts) {
            curves.extend(
                comparison.featured(MOST_VARIANTS).into_iter().flat_map(|variant| self.of_system(chart, variant)),
            );
        }
        curves.push(self.times_to_ready(comparison));
        for metric in allocations.into_iter().filter(is_used).take(2) {
            curves.push(self.over_time(comparison, metric.name(), ChartAxis::of(metric)));
        }
        curves.push(self.over_time(comparison, "backlog", ChartAxis::new("jobs waiting", Unit::Number)));
        Section::new("", blocks.into_iter().chain(curves.into_iter().map(Block::Chart)))
    }

    fn times_to_ready(&self, comparison: &Comparison) -> Chart {
        let points = |index: usize| -> Vec<(f64, Estimate)> {
            let variant = &self.measured[index];
            let pooled = |share: f64| variant.cluster().percentile(Milestone::Ready, share);
            let point = |(n, share)| (share, pooled(share).unwrap_or_else(|| curve_point(variant, READY_CURVE, n)));
            READY_SHARES.into_iter().enumerate().map(point).collect()
        };
        let series = self.series(comparison, points);
        let times = comparison.featured(MOST_CURVES).into_iter().flat_map(points).map(|(_, time)| time.mean);
        let y = ChartAxis::new("time to ready", Unit::Seconds).suiting(times);
        let x = ChartAxis::new("percentile of jobs", Unit::Share);
        let title =
            format!("The distribution of time to ready, with 95% intervals{}", comparison.selection(MOST_CURVES));
        Chart::new("time-to-ready", title, Plot::Lines { x, y, series, marks: Vec::new() })
    }

    fn over_time(&self, comparison: &Comparison, curve: &str, y: ChartAxis) -> Chart {
        let series = self.series(comparison, |variant| self.course(variant, curve));
        let cut = u64::from(self.design.variants[0].replications) > WITH_CURVES;
        let basis = if cut { format!(" from {WITH_CURVES} replications") } else { String::new() };
        let selection = comparison.selection(MOST_CURVES);
        let title = format!("{} over time, with 95% intervals{basis}{selection}", capitalised(&y.label));
        let x = ChartAxis::new("simulated time", Unit::Seconds);
        Chart::new(format!("{curve}-over-time"), title, Plot::Lines { x, y, series, marks: Vec::new() })
    }

    /// A curve's mean over the replications, at each instant.
    fn course(&self, variant: usize, curve: &str) -> Vec<(f64, Estimate)> {
        let slice = time::seconds(self.design.variants[variant].horizon) / SAMPLES as f64;
        (0..SAMPLES).map(|n| ((n as f64 + 0.5) * slice, curve_point(&self.measured[variant], curve, n))).collect()
    }

    /// One chart for each of the first subjects that a variant has curves of.
    fn of_system(&self, chart: &TimeChart, variant: usize) -> Vec<Chart> {
        let curves = self.measured[variant].runs.first().map_or(&[][..], |run| &run.curves);
        let mut subjects: Vec<(&str, Vec<Series>)> = Vec::new();
        for (curve, (subject, line)) in curves.iter().filter_map(|curve| Some((curve, chart.parts_of(curve)?))) {
            if subjects.len() < MOST_SUBJECTS && subjects.iter().all(|known| known.0 != subject) {
                subjects.push((subject, Vec::new()));
            }
            if let Some((_, lines)) = subjects.iter_mut().find(|known| known.0 == subject) {
                lines.push(Series::new(line, self.course(variant, &curve.name)));
            }
        }
        let variant_name = if self.measured.len() > 1 { self.measured[variant].name.as_str() } else { "" };
        let draw = |(number, (subject, series)): (usize, (&str, Vec<Series>))| {
            let title: Vec<&str> =
                [chart.title, subject, variant_name].into_iter().filter(|part| !part.is_empty()).collect();
            let (x, y) = (ChartAxis::new("simulated time", Unit::Seconds), ChartAxis::new(chart.label, chart.unit));
            let name = format!("{}-{}-{}", chart.name, variant + 1, number + 1);
            Chart::new(name, title.join(": "), Plot::Lines { x, y, series, marks: Vec::new() })
        };
        subjects.into_iter().enumerate().map(draw).collect()
    }

    /// A line for each of the featured variants.
    fn series(&self, comparison: &Comparison, points: impl Fn(usize) -> Vec<(f64, Estimate)>) -> Vec<Series> {
        let label = |index: usize| if self.measured.len() > 1 { self.measured[index].name.as_str() } else { "" };
        comparison.featured(MOST_CURVES).into_iter().map(|index| Series::new(label(index), points(index))).collect()
    }
}

fn curve_point(variant: &Measured, curve: &str, index: usize) -> Estimate {
    Estimate::of(variant.runs.iter().take(WITH_CURVES as usize).map(|run| run.point(curve, index)))
}
