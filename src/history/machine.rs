//! The least cluster that a history can have come from.

use super::job::LoggedJob;
use super::log::{History, MachineSize};
use crate::base::gpus::share_of_gpu;
use std::collections::BTreeMap;

const GIB: f64 = (1u64 << 30) as f64;
/// The CPUs and GPUs of a node where nothing says otherwise.
const USUAL_NODE: [f64; 3] = [64.0, 0.0, 8.0];

/// Jobs that overlap by fewer seconds than this, as rounding makes them, follow one another.
const BLUR: f64 = 0.01;

/// Like nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeGroup {
    /// The resource that their GPUs are, if the history names one.
    pub gpu: String,
    pub count: u32,
    /// CPUs, bytes of memory and GPUs of each.
    pub size: [f64; 3],
}

impl History {
    /// The machine that it states. Otherwise nodes for its jobs without GPUs and for each make of GPU, enough
    /// for the most that they held at once.
    pub fn machine(&self) -> Vec<NodeGroup> {
        if let Some(size) = self.machine_size {
            return vec![self.stated_nodes(size)];
        }
        let mut pools: BTreeMap<Option<&str>, Vec<&LoggedJob>> = BTreeMap::new();
        for job in self.jobs.iter().filter(|job| job.size.is_known()) {
            // Slices are cut from whole GPUs.
            let gpu = Some(self.groups[job.group as usize].gpu.as_str()).filter(|gpu| share_of_gpu(gpu) == Some(1.0));
            let gpu = gpu.filter(|gpu| *gpu != "nvidia.com/gpu").unwrap_or_default();
            pools.entry((job.size.gpu_milli > 0).then_some(gpu)).or_default().push(job);
        }
        if pools.is_empty() {
            return vec![NodeGroup { gpu: String::new(), count: 8, size: [64.0, 256.0 * GIB, 0.0] }];
        }
        pools
            .into_iter()
            .map(|(gpu, jobs)| NodeGroup { gpu: gpu.unwrap_or_default().into(), ..nodes_for(jobs) })
            .collect()
    }

    /// Exactly the stated CPUs, with the memory that the hungriest job had for each.
    fn stated_nodes(&self, MachineSize { cpus, nodes }: MachineSize) -> NodeGroup {
        let stated = nodes.filter(|&nodes| cpus.is_multiple_of(nodes)).map(|nodes| cpus / nodes);
        // Many small nodes let a size be told finely.
        let divides = |each: &u32| cpus.is_multiple_of(*each) && cpus / each >= 64;
        let each = stated.or_else(|| (1..=64).rev().find(divides)).unwrap_or(1);
        let per_cpu = |job: &LoggedJob| job.size.amounts()[1] / job.size.amounts()[0].max(1.0);
        let memory = (self.jobs.iter().map(per_cpu).fold(GIB, f64::max) / GIB).ceil() * GIB;
        NodeGroup { gpu: String::new(), count: cpus / each, size: [each.into(), memory * f64::from(each), 0.0] }
    }
}

fn most(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|resource| a[resource].max(b[resource]))
}

/// Whole CPUs and GPUs are dealt out among a job's pods, so some may have one more.
fn largest_pod(pods: u32, [cpus, memory, gpus]: [f64; 3]) -> [f64; 3] {
    let dealt =
        |total: f64| if total > f64::from(pods) { (total / f64::from(pods)).ceil() } else { total / f64::from(pods) };
    [if cpus.fract() == 0.0 { dealt(cpus) } else { cpus / f64::from(pods) }, memory / f64::from(pods), dealt(gpus)]
}

fn nodes_for(jobs: Vec<&LoggedJob>) -> NodeGroup {
    let sizes: Vec<_> = jobs.iter().map(|job| job.size).collect();
    let peak = sizes.iter().map(|size| size.amounts()).fold(peak(jobs), most);
    let usual = [0, 1, 2].map(|resource| USUAL_NODE[resource].min(peak[resource]));
    let pods = sizes.iter().map(|size| (size.pods_on(usual), size.amounts()));
    let largest = pods.clone().map(|(pods, amounts)| largest_pod(pods, amounts)).fold(usual, most);
    let scarce = [2, 0, 1].into_iter().find(|&resource| peak[resource] > 0.0).unwrap_or(0);
    // Whole pods do not fill nodes exactly.
    let for_one_job = |(pods, amounts): (u32, [f64; 3])| {
        let fit = |resource: usize| (largest[resource].ceil() / largest_pod(pods, amounts)[resource]).floor();
        (f64::from(pods) / [0, 1, 2].map(fit).into_iter().fold(110.0, f64::min).max(1.0)).ceil()
    };
    let count = pods.clone().map(for_one_job).fold((peak[scarce] / largest[scarce].ceil()).ceil(), f64::max);
    // Rounded up to whole pods, or a node could fall just short of holding one more.
    let widest = pods.map(|(pods, amounts)| largest_pod(pods, amounts)).fold([0.0; 3], most);
    let size = [0, 1, 2].map(|resource| match (peak[resource] / count, widest[resource]) {
        (share, pod) if resource != scarce && pod > 0.0 => ((share / pod).ceil() * pod).max(largest[resource]),
        (share, _) => share.max(largest[resource]),
    });
    let size = [size[0].ceil().max(1.0), (size[1] / GIB).ceil().max(size[0].ceil()).max(1.0) * GIB, size[2].ceil()];
    NodeGroup { gpu: String::new(), count: count as u32, size }
}

/// The most of each resource that the jobs held at one time.
fn peak(mut starts: Vec<&LoggedJob>) -> [f64; 3] {
    starts.retain(|job| job.held() > BLUR);
    let (mut ends, end) = (starts.clone(), |job: &LoggedJob| job.held_until() - BLUR);
    starts.sort_unstable_by(|a, b| a.held_from().total_cmp(&b.held_from()));
    ends.sort_unstable_by(|a, b| end(a).total_cmp(&end(b)));
    let (mut ends, mut held, mut peak) = (ends.into_iter().peekable(), [0.0; 3], [0.0; 3]);
    for job in starts {
        let mut add = |job: &LoggedJob, sign: f64| held = [0, 1, 2].map(|r| held[r] + sign * job.size.amounts()[r]);
        while let Some(over) = ends.next_if(|other| end(other) <= job.held_from()) {
            add(over, -1.0);
        }
        add(job, 1.0);
        peak = most(peak, held);
    }
    // Sums of thousandths drift.
    peak.map(|amount| (amount * 1000.0).round() / 1000.0)
}
