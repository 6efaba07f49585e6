//! The result of a packing benchmark.

use super::Packing;
use super::fill::{CURVES, POINTS};
use crate::base::text::{counted, suggest};
use crate::doc::{Error, Warning};
use crate::input::metric_named;
use crate::model::GPU;
use crate::report::{
    Block, Chart, ChartAxis, Measured, Page, Plot, Report, Section, Series, runs_csv, summary_csv, variants_json,
};
use crate::stats::{Estimate, Metric, Replication, Unit};
use crate::study::compare::{Comparison, Interval};
use serde_json::json;

/// How much fitted under each policy. It prints as the table of `requeue-sim pack`.
pub struct Packed {
    policies: Vec<Measured>,
    winner: Option<String>,
    page: Page,
}

impl Packed {
    /// `fills` has the replications of each policy.
    pub(super) fn new(packing: &Packing, fills: Vec<Vec<Replication>>, warnings: Vec<Warning>) -> Self {
        let measured = |(name, runs): (&String, Vec<Replication>)| Measured {
            name: name.clone(),
            params: [("policy".into(), json!(name))].into_iter().collect(),
            runs,
        };
        let policies: Vec<Measured> = packing.policies.iter().map(|(name, _)| name).zip(fills).map(measured).collect();
        let gpus = packing.inputs.resource == GPU;
        let (goal, other) = if gpus {
            (Metric::GpuAllocation, Metric::GpuFragmentation)
        } else {
            (Metric::CpuAllocation, Metric::MemoryAllocation)
        };
        let shown = vec![other, Metric::FreeNodes, Metric::LoadSpread, Metric::PodsUnplaced];
        let comparison = Comparison::new(&policies, "policy", goal, shown, &[]);
        let curve = |(index, metric): (usize, Metric)| {
            let series = policies.iter().map(|Measured { name, runs, .. }| {
                let at = |point: usize| Estimate::of(runs.iter().map(|run| run.point(CURVES[index], point)));
                Series::new(
                    name,
                    (0..POINTS).map(|point| (packing.demand * (point + 1) as f64 / POINTS as f64, at(point))),
                )
            });
            let plot = Plot::Lines {
                x: ChartAxis::new("arrived demand", Unit::Share),
                y: ChartAxis::of(metric),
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
        Self { winner: comparison.winner().map(String::from), policies, page }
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
        Ok(Interval::of(found.estimate(metric_named(metric).map_err(Error::new)?)))
    }

    /// What the reader of this result should know.
    pub fn warnings(&self) -> &[Warning] {
        &self.page.warnings
    }

    pub(crate) fn report(self, command: String) -> Report {
        let json = json!({"variants": variants_json(&self.policies), "winner": self.winner});
        let files = vec![("runs.csv".into(), runs_csv(&self.policies))];
        Report { json, page: Page { command, ..self.page }, summary: summary_csv(&self.policies), files }
    }
}

impl std::fmt::Display for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.page.terminal(false))
    }
}
