//! Turns a run's events into the lines of a trace.

use crate::api::{Cause, Event, JobEvent, NodeEvent, Note, PodEvent};
use crate::cluster::{JobId, Origin, PodId, PodRef, Step, World, why_unplaced};
use crate::model::NodeId;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use std::collections::BTreeSet;

/// What a line of a trace is about. Its name in the output is in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Happening {
    Submitted,
    Waiting,
    Dispatched,
    Ready,
    Requeued,
    Completed,
    Failed,
    PodUnschedulable,
    PodScheduled,
    PodRunning,
    PodReady,
    PodBackoff,
    PodRestarted,
    PodStranded,
    PodLost,
    PodGone,
    NodeUp,
    NodeDown,
    DaemonPreempted,
    DaemonReturned,
    /// A system's own, by its name.
    Note(&'static str),
}

impl Happening {
    pub fn name(self) -> &'static str {
        if let Self::Note(name) = self { name } else { self.into() }
    }
}

impl Serialize for Happening {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct TraceEvent {
    pub t_s: f64,
    pub event: Happening,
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
    /// What a system adds.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

#[derive(Clone, Copy)]
enum Subject {
    Job(JobId),
    Pod(PodId),
    Node(NodeId),
    Cluster,
}

pub struct Tracer<'w> {
    reader: &'w mut dyn FnMut(TraceEvent),
    /// The pods that have been made since the schedulers' last round.
    new_pods: Vec<PodRef>,
}

impl<'w> Tracer<'w> {
    pub fn new(reader: &'w mut dyn FnMut(TraceEvent)) -> Self {
        Self { reader, new_pods: Vec::new() }
    }

    pub fn see(&mut self, event: Event, world: &World) {
        use Happening as H;
        match event {
            Event::Job(job, event) => {
                let (happening, by, reason) = match event {
                    JobEvent::Submitted => (H::Submitted, None, None),
                    JobEvent::Waiting { by, reason } => (H::Waiting, Some(by), Some(reason)),
                    JobEvent::Dispatched { by } => (H::Dispatched, by, None),
                    JobEvent::Ready => (H::Ready, None, None),
                    JobEvent::Requeued { by, cause, .. } => (H::Requeued, Some(by), Some(cause.reason())),
                    JobEvent::Completed => (H::Completed, None, None),
                    JobEvent::Failed { by, reason } => (H::Failed, Some(by), Some(reason)),
                    JobEvent::Bound | JobEvent::Outlived => return,
                };
                let pods = matches!(happening, H::Submitted | H::Dispatched)
                    .then(|| world.jobs[job].wanted - world.jobs[job].bound);
                self.write(line(happening, Subject::Job(job), reason, world).map(|line| TraceEvent {
                    by,
                    pods,
                    details: details(job, event, world),
                    ..line
                }));
            }
            Event::Pod(pod, event) => {
                let (happening, reason) = match event {
                    PodEvent::Created => return self.new_pods.push(world.pod_ref(pod)),
                    PodEvent::Scheduled => (H::PodScheduled, None),
                    PodEvent::Running => (H::PodRunning, None),
                    PodEvent::Ready => (H::PodReady, None),
                    PodEvent::Backoff(reason) => (H::PodBackoff, Some(reason)),
                    PodEvent::Restarted => (H::PodRestarted, None),
                    PodEvent::Stranded => (H::PodStranded, Some("its node is down")),
                    PodEvent::Lost(reason) => (H::PodLost, Some(reason)),
                    PodEvent::Vacated => (H::PodGone, None),
                    PodEvent::OutOfMemory | PodEvent::Resized(_) | PodEvent::Preempted | PodEvent::Removed => return,
                };
                self.write(line(happening, Subject::Pod(pod), reason, world));
            }
            Event::Node(node, event) => {
                let (is_present, cordons) = (world.nodes.state(node).is_present(), world.nodes.state(node).cordons);
                let (happening, reason) = match event {
                    NodeEvent::Joined { .. } => (H::NodeUp, "added by the autoscaler"),
                    NodeEvent::Failed if is_present => (H::NodeDown, "failed"),
                    NodeEvent::Repaired if is_present => (H::NodeUp, "repaired"),
                    NodeEvent::Cordoned(reason) if is_present && cordons == 1 => (H::NodeDown, reason),
                    NodeEvent::Uncordoned if is_present && cordons == 0 => (H::NodeUp, "uncordoned"),
                    NodeEvent::Removed { joined: true, reason, .. } => (H::NodeDown, reason),
                    NodeEvent::Daemon { daemon, is_running } if is_present => {
                        let happening = if is_running { H::DaemonReturned } else { H::DaemonPreempted };
                        (happening, &*world.model.snapshot.daemons[daemon as usize].name)
                    }
                    _ => return,
                };
                self.write(line(happening, Subject::Node(node), Some(reason), world));
            }
        }
    }

