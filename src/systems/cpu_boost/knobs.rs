//! The settings that `tune` may search.

use crate::api::{Counts, Knob};

const ENOUGH_CPU: &str = "a boost speeds up only `boot.cpuTime`, and only until the pod has `boot.parallelism` cores; \
    with `removeLimits` on a node with spare CPU, it has them at any size of boost";

pub const KNOBS: &[Knob] = &[
    Knob::new("percentageIncrease.value", "the CPU boost in percent", "10..1000").equal_because(ENOUGH_CPU),
    Knob::new("fixedResources.requests", "the boosted CPU request", "")
        .counting(Counts::Cores)
        .at_most("limits")
        .equal_because(ENOUGH_CPU),
    Knob::on_request("fixedResources.limits", "the boosted CPU limit")
        .counting(Counts::Cores)
        .equal_because(ENOUGH_CPU),
    Knob::new("fixedDuration.value", "the length of the boost", "").equal_because(ENOUGH_CPU),
    Knob::new("startupBoost.cpu.factor", "the CPU boost's factor", "1..10").equal_because(ENOUGH_CPU),
    Knob::new("startupBoost.cpu.quantity", "the CPU that the boost adds", "")
        .counting(Counts::Cores)
        .equal_because(ENOUGH_CPU),
    Knob::new("startupBoost.cpu.durationSeconds", "how long the boost outlasts Ready", "0..300")
        .counting(Counts::Seconds),
];
