//! The node that is left with the least CPU and GPU wins.

use crate::policy::scorer::{Candidate, Request, Scorer};

pub struct BestFit;

impl Scorer for BestFit {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        let (free, [most_cpu, most_gpu]) = (node.free(), node.largest);
        let cpu_left = (free.cpu_milli - pod.cpu_milli) as f64 / most_cpu;
        let gpu_left = (free.gpu_milli - pod.gpu_milli) as f64 / most_gpu;
        (100.0 * (1.0 - (cpu_left + gpu_left) / 2.0)) as u16
    }
}
