//! Scrapes of histograms, and what several of them add up to.
//!
//! Buckets count from the start of their process. Scrapes of different processes are added. Of several scrapes of one
//! process, what was counted between the first and the last is used.

use std::collections::BTreeMap;

/// The name of a series that a query has stripped of its own.
pub const UNNAMED: &str = "unnamed";
/// Kept as a histogram of one bucket.
pub const TIMEOUTS: &str = "kueue_evicted_workloads_total";

/// What a histogram times.
#[derive(Clone, Copy, PartialEq)]
pub enum Covers {
    WholeJob,
    PodFromCreation,
    PodOnNode,
}

/// The histograms of start-up times, those that come closest to a job's whole start first.
pub const START_HISTOGRAMS: &[(&str, Covers)] = &[
    ("kueue_admitted_until_ready_wait_time_seconds", Covers::WholeJob),
    ("kueue_local_queue_admitted_until_ready_wait_time_seconds", Covers::WholeJob),
    ("kubelet_pod_start_duration_seconds", Covers::PodOnNode),
    ("kubelet_pod_start_total_duration_seconds", Covers::PodFromCreation),
    ("kubelet_pod_start_sli_duration_seconds", Covers::PodFromCreation),
    (UNNAMED, Covers::WholeJob),
];
/// Of single pulls, whatever the image.
pub const PULL_HISTOGRAM: &str = "kubelet_image_pull_duration_seconds";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScrapedSeries {
    pub name: String,
    pub labels: String,
}

/// Counts, by the bits of their upper bound. Bounds are not negative, so they sort as their bits do.
type Buckets = BTreeMap<u64, f64>;

#[derive(Clone, Debug, Default)]
pub struct Scrape {
    /// It tells one process from another.
    pub process_start: Option<f64>,
    /// It holds what happened in a range of time, and no running totals.
    pub is_window: bool,
    /// Each count includes those of lower bounds.
    pub series: BTreeMap<ScrapedSeries, Buckets>,
}

/// Each bound with the count above the bound before it.
fn apart(buckets: &Buckets) -> impl Iterator<Item = (u64, f64)> {
    buckets.iter().scan(0.0, |below: &mut f64, (&bound, &count)| {
        let own = (count - *below).max(0.0);
        *below = below.max(count);
        Some((bound, own))
    })
}

impl Scrape {
    /// Whether it can be a later scrape of the same process: no bucket has lost anything.
    fn follows(&self, earlier: &Self) -> bool {
        let mut shared = earlier.series.iter().filter_map(|(key, old)| Some((old, self.series.get(key)?))).peekable();
        let has_grown = |(old, new): (&Buckets, &Buckets)| apart(old).zip(apart(new)).all(|(old, new)| old.1 <= new.1);
        let is_alike = !self.is_window && !earlier.is_window && self.process_start == earlier.process_start;
        is_alike && shared.peek().is_some() && shared.all(has_grown)
    }
}

/// What scrapes have counted, added over their labels.
#[derive(Debug, Default)]
pub struct BucketCounts {
    /// By name: rising upper bounds, each with the count above the bound before it.
    pub histograms: BTreeMap<String, Vec<(f64, f64)>>,
    /// Starts that a timeout ended, and that the histograms therefore lack.
    pub timed_out: f64,
    /// Some scrapes were taken for one process's though they do not say when it started.
    pub is_guessed: bool,
}

struct Process<'a> {
    first: &'a Scrape,
    last: &'a Scrape,
}

impl BucketCounts {
    pub fn of<'a>(scrapes: impl IntoIterator<Item = &'a Scrape>) -> Self {
        let mut counts = Self::default();
        let mut processes: Vec<Process> = Vec::new();
        for scrape in scrapes {
            let precedes = |process: &&mut Process| scrape.process_start.is_some() && process.last.follows(scrape);
            if let Some(process) = processes.iter_mut().rev().find(|process| scrape.follows(process.last)) {
                process.last = scrape;
                counts.is_guessed |= scrape.process_start.is_none();
            } else if let Some(process) = processes.iter_mut().find(precedes) {
                process.first = if process.first.follows(scrape) { scrape } else { process.first };
            } else {
                processes.push(Process { first: scrape, last: scrape });
            }
        }
        let mut totals: BTreeMap<&str, Buckets> = BTreeMap::new();
        for Process { first, last } in processes {
            // If nothing happened in between, all that the process has counted is the best there is.
            let earlier = Some(first).filter(|first| first.series != last.series);
            for (series, buckets) in &last.series {
                let before: Buckets =
                    earlier.and_then(|first| first.series.get(series)).into_iter().flat_map(apart).collect();
                let total = totals.entry(&series.name).or_default();
                for (bound, count) in apart(buckets) {
                    *total.entry(bound).or_default() += (count - before.get(&bound).unwrap_or(&0.0)).max(0.0);
                }
            }
        }
        counts.timed_out = totals.remove(TIMEOUTS).map_or(0.0, |total| total.values().sum());
        for (name, total) in totals {
            let buckets = total.into_iter().map(|(bound, count)| (f64::from_bits(bound), count));
            counts.histograms.insert(name.into(), buckets.collect());
        }
        counts
    }
}