    pub fn note(&mut self, note: &Note, world: &World) {
        let subject = match (note.pod, note.job) {
            (Some(pod), _) if world.find(pod).is_none() => return,
            (Some(pod), _) => Subject::Pod(pod.id),
            (_, Some(job)) => Subject::Job(job),
            _ => Subject::Cluster,
        };
        let line = line(Happening::Note(note.event), subject, None, world);
        self.write(line.map(|line| TraceEvent { details: note.details.clone(), ..line }));
    }

    /// Says, once for each job, why its new pods are still without a node, if a scheduler has `refused` any.
    pub fn tell_of_unplaced(&mut self, world: &World, refused: bool) {
        let mut told = None;
        for new in std::mem::take(&mut self.new_pods).into_iter().filter(|_| refused) {
            if let Some(pod) =
                world.find(new).filter(|pod| pod.step == Step::Unbound && told.replace(pod.job) != Some(pod.job))
            {
                let why = why_unplaced(&world.nodes, world.model.shape(pod.shape));
                self.write(line(Happening::PodUnschedulable, Subject::Pod(new.id), Some(&why), world));
            }
        }
    }

    fn write(&mut self, line: Option<TraceEvent>) {
        line.into_iter().for_each(&mut self.reader);
    }
}

/// The flavors of a dispatch, and the controller's own name for the cause of a requeue.
fn details(job: JobId, event: JobEvent, world: &World) -> Map<String, Value> {
    let detail = match event {
        JobEvent::Requeued { cause: Cause::Named(named), .. } => Some(("cause", named.name.to_string())),
        JobEvent::Dispatched { .. } => {
            let sets = (0..).zip(&world.class(job).sets);
            let routes = sets.filter_map(|(index, set)| set.routes.get(world.choice(job, index).route as usize));
            let names: BTreeSet<&str> = routes.flat_map(|route| &route.names).map(String::as_str).collect();
            (!names.is_empty()).then(|| ("flavor", Vec::from_iter(names).join(",")))
        }
        _ => None,
    };
    detail.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// None for the run-in and its jobs, which are no part of the story.
fn line(event: Happening, subject: Subject, reason: Option<&str>, world: &World) -> Option<TraceEvent> {
    let (job, pod, node) = match subject {
        Subject::Job(job) => (Some(job), None, None),
        Subject::Pod(pod) => (
            Some(world.pods[pod].job),
            Some(pod),
            Some(world.pods[pod].node).filter(|_| world.pods[pod].step != Step::Unbound),
        ),
        Subject::Node(node) => (None, None, Some(node)),
        Subject::Cluster => (None, None, None),
    };
    let is_told = world.now >= world.model.run_in && job.is_none_or(|job| world.jobs[job].origin != Origin::RunIn);
    is_told.then(|| TraceEvent {
        t_s: world.model.seconds_at(world.now),
        event,
        job: job.map(|job| world.job_name(job)).unwrap_or_default(),
        pod: pod.map(|pod| world.pod_name(pod)),
        node: node.map(|node| world.nodes.spec(node).name.clone()),
        by: None,
        reason: reason.map(String::from),
        pods: None,
        details: Map::new(),
    })
}
