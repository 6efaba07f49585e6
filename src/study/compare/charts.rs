//! The charts that open a run's page: the comparison, the sweep, and curves over time and over jobs.

use super::comparison::{Comparison, capitalised};
use super::replicate::{Curve, WITH_CURVES};
use super::results::Results;
use crate::base::time;
use crate::report::{Axis, Block, Chart, Plot, Section, Series};
use crate::sim::{READY_SHARES, SAMPLES};
use crate::stats::Metric::{CpuAllocation, GpuAllocation, MemoryAllocation};
use crate::stats::{Estimate, Unit};

const MOST_CURVES: usize = 6;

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
}
