//! The settings that `tune` may search. Only traffic shows what a change of them costs, so only then are they offered.

use crate::api::Counts::{Cores, Seconds};
use crate::api::Knob;

const fn knob(suffix: &'static str, label: &'static str, usual: &'static str) -> Knob {
    Knob::new(suffix, label, usual).where_offered()
}

const fn probe(suffix: &'static str, label: &'static str, usual: &'static str) -> Knob {
    knob(suffix, label, usual)
        .counting(Seconds)
        .equal_because("no pod waits long enough for its probe for that to show")
}

/// The ranges keep a margin, as real traffic has bursts that a demand in steps lacks.
pub const KNOBS: &[Knob] = &[
    knob("target.averageUtilization", "the autoscaler's CPU target in percent", "30..85"),
    knob("spec.targetCPUUtilizationPercentage", "the autoscaler's CPU target in percent", "30..85"),
    knob("target.averageValue", "the autoscaler's CPU target", "").counting(Cores),
    knob("spec.minReplicas", "the least number of replicas", "2..40")
        .at_most("maxReplicas")
        .equal_because("demand never lets the service shrink that far"),
    knob("scaleUp.stabilizationWindowSeconds", "the autoscaler's scale-up window", "0..60").counting(Seconds),
    knob("scaleDown.stabilizationWindowSeconds", "the autoscaler's scale-down window", "60..1800").counting(Seconds),
    knob("rollingUpdate.maxSurge", "a rollout's surge", "1,10%,25%,50%,100%"),
    knob("rollingUpdate.maxUnavailable", "the pods that a rollout may take away", "0,10%,25%"),
    probe("readinessProbe.periodSeconds", "the readiness probe's period", "2..15"),
    probe("readinessProbe.initialDelaySeconds", "the readiness probe's delay", "0..60"),
    probe("startupProbe.periodSeconds", "the startup probe's period", "2..15"),
];
