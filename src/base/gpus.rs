//! The names of accelerators.

/// What follows the vendor in the name of a whole device.
const WHOLE_DEVICES: [&str; 11] =
    ["gpu", "pgpu", "tpu", "npu", "gaudi", "neuron", "neurondevice", "i915", "xe", "mlu", "dcu"];

/// How much of a whole GPU one unit of a resource is. `None` if the resource is no accelerator.
pub fn share_of_gpu(resource: &str) -> Option<f64> {
    let (_, name) = resource.rsplit_once('/')?;
    let is_whole = WHOLE_DEVICES.contains(&name) || name.starts_with("Ascend");
    if is_whole { Some(1.0) } else { share_of_slice(name.strip_prefix("mig-")?) }
}

/// A MIG profile such as `3g.40gb` has three of a GPU's seven slices. Rounding down lets seven fit on one GPU.
pub fn share_of_slice(profile: &str) -> Option<f64> {
    let slices: u8 = profile.split_once("g.")?.0.parse().ok().filter(|slices| (1..=7).contains(slices))?;
    Some((f64::from(slices) * 1000.0 / 7.0).floor() / 1000.0)
}
