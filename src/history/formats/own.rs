//! What `run --jobs` writes: a row per simulated job.

use super::{Done, Format, Reads};
use crate::base::cell::inert;
use crate::history::cells::Unclear;
use crate::history::table::HistoryTable;
use crate::history::{History, LoggedJob, State, columns::Layout, job::Timestamps};
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "requeue-sim",
    reads: Reads::Table { claims: |header| header.has(&["submitted_s", "bound_s", "cut_starts_s"]), read },
};

const HEADER: &str = "name,workload,submitted_s,bound_s,ready_s,ended_s,outcome,pods,cpu,memory_bytes,gpus,requeues,\
                      last_bound_s,cut_starts_s";

const MAPPING: &[(&str, &str)] = &[
    ("submitted", "submitted_s in s"),
    ("started", "bound_s in s"),
    ("ready", "ready_s in s"),
    ("ended", "ended_s in s"),
    ("state", "outcome"),
    ("pods", "pods"),
    ("cpu", "cpu"),
    ("memory", "memory_bytes"),
    ("gpus", "gpus"),
];

/// Instants are seconds from the start of the run; amounts are the whole job's.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobRow<'a> {
    pub name: &'a str,
    pub workload: &'a str,
    pub submitted_s: f64,
    pub bound_s: Option<f64>,
    pub ready_s: Option<f64>,
    pub ended_s: Option<f64>,
    pub outcome: &'a str,
    pub pods: u32,
    pub cpu: f64,
    pub memory_bytes: f64,
    pub gpus: f64,
    pub requeues: u32,
    pub last_bound_s: Option<f64>,
    /// For each attempt that was ended between bound and ready, how long it had been starting.
    pub cut_starts_s: &'a [f64],
}

pub struct JobWriter<W: Write>(csv::Writer<W>);

impl<W: Write> JobWriter<W> {
    /// Writes the header. The writer buffers.
    pub fn new(to: W) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(to);
        writer.write_record(HEADER.split(','))?;
        Ok(Self(writer))
    }

    pub fn write(&mut self, job: &JobRow) -> io::Result<()> {
        // A name that starts with an apostrophe gets another, so that it is read back as it was.
        let text = |text: &str| if text.starts_with('\'') { format!("'{}", inert(text)) } else { inert(text) };
        let instant = |seconds: Option<f64>| seconds.map(|seconds| seconds.to_string()).unwrap_or_default();
        let cuts: Vec<String> = job.cut_starts_s.iter().map(f64::to_string).collect();
        Ok(self.0.write_record([
            text(job.name),
            text(job.workload),
            job.submitted_s.to_string(),
            instant(job.bound_s),
            instant(job.ready_s),
            instant(job.ended_s),
            text(job.outcome),
            job.pods.to_string(),
            job.cpu.to_string(),
            job.memory_bytes.to_string(),
            job.gpus.to_string(),
            job.requeues.to_string(),
            instant(job.last_bound_s),
            cuts.join("/"),
        ])?)
    }

    /// Flushes, and hands back what was written to.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

fn read(table: HistoryTable, history: &mut History) -> Done {
    let layout = Layout::new(&table.header, MAPPING);
    let [workload, last_bound, cuts, requeues] =
        ["workload", "last_bound_s", "cut_starts_s", "requeues"].map(|n| table.header.find(&[n]));
    table.each(history, |row, history| {
        let cuts = row.value(cuts, "a list of seconds", |style, text| {
            let seconds = |part| style.number(part).ok().filter(|seconds| (0.0..1e10).contains(seconds));
            text.split('/').map(seconds).collect::<Option<Vec<f64>>>().ok_or(Unclear::Unreadable)
        })?;
        let (cuts, life) = (cuts.unwrap_or_default(), layout.life(row)?);
        let job =
            with_attempts(LoggedJob::new(life, layout.size(row)?)?, &life, row.number(last_bound)?, !cuts.is_empty());
        let requeues = row.number(requeues)?.unwrap_or(0.0);
        history.add(job, &row.text(workload), "");
        history.end = history.end.max(life.ended.unwrap_or(0.0));
        history.other_requeues += (requeues - cuts.len() as f64).max(0.0);
        cuts.into_iter().for_each(|seconds| history.add_cut(seconds));
        Ok(())
    })
}

/// `bound_s` and `ready_s` are the first of their kind, so they need not be of one attempt.
fn with_attempts(mut job: LoggedJob, life: &Timestamps, last_bound: Option<f64>, was_cut: bool) -> LoggedJob {
    match (life.ready, last_bound.or(life.started)) {
        (Some(ready), Some(bound)) if bound <= ready => {
            (job.startup, job.between) = ((ready - bound) as f32, (bound - job.started()).max(0.0) as f32);
        }
        (Some(ready), Some(bound)) => {
            job.startup = if was_cut { f32::NAN } else { job.startup };
            (job.lost, job.interruptions) = ((bound - ready).min(job.run) as f32, 1);
        }
        // After a cut, the row of a job that was not bound again has no last binding.
        (None, Some(_)) if job.state.has_ended() && was_cut && last_bound.is_none() => job.run = f64::NAN,
        (None, Some(bound)) if job.state.has_ended() => {
            let before = (bound - job.started()).max(0.0);
            job = LoggedJob { run: (job.run - before).max(0.0), between: before as f32, ..job }.without_getting_ready();
        }
        // After a cut, the row does not tell a job that is starting again from one that waits to.
        (None, Some(_)) => (job.state, job.startup) = (State::Starting, if was_cut { 0.0 } else { f32::NAN }),
        (_, None) => {}
    }
    job
}
