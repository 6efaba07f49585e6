//! What was read from one file.

use super::job::LoggedJob;
use super::pod_starts::PodStart;
use super::rows::JobRows;
use super::scrapes::Scrape;
use crate::base::text::printable;
use crate::doc::{Error, Warning};
use rustc_hash::FxHashMap;

/// 1970-01-05, the first Monday of the Unix clock.
const FIRST_MONDAY: f64 = 4.0 * 86_400.0;
/// An instant above this is on the Unix clock, and one below counts from the start of its log.
const UNIX_FROM: f64 = 3e8;
/// Beyond this many names, a column names jobs and not kinds of job.
const MOST_GROUPS: usize = 10_000;

/// A start that was ended before the job was ready. It would have taken longer than this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CensoredStart {
    /// An index into the history's `jobs`.
    pub job: usize,
    /// NaN where the history says only that it happened.
    pub seconds: f64,
}

/// A kind of job. What the history does not say is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobGroup {
    /// Its team, class or namespace, or else its queue.
    pub name: String,
    pub queue: String,
    pub namespace: String,
    /// The resource that its GPUs are requested as.
    pub gpu: String,
}

type NameOfGroup = fn(&JobGroup) -> &str;

impl JobGroup {
    /// The keys by which a scenario selects groups.
    pub const NAMES: [(&str, NameOfGroup); 3] =
        [("queue", |group| &group.queue), ("namespace", |group| &group.namespace), ("workload", |group| &group.name)];
}

/// The size of the whole machine, as a history states it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MachineSize {
    pub cpus: u32,
    pub nodes: Option<u32>,
}

/// How the system that a history is from starts its jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobPlacement {
    /// It admits them by quota, and Kubernetes places their pods one by one.
    Queued,
    /// It starts a job whole, and packs nodes, as batch systems do.
    Packed,
    /// The history does not say.
    Unknown,
}

/// A time for which a node was out of service, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Downtime {
    pub node: usize,
    pub start: f64,
    pub end: Option<f64>,
}

#[derive(Clone, Default)]
pub struct History {
    pub file: String,
    pub format: &'static str,
    pub rows: JobRows,
    /// In the file's order.
    pub jobs: Vec<LoggedJob>,
    /// The kinds of job that the history names. The first is all empty.
    pub groups: Vec<JobGroup>,
    /// In the order of the jobs, then of their attempts.
    pub cuts: Vec<CensoredStart>,
    /// Requeues whose cause is not on record.
    pub other_requeues: f64,
    pub scrapes: Vec<Scrape>,
    /// How each pod started, from its status or its events.
    pub pod_starts: Vec<PodStart>,
    pub faults: Vec<Downtime>,
    pub machine_size: Option<MachineSize>,
    /// The last instant that the history knows of.
    pub end: f64,
    /// The instant that stands for Monday at 00:00, if not the calendar's.
    pub week_start: Option<f64>,
    /// The headings of a table that nothing was taken from.
    pub unread_columns: Vec<String>,
    /// Warnings about the file, other than about its rows.
    pub notes: Vec<Warning>,
    group_numbers: FxHashMap<JobGroup, u32>,
    /// For tables: the queues and numbers of the groups with a name, to be found without making a [`JobGroup`].
    named_groups: FxHashMap<String, Vec<(String, u32)>>,
}

impl History {
    pub(super) fn new(file: &str, format: &'static str) -> Self {
        let mut history = Self { file: file.into(), format, end: f64::MIN, ..Self::default() };
        history.group_number(JobGroup::default());
        history
    }

    pub(super) fn add(&mut self, mut job: LoggedJob, name: &str, queue: &str) {
        let name = if name.is_empty() { queue } else { name };
        let known = self.named_groups.get(name).and_then(|queues| queues.iter().find(|known| known.0 == queue));
        job.group = match known {
            _ if name.is_empty() => 0,
            Some((_, number)) => *number,
            None if self.groups.len() > MOST_GROUPS => 0,
            None => {
                let number =
                    self.group_number(JobGroup { name: name.into(), queue: queue.into(), ..JobGroup::default() });
                let queues = self.named_groups.entry(name.into()).or_default();
                if queues.len() < 16 {
                    queues.push((queue.into(), number));
                }
                number
            }
        };
        self.push(job);
    }

