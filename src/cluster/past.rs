//! What a job has behind it when a run takes it over from a real cluster.

use crate::base::time::Time;

/// Spans of time may reach back further than the run's clock does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Past {
    /// How long ago it was made.
    pub age: Time,
    /// How long it has been admitted, if it is; and how long it was in all its earlier admissions.
    pub admitted_for: Time,
    pub admitted_before: Time,
    /// How often it has been evicted for not being ready, and how long ago, if that was its last eviction.
    pub timeouts: u32,
    pub since_timeout: Option<Time>,
    /// How much longer it backs off.
    pub backoff_left: Time,
    /// By pod set, the [`crate::model::Route::names`] that it was admitted with, where those are known.
    pub routes: Vec<Vec<String>>,
    /// If it still waits once its first instant has settled, its gate says why in the trace.
    pub is_explained: bool,
}
