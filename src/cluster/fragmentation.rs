//! GPU fragmentation as Weng et al. measure it ("Beware of Fragmentation", USENIX ATC 2023): the free GPU capacity
//! that a typical pod could not use.

use super::Nodes;
use crate::base::order::Arrange;
use crate::model::{CPU, GPU, Model, NodeId, ShapeId, WHOLE_GPU};
use std::collections::BTreeMap;

/// The typical pods are the commonest kinds that together make up this share of all.
const COVERED: f64 = 0.95;

struct Kind {
    cpu: i64,
    each: i64,
    count: i64,
    reach: usize,
    share: f64,
}

pub struct Typical {
    /// Those that want the same part of a GPU are side by side.
    kinds: Vec<Kind>,
}

impl Typical {
    /// From how often each shape comes.
    pub fn of(model: &Model, mix: impl IntoIterator<Item = (ShapeId, f64)>) -> Self {
        let mut weights = BTreeMap::new();
        for (shape, weight) in mix {
            let shape = model.shape(shape);
            let (count, each) = shape.gpu_parts();
            *weights.entry((shape.request[CPU], each, count, shape.reach)).or_insert(0.0) += weight;
        }
        let mut commonest: Vec<_> = weights.into_iter().rev().collect();
        commonest.arrange_by(|a, b| b.1.total_cmp(&a.1));
        let (all, mut kept) = (commonest.iter().map(|kind| kind.1).sum::<f64>(), 0.0);
        let mut kinds = Vec::new();
        for ((cpu, each, count, reach), share) in commonest {
            if kept < COVERED * all {
                kept += share;
                kinds.push(Kind { cpu, each, count, reach, share });
            }
        }
        kinds.iter_mut().for_each(|kind| kind.share /= kept);
        kinds.arrange_by_key(|kind| kind.each);
        Self { kinds }
    }

    /// From the rates at which a model's workloads submit pods.
    pub fn of_workloads(model: &Model) -> Self {
        let jobs = model.jobs_by_class();
        let sets =
            model.classes.iter().zip(jobs).flat_map(|(class, jobs)| class.sets.iter().map(move |set| (set, jobs)));
        Self::of(model, sets.map(|(set, jobs)| (set.shapes[0].steady, jobs * f64::from(set.count))))
    }

    /// In thousandths of a GPU, for a node with this much free CPU and this much free on each GPU.
    pub fn on(&self, nodes: &Nodes, node: NodeId, cpu: i64, devices: &[i16]) -> f64 {
        let free: i64 = devices.iter().map(|&free| i64::from(free)).sum();
        let (mut total, mut each, mut roomy, mut scraps) = (0.0, 0, 0, 0);
        for kind in &self.kinds {
            if kind.each != each {
                each = kind.each;
                let small = devices.iter().map(|&free| i64::from(free)).filter(|&free| free < each);
                (roomy, scraps) = small.fold((devices.len() as i64, 0), |(roomy, sum), free| (roomy - 1, sum + free));
            }
            let fits = each > 0 && kind.cpu <= cpu && kind.count <= roomy && nodes.reaches()[kind.reach].has(node);
            total += kind.share * (if fits { scraps } else { free }) as f64;
        }
        total
    }

    /// In thousandths of a GPU, over the nodes that can take pods.
    pub fn in_cluster(&self, nodes: &Nodes) -> f64 {
        let mut whole = Vec::new();
        let spare = nodes.open().iter().filter(|&node| nodes.free(node, GPU) > 0);
        let each = spare.map(|node| {
            whole.resize((nodes.free(node, GPU) / WHOLE_GPU).min(1024) as usize, WHOLE_GPU as i16);
            let devices = if nodes.tells_devices_apart() { nodes.devices(node) } else { &whole };
            self.on(nodes, node, nodes.free(node, CPU), devices)
        });
        each.sum()
    }
}
