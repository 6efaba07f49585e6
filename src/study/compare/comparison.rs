//! Named replications side by side: which may win, in what order they stand, and their tables and charts.

use super::requirement::Requirement;
use crate::report::{Axis, Block, Cell, Chart, Figure, Mark, Measured, Plot, Section, Table};
use crate::stats::{Better, Estimate, Metric, Unit, Values};

/// How many variants the terminal and a chart of rows show; the page's table has them all.
const MOST_ROWS: usize = 24;
/// How many metrics the terminal shows of each.
const MOST_COLUMNS: usize = 4;
/// A share of lost jobs that counts even where the replications are too few to be sure of it.
const NOTABLE_LOSS: f64 = 0.01;

pub struct Comparison<'a> {
    /// At least one. The first is the baseline.
    pub variants: &'a [Measured],
    /// What one of them is called: `variant`, `policy`.
    pub noun: &'a str,
    /// What they are ranked by.
    pub goal: Metric,
    /// The other metrics that matter, the most important first.
    pub shown: Vec<Metric>,
    pub requirements: &'a [Requirement],
}

/// The variants, as indices, with those that may win first.
pub(super) struct Ranking {
    pub order: Vec<usize>,
    /// How many meet the requirements and lose no more jobs than the safest that does. At least one.
    pub contenders: usize,
}

/// The share of jobs that failed, were left unfinished or never became ready.
pub(super) fn lost(values: &Values) -> f64 {
    let share = |metric| f64::max(values[metric], 0.0);
    (share(Metric::FailedShare) + share(Metric::UnfinishedShare)).max(share(Metric::NeverReadyShare))
}

pub(super) fn lost_share(variant: &Measured) -> Estimate {
    Estimate::of(variant.cluster.iter().map(lost))
}

pub(super) fn loses_more(variant: &Measured, other: &Measured) -> bool {
    let more = Estimate::of_difference(variant.cluster.iter().map(lost), other.cluster.iter().map(lost));
    more.mean > NOTABLE_LOSS || more.low() > 0.0
}

