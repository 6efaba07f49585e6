//! Real memory. Where a node is oversold, or pods use more than they request, it runs out and the kernel kills a container.

use super::run::Run;
use crate::cluster::{PodId, Step};
use crate::model::MEMORY;

impl Run<'_, '_> {
    /// The bytes that a pod's containers use now.
    fn memory_use(&self, id: PodId) -> f64 {
        let pod = &self.world.pods[id];
        let runs = matches!(pod.step, Step::Booting | Step::Computing | Step::Probing | Step::Up);
        if runs {
            self.model.shape(pod.shape).request[MEMORY] as f64 * self.world.life(pod.job).memory_use
        } else {
            0.0
        }
    }

    /// A pod's containers have started. Kills the largest on its node, of equals any, until the rest fit.
    #[inline(always)]
    pub fn check_memory(&mut self, started: PodId) {
        let node = self.world.pods[started].node;
        let size = self.model.allocatable(node)[MEMORY];
        if self.world.nodes.used(node)[MEMORY] as f64 * self.most_memory_use > size as f64 {
            self.kill_for_memory(started);
        }
    }

    #[cold]
    fn kill_for_memory(&mut self, started: PodId) {
        let (node, key) = (self.world.pods[started].node, self.world.pods[started].key.with(self.world.now));
        let free = (self.model.allocatable(node)[MEMORY] - self.model.catalog.resident_load(node)[MEMORY]) as f64;
        loop {
            let uses: Vec<_> = self.world.tenants(node).into_iter().map(|pod| (pod, self.memory_use(pod))).collect();
            let most = uses.iter().map(|pair| pair.1).fold(0.0, f64::max);
            if most == 0.0 || uses.iter().map(|pair| pair.1).sum::<f64>() <= free {
                return;
            }
            let largest: Vec<PodId> = uses.iter().filter(|pair| pair.1 == most).map(|pair| pair.0).collect();
            let victim = largest[key.below(largest.len() as u64) as usize];
            self.books.killed_for_memory(&self.world.jobs[self.world.pods[victim].job]);
            self.exit(victim, super::kubelet::KILLED, "OOMKilled");
        }
    }
}
