//! `arrivals: {history: FILE}`.

use crate::doc::Field;
use crate::model::{Model, PodSet, Replay};

/// The jobs to replay, and the pod sets of each class that they refer to. `model` has its nodes already, and `own`
/// is what the workload's `pods` or `manifest` gives (one bare pod that asks for nothing, if it has neither).
pub fn read(arrivals: &Field, _model: &Model, own: Vec<PodSet>, scale: f64) -> (Replay, Vec<Vec<PodSet>>) {
    arrivals.invalid("histories are not built yet");
    (Replay { jobs: [].into(), scale, resample: false }, vec![own])
}
