//! What happens during a run. The metrics, the trace and the controllers that ask for them all see these same events.

use crate::base::time::Time;
use crate::cluster::{JobId, PodId};
use crate::model::{DaemonId, NodeId, ShapeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Job(JobId, JobEvent),
    Pod(PodId, PodEvent),
    Node(NodeId, NodeEvent),
}

/// `by` names the controller that did it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEvent {
    Submitted,
    Waiting {
        by: &'static str,
        reason: &'static str,
    },
    Dispatched {
        by: Option<&'static str>,
    },
    /// The last of the pods that it was scheduling has a node.
    Bound,
    /// Every pod is up.
    Ready,
    /// A requeue is `needless` if every pod was bound and the attempt would have become ready.
    Requeued {
        by: &'static str,
        cause: Cause,
        needless: bool,
    },
    Completed,
    Failed {
        by: &'static str,
        reason: &'static str,
    },
    /// The run is over, and the job is not.
    Outlived,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodEvent {
    Created,
    Scheduled,
    /// Its init containers are done, and its phase is Running.
    Running,
    /// Its Ready condition has turned true.
    Ready,
    /// Something failed, and the kubelet waits to try again.
    Backoff(&'static str),
    Restarted,
    /// The node ran out of memory, and this pod's container is about to be killed.
    OutOfMemory,
    /// Its requests have changed in place, from those of this shape.
    Resized(ShapeId),
    /// Its node is down.
    Stranded,
    /// A scheduler is about to evict it for a more important pod.
    Preempted,
    /// It is about to be deleted against its job's will.
    Lost(&'static str),
    /// It is giving up its room on its node.
    Vacated,
    /// Its object is about to go.
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeEvent {
    /// It has been asked for, and is paid for from now on.
    Requested,
    Joined {
        requested: Time,
    },
    /// Its last pod is gone.
    Emptied,
    Failed,
    /// Kubernetes has noticed that it is down.
    Unreachable,
    Repaired,
    Cordoned(&'static str),
    Uncordoned,
    /// A DaemonSet's pod has been preempted, or with `is_running` is back.
    Daemon {
        daemon: DaemonId,
        is_running: bool,
    },
    /// It had been there `since` then, or with `joined` false only on its way.
    Removed {
        since: Time,
        joined: bool,
        reason: &'static str,
    },
}

/// How a job lost a pod.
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
    Preempted,
    Other(&'static str),
    Named(&'static NamedCause),
}

/// One of the other causes, with the name that the controller itself gives it.
#[derive(Debug, PartialEq, Eq)]
pub struct NamedCause {
    pub name: &'static str,
    pub cause: Cause,
}

impl Cause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Timeout(reason) | Self::Other(reason) => reason,
            Self::Preempted => "preempted",
            Self::Named(named) => named.cause.reason(),
        }
    }

    /// Without the controller's name for it.
    pub fn plain(self) -> Self {
        if let Self::Named(named) = self { named.cause } else { self }
    }
}
