//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] = &[
    Knob::new("retry.timeout", "the start-up timeout", "30s..2h").startup_timeout(),
    Knob::new("retry.backoff.initial", "the first backoff", "1s..10m").at_most("max").after_a_requeue(),
    Knob::new("retry.backoff.max", "the longest backoff", "10s..2h").after_a_requeue(),
    Knob::new("retry.backoff.jitter", "the backoff's jitter", "").after_a_requeue(),
];
