//! The settings that `tune` may search.

use crate::api::{Counts, Knob};

pub const KNOBS: &[Knob] = &[
    Knob::new("waitForPodsReady.timeout", "Kueue's start-up timeout", "1m..2h").startup_timeout(),
    Knob::new("waitForPodsReady.recoveryTimeout", "Kueue's recovery timeout", "30s..2h")
        .equal_because("no running job loses a pod"),
    Knob::new("requeuingStrategy.backoffBaseSeconds", "Kueue's first backoff", "5..1800")
        .counting(Counts::Seconds)
        .at_most("backoffMaxSeconds")
        .after_a_requeue(),
    Knob::new("requeuingStrategy.backoffMaxSeconds", "Kueue's longest backoff", "60..14400")
        .counting(Counts::Seconds)
        .after_a_requeue(),
];
