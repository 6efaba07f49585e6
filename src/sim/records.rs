//! Turns a run's events into one record for each measured job.

use crate::api::{Event, JobEvent};
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time, seconds};
use crate::cluster::{JobId, Phase, World};

/// What became of one job. Times are instants, and amounts are of the whole job.
#[derive(Clone, Debug)]
pub struct JobRecord {
    pub name: String,
    pub workload: String,
    pub submitted_s: f64,
    pub bound_s: Option<f64>,
    pub ready_s: Option<f64>,
    pub ended_s: Option<f64>,
    /// `completed`, `failed`, `unfinished` or `serving`.
    pub outcome: &'static str,
    pub pods: u32,
    pub cpu: f64,
    pub memory_bytes: f64,
    pub gpus: f64,
    pub requeues: u32,
    /// Of the attempt that first became ready, or else of the last.
    pub last_bound_s: Option<f64>,
    /// For each attempt that was requeued between bound and first ready, how long it had been starting.
    pub cut_starts_s: Vec<f64>,
}

/// What is remembered of a job until it ends.
#[derive(Default)]
struct Milestones {
    bound: Option<Time>,
    last_bound: Option<Time>,
    ready: Option<Time>,
    requeues: u32,
    cut_starts: Vec<Time>,
}

pub struct Recorder<'w> {
    reader: &'w mut dyn FnMut(JobRecord),
    jobs: SideTable<Milestones>,
}

impl<'w> Recorder<'w> {
    pub fn new(reader: &'w mut dyn FnMut(JobRecord)) -> Self {
        Self { reader, jobs: SideTable::default() }
    }

    pub fn see(&mut self, event: Event, world: &World) {
        let Event::Job(job, event) = event else { return };
        let (past, now) = (&mut self.jobs[job], world.now);
        match event {
            JobEvent::Submitted => *past = Milestones::default(),
            JobEvent::Bound => {
                past.bound.get_or_insert(now);
                past.last_bound = if past.ready.is_none() { Some(now) } else { past.last_bound };
            }
            JobEvent::Ready => _ = past.ready.get_or_insert(now),
            JobEvent::Requeued { .. } => {
                past.requeues += 1;
                if past.ready.is_none() {
                    let start = past.last_bound.take().filter(|_| world.jobs[job].phase == Phase::Starting);
                    past.cut_starts.extend(start.map(|bound| now - bound));
                }
            }
            JobEvent::Completed => self.record(job, "completed", Some(now), world),
            JobEvent::Failed { .. } => self.record(job, "failed", Some(now), world),
            JobEvent::Outlived if world.jobs[job].work == NEVER => self.record(job, "serving", None, world),
            JobEvent::Outlived => self.record(job, "unfinished", None, world),
            _ => {}
        }
    }

    fn record(&mut self, id: JobId, outcome: &'static str, ended: Option<Time>, world: &World) {
        let (past, job, class) = (std::mem::take(&mut self.jobs[id]), &world.jobs[id], world.class(id));
        let at = |clock: Time| world.model.seconds_at(clock);
        if job.measured {
            (self.reader)(JobRecord {
                name: world.job_name(id),
                workload: world.model.workloads[job.workload as usize].clone(),
                submitted_s: at(job.submitted),
                bound_s: past.bound.map(at),
                ready_s: past.ready.map(at),
                ended_s: ended.map(at),
                outcome,
                pods: class.pods,
                cpu: class.request("cpu") as f64 / 1000.0,
                memory_bytes: class.request("memory") as f64,
                gpus: class.gpus,
                requeues: past.requeues,
                last_bound_s: past.last_bound.map(at),
                cut_starts_s: past.cut_starts.into_iter().map(seconds).collect(),
            });
        }
    }
}
