//! Real memory. Where a node is oversold, or pods use more than they request, it runs out and a container is killed.

use super::Kubelet;
use super::exits::KILLED;
use crate::api::{Event, PodEvent};
use crate::cluster::{PodId, Step, World};
use crate::model::{MEMORY, NodeId};
use crate::sim::kernel::Kernel;

/// The bytes that a pod's containers use now.
fn memory_use(world: &World, id: PodId) -> f64 {
    let pod = &world.pods[id];
    let runs = matches!(pod.step, Step::Booting | Step::Computing | Step::Probing | Step::Up);
    if runs { world.model.shape(pod.shape).request[MEMORY] as f64 * world.life(pod.job).memory_use } else { 0.0 }
}

impl Kubelet {
    /// A pod's containers have started.
    #[inline(always)]
    pub(super) fn check_memory(&mut self, kernel: &mut Kernel, started: PodId, node: NodeId) {
        let nodes = &kernel.world.nodes;
        if nodes.used(node)[MEMORY] as f64 * self.most_memory_use > nodes.allocatable(node)[MEMORY] as f64 {
            self.kill_for_memory(kernel, started);
        }
    }

    /// Kills the largest container on the pod's node, of equals any, until the rest fit.
    #[cold]
    fn kill_for_memory(&mut self, kernel: &mut Kernel, started: PodId) {
        let (node, key) = (kernel.world.pods[started].node, kernel.world.pods[started].key.with(kernel.world.now));
        let free = kernel.world.nodes.allocatable(node)[MEMORY] - kernel.world.nodes.held_by_residents(node)[MEMORY];
        loop {
            let mut pods = kernel.world.tenants(node);
            let uses = || pods.iter().map(|&pod| memory_use(&kernel.world, pod));
            let most = uses().fold(0.0, f64::max);
            if most == 0.0 || uses().sum::<f64>() <= free as f64 {
                return;
            }
            pods.retain(|pod| memory_use(&kernel.world, *pod) == most);
            let victim = pods[key.below(pods.len() as u64) as usize];
            kernel.emit(Event::Pod(victim, PodEvent::OutOfMemory));
            self.exit(kernel, victim, KILLED, "OOMKilled");
        }
    }
}
