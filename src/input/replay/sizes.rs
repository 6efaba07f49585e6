//! The classes of a replayed workload: one for each size of job.

use super::hardware::{Hardware, amount};
use crate::doc::Field;
use crate::history::{History, LoggedJob, share_of_gpu};
use crate::model::{PodSet, Toleration};
use rustc_hash::FxHashMap;

/// With more sizes than this, CPUs and memory are rounded down to 5 bits, so that the scheduler's tables stay small.
const MOST_SIZES: usize = 2000;

/// A job's size as recorded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Recorded<'a> {
    pods: u32,
    cpu_milli: u32,
    gpu_milli: u32,
    memory_bytes: u64,
    gpu: &'a str,
}

/// Like pods of a job, with the CPUs, memory and GPUs of each as the model counts them.
struct Part {
    pods: u32,
    requests: [i64; 3],
}

pub struct Sizes<'a> {
    history: &'a History,
    own: Vec<PodSet>,
    hardware: Hardware,
    /// Which of CPUs, memory and GPUs the history records.
    recorded: [bool; 3],
    is_coarse: bool,
    /// `None` is for the workload's own pods.
    numbers: FxHashMap<Option<Recorded<'a>>, u32>,
}

impl<'a> Sizes<'a> {
    pub fn new(history: &'a History, chosen: &[u32], file: &Field, own: Vec<PodSet>, hardware: Hardware) -> Self {
        let mut recorded = [0, 1, 2].map(|resource| history.jobs.iter().any(|job| job.size.amounts()[resource] > 0.0));
        if own.len() != 1 && recorded.contains(&true) {
            file.warn("replay", "has sizes, which are not used, as the manifest has several kinds of pod");
            recorded = [false; 3];
        }
        let mut sizes = Self { history, own, hardware, recorded, is_coarse: false, numbers: FxHashMap::default() };
        sizes.is_coarse = chosen.iter().any(|&job| sizes.class_of(&history.jobs[job as usize]) as usize >= MOST_SIZES);
        if sizes.is_coarse {
            file.warn("replay", "has so many sizes of job that memory and parts of CPUs are rounded down, by up to 3%");
        }
        sizes.numbers.clear();
        sizes
    }

    pub fn class_of(&mut self, job: &LoggedJob) -> u32 {
        let rounded = |amount: u64| {
            let dropped = if self.is_coarse { amount.max(32).ilog2() - 5 } else { 0 };
            amount >> dropped << dropped
        };
        let cpu_milli = job.size.cpu_milli;
        let size = Recorded {
            pods: job.size.pods_on(self.hardware.largest),
            cpu_milli: if cpu_milli.is_multiple_of(1000) { cpu_milli } else { rounded(cpu_milli.into()) as u32 },
            gpu_milli: job.size.gpu_milli,
            memory_bytes: rounded(job.size.memory_bytes as u64),
            gpu: &self.history.groups[job.group as usize].gpu,
        };
        let next = self.numbers.len() as u32;
        *self.numbers.entry((job.size.is_known() && self.recorded.contains(&true)).then_some(size)).or_insert(next)
    }

    pub fn classes(self) -> Vec<Vec<PodSet>> {
        let mut classes = vec![self.own.clone(); self.numbers.len().max(1)];
        for (size, &number) in self.numbers.iter().filter_map(|(size, number)| Some((size.as_ref()?, number))) {
            let (gpu, gpus) = self.hardware.gpu_request(size.gpu, f64::from(size.gpu_milli) / 1000.0);
            let names = ["cpu", "memory", gpu];
            let mut parts = parts(size, gpu, gpus);
            let largest: Vec<(&str, i64)> = names.into_iter().zip(parts[0].requests).collect();
            let mut left = self.hardware.pods_that_run(size.pods, &largest);
            for part in &mut parts {
                part.pods = part.pods.min(left);
                left -= part.pods;
            }
            let parts = parts.iter().filter(|part| part.pods > 0).enumerate();
            classes[number as usize] = parts.map(|(place, part)| self.pod_set(place, part, names)).collect();
        }
        classes
    }

    fn pod_set(&self, place: usize, part: &Part, names: [&str; 3]) -> PodSet {
        let mut set = PodSet { count: part.pods, ..self.own[0].clone() };
        if place > 0 {
            set.name = format!("{}-{}", set.name, place + 1);
        }
        let spec = &mut set.spec;
        // The jobs did run, so those with GPUs had the toleration that goes with them.
        if spec.bare && part.requests[2] > 0 {
            spec.rules.tolerations.push(Toleration { key: names[2].into(), ..Toleration::default() });
        }
        for resource in (0..3).filter(|&resource| self.recorded[resource]) {
            let is_replaced = |name: &str| name == names[resource] || (resource == 2 && share_of_gpu(name).is_some());
            let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
            let lists = containers.flat_map(|container| [&mut container.requests, &mut container.limits]);
            lists
                .chain([&mut spec.own_requests, &mut spec.own_limits])
                .for_each(|list| list.retain(|name, _| !is_replaced(name)));
            if let Some(main) = spec.containers.first_mut().filter(|_| part.requests[resource] > 0) {
                main.requests.insert(names[resource].into(), part.requests[resource]);
            }
        }
        set
    }
}

/// A job's pods, the largest first. Whole GPUs, or without any whole CPUs, are dealt out, so some pods may have one
/// more. All else follows them in proportion.
fn parts(size: &Recorded, gpu: &str, gpus: f64) -> Vec<Part> {
    let pods = f64::from(size.pods);
    let cpus = f64::from(size.cpu_milli) / 1000.0;
    // A pod takes a part of one GPU, or whole ones.
    let gpus = if gpus > pods { gpus.round() } else { gpus };
    let dealt = if gpus > 0.0 { gpus } else { cpus };
    let part = |count: f64, share: f64| Part {
        pods: count as u32,
        requests: [
            amount("cpu", cpus * share),
            amount("memory", size.memory_bytes as f64 * share),
            amount(gpu, gpus * share),
        ],
    };
    let (each, more) = ((dealt / pods).floor(), dealt % pods);
    if dealt.fract() > 0.0 || more == 0.0 || (each == 0.0 && gpus == 0.0) {
        return vec![part(pods, 1.0 / pods)];
    }
    let mut parts = vec![part(more, (each + 1.0) / dealt), part(pods - more, each / dealt)];
    // How CPUs and memory were spread is not on record. Beside GPUs, even parts are sure to have fitted their nodes.
    for part in &mut parts {
        let even = [amount("cpu", cpus / pods), amount("memory", size.memory_bytes as f64 / pods)];
        part.requests[1] = even[1];
        part.requests[0] = if gpus > 0.0 { even[0] } else { part.requests[0] };
    }
    parts
}
