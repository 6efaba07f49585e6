//! The settings that `tune` may search.

use crate::api::{Counts, Knob};

pub const KNOBS: &[Knob] = &[
    Knob::new("requeuing.timeInSeconds", "MCAD's start-up timeout", "30..7200")
        .counting(Counts::Seconds)
        .startup_timeout()
        .at_most("maxTimeInSeconds"),
    Knob::on_request("requeuing.initialTimeInSeconds", "MCAD's first start-up timeout")
        .counting(Counts::Seconds)
        .startup_timeout()
        .at_most("maxTimeInSeconds"),
    Knob::new("requeuing.growthType", "the growth of MCAD's timeout", "none,linear,exponential").after_a_requeue(),
    Knob::new("requeuing.maxTimeInSeconds", "the cap on MCAD's timeout", "300..86400")
        .counting(Counts::Seconds)
        .idle_when("growthType", "none")
        .equal_because("the timeout seldom grows that far"),
];
