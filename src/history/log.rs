//! What was read from one file.

use super::job::Job;
use super::rows::Rows;
use crate::doc::Error;
use rustc_hash::FxHashMap;

/// 1970-01-05, the first Monday of the Unix clock.
const FIRST_MONDAY: f64 = 4.0 * 86_400.0;
/// An instant above this is on the Unix clock, and one below counts from the start of its log.
const UNIX_FROM: f64 = 3e8;
/// Beyond this many names, a column names jobs and not kinds of job.
const MOST_GROUPS: usize = 10_000;

/// A start that was ended before the job was ready. It would have taken longer than this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    /// An index into the history's `jobs`.
    pub job: usize,
    /// NaN where the history says only that it happened.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub name: String,
    /// Rising upper bounds, each with the count above the bound before it.
    pub buckets: Vec<(f64, f64)>,
}

/// A time for which a node was out of service, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub node: usize,
    pub start: f64,
    pub end: Option<f64>,
}

#[derive(Clone, Default)]
pub struct History {
    pub file: String,
    pub format: &'static str,
    pub rows: Rows,
    /// In the file's order.
    pub jobs: Vec<Job>,
    /// The kinds of job that the history names. The first is the empty name.
    pub groups: Vec<String>,
    /// In the order of the jobs, then of their attempts.
    pub cuts: Vec<Cut>,
    /// Requeues whose cause is not on record.
    pub other_requeues: f64,
    pub histograms: Vec<Histogram>,
    /// Starts that a timeout ended, and that the histograms therefore lack.
    pub timed_out: f64,
    pub faults: Vec<Fault>,
    /// The CPUs of the whole machine, where the history states them.
    pub cpus: Option<f64>,
    /// The last instant that the history knows of.
    pub end: f64,
    group_numbers: FxHashMap<String, u32>,
}

impl History {
    pub(super) fn new(file: &str, format: &'static str) -> Self {
        Self { file: file.into(), format, groups: vec![String::new()], end: f64::MIN, ..Self::default() }
    }

    pub(super) fn add(&mut self, mut job: Job, group: &str) {
        job.group = self.group_number(group);
        self.end = self.end.max(job.held_until());
        self.jobs.push(job);
    }

    /// Notes a start of the job that was added last.
    pub(super) fn add_cut(&mut self, seconds: f64) {
        self.cuts.push(Cut { job: self.jobs.len() - 1, seconds });
    }

    fn group_number(&mut self, name: &str) -> u32 {
        if name.is_empty() {
            return 0;
        }
        if let Some(&number) = self.group_numbers.get(name) {
            return number;
        }
        if self.group_numbers.len() > MOST_GROUPS {
            return 0;
        }
        // Names that differ only in letter case are one.
        let number = *self.group_numbers.entry(name.to_lowercase()).or_insert(self.groups.len() as u32);
        self.group_numbers.insert(name.into(), number);
        if number as usize == self.groups.len() {
            self.groups.push(name.into());
        }
        number
    }

    pub(super) fn finish(mut self) -> Result<Self, Error> {
        self.rows.judge(&self.file)?;
        self.jobs.iter_mut().for_each(|job| job.observe_until(self.end));
        Ok(self)
    }

    /// The first and the last submission.
    pub fn submissions(&self) -> Option<(f64, f64)> {
        let instants = self.jobs.iter().map(|job| (job.submitted, job.submitted));
        instants.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// For each job with starts that were cut off, how long these held its nodes.
    pub fn time_cut_off(&self) -> FxHashMap<usize, f64> {
        let total = |cuts: &[Cut]| (cuts[0].job, cuts.iter().map(|cut| cut.seconds.max(0.0)).sum());
        self.cuts.chunk_by(|a, b| a.job == b.job).map(total).collect()
    }

    /// How many jobs were submitted before any had ended, and that instant.
    pub fn before_first_end(&self) -> (usize, f64) {
        let ended = self.jobs.iter().filter(|job| job.state.has_ended() && job.state.got_nodes());
        let first_end = ended.map(|job| job.held_until()).fold(f64::MAX, f64::min);
        (self.jobs.iter().filter(|job| job.submitted < first_end).count(), first_end)
    }

    /// Whether its instants are dates, as opposed to seconds from its own start.
    pub fn is_dated(&self) -> bool {
        self.end > UNIX_FROM
    }

    /// An instant that is a Monday at 00:00. A log without dates is taken to start on one, as a scenario does.
    pub fn monday(&self) -> f64 {
        if self.is_dated() { FIRST_MONDAY } else { 0.0 }
    }

    /// Adds what another file of the same cluster holds.
    pub fn absorb(&mut self, other: Self) {
        let first = self.jobs.len();
        self.other_requeues += other.other_requeues;
        self.cuts.extend(other.cuts.iter().map(|cut| Cut { job: first + cut.job, ..*cut }));
        let numbers: Vec<u32> = other.groups.iter().map(|name| self.group_number(name)).collect();
        self.jobs.extend(other.jobs.iter().map(|job| Job { group: numbers[job.group as usize], ..*job }));
        (self.end, self.cpus) = (self.end.max(other.end), self.cpus.or(other.cpus));
    }
}
