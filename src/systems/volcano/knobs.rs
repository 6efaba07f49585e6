//! The settings that `tune` may search.

use crate::api::Knob;

pub const KNOBS: &[Knob] = &[
    Knob::scoring("binpack.weight", "the weight of binpack", "0,1,3,10,30"),
    Knob::scoring("binpack.resources", "the further resources that binpack scores", "none,nvidia.com/gpu"),
    Knob::scoring("binpack.resources.nvidia.com/gpu", "the weight of GPUs in binpack", "1,3,10"),
    Knob::scoring("leastrequested.weight", "the weight of emptier nodes", "0,1"),
    Knob::scoring("mostrequested.weight", "the weight of fuller nodes", "0,1,3"),
    Knob::scoring("balancedresource.weight", "the weight of balance", "0,1"),
    Knob::on_request("overcommit-factor", "the overcommit factor"),
];
