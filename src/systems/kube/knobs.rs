//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] =
    &[Knob::scoring("scoringStrategy.type", "the scoring strategy", "LeastAllocated,MostAllocated")];
