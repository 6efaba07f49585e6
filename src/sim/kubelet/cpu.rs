//! Booting pods share the CPU that booted ones leave, in proportion to their requests and up to their limits.

use crate::base::time::{self, NEVER, Time};
use crate::cluster::{PodId, Step, World};
use crate::model::{CPU, Model, NodeId};
use crate::sim::kernel::Kernel;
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

struct NodeCpu {
    /// In thousandths of a core.
    spare: i64,
    boots: SmallVec<[Boot; 1]>,
}

impl NodeCpu {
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

    /// Moves the end of each boot whose rate changes.
    fn share(&mut self, kernel: &mut Kernel) {
        let (level, now) = (self.level(), kernel.world.now);
        for boot in &mut self.boots {
            let rate = boot.most.min(level * boot.weight);
            if rate != boot.rate {
                boot.left -= boot.rate * time::seconds(now - boot.since);
                boot.since = now;
                boot.rate = rate;
                kernel.set_step(boot.pod, Step::Computing, kernel.world.after(time::from_seconds(boot.left / rate)));
            }
        }
    }
}

/// The CPU of every node.
pub struct Cpus {
    /// Whether any stage does CPU work. If none does, who uses how much makes no difference.
    matters: bool,
    nodes: Vec<NodeCpu>,
}

/// What a pod uses once it has booted, in thousandths of a core. Requests that were raised for its start do not count.
#[inline]
fn steady_use(world: &World, id: PodId) -> i64 {
    let pod = &world.pods[id];
    let request = world.model.shape(world.set_of(id).shapes[pod.route as usize].steady).request[CPU];
    (request as f64 * world.life(pod.job).cpu_use) as i64
}

impl Cpus {
    pub fn new(model: &Model) -> Self {
        let matters = model.lives.iter().flat_map(|life| life.stages()).any(|stage| stage.cpu_time.is_some());
        Self { matters, nodes: Vec::new() }
    }

    #[inline]
    fn of(&mut self, node: NodeId, world: &World) -> &mut NodeCpu {
        for next in self.nodes.len() as NodeId..=node {
            let spare = world.nodes.allocatable(next)[CPU] - world.nodes.resident_load(next)[CPU];
            self.nodes.push(NodeCpu { spare, boots: SmallVec::new() });
        }
        &mut self.nodes[node as usize]
    }

    /// `work` is in core-seconds, and can use at most `parallelism` cores.
    #[inline]
    pub fn start_boot(&mut self, kernel: &mut Kernel, pod: PodId, work: f64, parallelism: f64) {
        kernel.set_step(pod, Step::Computing, NEVER);
        let boot = Boot { pod, left: work, since: kernel.world.now, parallelism, most: 0.0, weight: 0.0, rate: 0.0 };
        self.of(kernel.world.pods[pod].node, &kernel.world).boots.push(boot);
        self.resize_boot(kernel, pod);
    }

    /// Takes a booting pod's request and limit from its shape.
    #[inline]
    pub fn resize_boot(&mut self, kernel: &mut Kernel, id: PodId) {
        let shape = kernel.model.shape(kernel.world.pods[id].shape);
        let cpu = &mut self.nodes[kernel.world.pods[id].node as usize];
        if let Some(boot) = cpu.boots.iter_mut().rfind(|boot| boot.pod == id) {
            boot.most = shape.cpu_limit.min(boot.parallelism);
            boot.weight = LEAST_WEIGHT.max(shape.request[CPU] as f64 / 1000.0);
        }
        cpu.share(kernel);
    }

    #[inline(always)]
    pub fn use_steadily(&mut self, kernel: &mut Kernel, pod: PodId) {
        if self.matters {
            self.change_use(kernel, pod, steady_use(&kernel.world, pod));
        }
    }

    #[inline(always)]
    pub fn stop_using(&mut self, kernel: &mut Kernel, pod: PodId) {
        if self.matters {
            let is_booting = kernel.world.pods[pod].step == Step::Computing;
            self.change_use(kernel, pod, if is_booting { 0 } else { -steady_use(&kernel.world, pod) });
        }
    }

    /// Ends the pod's boot, if it has one, and adds to the steady use of its node.
    #[inline]
    fn change_use(&mut self, kernel: &mut Kernel, pod: PodId, more: i64) {
        let cpu = self.of(kernel.world.pods[pod].node, &kernel.world);
        cpu.spare -= more;
        if let Some(index) = cpu.boots.iter().position(|boot| boot.pod == pod) {
            cpu.boots.swap_remove(index);
        }
        if !cpu.boots.is_empty() {
            cpu.share(kernel);
        }
    }
}
