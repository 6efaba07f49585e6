//! The least cluster that a history can have come from.

use super::job::Job;
use super::log::History;

const GIB: f64 = (1u64 << 30) as f64;
/// The CPUs and GPUs of a node where nothing says otherwise.
const USUAL_NODE: [f64; 3] = [64.0, 0.0, 8.0];

/// Jobs that overlap by fewer seconds than this, as rounding makes them, follow one another.
const BLUR: f64 = 0.01;

/// Like nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nodes {
    pub count: u32,
    /// CPUs, bytes of memory and GPUs of each.
    pub size: [f64; 3],
}

impl History {
    /// Nodes for its jobs without GPUs and for those with, enough for the most that they held at once.
    pub fn machine(&self) -> Vec<Nodes> {
        let pool = |with_gpus: bool| {
            let of_pool = |job: &&Job| job.size.is_known() && (job.size.gpu_milli > 0) == with_gpus;
            let jobs: Vec<&Job> = self.jobs.iter().filter(of_pool).collect();
            (!jobs.is_empty()).then(|| nodes_for(jobs, self.cpus))
        };
        let pools: Vec<Nodes> = [false, true].into_iter().filter_map(pool).collect();
        if pools.is_empty() { vec![Nodes { count: 8, size: [64.0, 256.0 * GIB, 0.0] }] } else { pools }
    }
}

fn most(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|resource| a[resource].max(b[resource]))
}

fn nodes_for(jobs: Vec<&Job>, stated_cpus: Option<f64>) -> Nodes {
    let sizes: Vec<_> = jobs.iter().map(|job| job.size).collect();
    let peak = most(peak(jobs), [stated_cpus.unwrap_or(0.0), 0.0, 0.0]);
    let peak = sizes.iter().map(|size| size.amounts()).fold(peak, most);
    let usual = [0, 1, 2].map(|resource| USUAL_NODE[resource].min(peak[resource]));
    let pods = sizes.iter().map(|size| (size.pods_on(usual), size.amounts()));
    let largest = pods.clone().map(|(pods, amounts)| amounts.map(|amount| amount / f64::from(pods))).fold(usual, most);
    let scarce = [2, 0, 1].into_iter().find(|&resource| peak[resource] > 0.0).unwrap_or(0);
    // Whole pods do not fill nodes exactly.
    let for_one_job = |(pods, amounts): (u32, [f64; 3])| {
        let fit = |resource: usize| (largest[resource].ceil() * f64::from(pods) / amounts[resource]).floor();
        (f64::from(pods) / [0, 1, 2].map(fit).into_iter().fold(110.0, f64::min).max(1.0)).ceil()
    };
    let count = pods.clone().map(for_one_job).fold((peak[scarce] / largest[scarce].ceil()).ceil(), f64::max);
    // Rounded up to whole pods, or a node could fall just short of holding one more.
    let widest = pods.map(|(pods, amounts)| amounts.map(|amount| amount / f64::from(pods))).fold([0.0; 3], most);
    let size = [0, 1, 2].map(|resource| match (peak[resource] / count, widest[resource]) {
        (share, pod) if resource != scarce && pod > 0.0 => ((share / pod).ceil() * pod).max(largest[resource]),
        (share, _) => share.max(largest[resource]),
    });
    let size = [size[0].ceil().max(1.0), (size[1] / GIB).ceil().max(size[0].ceil()).max(1.0) * GIB, size[2].ceil()];
    Nodes { count: count as u32, size }
}

/// The most of each resource that the jobs held at one time.
fn peak(mut starts: Vec<&Job>) -> [f64; 3] {
    starts.retain(|job| job.held() > BLUR);
    let (mut ends, end) = (starts.clone(), |job: &Job| job.held_until() - BLUR);
    starts.sort_unstable_by(|a, b| a.held_from().total_cmp(&b.held_from()));
    ends.sort_unstable_by(|a, b| end(a).total_cmp(&end(b)));
    let (mut ends, mut held, mut peak) = (ends.into_iter().peekable(), [0.0; 3], [0.0; 3]);
    for job in starts {
        let mut add = |job: &Job, sign: f64| held = [0, 1, 2].map(|r| held[r] + sign * job.size.amounts()[r]);
        while let Some(over) = ends.next_if(|other| end(other) <= job.held_from()) {
            add(over, -1.0);
        }
        add(job, 1.0);
        peak = most(peak, held);
    }
    // Sums of thousandths drift.
    peak.map(|amount| (amount * 1000.0).round() / 1000.0)
}
