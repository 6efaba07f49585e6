//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] =
    &[Knob::scoring(".priority_select_num", "the number of best hosts that CubeMaster picks from", "1,2,3,4,6,8")];
