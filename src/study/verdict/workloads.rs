//! How each workload fares. A few large jobs can starve while the cluster's figures look well.

use super::NOTABLE_LOSS;
use crate::base::order::Arrange;
use crate::base::text::grouped;
use crate::report::{Block, Cell, Measured, Section, Table, common_key};
use crate::stats::{Better, Estimate, Metric, Pooling, Replication, Sample, Unit};

/// The rows of the table that the terminal and Markdown show.
const MOST_ROWS: usize = 60;

/// What tells how one workload fares, in a study of this metric: the metric itself if it is a time or a figure for
/// each job, unserved demand in a study of services, and otherwise the mean time to ready.
pub fn workload_metric(metric: Metric) -> Metric {
    if [Metric::UnservedShare, Metric::UnderCapacity, Metric::RequestedCpuHours].contains(&metric) {
        return Metric::UnservedShare;
    }
    let is_time = metric.unit() == Unit::Seconds && Metric::COMMON.contains(&metric);
    let is_per_job = metric.pooling() == Pooling::EventsPerJob && Metric::COMMON.contains(&metric);
    if (is_time || is_per_job) && metric.better() == Better::Lower { metric } else { Metric::TimeToReadyMean }
}

#[derive(Clone, Debug)]
pub struct WorstOff {
    pub name: String,
    /// The share of its jobs that are lost.
    pub lost: Estimate,
    pub metric: Metric,
    pub figure: Estimate,
}

/// The workload that loses the largest share of its jobs, or if none loses a notable share, the one with the worst
/// figure. None unless there are several workloads.
pub fn worst_off(runs: &[Replication], metric: Metric) -> Option<WorstOff> {
    let mut all = worst_first(runs, metric);
    (all.len() > 1).then(|| all.swap_remove(0))
}

fn worst_first(runs: &[Replication], metric: Metric) -> Vec<WorstOff> {
    let metric = match workload_metric(metric) {
        // Long jobs are not badly off for being long.
        time if time.name().starts_with("turnaround") => Metric::TimeToReadyMean,
        other => other,
    };
    let standing = |(name, sample): (&str, Sample)| WorstOff {
        name: name.into(),
        lost: sample.lost(),
        metric,
        figure: sample.estimate(metric),
    };
    let badness = |workload: &WorstOff| {
        let lost = workload.lost.mean.max(0.0);
        [if lost >= NOTABLE_LOSS { lost } else { 0.0 }, workload.figure.mean.max(0.0), lost]
    };
    let mut all: Vec<WorstOff> = Sample::workloads(runs).map(standing).collect();
    all.arrange_by(|a, b| badness(b).partial_cmp(&badness(a)).unwrap_or(std::cmp::Ordering::Equal));
    all
}

impl WorstOff {
    /// One sentence.
    pub fn in_words(&self) -> String {
        format!("The {}.", self.clause())
    }

    /// The same, from "worst-off workload" to before the full stop.
    pub fn clause(&self) -> String {
        let lost = (self.lost.mean > 0.0)
            .then(|| format!("{} of its jobs fail or do not finish", Unit::Share.show(self.lost.mean)));
        let figure = self.figure.mean.is_finite().then(|| {
            let unit = self.metric.unit();
            let figure = if unit == Unit::Seconds { "" } else { "figure for " };
            format!("its {figure}{} is {}", self.metric.label(), unit.show(self.figure.mean))
        });
        let facts: Vec<String> = lost.into_iter().chain(figure).collect();
        let colon = if facts.is_empty() { "" } else { ": " };
        format!("worst-off workload is \"{}\"{colon}{}", self.name, facts.join(", and "))
    }
}

/// A row for each workload and variant, for the terminal and Markdown. The first variant is the baseline.
/// It is empty if there is only one workload, whose figures are the cluster's.
pub fn workload_table(variants: &[&Measured], metric: Metric) -> Section {
    let section = |blocks: Vec<Block>| Section::new("Each workload", blocks).brief_only();
    let mut names = workload_names(variants, metric);
    if names.len() < 2 {
        return section(Vec::new());
    }
    let all = names.len();
    names.truncate((MOST_ROWS / variants.len()).max(1));

    let metric = workload_metric(metric);
    let second = if metric == Metric::WaitP95 { Metric::TimeToReadyMean } else { Metric::WaitP95 };
    let compares = variants.len() > 1;
    let key = common_key(variants.iter().copied());
    let loses_jobs = variants.iter().any(|variant| variant.cluster().lost().mean > 0.0);
    let row = |name: &str, index: usize| {
        let sample = Sample::named(&variants[index].runs, Some(name));
        let change = change_cell(sample, (index > 0).then(|| sample.counterpart(&variants[0].runs)), metric);
        let cells = [
            Some(Cell::text(name)),
            compares.then(|| Cell::text(&variants[index].name[key.len()..])),
            Some(Cell::value(sample.estimate(Metric::JobsSubmitted).mean, Unit::Number)),
            loses_jobs.then(|| Cell::estimate(sample.lost(), Unit::Share)),
            Some(Cell::estimate(sample.estimate(metric), metric.unit())),
            compares.then_some(change),
            Some(Cell::estimate(sample.estimate(second), second.unit())),
        ];
        (!sample.is_empty()).then(|| cells.into_iter().flatten().collect())
    };
    let columns = [
        Some("workload"),
        compares.then(|| key.strip_suffix('=').unwrap_or("variant")),
        Some("jobs"),
        loses_jobs.then_some("lost"),
        Some(metric.label()),
        compares.then_some("versus baseline"),
        Some(second.label()),
    ];
    let rows = names.iter().flat_map(|name| (0..variants.len()).filter_map(|index| row(name, index)));
    let mut blocks = vec![Block::Table(Table::new(columns.into_iter().flatten(), rows))];
    if names.len() < all {
        let all = grouped(all as u64);
        blocks.push(Block::Text(format!("These are the {} worst off of {all}; --format csv has all.", names.len())));
    }
    section(blocks)
}

/// The last variant's workloads, worst off first, and then any that only another variant has.
fn workload_names(variants: &[&Measured], metric: Metric) -> Vec<String> {
    let ranked = variants.last().into_iter().flat_map(|last| worst_first(&last.runs, metric)).map(|worst| worst.name);
    let others = variants.iter().flat_map(|variant| Sample::workloads(&variant.runs)).map(|(name, _)| name.to_string());
    let mut seen = rustc_hash::FxHashSet::default();
    ranked.chain(others).filter(|name| seen.insert(name.clone())).collect()
}

/// The paired change from the baseline, or for None the word `baseline`.
pub fn change_cell(new: Sample, baseline: Option<Sample>, metric: Metric) -> Cell {
    let Some(old) = baseline else { return Cell { order: Some(0.0), ..Cell::text("baseline") } };
    let cell = Cell::change(new.difference(old, metric), metric.unit(), metric.better());
    // A mean that leaves out more jobs, or fewer, is no news by itself.
    let lost = new.difference(old, Metric::LostShare);
    let loses_other_jobs = lost.excludes_zero() || lost.mean.abs() > NOTABLE_LOSS;
    Cell { good: cell.good.filter(|_| !loses_other_jobs), ..cell }
}
