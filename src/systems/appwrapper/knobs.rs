//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] = &[
    Knob::new("/warmupGracePeriodDuration", "the AppWrapper's warm-up grace period", "1m..2h").startup_timeout(),
    Knob::on_request("faultTolerance.warmupGracePeriod", "the operator's warm-up grace period").startup_timeout(),
    Knob::new("/failureGracePeriodDuration", "the AppWrapper's failure grace period", "5s..30m"),
    Knob::new("/retryPausePeriodDuration", "the AppWrapper's retry pause", "5s..30m").after_a_requeue(),
];
