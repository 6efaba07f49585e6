//! The result of a packing benchmark.

use super::Packing;
use super::fill::{Fill, POINTS};
use crate::base::text::{counted, suggest};
use crate::doc::{Error, Warning};
use crate::model::GPU;
use crate::report::{
    Axis, Block, Chart, Measured, Page, Plot, Report, Section, Series, runs_csv, summary_csv, variants_json,
};
use crate::stats::{Estimate, Metric, Unit};
use crate::study::compare::{Comparison, Interval};
use serde_json::json;

/// How much fitted under each policy. It prints as the table of `requeue-sim pack`.
pub struct Packed {
    policies: Vec<Measured>,
    page: Page,
}

impl Packed {
    pub(super) fn new(packing: &Packing, fills: &[Fill], warnings: Vec<Warning>) -> Self {
        let groups =
            || packing.policies.iter().map(|policy| &policy.0).zip(fills.chunks(packing.replications as usize));
        let measured = |(name, fills): (&String, &[Fill])| Measured {
            name: name.clone(),
            params: [("policy".into(), json!(name))].into_iter().collect(),
            cluster: fills.iter().map(|fill| fill.values.clone()).collect(),
            workloads: Vec::new(),
        };
        let (policies, gpus): (Vec<_>, _) = (groups().map(measured).collect(), packing.inputs.resource == GPU);
        let (goal, other) = if gpus {
            (Metric::GpuAllocation, Metric::GpuFragmentation)
        } else {
            (Metric::CpuAllocation, Metric::MemoryAllocation)
        };
        let shown = vec![other, Metric::FreeNodes, Metric::LoadSpread, Metric::PodsUnplaced];
        let comparison = Comparison { variants: &policies, noun: "policy", goal, shown, requirements: &[] };
        let curve = |(index, metric): (usize, Metric)| {
            let series = groups().map(|(name, fills)| {
                let at = |point: usize| Estimate::of(fills.iter().map(|fill| fill.curve[point][index]));
                Series::new(
                    name,
                    (0..POINTS).map(|point| (packing.demand * (point + 1) as f64 / POINTS as f64, at(point))),
                )
            });
            let plot = Plot::Lines {
                x: Axis::new("arrived demand", Unit::Share),
                y: Axis::of(metric),
                series: series.collect(),
                marks: Vec::new(),
            };
            Block::Chart(Chart::new(
                format!("{}-by-demand", metric.name()),
                format!("{} as demand arrives", metric.label()),
                plot,
            ))
        };
        let curves = [goal, other].into_iter().take(1 + usize::from(gpus)).enumerate().map(curve);
        let mut sections = vec![Section::new("", comparison.charts().into_iter().chain(curves))];
        sections.extend(comparison.tables());
        let (nodes, replications) =
            (counted(packing.inputs.model.nodes.len(), "node"), counted(packing.replications as usize, "replication"));
        let basis = format!(
            "{nodes}, pods for {} times their {}, {replications}, seed {}.",
            packing.demand,
            if gpus { "GPUs" } else { "CPU" },
            packing.seed
        );
        let page = Page {
            question: "How much fits under each scoring?".into(),
            answer: comparison.answer(),
            basis,
            sections,
            warnings,
            command: String::new(),
        };
        Self { policies, page }
    }

    /// A metric such as `gpu_allocation` or `free_nodes`.
    pub fn metric(&self, policy: &str, metric: &str) -> Result<Interval, Error> {
        let unknown = || {
            Error::new(format!(
                "`{policy}` is not a policy; {}",
                suggest(policy, self.policies.iter().map(|known| &*known.name))
            ))
        };
        let found = self.policies.iter().find(|known| known.name == policy).ok_or_else(unknown)?;
        let figure = found.estimate(Metric::named(metric).map_err(Error::new)?);
        Ok(Interval { mean: figure.mean, low: figure.low(), high: figure.high() })
    }

    /// What the reader of this result should know.
    pub fn warnings(&self) -> &[Warning] {
        &self.page.warnings
    }

    pub(crate) fn report(self, command: String) -> Report {
        let (json, files) =
            (json!({"variants": variants_json(&self.policies)}), vec![("runs.csv".into(), runs_csv(&self.policies))]);
        Report { json, page: Page { command, ..self.page }, summary: summary_csv(&self.policies), files }
    }
}

impl std::fmt::Display for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.page.terminal(false))
    }
}
