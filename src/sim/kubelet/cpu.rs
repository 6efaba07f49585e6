//! Booting pods, and pods with traffic, share the CPU that the others leave: in proportion to their requests, and up to
//! what each can use.

use crate::base::time::{self, NEVER, Time};
use crate::cluster::{CpuUse, PodId, Step, World};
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

/// What a boot or a pod's traffic asks of its node, in cores.
#[derive(Clone, Copy)]
struct Claim {
    most: f64,
    weight: f64,
}

impl Claim {
    fn of_traffic(pod: PodId, world: &World) -> Self {
        Self { most: world.cpu[pod].load as f64 / CpuUse::PER_CORE, weight: weight(pod, world) }
    }
}

fn weight(pod: PodId, world: &World) -> f64 {
    LEAST_WEIGHT.max(world.model.shape(world.pods[pod].shape).request[CPU] as f64 / 1000.0)
}

#[derive(Default)]
struct NodeCpu {
    /// In thousandths of a core.
    spare: i64,
    boots: SmallVec<[Boot; 1]>,
    /// The pods that have a load, and the sum of their loads.
    loaded: Vec<PodId>,
    load: u64,
    /// Whether its pods want more than is spare.
    is_short: bool,
}

impl NodeCpu {
    /// The cores for each core of weight, so that the claims use all that is spare; infinite if they cannot.
    #[inline]
    fn level(&self, world: &World) -> f64 {
        let spare = self.spare as f64 / 1000.0;
        let wanted = self.boots.iter().map(|boot| boot.most).sum::<f64>() + self.load as f64 / CpuUse::PER_CORE;
        if wanted <= spare { f64::INFINITY } else { self.level_when_short(spare, world) }
    }

    #[inline(never)]
    fn level_when_short(&self, spare: f64, world: &World) -> f64 {
        let boots = self.boots.iter().map(|boot| Claim { most: boot.most, weight: boot.weight });
        let claims = boots.chain(self.loaded.iter().map(|&pod| Claim::of_traffic(pod, world)));
        // Each round finds more claims that are met in full, and shares what they leave among the rest.
        let mut level = 0.0;
        loop {
            let is_met = |claim: &Claim| claim.most <= level * claim.weight;
            let taken: f64 = claims.clone().filter(is_met).map(|claim| claim.most).sum();
            let weights: f64 = claims.clone().filter(|claim| !is_met(claim)).map(|claim| claim.weight).sum();
            let next = (spare - taken) / weights;
            if next.is_nan() || next <= level || weights == 0.0 {
                return level.max(0.1);
            }
            level = next;
        }
    }

    /// Moves the end of each boot whose rate changes, and tells of each pod with traffic whose share does.
    #[inline]
    fn share(&mut self, kernel: &mut Kernel) {
        let (level, now) = (self.level(&kernel.world), kernel.world.now);
        for boot in &mut self.boots {
            let rate = boot.most.min(level * boot.weight);
            if rate != boot.rate {
                boot.left -= boot.rate * time::seconds(now - boot.since);
                boot.since = now;
                boot.rate = rate;
                kernel.set_step(boot.pod, Step::Computing, kernel.world.after(time::from_seconds(boot.left / rate)));
                publish_boot(kernel, boot.pod, rate);
            }
        }
        if std::mem::replace(&mut self.is_short, level.is_finite()) || self.is_short {
            for &pod in &self.loaded {
                let claim = Claim::of_traffic(pod, &kernel.world);
                let withheld = (claim.most - level * claim.weight).max(0.0);
                if std::mem::replace(&mut kernel.world.cpu[pod].withheld, withheld) != withheld {
                    kernel.note_change(kernel.world.pods[pod].job);
                }
            }
        }
    }

    #[inline]
    fn set_load(&mut self, world: &mut World, pod: PodId, load: u64) {
        let before = std::mem::replace(&mut world.cpu[pod].load, load);
        self.load = self.load + load - before;
        if load == 0 {
            world.cpu[pod].withheld = 0.0;
            self.loaded.retain(|&other| other != pod);
        } else if before == 0 {
            self.loaded.push(pod);
        }
    }
}

