//! The settings that `tune` may search.

use crate::api::Counts::{Cores, Seconds};
use crate::api::Knob;

const NO_WAIT: &str = "no pod waits long enough for its probe for that to show";

/// The ranges keep a margin, as real traffic has bursts that a demand in steps lacks.
pub const KNOBS: &[Knob] = &[
    Knob::new("target.averageUtilization", "the autoscaler's CPU target in percent", "30..85"),
    Knob::new("spec.targetCPUUtilizationPercentage", "the autoscaler's CPU target in percent", "30..85"),
    Knob::new("target.averageValue", "the autoscaler's CPU target", "").counting(Cores),
    Knob::new("spec.minReplicas", "the least number of replicas", "2..40")
        .at_most("maxReplicas")
        .equal_because("demand never lets the service shrink that far"),
    Knob::new("scaleUp.stabilizationWindowSeconds", "the autoscaler's scale-up window", "0..120").counting(Seconds),
    Knob::new("scaleDown.stabilizationWindowSeconds", "the autoscaler's scale-down window", "60..1800").counting(Seconds),
    Knob::new("rollingUpdate.maxSurge", "a rollout's surge", "1,10%,25%,50%,100%"),
    Knob::new("rollingUpdate.maxUnavailable", "the pods that a rollout may take away", "0,10%,25%"),
    Knob::new("readinessProbe.periodSeconds", "the readiness probe's period", "2..15")
        .counting(Seconds)
        .only_with("traffic")
        .equal_because(NO_WAIT),
    Knob::new("readinessProbe.initialDelaySeconds", "the readiness probe's delay", "0..60")
        .counting(Seconds)
        .only_with("traffic")
        .equal_because(NO_WAIT),
    Knob::new("startupProbe.periodSeconds", "the startup probe's period", "2..15")
        .counting(Seconds)
        .only_with("traffic")
        .equal_because(NO_WAIT),
];
