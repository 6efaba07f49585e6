//! Tells those who watch a replication what happens in it.

use super::run::Run;
use crate::base::time::{Time, seconds};
use crate::cluster::{JobId, NONE, Phase, Pod, PodId, Step};
use crate::model::NodeId;
use crate::scheduler::why_unplaced;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct TraceEvent {
    pub t_s: f64,
    pub event: &'static str,
    /// Empty for an event of a node.
    pub job: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Of a job that is submitted; of one that is dispatched, those that need a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<u32>,
}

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

/// What is remembered of a job for its record.
#[derive(Default)]
pub struct Story {
    bound: Option<Time>,
    last_bound: Option<Time>,
    ready: Option<Time>,
    requeues: u32,
    cut_starts: Vec<Time>,
}

impl Run<'_, '_> {
    #[inline(always)]
    pub fn trace_job(&mut self, event: &'static str, job: JobId, by: Option<&'static str>, reason: Option<&str>) {
        if self.watch.on_event.is_some() {
            self.emit(event, (job, NONE, NONE), by, reason);
        }
    }

    #[inline(always)]
    pub fn trace_pod(&mut self, event: &'static str, pod: PodId, reason: Option<&str>) {
        if self.watch.on_event.is_some() {
            self.emit(event, (self.world.pods[pod].job, pod, self.world.pods[pod].node), None, reason);
        }
    }

    /// Says, once for each job, why its new pods are still without a node.
    #[cold]
    pub fn trace_unplaced(&mut self) {
        let mut told = NONE;
        for pod in std::mem::take(&mut self.placing.untold) {
            let &Pod { job, step, shape, .. } = &self.world.pods[pod];
            if step == Step::Unbound && std::mem::replace(&mut told, job) != job {
                self.trace_pod(
                    "pod_unschedulable",
                    pod,
                    Some(&why_unplaced(&self.world.nodes, self.model.shape(shape))),
                );
            }
        }
    }

    pub fn trace_node(&mut self, event: &'static str, node: NodeId, reason: &str) {
        if self.watch.on_event.is_some() {
            self.emit(event, (NONE, NONE, node), None, Some(reason));
        }
    }

    #[cold]
    fn emit(
        &mut self,
        event: &'static str,
        about: (JobId, PodId, NodeId),
        by: Option<&'static str>,
        reason: Option<&str>,
    ) {
        let (world, (job, pod, node)) = (&self.world, about);
        // The run-in and its jobs are no part of the story.
        if world.now < self.model.run_in || (job != NONE && world.jobs[job].submitted < self.model.run_in) {
            return;
        }
        let event = TraceEvent {
            t_s: self.model.seconds_at(world.now),
            event,
            job: if job == NONE { String::new() } else { world.job_name(job) },
            pod: (pod != NONE).then(|| world.pod_name(pod)),
            node: self.model.nodes.get(node as usize).map(|node| node.name.clone()),
            by,
            reason: reason.map(String::from),
            pods: matches!(event, "submitted" | "dispatched").then(|| world.class(job).pods - world.jobs[job].bound),
        };
        if let Some(hear) = &mut self.watch.on_event {
            hear(event);
        }
    }

    #[inline(always)]
    fn note(&mut self, job: JobId, change: impl FnOnce(&mut Story, Time)) {
        if self.watch.on_job.is_some() {
            change(&mut self.stories[job], self.world.now);
        }
    }

    #[inline(always)]
    pub fn open_story(&mut self, job: JobId) {
        self.trace_job("submitted", job, None, None);
        self.note(job, |story, _| *story = Story::default());
    }

    #[inline(always)]
    pub fn note_bound(&mut self, job: JobId) {
        self.note(job, |story, now| {
            story.bound.get_or_insert(now);
            story.last_bound = if story.ready.is_none() { Some(now) } else { story.last_bound };
        });
    }

    #[inline(always)]
    pub fn note_ready(&mut self, job: JobId) {
        self.note(job, |story, now| story.ready = Some(now));
    }

    pub fn note_cut(&mut self, job: JobId) {
        let starting = self.world.jobs[job].phase == Phase::Starting;
        self.note(job, |story, now| {
            story.requeues += 1;
            if story.ready.is_none() {
                story.cut_starts.extend(story.last_bound.take().filter(|_| starting).map(|bound| now - bound));
            }
        });
    }

    #[inline(always)]
    pub fn close_story(&mut self, job: JobId, outcome: &'static str) {
        if self.watch.on_job.is_some() && self.world.jobs[job].measured {
            self.record(job, outcome);
        }
    }

    #[cold]
    fn record(&mut self, id: JobId, outcome: &'static str) {
        let (story, job, class) = (std::mem::take(&mut self.stories[id]), &self.world.jobs[id], self.world.class(id));
        let at = |clock: Time| self.model.seconds_at(clock);
        let record = JobRecord {
            name: self.world.job_name(id),
            workload: self.model.workloads[job.workload as usize].clone(),
            submitted_s: at(job.submitted),
            bound_s: story.bound.map(at),
            ready_s: story.ready.map(at),
            ended_s: matches!(outcome, "completed" | "failed").then(|| at(self.world.now)),
            outcome,
            pods: class.pods,
            cpu: class.request("cpu") as f64 / 1000.0,
            memory_bytes: class.request("memory") as f64,
            gpus: class.gpus,
            requeues: story.requeues,
            last_bound_s: story.last_bound.map(at),
            cut_starts_s: story.cut_starts.into_iter().map(seconds).collect(),
        };
        if let Some(hear) = &mut self.watch.on_job {
            hear(record);
        }
    }
}
