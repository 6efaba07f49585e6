//! Pods that take the same number of GPUs go to the same nodes.

use crate::policy::scorer::{Candidate, MOST_GPU, Request, Scorer};

pub struct Clustering;

impl Scorer for Clustering {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        let pods = &node.notes.pods_by_gpus;
        let alike = pods.get(pod.whole_gpus()).copied().unwrap_or(0);
        let base = match (alike, pods.iter().sum::<i32>() - alike) {
            _ if pod.gpu_milli == 0 => return 0,
            (1.., 0) => 75,
            (1.., _) => 50,
            (_, 0) => 25,
            _ => 0,
        };
        base + (25.0 * (MOST_GPU - node.free().gpu_milli as f64) / MOST_GPU) as u16
    }
}
