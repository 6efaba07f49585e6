//! What a system tells `when` about the jobs in a dump of its cluster. Instants are in seconds since 1970.

use crate::base::time::Time;
use crate::doc::{Error, Node, Warning};

/// Reads the objects of a dump. It refuses one that lacks something, and says how to get all.
pub type ReadSaved = fn(&[Node]) -> Result<SavedCluster, Error>;

#[derive(Default)]
pub struct SavedCluster {
    /// The oldest first.
    pub jobs: Vec<SavedJob>,
    /// Distinct workload objects, each of which can stand as a scenario's `manifest`.
    pub manifests: Vec<Node>,
    /// The pods that belong to none of the jobs.
    pub other_pods: Vec<Node>,
    /// The latest instant that the objects show.
    pub latest: i64,
    /// The latest instant at which a job gave back its quota.
    pub freed: i64,
    /// From the end of a job's work to the admission of the next.
    pub lag: Time,
    /// Keys of a scenario that the dump implies, with their values.
    pub settings: Vec<(&'static str, &'static str)>,
    pub warnings: Vec<Warning>,
}

#[derive(Default)]
pub struct SavedJob {
    /// That of the object which its user made.
    pub name: String,
    pub namespace: String,
    /// The queue that it was submitted to.
    pub queue: String,
    pub priority: i64,
    pub created: i64,
    pub state: SavedState,
    /// It runs until somebody deletes it.
    pub is_service: bool,
    /// Its manifest as it is now, and as it was submitted. Jobs that share the second are alike.
    pub manifest: usize,
    pub submitted_as: usize,
    /// By pod set, how many pods it has now.
    pub counts: Vec<u32>,
    /// Those that have a node and have not ended.
    pub pods: Vec<SavedPod>,
    /// By pod set, the names of the routes that it was admitted with.
    pub routes: Vec<Vec<String>>,
    /// How long it was admitted before its evictions.
    pub admitted_before: Time,
    /// The evictions for not being ready: those that count towards its backoff, and all.
    pub timeouts: u32,
    pub all_timeouts: u32,
    /// When it was last evicted, if it was for that.
    pub timed_out: Option<i64>,
    /// What its controller says of its wait.
    pub remark: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SavedState {
    Waiting {
        /// The end of its backoff, if it has had one.
        back_at: Option<i64>,
    },
    Admitted {
        since: i64,
        ready: Option<i64>,
    },
    Ended {
        /// Of its last admission, if it had one.
        admitted: Option<i64>,
        ready: Option<i64>,
        at: i64,
    },
    /// It is not admitted again unless somebody says so.
    #[default]
    Deactivated,
}

pub struct SavedPod {
    pub set: u32,
    pub node: String,
    pub bound: Option<i64>,
}

impl SavedJob {
    /// When it was last admitted, and when it then became ready.
    pub fn start(&self) -> Option<(i64, Option<i64>)> {
        match self.state {
            SavedState::Admitted { since, ready } | SavedState::Ended { admitted: Some(since), ready, .. } => {
                Some((since, ready))
            }
            _ => None,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, SavedState::Waiting { .. })
    }

    /// Whether it waits or holds quota.
    pub fn is_active(&self) -> bool {
        matches!(self.state, SavedState::Waiting { .. } | SavedState::Admitted { .. })
    }
}
