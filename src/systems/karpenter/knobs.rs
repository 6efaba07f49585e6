//! The settings that `tune` may search.

use crate::api::{Knob, Searched};

const fn of_node_pool(suffix: &'static str, label: &'static str, usual: &'static str) -> Knob {
    let knob = Knob::new(suffix, label, usual).equal_because("hardly any node is consolidated");
    Knob { prefix: "cluster.autoscaler.karpenter.", searched: Searched::IfItMatters, ..knob }
}

pub const KNOBS: &[Knob] = &[
    of_node_pool("disruption.consolidateAfter", "the quiet time before a node is consolidated", "10s..2h"),
    of_node_pool("disruption.consolidationPolicy", "the consolidation policy", "WhenEmpty,WhenEmptyOrUnderutilized"),
    Knob::on_request("expireAfter", "the life of a node"),
];
