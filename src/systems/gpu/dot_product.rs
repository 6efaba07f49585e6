//! The node whose free resources have the smallest dot product with the request wins.

use crate::policy::scorer::{Candidate, Request, Scorer};

pub struct DotProduct;

impl Scorer for DotProduct {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        let [most_cpu, most_gpu] = node.largest;
        let cpu = node.free().cpu_milli as f64 * pod.cpu_milli as f64 / (most_cpu * most_cpu);
        let gpu = node.free().gpu_milli as f64 * pod.gpu_milli as f64 / (most_gpu * most_gpu);
        (100.0 * (1.0 - (cpu + gpu) / 2.0)) as u16
    }
}
