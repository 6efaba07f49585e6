//! The GPUs that the agent counts, and the instance sizes that it offers.

use super::config::{Config, GPU_ATTRIBUTES};
use crate::api::Context;
use crate::base::quantity::{MIB, Quantity};
use crate::model::{GPU_NAME, NodeSpec, PodSpec, WHOLE_GPU};

pub struct Capacity {
    /// GPUs of each type, and last of all types together.
    pub gpus: Vec<i64>,
    /// By class: its type, and the GPUs that a request needs.
    pub needs: Vec<(usize, i64)>,
    /// What each pool offers, in sentences.
    pub sizes: Vec<String>,
}

fn gpus_of(node: &NodeSpec) -> i64 {
    let of = |name: &str| node.traits.allocatable.get(name).copied().unwrap_or(0);
    GPU_ATTRIBUTES.iter().map(|attribute| of(attribute.1)).fold(of(GPU_NAME) / WHOLE_GPU, i64::max)
}

/// The CPU and memory that an instance with some of a node's GPUs gets, if any is left for it.
fn instance(node: &NodeSpec, gpus: i64, overhead: [i64; 2]) -> Option<[i64; 2]> {
    let share = |name| {
        let all = node.traits.allocatable.get(name).copied().unwrap_or(0);
        if gpus == gpus_of(node) { all } else { all / gpus_of(node) * gpus }
    };
    Some([share("cpu") - overhead[0], share("memory") - overhead[1]])
        .filter(|left| left.iter().all(|&amount| amount > 0))
}

fn instance_sizes(node: &NodeSpec) -> impl Iterator<Item = i64> {
    let all = gpus_of(node);
    (0..62).map(|power| 1 << power).take_while(move |&gpus| gpus < all).chain([all])
}

impl Capacity {
    /// Also gives the pods the agent's overhead.
    pub fn of(context: &mut Context, config: &Config) -> Self {
        let model = &mut *context.model;
        let nodes: Vec<&NodeSpec> =
            model.nodes.iter().filter(|node| gpus_of(node) > 0 && !node.spare && !node.traits.cordoned).collect();
        let mut types: Vec<Option<&str>> = nodes.iter().map(|node| node.gpu_model()).collect();
        types.sort_unstable();
        types.dedup();
        let of_type =
            |kind: &Option<&str>| nodes.iter().filter(|node| node.gpu_model() == *kind).map(|node| gpus_of(node)).sum();
        let mut gpus: Vec<i64> = types.iter().map(|kind| config.static_gpus.unwrap_or_else(|| of_type(kind))).collect();
        gpus.push(gpus.iter().sum::<i64>().max(config.static_gpus.unwrap_or(0)));
        let overhead = if config.static_gpus.is_some() { [0; 2] } else { config.overhead };
        let mut needs = Vec::new();
        for class in &mut model.classes {
            let each = |spec: &PodSpec| {
                config
                    .gpu_resource
                    .map_or((spec.request(GPU_NAME) + WHOLE_GPU - 1) / WHOLE_GPU, |name| spec.request(name))
                    .clamp(1, 1 << 20)
            };
            let reached: Vec<_> =
                nodes.iter().filter(|node| class.sets.iter().any(|set| set.spec.rules.allows(node))).collect();
            let kind = types
                .iter()
                .position(|kind| !reached.is_empty() && reached.iter().all(|node| node.gpu_model() == *kind));
            let (kind, mut need) = (
                kind.unwrap_or(types.len()),
                class.sets.iter().map(|set| each(&set.spec) * i64::from(set.count)).sum(),
            );
            let field = &context.workloads[class.workload].field;
            if !config.takes_multinode && !reached.is_empty() && reached.iter().all(|node| gpus_of(node) < need) {
                field.warn(
                    "unschedulable",
                    "is never taken by NVCA: it needs several nodes, and MultiNodeWorkloads is off",
                );
                need = i64::MAX;
            } else if need > gpus[kind] && !model.pools.is_empty() {
                field.warn(
                    "unschedulable",
                    format!("is never taken by NVCA: it counts as {need} GPUs, and there are {}", gpus[kind]),
                );
            }
            if let Some(set) = class.sets.first_mut().filter(|_| overhead != [0; 2]) {
                let holds =
                    |left: [i64; 2]| set.spec.request("cpu") <= left[0] && set.spec.request("memory") <= left[1];
                let offers = |node: &&&NodeSpec| {
                    instance_sizes(node)
                        .find(|&size| size >= each(&set.spec))
                        .and_then(|size| instance(node, size, overhead))
                        .is_some_and(holds)
                };
                if !reached.is_empty() && !reached.iter().any(offers) {
                    field.warn("trap", "asks for more CPU or memory than any instance size with its GPUs has left after NVCA's overhead");
                }
                // Once for an instance. A set's pods are alike, so they share it.
                for (name, amount) in ["cpu", "memory"].into_iter().zip(overhead) {
                    *set.spec.overhead.entry(name.into()).or_default() += amount / i64::from(set.count);
                }
            }
            needs.push((kind, need));
        }
        let describe = |pool: &crate::model::Pool| {
            let node = Some(&model.nodes[*pool.nodes.first()? as usize]).filter(|node| gpus_of(node) > 0)?;
            let show = |gpus| match instance(node, gpus, overhead) {
                Some([cpu, memory]) => format!(
                    "{gpus} GPU: {} CPU, {}",
                    Quantity::from_milli(cpu),
                    Quantity::from_units(memory / MIB * MIB)
                ),
                None => format!("{gpus} GPU: not offered"),
            };
            Some(format!(
                "Instance sizes in pool {}: {}.",
                pool.name,
                instance_sizes(node).map(show).collect::<Vec<_>>().join("; ")
            ))
        };
        Self { gpus, needs, sizes: model.pools.iter().filter_map(describe).collect() }
    }
}