impl Comparison<'_> {
    pub fn meets_requirements(&self, variant: &Measured) -> bool {
        self.requirements.iter().all(|requirement| requirement.is_met(requirement.figure(variant).mean))
    }

    /// The goal's mean, turned so that less is better. What is undefined is worst.
    pub(super) fn badness(&self, variant: &Measured) -> f64 {
        match variant.estimate(self.goal).mean {
            mean if !mean.is_finite() => f64::INFINITY,
            mean if self.goal.better() == Better::Higher => -mean,
            mean => mean,
        }
    }

    pub(super) fn ranking(&self) -> Ranking {
        let none_meets = !self.variants.iter().any(|variant| self.meets_requirements(variant));
        let allowed = |variant: &Measured| none_meets || self.meets_requirements(variant);
        let losses = self.variants.iter().filter(|variant| allowed(variant)).map(|v| (lost_share(v).mean, v));
        let safest = losses.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(&self.variants[0], |least| least.1);
        let key = |variant| (!allowed(variant) || loses_more(variant, safest), self.badness(variant));
        let keys: Vec<(bool, f64)> = self.variants.iter().map(key).collect();
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by(|&a, &b| keys[a].0.cmp(&keys[b].0).then(keys[a].1.total_cmp(&keys[b].1)));
        Ranking { order, contenders: keys.iter().filter(|key| !key.0).count() }
    }

    /// All the variants, or else the baseline and the best: indices, in the order in which they were given.
    pub fn featured(&self, most: usize) -> Vec<usize> {
        let others = self.ranking().order.into_iter().filter(|&index| index > 0).take(most - 1);
        let mut featured: Vec<usize> = std::iter::once(0).chain(others).collect();
        featured.sort_unstable();
        featured
    }

    /// What to add to a title that shows only `shown` of the variants.
    pub(super) fn selection(&self, shown: usize) -> String {
        match self.variants.len() {
            all if all > shown => format!(" (the baseline and the best {} of {all})", shown - 1),
            _ => String::new(),
        }
    }

    pub(super) fn featured_rows<T>(&self, value: impl Fn(&Measured) -> T) -> Vec<(String, T)> {
        let variants = self.featured(MOST_ROWS).into_iter().map(|index| &self.variants[index]);
        variants.map(|variant| (variant.name.clone(), value(variant))).collect()
    }

    pub(super) fn metrics(&self) -> impl Iterator<Item = Metric> + Clone {
        std::iter::once(self.goal).chain(self.shown.iter().copied().filter(|&metric| metric != self.goal))
    }

    /// The key of a sweep that has no other, with its `=`; or nothing. A table says it once, in its heading.
    fn common_key(&self) -> &str {
        let key = self.variants[0].name.split_inclusive('=').next().filter(|key| key.ends_with('=')).unwrap_or("");
        let alone = |variant: &Measured| variant.params.len() == 1 && variant.name.starts_with(key);
        if self.variants.iter().all(alone) { key } else { "" }
    }

    /// The leading metrics with their intervals, and the goal's paired difference from the baseline.
    pub fn charts(&self) -> Vec<Block> {
        let selection = self.selection(MOST_ROWS);
        let chart = |metric: Metric| {
            let limits = self.requirements.iter().filter(|r| r.metric == metric && r.workload.is_none());
            let marks = limits.map(|requirement| Mark::X(requirement.limit, "required".into())).collect();
            let rows = self.rows_of(metric, |variant| variant.estimate(metric));
            let title = format!("{}, with 95% intervals{selection}", titled(metric));
            let means = || self.featured_rows(|variant| variant.estimate(metric).mean).into_iter().map(|row| row.1);
            let axis =
                if means().any(|mean| mean == 0.0) { Axis::of(metric) } else { Axis::of(metric).suiting(means()) };
            Chart::new(metric.name(), title, Plot::Intervals { axis, rows, marks })
        };
        let most = if self.variants.len() > 1 { 3 } else { 1 };
        let mut charts: Vec<Chart> = self.metrics().take(most).map(chart).collect();
        if let [baseline, _, ..] = self.variants {
            let rows = self.rows_of(self.goal, |variant| variant.versus(baseline, self.goal)).split_off(1);
            let axis = Axis::new(format!("change in {}", self.goal.label()), self.goal.unit());
            let title = format!("Change from the baseline on the same jobs, with 95% intervals{selection}");
            let marks = vec![Mark::X(0.0, baseline.name.clone())];
            charts.insert(1, Chart::new("versus-baseline", title, Plot::Intervals { axis, rows, marks }));
        }
        charts.into_iter().map(Block::Chart).collect()
    }

    /// A mean time covers only the jobs that got there, so its rows say how many did not.
    fn rows_of(&self, metric: Metric, figure: impl Fn(&Measured) -> Estimate) -> Vec<(String, Figure)> {
        let label = |(name, (figure, lost)): (String, (Estimate, f64))| {
            let flatters = metric.name().ends_with("_mean_s") && lost >= 0.001;
            (if flatters { format!("{name} ({} lost)", Unit::Share.show(lost)) } else { name }, figure.into())
        };
        self.featured_rows(|variant| (figure(variant), lost_share(variant).mean)).into_iter().map(label).collect()
    }

    /// A short table for the terminal, and the whole one for the page.
    pub fn tables(&self) -> Vec<Section> {
        const HOW_TO_READ: &str = "Each figure is a mean over replications; ± is half the width of its 95% interval. \
            Means of times cover the jobs that got there. A percentile is \"never\" if too few did.";
        if let [only] = self.variants {
            let row = |m: Metric| vec![Cell::text(m.label()), Cell::estimate(only.estimate(m), m.unit())];
            let mut rows: Vec<_> = self.metrics().map(row).collect();
            rows.extend(self.requirements.iter().map(|r| vec![Cell::text(r.to_string()), verdict(r, only)]));
            let table = Block::Table(Table::new(["metric", "mean ±95%"], rows));
            let whole = Section::new("The whole cluster", [table.clone(), Block::Text(HOW_TO_READ.into())]);
            return vec![Section::new("", [table]).brief_only(), whole];
        }
        let losses = [Metric::FailedShare, Metric::UnfinishedShare, Metric::NeverReadyShare];
        let leading = self.metrics().enumerate().filter(|(n, metric)| *n < MOST_COLUMNS || losses.contains(metric));
        let mut short = vec![self.table(&self.featured(MOST_ROWS), &leading.map(|pair| pair.1).collect::<Vec<_>>())];
        if self.variants.len() > MOST_ROWS {
            short.push(Block::Text(format!("This is a part{}; --format csv has all.", self.selection(MOST_ROWS))));
        }
        let all: Vec<usize> = (0..self.variants.len()).collect();
        let whole = [self.table(&all, &self.metrics().collect::<Vec<_>>()), Block::Text(HOW_TO_READ.into())];
        vec![Section::new("", short).brief_only(), Section::new(format!("Every {}", self.noun), whole)]
    }

    fn table(&self, rows: &[usize], metrics: &[Metric]) -> Block {
        let key = self.common_key();
        let mut columns = vec![key.strip_suffix('=').unwrap_or(self.noun).to_string()];
        columns.extend(metrics.iter().map(|metric| metric.label().to_string()));
        columns.insert(2, "versus baseline".into());
        columns.extend(self.requirements.iter().map(Requirement::to_string));
        let row = |&index: &usize| {
            let variant = &self.variants[index];
            let mut cells = vec![Cell::text(&variant.name[key.len()..])];
            cells.extend(metrics.iter().map(|&metric| Cell::estimate(variant.estimate(metric), metric.unit())));
            cells.insert(2, self.change(index));
            cells.extend(self.requirements.iter().map(|requirement| verdict(requirement, variant)));
            cells
        };
        Block::Table(Table::new(columns, rows.iter().map(row)))
    }

    fn change(&self, index: usize) -> Cell {
        if index == 0 {
            return Cell { order: Some(0.0), ..Cell::text("baseline") };
        }
        let (variant, baseline) = (&self.variants[index], &self.variants[0]);
        let cell = Cell::change(variant.versus(baseline, self.goal), self.goal.unit(), self.goal.better());
        // A mean that leaves out more jobs, or fewer, is no news by itself.
        let comparable = !loses_more(variant, baseline) && !loses_more(baseline, variant);
        Cell { good: cell.good.filter(|_| comparable), ..cell }
    }
}

fn verdict(requirement: &Requirement, variant: &Measured) -> Cell {
    let figure = requirement.figure(variant);
    let met = requirement.is_met(figure.mean);
    let word = if met { "met" } else { "missed" };
    let close = if is_close(requirement, figure) { ", within the noise" } else { "" };
    Cell::verdict(format!("{word} ({}{close})", requirement.metric.unit().show(figure.mean)), met)
}

/// Whether the interval holds the limit.
pub(super) fn is_close(requirement: &Requirement, figure: Estimate) -> bool {
    requirement.is_met(figure.low()) != requirement.is_met(figure.high())
}

/// A metric's label as the start of a title.
pub(super) fn titled(metric: Metric) -> String {
    match metric {
        Metric::FailedShare | Metric::UnfinishedShare | Metric::NeverReadyShare => format!("Jobs {}", metric.label()),
        _ if metric.label().starts_with("p9") => metric.label().into(),
        _ => capitalised(metric.label()),
    }
}

pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
