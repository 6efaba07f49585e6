//! Booting pods share the CPU that booted ones leave, in proportion to their requests and up to their limits.

use super::run::Run;
use crate::base::time::{self, NEVER, Time};
use crate::cluster::{PodId, Step};
use crate::model::{CPU, Model, NodeId};
use smallvec::SmallVec;

/// The weight of a pod with no request, in cores: the kernel's least share.
const LEAST_WEIGHT: f64 = 0.002;

struct Boot {
    pod: PodId,
    /// Core-seconds to go at `since`.
    left: f64,
    since: Time,
    parallelism: f64,
    /// These three are in cores.
    most: f64,
    weight: f64,
    rate: f64,
}

pub struct NodeCpu {
    /// In thousandths of a core.
    spare: i64,
    boots: SmallVec<[Boot; 1]>,
}

impl NodeCpu {
    pub fn new(model: &Model, node: NodeId) -> Self {
        Self { spare: model.allocatable(node)[CPU] - model.catalog.resident_load(node)[CPU], boots: SmallVec::new() }
    }

    /// The cores for each core of weight, so that the boots use all that is spare; infinite if they cannot.
    #[inline]
    fn level(&self) -> f64 {
        let spare = self.spare as f64 / 1000.0;
        if self.boots.iter().map(|boot| boot.most).sum::<f64>() <= spare {
            return f64::INFINITY;
        }
        // Each round finds more boots that are at their most, and shares what they leave among the rest.
        let mut level = 0.0;
        loop {
            let capped = |boot: &&Boot| boot.most <= level * boot.weight;
            let taken: f64 = self.boots.iter().filter(capped).map(|boot| boot.most).sum();
            let weights: f64 = self.boots.iter().filter(|boot| !capped(boot)).map(|boot| boot.weight).sum();
            let next = (spare - taken) / weights;
            if next.is_nan() || next <= level || weights == 0.0 {
                return level.max(0.1);
            }
            level = next;
        }
    }
}

impl Run<'_, '_> {
    #[inline]
    pub fn start_computing(&mut self, pod: PodId, work: f64, parallelism: f64) {
        self.set_step(pod, Step::Computing, NEVER);
        let boot = Boot { pod, left: work, since: self.world.now, parallelism, most: 0.0, weight: 0.0, rate: 0.0 };
        self.cpus[self.world.pods[pod].node as usize].boots.push(boot);
        self.resize_boot(pod);
    }

    /// Takes a booting pod's request and limit from its shape.
    #[inline]
    pub fn resize_boot(&mut self, id: PodId) {
        let (node, shape) = (self.world.pods[id].node, self.model.shape(self.world.pods[id].shape));
        if let Some(boot) = self.cpus[node as usize].boots.iter_mut().rfind(|boot| boot.pod == id) {
            boot.most = shape.cpu_limit.min(boot.parallelism);
            boot.weight = LEAST_WEIGHT.max(shape.request[CPU] as f64 / 1000.0);
        }
        self.share_cpu(node);
    }

    /// What a pod uses once it has booted. A boost does not raise it.
    #[inline]
    fn steady_use(&self, id: PodId) -> i64 {
        let pod = &self.world.pods[id];
        let normal = if pod.boosted { self.world.set_of(id).shapes[pod.flavor as usize].1 } else { pod.shape };
        let request = self.model.shape(normal).request[CPU];
        (request as f64 * self.world.life(pod.job).cpu_use) as i64
    }

    #[inline]
    pub fn use_cpu_steadily(&mut self, pod: PodId) {
        self.change_use(pod, self.steady_use(pod));
    }

    #[inline]
    pub fn stop_using_cpu(&mut self, pod: PodId) {
        self.change_use(pod, if self.world.pods[pod].step == Step::Computing { 0 } else { -self.steady_use(pod) });
    }

    #[inline]
    fn change_use(&mut self, pod: PodId, more: i64) {
        let node = self.world.pods[pod].node;
        let cpu = &mut self.cpus[node as usize];
        cpu.spare -= more;
        if let Some(index) = cpu.boots.iter().position(|boot| boot.pod == pod) {
            cpu.boots.swap_remove(index);
        }
        if !cpu.boots.is_empty() {
            self.share_cpu(node);
        }
    }

    /// Moves the end of each boot whose rate changes.
    fn share_cpu(&mut self, node: NodeId) {
        let (level, now) = (self.cpus[node as usize].level(), self.world.now);
        for index in 0..self.cpus[node as usize].boots.len() {
            let boot = &mut self.cpus[node as usize].boots[index];
            let rate = boot.most.min(level * boot.weight);
            if rate != boot.rate {
                boot.left -= boot.rate * time::seconds(now - boot.since);
                (boot.since, boot.rate) = (now, rate);
                let (pod, span) = (boot.pod, time::from_seconds(boot.left / rate));
                self.set_step(pod, Step::Computing, self.after(span));
            }
        }
    }
}
