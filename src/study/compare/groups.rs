//! The figures of the parts that a system reports on beside the workloads, such as its queues.

use super::comparison::Comparison;
use crate::base::order::Arrange;
use crate::base::text::grouped;
use crate::report::{Block, Cell, Chart, ChartAxis, Measured, Plot, Section, Table, common_key};
use crate::sim::SIZES;
use crate::stats::{Metric, Prominence, Sample, Unit};

/// The rows that the terminal and Markdown show, and those that the page does.
const MOST_BRIEF_ROWS: usize = 60;
const MOST_ROWS: usize = 2000;

/// The rows of the chart by size.
const MOST_CHART_ROWS: usize = 28;

/// One part in one variant.
struct Row<'a> {
    name: &'a str,
    variant: &'a Measured,
    sample: Sample<'a>,
}

impl Comparison<'_> {
    /// For each kind of part, a short table for the terminal and a long one for the page.
    pub(super) fn group_tables(&self) -> Vec<Section> {
        let scopes = self.variants.iter().flat_map(|variant| Sample::scopes(&variant.runs));
        let mut groups: Vec<&str> = scopes.filter(|own| !own.0.is_workload()).map(|own| &*own.0.group).collect();
        groups.sort_unstable();
        groups.dedup();
        let both = |group| [self.group_table(group, MOST_BRIEF_ROWS).brief_only(), self.group_table(group, MOST_ROWS)];
        groups.into_iter().flat_map(both).collect()
    }

    /// Whether schedulers are being compared.
    pub(super) fn has_sizes(&self) -> bool {
        self.variants.iter().any(|variant| parts(variant, SIZES).next().is_some())
    }

    /// The mean wait of the jobs of each size under each variant, where sizes are reported on.
    pub(super) fn waits_by_size(&self) -> Option<Chart> {
        let sizes: Vec<&str> = self
            .variants
            .iter()
            .map(|variant| parts(variant, SIZES).map(|row| row.name).collect::<Vec<_>>())
            .max_by_key(Vec::len)?;
        let (featured, key) = (self.featured((MOST_CHART_ROWS / sizes.len().max(1)).max(2)), common_key(self.variants));
        let of_size = |&size: &&str| -> Vec<Row> {
            featured
                .iter()
                .flat_map(|&index| parts(&self.variants[index], SIZES))
                .filter(|row| row.name == size)
                .collect()
        };
        let rows: Vec<Row> = sizes.iter().flat_map(of_size).collect();
        let figure = |row: &Row| {
            let (lost, variant) = (row.sample.lost().mean, &row.variant.name[key.len()..]);
            let lost = if lost >= 0.001 { format!(" ({} lost)", Unit::Share.show(lost)) } else { String::new() };
            (format!("{}: {variant}{lost}", row.name), row.sample.estimate(Metric::WaitMean).into())
        };
        let plot = Plot::Intervals {
            axis: ChartAxis::of(Metric::WaitMean)
                .suiting(rows.iter().map(|row| row.sample.estimate(Metric::WaitMean).mean)),
            rows: rows.iter().map(figure).collect(),
            marks: Vec::new(),
        };
        let title = format!("Mean wait by size of job, with 95% intervals{}", self.selection(featured.len()));
        (!rows.is_empty()).then(|| Chart::new("wait-by-size", title, plot))
    }

    /// Of many variants it shows the baseline and the best, and of many parts those whose jobs wait longest.
    fn group_table(&self, group: &str, most_rows: usize) -> Section {
        let width = parts(&self.variants[0], group).count().max(1);
        let featured = self.featured((most_rows / width).max(2));
        let mut rows: Vec<Row> = featured.iter().flat_map(|&index| parts(&self.variants[index], group)).collect();
        let mut places = rustc_hash::FxHashMap::default();
        let mut by_wait: Vec<(&str, f64)> =
            rows.iter().map(|row| (row.name, row.sample.estimate(Metric::WaitP95).mean.max(0.0))).collect();
        if rows.len() > most_rows {
            by_wait.arrange_by(|one, other| other.1.total_cmp(&one.1));
        }
        for (name, _) in by_wait {
            let next = places.len();
            places.entry(name).or_insert(next);
        }
        let shown = (most_rows / featured.len().max(1)).max(1);
        rows.retain(|row| places[row.name] < shown);
        rows.arrange_by_key(|row| places[row.name]);

        let happens = |metric: &Metric| rows.iter().any(|row| row.sample.estimate(*metric).mean > 0.0);
        let own = crate::input::metrics().filter(|metric| metric.prominence() != Prominence::Detail);
        let mut metrics = Vec::from_iter(Some(Metric::LostShare).filter(happens));
        metrics.extend([Metric::WaitMean, Metric::WaitP95].into_iter().chain(own.filter(happens)));
        metrics.extend(
            [Metric::PreemptionsPerJob, Metric::WastedGpuHours]
                .into_iter()
                .filter(|metric| group == SIZES && happens(metric)),
        );
        let (noun, key) = (&*group.trim_end_matches('s').replace('_', " "), common_key(self.variants));
        let names = if self.variants.len() > 1 { 2 } else { 1 };
        let headings = [noun, key.strip_suffix('=').unwrap_or(self.noun)].into_iter().take(names);
        let cells = rows.iter().map(|row| {
            let figures = metrics.iter().map(|&metric| Cell::estimate(row.sample.estimate(metric), metric.unit()));
            [row.name, &row.variant.name[key.len()..]].into_iter().take(names).map(Cell::text).chain(figures).collect()
        });
        let table = Block::Table(Table::new(headings.chain(metrics.iter().map(|metric| metric.label())), cells));
        let cut = (shown < places.len()).then(|| {
            let all = grouped(places.len() as u64);
            Block::Text(format!("These are the {shown} of {all} whose jobs wait longest; --format csv has all."))
        });
        Section::new(format!("Each {noun}{}", self.selection(featured.len())), [table].into_iter().chain(cut))
    }
}

fn parts<'a>(variant: &'a Measured, group: &str) -> impl Iterator<Item = Row<'a>> {
    let own = Sample::scopes(&variant.runs).filter(move |(scope, _)| scope.group == group);
    own.map(move |(scope, sample)| Row { name: &scope.name, variant, sample })
}
