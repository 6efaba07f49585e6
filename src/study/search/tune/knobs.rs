//! The settings that `tune` knows: those that the systems declare, and a few that belong to none.

use crate::api::{Counts, Knob};
use crate::systems;

const COMMON: &[Knob] = &[
    Knob::new("checkpoint.every", "the checkpoint interval", "5m..12h"),
    Knob::scoring(".weight", "", ""),
    // Any other key that is named in Kubernetes' way.
    Knob::on_request("Seconds", "").counting(Counts::Seconds),
    Knob::on_request("cpu", "").counting(Counts::Cores),
];

pub fn all() -> impl Iterator<Item = &'static Knob> {
    systems::ALL.iter().flat_map(|system| system.knobs).chain(COMMON)
}

/// The first knob that the key at `path` is.
pub fn knob_at(path: &str) -> Option<&'static Knob> {
    all().find(|knob| path.starts_with(knob.prefix) && path.ends_with(knob.suffix))
}
