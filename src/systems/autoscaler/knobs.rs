//! The settings that `tune` may search.

use crate::api::{Knob, Searched};

pub const KNOBS: &[Knob] = &[Knob {
    searched: Searched::IfItMatters,
    ..Knob::new("autoscale.idle", "the time that an empty node is kept", "1m..2h")
}];