    pub(super) fn add_in(&mut self, job: LoggedJob, group: JobGroup) {
        let group = self.group_number(group);
        self.push(LoggedJob { group, ..job });
    }

    fn push(&mut self, job: LoggedJob) {
        self.end = self.end.max(job.held_until());
        self.jobs.push(job);
    }

    /// Notes a start of the job that was added last.
    pub(super) fn add_cut(&mut self, seconds: f64) {
        self.cuts.push(CensoredStart { job: self.jobs.len() - 1, seconds });
    }

    /// Names that differ only in letter case are one.
    pub(super) fn group_number(&mut self, group: JobGroup) -> u32 {
        let key = JobGroup { name: group.name.to_lowercase(), queue: group.queue.to_lowercase(), ..group.clone() };
        *self.group_numbers.entry(key).or_insert_with(|| {
            self.groups.push(group);
            self.groups.len() as u32 - 1
        })
    }

    /// Adds a warning about the file.
    pub(super) fn note(&mut self, code: &str, message: impl std::fmt::Display) {
        let warning = Warning::new(code, printable(&format!("{}: {message}", self.file)));
        if !self.notes.contains(&warning) {
            self.notes.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        [self.rows.warnings(&self.file), self.notes.clone()].concat()
    }

    pub(super) fn finish(mut self) -> Result<Self, Error> {
        self.rows.judge(&self.file)?;
        self.jobs.iter_mut().for_each(|job| job.observe_until(self.end));
        // The pods of a cluster's own services are as old as the cluster.
        if self.format != "pods" {
            self.set_strays_aside();
        }
        Ok(self)
    }

    /// Drops the other jobs, and their cuts.
    pub(super) fn keep_jobs(&mut self, keeps: impl Fn(usize, &LoggedJob) -> bool) {
        let mut cuts = std::mem::take(&mut self.cuts).into_iter().peekable();
        let mut kept = 0;
        for index in 0..self.jobs.len() {
            let is_kept = keeps(index, &self.jobs[index]);
            while let Some(cut) = cuts.next_if(|cut| cut.job == index) {
                self.cuts.extend(is_kept.then_some(CensoredStart { job: kept, ..cut }));
            }
            self.jobs[kept] = self.jobs[index];
            kept += usize::from(is_kept);
        }
        self.jobs.truncate(kept);
    }

    /// The first and the last submission.
    pub fn submissions(&self) -> Option<(f64, f64)> {
        let instants = self.jobs.iter().map(|job| (job.submitted, job.submitted));
        instants.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// For each job with starts that were cut off, how long these held its nodes.
    pub fn time_cut_off(&self) -> FxHashMap<usize, f64> {
        let total = |cuts: &[CensoredStart]| (cuts[0].job, cuts.iter().map(|cut| cut.seconds.max(0.0)).sum());
        self.cuts.chunk_by(|a, b| a.job == b.job).map(total).collect()
    }

    /// Whether its instants are dates, as opposed to seconds from its own start.
    pub fn is_dated(&self) -> bool {
        self.end > UNIX_FROM
    }

    /// An instant that is a Monday at 00:00. A log without dates is taken to start on one, as a scenario does.
    pub fn monday(&self) -> f64 {
        self.week_start.unwrap_or(if self.is_dated() { FIRST_MONDAY } else { 0.0 })
    }

    pub fn placement(&self) -> JobPlacement {
        match self.format {
            "kueue-workloads" => JobPlacement::Queued,
            "sacct" | "swf" | "helios" | "acme" | "philly" => JobPlacement::Packed,
            _ => JobPlacement::Unknown,
        }
    }

    /// A copy with only some of its jobs.
    pub fn part(&self, keeps: impl Fn(&LoggedJob) -> bool) -> Self {
        let mut part = Self { groups: self.groups.clone(), file: self.file.clone(), ..Self::default() };
        (part.format, part.end, part.week_start) = (self.format, self.end, self.week_start);
        let mut cuts = self.cuts.iter().peekable();
        for (index, job) in self.jobs.iter().enumerate() {
            let is_kept = keeps(job);
            while let Some(cut) = cuts.next_if(|cut| cut.job == index) {
                part.cuts.extend(is_kept.then_some(CensoredStart { job: part.jobs.len(), ..*cut }));
            }
            part.jobs.extend(is_kept.then_some(*job));
        }
        part
    }
}
