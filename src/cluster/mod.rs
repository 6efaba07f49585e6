//! What changes during a run: nodes, jobs and pods. Controllers and schedulers read it; only `sim` writes it.

mod fragmentation;
mod job;
mod nodes;

pub use fragmentation::Typical;
pub use job::{Job, JobId, NONE, Phase, Pod, PodId, Step};
pub use nodes::{JOURNAL, MOST_DEVICES, Nodes, Room, Spot};

use crate::base::slab::Slab;
use crate::base::time::Time;
use crate::model::{Class, Life, Model, NodeId, PodSet};
use smallvec::SmallVec;
use std::cell::OnceCell;

pub struct World<'m> {
    pub model: &'m Model,
    pub now: Time,
    pub nodes: Nodes<'m>,
    pub jobs: Slab<Job>,
    pub pods: Slab<Pod>,
    /// By node. It is made when it is first asked for, and kept up from then on.
    tenants: OnceCell<Vec<SmallVec<[PodId; 8]>>>,
}

impl<'m> World<'m> {
    pub fn new(nodes: Nodes<'m>) -> Self {
        Self {
            model: nodes.model,
            now: 0,
            nodes,
            jobs: Slab::default(),
            pods: Slab::default(),
            tenants: OnceCell::new(),
        }
    }

    fn tenant_index(&self) -> &[SmallVec<[PodId; 8]>] {
        self.tenants.get_or_init(|| {
            let mut index = vec![SmallVec::new(); self.model.nodes.len()];
            for pod in self.pods.ids().filter(|&pod| self.pods[pod].step.has_node()) {
                index[self.pods[pod].node as usize].push(pod);
            }
            index
        })
    }

    /// The pods on a node, those that are being deleted too, in the order in which they were bound.
    pub fn tenants(&self, node: NodeId) -> SmallVec<[PodId; 8]> {
        let mut pods = self.tenant_index()[node as usize].clone();
        pods.sort_unstable_by_key(|&pod| (self.pods[pod].launched, self.pods[pod].ticket));
        pods
    }

    pub fn is_empty(&self, node: NodeId) -> bool {
        self.tenant_index()[node as usize].is_empty()
    }

    #[inline(always)]
    pub fn add_tenant(&mut self, node: NodeId, pod: PodId) {
        if let Some(index) = self.tenants.get_mut() {
            index[node as usize].push(pod);
        }
    }

    #[inline(always)]
    pub fn remove_tenant(&mut self, node: NodeId, pod: PodId) {
        if let Some(index) = self.tenants.get_mut() {
            index[node as usize].retain(|other| *other != pod);
        }
    }

    #[inline]
    pub fn class(&self, job: JobId) -> &'m Class {
        &self.model.classes[self.jobs[job].class as usize]
    }

    #[inline]
    pub fn life(&self, job: JobId) -> &'m Life {
        &self.model.lives[self.jobs[job].workload as usize]
    }

    #[inline]
    pub fn set_of(&self, pod: PodId) -> &'m PodSet {
        &self.class(self.pods[pod].job).sets[self.pods[pod].set as usize]
    }

    /// A job's pods, those that are being deleted too.
    #[inline]
    pub fn pod_ids(&self, job: JobId) -> impl Iterator<Item = PodId> {
        let some = |id| (id != NONE).then_some(id);
        std::iter::successors(some(self.jobs[job].first_pod), move |&pod| some(self.pods[pod].next))
    }

    /// The pods that count for a job now.
    #[inline]
    pub fn live_pods(&self, job: JobId) -> impl Iterator<Item = &Pod> {
        self.pod_ids(job).map(|pod| &self.pods[pod]).filter(|pod| pod.step.is_live())
    }

    pub fn job_name(&self, job: JobId) -> String {
        let earlier = if self.jobs[job].submitted < self.model.run_in { "earlier-" } else { "" };
        format!("{}-{earlier}{}", self.model.workloads[self.jobs[job].workload as usize], self.jobs[job].number)
    }

    pub fn pod_name(&self, pod: PodId) -> String {
        format!("{}-{}-{}", self.job_name(self.pods[pod].job), self.set_of(pod).name, self.pods[pod].index)
    }
}
