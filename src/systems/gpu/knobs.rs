//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] = &[Knob::scoring("gpu.policy", "the GPU packing policy", "")];
