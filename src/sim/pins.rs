//! Pods whose nodes a controller has chosen. No scheduler sees them, and each is bound as soon as it has room there.

use crate::api::Cycle;
use crate::base::slab::SideTable;
use crate::cluster::{JobId, PodId, World};
use crate::model::NodeId;
use std::sync::Arc;

#[derive(Default)]
struct JobPins {
    /// Tells the job from a later one with its id.
    serial: u64,
    /// By set and by index, the nodes that a pod may take.
    sets: Vec<Vec<Arc<[NodeId]>>>,
}

#[derive(Default)]
pub struct Pins {
    jobs: SideTable<JobPins>,
    waiting: Vec<PodId>,
}

impl Pins {
    pub fn set(&mut self, job: JobId, set: u32, nodes: Vec<Arc<[NodeId]>>, world: &World) {
        let (pins, serial) = (&mut self.jobs[job], world.jobs[job].serial);
        if std::mem::replace(&mut pins.serial, serial) != serial {
            pins.sets.clear();
        }
        pins.sets.resize(world.class(job).sets.len(), Vec::new());
        pins.sets[set as usize] = nodes;
    }

    #[inline(always)]
    fn nodes<'p>(jobs: &'p SideTable<JobPins>, pod: PodId, world: &World) -> Option<&'p [NodeId]> {
        let pod = &world.pods[pod];
        let pins = jobs.get(pod.job).filter(|pins| pins.serial == world.jobs[pod.job].serial)?;
        let nodes = pins.sets.get(pod.set as usize)?;
        Some(&nodes[(pod.index as usize).checked_rem(nodes.len())?])
    }

    #[inline(always)]
    pub fn are_in_use(&self) -> bool {
        self.jobs.get(0).is_some()
    }

    /// Gives false for a pod that is left to its scheduler.
    #[inline(never)]
    pub fn submit(&mut self, pod: PodId, world: &World) -> bool {
        Self::nodes(&self.jobs, pod, world).inspect(|_| self.waiting.push(pod)).is_some()
    }

    /// Gives false for a pod that was left to its scheduler.
    pub fn forget(&mut self, pod: PodId) -> bool {
        self.waiting.iter().rposition(|&other| other == pod).map(|index| self.waiting.remove(index)).is_some()
    }

    #[inline(always)]
    pub fn has_waiting_pods(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Of several nodes, a pod takes the one with most room.
    #[cold]
    pub fn bind(&mut self, cycle: &mut Cycle) {
        self.waiting.retain(|&pod| {
            let id = cycle.world().pods[pod].shape;
            let shape = cycle.world().model.shape(id);
            let mut nodes = Self::nodes(&self.jobs, pod, cycle.world()).unwrap_or_default().to_vec();
            nodes.retain(|&node| cycle.world().nodes.fits(node, shape) && cycle.has_room(node, id));
            let cluster = &cycle.world().nodes;
            let Some(&node) = nodes.iter().rev().max_by_key(|&&node| cluster.room_for(node, shape)) else {
                return true;
            };
            cycle.bind(pod, cluster.spot(node, shape));
            false
        });
    }
}
