//! What the nodes of a cluster mean for the jobs of a history.

use crate::history::share_of_gpu;
use crate::model::{Amounts, GPU_NAME, Model, in_thousandths};
use std::collections::BTreeMap;

/// The nodes of one size.
#[derive(Clone, Copy, Default)]
struct Count {
    all: u64,
    usable: u64,
}

pub struct Hardware {
    sizes: BTreeMap<Amounts, Count>,
    /// The resource that the nodes' GPUs are.
    gpu: String,
    /// The CPUs, bytes of memory and GPUs of the node with most GPUs, then most CPUs.
    pub largest: [f64; 3],
}

/// The model's amount for so many units of a resource.
pub fn amount(resource: &str, units: f64) -> i64 {
    (if in_thousandths(resource) { units * 1000.0 } else { units } + 1e-6) as i64
}

impl Hardware {
    pub fn of(model: &Model) -> Self {
        let mut sizes: BTreeMap<Amounts, Count> = BTreeMap::new();
        for like in model.nodes.chunk_by(|a, b| a.traits.allocatable == b.traits.allocatable) {
            let count = sizes.entry(like[0].traits.allocatable.clone()).or_default();
            count.all += like.len() as u64;
            count.usable += like.iter().filter(|node| !node.traits.unusable).count() as u64;
        }
        let offered = sizes.keys().flatten().filter(|(name, amount)| **amount > 0 && share_of_gpu(name) == Some(1.0));
        let gpu = offered.map(|(name, _)| name.as_str()).min_by_key(|name| *name != GPU_NAME).unwrap_or(GPU_NAME);
        let gpu = gpu.to_string();
        let names = [gpu.as_str(), "cpu", "memory"];
        let largest = sizes.keys().map(|size| names.map(|name| size.get(name).copied().unwrap_or(0))).max();
        let largest = largest.unwrap_or_default();
        let [gpus, cpus, memory] = [0, 1, 2].map(|place| largest[place] as f64 / amount(names[place], 1.0) as f64);
        Self { sizes, gpu, largest: [cpus, memory, gpus] }
    }

    /// The resource to ask for, and its units, for `gpus` whole GPUs that were recorded under the name `recorded`.
    /// Slices that no node offers are parts of a whole GPU.
    pub fn gpu_request<'a>(&'a self, recorded: &'a str, gpus: f64) -> (&'a str, f64) {
        match share_of_gpu(recorded) {
            Some(1.0) if !recorded.contains("/mig-") => (recorded, gpus),
            Some(share) if self.sizes.keys().any(|size| size.get(recorded) > Some(&0)) => {
                (recorded, (gpus / share).round())
            }
            _ => (&self.gpu, gpus),
        }
    }

    /// How many of a job's `pods` run, if each has these requests. A job that fits the cluster but not its usable
    /// share did run, so it is cut down to that share.
    pub fn pods_that_run(&self, pods: u32, requests: &[(&str, i64)]) -> u32 {
        let room = |nodes: fn(&Count) -> u64| {
            let on_size = |(size, count): (&Amounts, &Count)| {
                let asked = requests.iter().chain(&[("pods", 1)]).filter(|(_, amount)| *amount > 0);
                let each = asked.map(|(name, amount)| size.get(*name).unwrap_or(&0) / amount).min();
                nodes(count).saturating_mul(each.unwrap_or(0) as u64)
            };
            self.sizes.iter().map(on_size).fold(0, u64::saturating_add)
        };
        if pods == 1 || room(|count| count.all) < pods.into() {
            return pods;
        }
        room(|count| count.usable).clamp(1, pods.into()) as u32
    }
}
