//! The node that is left with the least CPU and GPU wins.

use super::{Candidate, MOST_CPU, MOST_GPU, Request, Scorer};

pub struct BestFit;

impl Scorer for BestFit {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        let (free, size) = (node.free(), node.allocatable());
        let cpu_left = (free.cpu_milli - pod.cpu_milli) as f64 / MOST_CPU.max(size.cpu_milli as f64);
        let gpu_left = (free.gpu_milli - pod.gpu_milli) as f64 / MOST_GPU.max(size.gpu_milli as f64);
        (100.0 * (1.0 - (cpu_left + gpu_left) / 2.0)) as u16
    }
}
