//! The names of accelerators.

/// How much of a whole GPU one unit of a resource is. `None` if the resource is no accelerator.
pub fn share_of_gpu(resource: &str) -> Option<f64> {
    let (_, name) = resource.rsplit_once('/')?;
    let is_whole = matches!(name, "gpu" | "pgpu" | "tpu" | "gaudi" | "neuron" | "i915" | "xe");
    if is_whole { Some(1.0) } else { share_of_slice(name.strip_prefix("mig-")?) }
}

/// A MIG profile such as `3g.40gb` has three of a GPU's seven slices. Rounding down lets seven fit on one GPU.
pub fn share_of_slice(profile: &str) -> Option<f64> {
    let slices: u8 = profile.split_once("g.")?.0.parse().ok().filter(|slices| (1..=7).contains(slices))?;
    Some((f64::from(slices) * 1000.0 / 7.0).floor() / 1000.0)
}
