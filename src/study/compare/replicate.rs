//! Running replications in parallel, and what is kept of each.

use super::design::{Design, Study, Task};
use crate::base::random::Key;
use crate::doc::Error;
use crate::history::{JobRow, JobWriter};
use crate::sim::{JobRecord, Outcome, SAMPLES, Stop, Watch};
use crate::stats::Values;
use rayon::prelude::*;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;

/// Curves are kept of this many replications of a variant. They are most of a replication's size.
pub(super) const WITH_CURVES: u32 = 32;

/// What is kept for the charts.
#[derive(Clone, Copy)]
pub(super) enum Curve {
    Cpu,
    Memory,
    Gpu,
    Backlog,
    TimeToReady,
}

pub struct Replication {
    pub task: Task,
    pub(super) overloaded: bool,
    /// The whole cluster's, then each workload's.
    pub(super) values: Vec<Values>,
    /// Every [`Curve`] in turn, or nothing.
    curves: Vec<f32>,
}

impl Replication {
    fn new(task: Task, outcome: Outcome) -> Self {
        let samples = || outcome.series.iter().map(|sample| [sample.cpu, sample.memory, sample.gpu, sample.backlog]);
        let curves = (0..4).flat_map(|curve| samples().map(move |sample| sample[curve]));
        let curves = curves.chain(outcome.ready_quantiles.iter().copied()).map(|value| value as f32);
        let curves = if task.replication < WITH_CURVES { curves.collect() } else { Vec::new() };
        let values = std::iter::once(outcome.cluster).chain(outcome.workloads).collect();
        Self { task, overloaded: outcome.overloaded, values, curves }
    }

    pub(super) fn point(&self, curve: Curve, index: usize) -> f64 {
        self.curves.get(curve as usize * SAMPLES + index).map_or(f64::NAN, |&value| value.into())
    }

    /// Little-endian: variant, replication and overloaded as u32, the values as f64, the curves as f32.
    pub fn encode(&self) -> Vec<u8> {
        let head = [self.task.variant, self.task.replication, self.overloaded.into()];
        let mut bytes = head.map(u32::to_le_bytes).concat();
        for values in &self.values {
            bytes.extend(values.numbers().iter().flat_map(|number| number.to_le_bytes()));
        }
        self.curves.iter().for_each(|value| bytes.extend(value.to_le_bytes()));
        bytes
    }

    /// `None` unless the bytes are a replication of this design.
    pub fn decode(bytes: &[u8], design: &Design) -> Option<Self> {
        let (head, rest) = bytes.split_at_checked(12)?;
        let [variant, replication, overloaded] = [0, 1, 2].map(|n| u32::from_le_bytes(head.as_chunks().0[n]));
        let entry = design.variants.get(variant as usize).filter(|entry| replication < entry.replications)?;
        let (values, curves) = rest.split_at_checked((entry.workloads.len() + 1) * Values::COUNT * 8)?;
        let scope = |numbers: &[[u8; 8]; Values::COUNT]| Values::of(&numbers.map(f64::from_le_bytes));
        Some(Self {
            task: Task { variant, replication },
            overloaded: overloaded > 0,
            values: values.as_chunks().0.as_chunks().0.iter().map(scope).collect(),
            curves: curves.as_chunks().0.iter().map(|&number| f32::from_le_bytes(number)).collect(),
        })
    }
}

impl Study {
    /// Runs the tasks on rayon's threads and hands each result to `done` as it completes.
    /// The results are in the order of the tasks. Setting `cancel` makes it an error.
    pub fn replicate(
        &self,
        tasks: &[Task],
        cancel: Option<&AtomicBool>,
        done: impl Fn(&Replication) -> Result<(), Error> + Sync,
    ) -> Result<Vec<Replication>, Error> {
        let run = |&task: &Task| {
            let replication = Replication::new(task, self.simulate(task, Watch { cancel, ..Watch::default() })?);
            done(&replication).map(|()| replication)
        };
        // Replications differ widely in length, so each is a piece of work of its own.
        if tasks.len() > 1 {
            tasks.par_iter().with_max_len(1).map(run).collect()
        } else {
            tasks.iter().map(run).collect()
        }
    }

    /// Writes a row for each job of the variant's first replication.
    pub fn write_jobs(&self, variant: u32, cancel: &AtomicBool, to: &mut dyn Write) -> Result<(), Error> {
        let refuse = |error: io::Error| Error::new(format!("the jobs cannot be written: {error}"));
        let (mut writer, mut failure) = (JobWriter::new(to).map_err(refuse)?, None);
        let mut on_job = |job: JobRecord| failure = failure.take().or_else(|| writer.write(&row(&job)).err());
        let watch = Watch { cancel: Some(cancel), on_job: Some(&mut on_job), ..Watch::default() };
        self.simulate(Task { variant, replication: 0 }, watch)?;
        failure.map_or_else(|| writer.finish().map(drop), Err).map_err(refuse)
    }

    fn simulate(&self, task: Task, watch: Watch) -> Result<Outcome, Error> {
        let (entry, simulation) =
            (&self.design.variants[task.variant as usize], &self.simulations[task.variant as usize]);
        simulation.run(Key::of_replication(entry.seed, task.replication.into()), watch).map_err(|stop| match stop {
            Stop::Failed(mut error) => {
                let which = format!(" (in \"{}\")", entry.name);
                error.problems.iter_mut().filter(|_| self.simulations.len() > 1).for_each(|p| p.message += &which);
                error
            }
            Stop::Cancelled | Stop::Abandoned => Error::new("the run was stopped"),
        })
    }
}

fn row(job: &JobRecord) -> JobRow<'_> {
    JobRow {
        name: &job.name,
        workload: &job.workload,
        submitted_s: job.submitted_s,
        bound_s: job.bound_s,
        ready_s: job.ready_s,
        ended_s: job.ended_s,
        outcome: job.outcome,
        pods: job.pods,
        cpu: job.cpu,
        memory_bytes: job.memory_bytes,
        gpus: job.gpus,
        requeues: job.requeues,
        last_bound_s: job.last_bound_s,
        cut_starts_s: &job.cut_starts_s,
    }
}
