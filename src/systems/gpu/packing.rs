//! Partly used GPUs are filled first, then partly used nodes, then the smallest idle ones.

use crate::model::WHOLE_GPU;
use crate::policy::scorer::{Candidate, Request, Scorer};

pub struct Packing;

impl Scorer for Packing {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        let mut touched = node.gpus().iter().map(|&free| i64::from(free)).filter(|&free| free < WHOLE_GPU).peekable();
        if pod.gpu_milli == 0 {
            0
        } else if touched.peek().is_none() {
            33 - node.gpus().len() as u16
        } else if let Some(tightest) = touched.filter(|&free| free >= pod.gpu_milli).min() {
            100 - tightest as u16 / 100
        } else {
            (50 - pod.whole_gpus().max(1) as u16).max(33)
        }
    }
}
