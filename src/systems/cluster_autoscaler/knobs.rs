//! The settings that `tune` may search.

use crate::api::{Knob, Searched};

const fn of_cluster(suffix: &'static str, label: &'static str, usual: &'static str) -> Knob {
    Knob {
        searched: Searched::IfItMatters,
        ..Knob::new(suffix, label, usual).equal_because("hardly any node is removed")
    }
}

pub const KNOBS: &[Knob] = &[
    of_cluster("scale-down-unneeded-time", "the time that an unneeded node is kept", "1m..2h"),
    of_cluster("scale-down-delay-after-add", "the pause in removals after a scale-up", "10s..1h"),
    of_cluster("scale-down-utilization-threshold", "the use below which a node is drained", "0.05..0.95"),
    of_cluster("scale-down-gpu-utilization-threshold", "the use below which a GPU node is drained", "0.05..0.95"),
    Knob::on_request("new-pod-scale-up-delay", "the wait before a pod gets a node"),
];
