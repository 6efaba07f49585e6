//! Fragmentation gradient descent: the node whose fragmentation grows least wins.

use crate::model::WHOLE_GPU;
use crate::policy::scorer::{Candidate, Request, Scorer};
use smallvec::SmallVec;

pub struct Fgd;

impl Scorer for Fgd {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        if pod.shares_gpu() {
            return best_device(node, pod).map_or(0, |best| best.1);
        }
        let mut gpus = SmallVec::<[i16; 16]>::from_slice(node.gpus());
        gpus.iter_mut().filter(|free| i64::from(**free) == WHOLE_GPU).take(pod.whole_gpus()).for_each(|free| *free = 0);
        score_leaving(node, pod, &gpus)
    }

    fn device(&self, node: &Candidate, pod: &Request) -> Option<usize> {
        best_device(node, pod).map(|best| best.0)
    }
}

/// The first GPU with the best score, and that score.
fn best_device(node: &Candidate, pod: &Request) -> Option<(usize, u16)> {
    let (mut gpus, mut best) = (SmallVec::<[i16; 16]>::from_slice(node.gpus()), None);
    for (device, &free) in node.gpus().iter().enumerate() {
        if i64::from(free) >= pod.gpu_milli && !gpus[..device].contains(&free) {
            gpus[device] = free - pod.gpu_milli as i16;
            let score = score_leaving(node, pod, &gpus);
            gpus[device] = free;
            best = best.filter(|&(_, best)| best >= score).or(Some((device, score)));
        }
    }
    best
}

fn score_leaving(node: &Candidate, pod: &Request, gpus: &[i16]) -> u16 {
    let gain = node.fragmentation() - node.fragmentation_with(node.free().cpu_milli - pod.cpu_milli, gpus);
    (100.0 / (1.0 + libm::exp(-gain / WHOLE_GPU as f64))) as u16
}
