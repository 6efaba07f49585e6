//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] = &[Knob::new(".terminationDelay", "Grove's termination delay", "1m..8h").startup_timeout()];
