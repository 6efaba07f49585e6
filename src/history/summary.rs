//! What `explain` says about a history.

use super::job::LoggedJob;
use super::log::History;
use super::rows::JobRows;
use super::scrapes::BucketCounts;
use crate::base::text::{counted, grouped, printable, rounded, some_of, span};
use crate::doc::Warning;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub file: String,
    pub format: &'static str,
    /// Started or not.
    pub jobs: usize,
    /// Amounts held, times how long they were held.
    pub cpu_hours: f64,
    pub gpu_hours: f64,
    /// From the first submission to the last, inherited jobs apart.
    pub span_s: Option<f64>,
    pub jobs_never_started: usize,
    pub jobs_still_running: usize,
    /// Of those that ran. They add no hours.
    pub jobs_without_size_or_time: usize,
    pub starts_cut_off: usize,
    pub histograms: Vec<String>,
    pub node_faults: usize,
    /// Pods whose status or events tell how they started.
    pub pod_starts: usize,
    pub unread_columns: Vec<String>,
    pub rows: JobRows,
    #[serde(skip)]
    warnings: Vec<Warning>,
}

impl History {
    pub fn summary(&self) -> Summary {
        let jobs = self.jobs.iter().map(|job| (job.size, job.held()));
        let held = jobs.chain(self.cuts.iter().map(|cut| (self.jobs[cut.job].size, cut.seconds.max(0.0))));
        let (cpu, gpu) = held.fold((0.0, 0.0), |sum, (size, seconds)| {
            let [cpus, _, gpus] = size.amounts();
            (sum.0 + cpus * seconds, sum.1 + gpus * seconds)
        });
        let cut_for = self.time_cut_off();
        let is_blank = |(index, job): &(usize, &LoggedJob)| {
            let untimed = job.run.is_nan() && job.startup.is_nan() && !cut_for.contains_key(index);
            job.state.got_nodes() && (untimed || !job.size.is_known())
        };
        let states = self.jobs.iter().map(|job| job.state);
        let counts = BucketCounts::of(&self.scrapes);
        Summary {
            file: self.file.clone(),
            format: self.format,
            jobs: self.jobs.len(),
            cpu_hours: cpu / 3600.0,
            gpu_hours: gpu / 3600.0,
            span_s: self.window().map(|(first, last)| last - first),
            jobs_never_started: states.clone().filter(|state| !state.got_nodes()).count(),
            jobs_still_running: states.filter(|state| state.got_nodes() && !state.has_ended()).count(),
            jobs_without_size_or_time: self.jobs.iter().enumerate().filter(is_blank).count(),
            starts_cut_off: self.cuts.len() + counts.timed_out as usize,
            histograms: counts.histograms.into_keys().collect(),
            node_faults: self.faults.len(),
            pod_starts: self.pod_starts.len(),
            unread_columns: self.unread_columns.clone(),
            rows: self.rows.clone(),
            warnings: self.warnings(),
        }
    }
}

impl Summary {
    /// For people: a heading, then indented facts.
    pub fn lines(&self) -> Vec<String> {
        let mut facts = Vec::new();
        if let Some(seconds) = self.span_s {
            let (jobs, cpu, gpu) = (counted(self.jobs, "job"), rounded(self.cpu_hours), rounded(self.gpu_hours));
            facts.push(format!("{jobs} submitted over {}: {cpu} CPU hours, {gpu} GPU hours", span(seconds)));
        }
        let counts = [
            (self.jobs_never_started, "job", " never started"),
            (self.jobs_still_running, "job", " still running"),
            (self.jobs_without_size_or_time, "job", " with no size or no run time on record"),
            (self.starts_cut_off, "start", " cut off"),
            (self.pod_starts, "pod", " with the times of a start"),
            (self.node_faults, "node fault", ""),
        ];
        facts.extend(counts.iter().filter(|count| count.0 > 0).map(|(n, noun, rest)| counted(*n, noun) + rest));
        if !self.histograms.is_empty() {
            facts.push(format!("histograms: {}", some_of(&self.histograms, 4)));
        }
        if !self.unread_columns.is_empty() {
            facts.push(format!("columns not read: {}", some_of(&self.unread_columns, 12)));
        }
        let JobRows { read, kept, dropped } = &self.rows;
        facts.push(format!("rows: {} read, {} kept, {} dropped", grouped(*read), grouped(*kept), grouped(read - kept)));
        facts.extend(dropped.iter().map(|dropped| match dropped.bad {
            true => format!("  {}: {}, first at line {}", grouped(dropped.rows), dropped.cause(), dropped.first_line),
            false => format!("  {}: {}", grouped(dropped.rows), dropped.reason),
        }));
        let lines = facts.iter().map(|fact| format!("  {fact}"));
        std::iter::once(format!("{} ({})", self.file, self.format)).chain(lines).map(|line| printable(&line)).collect()
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }
}
