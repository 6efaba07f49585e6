//! What a controller can order. Orders are carried out in turn as soon as the event at hand is over, and one that an
//! earlier order has overtaken is dropped.

use super::Cause;
use crate::base::time::Time;
use crate::cluster::{JobId, Past, PodRef};
use crate::model::{NodeId, PlacedPod, ShapeId};
use std::collections::VecDeque;
use std::sync::Arc;

/// An order about a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Lets the job go on to the next gate.
    Pass,
    /// Deletes its pods and holds it at this gate.
    Requeue(Cause),
    /// Deletes the pods of these sets and makes them anew.
    Recreate(Vec<u32>, Cause),
    /// Deletes these pods and begins a new attempt, in which the controller makes them anew with [`Order::Replace`].
    Restart(Vec<PodRange>, Cause),
    /// The pods of a set that others wait for have done their work. They free their nodes at once.
    Succeed {
        set: u32,
    },
    /// Ends it as completed, and deletes its pods. This is how a service is retired.
    Complete,
    /// Gives up on it and deletes its pods.
    Fail(&'static str),
    /// Gives up on it and leaves its pods until [`Order::Delete`].
    Abandon(&'static str),
    Delete,
    /// Removes the pods that are being deleted, with no more grace.
    Force,
    /// Its own objects have failed. A controller that handles failure hears of it; with none, the job fails.
    Break(&'static str),
    /// Makes a pod in the place of a lost one. `number` counts the job's replacements, so that each has draws of its own.
    Replace {
        set: u32,
        index: u32,
        number: u32,
    },
    /// Changes how many pods of a set it wants. A dispatched job gains or loses its last pods at once, and keeps its work.
    Resize {
        set: u32,
        count: u32,
    },
    /// Replaces this controller's timer for the job. [`crate::base::time::NEVER`] stops it.
    Wake(Time),
    /// Which of a set's routes its next pods take.
    Route {
        set: u32,
        route: u32,
    },
    /// By index, the nodes that a set's pods may take from now on. No scheduler has a say.
    Pin {
        set: u32,
        nodes: Vec<Arc<[NodeId]>>,
    },
    /// Which revision of its service's images a replica runs.
    Revision(u32),
    /// Whether its next pods boot warm.
    Warm(bool),
    /// Tells a trace what the job waits for from now on.
    Tell(&'static str),
}

/// Some of a job's pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodRange {
    pub set: u32,
    pub indexes: std::ops::Range<u32>,
}

impl PodRange {
    pub fn holds(&self, set: u32, index: u32) -> bool {
        self.set == set && self.indexes.contains(&index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodOrder {
    /// Kills its containers and fails it, for this reason.
    Fail(&'static str),
    /// Makes its containers exit and start again, for this reason, if they are running. Its job is told of no loss.
    Restart(&'static str),
    /// Gives a pod the requests and limits of another shape, in place. One that is nominated stays as it is.
    Resize(ShapeId),
    /// Sets the [`crate::cluster::CpuUse::load`] of a pod that is up. It lasts until the pod stops.
    Load(u64),
    /// Deletes it against its job's will, for this reason.
    Evict(&'static str),
    /// Binds a waiting pod to this node, with no scheduler, if it fits there.
    Bind(NodeId),
    /// The same, if there is room on that node, whatever the pod's rules say of it.
    Pin(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeOrder {
    /// Asks for an absent node, which joins after this long with no images.
    Provision(Time),
    /// Keeps new pods off it until as many `Uncordon`s have come.
    Cordon(&'static str),
    Uncordon,
    /// Holds the room of one pod of this shape, whether or not it is free, until an `Unreserve`.
    Reserve(ShapeId),
    Unreserve(ShapeId),
    /// Cordons it and evicts its pods, each as soon as its disruption budget allows, until it is uncordoned or removed.
    Drain(&'static str),
    /// Takes it away at once, with any pods that it still has. It can be provisioned again, as another machine.
    Remove(&'static str),
}

/// A job that a controller makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    /// Its random draws follow from its name, so each job needs its own.
    pub name: String,
    pub class: u32,
    /// The work that it has left. With none, it is drawn from its workload's `runtime`.
    pub work: Option<Time>,
    /// How long ago it was made, as far as the run's clock reaches back.
    pub age: Time,
    /// Whether it counts in the metrics of jobs, if it comes during the measured time.
    pub measured: bool,
    pub adoption: Option<Adoption>,
}

/// The state of a job that is already under way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Adoption {
    /// These are up at once, whether or not they fit. Its other pods wait for nodes.
    pub running: Vec<PlacedPod>,
}

/// A line of a system's own in the trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Note {
    pub event: &'static str,
    pub job: Option<JobId>,
    pub pod: Option<PodRef>,
    /// Further fields of the line.
    pub details: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Job(JobId, Order),
    Pod(PodRef, PodOrder),
    Node(NodeId, NodeOrder),
    Submit(Box<Submission>, Box<Past>),
    Alarm(Time),
    Note(Box<Note>),
}

/// The orders that have yet to be carried out, each with the controller that gave it.
#[derive(Default)]
pub struct Orders {
    speaker: u8,
    given: VecDeque<(u8, Command)>,
    /// Whether anybody reads the trace.
    traced: bool,
}

impl Orders {
    pub fn new(traced: bool) -> Self {
        Self { traced, ..Self::default() }
    }

    #[inline]
    fn push(&mut self, command: Command) {
        self.given.push_back((self.speaker, command));
    }

    #[inline]
    pub fn give(&mut self, job: JobId, order: Order) {
        self.push(Command::Job(job, order));
    }

    pub fn give_pod(&mut self, pod: PodRef, order: PodOrder) {
        self.push(Command::Pod(pod, order));
    }

    pub fn give_node(&mut self, node: NodeId, order: NodeOrder) {
        self.push(Command::Node(node, order));
    }

    pub fn submit(&mut self, submission: Submission) {
        self.resume(submission, Past::default());
    }

    /// Submits a job that has been through something already. Its age is that of the submission.
    pub fn resume(&mut self, submission: Submission, past: Past) {
        let past = Past { age: submission.age, ..past };
        self.push(Command::Submit(Box::new(submission), Box::new(past)));
    }

    pub fn are_traced(&self) -> bool {
        self.traced
    }

    /// Asks for a call of `alarm`, and then of `settle`, at this time, whether or not anything happens.
    pub fn alarm(&mut self, time: Time) {
        self.push(Command::Alarm(time));
    }

    /// The note is made only if anybody reads the trace.
    pub fn note(&mut self, note: impl FnOnce() -> Note) {
        if self.traced {
            self.push(Command::Note(Box::new(note())));
        }
    }

    /// For the kernel: the next orders come from this controller.
    #[inline]
    pub fn from(&mut self, controller: u8) -> &mut Self {
        self.speaker = controller;
        self
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(u8, Command)> {
        self.given.pop_front()
    }
}
