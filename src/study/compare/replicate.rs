//! Running a study's replications. A variant is built when its first replication starts and dropped after its last,
//! so that many variants of a large cluster need little more memory than one.

use super::budget::Budget;
use super::design::{Study, Task};
use crate::base::random::Key;
use crate::doc::Error;
use crate::history::{JobRow, JobWriter};
use crate::sim::{JobRecord, Simulation, Stop, Watch};
use crate::stats::Replication;
use crate::study::runner::{Caps, Runner};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

impl Study {
    /// The replications of the tasks, in their order. Cancelling the runner makes it an error.
    pub fn replicate(&self, tasks: &[Task], runner: &Runner) -> Result<Vec<Replication>, Error> {
        let due: Vec<AtomicUsize> = self.variants.iter().map(|_| AtomicUsize::new(0)).collect();
        for task in tasks {
            due[task.variant as usize].fetch_add(1, Ordering::Relaxed);
        }
        let budget = Budget::of(tasks.len());
        runner.gather(tasks, |&task, _| {
            let variant = task.variant as usize;
            let result = runner.recall_or(task.id(), || {
                let simulation = self.simulation(variant).map_err(Stop::Failed)?;
                runner.play(&simulation, self.design.variants[variant].seed, task.replication.into(), Caps::default())
            });
            if due[variant].fetch_sub(1, Ordering::Relaxed) == 1 {
                self.release(variant);
            }
            runner.check_saved()?;
            let replication = result.map_err(|stop| self.explained(stop, variant))?;
            budget.charge(replication.bytes()).map(|()| replication)
        })
    }

    /// Writes a row for each job of the variant's first replication.
    pub fn write_jobs(&self, variant: usize, cancel: &AtomicBool, to: &mut dyn Write) -> Result<(), Error> {
        let refuse = |error: io::Error| Error::new(format!("the jobs cannot be written: {error}"));
        let simulation = self.simulation(variant)?;
        self.release(variant);
        let mut writer = JobWriter::new(to).map_err(refuse)?;
        let mut failure = None;
        let mut on_job = |job: JobRecord| failure = failure.take().or_else(|| writer.write(&row(&job)).err());
        let watch = Watch { cancel: Some(cancel), on_job: Some(&mut on_job), ..Watch::default() };
        let key = Key::of_replication(self.design.variants[variant].seed, 0);
        simulation.run(key, watch).map_err(|stop| self.explained(stop, variant))?;
        failure.map_or_else(|| writer.finish().map(drop), Err).map_err(refuse)
    }

    fn simulation(&self, variant: usize) -> Result<Arc<Simulation>, Error> {
        let mut held = self.simulations[variant].lock().expect("building does not panic");
        let simulation = match held.take() {
            Some(simulation) => simulation,
            None => Arc::new(self.variants[variant].scenario.build()?.simulation),
        };
        Ok(held.insert(simulation).clone())
    }

    fn release(&self, variant: usize) {
        *self.simulations[variant].lock().expect("building does not panic") = None;
    }

    fn explained(&self, stop: Stop, variant: usize) -> Error {
        let Stop::Failed(mut error) = stop else { return Error::new("the run was stopped") };
        if self.variants.len() > 1 {
            let which = format!(" (in \"{}\")", self.variants[variant].name);
            error.problems.iter_mut().for_each(|problem| problem.message += &which);
        }
        error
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
