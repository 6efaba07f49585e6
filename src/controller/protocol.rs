//! What a controller hears, and what it can order.

use crate::base::time::Time;
use crate::cluster::{JobId, World};
use crate::stats::Values;
use std::collections::VecDeque;

/// A controller during one replication.
pub trait Controller {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders);

    /// Comes once all that happens at an instant has been heard, and resources are freed: the time to admit jobs.
    fn settle(&mut self, _world: &World, _orders: &mut Orders) {}

    fn report(&mut self, _values: &mut Values) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// A new job, which may have the id of one that is gone.
    Submitted,
    /// The job waits at this layer.
    Offered,
    /// An outer layer has taken the job back.
    Withdrawn,
    /// Its pods have been made.
    Deployed,
    /// Its pods have moved on.
    Changed,
    Lost {
        set: u32,
        index: u32,
        how: Loss,
    },
    /// The object of a pod that was evicted is gone.
    Removed {
        set: u32,
        index: u32,
    },
    /// Its own objects have failed, and their pods are deleted.
    Broken,
    /// It has completed or failed.
    Ended,
    /// After a requeue or its end, its last pod is gone.
    Gone,
    /// The time of this layer's last [`Order::Wake`] has come.
    Timer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A container exited, and the kubelet will restart it.
    Restarted,
    /// A container exited with this code, and the pod has failed. An init container's code is not told, and is 0.
    Failed(i64),
    /// Its node went down, which Kubernetes does not know yet.
    Stranded,
    /// It was deleted: preempted, drained, or on a node that was lost.
    Evicted,
}

/// Why a job is requeued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A deadline passed, which may have cut a healthy start short.
    Timeout(&'static str),
    Other(&'static str),
}

impl Cause {
    pub const PREEMPTED: Self = Self::Other("preempted");
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Lets the job go on to the next layer.
    Pass,
    /// Deletes its pods and holds it at this layer.
    Requeue(Cause),
    /// Deletes the pods of these sets and makes them anew.
    Recreate(Vec<u32>, Cause),
    /// Gives up on it and deletes its pods.
    Fail(&'static str),
    /// Gives up on it and leaves its pods until [`Order::Delete`].
    Abandon(&'static str),
    Delete,
    /// Removes the pods that are being deleted, with no more grace.
    Force,
    /// Its own objects have failed. A layer that mends hears of it; with none, the job fails.
    Break(&'static str),
    /// `number` counts the job's replacements, so that each has draws of its own.
    Replace {
        set: u32,
        index: u32,
        number: u32,
    },
    /// Replaces this layer's timer for the job. [`crate::base::time::NEVER`] stops it.
    Wake(Time),
    /// The flavor of a set's next pods.
    Flavor {
        set: u32,
        flavor: u8,
    },
    /// Whether its next pods boot warm.
    Warm(bool),
    /// Tells a trace what the job waits for from now on.
    Tell(&'static str),
}

#[derive(Default)]
pub struct Orders {
    /// The controller that is speaking.
    pub from: u8,
    pub given: VecDeque<(u8, JobId, Order)>,
    /// When controllers want to be asked to settle, whether or not anything happens.
    pub alarms: Vec<Time>,
}

impl Orders {
    #[inline]
    pub fn give(&mut self, job: JobId, order: Order) {
        self.given.push_back((self.from, job, order));
    }
}