/// Lets the controllers of a pod with traffic see what its boot uses.
#[inline(always)]
fn publish_boot(kernel: &mut Kernel, pod: PodId, rate: f64) {
    let job = kernel.world.pods[pod].job;
    if kernel.world.life(job).has_traffic() {
        kernel.world.cpu[pod].boot = rate;
        kernel.note_change(job);
    }
}

/// The CPU of every node.
pub struct Cpus {
    /// Whether any pod has traffic or any stage does CPU work. If not, who uses how much makes no difference.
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
        Self { matters: matters || model.lives.iter().any(|life| life.has_traffic()), nodes: Vec::new() }
    }

    #[inline(always)]
    fn of(&mut self, node: NodeId, world: &World) -> &mut NodeCpu {
        if node as usize >= self.nodes.len() {
            self.extend_to(node, world);
        }
        &mut self.nodes[node as usize]
    }

    #[cold]
    fn extend_to(&mut self, node: NodeId, world: &World) {
        for next in self.nodes.len() as NodeId..=node {
            let spare = world.nodes.allocatable(next)[CPU] - world.nodes.resident_load(next)[CPU];
            self.nodes.push(NodeCpu { spare, ..NodeCpu::default() });
        }
    }

    /// `work` is in core-seconds, and can use at most `parallelism` cores.
    #[inline]
    pub fn start_boot(&mut self, kernel: &mut Kernel, pod: PodId, work: f64, parallelism: f64) {
        let state = &mut kernel.world.pods[pod];
        (state.step, state.due) = (Step::Computing, NEVER);
        let (node, most) = (state.node, kernel.model.shape(state.shape).cpu_limit.min(parallelism));
        let (cpu, weight) = (self.of(node, &kernel.world), weight(pod, &kernel.world));
        cpu.boots.push(Boot { pod, left: work, since: kernel.world.now, parallelism, most, weight, rate: 0.0 });
        cpu.share(kernel);
    }

    /// Takes a pod's request and limit from its shape.
    #[inline]
    pub fn resize(&mut self, kernel: &mut Kernel, id: PodId) {
        let shape = kernel.model.shape(kernel.world.pods[id].shape);
        let cpu = self.of(kernel.world.pods[id].node, &kernel.world);
        if let Some(boot) = cpu.boots.iter_mut().rfind(|boot| boot.pod == id) {
            boot.most = shape.cpu_limit.min(boot.parallelism);
            boot.weight = weight(id, &kernel.world);
        }
        cpu.share(kernel);
    }

    pub fn set_load(&mut self, kernel: &mut Kernel, pod: PodId, load: u64) {
        let cpu = self.of(kernel.world.pods[pod].node, &kernel.world);
        cpu.set_load(&mut kernel.world, pod, load);
        cpu.share(kernel);
    }

    /// `more` is in thousandths of a core.
    pub fn add_spare(&mut self, kernel: &mut Kernel, node: NodeId, more: i64) {
        let cpu = self.of(node, &kernel.world);
        cpu.spare += more;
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

    /// Ends the pod's boot or its load, if it has one, and adds to the steady use of its node.
    #[inline(never)]
    fn change_use(&mut self, kernel: &mut Kernel, pod: PodId, more: i64) {
        let cpu = self.of(kernel.world.pods[pod].node, &kernel.world);
        cpu.spare -= more;
        if let Some(index) = cpu.boots.iter().position(|boot| boot.pod == pod) {
            cpu.boots.swap_remove(index);
            publish_boot(kernel, pod, 0.0);
        } else if kernel.world.cpu.get(pod).is_some_and(|used| used.load > 0) {
            cpu.set_load(&mut kernel.world, pod, 0);
        }
        if !cpu.boots.is_empty() || !cpu.loaded.is_empty() {
            cpu.share(kernel);
        }
    }
}
