//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] = &[
    Knob::new("workload.podScheduledThreshold", "NVCA's scheduling timeout", "1m..2h"),
    Knob::new("workload.podLaunchThresholdMinutesOnInitFailure", "NVCA's init timeout", "5m..6h").startup_timeout(),
    Knob::new("workload.workerStartupTimeout", "NVCA's start-up timeout", "5m..6h").startup_timeout(),
    Knob::on_request("workload.maxRunningTimeout", "NVCA's limit on a pending request").startup_timeout(),
    Knob::new("workload.workerDegradationTimeout", "NVCA's degradation timeout", "1m..2h"),
];
