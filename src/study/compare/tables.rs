//! The main tables of a comparison, and its charts of rows.

use super::comparison::Comparison;
use crate::report::{Block, Cell, Chart, ChartAxis, Figure, Mark, Measured, Plot, Section, Table, common_key};
use crate::stats::{Estimate, Metric, Sample, Unit};
use crate::study::requirement::{Check, Requirement, Whose};
use crate::study::verdict::{change_cell, workload_table};

/// How many variants the terminal and a chart of rows show; the page's table has them all.
const MOST_ROWS: usize = 24;
/// How many metrics the terminal shows of each.
const MOST_COLUMNS: usize = 4;
const HOW_TO_READ: &str = "Percentiles are over the jobs of all replications, and other figures are means over \
    replications; ± holds the 95% interval. Means of times cover the jobs that got there. A percentile is \"never\" \
    if too few did.";

impl Comparison<'_> {
    pub(super) fn featured_rows<T>(&self, value: impl Fn(&Measured) -> T) -> Vec<(String, T)> {
        let variants = self.featured(MOST_ROWS).into_iter().map(|index| &self.variants[index]);
        variants.map(|variant| (variant.name.clone(), value(variant))).collect()
    }

    /// The fixed limits on the whole cluster's figure.
    pub(super) fn limits_on(&self, metric: Metric) -> impl Iterator<Item = f64> {
        let applies = move |required: &&Requirement| required.metric == metric && required.subject == Whose::Cluster;
        self.requirements.iter().filter(applies).filter_map(Requirement::limit)
    }

    /// The leading metrics with their intervals, and the goal's paired difference from the baseline.
    pub fn charts(&self) -> Vec<Block> {
        let selection = self.selection(MOST_ROWS);
        let chart = |metric: Metric| {
            let marks = self.limits_on(metric).map(|limit| Mark::X(limit, "required".into())).collect();
            let rows = self.rows_of(metric, |variant| variant.estimate(metric));
            let title = format!("{}, with 95% intervals{selection}", titled(metric));
            let means = || self.featured_rows(|variant| variant.estimate(metric).mean).into_iter().map(|row| row.1);
            let axis = if means().any(|mean| mean == 0.0) {
                ChartAxis::of(metric)
            } else {
                ChartAxis::of(metric).suiting(means())
            };
            Chart::new(metric.name(), title, Plot::Intervals { axis, rows, marks })
        };
        let most = if self.variants.len() > 1 { 3 } else { 1 };
        let mut charts: Vec<Chart> = self.metrics().take(most).map(chart).collect();
        if let [baseline, _, ..] = self.variants {
            let rows = self.rows_of(self.goal, |variant| variant.versus(baseline, self.goal)).split_off(1);
            let axis = ChartAxis::new(format!("change in {}", self.goal.label()), self.goal.unit());
            let title = format!("Change from the baseline on the same jobs, with 95% intervals{selection}");
            let marks = vec![Mark::X(0.0, baseline.name.clone())];
            charts.insert(1, Chart::new("versus-baseline", title, Plot::Intervals { axis, rows, marks }));
        }
        charts.into_iter().map(Block::Chart).collect()
    }

    /// A mean time covers only the jobs that got there, so its rows say how many did not.
    fn rows_of(&self, metric: Metric, figure: impl Fn(&Measured) -> Estimate) -> Vec<(String, Figure)> {
        let label = |(name, (figure, lost)): (String, (Estimate, f64))| {
            let leaves_jobs_out = metric.name().ends_with("_mean_s") && lost >= 0.001;
            (if leaves_jobs_out { format!("{name} ({} lost)", Unit::Share.show(lost)) } else { name }, figure.into())
        };
        self.featured_rows(|variant| (figure(variant), variant.cluster().lost().mean)).into_iter().map(label).collect()
    }

    /// Short tables of the cluster and of each workload for the terminal, and the whole one for the page.
    pub fn tables(&self) -> Vec<Section> {
        let (short, title, whole) = match self.variants {
            [only] => (vec![self.list(only)], "The whole cluster".into(), self.list(only)),
            all => {
                let whole = self.table(&Vec::from_iter(0..all.len()), &Vec::from_iter(self.metrics()));
                (self.short_table(), format!("Every {}", self.noun), whole)
            }
        };
        let whole = Section::new(title, [whole, Block::Text(HOW_TO_READ.into())]);
        let mut sections = vec![Section::new("", short).brief_only(), self.workload_rows(), whole];
        sections.extend(self.group_tables());
        sections
    }

    fn short_table(&self) -> Vec<Block> {
        let losses = [Metric::FailedShare, Metric::UnfinishedShare, Metric::NeverReadyShare];
        let of_schedulers: &[Metric] =
            if self.has_sizes() { &[Metric::GpuFragmentation, Metric::WastedGpuHours] } else { &[] };
        let is_kept = |metric: &Metric| losses.contains(metric) || of_schedulers.contains(metric);
        let leading = self.metrics().enumerate().filter(|(n, metric)| *n < MOST_COLUMNS || is_kept(metric));
        let mut blocks = vec![self.table(&self.featured(MOST_ROWS), &Vec::from_iter(leading.map(|pair| pair.1)))];
        if self.variants.len() > MOST_ROWS {
            blocks.push(Block::Text(format!("This is a part{}; --format csv has all.", self.selection(MOST_ROWS))));
        }
        blocks
    }

    /// Of many variants or workloads, it shows the baseline and the best variants.
    fn workload_rows(&self) -> Section {
        let workloads = Sample::workloads(&self.variants[0].runs).count().max(1);
        let featured = self.featured((MOST_ROWS / workloads).max(2));
        let variants: Vec<&Measured> = featured.into_iter().map(|index| &self.variants[index]).collect();
        let section = workload_table(&variants, self.goal);
        Section { title: section.title.clone() + &self.selection(variants.len()), ..section }
    }

    /// The figures of a single variant, a row each.
    fn list(&self, only: &Measured) -> Block {
        let figure =
            |metric: Metric| vec![Cell::text(metric.label()), Cell::estimate(only.estimate(metric), metric.unit())];
        let check = |(required, check): (&Requirement, &Check)| vec![Cell::text(required.to_string()), check.cell()];
        let checks = self.requirements.iter().zip(&self.checks[0]).map(check);
        Block::Table(Table::new(["metric", "mean ±95%"], self.metrics().map(figure).chain(checks)))
    }

    fn table(&self, rows: &[usize], metrics: &[Metric]) -> Block {
        let key = common_key(self.variants);
        let mut columns = vec![key.strip_suffix('=').unwrap_or(self.noun).to_string()];
        columns.extend(metrics.iter().map(|metric| metric.label().to_string()));
        columns.insert(2, "versus baseline".into());
        columns.extend(self.requirements.iter().map(Requirement::to_string));
        let row = |&index: &usize| {
            let variant = &self.variants[index];
            let mut cells = vec![Cell::text(&variant.name[key.len()..])];
            cells.extend(metrics.iter().map(|&metric| Cell::estimate(variant.estimate(metric), metric.unit())));
            let baseline = (index > 0).then(|| self.variants[0].cluster());
            cells.insert(2, change_cell(variant.cluster(), baseline, self.goal));
            cells.extend(self.checks[index].iter().map(Check::cell));
            cells
        };
        Block::Table(Table::new(columns, rows.iter().map(row)))
    }
}

/// A metric's label as the start of a title.
pub(super) fn titled(metric: Metric) -> String {
    match metric {
        Metric::FailedShare | Metric::UnfinishedShare | Metric::NeverReadyShare | Metric::LostShare => {
            format!("Jobs {}", metric.label())
        }
        _ if metric.label().starts_with("p9") => metric.label().into(),
        _ => capitalised(metric.label()),
    }
}

pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
