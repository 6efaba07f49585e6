//! A controller's deadlines, as `explain` shows them.

use crate::base::time::{self, Time};

#[derive(Clone, Debug)]
pub struct Deadline {
    pub key: &'static str,
    pub after: Time,
    /// It may act up to this much later.
    pub late: Time,
    pub watches: Watches,
    /// What follows.
    pub then: String,
}

/// What must happen before a deadline passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watches {
    /// From dispatch, the pods must exist.
    Created,
    /// From dispatch, the pods must have nodes.
    Scheduled,
    /// From dispatch, the pods must be in the phase Running.
    Running,
    /// From dispatch, the pods' Ready conditions must be true.
    Ready,
    /// From dispatch, the pods' applications must really be up.
    Up,
    /// From binding, a pod must be in the phase Running.
    Initialized,
    /// From binding, a pod that is Running must be Ready.
    Started,
    /// From binding, a pod must be free of errors.
    Errors,
    /// From a container's start, its application must be up.
    Boot,
    /// From binding; it passes whatever the pod does.
    Nothing,
    /// From dispatch, the job must have completed.
    Completed,
    /// From the loss of a pod, it must be made good.
    Recovery,
    /// From when a pod's phase is Failed, which takes `restartPolicy: Never`. It passes whatever the job does.
    Failure,
    /// From the start of a step in preparing a model cache, that step must be over.
    Cache,
}

/// The first few of a series of waits, for a sentence.
pub fn ladder(waits: impl Iterator<Item = Time>) -> String {
    let waits: Vec<String> = waits.take(8).map(time::format).collect();
    format!("{}{}", waits[..waits.len().min(7)].join(", "), if waits.len() > 7 { ", ..." } else { "" })
}
